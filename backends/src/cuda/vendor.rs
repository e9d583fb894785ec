//! What CUDA does not share with HIP.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use xpu_core::backend::Place;
use xpu_core::{Architecture, DeviceInfo, Rect, Result, TileLayout, TileMap};

use super::nvrtc::Target;
use crate::driver::api::{Address, Entry, Handle, Status, call};
use crate::driver::library::Symbols;
use crate::driver::{Attributes, Card, Compiler, Vendor, address_of};

const CAPABILITY_MAJOR: i32 = 75;
const CAPABILITY_MINOR: i32 = 76;
const MAX_SHARED_MEMORY_ON_REQUEST: i32 = 97;
const USES_HOST_PAGE_TABLES: i32 = 100;
const POINTER_MEMORY_TYPE: i32 = 2;
const FUNCTION_STATIC_SHARED_MEMORY: i32 = 1;
const FUNCTION_MAX_DYNAMIC_SHARED_MEMORY: i32 = 8;

const SMALL_UPLOAD: usize = 8 << 10;

/// Half of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct Side {
    origin: [usize; 2],
    memory_type: u32,
    host: Address,
    device: Address,
    array: Handle,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
struct LayerCopy {
    from: Side,
    to: Side,
    width: usize,
    height: usize,
}

impl Side {
    fn new(place: Place<'_>, pitch: usize) -> Result<Self> {
        let (memory_type, host, device) = match place {
            Place::Host(_) => (1, address_of(place)?, 0),
            Place::Device(..) => (2, 0, address_of(place)?),
        };
        Ok(Self { origin: [0; 2], memory_type, host, device, array: Handle::NULL, pitch })
    }
}

/// `cuTensorMapEncodeTiled`: the map, the type, the rank, the address, the shape, the strides, the
/// tile, the steps in it, and the interleaving, swizzle, L2 promotion and fill.
#[rustfmt::skip]
type EncodeTileMap = unsafe extern "C" fn(
    *mut TileMap, u32, u32, Address, *const u64, *const u64, *const u32, *const u32, u32, u32, u32, u32,
) -> Status;

pub(super) struct Nvidia {
    encode_tile_map: Option<Entry<EncodeTileMap>>,
    error_text: Entry<unsafe extern "C" fn(Status, *mut *const c_char) -> Status>,
    copy: Entry<unsafe extern "C" fn(Address, Address, usize, Handle) -> Status>,
    copy_layer: Entry<unsafe extern "C" fn(*const LayerCopy, Handle) -> Status>,
    pointer_attributes:
        Entry<unsafe extern "C" fn(u32, *const i32, *const *mut u32, Address) -> Status>,
    set_function_attribute: Entry<unsafe extern "C" fn(Handle, i32, i32) -> Status>,
}

impl Nvidia {
    pub(super) fn load(symbols: &Symbols) -> Result<Self, String> {
        // SAFETY: these are the signatures of cuda.h.
        unsafe {
            Ok(Self {
                encode_tile_map: symbols.entry("cuTensorMapEncodeTiled").ok(),
                error_text: symbols.entry("cuGetErrorString")?,
                copy: symbols.entry("cuMemcpyAsync")?,
                copy_layer: symbols.entry("cuMemcpy2DAsync_v2")?,
                pointer_attributes: symbols.entry("cuPointerGetAttributes")?,
                set_function_attribute: symbols.entry("cuFuncSetAttribute")?,
            })
        }
    }

    /// Whether `address` is known to be neither pinned nor managed.
    fn is_ordinary(&self, address: *const u8) -> bool {
        let mut memory_type = u32::MAX;
        // SAFETY: it writes one attribute to a local, and does not read the address.
        let status = unsafe {
            (self.pointer_attributes.function)(
                1,
                &POINTER_MEMORY_TYPE,
                &(&raw mut memory_type),
                address.addr(),
            )
        };
        status == 0 && memory_type == 0
    }
}

