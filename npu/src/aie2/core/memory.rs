//! Data memory as a core addresses it.

use crate::aie2::{DATA_MEMORY_BYTES, Memories};

/// The aligned block that holds `address`: like the hardware, an access ignores the bits below its size.
#[inline(always)]
pub(super) fn place<'a, const BYTES: usize>(
    memories: &'a mut Memories<'_>,
    address: u32,
) -> Result<&'a mut [u8; BYTES], String> {
    try_place(memories, address).ok_or_else(|| unmapped(address))
}

#[inline(always)]
pub(super) fn try_place<'a, const BYTES: usize>(
    memories: &'a mut Memories<'_>,
    address: u32,
) -> Option<&'a mut [u8; BYTES]> {
    let memory = memories.get_mut((address >> 16).wrapping_sub(4) as usize)?.as_mut()?;
    Some(&mut memory.as_chunks_mut().0[address as usize % DATA_MEMORY_BYTES / BYTES])
}

#[cold]
fn unmapped(address: u32) -> String {
    match ["south", "west", "north"].get((address >> 16).wrapping_sub(4) as usize) {
        Some(side) => format!(
            "address {address:#x} is in the memory to the {side}, and this core has none there"
        ),
        None => format!(
            "address {address:#x} is outside data memory, which is 0x70000 to 0x7ffff, and from 0x40000 the neighbours'"
        ),
    }
}
