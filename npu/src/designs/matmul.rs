//! C = A B for row-major matrices: A is m x k and B is k x n.
//!
//! Each column of the array takes a strip of C's columns. Its four cores take a tile of rows each,
//! and share the tiles of B. The memory tile cuts tiles into the blocks that a core multiplies.

use fastrand::Rng;

use super::{BuiltIn, Sizes, bfloats};
use crate::builder::{Access, Design, Fifo, Kernel};
use crate::harness::{Test, Tolerance};
use crate::{Generation, Result, Tile};

const PARAMETERS: &[(&str, u64)] = &[("m", 512), ("k", 512), ("n", 512), ("columns", 4)];
const LARGEST_SIDE: usize = 4096;

/// A tile of C is square; one of A or B is `DEEP` long.
const SIDE: usize = 32;
const DEEP: usize = 64;
const BAND: usize = 4 * SIDE;
/// The size of every tile, whether of 16-bit factors or of 32-bit sums.
const TILE_BYTES: usize = 2 * SIDE * DEEP;

pub(super) const INTEGER: BuiltIn = BuiltIn {
    name: "matmul",
    summary: "an i16 matrix product, summed in i32, on four cores a column",
    parameters: PARAMETERS,
    design: |sizes| design(sizes, [[4, 4], [4, 8]], kernel!(sizes, "matmul_i16.s")),
    test: integer_test,
};

pub(super) const BFLOAT: BuiltIn = BuiltIn {
    name: "matmul-bf16",
    summary: "a bf16 matrix product, summed in f32, on four cores a column",
    parameters: PARAMETERS,
    design: |sizes| design(sizes, [[8, 4], [DEEP, SIDE]], kernel!(sizes, "matmul_bf16.s")),
    test: bfloat_test,
};

/// `widths` has, for each generation, the columns in a block of A and in one of B or C.
fn design(sizes: &Sizes, widths: [[usize; 2]; 2], macros: &str) -> Result<Design> {
    let columns = sizes.columns("columns")?;
    let m = sizes.checked("m", BAND, LARGEST_SIDE)?;
    let k = sizes.checked("k", DEEP, LARGEST_SIDE)?;
    let n = sizes.checked("n", SIDE * columns, LARGEST_SIDE)?;
    let (bands, tiles) = (m / BAND, n / columns / SIDE);

    let [inner, outer] = widths[sizes.generation as usize];
    let blocks = |[rows, columns]: [usize; 2], bytes: usize, width: usize| {
        let (run, row) = (width * bytes, columns * bytes);
        Access::bytes(run).repeat(4, row).repeat(columns / width, run).repeat(rows / 4, 4 * row)
    };
    let (b_blocks, loops) = match sizes.generation {
        Generation::Npu1 => {
            let columns = Access::bytes(4 * 2).repeat(DEEP, SIDE * 2).repeat(SIDE / 4, 4 * 2);
            (columns, include_str!("aie2/matmul.s"))
        }
        Generation::Npu2 => (blocks([DEEP, SIDE], 2, outer), ""),
    };
    let source = [macros, loops, include_str!("matmul.s")].concat();

    let mut design = Design::new();
    let [a, b, c] = [2 * m * k, 2 * k * n, 4 * m * n].map(|bytes| design.host_buffer(bytes));
    for column in 0..columns {
        let (shim, memory) = (Tile::shim(column as u8), Tile::memory(column as u8));
        let cores = [0, 1, 2, 3].map(|row| Tile::core(column as u8, row));
        let name = |name: &str| format!("{name}{column}");

        let a_band = design.fifo(Fifo::new(name("a"), 4 * TILE_BYTES, shim, [memory]));
        let b_tile = design.fifo(Fifo::new(name("b"), TILE_BYTES, shim, [memory]));
        let c_band = design.fifo(Fifo::new(name("c"), 4 * TILE_BYTES, memory, [shim]));
        let b_shared =
            Fifo::new(name("b_blocks"), TILE_BYTES, memory, cores).gather(b_blocks.clone());
        let b_shared = design.fifo(b_shared);
        let (mut a_tiles, mut c_tiles) = (Vec::new(), Vec::new());
        for (row, core) in cores.into_iter().enumerate() {
            let a_tile = Fifo::new(format!("a{column}_{row}"), TILE_BYTES, memory, [core]);
            let c_tile = Fifo::new(format!("c{column}_{row}"), TILE_BYTES, core, [memory]);
            a_tiles.push(design.fifo(a_tile.gather(blocks([SIDE, DEEP], 2, inner))));
            c_tiles.push(design.fifo(c_tile.scatter(blocks([SIDE, SIDE], 4, outer))));
            let kernel = Kernel::assembly(&source).constant("DEPTH", (k / DEEP) as i64);
            design.kernel(
                core,
                kernel.port("a", a_tiles[row]).port("b", b_shared).port("c", c_tiles[row]),
            );
        }
        design.split(a_band, &a_tiles);
        design.forward(b_tile, b_shared);
        design.join(&c_tiles, c_band);

        let first = column * tiles * SIDE;
        let a_rows = Access::bytes(2 * DEEP).repeat(BAND, 2 * k).repeat(k / DEEP, 2 * DEEP);
        let b_strip = Access::bytes(2 * SIDE).repeat(k, 2 * n).repeat(tiles, 2 * SIDE);
        let c_rows = Access::bytes(4 * SIDE).repeat(BAND, 4 * n).repeat(tiles, 4 * SIDE);
        design.send(a_band, a, a_rows.repeat(tiles, 0).repeat(bands, BAND * 2 * k));
        design.send(b_tile, b, b_strip.repeat(bands, 0).at(2 * first));
        design.receive(c_band, c, c_rows.repeat(bands, BAND * 4 * n).at(4 * first));
    }
    Ok(design)
}

