//! Listing and describing devices.

use std::sync::OnceLock;

use cl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, get_device_data,
};
use opencl3::device::Device as Native;
use opencl3::error_codes::ClError;
use opencl3::platform::{Platform, get_platforms};
use parking_lot::Mutex;
use xpu_core::{
    Architecture, Backend, Capabilities, DeviceInfo, DeviceKind, Language, OpenClPlace, Selector,
    Unavailable,
};

use crate::clang_clash;
use crate::shared::open_library;

const FIX: &str = if cfg!(target_os = "macos") {
    "OpenCL is a part of macOS; if OPENCL_DYLIB_PATH is set, correct or unset it"
} else if cfg!(windows) {
    "install your graphics card's driver, which brings OpenCL.dll, or set OPENCL_DYLIB_PATH to \
     another OpenCL library"
} else {
    "install your device's OpenCL driver and an ICD loader (on Debian, ocl-icd-libopencl1; \
     pocl-opencl-icd runs on the CPU), or set OPENCL_DYLIB_PATH to a driver that has no ICD file"
};

/// A device, and what the backend needs to know beyond its description.
#[derive(Clone)]
pub(super) struct Found {
    pub(super) native: Native,
    pub(super) info: DeviceInfo,
    /// Whether it has the fills and barriers of OpenCL 1.2.
    pub(super) has_version_1_2: bool,
    pub(super) is_discrete: bool,
    pub(super) rounds_division: bool,
    /// Bytes, for the offset of a sub-buffer.
    pub(super) alignment: usize,
}

impl Found {
    /// The major version of the driver, if it is PoCL.
    pub(super) fn pocl_version(&self) -> Option<u32> {
        let version = self.info.driver.strip_prefix("Portable Computing Language ")?;
        version.split('.').next()?.parse().ok()
    }
}

pub(super) fn find_all() -> Result<Vec<Found>, Unavailable> {
    // Some drivers crash or list nothing when two threads start them at once.
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = STARTING.lock();
    let unavailable = |reason| Unavailable::new(Backend::OpenCl, reason, FIX);
    static CHECKED: OnceLock<Result<(), String>> = OnceLock::new();
    CHECKED
        .get_or_init(|| clang_clash::check_opencl().and_then(|()| check_library()))
        .clone()
        .map_err(unavailable)?;
    let platforms = list_platforms().map_err(|error| match error.0 {
        cl3::ext::CL_PLATFORM_NOT_FOUND_KHR => unavailable("no driver is registered".to_owned()),
        _ => unavailable(format!("clGetPlatformIDs failed: {error}")),
    })?;
    let mut devices = Vec::new();
    let mut reason = "no driver finds a device".to_owned();
    for (platform_index, platform) in (0..).zip(&platforms) {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        for (device_index, id) in (0..).zip(ids) {
            let place = OpenClPlace { platform: platform_index, device: device_index };
            match describe(platform, Native::new(id), devices.len() as u32, Some(place)) {
                Ok(found) => devices.push(found),
                Err(error) => {
                    reason = format!("clGetDeviceInfo failed: {error}");
                    tracing::warn!(?place, %error, "leaving out a device that cannot be described");
                }
            }
        }
    }
    if devices.is_empty() { Err(unavailable(reason)) } else { Ok(devices) }
}

/// Khronos's loader cuts its variable short in place, which would hide drivers from child processes.
fn list_platforms() -> Result<Vec<Platform>, ClError> {
    const NAME: &str = "OCL_ICD_FILENAMES";
    let before = std::env::var_os(NAME);
    let platforms = get_platforms();
    if let Some(before) = before.filter(|before| std::env::var_os(NAME).as_ref() != Some(before)) {
        // SAFETY: setting a variable that exists swaps one pointer and frees nothing that another
        // thread may be reading, which is less than the loader has just done to it.
        unsafe { std::env::set_var(NAME, before) };
    }
    platforms
}

/// `cl3` passes over a named library that does not load, which would hide the mistake.
fn check_library() -> Result<(), String> {
    let loaded = cl3::load_library();
    if let Some(paths) = std::env::var("OPENCL_DYLIB_PATH").ok().filter(|it| !it.is_empty()) {
        let opened: Vec<_> = paths.split(';').map(open_library).collect();
        if let (false, Some(Err(reason))) = (opened.iter().any(Result::is_ok), opened.first()) {
            return Err(format!("OPENCL_DYLIB_PATH: {reason}"));
        }
    }
    let explain = |error: String| error.trim_start_matches("Could not open library: ").to_owned();
    loaded.as_ref().map(|_| ()).map_err(|error| explain(error.to_string()))
}

