//! The format in which DMAs and a core's loads leave out zero bytes.
//!
//! A block is a mask with a bit for each byte, then the bytes whose bits are set, then padding to a
//! whole word. A DMA's block and a compressed load's stand for 32 bytes, a sparse load's for 64.

/// The bytes that a block with a one-word mask stands for.
pub const BLOCK_BYTES: usize = 32;

/// The bytes that follow a mask, with their padding.
pub fn payload_bytes(mask: u64) -> usize {
    (mask.count_ones() as usize).next_multiple_of(4)
}

/// The words of the block for `bytes`, which are [`BLOCK_BYTES`] long.
pub fn compress(bytes: &[u8]) -> Vec<[u8; 4]> {
    let mask = bytes.iter().rev().fold(0_u32, |mask, &byte| mask << 1 | u32::from(byte != 0));
    let mut block = mask.to_le_bytes().to_vec();
    block.extend(bytes.iter().filter(|&&byte| byte != 0));
    block.resize(4 + payload_bytes(mask.into()), 0);
    block.as_chunks().0.to_vec()
}

/// The bytes that a mask and its payload stand for.
pub fn expand<const BYTES: usize>(mask: u64, payload: &[u8]) -> [u8; BYTES] {
    let mut payload = payload.iter().copied();
    std::array::from_fn(|at| if mask >> at & 1 == 1 { payload.next().unwrap_or(0) } else { 0 })
}
