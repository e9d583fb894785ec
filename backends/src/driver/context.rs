//! A device's primary context, which xpu shares with every other library in the process.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::Result;

use super::Card;
use super::api::{Handle, call};

pub(super) struct Context {
    card: Card,
    pub(super) handle: Handle,
    /// Whether the driver copies ordinary memory aside before an upload returns.
    pub(super) stages_uploads: bool,
    /// Held to capture a graph and to wait for the whole context, which would spoil a capture.
    pub(super) capture: Mutex<()>,
}

/// Keeps a context current on this thread, then gives the thread back the one that it had.
pub(super) struct Entered<'a> {
    context: &'a Context,
    displaced: Handle,
}

impl Context {
    pub(super) fn retain(card: Card) -> Result<Arc<Self>> {
        let mut handle = Handle::NULL;
        // SAFETY: it writes a local.
        unsafe { call!(card, context_retain(&mut handle, card.device))? };
        let stages_uploads = card.driver.vendor.stages_uploads(&card);
        Ok(Arc::new(Self { card, handle, stages_uploads, capture: Mutex::default() }))
    }

    #[inline]
    pub(super) fn enter(&self) -> Result<Entered<'_>> {
        let mut current = Handle::NULL;
        // SAFETY: it writes a local.
        unsafe { call!(self, context_get(&mut current))? };
        if current == self.handle {
            return Ok(Entered { context: self, displaced: Handle::NULL });
        }
        // SAFETY: this context is retained.
        unsafe { call!(self, context_set(self.handle))? };
        Ok(Entered { context: self, displaced: current })
    }

    /// Runs the body of a destructor, which has nobody to report to.
    pub(super) fn release(&self, release: impl FnOnce() -> Result<()>) {
        if let Err(error) = self.enter().and_then(|_entered| release()) {
            tracing::debug!(%error, "a driver object was not released");
        }
    }
}

impl Deref for Context {
    type Target = Card;

    fn deref(&self) -> &Card {
        &self.card
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `retain` took this reference, and every object of the context holds the context.
        if let Err(error) = unsafe { call!(self, context_release(self.device)) } {
            tracing::debug!(%error, "a context was not released");
        }
    }
}

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.displaced != Handle::NULL {
            // SAFETY: the thread had this context a moment ago.
            let _ = unsafe { call!(self.context, context_set(self.displaced)) };
        }
    }
}
