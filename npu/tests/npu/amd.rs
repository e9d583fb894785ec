//! AMD's own products, which use the cascade, packets, polls and locks from the host.

use half::bf16;
use xpu_npu::Binary;
use xpu_npu::harness::{Test, Tolerance};

use crate::support::{data, fresh, passes, run, stopped};

const SIDE: usize = 2048;

fn binary(xclbin: &str, stream: &str) -> Option<Binary> {
    let folder = data("amd")?;
    Some(Binary::read(folder.join(xclbin), folder.join(stream)).unwrap())
}

/// `a` times the square `b`, both row-major.
fn product(a: &[i8], b: &[i8]) -> Vec<i32> {
    let mut sums = vec![0; a.len()];
    for (factors, sums) in a.chunks(SIDE).zip(sums.chunks_mut(SIDE)) {
        for (&factor, row) in factors.iter().zip(b.chunks(SIDE)) {
            for (sum, &weight) in sums.iter_mut().zip(row) {
                *sum += i32::from(factor) * i32::from(weight);
            }
        }
    }
    sums
}

/// The weights in the order in which the shims send them. Each line is one digit of a position,
/// from the slowest: how many values it has, and how far it moves in the row-major matrix.
fn in_amds_order(weights: &[i8]) -> Vec<i8> {
    let digits = [
        (4, 512),
        (2, 1024 * SIDE),
        (8, 64),
        (2, 512 * SIDE),
        (4, 128 * SIDE),
        (8, 8),
        (128, SIDE),
        (8, 1),
    ];
    let places = digits.iter().fold(vec![0], |starts, &(count, stride)| {
        starts.iter().flat_map(|start| (0..count).map(move |step| start + step * stride)).collect()
    });
    places.iter().map(|&place| weights[place]).collect()
}

fn multiplies_bytes(binary: &Binary, rows: usize, parameters: &[u8]) {
    let a = fresh(rows * SIDE, |random| random.i8(..));
    let b = fresh(SIDE * SIDE, |random| random.i8(..));
    let test = Test::new()
        .expect(&product(&a, &b), Tolerance::EXACT)
        .input(&[bytemuck::cast_slice(&a), parameters].concat())
        .input(&in_amds_order(&b));
    passes(&test, binary, 2);
}

#[test]
fn the_i8_product_is_exact() {
    let Some(binary) = binary("gemm_4x4_a8w8acc32.xclbin", "a8w8acc32_8_2048_2048.bin") else {
        return;
    };
    let parameters = data("amd/a8w8acc32_8_2048_2048.parameters").unwrap();
    multiplies_bytes(&binary, 8, &std::fs::read(parameters).unwrap());
}

#[test]
fn the_i8_product_for_npu2_is_exact() {
    let Some(binary) = binary("stx/gemm_4x4_a8w8acc32.xclbin", "stx/a8w8acc32_8_2048_2048.bin")
    else {
        return;
    };
    let parameters = data("amd/a8w8acc32_8_2048_2048.parameters").unwrap();
    multiplies_bytes(&binary, 8, &std::fs::read(parameters).unwrap());
}

#[test]
fn the_i8_product_that_takes_locks_from_the_host_is_exact() {
    for rows in [16, 32] {
        let stream = format!("mladf_a8w8acc32_{rows}_2048_2048.bin");
        let Some(binary) = binary("mladf_gemm_4x4_a8w8acc32.xclbin", &stream) else { return };
        multiplies_bytes(&binary, rows, &[]);
    }
}

/// The kernels work on 16 rows at a time, and AMD's host code never uses the stream for 8.
#[test]
fn the_stream_that_is_too_small_for_its_kernels_is_stopped() {
    let stream = "mladf_a8w8acc32_8_2048_2048.bin";
    let Some(binary) = binary("mladf_gemm_4x4_a8w8acc32.xclbin", stream) else { return };
    let [a, b] = [8, SIDE].map(|rows| fresh(rows * SIDE, |random| random.i8(..)));
    let diagnosis = stopped(run(&Test::new().output::<i32>(8 * SIDE).input(&a).input(&b), &binary));
    let text = "reads 2048 bytes from 0x70000, where descriptor 0 has only 1024";
    assert!(diagnosis.reason.contains(text), "{diagnosis}");
}

#[test]
fn the_bf16_product_is_exact_on_small_integers() {
    let name = "bfloat16_256x2048_2048x2048";
    let Some(binary) = binary(&format!("{name}.xclbin"), &format!("{name}_txn.bin")) else {
        return;
    };
    let a = fresh(256 * SIDE, |random| random.i8(-1..=1));
    let b = fresh(SIDE * SIDE, |random| random.i8(-1..=1));
    let floats = |values: &[i8]| Vec::from_iter(values.iter().map(|&value| bf16::from(value)));
    let sums = Vec::from_iter(product(&a, &b).into_iter().map(|sum| bf16::from_f32(sum as f32)));
    let test = Test::new().expect(&sums, Tolerance::EXACT).input(&floats(&a)).input(&floats(&b));
    passes(&test, &binary, 1);
}
