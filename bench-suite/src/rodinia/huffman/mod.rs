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
        let (run, items) = (RUN.on(device) as usize, ITEMS.on(device) as usize);
        let tiles = self.0.len().div_ceil(8 * run * items);
        let tiles_each = tiles.div_ceil((16 * device.capabilities().compute_units) as usize);
        let shares = tiles.div_ceil(tiles_each);
        let runs = shares * tiles_each * items;
        let mut words = device.zeros::<u64>(runs * run)?;
        device.queue().copy(&self.0, words.view_mut().into_bytes().into_slice(..self.0.len())?)?;
        Ok(Box::new(OnDevice {
            count: self.0.len(),
            words,
            counts: device.zeros(256)?,
            table: device.zeros(1)?,
            starts: device.zeros(runs)?,
            totals: device.zeros(shares)?,
            encoded: device.zeros(self.0.len() / 4 + self.0.len() / 128 + 2)?,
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

    /// The input is counted, measured and packed. The output is cleared and written.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let (input, output) =
            (self.0.len() as f64, outputs.count("bits").unwrap_or(0) as f64 / 8.0);
        let work = Work::bytes(input + output / 1.5).passes(3.0);
        work.integer_operations(8.0 * input).launches(6).waits(2)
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
    count: usize,
    /// The bytes, padded to whole shares.
    words: Buffer<u64>,
    counts: Buffer<u32>,
    table: Buffer<[u64; 256]>,
    starts: Buffer<u32>,
    totals: Buffer<u32>,
    encoded: Buffer<u32>,
    lengths: [u8; 256],
    total_bits: usize,
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let Self { count, words, counts, table, starts, totals, encoded, lengths, total_bits } =
            self;
        let (queue, words) = (words.device().queue(), &*words);
        primitives::histogram(&queue, words.view().into_bytes().slice(..*count)?, &mut *counts)?;
        let counts = counts.to_vec()?;
        *lengths = code::lengths(&counts);
        let bits = |(&count, length): (&u32, u8)| count as usize * usize::from(length);
        *total_bits = counts.iter().zip(*lengths).map(bits).sum();
        queue.copy(&[code::canonical(lengths)], &mut *table)?;

        let (shares, mut encoded) = (totals.len(), encoded.slice_mut(..total_bits.div_ceil(32))?);
        kernels::measure::launch(&queue, shares, words, &*table, &mut *starts, &mut *totals)?;
        queue.fill(&mut encoded, 0)?;
        let count = *count as u32;
        Ok(kernels::encode::launch(
            &queue, shares, words, &*table, &*starts, &*totals, count, encoded,
        )?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new()
            .with("encoded", self.encoded.slice(..self.total_bits.div_ceil(32))?.to_vec()?)
            .with("code_lengths", self.lengths.to_vec())
            .with_count("bits", self.total_bits))
    }
}
