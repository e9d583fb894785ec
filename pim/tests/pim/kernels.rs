//! `#[kernel]`s on PIM, against the CPU and against the interpreter.

use fastrand::Rng;
use xpu::prelude::*;
use xpu::{Error, Queue, f16};
use xpu_pim::{Config, Emulator, Operation, Pim, Report};

use crate::{bits, halves, pim, random_config, uniform};

#[kernel]
fn gate(_item: Item, a: &f16, b: &f16, c: &f16, output: &mut f16) {
    *output = (*a + *b) * *c;
}

/// Each four numbers are an operation, its result and its operands, so any expression is a program.
#[kernel]
fn calculate(
    _item: Item,
    program: &[u32],
    scalars: &[f16],
    input: &f16,
    first: &mut f16,
    second: &mut f16,
) {
    let mut values = [*input, *first, *second, *input, *first, scalars[0]];
    for step in 0..program.len() / 4 {
        let left = values[program[4 * step + 2]];
        let right = values[program[4 * step + 3]];
        values[program[4 * step + 1]] = match program[4 * step] {
            0 => left + right,
            1 => left * right,
            2 => left - right,
            3 => left * scalars[step],
            4 => scalars[step] - left,
            5 => left.max(f16::ZERO),
            _ => -left,
        };
    }
    *first = values[0];
    *second = values[1];
}

#[kernel_fn]
fn horner(sum: &mut f16, x: f16, coefficients: &[f16]) {
    for coefficient in coefficients {
        *sum = *sum * x + *coefficient;
    }
}

#[kernel]
fn polynomial(_item: Item, coefficients: &[f16], x: &f16, sum: &mut f16) {
    *sum = f16::ZERO;
    horner(sum, *x, coefficients);
}

#[kernel]
fn gated_halves(item: Item, both: &[f16], output: &mut f16) {
    let gate = both[item.index()];
    let gate = if gate > f16::ZERO { gate } else { f16::ZERO };
    *output = (gate as f32 / 4.0) as f16 * both[item.index() + item.count()];
}

type Launch<'a> = &'a dyn Fn(&Queue, &mut [f16], &mut [f16]) -> xpu::Result<()>;

/// The CPU, the fast path and the interpreter give the same bits, and the last two the same cycles.
#[track_caller]
fn agree(config: &Config, start: [&[f16]; 2], launch: Launch) -> Vec<Report> {
    let mut expected = start.map(<[f16]>::to_vec);
    let [first, second] = &mut expected;
    launch(&xpu::open("cpu").unwrap().queue(), first, second).unwrap();
    let fast = Emulator::new(config.clone()).unwrap();
    let [fast, interpreted] = [fast.clone(), fast.interpreted()].map(|emulator| {
        let [mut first, mut second] = start.map(<[f16]>::to_vec);
        let pim = Pim::with_driver(emulator).unwrap();
        let reports = pim.measure(|queue| launch(queue, &mut first, &mut second)).unwrap();
        // `max` may give either zero.
        let same = |(left, right): (&f16, &f16)| left == right || left.is_nan() && right.is_nan();
        assert!(first.iter().zip(&expected[0]).chain(second.iter().zip(&expected[1])).all(same));
        (reports, bits(&first), bits(&second))
    });
    assert!(fast == interpreted, "{:?} and {:?}", fast.0, interpreted.0);
    fast.0
}

fn passes(reports: &[Report]) -> usize {
    let Some(Operation::Kernel { passes, .. }) = reports.first().map(|it| it.operation) else {
        return 0;
    };
    passes
}

#[test]
fn a_fused_expression_takes_fewer_cycles_than_its_calls() -> xpu::Result<()> {
    let (pim, mut random) = (pim(), Rng::with_seed(1));
    let count = 1 << 20;
    let [a, b, c] =
        [(); 3].map(|()| pim.device().upload(&uniform(&mut random, count, 4.0)).unwrap());
    let [mut sum, mut apart, mut fused] = [(); 3].map(|()| pim.device().zeros(count).unwrap());
    let calls = pim.add(&a, &b, &mut sum)?.pim_cycles + pim.mul(&sum, &c, &mut apart)?.pim_cycles;
    let reports = pim.measure(|queue| gate::launch(queue, count, &a, &b, &c, &mut fused))?;
    assert_eq!(bits(&fused.to_vec()?), bits(&apart.to_vec()?));
    let [report] = reports[..] else { panic!("{reports:?}") };
    assert_eq!((passes(&reports), report.total_cycles), (1, report.pim_cycles));
    assert!(report.pim_cycles < calls, "{} against {calls}", report.pim_cycles);
    Ok(())
}

