//! Finding NPUs in sysfs, and what keeps one from being used.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use xpu_core::{Backend, DeviceInfo, DeviceKind, Selector, Unavailable};
use xpu_npu::Generation;

use super::node::{self, Node};
use crate::XDNA;
use crate::abi::{self, AMD, HEAP_BYTES, query};

#[derive(Debug)]
pub struct Npu {
    pub generation: Generation,
    pci_address: String,
    node: PathBuf,
}

fn absent(reason: impl Into<String>, fix: &str) -> Unavailable {
    Unavailable::new(XDNA, reason, fix)
}

fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn number(device: &Path, file: &str) -> Option<u32> {
    let text = std::fs::read_to_string(device.join(file)).ok()?;
    u32::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

fn generation(device: &Path) -> Option<Generation> {
    abi::generation(number(device, "device")?, number(device, "revision")?)
}

/// The NPUs that the driver has taken, on the system whose files lie under `root`.
pub fn find(root: &Path) -> Result<Vec<Npu>, Unavailable> {
    let bus = root.join("sys/bus/pci/devices");
    let mut taken = names(&root.join("sys/bus/pci/drivers/amdxdna"));
    taken.retain(|name| name.contains(':'));
    let npus = taken.iter().filter_map(|address| {
        let device = bus.join(address);
        let node = root.join("dev/accel").join(names(&device.join("accel")).first()?);
        Some(Npu { generation: generation(&device)?, pci_address: address.clone(), node })
    });
    let npus: Vec<_> = npus.collect();
    if !npus.is_empty() {
        return Ok(npus);
    } else if let Some(address) = taken.first() {
        let reason = format!("the NPU at {address} is neither npu1 nor npu2");
        return Err(absent(reason, "use XRT, which knows newer ones"));
    }
    let is_npu =
        |device: &Path| number(device, "vendor") == Some(AMD) && generation(device).is_some();
    let Some(address) = names(&bus).into_iter().find(|address| is_npu(&bus.join(address))) else {
        return Err(absent(
            "the PCI bus has no Ryzen AI NPU",
            "if the processor has one, enable it in the BIOS; npu-emu and npu2-emu need none",
        ));
    };
    let (problem, fix) = if !root.join("sys/module/amdxdna").exists() {
        ("the kernel has no amdxdna driver loaded", "run `modprobe amdxdna` on Linux 6.14 or later")
    } else if !root.join("lib/firmware/amdnpu").exists() {
        (
            "its firmware is missing",
            "install linux-firmware's `amdnpu` files, and reload the driver",
        )
    } else {
        (
            "the driver has not taken it",
            "`dmesg | grep amdxdna` says why: often the firmware's version, or a disabled IOMMU",
        )
    };
    Err(absent(format!("there is an NPU at {address}, but {problem}"), fix))
}

impl Npu {
    pub fn open(&self) -> Result<File, Unavailable> {
        File::options().read(true).write(true).open(&self.node).map_err(|error| {
            let fix = match error.kind() {
                ErrorKind::NotFound => "in a container, pass /dev/accel through",
                ErrorKind::PermissionDenied => "join the `render` group, and log in again",
                _ => "`dmesg | grep amdxdna` says why: often the firmware, or a disabled IOMMU",
            };
            absent(format!("{} cannot be opened: {error}", self.node.display()), fix)
        })
    }

    pub fn describe(&self, index: u32) -> Result<DeviceInfo, Unavailable> {
        let (selector, generation) = (Selector::new(XDNA, index), self.generation);
        let file = self.open()?;
        let name = format!("Ryzen AI {generation} ({})", generation.product());
        let mut info = DeviceInfo::new(selector, DeviceKind::Npu, name);
        info.driver = match node::query::<[u32; 4]>(&file, query::FIRMWARE_VERSION) {
            Ok([major, minor, patch, build]) => {
                format!("amdxdna, firmware {major}.{minor}.{patch}.{build}")
            }
            Err(_) => "amdxdna".into(),
        };
        let host = DeviceInfo::in_host_memory(Backend::Cpu, "");
        info.memory = host.memory;
        info.max_allocation = host.max_allocation;
        info.pci_address = Some(self.pci_address.to_lowercase());
        generation.describe(&mut info.capabilities);
        // A privileged process may lock more than its limit, so only trying tells.
        let limit = lock_limit();
        if limit <= HEAP_BYTES && Node::new(file, selector, generation).is_err() {
            let kibibytes = limit >> 10;
            let reason = format!("the NPU locks over 64 MiB, and the limit is {kibibytes} KiB");
            return Err(absent(reason, node::RAISE_THE_LIMIT));
        }
        Ok(info)
    }
}

fn lock_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: it writes only `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
    limit.rlim_cur
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_missing_part_is_named_in_turn() {
        let root = tempfile::tempdir().unwrap();
        let add = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        let lacks = |text: &str| {
            let Unavailable { reason, fix, .. } =
                find(root.path()).and_then(|npus| npus[0].open()).unwrap_err();
            assert!(format!("{reason}; {fix}").contains(text), "{reason}; {fix}");
        };
        lacks("no Ryzen AI NPU");
        for (file, text) in [("vendor", "0x1022\n"), ("device", "0x17f0\n"), ("revision", "0x11\n")]
        {
            add(&format!("sys/bus/pci/devices/0000:c5:00.1/{file}"), text);
        }
        lacks("Linux 6.14");
        add("sys/module/amdxdna/version", "");
        lacks("firmware is missing");
        add("lib/firmware/amdnpu/npu.sbin", "");
        lacks("dmesg");
        add("sys/bus/pci/drivers/amdxdna/0000:c5:00.1", "");
        add("sys/bus/pci/devices/0000:c5:00.1/accel/accel3", "");
        lacks("pass /dev/accel through");
        add("dev/accel/accel3", "");
        let npus = find(root.path()).unwrap();
        assert!(npus[0].generation == Generation::Npu2 && npus[0].open().is_ok());
        add("sys/bus/pci/devices/0000:c5:00.1/device", "0x17f1\n");
        lacks("neither npu1 nor npu2");
    }
}
