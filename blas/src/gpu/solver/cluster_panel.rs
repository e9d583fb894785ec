//! The panels of LU with partial pivoting on Hopper.

use xpu_core::{Arg, DType, Grid};

use crate::Result;
use crate::gpu::level3::tiles::is_hopper;
use crate::gpu::{Gpu, Text};
use crate::primitive::{Memory, Operand};

/// The most columns in a panel.
pub(crate) const WIDEST_PANEL: usize = WIDEST_STRIP * STRIPS;
const WIDEST_STRIP: usize = 32;
const STRIPS: usize = 32;
/// The largest cluster that every card with clusters runs.
const GROUPS: usize = 8;
const LEAST_ITEMS: usize = 128;
const MOST_ITEMS: usize = 256;
/// The bytes of a strip that an item holds: half of its registers.
const ITEM_BYTES: usize = 512;

kernel_argument! {
    struct Panel {
        ld: u64,
        rows: u32,
        columns: u32,
        /// The first column of the strip to factor.
        first: u32,
        /// The row and column of the matrix at which the panel starts.
        origin: u32,
    }
}

/// The kernel for panels of some height.
pub(crate) struct ClusterPanel<'a> {
    gpu: &'a Gpu,
    kind: DType,
    item_rows: usize,
}

impl<'a> ClusterPanel<'a> {
    /// The kernel for up to `rows`, if the device has clusters and one holds enough columns of them.
    pub(crate) fn new(gpu: &'a Gpu, kind: DType, rows: usize) -> Option<Self> {
        let item_rows = rows.div_ceil(GROUPS * MOST_ITEMS).next_power_of_two();
        let kernel = Self { gpu, kind, item_rows };
        (is_hopper(gpu.info()) && kernel.strip_width() >= 4).then_some(kernel)
    }

    /// The most columns that a launch factors.
    fn strip_width(&self) -> usize {
        (ITEM_BYTES / self.kind.size() / self.item_rows).min(WIDEST_STRIP)
    }

    /// The most columns whose update takes no longer than a strip's pivots.
    pub(crate) fn panel_width(&self) -> usize {
        self.strip_width() * STRIPS
    }

    /// Factors `a`, which is stored by columns and no wider than tall, but moves no row. It leaves
    /// where each row belongs in `places`, and which row belongs at each of the first in `sources`.
    pub(crate) fn factor(
        &self,
        a: &Operand,
        origin: usize,
        [places, sources, pivots, failure]: [Memory; 4],
    ) -> Result<()> {
        let width = self.strip_width();
        let kernel = self.gpu.kernel(&(self.kind, self.item_rows), "cluster_panel", || {
            Text::new(self.kind)
                .define("GROUPS", GROUPS)
                .define("LEAST_ITEMS", LEAST_ITEMS)
                .define("MOST_ITEMS", MOST_ITEMS)
                .define("ROWS", self.item_rows)
                .define("WIDTH", width)
                .declare::<Panel>()
                .source("cluster_panel", &[super::SHARED, include_str!("cluster_panel.cl")])
        })?;
        let items = a.rows.div_ceil(GROUPS * self.item_rows).next_multiple_of(32).max(LEAST_ITEMS);
        let [rows, columns, origin] = [a.rows, a.columns, origin].map(|it| it as u32);
        let [matrix, places, sources, pivots, failure] =
            [a.start(self.kind)?, places, sources, pivots, failure].map(Memory::write);
        for first in (0..columns).step_by(width) {
            let panel = Panel { ld: a.ld as u64, rows, columns, first, origin };
            let strips = if first == 0 { 1 } else { (columns - first).div_ceil(width as u32) };
            let grid = Grid::linear(strips * GROUPS as u32, items as u32);
            let args = [Arg::value(&panel), matrix, places, sources, pivots, failure];
            // SAFETY: these are the kernel's parameters, and it keeps within the checked panel. The
            // groups of a cluster run together, so they may wait for each other.
            unsafe { self.gpu.launch(&kernel, grid, &args) }?;
        }
        Ok(())
    }
}
