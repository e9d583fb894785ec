//! DLPack 1 tensors, on the CPU, CUDA and HIP, as the types of the crate `dlpk`.

pub use dlpk;
use dlpk::sys::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensorVersioned, DLPackVersion,
    DLTensor,
};
use dlpk::{DLPackTensor, DLPackTensorRef};
use xpu_core::{Backend, Buffer, DType, Device, Element, Error, Queue, Result, View, ViewMut};

use crate::check_shape;
use crate::foreign::{lend_address, pass_through};

/// What an exported tensor points to.
struct Exported<T> {
    _buffer: Buffer<T>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

/// Waits for the work on `buffer`, and makes it a row-major tensor of `shape`, which owns it.
///
/// As DLPack requires, the consumer finishes its own work on the tensor before it deletes it.
///
/// # Errors
///
/// The shape does not have the buffer's length, DLPack cannot name the device, or that work failed.
pub fn export<T: Element>(mut buffer: Buffer<T>, shape: &[usize]) -> Result<DLPackTensor> {
    check_shape(shape, buffer.len())?;
    let too_large = |_| Error::Invalid(format!("DLPack cannot hold the shape {shape:?}"));
    let sides = shape.iter().map(|&side| i64::try_from(side).map_err(too_large));
    let sides = sides.collect::<Result<Vec<_>>>()?;
    let ndim = i32::try_from(shape.len()).map_err(too_large)?;
    let device = place_of(buffer.device())?;
    let queue = buffer.device().queue();
    pass_through(&queue, &mut buffer)?;
    queue.finish()?;
    let data = match buffer.view_mut().host_address() {
        Some(address) => address.cast(),
        None => xpu_backends::driver::device_pointer(&buffer)? as *mut _,
    };
    let strides = row_major_strides(&sides);
    let mut exported = Box::new(Exported { _buffer: buffer, shape: sides, strides });
    let tensor = DLTensor {
        data,
        device,
        ndim,
        dtype: data_type(T::DTYPE),
        shape: exported.shape.as_mut_ptr(),
        strides: exported.strides.as_mut_ptr(),
        byte_offset: 0,
    };
    let managed = Box::new(DLManagedTensorVersioned {
        version: DLPackVersion::current(),
        manager_ctx: Box::into_raw(exported).cast(),
        deleter: Some(delete::<T>),
        flags: 0,
        dl_tensor: tensor,
    });
    // SAFETY: all that the tensor points to lives until its deleter is called.
    Ok(unsafe { DLPackTensor::from_ptr(Box::into_raw(managed)) })
}

unsafe extern "C" fn delete<T>(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: `export` made both boxes, and a tensor is deleted once.
    unsafe { drop(Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Exported<T>>())) };
}

/// Lends a row-major tensor's elements to xpu, to read, and then waits for the work on them.
///
/// The producer's work on them has finished or is on `queue`, as when Python's `__dlpack__` was
/// given that queue's stream. `work` may use any queue of the device.
///
/// # Errors
///
/// The tensor has another element type, another layout or another device; a sequence is being
/// recorded; or `work` fails.
pub fn view<T: Element, R>(
    queue: &Queue,
    tensor: DLPackTensorRef<'_>,
    work: impl FnOnce(View<'_, T>) -> Result<R>,
) -> Result<R> {
    // SAFETY: the tensor is borrowed, and `work` only reads.
    unsafe { lend(queue, tensor, |view| work(view.into())) }
}

/// Like [`view`], to write.
///
/// # Errors
///
/// As for [`view`], or the tensor is read-only.
pub fn view_mut<T: Element, R>(
    queue: &Queue,
    tensor: &mut DLPackTensor,
    work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    if tensor.is_read_only() {
        return Err(Error::Invalid("this tensor is read-only; use `view`".to_owned()));
    }
    // SAFETY: the tensor is borrowed exclusively, and may be written.
    unsafe { lend(queue, tensor.as_ref(), work) }
}

/// # Safety
///
/// `work` writes only if the caller may.
unsafe fn lend<T: Element, R>(
    queue: &Queue,
    tensor: DLPackTensorRef<'_>,
    work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    let device = queue.device();
    let length = checked_length::<T>(device, &tensor)?;
    let start = tensor.as_dltensor().data.wrapping_byte_add(tensor.byte_offset()).cast::<T>();
    if length == 0 {
        return work(device.zeros(0)?.view_mut());
    }
    if start.is_null() || !start.is_aligned() {
        let problem = format!("a tensor of {} cannot start at {start:?}; copy it", T::DTYPE);
        return Err(Error::Invalid(problem));
    }
    if device.is_host() {
        // SAFETY: the tensor has these elements, and work on the host ends before it returns.
        return work(unsafe { ViewMut::from_raw_parts(start, length) });
    }
    // SAFETY: the tensor has these elements on this device, and stays borrowed through the wait.
    let outcome = unsafe { lend_address(queue, start.addr() as u64, length, work) };
    queue.finish()?;
    outcome
}

fn checked_length<T: Element>(device: &Device, tensor: &DLPackTensorRef<'_>) -> Result<usize> {
    if tensor.device() != place_of(device)? {
        let (what, owner) = ("the tensor".to_owned(), tensor.device().to_string());
        return Err(Error::WrongDevice { what, owner, device: device.selector() });
    }
    if tensor.dtype() != data_type(T::DTYPE) {
        let problem = format!("the tensor holds {}, not {}", tensor.dtype(), T::DTYPE);
        return Err(Error::Invalid(problem));
    }
    let shape = tensor.shape();
    let length = (shape.iter())
        .try_fold(1_usize, |length, &side| length.checked_mul(side.try_into().ok()?))
        .ok_or_else(|| Error::Invalid(format!("no tensor has the shape {shape:?}")))?;
    let expected = row_major_strides(shape);
    let strides = tensor.strides().unwrap_or(&expected);
    if length > 0 && (0..shape.len()).any(|axis| shape[axis] > 1 && strides[axis] != expected[axis])
    {
        return Err(Error::Invalid(format!(
            "a tensor of shape {shape:?} with strides {strides:?} is not row-major; make it \
             contiguous first"
        )));
    }
    Ok(length)
}

fn row_major_strides(shape: &[i64]) -> Vec<i64> {
    let after =
        |axis: usize| shape[axis + 1..].iter().fold(1, |all: i64, &it| all.saturating_mul(it));
    (0..shape.len()).map(after).collect()
}

fn place_of(device: &Device) -> Result<DLDevice> {
    let selector = device.selector();
    let device_type = match selector.backend {
        _ if device.is_host() => return Ok(DLDevice::cpu()),
        Backend::Cuda => DLDeviceType::kDLCUDA,
        Backend::Hip => DLDeviceType::kDLROCM,
        _ => return Err(Error::unsupported(selector, "DLPack", "use the CPU, CUDA or HIP")),
    };
    Ok(DLDevice { device_type, device_id: selector.index as i32 })
}

fn data_type(dtype: DType) -> DLDataType {
    let code = match dtype {
        DType::Bf16 => DLDataTypeCode::kDLBfloat,
        _ if dtype.is_complex() => DLDataTypeCode::kDLComplex,
        _ if dtype.is_unsigned() => DLDataTypeCode::kDLUInt,
        _ if dtype.is_integer() => DLDataTypeCode::kDLInt,
        _ => DLDataTypeCode::kDLFloat,
    };
    DLDataType { code, bits: (8 * dtype.size()) as u8, lanes: 1 }
}
