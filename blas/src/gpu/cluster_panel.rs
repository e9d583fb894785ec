//! The panels of LU with partial pivoting on Hopper.
//!
//! This is C because its groups wait for each other and write each other's shared memory, which a
//! `#[kernel]` cannot do.

use std::ops::Range;

use xpu_core::{Arg, DType, Grid};

use super::level3::tiles::is_hopper;
use super::{Gpu, Text};
use crate::Result;
use crate::primitive::{Memory, Operand};

/// The columns whose exchanges the cluster makes in one round.
pub(crate) const WIDEST: usize = 256;
/// The largest cluster that every card with clusters runs.
const GROUPS: usize = 8;
const MOST_ITEMS: usize = 512;
/// The bytes of the panel that an item holds: half of its registers.
const ITEM_BYTES: usize = 256;

kernel_argument! {
    struct Panel {
        ld: u64,
        rows: u32,
        columns: u32,
        /// The first of the columns to factor, and their number.
        first: u32,
        width: u32,
        /// The row and column of the matrix at which those start.
        origin: u32,
        unused: u32,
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
        (is_hopper(gpu.info()) && kernel.width() >= 4).then_some(kernel)
    }

    /// The most columns that a launch factors.
    pub(crate) fn width(&self) -> usize {
        (ITEM_BYTES / self.kind.size() / self.item_rows).min(32)
    }

    /// Factors `columns` of `a` from its first row down, makes their exchanges in all its columns, and
    /// finishes their rows of U. `a` is stored by columns.
    pub(crate) fn launch(
        &self,
        a: &Operand,
        columns: Range<usize>,
        origin: usize,
        [pivots, failure]: [Memory; 2],
    ) -> Result<()> {
        let kernel = self.gpu.kernel(&(self.kind, self.item_rows), "cluster_panel", || {
            Text::new(self.kind)
                .define("GROUPS", GROUPS)
                .define("MOST_ITEMS", MOST_ITEMS)
                .define("ROWS", self.item_rows)
                .define("WIDTH", self.width())
                .declare::<Panel>()
                .source("cluster_panel", &[include_str!("cluster_panel.cl")])
        })?;
        let panel = Panel {
            ld: a.ld as u64,
            rows: a.rows as u32,
            columns: a.columns as u32,
            first: columns.start as u32,
            width: columns.len() as u32,
            origin: origin as u32,
            unused: 0,
        };
        // A group has a warp to post to each group.
        let items = a.rows.div_ceil(GROUPS * self.item_rows).next_multiple_of(32).max(32 * GROUPS);
        let args =
            [Arg::value(&panel), a.start(self.kind)?.write(), pivots.write(), failure.write()];
        // SAFETY: these are the kernel's parameters, and it keeps within the checked panel. The
        // groups of a cluster run together, so they may wait for each other.
        unsafe { self.gpu.launch(&kernel, Grid::linear(GROUPS as u32, items as u32), &args) }
    }
}
