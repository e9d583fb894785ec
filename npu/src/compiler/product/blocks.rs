//! The code that adds the product of two tiles to a third, in the blocks that the multiplier takes.

use std::fmt::Write;

use xpu_core::DType;

use crate::Generation::{self, Npu1, Npu2};
use crate::builder::Access;

/// A tile of the result is square.
pub const SIDE: usize = 32;
/// A row of a tile of the left factor, and a column of one of the right.
pub const DEPTH_BYTES: usize = 128;
/// With this bit in a mode, a product ignores what its accumulator held.
pub const FROM_ZERO: u32 = 1;

/// One product of the multiplier.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    generation: Generation,
    factor: DType,
    pub mode: u32,
    rows: usize,
    depth: usize,
    columns: usize,
}

impl Blocks {
    pub fn of(generation: Generation, factor: DType) -> Option<Self> {
        let (mode, [rows, depth, columns]) = match (generation, factor) {
            (Npu1, DType::I8) => (776, [4, 8, 8]),
            (Npu1, DType::I16) => (826, [4, 4, 4]),
            (Npu1, DType::Bf16) => (28, [4, 8, 4]),
            (Npu2, DType::I8) => (776, [8, 8, 8]),
            (Npu2, DType::I16) => (794, [4, 4, 8]),
            (Npu2, DType::Bf16) => (60, [4, DEPTH_BYTES / 2, SIDE]),
            _ => return None,
        };
        Some(Self { generation, factor, mode, rows, depth, columns })
    }

    /// The order in which a core has a tile of the left factor: rows of blocks.
    pub fn left(self) -> Access {
        self.in_rows(self.depth * self.factor.size(), DEPTH_BYTES)
    }

    /// The same for the right factor: columns of blocks.
    pub fn right(self) -> Access {
        let (size, run) = (self.factor.size(), self.columns * self.factor.size());
        Access::bytes(run).repeat(DEPTH_BYTES / size, SIDE * size).repeat(SIDE / self.columns, run)
    }

    /// The same for the result, with elements of `size` bytes.
    pub fn result(self, size: usize) -> Access {
        self.in_rows(self.columns * size, SIDE * size)
    }

    fn in_rows(self, run: usize, row: usize) -> Access {
        Access::bytes(run)
            .repeat(self.rows, row)
            .repeat(row / run, run)
            .repeat(SIDE / self.rows, self.rows * row)
    }

    /// The factors are at `{0}` and `{1}` and the sums at `{2}`. The first step has the mode `{3}`.
    pub fn multiply_tiles(self, label: usize) -> String {
        let (setup, turns, turn) =
            if self.columns == SIDE { self.by_lanes() } else { self.by_squares() };
        let widths = |mode| match (self.generation, self.factor) {
            (Npu2, DType::I16) => format!("mov crUPSMode, #{mode}\nmov crSRSMode, #{mode}\n"),
            _ => String::new(),
        };
        format!(
            "mov p0, {{0}}\nmov r28, {{1}}\nmov p4, {{2}}\nmov r29, {{3}}\nmova r30, #{}\nmova r31, #{turns}\n{}{setup}\
             at{label}:\n{turn}add r31, r31, #-1\njnz r31, #at{label}\n{}",
            self.mode,
            widths(1),
            widths(0)
        )
    }

