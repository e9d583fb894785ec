//! Writes the exported functions and their C declarations from `routines.txt`.

mod clblas;
mod function;
mod host;
mod table;
mod transfers;

use std::path::PathBuf;

use function::Function;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    let routines = table::parse(include_str!("../routines.txt"));
    let fortran: Vec<Function> = routines.iter().map(host::fortran).collect();
    let cblas: Vec<Function> = routines.iter().map(host::cblas).collect();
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
    Ok(())
}
