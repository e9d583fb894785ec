//! The search for a price of a centre at which a chunk has the wanted number of them.
//!
//! It draws the same random numbers as the original, so that it makes the same choices.

use std::ops::RangeInclusive;

use super::solution::Solution;
use crate::Result;
use crate::rodinia::Rand48;

pub struct Search<'a> {
    pub solution: Solution<'a>,
    pub weights: &'a [f32],
    /// The points in the order in which they are considered.
    pub order: &'a mut [u32],
    pub random: &'a mut Rand48,
}

/// `3 k ln k`, the number of candidates for the least `k` and of tries for the greatest.
pub fn effort(centres: usize) -> usize {
    (3.0 * centres as f64 * (centres as f64).ln()) as usize
}

/// Swaps each of the first `count` with one from there on.
fn shuffle<T>(all: &mut [T], count: usize, random: &mut Rand48) {
    for i in 0..count {
        all.swap(i, i + (random.draw() % (all.len() - i) as u32) as usize);
    }
}

impl Search<'_> {
    pub fn run(&mut self, wanted: RangeInclusive<usize>) -> Result<()> {
        let (least, most) = wanted.clone().into_inner();
        self.solution.seed(self.order[0], true)?;
        self.solution.fetch_costs()?;
        let (mut low, mut high) = (0.0, total(self.solution.costs()));
        let mut price = high / 2.0;
        let mut cost = self.seed(price, true)?;
        if self.solution.centre_count() < least {
            cost = self.seed(price, false)?;
        }
        // Points that nearly all coincide never give enough centres.
        while self.solution.centre_count() < least && price as f32 > 0.0 {
            (high, price) = (price, price / 2.0);
            cost = self.seed(price, true)?;
        }

        let mut candidates = self.choose_candidates(effort(least))?;
        loop {
            cost = self.improve(&mut candidates, price, cost, effort(most), 0.1)?;
            let count = self.solution.centre_count();
            let is_near = (0.9 * least as f64..=1.1 * most as f64).contains(&(count as f64));
            if is_near || (least.saturating_sub(2)..=most + 2).contains(&count) {
                cost = self.improve(&mut candidates, price, cost, effort(most), 0.001)?;
            }
            let (count, old_price) = (self.solution.centre_count(), price);
            *(if count > most { &mut low } else { &mut high }) = price;
            price = (low + high) / 2.0;
            cost += (price - old_price) * count as f64;
            if wanted.contains(&count) || low >= 0.999 * high || price as f32 == 0.0 {
                return Ok(());
            }
        }
    }

    /// Opens each point in turn with odds of its cost over the price, and gives the total cost.
    fn seed(&mut self, price: f64, reorder: bool) -> Result<f64> {
        if reorder {
            shuffle(self.order, self.order.len() - 1, self.random);
        }
        self.solution.seed(self.order[0], true)?;
        self.solution.fetch_costs()?;
        for &point in &self.order[1..] {
            if self.random.unit() < self.solution.costs()[point as usize] / price as f32 {
                self.solution.seed(point, false)?;
                self.solution.fetch_costs()?;
            }
        }
        Ok(total(self.solution.costs()) + price * self.solution.centre_count() as f64)
    }

    /// Draws points by weight, and gives their numbers as the solution's candidates.
    fn choose_candidates(&mut self, count: usize) -> Result<Vec<usize>> {
        let mut points = self.order.to_vec();
        if count < points.len() {
            let running = self.order.iter().scan(0.0, |sum, &point| {
                *sum += self.weights[point as usize];
                Some(*sum)
            });
            let (running, last): (Vec<f32>, _) = (running.collect(), points.len() - 1);
            let draw = |_| {
                let wanted = self.random.unit() * running[last];
                self.order[running[..last].partition_point(|&sum| sum <= wanted)]
            };
            points = (0..count).map(draw).collect();
        }
        self.solution.set_candidates(&points)?;
        Ok((0..points.len()).collect())
    }

    /// Tries candidates in rounds until one gains less than `enough` of the cost.
    fn improve(
        &mut self,
        candidates: &mut [usize],
        price: f64,
        mut cost: f64,
        tries: usize,
        enough: f64,
    ) -> Result<f64> {
        // Most tries change nothing, so all the moves are worked out together and kept until one does.
        let mut moves = self.solution.moves(price)?;
        let mut gained = cost;
        while gained / cost > enough {
            gained = 0.0;
            shuffle(candidates, candidates.len(), self.random);
            for &candidate in candidates.iter().cycle().take(tries) {
                if moves[candidate].gain > 0.0 {
                    gained += moves[candidate].gain;
                    self.solution.apply(candidate, &moves[candidate])?;
                    moves = self.solution.moves(price)?;
                }
            }
            cost -= gained;
        }
        Ok(cost)
    }
}

fn total(costs: &[f32]) -> f64 {
    costs.iter().map(|&cost| f64::from(cost)).sum()
}
