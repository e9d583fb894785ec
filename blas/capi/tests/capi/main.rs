//! libxpublas under programs in C and Fortran.

#![cfg(target_os = "linux")]

mod programs;
mod reference_suite;

use std::path::PathBuf;
use std::process::Command;

/// A prefix that the library has been installed under.
fn install() -> tempfile::TempDir {
    let built: PathBuf = std::env::current_exe().unwrap().with_file_name("libxpublas.so");
    let prefix = tempfile::tempdir().unwrap();
    let mut script = Command::new("sh");
    script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/install.sh")).arg(prefix.path());
    let output = script.env("XPUBLAS_LIBRARY", built).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    prefix
}

#[test]
fn the_headers_are_those_that_the_table_gives() {
    for name in ["cblas.h", "clBLAS.h"] {
        let (generated, kept) = (
            format!("{}/{name}", env!("OUT_DIR")),
            format!("{}/include/{name}", env!("CARGO_MANIFEST_DIR")),
        );
        let is_current = std::fs::read(&generated).unwrap() == std::fs::read(&kept).unwrap();
        assert!(is_current, "run: cp {generated} {kept}");
    }
}
