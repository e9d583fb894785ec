//! Online k-median: each chunk of a stream is reduced to a few weighted centres, and so are those.

mod kernels;
mod reference;
mod search;
mod solution;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use search::Search;
use solution::{Room, Solution};
use xpu::{Buffer, Device, View};

use super::points::{points, scale_to, scaled};
use super::{Benchmark, Numbers, Outputs, Param, Params, Rand48, Run, Work, read_bytes};
use crate::{Error, Precision, Result, verify};

pub struct StreamCluster {
    least: usize,
    most: usize,
    dimensions: usize,
    count: usize,
    chunk: usize,
    /// A file's points, or the first chunk of generated ones.
    values: Vec<f32>,
    /// What a file's points have been multiplied by.
    scale: f64,
    /// The one generator that makes the points and all the search's choices.
    random: Rand48,
    /// What the latest run needed, which depends on the course of its search.
    work: Cell<Work>,
}

impl Benchmark for StreamCluster {
    const NAME: &'static str = "streamcluster";
    const ABOUT: &'static str = "medians of a stream of points";
    const PARAMS: &'static [Param] = &[
        Param::count("points", [200, 65_536, 131_072]),
        Param::count_within("dimensions", [4, 256, 256], 1, 65_535),
        Param::count("chunk", [200, 65_536, 131_072]),
        Param::count_within("kmin", [3, 10, 10], 2, 1000),
        Param::count_within("kmax", [6, 20, 20], 2, 1000),
    ];
    const INPUT: &'static str = "POINTS";
    const ODD_SETTINGS: &'static [&'static str] = &["points=1", "points=131 chunk=50 dimensions=1"];

    fn adjust(params: &mut Params) -> Result<()> {
        if params.count("kmin") > params.count("kmax") {
            return Err(Error::Invalid("kmin is more than kmax".to_owned()));
        }
        Ok(())
    }

    fn footprint(params: &Params) -> f64 {
        let chunk = params.count("chunk").min(params.count("points")) as f64 + 128.0;
        4.0 * chunk
            * (2 * params.count("dimensions") + search::effort(params.count("kmin")) + 16) as f64
    }

    fn generate(params: &Params) -> Result<Self> {
        let mut problem = Self::new(Vec::new(), params)?;
        let mut random = problem.random.clone();
        (problem.values, problem.random) = (problem.chunk_at(0, &mut random).into_owned(), random);
        Ok(problem)
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let (dimensions, values) = points(read_numbers(&files[0], params)?, params)?;
        params.found("dimensions", dimensions)?;
        params.found("points", values.len() / dimensions)?;
        let scale = scale_to(30, &values);
        Ok(Self { scale, ..Self::new(scaled(&values, scale), params)? })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(Box::new(OnDevice {
            problem: self,
            values: device.upload(&self.values)?,
            room: RefCell::new(Room::new(device)?),
            centres: Centres::default(),
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (ids, expected): (Vec<_>, Vec<_>) =
            reference::cluster(self).into_iter().map(|(id, it)| (id as u32, it)).unzip();
        verify::equal("ids", outputs.get("ids")?, &ids)?;
        let weights = outputs.to_f64("weights")?;
        verify::equal("the total weight", &[weights.iter().sum()], &[self.count as f64])?;
        // A point that is equally near two centres, within rounding, may join either.
        let strays = (self.count / 10_000) as f64;
        verify::close(
            "weights",
            &weights,
            &expected.iter().map(|it| it.weight).collect::<Vec<_>>(),
            strays,
            0.0,
        )?;
        let range = f64::from(self.values.iter().fold(0.0f32, |most, it| most.max(it.abs())));
        let centres = scaled(outputs.get("centres")?, self.scale);
        centres.chunks(self.dimensions).zip(&expected).enumerate().try_for_each(
            |(index, (centre, expected))| {
                let tolerance = range * (1e-5 + strays / expected.weight);
                verify::close(&format!("centres[{index}]"), centre, &expected.place, tolerance, 0.0)
            },
        )
    }

    fn work(&self, _: &Device, _: &Outputs) -> Work {
        self.work.get()
    }
}

/// Reads a table, an array, or the original's rows of raw `f32`.
fn read_numbers(path: &Path, params: &mut Params) -> Result<Numbers> {
    let bytes = read_bytes(path)?;
    let is_stray =
        |it: &char| it.is_control() && !it.is_whitespace() || *it == char::REPLACEMENT_CHARACTER;
    let is_text =
        |text: Cow<'_, str>| 8 * text.chars().filter(is_stray).count() < text.chars().count();
    if bytes.starts_with(xpu::files::npy::MAGIC)
        || xpu::files::decode_text(&bytes).is_ok_and(is_text)
    {
        return Numbers::decode(path, &bytes, params);
    }
    let dimensions = params.count("dimensions");
    if bytes.len() % (4 * dimensions) != 0 {
        let problem = format!(
            "{} bytes are not whole points of {dimensions} f32; set dimensions",
            bytes.len()
        );
        return Err(Error::malformed(path, "the end", problem));
    }
    let values = bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it));
    // Bytes that are not `f32` hardly ever keep within these bounds.
    let largest = values.clone().fold(0.0f32, |most, it| most.max(it.abs()));
    if largest > 1e12 || largest.is_subnormal() {
        let problem = format!(
            "as raw f32 its largest value would be {largest:e}; save it as .npy or UTF-8 text"
        );
        return Err(Error::malformed(path, "as a whole", problem));
    }
    Numbers::new(path, vec![values.len() / dimensions, dimensions], values.map(f64::from).collect())
}

