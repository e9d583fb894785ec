//! A product on its way to the kernels: the part to compute, and the arguments that say so.

use std::ops::Range;

use bytemuck::Zeroable;
use xpu_core::Arg;

use super::mixture::Mixture;
use super::variant::Variant;
use crate::gpu::structs::Factor;
use crate::primitive::{Memory, Operand, Product, Step};

kernel_argument! {
    /// Where an operand's elements are.
    pub(super) struct Place {
        offset: u64,
        ld: u64,
        stride: u64,
        /// In a batch on two levels, the second one's stride and the first one's items.
        outer_stride: u64,
        inner: u32,
        /// Both strides as the copy engine counts them.
        map_steps: [u32; 2],
        unused: u32,
    }
}

impl Place {
    pub(super) fn of(operand: &Operand) -> Self {
        let (inner, strides) = levels(operand);
        let common = common_stride(strides).max(1);
        Self {
            offset: operand.offset as u64,
            ld: operand.ld as u64,
            stride: strides[0] as u64,
            outer_stride: strides[1] as u64,
            inner: inner as u32,
            map_steps: strides.map(|stride| (stride / common) as u32),
            unused: 0,
        }
    }
}

/// The items on a batch's first level, and the strides of both.
pub(super) fn levels(operand: &Operand) -> (usize, [usize; 2]) {
    match operand.step {
        Step::Stride(stride) => (u32::MAX as usize, [stride, 0]),
        Step::Nested { inner, strides } => (inner, strides),
        Step::Table(_) => (1, [0; 2]),
    }
}

/// The greatest stride of which both are multiples.
pub(super) fn common_stride([one, other]: [usize; 2]) -> usize {
    if other == 0 { one } else { common_stride([other, one % other]) }
}

/// An operand's table of offsets. Without one, its own memory fills the parameter.
pub(super) fn table<'a>(operand: &Operand<'a>) -> Arg<'a> {
    match operand.step {
        Step::Table(table) => table.read(),
        Step::Stride(_) | Step::Nested { .. } => operand.memory.read(),
    }
}

kernel_argument! {
    /// What every kernel of a product is told.
    pub(super) struct Problem {
        a: Place,
        b: Place,
        c: Place,
        bias_offset: u64,
        /// The window of the result that this launch computes.
        top: u32,
        left: u32,
        bottom: u32,
        right: u32,
        depth: u32,
        slice_depth: u32,
        slices: u32,
        jobs: u32,
        first_item: u32,
        /// Those of all the jobs.
        pub(super) tiles: u32,
        /// See `Gates` in `problem.cl`.
        pub(super) ticket: u32,
        /// See `join_slices` in `results.cl`.
        pub(super) radix: u32,
        alpha: Factor,
        beta: Factor,
    }
}

/// A window of some items of a product. Every size fits 31 bits.
#[derive(Clone)]
pub(super) struct Call<'a> {
    pub(super) product: Product<'a>,
    pub(super) mixture: Mixture<'a>,
    pub(super) items: Range<usize>,
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    /// The depth of a slice: a multiple of 64, or the whole depth.
    pub(super) slice_depth: usize,
    /// Where the sums go when there are several slices, as one matrix for each job.
    pub(super) sums: Option<Memory<'a>>,
    /// A `u64` that calls the kernels off if it is 0. It takes the place of the tables.
    pub(super) condition: Option<Memory<'a>>,
    /// The first of the items that have a place in `sums`.
    first_summed: usize,
}

impl<'a> Call<'a> {
    pub(super) fn new(product: &Product<'a>, items: Range<usize>) -> Self {
        let (m, n, k) = product.shape();
        let first_summed = items.start;
        let (rows, columns) = (0..m, 0..n);
        Self {
            product: *product,
            mixture: Mixture::default(),
            items,
            rows,
            columns,
            slice_depth: k.max(1),
            sums: None,
            condition: None,
            first_summed,
        }
    }

    pub(super) fn with(self, mixture: Mixture<'a>) -> Self {
        Self { mixture, ..self }
    }

