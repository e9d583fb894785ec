//! Sums, scans, selection, histograms and sorts of random `u32`s.

mod cub;

use rayon::prelude::*;
use xpu::primitives::{self, Predicate};
use xpu::{Backend, Buffer, Device, Queue, kernel_impl};

use crate::{Case, Error, Request, Result, Session, Suite, Workload, verify};

/// `xpu bench primitives`.
pub const SUITE: Suite = Suite {
    name: "primitives",
    about: "Sums, scans, selection, histograms and sorts",
    help,
    has: |name| BENCHMARKS.iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[],
    peers: &["cub", "rayon"],
    default_device: xpu::default_device,
    run,
};

const BINS: usize = 256;

struct Benchmark {
    name: &'static str,
    about: &'static str,
    /// The bytes that it must read and write for each element.
    bytes: f64,
    run: fn(&Queue, &mut Operands) -> xpu::Result<()>,
    check: fn(&[u32], &Operands) -> Result<()>,
}

/// What any of the benchmarks needs, on the device.
struct Operands {
    values: Buffer<u32>,
    /// The low byte of each value.
    bytes: Buffer<u8>,
    /// As long as the values. It starts as their indices.
    results: Buffer<u32>,
    /// A total, or the bins.
    counts: Buffer<u32>,
}

struct HasBits;

#[kernel_impl]
impl Predicate<u32> for HasBits {
    fn holds(value: u32, bits: u32) -> bool {
        value & bits != 0
    }
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "sum",
        about: "their sum",
        bytes: 4.0,
        run: |queue, it| primitives::sum(queue, &it.values, it.counts.slice_mut(..1)?),
        check: |values, it| {
            let sum = values.iter().fold(0, |sum: u32, value| sum.wrapping_add(*value));
            verify::equal("the sum", &it.counts.to_vec()?[..1], &[sum])
        },
    },
    Benchmark {
        name: "exclusive_sum",
        about: "the sum before each",
        bytes: 8.0,
        run: |queue, it| primitives::exclusive_sum(queue, &it.values, &mut it.results),
        check: |values, it| {
            let before =
                |sum: &mut u32, value| Some(std::mem::replace(sum, sum.wrapping_add(value)));
            let sums: Vec<_> = values.iter().copied().scan(0, before).collect();
            verify::equal("sums", &it.results.to_vec()?, &sums)
        },
    },
    Benchmark {
        name: "select",
        about: "the odd ones",
        bytes: 6.0,
        run: |queue, it| {
            let count = it.counts.slice_mut(..1)?;
            primitives::select_if(queue, HasBits, 1, &it.values, &mut it.results, count)
        },
        check: |values, it| {
            let odd: Vec<_> = values.iter().copied().filter(|value| value % 2 == 1).collect();
            verify::equal("the count", &it.counts.to_vec()?[..1], &[odd.len() as u32])?;
            verify::equal("kept", &it.results.to_vec()?[..odd.len()], &odd)
        },
    },
    Benchmark {
        name: "histogram",
        about: "bytes, counted in 256 bins",
        bytes: 1.0,
        run: |queue, it| primitives::histogram(queue, &it.bytes, &mut it.counts),
        check: |values, it| {
            let mut counts = [0; BINS];
            values.iter().for_each(|&value| counts[value as usize % BINS] += 1);
            verify::equal("bins", &it.counts.to_vec()?, &counts)
        },
    },
    Benchmark {
        name: "sort",
        about: "in place",
        bytes: 8.0,
        run: |queue, it| primitives::sort(queue, &mut it.values),
        check: |values, it| check_order(values, &it.values.to_vec()?),
    },
    Benchmark {
        name: "sort_by_key",
        about: "with a u32 that moves with each",
        bytes: 16.0,
        run: |queue, it| primitives::sort_by_key(queue, &mut it.values, &mut it.results),
        check: |values, it| {
            let mut expected: Vec<_> = values.iter().copied().zip(0..).collect();
            expected.par_sort_unstable();
            let pairs: Vec<_> = it.values.to_vec()?.into_iter().zip(it.results.to_vec()?).collect();
            verify::equal("pairs", &pairs, &expected)
        },
    },
];

fn check_order(values: &[u32], sorted: &[u32]) -> Result<()> {
    let mut expected = values.to_vec();
    expected.par_sort_unstable();
    verify::equal("keys", sorted, &expected)
}

