//! The matches by a look-up, at every place of a read, in a hash table of the reference's places.

use rayon::prelude::*;

use super::Mummer;

/// Each place at which `length` bases start, with a hash of them.
fn hashes(bases: &[u8], length: usize) -> impl Iterator<Item = (usize, u64)> {
    let mut start = 0;
    bases.split(|&base| base > 3).flat_map(move |run| {
        let first = start;
        start += run.len() + 1;
        (first..).zip(run.windows(length).map(hash))
    })
}

fn hash(word: &[u8]) -> u64 {
    let mix =
        |hash: u64, next: u64| (hash.rotate_left(29) ^ next).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (eights, rest) = word[..word.len().min(32)].as_chunks::<8>();
    let whole = eights.iter().map(|&eight| u64::from_le_bytes(eight));
    whole.chain(rest.iter().map(|&base| base.into())).fold(1, mix)
}

/// Rows of read, place in the reference, place in the read and length, in order.
pub fn matches(problem: &Mummer) -> Vec<[u32; 4]> {
    let (reference, reads) = (&problem.reference.bases, &problem.reads.bases);
    let bits = reference.len().ilog2() + 3;
    let slot = |hash: u64| (hash >> (64 - bits)) as usize;
    let (mut latest, mut earlier) = (vec![0u32; 1 << bits], vec![0u32; reference.len()]);
    for (place, hash) in hashes(reference, problem.least) {
        earlier[place] = std::mem::replace(&mut latest[slot(hash)], place as u32);
    }
    let of_read = |(number, &start): (usize, &u32)| {
        let start = start as usize;
        let end = problem.reads.starts.get(number + 1).map_or(reads.len(), |&it| it as usize);
        let mut found = Vec::new();
        for (offset, hash) in hashes(&reads[start..end], problem.least) {
            let first = Some(latest[slot(hash)] as usize);
            let places = std::iter::successors(first, |&it| Some(earlier[it] as usize));
            let is_leftmost = |place: &usize| reference[place - 1] != reads[start + offset - 1];
            for place in places.take_while(|&it| it > 0).filter(is_leftmost) {
                let pairs = reference[place..].iter().zip(&reads[start + offset..]);
                let length = pairs.take_while(|(a, b)| a == b).count();
                if length >= problem.least {
                    found.push([number + 1, place, offset + 1, length].map(|it| it as u32));
                }
            }
        }
        found.sort_unstable();
        found
    };
    problem.reads.starts.par_iter().enumerate().flat_map_iter(of_read).collect()
}
