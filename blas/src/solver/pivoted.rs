//! LU with partial pivoting, by halves of the columns.

use super::kernels::factor_panel;
use super::{Failure, Pivots, Solver, lower, words_from};
use crate::Result;
use crate::gpu::cluster_panel::{ClusterPanel, WIDEST};
use crate::primitive::{Diagonal, Memory, Operand, Step};

/// The most columns that are split off at once. The wider they are, the more of the work is in
/// triangular solves, which are slower than products.
const WIDEST_SPLIT: usize = 2048;

struct Elimination<'a> {
    solver: Solver<'a>,
    pivots: Pivots<'a>,
    status: Memory<'a>,
    /// The most columns that are worked on as one panel, which is stored by columns.
    panel: usize,
    /// Room for the panels of a matrix that is stored by rows.
    turned: Option<Memory<'a>>,
}

impl Solver<'_> {
    /// Factors `a`, and leaves in `pivots` the row that each row was exchanged with.
    pub(crate) fn factor_pivoted(&self, a: Operand, pivots: Memory) -> Result<Option<Failure>> {
        if let Some(a) = self.tiny(&a) {
            // SAFETY: the matrix and its pivots were checked, and are exclusive.
            let column = unsafe { a.factor_pivoted(pivots) };
            return Ok(column.map(|column| Failure { item: 0, column }));
        }
        let order = a.rows.min(a.columns);
        let panel = if self.is_host() { 64 } else { WIDEST };
        let bytes = a.rows * order.min(panel) * self.batch * self.kind.size();
        let mut turned = a.transposed.then(|| self.room::<u8>(bytes)).transpose()?;
        let turned = turned.as_mut().map(|it| Memory::new(it.view_mut()));
        let pivots = Pivots { memory: pivots, each: order };
        self.watched(|status| {
            let elimination = Elimination { solver: *self, pivots, status, panel, turned };
            elimination.factor(a.block(0, 0, a.rows, order), 0)?;
            elimination.apply_left_part(a, 0, order)
        })
    }
}

impl Elimination<'_> {
    /// Factors `a`, which is no wider than tall and starts at row and column `origin`.
    fn factor(&self, a: Operand, origin: usize) -> Result<()> {
        let solver = &self.solver;
        if a.columns <= self.panel {
            if let Some(memory) = self.turned.filter(|_| a.transposed) {
                let mut turned = Operand::dense(memory, a.rows, a.columns, a.rows);
                turned.step = Step::Stride(a.rows * a.columns);
                solver.copy(a, turned)?;
                self.factor(turned, origin)?;
                return solver.copy(turned, a);
            }
            let gpu = solver.engine.gpu().filter(|_| solver.batch == 1 && !a.step.is_table());
            if let Some(kernel) = gpu.and_then(|gpu| ClusterPanel::new(gpu, solver.kind, a.rows)) {
                return self.factor_in_cluster(&kernel, a, origin);
            }
        }
        let narrowest = if a.rows <= 32 { 32 } else { 8 };
        if a.columns <= narrowest {
            return self.factor_in_group(a, origin);
        }
        let grain = if a.columns > self.panel { self.panel } else { narrowest };
        let left = a.columns.div_ceil(2).next_multiple_of(grain).min(WIDEST_SPLIT);
        self.factor(a.block(0, 0, a.rows, left), origin)?;
        self.apply_left_part(a, origin, left)?;
        let rest = a.block(left, left, a.rows - left, a.columns - left);
        self.factor(rest, origin + left)?;
        let multipliers = a.block(left, 0, rest.rows, left);
        solver.exchange_rows(multipliers, self.pivots, origin + left..origin + a.columns, false)
    }

    /// Applies the first `left` columns, which are factored, to the others.
    fn apply_left_part(&self, a: Operand, origin: usize, left: usize) -> Result<()> {
        if left == a.columns {
            return Ok(());
        }
        let right = a.block(0, left, a.rows, a.columns - left);
        self.solver.exchange_rows(right, self.pivots, origin..origin + left, false)?;
        let triangle = lower(a.block(0, 0, left, left), Diagonal::Unit);
        self.solver.solve_triangle(triangle, right.block(0, 0, left, right.columns))?;
        self.update(a, left)
    }

    /// Subtracts what the first `done` rows and columns, which are finished, give to the rest.
    fn update(&self, a: Operand, done: usize) -> Result<()> {
        let rest = a.block(done, done, a.rows - done, a.columns - done);
        let multipliers = a.block(done, 0, rest.rows, done);
        self.solver.subtract_product(multipliers, a.block(0, done, done, rest.columns), rest)
    }

    fn factor_in_cluster(&self, kernel: &ClusterPanel, a: Operand, origin: usize) -> Result<()> {
        for first in (0..a.columns).step_by(kernel.width()) {
            let width = kernel.width().min(a.columns - first);
            let rows = a.block(first, 0, a.rows - first, a.columns);
            let outputs = [self.pivots.memory, self.status];
            kernel.launch(&rows, first..first + width, origin + first, outputs)?;
            self.update(rows.block(0, first, rows.rows, a.columns - first), width)?;
        }
        Ok(())
    }

    fn factor_in_group(&self, a: Operand, origin: usize) -> Result<()> {
        let Solver { queue, kind, .. } = self.solver;
        let Pivots { memory, each } = self.pivots;
        let is_tall = a.rows > 64 && !self.solver.is_host();
        self.solver.for_each_run(&a, 1, |run| {
            with_number!(kind, [T; P] => {
                let launch = |is_large: bool| {
                    let launch = if is_large {
                        factor_panel::launch::<T, P, 256>
                    } else {
                        factor_panel::launch::<T, P, 32>
                    };
                    let a = run.elements::<[T; P]>()?;
                    let pivots = words_from(memory, run.first_item * each)?;
                    let failures = words_from(self.status, run.first_item)?;
                    let [origin, each] = [origin, each].map(|it| it as u32);
                    // SAFETY: each group has a checked panel, its pivots and its failure to itself.
                    unsafe { launch(queue, run.items, a, pivots, failures, run.shape, origin, each) }
                };
                // A device may refuse the larger group, and has then run nothing.
                if is_tall { launch(true).or_else(|_| launch(false)) } else { launch(false) }
            })
        })
    }
}
