//! xpu inside programs that use `opencl3` or `cudarc`.

use std::ptr::null_mut;

use cudarc::driver::{CudaContext, DevicePtrMut, result as cuda_call};
use opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue, enqueue_read_buffer,
};
use opencl3::context::Context;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_BLOCKING;
use xpu::backends::{cuda, driver, opencl};
use xpu::testing::devices_of;
use xpu::{Arg, Backend, Error};

use crate::support::{Stepper, is_child, run_in_child, scaled, step};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
fn xpu_runs_on_the_context_queue_and_buffer_of_opencl3() -> Outcome {
    for listed in devices_of(Backend::OpenCl) {
        let native = opencl3::device::Device::new(opencl::device_id(&listed)?);
        let context = Context::from_device(&native)?;
        // SAFETY: every handle is alive, and the two libraries take turns on one queue.
        unsafe {
            let device = opencl::wrap_context(context.get(), native.id())?;
            let (stepper, rounds) = (Stepper::new(&device)?, scaled(&device, 1000) as u32);
            for order in
                [0, native.queue_on_host_properties()? & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE]
            {
                let theirs = CommandQueue::create_default(&context, order)?;
                let mut memory = Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, 3, null_mut())?;
                theirs.enqueue_write_buffer(&mut memory, CL_BLOCKING, 0, &[1, 2, 3], &[])?;
                let queue = opencl::wrap_queue(&device, theirs.get())?;
                let mut buffer = opencl::wrap_buffer::<u32>(&device, memory.get())?;
                stepper.run(&queue, buffer.slice_mut(1..)?, rounds)?;
                stepper.run(&queue, buffer.slice_mut(2..)?, 1)?;
                drop(buffer);
                let mut values = [0; 3];
                theirs.enqueue_read_buffer(&memory, CL_BLOCKING, 0, &mut values, &[])?;
                assert_eq!(values, [1, step(2, rounds), step(3, rounds + 1)]);
                let stranger = opencl::wrap_buffer::<u32>(&listed, memory.get());
                assert!(matches!(stranger, Err(Error::WrongDevice { .. })));
            }
        }
    }
    Ok(())
}

#[test]
fn opencl_work_on_a_buffer_of_xpu_waits_for_other_queues() -> Outcome {
    for device in devices_of(Backend::OpenCl) {
        let (mut buffer, rounds) = (device.upload(&[1, 2])?, scaled(&device, 200_000) as u32);
        let (writer, reader) = (device.new_queue()?, device.new_queue()?);
        Stepper::new(&device)?.run(&writer, &mut buffer, rounds)?;
        let ((memory, offset), mut value) = (opencl::memory(buffer.slice(1..)?)?, 0_u32);
        // SAFETY: it reads one element into a local, and blocks.
        let event = opencl::enqueue(&reader, &[Arg::read(&buffer)], |queue| unsafe {
            let to = (&raw mut value).cast();
            enqueue_read_buffer(queue, memory, CL_BLOCKING, offset, 4, to, 0, std::ptr::null())
        })?;
        drop(opencl3::event::Event::new(event.unwrap()));
        assert_eq!(value, step(2, rounds));
    }
    Ok(())
}

#[test]
fn xpu_and_cudarc_share_streams_and_memory() -> Outcome {
    for device in devices_of(Backend::Cuda) {
        let context = CudaContext::new(device.selector().index as usize)?;
        assert_eq!(context.cu_ctx().cast(), cuda::context(&device)?);
        let (stream, stepper) = (context.new_stream()?, Stepper::new(&device)?);
        let mut theirs = stream.clone_htod(&[1_u32, 2])?;
        // SAFETY: the handles outlive their wrappings, and all the work is on one stream.
        unsafe {
            let queue = cuda::wrap_stream(&device, stream.cu_stream().cast())?;
            let (address, _use) = theirs.device_ptr_mut(&stream);
            stepper.run(&queue, &mut cuda::wrap_buffer(&device, address, 2)?, 1)?;
        }
        assert_eq!(stream.clone_dtoh(&theirs)?, [step(1, 1), step(2, 1)]);

        let (mut ours, writer) = (device.upload(&[1, 2])?, device.new_queue()?);
        stepper.run(&writer, &mut ours, 200_000)?;
        let second = cuda::device_pointer(ours.slice(1..)?)?;
        // SAFETY: it writes one element of the buffer that it names.
        cuda::enqueue(&device.queue(), &[Arg::write(&mut ours)], |stream| unsafe {
            cuda_call::memset_d8_async(second, 1, 4, stream.cast())
        })??;
        assert_eq!(ours.to_vec()?, [step(1, 200_000), 0x0101_0101]);
    }
    Ok(())
}

#[test]
fn another_process_writes_an_exported_buffer() -> Outcome {
    if is_child() {
        let bytes = std::fs::read(std::env::var("HANDLE")?)?;
        let device = xpu::default_device()?;
        // SAFETY: the parent keeps its four elements, and waits for this process.
        let mut buffer =
            unsafe { driver::import::<u32>(&device, driver::IpcHandle(bytes[..].try_into()?), 4)? };
        assert_eq!(buffer.to_vec()?, [1, 2, 3, 4]);
        return Ok(device.queue().fill(buffer.slice_mut(2..)?, 9)?);
    }
    for device in [devices_of(Backend::Cuda), devices_of(Backend::Hip)].concat() {
        let (buffer, file) = (device.upload(&[1_u32, 2, 3, 4])?, tempfile::NamedTempFile::new()?);
        device.queue().finish()?;
        std::fs::write(&file, driver::export(&buffer)?.0)?;
        let selector = device.selector().to_string();
        run_in_child(&[("XPU_DEVICE", selector.as_ref()), ("HANDLE", file.path().as_ref())]);
        assert_eq!(buffer.to_vec()?, [1, 2, 9, 9]);
    }
    Ok(())
}

#[test]
fn the_handle_of_another_backend_is_an_error() -> Outcome {
    let cpu = xpu::open("cpu")?;
    assert!(cuda::stream(&cpu.queue()).is_err() && opencl::context(&cpu).is_err());
    assert!(cuda::device_pointer(&cpu.zeros::<u8>(1)?).is_err());
    Ok(())
}
