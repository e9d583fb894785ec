//! libxpublas under programs in C and Fortran.

#![cfg(target_os = "linux")]

mod programs;
mod reference_suite;

use std::path::PathBuf;

/// A folder that holds the library under its own name and as the system's BLAS.
fn library_folder() -> tempfile::TempDir {
    let built: PathBuf = std::env::current_exe().unwrap().with_file_name("libxpublas.so");
    assert!(built.exists(), "{} is missing", built.display());
    let folder = tempfile::tempdir().unwrap();
    for name in ["libxpublas.so", "libblas.so.3"] {
        std::os::unix::fs::symlink(&built, folder.path().join(name)).unwrap();
    }
    folder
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
