//! The text of the tensor-core kernels.

use xpu_core::Source;

use super::tiles::{Tile, parts};
use super::variant::{OPERAND, PROBLEM, Variant};
use crate::DType;
use crate::gpu::Text;

pub(super) const PACKED: &str = include_str!("kernels/packed.cl");
const DMMA: &str = include_str!("kernels/dmma.cl");
const HOPPER: &str = include_str!("kernels/hopper.cl");
pub(super) const RING: &str = include_str!("kernels/ring.cl");
pub(super) const SHARED_MEMORY: &str = include_str!("kernels/shared_memory.cl");
const STRIP: &str = include_str!("kernels/strip.cl");

/// Whether elements are split into two f16.
pub(super) fn is_split(kind: DType) -> bool {
    kind.real() == DType::F32
}

fn text(variant: Variant, (rows, columns): (u32, u32), direct: [bool; 2]) -> Text {
    (variant.text())
        .flag("A_DIRECT", direct[0])
        .flag("B_DIRECT", direct[1])
        .flag("SPLIT", is_split(variant.kind))
        .define("TILE_ROWS", rows)
        .define("TILE_COLUMNS", columns)
        .define("TILE_LINES", rows * parts(variant.kind))
}

/// The kernel that packs both factors.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pack {
    pub(super) variant: Variant,
    /// The shape of the product's tiles, which says how much of a triangle's zeros they read.
    pub(super) shape: (u32, u32),
    /// The factors that it leaves out.
    pub(super) direct: [bool; 2],
    pub(super) lines: u32,
    pub(super) group: u32,
    pub(super) unroll: u32,
}

impl Pack {
    pub(super) fn source(self) -> Source {
        text(self.variant, self.shape, self.direct)
            .define("PACK_LINES", self.lines)
            .define("PACK_GROUP", self.group)
            .define("PACK_UNROLL", self.unroll)
            .source("pack", &[OPERAND, PROBLEM, PACKED, include_str!("kernels/pack.cl")])
    }
}

/// The kernel that multiplies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Multiply {
    pub(super) variant: Variant,
    pub(super) tile: Tile,
    /// Whether it reads each factor where it is.
    pub(super) direct: [bool; 2],
    /// Whether it may leave strips to plain arithmetic.
    pub(super) gated: bool,
    /// The strips of results that each warp can leave to the copy engine, if it has a map of them.
    pub(super) outgoing: u32,
}

impl Multiply {
    pub(super) fn source(self, generation: u32) -> Source {
        let kind = self.variant.kind;
        let half = if kind == DType::Bf16 { "bf16" } else { "f16" };
        let text = text(self.variant, self.tile.shape(kind), self.direct)
            .flag("GATED", self.gated)
            .define("OUTGOING", self.outgoing)
            .flag("WIDE_DOUBLES", generation >= 90)
            .define("OLD_PAIRS", if kind.is_double() { 8 } else { 16 });
        let source = |text: Text, name, files: &[&str]| {
            text.source(name, &[&[OPERAND, PROBLEM, PACKED, SHARED_MEMORY, STRIP], files].concat())
        };
        match self.tile {
            Tile::Hopper(tile) => {
                let text = text.define("STAGES", tile.stages).define("CLUSTER", tile.cluster);
                if kind.is_double() {
                    return source(
                        text.define("WARP_STRIPS", tile.lines / 64),
                        "hopper",
                        &[RING, DMMA, HOPPER],
                    );
                }
                // The split keeps two sets of sums, so it takes half a wide tile at a time.
                let lines = if is_split(kind) { tile.lines.min(128) } else { tile.lines };
                let files =
                    [RING, &self.wgmma(lines, half), include_str!("kernels/wgmma.cl"), HOPPER];
                source(text.define("PRODUCT_LINES", lines), "hopper", &files)
            }
            Tile::Mma(tile) => {
                let text = (text.define("STAGES", tile.stages))
                    .define("WARP_STRIPS", tile.warp_columns / 16)
                    .define("HALF", format_args!("\"{half}\""));
                let stage = if kind.is_double() { DMMA } else { include_str!("kernels/hmma.cl") };
                source(text, "mma", &[stage, include_str!("kernels/mma.cl")])
            }
            Tile::Portable(_) | Tile::Solve(_) => unreachable!("not a tile of the tensor cores"),
        }
    }

    /// The function around the instruction, which names each of its `lines / 2` sums.
    fn wgmma(self, lines: u32, half: &str) -> String {
        let count = lines / 2;
        let list = |range: std::ops::Range<u32>, each: &dyn Fn(u32) -> String| {
            range.map(each).collect::<Vec<_>>().join(", ")
        };
        let numbered = |range| list(range, &|index| format!("%{index}"));
        let sums = list(0..count, &|index| format!("\"+f\"(sums[{index}])"));
        let [rows_turned, columns_turned] = [(0, self.variant.a), (1, self.variant.b)]
            .map(|(side, form)| u8::from(self.direct[side] && !form.is_depth_adjacent()));
        let (parameter, columns, inputs, turns) = if is_split(self.variant.kind) {
            let inputs = list(0..4, &|index| format!("\"r\"(columns[{index}])"));
            ("const u32*", format!("{{{}}}", numbered(count + 2..count + 6)), inputs, "0".into())
        } else {
            let turns = format!("{columns_turned}, {rows_turned}");
            ("u64", numbered(count + 2..count + 3), "\"l\"(columns)".to_owned(), turns)
        };
        format!(
            "XPU_FN void wgmma(f32* sums, {parameter} columns, u64 rows, bool adds) {{\n    \
             asm volatile(\"{{ .reg .pred p; setp.ne.b32 p, %{adds}, 0; \"\n        \
             \"wgmma.mma_async.sync.aligned.m64n{lines}k16.f32.{half}.{half} \"\n        \
             \"{{{registers}}}, {columns}, %{count}, p, 1, 1, {turns}; }}\"\n        \
             : {sums}\n        : \"l\"(rows), \"r\"((u32)adds), {inputs});\n}}\n",
            adds = count + 1,
            registers = numbered(0..count),
        )
    }
}
