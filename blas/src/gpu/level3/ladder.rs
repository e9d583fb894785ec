//! The tiles that a device uses: for each type and kernel, one for each size of problem.

use serde::{Deserialize, Serialize};
use xpu_core::{Backend, DeviceInfo, DeviceKind};

use super::tiles::{
    HopperTile, MmaTile, PortableTile, STAGE_BYTES, SolveTile, Tile, is_hopper, tensor_generation,
};
use crate::DType;
use crate::gpu::{Gpu, Kernel};

/// A family of kernels that has tiles of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Family {
    /// The product in plain arithmetic.
    Portable,
    /// The product on tensor cores.
    Tensor,
    /// The solve of a block on the diagonal.
    Solve,
}

/// The size of problem that a tile is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    /// Too small to fill the device with larger tiles.
    Small,
    /// About a tile for each compute unit.
    Medium,
    /// Many tiles for each compute unit.
    Large,
}

impl Size {
    /// Every size, from the smallest.
    pub const ALL: [Self; 3] = [Self::Small, Self::Medium, Self::Large];
}

/// A tile for each [`Size`].
pub(crate) type Ladder = [Tile; 3];

impl Family {
    /// Every family.
    pub const ALL: [Self; 3] = [Self::Portable, Self::Tensor, Self::Solve];

    /// The family that `tile` belongs to.
    pub fn of(tile: Tile) -> Self {
        match tile {
            Tile::Portable(_) => Self::Portable,
            Tile::Mma(_) | Tile::Hopper(_) => Self::Tensor,
            Tile::Solve(_) => Self::Solve,
        }
    }

    /// The tiles of an untuned device, if it can run this family for `kind`.
    pub(crate) fn defaults(self, kind: DType, info: &DeviceInfo) -> Option<Ladder> {
        let wishes = match self {
            Self::Portable => portable(kind, info).map(Tile::Portable),
            Self::Tensor => tensor(kind, info)?,
            Self::Solve => solve(kind, info).map(Tile::Solve),
        };
        let [small, medium, large] = wishes.map(|wish| {
            std::iter::successors(Some(wish), |&tile| shrink(tile))
                .find(|tile| tile.validate(kind, info).is_ok())
        });
        Some([small?, medium?, large?])
    }
}

fn portable(kind: DType, info: &DeviceInfo) -> [PortableTile; 3] {
    let shapes = match kind.accumulator().size() {
        _ if info.kind == DeviceKind::Cpu => [[32, 32, 16, 8, 4, 4]; 3],
        4 => [[32, 16, 64, 2, 2, 2], [64, 64, 16, 4, 4, 4], [128, 64, 16, 8, 8, 4]],
        8 => [[32, 16, 32, 2, 2, 2], [32, 32, 16, 4, 4, 2], [64, 64, 16, 8, 4, 2]],
        _ => [[16, 16, 32, 1, 1, 1], [32, 32, 16, 2, 2, 1], [64, 32, 8, 4, 2, 1]],
    };
    shapes.map(|[rows, columns, depth, item_rows, item_columns, width]| PortableTile {
        rows,
        columns,
        depth,
        item_rows,
        item_columns,
        width,
    })
}

fn tensor(kind: DType, info: &DeviceInfo) -> Option<Ladder> {
    // The other cards' f64 tensor cores are no faster than their ordinary units.
    if kind.is_double() && ![80, 90, 100].contains(&tensor_generation(info)?) {
        return None;
    }
    if is_hopper(info) {
        let tile = |[lines, cluster, stages]: [u32; 3]| HopperTile { lines, cluster, stages };
        let large = if kind.is_double() { [128, 2, 6] } else { [256, 2, 4] };
        return Some([[64, 1, 8], [128, 1, 6], large].map(tile).map(Tile::Hopper));
    }
    let shapes = match info.backend {
        Backend::Cuda => [[64, 32, 16, 4], [64, 64, 16, 4], [128, 64, 32, 4]],
        _ => [[64, 32, 16, 3], [64, 64, 32, 2], [64, 64, 32, 2]],
    };
    Some(shapes.map(|[lines, columns, warp_columns, mut stages]| {
        if info.backend == Backend::Cuda {
            // Two groups must share a multiprocessor to keep its units busy.
            let room = info.capabilities.dynamic_shared_memory / 2;
            stages = (room / ((lines + columns) * STAGE_BYTES)).clamp(2, stages);
        }
        Tile::Mma(MmaTile { lines, columns, warp_columns, stages })
    }))
}

fn solve(kind: DType, info: &DeviceInfo) -> [SolveTile; 3] {
    let shapes = match kind.size() {
        _ if info.kind == DeviceKind::Cpu => [[32, 4, 4]; 3],
        4 | 8 => [[256, 8, 1], [256, 8, 2], [256, 8, 4]],
        _ => [[128, 8, 1], [128, 8, 2], [128, 8, 4]],
    };
    shapes.map(|[order, teams, item_columns]| SolveTile { order, teams, item_columns })
}

/// A tile with a smaller group, if `kernel`, which was compiled for `tile`, cannot take that tile's.
pub(super) fn fitting(gpu: &Gpu, tile: Tile, kind: DType, kernel: &Kernel) -> Option<Tile> {
    let fits = |tile: &Tile| tile.group_size() <= kernel.max_group_size();
    if fits(&tile) {
        return None;
    }
    std::iter::successors(shrink(tile), |&tile| shrink(tile))
        .find(|tile| fits(tile) && tile.validate(kind, gpu.info()).is_ok())
}

/// A tile that asks less of a device.
fn shrink(tile: Tile) -> Option<Tile> {
    Some(match tile {
        Tile::Portable(it) if it.depth > 8 => {
            Tile::Portable(PortableTile { depth: it.depth / 2, ..it })
        }
        Tile::Portable(it) if it.columns > it.item_columns && it.columns >= it.rows => {
            Tile::Portable(PortableTile { columns: it.columns / 2, ..it })
        }
        Tile::Portable(it) if it.rows > it.item_rows => {
            Tile::Portable(PortableTile { rows: it.rows / 2, ..it })
        }
        Tile::Mma(it) if it.stages > 2 => Tile::Mma(MmaTile { stages: it.stages - 1, ..it }),
        Tile::Solve(it) if it.order > 128 => Tile::Solve(SolveTile { order: it.order / 2, ..it }),
        Tile::Solve(it) if it.teams > 1 => Tile::Solve(SolveTile { teams: it.teams / 2, ..it }),
        _ => return None,
    })
}
