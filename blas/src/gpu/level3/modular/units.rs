//! The kernels that multiply planes of bytes.

use xpu_core::{Backend, DeviceInfo, Grid, Source};

use crate::gpu::Text;
use crate::gpu::level3::tensor_text::{RING, SHARED_MEMORY};
use crate::gpu::level3::tiles::{is_hopper, tensor_generation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Hopper,
    /// With square tiles of this side.
    Mma {
        side: u32,
        stages: u32,
    },
    /// Ordinary arithmetic, which never wins. It lets any device test the other kernels.
    Plain,
}

const HOPPER_STAGES: u32 = 4;
const HOPPER_CLUSTER: u32 = 2;

impl Unit {
    pub(super) fn of(info: &DeviceInfo) -> Self {
        match tensor_generation(info) {
            _ if is_hopper(info) => Self::Hopper,
            Some(_) if info.backend == Backend::Cuda => Self::Mma { side: 128, stages: 3 },
            Some(_) => Self::Mma { side: 64, stages: 2 },
            None => Self::Plain,
        }
    }

    /// The rows and columns of a tile.
    pub(super) fn shape(self) -> (u32, u32) {
        match self {
            Self::Hopper => (256, 128 * HOPPER_CLUSTER),
            Self::Mma { side, .. } => (side, side),
            Self::Plain => (64, 4),
        }
    }

    pub(super) fn grid(self, info: &DeviceInfo, tiles: u32) -> Grid {
        let (rows, columns) = self.shape();
        let (groups, items, shared_bytes) = match self {
            Self::Hopper => {
                let clusters = (info.capabilities.compute_units / HOPPER_CLUSTER).clamp(1, tiles);
                // With two barriers for each stage, and room to align the first.
                (clusters * HOPPER_CLUSTER, 384, HOPPER_STAGES * ((rows + 128) * 128 + 16) + 1024)
            }
            Self::Mma { stages, .. } => {
                (tiles, rows / 64 * columns, stages * (rows + columns) * 128)
            }
            Self::Plain => (tiles, rows / 4 * columns, 0),
        };
        let shared_bytes = if info.backend == Backend::Cuda { shared_bytes } else { 0 };
        Grid { shared_bytes, ..Grid::linear(groups, items) }
    }

    pub(super) fn source(self, text: Text) -> Source {
        let (rows, columns) = self.shape();
        let text = text.define("TILE_ROWS", rows).define("TILE_COLUMNS", columns);
        match self {
            Self::Hopper => {
                let text = (text.define("TILE_LINES", rows))
                    .define("STAGES", HOPPER_STAGES)
                    .define("CLUSTER", HOPPER_CLUSTER);
                let files = [SHARED_MEMORY, RING, &wgmma(rows), include_str!("hopper.cl")];
                super::source(text, "bytes_hopper", &files)
            }
            Self::Mma { stages, .. } => {
                let files = [SHARED_MEMORY, include_str!("mma.cl")];
                super::source(text.define("STAGES", stages), "bytes_mma", &files)
            }
            Self::Plain => super::source(text, "bytes_plain", &[include_str!("plain.cl")]),
        }
    }
}

/// The function around the instruction, which names each of its `rows / 2` sums.
fn wgmma(rows: u32) -> String {
    let count = rows / 2;
    let list = |each: fn(u32) -> String| (0..count).map(each).collect::<Vec<_>>().join(", ");
    format!(
        "XPU_FN void wgmma_bytes(u32* sums, u64 columns, u64 rows) {{\n    \
         asm volatile(\"wgmma.mma_async.sync.aligned.m64n{rows}k32.s32.u8.u8 \"\n        \
         \"{{{}}}, %{count}, %{}, 1;\"\n        : {}\n        : \"l\"(columns), \"l\"(rows));\n}}\n",
        list(|index| format!("%{index}")),
        count + 1,
        list(|index| format!("\"+r\"(sums[{index}])")),
    )
}
