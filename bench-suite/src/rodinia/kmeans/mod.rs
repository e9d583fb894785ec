//! Lloyd's algorithm: points join their nearest centre, and centres move to their points' mean.

mod check;
mod kernels;
mod points;

use std::path::PathBuf;

use kernels::{CENTRES_AT_ONCE, Shape, TILE};
use points::Points;
use xpu::{Buffer, Device};

use super::points::{scale_to, scaled};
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
        8.0 * (params.count("points") + 256) as f64 * (params.count("features") + 2) as f64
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
        let (tile, padded_features) = (TILE.on(device) as usize, features.next_multiple_of(2));
        let padded_clusters = clusters.next_multiple_of(CENTRES_AT_ONCE as usize);
        // The sums take no more room than the points do.
        let most_shares = (points / clusters / 2).clamp(1, points.div_ceil(tile));
        let shares = most_shares.min(4 * device.capabilities().compute_units as usize);
        let centres = || device.zeros(padded_features * padded_clusters);
        Ok(Box::new(OnDevice {
            shape: Shape {
                points: points as u32,
                features: features as u32,
                padded_features: padded_features as u32,
                clusters: clusters as u32,
                padded_clusters: padded_clusters as u32,
                shares: shares as u32,
            },
            points: match self.scale {
                1.0 => device.upload(&self.points.values)?,
                scale => device.upload(&scaled(&self.points.values, scale))?,
            },
            scale: self.scale,
            tiles: device.zeros(points.next_multiple_of(tile) * padded_features)?,
            centres: [centres()?, centres()?],
            membership: device.zeros(points.next_multiple_of(tile))?,
            sums: device.zeros(shares * clusters * 2 * (features + 1))?,
            changed: device.zeros(2)?,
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

    fn work(&self, outputs: &Outputs) -> Work {
        let values = self.points.values.len() as f64 * outputs.count("passes").unwrap_or(0) as f64;
        Work { bytes: Some(4.0 * values), flops: Some(3.0 * values * self.clusters as f64) }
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
    points: Buffer<f32>,
    scale: f64,
    tiles: Buffer<f32>,
    /// The latest, and those before them.
    centres: [Buffer<f32>; 2],
    membership: Buffer<i32>,
    sums: Buffer<f32>,
    changed: Buffer<u32>,
    most_passes: usize,
    passes: usize,
}

impl OnDevice {
    fn centres_in_rows(&self, which: usize) -> Result<Vec<f32>> {
        let (stored, shape) =
            (scaled(&self.centres[which].to_vec()?, 1.0 / self.scale), self.shape);
        let at = |i: u32| i % shape.features * shape.padded_clusters + i / shape.features;
        Ok((0..shape.clusters * shape.features).map(|i| stored[at(i) as usize]).collect())
    }
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let Self {
            shape,
            points,
            tiles,
            centres,
            membership,
            sums,
            changed,
            most_passes,
            passes,
            ..
        } = self;
        let (queue, points, shape) = (points.device().queue(), &*points, *shape);
        let tile_count = shape.points.div_ceil(TILE.on(queue.device()));
        // SAFETY: `shape` describes the buffers, and each group writes its own tile.
        unsafe { kernels::transpose::launch(&queue, tile_count, points, &mut *tiles, shape)? };
        let extent = [shape.padded_clusters, shape.padded_features];
        kernels::first_centres::launch(&queue, extent, points, shape, &mut centres[0])?;
        queue.fill(&mut *membership, -1)?;
        queue.fill(&mut *sums, 0.0)?;
        queue.fill(&mut *changed, 0)?;

        for pass in 1..=*most_passes {
            let [old, new] = centres;
            // SAFETY: as above; a group writes its own tiles' memberships and its own sums, then
            // its own feature of one centre.
            unsafe {
                kernels::assign::launch(
                    &queue,
                    shape.shares,
                    points,
                    &*tiles,
                    &*old,
                    &mut *membership,
                    &mut *sums,
                    &mut *changed,
                    shape,
                    pass as u32,
                )?;
                kernels::average::launch(
                    &queue,
                    shape.clusters * shape.features,
                    &*sums,
                    &*old,
                    new,
                    shape,
                )?;
            }
            centres.reverse();
            if pass % PASSES_PER_WAIT == 0 || pass == *most_passes {
                let last_change = changed.to_vec()?.into_iter().max().unwrap_or(0) as usize;
                *passes = pass.min(last_change + 1);
                if last_change < pass {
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
