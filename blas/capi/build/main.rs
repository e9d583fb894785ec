//! Writes the exported functions and their C declarations from `routines.txt`.

mod clblas;
mod function;
mod host;
mod table;
mod transfers;

use std::path::{Path, PathBuf};

use function::Function;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    let routines = table::parse(include_str!("../routines.txt"));
    let in_both_widths = |interface: fn(&table::Routine, host::Integers) -> Function| -> Vec<_> {
        let all = |integers| routines.iter().map(move |it| interface(it, integers));
        host::INTEGERS.into_iter().flat_map(all).collect()
    };
    let mut fortran = in_both_widths(host::fortran);
    fortran.extend(routines.iter().filter_map(host::subroutine));
    let cblas = in_both_widths(host::cblas);
    let clblas: Vec<Function> =
        routines.iter().filter_map(clblas::function).chain(transfers::all()).collect();

    let folder = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    let definitions: String =
        [&fortran, &cblas, &clblas].into_iter().flatten().map(Function::rust).collect();
    std::fs::write(folder.join("symbols.rs"), definitions)?;
    let headers = [
        ("cblas.h", include_str!("cblas.h.in"), cblas),
        ("clBLAS.h", include_str!("clBLAS.h.in"), clblas),
    ];
    for (name, template, functions) in headers {
        let declarations: String = functions.iter().map(Function::c).collect();
        std::fs::write(folder.join(name), template.replace("@DECLARATIONS@\n", &declarations))?;
    }
    name_library(&folder)
}

/// Gives the library its SONAME, and a link of that name for programs that use it where it is built.
fn name_library(out_folder: &Path) -> std::io::Result<()> {
    const SONAME: &str = "libxpublas.so.0";
    let is_linux = std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux");
    if !is_linux || !cfg!(feature = "soname") {
        return Ok(());
    }
    // Its threads outlive a `dlclose`, so its code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME},-z,nodelete");
    #[cfg(unix)]
    if let Some(link) = out_folder.ancestors().nth(3).map(|profile| profile.join(SONAME))
        && !link.is_symlink()
    {
        std::os::unix::fs::symlink("libxpublas.so", link)?;
    }
    let _ = out_folder;
    Ok(())
}
