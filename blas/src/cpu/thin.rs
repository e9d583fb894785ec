//! A real matrix times a few vectors. The matrix is read once, where it is and as it is stored, so
//! a 16-bit one takes half the time of an `f32` one. Threads share its rows, or its depth if the rows
//! are few.

use std::ops::Range;

use super::block::Block;
use super::map::{self, Operation};
use super::product::Task;
use super::run::{Run, is_narrow, stored_size};
use super::scratch::{Scratch, padded};
use super::simd::{Instructions, Isa, Pack};
use super::{Address, Cpu, pieces, share};
use crate::primitive::{Mapping, Structure};
use crate::{DType, Field, bf16, c64, f16};

/// Bytes of the matrix, for each vector, that make a thread worth its start.
pub(super) const THREAD_BYTES: usize = 96 << 10;
/// The most rows, and terms, that are worked on together. Their sums or factors stay in cache.
const MOST_ROWS: usize = 2048;
const MOST_TERMS: usize = 2048;
const MOST_VECTORS: usize = 16;
/// The rows or columns that are read side by side.
const LINES: usize = 4;

/// Vectors that start `pitch` elements apart.
#[derive(Clone, Copy)]
pub(super) struct Vectors {
    pub(super) first: Run,
    pub(super) pitch: usize,
}

impl Vectors {
    fn columns_of<T: Field>(block: &Block) -> Self {
        Self { first: block.column::<T>(0), pitch: block.across }
    }

    fn get<T: Field>(self, index: usize) -> Run {
        let bytes = index * self.pitch * stored_size::<T>(self.first.kind);
        Run { first: self.first.first.offset(bytes as isize), ..self.first }
    }
}

/// `y = alpha * a * x + beta * y` for `count` vectors.
pub(super) struct Thin {
    pub(super) alpha: c64,
    pub(super) a: Block,
    pub(super) x: Vectors,
    pub(super) beta: c64,
    pub(super) y: Vectors,
    pub(super) count: usize,
}

impl Thin {
    /// A product in this form, if that is the faster one.
    pub(super) fn of<T: Field>(isa: Isa, &Task { alpha, a, b, beta, c }: &Task) -> Option<Self> {
        let most_wide = if isa.has_32_registers() { 8 } else { 4 };
        let most = if is_narrow::<T>(a.kind) { most_narrow(isa, &a, &b) } else { most_wide };
        let form = |a: Block, x: Block, y: Block| {
            let count = y.columns;
            let [x, y] = [x, y].map(|it| Vectors::columns_of::<T>(&it));
            (count <= most && Self::suits::<T>(&a)).then_some(Self { alpha, a, x, beta, y, count })
        };
        if [a, b, c].iter().any(|it| it.structure != Structure::General) {
            return None;
        }
        let forms = [form(a, b, c), form(b.transpose(), a.transpose(), c.transpose())];
        forms.into_iter().flatten().min_by_key(|it| it.count)
    }

    /// Whether the matrix is real, and its contiguous lines fill some registers.
    pub(super) fn suits<T: Field>(a: &Block) -> bool {
        !T::DTYPE.is_complex() && (if a.across == 1 { a.columns } else { a.rows }) >= 64
    }

