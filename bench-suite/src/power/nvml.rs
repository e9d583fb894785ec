//! NVIDIA's management library.

use nvml_wrapper::Nvml;

use super::{Reading, Sensor, Void};

struct Card {
    library: Nvml,
    address: String,
    /// The energy counter, which cards before Volta lack.
    millijoules: Option<u64>,
}

pub(super) fn open(address: &str) -> Result<Box<dyn Sensor>, Void> {
    // The unversioned name comes only with the toolkit.
    let name = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
    let library = Nvml::builder().lib_path(name.as_ref()).init().map_err(failed)?;
    let card = library.device_by_pci_bus_id(address).map_err(failed)?;
    let millijoules = card.total_energy_consumption().ok();
    let mut card = Card { library, address: address.to_owned(), millijoules };
    card.read()?;
    Ok(Box::new(card))
}

impl Sensor for Card {
    fn describe(&self) -> String {
        format!("NVML (the card at {} with its memory, not the host)", self.address)
    }

    fn read(&mut self) -> Result<Reading, Void> {
        let card = self.library.device_by_pci_bus_id(self.address.as_str()).map_err(failed)?;
        let Some(previous) = &mut self.millijoules else {
            return Ok(Reading::Watts(f64::from(card.power_usage().map_err(failed)?) / 1e3));
        };
        let now = card.total_energy_consumption().map_err(failed)?;
        Ok(Reading::Joules(now.saturating_sub(std::mem::replace(previous, now)) as f64 / 1e3))
    }
}

fn failed(error: nvml_wrapper::error::NvmlError) -> Void {
    format!("NVML failed ({error})")
}
