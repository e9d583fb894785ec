//! `xpu list-devices`.

use serde::Serialize;
use xpu::{Architecture, DeviceInfo, Inventory, Registry, Selector, Unavailable};
use xpu_bench::results::{table, units};

use crate::failure::Failure;
use crate::output;

/// List the devices on this machine, and why each absent stack has none
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  xpu list-devices\n  xpu list-devices --json")]
pub struct Arguments {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    devices: Vec<Entry<'a>>,
    unavailable: &'a [Unavailable],
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    info: &'a DeviceInfo,
    default: bool,
    same_card_as: Vec<Selector>,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let inventory = xpu::devices();
        let listing = Listing::new(&inventory);
        if self.json { output::json(&listing) } else { output::text(listing.text()) }
    }
}

impl<'a> Listing<'a> {
    fn new(inventory: &'a Inventory) -> Self {
        let default = Registry::default_in(inventory).map(|info| info.selector);
        let entry = |info: &'a DeviceInfo| Entry {
            info,
            default: Some(info.selector) == default,
            same_card_as: inventory.same_card(info).map(|twin| twin.selector).collect(),
        };
        let devices = inventory.devices.iter().map(entry).collect();
        Self { devices, unavailable: &inventory.unavailable }
    }

    fn text(&self) -> String {
        let header = ["", "device", "name", "memory", "driver", "PCI address", "capabilities"];
        let mut text = table(&header, &self.devices.iter().map(Entry::row).collect::<Vec<_>>());
        text += if self.devices.iter().any(|entry| entry.default) {
            "\n* the default; choose another with -d DEVICE or XPU_DEVICE\n"
        } else {
            "\nThere is no default: XPU_DEVICE names none of these devices.\n"
        };
        for Entry { info, same_card_as, .. } in &self.devices {
            for twin in same_card_as.iter().filter(|twin| **twin < info.selector) {
                text += &format!("{} is the same card as {twin}\n", info.selector);
            }
            if let Some(note) = &info.note {
                text += &format!("{}: {note}\n", info.selector);
            }
        }
        if !self.unavailable.is_empty() {
            text += "\nUnavailable:\n";
        }
        for Unavailable { backend, reason, fix } in self.unavailable {
            text += &format!("  {backend:<8}{reason}\n  {:<8}fix: {fix}\n", "");
        }
        text
    }
}

impl Entry<'_> {
    fn row(&self) -> Vec<String> {
        let info = self.info;
        vec![
            if self.default { "*" } else { "" }.to_owned(),
            info.selector.to_string(),
            info.name.clone(),
            units::bytes(info.memory as f64),
            info.driver.clone(),
            info.pci_address.clone().unwrap_or_default(),
            capabilities(info).join(", "),
        ]
    }
}

fn capabilities(info: &DeviceInfo) -> Vec<String> {
    let can = &info.capabilities;
    if !can.kernels {
        return vec![can.some_kernels.unwrap_or("no general kernels").to_owned()];
    }
    let architecture = match &can.architecture {
        Architecture::Host(instructions) => Some(format!("{instructions:?}").to_lowercase()),
        Architecture::Nvidia(capability) => Some(format!("sm_{capability}")),
        Architecture::Amd(target) => Some(target.clone()),
        _ => None,
    };
    let flags = [(can.f64, "f64"), (can.f16, "f16"), (can.tensor_cores, "tensor cores")];
    let flags = flags.into_iter().filter(|(has, _)| *has).map(|(_, name)| name.to_owned());
    let units = format!("units: {}", can.compute_units);
    architecture.into_iter().chain(flags).chain([units]).collect()
}
