//! The engine's state as text, for debugging.

use std::net::Ipv4Addr;

use super::{Driver, Group, layout};
use crate::Result;

impl Driver {
    fn read_words<const N: usize>(&mut self, offset: u32) -> Result<[u32; N]> {
        let mut words = [0; N];
        for (word, at) in words.iter_mut().zip((offset..).step_by(4)) {
            *word = self.device.read(at)?;
        }
        Ok(words)
    }

    /// The lines of exchange memory that are not all zero, eight words each.
    pub fn dump_exchange_memory(&mut self) -> Result<String> {
        let mut text = String::new();
        for offset in (0..layout::BYTES).step_by(32) {
            let words = self.read_words::<8>(offset)?;
            if words != [0; 8] {
                text += &format!(
                    "{offset:#06x}: {}\n",
                    words.map(|word| format!("{word:08x}")).join(" ")
                );
            }
        }
        Ok(text)
    }

    /// A line for each receive buffer.
    pub fn dump_rx_buffers(&mut self) -> Result<String> {
        let mut text = String::new();
        for index in 0..self.settings().rx_buffers {
            let offset = layout::RX_RECORDS + 4 * layout::RX_RECORD_WORDS * index;
            let [status, low, high, tag, length, source, sequence] = self.read_words(offset)?;
            let status = ["idle", "enqueued", "reserved", "unknown", "error"]
                .get(status as usize)
                .unwrap_or(&"unknown");
            text += &format!(
                "buffer {index}: {status}, address {:#x}, tag {tag}, {length} bytes, source {source}, sequence {sequence}\n",
                u64::from(high) << 32 | u64::from(low)
            );
        }
        Ok(text)
    }

    /// A line for each rank of `group`, as the engine has it.
    pub fn dump_group(&mut self, group: &Group) -> Result<String> {
        let [size, own] = self.read_words(group.address())?;
        let mut text = format!("communicator at {:#06x}: rank {own} of {size}\n", group.address());
        for rank in 0..group.size() as u32 {
            let [ip, port, inbound, outbound, session, segment] =
                self.read_words(layout::rank_field(group.address(), rank, 0))?;
            text += &format!(
                "rank {rank}: {}:{port}, session {session}, segments of {segment} bytes, {inbound} received, {outbound} sent\n",
                Ipv4Addr::from_bits(ip)
            );
        }
        Ok(text)
    }
}
