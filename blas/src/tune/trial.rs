//! Checks and times one tile or method.

use std::time::{Duration, Instant};

use xpu_core::Buffer;

use super::{Family, Size, Tile};
use crate::gpu::Gpu;
use crate::gpu::level3::{self, Method};
use crate::primitive::{Memory, Operand, Product, Structure, Triangular};
use crate::{DType, Diagonal, Result, Triangle, c64, decompose};

/// Past a whole tile and short of two in every direction, whatever the tile.
const CHECKED_SHAPE: [usize; 3] = [299, 277, 299];
const TIMING: Duration = Duration::from_millis(30);

/// What is tried.
#[derive(Clone, Copy, Debug)]
pub(super) enum Entrant {
    Tile(Tile),
    /// With the tile that a call would get.
    Method(Method),
}

/// A problem to check on and a problem to time, on the device.
pub(super) struct Trial<'a> {
    gpu: &'a Gpu,
    checked: Operands,
    expected: Vec<c64>,
    timed: Operands,
}

/// `a * b = c`. A product computes `c`; a solve finds `b` in place, from `c`.
struct Operands {
    kind: DType,
    shape: [usize; 3],
    a: Buffer<u8>,
    given: Buffer<u8>,
    result: Buffer<u8>,
}

fn ld(rows: usize) -> usize {
    rows.next_multiple_of(8)
}

/// Random elements that `kind` holds exactly. A long run repeats, with a period that is prime.
fn random(kind: DType, count: usize, scale: f64, seed: u64) -> Vec<c64> {
    let mut generator = fastrand::Rng::with_seed(seed);
    let mut part = || (generator.f64() * 2.0 - 1.0) * scale;
    let values: Vec<c64> = (0..count.min(131_071)).map(|_| c64::new(part(), part())).collect();
    kind.decode(&kind.encode(&values)).collect()
}

/// The left factor. A triangle gets a dominant diagonal, which keeps its solves well conditioned.
fn left_factor(kind: DType, [m, _, k]: [usize; 3], solves: bool) -> Vec<c64> {
    let values = random(kind, ld(m) * k, if solves { 1.0 / m as f64 } else { 1.0 }, 1);
    if !solves {
        return values;
    }
    let element = |index: usize| match (index % ld(m)).cmp(&(index / ld(m))) {
        std::cmp::Ordering::Less => c64::ZERO,
        std::cmp::Ordering::Equal => c64::from(1.5),
        std::cmp::Ordering::Greater => values[index % values.len()],
    };
    (0..ld(m) * k).map(element).collect()
}

impl Operands {
    fn new(gpu: &Gpu, kind: DType, shape: [usize; 3], a: &[c64], given: &[c64]) -> Result<Self> {
        let ([m, n, k], device) = (shape, gpu.queue().device());
        let upload = |values: &[c64], count: usize| {
            let bytes = kind.encode(values);
            device.upload(&bytes.repeat(count.div_ceil(values.len()))[..count * kind.size()])
        };
        let result = device.zeros(ld(m) * n * kind.size())?;
        Ok(Self { kind, shape, a: upload(a, ld(m) * k)?, given: upload(given, ld(k) * n)?, result })
    }

    fn product(&self) -> Product<'_> {
        let [m, n, k] = self.shape;
        let a = Operand::dense(Memory::new(&self.a), m, k, ld(m));
        let given = Operand::dense(Memory::new(&self.given), k, n, ld(k));
        let result = Operand::dense(Memory::new(&self.result), m, n, ld(m));
        Product::new(self.kind, c64::ONE, a, given, c64::ZERO, result)
    }

    fn run(&mut self, gpu: &Gpu, entrant: Entrant) -> Result<Duration> {
        let (kind, queue) = (self.kind, gpu.queue());
        match entrant {
            Entrant::Tile(Tile::Solve(_)) => queue.copy(&self.given, &mut self.result)?,
            // NaN, in every type.
            _ => queue.fill(&mut self.result, 0xff)?,
        }
        let product = self.product();
        queue.time(|| match entrant {
            Entrant::Tile(tile @ Tile::Solve(_)) => {
                gpu.level3.set_ladder(Family::Solve, kind, Some([tile; 3]));
                let structure = Structure::Triangular(Triangle::Lower, Diagonal::NonUnit);
                let (a, b) = (Operand { structure, ..product.a }, product.c);
                decompose::solve(gpu, &Triangular { kind, alpha: c64::ONE, a, b, batch: 1 })
            }
            Entrant::Tile(tile) => level3::product_with(gpu, &product, tile),
            Entrant::Method(method) => level3::product_by(gpu, &product, method),
        })
    }
}

