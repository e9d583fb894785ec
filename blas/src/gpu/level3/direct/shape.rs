//! How the direct kernel divides a product, and the shared memory that this takes.

use xpu_core::{Backend, DeviceInfo};

use super::unit::Unit;
use crate::{DType, Format};

/// How a factor lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::gpu::level3) struct Side {
    pub(super) format: Format,
    /// Whether the elements of a line are neighbours.
    pub(super) runs_deep: bool,
    /// Whether every stored column of every item starts at a multiple of 16 bytes.
    pub(in crate::gpu::level3) is_aligned: bool,
}

impl Side {
    pub(super) fn size(self) -> u32 {
        self.format.dtype().size() as u32
    }

    /// The bytes from run to run in shared memory. The padding has room for a run that is not
    /// aligned, and keeps the lanes of a unit on different banks.
    pub(super) fn pitch(self, lines: u32, depth: u32) -> u32 {
        let (run, padding) = match self.size() {
            size if self.runs_deep => (depth * size, 16.max(4 * size)),
            size => (lines * size, if size >= 4 { 32 } else { 16 }),
        };
        run.next_multiple_of(2 * padding) + padding
    }

    /// The bytes of a stage.
    pub(super) fn bytes(self, lines: u32, depth: u32) -> u32 {
        self.pitch(lines, depth) * if self.runs_deep { lines } else { depth }
    }
}

/// What a shape depends on, besides the sizes that it is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Setting {
    pub(super) unit: Unit,
    /// The type in which results are finished.
    pub(super) scalar: DType,
    /// The factor along the unit's longer side, and the other.
    pub(super) sides: [Side; 2],
}

/// The tile of a group, and how its teams divide that. Every number but `stages` is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    /// The lines of each side.
    pub(super) lines: [u32; 2],
    /// That of a stage.
    pub(super) depth: u32,
    /// Along each side, and along the depth.
    pub(super) teams: [u32; 3],
    pub(super) stages: u32,
}

impl Setting {
    /// The most lines of each side whose sums fit 64 registers of a team's items.
    fn largest_share(&self) -> [u32; 2] {
        let bytes = if self.unit.sums_in_f64() || self.scalar.is_double() { 8 } else { 4 };
        match bytes * if self.scalar.is_complex() { 2 } else { 1 } {
            4 => [64, 32],
            8 => [32, 32],
            _ => [32, 16],
        }
    }

    /// The shape with these `lines` and stages of about `stage_bytes`, for a product so `deep`, as far
    /// as the device has room for it.
    pub(super) fn shape(
        &self,
        lines: [u32; 2],
        stage_bytes: u32,
        deep: usize,
        info: &DeviceInfo,
    ) -> Option<Shape> {
        let [unit_x, _, unit_depth] = self.unit.block();
        let [x, y] = self.sides.map(Side::size);
        // A stage is a whole number of chunks deep.
        let shallowest = unit_depth.max(32 / x.min(y));
        let fitting = 1 << (stage_bytes / (lines[0] * x + lines[1] * y)).max(1).ilog2();
        let mut depth = fitting.min(512 / x.max(y)).max(shallowest);
        if deep <= shallowest as usize {
            depth = shallowest;
        } else if deep <= 2 * shallowest as usize {
            depth = depth.min(2 * shallowest);
        }

        let most = info.capabilities.max_group_size.min(256) / self.unit.lanes();
        let wanted = most.min(4);
        let share = self.largest_share();
        let mut teams = [lines[0].div_ceil(share[0]), lines[1].div_ceil(share[1]), 1];
        let count = |teams: [u32; 3]| teams[0] * teams[1] * teams[2];
        while count(teams) < wanted {
            let is_deep = depth > teams[2] * unit_depth && depth > 2 * shallowest;
            match lines[0] / teams[0] {
                own if own > 32 || own > unit_x && !is_deep => teams[0] *= 2,
                _ if depth > teams[2] * unit_depth => teams[2] *= 2,
                _ => break,
            }
        }
        if count(teams) > most {
            return None;
        }
        let mut shape = Shape { lines, depth, teams, stages: 2 };
        let limit = shared_limit(info);
        if self.shared_bytes(&shape, 2) > limit {
            return None;
        }
        // Two groups should fit a compute unit, so that one's results overlap the other's sums.
        let room = if info.backend == Backend::Cuda { (limit / 2).min(88 << 10) } else { limit };
        if super::has_async_copies(info) {
            shape.stages = (room / self.stage_bytes(&shape)).clamp(2, 4);
        }
        Some(shape)
    }

    pub(super) fn stage_bytes(&self, shape: &Shape) -> u32 {
        (0..2).map(|side| self.sides[side].bytes(shape.lines[side], shape.depth)).sum()
    }

    /// The most that one layer of a tile's sums takes.
    pub(super) fn layer_bytes(&self, shape: &Shape) -> u32 {
        let [x, y] = shape.lines;
        x * y * self.scalar.size() as u32 + 16 * x.max(y)
    }

    /// What a group needs if it fills so many `stages`.
    pub(super) fn shared_bytes(&self, shape: &Shape, stages: u32) -> u32 {
        // The sums are followed by a flag.
        let sums = shape.teams[2] * self.layer_bytes(shape) + 16;
        sums.max(stages.min(shape.stages) * self.stage_bytes(shape))
    }

    pub(super) fn group_size(&self, shape: &Shape) -> u32 {
        shape.teams.iter().product::<u32>() * self.unit.lanes()
    }

    /// The groups that a compute unit's registers should hold.
    pub(super) fn resident(&self, shape: &Shape) -> u32 {
        let [x, y] = self.largest_share();
        let own = shape.lines[0] / shape.teams[0] * shape.lines[1] / shape.teams[1];
        let items = match self.scalar {
            DType::C64 if own == x * y => 384,
            kind if 4 * own <= x * y && !kind.is_complex() => 768,
            _ => 512,
        };
        (items / self.group_size(shape)).max(1)
    }

    /// Those that its shared memory holds too, if they fill so many `stages`.
    pub(super) fn resident_with(&self, shape: &Shape, stages: u32, info: &DeviceInfo) -> u32 {
        // The driver keeps so much for each group.
        const KEPT: u32 = 1024;
        let fitting = (shared_limit(info) + KEPT) / (self.shared_bytes(shape, stages) + KEPT);
        self.resident(shape).min(fitting).max(1)
    }
}

/// The shared memory that a group may have. Some OpenCL drivers keep a few bytes for themselves.
fn shared_limit(info: &DeviceInfo) -> u32 {
    match info.backend {
        Backend::Cuda => {
            info.capabilities.dynamic_shared_memory.max(info.capabilities.shared_memory)
        }
        _ => info.capabilities.shared_memory.saturating_sub(64),
    }
}
