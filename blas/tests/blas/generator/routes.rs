//! Tensor cores, slices, windows and tiny batches, against the CPU device. Whatever a routine must
//! not read holds NaN, and whatever it must not write is compared too.

use xpu::Device;
use xpu_blas::{
    Blas, DType, Diagonal, Element, Elements, Entry, IntegerUnits, Layout, MatrixOf, Side,
    Triangle, bf16, c32, c64, f16,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Routine {
    Gemm,
    Hemm,
    Herk,
    Her2k,
    Trmm,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    routine: Routine,
    shape: [usize; 3],
    batch: usize,
    layouts: [Layout; 3],
    /// Whether columns start on 16-byte boundaries.
    aligned: bool,
    side: Side,
    triangle: Triangle,
    beta: f64,
    scratch_limit: Option<u64>,
    integer_units: IntegerUnits,
    /// The value of the middle element of trmm's B.
    middle: Option<f64>,
}

impl Case {
    fn random(routine: Routine, shape: [usize; 3], seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let layouts =
            [(); 3].map(|()| if random.bool() { Layout::RowMajor } else { Layout::ColumnMajor });
        Self {
            routine,
            shape,
            batch: 1,
            layouts,
            aligned: random.bool(),
            side: if random.bool() { Side::Left } else { Side::Right },
            triangle: if random.bool() { Triangle::Lower } else { Triangle::Upper },
            beta: if random.bool() { 0.0 } else { -0.5 },
            scratch_limit: None,
            integer_units: IntegerUnits::Never,
            middle: None,
        }
    }

    fn shapes(&self) -> [(usize, usize); 3] {
        let [m, n, k] = self.shape;
        let order = if self.side == Side::Left { m } else { n };
        match self.routine {
            Routine::Gemm => [(m, k), (k, n), (m, n)],
            Routine::Hemm | Routine::Trmm => [(order, order), (m, n), (m, n)],
            Routine::Herk | Routine::Her2k => [(n, k), (n, k), (n, n)],
        }
    }

    /// An operand's leading dimension, and the distance between its items.
    fn steps(&self, which: usize) -> (usize, usize) {
        let (rows, columns) = self.shapes()[which];
        let (run, runs) =
            if self.layouts[which] == Layout::RowMajor { (columns, rows) } else { (rows, columns) };
        let ld = if self.aligned { run.next_multiple_of(8) } else { run | 1 };
        (ld, ld * (runs + 1))
    }

    fn values<T: Entry>(&self, which: usize) -> Vec<T> {
        let ((rows, columns), (ld, stride)) = (self.shapes()[which], self.steps(which));
        let halved = match self.routine {
            Routine::Gemm => false,
            Routine::Hemm | Routine::Trmm => which == 0,
            Routine::Herk | Routine::Her2k => which == 2,
        };
        let mut values = vec![T::from_c64(c64::new(f64::NAN, f64::NAN)); stride * self.batch];
        if which == 2 && self.beta == 0.0 && self.routine != Routine::Trmm {
            return values;
        }
        let mut random = fastrand::Rng::with_seed(which as u64);
        for (item, index) in
            (0..self.batch).flat_map(|item| (0..rows * columns).map(move |it| (item, it)))
        {
            let (i, j) = (index % rows, index / rows);
            let at = if self.layouts[which] == Layout::RowMajor { i * ld + j } else { j * ld + i };
            if let Some(middle) = self.middle
                && which == 2
                && (i, j) == (rows / 2, columns / 2)
            {
                values[item * stride + at] = T::from_c64(middle.into());
            } else if !halved || self.triangle.contains(i, j) {
                values[item * stride + at] =
                    T::from_c64(c64::new(random.f64() - 0.5, random.f64() - 0.5));
            }
        }
        values
    }

    fn matrix<'a, E: Elements<'a>>(&self, which: usize, elements: impl Into<E>) -> MatrixOf<'a, E> {
        let ((rows, columns), (ld, stride)) = (self.shapes()[which], self.steps(which));
        MatrixOf::new(elements, self.layouts[which], rows, columns, ld)
            .strided_batch(self.batch, stride)
    }

    fn run<T: Entry>(&self, device: &Device) -> Vec<T> {
        let [a, b, mut c] = [0, 1, 2].map(|which| device.upload(&self.values::<T>(which)).unwrap());
        let blas = Blas::new(&device.queue()).unwrap();
        self.scratch_limit.inspect(|&bytes| blas.set_scratch_limit(bytes));
        blas.set_integer_units(self.integer_units);
        let [alpha, beta] = [c64::new(0.75, -0.25), self.beta.into()];
        let (wide, real) = (T::Wide::from_c64, T::Real::from_c64);
        let (x, y, z, half) =
            (self.matrix(0, &a), self.matrix(1, &b), self.matrix(2, &mut c), self.triangle);
        match self.routine {
            Routine::Gemm => blas.gemm::<T>(wide(alpha), x, y, wide(beta), z),
            Routine::Hemm => blas.hemm(self.side, wide(alpha), x.hermitian(half), y, wide(beta), z),
            Routine::Herk => blas.herk(real(alpha), x, real(beta), z.hermitian(half)),
            Routine::Her2k => blas.her2k(wide(alpha), x, y, real(beta), z.hermitian(half)),
            Routine::Trmm => {
                blas.trmm(self.side, wide(alpha), x.triangular(half, Diagonal::NonUnit), z)
            }
        }
        .unwrap();
        c.to_vec().unwrap()
    }

    fn check<T: Entry>(&self, device: &Device) {
        let (actual, host) = (self.run::<T>(device), xpu::open("cpu").unwrap());
        let with = |value| Self { middle: self.middle.map(|_| value), ..*self }.run::<T>(&host);
        let mut expected = with(0.0);
        // An infinity must reach the results that depend on it, and no others.
        for (expected, other) in
            expected.iter_mut().zip(self.middle.map_or_else(Vec::new, |_| with(3e4)))
        {
            if *expected != other {
                *expected = T::from_c64(f64::NAN.into());
            }
        }
        let depth = self.shape.into_iter().max().unwrap() as f64;
        let tolerance = match T::DTYPE.real() {
            DType::Bf16 => 1e-2 * depth.sqrt(),
            DType::F16 => 1e-3 * depth.sqrt(),
            DType::F32 => 5e-7 * (depth + 8.0),
            _ => 1e-15 * (depth + 8.0),
        };
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            let (actual, expected) = (actual.to_c64(), expected.to_c64());
            let agrees = (actual - expected).norm() <= tolerance
                || !(actual.is_finite() || expected.is_finite());
            assert!(
                agrees,
                "{} on {device}: [{index}] is {actual}, not {expected}, in {self:?}",
                T::DTYPE
            );
        }
    }
}

