//! One chunk's points on the device, and which centre each belongs to.

use std::cell::Cell;

use xpu::kernel::StridedMut;
use xpu::{Buffer, Device, PinnedBuffer, Plain, Queue, View, ViewMut};

use super::kernels::{self, BATCH, MEMBERS, PART, Part, SHARE, TILE, measure};
use crate::Result;
use crate::rodinia::Work;
use crate::rodinia::points::transpose;

/// What opening a candidate would do.
#[derive(Clone)]
pub struct Move {
    /// How much the total cost would fall.
    pub gain: f64,
    /// 1 for each slot whose centre would close.
    closing: Vec<u32>,
}

/// Memory that one solution after another uses, since a GPU takes long to allocate and to free.
pub struct Room {
    tiles: Buffer<f32>,
    weights: Buffer<f32>,
    costs: Buffer<f32>,
    /// Each point's centre, as a place in `centres`.
    slots: Buffer<u32>,
    /// Each candidate's cost for each point.
    offers: Buffer<f32>,
    sums: Buffer<f32>,
    closing: Buffer<u32>,
    picked: Buffer<Part>,
    /// The host's copies of the costs and of the sums.
    fetched: [PinnedBuffer<f32>; 2],
}

impl Room {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            tiles: device.zeros(0)?,
            weights: device.zeros(0)?,
            costs: device.zeros(0)?,
            slots: device.zeros(0)?,
            offers: device.zeros(0)?,
            sums: device.zeros(0)?,
            closing: device.zeros(0)?,
            picked: device.zeros(0)?,
            fetched: [device.pinned(0)?, device.pinned(0)?],
        })
    }
}

/// The first `count` elements of a buffer, which is replaced if it has fewer.
fn grown<T: Plain>(buffer: &mut Buffer<T>, count: usize) -> Result<ViewMut<'_, T>> {
    if buffer.len() < count {
        *buffer = buffer.device().zeros(count)?;
    }
    Ok(buffer.slice_mut(..count)?)
}

/// Copies `values` to `host`, which is replaced if it has too little room.
fn fetch<'a>(
    queue: &Queue,
    values: View<'_, f32>,
    host: &'a mut PinnedBuffer<f32>,
) -> Result<&'a [f32]> {
    if host.len() < values.len() {
        *host = queue.device().pinned(values.len())?;
    }
    queue.copy(values, &mut host[..values.len()])?;
    Ok(&host[..values.len()])
}

pub struct Solution<'a> {
    queue: Queue,
    dimensions: usize,
    points: View<'a, f32>,
    room: &'a mut Room,
    point_count: usize,
    /// The point that is each slot's centre, if the slot is in use.
    centres: Vec<Option<u32>>,
    candidates: Vec<u32>,
    /// What its kernels have needed so far.
    work: &'a Cell<Work>,
}

impl<'a> Solution<'a> {
    pub fn new(
        queue: &Queue,
        points: View<'a, f32>,
        weights: &[f32],
        room: &'a mut Room,
        work: &'a Cell<Work>,
    ) -> Result<Self> {
        let (device, count) = (queue.device(), weights.len());
        let (dimensions, tile) = (points.len() / count, TILE.on(device));
        let rows = count.div_ceil(tile as usize);
        let tiles =
            grown(&mut room.tiles, rows * tile as usize * dimensions.next_multiple_of(PART))?;
        transpose::launch(queue, rows, points, dimensions as u32, tile, tiles)?;
        queue.copy(weights, grown(&mut room.weights, count)?)?;
        queue.fill(grown(&mut room.costs, count)?, 0.0)?;
        queue.fill(grown(&mut room.slots, count)?, 0)?;
        work.set(work.get().then(Work::bytes(8.0 * points.len() as f64).waits(0)));
        Ok(Self {
            queue: queue.clone(),
            point_count: count,
            centres: Vec::new(),
            candidates: Vec::new(),
            dimensions,
            points,
            room,
            work,
        })
    }

    /// Counts a launch that moves so many numbers, and does so many operations, for each point.
    fn count(&self, numbers: usize, flops: usize, waits: usize) {
        let points = self.point_count as f64;
        let launch = Work::bytes(4.0 * numbers as f64 * points).flops(flops as f64 * points);
        self.work.set(self.work.get().then(launch.waits(waits)));
    }

    pub fn centre_count(&self) -> usize {
        self.centres.iter().flatten().count()
    }

    /// Each point's cost when they were last fetched.
    pub fn costs(&self) -> &[f32] {
        &self.room.fetched[0][..self.point_count]
    }

    pub fn fetch_costs(&mut self) -> Result<()> {
        self.count(1, 0, 1);
        let Room { costs, fetched: [host, _], .. } = &mut *self.room;
        fetch(&self.queue, costs.slice(..self.point_count)?, host).map(drop)
    }

