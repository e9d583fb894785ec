use std::ptr::NonNull;
use std::sync::Arc;

use xpu_core::backend::{Memory, Place};
use xpu_core::{Error, Result, TileLayout, TileMap};

use super::api::{Address, OUT_OF_MEMORY, Status, call};
use super::context::Context;
use crate::shared::own;

/// Pinned for every context, and mapped into the device's address space.
const PORTABLE_AND_MAPPED: u32 = 1 | 2;

pub(super) struct DriverMemory {
    pub(super) context: Arc<Context>,
    pub(super) address: Address,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Allocated,
    Pinned,
    /// From another process.
    Imported,
    /// From another library, which frees it.
    Borrowed,
}

impl DriverMemory {
    pub(super) fn allocate(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _entered = context.enter()?;
        let (entry, mut address) = (&context.driver.api.allocate, 0);
        // SAFETY: it writes a local.
        check_room(context, entry.name, unsafe { (entry.function)(&mut address, bytes) }, bytes)?;
        Ok(Self { context: context.clone(), address, origin: Origin::Allocated })
    }

    pub(super) fn allocate_pinned(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _entered = context.enter()?;
        let (entry, mut start) = (&context.driver.api.allocate_pinned, std::ptr::null_mut());
        // SAFETY: it writes a local.
        let status = unsafe { (entry.function)(&mut start, bytes, PORTABLE_AND_MAPPED) };
        check_room(context, entry.name, status, bytes)?;
        let address = start.expose_provenance();
        Ok(Self { context: context.clone(), address, origin: Origin::Pinned })
    }
}

fn check_room(context: &Context, call: &'static str, status: Status, bytes: usize) -> Result<()> {
    if status == OUT_OF_MEMORY {
        return Err(Error::OutOfMemory { device: context.selector, bytes });
    }
    context.check(call, status)
}

/// The address of `place`, on the host or on the device.
#[inline]
pub(crate) fn address_of(place: Place<'_>) -> Result<Address> {
    match place {
        Place::Host(address) => Ok(address.expose_provenance()),
        Place::Device(memory, offset) => Ok(own::<DriverMemory>(memory)?.address + offset),
    }
}

impl Memory for DriverMemory {
    fn host_address(&self) -> Option<NonNull<u8>> {
        let start = std::ptr::with_exposed_provenance_mut(self.address);
        NonNull::new(start).filter(|_| self.origin == Origin::Pinned)
    }

    fn tile_map(
        &self,
        offset: usize,
        element_bytes: usize,
        layout: &TileLayout,
    ) -> Option<TileMap> {
        let _entered = self.context.enter().ok()?;
        self.context.driver.vendor.tile_map(self.address + offset, element_bytes, layout)
    }

    fn outlives_work(&self) -> bool {
        self.origin == Origin::Borrowed
    }
}

impl Drop for DriverMemory {
    fn drop(&mut self) {
        let Self { context, address, origin } = &*self;
        // SAFETY: each is released as it was made, once, and after the work that used it.
        context.release(|| unsafe {
            match origin {
                Origin::Allocated => call!(context, free(*address)),
                Origin::Pinned => {
                    call!(context, free_pinned(std::ptr::with_exposed_provenance_mut(*address)))
                }
                Origin::Imported => call!(context, ipc_close(*address)),
                Origin::Borrowed => Ok(()),
            }
        });
    }
}
