//! Where NVIDIA's libraries get installed.

use std::path::{Path, PathBuf};

use crate::driver::library::{candidates, matches_below, path_setting};

/// What to try, in order, to load one of NVIDIA's libraries, such as `("nvrtc", &[13, 12])` or
/// `("nccl", &[2])`.
///
/// For each version, its bare name comes first, for the system's loader. The files that exist in
/// CUDA toolkits, conda environments and pip's folders follow.
pub fn library_candidates(stem: &str, major_versions: &[u32]) -> Vec<PathBuf> {
    let name = |major: &u32| match (cfg!(windows), stem) {
        (true, "nvrtc") => format!("nvrtc64_{major}0_0.dll"),
        (true, _) => format!("{stem}64_{major}.dll"),
        (false, _) => format!("lib{stem}.so.{major}"),
    };
    candidates(&major_versions.iter().map(name).collect::<Vec<_>>(), &folders())
}

fn folders() -> Vec<PathBuf> {
    let listed = |name| std::env::split_paths(&path_setting(name).unwrap_or_default()).collect();
    let (programs, python_path): (Vec<_>, Vec<_>) = (listed("PATH"), listed("PYTHONPATH"));
    let mut prefixes: Vec<PathBuf> = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"]
        .into_iter()
        .filter_map(path_setting)
        .chain(programs.iter().filter_map(|folder| folder.parent()).map(Path::to_owned))
        .chain(matches_below(Path::new("/usr/local"), "cuda*"))
        .chain(std::env::home_dir().map(|home| home.join(".local")))
        .chain(["/opt/cuda", "/usr/local", "/usr"].map(PathBuf::from))
        .collect();
    // A relative folder would load code from wherever the program happens to be started.
    let mut seen = std::collections::HashSet::new();
    prefixes.retain(|prefix| prefix.is_absolute() && seen.insert(prefix.clone()));
    let below = |prefix: &PathBuf| {
        ["lib64", "lib", "bin", "lib/python3*/*-packages/nvidia/*/lib"]
            .into_iter()
            .flat_map(|pattern| matches_below(prefix, pattern))
            .collect::<Vec<_>>()
    };
    let wheels = (python_path.iter().filter(|folder| folder.is_absolute()))
        .flat_map(|folder| matches_below(folder, "nvidia/*/lib"));
    prefixes.iter().flat_map(below).chain(wheels).collect()
}
