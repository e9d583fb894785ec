//! NVRTC: which one, and for which target.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use xpu_core::{Backend, Error, Result, Selector, Source};

use super::library_candidates;
use crate::driver::Compiler;
use crate::driver::api::{Entry, Status};
use crate::driver::library::{Symbols, matches_below, path_setting};
use crate::driver::rtc::{Output, Rtc, load_rtc};

/// Compiles `source` for a compute capability, as in 90 for 9.0. It needs NVRTC but no card.
pub fn compile(source: &Source, capability: u32) -> Result<Vec<u8>> {
    let device = Selector::new(Backend::Cuda, 0);
    let target = Target::new(capability, None)
        .map_err(|remedy| Error::unsupported(device, "source text", remedy))?;
    target.compile(source, device)
}

const BUILTINS: &str =
    if cfg!(windows) { "nvrtc-builtins64_*.dll" } else { "libnvrtc-builtins.so.*" };

struct Nvrtc {
    rtc: Rtc,
    cubin: Output,
    ptx: Output,
    version: [i32; 2],
    capabilities: Vec<u32>,
}

impl Nvrtc {
    /// Loads each file once.
    fn shared(path: &Path) -> Result<Arc<Self>, String> {
        type Loaded = HashMap<PathBuf, Result<Arc<Nvrtc>, String>>;
        static LOADED: LazyLock<Mutex<Loaded>> = LazyLock::new(Mutex::default);
        LOADED.lock().entry(path.to_owned()).or_insert_with(|| Self::load(path)).clone()
    }

    fn load(path: &Path) -> Result<Arc<Self>, String> {
        let symbols = Symbols::open(path)?;
        // NVRTC opens its builtins by name, which fails outside the loader's own folders.
        if let Some(folder) = path.parent().filter(|folder| folder.is_absolute()) {
            for builtins in matches_below(folder, BUILTINS) {
                let _ = Symbols::open(&builtins);
            }
        }
        type Query = Entry<unsafe extern "C" fn(*mut i32) -> Status>;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: these are the signatures of nvrtc.h, and the list has the length that it gave.
        unsafe {
            let version: Entry<unsafe extern "C" fn(*mut i32, *mut i32) -> Status> =
                symbols.entry("nvrtcVersion")?;
            let count_targets: Query = symbols.entry("nvrtcGetNumSupportedArchs")?;
            let list_targets: Query = symbols.entry("nvrtcGetSupportedArchs")?;
            (version.function)(&mut major, &mut minor);
            (count_targets.function)(&mut count);
            let mut capabilities = vec![0_u32; count.max(1) as usize];
            if (list_targets.function)(capabilities.as_mut_ptr().cast()) != 0 {
                return Err(format!("{} lists no targets", path.display()));
            }
            Ok(Arc::new(Self {
                cubin: Output::load(&symbols, ["nvrtcGetCUBINSize", "nvrtcGetCUBIN"])?,
                ptx: Output::load(&symbols, ["nvrtcGetPTXSize", "nvrtcGetPTX"])?,
                rtc: load_rtc!(symbols, "nvrtc")?,
                version: [major, minor],
                capabilities,
            }))
        }
    }
}

/// An NVRTC that serves some card.
pub(super) struct Target {
    nvrtc: Arc<Nvrtc>,
    architecture: String,
}

impl Target {
    /// Finds an NVRTC that knows `capability` and is no newer than the driver's major version.
    pub(super) fn new(capability: u32, driver: Option<u32>) -> Result<Self, String> {
        let newest = driver.unwrap_or(13);
        let named = path_setting("XPU_NVRTC");
        let versions: Vec<u32> = (11..=newest).rev().collect();
        let paths =
            named.clone().map_or_else(|| library_candidates("nvrtc", &versions), |it| vec![it]);
        let mut reason = "NVRTC was not found".to_owned();
        for path in paths {
            match Nvrtc::shared(&path).and_then(|nvrtc| Self::with(nvrtc, capability, driver)) {
                Ok(target) => return Ok(target),
                Err(_) if named.is_none() && !path.exists() => {}
                Err(failure) => reason = failure,
            }
        }
        let is_dropped_by_13 = capability < 75;
        let package = if newest >= 13 && !is_dropped_by_13 { "" } else { "-cu12" };
        Err(format!(
            "{reason}, so this device cannot compile kernels; run `pip install \
             nvidia-cuda-nvrtc{package}`, or set XPU_NVRTC to the library's file"
        ))
    }

