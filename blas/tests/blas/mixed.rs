//! Mixed types, scales, functions and batches on two levels, against sums in `f64`. Whatever a
//! product must not read holds NaN, and whatever it must not write is compared too.

use fastrand::Rng;
use xpu::prelude::*;
use xpu_blas::{
    Blas, DType, Element, Elements, Epilogue, Function, Gives, Layout, Matrix, MatrixMut, MatrixOf,
    Output, Stored, Vector, VectorMut, bf16, epilogue, f8e4m3, f8e5m2, f16,
};

trait Number: Stored {
    fn of(value: f64) -> Self;
    fn value(self) -> f64;
}

macro_rules! numbers {
    ($($element:ty)*; $($small:ty)*) => {
        $(impl Number for $element {
            fn of(value: f64) -> Self { Self::from_c64(value.into()) }
            fn value(self) -> f64 { self.to_c64().re }
        })*
        $(impl Number for $small {
            fn of(value: f64) -> Self { Self::from_f32(value as f32) }
            fn value(self) -> f64 { self.to_f32().into() }
        })*
    };
}

numbers!(f16 bf16 f32 f64 i8 i32; f8e4m3 f8e5m2);

/// A batch of matrices on two levels, in a buffer that is otherwise poisoned.
struct Operand<T> {
    values: Vec<T>,
    shape: [usize; 2],
    layout: Layout,
    offset: usize,
    ld: usize,
    /// The count and the stride of each level.
    levels: [(usize, usize); 2],
}

impl<T: Number> Operand<T> {
    fn new(shape: [usize; 2], counts: [usize; 2], may_share: bool, random: &mut Rng) -> Self {
        let layout = if random.bool() { Layout::RowMajor } else { Layout::ColumnMajor };
        let [run, runs] = if layout == Layout::RowMajor { [shape[1], shape[0]] } else { shape };
        let grain = if random.bool() { 16 } else { 1 };
        let ld = (run + random.usize(1..4)).next_multiple_of(grain);
        let inner = if may_share && random.bool() { 0 } else { ld * runs };
        let outer = (ld * runs).max(inner * counts[0]) + grain;
        let offset = random.usize(..4) * grain;
        let is_integer = T::of(0.5).value() == 0.0;
        let poison = T::of(if is_integer { 99.0 } else { f64::NAN });
        let values = vec![poison; offset + outer * counts[1]];
        let levels = [(counts[0], inner), (counts[1], outer)];
        let mut operand = Self { values, shape, layout, offset, ld, levels };
        for place in operand.places().collect::<Vec<_>>() {
            let value = (random.f64() - 0.5) * if is_integer { 256.0 } else { 2.0 };
            let index = operand.index(place);
            operand.values[index] = T::of(value);
        }
        operand
    }

    /// Each row, column and item.
    fn places(&self) -> impl Iterator<Item = [usize; 3]> + use<T> {
        let [rows, columns] = self.shape;
        let count = rows * columns * self.levels[0].0 * self.levels[1].0;
        (0..count).map(move |it| [it % rows, it / rows % columns, it / rows / columns])
    }

    fn index(&self, [i, j, item]: [usize; 3]) -> usize {
        let [(count, inner), (_, outer)] = self.levels;
        let within =
            if self.layout == Layout::RowMajor { i * self.ld + j } else { j * self.ld + i };
        self.offset + item % count * inner + item / count * outer + within
    }

    fn at(&self, place: [usize; 3]) -> f64 {
        self.values[self.index(place)].value()
    }

    fn matrix<'a, E: Elements<'a>>(&self, elements: E) -> MatrixOf<'a, E> {
        let [inner, outer] = self.levels;
        MatrixOf::<E>::new(elements, self.layout, self.shape[0], self.shape[1], self.ld)
            .strided_batch(inner.0, inner.1)
            .repeat(outer.0, outer.1)
    }
}

/// A function, and what it should give for a value, a place and an old result.
type Last<T> = Option<(Function<T>, fn(f64, [usize; 3], f64) -> f64)>;

