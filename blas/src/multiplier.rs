//! The engine for a device that multiplies matrices in a way of its own, such as an NPU or PIM.
//!
//! The device makes the sums. The host brings the factors into one layout for it, and finishes the
//! results as the CPU's engine does.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use xpu_core::backend::Multiplier;
use xpu_core::{Device, Queue, Rect, ViewMut};

use crate::primitive::{
    Bias, Engine, Epilogue, Map, Mapping, MatrixVector, Memory, Mixed, Operand, Product,
    RankUpdate, Reduce, Rotation, Storage, Strided, Transfer, Triangular, VectorSolve,
};
use crate::{DType, Error, Format, Result, c64, cpu};

/// Whether a routine can run on a multiplier at all.
#[inline(always)]
pub(crate) fn serves(routine: &str) -> bool {
    matches!(routine, "gemm" | "gemm_mixed" | "gemv" | "gemv_mixed")
}

/// The error for `what`, on a device that has only a multiplier.
pub(crate) fn refusal(device: &Device, what: impl Into<String>) -> Error {
    let takes = device.multiplier().map_or("nothing", Multiplier::takes);
    let remedy = format!("its BLAS has only {takes}, so use the CPU or a GPU for this");
    xpu_core::Error::unsupported(device.selector(), what, remedy).into()
}

#[derive(Clone)]
pub(crate) struct Multiplying {
    queue: Queue,
}

/// Host memory that is aligned for every element type.
struct Staged {
    words: Vec<u32>,
    bytes: usize,
}

impl Staged {
    fn zeros(bytes: usize) -> Self {
        Self { words: vec![0; bytes.div_ceil(size_of::<u32>())], bytes }
    }

    fn bytes(&self) -> &[u8] {
        &cast_slice(&self.words)[..self.bytes]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut cast_slice_mut(&mut self.words)[..self.bytes]
    }

    fn memory(&mut self) -> Memory<'_> {
        Memory::new(ViewMut::from(self.bytes_mut()))
    }
}

impl Multiplying {
    pub(crate) fn new(queue: &Queue) -> Self {
        // A host device's calls are in order anyway, and a replay outlives a recording's queue.
        let device = queue.device();
        Self { queue: if device.is_host() { device.queue() } else { queue.clone() } }
    }

    fn refuse<T>(&self, what: impl Into<String>) -> Result<T> {
        Err(refusal(self.queue.device(), what))
    }

    /// One item of a dense operand, column after column.
    fn columns(&self, operand: &Operand, kind: DType, item: usize) -> Result<Staged> {
        let (start, height, width, pitch) = stored(operand, kind, item)?;
        let mut lines = Staged::zeros(height * width);
        let rect = Rect::rows(height, width, pitch, height);
        self.queue.copy_rect(start.view(), lines.bytes_mut(), rect)?;
        if !operand.transposed || operand.rows == 1 || operand.columns == 1 {
            return Ok(lines);
        }
        let mut turned = Staged::zeros(lines.bytes);
        match kind.size() {
            1 => transpose::<u8>(&lines, operand.columns, &mut turned),
            2 => transpose::<u16>(&lines, operand.columns, &mut turned),
            _ => transpose::<u32>(&lines, operand.columns, &mut turned),
        }
        Ok(turned)
    }

    fn download(&self, memory: Memory, start: usize, bytes: usize) -> Result<Staged> {
        let mut staged = Staged::zeros(bytes);
        self.queue.copy(memory.view().slice(start..start + bytes)?, staged.bytes_mut())?;
        Ok(staged)
    }

    /// The sums of one item, column after column.
    fn sums(&self, product: &Product, factors: DType, item: usize) -> Result<Staged> {
        let (m, n, k) = product.shape();
        let mut sums = Staged::zeros(m * n * size_of::<f32>());
        let Some(multiplier) = self.queue.device().multiplier().filter(|_| k > 0) else {
            return Ok(sums);
        };
        let Product { a, b, .. } = *product;
        // A multiplier works by rows, so it makes the transpose. A vector is its own.
        let [left, right] = if n == 1 { [a.transpose(), b] } else { [b, a] };
        let left = self.columns(&left, factors, item)?;
        let right = self.columns(&right, factors, item)?;
        let shape = device_shape(product);
        let both = [left.bytes(), right.bytes()];
        multiplier.multiply(&self.queue, factors, shape, both, sums.bytes_mut())?;
        Ok(sums)
    }

    /// The type of the factors, if the device takes this problem.
    fn check(&self, Mixed { product, formats, function, .. }: &Mixed) -> Result<DType> {
        let device = self.queue.device();
        function.map(|function| function.text(device.info())).transpose()?;
        let [factors, right, _] = *formats;
        let (m, n, k) = product.shape();
        let shape = if k == 0 { [1; 3] } else { device_shape(product) };
        let accepts = |kind| device.multiplier().is_some_and(|it| it.accepts(kind, shape));
        match factors {
            Format::Plain(kind) if right == factors && accepts(kind) => Ok(kind),
            _ => {
                let [left, right] = [factors, right].map(Format::name);
                self.refuse(format!("a product of {left} and {right}, {m} x {n} x {k}"))
            }
        }
    }