    #[inline(never)]
    pub(super) unsafe fn run<T: Field>(&self, cpu: &Cpu) {
        if const { T::DTYPE.is_complex() } {
            unreachable!("it does not suit complex numbers");
        }
        let Block { rows, columns: depth, kind, .. } = self.a;
        let bytes = rows.saturating_mul(depth).saturating_mul(kind.size() * self.count);
        let threads = cpu.threads_for(bytes, THREAD_BYTES);
        // Contiguous lines are cut only where the other side is too short to share.
        let (least_rows, least_terms) =
            if self.a.across == 1 { (16, 256) } else { (MOST_ROWS, 16) };
        let mut bands = (rows / least_rows).clamp(1, threads).max(rows.div_ceil(MOST_ROWS));
        let layers = (threads / bands).min(depth / least_terms).max(1);
        if layers == 1 {
            bands = bands.next_multiple_of(threads);
            return cpu.for_each(bands, if threads > 1 { 1 } else { bands }, |some| {
                let mut scratch = Scratch::new();
                for rows in some.map(|band| share(rows, 16, band, bands)) {
                    let pitch = padded::<T>(rows.len());
                    let sums = scratch.reserve::<T>(pitch * self.count);
                    self.sum(cpu.isa, rows.clone(), 0..depth, sums, pitch);
                    self.finish(cpu.isa, rows, sums, pitch);
                }
            });
        }
        let mut scratch = Scratch::new();
        let pitch = padded::<T>(rows);
        let size = pitch * self.count;
        let sums = Address::new(scratch.reserve::<T>(size * layers));
        let layer = |index: usize| sums.cast::<T>().add(index * size);
        // The padding is added up too.
        layer(0).write_bytes(0, size * layers);
        cpu.for_each(bands * layers, 1, |parts| {
            for part in parts {
                let rows = share(rows, 16, part % bands, bands);
                let sums = layer(part / bands).add(rows.start);
                self.sum(cpu.isa, rows, share(depth, 16, part / bands, layers), sums, pitch);
            }
        });
        for later in (1..layers).map(|index| Address::new(layer(index))) {
            map::contiguous(cpu.isa, T::DTYPE, &Operation::ADD, size, later, sums, later);
        }
        self.finish(cpu.isa, 0..rows, layer(0), pitch);
    }

    /// Stores the sums of some terms for some rows, each vector's `pitch` after the last's.
    unsafe fn sum<T: Field>(
        &self,
        isa: Isa,
        rows: Range<usize>,
        depth: Range<usize>,
        sums: *mut T,
        pitch: usize,
    ) {
        (0..self.count).for_each(|it| sums.add(it * pitch).write_bytes(0, padded::<T>(rows.len())));
        let mut scratch = Scratch::new();
        for terms in pieces(depth.len(), MOST_TERMS, 16) {
            let terms = depth.start + terms.start..depth.start + terms.end;
            let room = if self.x.first.is_plain::<T>() { 0 } else { padded::<T>(terms.len()) };
            let spare = scratch.reserve::<T>(room * self.count);
            let mut x = [spare; MOST_VECTORS];
            for (index, x) in x.iter_mut().enumerate().take(self.count) {
                let vector = self.x.get::<T>(index).skip::<T>(terms.start);
                *x = vector.stage(terms.len(), true, spare.add(index * room));
            }
            let a = self.a.part(rows.clone(), terms);
            let piece = &Piece { a, x: &x[..self.count], sums, pitch };
            with_isa!(isa, simd => match a.kind {
                DType::F16 if const { size_of::<T>() == 4 } => piece.run::<_, f16>(simd),
                DType::Bf16 if const { size_of::<T>() == 4 } => piece.run::<_, bf16>(simd),
                _ => piece.run::<_, T>(simd),
            });
        }
    }

    unsafe fn finish<T: Field>(&self, isa: Isa, rows: Range<usize>, sums: *mut T, pitch: usize) {
        let mapping = if self.beta == c64::ZERO { Mapping::Assign } else { Mapping::Axpby };
        let operation = Operation { mapping, alpha: self.alpha, beta: self.beta };
        for index in 0..self.count {
            let first = Address::new(sums.add(index * pitch));
            let sums = Run { first, increment: 1, kind: T::DTYPE };
            let y = self.y.get::<T>(index).skip::<T>(rows.start);
            map::apply::<T>(isa, &operation, rows.len(), [sums, y, sums]);
        }
    }
}

/// The most vectors for which this beats copying a 16-bit matrix.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn most_narrow(isa: Isa, a: &Block, b: &Block) -> usize {
    #[cfg(target_arch = "x86_64")]
    match super::words::Unit::of(isa, a, b) {
        Some(super::words::Unit::Amx(_)) => return 1,
        Some(super::words::Unit::Vectors) => return 4,
        None => {}
    }
    MOST_VECTORS
}

/// `sums += a * x`, where `x` is contiguous and the sums are padded to whole packs.
struct Piece<'a, T> {
    a: Block,
    x: &'a [*mut T],
    sums: *mut T,
    pitch: usize,
}

