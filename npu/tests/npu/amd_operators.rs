//! AMD's operators for npu2, from its DynamicDispatch library, on fresh random inputs.

use half::bf16;
use xpu_npu::Binary;
use xpu_npu::format::Instructions;
use xpu_npu::harness::{Test, Tolerance};

use crate::support::{data, fresh, passes};

const LLAMA: &str = "llama2_mladf_2x4x4_gemmbfp16_silu_mul_mha_rms_rope";

/// The streams for rows of 11,008 round them up.
const PADDED_ROW: usize = 11_264;

fn binary(xclbin: &str, stream: &str) -> Option<Binary> {
    let folder = data("amd/stx")?;
    let [xclbin, stream] = [format!("{xclbin}.xclbin"), format!("{stream}.bin")];
    Some(Binary::read(folder.join(xclbin), folder.join(stream)).unwrap())
}

fn floats(count: usize, largest: f32) -> Vec<bf16> {
    fresh(count, |random| bf16::from_f32(largest * (2.0 * random.f32() - 1.0)))
}

#[test]
fn sums_and_products_are_exact() {
    type Operator = fn(bf16, bf16) -> bf16;
    let operators: [(_, _, Operator); 2] = [
        ("mladfadd_a16a16_4096_4096", 4096 * 4096, |a, b| a + b),
        ("elwmul_a16a16_128_11008", 128 * PADDED_ROW, |a, b| a * b),
    ];
    for (stream, count, operator) in operators {
        let Some(binary) = binary(LLAMA, stream) else { return };
        let [a, b] = [(); 2].map(|()| fresh(count, |random| bf16::from(random.i8(-15..=15))));
        let c = Vec::from_iter(a.iter().zip(&b).map(|(&a, &b)| operator(a, b)));
        passes(&Test::new().input(&a).input(&b).expect(&c, Tolerance::EXACT), &binary, 1);
    }
}

#[test]
fn silu_is_within_the_bound_of_amds_own_test() {
    let Some(binary) = binary(LLAMA, "silu_a16_128_11008") else { return };
    let x = floats(128 * PADDED_ROW, 8.0);
    let silu = |x: &bf16| bf16::from_f32(x.to_f32() / (1.0 + (-x.to_f32()).exp()));
    let bound = Tolerance { relative: 0.0, absolute: 0.086_165_2 };
    passes(&Test::new().input(&x).expect(&Vec::from_iter(x.iter().map(silu)), bound), &binary, 1);
}

/// The kernel takes the norm of its second argument, and the stream gives it the row as the first.
/// So this exchanges the two in the lists of buffers that the stream writes for the cores.
#[test]
fn the_rms_norm_is_right_once_its_arguments_are_exchanged() {
    let Some(binary) = binary(LLAMA, "rmsnorm_a16_128_4096") else { return };
    let (rows, weights) = ([0x7_0000, 0x32, 0x7_2000, 0x33], [0x7_8000, 0x30, 0x7_a000, 0x31]);
    let mut words = binary.instructions.words().to_vec();
    for at in 0..words.len() - 10 {
        if words[at..][..4] == rows && words[at + 6..][..4] == weights {
            words[at..][..4].copy_from_slice(&weights);
            words[at + 6..][..4].copy_from_slice(&rows);
        }
    }
    let exchanged = Binary {
        image: binary.image.clone(),
        instructions: Instructions::from_words(words).unwrap(),
    };

    let (x, weights) = (floats(128 * 4096, 4.0), floats(4096, 1.0));
    let rms = |values: &[bf16]| {
        (values.iter().map(|it| it.to_f32().powi(2)).sum::<f32>() / 4096.0 + 1e-5).sqrt()
    };
    for (binary, is_exchanged) in [(exchanged, true), (binary, false)] {
        let normalised = x.chunks(4096).flat_map(|row| {
            let norm = rms(if is_exchanged { row } else { &weights });
            let products = row.iter().zip(&weights).map(|(x, weight)| x.to_f32() * weight.to_f32());
            products.map(move |product| bf16::from_f32(product / norm))
        });
        // The kernel rounds to bf16 at each step, and takes one step of Newton's method for the root.
        let tolerance = Tolerance::relative(1.0 / 64.0);
        let test = Test::new().input(&x).input(&weights);
        passes(&test.expect(&Vec::from_iter(normalised), tolerance), &binary, 1);
    }
}

/// A 3 x 3 convolution of a square image, with channels innermost and a border of zeros.
struct Convolution {
    inputs: usize,
    outputs: usize,
    side: usize,
    stride: usize,
    /// The output channels in one tile of the weights, which has 16 input channels.
    tile: usize,
}

impl Convolution {
    /// `weights` are by tap, then input channel, then output channel.
    fn apply(&self, image: &[u16], weights: &[u8]) -> Vec<u16> {
        let side = self.side / self.stride;
        let mut sums = vec![0; side * side * self.outputs];
        for (pixel, sums) in sums.chunks_mut(self.outputs).enumerate() {
            for (tap, weights) in weights.chunks(self.inputs * self.outputs).enumerate() {
                let y = (pixel / side * self.stride + tap / 3).wrapping_sub(1);
                let x = (pixel % side * self.stride + tap % 3).wrapping_sub(1);
                if y.max(x) < self.side {
                    let values = &image[(y * self.side + x) * self.inputs..];
                    for (value, weights) in values.iter().zip(weights.chunks(self.outputs)) {
                        let terms = sums.iter_mut().zip(weights);
                        terms.for_each(|(sum, &weight)| *sum += value * u16::from(weight));
                    }
                }
            }
        }
        sums
    }

    /// Each tile of weights is followed by a quantisation that changes nothing.
    fn in_amds_order(&self, weights: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for first_output in (0..self.outputs).step_by(self.tile) {
            for first_input in (0..self.inputs).step_by(16) {
                bytes.extend((0..self.tile * 16 * 9).map(|at| {
                    let output = first_output + at / (16 * 9 * 8) * 8 + at % 8;
                    let input = first_input + at / (9 * 64) % 2 * 8 + at / 8 % 8;
                    weights[(at / 64 % 9 * self.inputs + input) * self.outputs + output]
                }));
                let scale = bytes.len() + 8 * self.tile + 4;
                bytes.resize((scale + 16).next_multiple_of(64), 0);
                bytes[scale] = 1;
            }
        }
        bytes
    }
}

#[test]
fn convolutions_are_exact() {
    for (model, convolution) in [
        ("psr", Convolution { inputs: 320, outputs: 32, side: 64, stride: 1, tile: 8 }),
        ("psi", Convolution { inputs: 128, outputs: 256, side: 56, stride: 2, tile: 16 }),
    ] {
        let Convolution { inputs, outputs, side, stride, .. } = convolution;
        let small = side / stride;
        let stream =
            format!("iconv_4x2_a16w8acc16_{inputs}_{side}_{side}_{outputs}_{small}_{small}_3_3");
        let Some(binary) = binary(&format!("4x2_{model}_model_a16w8_qdq"), &stream) else { return };
        let parameters = std::fs::read(data(&format!("amd/stx/{stream}_param.bin")).unwrap());
        let image = fresh(side * side * inputs, |random| random.u16(..4));
        let weights = fresh(9 * inputs * outputs, |random| random.u8(..8));
        let test = Test::new()
            .expect(&convolution.apply(&image, &weights), Tolerance::EXACT)
            .input(&image)
            .input(&convolution.in_amds_order(&weights))
            .input(&parameters.unwrap());
        passes(&test, &binary, 1);
    }
}
