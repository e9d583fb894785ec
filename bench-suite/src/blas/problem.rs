//! One call of a routine: its sizes and flags, and the layout of its operands.

use std::ops::Range;

use xpu::blas::DType;

use super::routine::{Name, Operation, Scheme};
use crate::{Error, Result, Settings};

/// The keys of `--set`.
pub(super) const KEYS: [&str; 15] = [
    "n",
    "m",
    "k",
    "band",
    "batch",
    "transa",
    "transb",
    "side",
    "uplo",
    "diag",
    "beta",
    "offset",
    "pad",
    "align",
    "arithmetic",
];
/// The peers take 32-bit sizes.
pub(super) const LARGEST: usize = i32::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transpose {
    No,
    Yes,
    Conjugate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Structure {
    General,
    /// Hermitian, if the routine conjugates.
    Symmetric,
    Triangular,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Vector,
    Dense,
    Packed,
    Band { below: usize, above: usize },
}

/// An operand as it is stored, column after column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) ld: usize,
    pub(super) storage: Storage,
    pub(super) structure: Structure,
    pub(super) lower: bool,
    /// The elements of one item, from its first on.
    pub(super) span: usize,
}

impl Operand {
    /// Where a stored element is, from the item's first.
    #[inline]
    pub(super) fn position(&self, i: usize, j: usize) -> usize {
        match self.storage {
            Storage::Vector | Storage::Dense => i + j * self.ld,
            Storage::Band { above, .. } => above + i - j + j * self.ld,
            Storage::Packed if self.lower => i + j * (2 * self.rows - j - 1) / 2,
            Storage::Packed => i + j * (j + 1) / 2,
        }
    }

    /// The columns in which `rows` can have more than zeros, or the other way round if `transposed`.
    pub(super) fn reach(&self, rows: Range<usize>, transposed: bool) -> Range<usize> {
        let (mut below, mut above) = match (self.storage, self.structure) {
            (Storage::Band { below, above }, Structure::Symmetric) => {
                (below + above, below + above)
            }
            (Storage::Band { below, above }, _) => (below, above),
            (_, Structure::Triangular) if self.lower => (self.rows, 0),
            (_, Structure::Triangular) => (0, self.columns),
            _ => (self.rows, self.columns),
        };
        if transposed {
            (below, above) = (above, below);
        }
        let columns = if transposed { self.rows } else { self.columns };
        rows.start.saturating_sub(below)..(rows.end + above).min(columns)
    }