fn help() -> String {
    let list: String =
        BENCHMARKS.iter().map(|it| format!("  {:14} {}\n", it.name, it.about)).collect();
    format!(
        "Benchmarks, on random u32s:\n{list}
Keys for --set:
  n=N,...  the numbers of elements (default 65536 and 4194304)

Examples:
  xpu bench primitives
  xpu bench primitives sort -d cpu --set n=2^24 --against rayon
  XPU_CUB=./libxpu_cub.so xpu bench primitives -d cuda:0 --against cub"
    )
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    request.settings.allow(&["n"])?;
    let lengths = request.settings.counts("n", 1..=1 << 30)?.unwrap_or(vec![1 << 16, 1 << 22]);
    let benchmarks = request.select(BENCHMARKS, |benchmark| benchmark.name)?;
    let has_rayon = request.against.as_deref() == Some("rayon");
    let has_cub = request.against.as_deref() == Some("cub");
    if has_cub && request.devices.iter().any(|it| it.info().backend != Backend::Cuda) {
        return Err(Error::Invalid("CUB runs only on CUDA; pass `-d cuda:0`".to_owned()));
    }
    let cub = has_cub.then(cub::load).transpose()?;
    if has_rayon && benchmarks.iter().any(|it| it.name != "sort") {
        return Err(Error::Invalid("rayon is a peer only of `sort`; name that alone".to_owned()));
    }
    for device in &request.devices {
        for &benchmark in &benchmarks {
            for &length in &lengths {
                let bytes = benchmark.bytes * length as f64;
                let mut case = Case::new(benchmark.name, device).param("n", length).bytes(bytes);
                if let Some(cub) = cub {
                    case = case.peer("cub", move || {
                        cub::Cub::new(cub, Trial::new(benchmark, device, length)?)
                    });
                } else if has_rayon {
                    case = case.peer("rayon", move || {
                        Ok(RayonSort { values: random_values(length), keys: vec![0; length] })
                    });
                }
                session.measure(case, || Trial::new(benchmark, device, length));
            }
        }
    }
    Ok(())
}

fn random_values(length: usize) -> Vec<u32> {
    let mut values = vec![0; length];
    fastrand::Rng::with_seed(1).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

struct Trial {
    benchmark: &'static Benchmark,
    queue: Queue,
    values: Buffer<u32>,
    indices: Buffer<u32>,
    operands: Operands,
}

impl Trial {
    fn new(benchmark: &'static Benchmark, device: &Device, length: usize) -> Result<Self> {
        // The device refuses a length that it has no room for before the host makes anything.
        let mut operands = Operands {
            values: device.zeros(length)?,
            bytes: device.zeros(length)?,
            results: device.zeros(length)?,
            counts: device.zeros(BINS)?,
        };
        let queue = device.queue();
        let values = random_values(length);
        queue.copy(&Vec::from_iter(values.iter().map(|&it| it as u8)), &mut operands.bytes)?;
        let indices = device.upload(&Vec::from_iter(0..length as u32))?;
        Ok(Self { benchmark, queue, values: device.upload(&values)?, indices, operands })
    }
}

impl Workload for Trial {
    fn reset(&mut self) -> Result<()> {
        self.queue.copy(&self.indices, &mut self.operands.results)?;
        self.queue.fill(&mut self.operands.counts, u32::MAX)?;
        Ok(self.queue.copy(&self.values, &mut self.operands.values)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok((self.benchmark.run)(&self.queue, &mut self.operands)?)
    }

    fn verify(&mut self) -> Result<()> {
        (self.benchmark.check)(&self.values.to_vec()?, &self.operands)
    }
}

struct RayonSort {
    values: Vec<u32>,
    keys: Vec<u32>,
}

impl Workload for RayonSort {
    fn reset(&mut self) -> Result<()> {
        self.keys.copy_from_slice(&self.values);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.keys.par_sort_unstable();
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        check_order(&self.values, &self.keys)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_check_passes_its_result_and_catches_one_wrong_element() -> Result<()> {
        for benchmark in BENCHMARKS {
            let mut trial = Trial::new(benchmark, &xpu::open("cpu")?, 5000)?;
            trial.reset()?;
            trial.run()?;
            trial.verify()?;
            let Operands { values, results, counts, .. } = &mut trial.operands;
            for buffer in [values, results, counts] {
                trial.queue.fill(buffer.slice_mut(..1)?, 12345)?;
            }
            assert!(matches!(trial.verify(), Err(Error::Mismatch(_))), "{}", benchmark.name);
        }
        Ok(())
    }
}
