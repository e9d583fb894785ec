use xpu_blas::{DType, Diagonal, Element, Entry, Field, bf16, c32, c64, f16};

use crate::cases::{Case, FLOATS, check};
use crate::operand::{Form, Operand, Role, Storage};
use crate::reference::Sum;

const LARGEST: usize = 700;
const STORAGES: [Storage; 3] = [Storage::Dense, Storage::Packed, Storage::Banded];

/// Evaluates `$call` with `$a` as an input matrix of whichever storage it has.
macro_rules! in_any_storage {
    ($operand:ident, $view:expr, |$a:ident| $call:expr) => {
        match (&$operand.shape, $operand.shape.storage) {
            (shape, Storage::Packed) => {
                (|$a: xpu_blas::Matrix<_, _, _>| $call)(shape.conjugate(shape.packed($view)))
            }
            (shape, Storage::Banded) => {
                (|$a: xpu_blas::Matrix<_, _, _>| $call)(shape.conjugate(shape.banded($view)))
            }
            (shape, _) => {
                (|$a: xpu_blas::Matrix<_, _, _>| $call)(shape.conjugate(shape.dense($view)))
            }
        }
    };
}

#[test]
fn general_products_match_exact_sums() {
    check(&DType::FLOATING, 48, 1, |case| typed!(product(case)));
}

#[test]
fn symmetric_products_match_exact_sums() {
    check(&DType::FLOATING, 48, 2, |case| typed!(symmetric_product(case)));
}

#[test]
fn triangular_products_match_exact_sums() {
    check(&DType::FLOATING, 48, 1, |case| typed!(triangular_product(case)));
}