fn check<A: Number, B: Number, C: Number + Output>(
    blas: &Blas,
    [m, n, k]: [usize; 3],
    last: Last<C::Factor>,
    random: &mut Rng,
) where
    (A, B): Gives<C>,
{
    let (device, seed) = (blas.device(), random.get_seed());
    let counts = if random.bool() { [1, 1] } else { [random.usize(1..4), 2] };
    let a = Operand::<A>::new([m, k], counts, true, random);
    let b = Operand::<B>::new([k, n], counts, true, random);
    let c = Operand::<C>::new([m, n], counts, false, random);
    let beta = if random.bool() { 0.0 } else { -2.0 };
    let (has_scales, has_bias) = (random.bool(), random.bool());
    let is_narrow_sum = A::FORMAT.dtype() == DType::I8 && C::DTYPE != DType::I32;
    let alpha = if is_narrow_sum { 1.0 / 4096.0 } else { 3.0 };
    let factor = |value: f64| C::Factor::from_c64(value.into());
    let scale = |index: usize| (index % 3 + 1) as f64;
    let scales = |count| device.upload(&Vec::from_iter((0..count).map(scale).map(factor))).unwrap();
    let (row_scales, column_scales) = (scales(m), scales(n));
    let bias = device.upload(&Vec::from_iter((0..n).map(|j| C::of((j % 5) as f64)))).unwrap();

    let mut steps = if has_bias { Epilogue::bias_per_column(&bias) } else { Epilogue::default() };
    if has_scales {
        steps = steps.scale_rows(&row_scales).scale_columns(&column_scales);
    }
    let steps = last.map_or(steps, |(function, _)| steps.then(function));
    let (on_a, on_b) = (device.upload(&a.values).unwrap(), device.upload(&b.values).unwrap());
    let mut on_c = device.upload(&c.values).unwrap();
    let left = a.matrix(on_a.slice(a.offset..).unwrap());
    let right = b.matrix(on_b.slice(b.offset..).unwrap());
    let result = c.matrix(on_c.slice_mut(c.offset..).unwrap());
    blas.gemm_mixed::<A, B, C>(factor(alpha), left, right, factor(beta), result, steps).unwrap();

    let mut actual = on_c.to_vec().unwrap();
    let roundoff = |kind| match kind {
        DType::Bf16 => 4e-3,
        DType::F16 => 5e-4,
        DType::F32 => 6e-8,
        DType::F64 => 2e-16,
        _ => 0.0,
    };
    let names = [A::FORMAT, B::FORMAT, C::FORMAT].map(|it| it.name());
    let case = format!("{names:?} of {m} x {n} x {k} on {device}, seed {seed}");
    // Large results are sampled.
    let step = (m * n * k / 1_000_000) | 1;
    for (number, place @ [i, j, item]) in c.places().enumerate() {
        let found = std::mem::replace(&mut actual[c.index(place)], c.values[c.index(place)]);
        if number % step != 0 {
            continue;
        }
        let terms = (0..k).map(|l| a.at([i, l, item]) * b.at([l, j, item]));
        let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), it| (sum + it, size + it.abs()));
        let factor = alpha * if has_scales { scale(i) * scale(j) } else { 1.0 };
        let value = factor * sum + beta * c.at(place) + if has_bias { (j % 5) as f64 } else { 0.0 };
        let expected = last.map_or(value, |(_, function)| function(value, place, c.at(place)));
        let allowed = roundoff(C::DTYPE) * expected.abs()
            + roundoff(C::Factor::DTYPE) * (8.0 + (k as f64).sqrt()) * (factor * size + 8.0);
        let found = found.value();
        assert!(
            (found - expected).abs() <= allowed,
            "{place:?}: {found}, not {expected}, in {case}"
        );
    }
    let bytes = bytemuck::cast_slice::<C, u8>;
    assert!(bytes(&actual) == bytes(&c.values), "it wrote outside the result, in {case}");
}

/// Checks random shapes on every device: more and larger ones where kernels compile quickly.
fn sweep<A: Number, B: Number, C: Number + Output>(last: Last<C::Factor>)
where
    (A, B): Gives<C>,
{
    let number = |name| std::env::var(name).ok().and_then(|it| it.parse::<u64>().ok());
    let names = [A::FORMAT, B::FORMAT, C::FORMAT].map(|it| it.name()).concat();
    let seed = names.bytes().fold(number("XPU_BLAS_SEED").unwrap_or(0), |seed, it| {
        seed.wrapping_mul(31).wrapping_add(it.into())
    });
    for device in xpu::testing::devices() {
        if C::DTYPE.is_double() && !device.capabilities().f64 {
            continue;
        }
        let (blas, mut random) = (Blas::new(&device.queue()).unwrap(), Rng::with_seed(seed));
        let has_units = device.capabilities().tensor_cores;
        let cases = if has_units || device.is_host() { 4 } else { 1 };
        for _ in 0..cases * number("XPU_BLAS_ROUNDS").unwrap_or(1) {
            let longest = if has_units { [400.0, 400.0, 3000.0] } else { [90.0, 90.0, 1200.0] };
            let shape = longest.map(|most: f64| most.powf(random.f64().sqrt()) as usize);
            check::<A, B, C>(&blas, shape, last, &mut random);
        }
    }
}

#[test]
fn halves_give_f32() {
    sweep::<f16, f16, f32>(None);
    sweep::<bf16, bf16, f32>(None);
}

#[test]
fn halves_meet_f32() {
    sweep::<bf16, f32, f32>(None);
    sweep::<f32, f16, f32>(None);
}

