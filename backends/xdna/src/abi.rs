//! The driver's ioctls and the firmware's command packets, as `amdxdna_accel.h`, `drm.h` and XRT's
//! `ert.h` lay them out.

use bytemuck::{Pod, Zeroable};
use xpu_npu::Generation;

pub const AMD: u32 = 0x1022;
pub const PAGE: u64 = 4096;
/// The size and the alignment of the heap, which holds what the firmware itself reads.
pub const HEAP_BYTES: u64 = 64 << 20;
pub const NO_ADDRESS: u64 = !0;
pub const CORE_ROWS: u32 = 4;

/// The generation of a PCI device of AMD's. Newer ones take their commands through another queue.
pub fn generation(device: u32, revision: u32) -> Option<Generation> {
    match (device, revision) {
        (0x1502, _) => Some(Generation::Npu1),
        (0x17F0, 0x10 | 0x11 | 0x20) => Some(Generation::Npu2),
        _ => None,
    }
}

/// The argument of an ioctl.
pub trait Request: Pod + std::fmt::Debug {
    const NAME: &str;
    const NUMBER: u8;
    /// Whether the kernel reads it (1), and also writes it (3).
    const DIRECTION: u32;
    const CODE: u32 =
        Self::DIRECTION << 30 | (size_of::<Self>() as u32) << 16 | 0x6400 | Self::NUMBER as u32;
}

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident $(= ($text:ident, $number:literal, $direction:literal))? {
        $($field:ident: $type:ty),* $(,)?
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }

        $(impl Request for $name {
            const NAME: &str = stringify!($text);
            const NUMBER: u8 = $number;
            const DIRECTION: u32 = $direction;
        })?
    )*};
}

structs! {
    CloseBuffer = (GEM_CLOSE, 0x09, 1) { handle: u32, padding: u32 }
    CreateContext = (CREATE_HWCTX, 0x40, 3) {
        extension: [u64; 2],
        quality: u64,
        queue_buffer: u32,
        log_buffer: u32,
        operations_per_cycle: u32,
        tiles: u32,
        memory_bytes: u32,
        doorbell: u32,
        handle: u32,
        timeline: u32,
    }
    DestroyContext = (DESTROY_HWCTX, 0x41, 3) { handle: u32, padding: u32 }
    ConfigureContext = (CONFIG_HWCTX, 0x42, 3) {
        handle: u32,
        parameter: u32,
        value: u64,
        bytes: u32,
        padding: u32,
    }
    CreateBuffer = (CREATE_BO, 0x43, 3) { flags: u64, table: u64, bytes: u64, kind: u32, handle: u32 }
    DescribeBuffer = (GET_BO_INFO, 0x44, 3) {
        extension: [u64; 2],
        handle: u32,
        padding: u32,
        map_offset: u64,
        host_address: u64,
        device_address: u64,
    }
    SyncBuffer = (SYNC_BO, 0x45, 3) { handle: u32, direction: u32, offset: u64, bytes: u64 }
    Execute = (EXEC_CMD, 0x46, 3) {
        extension: [u64; 2],
        context: u32,
        kind: u32,
        commands: u64,
        arguments: u64,
        command_count: u32,
        argument_count: u32,
        sequence: u64,
    }
    Query = (GET_INFO, 0x47, 3) { parameter: u32, bytes: u32, buffer: u64 }
    WaitForCommand = (WAIT_CMD, 0x49, 1) { context: u32, milliseconds: u32, sequence: u64 }
    QueryArray = (GET_ARRAY, 0x4A, 3) {
        parameter: u32,
        element_bytes: u32,
        elements: u32,
        padding: u32,
        buffer: u64,
    }
    DestroyTimeline = (SYNCOBJ_DESTROY, 0xC0, 3) { handle: u32, padding: u32 }
    WaitForTimeline = (SYNCOBJ_TIMELINE_WAIT, 0xCA, 3) {
        handles: u64,
        points: u64,
        deadline: i64,
        count: u32,
        flags: u32,
        first_signalled: u32,
        padding: u32,
        hint: u64,
    }

    /// Operations and frames a second, bandwidth, latency, time for a frame, and priority.
    Quality { wishes: [u32; 6] }
    /// The list of a context's units starts with their count, in the same eight bytes.
    Unit { pdi: u32, function: u32 }
    /// What `CreateBuffer::table` points to, for memory that the program has itself.
    UserMemory { descriptor: i32, count: u32, address: u64, bytes: u64 }
    Geometry {
        column_bytes: u32,
        columns: u16,
        rows: u16,
        version: [u32; 2],
        cores: TileRows,
        memories: TileRows,
        shims: TileRows,
    }
    TileRows { count: u16, first: u16, channels: u16, locks: u16, events: u16, padding: [u16; 3] }
}