impl StreamCluster {
    fn new(values: Vec<f32>, params: &Params) -> Result<Self> {
        Params::check_indexable(Self::footprint(params) / 4.0)?;
        let [least, most, dimensions, count, chunk] =
            ["kmin", "kmax", "dimensions", "points", "chunk"].map(|key| params.count(key));
        Ok(Self {
            least,
            most,
            dimensions,
            count,
            chunk,
            values,
            scale: 1.0,
            random: Rand48::new(1),
            work: Cell::default(),
        })
    }

    fn values_at(&self, first: usize) -> std::ops::Range<usize> {
        first * self.dimensions..self.count.min(first + self.chunk) * self.dimensions
    }

    /// The chunk that starts at point `first`. A generated one depends on all the draws before it.
    fn chunk_at(&self, first: usize, random: &mut Rand48) -> Cow<'_, [f32]> {
        let range = self.values_at(first);
        self.values
            .get(range.clone())
            .map_or_else(|| range.map(|_| random.unit()).collect(), Cow::from)
    }
}

#[derive(Default)]
struct Centres {
    /// Each one's place in its chunk's final order, after the chunks before.
    ids: Vec<u32>,
    weights: Vec<f32>,
    values: Vec<f32>,
}

struct OnDevice<'a> {
    problem: &'a StreamCluster,
    values: Buffer<f32>,
    room: RefCell<Room>,
    centres: Centres,
}

impl OnDevice<'_> {
    /// Clusters `points`, which it shuffles through `order`.
    fn reduce(
        &self,
        points: View<'_, f32>,
        weights: &[f32],
        order: &mut [u32],
        random: &mut Rand48,
    ) -> Result<Centres> {
        let StreamCluster { least, most, dimensions, .. } = *self.problem;
        let means = if weights.len() <= most {
            let values = points.to_vec()?;
            (0..)
                .zip(weights)
                .zip(values.chunks(dimensions))
                .map(|((point, &weight), it)| (point, weight, it.to_vec()))
                .collect()
        } else {
            let (queue, mut room) = (self.values.device().queue(), self.room.borrow_mut());
            let solution = Solution::new(&queue, points, weights, &mut room, &self.problem.work)?;
            let mut search = Search { solution, weights, order, random };
            search.run(least..=most)?;
            search.solution.means(weights)?
        };
        let (mut centres, mut mean_of) = (Centres::default(), vec![None; order.len()]);
        means.iter().for_each(|mean| mean_of[mean.0 as usize] = Some(mean));
        for (id, (_, weight, values)) in
            (0..).zip(&*order).filter_map(|(id, &point)| Some((id, mean_of[point as usize]?)))
        {
            centres.ids.push(id);
            centres.weights.push(*weight);
            centres.values.extend(values);
        }
        Ok(centres)
    }
}

impl Run for OnDevice<'_> {
    fn run(&mut self) -> Result<()> {
        let (problem, device) = (self.problem, self.values.device());
        problem.work.set(Work::default());
        let (mut random, mut kept, mut order) =
            (problem.random.clone(), Centres::default(), Vec::new());
        for first in (0..problem.count).step_by(problem.chunk) {
            let generated;
            let points = match self.values.slice(problem.values_at(first)) {
                Ok(resident) => resident,
                Err(_) => {
                    generated = device.upload(&problem.chunk_at(first, &mut random))?;
                    generated.view()
                }
            };
            // As in the original, a chunk starts in the order in which the last one ended.
            let count = points.len() / problem.dimensions;
            if order.len() != count {
                order = (0..count as u32).collect();
            }
            let centres = self.reduce(points, &vec![1.0; count], &mut order, &mut random)?;
            kept.ids.extend(centres.ids.iter().map(|id| first as u32 + id));
            kept.weights.extend(centres.weights);
            kept.values.extend(centres.values);
        }
        let mut order: Vec<u32> = (0..kept.ids.len() as u32).collect();
        let mut centres = self.reduce(
            device.upload(&kept.values)?.view(),
            &kept.weights,
            &mut order,
            &mut random,
        )?;
        centres.ids.iter_mut().for_each(|id| *id = kept.ids[*id as usize]);
        self.centres = centres;
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let Centres { ids, weights, values } = &self.centres;
        Ok(Outputs::new().with("ids", ids.clone()).with("weights", weights.clone()).with_shape(
            "centres",
            &[ids.len(), self.problem.dimensions],
            scaled(values, 1.0 / self.problem.scale),
        ))
    }
}