pub(super) fn describe(
    platform: &Platform,
    native: Native,
    index: u32,
    place: Option<OpenClPlace>,
) -> Result<Found, ClError> {
    let extensions = native.extensions()?;
    let has = |name: &str| extensions.split_whitespace().any(|extension| extension == name);
    let (name, version) = (native.name()?.trim().to_owned(), native.version()?);
    let kind = match native.dev_type()? {
        _ if name.starts_with("Oclgrind") => DeviceKind::Emulator,
        kind if kind & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        kind if kind & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let (architecture, subgroup_width) = if has("cl_nv_device_attribute_query") {
        let major = native.compute_capability_major_nv()?;
        (Architecture::Nvidia(major * 10 + native.compute_capability_minor_nv()?), 32)
    } else if has("cl_amd_device_attribute_query") && name.starts_with("gfx") {
        let processor = name.split(':').next().unwrap_or_default().to_owned();
        (Architecture::Amd(processor), native.wavefront_width_amd().unwrap_or(1))
    } else {
        (Architecture::Generic, 1)
    };
    let is_nvidia = matches!(architecture, Architecture::Nvidia(_));
    let clamp = |value: u64| value.min(u32::MAX.into()) as u32;
    let longest_row = native.max_work_item_sizes()?.first().copied().unwrap_or(usize::MAX);
    let note = limitation(&native, &version);
    let info = DeviceInfo {
        driver: format!(
            "{} {}, {}",
            platform.name()?.trim(),
            native.driver_version()?.trim(),
            version.split(' ').take(2).collect::<Vec<_>>().join(" ")
        ),
        memory: native.global_mem_size()?,
        max_allocation: native.max_mem_alloc_size()?,
        clock_mhz: native.max_clock_frequency().unwrap_or(0),
        pci_address: pci_address(&native, &has),
        opencl: place,
        capabilities: Capabilities {
            kernels: note.is_none(),
            some_kernels: None,
            language: Some(Language::OpenCl),
            f64: has("cl_khr_fp64"),
            f16: has("cl_khr_fp16"),
            tensor_cores: matches!(architecture, Architecture::Nvidia(70..)),
            subgroup_width,
            max_group_size: clamp(native.max_work_group_size()?.min(longest_row) as u64),
            max_simple_group_size: None,
            max_groups: if is_nvidia { [i32::MAX as u32, 65535, 65535] } else { [u32::MAX; 3] },
            shared_memory: clamp(native.local_mem_size()?),
            dynamic_shared_memory: 0,
            compute_units: native.max_compute_units()?,
            architecture,
        },
        note,
        ..DeviceInfo::new(Selector::new(Backend::OpenCl, index), kind, name)
    };
    Ok(Found {
        has_version_1_2: ![&version, &platform.version()?]
            .iter()
            .any(|it| it.starts_with("OpenCL 1.0") || it.starts_with("OpenCL 1.1")),
        is_discrete: kind == DeviceKind::Gpu && !native.host_unified_memory().unwrap_or(false),
        rounds_division: native.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        alignment: (native.mem_base_addr_align()? as usize / 8).max(1),
        native,
        info,
    })
}

/// Why a device cannot run xpu's kernels.
fn limitation(native: &Native, version: &str) -> Option<String> {
    if version.starts_with("OpenCL 1.0") {
        Some("OpenCL 1.0 is too old for xpu's kernels; update the driver".to_owned())
    } else if !native.compiler_available().unwrap_or(false) {
        Some("the driver has no compiler; load prebuilt images with `Device::load`".to_owned())
    } else {
        None
    }
}

fn pci_address(native: &Native, has: &dyn Fn(&str) -> bool) -> Option<String> {
    const BUS_INFO_KHR: u32 = 0x410f;
    const TOPOLOGY_AMD: u32 = 0x4037;
    let [domain, bus, device, function] = if has("cl_khr_pci_bus_info") {
        let bytes = get_device_data(native.id(), BUS_INFO_KHR).ok()?;
        xpu_core::bytemuck::try_pod_read_unaligned::<[u32; 4]>(&bytes).ok()?
    } else if has("cl_nv_device_attribute_query") {
        let slot = native.pci_slot_id_nv().ok()?;
        [0, native.pci_bus_id_nv().ok()?, slot >> 3, slot & 7]
    } else if has("cl_amd_device_attribute_query") {
        let bytes = get_device_data(native.id(), TOPOLOGY_AMD).ok()?;
        let &[bus, device, function] = bytes.get(21..24)? else { return None };
        [0, bus, device, function].map(u32::from)
    } else {
        return None;
    };
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
}
