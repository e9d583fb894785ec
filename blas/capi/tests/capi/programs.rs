//! Programs that are compiled against the installed headers.

use std::process::{Command, Output};

use xpu::Backend;
use xpu::testing::{devices, devices_of, skip};

use crate::install;

struct Program(tempfile::TempDir);

impl Program {
    /// Builds a program of this folder, unless there is no compiler.
    fn build(source: &str, flags: &[&str]) -> Option<Self> {
        let prefix = install();
        let mut pkg_config = Command::new("pkg-config");
        pkg_config.env("PKG_CONFIG_PATH", prefix.path().join("lib/pkgconfig"));
        let built = pkg_config.args(["--cflags", "--libs", "xpublas"]).output().and_then(|found| {
            Command::new(if source.ends_with(".c") { "cc" } else { "c++" })
                .arg(format!("{}/tests/capi/{source}", env!("CARGO_MANIFEST_DIR")))
                .args(["-Wall", "-Werror", "-o", "program"])
                .args(String::from_utf8_lossy(&found.stdout).split_whitespace())
                .args(flags)
                .current_dir(&prefix)
                .output()
        });
        let Ok(built) = built else {
            skip("cc", "there is no C or C++ compiler, or no pkg-config");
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
        Some(Self(prefix))
    }

    fn run(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Output {
        let mut program = Command::new(self.0.path().join("program"));
        for name in ["XPU_DEVICE", "XPU_CPU_THREADS", "OMP_NUM_THREADS"] {
            program.env_remove(name);
        }
        program.args(arguments).envs(environment.iter().copied()).output().unwrap()
    }

    /// Gives what it wrote to standard error.
    #[track_caller]
    fn passes(&self, arguments: &[&str], environment: &[(&str, &str)]) -> String {
        let output = self.run(arguments, environment);
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        let has_passed = output.status.success() && output.stdout == b"ok\n";
        assert!(has_passed, "{arguments:?} with {environment:?}: {}: {errors}", output.status);
        errors
    }
}

fn environment_checks() -> Option<Program> {
    Program::build("environment.c", &["-fopenmp", "-lm"])
}

/// Calls `check` with the settings that send every call to a device, for each one.
fn on_every_device(check: impl Fn(&[(&str, &str)])) {
    for device in devices() {
        let selector = device.selector().to_string();
        check(&[
            ("XPU_DEVICE", &selector),
            ("XPU_BLAS_OFFLOAD", "always"),
            ("XPU_CPU_THREADS", "4"),
        ]);
    }
}

#[test]
fn a_clblas_program_runs_on_its_own_queue() {
    for place in devices_of(Backend::OpenCl).iter().filter_map(|device| device.info().opencl) {
        let Some(program) = Program::build("clblas.c", &["-lOpenCL"]) else { return };
        let [platform, device] = [place.platform, place.device].map(|it| it.to_string());
        program.passes(&[], &[("PLATFORM", &platform), ("DEVICE", &device)]);
    }
}

#[test]
fn a_cblas_program_runs_on_every_device() {
    let Some(program) = Program::build("cblas.c", &[]) else { return };
    on_every_device(|settings| {
        let errors = program.passes(&[], settings);
        assert!(errors.contains("argument 9 of cblas_sgemm is not valid"), "{errors}");
    });
}

#[test]
fn the_extensions_run_on_every_device() {
    let Some(program) = Program::build("extensions.c", &[]) else { return };
    on_every_device(|settings| assert_eq!(program.passes(&[], settings), ""));
}

#[test]
fn a_forked_child_has_threads_of_its_own_and_leaves_the_device_alone() {
    let Some(program) = environment_checks() else { return };
    on_every_device(|settings| _ = program.passes(&["forks"], settings));
}

#[test]
fn every_thread_rounds_as_the_caller_does() {
    let Some(program) = environment_checks() else { return };
    program.passes(&["rounding"], &[("XPU_CPU_THREADS", "4")]);
}

#[test]
fn a_norm_in_range_raises_no_flag() {
    let Some(program) = environment_checks() else { return };
    program.passes(&["flags"], &[]);
    program.passes(&["flags"], &[("XPU_CPU_MODE", "baseline")]);
}

#[test]
fn openmps_settings_hold() {
    let Some(program) = environment_checks() else { return };
    let cores = &std::thread::available_parallelism().unwrap().to_string();
    program.passes(&["threads", "1"], &[("OMP_NUM_THREADS", "1,4")]);
    program.passes(&["threads", cores], &[("OMP_NUM_THREADS", "many")]);
    program.passes(&["threads", "3"], &[("OMP_NUM_THREADS", "1"), ("XPU_CPU_THREADS", "3")]);
    program.passes(&["binding", cores], &[("OMP_PROC_BIND", "true")]);
}

#[test]
fn a_handler_may_throw_and_cannot_hide_a_failure() {
    let Some(program) = Program::build("handlers.cpp", &[]) else { return };
    program.passes(&[], &[]);
    for (setting, cause) in [
        (("XPU_DEVICE", "cuda:99"), "there is no device `cuda:99`"),
        (("XPU_CPU_THREADS", "many"), "XPU_CPU_THREADS=many is not valid"),
    ] {
        let output = program.run(&[], &[setting]);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && errors.contains(cause), "{errors}");
    }
}