    /// A vector as a matrix of one column.
    fn column<'a>(&self, vector: &Strided<'a>) -> Result<Operand<'a>> {
        vector.as_column().map_or_else(|| self.refuse("a negative increment"), Ok)
    }

    /// `c = epilogue(beta * c)`, which is all that a product does if it has no terms.
    fn rescale(&self, product: Product) -> Result<()> {
        self.product(&Product { alpha: c64::ZERO, ..product })
    }
}

fn device_shape(product: &Product) -> [usize; 3] {
    let (m, n, k) = product.shape();
    if n == 1 { [m, 1, k] } else { [n, m, k] }
}

/// Where an item starts, the bytes in a stored column, their number, and the bytes between them.
fn stored<'a>(
    operand: &Operand<'a>,
    kind: DType,
    item: usize,
) -> Result<(Memory<'a>, usize, usize, usize)> {
    let start = operand.memory.skip((operand.offset + operand.step.of(item)) * kind.size())?;
    let (rows, columns) = operand.stored_shape();
    Ok((start, rows * kind.size(), columns, operand.ld * kind.size()))
}

fn transpose<T: Pod>(from: &Staged, line_length: usize, to: &mut Staged) {
    let from: &[T] = cast_slice(from.bytes());
    let lines = from.len() / line_length;
    for (index, turned) in cast_slice_mut(to.bytes_mut()).chunks_mut(lines).enumerate() {
        let elements = from[index..].iter().step_by(line_length);
        turned.iter_mut().zip(elements).for_each(|(to, from)| *to = *from);
    }
}

macro_rules! refused {
    ($($method:ident($problem:ty);)*) => {$(
        fn $method(&self, _: &$problem) -> Result<()> {
            self.refuse("this routine")
        }
    )*};
}

impl Engine for Multiplying {
    fn mixed(&self, problem: &Mixed) -> Result<()> {
        let factors = self.check(problem)?;
        let Mixed { product, scales, .. } = *problem;
        let Product { kind, c, epilogue, .. } = product;
        let scale_bytes = problem.finished_in().size();
        let scale = |side: usize, length: usize| {
            scales[side].map(|memory| self.download(memory, 0, length * scale_bytes)).transpose()
        };
        let mut scales = [scale(0, c.rows)?, scale(1, c.columns)?];
        let bias = epilogue.bias.map(|Bias { memory, offset, per_row }| {
            let length = if per_row { c.rows } else { c.columns };
            self.download(memory, offset * kind.size(), length * kind.size())
        });
        let mut biases = bias.transpose()?;
        let scales = scales.each_mut().map(|it| it.as_mut().map(Staged::memory));
        let bias = epilogue.bias.zip(biases.as_mut());
        let bias = bias.map(|(bias, values)| Bias { memory: values.memory(), offset: 0, ..bias });

        for item in 0..product.batch {
            let sums = self.sums(&product, factors, item)?;
            let (start, height, width, pitch) = stored(&c, kind, item)?;
            let mut results = match problem.reads_result() {
                true => self.columns(&c, kind, item)?,
                false => Staged::zeros(height * width),
            };
            let c = Operand::dense(results.memory(), c.rows, c.columns, c.rows);
            let product = Product { c, epilogue: Epilogue { bias, ..epilogue }, ..product };
            // SAFETY: the results, scales and bias are whole copies in host memory.
            unsafe { cpu::finish(&Mixed { product, scales, ..*problem }, item, sums.words) };
            let rect = Rect::rows(height, width, height, pitch);
            self.queue.copy_rect(results.bytes(), start.view_mut(), rect)?;
        }
        Ok(())
    }

    fn product(&self, problem: &Product) -> Result<()> {
        self.mixed(&Mixed::new(*problem, [Format::Plain(problem.kind); 3]).normalized())
    }

    fn matrix_vector(&self, problem: &MatrixVector) -> Result<()> {
        let &MatrixVector { kind, alpha, a, x, beta, y, batch } = problem;
        if a.storage != Storage::Dense {
            return self.refuse("a banded matrix");
        }
        let product = Product::new(kind, alpha, *a, self.column(x)?, beta, self.column(y)?);
        self.product(&Product { batch, ..product })
    }

    /// Only a gemv whose `alpha` is 0 comes here.
    fn map(&self, &Map { kind, mapping, beta, y, batch, .. }: &Map) -> Result<()> {
        let (Mapping::Zero | Mapping::Scale) = mapping else { return self.refuse("this routine") };
        let y = self.column(y)?;
        self.rescale(Product { batch, ..Product::new(kind, beta, y, y, beta, y) })
    }

    /// Only a gemm that has no terms comes here.
    fn transfer(&self, problem: &Transfer) -> Result<()> {
        let &Transfer { kind, alpha, from: None, to, epilogue, batch } = problem else {
            return self.refuse("this routine");
        };
        self.rescale(Product { epilogue, batch, ..Product::new(kind, alpha, to, to, alpha, to) })
    }

    refused! {
        reduce(Reduce);
        rotation(Rotation);
        rank_update(RankUpdate);
        vector_solve(VectorSolve);
        triangular_product(Triangular);
        solve_block(Triangular);
    }

    fn solve_order(&self, problem: &Triangular) -> usize {
        problem.a.rows
    }
}
