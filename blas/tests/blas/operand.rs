//! Random matrices and vectors, with NaN in every place that a routine must not read.

use xpu::{Buffer, View, ViewMut};
use xpu_blas::form::General;
use xpu_blas::storage::{Banded, Packed};
use xpu_blas::{Diagonal, Elements, Entry, Layout, Matrix, MatrixOf, Triangle, VectorOf, c64};

use crate::cases::Case;
use crate::reference::{Sum, round};

const NAN: c64 = c64::new(f64::NAN, f64::NAN);
const GUARD: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    General,
    Symmetric,
    Hermitian,
    Triangular(Diagonal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Dense,
    Packed,
    Banded,
    /// A vector with this increment.
    Strided(isize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// An input that may be passed conjugated.
    Input,
    /// An input that a zero factor leaves unread.
    Ignored,
    Updated,
    /// A result whose old values must not be read.
    Overwritten,
}

impl Role {
    pub fn input(alpha: c64) -> Self {
        if alpha == c64::ZERO { Self::Ignored } else { Self::Input }
    }

    pub fn output(beta: c64) -> Self {
        if beta == c64::ZERO { Self::Overwritten } else { Self::Updated }
    }
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub form: Form,
    pub storage: Storage,
    pub triangle: Triangle,
    /// The diagonals under and over the main one.
    band: (usize, usize),
    row_major: bool,
    /// Whether it is passed as the transpose of a matrix of the other layout.
    via_transpose: bool,
    conjugated: bool,
    ld: usize,
    offset: usize,
    /// Where its items start, if it is a batch, and their stride, if they have one.
    batch: Option<(Vec<usize>, Option<usize>)>,
}

#[derive(Clone)]
pub struct Operand {
    pub shape: Shape,
    memory: Vec<c64>,
}

impl Case<'_> {
    pub fn vector(&mut self, length: usize, role: Role, batch: Option<usize>) -> Operand {
        let increment = [1, 1, 1, 1, 2, -1, -3][self.shape.usize(..7)];
        self.matrix((length, 1), Form::General, Storage::Strided(increment), role, batch)
    }

    pub fn dense(
        &mut self,
        size: (usize, usize),
        form: Form,
        role: Role,
        batch: Option<usize>,
    ) -> Operand {
        self.matrix(size, form, Storage::Dense, role, batch)
    }

    pub fn matrix(
        &mut self,
        (rows, columns): (usize, usize),
        form: Form,
        storage: Storage,
        role: Role,
        batch: Option<usize>,
    ) -> Operand {
        let is_input = matches!(role, Role::Input | Role::Ignored);
        let is_vector = matches!(storage, Storage::Strided(_));
        let triangle = if self.form.bool() { Triangle::Upper } else { Triangle::Lower };
        let (row_major, conjugated) =
            (self.form.bool() && !is_vector, self.form.bool() && is_input && !is_vector);
        let band = match (self.size(200), self.size(200)) {
            (below, _) if form != Form::General && triangle == Triangle::Lower => (below, 0),
            (_, above) if form != Form::General => (0, above),
            both => both,
        };
        let (run, lines) = if row_major { (columns, rows) } else { (rows, columns) };
        let run = if storage == Storage::Banded { band.0 + band.1 + 1 } else { run.max(1) };
        let aligned = self.shape.bool();
        let ld = if aligned { run.next_multiple_of(8) } else { run + self.shape.usize(..3) };
        let span = match storage {
            Storage::Strided(increment) => rows * increment.unsigned_abs().max(1),
            Storage::Packed => rows * (rows + 1) / 2,
            _ => ld * lines,
        };
        let stride = span + if aligned { 0 } else { self.shape.usize(..3) };
        let batch = batch.filter(|_| !is_input || self.shape.u8(..4) > 0).map(|count| {
            let mut offsets: Vec<usize> = (0..count).map(|item| item * stride).collect();
            if self.shape.bool() {
                return (offsets, Some(stride));
            }
            offsets.iter_mut().for_each(|offset| *offset += 3);
            self.shape.shuffle(&mut offsets);
            (offsets, None)
        });
        let offset = GUARD + if aligned { 0 } else { self.shape.usize(..6) };
        let via_transpose = self.shape.bool();
        let shape = Shape {
            rows,
            columns,
            form,
            storage,
            triangle,
            band,
            row_major,
            via_transpose,
            conjugated,
            ld,
            offset,
            batch,
        };
        self.notes.push(format!("{role:?} {shape:?}"));
        // A stray write of NaN would not show among NaNs, nor a stray read among numbers.
        let filler = if is_input || self.shape.bool() { NAN } else { c64::new(77.0, 77.0) };
        let memory = vec![round(self.kind, filler); offset + stride * shape.items() + GUARD];
        let mut operand = Operand { shape, memory };
        operand.fill(self, role);
        operand
    }
}

impl Shape {
    pub fn items(&self) -> usize {
        self.batch.as_ref().map_or(1, |(offsets, _)| offsets.len())
    }

