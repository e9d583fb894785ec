//! Products with an epilogue, or with operands of different types.

use xpu_core::View;

use super::Blas;
use crate::check::Call;
use crate::primitive::{self, Bias, Memory, Mixed, Operand, Product, Strided};
use crate::{
    Element, Function, Gives, Matrix, MatrixMut, Output, Real, Result, Stored, Vector, VectorMut,
    c64, decompose,
};

/// The kernels count rows, columns and depth with 32 bits, and a function sees them so.
const LONGEST: usize = 1 << 30;

/// What a product does to each result before it is rounded and stored. In this order: the scales
/// multiply the sum, `beta * c` and the bias are added, then come ReLU and the function.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a, T: Output> {
    /// Those of the rows and of the columns.
    scales: [Option<View<'a, T::Factor>>; 2],
    /// The values, and whether there is one for each row.
    bias: Option<(View<'a, T>, bool)>,
    relu: bool,
    function: Option<Function<T::Factor>>,
}

impl<T: Output> Default for Epilogue<'_, T> {
    fn default() -> Self {
        Self { scales: [None; 2], bias: None, relu: false, function: None }
    }
}

impl<'a, T: Output> Epilogue<'a, T> {
    /// Adds `bias[i]` to all of row `i`.
    pub fn bias_per_row(bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some((bias.into(), true)), ..Self::default() }
    }

    /// Adds `bias[j]` to all of column `j`.
    pub fn bias_per_column(bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some((bias.into(), false)), ..Self::default() }
    }

    /// Multiplies the sums in row `i` by `scales[i]`.
    pub fn scale_rows(self, scales: impl Into<View<'a, T::Factor>>) -> Self {
        Self { scales: [Some(scales.into()), self.scales[1]], ..self }
    }

    /// Multiplies the sums in column `j` by `scales[j]`.
    pub fn scale_columns(self, scales: impl Into<View<'a, T::Factor>>) -> Self {
        Self { scales: [self.scales[0], Some(scales.into())], ..self }
    }

    /// Replaces negative results by zero.
    pub fn relu(self) -> Self {
        Self { relu: true, ..self }
    }

    /// Ends with a function that [`epilogue!`](crate::epilogue) made.
    pub fn then(self, function: Function<T::Factor>) -> Self {
        Self { function: Some(function), ..self }
    }
}

impl Blas {
    /// `c = epilogue(alpha * a * b + beta * c)`
    pub fn gemm_with<T: Real>(
        &self,
        alpha: T::Wide,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Wide,
        c: MatrixMut<T>,
        epilogue: Epilogue<T>,
    ) -> Result<()> {
        self.multiply_mixed("gemm", [alpha.to_c64(), beta.to_c64()], a, b, c, epilogue)
    }

    /// `c = epilogue(alpha * a * b + beta * c)` for operands of different types.
    ///
    /// Products of `i8` are summed exactly in `i32`, which wraps, and the others in at least `f32`.
    pub fn gemm_mixed<A: Stored, B: Stored, C: Output>(
        &self,
        alpha: C::Factor,
        a: Matrix<A>,
        b: Matrix<B>,
        beta: C::Factor,
        c: MatrixMut<C>,
        epilogue: Epilogue<C>,
    ) -> Result<()>
    where
        (A, B): Gives<C>,
    {
        self.multiply_mixed("gemm_mixed", [alpha.to_c64(), beta.to_c64()], a, b, c, epilogue)
    }

    /// `y = alpha * a * x + beta * y` for operands of different types, such as 16-bit weights and
    /// `f32` vectors. It is [`gemm_mixed`](Self::gemm_mixed) with one column, so the increments must
    /// be positive.
    pub fn gemv_mixed<'a, A: Stored, X: Stored, Y: Output>(
        &self,
        alpha: Y::Factor,
        a: Matrix<A>,
        x: impl Into<Vector<'a, X>>,
        beta: Y::Factor,
        y: impl Into<VectorMut<'a, Y>>,
    ) -> Result<()>
    where
        (A, X): Gives<Y>,
    {
        let (x, y) = (x.into(), y.into());
        let call = self.call_on::<Y>("gemv_mixed").batched_like(y.items);
        call.of::<A>().matrix("a", &a, (a.rows(), a.columns()))?;
        call.of::<X>().vector("x", &x, a.columns())?;
        call.vector("y", &y, a.rows())?;
        call.distinct_vectors("y", &y.strided)?;
        let (b, c) = (as_column(call, "x", &x.strided)?, as_column(call, "y", &y.strided)?);
        let product = Product::new(call.kind, alpha.to_c64(), a.operand, b, beta.to_c64(), c);
        let product = Product { batch: call.batch, ..product };
        self.run_mixed(call, Mixed::new(product, [A::FORMAT, X::FORMAT, Y::FORMAT]))
    }

    fn multiply_mixed<A: Stored, B: Stored, C: Output>(
        &self,
        routine: &'static str,
        [alpha, beta]: [c64; 2],
        a: Matrix<A>,
        b: Matrix<B>,
        c: MatrixMut<C>,
        epilogue: Epilogue<C>,
    ) -> Result<()> {
        let call = self.call_on::<C>(routine).batched_like(c.items);
        call.of::<A>().matrix("a", &a, (a.rows(), a.columns()))?;
        call.of::<B>().matrix("b", &b, (a.columns(), b.columns()))?;
        call.matrix("c", &c, (a.rows(), b.columns()))?;
        call.distinct_matrices("c", &c.operand)?;

        let mut bias = None;
        if let Some((values, per_row)) = epilogue.bias {
            let length = if per_row { c.rows() } else { c.columns() };
            bias = Some(Bias { memory: whole(call, "bias", values, length)?, offset: 0, per_row });
        }
        let scale = |side: usize, argument, length| {
            epilogue.scales[side].map(|values| whole(call, argument, values, length)).transpose()
        };
        let scales = [scale(0, "scale_rows", c.rows())?, scale(1, "scale_columns", c.columns())?];
        let product = Product {
            epilogue: primitive::Epilogue { bias, relu: epilogue.relu },
            batch: call.batch,
            ..Product::new(call.kind, alpha, a.operand, b.operand, beta, c.operand)
        };
        let mixed = Mixed::new(product, [A::FORMAT, B::FORMAT, C::FORMAT]);
        self.run_mixed(call, Mixed { scales, function: epilogue.function.map(|it| it.0), ..mixed })
    }

    fn run_mixed(&self, call: Call, problem: Mixed) -> Result<()> {
        if problem.is_plain() {
            return decompose::product(&*self.engine, &problem.product);
        }
        let (m, n, k) = problem.product.shape();
        if m.max(n).max(k).max(call.batch) > LONGEST {
            let problem = format!("has a size or a batch past {LONGEST}; split the product");
            return Err(call.invalid("a", problem));
        }
        if m == 0 || n == 0 || call.batch == 0 {
            return Ok(());
        }
        self.engine.mixed(&problem.normalized())
    }
}

/// Checks that `values` has exactly `length` elements.
fn whole<'a, T: Element>(
    call: Call,
    argument: &'static str,
    values: View<'a, T>,
    length: usize,
) -> Result<Memory<'a>> {
    if values.len() != length {
        return Err(call.wrong_length(argument, values.len(), length));
    }
    call.elements(argument, Memory::new(values), length, size_of::<T>())
}

fn as_column<'a>(call: Call, argument: &'static str, x: &Strided<'a>) -> Result<Operand<'a>> {
    let problem = || format!("has increment {}; make it positive", x.increment);
    x.as_column().ok_or_else(|| call.invalid(argument, problem()))
}