    fn with(nvrtc: Arc<Nvrtc>, capability: u32, driver: Option<u32>) -> Result<Self, String> {
        let [major, minor] = nvrtc.version;
        if let Some(driver) = driver.filter(|&driver| major as u32 > driver) {
            return Err(format!("NVRTC {major}.{minor} is too new for a CUDA {driver} driver"));
        }
        let architecture = architecture(capability, &nvrtc.capabilities)
            .ok_or_else(|| format!("NVRTC {major}.{minor} has no target sm_{capability}"))?;
        Ok(Self { nvrtc, architecture })
    }
}

/// The capabilities of Tegra chips, which share machine code with no other card of their family.
const TEGRA: [u32; 7] = [53, 62, 72, 87, 88, 101, 110];

/// Machine code where NVRTC knows the card's family, since an older driver refuses newer PTX.
fn architecture(capability: u32, known: &[u32]) -> Option<String> {
    let serves =
        |known: &u32| *known == capability || *known < capability && !TEGRA.contains(known);
    let nearest = known.iter().copied().filter(serves).max()?;
    let is_family = nearest / 10 == capability / 10 && !TEGRA.contains(&capability);
    Some(match nearest {
        // Only this variant has Hopper's own instructions.
        90 if capability == 90 => "sm_90a".to_owned(),
        _ if nearest == capability || is_family => format!("sm_{nearest}"),
        _ => format!("compute_{nearest}"),
    })
}

impl Target {
    fn compile_for(
        &self,
        architecture: &str,
        source: &Source,
        device: Selector,
    ) -> Result<Vec<u8>> {
        let Nvrtc { rtc, cubin, ptx, .. } = &*self.nvrtc;
        let mut options = vec![format!("--gpu-architecture={architecture}")];
        // Users' kernels include headers such as cuda_fp16.h, which lie near the library.
        let levels = if cfg!(windows) { 2 } else { 1 };
        let prefixes =
            rtc.symbols.path.ancestors().skip(2).take(levels).filter(|it| it.is_absolute());
        let usual = rtc.symbols.path.is_relative().then_some(Path::new("/usr/local/cuda"));
        let mut headers = prefixes.chain(usual).map(|prefix| prefix.join("include"));
        if let Some(headers) = headers.find(|folder| folder.is_dir()) {
            options.push(format!("--include-path={}", headers.display()));
        }
        let output = if architecture.starts_with("sm_") { cubin } else { ptx };
        rtc.compile(source, device, &options, output)
    }
}

impl Compiler for Target {
    fn compile(&self, source: &Source, device: Selector) -> Result<Vec<u8>> {
        self.compile_for(&self.architecture, source, device)
    }

    fn compile_for_driver(&self, source: &Source, device: Selector) -> Option<Result<Vec<u8>>> {
        let architecture = format!("compute_{}", self.architecture.strip_prefix("sm_")?);
        Some(self.compile_for(&architecture, source, device))
    }

    fn identity(&self) -> String {
        let Nvrtc { rtc, version, .. } = &*self.nvrtc;
        format!("NVRTC {version:?} {} {}", self.architecture, rtc.file_identity())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_target_is_machine_code_unless_the_family_is_unknown() {
        let target = |capability| super::architecture(capability, &[75, 80, 86, 90]);
        assert_eq!(target(90).unwrap(), "sm_90a");
        assert_eq!(target(89).unwrap(), "sm_86");
        assert_eq!(target(120).unwrap(), "compute_90");
        assert_eq!(target(70), None);
    }

    #[test]
    fn tegra_chips_and_other_cards_never_get_each_others_machine_code() {
        let of_12_8 = [75, 80, 86, 87, 89, 90, 100, 101, 120];
        let target = |capability| super::architecture(capability, &of_12_8).unwrap();
        assert_eq!([103, 101, 87].map(target), ["sm_100", "sm_101", "sm_87"]);
        assert_eq!([88, 110].map(target), ["compute_86", "compute_100"]);
    }
}
