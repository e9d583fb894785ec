//! The argument checks, which all devices share. Engines rely on them for memory safety.

use xpu_core::Device;

use crate::primitive::{Memory, Operand, Step, Storage, Strided, Structure};
use crate::view::{Items, MatrixOf, VectorOf};
use crate::{DType, Error, Result, Stored, multiplier};

/// One call of a routine, while its arguments are checked.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) routine: &'static str,
    pub(crate) kind: DType,
    pub(crate) device: &'a Device,
    /// Whether the device has this routine in this type.
    pub(crate) supported: bool,
    /// The number of items, which the result sets.
    pub(crate) batch: usize,
}

impl Call<'_> {
    #[cold]
    pub(crate) fn invalid(&self, argument: &'static str, problem: String) -> Error {
        Error::Argument { routine: self.routine, argument, problem }
    }

    /// Makes this a call on as many items as its result has. Other calls take no batches.
    #[inline(always)]
    pub(crate) fn batched_like(self, result: Items) -> Self {
        Self { batch: if let Items::Batch(count) = result { count } else { 1 }, ..self }
    }

    /// The same call, for an operand of another type.
    #[inline(always)]
    pub(crate) fn of<T: Stored>(self) -> Self {
        Self { kind: T::FORMAT.dtype(), ..self }
    }

    /// Checks that the device can use `memory`, in elements of `size` bytes.
    #[inline(always)]
    pub(crate) fn reaches(
        &self,
        argument: &'static str,
        memory: Memory,
        size: usize,
    ) -> Result<()> {
        if self.supported && self.device.is_host() && memory.view().host_address().is_some() {
            return Ok(());
        }
        self.reaches_on_device(argument, &{ memory }, size)
    }

    #[inline(never)]
    fn reaches_on_device(self, argument: &'static str, memory: &Memory, size: usize) -> Result<()> {
        let (routine, device) = (self.routine, self.device);
        if !self.supported && device.multiplier().is_some() {
            return Err(multiplier::refusal(device, format!("{routine} in {}", self.kind)));
        }
        if !self.supported {
            return Err(Error::NoDouble { routine, argument, device: device.selector() });
        }
        memory.view().check_on(device, format_args!("`{argument}` of {routine}"))?;
        if !memory.is_aligned(0, size) {
            let problem = format!("must start a multiple of {size} bytes into its buffer");
            return Err(self.invalid(argument, problem));
        }
        Ok(())
    }

    /// Checks that there are `count` elements of `size` bytes.
    #[inline(always)]
    pub(crate) fn elements<'m>(
        &self,
        argument: &'static str,
        memory: Memory<'m>,
        count: usize,
        size: usize,
    ) -> Result<Memory<'m>> {
        self.reaches(argument, memory, size)?;
        holds(self.routine, argument, memory, size, count as u128)?;
        Ok(memory)
    }

    /// Checks a vector of `length` elements.
    #[inline(always)]
    pub(crate) fn vector<E>(
        &self,
        argument: &'static str,
        vector: &VectorOf<E>,
        length: usize,
    ) -> Result<()> {
        let x = &vector.strided;
        self.reaches(argument, x.memory, self.kind.size())?;
        if x.length != length {
            return Err(self.wrong_length(argument, x.length, length));
        }
        let mut span = x.length.saturating_sub(1) as u128 * x.increment.unsigned_abs() as u128 + 1;
        if !matches!(vector.items, Items::One | Items::Part) {
            self.item_count(argument, vector.items)?;
            span = span.saturating_add(Items::reach(self.batch, x.step));
        }
        if length == 0 || self.batch == 0 {
            return Ok(());
        }
        holds(
            self.routine,
            argument,
            x.memory,
            self.kind.size(),
            span.saturating_add(x.offset as u128),
        )
    }

    /// Checks a vector of level 2, where an increment of 0 is not allowed.
    #[inline(always)]
    pub(crate) fn spaced_vector<E>(
        &self,
        argument: &'static str,
        vector: &VectorOf<E>,
        length: usize,
    ) -> Result<()> {
        if vector.strided.increment == 0 {
            let problem = "has increment 0, which only level 1 allows".to_owned();
            return Err(self.invalid(argument, problem));
        }
        self.vector(argument, vector, length)
    }

    /// Checks a matrix of `rows` by `columns`.
    #[inline(always)]
    pub(crate) fn matrix<E, F, S>(
        &self,
        argument: &'static str,
        matrix: &MatrixOf<E, F, S>,
        (rows, columns): (usize, usize),
    ) -> Result<()> {
        let a = &matrix.operand;
        self.reaches(argument, a.memory, self.kind.size())?;
        if (a.rows, a.columns) != (rows, columns)
            || a.structure != Structure::General && rows != columns
        {
            return Err(self.wrong_shape(argument, a, rows, columns));
        }
        if !matches!(matrix.items, Items::One | Items::Part) {
            self.item_count(argument, matrix.items)?;
        }
        fits(self.routine, argument, self.kind, a, matrix.items)
    }

    /// Checks that no two items of a checked, dense result share an element.
    #[inline(always)]
    pub(crate) fn distinct_matrices(&self, argument: &'static str, result: &Operand) -> Result<()> {
        let (run, lines) = result.stored_shape();
        if self.batch > 1 {
            self.distinct(argument, result.step, run, lines, result.ld)
        } else {
            Ok(())
        }
    }

    /// Checks that no two items of a checked result share an element.
    #[inline(always)]
    pub(crate) fn distinct_vectors(&self, argument: &'static str, result: &Strided) -> Result<()> {
        let pitch = result.increment.unsigned_abs();
        let lines = if pitch == 0 { result.length.min(1) } else { result.length };
        if self.batch > 1 { self.distinct(argument, result.step, 1, lines, pitch) } else { Ok(()) }
    }

    fn distinct(
        &self,
        argument: &'static str,
        step: Step,
        run: usize,
        lines: usize,
        pitch: usize,
    ) -> Result<()> {
        if run > 0 && lines > 0 && Items::overlap(self.batch, step, run, lines, pitch) {
            let problem = "is a batch whose items overlap; space them further apart".to_owned();
            return Err(self.invalid(argument, problem));
        }
        Ok(())
    }

    fn item_count(&self, argument: &'static str, items: Items) -> Result<()> {
        let problem = match items {
            Items::Batch(count) if count != self.batch => format!(
                "is a batch of {count} in a call on {}; the result sets the number, and only \
                 axpy, axpby, gemv, level 3 and the solvers other than gesv_refined take batches",
                self.batch
            ),
            Items::TooDeep => "is a batch of listed items or on two levels, which cannot be \
                               repeated; list the offsets of all the items"
                .to_owned(),
            Items::BatchOfParts => "was split from a matrix, so it cannot be a batch".to_owned(),
            _ => return Ok(()),
        };
        Err(self.invalid(argument, problem))
    }

    #[cold]
    pub(crate) fn wrong_length(
        &self,
        argument: &'static str,
        actual: usize,
        length: usize,
    ) -> Error {
        self.invalid(
            argument,
            format!("has {actual} elements, but the other arguments need {length}"),
        )
    }

    #[cold]
    fn wrong_shape(
        &self,
        argument: &'static str,
        a: &Operand,
        rows: usize,
        columns: usize,
    ) -> Error {
        let need = if a.structure != Structure::General && a.rows != a.columns {
            "it must be square".to_owned()
        } else {
            format!("the other arguments need {rows} x {columns}")
        };
        self.invalid(argument, format!("is {} x {}, but {need}", a.rows, a.columns))
    }
}

