//! Item kernels: control flow, helpers, structs, constants and launch shapes.

use xpu::prelude::*;

use super::{everywhere, on_npus_too};
use crate::support::{random_words, scaled};

mod geometry {
    use xpu::prelude::*;

    #[kernel_struct]
    #[derive(Debug, PartialEq)]
    pub struct Point<T> {
        pub x: T,
        pub y: T,
    }

    #[kernel_fn]
    pub fn dot<T: Number>(a: Point<T>, b: &Point<T>) -> T {
        a.x * b.x + a.y * b.y
    }

    #[kernel_fn]
    pub fn turn<T: Number>(point: &mut Point<T>) {
        *point = Point { y: point.x, x: -point.y };
    }
}

use geometry::{Point, dot};

#[kernel_struct]
#[derive(Debug, PartialEq)]
struct Body {
    at: Point<i32>,
    history: [i32; 3],
}

const NORTH: Point<i32> = Point { x: 0, y: 1 };

#[kernel]
fn advance(item: Item, bodies: &[Body], wind: Point<i32>, body: &mut Body) {
    let mut at = bodies[bodies.len() - 1 - item.index()].at;
    geometry::turn(&mut at);
    geometry::turn(&mut body.at);
    body.history[item.index() % 3] += dot(at, &wind) + geometry::dot::<i32>(NORTH, &at);
    body.at.x += bodies[0].history[item.index() % 3];
}

#[test]
fn helpers_and_structs_work_across_modules() {
    on_npus_too(|device| {
        let body = |i: i32| Body { at: Point { x: i, y: 3 - 2 * i }, history: [i + 1, 20, 300] };
        let (bodies, wind): (Vec<_>, _) = ((0..70).map(body).collect(), Point { x: 5, y: -7 });
        let mut moved = device.upload(&bodies)?;
        advance::launch(&device.queue(), 70, &device.upload(&bodies)?, wind, &mut moved)?;
        for (i, moved) in moved.to_vec()?.into_iter().enumerate() {
            let (mut expected, other) = (bodies[i], bodies[69 - i].at);
            expected.at = Point { x: bodies[0].history[i % 3] - expected.at.y, y: expected.at.x };
            expected.history[i % 3] += -other.y * 5 + other.x * -7 + other.x;
            assert_eq!(moved, expected);
        }
        Ok(())
    });
    assert_eq!(dot(Point { x: 2.0, y: 3.0 }, &Point { x: 4.0, y: 5.0 }), 23.0);
}

#[kernel_struct(local)]
struct Best {
    is_found: bool,
    value: u64,
    place: Option<u8>,
}

#[kernel]
fn keep_best(item: Item, result: &mut u64) {
    let mut all = [Best { is_found: false, value: 7, place: None }; 2];
    all[item.index() % 2] = Best { is_found: true, value: 1 << 40, place: Some(3) };
    *result = all[1].value + all[1].place.unwrap_or(20) as u64 + all[0].is_found as u64 * 100;
}

#[test]
fn a_local_struct_may_have_padding() {
    everywhere(|device| {
        let mut results = device.zeros(2)?;
        keep_best::launch(&device.queue(), 2, &mut results)?;
        assert_eq!(results.to_vec()?, [127, (1 << 40) + 3]);
        Ok(())
    });
}

const PRIMES: [u32; 6] = [2, 3, 5, 7, 11, 13];
const SEVEN: u32 = 7;

/// Defines a helper, and the same text as plain Rust to compare it with.
macro_rules! with_reference {
    (fn $name:ident / $reference:ident $parameters:tt -> $result:ty $body:block) => {
        #[kernel_fn]
        fn $name $parameters -> $result $body

        #[allow(clippy::all, unused_assignments)]
        fn $reference $parameters -> $result $body
    };
}

