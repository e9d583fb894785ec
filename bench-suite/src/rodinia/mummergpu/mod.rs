//! All the maximal exact matches between DNA reads and a reference.

mod kernels;
mod reference;
mod sequences;

use std::path::PathBuf;

use kernels::{ITEMS, Seeds};
use sequences::Sequences;
use xpu::{Buffer, Device};

use super::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::{Error, Precision, Result, verify};

const MOST_MATCHES: usize = 200_000_000;

pub struct Mummer {
    reference: Sequences,
    reads: Sequences,
    least: usize,
}

impl Benchmark for Mummer {
    const NAME: &'static str = "mummergpu";
    const ABOUT: &'static str = "exact matches of DNA reads";
    const PARAMS: &'static [Param] = &[
        Param::count("bases", [5000, 5_000_000, 5_000_000]),
        Param::count("reads", [40, 100_000, 1_000_000]),
        Param::count_within("length", [100; 3], 1, 1_000_000),
        Param::count_within("least", [20; 3], 1, 10_000),
    ];
    const INPUT: &'static str = "REFERENCE READS";
    const PRECISIONS: &'static [Precision] = &[];
    const ODD_SETTINGS: &'static [&'static str] =
        &["bases=1 reads=1", "bases=90 length=7 least=2", "least=41"];

    fn footprint(params: &Params) -> f64 {
        11.0 * params.product(&["bases"])
            + 1.5 * params.product(&["reads", "length"])
            + 48.0 * params.product(&["reads"])
    }

    /// A reference with repeats, and reads from it in which one base in fifty is redrawn.
    fn generate(params: &Params) -> Result<Self> {
        let [count, reads, length, least] =
            ["bases", "reads", "length", "least"].map(|key| params.count(key));
        Params::check_indexable((count + 2) as f64)?;
        Params::check_indexable((reads + 1) as f64 * (length + 1) as f64)?;
        let mut random = fastrand::Rng::with_seed(1);
        let mut bases: Vec<u8> = (0..count).map(|_| random.u8(..4)).collect();
        for _ in 0..count / 2500 {
            let [from, to] = [(); 2].map(|()| random.u32(..count as u32 - 200) as usize);
            bases.copy_within(from..from + 200, to);
        }
        let mut problem = Self { reference: Sequences::new(4), reads: Sequences::new(5), least };
        for _ in 0..reads {
            let read = bases[random.u32(..=count.saturating_sub(length) as u32) as usize..]
                .iter()
                .take(length);
            problem
                .reads
                .push(read.map(|&base| if random.u8(..50) == 0 { random.u8(..4) } else { base }));
        }
        problem.reference.push(bases);
        Ok(problem)
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let (reference, reads) = (Sequences::read(&files[0], 4)?, Sequences::read(&files[1], 5)?);
        if reference.starts.len() > 1 {
            let problem = format!(
                "a reference is one sequence, not {}; it comes before the reads",
                reference.starts.len()
            );
            return Err(Error::malformed(&files[0], "the second name", problem));
        }
        params.found("bases", reference.bases.len() - 2)?;
        params.found("reads", reads.starts.len())?;
        params.found("length", (reads.bases.len() - 1) / reads.starts.len() - 1)?;
        Ok(Self { reference, reads, least: params.count("least") })
    }

    /// Builds the index: the places of each word, where there are about as many words as bases.
    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let word = self.word();
        let words = Sequences::words(&self.reference.bases, word);
        let mut buckets = vec![0u32; (1 << (2 * word)) + 2];
        words.clone().for_each(|(_, word)| buckets[word as usize + 2] += 1);
        (2..buckets.len()).for_each(|at| buckets[at] += buckets[at - 1]);
        // The spare place at the end is what an empty last bucket points to.
        let mut places = vec![1; buckets[buckets.len() - 1] as usize + 1];
        for (place, word) in words {
            places[buckets[word as usize + 1] as usize] = place as u32;
            buckets[word as usize + 1] += 1;
        }
        Ok(Box::new(OnDevice {
            problem: self,
            seeds: Seeds {
                word: word as u32,
                stride: (self.least - word + 1) as u32,
                least: self.least as u32,
            },
            reference: device.upload(&self.reference.bases)?,
            buckets: device.upload(&buckets)?,
            places: device.upload(&places)?,
            reads: device.upload(&self.reads.bases)?,
            matches: device.zeros(4 * self.reads.starts.len())?,
            count: device.zeros(1)?,
            found: 0,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let found = outputs.get::<u32>("matches")?.as_chunks().0;
        verify::equal("matches", found, &reference::matches(self))
    }

    /// A word's look-up touches three places in the index, of which none counts twice.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let (reads, reference) = (self.reads.bases.len() as f64, self.reference.bases.len() as f64);
        let index = 4.0 * 4f64.powi(self.word() as i32) + 5.0 * reference;
        let seeds = reads / (self.least - self.word() + 1) as f64;
        let matches = 12.0 * outputs.count("matches").unwrap_or(0) as f64;
        let work = Work::bytes(reads + index.min(96.0 * seeds) + matches);
        work.integer_operations(3.0 * self.word() as f64 * seeds + 2.0 * reads).launches(2)
    }
}

impl Mummer {
    /// The bases in a word of the index.
    fn word(&self) -> usize {
        (self.reference.bases.len().ilog(4) as usize + 1).min(self.least).min(13)
    }
}

struct OnDevice<'a> {
    problem: &'a Mummer,
    seeds: Seeds,
    reference: Buffer<u8>,
    buckets: Buffer<u32>,
    places: Buffer<u32>,
    reads: Buffer<u8>,
    matches: Buffer<[u32; 3]>,
    count: Buffer<u32>,
    found: usize,
}

impl Run for OnDevice<'_> {
    fn run(&mut self) -> Result<()> {
        let Self { seeds, reference, buckets, places, reads, matches, count, found, .. } = self;
        let queue = reads.device().queue();
        let groups = reads.len().div_ceil((seeds.stride * ITEMS.on(queue.device())) as usize);
        queue.fill(&mut *count, 0)?;
        let room = matches.view_mut().cast()?;
        kernels::find::launch(
            &queue,
            groups,
            reference,
            buckets,
            places,
            reads,
            *seeds,
            room,
            &mut *count,
        )?;
        *found = count.to_vec()?[0] as usize;
        if *found <= matches.len() {
            return Ok(());
        }
        if *found > MOST_MATCHES {
            return Err(Error::Invalid(format!(
                "there are more than {MOST_MATCHES} matches; raise `least`"
            )));
        }
        *matches = queue.device().zeros(*found)?;
        self.run()
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let starts = &self.problem.reads.starts;
        let numbered = |[at, place, length]: [u32; 3]| {
            let number = starts.partition_point(|&start| start <= at).max(1);
            [number as u32, place, at.wrapping_sub(starts[number - 1]).wrapping_add(1), length]
        };
        let mut matches: Vec<_> =
            self.matches.slice(..self.found)?.to_vec()?.into_iter().map(numbered).collect();
        matches.sort_unstable();
        Ok(Outputs::new()
            .with_shape("matches", &[self.found, 4], matches.into_flattened())
            .with_count("matches", self.found))
    }
}
