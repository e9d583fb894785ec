//! Needleman-Wunsch: the scores of the best alignments of all prefixes of two protein sequences.

mod check;
mod kernels;

use kernels::{MARGIN, SYMBOLS, TILE_ROWS, Table, UNKNOWN};
use xpu::{Architecture, Buffer, Device, Lend, Queue, Rect};

use super::{Benchmark, Launches, Outputs, Param, Params, Rand, Run, Work};
use crate::{Precision, Result};

/// BLOSUM62 (Henikoff and Henikoff, 1992) for R, N, D, C, Q, E, G, H, I and L.
const SIMILARITY: [[i32; SYMBOLS as usize]; SYMBOLS as usize] = [
    [5, 0, -2, -3, 1, 0, -2, 0, -3, -2],
    [0, 6, 1, -3, 0, 0, 0, 1, -3, -3],
    [-2, 1, 6, -3, 0, 2, -1, -1, -3, -4],
    [-3, -3, -3, 9, -3, -4, -3, -3, -1, -1],
    [1, 0, 0, -3, 5, 2, -2, 0, -3, -2],
    [0, 0, 2, -4, 2, 5, -2, 0, -3, -3],
    [-2, 0, -1, -3, -2, -2, 6, -2, -4, -4],
    [0, 1, -1, -3, 0, 0, -2, 8, -3, -3],
    [-3, -3, -3, -1, -3, -3, -4, -3, 4, 2],
    [-2, -3, -4, -1, -2, -3, -4, -3, 2, 4],
];

pub struct NeedlemanWunsch {
    down: Vec<u8>,
    across: Vec<u8>,
    penalty: i32,
}

impl Benchmark for NeedlemanWunsch {
    const NAME: &'static str = "nw";
    const ABOUT: &'static str = "the alignment of two sequences";
    const PARAMS: &'static [Param] = &[
        Param::count_within("n", [64, 2048, 16_384], 1, 65_000),
        Param::count_within("penalty", [10; 3], 0, 10_000),
    ];
    const PRECISIONS: &'static [Precision] = &[];
    const ODD_SETTINGS: &'static [&'static str] = &["n=1", "n=259 penalty=1"];

    fn footprint(params: &Params) -> f64 {
        4.04 * ((params.count("n") + 260) as f64).powi(2)
    }

    fn generate(params: &Params) -> Result<Self> {
        let mut random = Rand::new(7);
        let mut sequence =
            || (0..params.count("n")).map(|_| (random.draw() % SYMBOLS) as u8).collect();
        Ok(Self { down: sequence(), across: sequence(), penalty: params.count("penalty") as i32 })
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        // Cells past the sequences' ends fill the last tiles, and are left behind on the device.
        let padded = |symbols: &[u8], tile: u32| {
            let mut symbols = symbols.to_vec();
            symbols.resize(symbols.len().next_multiple_of(tile as usize), 0);
            device.upload(&symbols)
        };
        let down = padded(&self.down, TILE_ROWS)?;
        let across = padded(&self.across, kernels::tile_columns(device))?;
        let (pitch, rows) = (across.len() as u32 + MARGIN, down.len() as u32 + 1);
        let on_device = OnDevice {
            side: self.down.len() + 1,
            similarity: device.upload(SIMILARITY.as_flattened())?,
            scores: device.zeros(pitch as usize * rows as usize)?,
            edges: device.zeros(
                (across.len() / kernels::tile_columns(device) as usize + 1) * rows as usize + 1,
            )?,
            table: Table { pitch, rows, penalty: self.penalty },
            down,
            across,
        };
        Ok(on_device.recorded(device))
    }

    /// The recurrence has one solution, so it is enough that every cell satisfies it.
    fn verify(&self, outputs: &Outputs) -> Result<()> {
        check::scores(self, outputs.get("scores")?)
    }

    fn work(&self, device: &Device, _: &Outputs) -> Work {
        let (n, cells) = (self.down.len(), (self.down.len() as f64).powi(2));
        let tiles = [TILE_ROWS, kernels::tile_columns(device)];
        let [rows, columns] = tiles.map(|side| n.div_ceil(side as usize));
        let work = Work::bytes(4.0 * cells)
            .integer_operations(5.0 * cells)
            .launches(if runs_in_step(device) { 3 } else { rows + columns + 1 });
        work.serial_share((rows + columns - 1) as f64 / (rows * columns) as f64)
    }
}

/// Whether the strips run side by side in one launch, which needs groups that may wait for each other.
fn runs_in_step(device: &Device) -> bool {
    matches!(device.capabilities().architecture, Architecture::Nvidia(_) | Architecture::Amd(_))
}

struct OnDevice {
    side: usize,
    similarity: Buffer<i32>,
    down: Buffer<u8>,
    across: Buffer<u8>,
    scores: Buffer<i32>,
    edges: Buffer<i32>,
    table: Table,
}

impl Launches for OnDevice {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let Self { similarity, down, across, scores, edges, table, .. } = self;
        let device = queue.device();
        queue.fill(&mut *edges, UNKNOWN)?;
        kernels::gaps::launch(
            queue,
            table.rows.max(table.pitch),
            &mut *scores,
            &mut *edges,
            *table,
        )?;

        let rows = down.len() as u32 / TILE_ROWS;
        let columns = across.len() as u32 / kernels::tile_columns(device);
        let in_step = runs_in_step(device);
        for diagonal in 0..if in_step { 1 } else { rows + columns - 1 } {
            let first_row = diagonal.saturating_sub(columns - 1);
            let tiles = if in_step { columns } else { rows.min(diagonal + 1) - first_row };
            let first = [first_row, diagonal - first_row];
            // SAFETY: the table is whole, aligned tiles. Each reads the cells of earlier launches, and
            // those of its own launch only through atomics.
            unsafe {
                kernels::fill_tiles::launch(
                    queue,
                    tiles,
                    &*similarity,
                    &*down,
                    &*across,
                    &mut *scores,
                    &mut *edges,
                    *table,
                    first,
                    in_step,
                )?
            };
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&self.similarity, &self.down, &self.across, &mut self.scores, &mut self.edges)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let (side, table) = (self.side, self.scores.slice(MARGIN as usize - 1..)?);
        let mut scores = vec![0; side * side];
        let rect = Rect::rows(side, side, self.table.pitch as usize, side);
        self.scores.device().queue().copy_rect(table, &mut scores, rect)?;
        Ok(Outputs::new().with_shape("scores", &[side, side], scores))
    }
}