impl<T: Field> Piece<'_, T> {
    /// `E` is the type that the matrix is stored in.
    #[inline(always)]
    unsafe fn run<S: Instructions, E: crate::Entry>(&self, simd: S) {
        match self.x.len() {
            1 => self.lines::<S, E, 1>(simd),
            2 => self.lines::<S, E, 2>(simd),
            _ if const { S::REGISTER_COUNT < 32 } => self.lines::<S, E, 2>(simd),
            _ => self.lines::<S, E, 4>(simd),
        }
    }

    /// Takes `N` vectors at a time. Lines and vectors past the last repeat it, and are not counted.
    #[inline(always)]
    unsafe fn lines<S: Instructions, E: crate::Entry, const N: usize>(&self, simd: S) {
        simd.call(
            #[inline(always)]
            move || {
                let by_rows = self.a.across == 1;
                let a = if by_rows { self.a.transpose() } else { self.a };
                for line in (0..a.columns).step_by(LINES) {
                    let mut lines = [a.first.cast::<E>(); LINES];
                    for (index, start) in lines.iter_mut().enumerate() {
                        *start = start.add((line + index).min(a.columns - 1) * a.across);
                    }
                    let counted = line..a.columns.min(line + LINES);
                    for vector in (0..self.x.len()).step_by(N) {
                        if by_rows {
                            self.dot_rows::<S, E, N>(simd, lines, counted.clone(), vector);
                        } else {
                            self.add_columns::<S, E, N>(simd, lines, counted.clone(), vector);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn dot_rows<S: Instructions, E: crate::Entry, const N: usize>(
        &self,
        simd: S,
        lines: [*mut E; LINES],
        rows: Range<usize>,
        vector: usize,
    ) {
        let mut x = [self.x[vector]; N];
        x.iter_mut().zip(&self.x[vector..]).for_each(|(x, given)| *x = *given);
        let mut products = [[Pack::<S, T>::zero(simd); N]; LINES];
        for_each_run::<S, T>(
            self.a.columns,
            #[inline(always)]
            |start, count| {
                let mut factors = [Pack::zero(simd); N];
                for (factor, x) in factors.iter_mut().zip(x) {
                    *factor = Pack::widen(simd, x.add(start), count);
                }
                for (products, line) in products.iter_mut().zip(lines) {
                    let elements = Pack::widen(simd, line.add(start), count);
                    for (product, factor) in products.iter_mut().zip(factors) {
                        *product = elements.mul_add(factor, *product);
                    }
                }
            },
        );
        for (line, products) in products.into_iter().enumerate() {
            for (index, product) in products.into_iter().enumerate() {
                if line < rows.len() && vector + index < self.x.len() {
                    let sum = self.sums.add((vector + index) * self.pitch + rows.start + line);
                    *sum = *sum + product.sum();
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn add_columns<S: Instructions, E: crate::Entry, const N: usize>(
        &self,
        simd: S,
        lines: [*mut E; LINES],
        columns: Range<usize>,
        vector: usize,
    ) {
        let (counted, vectors) = (columns.len(), self.x.len() - vector);
        let mut factors = [[Pack::<S, T>::zero(simd); LINES]; N];
        for (index, factors) in factors.iter_mut().enumerate() {
            for (line, factor) in factors.iter_mut().enumerate() {
                if index < vectors && line < counted {
                    *factor = Pack::splat(simd, *self.x[vector + index].add(columns.start + line));
                }
            }
        }
        let (sums, pitch) = (self.sums.add(vector * self.pitch), self.pitch);
        for_each_run::<S, T>(
            self.a.rows,
            #[inline(always)]
            |start, count| {
                let mut elements = [Pack::zero(simd); LINES];
                for (line, elements) in elements.iter_mut().enumerate() {
                    if line < counted {
                        *elements = Pack::widen(simd, lines[line].add(start), count);
                    }
                }
                for (index, factors) in factors.iter().enumerate() {
                    if index < vectors {
                        let place = sums.add(index * pitch + start);
                        let mut sum = Pack::load(simd, place, None);
                        for (elements, factor) in elements.iter().zip(factors) {
                            sum = elements.mul_add(*factor, sum);
                        }
                        sum.store(place, None);
                    }
                }
            },
        );
    }
}

/// Calls `visit` with the start of each pack of `0..length`, and the length of a last, short one.
#[inline(always)]
fn for_each_run<S: Instructions, T: Field>(
    length: usize,
    mut visit: impl FnMut(usize, Option<usize>),
) {
    let (lanes, mut start) = (Pack::<S, T>::LANES, 0);
    while start + lanes <= length {
        visit(start, None);
        start += lanes;
    }
    if start < length {
        visit(start, Some(length - start));
    }
}
