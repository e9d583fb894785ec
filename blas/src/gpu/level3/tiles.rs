//! The shapes that the kernels can take, and whether a device can run them.

use serde::{Deserialize, Serialize};
use xpu_core::{Architecture, Backend, DeviceInfo};

use crate::DType;

/// Bytes of each line in a stage of a packed factor.
pub(super) const STAGE_BYTES: u32 = 128;

/// How a kernel divides its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tile {
    /// The product in plain arithmetic.
    Portable(PortableTile),
    /// The product on tensor cores, through `mma.sync`.
    Mma(MmaTile),
    /// The product on Hopper's tensor cores, fed by its copy engine.
    Hopper(HopperTile),
    /// The solve of a block on the diagonal.
    Solve(SolveTile),
}

/// The shape of the portable product. Every number is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PortableTile {
    /// Rows of results in a group.
    pub rows: u32,
    /// Columns of results in a group.
    pub columns: u32,
    /// How much of the depth passes through shared memory at once.
    pub depth: u32,
    /// Rows of results in an item.
    pub item_rows: u32,
    /// Columns of results in an item.
    pub item_columns: u32,
    /// Elements in a vector.
    pub width: u32,
}

/// The shape of the `mma.sync` product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MmaTile {
    /// Real numbers in each column of a group's results: 64, 128 or 256.
    pub lines: u32,
    /// Columns of results in a group.
    pub columns: u32,
    /// Columns of results in a warp: 16 or 32.
    pub warp_columns: u32,
    /// Stages in shared memory.
    pub stages: u32,
}

/// The shape of the product on Hopper. A group has 128 columns of results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HopperTile {
    /// Real numbers in each column of a group's results: 64, 128 or 256.
    pub lines: u32,
    /// Groups that share their rows: 1 or 2.
    pub cluster: u32,
    /// Stages in shared memory.
    pub stages: u32,
}

/// The shape of the solve. Every number is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SolveTile {
    /// The largest triangle.
    pub order: u32,
    /// Teams of 32 items in a group.
    pub teams: u32,
    /// Right-hand sides in a team.
    pub item_columns: u32,
}

/// Real numbers in an element.
pub(super) fn parts(kind: DType) -> u32 {
    1 + u32::from(kind.is_complex())
}

/// The compute capability, if the device has tensor cores that the generator can use.
pub(crate) fn tensor_generation(info: &DeviceInfo) -> Option<u32> {
    match info.capabilities.architecture {
        Architecture::Nvidia(generation @ 80..) => Some(generation),
        _ => None,
    }
}

pub(crate) fn is_hopper(info: &DeviceInfo) -> bool {
    info.backend == Backend::Cuda && tensor_generation(info) == Some(90)
}

impl Tile {
    /// The rows and columns of results that one group, or one cluster, computes.
    pub(crate) fn shape(self, kind: DType) -> (u32, u32) {
        match self {
            Self::Portable(tile) => (tile.rows, tile.columns),
            Self::Mma(tile) => (tile.lines / parts(kind), tile.columns),
            Self::Hopper(tile) => (tile.lines / parts(kind), 128 * tile.cluster),
            Self::Solve(tile) => (tile.order, tile.teams * tile.item_columns),
        }
    }

    pub(super) fn group_size(self) -> u32 {
        match self {
            Self::Portable(tile) => tile.rows / tile.item_rows * tile.columns / tile.item_columns,
            Self::Mma(tile) => 32 * tile.lines / 64 * tile.columns / tile.warp_columns,
            Self::Hopper(_) => 384,
            Self::Solve(tile) => 32 * tile.teams,
        }
    }

    pub(super) fn shared_bytes(self, kind: DType) -> u32 {
        let size = kind.accumulator().size() as u32;
        match self {
            Self::Portable(tile) => {
                2 * tile.depth * (tile.rows + tile.columns + 2 * tile.width) * size
            }
            Self::Mma(tile) => tile.stages * (tile.lines + tile.columns) * STAGE_BYTES,
            // With two barriers for each stage, and room to align the first.
            Self::Hopper(tile) => tile.stages * ((tile.lines + 128) * STAGE_BYTES + 16) + 1024,
            Self::Solve(tile) => {
                tile.teams * (16 * (tile.order + 1) + 2 * tile.item_columns * size)
            }
        }
    }

