//! Finding XRT's hardware without XRT, to say why it cannot be used.

use std::path::Path;

use xpu_core::{Backend, Unavailable};

const REBUILD: &str = "install XRT with its headers (libxrt-dev), then run \
                       `cargo install --path xpu-cli --features xrt` in xpu's source folder";

/// An NPU or a card on the PCI bus.
#[derive(Debug, PartialEq, Eq)]
pub struct Hardware {
    description: String,
    /// The kernel driver that it needs, and whether one is bound to it.
    driver: &'static str,
    has_driver: bool,
}

/// The first such device in Linux's folder of PCI devices.
pub fn find(bus: &Path) -> Option<Hardware> {
    bus.read_dir().ok()?.flatten().find_map(|entry| {
        let read = |file| std::fs::read_to_string(entry.path().join(file)).unwrap_or_default();
        let (name, driver) = match (read("vendor").trim(), read("device").trim()) {
            ("0x1022", "0x1502" | "0x17f0") => ("a Ryzen AI NPU", "amdxdna"),
            ("0x10ee", _) => ("a Xilinx card", "xocl"),
            _ => return None,
        };
        let description = format!("{name} at {}", entry.file_name().display());
        Some(Hardware { description, driver, has_driver: entry.path().join("driver").exists() })
    })
}

/// The array of the NPU at a PCI address, if it is a known one.
#[cfg(feature = "xrt")]
pub fn architecture(bus: &Path, address: &str) -> xpu_core::Architecture {
    match std::fs::read_to_string(bus.join(address).join("device")).unwrap_or_default().trim() {
        "0x1502" => xpu_core::Architecture::Aie2,
        "0x17f0" => xpu_core::Architecture::Aie2p,
        _ => xpu_core::Architecture::Generic,
    }
}

/// `problem` is what XRT said, if it failed.
pub fn explain(
    hardware: Option<Hardware>,
    has_feature: bool,
    problem: Option<String>,
) -> Unavailable {
    let problem = problem.map(|problem| format!(" ({problem})")).unwrap_or_default();
    let (reason, fix) = match hardware {
        None if !cfg!(target_os = "linux") => (
            "xpu reaches NPUs and Alveo cards only on Linux".to_owned(),
            "the emulators `npu-emu` and `npu2-emu` run here".to_owned(),
        ),
        None if has_feature => (
            format!("XRT finds no NPU or Alveo card{problem}"),
            "in a container, pass /dev/accel or /dev/dri through".to_owned(),
        ),
        None => ("this build has no XRT".to_owned(), format!("for an Alveo card, {REBUILD}")),
        Some(Hardware { description, driver: "amdxdna", .. }) if !has_feature => (
            format!("there is {description}, but this build has no XRT"),
            format!("use xdna:0, which needs none; or {REBUILD}"),
        ),
        Some(Hardware { description, .. }) if !has_feature => {
            (format!("there is {description}, but this build has no XRT"), REBUILD.to_owned())
        }
        Some(Hardware { description, driver, has_driver: false }) => (
            format!("there is {description}, but no driver has taken it"),
            format!("run `modprobe {driver}`; `dmesg` tells if the firmware does not match it"),
        ),
        Some(Hardware { description, .. }) => (
            format!("there is {description}, but XRT cannot open it{problem}"),
            "join the `render` group, raise `ulimit -l` to unlimited, and install XRT's plugin for \
             the device in the same version as XRT"
                .to_owned(),
        ),
    };
    Unavailable::new(Backend::Xrt, reason, fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_npu_is_listed_with_what_it_lacks() {
        let bus = tempfile::tempdir().unwrap();
        let add = |address: &str, device: &str| {
            let folder = bus.path().join(address);
            std::fs::create_dir(&folder).unwrap();
            std::fs::write(folder.join("vendor"), "0x1022\n").unwrap();
            std::fs::write(folder.join("device"), device).unwrap();
            folder
        };
        add("bridge", "0x14e8\n");
        assert_eq!(find(bus.path()), None);
        let npu = add("c5", "0x1502\n");
        let explained = |has_feature| explain(find(bus.path()), has_feature, None);
        assert!(explained(false).reason.contains("a Ryzen AI NPU at c5"));
        assert!(explained(false).fix.contains("--features xrt"));
        assert!(explained(true).fix.contains("modprobe amdxdna"));
        std::fs::create_dir(npu.join("driver")).unwrap();
        assert!(explained(true).fix.contains("ulimit -l"));
    }
}
