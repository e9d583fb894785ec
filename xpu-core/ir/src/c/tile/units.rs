//! The matrix instructions that a subgroup issues together.
//!
//! Each becomes a function that adds to a block of 16 rows. It takes a lane's sums and its part of
//! the left factor, each for its first and its last row, and its part of a column of the right one.
//! A product cannot tell in which order the depth comes, so a lane takes the depths that it would
//! hold as columns. A tile of sums is then ready to be the left factor of the next product.

use super::layout::{self, Axis, Digit, Layout};
use crate::DType;

/// The matrix units that a kernel may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MatrixUnits {
    /// NVIDIA's `mma.sync`, for a compute capability from 75 on.
    Mma(u32),
    /// The same, and where it fits `wgmma` behind Hopper's copy engine. It needs CUDA.
    Hopper,
    /// The MFMA of CDNA 2.
    Cdna2,
    /// The MFMA of CDNA 3 and 4.
    Cdna3,
    /// The WMMA of RDNA 3, with 32 lanes.
    Rdna3,
    /// The WMMA of RDNA 4, with 32 lanes.
    Rdna4,
}

/// An instruction for one type of factor.
pub struct Unit {
    /// The lanes that issue it.
    pub lanes: usize,
    /// The rows that a lane holds of each 16, and which column of the right factor it reads.
    pub line: Digit,
    pub columns: Axis,
    /// The elements that a lane gives of each row and column, and the depth that they cover.
    pub elements: usize,
    pub depth: usize,
    /// Whether `ldmatrix` fetches them.
    pub loads_matrices: bool,
    pub body: String,
}

impl Unit {
    /// Whether each lane gives the whole depth, and not the part that it would hold as columns.
    pub fn takes_all_depths(&self) -> bool {
        self.elements == self.depth
    }

    /// The layout of its sums, with 16 rows for each of some subgroups.
    pub fn layout(&self, subgroups: usize) -> Layout {
        let digits = [self.line, Digit::new(self.lanes, subgroups, 16)];
        let rows = layout::rows(&digits, 16 / self.line.count, self.line.count, 16 * subgroups);
        [rows, self.columns.clone()]
    }
}

impl MatrixUnits {
    /// Whether they multiply tiles of `factor`s.
    pub fn multiply(self, factor: DType) -> bool {
        self.unit(factor).is_some()
    }

    pub(super) fn unit(self, factor: DType) -> Option<Unit> {
        match self {
            Self::Mma(generation) => nvidia(generation, factor),
            Self::Hopper => nvidia(90, factor),
            _ => self.amd(factor),
        }
    }

    /// These run transposed, with the right factor first, so that a lane's sums lie along a row.
    fn amd(self, factor: DType) -> Option<Unit> {
        use DType::{Bf16, F16, F32, F64, I8};
        use MatrixUnits::{Cdna2, Cdna3, Rdna3, Rdna4};
        // The elements of a lane, the type of one instruction's share of them, and the instruction.
        let (elements, (scalar, count), name) = match (self, factor) {
            (Cdna2 | Cdna3, F16) => (4, ("_Float16", 4), "mfma_f32_16x16x16f16"),
            (Cdna2 | Cdna3, Bf16) => (4, ("short", 4), "mfma_f32_16x16x16bf16_1k"),
            (Cdna2 | Cdna3, F32) => (4, ("float", 1), "mfma_f32_16x16x4f32"),
            (Cdna2 | Cdna3, F64) => (4, ("double", 1), "mfma_f64_16x16x4f64"),
            (Cdna2, I8) => (4, ("int", 1), "mfma_i32_16x16x16i8"),
            (Cdna3, I8) => (8, ("i64", 1), "mfma_i32_16x16x32_i8"),
            (Rdna3, F16) => (16, ("_Float16", 16), "wmma_f32_16x16x16_f16_w32"),
            (Rdna3, Bf16) => (16, ("short", 16), "wmma_f32_16x16x16_bf16_w32"),
            (Rdna3, I8) => (16, ("int", 4), "wmma_i32_16x16x16_iu8_w32"),
            (Rdna4, F16) => (8, ("_Float16", 8), "wmma_f32_16x16x16_f16_w32_gfx12"),
            (Rdna4, Bf16) => (8, ("short", 8), "wmma_f32_16x16x16_bf16_w32_gfx12"),
            (Rdna4, I8) => (8, ("int", 2), "wmma_i32_16x16x16_iu8_w32_gfx12"),
            _ => return None,
        };
        let is_wide = matches!(self, Cdna2 | Cdna3);
        let (lanes, run) = if is_wide { (64, 4) } else { (32, 8) };
        let is_interleaved = self == Rdna3 || factor == F64;
        let (weight, step) = if is_interleaved { (1, lanes / 16) } else { (run, 1) };
        let arguments = match factor {
            _ if is_wide => "b.parts[k], a.parts[k], sums, 0, 0, 0",
            I8 => "true, b.parts[k], true, a.parts[k], sums, false",
            _ => "b.parts[k], a.parts[k], sums",
        };
        let vector = |count| format!(" __attribute__((ext_vector_type({count})))");
        let shape = if count > 1 { vector(count) } else { String::new() };
        let turns = if matches!(factor, F32 | F64) { elements } else { 1 };
        let body = format!(
            "    typedef {scalar} part{shape};
    typedef $S block{};
    union {{ $T elements[{elements}]; part parts[{turns}]; }} a, b;
    block sums;
    XPU_UNROLL for (u32 k = 0; k < {elements}; k++) a.elements[k] = upper[k], b.elements[k] = column[k];
    XPU_UNROLL for (u32 k = 0; k < {run}; k++) sums[k] = top[k];
    XPU_UNROLL for (u32 k = 0; k < {turns}; k++) sums = __builtin_amdgcn_{name}({arguments});
    XPU_UNROLL for (u32 k = 0; k < {run}; k++) top[k] = sums[k];",
            vector(run)
        );
        Some(Unit {
            lanes,
            line: Digit::new(1, 16, 1),
            columns: layout::columns(&[Digit::new(16, lanes / 16, weight)], run, step, 16),
            elements,
            depth: if self == Rdna3 { 16 } else { elements / run * 16 },
            loads_matrices: false,
            body,
        })
    }
}

