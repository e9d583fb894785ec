use std::fmt;

/// The engine's return code: a set of error bits, empty for success.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u32);

/// ACCL's name for each bit, from bit 0.
const NAMES: [&str; 27] = [
    "DMA_MISMATCH_ERROR",
    "DMA_INTERNAL_ERROR",
    "DMA_DECODE_ERROR",
    "DMA_SLAVE_ERROR",
    "DMA_NOT_OKAY_ERROR",
    "DMA_NOT_END_OF_PACKET_ERROR",
    "DMA_NOT_EXPECTED_BTT_ERROR",
    "DMA_TIMEOUT_ERROR",
    "CONFIG_SWITCH_ERROR",
    "DEQUEUE_BUFFER_TIMEOUT_ERROR",
    "DEQUEUE_BUFFER_SPARE_BUFFER_STATUS_ERROR",
    "RECEIVE_TIMEOUT_ERROR",
    "DEQUEUE_BUFFER_SPARE_BUFFER_DMATAG_MISMATCH",
    "DEQUEUE_BUFFER_SPARE_BUFFER_INDEX_ERROR",
    "COLLECTIVE_NOT_IMPLEMENTED",
    "RECEIVE_OFFCHIP_SPARE_BUFF_ID_NOT_VALID",
    "EAGER_THRESHOLD_INVALID",
    "RENDEZVOUS_THRESHOLD_INVALID",
    "DMA_SIZE_ERROR",
    "ARITH_ERROR",
    "PACK_TIMEOUT_STS_ERROR",
    "PACK_SEQ_NUMBER_ERROR",
    "COMPRESSION_ERROR",
    "KRNL_TIMEOUT_STS_ERROR",
    "KRNL_STS_COUNT_ERROR",
    "SEGMENTER_EXPECTED_BTT_ERROR",
    "DMA_TAG_MISMATCH_ERROR",
];

impl Status {
    #[doc(hidden)]
    pub const SUCCESS: Self = Self(0);
    #[doc(hidden)]
    pub const BAD_ADDRESS: Self = Self(1 << 2);
    #[doc(hidden)]
    pub const BAD_CONFIGURATION: Self = Self(1 << 8);
    #[doc(hidden)]
    pub const NOT_IMPLEMENTED: Self = Self(1 << 14);
    #[doc(hidden)]
    pub const BAD_EAGER_LIMIT: Self = Self(1 << 16);
    #[doc(hidden)]
    pub const BAD_RENDEZVOUS_LIMIT: Self = Self(1 << 17);
    #[doc(hidden)]
    pub const BAD_SIZE: Self = Self(1 << 18);
    #[doc(hidden)]
    pub const BAD_ARITHMETIC: Self = Self(1 << 19);
    #[doc(hidden)]
    pub const BAD_COMPRESSION: Self = Self(1 << 22);
    #[doc(hidden)]
    pub const MISMATCH: Self = Self(1 << 26);
    #[doc(hidden)]
    pub const NOT_READY: Self = Self(1 << 31);

    /// ACCL's name for each bit that is set.
    pub fn names(self) -> Vec<String> {
        let name = |bit: usize| match NAMES.get(bit) {
            Some(name) => (*name).to_owned(),
            None if bit == 31 => "NOT_READY_ERROR".to_owned(),
            None => format!("unassigned bit {bit}"),
        };
        (0..32).filter(|bit| self.0 >> bit & 1 == 1).map(name).collect()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("success"),
            bits => write!(f, "{} ({bits:#x})", self.names().join(", ")),
        }
    }
}
