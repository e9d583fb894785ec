//! The design for one product.
//!
//! Each column of the array takes a part of the result. Its four cores take a tile of rows each, and
//! share the tiles of the right factor. The memory tile cuts tiles into the blocks that a core
//! multiplies.

use std::ops::Range;

use super::Product;
use super::blocks::{DEPTH_BYTES, SIDE};
use super::recognise::{Factor, Size};
use crate::Tile;
use crate::builder::{Access, Design, Fifo, FifoId};
use crate::compiler::driver::word;
use crate::compiler::lower::{Lowered, refuse};
use crate::compiler::{Argument, Compiled};

/// The rows that a column works on at once.
const BAND: usize = 4 * SIDE;
const TILE_BYTES: usize = SIDE * DEPTH_BYTES;

/// A matrix as the launch has it, and as the array wants it.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub parameter: usize,
    pub element_bytes: usize,
    pub shape: [usize; 2],
    pub strides: [usize; 2],
    /// Whole tiles, which lie row after row with no gaps.
    pub padded: [usize; 2],
}

impl Operand {
    pub fn is_padded(&self) -> bool {
        self.shape == self.padded && self.strides == [self.shape[1], 1]
    }

    pub fn padded_bytes(&self) -> usize {
        self.padded[0].saturating_mul(self.padded[1]).saturating_mul(self.element_bytes)
    }

    /// Calls `copy` with the bytes of each run of elements in the launch's buffer, and with where
    /// that starts in the padded one.
    pub fn for_each_run(&self, mut copy: impl FnMut(Range<usize>, usize)) {
        let ([rows, columns], size) = (self.shape, self.element_bytes);
        let run = if self.strides[1] == 1 { columns.max(1) } else { 1 };
        for (row, column) in
            (0..rows).flat_map(|row| (0..columns).step_by(run).map(move |it| (row, it)))
        {
            let start = size * (row * self.strides[0] + column * self.strides[1]);
            copy(start..start + size * run, size * (row * self.padded[1] + column));
        }
    }
}

pub struct Plan<'a> {
    compiled: &'a Compiled,
    product: Product,
    /// The two factors and the result, which are the design's host buffers.
    pub operands: [Operand; 3],
    /// How many columns share the result's rows, and how many its columns.
    split: [usize; 2],
    words: Vec<u32>,
}

