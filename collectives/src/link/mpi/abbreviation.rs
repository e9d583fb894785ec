//! Headers as MPI tags, so that a repeated call's messages are no longer than MPI's own.
//!
//! The two ends of a connection each remember its recent headers, in step because its messages
//! arrive in order. A tag names one of them, and says how far the call's number has moved on.

use std::ffi::c_int;

use crate::call::Header;

/// The tag of a message that spells its header out.
pub(super) const SPELLED_OUT: c_int = 0;

/// Together these keep below 32,767, the highest tag that every MPI has.
const SLOTS: usize = 61;
const STEPS: u32 = 512;

/// Headers, each with the length of its data.
#[derive(Default)]
pub(super) struct Recent(Vec<Option<(Header, usize)>>);

fn slot(header: &Header, length: usize) -> usize {
    let key = (header.family() ^ length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (key >> 32) as usize % SLOTS
}

impl Recent {
    /// Remembers a packet's header, and returns the tag that stands for it, or `SPELLED_OUT`.
    #[inline]
    pub(super) fn abbreviate(&mut self, header: &Header, length: usize) -> c_int {
        self.0.resize(SLOTS, None);
        let slot = slot(header, length);
        let Some(mut known) = self.0[slot].replace((*header, length)) else { return SPELLED_OUT };
        let step = header.tag.wrapping_sub(std::mem::replace(&mut known.0.tag, header.tag));
        if step < STEPS && known == (*header, length) {
            (1 + slot as u32 * STEPS + step) as c_int
        } else {
            SPELLED_OUT
        }
    }

    /// The header and length that `tag` stands for.
    #[inline]
    pub(super) fn expand(&mut self, tag: c_int) -> Option<(Header, usize)> {
        let code = (tag as u32).checked_sub(1)?;
        let known = self.0.get_mut((code / STEPS) as usize)?.as_mut()?;
        known.0.tag = known.0.tag.wrapping_add(code % STEPS);
        Some(*known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::Signature;
    use crate::{DType, Operation};

    #[test]
    fn every_tag_gives_back_exactly_its_header() {
        let (mut sender, mut receiver) = (Recent::default(), Recent::default());
        let (mut random, mut call, mut abbreviated) =
            (fastrand::Rng::with_seed(1), u32::MAX - 9999, 0);
        for _ in 0..50_000 {
            call = call.wrapping_add(if random.usize(..200) == 0 { 500 } else { random.u32(..2) });
            let (operation, data_type) =
                (Operation::ALL[random.usize(..11)], DType::ALL[random.usize(2..4)]);
            let header = Signature::new(operation, data_type, random.usize(..2)).header(0, call);
            let length = 8 * random.usize(..2);
            match sender.abbreviate(&header, length) {
                SPELLED_OUT => drop(receiver.abbreviate(&header, length)),
                tag => {
                    assert!(tag < 32_767 && receiver.expand(tag) == Some((header, length)));
                    abbreviated += 1;
                }
            }
        }
        assert!((10_000..49_000).contains(&abbreviated), "{abbreviated}");
    }
}
