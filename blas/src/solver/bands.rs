//! The eliminations that exchange no rows: LU without pivoting, and Cholesky's.
//!
//! Both go by halves of a band, which is some columns from the diagonal down and, in LU, the same
//! rows from the diagonal on.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::kernels::{BLOCK, BORDER, CORNER, factor_block, factor_border};
use super::{Failure, Solver, half, lower, upper, words_from};
use crate::Result;
use crate::primitive::{Diagonal, Memory, Operand, Step, Structure, Triangle};

/// The columns that LU applies to the whole matrix before any others. In a smooth matrix they take
/// away most of each element, and a long sum that began with them would round at their size.
const LEADING: usize = 16;
/// On a GPU a remainder of up to this order is updated whole after each step, in fewer launches.
const SMALL_REMAINDER: usize = 1536;

/// The widest update of Cholesky's factorisation that is one product on a GPU.
const MOST_JOINED: usize = 512;

struct Elimination<'a> {
    solver: Solver<'a>,
    a: Operand<'a>,
    is_hermitian: bool,
    status: Memory<'a>,
    /// While one launch takes a corner together with its borders: where it leaves the corner.
    corners: Cell<Option<Memory<'a>>>,
    /// The bands whose corners are there, each from `CORNER` times its start on.
    set_aside: RefCell<Vec<Range<usize>>>,
}

impl Solver<'_> {
    /// Factors a general `a` into L and U, or the stored triangle of any other into Cholesky's factor.
    pub(crate) fn factor_unpivoted(&self, a: Operand) -> Result<Option<Failure>> {
        let is_hermitian = a.structure != Structure::General;
        // The transpose of an upper factor is the lower factor of the transpose.
        let a = if a.triangle() == Some(Triangle::Upper) { a.transpose() } else { a };
        if let Some(a) = self.tiny(&a).filter(|_| is_hermitian) {
            // SAFETY: the matrix was checked, and is exclusive.
            let column = unsafe { a.factor_cholesky() };
            return Ok(column.map(|column| Failure { item: 0, column }));
        }
        let order = a.rows.min(a.columns);
        let is_fused = !self.is_host() && self.batch == 1;
        let bytes = order * CORNER as usize * self.kind.size();
        let mut room = is_fused.then(|| self.room::<u8>(bytes)).transpose()?;
        let room = room.as_mut().map(|it| Memory::new(it.view_mut()));
        self.watched(|status| {
            let elimination = Elimination {
                solver: *self,
                a,
                is_hermitian,
                status,
                corners: Cell::new(room),
                set_aside: RefCell::default(),
            };
            elimination.finish(0..order)?;
            room.map_or(Ok(()), |corners| elimination.put_back(corners))
        })
    }
}

