//! From the bytes' counts to their codes, on the host.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub const LONGEST: u8 = 32;

/// Each byte's code length: 0 if it does not occur.
pub fn lengths(counts: &[u32]) -> [u8; 256] {
    // Only counts that grow like Fibonacci's numbers need flattening to fit a word.
    let mut flattened = (0..u32::BITS).map(|shift| depths(counts, shift));
    flattened.find(|lengths| lengths.iter().all(|&it| it <= LONGEST)).unwrap_or([8; 256])
}

fn depths(counts: &[u32], shift: u32) -> [u8; 256] {
    let present = || (0..256).filter(|&symbol| counts[symbol] > 0);
    let leaf = |symbol: usize| Reverse((u64::from(counts[symbol] >> shift).max(1), symbol));
    let (mut trees, mut parents): (BinaryHeap<_>, _) =
        (present().map(leaf).collect(), vec![0; 256]);
    while let (Some(Reverse(a)), Some(Reverse(b))) = (trees.pop(), trees.pop()) {
        (parents[a.1], parents[b.1]) = (parents.len(), parents.len());
        trees.push(Reverse((a.0 + b.0, parents.len())));
        parents.push(0);
    }
    let mut depths = [0; 256];
    for symbol in present() {
        let ancestors =
            std::iter::successors(Some(symbol), |&it| Some(parents[it]).filter(|&it| it > 0));
        depths[symbol] = (ancestors.count() - 1).max(1) as u8;
    }
    depths
}

/// The canonical code of each byte, below its length.
pub fn canonical(lengths: &[u8; 256]) -> [u64; 256] {
    let mut symbols: Vec<usize> = (0..256).filter(|&symbol| lengths[symbol] > 0).collect();
    symbols.sort_by_key(|&symbol| lengths[symbol]);
    // The next free code, at the top of 32 bits.
    let (mut codes, mut next) = ([0; 256], 0u64);
    for symbol in symbols {
        let spare = LONGEST - lengths[symbol];
        codes[symbol] = u64::from(lengths[symbol]) << 32 | next >> spare;
        next += 1 << spare;
    }
    codes
}
