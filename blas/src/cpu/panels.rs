//! Brings a product of any size down to strips whose operands are in cache.
//!
//! The threads copy some rows of `a` into panels, and some columns of `b` unless they can be read
//! where they are. Those copies also complete, transpose and widen. Then the threads share the
//! result in small parts, each starting with the panels that it copied.

use std::ops::Range;

use super::block::Block;
use super::direct::SMALL;
use super::expand::expand;
use super::map::{self, Operation};
use super::product::{THREAD_WORK, Task, work};
use super::run::is_narrow;
use super::scratch::{Scratch, padded, spread};
use super::simd::Isa;
use super::thin::Thin;
use super::tile::{self, Strip};
use super::{Address, Cpu, pieces, share};
use crate::{Field, c64};

/// The terms that are always summed in one run, from first to last, whatever the other sizes.
pub(super) const UNSPLIT_DEPTH: usize = 256;
/// The most elements of a result of which each thread gets a copy.
const MOST_LAYER_ELEMENTS: usize = 1 << 18;
/// The most columns of `b` that are copied at once.
const MOST_COLUMNS: usize = 4096;
/// The bytes of panels that a thread keeps in its second-level cache.
const PANEL_BYTES: usize = 384 << 10;
/// The columns that meet one panel before the next: a whole number of every tile.
const GROUP: usize = 48;

/// The rows of `a` in panels, each of which is a column-major matrix.
struct Panels {
    first: Address,
    height: usize,
    across: usize,
    /// The elements from one panel to the next, for each of its rows.
    pitch: usize,
}

impl Panels {
    #[inline(always)]
    fn in_place(a: &Block, height: usize) -> Self {
        Self { first: a.first, height, across: a.across, pitch: 1 }
    }

    /// A column of the panel that starts at row `top`.
    #[inline(always)]
    fn at<T>(&self, top: usize, column: usize) -> *mut T {
        self.first.cast::<T>().wrapping_add(top * self.pitch + column * self.across)
    }
}

impl Task {
    #[inline(always)]
    pub(super) unsafe fn multiply<T: Field>(&self, cpu: &Cpu) {
        let (m, n, k) = (self.c.rows, self.c.columns, self.a.columns);
        let threads = cpu.threads_for(work::<T>(m, n, k), THREAD_WORK);
        let layers = threads.min(k / UNSPLIT_DEPTH);
        if threads == 1 && m.max(n).max(k) <= SMALL {
            self.at_once::<T>(cpu.isa);
        } else if (k > UNSPLIT_DEPTH || is_narrow::<T>(self.a.kind))
            && let Some(thin) = Thin::of::<T>(cpu.isa, self)
        {
            thin.run::<T>(cpu);
        } else if layers > threads / 2
            && layers > 1
            && k / 4 >= m.max(n)
            && m * n <= MOST_LAYER_ELEMENTS
        {
            self.in_layers::<T>(cpu, layers);
        } else if threads > 1 && m <= tile::height::<T>(cpu.isa) {
            self.side_by_side::<T>(cpu, threads);
        } else {
            self.in_steps::<T>(cpu);
        }
    }

    #[inline(never)]
    unsafe fn at_once<T: Field>(&self, isa: Isa) {
        let copy = |from: &Block, scratch: &mut Scratch| {
            let (&Block { rows, columns, .. }, ld) = (from, padded::<T>(from.rows));
            let to = Block::dense(scratch.reserve::<T>(ld * columns), rows, columns, ld);
            expand::<T>(isa, from, &to);
            to
        };
        let (mut a_scratch, mut b_scratch) = (Scratch::new(), Scratch::new());
        let a = if is_ready::<T>(&self.a) { &self.a } else { &copy(&self.a, &mut a_scratch) };
        let b = if self.b.is_plain::<T>() { &self.b } else { &copy(&self.b, &mut b_scratch) };
        let panels = &Panels::in_place(a, self.panel_height::<T>(isa));
        self.strips::<T>(isa, panels, b, 0..self.c.rows, 0..self.c.columns);
    }

    /// Gives each thread some columns. Copying a single panel costs less than waiting for it.
    #[inline(never)]
    unsafe fn side_by_side<T: Field>(&self, cpu: &Cpu, threads: usize) {
        cpu.for_each_part(threads, THREAD_WORK, |cpu, part| {
            let columns = share(self.c.columns, 4, part, threads);
            let (b, c) = (self.b.some_columns(columns.clone()), self.c.some_columns(columns));
            Self { b, c, ..*self }.in_steps::<T>(cpu);
        });
    }

