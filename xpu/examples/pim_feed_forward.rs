//! A two-layer feed-forward network on the HBM-PIM emulator, checked against the CPU.
//!
//! `cargo run --release -p xpu --example pim_feed_forward -- [PROFILE.json]`

use xpu::f16;
use xpu::pim::{Gemm, Matrix, Pim};

const WIDTH: usize = 4096;
const HIDDEN: usize = 4096;

struct Layer {
    /// A row for each output.
    weights: Vec<f16>,
    bias: Vec<f16>,
}

fn random(count: usize, bound: f32) -> Vec<f16> {
    (0..count).map(|_| f16::from_f32((2.0 * fastrand::f32() - 1.0) * bound)).collect()
}

impl Layer {
    fn new(outputs: usize, inputs: usize) -> Self {
        let bound = (3.0 / inputs as f32).sqrt();
        Self { weights: random(outputs * inputs, bound), bias: random(outputs, 0.1) }
    }

    fn on_cpu(&self, input: &[f32]) -> Vec<f32> {
        let output = |(row, bias): (&[f16], &f16)| {
            row.iter().zip(input).map(|(weight, x)| weight.to_f32() * x).sum::<f32>()
                + bias.to_f32()
        };
        self.weights.chunks(input.len()).zip(&self.bias).map(output).collect()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    fastrand::seed(1);
    let (up, down) = (Layer::new(HIDDEN, WIDTH), Layer::new(WIDTH, HIDDEN));
    let input = random(WIDTH, 1.0);

    let pim = Pim::new(&xpu::open("pim-emu")?)?;
    let up_weights = pim.convert_weights(Matrix::output_major(&up.weights, HIDDEN, WIDTH))?;
    let down_weights = pim.convert_weights(Matrix::output_major(&down.weights, WIDTH, HIDDEN))?;
    let (mut hidden, mut output) = (vec![f16::ZERO; HIDDEN], vec![f16::ZERO; WIDTH]);
    pim.start_profile();
    pim.in_module("up").gemm(Gemm::new(&up_weights, &input).bias(&up.bias).relu(), &mut hidden)?;
    pim.in_module("down").gemm(Gemm::new(&down_weights, &hidden).bias(&down.bias), &mut output)?;
    let profile = pim.finish_profile();

    for layer in profile.by_module() {
        println!(
            "{}: {} cycles on PIM, {} on the host",
            layer.name, layer.cycles, layer.host_cycles
        );
    }
    if let Some(path) = std::env::args_os().nth(1) {
        std::fs::write(path, profile.to_json())?;
    }

    let input: Vec<_> = input.iter().map(|x| x.to_f32()).collect();
    let hidden: Vec<_> = up.on_cpu(&input).into_iter().map(|x| x.max(0.0)).collect();
    let expected = down.on_cpu(&hidden);
    let errors =
        output.iter().zip(&expected).map(|(actual, exact)| (actual.to_f32() - exact).abs());
    let error = errors.max_by(f32::total_cmp).unwrap_or(0.0);
    let largest = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
    println!("the largest error against the CPU is {error:.4}, in values up to {largest:.2}");
    // Each lane rounds 256 sums, whose errors add up like a random walk.
    if error <= 16.0 * f16::EPSILON.to_f32() * largest {
        Ok(())
    } else {
        Err("that is more than f16 rounding explains".into())
    }
}