fn integer_test(sizes: &Sizes, random: &mut Rng) -> Test {
    let [m, k, n] = ["m", "k", "n"].map(|key| sizes.get(key));
    let [a, b] = [m * k, k * n].map(|count| (0..count).map(|_| random.i16(..)).collect::<Vec<_>>());
    let c = product(&a, &b, k, |sum: i32, a, b| sum.wrapping_add(i32::from(a) * i32::from(b)));
    Test::new().input(&a).input(&b).expect(&c, Tolerance::EXACT).operations(operations(sizes))
}

fn bfloat_test(sizes: &Sizes, random: &mut Rng) -> Test {
    let [m, k, n] = ["m", "k", "n"].map(|key| sizes.get(key));
    let [a, b] = [m * k, k * n].map(|count| bfloats(random, count, 1.0));
    let [wide_a, wide_b] =
        [&a, &b].map(|matrix| matrix.iter().map(|x| x.to_f64()).collect::<Vec<_>>());
    let c: Vec<_> = product(&wide_a, &wide_b, k, |sum: f64, a, b| sum + a * b);
    let c: Vec<_> = c.into_iter().map(|sum| sum as f32).collect();
    // Each of k products is rounded to the last place of a sum that is near the square root of k.
    let tolerance = Tolerance { relative: 0.0, absolute: 4.0 * k as f64 * f64::from(f32::EPSILON) };
    Test::new().input(&a).input(&b).expect(&c, tolerance).operations(operations(sizes))
}

fn operations(sizes: &Sizes) -> u64 {
    2 * ["m", "k", "n"].map(|key| sizes.get(key) as u64).iter().product::<u64>()
}

fn product<T: Copy, Sum: Copy + Default>(
    a: &[T],
    b: &[T],
    k: usize,
    add: impl Fn(Sum, T, T) -> Sum,
) -> Vec<Sum> {
    let n = b.len() / k;
    let mut c = vec![Sum::default(); a.len() / k * n];
    for (a_row, c_row) in a.chunks(k).zip(c.chunks_mut(n)) {
        for (&a, b_row) in a_row.iter().zip(b.chunks(n)) {
            c_row.iter_mut().zip(b_row).for_each(|(sum, &b)| *sum = add(*sum, a, b));
        }
    }
    c
}