    /// Gives each thread some of the depth, and a result of its own to be added to the first's.
    #[inline(never)]
    unsafe fn in_layers<T: Field>(&self, cpu: &Cpu, layers: usize) {
        let (c, mut scratch) = (self.c, Scratch::new());
        let ld = padded::<T>(c.rows);
        let first = Address::new(scratch.reserve::<T>((layers - 1) * ld * c.columns));
        let result = |layer: usize| {
            let Some(spare) = layer.checked_sub(1) else { return c };
            let first = Address::new(first.cast::<T>().add(spare * ld * c.columns));
            Block { first, across: ld, ..c }
        };
        cpu.for_each_part(layers, THREAD_WORK, |cpu, layer| {
            let depth = share(self.a.columns, 16, layer, layers);
            let (a, b) = (self.a.some_columns(depth.clone()), self.b.some_rows(depth));
            let beta = if layer == 0 { self.beta } else { c64::ZERO };
            Self { a, b, beta, c: result(layer), ..*self }.in_steps::<T>(cpu);
        });
        cpu.for_each(c.columns, (1_usize << 15).div_ceil(c.rows * layers), |columns| {
            for column in columns {
                let rows = c.stored_rows(column..column + 1);
                let place = |layer| result(layer).column::<T>(column).skip::<T>(rows.start).first;
                for later in (1..layers).map(place) {
                    map::contiguous(
                        cpu.isa,
                        T::DTYPE,
                        &Operation::ADD,
                        rows.len(),
                        later,
                        place(0),
                        later,
                    );
                }
            }
        });
    }

    #[inline(never)]
    unsafe fn in_steps<T: Field>(&self, cpu: &Cpu) {
        #[cfg(target_arch = "x86_64")]
        if is_narrow::<T>(self.a.kind)
            && self.c.structure.triangle().is_none()
            && let Some(unit) = super::words::Unit::of(cpu.isa, &self.a, &self.b)
        {
            return unit.multiply(self, |part| part.in_panels::<T>(cpu));
        }
        self.in_panels::<T>(cpu);
    }

    #[inline(never)]
    unsafe fn in_panels<T: Field>(&self, cpu: &Cpu) {
        // Processors with narrower registers tend to have smaller caches too. A thin product reads
        // in place, where lines crowd a few sets.
        let is_thin = self.c.rows.min(self.c.columns) <= SMALL;
        let most_depth = if cpu.isa.lanes::<f32>() == 16 && !is_thin { 512 } else { UNSPLIT_DEPTH };
        let (mut a_scratch, mut b_scratch) = (Scratch::new(), Scratch::new());
        for columns in pieces(self.c.columns, MOST_COLUMNS, GROUP) {
            for depth in pieces(self.a.columns, most_depth, 16) {
                let step = Self {
                    alpha: self.alpha,
                    a: self.a.some_columns(depth.clone()),
                    b: self.b.part(depth.clone(), columns.clone()).resolved(),
                    beta: if depth.start == 0 { self.beta } else { c64::ONE },
                    c: self.c.some_columns(columns.clone()),
                };
                step.step::<T>(cpu, &mut a_scratch, &mut b_scratch);
            }
        }
    }

    /// Adds a few terms to each sum.
    unsafe fn step<T: Field>(&self, cpu: &Cpu, a_scratch: &mut Scratch, b_scratch: &mut Scratch) {
        let (isa, m, n, k) = (cpu.isa, self.c.rows, self.c.columns, self.a.columns);
        let height = self.panel_height::<T>(isa);
        let threads = cpu.threads_for(work::<T>(m, n, k), THREAD_WORK);
        let for_each = |count: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)| {
            let parts = count.div_ceil(grain);
            cpu.for_each(parts, if threads > 1 { 1 } else { parts }, |parts| {
                parts.for_each(|part| work(part * grain..count.min((part + 1) * grain)));
            });
        };

        // Lines that are far apart crowd a few sets of the cache, which hurts if they are used again.
        let mut b = self.b;
        if !b.is_plain::<T>() || b.down >= 4096 / size_of::<T>() && m > height {
            b = Block::dense(b_scratch.reserve::<T>(spread::<T>(k) * n), k, n, spread::<T>(k));
            for_each(n, 64, &|columns| {
                expand::<T>(isa, &self.b.some_columns(columns.clone()), &b.some_columns(columns));
            });
        }

