//! Hands each primitive to its kernels, with any batch offsets on the device.

use xpu_core::{Buffer, View};

use super::{Gpu, level1, level2, level3};
use crate::primitive::{
    Engine, Map, MatrixVector, Memory, Mixed, Operand, Product, RankUpdate, Reduce, Rotation, Step,
    Strided, Transfer, Triangular, VectorSolve,
};
use crate::{Result, decompose};

/// The steps of `N` operands, with the caller's tables uploaded. Only a product's kernels take a
/// batch on two levels; for the others that becomes a table too.
struct Tables<const N: usize>([Option<Buffer<u64>>; N]);

impl<const N: usize> Tables<N> {
    fn upload(gpu: &Gpu, batch: usize, steps: [Step; N]) -> Result<Self> {
        let mut tables = [const { None }; N];
        for (table, step) in tables.iter_mut().zip(steps) {
            let offsets: Vec<u64> = match (step, step.listed()) {
                (Step::Nested { .. }, _) => (0..batch).map(|item| step.of(item) as u64).collect(),
                (_, Some(listed)) if !gpu.is_dry_run() => {
                    listed.iter().map(|&it| it as u64).collect()
                }
                _ => continue,
            };
            *table = Some(gpu.upload(&offsets)?);
        }
        Ok(Self(tables))
    }

    fn step<'s>(&'s self, index: usize, step: Step<'s>) -> Step<'s> {
        self.0[index].as_ref().map_or(step, |table| Step::Table(Memory::new(table)))
    }

    fn matrix<'s>(&'s self, index: usize, operand: &Operand<'s>) -> Operand<'s> {
        Operand { step: self.step(index, operand.step), ..*operand }
    }

    fn vector<'s>(&'s self, index: usize, vector: &Strided<'s>) -> Strided<'s> {
        Strided { step: self.step(index, vector.step), ..*vector }
    }
}

impl Tables<3> {
    fn of_product(gpu: &Gpu, Product { a, b, c, batch, .. }: &Product) -> Result<Self> {
        let listed = |step| if let Step::Table(_) = step { step } else { Step::Stride(0) };
        Self::upload(gpu, *batch, [a.step, b.step, c.step].map(listed))
    }

    fn product<'s>(&'s self, problem: &Product<'s>) -> Product<'s> {
        let Product { a, b, c, .. } = problem;
        Product { a: self.matrix(0, a), b: self.matrix(1, b), c: self.matrix(2, c), ..*problem }
    }
}

impl Gpu {
    fn upload(&self, offsets: &[u64]) -> Result<Buffer<u64>> {
        let device = self.queue().device();
        // A sequence cannot hold a copy from the host, but keeps a buffer that is made for it.
        if self.queue().is_recording() {
            return Ok(device.upload(offsets)?);
        }
        // SAFETY: the copy fills it.
        let mut table = unsafe { device.uninitialized(offsets.len()) }?;
        self.queue().copy(offsets, &mut table)?;
        Ok(table)
    }

    fn with_tables(
        &self,
        problem: &Triangular,
        run: impl FnOnce(&Self, &Triangular) -> Result<()>,
    ) -> Result<()> {
        let tables = Tables::upload(self, problem.batch, [problem.a.step, problem.b.step])?;
        run(
            self,
            &Triangular {
                a: tables.matrix(0, &problem.a),
                b: tables.matrix(1, &problem.b),
                ..*problem
            },
        )
    }
}

impl Engine for Gpu {
    fn map(&self, problem: &Map) -> Result<()> {
        let tables = Tables::upload(self, problem.batch, [problem.x.step, problem.y.step])?;
        let (x, y) = (&tables.vector(0, problem.x), &tables.vector(1, problem.y));
        level1::map(self, &Map { x, y, ..*problem })
    }

    fn reduce(&self, problem: &Reduce) -> Result<()> {
        let result = problem.result.view();
        if result.device().is_some() || self.is_dry_run() {
            return level1::reduce(self, problem);
        }
        let scratch = self.scratch(result.len())?;
        let on_device: View<u8> = scratch.memory().view().slice(..result.len())?;
        level1::reduce(self, &Reduce { result: Memory::new(on_device), ..*problem })?;
        Ok(self.queue().copy(on_device, problem.result.view_mut())?)
    }

    fn rotation(&self, problem: &Rotation) -> Result<()> {
        level1::rotation(self, problem)
    }

    fn matrix_vector(&self, problem: &MatrixVector) -> Result<()> {
        if let Some(product) = level3::as_product(self, problem) {
            return self.product(&product);
        }
        let tables =
            Tables::upload(self, problem.batch, [problem.a.step, problem.x.step, problem.y.step])?;
        let (x, y) = (&tables.vector(1, problem.x), &tables.vector(2, problem.y));
        level2::matrix_vector(
            self,
            &MatrixVector { a: &tables.matrix(0, problem.a), x, y, ..*problem },
        )
    }

    fn rank_update(&self, problem: &RankUpdate) -> Result<()> {
        level2::rank_update(self, problem)
    }

    fn vector_solve(&self, problem: &VectorSolve) -> Result<()> {
        level2::vector_solve(self, problem)
    }

    fn transfer(&self, problem: &Transfer) -> Result<()> {
        let tables = Tables::upload(
            self,
            problem.batch,
            [problem.from.map_or(Step::Stride(0), |it| it.step), problem.to.step],
        )?;
        let from = problem.from.map(|from| tables.matrix(0, &from));
        self.run_transfer(&Transfer { from, to: tables.matrix(1, &problem.to), ..*problem })
    }

    fn product(&self, problem: &Product) -> Result<()> {
        level3::product(self, &Tables::of_product(self, problem)?.product(problem))
    }

    fn mixed(&self, problem: &Mixed) -> Result<()> {
        let tables = Tables::of_product(self, &problem.product)?;
        level3::mixed(self, &Mixed { product: tables.product(&problem.product), ..*problem })
    }

    fn triangular_product(&self, problem: &Triangular) -> Result<()> {
        self.with_tables(problem, level3::triangular_product)
    }

    fn solve_order(&self, problem: &Triangular) -> usize {
        level3::solve_order(self, problem)
    }

    fn solve_block(&self, problem: &Triangular) -> Result<()> {
        level3::solve_block(self, problem)
    }

    fn solve(&self, problem: &Triangular) -> Result<()> {
        self.with_tables(problem, decompose::solve)
    }

    fn gpu(&self) -> Option<&Gpu> {
        Some(self)
    }
}