impl Vendor for Nvidia {
    fn attributes(&self) -> &'static Attributes {
        &Attributes {
            clock_khz: 13,
            compute_units: 16,
            integrated: 18,
            max_groups: 5,
            max_group_size: 1,
            shared_memory: 8,
            subgroup_width: 10,
        }
    }

    fn explain(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: on success it gives a static string.
        let text = unsafe {
            let is_known = (self.error_text.function)(status, &mut text) == 0 && !text.is_null();
            is_known.then(|| CStr::from_ptr(text).to_string_lossy())
        };
        // The toolkit's stub answers every call, this one too, with 34.
        let unknown = if status == 34 { "it is a stub, not a driver" } else { "unknown error" };
        format!("{} ({status})", text.unwrap_or(unknown.into()))
    }

    fn complete(&self, card: &Card, info: &mut DeviceInfo) -> Result<()> {
        let version = card.driver.version();
        info.driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        let capability =
            card.attribute(CAPABILITY_MAJOR)? * 10 + card.attribute(CAPABILITY_MINOR)?;
        let capabilities = &mut info.capabilities;
        capabilities.architecture = Architecture::Nvidia(capability);
        capabilities.f16 = capability >= 53;
        capabilities.tensor_cores = capability >= 70;
        capabilities.dynamic_shared_memory =
            card.attribute(MAX_SHARED_MEMORY_ON_REQUEST)?.max(capabilities.shared_memory);
        Ok(())
    }

    fn compiler(&self, card: &Card, info: &DeviceInfo) -> Result<Box<dyn Compiler>, String> {
        let Architecture::Nvidia(capability) = info.capabilities.architecture else {
            return Err("this is not an NVIDIA card".to_owned());
        };
        Ok(Box::new(Target::new(capability, Some(card.driver.version() as u32 / 1000))?))
    }

    fn tile_map(&self, address: Address, bytes: usize, layout: &TileLayout) -> Option<TileMap> {
        const SWIZZLE_128_BYTES: u32 = 3;
        const PROMOTE_128_BYTES: u32 = 2;
        let unsigned_type =
            [(1, 0), (2, 1), (4, 2), (8, 4)].into_iter().find(|it| it.0 == bytes)?.1;
        let shape = layout.shape.map(|length| length as u64);
        let strides = layout.strides.map(|stride| (stride as u64).saturating_mul(bytes as u64));
        let (tile, mut map) = ([layout.tile[0], layout.tile[1], 1], TileMap([0; 16]));
        // SAFETY: the arrays have the lengths of rank 3, and it writes a local.
        let status = unsafe {
            (self.encode_tile_map.as_ref()?.function)(
                &mut map,
                unsigned_type,
                3,
                address,
                shape.as_ptr(),
                strides.as_ptr(),
                tile.as_ptr(),
                [1; 3].as_ptr(),
                0,
                SWIZZLE_128_BYTES,
                PROMOTE_128_BYTES,
                0,
            )
        };
        (status == 0).then_some(map)
    }

    fn stages_uploads(&self, card: &Card) -> bool {
        [USES_HOST_PAGE_TABLES, self.attributes().integrated]
            .iter()
            .all(|&it| matches!(card.attribute(it), Ok(0)))
    }

    unsafe fn upload_at_once(
        &self,
        card: &Card,
        from: *const u8,
        to: Address,
        bytes: usize,
        stream: Handle,
    ) -> Result<bool> {
        let mut stack = MaybeUninit::<[u64; SMALL_UPLOAD / 8]>::uninit();
        // Copying a little to the stack, which is ordinary memory, is quicker than asking.
        let from = if bytes <= SMALL_UPLOAD {
            // SAFETY: the caller vouches for the bytes, and they fit.
            unsafe { from.copy_to_nonoverlapping(stack.as_mut_ptr().cast(), bytes) };
            stack.as_ptr().cast()
        } else if self.is_ordinary(from) {
            from
        } else {
            return Ok(false);
        };
        // SAFETY: the caller vouches for the addresses, and the driver copies ordinary memory aside.
        let status = unsafe { (self.copy.function)(to, from.expose_provenance(), bytes, stream) };
        card.check(self.copy.name, status).map(|()| true)
    }

    unsafe fn copy_layer(
        &self,
        card: &Card,
        [from, to]: [Place<'_>; 2],
        rect: &Rect,
        stream: Handle,
    ) -> Result<()> {
        let (from, to) = (Side::new(from, rect.from.row)?, Side::new(to, rect.to.row)?);
        let copy = LayerCopy { from, to, width: rect.width, height: rect.height };
        // SAFETY: the caller vouches for the places.
        card.check(self.copy_layer.name, unsafe { (self.copy_layer.function)(&copy, stream) })
    }

    unsafe fn allow_shared_memory(&self, card: &Card, function: Handle) -> Result<()> {
        let (all, mut declared) = (card.attribute(MAX_SHARED_MEMORY_ON_REQUEST)? as i32, 0);
        let Entry { function: set, name } = self.set_function_attribute;
        // SAFETY: the caller vouches for the function, and the size is written to a local.
        unsafe {
            call!(
                card,
                function_attribute(&mut declared, FUNCTION_STATIC_SHARED_MEMORY, function)
            )?;
            card.check(name, set(function, FUNCTION_MAX_DYNAMIC_SHARED_MEMORY, all - declared))
        }
    }
}
