//! The eliminations that exchange no rows: LU without pivoting, and Cholesky's.
//!
//! Both go by halves of a band, which is some columns from the diagonal down and, in LU, the same
//! rows from the diagonal on.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::kernels::{BLOCK, BORDER, CORNER, factor_block, factor_border};
use super::{Failure, Solver, half, lower, note_failure, upper, words_from};
use crate::Result;
use crate::gpu::solver::TileBand;
use crate::primitive::{Diagonal, Memory, Operand, Step, Structure, Triangle};

/// The columns that LU applies to the whole matrix before any others. In a smooth matrix they take
/// away most of each element, and a long sum that began with them would round at their size.
const LEADING: usize = 16;
/// On a GPU a remainder of up to this order is updated whole after each step, in fewer launches.
const SMALL_REMAINDER: usize = 1536;
/// The widest update of Cholesky's factorisation that is one product on a GPU.
const MOST_JOINED: usize = 512;
/// The largest order that the CPU factors faster one element at a time.
const TINY: usize = 12;

struct Elimination<'a> {
    solver: Solver<'a>,
    a: Operand<'a>,
    is_hermitian: bool,
    status: Memory<'a>,
    /// The kernel that takes many corners and their borders in one launch.
    tiles: Option<TileBand<'a>>,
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
        if let Some(a) = self.tiny(&a, TINY).filter(|_| is_hermitian) {
            // SAFETY: the matrix was checked, and is exclusive.
            let column = unsafe { a.factor_cholesky() };
            return Ok(column.map(|column| Failure { item: 0, column }));
        }
        let order = a.rows.min(a.columns);
        let gpu = self.engine.gpu().filter(|_| self.batch == 1);
        let tiles = gpu.and_then(|gpu| TileBand::new(gpu, self.kind, is_hermitian));
        let is_fused = gpu.is_some() && tiles.is_none();
        let bytes = order * CORNER as usize * self.kind.size();
        let mut room = is_fused.then(|| self.room::<u8>(bytes)).transpose()?;
        let room = room.as_mut().map(|it| Memory::new(it.view_mut()));
        let blocks = self.cpu().and_then(|cpu| Some((cpu, cpu.block_width(order)?)));
        self.watched(|status| {
            if let Some((cpu, width)) = blocks.filter(|_| is_hermitian) {
                return cpu.look_ahead(order.div_ceil(width), |engine, step, block| {
                    let elimination = Elimination::new(Solver { engine, ..*self }, a, status);
                    let [earlier, band] =
                        [step, block].map(|it| it * width..order.min((it + 1) * width));
                    if step == block {
                        elimination.finish(band)
                    } else {
                        elimination.apply(earlier, band)
                    }
                });
            }
            let elimination = Elimination {
                tiles,
                corners: Cell::new(room),
                ..Elimination::new(*self, a, status)
            };
            elimination.finish(0..order)?;
            room.map_or(Ok(()), |corners| elimination.put_back(corners))
        })
    }
}

impl<'a> Elimination<'a> {
    fn new(solver: Solver<'a>, a: Operand<'a>, status: Memory<'a>) -> Self {
        let is_hermitian = a.structure != Structure::General;
        let (corners, set_aside) = Default::default();
        Self { solver, a, is_hermitian, status, tiles: None, corners, set_aside }
    }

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
        let tiles = self.tiles.filter(|it| it.takes(&rest, band.len()));
        let first = match band.start {
            0 if !self.is_hermitian && band.len() > BLOCK as usize => LEADING,
            _ if tiles.is_some() => band.len(),
            _ if self.tiles.is_some() => band.len().div_ceil(2).next_multiple_of(256),
            _ if is_small => step,
            _ => band.len().div_ceil(2).next_multiple_of(step),
        };
        if first < band.len() {
            let middle = band.start + first;
            self.finish(band.start..middle)?;
            self.apply(band.start..middle, middle..band.end)?;
            return self.finish(middle..band.end);
        }
        if let Some(tiles) = self.tiles {
            return tiles.finish(&rest, band.len(), band.start, self.status);
        }
        let Some(corners) = corners else { return self.finish_in_parts(band) };
        // A device may refuse that kernel's group, and has then run nothing.
        self.finish_at_once(band.clone(), corners).or_else(|error| {
            tracing::debug!(%error, "factoring with smaller groups");
            self.corners.set(None);
            self.finish(band)
        })
    }

    /// Applies a finished band to a later one.
    fn apply(&self, done: Range<usize>, next: Range<usize>) -> Result<()> {
        let (solver, a) = (&self.solver, self.a);
        let part = |rows: Range<usize>, columns: &Range<usize>| {
            a.block(rows.start, columns.start, rows.len(), columns.len())
        };
        let near = part(next.clone(), &done);
        if self.is_hermitian {
            let structure =
                if solver.kind.is_complex() { Structure::Hermitian } else { Structure::Symmetric };
            // A GPU's product takes a triangle with rows under it, which saves a launch.
            let is_apart = solver.is_host() || next.len() > MOST_JOINED;
            let split = if is_apart { next.end } else { a.rows };
            let top = half(part(next.start..split, &next), Triangle::Lower, structure);
            solver.subtract_product(part(next.start..split, &done), solver.adjoint(near), top)?;
            let below = part(split..a.rows, &next);
            return solver.subtract_product(
                part(split..a.rows, &done),
                solver.adjoint(near),
                below,
            );
        }
        let [multipliers, columns] = [&done, &next].map(|it| part(next.start..a.rows, it));
        solver.subtract_product(multipliers, part(done.clone(), &next), columns)?;
        let beyond = next.end..a.columns;
        solver.subtract_product(near, part(done, &beyond), part(next, &beyond))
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

    fn factor_corner(&self, corner: Operand, origin: usize) -> Result<()> {
        let solver = &self.solver;
        if let Some(cpu) = solver.cpu().filter(|_| self.is_hermitian) {
            // SAFETY: the corner was checked, and is exclusive.
            let failed = unsafe { cpu.factor_corner(solver.kind, &corner) };
            failed.inspect(|column| note_failure(self.status, origin + column));
            return Ok(());
        }
        solver.for_each_run(&corner, 1, |run| {
            let failures = words_from(self.status, run.first_item)?;
            let (origin, hermitian) = (origin as u32, u32::from(self.is_hermitian));
            with_number!(solver.kind, [T; P] => {
                let (launch, a) = (factor_block::launch::<T, P>, run.elements::<[T; P]>()?);
                // SAFETY: each group has a checked block of at most `BLOCK` rows, and its failure.
                unsafe { launch(solver.queue, run.items, a, failures, run.shape, origin, hermitian) }
            })
        })
    }

    fn finish_in_parts(&self, band: Range<usize>) -> Result<()> {
        let solver = &self.solver;
        let order = band.len();
        let rest = self.from(band.start);
        let corner = rest.block(0, 0, order, order);
        self.factor_corner(corner, band.start)?;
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