/// A problem that gives each compute unit a few tiles like `tile`, or many if `size` is large.
fn timed_shape(gpu: &Gpu, kind: DType, size: Size, tile: Tile) -> [usize; 3] {
    let (rows, columns) = tile.shape(kind);
    let units = gpu.capabilities().compute_units.max(1) as usize;
    if let Tile::Solve(_) = tile {
        return [512, columns as usize * (1 << units.ilog2()), 512];
    }
    let results = (rows * columns) as usize * units * [1, 2, 8][size as usize];
    [(1 << results.isqrt().ilog2()).clamp(128, 4096); 3]
}

impl<'a> Trial<'a> {
    pub(super) fn new(gpu: &'a Gpu, kind: DType, size: Size, tile: Tile) -> Result<Self> {
        let (solves, [m, n, k]) = (matches!(tile, Tile::Solve(_)), CHECKED_SHAPE);
        let (a, b) = (left_factor(kind, CHECKED_SHAPE, solves), random(kind, ld(k) * n, 1.0, 2));
        let mut c = vec![c64::ZERO; ld(m) * n];
        for (c, b) in c.chunks_mut(ld(m)).zip(b.chunks(ld(k))) {
            for (a, b) in a.chunks(ld(m)).zip(b) {
                c.iter_mut().zip(a).for_each(|(c, a)| *c += a * b);
            }
        }
        let (given, expected) = if solves { (c, b) } else { (b, c) };
        let checked = Operands::new(gpu, kind, CHECKED_SHAPE, &a, &given)?;

        let default =
            Family::of(tile).defaults(kind, gpu.info()).map_or(tile, |it| it[size as usize]);
        let shape = timed_shape(gpu, kind, size, default);
        let given = random(kind, ld(shape[2]) * shape[1], 1.0, 3);
        let timed = Operands::new(gpu, kind, shape, &left_factor(kind, shape, solves), &given)?;
        Ok(Self { gpu, checked, expected, timed })
    }

    pub(super) fn shape(&self) -> [usize; 3] {
        self.timed.shape
    }

    /// What the cost model gives for the timed problem, if the device has `method`.
    pub(super) fn expected_seconds(&self, method: Method) -> Option<f64> {
        level3::expected_seconds(self.gpu, &self.timed.product(), method)
    }

    /// The median seconds of `entrant`, unless it fails or gives a wrong result.
    pub(super) fn time(&mut self, entrant: Entrant) -> Result<f64> {
        self.checked.run(self.gpu, entrant)?;
        let (kind, rows) = (self.checked.kind, CHECKED_SHAPE[0]);
        let actual: Vec<c64> = kind.decode(&self.checked.result.to_vec()?).collect();
        if let Some(index) = first_mismatch(kind, &actual, &self.expected, rows) {
            let (kernel, device) = (format!("{entrant:?}"), self.gpu.info().selector);
            let fault =
                format!("result {index} is {}, not {}", actual[index], self.expected[index]);
            return Err(xpu_core::Error::KernelFault { device, kernel, fault }.into());
        }
        self.timed.run(self.gpu, entrant)?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < 3 || start.elapsed() < TIMING {
            times.push(self.timed.run(self.gpu, entrant)?);
        }
        times.sort();
        Ok(times[times.len() / 2].as_secs_f64())
    }
}

fn first_mismatch(kind: DType, actual: &[c64], expected: &[c64], rows: usize) -> Option<usize> {
    let tolerance = match kind {
        DType::F16 | DType::Bf16 => 1e-2,
        DType::F32 | DType::C32 => 1e-4,
        _ => 1e-12,
    };
    let agrees = |index: usize| {
        (actual[index] - expected[index]).norm() <= tolerance * (1.0 + expected[index].norm())
    };
    (0..expected.len()).find(|&index| index % ld(rows) < rows && !agrees(index))
}

#[test]
fn one_wrong_or_unwritten_result_fails_a_tile() {
    let expected = random(DType::F32, 64, 1.0, 1);
    for wrong in [expected[21] + 1e-3, c64::from(f64::NAN)] {
        let mut actual = expected.clone();
        assert_eq!(first_mismatch(DType::F32, &actual, &expected, 7), None);
        actual[21] = wrong;
        assert_eq!(first_mismatch(DType::F32, &actual, &expected, 7), Some(21));
    }
}