    /// Two by two blocks of sums at a time, so that each load serves two products.
    fn by_squares(self) -> (String, usize, String) {
        let (row, column) = (self.rows * DEPTH_BYTES, self.columns * DEPTH_BYTES);
        let (both, sums) = (2 * row, 4 * self.rows * SIDE);
        let setup = format!(
            "movxm m0, #-{row}\nmovxm m1, #{column}\nmovxm m2, #{row}\nmovxm m3, #{both}\nmovxm m4, #{sums}\n\
             mov s0, #0\nmov p1, p0\npadds [p1], m2\n"
        );
        let mut text = String::from(
            "mov p2, r28\nmov p3, r28\npaddb [p3], m1\nmov p5, p4\npadds [p5], m4\nmov p6, p4\nmov p7, p5\n",
        );
        let size = self.factor.size();
        let (left, right) = (self.rows * self.depth * size, self.depth * self.columns * size);
        for square in 0..SIDE / self.columns / 2 {
            // AIE2 has accumulators for two squares, so one loads while the other is multiplied.
            let first = if self.generation == Npu1 { square % 2 * 4 } else { 0 };
            (0..4).for_each(|at| text += &self.move_sums(false, first + at, 4 + at / 2));
            for step in 0..DEPTH_BYTES / size / self.depth {
                for (unit, register, bytes) in
                    [('a', 0, left), ('b', 2, right), ('b', 3, right), ('a', 1, left)]
                {
                    text += &self.load_factor(unit, register, bytes);
                }
                let mode = if step == 0 { 29 } else { 30 };
                for at in 0..4 {
                    let (mnemonic, file) = match (self.generation, self.factor) {
                        (Npu1, DType::Bf16) => ("vmac.f", "bml"),
                        (Npu1, _) => ("vmac", "cm"),
                        (Npu2, _) => ("vmac", "dm"),
                    };
                    let (sums, a, b) = (first + at, at / 2, 2 + at % 2);
                    _ = writeln!(
                        text,
                        "{mnemonic} {file}{sums}, {file}{sums}, x{a}, x{b}, r{mode}"
                    );
                }
            }
            (0..4).for_each(|at| text += &self.move_sums(true, first + at, 6 + at / 2));
            text += "padda [p0], m0\npadda [p1], m0\npaddb [p2], m1\npaddb [p3], m1\n";
        }
        (setup, SIDE / self.rows / 2, text + "padds [p0], m3\npadds [p1], m3\npadds [p4], m4\n")
    }

    /// The vector and the pointer have the same number.
    fn load_factor(self, unit: char, number: usize, bytes: usize) -> String {
        let (pieces, bytes): (&[_], _) = match (self.generation, bytes) {
            (_, 32) => (&["wl"], 32),
            (Npu1, _) => (&["wl", "wh"], 32),
            (Npu2, _) => (&["x"], 64),
        };
        pieces.iter().map(|it| format!("vld{unit} {it}{number}, [p{number}], #{bytes}\n")).collect()
    }

    /// Products of `i16` are summed in 64 bits, and kept in 32.
    fn move_sums(self, stores: bool, number: usize, pointer: usize) -> String {
        let (pieces, load, store): (&[_], _, _) = match (self.generation, self.factor) {
            (Npu1, DType::Bf16) => (&["amll", "amlh"], "vlda @", "vst @"),
            (Npu1, DType::I16) => {
                (&["bml", "bmh"], "vlda.ups.s64.s32 @, s0", "vst.srs.s32.s64 @, s0")
            }
            (Npu1, _) => (&["amll", "amlh", "amhl", "amhh"], "vlda @", "vst @"),
            (Npu2, DType::I16) => {
                (&["cml", "cmh"], "vlda.ups.2x @, s0, upsSign1", "vst.srs.2x @, s0, srsSign1")
            }
            (Npu2, DType::Bf16) => (&["bmll", "bmlh"], "vlda @", "vst @"),
            (Npu2, _) => (&["bmll", "bmlh", "bmhl", "bmhh"], "vlda @", "vst @"),
        };
        let (start, bytes) = (if stores { store } else { load }, 32 << self.generation as u32);
        let lines = pieces.iter().map(|piece| start.replace('@', &format!("{piece}{number}")));
        lines.map(|start| format!("{start}, [p{pointer}], #{bytes}\n")).collect()
    }

    /// AIE2P multiplies matrices only of block floats, which keep fewer bits. So each element of
    /// the left tile scales a row of the right.
    fn by_lanes(self) -> (String, usize, String) {
        let mut text = String::from("mov p2, r28\n");
        (0..4).for_each(|row| text += &self.move_sums(false, row, 4));
        for step in 0..self.depth {
            let lane = step % 32;
            for row in (0..4).filter(|_| lane == 0) {
                _ = writeln!(text, "vlda x{row}, [p0, #{}]", row * DEPTH_BYTES + 2 * step);
            }
            text += "vldb x8, [p2], #64\n";
            for row in 0..4 {
                let (spare, mode) = (4 + row, if step == 0 { 29 } else { 30 });
                _ = writeln!(text, "vextbcst.16 x{spare}, x{row}, #{lane}");
                _ = writeln!(text, "vmac.f dm{row}, dm{row}, x{spare}, x8, r{mode}");
            }
        }
        (0..4).for_each(|row| text += &self.move_sums(true, row, 6));
        (
            format!("movxm m0, #{}\nmov p6, p4\n", 4 * DEPTH_BYTES),
            SIDE / 4,
            text + "padda [p0], m0\n",
        )
    }
}
