//! Breadth-first search: each node's distance, in hops, from one source.

mod graph;
mod kernels;

use std::collections::VecDeque;
use std::path::PathBuf;

use graph::Graph;
use kernels::{BATCH, CYCLE, FRONTIER_SIZE, LEVEL_WORDS, Shape};
use xpu::{Buffer, Device, Queue, Sequence};

use super::{Benchmark, Outputs, Param, Params, Run, Work};
use crate::{Precision, Result, verify};

/// A frontier of more than one node in this many is extended bottom-up.
const BOTTOM_UP_SHARE: u32 = 16;

pub struct Bfs(Graph);

impl Benchmark for Bfs {
    const NAME: &'static str = "bfs";
    const ABOUT: &'static str = "distances in a graph";
    const PARAMS: &'static [Param] =
        &[Param::count_within("nodes", [4096, 1_000_000, 4_000_000], 1, 500_000_000)];
    const INPUT: &'static str = "GRAPH";
    const PRECISIONS: &'static [Precision] = &[];
    const ODD_SETTINGS: &'static [&'static str] = &["nodes=1", "nodes=2081"];

    fn footprint(params: &Params) -> f64 {
        45.0 * params.product(&["nodes"])
    }

    fn generate(params: &Params) -> Result<Self> {
        Ok(Self(Graph::generate(params.count("nodes"))))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let graph = Graph::read(&files[0])?;
        params.found("nodes", graph.lists.len())?;
        Ok(Self(graph))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let Graph { lists, edges, source, is_symmetric } = &self.0;
        let (nodes, words) = (lists.len() as u32, lists.len().div_ceil(32));
        let bottom_up_above = if *is_symmetric { nodes / BOTTOM_UP_SHARE } else { u32::MAX };
        let mut buffers = Buffers {
            shape: Shape { nodes, words: words as u32, bottom_up_above },
            lists: device.upload(lists.as_flattened())?,
            edges: device.upload(&[&edges[..], &vec![0; BATCH.on(device) as usize]].concat())?,
            frontiers: [device.zeros(lists.len())?, device.zeros(lists.len())?],
            cost: device.zeros(lists.len())?,
            visited: device.zeros(2 * words)?,
            levels: device.zeros(3 * LEVEL_WORDS as usize)?,
        };
        let queue = device.queue();
        let first_cycle = queue.record_sequence(|queue| {
            buffers.start(queue, *source)?;
            buffers.expand(queue, first_levels(lists.len()))
        })?;
        let later_cycle = queue.record_sequence(|queue| buffers.expand(queue, CYCLE))?;
        Ok(Box::new(OnDevice { buffers, first_cycle, later_cycle }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let (graph, mut cost) = (&self.0, vec![-1; self.0.lists.len()]);
        cost[graph.source as usize] = 0;
        let mut waiting = VecDeque::from([graph.source]);
        while let Some(node) = waiting.pop_front() {
            for &neighbour in graph.neighbours(node) {
                if cost[neighbour as usize] < 0 {
                    cost[neighbour as usize] = cost[node as usize] + 1;
                    waiting.push_back(neighbour);
                }
            }
        }
        verify::equal("cost", outputs.get("cost")?, &cost)
    }

    /// A node's list and edges are read, its cost is cleared and set, and it joins a frontier.
    fn work(&self, _: &Device, outputs: &Outputs) -> Work {
        let (nodes, edges) = (self.0.lists.len(), self.0.edges.len());
        let deepest = outputs.get::<i32>("cost").ok().and_then(|it| it.iter().max());
        let levels = deepest.map_or(0, |&depth| depth as usize + 1);
        let later = levels.saturating_sub(first_levels(nodes) as usize).div_ceil(CYCLE as usize);
        let work =
            Work::bytes((20 * nodes + 4 * edges) as f64).launches(levels + 3).waits(later + 1);
        work.integer_operations(4.0 * edges as f64)
    }
}

/// The levels before the host first looks: about as many as a well-connected graph has.
fn first_levels(nodes: usize) -> u32 {
    (2 * nodes.ilog(8)).max(1).next_multiple_of(CYCLE)
}

struct Buffers {
    shape: Shape,
    lists: Buffer<u32>,
    edges: Buffer<u32>,
    frontiers: [Buffer<u32>; 2],
    cost: Buffer<i32>,
    visited: Buffer<u32>,
    levels: Buffer<u32>,
}

impl Buffers {
    fn start(&mut self, queue: &Queue, source: u32) -> xpu::Result<()> {
        let Self { frontiers: [frontier, _], cost, visited, levels, .. } = self;
        queue.fill(&mut *cost, -1)?;
        queue.fill(&mut *visited, 0)?;
        let (node, word) = (source as usize, source as usize / 32);
        let (cost, visited) = (cost.slice_mut(node..=node)?, visited.slice_mut(word..=word)?);
        let (frontier, levels) = (frontier.slice_mut(..1)?, levels.view_mut().cast()?);
        kernels::start::launch(queue, 1, source, cost, visited, frontier, levels)
    }

    /// Whole cycles of levels. The device alone knows the frontier's size; once that is 0 they do nothing.
    fn expand(&mut self, queue: &Queue, count: u32) -> xpu::Result<()> {
        let Self { shape, lists, edges, frontiers, cost, visited, levels } = self;
        let groups =
            (8 * queue.device().capabilities().compute_units).min(shape.nodes.div_ceil(256));
        for turn in (0..CYCLE).cycle().take(count as usize) {
            let [now, next] = frontiers;
            // SAFETY: the graph's lists and edges are in range, a node joins a frontier only once,
            // and groups share words only through atomics.
            unsafe {
                kernels::expand::launch(
                    queue,
                    groups,
                    &*lists,
                    &*edges,
                    &*now,
                    next,
                    &mut *cost,
                    &mut *visited,
                    &mut *levels,
                    *shape,
                    turn,
                )?
            };
            frontiers.reverse();
        }
        Ok(())
    }
}

struct OnDevice {
    buffers: Buffers,
    first_cycle: Sequence,
    later_cycle: Sequence,
}

impl Run for OnDevice {
    fn run(&mut self) -> Result<()> {
        let Buffers { lists, edges, frontiers: [even, odd], cost, visited, levels, .. } =
            &mut self.buffers;
        let mut cycle = &self.first_cycle;
        loop {
            cycle.replay((
                &*lists,
                &*edges,
                &mut *even,
                &mut *odd,
                &mut *cost,
                &mut *visited,
                &mut *levels,
            ))?;
            if levels.to_vec()?[FRONTIER_SIZE as usize] == 0 {
                return Ok(());
            }
            cycle = &self.later_cycle;
        }
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with("cost", self.buffers.cost.to_vec()?))
    }
}
