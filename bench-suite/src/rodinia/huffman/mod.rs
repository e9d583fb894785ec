//! Huffman encoding of bytes: count them, build a code, and pack the codes.

mod code;
mod kernels;

use std::path::PathBuf;

use kernels::{ITEMS, RUN};
use xpu::{Buffer, Device, primitives};

use super::{Benchmark, Outputs, Param, Params, Rand, Run, Work, read_bytes};
use crate::{Error, Precision, Result, verify};

/// So that a place in the output, in bits, fits a `u32`.
const MOST_BYTES: usize = 500_000_000;

/// The bytes in the order in which they are encoded: each four of a file's, last first.
pub struct Huffman(Vec<u8>);

impl Benchmark for Huffman {
    const NAME: &'static str = "huffman";
    const ABOUT: &'static str = "a variable-length encoding";
    const PARAMS: &'static [Param] =
        &[Param::count_within("bytes", [20_000, 1 << 20, 1 << 26], 1, MOST_BYTES)];
    const INPUT: &'static str = "FILE";
    const PRECISIONS: &'static [Precision] = &[];
    const ODD_SETTINGS: &'static [&'static str] = &["bytes=1", "bytes=1027"];

    fn footprint(params: &Params) -> f64 {
        2.3 * params.product(&["bytes"])
    }

    /// 32 symbols with falling odds, and the entropy of the original's file: 2.2 bits.
    fn generate(params: &Params) -> Result<Self> {
        let (mut random, scale) = (Rand::new(1), 0.55f32.ln().recip());
        Ok(Self(
            (0..params.count("bytes"))
                .map(|_| ((random.unit().ln() * scale) as u8).min(31))
                .collect(),
        ))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let mut bytes = read_bytes(&files[0])?;
        if !(1..=MOST_BYTES).contains(&bytes.len()) {
            let problem = format!("it has {} bytes, not from 1 to {MOST_BYTES}", bytes.len());
            return Err(Error::malformed(&files[0], "the end", problem));
        }
        params.found("bytes", bytes.len())?;
        bytes.chunks_mut(4).for_each(<[u8]>::reverse);
        Ok(Self(bytes))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let word =
            |bytes: &[u8]| u32::from_be_bytes(std::array::from_fn(|k| *bytes.get(k).unwrap_or(&0)));
        let words: Vec<u32> = self.0.chunks(4).map(word).collect();
        let runs = words.len().div_ceil(RUN.on(device) as usize);
        Ok(Box::new(OnDevice {
            count: self.0.len() as u32,
            words: device.upload(&words)?,
            counts: device.zeros(256)?,
            codes: device.zeros(2 * 257)?,
            bits: device.zeros(runs)?,
            starts: device.zeros(runs)?,
            encoded: device.zeros(words.len() + words.len() / 32)?,
            lengths: [0; 256],
            total_bits: 0,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (lengths, encoded) =
            (outputs.get::<u8>("code_lengths")?, outputs.get::<u32>("encoded")?);
        let bits = self.check_lengths(lengths)?;
        let mut symbols: Vec<u8> = (0..=255).filter(|&it| lengths[usize::from(it)] > 0).collect();
        symbols.sort_by_key(|&it| lengths[usize::from(it)]);
        let of_length: Vec<usize> =
            (1..=32).map(|it| lengths.iter().filter(|&&length| length == it).count()).collect();

        let mut stream = encoded
            .iter()
            .flat_map(|word| (0..32).rev().map(move |bit| (word >> bit & 1) as usize));
        let mut decode = || {
            let (mut rank, mut shorter) = (0, 0);
            for &count in &of_length {
                rank = 2 * rank + stream.next()?;
                if rank < count {
                    return Some(symbols[shorter + rank]);
                }
                (rank, shorter) = (rank - count, shorter + count);
            }
            None
        };
        let decoded: Vec<u8> = self.0.iter().map_while(|_| decode()).collect();
        verify::equal("the decoded input", &decoded, &self.0)?;
        let is_tidy = encoded.len() as u64 == bits.div_ceil(32) && stream.all(|bit| bit == 0);
        verify::that(is_tidy, || "there are bits after the last code".to_owned())
    }

    fn work(&self, outputs: &Outputs) -> Work {
        Work::bytes((2 * self.0.len() + outputs.count("bits").unwrap_or(0) / 8) as f64)
    }
}

impl Huffman {
    /// The bits that `lengths` give, if they are the fewest: the sum of the tree's inner weights.
    fn check_lengths(&self, lengths: &[u8]) -> Result<u64> {
        let mut counts = [0u64; 256];
        self.0.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        verify::each("code_lengths", lengths, &counts, |&length, &count| {
            (length > 0) == (count > 0)
        })?;
        let bits =
            counts.iter().zip(lengths).map(|(count, &length)| count * u64::from(length)).sum();
        let (mut weights, mut fewest): (Vec<u64>, _) =
            (counts.into_iter().filter(|&it| it > 0).collect(), 0);
        while weights.len() > 1 {
            weights.sort_unstable();
            weights[1] += weights[0];
            fewest += weights[1];
            weights.remove(0);
        }
        let fewest = fewest.max(self.0.len() as u64);
        // Codes are limited to a word, which can matter only with millions of bytes.
        let slack = if self.0.len() > 9_000_000 && lengths.iter().any(|&it| it > 16) {
            fewest / 1000
        } else {
            0
        };
        verify::that((fewest..=fewest + slack).contains(&bits), || {
            format!("it takes {bits} bits, not {fewest}")
        })?;
        Ok(bits)
    }
}

struct OnDevice {
    count: u32,
    words: Buffer<u32>,
    counts: Buffer<u32>,
    codes: Buffer<u32>,
    bits: Buffer<u32>,
    starts: Buffer<u32>,
    encoded: Buffer<u32>,
    lengths: [u8; 256],
    total_bits: usize,
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let Self { count, words, counts, codes, bits, starts, encoded, lengths, total_bits } = self;
        let (queue, words) = (words.device().queue(), &*words);
        primitives::histogram(&queue, words.view().into_bytes(), &mut *counts)?;
        let mut counts = counts.to_vec()?;
        counts[0] -= 4 * words.len() as u32 - *count;
        *lengths = code::lengths(&counts);
        *total_bits = counts
            .iter()
            .zip(*lengths)
            .map(|(&count, length)| count as usize * usize::from(length))
            .sum();
        queue.copy(code::canonical(lengths).as_flattened(), &mut *codes)?;

        let mut encoded = encoded.slice_mut(..total_bits.div_ceil(32))?;
        queue.fill(&mut encoded, 0)?;
        let groups = bits.len().div_ceil(ITEMS.on(queue.device()) as usize);
        // SAFETY: there is a code for each byte, and a count of bits for each run.
        unsafe { kernels::measure::launch(&queue, groups, words, &*codes, &mut *bits, *count)? };
        primitives::exclusive_sum(&queue, &*bits, &mut *starts)?;
        // SAFETY: the runs' bits add up to the output's, and words that runs share are atomic.
        unsafe {
            kernels::encode::launch(&queue, groups, words, &*codes, &*starts, encoded, *count)?
        };
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new()
            .with("encoded", self.encoded.slice(..self.total_bits.div_ceil(32))?.to_vec()?)
            .with("code_lengths", self.lengths.to_vec())
            .with_count("bits", self.total_bits))
    }
}
