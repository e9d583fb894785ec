//! Compressed and sparse data, from memory through the load unit to the multiplier.

use half::bf16;

use crate::support::Bytes;

use crate::semantics::{lanes, noise, try_run};

/// Blocks of `size` bytes, each as a mask and its bytes that are not zero.
fn packed(bytes: &[u8], size: usize) -> Vec<u8> {
    let mut stream = Vec::new();
    for block in bytes.chunks(size) {
        let bit = |(at, byte): (usize, &u8)| u8::from(*byte != 0) << at;
        stream.extend(block.chunks(8).map(|eight| eight.iter().enumerate().map(bit).sum::<u8>()));
        stream.extend(block.iter().filter(|&&byte| byte != 0));
        stream.resize(stream.len().next_multiple_of(4), 0);
    }
    stream
}

#[test]
fn compressed_vectors_are_expanded_and_a_stream_can_be_taken_up_again() {
    let mut bytes: Vec<_> =
        noise(3).into_iter().map(|byte| byte * u8::from(byte % 3 > 0)).collect();
    bytes[32..64].fill(0);
    let body = "vldb.compr.reset [p0] | vldb.compr.fill [p0] | vldb.compr.peek wl2, [p0]
        .rept 4 | vldb.compr.pop wl2, [p0] | vst wl2, [p1], #32 | .endr
        mov p2, dp | vldb.compr.reset [p2] | vldb.compr.fill [p2] | vldb.compr.fill [p2]
        .rept 4 | vldb.compr.pop wl2, [p2] | vst wl2, [p1], #32 | .endr";
    assert_eq!(try_run(body, &packed(&bytes, 32)).unwrap(), bytes);
}

#[test]
fn a_buffer_that_runs_dry_or_over_stops_the_run() {
    let dry = try_run("vldb.compr.reset [p0] | vldb.compr.pop wl2, [p0]", &[255; 64]);
    assert!(dry.unwrap_err().reason.contains("a fill for each 32 bytes"));
    let over = try_run("vldb.compr.reset [p0] | .rept 99 | vldb.compr.pop wl2, [p0] | .endr", &[]);
    assert!(over.unwrap_err().reason.contains("more was fetched than the buffer holds"));
}

/// The memory is the example in `aie_api`'s manual.
#[test]
fn a_sparse_load_keeps_two_places_for_each_four_values() {
    let mut memory = vec![3, 0, 0x10, 0, 0, 0, 0, 0, 1, 2, 3, 0];
    memory.extend([0x11, 1, 0, 0, 0, 0, 0, 0x80, 4, 5, 6, 7]);
    let body = "vldb.sparse.reset.8 [p0] | .rept 3 | vldb.sparse.fill.8 [p0] | .endr
        vldb.sparse.pop.8 qwl2, [p0] | vldb.sparse.pop.8 qwh2, [p0] | put 2 | st q2, [p1], #16
        mov r0, srSparse_of | mov r1, srCompr_uf | st r0, [p1], #4 | st r1, [p1], #4";
    let mut expected = [0; 88];
    for (at, value) in [(0, 1), (1, 2), (10, 3), (32, 4), (34, 5), (36, 6), (63, 7)] {
        expected[at] = value;
    }
    expected[64..80].copy_from_slice(&[&memory[..8], &memory[12..20]].concat());
    assert_eq!(try_run(body, &memory).unwrap()[..88], expected);

    memory[0] = 7;
    let crowded = try_run(body, &memory).unwrap();
    assert_eq!((crowded[0], crowded[1], crowded[80]), (0, 0, 1));
}

/// Multiplies `a` by a matrix that is stored column by column in `b`, as `aie_api` does.
fn product(multiply: &str, mode: u32, bits: usize, shuffle: u32, a: &[u8], b: &[u8]) -> Vec<u8> {
    let body = format!(
        "vmov x4, x0 | vmov x5, x1 | padda [p0], #128 | vldb.sparse.reset.{bits} [p0]
         .rept 3 | vldb.sparse.fill.{bits} [p0] | .endr
         vldb.sparse.pop.{bits} qwl1, [p0] | vldb.sparse.pop.{bits} qwh1, [p0]
         mova r0, #{shuffle} | vshuffle x1, x1, x1, r0 | movxm r0, #{mode} | {multiply}, qx1, r0 | put_sums 0"
    );
    try_run(&body, &[a, &packed(b, 64)].concat()).unwrap()
}

/// Zeroes two or more of each four values of `unit` bytes.
fn thinned(mut bytes: Vec<u8>, unit: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    for group in bytes.chunks_mut(4 * unit) {
        let kept = [random.usize(..5), random.usize(..5)];
        for (_, value) in group.chunks_mut(unit).enumerate().filter(|it| !kept.contains(&it.0)) {
            value.fill(0);
        }
    }
    bytes
}

#[test]
fn every_sparse_integer_shape_multiplies() {
    let random = &mut fastrand::Rng::with_seed(4);
    for (mode, first, [x_bits, y_bits, bits], [rows, inner], shuffle) in [
        (0x20, "y2", [8, 4, 32], [4, 32], 37),
        (0xa8, "x4", [8, 8, 32], [4, 16], 35),
        (0x52, "x4", [16, 8, 64], [2, 16], 35),
        (0xba, "x4", [16, 16, 64], [2, 8], 28),
    ] {
        for signs in 0..4 {
            let input = noise(random.u64(..));
            let (a, b) = (&input[..128], thinned(input[128..].to_vec(), y_bits / 16 + 1, random));
            let sums =
                product(&format!("vmul cm0, {first}"), mode + 256 * signs, y_bits, shuffle, a, &b);
            let (x, y) = (lanes(a, x_bits, signs > 1), lanes(&b, y_bits, signs % 2 == 1));
            // Two neighbouring columns of 4-bit values are stored as one.
            let pair = 8 / y_bits.min(8);
            let expected = (0..8 * rows).map(|lane| {
                let (row, column) = (lane / 8, lane % 8);
                let term =
                    |k| x[row * inner + k] * y[(column / pair * inner + k) * pair + column % pair];
                (0..inner).map(term).sum::<i64>()
            });
            assert_eq!(lanes(&sums[..128], bits, true), Vec::from_iter(expected), "mode {mode:#x}");
        }
    }
}

#[test]
fn sparse_floats_multiply_and_absent_values_take_no_part() {
    let random = &mut fastrand::Rng::with_seed(5);
    let mut whole = || Vec::from_iter((0..64).map(|_| bf16::from_f32(random.i8(-9..9).into())));
    let (mut a, b) = (whole(), whole());
    let b = thinned(bf16::to_bytes(&b), 2, random);
    let y = Vec::from_iter(bf16::from_bytes(&b));
    a[y.iter().position(|&value| value == bf16::ZERO).unwrap()] = bf16::INFINITY;
    let sums = product("vmul.f bml0, y2", 0x5c, 16, 29, &bf16::to_bytes(&a), &b);
    for (lane, sum) in f32::from_bytes(&sums).take(16).enumerate() {
        let terms = a[lane / 4 * 16..].iter().zip(&y[lane % 4 * 16..][..16]);
        let present =
            terms.filter(|(_, y)| **y != bf16::ZERO).map(|(x, y)| x.to_f32() * y.to_f32());
        assert_eq!(sum, present.sum::<f32>(), "lane {lane}");
    }
}