    /// Whether the generator can write this shape for `kind`, and the device run it.
    ///
    /// The error says which rule it breaks.
    pub fn validate(self, kind: DType, info: &DeviceInfo) -> Result<(), String> {
        let require = |holds: bool, rule: &str| holds.then_some(()).ok_or_else(|| rule.to_owned());
        let powers = |numbers: &[u32]| {
            let fine = numbers.iter().all(|number| number.is_power_of_two() && *number <= 512);
            require(fine, "its sizes must be powers of two, up to 512")
        };
        let lines_and_stages = |lines: u32, stages: u32| {
            require([64, 128, 256].contains(&lines), "it must have 64, 128 or 256 lines")?;
            require((2..=16).contains(&stages), "it must have from 2 to 16 stages")
        };
        let capabilities = &info.capabilities;
        let mut shared_limit = capabilities.shared_memory;
        match self {
            Self::Portable(PortableTile {
                rows,
                columns,
                depth,
                item_rows,
                item_columns,
                width,
            }) => {
                powers(&[rows, columns, depth, item_rows, item_columns, width])?;
                require(
                    item_rows <= rows && item_columns <= columns,
                    "an item must fit its group",
                )?;
                let widest = item_rows.min(item_columns).min(depth).min(8);
                require(
                    width <= widest,
                    "a vector must fit an item and the depth, and be at most 8",
                )?;
                require(item_rows * item_columns <= 256, "an item may have at most 256 results")?;
            }
            Self::Mma(MmaTile { lines, columns, warp_columns, stages }) => {
                require(tensor_generation(info).is_some(), "the device has no mma.sync")?;
                lines_and_stages(lines, stages)?;
                powers(&[columns])?;
                let fits = [16, 32].contains(&warp_columns) && warp_columns <= columns;
                require(fits, "a warp must have 16 or 32 of the group's columns")?;
                require(self.group_size() <= 8 * lines.min(columns), "it has too many warps")?;
            }
            Self::Hopper(HopperTile { lines, cluster, stages }) => {
                require(is_hopper(info), "it needs a Hopper card, through CUDA")?;
                require(lines < 256 || !kind.is_double(), "its sums must fit the registers")?;
                lines_and_stages(lines, stages)?;
                let fits = cluster == 1 || cluster == 2 && lines > 64;
                require(fits, "a cluster must have 1 group, or 2 that share over 64 lines")?;
            }
            Self::Solve(SolveTile { order, teams, item_columns }) => {
                require(kind.size() > 2, "there is no solve for 16-bit types")?;
                powers(&[order, teams, item_columns])?;
                require(
                    order >= 32 && item_columns <= 16,
                    "it needs 32 rows, and at most 16 columns in a team",
                )?;
                let panel = teams as usize * 16 / kind.size();
                require(panel <= 32, "its teams may fetch at most 32 columns at once")?;
            }
        }
        if matches!(self, Self::Mma(_) | Self::Hopper(_)) && info.backend == Backend::Cuda {
            shared_limit = capabilities.dynamic_shared_memory;
        }
        let (items, most) = (self.group_size(), capabilities.largest_group());
        if items > most {
            return Err(format!("it has {items} items in a group, and the device allows {most}"));
        }
        // Some OpenCL drivers keep a few bytes for themselves.
        match self.shared_bytes(kind) {
            bytes if bytes < shared_limit => Ok(()),
            bytes => Err(format!("it needs {bytes} bytes of shared memory, of {shared_limit}")),
        }
    }
}

impl std::fmt::Display for Tile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Portable(PortableTile {
                rows,
                columns,
                depth,
                item_rows,
                item_columns,
                width,
            }) => {
                let item = format_args!("{item_rows}x{item_columns}");
                write!(formatter, "{rows}x{columns}x{depth}, items {item}, vectors {width}")
            }
            Self::Mma(MmaTile { lines, columns, warp_columns, stages }) => {
                write!(formatter, "mma {lines}x{columns}, warps 64x{warp_columns}, {stages} stages")
            }
            Self::Hopper(HopperTile { lines, cluster, stages }) => {
                write!(formatter, "hopper {lines}x128, cluster {cluster}, {stages} stages")
            }
            Self::Solve(SolveTile { order, teams, item_columns }) => {
                write!(formatter, "order {order}, {teams} teams of {item_columns} columns")
            }
        }
    }
}
