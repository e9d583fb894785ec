//! Compiles the library that `exec` preloads. `cargo install` keeps only programs, so it is embedded.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rustc-check-cfg=cfg(has_driver, has_preload)");
    let setting = |name: &str| var(name).unwrap_or_default();
    if setting("CARGO_CFG_TARGET_OS") != "linux"
        || setting("CARGO_CFG_TARGET_POINTER_WIDTH") != "64"
    {
        return;
    }
    println!("cargo::rustc-cfg=has_driver");
    let (target, linker) = (setting("TARGET"), var("RUSTC_LINKER").ok());
    let is_known = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&&*target);
    if !is_known || target != setting("HOST") && linker.is_none() {
        return;
    }
    let status = Command::new(setting("RUSTC"))
        .args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib", "--target", &target])
        .args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols", "-o"])
        .arg(format!("{}/preload.so", setting("OUT_DIR")))
        .args(linker.map(|linker| format!("-Clinker={linker}")))
        .status();
    match status {
        Ok(status) if status.success() => println!("cargo::rustc-cfg=has_preload"),
        failure => println!("cargo::error=preload/lib.rs does not compile: {failure:?}"),
    }
}
