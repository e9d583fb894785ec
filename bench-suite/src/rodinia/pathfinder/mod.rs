//! The cheapest path from the top of a grid to each cell of its last row.

mod kernels;

use kernels::{COLUMNS, GROUP_SIZE, WALL};
use xpu::{Buffer, Device};

use super::{Benchmark, Outputs, Param, Params, Rand, Run, Work};
use crate::{Precision, Result, verify};

pub struct Pathfinder {
    columns: usize,
    rows: usize,
    cells: Vec<u8>,
}

impl Benchmark for Pathfinder {
    const NAME: &'static str = "pathfinder";
    const ABOUT: &'static str = "cheapest paths through a grid";
    const PARAMS: &'static [Param] = &[
        Param::count("cols", [1000, 100_000, 1_000_000]),
        Param::count_within("rows", [20, 100, 200], 1, 4_000_000),
    ];
    const PRECISIONS: &'static [Precision] = &[];
    const ODD_SETTINGS: &'static [&'static str] =
        &["cols=1 rows=1", "cols=4099 rows=9", "cols=13 rows=300"];

    fn footprint(params: &Params) -> f64 {
        (params.count("cols") + 8) as f64 * (params.count("rows") + 8) as f64
    }

    fn generate(params: &Params) -> Result<Self> {
        Params::check_indexable(Self::footprint(params) / f64::from(COLUMNS))?;
        let (columns, rows, mut random) =
            (params.count("cols"), params.count("rows"), Rand::new(9));
        let cells = (0..columns * rows).map(|_| (random.draw() % 10) as u8).collect();
        Ok(Self { columns, rows, cells })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        let words = self.columns.div_ceil(COLUMNS as usize);
        let mut cells = vec![u64::from_le_bytes([WALL; 8]); words * self.rows];
        let padded_rows = cells.chunks_mut(words).map(bytemuck::cast_slice_mut::<u64, u8>);
        for (padded, row) in padded_rows.zip(self.cells.chunks(self.columns)) {
            padded[..row.len()].copy_from_slice(row);
        }
        let most_rows = (self.rows as u32).div_ceil(self.launches(device));
        let span = (GROUP_SIZE.on(device) - 2 * most_rows.div_ceil(COLUMNS)) as usize;
        let costs = || device.zeros(words.next_multiple_of(span));
        Ok(Box::new(OnDevice {
            problem: self,
            most_rows,
            tiles: words.div_ceil(span),
            cells: device.upload(&cells)?,
            costs: [costs()?, costs()?],
        }))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        let last = self.columns - 1;
        let mut costs = vec![0; self.columns];
        for row in self.cells.chunks(self.columns) {
            let above =
                |x: usize| costs[x.saturating_sub(1)].min(costs[x]).min(costs[last.min(x + 1)]);
            costs = row
                .iter()
                .enumerate()
                .map(|(x, &cell)| i32::from(cell) + above(x))
                .collect::<Vec<i32>>();
        }
        verify::equal("last_row", outputs.get("last_row")?, &costs)
    }

    fn work(&self, device: &Device, _: &Outputs) -> Work {
        let (cells, launches) = (self.cells.len(), self.launches(device) as usize);
        let work = Work::bytes((cells + 4 * self.columns * (2 * launches - 1)) as f64);
        work.integer_operations(3.0 * cells as f64).launches(launches)
    }
}

impl Pathfinder {
    /// Enough that at most a quarter of a tile goes to its halos.
    fn launches(&self, device: &Device) -> u32 {
        (self.rows as u32).div_ceil((GROUP_SIZE.on(device) / 8).max(1) * COLUMNS)
    }
}

struct OnDevice<'a> {
    problem: &'a Pathfinder,
    /// The rows of one launch.
    most_rows: u32,
    tiles: usize,
    cells: Buffer<u64>,
    /// The latest costs, and room for the next.
    costs: [Buffer<kernels::Costs>; 2],
}

impl Run for OnDevice<'_> {
    fn run(&mut self) -> Result<()> {
        let Self { problem, most_rows, tiles, ref cells, .. } = *self;
        let queue = cells.device().queue();
        let words = (problem.columns as u32).div_ceil(COLUMNS);
        for first_row in (0..problem.rows as u32).step_by(most_rows as usize) {
            let rows = most_rows.min(problem.rows as u32 - first_row);
            let [above, below] = &mut self.costs;
            kernels::descend::launch(&queue, tiles, cells, &*above, below, words, first_row, rows)?;
            self.costs.reverse();
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let costs = self.costs[0].view().cast::<i32>()?;
        Ok(Outputs::new().with("last_row", costs.slice(..self.problem.columns)?.to_vec()?))
    }
}
