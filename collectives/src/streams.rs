//! The queues of bytes behind a rank's streams.

use std::collections::{HashMap, VecDeque};

use crate::call::Header;
use crate::{Fault, Result, arithmetic};

#[derive(Default)]
pub(crate) struct Streams {
    queues: HashMap<u32, VecDeque<u8>>,
    /// Puts that have arrived in part, by sender, communicator and stream. They are held back so
    /// that those of different ranks do not interleave.
    unfinished: HashMap<(usize, u32, u32), Vec<u8>>,
}

impl Streams {
    pub(crate) fn queue(&mut self, id: u32) -> &mut VecDeque<u8> {
        self.queues.entry(id).or_default()
    }

    /// Takes one packet of a put.
    pub(crate) fn receive(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<()> {
        let element = header.data_type().ok_or(Fault::malformed(peer))?.size();
        let key = (peer, header.context, header.tag);
        let mut put = self.unfinished.remove(&key).unwrap_or_default();
        put.extend_from_slice(data);
        if ((put.len() / element) as u64) < header.count {
            self.unfinished.insert(key, put);
        } else if header.is_compressed() {
            self.queue(header.tag).extend(arithmetic::widen(&put));
        } else {
            self.queue(header.tag).extend(put);
        }
        Ok(())
    }
}
