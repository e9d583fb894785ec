//! A matrix unit proves itself on each device before a kernel relies on it.

use std::collections::HashMap;

use parking_lot::Mutex;
use xpu_ir::c::tile::{MatrixUnits, Order, Target};
use xpu_ir::{Builder, Expr, Kernel, Literal, Passing, Shape, Type, sum_type};

use super::Variant;
use crate::{Arg, DType, Device, Error, Result};

/// The side of the trial's matrices: several blocks each way, for several subgroups.
const SIDE: usize = 32;

/// Whether a device's units have multiplied each type of factor correctly.
#[derive(Default)]
pub(in crate::kernel) struct Trials(Mutex<HashMap<DType, bool>>);

impl Trials {
    pub(super) fn passes(&self, device: &Device, target: &Target, factor: DType) -> bool {
        // These have run on real cards.
        if matches!(target.units, Some(MatrixUnits::Hopper | MatrixUnits::Mma(90))) {
            return true;
        }
        *self.0.lock().entry(factor).or_insert_with(|| {
            // This thread may be recording a sequence, which must not take the trial.
            let outcome = std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().spawn_scoped(scope, || run(device, target, factor));
                thread.ok().and_then(|it| it.join().ok())
            });
            let outcome = outcome.unwrap_or_else(|| Err(Error::Invalid("it did not run".to_owned())));
            if let Err(error) = &outcome {
                let device = device.selector();
                tracing::warn!(%device, %factor, %error, "the matrix units failed their trial, so tiles use plain arithmetic");
            }
            outcome.is_ok()
        })
    }
}

/// `A B + A' Bᵀ`, where `A'` is `A` in registers: every way in which a factor reaches a unit.
fn kernel(factor: DType, sum: DType) -> Result<Kernel> {
    let mut builder = Builder::new("matrix_trial", Shape::Tile, 1);
    let [a, b] = ["a", "b"].map(|name| {
        let elements = builder.parameter(name, Passing::Slice { mutable: false }, factor.into());
        let layout =
            builder.parameter("", Passing::Value { mutable: false }, Type::U32.array(2).array(2));
        builder.load_tile([elements, layout], &[Expr::count(0), Expr::count(0)], [SIDE; 2])
    });
    let output =
        builder.parameter("c", Passing::Reference { mutable: true }, Type::Tile(sum, [SIDE; 2]));
    let product = builder.product(a.clone(), b.clone());
    let sums = builder.declare("sums", true, product);
    let held = builder.declare("held", true, a);
    let turned = builder.transpose(b);
    builder.add_product(sums.clone(), held, turned);
    builder.store_tile(output, sums);
    builder.finish().map_err(|refusal| Error::Invalid(refusal.0))
}

/// Small integers, whose sums every type holds exactly.
fn numbers(seed: usize) -> Vec<i128> {
    (0..SIDE * SIDE).map(|at| ((at + seed) * (at + seed) % 1021 % 15) as i128 - 7).collect()
}

fn bytes_of(numbers: &[i128], dtype: DType) -> Vec<u8> {
    let bits = numbers.iter().map(|it| Literal::from_integer(&dtype.into(), *it).bits());
    bits.flat_map(|it| it.to_le_bytes().into_iter().take(dtype.size())).collect()
}

fn run(device: &Device, target: &Target, factor: DType) -> Result<()> {
    let sum = sum_type(factor).unwrap_or(factor);
    let kernel = kernel(factor, sum)?;
    let target = Target { orders: vec![Order::Rows; 5], ..target.clone() };
    let variant = Variant::compile(device, &kernel, target)?;
    let (a, b) = (numbers(1), numbers(500));
    let element = |at: usize| {
        let (row, column) = (at / SIDE, at % SIDE);
        (0..SIDE).map(|k| a[row * SIDE + k] * (b[k * SIDE + column] + b[column * SIDE + k])).sum()
    };
    let expected = bytes_of(&Vec::from_iter((0..SIDE * SIDE).map(element)), sum);
    let (a, b) = (device.upload(&bytes_of(&a, factor))?, device.upload(&bytes_of(&b, factor))?);
    let (queue, mut sums) = (device.new_queue()?, device.zeros::<u8>(expected.len())?);
    let (side, layout) = (SIDE as u32, [SIDE, SIDE, SIDE, 1].map(|it| it as u32));
    let args = [
        Arg::read(&a),
        Arg::value(&layout),
        Arg::read(&b),
        Arg::value(&layout),
        Arg::write(&mut sums),
    ];
    // SAFETY: these are the kernel's arguments, whole buffers of the shape that `layout` gives.
    unsafe { variant.enqueue(&queue, &kernel, [side, side, 1], &args, &[])? };
    if sums.to_vec()? == expected {
        Ok(())
    } else {
        Err(Error::Invalid("a product is wrong".to_owned()))
    }
}
