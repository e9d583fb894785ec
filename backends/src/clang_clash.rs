//! Keeps two copies of Clang out of one process, which LLVM would abort.
//!
//! Some distributions (Debian 12) build ROCm's compiler with a Clang of its own on the shared LLVM,
//! while PoCL and Mesa use the shared Clang. Whichever loads second is refused instead.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

const SHARED_CLANG: &str = "libclang-cpp";

/// The file of a loaded library whose name starts with `prefix`.
fn loaded(prefix: &str) -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    paths.find(|path| has_name(path, |name| name.starts_with(prefix))).map(Path::to_owned)
}

fn has_name(path: &Path, matches: impl Fn(&str) -> bool) -> bool {
    path.file_name().is_some_and(|name| matches(&name.to_string_lossy()))
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Reads the names of the libraries that a compiler needs, which lie near the start of its file.
fn has_own_clang(compiler: &Path) -> bool {
    let mut start = Vec::new();
    let _ = fs::File::open(compiler).and_then(|file| file.take(4 << 20).read_to_end(&mut start));
    let needs =
        |name: &str| start.split(|&byte| byte == 0).any(|it| it.starts_with(name.as_bytes()));
    needs("libLLVM") && !needs(SHARED_CLANG)
}

fn refusal(first: &str) -> String {
    format!(
        "this build of ROCm and PoCL or Mesa cannot share a process, and {first} is loaded; \
         name the device that you want, so that only its stack loads"
    )
}

/// Fails if the compiler of the loaded HIP runtime must not load.
#[cfg(feature = "hip")]
pub(crate) fn check_rocm() -> Result<(), String> {
    let Some(runtime) = loaded(SHARED_CLANG).and_then(|_| loaded("libamdhip64")) else {
        return Ok(());
    };
    let compiler = files_in(runtime.parent().unwrap_or(&runtime))
        .find(|path| has_name(path, |name| name.starts_with("libamd_comgr.so")));
    if compiler.is_some_and(|path| has_own_clang(&path)) { Err(refusal("OpenCL")) } else { Ok(()) }
}

/// Fails if the registered OpenCL drivers must not load.
#[cfg(feature = "opencl")]
pub(crate) fn check_opencl() -> Result<(), String> {
    let uses_clang = |name: &str| ["pocl", "mesa", "rusticl"].iter().any(|it| name.contains(it));
    let clashes = loaded("libamd_comgr").is_some_and(|path| has_own_clang(&path))
        && files_in(Path::new("/etc/OpenCL/vendors")).any(|path| has_name(&path, uses_clang));
    if clashes { Err(refusal("ROCm")) } else { Ok(()) }
}