    /// How many elements hold something.
    fn elements(&self) -> f64 {
        let (rows, columns) = (self.rows as f64, self.columns as f64);
        match (self.storage, self.structure) {
            (Storage::Band { below, above }, _) => columns * rows.min((below + above + 1) as f64),
            (_, Structure::General) => rows * columns,
            _ => rows * (rows + 1.0) / 2.0,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub(super) name: Name,
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) band: usize,
    pub(super) transposes: [Transpose; 2],
    pub(super) right: bool,
    pub(super) lower: bool,
    pub(super) unit: bool,
    pub(super) alpha: f64,
    pub(super) beta: f64,
    pub(super) plain: bool,
    /// Elements before each operand in its buffer.
    pub(super) offset: usize,
    /// The items of a batched call.
    pub(super) batch: usize,
    /// How many calls make one timed run. They share A and B, and each has its own C.
    pub(super) calls: usize,
    /// A, B and C. One that the routine does not take is a vector of one element.
    pub(super) operands: [Operand; 3],
}

impl Problem {
    /// `batch_elements` is the default size of each operand of a batched routine.
    pub(super) fn new(
        name: Name,
        n: usize,
        settings: &Settings,
        batch_elements: usize,
    ) -> Result<Self> {
        let (routine, operation) = (name.routine, name.routine.operation);
        let takes = |key: &str| routine.takes(key);
        let size = |key| {
            Ok::<_, Error>(settings.count(key, 1..=LARGEST)?.filter(|_| takes(key)).unwrap_or(n))
        };
        let is = |key, choices: &[&str]| {
            Ok::<_, Error>(settings.choice(key, choices)? == Some(choices[1]))
        };
        let transpose = |key, default: bool| -> Result<_> {
            let choice = settings.choice(key, &["n", "t", "c"])?.filter(|_| takes(key));
            let updates = matches!(operation, Operation::Syrk | Operation::Syr2k);
            let conjugates = if updates { routine.conjugates() } else { choice == Some("c") };
            Ok(match choice.map_or(default, |it| it != "n") {
                false => Transpose::No,
                true if conjugates && name.kind.is_complex() => Transpose::Conjugate,
                true => Transpose::Yes,
            })
        };
        let (m, k) = (size("m")?, size("k")?);
        let usual_batch = (batch_elements / m.max(k).saturating_mul(n.max(k))).max(1);
        let accumulates = matches!(
            operation,
            Operation::Axpy | Operation::Ger | Operation::Syr | Operation::Syr2
        );
        let beta = settings.real("beta", -1e3..=1e3)?.filter(|_| takes("beta"));
        let unused = Operand {
            rows: 1,
            columns: 1,
            ld: 1,
            storage: Storage::Vector,
            structure: Structure::General,
            lower: true,
            span: 1,
        };
        let mut problem = Self {
            name,
            m,
            n,
            k,
            band: settings.count("band", 0..=LARGEST / 4)?.unwrap_or(64).min(n - 1),
            transposes: [transpose("transa", name.transposed)?, transpose("transb", false)?],
            right: is("side", &["left", "right"])? && takes("side"),
            lower: !is("uplo", &["lower", "upper"])?,
            unit: is("diag", &["nonunit", "unit"])?,
            alpha: if matches!(operation, Operation::Axpy | Operation::Scal) { 0.75 } else { 1.0 },
            beta: beta.map_or(f64::from(u8::from(accumulates)), |beta| f64::from(beta as f32)),
            plain: is("arithmetic", &["default", "plain"])?,
            offset: settings.count("offset", 0..=1 << 20)?.unwrap_or(0),
            batch: settings
                .count("batch", 1..=LARGEST)?
                .or(Some(usual_batch))
                .filter(|_| name.batched)
                .unwrap_or(1),
            calls: 1,
            operands: [unused; 3],
        };
        let pad = settings.count("pad", 0..=1 << 20)?.unwrap_or(0);
        problem.lay_out(pad, settings.count("align", 1..=1 << 20)?.unwrap_or(1));
        Ok(problem)
    }

