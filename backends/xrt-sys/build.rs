//! Compiles the bridge against the XRT in `XILINX_XRT`, `/opt/xilinx/xrt` or the system.

fn main() {
    println!("cargo::rerun-if-changed=src");
    #[cfg(feature = "xrt")]
    compile();
}

#[cfg(feature = "xrt")]
fn compile() {
    use std::path::PathBuf;

    println!("cargo::rerun-if-env-changed=XILINX_XRT");
    let named = std::env::var_os("XILINX_XRT").map(PathBuf::from);
    let roots = named.into_iter().chain(["/opt/xilinx/xrt", "/usr"].map(PathBuf::from));
    // Debian's XRT 2.13 keeps its headers one folder deeper than the others.
    let mut candidates =
        roots.flat_map(|root| ["include", "include/xrt"].map(|it| (root.join(it), root.clone())));
    let Some((headers, root)) =
        candidates.find(|(headers, _)| headers.join("xrt/xrt_bo.h").is_file())
    else {
        return println!(
            "cargo::error=the feature `xrt` needs XRT's headers: install libxrt-dev, or set \
             XILINX_XRT to the folder that holds XRT's include and lib"
        );
    };
    cxx_build::bridge("src/bridge.rs")
        .file("src/bridge.cc")
        .include(headers)
        .std("c++17")
        .warnings(false)
        .compile("xpu-xrt");
    if root.as_os_str() != "/usr" {
        println!("cargo::rustc-link-search={}", root.join("lib").display());
    }
    println!("cargo::rustc-link-lib=xrt_coreutil");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-lib=uuid");
    }
}