fn large_products<T: Entry>() {
    for device in super::devices_with_tensor_cores() {
        let routines = [Routine::Gemm, Routine::Hemm, Routine::Herk, Routine::Her2k, Routine::Trmm];
        // The sizes reach each rung of the ladder, and the last cases run in windows and items.
        let sizes = [
            ([523, 517, 401], 1),
            ([1411, 1397, 209], 1),
            ([2810, 2799, 131], 1),
            ([270, 261, 259], 7),
        ];
        std::thread::scope(|scope| {
            for (index, routine) in routines.into_iter().enumerate() {
                for (size, (shape, batch)) in sizes.into_iter().enumerate() {
                    let seed = (T::DTYPE as usize * 100 + index * 10 + size) as u64;
                    let case = Case { batch, ..Case::random(routine, shape, seed) };
                    let middle = (routine == Routine::Trmm && size == 0).then_some(f64::INFINITY);
                    scope.spawn(move || {
                        Case { middle, ..case }.check::<T>(device);
                        if size % 3 == 0 {
                            Case { scratch_limit: Some(T::DTYPE.size() as u64 * 300_000), ..case }
                                .check::<T>(device);
                        }
                    });
                }
            }
        });
        for routine in [Routine::Gemm, Routine::Her2k] {
            Case::random(routine, [130, 141, 9001], 1).check::<T>(device);
        }
    }
}

