//! Batches of point and range look-ups in a B+ tree.

mod kernels;

use std::path::{Path, PathBuf};

use kernels::{MOST_LEVELS, ORDER, Tree};
use xpu::{Buffer, Device};

use super::{Benchmark, Outputs, Param, Params, Rand, Run, Text, Work};
use crate::{Precision, Result, verify};

const MOST_QUERIES: usize = 100_000_000;

pub struct BPlusTree {
    /// In order, without repeats. A record's value is its key.
    keys: Vec<i32>,
    ranges: Vec<[i32; 2]>,
    points: Vec<i32>,
}

enum Command {
    Ranges { count: usize, width: usize },
    Points { count: usize },
}

impl Benchmark for BPlusTree {
    const NAME: &'static str = "b+tree";
    const ABOUT: &'static str = "look-ups in an index";
    const PARAMS: &'static [Param] = &[
        Param::count("keys", [5000, 1_000_000, 1_000_000]),
        Param::count_within("ranges", [100, 6000, 60_000], 0, MOST_QUERIES),
        Param::count_within("width", [30, 3000, 3000], 0, i32::MAX as usize),
        Param::count_within("lookups", [200, 10_000, 60_000], 0, MOST_QUERIES),
    ];
    const INPUT: &'static str = "KEYS [COMMANDS]";
    const PRECISIONS: &'static [Precision] = &[];
    const ODD_SETTINGS: &'static [&'static str] =
        &["keys=1 ranges=0", "keys=256 lookups=0", "keys=255 width=0"];

    fn footprint(params: &Params) -> f64 {
        9.0 * params.product(&["keys"])
            + 16.0 * (params.count("ranges") + params.count("lookups")) as f64
    }

    fn generate(params: &Params) -> Result<Self> {
        Ok(Self::new((0..params.count("keys") as i32).collect(), &commands_of(params)))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let text = Text::open(&files[0])?;
        let mut fields = text.fields()?;
        let count = fields.count("the key count", 1)?;
        if count == 0 {
            return Err(fields.error("there are no keys"));
        }
        let keys = fields.numbers(count, "a key")?;
        fields.finish()?;
        let commands =
            files.get(1).map_or(Ok(commands_of(params)), |path| read_commands(path, params))?;
        let problem = Self::new(keys, &commands);
        params.found("keys", count)?;
        params.found("ranges", problem.ranges.len())?;
        params.found("lookups", problem.points.len())?;
        Ok(problem)
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        // Every level ends with a key that none exceeds, so that a search stays within it.
        let padded = |mut keys: Vec<i32>| {
            keys.resize((keys.len() + 1).next_multiple_of(ORDER), i32::MAX);
            keys
        };
        let mut levels = vec![padded(self.keys.clone())];
        while levels[0].len() > ORDER {
            let greatest = levels[0].chunks(ORDER).map(|node| node[node.len() - 1]);
            levels.insert(0, padded(greatest.collect()));
        }
        let mut starts = [0; MOST_LEVELS];
        for level in 1..levels.len() {
            starts[level] = starts[level - 1] + (levels[level - 1].len() / ORDER) as u32;
        }
        let points = self.points.iter().map(|&key| [key; 2]);
        let queries: Vec<_> = self.ranges.iter().copied().chain(points).collect();
        Ok(Box::new(OnDevice {
            tree: Tree { starts, levels: levels.len() as u32, keys: self.keys.len() as u32 },
            nodes: device.upload(levels.concat().as_chunks().0)?,
            records: device.upload(&self.keys)?,
            ranges: self.ranges.len(),
            queries: device.upload(&queries)?,
            answers: device.zeros(queries.len())?,
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let range = |&[low, high]: &[i32; 2]| {
            let first = self.keys.partition_point(|&key| key < low);
            (first as i32, self.keys[first..].partition_point(|&key| key <= high) as i32)
        };
        let (starts, lengths): (Vec<_>, Vec<_>) = self.ranges.iter().map(range).unzip();
        let values: Vec<_> = self
            .points
            .iter()
            .map(|key| self.keys.binary_search(key).map_or(-1, |_| *key))
            .collect();
        verify::equal("range_start", outputs.get("range_start")?, &starts)?;
        verify::equal("range_length", outputs.get("range_length")?, &lengths)?;
        verify::equal("lookup_value", outputs.get("lookup_value")?, &values)
    }

    /// A search reads a leaf and a point its record too, but no key comes from memory twice.
    fn work(&self, _: &Device, _: &Outputs) -> Work {
        let (ranges, points) = (self.ranges.len() as f64, self.points.len() as f64);
        let (searches, keys) = (2.0 * ranges + points, self.keys.len() as f64);
        let touched = |bytes: f64| bytes.min(4.0 * keys);
        let bytes = 16.0 * (ranges + points) + touched(64.0 * searches) + touched(32.0 * points);
        Work::bytes(bytes).integer_operations(2.0 * searches * (keys + 1.0).log2())
    }
}

impl BPlusTree {
    /// Draws the queries as the original does, from 0 up to the number of keys.
    fn new(mut keys: Vec<i32>, commands: &[Command]) -> Self {
        let (size, mut random) = (keys.len() as i64, Rand::new(1));
        let mut draw = || (random.unit() * size as f32) as i64;
        let (mut ranges, mut points) = (Vec::new(), Vec::new());
        for command in commands {
            match *command {
                Command::Points { count } => points.extend((0..count).map(|_| draw() as i32)),
                Command::Ranges { count, width } => ranges.extend((0..count).map(|_| {
                    let (low, width) = (draw(), width as i64);
                    [low.min(size - width.max(1)), (low + width).min(size - 1)].map(|it| it as i32)
                })),
            }
        }
        keys.sort_unstable();
        keys.dedup();
        Self { keys, ranges, points }
    }
}

fn commands_of(params: &Params) -> Vec<Command> {
    let ranges = Command::Ranges { count: params.count("ranges"), width: params.count("width") };
    vec![ranges, Command::Points { count: params.count("lookups") }]
}

fn read_commands(path: &Path, params: &mut Params) -> Result<Vec<Command>> {
    let (text, mut commands, mut total) = (Text::open(path)?, Vec::new(), 0);
    let mut fields = text.all();
    while let Some(letter) = fields.word().map(str::to_ascii_lowercase) {
        if letter != "j" && letter != "k" {
            return Err(
                fields.error(format!("expected `j COUNT WIDTH` or `k COUNT`, found `{letter}`"))
            );
        }
        let count = fields.number::<u32>("a query count")? as usize;
        total = count.saturating_add(total);
        if total > MOST_QUERIES {
            return Err(fields.error(format!("there are more than {MOST_QUERIES} queries")));
        }
        commands.push(if letter == "k" {
            Command::Points { count }
        } else {
            let width = fields.number::<u32>("a range's width")?.min(i32::MAX as u32) as usize;
            params.found("width", width)?;
            Command::Ranges { count, width }
        });
    }
    Ok(commands)
}

struct OnDevice {
    tree: Tree,
    nodes: Buffer<[i32; ORDER]>,
    records: Buffer<i32>,
    /// How many of the queries, from the first, are ranges.
    ranges: usize,
    queries: Buffer<[i32; 2]>,
    answers: Buffer<[i32; 2]>,
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let Self { tree, nodes, records, ranges, queries, answers } = self;
        let (queue, count, ranges) = (nodes.device().queue(), queries.len(), *ranges as u32);
        Ok(kernels::search::launch(&queue, count, nodes, records, *tree, ranges, queries, answers)?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let answers = self.answers.to_vec()?;
        let (ranges, points) = answers.split_at(self.ranges);
        let part = |answers: &[[i32; 2]], at: usize| answers.iter().map(|it| it[at]).collect();
        Ok(Outputs::new()
            .with::<i32>("range_start", part(ranges, 0))
            .with::<i32>("range_length", part(ranges, 1))
            .with::<i32>("lookup_value", part(points, 0)))
    }
}