    fn lay_out(&mut self, pad: usize, align: usize) {
        use Structure::{General, Symmetric, Triangular};
        let Self { m, n, k, band, lower, .. } = *self;
        let matrix = |rows: usize, columns: usize, structure| {
            let (below, above) = match (structure, lower) {
                (General, _) => (band, band),
                (_, true) => (band, 0),
                (_, false) => (0, band),
            };
            let (storage, ld) = match self.name.routine.scheme {
                Scheme::Dense => (Storage::Dense, (rows + pad).next_multiple_of(align)),
                Scheme::Packed => (Storage::Packed, rows),
                Scheme::Band => (Storage::Band { below, above }, below + above + 1 + pad),
            };
            let whole = ld.saturating_mul(columns);
            let span =
                if storage == Storage::Packed { whole / 2 + rows.div_ceil(2) } else { whole };
            Operand { rows, columns, ld, storage, structure, lower, span }
        };
        let none = self.operands[0];
        let vector = |rows| Operand { rows, ld: rows, span: rows, ..none };
        let factor = |which: usize, rows, columns| match self.transposes[which] {
            Transpose::No => matrix(rows, columns, General),
            _ => matrix(columns, rows, General),
        };
        let (order, full) = (if self.right { n } else { m }, matrix(m, n, General));
        let (inputs, outputs) = if self.transposes[0] == Transpose::No { (n, m) } else { (m, n) };
        self.operands = match self.operation() {
            Operation::Axpy | Operation::Copy => [vector(n), none, vector(n)],
            Operation::Scal => [none, none, vector(n)],
            // Two elements have room for a result of any type.
            Operation::Dot => [vector(n), vector(n), vector(2)],
            Operation::Nrm2 | Operation::Asum | Operation::Iamax => [vector(n), none, vector(2)],
            Operation::Gemv => [full, vector(inputs), vector(outputs)],
            Operation::Symv => [matrix(n, n, Symmetric), vector(n), vector(n)],
            Operation::Trmv | Operation::Trsv => [matrix(n, n, Triangular), none, vector(n)],
            Operation::Ger => [vector(m), vector(n), full],
            Operation::Syr => [vector(n), none, matrix(n, n, Symmetric)],
            Operation::Syr2 => [vector(n), vector(n), matrix(n, n, Symmetric)],
            Operation::Gemm => [factor(0, m, k), factor(1, k, n), full],
            Operation::Symm => [matrix(order, order, Symmetric), full, full],
            Operation::Syrk => [factor(0, n, k), none, matrix(n, n, Symmetric)],
            Operation::Syr2k => [factor(0, n, k), factor(0, n, k), matrix(n, n, Symmetric)],
            Operation::Trmm | Operation::Trsm => [matrix(order, order, Triangular), none, full],
        };
    }

    /// Refuses operands that no memory holds.
    pub(super) fn check_size(&self) -> Result<()> {
        let largest = self.operands.iter().map(|it| it.span as f64).fold(0.0, f64::max);
        let bytes = largest * self.batch as f64 * self.kind().size() as f64;
        if bytes > (isize::MAX as f64 / 2.0).min(1e13) {
            return Err(Error::Invalid(format!(
                "an operand of {} would take {bytes:.1e} bytes; use a smaller size",
                self.name
            )));
        }
        Ok(())
    }

    pub(super) fn operation(&self) -> Operation {
        self.name.routine.operation
    }

    pub(super) fn kind(&self) -> DType {
        self.name.kind
    }

    /// Where an item of an operand starts in its buffer.
    pub(super) fn start(&self, operand: usize, item: usize) -> usize {
        let offset = if operand == 2 && self.operation().reduces() { 0 } else { self.offset };
        let shared = operand < 2 && self.batch == 1;
        offset + if shared { 0 } else { item * self.operands[operand].span }
    }

    /// How many results there are.
    pub(super) fn items(&self) -> usize {
        self.batch * self.calls
    }

    /// The elements in an operand's buffer.
    pub(super) fn length(&self, operand: usize) -> usize {
        self.start(operand, self.items() - 1) + self.operands[operand].span
    }

    /// The floating-point operations of a level-3 call.
    pub(super) fn flops(&self) -> f64 {
        let [m, n, k, order] = [self.m, self.n, self.k, self.operands[0].rows].map(|it| it as f64);
        let real = match self.operation() {
            Operation::Gemm | Operation::Syr2k => 2.0 * m * n * k,
            Operation::Syrk => n * n * k,
            Operation::Symm => 2.0 * m * n * order,
            Operation::Trmm | Operation::Trsm => m * n * order,
            _ => 0.0,
        };
        real * self.batch as f64 * if self.kind().is_complex() { 4.0 } else { 1.0 }
    }

    /// The bytes of one call, if it reads and writes each element once.
    pub(super) fn bytes(&self) -> f64 {
        let [a, b, c] = self.operands.map(|operand| operand.elements());
        let in_place = self.operands[0].structure == Structure::Triangular
            || self.operation() == Operation::Scal;
        let passes = if in_place || self.beta != 0.0 { 2.0 } else { 1.0 };
        (a + b + passes * c) * (self.batch * self.kind().size()) as f64
    }
}
