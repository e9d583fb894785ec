//! Brings checked calls down to the problems that an engine takes, on every device alike.

use crate::primitive::{
    Engine, Map, Mapping, MatrixVector, Operand, Product, Strided, Structure, Transfer, Triangle,
    Triangular,
};
use crate::{Result, c64};

/// The mapping for `y = beta * y` where `beta == 0` means that `y` is not read.
pub(crate) fn rescaling(beta: c64) -> Option<Mapping> {
    (beta != c64::ONE).then_some(if beta == c64::ZERO { Mapping::Zero } else { Mapping::Scale })
}

/// Runs any matrix-vector product.
#[inline(always)]
pub(crate) fn matrix_vector(engine: &dyn Engine, problem: &MatrixVector) -> Result<()> {
    let &MatrixVector { kind, alpha, a, beta, y, batch, .. } = problem;
    if a.rows == 0 || a.columns == 0 || batch == 0 {
        return Ok(());
    }
    if alpha == c64::ZERO {
        let Some(mapping) = rescaling(beta) else { return Ok(()) };
        return engine.map(&Map { kind, mapping, alpha, beta, x: y, y, w: y, batch });
    }
    let conjugate = match a.structure {
        Structure::Symmetric(_) if a.transposed => false,
        Structure::Hermitian(_) if a.transposed => true,
        _ => return engine.matrix_vector(problem),
    };
    engine.matrix_vector(&MatrixVector { a: &a.transpose().conjugate_if(conjugate), ..*problem })
}

/// Runs any matrix-matrix product.
pub(crate) fn product(engine: &(impl Engine + ?Sized), problem: &Product) -> Result<()> {
    multiply(engine, problem, !engine.keeps_as_product(problem))
}

fn multiply(engine: &(impl Engine + ?Sized), problem: &Product, as_vector: bool) -> Result<()> {
    if problem.c.transposed {
        return multiply(engine, &problem.normalized(), as_vector);
    }
    let (m, n, k) = problem.shape();
    if m == 0 || n == 0 || problem.batch == 0 {
        return Ok(());
    }
    let plain = problem.epilogue.is_empty();
    if k == 0 || problem.alpha == c64::ZERO {
        let &Product { kind, beta, c, epilogue, batch, .. } = problem;
        if beta == c64::ONE && plain {
            return Ok(());
        }
        return engine.transfer(&Transfer {
            kind,
            alpha: beta,
            from: None,
            to: c,
            epilogue,
            batch,
        });
    }
    let &Product { kind, alpha, beta, batch, .. } = problem;
    if as_vector && (m == 1 || n == 1) && plain && problem.c.structure == Structure::General {
        let Product { a, b, c, .. } = problem;
        let [a, b, c] = if n == 1 { [*a, *b, *c] } else { [b, a, c].map(|it| it.transpose()) };
        let is_general = |operand: &Operand| operand.structure == Structure::General;
        if is_general(&a) && is_general(&b) && !b.conjugated {
            let (x, y) = (&Strided::of_column(&b), &Strided::of_column(&c));
            return engine.matrix_vector(&MatrixVector { kind, alpha, a: &a, x, beta, y, batch });
        }
    }
    engine.product(problem)
}

/// Deals with a triangular problem that is empty or has `alpha == 0`, or else passes it to `run`.
#[inline(always)]
pub(crate) fn triangular(
    engine: &dyn Engine,
    problem: &Triangular,
    run: impl FnOnce(&dyn Engine, &Triangular) -> Result<()>,
) -> Result<()> {
    let &Triangular { kind, alpha, b, batch, .. } = problem;
    if b.rows == 0 || b.columns == 0 || batch == 0 {
        return Ok(());
    }
    if alpha == c64::ZERO {
        return engine
            .transfer(&Transfer { from: None, ..Transfer::new(kind, alpha, b, b, batch) });
    }
    run(engine, problem)
}

/// Three steps, to be taken in this order, that make up a triangular product cut at row `middle`.
pub(crate) fn triangular_steps<'a>(
    problem: &Triangular<'a>,
    middle: usize,
) -> (Triangular<'a>, Product<'a>, Triangular<'a>) {
    let &Triangular { kind, alpha, a, b, batch } = problem;
    let (top, bottom) = ((0, middle), (middle, a.rows - middle));
    // The half that needs the other's old values goes first.
    let (first, second) =
        if a.triangle() == Some(Triangle::Lower) { (bottom, top) } else { (top, bottom) };
    let [target, source] = [first, second].map(|(start, rows)| Triangular {
        a: a.diagonal_block(start, rows),
        b: b.block(start, 0, rows, b.columns),
        ..*problem
    });
    let coupling = a.block(first.0, second.0, first.1, second.1);
    let update = Product::new(kind, alpha, coupling, source.b, c64::ONE, target.b);
    (target, Product { batch, ..update }.normalized(), source)
}

/// Solves by halves, which leaves nearly all the work to the matrix-matrix product. Nothing is
/// inverted, so the result is as accurate as substitution's.
pub(crate) fn solve(engine: &(impl Engine + ?Sized), problem: &Triangular) -> Result<()> {
    let &Triangular { kind, alpha, a, b, batch } = problem;
    let (order, block) = (a.rows, engine.solve_order(problem));
    if order <= block {
        return engine.solve_block(problem);
    }
    let middle = order.div_ceil(block).div_ceil(2) * block;
    let (top, bottom) = ((0, middle), (middle, order - middle));
    let (first, second) =
        if a.triangle() == Some(Triangle::Lower) { (top, bottom) } else { (bottom, top) };
    let half = |(start, rows), alpha| Triangular {
        alpha,
        a: a.diagonal_block(start, rows),
        b: b.block(start, 0, rows, b.columns),
        ..*problem
    };
    let (known, unknown) = (half(first, alpha), half(second, c64::ONE));
    solve(engine, &known)?;
    let coupling = a.block(second.0, first.0, second.1, first.1);
    let update = Product::new(kind, -c64::ONE, coupling, known.b, alpha, unknown.b);
    multiply(engine, &Product { batch, ..update }, true)?;
    solve(engine, &unknown)
}
