//! Each unit that the processor has, against sums in wider types. The BLAS's own tests reach only
//! the best one.

use std::cell::Cell;

use fastrand::Rng;

use super::{Block, DType, Task, Unit};
use crate::cpu::{Address, Cpu};
use crate::{Element, bf16};

fn units(kind: DType) -> Vec<Unit> {
    let isa = Cpu::new(&xpu::open("cpu").unwrap()).unwrap().isa;
    let units: Vec<_> = Unit::all(isa, kind).collect();
    if units.is_empty() {
        eprintln!("skipped: this processor does not multiply words of {kind}");
    }
    units
}

struct Matrix<T> {
    values: Vec<T>,
    block: Block,
}

impl<T: Element> Matrix<T> {
    /// It is stored by rows or by columns, with gaps between them.
    fn random(random: &mut Rng, rows: usize, columns: usize, draw: fn(&mut Rng) -> T) -> Self {
        let is_turned = random.bool();
        let [height, width] = if is_turned { [columns, rows] } else { [rows, columns] };
        let ld = height + random.usize(..3);
        let mut values: Vec<_> = (0..ld * width).map(|_| draw(random)).collect();
        let dense = Block::dense::<f32>(std::ptr::null_mut(), height, width, ld);
        let block = Block { first: Address::new(values.as_mut_ptr()), kind: T::DTYPE, ..dense };
        Self { values, block: if is_turned { block.transpose() } else { block } }
    }

    fn at(&self, row: usize, column: usize) -> T {
        self.values[row * self.block.down + column * self.block.across]
    }
}

/// Small shapes, with one side in turn long enough to be cut into pieces.
fn shape(random: &mut Rng, round: usize) -> [usize; 3] {
    let mut shape = [(); 3].map(|()| random.usize(1..70));
    if let Some(side) = shape.get_mut(round % 6) {
        *side += [520, 130, 1030][round % 6];
    }
    shape
}

#[test]
fn integer_sums_are_exact() {
    for unit in units(DType::I8) {
        let mut random = Rng::with_seed(1);
        for round in 0..48 {
            let [m, n, k] = shape(&mut random, round);
            let a = Matrix::random(&mut random, m, k, |random| random.i8(..));
            let b = Matrix::random(&mut random, k, n, |random| random.i8(..));
            // SAFETY: the processor has the unit, and the blocks describe live vectors.
            let sums = unsafe { unit.integer_sums(&a.block, &b.block) };
            for (index, sum) in sums.into_iter().enumerate() {
                let term = |it| i32::from(a.at(index % m, it)) * i32::from(b.at(it, index / m));
                assert_eq!(sum, (0..k).map(term).sum::<i32>(), "{unit:?}, {m} x {n} x {k}");
            }
        }
    }
}

/// Gives `2 * a * b + beta * old`, and how many parts the unit declined.
fn product(unit: Unit, a: &Matrix<bf16>, b: &Matrix<bf16>, beta: f64, old: f32) -> (Vec<f32>, u32) {
    let [m, n] = [a.block.rows, b.block.columns];
    let mut results = vec![old; m * n];
    let c = Block::dense(results.as_mut_ptr(), m, n, m);
    let task = Task { alpha: 2.0.into(), a: a.block, b: b.block, beta: beta.into(), c };
    let declined = Cell::new(0);
    // SAFETY: the processor has the unit, and the blocks describe live vectors.
    unsafe { unit.multiply(&task, |_| declined.set(declined.get() + 1)) };
    (results, declined.get())
}

#[test]
fn sums_of_small_whole_bf16_are_exact() {
    let draw = |random: &mut Rng| bf16::from_f32(random.i8(-20..=20).into());
    for unit in units(DType::Bf16) {
        let mut random = Rng::with_seed(2);
        for round in 0..48 {
            let [m, n, k] = shape(&mut random, round);
            let a = Matrix::random(&mut random, m, k, draw);
            let b = Matrix::random(&mut random, k, n, draw);
            let (beta, old, added) =
                if random.bool() { (0.0, f32::NAN, 0.0) } else { (3.0, 5.0, 15.0) };
            let (results, declined) = product(unit, &a, &b, beta, old);
            assert_eq!(declined, 0);
            for (index, result) in results.into_iter().enumerate() {
                let term = |it| a.at(index % m, it).to_f32() * b.at(it, index / m).to_f32();
                let sum: f32 = (0..k).map(term).sum();
                assert_eq!(result, 2.0 * sum + added, "{unit:?}, {m} x {n} x {k}");
            }
        }
    }
}

#[test]
fn whatever_could_underflow_is_declined() {
    let draw = |random: &mut Rng| bf16::from_bits(random.u16(..0x4000) | random.u16(..) & 0x8000);
    for unit in units(DType::Bf16) {
        let mut random = Rng::with_seed(3);
        let mut taken = 0;
        for _ in 0..2000 {
            let a = Matrix::random(&mut random, 1, 1, draw);
            let b = Matrix::random(&mut random, 1, 1, draw);
            if let (results, 0) = product(unit, &a, &b, 0.0, 0.0) {
                let exact = 2.0 * a.at(0, 0).to_f64() * b.at(0, 0).to_f64();
                assert_eq!(f64::from(results[0]), exact, "{unit:?}");
                taken += 1;
            }
        }
        assert!(taken > 500, "{unit:?} took {taken}");
    }
}
