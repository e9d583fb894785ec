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
        (true, "nvrtc") if *major == 11 => "nvrtc64_112_0.dll".to_owned(),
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
        .chain(path_setting("APPDATA").map(|folder| folder.join("Python")))
        .chain(["/opt/cuda", "/usr/local", "/usr"].map(PathBuf::from))
        .collect();
    // A relative folder would load code from wherever the program happens to be started.
    let mut seen = std::collections::HashSet::new();
    prefixes.retain(|prefix| prefix.is_absolute() && seen.insert(prefix.clone()));
    let layout = Layout::of(cfg!(windows));
    let wheels =
        python_path.iter().filter(|it| it.is_absolute()).flat_map(|it| layout.in_packages(it));
    prefixes.iter().flat_map(|prefix| layout.below(prefix)).chain(wheels).collect()
}

/// Where one system keeps libraries, as patterns.
struct Layout {
    /// Below the prefix of a toolkit or a conda environment.
    toolkit: &'static [&'static str],
    /// Python's folders of packages, below a prefix.
    packages: &'static [&'static str],
    /// Below such a folder.
    wheels: &'static [&'static str],
}

impl Layout {
    fn of(is_windows: bool) -> Self {
        if is_windows {
            return Self {
                toolkit: &["bin", "bin/x64", "Library/bin"],
                packages: &["Lib/site-packages", "Python3*/site-packages"],
                wheels: &["nvidia/*/bin", "nvidia/*/bin/x86_64"],
            };
        }
        Self {
            toolkit: &["lib64", "lib"],
            packages: &["lib/python3*/*-packages"],
            wheels: &["nvidia/*/lib"],
        }
    }

    fn below(&self, prefix: &Path) -> Vec<PathBuf> {
        let packages = matches_of(prefix, self.packages);
        let wheels = packages.iter().flat_map(|folder| self.in_packages(folder));
        matches_of(prefix, self.toolkit).into_iter().chain(wheels).collect()
    }

    fn in_packages(&self, folder: &Path) -> Vec<PathBuf> {
        matches_of(folder, self.wheels)
    }
}

fn matches_of(root: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    patterns.iter().flat_map(|pattern| matches_below(root, pattern)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_folders_of_pips_wheels_are_found_on_both_systems() {
        let prefix = tempfile::tempdir().unwrap();
        for (is_windows, folder) in [
            (true, "Lib/site-packages/nvidia/cu13/bin/x86_64"),
            (true, "Lib/site-packages/nvidia/cuda_nvrtc/bin"),
            (true, "Python312/site-packages/nvidia/cuda_nvrtc/bin"),
            (false, "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ] {
            let folder = prefix.path().join(folder);
            std::fs::create_dir_all(&folder).unwrap();
            assert!(super::Layout::of(is_windows).below(prefix.path()).contains(&folder));
        }
    }
}
