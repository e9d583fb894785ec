//! How the shims' addresses lead to host memory.

use crate::hardware::{CONTROL_PACKET_BUFFER, HOST_BUFFER_SHIFT, symbolic_address};

/// A shim's descriptor holds 48 bits of address.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// Addresses at which the shims find one piece of host memory.
#[derive(Clone, Debug)]
pub struct Window {
    /// The first of them.
    pub start: u64,
    /// How many there are. They may be more than the memory has, which is then checked.
    pub bytes: u64,
    /// The memory's position among those of the run.
    pub memory: usize,
    /// What a diagnosis calls it.
    pub name: String,
}

/// The host's memory as the shims see it in one run.
#[derive(Clone, Debug, Default)]
pub struct HostMap {
    /// Where there is memory.
    pub windows: Vec<Window>,
    /// The address of each of the kernel's buffers, with which a stream patches descriptors.
    pub arguments: Vec<u64>,
}

impl HostMap {
    /// A map in which the kernel's buffers are these memories, far apart, in argument order.
    pub fn of_arguments(memories: impl IntoIterator<Item = usize>) -> Self {
        let windows: Vec<_> = (memories.into_iter().enumerate())
            .map(|(index, memory)| window(index, memory, format!("host buffer {index}")))
            .collect();
        Self { arguments: windows.iter().map(|window| window.start).collect(), windows }
    }

    pub(super) fn add_control_packets(&mut self, memory: usize) {
        self.windows.push(window(CONTROL_PACKET_BUFFER, memory, "the control packets".into()));
    }

    /// The start of the window that a descriptor's address lies in, and the word there.
    pub(super) fn locate(&self, word: u64) -> Option<(u64, u64)> {
        self.windows.iter().find_map(|window| {
            let offset = (4 * word).wrapping_sub(window.start) & ADDRESS_MASK;
            (offset < window.bytes).then_some((window.start, offset / 4))
        })
    }

    /// A transfer may outlast its run, and with that its window.
    pub(super) fn window_at(&self, start: u64) -> Option<&Window> {
        self.windows.iter().find(|window| window.start == start)
    }
}

fn window(buffer: usize, memory: usize, name: String) -> Window {
    Window { start: symbolic_address(buffer), bytes: 1 << HOST_BUFFER_SHIFT, memory, name }
}
