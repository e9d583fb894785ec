//! Factorisations and their solves, for checked arguments that are not empty.
//!
//! They are the same on every device: recursions that leave nearly all the work to the engine's
//! products and triangular solves, over a few kernels for the narrowest steps.

/// Evaluates `$body` with `[$real; $parts]` standing for an element of type `$kind`.
macro_rules! with_number {
    ($kind:expr, [$real:ident; $parts:ident] => $body:expr) => {
        match $kind {
            xpu_core::DType::F32 => with_number!(@as f32, 1, $real, $parts, $body),
            xpu_core::DType::F64 => with_number!(@as f64, 1, $real, $parts, $body),
            xpu_core::DType::C32 => with_number!(@as f32, 2, $real, $parts, $body),
            _ => with_number!(@as f64, 2, $real, $parts, $body),
        }
    };
    (@as $type:ty, $count:literal, $real:ident, $parts:ident, $body:expr) => {{
        type $real = $type;
        const $parts: usize = $count;
        $body
    }};
}

mod bands;
mod kernels;
mod panels;
mod pivoted;
mod refine;
mod substitute;

use smallvec::{SmallVec, smallvec};
use xpu_core::{Buffer, DType, Pod, Queue, ViewMut};

use self::kernels::Shape;
pub use self::refine::Refinement;
pub(crate) use self::substitute::Pivots;
pub use self::substitute::Transpose;
use crate::cpu::{Cpu, Shortcut, Tiny};
use crate::primitive::{
    Diagonal, Engine, Memory, Operand, Product, Step, Strided, Structure, Transfer, Triangle,
    Triangular, VectorSolve,
};
use crate::{Result, c64, decompose};

/// The most elements that a matrix may span, since kernels index with 32 bits.
pub(crate) const LONGEST: usize = u32::MAX as usize - 65_535;
/// The most groups that a launch is given for the sake of a batch.
const MOST_GROUPS: usize = 1 << 22;

/// One call, on `batch` matrices.
#[derive(Clone, Copy)]
pub(crate) struct Solver<'a> {
    pub(crate) queue: &'a Queue,
    pub(crate) engine: &'a dyn Engine,
    pub(crate) shortcut: Option<Shortcut>,
    pub(crate) kind: DType,
    pub(crate) batch: usize,
}

/// The first matrix that could not be factored, and its first column without a usable pivot.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) item: usize,
    pub(crate) column: usize,
}

/// Evenly spaced matrices that one launch can index.
struct Run<'a> {
    memory: Memory<'a>,
    shape: Shape,
    first_item: usize,
    items: usize,
}

impl<'a> Run<'a> {
    fn elements<E: Pod>(&self) -> xpu_core::Result<ViewMut<'a, E>> {
        self.memory.view_mut().cast()
    }
}

/// The elements from the first of a dense matrix through its last.
pub(crate) fn span(a: &Operand) -> usize {
    let (run, lines) = a.stored_shape();
    lines.saturating_sub(1) * a.ld + run
}

/// `triangle` of `a`, with the meaning that `structure` gives it.
fn half<'a>(
    a: Operand<'a>,
    triangle: Triangle,
    structure: impl Fn(Triangle) -> Structure,
) -> Operand<'a> {
    Operand { structure: structure(if a.transposed { triangle.flipped() } else { triangle }), ..a }
}

fn lower(a: Operand, diagonal: Diagonal) -> Operand {
    half(a, Triangle::Lower, |stored| Structure::Triangular(stored, diagonal))
}

fn upper(a: Operand) -> Operand {
    half(a, Triangle::Upper, |stored| Structure::Triangular(stored, Diagonal::NonUnit))
}