    /// Where element `(i, j)` of an item is, if it is stored.
    fn place(&self, item: usize, i: usize, j: usize) -> Option<usize> {
        let is_stored = match self.form {
            Form::General => true,
            Form::Triangular(Diagonal::Unit) if i == j => false,
            _ => i == j || (i < j) == (self.triangle == Triangle::Upper),
        };
        if !is_stored
            || self.storage == Storage::Banded && (i > j + self.band.0 || j > i + self.band.1)
        {
            return None;
        }
        let (within, line, before) =
            if self.row_major { (j, i, self.band.0) } else { (i, j, self.band.1) };
        let place = match self.storage {
            Storage::Dense => line * self.ld + within,
            Storage::Banded => line * self.ld + before + within - line,
            Storage::Packed if self.row_major == (self.triangle == Triangle::Lower) => {
                line * (line + 1) / 2 + within
            }
            Storage::Packed => line * self.rows - line * (line + 1) / 2 + within,
            Storage::Strided(increment @ 0..) => i * increment.unsigned_abs(),
            Storage::Strided(increment) => (self.rows - 1 - i) * increment.unsigned_abs(),
        };
        Some(self.offset + self.batch.as_ref().map_or(0, |(offsets, _)| offsets[item]) + place)
    }

    /// The item, row, column and place of every stored element.
    fn places(&self) -> impl Iterator<Item = (usize, usize, usize, usize)> {
        let columns = (0..self.items()).flat_map(|item| (0..self.columns).map(move |j| (item, j)));
        columns.flat_map(move |(item, j)| {
            (0..self.rows).filter_map(move |i| Some((item, i, j, self.place(item, i, j)?)))
        })
    }

    fn layout(&self) -> Layout {
        if self.row_major != self.via_transpose { Layout::RowMajor } else { Layout::ColumnMajor }
    }

    fn passed<T>(&self, (a, b): (T, T)) -> (T, T) {
        if self.via_transpose { (b, a) } else { (a, b) }
    }