    /// Finds every point's cost at each of `candidates`, which later calls name by their place.
    pub fn set_candidates(&mut self, candidates: &[u32]) -> Result<()> {
        let (count, device) = (self.point_count, self.queue.device());
        let rows = if candidates.len() == 1 { 1 } else { BATCH };
        grown(&mut self.room.offers, candidates.len().next_multiple_of(rows) * count)?;
        for (batch, candidates) in candidates.chunks(rows).enumerate() {
            self.count(self.dimensions + rows, 3 * self.dimensions * candidates.len(), 0);
            let centres = std::array::from_fn(|k| candidates[k % candidates.len()]);
            let Room { tiles, weights, offers, picked, .. } = &mut *self.room;
            let parts = self.dimensions.div_ceil(PART);
            let mut picked = grown(picked, rows * parts)?;
            let (queue, dimensions) = (&self.queue, self.dimensions as u32);
            kernels::pick::launch(
                queue,
                [rows, parts],
                self.points,
                dimensions,
                centres,
                &mut picked,
            )?;
            let costs = offers.slice_mut(batch * rows * count..(batch + 1) * rows * count)?;
            let costs =
                StridedMut::new(costs, [rows, count])?.tiles([rows, TILE.on(device) as usize])?;
            let (extent, weights) = (costs.extent(), weights.slice(..count)?);
            if rows == 1 {
                measure::launch::<1>(
                    queue,
                    extent,
                    &*tiles,
                    weights,
                    picked.view().cast()?,
                    costs,
                )?;
            } else {
                measure::launch::<BATCH>(
                    queue,
                    extent,
                    &*tiles,
                    weights,
                    picked.view().cast()?,
                    costs,
                )?;
            }
        }
        self.candidates = candidates.to_vec();
        Ok(())
    }

    /// Makes `point` a centre that takes the points nearer to it, or all of them if it is `alone`.
    pub fn seed(&mut self, point: u32, alone: bool) -> Result<()> {
        if alone {
            self.queue.fill(&mut self.room.slots, 0)?;
            self.centres = vec![None];
        }
        self.set_candidates(&[point])?;
        self.apply(0, &Move { gain: 0.0, closing: vec![alone.into(); self.centres.len()] })
    }

    /// The move to each candidate, if a centre costs `price`.
    pub fn moves(&mut self, price: f64) -> Result<Vec<Move>> {
        let slots = self.centres.len();
        let shares = self.point_count.div_ceil(SHARE as usize);
        let extent = [shares, self.candidates.len()];
        self.count(self.candidates.len() + 2, 2 * self.candidates.len(), 1);
        let Room { offers, costs, slots: centres, sums, fetched: [_, host], .. } = &mut *self.room;
        let mut savings = grown(sums, self.candidates.len() * shares * (slots + 1))?;
        kernels::tally::launch(
            &self.queue,
            extent,
            &*offers,
            costs.slice(..self.point_count)?,
            &*centres,
            &mut savings,
        )?;
        let savings = fetch(&self.queue, savings.view(), host)?;
        let totals = savings.chunks(shares * (slots + 1)).map(|all| column_sums(all, slots + 1));
        let plan = |savings: Vec<f64>| {
            let closing_gains = savings
                .iter()
                .zip(&self.centres)
                .map(|(saving, centre)| centre.map_or(0.0, |_| (price + saving).max(0.0)));
            let closing = closing_gains.clone().map(|gain| u32::from(gain > 0.0)).collect();
            Move { gain: savings[slots] + closing_gains.sum::<f64>() - price, closing }
        };
        Ok(totals.map(plan).collect())
    }

    pub fn apply(&mut self, candidate: usize, plan: &Move) -> Result<()> {
        self.count(4, 0, 0);
        let point = Some(self.candidates[candidate]);
        self.centres
            .iter_mut()
            .zip(&plan.closing)
            .filter(|(_, closes)| **closes == 1)
            .for_each(|(centre, _)| *centre = None);
        let slot = self.centres.iter().position(Option::is_none).unwrap_or(self.centres.len());
        self.centres.resize(self.centres.len().max(slot + 1), None);
        self.centres[slot] = point;
        let (Room { offers, costs, slots, closing, .. }, count) =
            (&mut *self.room, self.point_count);
        self.queue.copy(&plan.closing, grown(closing, plan.closing.len())?)?;
        let offers = offers.slice(candidate * count..(candidate + 1) * count)?;
        let (costs, slots) = (costs.slice_mut(..count)?, slots.slice_mut(..count)?);
        Ok(kernels::open::launch(&self.queue, count, offers, &*closing, slot as u32, costs, slots)?)
    }

    /// For each centre that has points: its own point, their weight, and their weighted mean.
    pub fn means(&mut self, weights: &[f32]) -> Result<Vec<(u32, f32, Vec<f32>)>> {
        let (device, dimensions) = (self.queue.device(), self.dimensions);
        let shares = weights.len().div_ceil(MEMBERS.on(device) as usize);
        let Room { weights: on_device, slots, sums, .. } = &mut *self.room;
        let mut sums = grown(sums, self.centres.len() * shares * dimensions)?;
        let (extent, slots) = ([shares, self.centres.len()], slots.slice(..weights.len())?);
        kernels::add_up::launch(&self.queue, extent, self.points, &*on_device, slots, &mut sums)?;
        let (sums, mut totals) = (sums.view().to_vec()?, vec![0.0; self.centres.len()]);
        slots
            .to_vec()?
            .iter()
            .zip(weights)
            .for_each(|(&slot, &weight)| totals[slot as usize] += f64::from(weight));
        self.count(dimensions + 2, 2 * dimensions, 1);
        let all = self.centres.iter().zip(totals).zip(sums.chunks(shares * dimensions));
        let means =
            all.filter(|((_, weight), _)| *weight > 0.0).filter_map(|((centre, weight), sums)| {
                let mean =
                    column_sums(sums, dimensions).into_iter().map(|sum| (sum / weight) as f32);
                Some(((*centre)?, weight as f32, mean.collect()))
            });
        Ok(means.collect())
    }
}

fn column_sums(rows: &[f32], width: usize) -> Vec<f64> {
    let mut sums = vec![0.0; width];
    for row in rows.chunks(width) {
        sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    sums
}
