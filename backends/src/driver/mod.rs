//! The one implementation behind [CUDA](crate::cuda) and [HIP](crate::hip), and their interop.
//!
//! The two stacks have the same calls under other names, so both fill one table of entry points.
//! The functions here take a device, queue or buffer of either.

pub(crate) mod api;
mod context;
mod device;
mod discovery;
mod graph;
mod image;
mod interop;
pub(crate) mod library;
mod memory;
mod program;
mod queue;
pub(crate) mod rtc;

pub use api::IpcHandle;
pub use interop::{
    adopt_stream, context, device_pointer, enqueue, entry_point, event, export, import, stream,
    wrap_buffer, wrap_stream,
};
use xpu_core::backend::Place;
use xpu_core::{Backend, DeviceInfo, Error, Rect, Result, Selector, Source};

use api::{Address, Api, Handle, Status};
use library::Symbols;
pub(crate) use memory::address_of;

/// A driver that has loaded and started.
pub(crate) struct Driver {
    pub(crate) backend: Backend,
    pub(crate) api: Api,
    pub(crate) symbols: Symbols,
    pub(crate) vendor: Box<dyn Vendor>,
}

/// One of a driver's devices, open or not.
#[derive(Clone, Copy)]
pub(crate) struct Card {
    pub(crate) driver: &'static Driver,
    pub(crate) device: i32,
    pub(crate) selector: Selector,
}

/// The numbers of the device attributes that both stacks have.
pub(crate) struct Attributes {
    pub(crate) clock_khz: i32,
    pub(crate) compute_units: i32,
    pub(crate) integrated: i32,
    /// Along x; those of y and z follow it.
    pub(crate) max_groups: i32,
    pub(crate) max_group_size: i32,
    pub(crate) shared_memory: i32,
    pub(crate) subgroup_width: i32,
}

/// Where the two stacks differ.
pub(crate) trait Vendor: Send + Sync {
    fn attributes(&self) -> &'static Attributes;

    fn explain(&self, status: Status) -> String;

    /// Adds the driver's version, the architecture, and what follows from that.
    fn complete(&self, card: &Card, info: &mut DeviceInfo) -> Result<()>;

    /// The compiler for a device, or why there is none and what to do about it.
    fn compiler(&self, card: &Card, info: &DeviceInfo) -> Result<Box<dyn Compiler>, String>;

    /// Describes the array at `address` for the copy engine, if there is one that can read it.
    fn tile_map(
        &self,
        _: api::Address,
        _bytes: usize,
        _: &xpu_core::TileLayout,
    ) -> Option<xpu_core::TileMap> {
        None
    }

    /// Whether the card cannot read ordinary memory, so that the driver must copy it aside.
    fn stages_uploads(&self, _card: &Card) -> bool {
        false
    }

    /// Enqueues an upload if the driver will have finished with `from` on return, and says whether.
    ///
    /// # Safety
    ///
    /// The card [stages uploads](Self::stages_uploads), its context is current, and both addresses
    /// are valid for `bytes`.
    unsafe fn upload_at_once(
        &self,
        _card: &Card,
        _from: *const u8,
        _to: Address,
        _bytes: usize,
        _stream: Handle,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Enqueues the copy of one layer of `rect`.
    ///
    /// # Safety
    ///
    /// The card's context is current, and both places are valid for the layer.
    unsafe fn copy_layer(
        &self,
        card: &Card,
        places: [Place<'_>; 2],
        rect: &Rect,
        stream: Handle,
    ) -> Result<()>;

    /// Lets launches of `function` ask for all the shared memory that the card has.
    ///
    /// # Safety
    ///
    /// The card's context is current, and the function is loaded in it.
    unsafe fn allow_shared_memory(&self, card: &Card, function: Handle) -> Result<()>;
}

/// Compiles for one target.
pub(crate) trait Compiler: Send + Sync {
    /// The image of `source`; errors name `device`.
    fn compile(&self, source: &Source, device: Selector) -> Result<Vec<u8>>;

    /// An image that the driver finishes compiling, for a card that has refused the usual one.
    fn compile_for_driver(&self, _source: &Source, _device: Selector) -> Option<Result<Vec<u8>>> {
        None
    }

    /// All, apart from the source, that decides the image.
    fn identity(&self) -> String;
}

impl Card {
    #[inline]
    pub(crate) fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &'static str, status: Status) -> Error {
        let mut message = self.driver.vendor.explain(status);
        if matches!(status, 700 | 702 | 710 | 714..=719) {
            message += "; a kernel broke its `unsafe` contract, and the driver refuses this \
                        process the card from now on, so go on with another device or restart";
        }
        Error::Driver { device: self.selector, call, message }
    }
}
