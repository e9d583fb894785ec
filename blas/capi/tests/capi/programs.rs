//! Programs that are compiled against the headers.

use std::process::{Command, Output};

use xpu::Backend;
use xpu::testing::{devices_of, skip};

use crate::library_folder;

/// Builds and runs a program of this folder, unless there is no C compiler.
fn run(source: &str, libraries: &[&str], environment: &[(&str, String)]) -> Option<Output> {
    let (work, package) = (library_folder(), env!("CARGO_MANIFEST_DIR"));
    let built = Command::new("cc")
        .args([format!("{package}/tests/capi/{source}"), format!("-I{package}/include")])
        .args(["-Wall", "-Werror", "-o", "program", "-L.", "-lxpublas"])
        .args(libraries)
        .current_dir(&work)
        .output();
    let Ok(built) = built else {
        skip("cc", "there is no C compiler");
        return None;
    };
    let log = String::from_utf8_lossy(&built.stderr);
    if log.contains("CL/cl.h") && log.contains("No such file")
        || log.contains("cannot find -lOpenCL")
    {
        skip("opencl-headers", "OpenCL's development files are not installed");
        return None;
    }
    assert!(built.status.success(), "{log}");
    let mut program = Command::new(work.path().join("program"));
    Some(
        program
            .env("LD_LIBRARY_PATH", work.path())
            .envs(environment.iter().cloned())
            .output()
            .unwrap(),
    )
}

#[track_caller]
fn assert_passed(output: &Output) {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && output.stdout == b"ok\n", "{}: {errors}", output.status);
}

#[test]
fn a_clblas_program_runs_on_its_own_queue() {
    for place in devices_of(Backend::OpenCl).iter().filter_map(|device| device.info().opencl) {
        let choice =
            [("PLATFORM", place.platform.to_string()), ("DEVICE", place.device.to_string())];
        run("clblas.c", &["-lOpenCL"], &choice).inspect(assert_passed);
    }
}

#[test]
fn a_cblas_program_runs_on_every_device() {
    for device in xpu::testing::devices() {
        let Some(output) = run("cblas.c", &[], &[("XPU_DEVICE", device.selector().to_string())])
        else {
            return;
        };
        assert_passed(&output);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(errors.contains("argument 9 of cblas_sgemm is not valid"), "{errors}");
    }
}

#[test]
fn a_device_that_is_not_there_ends_the_program_with_the_cause() {
    let Some(output) = run("cblas.c", &[], &[("XPU_DEVICE", "cuda:99".into())]) else { return };
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && errors.contains("there is no device `cuda:99`"),
        "{errors}"
    );
}