impl<'a> Plan<'a> {
    pub fn new(
        compiled: &'a Compiled,
        product: Product,
        [width, height, layers]: [u32; 3],
        arguments: &[Argument<'_>],
        columns: Option<usize>,
    ) -> Lowered<Self> {
        if layers > 1 {
            return refuse(format!("{layers} layers of tiles"), "launch once for each matrix");
        }
        let (form, mut words) = (product.form, compiled.values(arguments));
        let word =
            |parameter: usize, at: usize| words[compiled.parameters[parameter].word + at] as usize;
        let [a, b] = form.factors.map(|Factor { parameter, is_transposed }| {
            let axes = if is_transposed { [1, 0] } else { [0, 1] };
            let [shape, strides] =
                [0, 2].map(|first| axes.map(|axis| word(parameter + 1, first + axis)));
            Operand { parameter, element_bytes: form.factor.size(), shape, strides, padded: shape }
        });
        let end = match form.end {
            Size::Word(parameter, at) => word(parameter, at),
            Size::Constant(end) => end as usize,
        };
        // Past both factors, every product is of zeros.
        let k = end.next_multiple_of(form.step as usize).min(a.shape[1].max(b.shape[0]));
        let (m, n, deep) = (height as usize, width as usize, DEPTH_BYTES / form.factor.size());
        let depth = k.max(1).next_multiple_of(deep);
        let (rows, length) = (m.next_multiple_of(BAND), n.next_multiple_of(SIDE));
        let used = |it: Operand, most: [usize; 2], padded| Operand {
            shape: [0, 1].map(|axis| it.shape[axis].min(most[axis])),
            padded,
            ..it
        };
        let result = Operand {
            parameter: form.output,
            element_bytes: product.output_bytes,
            shape: [m, n],
            strides: [n, 1],
            padded: [rows, length],
        };
        let operands = [used(a, [m, k], [rows, depth]), used(b, [k, n], [depth, length]), result];
        if let Some(it) = operands.iter().find(|it| it.padded_bytes() >> 31 != 0) {
            let (name, [rows, columns]) = (compiled.parameters[it.parameter].name, it.padded);
            return refuse(
                format!("{rows} x {columns} elements of `{name}`"),
                "launch on parts of under 2 GiB",
            );
        }
        words[word::OBJECTS] = (depth / deep) as u32;
        let columns = columns.unwrap_or(compiled.generation.usable_columns().into());
        let across = columns.min(length / SIDE);
        let split = [(columns / across).min(rows / BAND), across];
        Ok(Self { compiled, product, operands, split, words })
    }

    pub fn columns(&self) -> usize {
        self.split[0] * self.split[1]
    }

    pub fn design(&self) -> Design {
        let mut design = Design::new();
        design.target(self.compiled.generation);
        let [a, b, c] = self.operands.map(|it| design.host_buffer(it.padded_bytes()));
        let [a_row, b_row, c_row] = self.operands.map(|it| it.padded[1] * it.element_bytes);
        let [_, b_run, c_run] = self.operands.map(|it| SIDE * it.element_bytes);
        let ([depth, _], [rows, length]) = (self.operands[1].padded, self.operands[2].padded);
        for column in 0..self.columns() {
            let share = |count: usize, parts: usize, part: usize| {
                count * part / parts..count * (part + 1) / parts
            };
            let bands = share(rows / BAND, self.split[0], column / self.split[1]);
            let tiles = share(length / SIDE, self.split[1], column % self.split[1]);
            let [left, right, result] = self.add_column(&mut design, column as u8);

            let band = Access::bytes(DEPTH_BYTES)
                .repeat(BAND, a_row)
                .repeat(a_row / DEPTH_BYTES, DEPTH_BYTES);
            let all = band.repeat(tiles.len(), 0).repeat(bands.len(), BAND * a_row);
            design.send(left, a, all.at(bands.start * BAND * a_row));
            let strips = Access::bytes(b_run).repeat(depth, b_row).repeat(tiles.len(), b_run);
            design.send(right, b, strips.repeat(bands.len(), 0).at(tiles.start * b_run));
            let band = Access::bytes(c_run).repeat(BAND, c_row).repeat(tiles.len(), c_run);
            let first = bands.start * BAND * c_row + tiles.start * c_run;
            design.receive(result, c, band.repeat(bands.len(), BAND * c_row).at(first));
        }
        design
    }

    /// Gives the FIFOs at the shim.
    fn add_column(&self, design: &mut Design, column: u8) -> [FifoId; 3] {
        let (shim, memory) = (Tile::shim(column), Tile::memory(column));
        let cores = [0, 1, 2, 3].map(|row| Tile::core(column, row));
        let Product { blocks, output_bytes, .. } = self.product;
        let result_bytes = SIDE * SIDE * output_bytes;
        let name = |name: &str| format!("{name} of column {column}");

        let left = design.fifo(Fifo::new(name("a"), 4 * TILE_BYTES, shim, [memory]));
        let right = design.fifo(Fifo::new(name("b"), TILE_BYTES, shim, [memory]));
        let result = design.fifo(Fifo::new(name("c"), 4 * result_bytes, memory, [shim]));
        let shared =
            design.fifo(Fifo::new(name("in1"), TILE_BYTES, memory, cores).gather(blocks.right()));
        let inputs = cores.map(|core| {
            design.fifo(Fifo::new(name("in0"), TILE_BYTES, memory, [core]).gather(blocks.left()))
        });
        let outputs = cores.map(|core| {
            design.fifo(
                Fifo::new(name("out"), result_bytes, core, [memory])
                    .scatter(blocks.result(output_bytes)),
            )
        });
        for (row, core) in cores.into_iter().enumerate() {
            let kernel = self.compiled.kernel(self.words.clone());
            design.kernel(
                core,
                kernel.port("in0", inputs[row]).port("in1", shared).port("out", outputs[row]),
            );
        }
        design.split(left, &inputs);
        design.forward(right, shared);
        design.join(&outputs, result);
        [left, right, result]
    }
}
