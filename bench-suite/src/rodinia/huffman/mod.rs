//! Huffman encoding of bytes: count them, build a code, and pack the codes.

mod code;
mod kernels;

use std::path::PathBuf;

use kernels::{Bytes, ITEMS};
use xpu::{Buffer, Device, Lend, Queue};

use super::{Benchmark, Launches, Outputs, Param, Params, Rand, Run, Work, read_bytes};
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
        let items = ITEMS.on(device) as usize;
        let tiles = self.0.len().div_ceil(size_of::<Bytes>() * items);
        let tiles_each = tiles.div_ceil(4 * device.capabilities().compute_units as usize);
        let shares = tiles.div_ceil(tiles_each);
        let mut input = device.zeros::<Bytes>(shares * tiles_each * items)?;
        device.queue().copy(&self.0, input.view_mut().into_bytes().into_slice(..self.0.len())?)?;
        Ok(OnDevice {
            padding: (input.len() * size_of::<Bytes>() - self.0.len()) as u32,
            input,
            counts: device.zeros(256)?,
            share_counts: device.zeros(256 * shares)?,
            table: device.zeros(256)?,
            share_bits: device.zeros(shares)?,
            encoded: device.zeros(self.0.len() / 4 + self.0.len() / 128 + 2)?,
            all_bits: device.zeros(1)?,
        }
        .recorded(device))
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

    /// The input is read to be counted, and again to be packed.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let input = self.0.len() as f64;
        let output = outputs.count("bits").unwrap_or(0) as f64 / 8.0;
        let work = Work::bytes(input + output / 2.0).passes(2.0);
        work.integer_operations(8.0 * input).launches(5)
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
    input: Buffer<Bytes>,
    /// The zeros that fill the input's last share.
    padding: u32,
    counts: Buffer<u32>,
    share_counts: Buffer<u32>,
    table: Buffer<u64>,
    share_bits: Buffer<u32>,
    encoded: Buffer<u32>,
    all_bits: Buffer<u32>,
}

impl Launches for OnDevice {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { input, padding, counts, share_counts, table, share_bits, all_bits, encoded } =
            self;
        let shares = share_bits.len();
        queue.fill(&mut *counts, 0)?;
        kernels::count::launch(queue, shares, &*input, &mut *share_counts, &mut *counts)?;
        code::build::launch(queue, 1, &*counts, *padding, &mut *table, &mut *all_bits)?;
        kernels::measure::launch(queue, shares, &*share_counts, &*table, &mut *share_bits)?;
        kernels::encode::launch(
            queue,
            shares,
            &*input,
            &*table,
            &*share_bits,
            &*all_bits,
            encoded,
        )?;
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        let Self { input, counts, share_counts, table, share_bits, all_bits, encoded, .. } = self;
        (&*input, table, [counts, share_counts, share_bits, all_bits, encoded])
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let bits = self.all_bits.to_vec()?[0] as usize;
        let lengths = Vec::from_iter(self.table.to_vec()?.iter().map(|it| (it >> 32) as u8));
        Ok(Outputs::new()
            .with("encoded", self.encoded.slice(..bits.div_ceil(32))?.to_vec()?)
            .with("code_lengths", lengths)
            .with_count("bits", bits))
    }
}
