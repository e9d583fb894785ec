//! Missing, stub and broken vendor libraries, and the compilers that need no card.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use xpu::backends::{cuda, hip};
use xpu::{Backend, Error, Language, Source};

use crate::support::{Stepper, is_child, run_in_child};

/// The text of a function that returns `status`, for each of `names`.
pub fn stub_text(names: &BTreeSet<&str>, status: i32) -> String {
    let function = |name: &&str| {
        // This one returns a pointer.
        let value = if *name == "hipGetErrorString" { 0 } else { status };
        format!("#[no_mangle] pub extern \"C\" fn {name}() -> isize {{ {value} }}\n")
    };
    names.iter().map(function).collect()
}

pub fn build_library(folder: &Path, stem: &str, text: &str) -> Option<PathBuf> {
    if crate::support::runner().is_some() {
        return None;
    }
    let (source, library) = (folder.join(format!("{stem}.rs")), folder.join(format!("{stem}.so")));
    std::fs::write(&source, text).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--crate-type=cdylib", "--edition=2021"]).arg(&source).arg("-o").arg(&library);
    let built = rustc.output().ok()?;
    eprint!("{}", String::from_utf8_lossy(&built.stderr));
    built.status.success().then_some(library)
}

fn stub(folder: &Path, stem: &str, names: &BTreeSet<&str>, status: i32) -> Option<PathBuf> {
    build_library(folder, stem, &stub_text(names, status))
}

/// The CUDA and HIP functions that the backends' source names.
pub fn entry_points() -> BTreeSet<&'static str> {
    let source = concat!(
        include_str!("../../../backends/src/driver/api.rs"),
        include_str!("../../../backends/src/cuda/vendor.rs"),
        include_str!("../../../backends/src/hip/vendor.rs"),
        "clGetPlatformIDs"
    );
    let is_function = |word: &&str| {
        let rest = ["cu", "hip", "cl"].iter().find_map(|prefix| word.strip_prefix(prefix));
        rest.is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    source
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(is_function)
        .collect()
}

#[test]
fn a_bad_library_is_a_reason_with_a_fix_and_the_cpu_goes_on() {
    if is_child() {
        let inventory = xpu::devices();
        for backend in [Backend::Cuda, Backend::Hip, Backend::OpenCl] {
            let absent = inventory.unavailable.iter().find(|it| it.backend == backend).unwrap();
            let expected = std::env::var("EXPECTED").unwrap();
            assert!(absent.reason.contains(&expected) || backend == Backend::OpenCl, "{absent:?}");
            assert!(xpu::open(backend.name()).unwrap_err().to_string().contains(&absent.fix));
        }
        let refusal = cuda::compile(&Stepper::source(), 90).unwrap_err().to_string();
        assert!(refusal.contains("XPU_NVRTC"), "{refusal}");
        return assert_eq!(xpu::default_device().unwrap().info().backend, Backend::Cpu);
    }
    let folder = tempfile::tempdir().unwrap();
    let garbage = folder.path().join("garbage.so");
    std::fs::write(&garbage, "not a library").unwrap();
    let mut cases =
        vec![(Some(folder.path().join("absent.so")), "absent.so"), (Some(garbage), "garbage.so")];
    cases.push((stub(folder.path(), "bare", &BTreeSet::from(["other"]), 0), "has no "));
    cases.push((stub(folder.path(), "failing", &entry_points(), 34), "does not start"));
    for (library, expected) in cases {
        let Some(library) = library else {
            return xpu::testing::skip("rustc", "no stub was built");
        };
        let variables = ["XPU_CUDA", "XPU_HIP", "XPU_NVRTC", "OPENCL_DYLIB_PATH"]
            .map(|name| (name, library.as_os_str()));
        let others = [("EXPECTED", expected.as_ref()), ("XPU_DEVICE", "".as_ref())];
        run_in_child(&[&variables[..], &others].concat());
    }
}

fn check_compiler(name: &str, compile: impl Fn(&Source) -> xpu::Result<Vec<u8>>) -> bool {
    match compile(&Stepper::source()) {
        Err(error @ Error::Unsupported { .. }) => {
            xpu::testing::skip(name, error);
            return false;
        }
        image => assert!(image.unwrap().starts_with(b"\x7fELF")),
    }
    let broken = compile(&Source::new("broken", Language::Cuda, "int x = missing_name;"));
    assert!(
        matches!(&broken, Err(Error::Compile { log, .. }) if log.contains("missing_name")),
        "{broken:?}"
    );
    true
}

#[test]
fn nvrtc_gives_machine_code_without_a_card() {
    check_compiler("nvrtc", |source| cuda::compile(source, 90));
}

#[test]
fn hiprtc_gives_machine_code_and_never_meets_a_target_that_would_kill_it() {
    // Some builds of ROCm cannot share a process with the other tests' OpenCL.
    if !is_child() {
        let required = std::env::var_os("XPU_REQUIRE").unwrap_or_default();
        return run_in_child(&[("XPU_REQUIRE", &required), ("XPU_HIP", "".as_ref())]);
    }
    if check_compiler("hiprtc", |source| hip::compile(source, "gfx1030")) {
        for target in ["gfx9999", "gfx1030:nonsense+", ""] {
            let refusal = hip::compile(&Stepper::source(), target).unwrap_err();
            assert!(matches!(refusal, Error::Unsupported { .. }), "{refusal}");
        }
        assert!(!xpu::devices().devices.is_empty(), "every other stack loads or is refused");
    }
}

#[test]
fn hiprtc_after_opencl_compiles_or_is_refused() {
    if !is_child() {
        return run_in_child(&[("XPU_HIP", "".as_ref())]);
    }
    xpu::devices();
    let outcome = hip::compile(&Stepper::source(), "gfx1030");
    assert!(matches!(outcome, Ok(_) | Err(Error::Unsupported { .. })), "{outcome:?}");
}