    /// The two halves of the items, or of one item's longer side, which meet at a multiple of `grain`.
    pub(super) fn halved(&self, grain: usize) -> [Self; 2] {
        let mut halves = [self.clone(), self.clone()];
        let [first, second] = &mut halves;
        let (first, second, multiple) = if self.items.len() > 1 {
            (&mut first.items, &mut second.items, 1)
        } else if self.rows.len() > self.columns.len() {
            (&mut first.rows, &mut second.rows, grain)
        } else {
            (&mut first.columns, &mut second.columns, grain)
        };
        first.end = first.start + (first.len() / 2).next_multiple_of(multiple);
        second.start = first.end;
        halves
    }

    pub(super) fn slices(&self) -> usize {
        self.product.a.columns.div_ceil(self.slice_depth).max(1)
    }

    pub(super) fn jobs(&self) -> usize {
        self.items.len() * self.slices()
    }

    pub(super) fn variant(&self) -> Variant {
        Variant::of(&self.product, self.sums.is_some())
            .mixed(self.mixture.form)
            .conditional(self.condition.is_some())
    }

    /// Whether the columns of the result are a multiple of 16 bytes apart.
    pub(super) fn has_level_result(&self) -> bool {
        self.product.c.ld.wrapping_mul(self.formats()[2].dtype().size()).is_multiple_of(16)
    }

    /// Whether tiles of this shape are counted over the result's triangle only.
    pub(super) fn folds(&self, (rows, columns): (u32, u32)) -> bool {
        self.product.c.triangle().is_some() && rows <= columns && self.rows == self.columns
    }

    /// The number of tiles that `tile_at` of `problem.cl` goes through.
    pub(super) fn tiles(&self, shape: (u32, u32)) -> usize {
        let down = self.rows.len().div_ceil(shape.0 as usize);
        let across = self.columns.len().div_ceil(shape.1 as usize);
        let folded = || across * (across + 1) / 2 * (shape.1 / shape.0) as usize;
        self.jobs() * if self.folds(shape) { folded() } else { down * across }
    }

    pub(super) fn problem(&self) -> Problem {
        let Product { kind, alpha, a, b, beta, c, epilogue, .. } = &self.product;
        let mut result = Place::of(c);
        if self.sums.is_some() {
            let stride = (c.rows * c.columns) as u64;
            let offset = ((self.items.start - self.first_summed) * self.slices()) as u64 * stride;
            result = Place { offset, ld: c.rows as u64, stride, ..Place::zeroed() };
        }
        Problem {
            a: Place::of(a),
            b: Place::of(b),
            c: result,
            bias_offset: epilogue.bias.map_or(0, |bias| bias.offset as u64),
            top: self.rows.start as u32,
            left: self.columns.start as u32,
            bottom: self.rows.end as u32,
            right: self.columns.end as u32,
            depth: a.columns as u32,
            slice_depth: self.slice_depth as u32,
            slices: self.slices() as u32,
            jobs: self.jobs() as u32,
            first_item: self.items.start as u32,
            alpha: Factor::new(*kind, *alpha),
            beta: Factor::new(*kind, *beta),
            ..Problem::zeroed()
        }
    }

    /// `FACTOR_PARAMETERS` of `problem.cl`.
    pub(super) fn factors(&self) -> [Arg<'a>; 4] {
        let Product { a, b, .. } = &self.product;
        [a.memory.read(), self.condition.map_or(table(a), Memory::read), b.memory.read(), table(b)]
    }

    /// `RESULT_PARAMETERS` of `problem.cl`.
    pub(super) fn result(&self) -> [Arg<'a>; 3] {
        let Product { a, c, epilogue, .. } = &self.product;
        let bias = epilogue.bias.map_or(a.memory, |bias| bias.memory);
        [
            self.sums.unwrap_or(c.memory).write(),
            self.condition.map_or(table(c), Memory::read),
            bias.read(),
        ]
    }
}

/// `whole` in consecutive parts of at most `most`.
pub(super) fn pieces(whole: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let (most, end) = (most.max(1), whole.end);
    whole.step_by(most).map(move |start| start..end.min(start.saturating_add(most)))
}