impl Solver<'_> {
    fn is_host(&self) -> bool {
        self.engine.gpu().is_none()
    }

    /// The host's threads, for a single matrix whose steps need no launches.
    fn cpu(&self) -> Option<&Cpu> {
        self.engine.cpu().filter(|_| self.batch == 1)
    }

    fn tiny(&self, a: &Operand, longest: usize) -> Option<Tiny> {
        self.shortcut.filter(|_| self.batch == 1)?.tiny(self.kind, a, longest)
    }

    fn adjoint<'m>(&self, a: Operand<'m>) -> Operand<'m> {
        a.transpose().conjugate_if(self.kind.is_complex())
    }

    /// Device memory that the call writes before it reads.
    fn room<E: Pod>(&self, length: usize) -> Result<Buffer<E>> {
        // SAFETY: every caller writes what it later reads.
        Ok(unsafe { self.queue.device().uninitialized(length) }?)
    }

    /// Runs `factor`, then waits for its failures. It gets a zero for each matrix, in which kernels
    /// keep the greatest `u32::MAX - column`.
    fn watched(&self, factor: impl FnOnce(Memory) -> Result<()>) -> Result<Option<Failure>> {
        xpu_core::refuse_while_recording("a factorisation, which waits for its outcome")?;
        let mut words: SmallVec<[u32; 1]> = smallvec![0; self.batch];
        if self.is_host() {
            factor(Memory::new(ViewMut::from(&mut words[..])))?;
        } else {
            let mut status = self.room::<u32>(words.len())?;
            self.queue.fill(&mut status, 0)?;
            factor(Memory::new(status.view_mut()))?;
            self.queue.copy(&status, &mut words[..])?;
        }
        let item = words.iter().position(|&word| word != 0);
        Ok(item.map(|item| Failure { item, column: (u32::MAX - words[item]) as usize }))
    }

    /// Calls `launch` with runs that cover the batch `a`, of whose matrices each takes `groups`.
    fn for_each_run<'m>(
        &self,
        a: &Operand<'m>,
        groups: usize,
        mut launch: impl FnMut(Run<'m>) -> xpu_core::Result<()>,
    ) -> Result<()> {
        if self.engine.gpu().is_some_and(|gpu| gpu.is_dry_run()) {
            return Ok(());
        }
        let most = match a.step {
            Step::Stride(stride) => ((LONGEST - span(a)) / stride.max(1) + 1)
                .min(MOST_GROUPS.div_ceil(groups))
                .min((LONGEST / a.rows).max(1)),
            Step::Nested { .. } | Step::Table(_) => 1,
        };
        let (down, across) = a.strides();
        for first_item in (0..self.batch).step_by(most) {
            let items = most.min(self.batch - first_item);
            let stride = if items > 1 { a.step.of(1) } else { 0 };
            let start = a.offset + a.step.of(first_item);
            let end = start + (items - 1) * stride + span(a);
            let bytes = a.memory.view().slice(start * self.kind.size()..end * self.kind.size())?;
            let [rows, columns, down, across, stride] =
                [a.rows, a.columns, down, across, stride].map(|it| it as u32);
            let shape = Shape { rows, columns, down, across, stride };
            launch(Run { memory: Memory::new(bytes), shape, first_item, items })?;
        }
        Ok(())
    }

    /// `c -= a * b`
    fn subtract_product(&self, a: Operand, b: Operand, c: Operand) -> Result<()> {
        let product = Product::new(self.kind, -c64::ONE, a, b, c64::ONE, c);
        decompose::product(self.engine, &Product { batch: self.batch, ..product })
    }

    /// `b = inverse(a) * b` for a triangular `a`.
    fn solve_triangle(&self, a: Operand, b: Operand) -> Result<()> {
        let &Self { kind, batch, .. } = self;
        if b.columns == 1 && batch == 1 && !a.step.is_table() && !b.step.is_table() {
            let a = Operand { memory: a.start(kind)?, offset: 0, ..a };
            let problem = VectorSolve { kind, a: &a, x: &Strided::of_column(&b) };
            return self.engine.vector_solve(&problem);
        }
        let problem = Triangular { kind, alpha: c64::ONE, a, b, batch };
        decompose::triangular(self.engine, &problem, |engine, it| engine.solve(it))
    }

    pub(crate) fn copy(&self, from: Operand, to: Operand) -> Result<()> {
        self.engine.transfer(&Transfer::new(self.kind, c64::ONE, from, to, self.batch))
    }
}

/// Keeps in a status on the host that `column` has no usable pivot, unless an earlier one had none.
fn note_failure(status: Memory, column: usize) {
    if let Some(word) = status.view().host_address() {
        // SAFETY: a status is a `u32`, and only one thread factors at a time.
        let word = unsafe { &mut *word.cast::<u32>() };
        *word = (*word).max(u32::MAX - column as u32);
    }
}

/// The words of `memory` from `start` on, as far as a kernel can index.
fn words_from(memory: Memory, start: usize) -> xpu_core::Result<ViewMut<u32>> {
    let words = memory.view_mut().cast::<u32>()?;
    let end = words.len().min(start.saturating_add(LONGEST));
    words.into_slice(start..end)
}
