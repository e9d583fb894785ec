//! Shares a batch of general products among threads, in blocks that need nothing from each other.
//!
//! Each item is cut along its rows, its columns and its depth, in whichever way a simple model of
//! arithmetic and memory finds quickest. So threads meet once, or twice if the depth is cut.

use super::block::Block;
use super::map::{self, Operation};
use super::panels::UNSPLIT_DEPTH;
use super::product::Task;
use super::scratch::{Scratch, padded};
use super::{Address, Cpu, share};
use crate::primitive::{Product, Structure};
use crate::{Field, c64};

/// The cycles of work that make a thread worth its start.
const THREAD_CYCLES: f32 = 5000.0;
/// The cycles that it takes to begin a block.
const BLOCK_CYCLES: f32 = 300.0;
/// What a core reads in a cycle from outside its own caches.
const BYTES_PER_CYCLE: f32 = 8.0;
/// Cores differ in speed, so the last block ends about this share of a block late.
const LATENESS: f32 = 0.25;
/// The most blocks for each thread.
const MOST_ROUNDS: usize = 4;
/// The most elements of all the extra results that layers need.
const MOST_SPARE_ELEMENTS: usize = 1 << 22;

/// The number of cuts along each side of an item.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    bands: usize,
    strips: usize,
    layers: usize,
    threads: usize,
}

impl Grid {
    /// The grid for a product of `T`, if it has no structure and is worth more than one thread.
    pub(super) fn of<T: Field>(cpu: &Cpu, problem: &Product) -> Option<Self> {
        let Product { a, b, c, epilogue, batch, .. } = *problem;
        let is_plain = [a, b, c].iter().all(|it| it.structure == Structure::General);
        if cpu.threads == 1 || !is_plain || !epilogue.is_empty() || problem.mirrored {
            return None;
        }
        let (m, n, k) = problem.shape();
        let lanes = cpu.isa.lanes::<T>();
        let whole = Self { bands: 1, strips: 1, layers: 1, threads: 1 };
        let threads = (whole.cycles::<T>(problem, lanes) / THREAD_CYCLES) as usize;
        let threads = threads.min(cpu.threads);
        if threads < 2 {
            return None;
        }
        let most = (MOST_ROUNDS * threads).div_ceil(batch);
        let spare_layers = MOST_SPARE_ELEMENTS / (padded::<T>(m) * n).saturating_mul(batch);
        let most_layers = (k / UNSPLIT_DEPTH).clamp(1, 1 + spare_layers).min(threads);
        let mut best = (f32::INFINITY, whole);
        for layers in counts(most.min(most_layers)) {
            for bands in counts((most / layers).min(m.div_ceil(lanes))) {
                // For a number of rounds, as many strips as fit are best.
                for rounds in [1, 2, MOST_ROUNDS] {
                    let strips = (rounds * threads / (batch * layers * bands)).clamp(1, n);
                    let grid = Self { bands, strips, layers, threads };
                    let cycles = grid.cycles::<T>(problem, lanes);
                    if cycles < best.0 {
                        best = (cycles, grid);
                    }
                }
            }
        }
        Some(best.1)
    }

    fn blocks(&self) -> usize {
        self.bands * self.strips * self.layers
    }

    fn cycles<T: Field>(&self, problem: &Product, lanes: usize) -> f32 {
        let (m, n, k) = problem.shape();
        let packs = m.div_ceil(lanes).div_ceil(self.bands);
        let [rows, columns, depth] =
            [m.min(packs * lanes), n.div_ceil(self.strips), k.div_ceil(self.layers)]
                .map(|it| it as f32);
        let moving = size_of::<T>() as f32 / BYTES_PER_CYCLE;
        let each = if T::DTYPE.is_complex() { 1.0 } else { 0.5 };
        let arithmetic = packs as f32 * columns * (depth + 2.0) * each;
        // Short runs are not fetched ahead, and end in lines that another thread wants too.
        let run = |length: f32, cuts: usize| length + if cuts > 1 { 32.0 / moving } else { 0.0 };
        let area = |[down, across]: [(f32, usize); 2], is_transposed: bool| match is_transposed {
            true => down.0 * run(across.0, across.1),
            false => run(down.0, down.1) * across.0,
        };
        let [rows, columns, depth] =
            [(rows, self.bands), (columns, self.strips), (depth, self.layers)];
        let elements = area([rows, depth], problem.a.transposed)
            + area([depth, columns], problem.b.transposed)
            + area([rows, columns], false);
        let block = BLOCK_CYCLES + arithmetic + elements * moving;
        let rounds = (self.blocks() * problem.batch).div_ceil(self.threads) as f32;
        let results = m as f32 * n as f32 * (problem.batch * self.layers) as f32;
        let joining = THREAD_CYCLES + 2.0 * results * moving / self.threads as f32;
        (rounds + LATENESS) * block + if self.layers > 1 { joining } else { 0.0 }
    }

    pub(super) unsafe fn run<T: Field>(&self, cpu: &Cpu, problem: &Product) {
        let (m, n, k) = problem.shape();
        let &Self { bands, strips, layers, threads } = self;
        let mut scratch = Scratch::new();
        let ld = padded::<T>(m);
        let spare = Address::new(scratch.reserve::<T>((layers - 1) * problem.batch * ld * n));
        let result = |item: usize, layer: usize| match layer.checked_sub(1) {
            None => Block::of(&problem.c, T::DTYPE, item),
            Some(later) => Block::dense(
                spare.cast::<T>().add((item * (layers - 1) + later) * ld * n),
                m,
                n,
                ld,
            ),
        };

        let alone = Cpu { threads: 1, ..cpu.clone() };
        let count = self.blocks() * problem.batch;
        let grain = count.div_ceil(if threads < cpu.threads { threads } else { 8 * threads });
        cpu.for_each(count, grain, |blocks| {
            for block in blocks {
                let (item, place) = (block / self.blocks(), block % self.blocks());
                let layer = place / (bands * strips);
                let rows = share(m, cpu.isa.lanes::<T>(), place % bands, bands);
                let columns = share(n, 1, place / bands % strips, strips);
                let depth = share(k, 16, layer, layers);
                let whole = Task::of(problem, T::DTYPE, item);
                let task = Task {
                    a: whole.a.part(rows.clone(), depth.clone()),
                    b: whole.b.part(depth, columns.clone()),
                    beta: if layer == 0 { whole.beta } else { c64::ZERO },
                    c: result(item, layer).part(rows, columns),
                    ..whole
                };
                task.multiply::<T>(&alone);
            }
        });
        if layers == 1 {
            return;
        }
        cpu.for_each(problem.batch * n, (1_usize << 12).div_ceil(m * layers), |columns| {
            for column in columns {
                let place = |layer| result(column / n, layer).column::<T>(column % n).first;
                for later in (1..layers).map(place) {
                    map::contiguous(cpu.isa, T::DTYPE, &Operation::ADD, m, later, place(0), later);
                }
            }
        });
    }
}

/// The powers of two under `most`, the numbers halfway between them, and `most`.
fn counts(most: usize) -> impl Iterator<Item = usize> {
    let next = |&count: &usize| Some(count + (1 << count.ilog2() >> 1).max(1));
    std::iter::successors(Some(1), next).take_while(move |&count| count < most).chain([most])
}
