//! Gives each rank of a host its own card.

use xpu_core::{Device, DeviceKind, Registry};

use super::Communicator;
use crate::Result;

impl Communicator {
    /// Opens this rank's device, as in `world.open_device(xpu::registry(), None)`.
    ///
    /// A `selector` with no index, such as `cuda`, gives each rank of a host the next of that
    /// backend's GPUs, by its [local rank](Self::local_rank). Ranks that outnumber the cards share
    /// them. A selector with an index is taken as it is. `None` stands for `XPU_DEVICE`, or else for
    /// the backend of the default device.
    pub fn open_device(&self, registry: &Registry, selector: Option<&str>) -> Result<Device> {
        let selector = selector.map(str::to_owned).or_else(Registry::selector_from_environment);
        if let Some(selector) = selector.as_ref().filter(|it| it.contains(':')) {
            return Ok(registry.open(selector)?);
        }
        let inventory = registry.inventory();
        let default =
            || Registry::default_in(&inventory).map(|it| it.selector.backend.name().into());
        let backend = selector.or_else(default).unwrap_or_default();
        let cards = Vec::from_iter(inventory.devices.iter().filter(|info| {
            info.kind == DeviceKind::Gpu
                && info.selector.backend.name().eq_ignore_ascii_case(backend.trim())
        }));
        let card = self.local_rank().checked_rem(cards.len()).map(|index| cards[index].selector);
        Ok(registry.open(&card.map_or(backend, |card| card.to_string()))?)
    }
}
