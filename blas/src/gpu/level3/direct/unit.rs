//! What multiplies in the direct kernel: a card's matrix units, or ordinary arithmetic.

use xpu_core::{Architecture, Backend, DeviceInfo};

use crate::gpu::Text;
use crate::{DType, Format};

/// One of the units of `units.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Plain,
    /// NVIDIA's `mma.sync` on numbers of this many bytes, 1 or 2.
    Narrow(u32),
    /// `mma.sync` in `f64`. Other floats are widened for it, which is exact.
    Doubles,
    /// The MFMA of AMD's CDNA, on numbers of this type.
    Mfma(DType),
    /// The WMMA of this generation of AMD's RDNA.
    Wmma(u32, DType),
}

impl Unit {
    /// The matrix unit that `info` has for such factors.
    pub(super) fn of(info: &DeviceInfo, [a, b]: [Format; 2]) -> Option<Self> {
        let same = (a == b).then_some(a.dtype());
        match &info.capabilities.architecture {
            &Architecture::Nvidia(generation) => match (a, same) {
                (Format::E4m3 | Format::E5m2, _) => (generation >= 89).then_some(Self::Narrow(1)),
                (_, Some(DType::I8)) => (generation >= 75).then_some(Self::Narrow(1)),
                (_, Some(DType::F16)) => (generation >= 75).then_some(Self::Narrow(2)),
                (_, Some(DType::Bf16)) => (generation >= 80).then_some(Self::Narrow(2)),
                // The other cards' are far slower than their ordinary `f32`.
                _ => [80, 90, 100].contains(&generation).then_some(Self::Doubles),
            },
            Architecture::Amd(target) if info.backend == Backend::Hip => {
                let kind = same.filter(|kind| !kind.is_integer())?.real();
                let is_wave_32 = info.capabilities.subgroup_width == 32;
                match target.split(':').next()?.strip_prefix("gfx")?.as_bytes() {
                    b"90a" | [b'9', b'4' | b'5', _] => Some(Self::Mfma(kind)),
                    b"908" if matches!(kind, DType::F16 | DType::F32) => Some(Self::Mfma(kind)),
                    [b'1', b'1', _, _] if kind.size() == 2 && is_wave_32 => {
                        Some(Self::Wmma(3, kind))
                    }
                    [b'1', b'2', b'0', _] if kind.size() == 2 && is_wave_32 => {
                        Some(Self::Wmma(4, kind))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The lines of each factor, and the depth, that it multiplies at once.
    pub(super) fn block(self) -> [u32; 3] {
        match self {
            Self::Plain => [16, 8, 4],
            Self::Narrow(_) | Self::Doubles => [16, 8, 8 * self.packing()],
            Self::Mfma(_) | Self::Wmma(..) => [16, 16, if self.packing() == 2 { 16 } else { 4 }],
        }
    }

    /// The items that work it together.
    pub(super) fn lanes(self) -> u32 {
        if let Self::Mfma(_) = self { 64 } else { 32 }
    }

    /// The numbers in a term.
    pub(super) fn packing(self) -> u32 {
        match self {
            Self::Narrow(bytes) => 4 / bytes,
            Self::Mfma(kind) | Self::Wmma(_, kind) if kind.size() == 2 => 2,
            _ => 1,
        }
    }

    pub(super) fn sums_in_f64(self) -> bool {
        matches!(self, Self::Doubles | Self::Mfma(DType::F64))
    }

    /// The definitions for `units.cl`.
    pub(super) fn define(self, text: Text) -> Text {
        let [x, y, depth] = self.block();
        let instruction = match self {
            Self::Mfma(DType::F16) => "mfma_f32_16x16x16f16".to_owned(),
            Self::Mfma(DType::Bf16) => "mfma_f32_16x16x16bf16_1k".to_owned(),
            Self::Mfma(kind) => format!("mfma_{kind}_16x16x4{kind}"),
            Self::Wmma(3, kind) => format!("wmma_f32_16x16x16_{kind}_w32"),
            Self::Wmma(_, kind) => format!("wmma_f32_16x16x16_{kind}_w32_gfx12"),
            _ => "none".to_owned(),
        };
        text.flag("PLAIN_UNIT", self == Self::Plain)
            .flag("DOUBLE_UNIT", self.sums_in_f64())
            .define("RDNA", if let Self::Wmma(generation, _) = self { generation } else { 0 })
            .define("INSTRUCTION", format_args!("__builtin_amdgcn_{instruction}"))
            .define("UNIT_X", x)
            .define("UNIT_Y", y)
            .define("UNIT_DEPTH", depth)
            .define("LANES", self.lanes())
            .define("PACKING", self.packing())
    }
}