#[test]
fn solves_leave_small_residuals() {
    check(&FLOATS, 48, 2, |case| typed!(solve(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

#[test]
fn rank_updates_match_exact_sums() {
    check(&DType::FLOATING, 60, 2, |case| typed!(rank_update(case)));
}

fn row_times(a: &Operand, x: &Operand, item: usize, i: usize) -> Sum {
    Sum::of((0..a.shape.columns).map(|j| (a.at(item, i, j), x.at(item, j, 0))))
}

fn product<T: Entry>(case: &mut Case) {
    let storage = case.choose(&[Storage::Dense, Storage::Dense, Storage::Banded]);
    let (rows, columns) = match case.shape.u8(..6) {
        0 => (case.size(8), case.size(90_000)),
        1 => (case.size(30_000), case.size(8)),
        _ => (case.size(LARGEST), case.size(LARGEST)),
    };
    let storage = if rows.max(columns) > LARGEST { Storage::Dense } else { storage };
    let (alpha, beta, batch) = (case.factor(), case.factor(), case.batch());
    let a = case.matrix((rows, columns), Form::General, storage, Role::input(alpha), batch);
    let x = case.vector(columns, Role::input(alpha), batch);
    let mut y = case.vector(rows, Role::output(beta), batch);
    let (on_a, on_x, mut on_y) = (a.upload::<T>(case), x.upload::<T>(case), y.upload::<T>(case));
    let (vx, vy) = (x.shape.vector(on_x.view()), y.shape.vector(on_y.view_mut()));
    let ([wide_alpha, wide_beta], shape) = ([alpha, beta].map(T::Wide::from_c64), &a.shape);
    match storage {
        Storage::Banded => case.blas.gemv(
            wide_alpha,
            shape.conjugate(shape.banded(on_a.view())),
            vx,
            wide_beta,
            vy,
        ),
        _ => {
            case.blas.gemv(wide_alpha, shape.conjugate(shape.dense(on_a.view())), vx, wide_beta, vy)
        }
    }
    .unwrap();
    if columns == 0 {
        return y.verify_unchanged(&on_y);
    }
    y.verify(case, &on_y, columns, &|y, item, i, _| {
        Sum::default()
            .plus_scaled(alpha, || row_times(&a, &x, item, i))
            .plus(beta, y.at(item, i, 0))
    });
}

fn symmetric_product<T: Entry>(case: &mut Case) {
    let (form, storage) =
        (case.choose(&[Form::Symmetric, Form::Hermitian]), case.choose(&STORAGES));
    // Past this order a GPU reads the matrix in tiles.
    let most = if case.blas.device().info().kind == xpu::DeviceKind::Gpu { 4200 } else { LARGEST };
    let (blas, order, alpha, beta) = (case.blas, case.size(most), case.factor(), case.factor());
    let a = case.matrix((order, order), form, storage, Role::input(alpha), None);
    let x = case.vector(order, Role::input(alpha), None);
    let mut y = case.vector(order, Role::output(beta), None);
    let (on_a, on_x, mut on_y) = (a.upload::<T>(case), x.upload::<T>(case), y.upload::<T>(case));
    let (vx, vy) = (x.shape.vector(on_x.view()), y.shape.vector(on_y.view_mut()));
    let ([wide_alpha, wide_beta], triangle) =
        ([alpha, beta].map(T::Wide::from_c64), a.shape.triangle);
    in_any_storage!(a, on_a.view(), |a| match form {
        Form::Symmetric => blas.symv(wide_alpha, a.symmetric(triangle), vx, wide_beta, vy),
        _ => blas.hemv(wide_alpha, a.hermitian(triangle), vx, wide_beta, vy),
    })
    .unwrap();
    y.verify(case, &on_y, order, &|y, _, i, _| {
        Sum::default().plus_scaled(alpha, || row_times(&a, &x, 0, i)).plus(beta, y.at(0, i, 0))
    });
}

fn system(case: &mut Case) -> (Operand, Diagonal, Operand) {
    let (diagonal, storage) =
        (case.choose(&[Diagonal::Unit, Diagonal::NonUnit]), case.choose(&STORAGES));
    let order = case.size(LARGEST);
    let a = case.matrix((order, order), Form::Triangular(diagonal), storage, Role::Input, None);
    (a, diagonal, case.vector(order, Role::Updated, None))
}

fn triangular_product<T: Entry>(case: &mut Case) {
    let (a, diagonal, mut x) = system(case);
    let (on_a, mut on_x, triangle) = (a.upload::<T>(case), x.upload::<T>(case), a.shape.triangle);
    let vx = x.shape.vector(on_x.view_mut());
    in_any_storage!(a, on_a.view(), |a| case.blas.trmv(a.triangular(triangle, diagonal), vx))
        .unwrap();
    x.verify(case, &on_x, a.shape.rows, &|x, _, i, _| row_times(&a, x, 0, i));
}

fn solve<T: Field>(case: &mut Case) {
    let (a, diagonal, mut x) = system(case);
    let (on_a, mut on_x, triangle) = (a.upload::<T>(case), x.upload::<T>(case), a.shape.triangle);
    let vx = x.shape.vector(on_x.view_mut());
    in_any_storage!(a, on_a.view(), |a| case.blas.trsv(a.triangular(triangle, diagonal), vx))
        .unwrap();
    x.verify_solution(case, &on_x, c64::ONE, &|x, _, i, _| row_times(&a, x, 0, i));
}

fn rank_update<T: Entry>(case: &mut Case) {
    let routine = case.choose(&["ger", "gerc", "syr", "her", "syr2", "her2"]);
    let (form, storage) = match &routine[..3] {
        "ger" => (Form::General, Storage::Dense),
        "syr" => (Form::Symmetric, case.choose(&STORAGES[..2])),
        _ => (Form::Hermitian, case.choose(&STORAGES[..2])),
    };
    let (blas, rows, alpha) = (case.blas, case.size(LARGEST / 2), case.factor());
    let (rows, columns) = match form {
        Form::General if case.shape.bool() => (case.size(3000), case.size(40)),
        Form::General => (rows, case.size(LARGEST / 2)),
        _ => (rows, rows),
    };
    let alpha = if routine == "her" { alpha.re.into() } else { alpha };
    let mut a = case.matrix((rows, columns), form, storage, Role::Updated, None);
    let (x, y) = (
        case.vector(rows, Role::input(alpha), None),
        case.vector(columns, Role::input(alpha), None),
    );
    let (mut on_a, on_x, on_y) = (a.upload::<T>(case), x.upload::<T>(case), y.upload::<T>(case));
    let (vx, vy) = (x.shape.vector(on_x.view()), y.shape.vector(on_y.view()));
    let (wide, triangle) = (T::Wide::from_c64(alpha), a.shape.triangle);
    macro_rules! symmetric {
        ($a:expr) => {
            match routine {
                "syr" => blas.syr(wide, vx, $a.symmetric(triangle)),
                "her" => blas.her(T::Real::from_c64(alpha), vx, $a.hermitian(triangle)),
                "syr2" => blas.syr2(wide, vx, vy, $a.symmetric(triangle)),
                _ => blas.her2(wide, vx, vy, $a.hermitian(triangle)),
            }
        };
    }
    match (routine, storage) {
        ("ger", _) => blas.ger(wide, vx, vy, a.shape.dense(on_a.view_mut())),
        ("gerc", _) => blas.gerc(wide, vx, vy, a.shape.dense(on_a.view_mut())),
        (_, Storage::Dense) => symmetric!(a.shape.dense(on_a.view_mut())),
        _ => symmetric!(a.shape.packed(on_a.view_mut())),
    }
    .unwrap();
    if alpha == c64::ZERO {
        return a.verify_unchanged(&on_a);
    }
    let adjoint = |value: c64| {
        if routine == "gerc" || form == Form::Hermitian { value.conj() } else { value }
    };
    let outer =
        |u: &Operand, v: &Operand, i, j| Sum::default().plus(u.at(0, i, 0), adjoint(v.at(0, j, 0)));
    let y = if matches!(routine, "syr" | "her") { &x } else { &y };
    let mirrored = if routine.ends_with('2') { adjoint(alpha) } else { c64::ZERO };
    a.verify(case, &on_a, 4, &|a, _, i, j| {
        let old = Sum::default().plus(c64::ONE, a.at(0, i, j));
        old.plus_scaled(alpha, || outer(&x, y, i, j)).plus_scaled(mirrored, || outer(y, &x, i, j))
    });
}
