//! Kernels compiled for the cores. The conformance suite covers the language; this covers what is
//! particular to an NPU: vectors, chunks, products, refusals and saved designs.

use std::collections::{BTreeSet, HashSet};

use xpu_core::kernel::ir::{Builder, Expr, Literal, Op, Passing, Position, Shape, Type};
use xpu_core::kernel::{
    Atomic, Corner, Definition, Factor, Integer, Item, Row, Scalar, Strided, StridedMut, Tile,
};
use xpu_core::{Arg, DType, Device, Result, bf16, kernel};
use xpu_npu::compiler::{Argument, Compiled};
use xpu_npu::format::Image;
use xpu_npu::harness::{Test, Tolerance};
use xpu_npu::{Binary, Generation, aie2, emulator_device_of};

use crate::support::{compiled, data, fresh, passes, says};

fn on_both(check: impl Fn(&Device) -> Result<()>) {
    for generation in Generation::ALL {
        println!("on {generation}");
        check(&emulator_device_of(generation).unwrap()).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[track_caller]
fn assert_has_vectors(kernel: &Definition) {
    for generation in Generation::ALL {
        assert!(Compiled::new(kernel, generation).unwrap().has_vector_loops(), "{kernel:?}");
    }
}

#[kernel]
fn on_bfloats<const WHICH: u32>(_item: Item, a: &bf16, b: &bf16, result: &mut bf16) {
    if WHICH == 0 {
        *result = (*a as f32).exp() as bf16;
    } else if WHICH == 1 {
        *result = *a + *b;
    } else if WHICH == 2 {
        *result = *a * *b;
    } else {
        *result = (*a as f32 * 0.5) as bf16 - (*b as f32).exp() as bf16;
    }
}

fn check_bfloats<const WHICH: u32>(step: usize, expected: impl Fn(bf16, bf16) -> bf16) {
    assert_has_vectors(on_bfloats::definition::<WHICH>());
    let a = Vec::from_iter((0..=u16::MAX).step_by(step).map(bf16::from_bits));
    let mut random = fastrand::Rng::with_seed(1);
    let near = |it: &bf16| match random.u8(..8) {
        0 => random.choice([0, 0x8000, 0x7f80, 0xff80, 0x7fc0]).unwrap(),
        1 => random.u16(..),
        _ => it.to_bits() ^ random.u16(..) & 0x83ff,
    };
    let b = Vec::from_iter(a.iter().map(near).map(bf16::from_bits));
    on_both(|device| {
        let (mut results, given) =
            (device.zeros(a.len())?, [device.upload(&a)?, device.upload(&b)?]);
        on_bfloats::launch::<WHICH>(&device.queue(), a.len(), &given[0], &given[1], &mut results)?;
        for ((&a, &b), actual) in a.iter().zip(&b).zip(results.to_vec()?) {
            let expected = expected(a, b);
            let is_flushed = actual == bf16::ZERO && expected.to_f32().is_subnormal();
            let is_right =
                actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan();
            assert!(is_right || is_flushed, "{a:e} and {b:e} give {actual:e}, not {expected:e}");
        }
        Ok(())
    });
}

#[test]
fn exp_of_every_bf16_is_the_nearest() {
    check_bfloats::<0>(1, |a, _| bf16::from_f32(a.to_f64().exp() as f32));
}

#[test]
fn sums_and_products_of_bf16_are_the_nearest() {
    check_bfloats::<1>(8, |a, b| a + b);
    check_bfloats::<2>(8, |a, b| a * b);
}

#[test]
fn one_loop_rounds_in_two_ways() {
    let flushed = |x: f64| match bf16::from_f32(x as f32) {
        tiny if tiny.to_f32().is_subnormal() => bf16::ZERO.copysign(tiny),
        normal => normal,
    };
    check_bfloats::<3>(32, |a, b| flushed(a.to_f64() * 0.5) - flushed(b.to_f64().exp()));
}

#[kernel]
fn axpy(_item: Item, a: f32, x: &f32, y: &mut f32) {
    *y += a * *x;
}

#[test]
fn f32_in_vectors_is_exact() {
    assert_has_vectors(axpy::definition());
    let [x, y] = [(); 2]
        .map(|()| fresh(333, |it| f32::from_bits(it.u32(..) & 0x87ff_ffff | it.u32(..2) << 30)));
    on_both(|device| {
        let mut sums = device.upload(&y)?;
        axpy::launch(&device.queue(), x.len(), 0.3, &device.upload(&x)?, &mut sums)?;
        assert_eq!(sums.to_vec()?, Vec::from_iter(x.iter().zip(&y).map(|(x, y)| y + 0.3 * x)));
        Ok(())
    });
}

#[kernel]
fn blur<T: xpu_core::kernel::Integer>(item: Item, line: &[T], mean: &mut T) {
    let at = item.index();
    *mean = ((line[at] as u32 + line[at + 1] as u32 + line[at + 2] as u32) / 3) as T;
}

#[kernel]
fn look_up(item: Item, table: &[i16], index: &u8, found: &mut i32) {
    *found = table[*index] as i32 + item.index() as i32;
}

#[test]
fn neighbours_and_tables_reach_every_chunk_and_tail() {
    assert_has_vectors(blur::definition::<u8>());
    assert_has_vectors(look_up::definition());
    on_both(|device| {
        let queue = device.queue();
        for count in [1, 31, 1001, 150_003] {
            let line = fresh(count + 2, |it| it.u8(..));
            let mut means = device.zeros(count)?;
            blur::launch::<u8>(&queue, count, &device.upload(&line)?, &mut means)?;
            let sums = line.windows(3).map(|it| it.iter().map(|it| u32::from(*it)).sum::<u32>());
            assert!(means.to_vec()? == Vec::from_iter(sums.map(|it| (it / 3) as u8)), "{count}");
        }
        let (table, mut indices) = (fresh(200, |it| it.i16(..)), fresh(1100, |it| it.u8(..200)));
        let mut found = device.zeros(1100)?;
        look_up::launch(
            &queue,
            1100,
            &device.upload(&table)?,
            &device.upload(&indices)?,
            &mut found,
        )?;
        let expected = (0..).zip(&indices).map(|(at, it)| i32::from(table[usize::from(*it)]) + at);
        assert_eq!(found.to_vec()?, Vec::from_iter(expected));

        indices[777] = 200;
        let launched = look_up::launch(
            &queue,
            1100,
            &device.upload(&table)?,
            &device.upload(&indices)?,
            &mut found,
        );
        says(launched.map_err(Into::into), "item 777 used an index outside `table`");
        let short = blur::launch::<u8>(&queue, 64, &device.zeros(65)?, &mut device.zeros(64)?);
        says(short.map_err(Into::into), "item 63 used an index outside `line`");
        Ok(())
    });
}

#[kernel]
fn locate(item: Item, by: u16, place: &mut u32) {
    *place = item.x() + (item.y() << 10) + (item.z() << 20) + (item.index() as u16 / by) as u32;
}

#[test]
fn positions_and_quotients_are_found_in_vectors() {
    assert_has_vectors(locate::definition());
    on_both(|device| {
        for (extent, by) in
            [([1, 7, 300], 1), ([33, 1, 9], 0), ([641, 55, 2], 7), ([70_001, 1, 1], 40_000)]
        {
            let [width, height, depth]: [u32; 3] = extent;
            let mut places = device.zeros((width * height * depth) as usize)?;
            locate::launch(&device.queue(), extent, by, &mut places)?;
            for (at, place) in (0u32..).zip(places.to_vec()?) {
                let (line, quotient) = (at / width, (at as u16).checked_div(by).unwrap_or(0));
                let expected = at % width + ((line % height) << 10) + ((line / height) << 20);
                assert_eq!(place, expected + u32::from(quotient), "{at} of {extent:?}");
            }
        }
        Ok(())
    });
}

#[kernel]
fn slopes(
    item: Item,
    image: Strided<u8, 2>,
    flat: &[u8],
    bias: &u8,
    down: &mut u8,
    across: &mut u8,
) {
    let (x, y) = (item.x(), item.y());
    *down = image[[(y + 1).min(item.height() - 1), x]] - image[[y.max(1) - 1, x]];
    *across += flat[y * item.width() + (x + 1).min(item.width() - 1)] + *bias;
}

#[test]
fn an_image_larger_than_a_core_comes_with_its_halos() {
    let [width, height] = [301, 230];
    let pixels = fresh(width * height, |it| it.u8(..));
    let at = |x: usize, y: usize| pixels[y.min(height - 1) * width + x.min(width - 1)];
    on_both(|device| {
        let (given, mut down, mut across) =
            (device.upload(&pixels)?, device.zeros(pixels.len())?, device.upload(&pixels)?);
        let image = Strided::new(&given, [height, width])?;
        slopes::launch(
            &device.queue(),
            [width, height],
            image,
            &given,
            &given,
            &mut down,
            &mut across,
        )?;
        for (index, results) in down.to_vec()?.into_iter().zip(across.to_vec()?).enumerate() {
            let (x, y) = (index % width, index / width);
            let down = at(x, y + 1).wrapping_sub(at(x, y.max(1) - 1));
            assert_eq!(
                results,
                (down, at(x, y).wrapping_mul(2).wrapping_add(at(x + 1, y))),
                "{x}, {y}"
            );
        }
        Ok(())
    });
}

#[kernel]
fn centre(row: Row, all: &[i16], centred: &mut [i32]) {
    let x = row.of(all);
    let total: i32 = row.items(0..x.len()).map(|i| x[i] as i32).sum();
    for i in row.items(0..x.len()) {
        centred[i] = x[i] as i32 * x.len() as i32 - total;
    }
}

#[test]
fn rows_of_any_length_reduce_in_vectors() {
    assert_has_vectors(centre::definition());
    on_both(|device| {
        for (rows, length) in [(70, 33), (3, 512), (37, 1111)] {
            let (x, mut centred) =
                (fresh(rows * length, |it| it.i16(..)), device.zeros(rows * length)?);
            centre::launch(&device.queue(), rows, &device.upload(&x)?, &mut centred)?;
            let expected = x.chunks(length).flat_map(|row| {
                let total: i32 = row.iter().map(|it| i32::from(*it)).sum();
                row.iter().map(move |it| i32::from(*it) * length as i32 - total)
            });
            assert!(centred.to_vec()? == Vec::from_iter(expected), "{rows} x {length}");
        }
        Ok(())
    });
}

const ITEMS: usize = 100;
const INTEGERS: [DType; 6] = [DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32];

/// An expression, and its value in each item.
type Known = (Expr, Vec<Literal>);

fn awkward(random: &mut fastrand::Rng, ty: &Type) -> Literal {
    let edge = (1u64 << random.u32(..32)).wrapping_sub(random.u64(..2));
    Literal::from_bits(
        ty,
        random.choice([edge, !edge, random.clone().u64(..), random.clone().u64(..4)]).unwrap(),
    )
}

fn operand(b: &mut Builder, random: &mut fastrand::Rng, known: &[Known], ty: &Type) -> Known {
    if random.u8(..4) == 0 {
        let value = awkward(random, ty);
        return (value.into(), vec![value; ITEMS]);
    }
    let (expr, values) = &known[random.usize(..known.len()).max(random.usize(..known.len()))];
    (b.cast(expr.clone(), ty), values.iter().map(|it| it.cast(ty)).collect())
}

/// Adds a random operation on what is `known`, if that takes integers of one type.
fn extend(b: &mut Builder, random: &mut fastrand::Rng, known: &mut Vec<Known>) -> Option<()> {
    use Op::*;
    let op = *random.choice(Op::ALL).filter(|it| ![DivByPositive, RemByPositive].contains(it))?;
    let ty = Type::from(random.choice(INTEGERS)?);
    let count = (1..=2).find(|count| op.result(&vec![&ty; *count]).is_some())?;
    let (exprs, values): (Vec<_>, Vec<_>) =
        (0..count).map(|_| operand(b, random, known, &ty)).unzip();
    let results =
        (0..ITEMS).map(|item| op.evaluate(&Vec::from_iter(values.iter().map(|it| it[item]))));
    let mut results = results.collect::<Option<Vec<_>>>()?;
    let mut expr = b.operation(op, &exprs);
    if expr.ty == Type::Bool {
        let [yes, no] = [(); 2].map(|()| operand(b, random, known, &ty));
        results = (0..ITEMS)
            .map(|at| if results[at].bits() == 1 { yes.1[at] } else { no.1[at] })
            .collect();
        expr = b.choose(expr, yes.0.into(), no.0.into());
    }
    known.push((b.declare("", false, expr), results));
    Some(())
}

fn bytes_of(values: &[Literal]) -> Vec<u8> {
    values.iter().flat_map(|it| it.bits().to_le_bytes().into_iter().take(it.ty().bytes())).collect()
}

/// The IR's own generator makes kernels with loops and arrays, which stay scalar.
#[test]
fn random_expressions_in_vectors_match_the_irs_evaluation() {
    for seed in 0..std::env::var("XPU_RANDOM_KERNELS").map_or(24, |it| it.parse().unwrap()) {
        let (mut b, random) =
            (Builder::new("random", Shape::Item, 32), &mut fastrand::Rng::with_seed(seed));
        let indices = (0..ITEMS as u64).map(|it| Literal::from_bits(&Type::U32, it));
        let mut known = vec![(b.position(Position::Index), indices.collect::<Vec<_>>())];
        for passing in [
            Passing::Value { mutable: false },
            Passing::Reference { mutable: false },
            Passing::Reference { mutable: true },
        ] {
            let ty = Type::from(random.choice(INTEGERS).unwrap());
            let distinct = Vec::from_iter(
                (0..if passing.is_value() { 1 } else { ITEMS }).map(|_| awkward(random, &ty)),
            );
            known
                .push((b.parameter("given", passing, ty), distinct.repeat(ITEMS / distinct.len())));
        }
        while known.len() < 12 {
            extend(&mut b, random, &mut known);
        }
        let (output, mut expected) = known[3].clone();
        let mut total = b.save(output.clone());
        for (expr, values) in &known[8..] {
            let term = b.cast(expr.clone(), &output.ty);
            total = b.operation(Op::Add, &[total, term]);
            expected.iter_mut().zip(values).for_each(|(sum, it)| {
                *sum = Op::Add.evaluate(&[*sum, it.cast(&output.ty)]).unwrap()
            });
        }
        b.assign(output, total);
        let kernel = b.finish().unwrap();
        on_both(|device| {
            let (input, mut output) =
                (device.upload(&bytes_of(&known[2].1))?, device.upload(&bytes_of(&known[3].1))?);
            let bits = known[1].1[0].bits();
            let (byte, half, word) = (bits as u8, bits as u16, bits as u32);
            let value = match known[1].0.ty.bytes() {
                1 => Arg::value(&byte),
                2 => Arg::value(&half),
                _ => Arg::value(&word),
            };
            let args = [value, Arg::read(&input), Arg::write(&mut output)];
            // SAFETY: these are its parameters, and an item touches only its own elements.
            unsafe { xpu_core::kernel::launch_ir(&device.queue(), &kernel, ITEMS, &args) }?;
            assert!(output.to_vec()? == bytes_of(&expected), "seed {seed}:\n{kernel}");
            Ok(())
        });
    }
}

/// `c = max(scale a bᵀ, 0)`.
#[kernel]
fn layer<T: Factor, Out: Scalar>(
    corner: Corner,
    a: Strided<T, 2>,
    b: Strided<T, 2>,
    scale: i16,
    c: &mut Tile<Out, 16, 48>,
) {
    let mut sums = Tile::<T::Sum, 16, 48>::splat(0 as T::Sum);
    for k in (0..a.shape()[1]).step_by(8) {
        let right = b.tile::<48, 8>([corner.x(), k]);
        sums.add_product(&a.tile::<16, 8>([corner.y(), k]), &right.transposed());
    }
    *c = sums.map(|sum| (sum * scale as T::Sum).max(0 as T::Sum) as Out);
}

fn check_layer<T: Factor, Out: Scalar>(device: &Device, [m, n, k]: [usize; 3]) -> Result<()> {
    let [a, b] = [m, n].map(|rows| fresh(rows * k, |it| it.i32(-3..4)));
    let [left, right] =
        [&a, &b].map(|it| device.upload(&Vec::from_iter(it.iter().map(|it| it.cast::<T>()))));
    let (left, right, mut c) = (left?, right?, device.zeros(m * n)?);
    let (left, right) = (Strided::new(&left, [m, k])?, Strided::new(&right, [n, k])?);
    layer::launch::<T, Out>(&device.queue(), [n, m], left, right, -3, &mut c)?;
    for (at, actual) in c.to_vec()?.into_iter().enumerate() {
        let sum: i32 = a[at / n * k..][..k].iter().zip(&b[at % n * k..]).map(|(a, b)| a * b).sum();
        assert_eq!(actual.cast::<f64>(), (-3 * sum).max(0).cast::<Out>().cast::<f64>(), "{at}");
    }
    Ok(())
}

#[test]
fn products_of_any_size_are_mapped() {
    on_both(|device| {
        check_layer::<i8, u8>(device, [130, 35, 129])?;
        check_layer::<i16, i32>(device, [5, 70, 3])?;
        check_layer::<bf16, bf16>(device, [40, 1, 70])
    });
}

#[test]
fn the_blas_is_offered_bf16_and_i8() {
    on_both(|device| {
        let multiplier = device.multiplier().unwrap();
        assert!(!multiplier.accepts(DType::F32, [1; 3]));
        let mut sums = [0i32; 2];
        let factors = [&[1, 2, 3, 255, 254, 128][..], &[10, 20, 255]];
        multiplier.multiply(
            &device.queue(),
            DType::I8,
            [2, 1, 3],
            factors,
            bytemuck::cast_slice_mut(&mut sums),
        )?;
        assert_eq!(sums, [47, 78]);
        Ok(())
    });
}

#[kernel]
fn doubles(_item: Item, x: &f32, y: &mut f32) {
    *y = (*x as f64 / 3.0) as f32;
}

#[kernel]
fn count(_item: Item, bin: &u8, bins: &[Atomic<u32>]) {
    bins[*bin].atomic_add(1);
}

#[kernel]
fn gather(_item: Item, table: &[u32], index: &u32, value: &mut u32) {
    *value = table[*index];
}

#[kernel]
fn transpose(corner: Corner, a: Strided<i8, 2>, c: &mut Tile<i8, 8, 8>) {
    *c = a.tile::<8, 8>([corner.x(), corner.y()]).transposed();
}

#[kernel]
fn fill_tiles(tile: Row, out: StridedMut<u32, 1>) {
    for i in tile.items(out.range(0)) {
        out[[i]] = 1;
    }
}

#[test]
fn what_a_core_cannot_do_is_refused_with_its_expression() {
    let compile = |kernel| Compiled::new(kernel, Generation::Npu1);
    says(compile(doubles::definition()), "does not support f64, as in `");
    says(compile(count::definition()), "atomics, as in `bins[");
    says(compile(fill_tiles::definition()), "a `StridedMut`, such as `out`");
    says(compile(transpose::definition()), "adds the products of `a.tile(");
    says(compile(layer::definition::<f32, f32>()), "products of f32");
    let arguments = [1 << 20, 400, 400].map(Argument::Buffer);
    let launch = compile(gather::definition()).unwrap().launch(100, &arguments);
    says(launch, "reads from anywhere in 1048576 bytes of `table`, as in `table[");
}

#[kernel]
fn brighten(_item: Item, pixel: &u8, amount: u8, brighter: &mut u8) {
    *brighter = pixel.saturating_add(amount);
}

#[test]
fn a_launch_runs_from_its_two_files() {
    let pixels = fresh(1 << 15, |it| it.u8(..));
    let expected = Vec::from_iter(pixels.iter().map(|it| it.saturating_add(40)));
    for generation in Generation::ALL {
        let (compiled, image) =
            (Compiled::new(brighten::definition(), generation).unwrap(), Argument::Buffer(1 << 15));
        says(compiled.launch(5, &[image, Argument::Value(&[40]), image]), "is a buffer of 5 bytes");
        let launch = compiled.launch(1 << 15, &[image, Argument::Value(&[40]), image]).unwrap();
        assert_eq!(launch.spare_bytes, None);
        let folder = tempfile::tempdir().unwrap();
        launch.design.build().unwrap().write(folder.path()).unwrap();
        let [image, stream] = ["final.xclbin", "insts.bin"].map(|name| folder.path().join(name));
        let test = Test::new().input(&pixels).expect(&expected, Tolerance::EXACT);
        passes(&test, &Binary::read(image, stream).unwrap(), 2);
    }
}

/// The mnemonics in a listing.
fn mnemonics(listing: &str) -> impl Iterator<Item = String> {
    let lines = listing.lines().filter_map(|line| line.rsplit("*/").next()?.split("//").next());
    lines
        .flat_map(|line| line.split(';'))
        .filter_map(|it| Some(it.split_whitespace().next()?.to_lowercase()))
}

#[kernel]
fn mingle<T: Integer>(_item: Item, a: &T, b: &T, result: &mut T) {
    let (a, b) = (*a, *b);
    let chosen = if a >= b { a | b } else { a ^ b };
    *result = chosen.min(a).max(b & a) - a * b + (a < chosen) as T;
}

fn has_only(confirmed: &HashSet<String>, generation: Generation) {
    let fields = ["buffer0", "buffer1", "acquire", "release", "depth"];
    let symbols =
        ["in0", "in1", "out"].map(|port| fields.map(|it| (format!("{port}.{it}"), 2))).concat();
    let mut others = BTreeSet::new();
    for kernel in [
        on_bfloats::definition::<1>(),
        on_bfloats::definition::<3>(),
        axpy::definition(),
        blur::definition::<i8>(),
        look_up::definition(),
        locate::definition(),
        centre::definition(),
        brighten::definition(),
        mingle::definition::<u8>(),
        mingle::definition::<i16>(),
        mingle::definition::<u16>(),
        mingle::definition::<i32>(),
        mingle::definition::<u32>(),
        layer::definition::<i8, u8>(),
        layer::definition::<i16, i16>(),
        layer::definition::<bf16, bf16>(),
    ] {
        let compiled = Compiled::new(kernel, generation).unwrap();
        let program = aie2::assemble_for(generation, compiled.assembly(), symbols.clone()).unwrap();
        others.extend(mnemonics(&aie2::disassemble_for(generation, &program)));
    }
    others.retain(|it| !confirmed.contains(it));
    assert!(others.is_empty(), "{others:?}");
}

#[test]
fn aie2_gets_only_instructions_of_other_peoples_designs_and_captures() {
    let Some(captures) = data("silicon-isa") else { return };
    let mut confirmed = HashSet::new();
    for file in std::fs::read_dir(captures).unwrap().map(|it| it.unwrap().path()) {
        if file.extension().is_some_and(|it| it == "s") {
            confirmed.extend(mnemonics(&std::fs::read_to_string(file).unwrap()));
        }
    }
    for name in ["B", "C", "D", "E", "F", "H", "I"] {
        confirmed.extend(mnemonics(&aie2::disassemble(
            &compiled(name).unwrap().image.core_programs()[0].1,
        )));
    }
    has_only(&confirmed, Generation::Npu1);
}

#[test]
fn aie2p_gets_only_instructions_of_other_peoples_designs() {
    let Some(folder) = data("npu2/libraries") else { return };
    let mut programs = BTreeSet::new();
    for file in std::fs::read_dir(folder).unwrap() {
        let image = Image::read(file.unwrap().path()).unwrap();
        programs.extend(image.core_programs().into_iter().map(|(_, program)| program));
    }
    let mut confirmed = HashSet::new();
    for program in programs {
        confirmed.extend(mnemonics(&aie2::disassemble_for(Generation::Npu2, &program)));
    }
    has_only(&confirmed, Generation::Npu2);
}
