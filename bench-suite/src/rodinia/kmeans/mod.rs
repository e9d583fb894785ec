//! Lloyd's algorithm: points join their nearest centre, and centres move to their points' mean.

mod check;
mod kernels;
mod points;

use std::path::PathBuf;

use kernels::{BLOCK, MOST_BLOCKS, Shape, assign};
use points::Points;
use xpu::{Buffer, Device, Queue};

use super::points::{scale_to, scaled, transpose};
use super::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::{Error, Precision, Result};

/// The host looks only this often whether the points have settled. Passes after that do nothing.
const PASSES_PER_WAIT: usize = 8;

pub struct Kmeans {
    points: Points,
    /// What the device's points are multiplied by.
    scale: f64,
    clusters: usize,
    most_passes: usize,
}

impl Benchmark for Kmeans {
    const NAME: &'static str = "kmeans";
    const ABOUT: &'static str = "clusters of points";
    const PARAMS: &'static [Param] = &[
        Param::count("points", [600, 494_020, 819_200]),
        Param::count_within("features", [6, 34, 34], 1, 65_535),
        Param::count_within("k", [5, 5, 32], 1, 65_535),
        Param::count("passes", [501; 3]),
    ];
    const INPUT: &'static str = "POINTS";
    const ODD_SETTINGS: &'static [&'static str] = &[
        "points=1 features=1 k=1",
        "points=263 features=3 k=11",
        "points=9 features=301",
        "passes=2",
    ];

    fn footprint(params: &Params) -> f64 {
        8.0 * (params.count("points") + 512) as f64 * (params.count("features") + 2) as f64
    }

    fn generate(params: &Params) -> Result<Self> {
        Self::check_sizes(params)?;
        let [count, features, clusters] = ["points", "features", "k"].map(|key| params.count(key));
        let points = Points::generate(count, features, clusters);
        Ok(Self { points, scale: 1.0, clusters, most_passes: params.count("passes") })
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let points = Points::read(&files[0], params)?;
        params.found("points", points.len())?;
        params.found("features", points.features)?;
        Self::check_sizes(params)?;
        let scale = scale_to(48, &points.values);
        Ok(Self { points, scale, clusters: params.count("k"), most_passes: params.count("passes") })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let (points, features, clusters) = (self.points.len(), self.points.features, self.clusters);
        let tile = kernels::tile(device);
        let blocks = clusters.div_ceil(BLOCK).min(MOST_BLOCKS.on(device) as usize);
        let centres_at_once = blocks * BLOCK;
        let padded = [clusters.next_multiple_of(centres_at_once), features.next_multiple_of(2)];
        let tiles = points.div_ceil(tile);
        // The sums take no more room than the points do.
        let units = device.capabilities().compute_units as usize;
        let wanted = units * if device.is_host() { 4 } else { 16 };
        let shares = (points / clusters / 2).clamp(1, wanted.min(points.div_ceil(64)));
        let width = clusters * (features + 1);
        let centres = || device.zeros(padded[0] * padded[1]);
        Ok(Box::new(OnDevice {
            shape: Shape {
                points: points as u32,
                features: features as u32,
                clusters: clusters as u32,
            },
            padded,
            blocks,
            points: match self.scale {
                1.0 => device.upload(&self.points.values)?,
                scale => device.upload(&scaled(&self.points.values, scale))?,
            },
            scale: self.scale,
            tiles: device.zeros(tiles * tile * padded[1])?,
            centres: [centres()?, centres()?],
            membership: device.zeros(tiles * tile)?,
            counted: device.zeros(points.next_multiple_of(shares))?,
            sums: [device.zeros(shares * width)?, device.zeros(shares * width)?],
            parts: device.zeros(shares.isqrt().max(shares / 16) * width)?,
            last_moved: device.zeros(1)?,
            most_passes: self.most_passes,
            passes: 0,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (centres, membership) = (outputs.get("centres")?, outputs.get("membership")?);
        let was_cut_short = outputs.count("passes") == Some(self.most_passes);
        let assigned_to = if was_cut_short { outputs.get("previous_centres")? } else { centres };
        check::memberships_are_nearest(&self.points, assigned_to, membership)?;
        check::centres_are_means(&self.points, centres, membership)
    }

    /// A pass reads the points, and writes and compares their clusters. Transposing them is two more.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let (values, passes) = (self.points.values.len(), outputs.count("passes").unwrap_or(0));
        let work =
            Work::bytes(4.0 * (values + 3 * self.points.len()) as f64).passes(passes as f64 + 2.0);
        let work = work.flops(3.0 * values as f64 * self.clusters as f64 * passes as f64);
        work.launches(4 * passes + 2).waits(passes.div_ceil(PASSES_PER_WAIT))
    }
}

impl Kmeans {
    fn check_sizes(params: &Params) -> Result<()> {
        let (points, clusters) = (params.count("points"), params.count("k"));
        if clusters > points {
            return Err(Error::Invalid(format!("k={clusters} is more than the {points} points")));
        }
        Params::check_indexable(Self::footprint(params) / 8.0)
    }
}

struct OnDevice {
    shape: Shape,
    /// The clusters and the features of the stored centres.
    padded: [usize; 2],
    /// The blocks of centres that an item takes at once.
    blocks: usize,
    points: Buffer<f32>,
    scale: f64,
    tiles: Buffer<f32>,
    /// The latest, and those before them.
    centres: [Buffer<f32>; 2],
    membership: Buffer<i32>,
    /// The cluster whose sums hold each point, or -1.
    counted: Buffer<i32>,
    sums: [Buffer<f32>; 2],
    parts: Buffer<f32>,
    /// The last pass, from 1, in which a point moved.
    last_moved: Buffer<u32>,
    most_passes: usize,
    passes: usize,
}

impl OnDevice {
    fn centres_in_rows(&self, which: usize) -> Result<Vec<f32>> {
        let stored = scaled(&self.centres[which].to_vec()?, 1.0 / self.scale);
        let (clusters, features) = (self.shape.clusters as usize, self.shape.features as usize);
        let at = |i: usize| i % features * self.padded[0] + i / features;
        Ok((0..clusters * features).map(|i| stored[at(i)]).collect())
    }

    fn start(&mut self, queue: &Queue) -> Result<()> {
        let Self { shape, padded, points, tiles, centres, .. } = self;
        let tile = kernels::tile(queue.device());
        let count = self.membership.len() / tile;
        transpose::launch(queue, count, &*points, shape.features, tile as u32, tiles)?;
        kernels::first_centres::launch(queue, *padded, &*points, *shape, &mut centres[0])?;
        queue.fill(&mut self.counted, -1)?;
        self.sums.iter_mut().try_for_each(|sums| queue.fill(sums, 0.0))?;
        Ok(queue.fill(&mut self.last_moved, 0)?)
    }

    fn pass(&mut self, queue: &Queue, pass: u32) -> Result<()> {
        let Self {
            points, tiles, membership, counted, sums: [high, low], parts, last_moved, ..
        } = self;
        let ([old, new], shape) = (&mut self.centres, self.shape);
        let count = membership.len() / kernels::tile(queue.device());
        let centres = old.view().cast()?;
        let assign = if self.blocks == 1 { assign::launch::<1> } else { assign::launch::<2> };
        assign(queue, count, &*tiles, centres, &*last_moved, shape, pass, &mut *membership)?;
        let width = shape.clusters as usize * (shape.features as usize + 1);
        let shares = high.len() / width;
        kernels::transfer::launch(
            queue,
            shares,
            &*points,
            &*membership,
            shape,
            pass,
            counted,
            &mut *high,
            low,
            last_moved,
        )?;
        kernels::gather::launch(queue, parts.len(), &*high, &mut *parts)?;
        kernels::average::launch(queue, self.padded, &*parts, shape, &*old, new)?;
        self.centres.reverse();
        Ok(())
    }
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let queue = self.points.device().queue();
        self.start(&queue)?;
        for pass in 1..=self.most_passes {
            self.pass(&queue, pass as u32)?;
            if pass % PASSES_PER_WAIT == 0 || pass == self.most_passes {
                let last_moved = self.last_moved.to_vec()?[0] as usize;
                self.passes = pass.min(last_moved + 1);
                if last_moved < pass {
                    break;
                }
            }
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let shape = [self.shape.clusters as usize, self.shape.features as usize];
        let outputs = Outputs::new()
            .with_shape("centres", &shape, self.centres_in_rows(0)?)
            .with("membership", self.membership.slice(..self.shape.points as usize)?.to_vec()?)
            .with_count("passes", self.passes);
        if self.passes < self.most_passes {
            return Ok(outputs);
        }
        Ok(outputs.with_shape("previous_centres", &shape, self.centres_in_rows(1)?))
    }
}
