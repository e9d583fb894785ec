//! hipRTC, and the check that keeps it from a target that would kill the process.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use xpu_core::{Backend, Error, Result, Selector, Source};

use super::names::{self, Release};
use super::{DRIVER, rocm_candidates};
use crate::driver::Compiler;
use crate::driver::api::{Entry, Status};
use crate::driver::library::Symbols;
use crate::driver::rtc::{Output, Rtc, load_rtc};

/// Compiles `source` for a target such as `gfx90a`. It needs ROCm but no card.
pub fn compile(source: &Source, target: &str) -> Result<Vec<u8>> {
    let device = Selector::new(Backend::Hip, 0);
    let target =
        Target::new(target).map_err(|remedy| Error::unsupported(device, "source text", remedy))?;
    target.compile(source, device)
}

struct Hiprtc {
    rtc: Rtc,
    code: Output,
    /// The runtime's, since hipRTC gives the same one in every release.
    version: i32,
    processors: Vec<String>,
}

static HIPRTC: LazyLock<Result<Hiprtc, String>> = LazyLock::new(|| {
    let driver = DRIVER.as_ref()?;
    crate::clang_clash::check_rocm()?;
    let (runtime, version) = (&driver.symbols, driver.version());
    let release = Release(version as u32 / 10_000_000, version as u32 / 100_000 % 100);
    let files = names::compiler(cfg!(windows), release);
    // The first releases of ROCm 5 keep hipRTC inside the runtime.
    let symbols =
        Symbols::open_any(&rocm_candidates(&files, Some(&runtime.path))).or_else(|reason| {
            runtime.address("hiprtcCreateProgram").map(|_| runtime.clone()).ok_or(reason)
        })?;
    let manager = if symbols.address("amd_comgr_get_isa_count").is_some() {
        symbols.clone()
    } else {
        let files = names::code_object_manager(cfg!(windows), release);
        Symbols::open_any(&rocm_candidates(&files, Some(&symbols.path)))?
    };
    Ok(Hiprtc {
        processors: known_processors(&manager)?,
        // SAFETY: hiprtc.h declares such a pair.
        code: unsafe { Output::load(&symbols, ["hiprtcGetCodeSize", "hiprtcGetCode"])? },
        rtc: load_rtc!(symbols, "hiprtc")?,
        version,
    })
});

/// Asks the code object manager, through which hipRTC compiles, what it can compile for.
fn known_processors(manager: &Symbols) -> Result<Vec<String>, String> {
    // SAFETY: these are the signatures of amd_comgr.h, and each name is a static string.
    unsafe {
        let get_count: Entry<unsafe extern "C" fn(*mut usize) -> Status> =
            manager.entry("amd_comgr_get_isa_count")?;
        let get_name: Entry<unsafe extern "C" fn(usize, *mut *const c_char) -> Status> =
            manager.entry("amd_comgr_get_isa_name")?;
        let mut count = 0;
        (get_count.function)(&mut count);
        let processor = |index| {
            let mut name = std::ptr::null();
            ((get_name.function)(index, &mut name) == 0 && !name.is_null()).then_some(())?;
            Some(CStr::from_ptr(name).to_str().ok()?.split_once("--")?.1.to_owned())
        };
        Ok((0..count).filter_map(processor).collect())
    }
}

/// A target that hipRTC knows.
pub(super) struct Target {
    hiprtc: &'static Hiprtc,
    name: String,
}

impl Target {
    pub(super) fn new(name: &str) -> Result<Self, String> {
        let hiprtc = HIPRTC.as_ref().map_err(|reason| {
            format!("{reason}, so this device cannot compile kernels; install ROCm's hipRTC")
        })?;
        let mut parts = name.split(':');
        let is_known = parts
            .next()
            .is_some_and(|it| hiprtc.processors.iter().any(|known| known == it))
            && parts
                .all(|feature| matches!(feature.trim_end_matches(['+', '-']), "sramecc" | "xnack"));
        if !is_known {
            return Err(format!(
                "this ROCm cannot compile for `{name}`; install a newer one, or set \
                 HSA_OVERRIDE_GFX_VERSION to a compatible card's"
            ));
        }
        Ok(Self { hiprtc, name: name.to_owned() })
    }
}

impl Compiler for Target {
    fn compile(&self, source: &Source, device: Selector) -> Result<Vec<u8>> {
        let names_target = |option: &&String| {
            ["--gpu-architecture", "--offload-arch"].iter().any(|it| option.starts_with(it))
        };
        if let Some(option) = source.options.iter().find(names_target) {
            return Err(Error::Invalid(format!("leave out `{option}`: xpu names the target")));
        }
        // ROCm 5.2 knows only NVRTC's spelling, which later releases deprecate.
        let flag =
            if self.hiprtc.version < 60_000_000 { "gpu-architecture" } else { "offload-arch" };
        let options = [format!("--{flag}={}", self.name), "-O3".to_owned()];
        self.hiprtc.rtc.compile(source, device, &options, &self.hiprtc.code)
    }

    fn identity(&self) -> String {
        format!("hipRTC {} {} {}", self.hiprtc.version, self.name, self.hiprtc.rtc.file_identity())
    }
}
