//! The storm records nearest to a place.

mod kernels;

use std::path::{Path, PathBuf};

use kernels::{ITEMS, keep_nearest};
use xpu::{Buffer, Device, Lend, Queue, primitives};

use super::{Benchmark, Launches, Numbers, Outputs, Param, Params, Rand, Run, Work};
use crate::{Error, Precision, Result, listed_files, verify};

/// For more neighbours than this, sorting all the records beats picking them one by one.
const MOST_PICKED: usize = 32;
/// The candidates that an item holds. Short runs are picked from sooner, and long ones save rounds.
const SHORT: usize = 4;
const LONG: usize = 32;

pub struct NearestNeighbours {
    /// Latitude and longitude.
    places: Vec<[f32; 2]>,
    target: [f32; 2],
    k: usize,
}

impl Benchmark for NearestNeighbours {
    const NAME: &'static str = "nn";
    const ABOUT: &'static str = "the nearest storm records";
    const PARAMS: &'static [Param] = &[
        Param::count("records", [9000, 42_764, 4_276_400]),
        Param::count("k", [5; 3]),
        Param::real("lat", 30.0, -90.0, 90.0),
        Param::real("lng", 90.0, -360.0, 360.0),
    ];
    const INPUT: &'static str = "RECORDS...";
    const ODD_SETTINGS: &'static [&'static str] =
        &["records=1", "records=1301 k=32", "records=301 k=99"];

    fn footprint(params: &Params) -> f64 {
        24.0 * params.product(&["records"])
    }

    fn generate(params: &Params) -> Result<Self> {
        let mut random = Rand::new(1);
        let mut tenths =
            |least: u32, range: u32| (10 * least + random.draw() % (10 * range)) as f32 / 10.0;
        Ok(Self::new(
            (0..params.count("records")).map(|_| [tenths(7, 63), tenths(0, 358)]).collect(),
            params,
        ))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let mut places = Vec::new();
        for file in files {
            for path in listed_files(file).unwrap_or_else(|| vec![file.clone()]) {
                places.extend(read_places(&path, params)?.as_chunks().0);
            }
        }
        params.found("records", places.len())?;
        Ok(Self::new(places, params))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let (places, mut count) = (device.upload(&self.places)?, self.places.len());
        if self.k > MOST_PICKED {
            let (distances, records) = (device.zeros(count)?, device.zeros(count)?);
            return Ok(Box::new(Sorting { problem: self, places, distances, records }));
        }
        let [short, long] = [SHORT, LONG].map(|run| ITEMS.on(device) as usize * run);
        let mut rounds = Vec::new();
        while rounds.is_empty() || count > self.k {
            let is_long = count > short && (count <= long || count / short * self.k >= short);
            count = count.div_ceil(if is_long { long } else { short }) * self.k;
            rounds.push((is_long, device.zeros(count)?));
        }
        Ok(Picking { problem: self, places, rounds }.recorded(device))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (records, distances) =
            (outputs.get::<u32>("records")?, outputs.get::<f32>("distances")?);
        let far = |place: &[f32; 2]| {
            let [north, east] =
                [0, 1].map(|axis| f64::from(place[axis]) - f64::from(self.target[axis]));
            (north * north + east * east).sqrt()
        };
        let claimed: Vec<f64> =
            records.iter().map(|&it| self.places.get(it as usize).map_or(f64::NAN, far)).collect();
        verify::close("distances", distances, &claimed, 0.0, 1e-6)?;
        let mut all: Vec<f64> = self.places.iter().map(far).collect();
        all.select_nth_unstable_by(self.k - 1, f64::total_cmp);
        all[..self.k].sort_unstable_by(f64::total_cmp);
        verify::close("distances", distances, &all[..self.k], 0.0, 1e-6)?;
        let keys = distances.iter().zip(records);
        verify::that(keys.is_sorted_by(|a, b| a < b), || {
            "the records repeat or are out of order".to_owned()
        })
    }

    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let records = self.places.len() as f64;
        Work::bytes(8.0 * records).flops(5.0 * records).launches(2)
    }
}