#[test]
fn random_expressions_agree_on_every_kind_of_value() {
    let mut random = Rng::with_seed(2);
    let mut most_passes = 0;
    for round in 0..300 {
        let mut config = random_config(&mut random);
        config.channels = 1;
        let count = random.usize(1..config.banks() * 300);
        let steps = random.usize(1..if round % 3 == 0 { 120 } else { 12 });
        let step = |_| [random.u32(..7), random.u32(..6), random.u32(..6), random.u32(..6)];
        let program = (0..steps).flat_map(step).collect::<Vec<_>>();
        let scalars = uniform(&mut random, steps, 1.0);
        let [input, first, second] = [(); 3].map(|()| match round % 2 {
            0 => uniform(&mut random, count, 1.0),
            _ => (0..count).map(|_| f16::from_bits(random.u16(..))).collect(),
        });
        let reports = agree(&config, [&first, &second], &|queue, first, second| {
            calculate::launch(queue, count, &program, &scalars, &input, first, second)
        });
        most_passes = most_passes.max(passes(&reports));
    }
    assert!(most_passes > 2, "no expression was long enough to be split twice");
}

#[test]
fn a_polynomial_takes_a_pass_for_each_eight_addends() {
    let mut random = Rng::with_seed(3);
    let x = uniform(&mut random, 5000, 1.0);
    for (terms, expected) in [(1, 1), (8, 1), (9, 2), (24, 3)] {
        let coefficients = uniform(&mut random, terms, 1.0);
        let reports = agree(&Config::default(), [&x, &[]], &|queue, sum, _| {
            polynomial::launch(queue, x.len(), &coefficients, &x, sum)
        });
        assert_eq!(passes(&reports), expected, "{terms} terms");
    }
}

#[test]
fn slices_are_read_at_the_items_index_and_checked() {
    let both = halves([8.0, -8.0, f32::NAN, 1.0, 3.0, 3.0, 3.0, f32::INFINITY]);
    agree(&Config::default(), [&[f16::ONE; 4], &[]], &|queue, output, _| {
        gated_halves::launch(queue, 4, &both, output)
    });
    let queue = pim().device().queue();
    let error = gated_halves::launch(&queue, 4, &both[..7], &mut [f16::ONE; 4]).unwrap_err();
    assert!(
        matches!(&error, Error::KernelFault { fault, .. } if fault.contains("item 3")),
        "{error}"
    );
}

#[test]
fn a_sequence_replays_a_kernel() -> xpu::Result<()> {
    let device = pim().device().clone();
    let coefficients = device.upload(&halves([2.0, 1.0]))?;
    let mut x = device.upload(&halves([1.0, 2.0]))?;
    let mut sum = device.zeros::<f16>(2)?;
    let queue = device.queue();
    let sequence =
        queue.record_sequence(|queue| polynomial::launch(queue, 2, &coefficients, &x, &mut sum))?;
    assert_eq!(sum.to_vec()?, [f16::ZERO; 2]);
    xpu::View::from(&halves([3.0, 4.0])).copy_to(&mut x)?;
    sequence.replay((&coefficients, &x, &mut sum))?;
    assert_eq!(sum.to_vec()?, halves([7.0, 9.0]));
    Ok(())
}

#[kernel]
fn beyond_pim(item: Item, which: u32, values: &[f16], x: &mut f16) {
    match which {
        0 => *x = (*x as f32).exp() as f16,
        1 => *x = (*x as f32 * *x as f32 + 1.0) as f16,
        2 => *x = values[item.index() / 2],
        3 => *x = (*x as f32 * 0.1) as f16,
        _ => {
            if *x < values[0] {
                *x = values[1];
            }
        }
    }
}

#[kernel]
fn double(_item: Item, x: &mut f32) {
    *x *= 2.0;
}

#[test]
fn the_rest_is_refused_with_the_expression_and_the_reason() {
    let queue = pim().device().queue();
    let mut x = [f16::ONE; 2];
    let expected = [
        [".exp()", "only adds"],
        ["+ 1", "compute in f16"],
        ["item.index() / 2", "its own index"],
        ["0.1", "compute in f16"],
        [" < ", "the same path"],
    ];
    for (which, parts) in (0..).zip(expected) {
        let error = beyond_pim::launch(&queue, 2, which, &[f16::PI; 2], &mut x).unwrap_err();
        assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
    }
    assert_eq!(x, [f16::ONE; 2]);
    let error = double::launch(&queue, 1, &mut [1.0]).unwrap_err().to_string();
    assert!(error.contains("`x`") && error.contains("only f16"), "{error}");
}
