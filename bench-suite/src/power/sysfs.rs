//! Linux's RAPL and hwmon files, which hold microjoules or microwatts.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Reading, Sensor, Void};

/// Files whose values add up.
struct Files {
    description: String,
    are_counters: bool,
    channels: Vec<Channel>,
}

struct Channel {
    path: PathBuf,
    previous: u64,
    wraps_at: Option<u64>,
}

/// The processor packages.
pub(super) fn rapl(sysfs: &Path) -> Result<Box<dyn Sensor>, Void> {
    let mut zones = entries(&sysfs.join("class/powercap"));
    // `intel-rapl-mmio` zones repeat the same packages.
    zones
        .retain(|zone| name(zone).starts_with("intel-rapl:") && label(zone).starts_with("package"));
    if zones.is_empty() {
        return Err("this machine shows no RAPL counter".to_owned());
    }
    let files: Vec<_> = zones.iter().map(|zone| zone.join("energy_uj")).collect();
    let labels: Vec<_> = zones.iter().map(|zone| label(zone)).collect();
    open(format!("RAPL ({}: cores and caches, not memory)", labels.join(", ")), &files)
}

/// The sensor of the card at a PCI address.
pub(super) fn hwmon_of_card(sysfs: &Path, address: &str) -> Result<Box<dyn Sensor>, Void> {
    let chips = entries(&sysfs.join("bus/pci/devices").join(address).join("hwmon"));
    let file = chips.iter().flat_map(|chip| power_files(chip)).next();
    let file = file.ok_or(format!("the card at {address} has no hwmon sensor"))?;
    // AMD's driver shows the northbridge's voltage only for a GPU that is on the processor's chip.
    let voltage = std::fs::read_to_string(file.with_file_name("in1_label")).unwrap_or_default();
    let description = match voltage.trim() {
        "vddnb" => format!("hwmon (the whole APU at {address}, its CPU cores included)"),
        _ => format!("hwmon (the card at {address}, not the host)"),
    };
    open(description, &[file])
}

/// The board's sensor, if it has exactly one: several may cover the same rail.
pub(super) fn hwmon_of_board(sysfs: &Path) -> Result<Box<dyn Sensor>, Void> {
    let mut chips = entries(&sysfs.join("class/hwmon"));
    let is_other = |label: &str| ["amdgpu", "nouveau", "i915", "xe"].contains(&label);
    chips.retain(|chip| !is_other(&label(chip)) && !label(chip).starts_with("BAT"));
    let files: Vec<_> = chips.iter().flat_map(|chip| power_files(chip)).collect();
    match files.len() {
        0 => Err("hwmon has no power sensor".to_owned()),
        1 => hwmon_files(&files),
        _ => Err(format!("hwmon has several sensors, so choose with --hwmon: {}", list(&files))),
    }
}

pub(super) fn hwmon_files(files: &[PathBuf]) -> Result<Box<dyn Sensor>, Void> {
    open(format!("hwmon (whatever is wired to {})", list(files)), files)
}

fn open(description: String, files: &[PathBuf]) -> Result<Box<dyn Sensor>, Void> {
    let all_are = |kind| files.iter().all(|file| name(file).starts_with(kind));
    if !all_are("energy") && !all_are("power") {
        return Err(format!("expected only power or only energy files, not {}", list(files)));
    }
    let channel = |path: &PathBuf| {
        let wraps_at = number(&path.with_file_name("max_energy_range_uj")).ok();
        Ok(Channel { previous: number(path)?, path: path.clone(), wraps_at })
    };
    let channels = files.iter().map(channel).collect::<Result<_, Void>>()?;
    Ok(Box::new(Files { description, are_counters: all_are("energy"), channels }))
}

impl Sensor for Files {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn read(&mut self) -> Result<Reading, Void> {
        let mut total = 0.0;
        for channel in &mut self.channels {
            let now = number(&channel.path)?;
            let before = std::mem::replace(&mut channel.previous, now);
            let wrapped = || channel.wraps_at?.checked_sub(before)?.checked_add(now);
            let value = if self.are_counters { now.checked_sub(before) } else { Some(now) };
            let value = value.or_else(wrapped);
            total += value.ok_or(format!("{} ran backwards", channel.path.display()))? as f64 / 1e6;
        }
        Ok(if self.are_counters { Reading::Joules(total) } else { Reading::Watts(total) })
    }
}

/// One file for each of a chip's channels.
fn power_files(chip: &Path) -> Vec<PathBuf> {
    let of_channel = |n| {
        let names = [("energy", "input"), ("power", "input"), ("power", "average")];
        let files = names.map(|(kind, suffix)| chip.join(format!("{kind}{n}_{suffix}")));
        files.into_iter().find(|file| file.exists())
    };
    (1..=8).filter_map(of_channel).collect()
}

fn number(path: &Path) -> Result<u64, Void> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        let is_denied = error.kind() == ErrorKind::PermissionDenied;
        let remedy = if is_denied { ", which root can allow with chmod o+r" } else { "" };
        format!("cannot read {} ({error}){remedy}", path.display())
    })?;
    text.trim().parse().map_err(|_| format!("{} does not hold a number", path.display()))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn label(folder: &Path) -> String {
    std::fs::read_to_string(folder.join("name")).unwrap_or_default().trim().to_owned()
}

fn list(files: &[PathBuf]) -> String {
    let describe = |file: &PathBuf| {
        format!("{} {}", label(&file.with_file_name("")), file.display()).trim().to_owned()
    };
    files.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_apus_sensor_is_said_to_cover_the_cpu() {
        let sysfs = tempfile::tempdir().unwrap();
        let chip = sysfs.path().join("bus/pci/devices/0000:c1:00.0/hwmon/hwmon3");
        std::fs::create_dir_all(&chip).unwrap();
        std::fs::write(chip.join("power1_average"), "15000000\n").unwrap();
        let describe = || super::hwmon_of_card(sysfs.path(), "0000:c1:00.0").unwrap().describe();
        assert!(describe().contains("not the host"));
        std::fs::write(chip.join("in1_label"), "vddnb\n").unwrap();
        assert!(describe().contains("CPU cores included"));
    }
}
