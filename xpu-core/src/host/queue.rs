use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Executor, no_programs};
use crate::backend::{EventBackend, KernelBackend, Place, QueueBackend, RawArg};
use crate::{Error, Grid, Rect, Result, Selector};

/// Bytes that are worth another thread.
const GRAIN: usize = 256 << 10;

pub(super) struct HostQueue {
    pub(super) selector: Selector,
    pub(super) executor: Option<Executor>,
}

impl HostQueue {
    fn spread(&self, bytes: usize, work: impl Fn(Range<usize>) + Sync) {
        match &self.executor {
            Some(executor) => executor.for_each(bytes, GRAIN, &work),
            None => work(0..bytes),
        }
    }
}

/// The address of `place`, in a form that threads can share.
fn address(place: Place<'_>) -> Result<AtomicPtr<u8>> {
    match place {
        Place::Host(address) => Ok(AtomicPtr::new(address)),
        Place::Device(..) => Err(Error::Invalid("the host cannot reach this memory".to_owned())),
    }
}

/// Copies `rect`, or else `bytes`, between two places in host memory.
///
/// # Safety
///
/// Both places are valid for that shape and do not overlap.
pub(crate) unsafe fn copy(
    from: Place<'_>,
    to: Place<'_>,
    bytes: usize,
    rect: Option<&Rect>,
) -> Result<()> {
    let (from, to) = (address(from)?.into_inner(), address(to)?.into_inner());
    let rect = rect.copied().unwrap_or(Rect::rows(bytes, 1, bytes, bytes));
    for layer in 0..rect.depth {
        for row in 0..rect.height {
            // SAFETY: the caller vouches for every row.
            unsafe {
                let from = from.add(layer * rect.from.layer + row * rect.from.row);
                let to = to.add(layer * rect.to.layer + row * rect.to.row);
                to.copy_from_nonoverlapping(from, rect.width);
            }
        }
    }
    Ok(())
}

impl QueueBackend for HostQueue {
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        let (from, to) = (address(from)?, address(to)?);
        // SAFETY: the caller vouches for both places, and the threads' parts are disjoint.
        self.spread(bytes, |part| unsafe {
            let (from, to) = (from.load(Relaxed).add(part.start), to.load(Relaxed).add(part.start));
            to.copy_from_nonoverlapping(from, part.len());
        });
        Ok(())
    }

    unsafe fn copy_rect(&self, from: Place<'_>, to: Place<'_>, rect: &Rect) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { copy(from, to, 0, Some(rect)) }
    }

    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<()> {
        let to = address(to)?;
        let word: [u8; 4] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        // SAFETY: the caller vouches for the place; parts are disjoint and start on a whole word.
        self.spread(bytes, |part| unsafe {
            let start = to.load(Relaxed).add(part.start);
            if let [byte] = *pattern {
                return start.write_bytes(byte, part.len());
            }
            for index in 0..part.len() / 4 {
                start.cast::<[u8; 4]>().add(index).write(word);
            }
            let rest = part.len() % 4;
            start.add(part.len() - rest).copy_from_nonoverlapping(word.as_ptr(), rest);
        });
        Ok(())
    }

    unsafe fn launch(&self, _: &dyn KernelBackend, _: &Grid, _: &[RawArg<'_>]) -> Result<()> {
        Err(no_programs(self.selector))
    }

    fn record(&self) -> Result<Box<dyn EventBackend>> {
        Ok(Box::new(HostEvent::now()))
    }

    fn wait_for(&self, _: &dyn EventBackend) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// An event of a queue whose work is done by the time that the event is recorded.
pub struct HostEvent(Instant);

impl HostEvent {
    /// An event that has just been reached.
    pub fn now() -> Self {
        Self(Instant::now())
    }
}

impl EventBackend for HostEvent {
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn is_complete(&self) -> Result<bool> {
        Ok(true)
    }

    fn elapsed_since(&self, earlier: &dyn EventBackend) -> Result<Duration> {
        let earlier = (earlier as &dyn Any).downcast_ref::<Self>();
        let earlier = earlier.ok_or_else(|| Error::Invalid("not a host event".to_owned()))?;
        Ok(self.0.saturating_duration_since(earlier.0))
    }
}
