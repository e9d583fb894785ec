//! The reference BLAS's own test programs, from Debian's `libblas-test`.
//!
//! They run on the device in `XPU_DEVICE`, or the CPU. `XPU_BLAS_TESTS` names their folder if it is
//! not Debian's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::install;

fn debian_folder() -> String {
    format!("/usr/lib/{}-linux-gnu/blas", std::env::consts::ARCH)
}

#[test]
fn all_that_the_reference_exports_is_exported() {
    let symbols = |library: &Path| {
        let listing = Command::new("nm").args(["-D", "-j", "--defined-only"]).arg(library).output();
        String::from_utf8(listing.ok().filter(|it| it.status.success())?.stdout).ok()
    };
    let Some(theirs) = symbols(&Path::new(&debian_folder()).join("libblas.so.3")) else {
        return xpu::testing::skip("libblas-test", "there is no reference library, or no nm");
    };
    let ours = symbols(&install().path().join("lib/libxpublas.so")).unwrap();
    let missing: Vec<_> =
        theirs.lines().filter(|&name| !ours.lines().any(|it| it == name)).collect();
    assert!(theirs.contains("dcabs1_") && missing.is_empty(), "{missing:?}");
}

#[test]
fn all_582_checks_pass() {
    let folder = PathBuf::from(std::env::var("XPU_BLAS_TESTS").unwrap_or_else(|_| debian_folder()));
    if !folder.join("xblat1s").exists() {
        return xpu::testing::skip(
            "libblas-test",
            format!("{} has no test programs", folder.display()),
        );
    }
    let mut programs = Vec::new();
    for (p, level) in "sdcz".chars().flat_map(|p| [(p, 1), (p, 2), (p, 3)]) {
        programs
            .push((format!("xblat{level}{p}"), (level > 1).then(|| format!("{p}blat{level}.in"))));
        programs.push((format!("x{p}cblat{level}"), (level > 1).then(|| format!("{p}in{level}"))));
    }
    // Processes take slow turns on a GPU, so there they run one by one.
    let at_once = if xpu::Registry::selector_from_environment().is_some() { 1 } else { 24 };
    let prefix = install();
    let library = &prefix.path().join("lib/xpublas");
    let (folder, mut total) = (&folder, 0);
    for programs in programs.chunks(at_once) {
        std::thread::scope(|scope| {
            let runs: Vec<_> = programs
                .iter()
                .map(|(name, input)| {
                    scope.spawn(move || passes(library, folder, name, input.as_deref()))
                })
                .collect();
            total += runs.into_iter().map(|run| run.join().unwrap()).sum::<usize>();
        });
    }
    assert_eq!(total, 582);
}

/// Runs one program. Its exit status says nothing, so its report is read.
fn passes(library: &Path, folder: &Path, name: &str, input: Option<&str>) -> usize {
    let work = tempfile::tempdir().unwrap();
    let mut search_path = vec![library.to_owned()];
    search_path.extend(std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths));
    let command = || {
        let mut command = Command::new(folder.join(name));
        command
            .current_dir(&work)
            .env("XPU_BLAS_OFFLOAD", "always")
            .env("LD_LIBRARY_PATH", std::env::join_paths(&search_path).unwrap());
        command
    };
    let libraries = command().env("LD_TRACE_LOADED_OBJECTS", "1").output().unwrap().stdout;
    assert!(
        String::from_utf8_lossy(&libraries).contains(library.to_str().unwrap()),
        "{name} uses another BLAS"
    );

    let stdin = input.map_or(Stdio::null(), |input| File::open(folder.join(input)).unwrap().into());
    let output = command().stdin(stdin).output().unwrap();
    let mut report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if let Some(stem) = input.and_then(|input| input.strip_suffix(".in")) {
        report += &fs::read_to_string(work.path().join(format!("{stem}.out"))).unwrap_or_default();
    }
    let failed = ["FAIL", "FATAL", "SUSPECT", "*****"].iter().any(|word| report.contains(word));
    let ended = output.status.success() && (input.is_none() || report.contains("END OF TESTS"));
    assert!(ended && !failed, "{name} ({}):\n{report}", output.status);
    let passes = report.lines().filter(|line| line.contains("PASS")).count();
    println!("{name}: {passes} pass");
    passes
}
