//! A host device's engine behind its queue: a primitive runs at once, or joins the sequence that is
//! being recorded. A GPU's engine needs no such step, since its launches are recorded like any other.

use xpu_core::{Arg, Queue, View};

use crate::Result;
use crate::cpu::Cpu;
use crate::primitive::{
    Bias, Engine, Epilogue, Map, MatrixVector, Memory, Mixed, Operand, Product, RankUpdate, Reduce,
    Rotation, Step, Strided, Transfer, Triangular, VectorSolve,
};

pub(crate) struct Queued<E> {
    pub(crate) engine: E,
    pub(crate) queue: Queue,
}

/// Turns a primitive's borrowed operands into addresses, and collects what keeps those valid.
#[derive(Default)]
struct Keeper<'a> {
    buffers: Vec<Arg<'a>>,
    /// Copies of the caller's batch offsets.
    tables: Vec<Vec<usize>>,
}

const READ: bool = false;
const WRITTEN: bool = true;

impl<'a> Keeper<'a> {
    fn memory(&mut self, memory: Memory<'a>, is_written: bool) -> Memory<'static> {
        self.buffers.push(if is_written { memory.write() } else { memory.read() });
        let view = memory.view();
        let start = view.host_address().unwrap_or(std::ptr::dangling_mut());
        // SAFETY: only a replay uses the view, and it has this buffer with this access.
        Memory::new(unsafe { View::from_raw_parts(start, view.len()) })
    }

    fn step(&mut self, step: Step<'a>) -> Step<'static> {
        match step {
            Step::Stride(stride) => return Step::Stride(stride),
            Step::Nested { inner, strides } => return Step::Nested { inner, strides },
            Step::Table(_) => {}
        }
        let mut table = step.listed().unwrap_or_default().to_vec();
        // SAFETY: the recorded command owns the table, whose elements neither move nor change.
        let view = unsafe { View::from_raw_parts(table.as_mut_ptr(), table.len()) };
        self.tables.push(table);
        Step::Table(Memory::new(view))
    }

    fn vector(&mut self, vector: &Strided<'a>, is_written: bool) -> Strided<'static> {
        let &Strided { memory, offset, length, increment, step } = vector;
        let memory = self.memory(memory, is_written);
        Strided { memory, offset, length, increment, step: self.step(step) }
    }

    fn matrix(&mut self, matrix: &Operand<'a>, is_written: bool) -> Operand<'static> {
        let &Operand { offset, storage, structure, transposed, conjugated, .. } = matrix;
        let memory = self.memory(matrix.memory, is_written);
        let dense = Operand::dense(memory, matrix.rows, matrix.columns, matrix.ld);
        let step = self.step(matrix.step);
        Operand { offset, storage, structure, transposed, conjugated, step, ..dense }
    }

    fn epilogue(&mut self, Epilogue { bias, relu }: Epilogue<'a>) -> Epilogue<'static> {
        let bias = bias.map(|Bias { memory, offset, per_row }| Bias {
            memory: self.memory(memory, READ),
            offset,
            per_row,
        });
        Epilogue { bias, relu }
    }

    fn product(&mut self, problem: &Product<'a>) -> Product<'static> {
        let &Product { kind, alpha, a, b, beta, c, mirrored, cancels, epilogue, batch } = problem;
        let [a, b] = [a, b].map(|factor| self.matrix(&factor, READ));
        let c = self.matrix(&c, WRITTEN);
        let epilogue = self.epilogue(epilogue);
        Product { kind, alpha, a, b, beta, c, mirrored, cancels, epilogue, batch }
    }

    fn record<E: Engine + Clone + 'static>(
        self,
        queued: &Queued<E>,
        run: impl Fn(&E) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let Self { buffers, tables } = self;
        let engine = queued.engine.clone();
        Ok(queued.queue.host_work(&buffers, move || {
            let _kept = &tables;
            run(&engine).map_err(|error| match error {
                crate::Error::Device(error) => error,
                other => xpu_core::Error::Invalid(other.to_string()),
            })
        })?)
    }
}

/// The recording of each primitive.
impl<E: Engine + Clone + 'static> Queued<E> {
    fn record_map(&self, problem: &Map) -> Result<()> {
        let &Map { kind, mapping, alpha, beta, x, y, w, batch } = problem;
        let mut keep = Keeper::default();
        let [x, y, w] = [(x, mapping.writes_x()), (y, WRITTEN), (w, READ)]
            .map(|(vector, is_written)| keep.vector(vector, is_written));
        keep.record(self, move |engine| {
            engine.map(&Map { kind, mapping, alpha, beta, x: &x, y: &y, w: &w, batch })
        })
    }

    fn record_reduce(&self, problem: &Reduce) -> Result<()> {
        let &Reduce { kind, reduction, x, y, addend, result } = problem;
        let mut keep = Keeper::default();
        let [x, y] = [x, y].map(|vector| keep.vector(vector, READ));
        let result = keep.memory(result, WRITTEN);
        keep.record(self, move |engine| {
            engine.reduce(&Reduce { kind, reduction, x: &x, y: &y, addend, result })
        })
    }

    fn record_rotation(&self, problem: &Rotation) -> Result<()> {
        let &Rotation { kind, modified, operands } = problem;
        let mut keep = Keeper::default();
        let operands = std::array::from_fn(|at| keep.memory(operands[at], at + 1 < operands.len()));
        keep.record(self, move |engine| engine.rotation(&Rotation { kind, modified, operands }))
    }

    fn record_matrix_vector(&self, problem: &MatrixVector) -> Result<()> {
        let &MatrixVector { kind, alpha, a, x, beta, y, batch } = problem;
        let mut keep = Keeper::default();
        let a = keep.matrix(a, READ);
        let x = keep.vector(x, READ);
        let y = keep.vector(y, WRITTEN);
        keep.record(self, move |engine| {
            engine.matrix_vector(&MatrixVector { kind, alpha, a: &a, x: &x, beta, y: &y, batch })
        })
    }

    fn record_rank_update(&self, problem: &RankUpdate) -> Result<()> {
        let &RankUpdate { kind, alpha, x, y, conjugated, mirrored, a } = problem;
        let mut keep = Keeper::default();
        let [x, y] = [x, y].map(|vector| keep.vector(vector, READ));
        let a = keep.matrix(a, WRITTEN);
        keep.record(self, move |engine| {
            engine.rank_update(&RankUpdate {
                kind,
                alpha,
                x: &x,
                y: &y,
                conjugated,
                mirrored,
                a: &a,
            })
        })
    }

    fn record_vector_solve(&self, problem: &VectorSolve) -> Result<()> {
        let &VectorSolve { kind, a, x } = problem;
        let mut keep = Keeper::default();
        let a = keep.matrix(a, READ);
        let x = keep.vector(x, WRITTEN);
        keep.record(self, move |engine| engine.vector_solve(&VectorSolve { kind, a: &a, x: &x }))
    }

    fn record_transfer(&self, problem: &Transfer) -> Result<()> {
        let &Transfer { kind, alpha, from, to, epilogue, batch } = problem;
        let mut keep = Keeper::default();
        let from = from.map(|from| keep.matrix(&from, READ));
        let to = keep.matrix(&to, WRITTEN);
        let problem = Transfer { kind, alpha, from, to, epilogue: keep.epilogue(epilogue), batch };
        keep.record(self, move |engine| engine.transfer(&problem))
    }

    fn record_product(&self, problem: &Product) -> Result<()> {
        let mut keep = Keeper::default();
        let problem = keep.product(problem);
        keep.record(self, move |engine| engine.product(&problem))
    }

    fn record_mixed(&self, problem: &Mixed) -> Result<()> {
        let &Mixed { formats, function, is_turned, .. } = problem;
        function.map(|function| function.text(self.queue.device().info())).transpose()?;
        let mut keep = Keeper::default();
        let scales = problem.scales.map(|scales| scales.map(|it| keep.memory(it, READ)));
        let product = keep.product(&problem.product);
        let problem = Mixed { product, formats, scales, function, is_turned };
        keep.record(self, move |engine| engine.mixed(&problem))
    }

    fn triangular(
        &self,
        problem: &Triangular,
        run: fn(&E, &Triangular) -> Result<()>,
    ) -> Result<()> {
        if !self.queue.is_watched() {
            return run(&self.engine, problem);
        }
        let &Triangular { kind, alpha, a, b, batch } = problem;
        let mut keep = Keeper::default();
        let a = keep.matrix(&a, READ);
        let problem = Triangular { kind, alpha, a, b: keep.matrix(&b, WRITTEN), batch };
        keep.record(self, move |engine| run(engine, &problem))
    }
}

macro_rules! run_or_record {
    ($($method:ident($problem:ty) or $record:ident;)*) => {$(
        fn $method(&self, problem: &$problem) -> Result<()> {
            match self.queue.is_watched() {
                true => self.$record(problem),
                false => self.engine.$method(problem),
            }
        }
    )*};
}

impl<E: Engine + Clone + 'static> Engine for Queued<E> {
    run_or_record! {
        map(Map) or record_map;
        reduce(Reduce) or record_reduce;
        rotation(Rotation) or record_rotation;
        matrix_vector(MatrixVector) or record_matrix_vector;
        rank_update(RankUpdate) or record_rank_update;
        vector_solve(VectorSolve) or record_vector_solve;
        transfer(Transfer) or record_transfer;
        product(Product) or record_product;
        mixed(Mixed) or record_mixed;
    }

    fn triangular_product(&self, problem: &Triangular) -> Result<()> {
        self.triangular(problem, E::triangular_product)
    }

    fn keeps_as_product(&self, problem: &Product) -> bool {
        self.engine.keeps_as_product(problem)
    }

    fn solve_order(&self, problem: &Triangular) -> usize {
        self.engine.solve_order(problem)
    }

    fn solve_block(&self, problem: &Triangular) -> Result<()> {
        self.triangular(problem, E::solve_block)
    }

    fn solve(&self, problem: &Triangular) -> Result<()> {
        self.triangular(problem, E::solve)
    }

    fn cpu(&self) -> Option<&Cpu> {
        self.engine.cpu().filter(|_| !self.queue.is_watched())
    }
}