impl NearestNeighbours {
    fn new(places: Vec<[f32; 2]>, params: &Params) -> Self {
        let (target, k) = (["lat", "lng"].map(|key| params.real(key) as f32), params.count("k"));
        Self { k: k.min(places.len()), places, target }
    }
}

/// Reads the original's records, or a table or array with columns of latitude and longitude.
fn read_places(path: &Path, params: &mut Params) -> Result<Vec<f32>> {
    let mut numbers = Numbers::read(path, params)?;
    let table = &numbers.table;
    let named = |names: &[&str]| {
        let is_named =
            |&at: &usize| names.iter().any(|it| table.columns[at].name.eq_ignore_ascii_case(it));
        (0..table.columns.len()).find(is_named)
    };
    let columns = match (named(&["lat", "latitude"]), named(&["lng", "lon", "long", "longitude"])) {
        (Some(latitude), Some(longitude)) => [latitude, longitude],
        // A date, an hour and a number, then a name, the place, a speed and a pressure.
        _ if table.columns.len() == 9 && table.left_out.iter().map(|it| it.number).eq([6]) => {
            [5, 6]
        }
        _ if matches!(numbers.shape[..], [_, 2])
            && (!table.has_header || params.is_set("columns")) =>
        {
            [0, 1]
        }
        _ => return Err(numbers.misshapen("storm records, nor columns `lat` and `lng`")),
    };
    numbers.keep_columns(&columns);
    let is_off = |place: &[f64]| place[0].abs() > 90.0 || place[1].abs() > 360.0;
    if let Some((at, place)) = numbers.table.values.chunks(2).enumerate().find(|it| is_off(it.1)) {
        let problem = format!("{place:?} is not a latitude and a longitude");
        return Err(Error::malformed(path, format!("record {}", at + 1), problem));
    }
    numbers.into_f32("latitudes and longitudes", params)
}

struct Picking<'a> {
    problem: &'a NearestNeighbours,
    places: Buffer<[f32; 2]>,
    /// Whether each round has long runs, and what it keeps. The last has the answer.
    rounds: Vec<(bool, Buffer<u64>)>,
}

impl Launches for Picking<'_> {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let mut candidates = self.places.view().cast()?;
        for (round, (is_long, kept)) in self.rounds.iter_mut().enumerate() {
            let launch = match (round, *is_long) {
                (0, true) => keep_nearest::launch::<true, LONG>,
                (0, false) => keep_nearest::launch::<true, SHORT>,
                (_, true) => keep_nearest::launch::<false, LONG>,
                (_, false) => keep_nearest::launch::<false, SHORT>,
            };
            launch(
                queue,
                kept.len() / self.problem.k,
                candidates,
                self.problem.target,
                &mut *kept,
            )?;
            candidates = kept.view();
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.places, self.rounds.iter_mut().map(|(_, kept)| kept).collect::<Vec<_>>())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let mut kept = self.rounds[self.rounds.len() - 1].1.to_vec()?;
        // Different squares can have one root, and equal distances go in the records' order.
        kept.chunk_by_mut(|a, b| a >> 32 == b >> 32).for_each(<[_]>::sort);
        let halves = |&bits: &u64| (f32::from_bits((bits >> 32) as u32), bits as u32);
        let (distances, records) = kept.iter().map(halves).unzip();
        Ok(Outputs::new().with::<u32>("records", records).with::<f32>("distances", distances))
    }
}

struct Sorting<'a> {
    problem: &'a NearestNeighbours,
    places: Buffer<[f32; 2]>,
    distances: Buffer<f32>,
    records: Buffer<u32>,
}

impl Run for Sorting<'_> {
    fn run(&mut self) -> Result<()> {
        let Self { problem, places, distances, records } = self;
        let queue = places.device().queue();
        kernels::measure::launch(
            &queue,
            places.len(),
            &*places,
            problem.target,
            &mut *distances,
            &mut *records,
        )?;
        Ok(primitives::sort_by_key(&queue, distances, records)?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let nearest = ..self.problem.k;
        Ok(Outputs::new()
            .with("records", self.records.slice(nearest)?.to_vec()?)
            .with("distances", self.distances.slice(nearest)?.to_vec()?))
    }
}