    fn finish<'a, E: Elements<'a>, S>(
        &'a self,
        matrix: MatrixOf<'a, E, General, S>,
    ) -> MatrixOf<'a, E, General, S> {
        let matrix = if self.via_transpose { matrix.t() } else { matrix };
        match &self.batch {
            None => matrix,
            Some((offsets, Some(stride))) => matrix.strided_batch(offsets.len(), *stride),
            Some((offsets, None)) => matrix.batch(offsets),
        }
    }

    pub fn dense<'a, E: Elements<'a>>(&'a self, elements: E) -> MatrixOf<'a, E> {
        let (rows, columns) = self.passed((self.rows, self.columns));
        self.finish(MatrixOf::<E>::new(elements, self.layout(), rows, columns, self.ld))
    }

    pub fn packed<'a, E: Elements<'a>>(&'a self, elements: E) -> MatrixOf<'a, E, General, Packed> {
        self.finish(MatrixOf::<E, _, _>::packed(elements, self.layout(), self.rows))
    }

    pub fn banded<'a, E: Elements<'a>>(&'a self, elements: E) -> MatrixOf<'a, E, General, Banded> {
        let (size, band) = (self.passed((self.rows, self.columns)), self.passed(self.band));
        self.finish(MatrixOf::<E, _, _>::banded(elements, self.layout(), size, band, self.ld))
    }

    pub fn vector<'a, E: Elements<'a>>(&'a self, elements: E) -> VectorOf<'a, E> {
        let Storage::Strided(increment) = self.storage else { unreachable!() };
        let vector = VectorOf::<E>::strided(elements, self.rows, increment);
        match &self.batch {
            None => vector,
            Some((offsets, Some(stride))) => vector.strided_batch(offsets.len(), *stride),
            Some((offsets, None)) => vector.batch(offsets),
        }
    }

    pub fn conjugate<'a, T: Entry, S>(
        &self,
        matrix: Matrix<'a, T, General, S>,
    ) -> Matrix<'a, T, General, S> {
        if self.conjugated { matrix.conjugate() } else { matrix }
    }
}

impl Operand {
    fn fill(&mut self, case: &mut Case, role: Role) {
        // Triangles stay well conditioned, so that their solutions stay in range.
        let is_triangular = matches!(self.shape.form, Form::Triangular(_));
        let off_diagonal = if is_triangular { (self.shape.rows as f64).powf(-0.5) } else { 1.0 };
        for (_, i, j, place) in self.shape.places() {
            let mut part = || case.shape.f64() * 2.0 - 1.0;
            let value = c64::new(part(), part());
            let value = match self.shape.form {
                _ if matches!(role, Role::Ignored | Role::Overwritten) => NAN,
                Form::Hermitian if i == j => c64::new(value.re, f64::NAN),
                Form::Triangular(_) if i == j => value + value.re.signum(),
                _ => value * off_diagonal,
            };
            self.memory[place] = round(case.kind, value);
        }
    }

    /// Element `(i, j)` of the matrix that it stands for.
    pub fn at(&self, item: usize, i: usize, j: usize) -> c64 {
        let stored = |i, j| self.shape.place(item, i, j).map(|place| self.memory[place]);
        let value = match (self.shape.form, stored(i, j)) {
            (Form::Hermitian, Some(value)) if i == j => value.re.into(),
            (_, Some(value)) => value,
            (Form::Triangular(_), None) if i == j => c64::ONE,
            (Form::Symmetric, None) => stored(j, i).unwrap_or_default(),
            (Form::Hermitian, None) => stored(j, i).unwrap_or_default().conj(),
            _ => c64::ZERO,
        };
        if self.shape.conjugated { value.conj() } else { value }
    }

    /// Changes every stored element, given its item, row, column and value.
    pub fn change(&mut self, case: &Case, new: impl Fn(usize, usize, usize, c64) -> c64) {
        for (item, i, j, place) in self.shape.places() {
            self.memory[place] = round(case.kind, new(item, i, j, self.memory[place]));
        }
    }

    /// What it has become on the device, where only its own places may have changed.
    pub fn after<T: Entry>(&self, uploaded: &Uploaded<T>) -> Self {
        let mut after = self.clone();
        after.download(uploaded);
        after
    }

    pub fn upload<T: Entry>(&self, case: &Case) -> Uploaded<T> {
        let values: Vec<T> = self.memory.iter().map(|&value| T::from_c64(value)).collect();
        Uploaded { buffer: case.blas.device().upload(&values).unwrap(), offset: self.shape.offset }
    }

    /// Takes the values from the device, checks that only its own places changed, and gives the
    /// operand as it was.
    fn download<T: Entry>(&mut self, uploaded: &Uploaded<T>) -> Vec<c64> {
        self.replace(uploaded.buffer.to_vec().unwrap().into_iter().map(T::to_c64).collect())
    }

    fn replace(&mut self, values: Vec<c64>) -> Vec<c64> {
        let mut others = values.clone();
        self.shape.places().for_each(|(.., place)| others[place] = self.memory[place]);
        let stray = others.iter().zip(&self.memory).position(|(a, b)| !is_same(*a, *b));
        assert_eq!(stray, None, "an element outside the result was written");
        std::mem::replace(&mut self.memory, values)
    }

    /// Compares the result on the device with `expected`, whose sums have about `depth` terms.
    pub fn verify<T: Entry>(
        &mut self,
        case: &Case,
        uploaded: &Uploaded<T>,
        depth: usize,
        expected: &dyn Fn(&Self, usize, usize, usize) -> Sum,
    ) {
        let old = self.download(uploaded);
        let new = std::mem::replace(&mut self.memory, old);
        self.for_sample(depth, &|item, i, j, place| {
            let (mut sum, actual) = (expected(self, item, i, j), new[place]);
            if self.shape.form == Form::Hermitian && i == j {
                assert_eq!(actual.im, 0.0, "the diagonal at {i} is not real");
                sum = sum.with_value(sum.value().re.into());
            }
            assert!(
                sum.admits(case.kind, actual),
                "item {item} ({i}, {j}) is {actual}, not {}",
                sum.value()
            );
        });
        assert!(
            self.shape.places().all(|(.., place)| new[place].is_finite()),
            "a result is not finite"
        );
    }

    /// Checks that nothing at all was written.
    pub fn verify_unchanged<T: Entry>(&mut self, uploaded: &Uploaded<T>) {
        let old = self.download(uploaded);
        assert!(old.iter().zip(&self.memory).all(|(a, b)| is_same(*a, *b)), "the operand changed");
    }

    /// Visits all its elements or, where that would take long, evenly spread ones and the last.
    pub fn for_sample(&self, depth: usize, visit: &dyn Fn(usize, usize, usize, usize)) {
        let count = self.shape.items() * self.shape.rows * self.shape.columns;
        let step = (count * depth / 100_000).min(count / 300) | 1;
        let sample = self.shape.places().step_by(step).chain(self.shape.places().last());
        sample.for_each(|(item, i, j, place)| visit(item, i, j, place));
    }

    /// Checks that the device holds the solution of a system whose right-hand sides were `alpha`
    /// times this operand. `product` multiplies the system's matrix with a solution.
    pub fn verify_solution<T: Entry>(
        &mut self,
        case: &Case,
        uploaded: &Uploaded<T>,
        alpha: c64,
        product: &dyn Fn(&Self, usize, usize, usize) -> Sum,
    ) {
        let sides = self.download(uploaded);
        self.for_sample(self.shape.rows.max(self.shape.columns), &|item, i, j, place| {
            let residual = product(self, item, i, j).plus(-alpha, sides[place]);
            assert!(
                residual.admits(case.kind, c64::ZERO),
                "item {item} ({i}, {j}) has residual {residual:?}"
            );
        });
        assert!(
            self.shape.places().all(|(.., place)| self.memory[place].is_finite()),
            "a result is not finite"
        );
    }
}

fn is_same(a: c64, b: c64) -> bool {
    [(a.re, b.re), (a.im, b.im)].iter().all(|(a, b)| a == b || a.is_nan() && b.is_nan())
}

pub struct Uploaded<T> {
    buffer: Buffer<T>,
    offset: usize,
}

impl<T: Entry> Uploaded<T> {
    pub fn view(&self) -> View<'_, T> {
        self.buffer.slice(self.offset..).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.slice_mut(self.offset..).unwrap()
    }
}
