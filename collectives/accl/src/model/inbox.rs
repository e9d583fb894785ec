//! Messages between modelled engines. As in ACCL, those of one sender are taken strictly in order.

use std::collections::VecDeque;

use crate::{Status, TAG_ANY};

pub(super) const LABEL_BYTES: usize = 16;
pub(super) const SEGMENT_BYTES: usize = 1 << 20;

/// What a segment belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Label {
    /// A collective's opcode, or one of the two kinds below.
    pub(super) kind: u32,
    /// A message's tag, a stream's id, or a collective's root.
    pub(super) tag: u32,
    /// A collective's bytes in a block, and the route of its arithmetic.
    pub(super) details: [u32; 2],
}

impl Label {
    const MESSAGE: u32 = 0;
    const PUT: u32 = 1;

    pub(super) fn message(tag: u32, is_put: bool) -> Self {
        Self { kind: if is_put { Self::PUT } else { Self::MESSAGE }, tag, details: [0; 2] }
    }

    pub(super) fn is_put(self) -> bool {
        self.kind == Self::PUT
    }

    fn fits(self, wanted: Self) -> bool {
        self == wanted || (wanted.kind == Self::MESSAGE && self == Self::message(TAG_ANY, false))
    }

    pub(super) fn segments(self, data: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let label = [self.kind, self.tag, self.details[0], self.details[1]].map(u32::to_le_bytes);
        data.chunks(SEGMENT_BYTES).map(move |segment| [label.as_flattened(), segment].concat())
    }
}

pub(super) fn parse(message: &[u8]) -> Option<(Label, &[u8])> {
    let (label, data) = message.split_first_chunk::<LABEL_BYTES>()?;
    let [kind, tag, bytes, route] =
        bytemuck::cast::<_, [[u8; 4]; 4]>(*label).map(u32::from_le_bytes);
    Some((Label { kind, tag, details: [bytes, route] }, data))
}

#[derive(Default)]
pub(super) struct Inbox(VecDeque<(Label, Vec<u8>)>);

impl Inbox {
    pub(super) fn push(&mut self, label: Label, data: &[u8]) {
        self.0.push_back((label, data.to_vec()));
    }

    /// Moves arrived bytes to `data` until it has `bytes`, and says whether it has. A segment of
    /// another call is an error, where the real engine would wait for ever.
    pub(super) fn fill(
        &mut self,
        wanted: Label,
        data: &mut Vec<u8>,
        bytes: usize,
    ) -> Result<bool, Status> {
        while data.len() < bytes {
            let Some((label, mut segment)) = self.0.pop_front() else { return Ok(false) };
            if !label.fits(wanted) {
                return Err(Status::MISMATCH);
            }
            if segment.len() > bytes - data.len() {
                self.0.push_front((label, segment.split_off(bytes - data.len())));
            }
            data.extend(segment);
        }
        Ok(true)
    }
}
