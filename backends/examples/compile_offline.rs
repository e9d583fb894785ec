//! Compiles kernel files for a card that this machine need not have.
//!
//! `compile_offline sm_90 FILE...` uses NVRTC, and `compile_offline gfx90a FILE...` hipRTC. A `.cu`
//! file is CUDA C++; any other is in the portable dialect, as `XPU_DUMP_KERNELS` writes it.

use std::error::Error;
use std::process::ExitCode;

use xpu_backends::{cuda, hip};
use xpu_core::{Language, Source};

fn compile(target: &str, path: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let language = if path.ends_with(".cu") { Language::Cuda } else { Language::Portable };
    let source = Source::new("kernel", language, std::fs::read_to_string(path)?);
    Ok(match target.strip_prefix("sm_") {
        Some(capability) => cuda::compile(&source, capability.parse()?)?,
        None => hip::compile(&source, target)?,
    })
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((target, paths)) = arguments.split_first().filter(|(_, paths)| !paths.is_empty())
    else {
        eprintln!("usage: compile_offline TARGET FILE..., with a target such as sm_90 or gfx90a");
        return ExitCode::from(2);
    };
    let failures = (paths.iter())
        .filter(|path| {
            compile(target, path).inspect_err(|error| eprintln!("{path}: {error}")).is_err()
        })
        .count();
    println!("{target}: {} of {} files compile", paths.len() - failures, paths.len());
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
