//! From the bytes' counts to their codes, in one row, so that the host need not take part.

use xpu::prelude::*;

use super::kernels::ITEMS;

const LONGEST: u32 = 32;
/// Where a tree's inner nodes start. Its leaves lie before them, from the lightest.
const INNER: u32 = 256;
const ABSENT: u32 = u32::MAX;

/// Joins the two lightest trees until one is left. Inner nodes arise in the order of their weights.
#[kernel_fn]
fn join(weights: &[Atomic<u32>], parents: &[Atomic<u32>], leaves: u32) {
    let (mut leaf, mut inner) = (0, INNER);
    for parent in INNER..INNER + leaves - 1 {
        let mut sum = 0;
        #[unroll]
        for _ in 0..2 {
            let (of_leaf, of_inner) = (weights[leaf].atomic_load(), weights[inner].atomic_load());
            let takes_leaf = leaf < leaves && (inner == parent || of_leaf <= of_inner);
            parents[if takes_leaf { leaf } else { inner }].atomic_store(parent);
            sum += if takes_leaf { of_leaf } else { of_inner };
            leaf += takes_leaf as u32;
            inner += !takes_leaf as u32;
        }
        weights[parent].atomic_store(sum);
    }
}

/// The sum of `term` over the keys that come before `byte`'s, equal ones in the bytes' order.
#[kernel_fn]
fn before(keys: &[Atomic<u32>], byte: u32, term: impl Fn(u32) -> u32) -> u32 {
    let own = keys[byte].atomic_load();
    let mut sum = 0;
    for sixteen in 0..16u32 {
        #[unroll]
        for k in 0..16 {
            let other = 16 * sixteen + k;
            let key = keys[other].atomic_load();
            sum += if key < own + (other < byte) as u32 { term(key) } else { 0 };
        }
    }
    sum
}

/// Gives each byte's canonical code below its length, or 0 if it does not occur, and the bits that
/// the input takes. Byte 0's count includes `padding`.
#[kernel(group_size = ITEMS)]
pub fn build(row: Row, counts: &[u32], padding: u32, table: &mut [u64], all_bits: &mut u32) {
    let count = |byte: u32| counts[byte] - if byte == 0 { padding } else { 0 };
    let leaves: u32 = row.items(0..256).map(|byte| (count(byte) > 0) as u32).sum();
    let lengths = row.shared::<Atomic<u32>>(256);
    // Only counts that grow like Fibonacci's numbers need flattening to fit a word.
    for shift in 0..32 {
        let keys = row.shared::<Atomic<u32>>(256);
        let weights = row.shared::<Atomic<u32>>(2 * INNER);
        let parents = row.shared::<Atomic<u32>>(2 * INNER);
        for byte in row.items(0..256) {
            let weight = (count(byte) >> shift).max(1);
            keys[byte].atomic_store(if count(byte) > 0 { weight } else { ABSENT });
        }
        row.barrier();
        for byte in row.items(0..256) {
            if count(byte) > 0 {
                let rank = before(keys, byte, |_| 1);
                weights[rank].atomic_store(keys[byte].atomic_load());
                lengths[byte].atomic_store(rank);
            }
        }
        row.barrier();
        for _ in row.items(0..1) {
            join(weights, parents, leaves);
        }
        row.barrier();
        let mut longest = row.per_item(0u32);
        for byte in row.items(0..256) {
            let mut node = parents[lengths[byte].atomic_load() % INNER].atomic_load();
            let mut depth = 0;
            while node != 0 {
                node = parents[node].atomic_load();
                depth += 1;
            }
            lengths[byte].atomic_store(if count(byte) > 0 { depth.max(1) } else { ABSENT });
            longest = longest.max(if count(byte) > 0 { depth } else { 0 });
        }
        if row.max(longest) <= LONGEST {
            break;
        }
    }
    let mut bits = row.per_item(0u32);
    for byte in row.items(0..256) {
        table[byte] = 0;
        if count(byte) > 0 {
            let length = lengths[byte].atomic_load();
            table[byte] =
                (length as u64) << 32 | before(lengths, byte, |it| 1 << (length - it)) as u64;
            bits += count(byte) * length;
        }
    }
    *all_bits = row.sum(bits);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_that_would_need_longer_codes_still_get_a_complete_one() -> xpu::Result<()> {
        let mut counts = [0u32; 256];
        counts[..2].fill(1);
        (2..40).for_each(|at| counts[at] = counts[at - 1] + counts[at - 2]);
        let (mut table, mut bits) = ([0u64; 256], [0]);
        build::launch(
            &xpu::open("cpu")?.queue(),
            1,
            &counts[..],
            0,
            &mut table[..],
            &mut bits[..],
        )?;
        let lengths = table.map(|entry| (entry >> 32) as u32);
        assert!((25..=LONGEST).contains(&lengths[0]) && lengths[40..] == [0; 216], "{lengths:?}");
        let room: u64 = lengths[..40].iter().map(|length| 1 << (LONGEST - length)).sum();
        assert_eq!(room, 1 << LONGEST);
        Ok(())
    }
}
