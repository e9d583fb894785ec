//! Other threads' work on a device's default queue while it is being recorded.
//!
//! Unrelated threads share that queue, so their work runs. Work that meets the sequence's buffers
//! was meant to be part of it, and has run once instead, so the sequence is refused.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use crate::Error;
use crate::allocation::{Access, Allocation};
use crate::view::Region;

/// What they touched, by allocation.
#[derive(Default)]
pub(super) struct Bystanders(HashMap<usize, Touched>);

struct Touched {
    /// Keeps the address from going to another allocation.
    _owner: Weak<Allocation>,
    /// The strongest access to each run of bytes, by its start and end.
    runs: HashMap<(usize, usize), Access>,
}

impl Bystanders {
    pub(super) fn note(&mut self, region: Region<'_>, access: Access) {
        let Some(owner) = region.owner else { return };
        let untouched = || Touched { _owner: Arc::downgrade(owner), runs: HashMap::new() };
        let runs = &mut self.0.entry(Arc::as_ptr(owner).addr()).or_insert_with(untouched).runs;
        let known = runs.entry((region.offset, region.offset + region.bytes)).or_insert(access);
        *known = access.max(*known);
    }

    pub(super) fn forget(&mut self, allocation: &Arc<Allocation>) {
        self.0.remove(&Arc::as_ptr(allocation).addr());
    }

    /// Fails if any of them touched one of `regions`, and either side writes.
    pub(super) fn check<'a>(
        &self,
        mut regions: impl Iterator<Item = (Region<'a>, Access)>,
    ) -> Result<(), Error> {
        if self.0.is_empty() || !regions.any(|(region, access)| self.meet(region, access)) {
            return Ok(());
        }
        Err(Error::Invalid(
            "while this sequence was recorded, another thread sent work on its buffers to the \
             device's default queue, where it ran once and was not recorded; give that thread \
             the queue that the closure is given, or do its work before the recording"
                .to_owned(),
        ))
    }

    fn meet(&self, region: Region<'_>, access: Access) -> bool {
        let touched = region.owner.and_then(|owner| self.0.get(&Arc::as_ptr(owner).addr()));
        touched.into_iter().flat_map(|it| &it.runs).any(|(&(start, end), &theirs)| {
            let overlaps = start.max(region.offset) < end.min(region.offset + region.bytes);
            overlaps && access.max(theirs) == Access::Write
        })
    }
}