/// Checks that a matrix's leading dimension suits its shape, and that its memory holds it.
#[inline(always)]
pub(crate) fn fits(
    routine: &'static str,
    argument: &'static str,
    kind: DType,
    a: &Operand,
    items: Items,
) -> Result<()> {
    let (rows, columns) = a.stored_shape();
    let run = match a.storage {
        Storage::Dense => rows.max(1),
        Storage::Band { below, above } => below.saturating_add(above).saturating_add(1),
        Storage::Packed => 0,
    };
    if a.ld < run {
        return Err(Error::LeadingDimension { routine, argument, ld: a.ld, minimum: run });
    }
    if rows == 0 || columns == 0 || items == Items::Batch(0) {
        return Ok(());
    }
    let mut span = match a.storage {
        Storage::Packed => rows as u128 * (rows as u128 + 1) / 2,
        _ => (columns - 1) as u128 * a.ld as u128 + run as u128,
    };
    if let Items::Batch(count) = items {
        span = span.saturating_add(Items::reach(count, a.step));
    }
    holds(routine, argument, a.memory, kind.size(), span.saturating_add(a.offset as u128))
}

#[inline(always)]
fn holds(
    routine: &'static str,
    argument: &'static str,
    memory: Memory,
    size: usize,
    needed: u128,
) -> Result<()> {
    let actual = memory.view().len() / size;
    if needed > actual as u128 {
        return Err(Error::Short { routine, argument, needed, actual });
    }
    Ok(())
}
