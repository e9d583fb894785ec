//! The same clustering, plainly: one try at a time, with the points themselves shuffled.

use rayon::prelude::*;

use super::StreamCluster;
use crate::rodinia::Rand48;

#[derive(Clone)]
pub struct Point {
    pub place: Vec<f32>,
    pub weight: f64,
    /// Where it was in its chunk.
    row: usize,
    centre: usize,
    cost: f64,
}

/// The final centres, each with its id.
pub fn cluster(problem: &StreamCluster) -> Vec<(usize, Point)> {
    let (mut random, mut kept, mut rows) = (problem.random.clone(), Vec::new(), Vec::new());
    for first in (0..problem.count).step_by(problem.chunk) {
        let values = problem.chunk_at(first, &mut random);
        let places: Vec<_> = values.chunks(problem.dimensions).collect();
        if rows.len() != places.len() {
            rows = (0..places.len()).collect();
        }
        let point = |&row: &usize| Point {
            place: places[row].to_vec(),
            weight: 1.0,
            row,
            centre: 0,
            cost: 0.0,
        };
        let mut points: Vec<Point> = rows.iter().map(point).collect();
        kept.extend(
            centres_of(&mut points, problem, &mut random)
                .into_iter()
                .map(|(at, it)| (first + at, it)),
        );
        rows = points.iter().map(|it| it.row).collect();
    }
    let (ids, mut points): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    centres_of(&mut points, problem, &mut random)
        .into_iter()
        .map(|(at, it)| (ids[at], it))
        .collect()
}

fn centres_of(
    points: &mut [Point],
    problem: &StreamCluster,
    random: &mut Rand48,
) -> Vec<(usize, Point)> {
    if points.len() <= problem.most {
        return points.iter().cloned().enumerate().collect();
    }
    search(points, problem.least, problem.most, random);
    let mean = |centre: usize| {
        let members = || points.iter().filter(|it| it.centre == centre);
        let (weight, mut sums) =
            (members().map(|it| it.weight).sum(), vec![0.0; problem.dimensions]);
        members().for_each(|it| {
            sums.iter_mut().zip(&it.place).for_each(|(sum, &x)| *sum += it.weight * f64::from(x))
        });
        (
            centre,
            Point {
                place: sums.iter().map(|sum| (sum / weight) as f32).collect(),
                weight,
                ..points[centre]
            },
        )
    };
    open_centres(points).into_iter().map(mean).collect()
}

fn open_centres(points: &[Point]) -> Vec<usize> {
    (0..points.len()).filter(|&at| points[at].centre == at).collect()
}

fn costs_at(points: &[Point], centre: usize) -> Vec<f64> {
    let cost = |point: &Point| {
        let mut lanes = [0.0; 8];
        for (ours, theirs) in point.place.chunks(8).zip(points[centre].place.chunks(8)) {
            lanes
                .iter_mut()
                .zip(ours.iter().zip(theirs))
                .for_each(|(sum, (&a, &b))| *sum += f64::from(a - b).powi(2));
        }
        point.weight * lanes.iter().sum::<f64>()
    };
    points.par_iter().with_min_len(1024).map(cost).collect()
}

fn mix<T>(all: &mut [T], spared: usize, random: &mut Rand48) {
    for at in 0..all.len() - spared {
        all.swap(at, at + random.draw() as usize % (all.len() - at));
    }
}

fn seed(points: &mut [Point], price: f64, random: &mut Rand48) -> f64 {
    for centre in 0..points.len() {
        if centre == 0 || f64::from(random.unit()) < points[centre].cost / price {
            let costs = costs_at(points, centre);
            let nearer =
                points.iter_mut().zip(costs).filter(|(it, cost)| centre == 0 || *cost < it.cost);
            nearer.for_each(|(it, cost)| (it.centre, it.cost) = (centre, cost));
        }
    }
    points.iter().map(|it| it.cost).sum::<f64>() + price * open_centres(points).len() as f64
}

/// Opens `candidate` if that lowers the cost, and says by how much.
fn try_opening(points: &mut [Point], (candidate, costs): &(usize, Vec<f64>), price: f64) -> f64 {
    let (mut gain, mut closing) = (-price, vec![price; points.len()]);
    for (point, &cost) in points.iter().zip(costs) {
        *(if cost < point.cost { &mut gain } else { &mut closing[point.centre] }) +=
            point.cost - cost;
    }
    gain += open_centres(points).iter().map(|&centre| closing[centre].max(0.0)).sum::<f64>();
    if gain > 0.0 {
        let moving = points
            .iter_mut()
            .zip(costs)
            .filter(|(it, cost)| **cost < it.cost || closing[it.centre] > 0.0);
        moving.for_each(|(it, &cost)| (it.centre, it.cost) = (*candidate, cost));
    }
    gain.max(0.0)
}

fn search(points: &mut [Point], least: usize, most: usize, random: &mut Rand48) {
    let (mut low, mut high) = (0.0, costs_at(points, 0).iter().sum::<f64>());
    let (mut price, mut cost) = (high / 2.0, 0.0);
    for attempt in 0.. {
        if attempt > 0 && open_centres(points).len() >= least || attempt > 1 && price as f32 == 0.0
        {
            break;
        }
        if attempt > 1 {
            (high, price) = (price, price / 2.0);
        }
        if attempt != 1 {
            mix(points, 1, random);
        }
        cost = seed(points, price, random);
    }

    let [draws, tries] = [least, most].map(|k| (3.0 * k as f64 * (k as f64).ln()) as usize);
    let total: f64 = points.iter().map(|it| it.weight).sum();
    let by_weight = |_| {
        let mut left = f64::from(random.unit() * total as f32);
        let passes = |point: &Point| {
            left -= point.weight;
            left < 0.0
        };
        points.iter().position(passes).unwrap_or(points.len() - 1)
    };
    let chosen: Vec<usize> = if draws < points.len() {
        (0..draws).map(by_weight).collect()
    } else {
        (0..points.len()).collect()
    };
    let mut candidates: Vec<_> = chosen.into_iter().map(|at| (at, costs_at(points, at))).collect();
    loop {
        for enough in [0.1, 0.001] {
            let mut gained = cost;
            while gained / cost > enough {
                mix(&mut candidates, 0, random);
                gained = candidates
                    .iter()
                    .cycle()
                    .take(tries)
                    .map(|it| try_opening(points, it, price))
                    .sum();
                cost -= gained;
            }
            let (count, least, most) =
                (open_centres(points).len() as f64, least as f64, most as f64);
            if !(0.9 * least..=1.1 * most).contains(&count)
                && !(least - 2.0..=most + 2.0).contains(&count)
            {
                break;
            }
        }
        let count = open_centres(points).len();
        (low, high) = if count > most { (price, high) } else { (low, price) };
        cost += ((low + high) / 2.0 - price) * count as f64;
        price = (low + high) / 2.0;
        if (least..=most).contains(&count) || low >= 0.999 * high || price as f32 == 0.0 {
            return;
        }
    }
}
