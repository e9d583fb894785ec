//! One chunk's points on the device, and which centre each belongs to.

use xpu::{Buffer, Queue, View};

use super::kernels::{self, BATCH, SHARE, Shape, TILE};
use crate::Result;

/// What opening a candidate would do.
#[derive(Clone)]
pub struct Move {
    /// How much the total cost would fall.
    pub gain: f64,
    /// 1 for each slot whose centre would close.
    closing: Vec<u32>,
}

pub struct Solution<'a> {
    queue: Queue,
    shape: Shape,
    points: View<'a, f32>,
    tiles: Buffer<f32>,
    weights: Buffer<f32>,
    costs: Buffer<f32>,
    /// Each point's centre, as a place in `centres`.
    slots: Buffer<u32>,
    /// The point that is each slot's centre, if the slot is in use.
    centres: Vec<Option<u32>>,
    /// The candidates, and each one's cost for each point.
    candidates: Vec<u32>,
    offers: Buffer<f32>,
}

impl<'a> Solution<'a> {
    pub fn new(queue: &Queue, points: View<'a, f32>, weights: &[f32]) -> Result<Self> {
        let (device, count) = (queue.device(), weights.len());
        let shape = Shape { points: count as u32, dimensions: (points.len() / count) as u32 };
        let tile = TILE.on(device) as usize;
        // SAFETY: each group writes the whole of its own tile.
        let tiles = unsafe {
            let mut tiles =
                device.uninitialized(count.next_multiple_of(tile) * shape.dimensions as usize)?;
            kernels::transpose::launch(queue, count.div_ceil(tile), points, &mut tiles, shape)?;
            tiles
        };
        Ok(Self {
            queue: queue.clone(),
            weights: device.upload(weights)?,
            costs: device.zeros(count)?,
            slots: device.zeros(count)?,
            offers: device.zeros(0)?,
            centres: Vec::new(),
            candidates: Vec::new(),
            shape,
            points,
            tiles,
        })
    }

    pub fn centre_count(&self) -> usize {
        self.centres.iter().flatten().count()
    }

    pub fn costs(&self) -> Result<Vec<f32>> {
        Ok(self.costs.to_vec()?)
    }

    /// Finds every point's cost at each of `candidates`, which later calls name by their place.
    pub fn set_candidates(&mut self, candidates: &[u32]) -> Result<()> {
        let (Self { queue, shape, points, tiles, weights, .. }, count) = (&*self, self.costs.len());
        let rows = if candidates.len() == 1 { 1 } else { BATCH };
        let groups = shape.points.div_ceil(TILE.on(queue.device()));
        // SAFETY: the launches below write every row.
        let mut offers = unsafe {
            queue.device().uninitialized(candidates.len().next_multiple_of(rows) * count)?
        };
        for (batch, candidates) in candidates.chunks(rows).enumerate() {
            let centres = std::array::from_fn(|k| candidates[k % candidates.len()]);
            let costs = offers.slice_mut(batch * rows * count..)?;
            // SAFETY: the centres are points, and each group writes its own tile of each row.
            unsafe {
                match rows {
                    1 => kernels::measure::launch::<1>(
                        queue, groups, *points, tiles, weights, costs, centres, *shape,
                    )?,
                    _ => kernels::measure::launch::<BATCH>(
                        queue, groups, *points, tiles, weights, costs, centres, *shape,
                    )?,
                }
            }
        }
        (self.offers, self.candidates) = (offers, candidates.to_vec());
        Ok(())
    }

    /// Makes `point` a centre that takes the points nearer to it, or all of them if it is `alone`.
    pub fn seed(&mut self, point: u32, alone: bool) -> Result<()> {
        if alone {
            self.queue.fill(&mut self.slots, 0)?;
            self.centres = vec![None];
        }
        self.set_candidates(&[point])?;
        self.apply(0, &Move { gain: 0.0, closing: vec![alone.into(); self.centres.len()] })
    }

    /// The move to each candidate, if a centre costs `price`.
    pub fn moves(&self, price: f64) -> Result<Vec<Move>> {
        let (device, slots) = (self.queue.device(), self.centres.len());
        let shares = self.costs.len().div_ceil(SHARE.on(device) as usize);
        let extent = [shares, self.candidates.len()];
        // SAFETY: there is a row of offers for each candidate, and each group writes its own savings.
        let savings = unsafe {
            let mut savings = device.uninitialized(self.candidates.len() * (slots + 1) * shares)?;
            kernels::tally::launch(
                &self.queue,
                extent,
                &self.offers,
                &self.costs,
                &self.slots,
                &mut savings,
                slots as u32,
            )?;
            savings.to_vec()?
        };
        let totals: Vec<f64> =
            savings.chunks(shares).map(|it| it.iter().map(|&it| f64::from(it)).sum()).collect();
        let plan = |savings: &[f64]| {
            let closing_gains = savings
                .iter()
                .zip(&self.centres)
                .map(|(saving, centre)| centre.map_or(0.0, |_| (price + saving).max(0.0)));
            let closing = closing_gains.clone().map(|gain| u32::from(gain > 0.0)).collect();
            Move { gain: savings[slots] + closing_gains.sum::<f64>() - price, closing }
        };
        Ok(totals.chunks(slots + 1).map(plan).collect())
    }

    pub fn apply(&mut self, candidate: usize, plan: &Move) -> Result<()> {
        let point = Some(self.candidates[candidate]);
        self.centres
            .iter_mut()
            .zip(&plan.closing)
            .filter(|(_, closes)| **closes == 1)
            .for_each(|(centre, _)| *centre = None);
        let slot = self.centres.iter().position(Option::is_none).unwrap_or(self.centres.len());
        self.centres.resize(self.centres.len().max(slot + 1), None);
        self.centres[slot] = point;
        let (count, closing) = (self.costs.len(), self.queue.device().upload(&plan.closing)?);
        let offers = self.offers.slice(candidate * count..(candidate + 1) * count)?;
        Ok(kernels::open::launch(
            &self.queue,
            count,
            offers,
            &closing,
            slot as u32,
            &mut self.costs,
            &mut self.slots,
        )?)
    }

    /// For each centre that has points: its own point, their weight, and their weighted mean.
    pub fn means(&self, weights: &[f32]) -> Result<Vec<(u32, f32, Vec<f32>)>> {
        let (device, dimensions) = (self.queue.device(), self.shape.dimensions as usize);
        let shares = weights.len().div_ceil(SHARE.on(device) as usize);
        let mut sums = device.zeros(self.centres.len() * shares * dimensions)?;
        // SAFETY: `shape` describes the buffers, and each group writes its own sum.
        unsafe {
            kernels::add_up::launch(
                &self.queue,
                [shares, self.centres.len()],
                self.points,
                &self.weights,
                &self.slots,
                &mut sums,
                self.shape,
            )?
        };
        let (sums, mut totals) = (sums.to_vec()?, vec![0.0; self.centres.len()]);
        self.slots
            .to_vec()?
            .iter()
            .zip(weights)
            .for_each(|(&slot, &weight)| totals[slot as usize] += f64::from(weight));
        let all = self.centres.iter().zip(totals).zip(sums.chunks(shares * dimensions));
        let means =
            all.filter(|((_, weight), _)| *weight > 0.0).filter_map(|((centre, weight), sums)| {
                let mean = |at: usize| {
                    (sums[at..].iter().step_by(dimensions).map(|&it| f64::from(it)).sum::<f64>()
                        / weight) as f32
                };
                Some(((*centre)?, weight as f32, (0..dimensions).map(mean).collect()))
            });
        Ok(means.collect())
    }
}