/// Values of [`CreateBuffer::kind`].
pub mod kind {
    pub const SHARED: u32 = 1;
    pub const HEAP: u32 = 2;
    pub const IN_HEAP: u32 = 3;
    pub const COMMAND: u32 = 4;
}

/// Values of [`Query::parameter`].
pub mod query {
    pub const GEOMETRY: u32 = 1;
    pub const ARRAY_VERSION: u32 = 2;
    pub const FIRMWARE_VERSION: u32 = 8;
    pub const POWER_MODE: u32 = 9;
}

/// The value of [`ConfigureContext::parameter`] that gives a context its units.
pub const CONFIGURE_UNITS: u32 = 0;
/// A flag of [`WaitForTimeline`].
pub const WAIT_FOR_SUBMISSION: u32 = 2;

/// A command: a header, then for all but a chain a mask of units, and its arguments.
pub mod packet {
    pub const NEW: u32 = 1;
    pub const COMPLETED: u32 = 4;
    pub const FAILED: u32 = 5;
    pub const ABORTED: u32 = 6;
    pub const TIMED_OUT: u32 = 8;

    /// Starts an xclbin's kernel.
    pub const START_UNIT: u32 = 0;
    /// Asks to end an earlier command.
    pub const ABORT: u32 = 4;
    pub const CHAIN: u32 = 19;
    /// Starts an instruction ELF's stream, by its address and size.
    pub const START_STREAM: u32 = 20;
    /// The same, with streams that save and restore the array.
    pub const START_PREEMPTIBLE: u32 = 21;
    /// The same, from a full ELF.
    pub const START_ELF: u32 = 22;

    const FOR_A_UNIT: u32 = 3 << 28;

    pub fn header(opcode: u32, words: usize) -> u32 {
        FOR_A_UNIT | opcode << 23 | (words as u32) << 12 | NEW
    }

    pub fn state(header: u32) -> u32 {
        header & 15
    }

    /// How many masks follow the first.
    pub fn extra_masks(header: u32) -> usize {
        (header >> 10 & 3) as usize
    }

    /// How many words follow the header.
    pub fn words(header: u32) -> usize {
        (header >> 12 & 0x7FF) as usize
    }

    pub fn opcode(header: u32) -> u32 {
        header >> 23 & 31
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The codes are those that XRT 2.25 sends.
    #[test]
    fn requests_have_the_drivers_sizes() {
        let contexts = [CreateContext::CODE, DestroyContext::CODE, ConfigureContext::CODE];
        assert_eq!(contexts, [0xC038_6440, 0xC008_6441, 0xC018_6442]);
        let buffers = [CreateBuffer::CODE, DescribeBuffer::CODE, CloseBuffer::CODE];
        assert_eq!(buffers, [0xC020_6443, 0xC030_6444, 0x4008_6409]);
        let runs = [Execute::CODE, WaitForTimeline::CODE, DestroyTimeline::CODE];
        assert_eq!(runs, [0xC038_6446, 0xC030_64CA, 0xC008_64C0]);
        assert_eq!([Query::CODE, QueryArray::CODE], [0xC010_6447, 0xC018_644A]);
        assert_eq!(size_of::<Geometry>(), 64);
    }
}