fn nvidia(generation: u32, factor: DType) -> Option<Unit> {
    let pair = |row: &str, at: usize| format!("\"r\"({row}[{at}] | (u32){row}[{}] << 16)", at + 1);
    let bytes = |row: &str| {
        let shifted = [0, 1, 2, 3].map(|at| format!("(u32)(u8){row}[{at}] << {}", 8 * at));
        format!("\"r\"({})", shifted.join(" | "))
    };
    let whole = |depth: usize, registers: &str, inputs: &[String]| {
        format!(
            "    asm volatile(\"mma.sync.aligned.m16n8k{depth}.row.col.f32.{factor}.{factor}.f32 \"
        \"{{%0, %1, %2, %3}}, {registers}, {{%0, %1, %2, %3}};\"
        : \"+f\"(top[0]), \"+f\"(top[1]), \"+f\"(bottom[0]), \"+f\"(bottom[1])
        : {});",
            inputs.join(", ")
        )
    };
    let halves = |name: &str, letter: char, input: &dyn Fn(&str) -> String| {
        let half = |(sums, row)| {
            format!(
                "    asm volatile(\"mma.sync.aligned.{name} {{%0, %1}}, {{%2}}, {{%3}}, {{%0, %1}};\"
        : \"+{letter}\"({sums}[0]), \"+{letter}\"({sums}[1]) : {}, {});",
                input(row),
                input("column")
            )
        };
        [("top", "upper"), ("bottom", "lower")].map(half).join("\n")
    };
    let (elements, body) = match (factor, generation) {
        (DType::F16 | DType::Bf16, 80..) => {
            let rows = [("upper", 0), ("lower", 0), ("upper", 2), ("lower", 2)];
            let inputs = rows.into_iter().chain([("column", 0), ("column", 2)]);
            let inputs: Vec<_> = inputs.map(|(row, at)| pair(row, at)).collect();
            (4, whole(16, "{%4, %5, %6, %7}, {%8, %9}", &inputs))
        }
        (DType::F16, 75..) => {
            let step = |at| {
                whole(8, "{%4, %5}, {%6}", &["upper", "lower", "column"].map(|row| pair(row, at)))
            };
            (4, [0, 2].map(step).join("\n"))
        }
        (DType::I8, 75..) => (4, halves("m8n8k16.row.col.s32.s8.s8.s32", 'r', &bytes)),
        (DType::F64, 80..) => {
            let name = "m8n8k4.row.col.f64.f64.f64.f64";
            let step = |at| halves(name, 'd', &|row| format!("\"d\"({row}[{at}])"));
            (2, [0, 1].map(step).join("\n"))
        }
        _ => return None,
    };
    Some(Unit {
        lanes: 32,
        line: Digit::new(4, 8, 1),
        columns: layout::columns(&[Digit::new(1, 4, 2)], 2, 1, 8),
        elements,
        depth: 4 * elements,
        loads_matrices: factor.size() == 2,
        body,
    })
}