#[test]
fn bytes_give_exact_integers_or_floats() {
    sweep::<i8, i8, i32>(None);
    sweep::<i8, i8, bf16>(None);
}

#[test]
fn eight_bit_floats_give_wider_ones() {
    sweep::<f8e4m3, f8e4m3, f16>(None);
    sweep::<f8e5m2, f8e4m3, f32>(None);
}

#[kernel_fn]
fn silu(x: f32) -> f32 {
    x / (1.0 + (-x).exp())
}

fn exact_silu(x: f64) -> f64 {
    x / (1.0 + (-x).exp())
}

#[test]
fn a_helper_ends_a_product() {
    sweep::<f32, f32, f32>(Some((epilogue!(silu), |x, _, _| exact_silu(x))));
}

fn gated() -> Last<f32> {
    let function = epilogue!(|x: f32, row, column, item, old| {
        if column > row + item { -1.0 } else { silu(old) * x }
    });
    Some((function, |x, [i, j, item], old| if j > i + item { -1.0 } else { exact_silu(old) * x }))
}

#[test]
fn a_function_sees_its_place_and_the_old_result() {
    sweep::<bf16, bf16, bf16>(gated());
    let shifted = epilogue!(|x: f64, row, column| x + (row as f64 - 2.0 * column as f64));
    sweep::<f64, f64, f64>(Some((shifted, |x, [i, j, _], _| x + (i as f64 - 2.0 * j as f64))));
    sweep::<i8, i8, i32>(Some((epilogue!(|x: i32| x.max(-7)), |x, _, _| x.max(-7.0))));
}

#[test]
fn a_product_without_depth_is_still_finished() {
    for device in xpu::testing::devices() {
        let blas = Blas::new(&device.queue()).unwrap();
        check::<bf16, bf16, f32>(&blas, [19, 7, 0], gated(), &mut Rng::with_seed(1));
    }
}

#[test]
fn large_mixed_products() {
    for device in super::generator::devices_with_tensor_cores() {
        let blas = &Blas::new(&device.queue()).unwrap();
        std::thread::scope(|scope| {
            for seed in 0..8 {
                scope.spawn(move || {
                    let (random, shape) = (&mut Rng::with_seed(seed), [1100, 1000, 520]);
                    match seed % 4 {
                        0 => check::<bf16, bf16, f32>(blas, shape, None, random),
                        1 => check::<i8, i8, i32>(blas, shape, None, random),
                        2 => check::<f16, f16, f16>(blas, shape, gated(), random),
                        _ => check::<bf16, bf16, bf16>(blas, shape, None, random),
                    }
                });
            }
        });
    }
}

#[test]
fn weights_of_16_bits_meet_f32_vectors() {
    for device in xpu::testing::devices() {
        let (queue, weights) = (device.queue(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(bf16::from_f32));
        let (blas, weights) = (Blas::new(&queue).unwrap(), device.upload(&weights).unwrap());
        let x = device.upload(&[1.001_f32, f32::NAN, 0.0, f32::NAN, -1.0]).unwrap();
        let mut y = device.upload(&[10.0_f32, 7.0, 20.0]).unwrap();
        let (a, spaced) = (Matrix::row_major(&weights, 2, 3), Vector::strided(&x, 3, 2));
        blas.gemv_mixed::<bf16, f32, f32>(1.0, a, spaced, 1.0, VectorMut::strided(&mut y, 2, 2))
            .unwrap();
        let found = y.to_vec().unwrap();
        assert!(
            found.iter().zip([8.001, 7.0, 18.004]).all(|(it, to)| (it - to).abs() < 1e-5),
            "{found:?}"
        );
    }
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    for device in xpu::testing::devices() {
        let blas = Blas::new(&device.queue()).unwrap();
        let (ones, mut c) = (device.upload(&[1.0_f32; 8]).unwrap(), device.zeros(8).unwrap());
        let a = Matrix::row_major(&ones, 2, 2);
        let mut refusal = |a: Matrix<f32>, stride, steps| {
            let c = MatrixMut::row_major(&mut c, 2, 2).strided_batch(1, 4).repeat(2, stride);
            blas.gemm_with(1.0, a, a, 0.0, c, steps).unwrap_err().to_string()
        };
        let none = Epilogue::default();
        assert!(refusal(a, 4, none.scale_rows(&ones)).contains("`scale_rows` has 8 elements"));
        assert!(refusal(a, 3, none).contains("overlap"));
        assert!(refusal(a.batch(&[0]).repeat(2, 0), 4, none).contains("cannot be repeated"));
        let asserting = epilogue!(|x: f32| {
            assert!(x < 0.0);
            x
        });
        assert!(refusal(a, 4, none.then(asserting)).contains("cannot assert"));
    }
}
