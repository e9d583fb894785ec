use xpu_blas::{DType, Element, Entry, Index, bf16, c32, c64, f16};

use crate::cases::{Case, check};
use crate::operand::{Operand, Role};
use crate::reference::{Sum, epsilon, round};

const LONGEST: usize = 70_000;

#[test]
fn maps_match_exact_sums() {
    check(&DType::FLOATING, 60, 2, |case| typed!(map(case)));
}

#[test]
fn reductions_match_exact_sums() {
    check(&DType::FLOATING, 60, 2, |case| typed!(reduce(case)));
}

fn map<T: Entry>(case: &mut Case) {
    let routine =
        case.choose(&["axpy", "axpby", "had", "copy", "swap", "scal", "scal_real", "rot"]);
    let (blas, length) = (case.blas, case.size(LONGEST));
    let batch = case.batch().filter(|_| routine.starts_with("axp"));
    let (alpha, beta) = match (routine, case.factor(), case.factor()) {
        ("axpy", alpha, _) => (alpha, c64::ONE),
        ("copy" | "swap", ..) => (c64::ONE, c64::ZERO),
        ("scal", _, beta) => (c64::ZERO, beta),
        ("scal_real", _, beta) => (c64::ZERO, beta.re.into()),
        ("rot", s, c) => ((-s.re).into(), c.re.into()),
        (_, alpha, beta) => (alpha, beta),
    };
    let writes_x = matches!(routine, "swap" | "rot");
    let reads_y = writes_x || routine.starts_with("scal");
    let mut x =
        case.vector(length, if writes_x { Role::Updated } else { Role::input(alpha) }, batch);
    let mut y =
        case.vector(length, if reads_y { Role::Updated } else { Role::output(beta) }, batch);
    let w = case.vector(length, Role::input(alpha), None);
    let (mut on_x, mut on_y, on_w) =
        (x.upload::<T>(case), y.upload::<T>(case), w.upload::<T>(case));
    let (vx, vy) = (x.shape.vector(on_x.view_mut()), y.shape.vector(on_y.view_mut()));
    let (wide, real) = (T::Wide::from_c64, T::Real::from_c64);
    match routine {
        "axpy" => blas.axpy(wide(alpha), vx.view(), vy),
        "axpby" => blas.axpby(wide(alpha), vx.view(), wide(beta), vy),
        "had" => blas.had(wide(alpha), vx.view(), w.shape.vector(on_w.view()), wide(beta), vy),
        "copy" => blas.copy(vx.view(), vy),
        "swap" => blas.swap(vx, vy),
        "scal" => blas.scal(wide(beta), vy),
        "scal_real" => blas.scal_real(real(beta), vy),
        _ => blas.rot(vx, vy, real(beta), real(-alpha)),
    }
    .unwrap();
    let weight = |i| if routine == "had" { w.at(0, i, 0) } else { c64::ONE };
    y.verify(case, &on_y, 1, &|y, item, i, _| {
        let term = || Sum::default().plus(x.at(item, i, 0), weight(i));
        Sum::default().plus_scaled(alpha, term).plus(beta, y.at(item, i, 0))
    });
    let (of_x, of_y) = if routine == "rot" { (beta, -alpha) } else { (c64::ZERO, c64::ONE) };
    if writes_x {
        x.verify(case, &on_x, 1, &|x, _, i, _| {
            Sum::default().plus(of_x, x.at(0, i, 0)).plus(of_y, y.at(0, i, 0))
        });
    } else {
        x.verify_unchanged(&on_x);
    }
}

fn reduce<T: Entry>(case: &mut Case) {
    let routine = case.choose(&["dot", "dotc", "sum", "asum", "nrm2", "iamax", "iamin"]);
    let (blas, length) = (case.blas, case.size(LONGEST));
    let (x, y) = (case.vector(length, Role::Input, None), case.vector(length, Role::Input, None));
    let (on_x, on_y) = (x.upload::<T>(case), y.upload::<T>(case));
    let (vx, vy) = (x.shape.vector(on_x.view()), y.shape.vector(on_y.view()));
    let elements = |it: &Operand| (0..length).map(|i| it.at(0, i, 0)).collect::<Vec<c64>>();
    let (x, y, wide) = (elements(&x), elements(&y), case.kind.accumulator());
    let sum =
        |term: fn(c64, c64) -> (c64, c64)| Sum::of(x.iter().zip(&y).map(|(&x, &y)| term(x, y)));
    let (actual, expected) = match routine {
        "dot" => {
            let mut result = blas.device().zeros::<T::Wide>(3).unwrap();
            blas.dot_into(vx, vy, result.slice_mut(1..).unwrap()).unwrap();
            let zero = T::Wide::from_c64(c64::ZERO);
            assert_eq!(result.to_vec().unwrap(), [zero, blas.dot(vx, vy).unwrap(), zero]);
            (result.to_vec().unwrap()[1].to_c64(), sum(|x, y| (x, y)))
        }
        "dotc" => (blas.dotc(vx, vy).unwrap().to_c64(), sum(|x, y| (x.conj(), y))),
        "sum" => (blas.sum(vx).unwrap().to_c64(), sum(|x, _| (x, c64::ONE))),
        "asum" => (blas.asum(vx).unwrap().to_c64(), sum(|x, _| (x.l1_norm().into(), c64::ONE))),
        "nrm2" => (blas.nrm2(vx).unwrap().to_c64().powi(2), sum(|x, _| (x.conj(), x))),
        _ => {
            let sign = if routine == "iamax" { 1.0 } else { -1.0 };
            let key = |i: usize| sign * round(wide, x[i].l1_norm().into()).re;
            let first = (0..length).reduce(|best, i| if key(i) > key(best) { i } else { best });
            let mut position = blas.device().zeros::<u32>(1).unwrap();
            let result = Index::FromOne(position.view_mut());
            let (index, stored) = if sign > 0.0 {
                (blas.iamax(vx), blas.iamax_into(vx, result))
            } else {
                (blas.iamin(vx), blas.iamin_into(vx, result))
            };
            stored.unwrap();
            assert_eq!(index.unwrap(), first.unwrap_or(0));
            return assert_eq!(position.to_vec().unwrap(), [first.map_or(0, |it| it as u32 + 1)]);
        }
    };
    assert!(expected.admits(wide, actual), "{actual} is not {}", expected.value());
}