with_reference! {
    fn wander / wander_in_rust(seed: u32) -> u32 {
        // These names are keywords, types or functions in C.
        let (mut int, float4, mut exp) = (seed % 1000, seed >> 28, 0u32);
        let local = match float4 {
            0 | 1 => 10,
            SEVEN if int > 500 => 20,
            3..=5 | 12.. => {
                let int = int + 1;
                int
            }
            _ => 30,
        };
        let local = local + if int % 2 == 0 { 1 } else if int % 3 == 0 { return int } else { 2 };
        while {
            exp += 1;
            int > 1 && exp < 40
        } {
            if int % 2 == 0 {
                int /= 2;
                continue;
            }
            int = 3 * int + 1;
            if int > 5000 || { exp += 1; exp == 17 } {
                break;
            }
        }
        let ordered = exp + { exp *= 2; exp } * 100 + exp;
        let mut grid = [[0u32; 3]; 2];
        grid[1][2] = ordered;
        let [_, row] = grid;
        let mut at = 1;
        exp += grid[at][{ at -= 1; 2 }] % 7;
        exp += [exp, 1][{ exp += 2; at }];
        let mut from = seed % 4;
        for i in (from..9).step_by({ from += 1; 2 }) {
            exp += i * from;
        }
        grid[1][2] = 0;
        loop {
            exp += 3;
            if exp % 5 == 0 {
                return local + int + exp + row[2] + grid[1][2] + PRIMES[3];
            }
        }
    }
}

#[kernel]
fn wander_all(_item: Item, value: &mut u32) {
    *value = wander(*value);
}

#[test]
fn control_flow_and_order_of_evaluation_are_rusts() {
    on_npus_too(|device| {
        let seeds = random_words(7, scaled(device, 20_000));
        let mut values = device.upload(&seeds)?;
        wander_all::launch(&device.queue(), seeds.len(), &mut values)?;
        assert_eq!(values.to_vec()?, seeds.into_iter().map(wander_in_rust).collect::<Vec<_>>());
        Ok(())
    });
}

#[kernel_fn]
fn search(sorted: &[u32], wanted: u32) -> (u32, bool) {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = (low + high) / 2;
        if sorted[middle] < wanted { low = middle + 1 } else { high = middle }
    }
    (low, low < sorted.len() && sorted[low] == wanted)
}

const COPIES: PerDevice = PerDevice::new(5, 3);

#[kernel]
fn look_up<const SCALE: usize>(item: Item, sorted: &[u32], found: &mut [u32; 4]) {
    let (position, is_present) = search(sorted, item.index());
    let copies = [PRIMES[item.index() % PRIMES.len()]; COPIES];
    #[unroll]
    for k in 0..2 {
        found[3] += sorted.load::<2>(k + 1)[k];
    }
    found[0] = position * SCALE;
    found[1] = is_present as u32;
    found[2] = copies[COPIES - 1] * copies.len();
}

#[test]
fn constants_tables_and_buffers_reach_helpers() {
    on_npus_too(|device| {
        let (sorted, mut found) = (device.upload(&[99, 1, 4, 9, 16])?, device.zeros(20)?);
        look_up::launch::<10>(&device.queue(), 20, sorted.slice(1..)?, &mut found)?;
        for (i, found) in (0..).zip(found.to_vec()?) {
            let searched = [1, 4, 9, 16].binary_search(&i);
            let (Ok(position) | Err(position)) = searched;
            let copies = PRIMES[i % 6] * COPIES.on(device);
            assert_eq!(found, [position as u32 * 10, searched.is_ok().into(), copies, 20]);
        }
        Ok(())
    });
}

#[kernel]
fn locate(item: Item, place: &mut [u32; 4]) {
    *place =
        [item.x(), item.y(), item.z(), item.index() + item.count() + item.width() * item.height()];
}

#[test]
fn every_item_runs_once_and_knows_its_place() {
    on_npus_too(|device| {
        let large = scaled(device, 1201) as u32;
        for [width, height, depth] in
            [[0, 5, 1], [1, 1, 1], [257, 1, 1], [3, 5, 7], [large, 499, 2]]
        {
            let count = (width * height * depth) as usize;
            let mut places = device.zeros(count + 2)?;
            locate::launch(&device.queue(), [width, height, depth], places.slice_mut(1..=count)?)?;
            let place = |i| {
                [
                    i % width,
                    i / width % height,
                    i / width / height,
                    i + count as u32 + width * height,
                ]
            };
            let expected = [[0; 4]].into_iter().chain((0..count as u32).map(place)).chain([[0; 4]]);
            assert!(places.to_vec()?.into_iter().eq(expected), "{width} x {height} x {depth}");
        }
        Ok(())
    });
}

#[test]
fn launches_can_be_recorded() {
    on_npus_too(|device| {
        let mut values = device.upload(&[3, 4 << 28, 77])?;
        let twice = device.queue().record_sequence(|queue| {
            (0..2).try_for_each(|_| wander_all::launch(queue, 3, &mut values))
        })?;
        twice.replay(&mut values)?;
        assert_eq!(values.to_vec()?, [3, 4 << 28, 77].map(wander_in_rust).map(wander_in_rust));
        Ok(())
    });
}