#[test]
fn large_products_in_f32() {
    large_products::<f32>();
}

#[test]
fn large_products_in_f64() {
    large_products::<f64>();
}

#[test]
fn large_products_in_c32() {
    large_products::<c32>();
}

#[test]
fn large_products_in_c64() {
    large_products::<c64>();
}

#[test]
fn large_products_in_16_bits() {
    large_products::<f16>();
    large_products::<bf16>();
}

fn by_residues(routine: Routine, shape: [usize; 3], seed: u64) -> Case {
    Case { integer_units: IntegerUnits::Always, ..Case::random(routine, shape, seed) }
}

#[test]
fn large_products_by_residues() {
    for device in super::devices_with_tensor_cores() {
        std::thread::scope(|scope| {
            for routine in
                [Routine::Gemm, Routine::Hemm, Routine::Herk, Routine::Her2k, Routine::Trmm]
            {
                let seed = routine as u64;
                let windowed = by_residues(routine, [700, 643, 300], seed + 10);
                let windowed = Case { scratch_limit: Some(16 << 20), batch: 2, ..windowed };
                for case in [by_residues(routine, [1411, 1397, 901], seed), windowed] {
                    scope.spawn(move || case.check::<f64>(device));
                    scope.spawn(move || case.check::<c64>(device));
                }
            }
        });
    }
}

#[test]
fn residues_take_triangles_windows_and_any_depth() {
    for device in super::devices().filter(|device| device.capabilities().f64) {
        let windowed = by_residues(Routine::Herk, [0, 270, 259], 1);
        Case { scratch_limit: Some(5 << 20), ..windowed }.check::<f64>(device);
        let trmm = by_residues(Routine::Trmm, [530, 3, 0], 3);
        Case { side: Side::Left, ..trmm }.check::<f64>(device);
        by_residues(Routine::Gemm, [3, 2, 33_001], 2).check::<f64>(device);
    }
}

#[test]
#[ignore = "it takes all of a card's memory, so it must run alone"]
fn a_nearly_full_card_gets_its_answer() {
    let cases = [Routine::Gemm, Routine::Trmm].map(|it| Case::random(it, [4099, 4097, 4101], 1));
    let cards = xpu::testing::devices_of(xpu::Backend::Cuda);
    let Some(card) = cards.first() else { return };
    for device in super::devices_with_tensor_cores() {
        cases[0].check::<f32>(device);
        device.release_cached_memory();
        // Room for three operands of 66 MiB, and not for the packed form of one.
        let room = card.zeros::<u8>(240 << 20).unwrap();
        let fill = |bytes| std::iter::from_fn(move || card.zeros::<u8>(bytes).ok());
        let ballast: Vec<_> = [4 << 30, 128 << 20, 4 << 20].into_iter().flat_map(fill).collect();
        drop(room);
        card.release_cached_memory();
        cases.iter().for_each(|case| case.check::<f32>(device));
        drop(ballast);
        card.release_cached_memory();
    }
}

#[test]
fn deep_products_run_in_slices() {
    for device in super::devices() {
        Case::random(Routine::Gemm, [9, 14, 5003], 1).check::<f32>(device);
        Case { batch: 2, ..Case::random(Routine::Her2k, [7, 7, 1500], 2) }.check::<c32>(device);
    }
}

#[test]
fn batches_of_tiny_products() {
    for device in super::devices() {
        Case { batch: 77, ..Case::random(Routine::Gemm, [4, 4, 4], 1) }.check::<f32>(device);
        Case { batch: 33, ..Case::random(Routine::Gemm, [13, 16, 9], 2) }.check::<f32>(device);
        Case { batch: 20, ..Case::random(Routine::Hemm, [7, 5, 0], 3) }.check::<c32>(device);
    }
}

#[test]
fn trmm_runs_in_little_scratch_memory_and_keeps_an_infinity_to_its_rows() {
    for device in super::devices() {
        let case = Case::random(Routine::Trmm, [70, 45, 0], 4);
        Case { scratch_limit: Some(4000), middle: Some(f64::INFINITY), ..case }
            .check::<f32>(device);
    }
}