        let most_rows = (PANEL_BYTES / (k.max(128) * size_of::<T>())).next_multiple_of(height);
        for rows in pieces(m, threads * most_rows, threads * height) {
            let (a, c) = (self.a.some_rows(rows.clone()).resolved(), self.c.some_rows(rows));
            let (slab, m, stride) = (&Self { a, c, ..*self }, c.rows, a.across * size_of::<T>());
            let is_awkward = stride >= 1024 || !(a.first.0.addr() | stride).is_multiple_of(64);
            let repays_copy = m > isa.lanes::<T>() && n > 1 && (n > 32 || m > 4 * height);
            let mut panels = Panels::in_place(&a, height);
            if !is_ready::<T>(&a) || is_awkward && repays_copy {
                let first = Address::new(a_scratch.reserve::<T>(m.next_multiple_of(height) * k));
                panels = Panels { first, height, across: height, pitch: k };
                for_each(m, height, &|rows| {
                    let depth = terms_of(&a.transpose(), rows.clone());
                    let to = panels.at::<T>(rows.start, depth.start);
                    let from = &a.part(rows, depth);
                    expand::<T>(isa, from, &Block::dense(to, from.rows, from.columns, height));
                });
            }
            let (each, groups) = (m.div_ceil(threads).next_multiple_of(height), n.div_ceil(GROUP));
            for_each(m.div_ceil(each) * groups, 1, &|part| {
                let (top, left) = (part.start / groups * each, part.start % groups * GROUP);
                let (rows, columns) = (top..m.min(top + each), left..n.min(left + GROUP));
                slab.strips::<T>(isa, &panels, &b, rows, columns);
            });
        }
    }

    /// A panel of a triangle is computed as a rectangle, so a low one wastes less.
    #[inline(always)]
    fn panel_height<T>(&self, isa: Isa) -> usize {
        let is_small_triangle = self.a.is_triangular() && self.a.rows <= 8 * isa.lanes::<T>();
        if is_small_triangle { 2 * isa.lanes::<T>() } else { tile::height::<T>(isa) }
    }

    /// Computes some rows and columns of the result from general forms of the factors, without
    /// the parts of triangles that have no work.
    unsafe fn strips<T: Field>(
        &self,
        isa: Isa,
        a: &Panels,
        b: &Block,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let (c, mut top, mut turn) = (&self.c, rows.start, 0);
        while top < rows.end {
            let bottom = rows.end.min(top + a.height);
            // Three panels in turn ask for the next group's columns.
            let ahead = GROUP + turn % 3 * tile::columns_ahead::<T>();
            let run = |rows: Range<usize>, columns: Range<usize>, depth: Range<usize>| {
                let triangle = c.part(rows.clone(), columns.clone()).structure.triangle();
                let strip = Strip {
                    rows: rows.len(),
                    depth: depth.len(),
                    alpha: self.alpha,
                    a: Address::new(a.at::<T>(top, depth.start).wrapping_add(rows.start - top)),
                    a_across: a.across,
                    b: Address::new(b.first.cast::<T>().wrapping_add(depth.start * b.down)),
                    b_down: b.down,
                    b_across: b.across,
                    b_conjugated: b.conjugated,
                    b_ahead: ahead.wrapping_mul(b.across),
                    beta: self.beta,
                    c: Address::new(c.first.cast::<T>().add(rows.start)),
                    c_across: c.across,
                    triangle: triangle.map(|it| (it, c.diagonal - rows.start as isize)),
                };
                strip.run::<T>(isa, columns);
            };
            if c.structure.triangle().is_none() && !self.b.is_triangular() {
                run(top..bottom, columns.clone(), terms_of(&self.a.transpose(), top..bottom));
            } else {
                let mut left = columns.start;
                while left < columns.end {
                    let stored = c.stored_rows(left..left + tile::width::<T>(isa, 1));
                    let skipped = stored.start.saturating_sub(top) & !(isa.lanes::<T>() - 1);
                    let rows = top + skipped..stored.end.min(bottom);
                    let tile = left..columns.end.min(left + tile::width::<T>(isa, rows.len()));
                    left = tile.end;
                    if rows.end > stored.start.max(top) {
                        run(rows, tile.clone(), terms_of(&self.b, tile));
                    }
                }
            }
            (top, turn) = (bottom, turn + 1);
        }
    }
}

/// The rows of a right factor that are not all zero in `columns`.
#[inline(always)]
fn terms_of(factor: &Block, columns: Range<usize>) -> Range<usize> {
    if factor.is_triangular() { factor.stored_rows(columns) } else { 0..factor.rows }
}

/// Whether tiles can read this left factor where it is.
#[inline(always)]
fn is_ready<T: Field>(a: &Block) -> bool {
    a.is_plain::<T>() && a.down == 1 && !a.conjugated
}
