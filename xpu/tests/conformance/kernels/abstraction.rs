//! Methods, operators, traits, enums, patterns, closures and iterators mean what they do in Rust.

use xpu::prelude::*;

use super::on_npus_too;
use crate::support::{random_words, scaled};

/// Declares the same items twice: for kernels, and as plain Rust to compare with.
macro_rules! twice {
    ($(#[$attribute:ident] $item:item)*) => {
        mod marked {
            use std::ops::{Add, Mul, Neg};

            use xpu::prelude::*;

            pub struct Relu;
            type Index = i32;
            $(#[$attribute] $item)*
        }

        #[allow(clippy::all, reason = "the items try many ways to say a thing")]
        mod plain {
            use std::ops::{Add, Mul, Neg};

            pub struct Relu;
            type Index = usize;
            $(twice!(@plain $attribute $item);)*
        }
    };
    (@plain kernel_struct $item:item) => { #[derive(Clone, Copy)] $item };
    (@plain kernel_enum $item:item) => { #[derive(Clone, Copy)] $item };
    (@plain $other:ident $item:item) => { $item };
}

twice! {
    #[kernel_struct]
    pub struct Vector { pub x: i32, pub y: i32 }

    #[kernel_impl]
    impl Vector {
        const NORTH: Self = Self { x: 0, y: 1 };

        pub fn new(x: i32, y: i32) -> Self { Self { x, y } }
        pub fn dot(&self, other: Self) -> i32 { self.x * other.x + self.y * other.y }
        fn minus(mut self, other: Self) -> Self { self.x -= other.x; self.y -= other.y; self }
        fn turn(&mut self) -> Self { *self = Self::new(-self.y, self.x); *self }
        fn plus_last(self, values: &[i32]) -> i32 { self.x + values[values.len() - 1] }
    }

    #[kernel_impl]
    impl Add for Vector {
        type Output = Self;
        fn add(self, other: Self) -> Self::Output { Self::new(self.x + other.x, self.y + other.y) }
    }

    #[kernel_impl]
    impl Mul<Vector> for i32 {
        type Output = Vector;
        fn mul(self, other: Vector) -> Vector { Vector::new(self * other.x, self * other.y) }
    }

    #[kernel_impl]
    impl Neg for Vector {
        type Output = Self;
        fn neg(self) -> Self { -1 * self }
    }

    #[kernel_enum]
    #[derive(PartialEq)]
    pub enum Axis { X, Y, Both }

    #[kernel_enum]
    pub enum Shape { Empty, Circle(i32), Square(i32), Box { corner: Vector, axis: Axis } }

    #[kernel_trait]
    pub trait Measure {
        fn size(&self) -> i32;
        fn doubled(&self) -> i32 { 2 * self.size() }
    }

    #[kernel_impl]
    impl Measure for Shape {
        fn size(&self) -> i32 {
            match *self {
                Self::Empty => -1,
                Shape::Circle(r) | Shape::Square(r) if r > 50 => r,
                Shape::Circle(r @ 0..=9) => 100 * r,
                Shape::Circle(_) | Shape::Square(..) => 7,
                Shape::Box { corner: Vector { x, .. }, axis: Axis::X } => x,
                Shape::Box { corner, axis } => corner.y + if axis == Axis::Both { 1000 } else { 0 },
            }
        }
    }

    #[kernel_trait]
    pub trait Activation { fn apply(x: i32) -> i32; }

    #[kernel_impl]
    impl Activation for Relu { fn apply(x: i32) -> i32 { x.max(0) } }

    #[kernel_fn]
    fn twice_the_size<M: Measure>(it: M) -> i32 { it.doubled() }

    #[kernel_fn]
    fn halved(n: i32) -> Option<i32> { if n % 2 == 0 && n != 0 { Some(n / 2) } else { None } }

    #[kernel_fn]
    pub fn with_methods<A: Activation>(seed: i32, values: &[i32]) -> [i32; 4] {
        let mut v = Vector::new(seed % 100, seed / 100 % 100);
        let before_and_after = v.minus(v.turn());
        v = v + 3 * -v + Vector::NORTH;
        let axis = match (seed & 8 == 0, seed & 16 == 0) {
            (true, true) => Axis::X,
            (true, false) => Axis::Y,
            (false, _) => Axis::Both,
        };
        let shape = match seed & 3 {
            0 => Shape::Empty,
            1 => Shape::Circle(seed % 70),
            2 => Shape::Square(seed % 70),
            _ => Shape::Box { axis, corner: v },
        };
        let Vector { x, y: height } = before_and_after;
        let (mut odd, mut halvings) = (seed, 0);
        while let Some(half) = halved(odd) {
            odd = half;
            halvings += 1;
        }
        if let Shape::Circle(r) = shape {
            halvings += r;
        }
        let Some(half) = halved(seed / 4) else {
            return [x, height, halved(seed).unwrap_or(-5), twice_the_size(shape)];
        };
        let facts = matches!(shape, Shape::Square(n) if n > 9) as i32 + 2 * halved(half).is_none() as i32;
        [A::apply(Vector::dot(&v, before_and_after)), shape.size(), halvings + facts, v.plus_last(values)]
    }

    #[kernel_fn]
    fn total(values: &[i32]) -> i32 { values.iter().sum() }

    #[kernel_fn]
    pub fn with_iterators(seed: i32, values: &[i32]) -> [i32; 8] {
        let mut small = [seed % 10, seed / 10 % 10, 3, -4];
        for (i, x) in small.iter_mut().enumerate().skip(1) {
            *x += i as i32;
        }
        let offset = seed % 5;
        let shifted = |x: i32| x + offset;
        let halved = |x: i32| halved(x).unwrap_or(x);
        let part = &values[2..=6];
        let mut order = 0;
        for (&values, small) in part.iter().rev().zip(small).take(3) {
            if small == 0 {
                continue;
            }
            order = order * 10 + values - small;
        }
        for k in (-2i8..=offset as i8).rev().step_by(2) {
            order = order * 2 + i32::from(k);
        }
        let mut calls = 0;
        let mut counted = |x: i32| { calls += 1; x > offset };
        let found = small.iter().any(|&x| counted(x));
        [
            values.iter().zip(small.iter()).map(|(a, b)| a * b).sum::<i32>(),
            small.iter().copied().map(shifted).filter(|x| *x != 0).product(),
            (0..offset).map(|offset| offset * 2).fold(1, |all, x| all * 3 + x + offset),
            order + i32::abs(shifted(shifted(1))) + halved(seed),
            found as i32 + 2 * part.iter().all(|x| *x > offset) as i32 + 4 * calls,
            values.iter().filter(|&&x| x < offset).count() as i32,
            values.get((seed % 12) as Index).copied().unwrap_or(99) + seed.rem_euclid(-7),
            total(&values[..3]) + total(&part[4..]) + values[7..].iter().sum::<i32>(),
        ]
    }

    #[kernel_fn]
    fn scaled(factor: &i32, byte: u8) -> i32 {
        let mut wide: i32 = byte.into();
        wide += factor;
        wide + -factor * factor
    }

    #[kernel_struct]
    struct Length(i32, u8);

    #[kernel_fn]
    fn area(v: &Vector) -> i32 { v.x * v.y }

    #[kernel_fn]
    fn quartered(n: i32) -> Option<i32> { halved(halved(n)?) }

    #[kernel_fn]
    pub fn with_idioms(seed: i32, values: &[i32]) -> [i32; 8] {
        let (mut a, mut b) = (seed.abs() % 1000, 36);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        let mut corners = [Vector::new(1, 2), Vector { y: seed % 9, ..Vector::NORTH }];
        let mut which = (seed & 1) as Index;
        let chosen = &mut corners[which];
        which = 1 - which;
        chosen.x += 7;
        *chosen = *chosen + *chosen;
        let other = &corners[which];
        let limit = seed % 11;
        let mut small = [3, limit, -2];
        small.iter_mut().for_each(|x| *x *= 2);
        small.swap(0, (seed & 1) as Index + 1);
        let small = small.map(|k| k + scaled(&limit, 9) + values.last().unwrap() - values.first().unwrap());
        let Length(length, unit) = Length(seed % 50, 3);
        let Some(first) = values.get(0) else { panic!("there are no values") };
        let parity = match seed & 1 {
            0 => 10,
            1 => 20,
            _ => unreachable!(),
        };
        let x = seed as f32 / 8.0;
        [
            a + parity + first + Length(length, unit).0 * i32::from(unit),
            area(other) + 100 * area(&corners[0]) + other.x,
            quartered(seed).map(|n| n + 1).and_then(halved).map_or(-1, |n| n + 1) + halved(seed).is_some_and(|n| n % 3 == 0) as i32,
            values.iter().position(|&x| x > limit).map_or(-1, |at| at as i32),
            values.iter().copied().find(|x| *x < limit).unwrap_or(77),
            small.iter().copied().max().unwrap() + (0..limit).map(|k| 5 - k).min().unwrap_or(50),
            small.into_iter().map(|k| Vector::new(k, 1)).reduce(|u, v| u.minus(v)).unwrap().x,
            limit.pow(seed as u32 % 8) + seed.div_euclid(-7) + x.div_euclid(3.0) as i32
                + (seed.abs() + 1).ilog2() as i32 + 32 * (a as u32).is_power_of_two() as i32
                + 64 * (x * 0.0).is_sign_negative() as i32 + 128 * x.is_sign_positive() as i32,
        ]
    }
}

/// One helper at a time, since an NPU's core has no room for the code of all three.
#[kernel]
fn run_helper<const HELPER: u32>(
    _item: Item,
    seed: &i32,
    values: &[i32],
    is_negated: bool,
    results: &mut [i32; 8],
) {
    let seed = if is_negated { -*seed } else { *seed };
    if HELPER == 0 {
        let [a, b, c, d] = marked::with_methods::<marked::Relu>(seed, values);
        *results = [a, b, c, d, 0, 0, 0, 0];
    } else if HELPER == 1 {
        *results = marked::with_iterators(seed, values);
    } else {
        *results = marked::with_idioms(seed, values);
    }
}

fn compare<const HELPER: u32, const N: usize>(
    device: &Device,
    in_plain_rust: fn(i32, &[i32]) -> [i32; N],
) -> xpu::Result<()> {
    let values = [3, -1, 4, 1, 5, 9, 2, -6, 5];
    let seeds: Vec<_> =
        random_words(13, scaled(device, 4000)).iter().map(|it| (it >> 12) as i32).collect();
    let (queue, given, table) = (device.queue(), device.upload(&seeds)?, device.upload(&values)?);
    for is_negated in [false, true] {
        let mut results = device.zeros(seeds.len())?;
        run_helper::launch::<HELPER>(
            &queue,
            seeds.len(),
            &given,
            &table,
            is_negated,
            &mut results,
        )?;
        for (seed, found) in seeds.iter().zip(results.to_vec()?) {
            let seed = if is_negated { -seed } else { *seed };
            assert_eq!(found[..N], in_plain_rust(seed, &values), "{seed}");
        }
    }
    Ok(())
}

#[test]
fn results_are_plain_rusts() {
    on_npus_too(|device| {
        compare::<0, 4>(device, plain::with_methods::<plain::Relu>)?;
        compare::<1, 8>(device, plain::with_iterators)?;
        compare::<2, 8>(device, plain::with_idioms)
    });
}

#[test]
fn marked_items_work_in_ordinary_rust() {
    use marked::{Activation, Measure, Relu, Shape, Vector};
    let v = 2 * Vector::new(1, 2) + -Vector::new(5, 1);
    assert_eq!((v.x, v.y, v.dot(v)), (-3, 3, 18));
    assert_eq!((Shape::Circle(4).doubled(), Relu::apply(-2)), (800, 0));
}

#[kernel]
fn sum_part(_item: Item, values: &[i32], start: i32, end: i32, sum: &mut i32) {
    *sum = values[start..end].iter().sum();
}

#[test]
fn a_part_outside_its_slice_is_an_error() {
    on_npus_too(|device| {
        let (queue, values, mut sum) =
            (device.new_queue()?, device.upload(&[1, 2, 4])?, device.zeros(1)?);
        let mut run = |start, end| {
            sum_part::launch(&queue, 1, &values, start, end, &mut sum).and_then(|()| sum.to_vec())
        };
        assert_eq!([run(1, 3)?, run(3, 3)?], [[6], [0]]);
        for (start, end) in [(0, 4), (2, 1), (-1, 1)] {
            assert!(run(start, end).unwrap_err().to_string().contains("`values`"));
        }
        Ok(())
    });
}
