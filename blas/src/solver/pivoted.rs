//! LU with partial pivoting, by halves of the columns.

use super::kernels::factor_panel;
use super::{Failure, Pivots, Solver, lower, note_failure, words_from};
use crate::cpu::Cpu;
use crate::primitive::{Diagonal, Memory, Operand, Product, Step};
use crate::{Result, c64, decompose};

/// The most columns that are split off at once. The wider they are, the more of the work is in
/// triangular solves, which are slower than products.
pub(super) const WIDEST_SPLIT: usize = 2048;
/// The longest side that the CPU factors faster one element at a time.
const TINY: usize = 18;

#[derive(Clone, Copy)]
pub(super) struct Elimination<'a> {
    pub(super) solver: Solver<'a>,
    pub(super) pivots: Pivots<'a>,
    pub(super) status: Memory<'a>,
    /// The most columns that are worked on as one panel, which is stored by columns.
    panel: usize,
    /// Room for the panels of a matrix that is stored by rows.
    turned: Option<Memory<'a>>,
}

impl Solver<'_> {
    /// Factors `a`, and leaves in `pivots` the row that each row was exchanged with.
    pub(crate) fn factor_pivoted(&self, a: Operand, pivots: Memory) -> Result<Option<Failure>> {
        if let Some(a) = self.tiny(&a, TINY) {
            // SAFETY: the matrix and its pivots were checked, and are exclusive.
            let column = unsafe { a.factor_pivoted(pivots) };
            return Ok(column.map(|column| Failure { item: 0, column }));
        }
        let order = a.rows.min(a.columns);
        let panel = if self.is_host() { 64 } else { 256 };
        let bytes = a.rows * order.min(panel) * self.batch * self.kind.size();
        let mut turned = a.transposed.then(|| self.room::<u8>(bytes)).transpose()?;
        let turned = turned.as_mut().map(|it| Memory::new(it.view_mut()));
        let pivots = Pivots { memory: pivots, each: order };
        self.watched(|status| {
            let elimination = Elimination { solver: *self, pivots, status, panel, turned };
            let square = a.block(0, 0, a.rows, order);
            match self.cpu().and_then(|cpu| Some((cpu, cpu.block_width(order)?))) {
                Some((cpu, width)) => elimination.factor_looking_ahead(cpu, square, width)?,
                None => elimination.factor(square, 0)?,
            }
            elimination.apply_left_part(a, 0, order)
        })
    }

    /// Applies a factored panel to other columns of the same rows, which have been exchanged.
    pub(super) fn apply_panel(&self, panel: Operand, others: Operand) -> Result<()> {
        let width = panel.columns;
        let top = others.block(0, 0, width, others.columns);
        self.solve_triangle(lower(panel.block(0, 0, width, width), Diagonal::Unit), top)?;
        let rest = others.block(width, 0, others.rows - width, others.columns);
        let multipliers = panel.block(width, 0, rest.rows, width);
        let update = Product::new(self.kind, -c64::ONE, multipliers, top, c64::ONE, rest);
        decompose::product(self.engine, &Product { batch: self.batch, cancels: true, ..update })
    }
}

impl Elimination<'_> {
    /// Factors `a`, which is no wider than tall and starts at row and column `origin`.
    fn factor(&self, a: Operand, origin: usize) -> Result<()> {
        let solver = &self.solver;
        if self.cluster_kernel(&a).is_some() {
            return self.factor_in_panels(a, origin, 0..a.columns);
        }
        if let Some(memory) = self.turned.filter(|_| a.transposed && a.columns <= self.panel) {
            let mut turned = Operand::dense(memory, a.rows, a.columns, a.rows);
            turned.step = Step::Stride(a.rows * a.columns);
            solver.copy(a, turned)?;
            self.factor(turned, origin)?;
            return solver.copy(turned, a);
        }
        let narrowest = match solver.cpu() {
            Some(_) => 16,
            None if a.rows <= 32 => 32,
            None => 8,
        };
        if a.columns <= narrowest {
            let Some(cpu) = solver.cpu() else { return self.factor_in_group(a, origin) };
            // SAFETY: the panel and its pivots were checked, and are exclusive.
            let failed = unsafe { cpu.factor_panel(solver.kind, &a, self.pivots.memory, origin) };
            failed.inspect(|column| note_failure(self.status, origin + column));
            return Ok(());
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

    /// Factors a whole matrix that is no wider than tall, in blocks of `width` columns.
    fn factor_looking_ahead(&self, cpu: &Cpu, a: Operand, width: usize) -> Result<()> {
        let part = |top: usize, block: usize| {
            a.block(top, block * width, a.rows - top, width.min(a.columns - block * width))
        };
        let blocks = a.columns.div_ceil(width);
        cpu.look_ahead(blocks, |engine, step, block| {
            let solver = Solver { engine, ..self.solver };
            let top = step * width;
            if step == block {
                return Elimination { solver, ..*self }.factor(part(top, block), top);
            }
            solver.exchange_rows(part(top, block), self.pivots, top..top + width, false)?;
            solver.apply_panel(part(top, step), part(top, block))
        })?;
        // The later exchanges wait until no step reads a block's multipliers.
        cpu.for_each_part(blocks - 1, usize::MAX, |alone, block| {
            let (rows, pivots) = ((block + 1) * width..a.columns, self.pivots.memory);
            // SAFETY: each thread has its own checked columns.
            unsafe {
                alone.exchange_rows(self.solver.kind, &part(rows.start, block), pivots, rows, false)
            };
        });
        Ok(())
    }

    /// Applies the first `left` columns, which are factored, to the others.
    fn apply_left_part(&self, a: Operand, origin: usize, left: usize) -> Result<()> {
        if left == a.columns {
            return Ok(());
        }
        let right = a.block(0, left, a.rows, a.columns - left);
        self.solver.exchange_rows(right, self.pivots, origin..origin + left, false)?;
        self.solver.apply_panel(a.block(0, 0, a.rows, left), right)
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
