//! Other people's compiled designs for npu2, on fresh random inputs.

use half::bf16;
use xpu_npu::Binary;
use xpu_npu::Generation::Npu2;
use xpu_npu::aie2::{assemble_for, disassemble_for};
use xpu_npu::format::Image;
use xpu_npu::harness::{Test, Tolerance};

use crate::support::{data, fresh, passes};

const SHAPE: [usize; 3] = [128, 1024, 4096];

fn binary(name: &str) -> Option<Binary> {
    let folder = data("npu2")?.join(name);
    Some(Binary::read(folder.join("final.xclbin"), folder.join("insts.bin")).unwrap())
}

fn product(a: &[i8], b: &[i8]) -> Vec<i32> {
    let [m, k, n] = SHAPE;
    let mut sums = vec![0; m * n];
    for (factors, sums) in a.chunks(k).zip(sums.chunks_mut(n)) {
        for (&factor, row) in factors.iter().zip(b.chunks(n)) {
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, &it)| *sum += i32::from(factor) * i32::from(it));
        }
    }
    sums
}

/// A row-major matrix in a layout that moves each bit of a row's and a column's number to a bit of the place.
fn laid_out<T: Copy>(matrix: &[T], row_bits: &[u32], column_bits: &[u32]) -> Vec<T> {
    let bits = [column_bits, row_bits].concat();
    let mut placed = matrix.to_vec();
    for (at, &value) in matrix.iter().enumerate() {
        placed[bits.iter().enumerate().map(|(from, to)| (at >> from & 1) << to).sum::<usize>()] =
            value;
    }
    placed
}

#[test]
fn a_loop_over_bytes_copies_them() {
    let Some(binary) = binary("copy") else { return };
    let bytes = fresh(16_384, |random| random.u8(..));
    passes(&Test::new().input(&bytes).expect(&bytes, Tolerance::EXACT), &binary, 2);
}

#[test]
fn the_i8_product_is_exact() {
    let Some(binary) = binary("i8") else { return };
    let [m, k, n] = SHAPE;
    let [a, b] = [m * k, k * n].map(|count| fresh(count, |random| random.i8(..)));
    passes(&Test::new().input(&a).input(&b).expect(&product(&a, &b), Tolerance::EXACT), &binary, 1);
}

#[test]
fn the_block_float_product_is_exact_on_small_integers() {
    let Some(binary) = binary("bf16") else { return };
    let [m, k, n] = SHAPE;
    let [a, b] = [m * k, k * n].map(|count| fresh(count, |random| random.i8(-1..=1)));
    let c: Vec<_> = product(&a, &b).into_iter().map(|sum| bf16::from_f32(sum as f32)).collect();
    let a: Vec<_> = a.into_iter().map(bf16::from).collect();
    let a = laid_out(&a, &[3, 4, 10, 13, 14, 15, 16], &[0, 1, 2, 5, 6, 7, 8, 9, 11, 12]);
    let b = laid_out(
        &b,
        &[0, 1, 2, 7, 13, 14, 15, 16, 8, 9],
        &[3, 4, 5, 6, 10, 17, 18, 19, 20, 21, 11, 12],
    );
    let c = laid_out(&c, &[3, 4, 12, 15, 16, 17, 18], &[0, 1, 2, 5, 6, 7, 8, 9, 10, 11, 13, 14]);
    let shifts = fresh(k * n / 8, |random| random.u8(..7));
    let blocks = b.chunks(8).zip(shifts).flat_map(|(block, shift)| {
        std::iter::once(133 - shift).chain(block.iter().map(move |&it| (it << shift) as u8))
    });
    let test = Test::new().input(&a).input(&Vec::from_iter(blocks));
    passes(&test.expect(&c, Tolerance::EXACT), &binary, 1);
}

/// The design calls its kernel as one that returns nothing, so both sizes arrive a register early
/// and the second is never set. This mends the call, for 127 words: after a multiple of 32 the kernel
/// shifts by 32 places, which C leaves undefined.
#[test]
fn a_bitmap_becomes_counts_once_its_call_is_mended() {
    let Some(binary) = binary("bitmap") else { return };
    let (_, program) = &binary.image.core_programs()[0];
    let source = disassemble_for(Npu2, program)
        .replace("mova r1, #128", "mova r2, #127")
        .replace("movxm r0, #4096", "movxm r1, #4096");
    let mut bytes = binary.image.bytes().to_vec();
    let at = bytes.windows(program.len()).position(|window| window == program).unwrap();
    bytes[at..][..program.len()].copy_from_slice(&assemble_for(Npu2, &source, []).unwrap());
    let binary = Binary { image: Image::parse(bytes).unwrap(), ..binary };

    let words = fresh(128, |random| random.u32(1..1 << 31));
    let mut counts: Vec<_> = words[..127]
        .iter()
        .flat_map(|word| (0..31).rev().map(move |bit| word >> bit & 1))
        .collect();
    counts.resize(4096, 0);
    passes(&Test::new().input(&words).expect(&counts, Tolerance::EXACT), &binary, 1);
}
