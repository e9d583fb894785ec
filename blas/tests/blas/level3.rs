use xpu_blas::{DType, Diagonal, Element, Entry, Epilogue, Field, Real, Side, bf16, c32, c64, f16};

use crate::cases::{Case, FLOATS, check};
use crate::operand::{Form, Operand, Role, Storage};
use crate::reference::Sum;

#[test]
fn products_match_exact_sums() {
    check(&DType::FLOATING, 60, 1, |case| typed!(product(case)));
}

#[test]
fn thin_and_deep_products_match_exact_sums() {
    check(&DType::FLOATING, 24, 1, |case| typed!(thin_product(case)));
}

#[test]
fn rank_k_updates_match_exact_sums() {
    check(&DType::FLOATING, 42, 1, |case| typed!(rank_k_update(case)));
}

#[test]
fn triangular_products_match_exact_sums() {
    check(&DType::FLOATING, 30, 1, |case| typed!(triangular_product(case)));
}

#[test]
fn solves_leave_small_residuals() {
    check(&FLOATS, 32, 1, |case| typed!(solve(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

#[test]
fn epilogues_add_the_bias_and_then_clamp() {
    let kinds = [DType::F16, DType::Bf16, DType::F32, DType::F64];
    check(&kinds, 12, 1, |case| typed!(epilogue(case) for F16 f16, Bf16 bf16, F32 f32, F64 f64));
}

#[test]
fn copies_scale_and_transpose() {
    check(&DType::FLOATING, 24, 1, |case| typed!(scaled_copy(case)));
}

/// Three sizes, sometimes all past the largest blocks, and the number of items.
fn sizes(case: &mut Case) -> ([usize; 3], Option<usize>) {
    match case.batch() {
        None if case.shape.u8(..24) == 0 => {
            ([(); 3].map(|()| case.size(800).max(case.size(800)).max(case.size(800))), None)
        }
        None => ([(); 3].map(|()| case.size(300)), None),
        batch => ([(); 3].map(|()| case.size(70)), batch),
    }
}

fn row_times_column(a: &Operand, b: &Operand, item: usize, i: usize, j: usize) -> Sum {
    Sum::of((0..a.shape.columns).map(|l| (a.at(item, i, l), b.at(item, l, j))))
}

fn from_side(side: Side, a: &Operand, b: &Operand, item: usize, i: usize, j: usize) -> Sum {
    let (left, right) = if side == Side::Left { (a, b) } else { (b, a) };
    row_times_column(left, right, item, i, j)
}

fn thin_product<T: Entry>(case: &mut Case) {
    let few = case.shape.usize(1..=17);
    let (many, depth) = match case.shape.u8(..3) {
        0 => (case.shape.usize(1..80), case.shape.usize(2000..9000)),
        1 => (case.shape.usize(64..400), case.shape.usize(200..700)),
        _ => (case.shape.usize(2000..5000), case.shape.usize(1..40)),
    };
    let sizes = if case.form.bool() { [few, many, depth] } else { [many, few, depth] };
    product_of::<T>(case, Form::General, Side::Left, (sizes, None));
}

fn product<T: Entry>(case: &mut Case) {
    let form = case.choose(&[Form::General, Form::General, Form::Symmetric, Form::Hermitian]);
    let side =
        if form == Form::General { Side::Left } else { case.choose(&[Side::Left, Side::Right]) };
    let sizes = sizes(case);
    product_of::<T>(case, form, side, sizes);
}

fn product_of<T: Entry>(
    case: &mut Case,
    form: Form,
    side: Side,
    ([m, n, k], batch): ([usize; 3], Option<usize>),
) {
    let [alpha, beta] = [(); 2].map(|()| case.factor());
    let (a_size, b_size) = match side {
        _ if form == Form::General => ((m, k), (k, n)),
        Side::Left => ((m, m), (m, n)),
        Side::Right => ((n, n), (m, n)),
    };
    let a = case.dense(a_size, form, Role::input(alpha), batch);
    let b = case.dense(b_size, Form::General, Role::input(alpha), batch);
    let mut c = case.dense((m, n), Form::General, Role::output(beta), batch);
    let (on_a, on_b, mut on_c) = (a.upload::<T>(case), b.upload::<T>(case), c.upload::<T>(case));
    let (ma, mb) = (
        a.shape.conjugate(a.shape.dense(on_a.view())),
        b.shape.conjugate(b.shape.dense(on_b.view())),
    );
    let (mc, [wide_alpha, wide_beta]) =
        (c.shape.dense(on_c.view_mut()), [alpha, beta].map(T::Wide::from_c64));
    match form {
        Form::General => case.blas.gemm(wide_alpha, ma, mb, wide_beta, mc),
        Form::Symmetric => {
            case.blas.symm(side, wide_alpha, ma.symmetric(a.shape.triangle), mb, wide_beta, mc)
        }
        _ => case.blas.hemm(side, wide_alpha, ma.hermitian(a.shape.triangle), mb, wide_beta, mc),
    }
    .unwrap();
    c.verify(case, &on_c, a_size.1, &|c, item, i, j| {
        Sum::default()
            .plus_scaled(alpha, || from_side(side, &a, &b, item, i, j))
            .plus(beta, c.at(item, i, j))
    });
}

fn rank_k_update<T: Entry>(case: &mut Case) {
    let routine = case.choose(&["syrk", "herk", "syr2k", "her2k"]);
    let form = if routine.starts_with("her") { Form::Hermitian } else { Form::Symmetric };
    let (([n, _, k], batch), alpha, beta) = (sizes(case), case.factor(), case.factor());
    // Threads share the depth of a small result.
    let k = if n <= 40 && batch.is_none() && case.shape.bool() { 2000 + k } else { k };
    let alpha = if routine == "herk" { alpha.re.into() } else { alpha };
    let beta = if form == Form::Hermitian { beta.re.into() } else { beta };
    let [a, b] = [(); 2].map(|()| case.dense((n, k), Form::General, Role::input(alpha), batch));
    let mut c = case.dense((n, n), form, Role::output(beta), batch);
    let (on_a, on_b, mut on_c) = (a.upload::<T>(case), b.upload::<T>(case), c.upload::<T>(case));
    let (ma, mb) = (
        a.shape.conjugate(a.shape.dense(on_a.view())),
        b.shape.conjugate(b.shape.dense(on_b.view())),
    );
    let (mc, triangle, blas) = (c.shape.dense(on_c.view_mut()), c.shape.triangle, case.blas);
    let (wide, real) = (T::Wide::from_c64, T::Real::from_c64);
    match routine {
        "syrk" => blas.syrk(wide(alpha), ma, wide(beta), mc.symmetric(triangle)),
        "herk" => blas.herk(real(alpha), ma, real(beta), mc.hermitian(triangle)),
        "syr2k" => blas.syr2k(wide(alpha), ma, mb, wide(beta), mc.symmetric(triangle)),
        _ => blas.her2k(wide(alpha), ma, mb, real(beta), mc.hermitian(triangle)),
    }
    .unwrap();
    if (alpha == c64::ZERO || k == 0) && beta == c64::ONE {
        return c.verify_unchanged(&on_c);
    }
    let adjoint = |value: c64| if form == Form::Hermitian { value.conj() } else { value };
    let (b, mirrored) =
        if routine.ends_with("2k") { (&b, adjoint(alpha)) } else { (&a, c64::ZERO) };
    c.verify(case, &on_c, 2 * k, &|c, item, i, j| {
        let rows = |u: &Operand, v: &Operand| {
            Sum::of((0..k).map(|l| (u.at(item, i, l), adjoint(v.at(item, j, l)))))
        };
        let old = Sum::default().plus(beta, c.at(item, i, j));
        old.plus_scaled(alpha, || rows(&a, b)).plus_scaled(mirrored, || rows(b, &a))
    });
}

fn system(case: &mut Case) -> (Side, Diagonal, c64, Operand, Operand) {
    let (side, diagonal) = (
        case.choose(&[Side::Left, Side::Right]),
        case.choose(&[Diagonal::Unit, Diagonal::NonUnit]),
    );
    let (([m, n, _], batch), alpha) = (sizes(case), case.factor());
    let order = if side == Side::Left { m } else { n };
    let a = case.dense((order, order), Form::Triangular(diagonal), Role::input(alpha), batch);
    (side, diagonal, alpha, a, case.dense((m, n), Form::General, Role::output(alpha), batch))
}

fn triangular_product<T: Entry>(case: &mut Case) {
    let (side, diagonal, alpha, a, mut b) = system(case);
    let (on_a, mut on_b) = (a.upload::<T>(case), b.upload::<T>(case));
    let ma = a.shape.conjugate(a.shape.dense(on_a.view())).triangular(a.shape.triangle, diagonal);
    case.blas.trmm(side, T::Wide::from_c64(alpha), ma, b.shape.dense(on_b.view_mut())).unwrap();
    b.verify(case, &on_b, a.shape.rows, &|b, item, i, j| {
        Sum::default().plus_scaled(alpha, || from_side(side, &a, b, item, i, j))
    });
}

fn solve<T: Field>(case: &mut Case) {
    let (side, diagonal, alpha, a, mut b) = system(case);
    let (on_a, mut on_b) = (a.upload::<T>(case), b.upload::<T>(case));
    let ma = a.shape.conjugate(a.shape.dense(on_a.view())).triangular(a.shape.triangle, diagonal);
    case.blas.trsm(side, T::from_c64(alpha), ma, b.shape.dense(on_b.view_mut())).unwrap();
    if alpha == c64::ZERO {
        return b.verify(case, &on_b, 1, &|_, _, _, _| Sum::default());
    }
    b.verify_solution(case, &on_b, alpha, &|x, item, i, j| from_side(side, &a, x, item, i, j));
}

fn epilogue<T: Real>(case: &mut Case) {
    let (bias_kind, relu) =
        (case.choose(&["row", "column", "none"]), case.choose(&[true, true, false]));
    let (([m, n, k], batch), alpha, beta) = (sizes(case), case.factor(), case.factor());
    let [a, b] =
        [(m, k), (k, n)].map(|size| case.dense(size, Form::General, Role::input(alpha), batch));
    let mut c = case.dense((m, n), Form::General, Role::output(beta), batch);
    let length = if bias_kind == "row" { m } else { n };
    let bias = case.matrix((length, 1), Form::General, Storage::Strided(1), Role::Input, None);
    let (on_a, on_b, mut on_c, on_bias) =
        (a.upload::<T>(case), b.upload::<T>(case), c.upload::<T>(case), bias.upload::<T>(case));
    let values = on_bias.view().slice(..length).unwrap();
    let epilogue = match bias_kind {
        "row" => Epilogue::bias_per_row(values),
        "column" => Epilogue::bias_per_column(values),
        _ => Epilogue::default(),
    };
    let (ma, mb, mc) =
        (a.shape.dense(on_a.view()), b.shape.dense(on_b.view()), c.shape.dense(on_c.view_mut()));
    let ([wide_alpha, wide_beta], epilogue) =
        ([alpha, beta].map(T::Wide::from_c64), if relu { epilogue.relu() } else { epilogue });
    case.blas.gemm_with(wide_alpha, ma, mb, wide_beta, mc, epilogue).unwrap();
    c.verify(case, &on_c, k, &|c, item, i, j| {
        let sum = Sum::default()
            .plus_scaled(alpha, || row_times_column(&a, &b, item, i, j))
            .plus(beta, c.at(item, i, j));
        let sum = match bias_kind {
            "none" => sum,
            _ => sum.plus(c64::ONE, bias.at(0, if bias_kind == "row" { i } else { j }, 0)),
        };
        if relu { sum.with_value(sum.value().re.max(0.0).into()) } else { sum }
    });
}

fn scaled_copy<T: Entry>(case: &mut Case) {
    let (([m, n, _], batch), alpha) = (sizes(case), case.factor());
    let a = case.dense((m, n), Form::General, Role::input(alpha), batch);
    let mut b = case.dense((m, n), Form::General, Role::Overwritten, batch);
    let (on_a, mut on_b) = (a.upload::<T>(case), b.upload::<T>(case));
    let (ma, mb) = (a.shape.conjugate(a.shape.dense(on_a.view())), b.shape.dense(on_b.view_mut()));
    case.blas.omatcopy(T::Wide::from_c64(alpha), ma, mb).unwrap();
    b.verify(case, &on_b, 1, &|_, item, i, j| Sum::default().plus(alpha, a.at(item, i, j)));
}