#[test]
fn single_precision_dots_can_be_summed_in_double() {
    for blas in crate::cases::everywhere().iter().filter(|it| it.device().capabilities().f64) {
        let mut values = vec![1.0_f32; 5001];
        (values[0], values[4000]) = (1e9, -1e9);
        let x = blas.device().upload(&values).unwrap();
        let ones = blas.device().upload(&vec![1.0; 5001]).unwrap();
        assert_eq!(blas.dsdot(&x, &ones).unwrap(), 4999.0);
        assert_eq!(blas.sdsdot(0.5, &x, &ones).unwrap(), 4999.5);
    }
}

#[test]
fn plane_rotations_zero_the_second_element() {
    check(&DType::FLOATING, 12, 1, |case| typed!(plane_rotation(case)));
}

fn plane_rotation<T: Entry>(case: &mut Case) {
    let (device, kind) = (case.blas.device(), case.kind);
    // Squares of these leave the range of f32.
    let scale = if kind == DType::F16 { 1.0 } else { [1.0, 1e25, 1e-25][case.shape.usize(..3)] };
    let [a, b] = [case.factor(), case.factor()].map(|it| round(kind, it * scale));
    let [mut r, mut z] = [a, b].map(|it| device.upload(&[T::from_c64(it)]).unwrap());
    let (mut c, mut s) = (device.zeros::<T::Real>(1).unwrap(), device.zeros::<T::Wide>(1).unwrap());
    case.blas.rotg(&mut r, &mut z, &mut c, &mut s).unwrap();
    let (r, c, s) = (
        r.to_vec().unwrap()[0].to_c64(),
        c.to_vec().unwrap()[0].to_c64(),
        s.to_vec().unwrap()[0].to_c64(),
    );
    let (tolerance, size) = (8.0 * epsilon(kind), a.norm() + b.norm());
    assert!((c.norm_sqr() + s.norm_sqr() - 1.0).abs() <= tolerance, "{c} {s}");
    assert!((c * a + s * b - r).norm() <= tolerance * size, "{r}");
    assert!((c * b - s.conj() * a).norm() <= tolerance * size, "{c} {s}");
}

#[test]
fn modified_rotations_zero_the_second_element_and_keep_the_norm() {
    check(
        &[DType::F32, DType::F64],
        20,
        1,
        |case| typed!(modified_rotation(case) for F32 f32, F64 f64),
    );
}

fn modified_rotation<T: xpu_blas::Real>(case: &mut Case) {
    let (blas, kind) = (case.blas, case.kind);
    let mut scale = || (case.shape.f64() + 0.1) * [1.0, 1.0, 1e10, 1e-10][case.shape.usize(..4)];
    let [d1, d2] = [scale(), scale()].map(|it| round(kind, it.into()).re);
    let (x1, y1) = (case.factor().re, case.factor().re);
    let upload = |values: &[f64]| {
        blas.device()
            .upload(&values.iter().map(|&it| T::from_c64(it.into())).collect::<Vec<_>>())
            .unwrap()
    };
    let [mut e1, mut e2, mut r, second, mut x, mut y] =
        [d1, d2, x1, y1, x1, y1].map(|it| upload(&[it]));
    let mut parameters = upload(&[f64::NAN; 5]);
    blas.rotmg(&mut e1, &mut e2, &mut r, &second, &mut parameters).unwrap();
    blas.rotm(&mut x, &mut y, &parameters).unwrap();
    let [e1, e2, r, x, y] = [e1, e2, r, x, y].map(|it| it.to_vec().unwrap()[0].to_c64().re);
    let (tolerance, square) = (16.0 * epsilon(kind), d1 * x1 * x1 + d2 * y1 * y1);
    assert!((x - r).abs() <= tolerance * r.abs(), "{x} {r}");
    assert!(e2 * y * y <= tolerance * tolerance * square, "{y}");
    assert!((e1 * r * r - square).abs() <= tolerance * square, "{e1} {r}");
}