impl Elimination<'_> {
    /// The matrix from row and column `start` on.
    fn from(&self, start: usize) -> Operand<'_> {
        self.a.block(start, start, self.a.rows - start, self.a.columns - start)
    }

    /// Finishes a band to which all the earlier ones have been applied.
    fn finish(&self, band: Range<usize>) -> Result<()> {
        let corners = self.corners.get();
        let step = if corners.is_some() { CORNER } else { BLOCK } as usize;
        let rest = self.from(band.start);
        let is_small = rest.rows.max(rest.columns) <= SMALL_REMAINDER && corners.is_some();
        let first = match band.start {
            0 if !self.is_hermitian && band.len() > BLOCK as usize => LEADING,
            _ if is_small => step,
            _ => band.len().div_ceil(2).next_multiple_of(step),
        };
        if first < band.len() {
            self.finish(band.start..band.start + first)?;
            self.apply(rest, first, band.len() - first)?;
            return self.finish(band.start + first..band.end);
        }
        let Some(corners) = corners else { return self.finish_in_parts(band) };
        // A device may refuse that kernel's group, and has then run nothing.
        self.finish_at_once(band.clone(), corners).or_else(|error| {
            tracing::debug!(%error, "factoring with smaller groups");
            self.corners.set(None);
            self.finish(band)
        })
    }

    /// Applies the first `done` rows and columns of `a` to the `next` that follow them.
    fn apply(&self, a: Operand, done: usize, next: usize) -> Result<()> {
        let solver = &self.solver;
        let end = done + next;
        let near = a.block(done, 0, next, done);
        if self.is_hermitian {
            let structure =
                if solver.kind.is_complex() { Structure::Hermitian } else { Structure::Symmetric };
            // A GPU's product takes a triangle with rows under it, which saves a launch.
            let split = if solver.is_host() || next > MOST_JOINED { end } else { a.rows };
            let top = half(a.block(done, done, split - done, next), Triangle::Lower, structure);
            solver.subtract_product(a.block(done, 0, top.rows, done), solver.adjoint(near), top)?;
            let below = a.block(split, done, a.rows - split, next);
            let far = a.block(split, 0, below.rows, done);
            return solver.subtract_product(far, solver.adjoint(near), below);
        }
        let columns = a.block(done, done, a.rows - done, next);
        let multipliers = a.block(done, 0, columns.rows, done);
        solver.subtract_product(multipliers, a.block(0, done, done, next), columns)?;
        let rows = a.block(done, end, next, a.columns - end);
        solver.subtract_product(near, a.block(0, end, done, rows.columns), rows)
    }

    fn finish_at_once(&self, band: Range<usize>, corners: Memory) -> Result<()> {
        let Solver { queue, kind, .. } = self.solver;
        let rest = self.from(band.start);
        let groups = (rest.rows.max(rest.columns) - band.len()).div_ceil(BORDER as usize).max(1);
        let [origin, order] = [band.start, band.len()].map(|it| it as u32);
        let corner = corners.skip(band.start * CORNER as usize * kind.size())?;
        self.solver.for_each_run(&rest, groups, |run| {
            let failure = words_from(self.status, 0)?;
            with_number!(kind, [T; P] => {
                let launch = if self.is_hermitian {
                    factor_border::launch::<T, P, true>
                } else {
                    factor_border::launch::<T, P, false>
                };
                let (a, corner) = (run.elements::<[T; P]>()?, corner.view_mut().cast::<[T; P]>()?);
                // SAFETY: the matrix is checked and the corner has room. Groups write only their
                // own borders, and the first one the corner.
                unsafe { launch(queue, groups, a, corner, failure, run.shape, origin, order) }
            })
        })?;
        self.set_aside.borrow_mut().push(band);
        Ok(())
    }

    /// Copies the corners into the matrix, in a batch for each run of one order.
    fn put_back(&self, corners: Memory) -> Result<()> {
        let pitch = CORNER as usize;
        for bands in self.set_aside.borrow().chunk_by(|one, next| one.len() == next.len()) {
            let (start, order) = (bands[0].start, bands[0].len());
            let mut from = Operand::dense(corners, order, order, pitch);
            from.transposed = self.a.transposed;
            from.offset = start * pitch;
            from.step = Step::Stride(order * pitch);
            let mut to = self.a.diagonal_block(start, order);
            to.offset += self.a.step.of(0);
            to.step = Step::Stride(order * (self.a.ld + 1));
            Solver { batch: bands.len(), ..self.solver }.copy(from, to)?;
        }
        Ok(())
    }

    fn finish_in_parts(&self, band: Range<usize>) -> Result<()> {
        let solver = &self.solver;
        let order = band.len();
        let rest = self.from(band.start);
        let corner = rest.block(0, 0, order, order);
        solver.for_each_run(&corner, 1, |run| {
            let failures = words_from(self.status, run.first_item)?;
            let (origin, hermitian) = (band.start as u32, u32::from(self.is_hermitian));
            with_number!(solver.kind, [T; P] => {
                let (launch, a) = (factor_block::launch::<T, P>, run.elements::<[T; P]>()?);
                // SAFETY: each group has a checked block of at most `BLOCK` rows, and its failure.
                unsafe { launch(solver.queue, run.items, a, failures, run.shape, origin, hermitian) }
            })
        })?;
        let below = rest.block(order, 0, rest.rows - order, order);
        if self.is_hermitian {
            let divisor = solver.adjoint(lower(corner, Diagonal::NonUnit));
            return solver.solve_triangle(divisor.transpose(), below.transpose());
        }
        solver.solve_triangle(upper(corner).transpose(), below.transpose())?;
        let beside = rest.block(0, order, order, rest.columns - order);
        solver.solve_triangle(lower(corner, Diagonal::Unit), beside)
    }
}
