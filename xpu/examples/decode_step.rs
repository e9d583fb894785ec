//! One decode step of a transformer block, split over two ranks and checked against the CPU.
//!
//! Each rank has one attention head and half of the feed-forward layer. Attention's products run
//! on the BLAS of the default device, its exponentials on the NPU emulator, and the feed-forward
//! layer on the PIM emulator. An allreduce joins the ranks after each half of the block.
//!
//! `cargo run --release -p xpu --example decode_step`

use xpu::blas::{self, Blas};
use xpu::collectives::{Communicator, Reduction};
use xpu::npu::harness::{Options, Test};
use xpu::pim::{self, Gemm, Pim};
use xpu::{bf16, f16};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const RANKS: usize = 2;
const WIDTH: usize = 512;
const HEAD: usize = WIDTH / RANKS;
/// The tokens attended to, the new one included.
const CONTEXT: usize = 128;
/// The feed-forward units of one rank.
const HIDDEN: usize = 4096;

/// One rank's part of the model. Weights have a row for each output, caches one for each token.
struct Shard {
    query_key_value: Vec<f32>,
    cached_keys: Vec<f32>,
    cached_values: Vec<f32>,
    project: Vec<f32>,
    up: Vec<f32>,
    down: Vec<f32>,
}

impl Shard {
    fn random() -> Self {
        let weights = |outputs, inputs| random(outputs * inputs, (3.0 / inputs as f32).sqrt());
        Self {
            query_key_value: weights(3 * HEAD, WIDTH),
            cached_keys: random((CONTEXT - 1) * HEAD, 4.0),
            cached_values: random((CONTEXT - 1) * HEAD, 4.0),
            project: weights(WIDTH, HEAD),
            up: weights(HIDDEN, WIDTH),
            down: weights(WIDTH, HIDDEN),
        }
    }
}

fn random(count: usize, bound: f32) -> Vec<f32> {
    (0..count).map(|_| (2.0 * fastrand::f32() - 1.0) * bound).collect()
}

fn normalise(x: &[f32]) -> Vec<f32> {
    let scale = (x.iter().map(|x| x * x).sum::<f32>() / x.len() as f32).sqrt().recip();
    x.iter().map(|x| x * scale).collect()
}

fn exponentials(x: &[bf16]) -> Result<Vec<bf16>> {
    let sizes = [("elements".to_owned(), x.len() as u64)];
    let binary = xpu::npu::designs::find("vector-exp")?.design(&sizes)?.build()?;
    let buffers = Test::new().input(x).output::<bf16>(x.len());
    Ok(buffers.run(&xpu::open("npu-emu")?, &binary, &Options::default())?.buffers.get(1))
}

fn attend(shard: &Shard, x: &[f32]) -> Result<Vec<f32>> {
    let device = xpu::default_device()?;
    let blas = Blas::new(&device.queue())?;
    let gemv = |scale, matrix: &[f32], is_transposed, x: &[f32]| -> Result<Vec<f32>> {
        let (inputs, outputs) = (x.len(), matrix.len() / x.len());
        let (matrix, x) = (device.upload(matrix)?, device.upload(x)?);
        let matrix = match is_transposed {
            true => blas::Matrix::row_major(&matrix, inputs, outputs).t(),
            false => blas::Matrix::row_major(&matrix, outputs, inputs),
        };
        let mut y = device.zeros(outputs)?;
        blas.gemv(scale, matrix, &x, 0.0, &mut y)?;
        Ok(y.to_vec()?)
    };

    let new = gemv(1.0, &shard.query_key_value, false, x)?;
    let keys = [&shard.cached_keys, &new[HEAD..2 * HEAD]].concat();
    let values = [&shard.cached_values, &new[2 * HEAD..]].concat();
    let scores = gemv((HEAD as f32).sqrt().recip(), &keys, false, &new[..HEAD])?;

    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    let scores: Vec<_> = scores.iter().map(|score| bf16::from_f32(score - highest)).collect();
    let shares: Vec<_> = exponentials(&scores)?.into_iter().map(bf16::to_f32).collect();
    let mixed = gemv(shares.iter().sum::<f32>().recip(), &values, true, &shares)?;
    gemv(1.0, &shard.project, false, &mixed)
}

fn feed_forward(shard: &Shard, x: &[f32]) -> Result<Vec<f32>> {
    let halves = |values: &[f32]| values.iter().copied().map(f16::from_f32).collect::<Vec<_>>();
    let pim = Pim::new(&xpu::open("pim-emu")?)?;
    let up = pim.convert_weights(pim::Matrix::output_major(&halves(&shard.up), HIDDEN, WIDTH))?;
    let down =
        pim.convert_weights(pim::Matrix::output_major(&halves(&shard.down), WIDTH, HIDDEN))?;
    let (mut hidden, mut y) = (vec![f16::ZERO; HIDDEN], vec![f16::ZERO; WIDTH]);
    pim.gemm(Gemm::new(&up, &halves(x)).relu(), &mut hidden)?;
    pim.gemv(&down, &hidden, &mut y)?;
    Ok(y.into_iter().map(f16::to_f32).collect())
}

fn decode(world: &Communicator, shard: &Shard, mut x: Vec<f32>) -> Result<Vec<f32>> {
    for layer in [attend, feed_forward] {
        let mut change = layer(shard, &normalise(&x))?;
        world.allreduce_in_place(&mut change, Reduction::Sum)?;
        x.iter_mut().zip(change).for_each(|(x, change)| *x += change);
    }
    Ok(x)
}

/// The same step in plain loops.
fn reference(shards: &[Shard], mut x: Vec<f32>) -> Vec<f32> {
    let product = |matrix: &[f32], x: &[f32]| -> Vec<f32> {
        matrix.chunks(x.len()).map(|row| row.iter().zip(x).map(|(a, b)| a * b).sum()).collect()
    };
    let add = |sum: &mut [f32], scale: f32, term: &[f32]| {
        sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += scale * term);
    };
    let input = normalise(&x);
    for shard in shards {
        let new = product(&shard.query_key_value, &input);
        let scores = product(&[&shard.cached_keys, &new[HEAD..2 * HEAD]].concat(), &new[..HEAD]);
        let shares: Vec<_> = scores.iter().map(|it| (it / (HEAD as f32).sqrt()).exp()).collect();
        let values = shard.cached_values.chunks(HEAD).chain([&new[2 * HEAD..]]);
        let mut mixed = [0.0; HEAD];
        shares.iter().zip(values).for_each(|(&share, value)| add(&mut mixed, share, value));
        add(&mut x, shares.iter().sum::<f32>().recip(), &product(&shard.project, &mixed));
    }
    let input = normalise(&x);
    for shard in shards {
        let hidden: Vec<_> = product(&shard.up, &input).iter().map(|it| it.max(0.0)).collect();
        add(&mut x, 1.0, &product(&shard.down, &hidden));
    }
    x
}

fn main() -> Result<()> {
    fastrand::seed(1);
    let shards: Vec<_> = (0..RANKS).map(|_| Shard::random()).collect();
    let token = random(WIDTH, 1.0);
    let expected = reference(&shards, token.clone());
    let largest = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));

    // Ranks in separate processes would each call `Communicator::from_env()`.
    std::thread::scope(|scope| {
        let mut ranks = Vec::new();
        for (world, shard) in Communicator::threads(RANKS)?.into_iter().zip(&shards) {
            let token = token.clone();
            ranks.push(scope.spawn(move || decode(&world, shard, token)));
        }
        for (rank, thread) in ranks.into_iter().enumerate() {
            let output = thread.join().map_err(|_| "a rank panicked")??;
            let errors = output.iter().zip(&expected).map(|(actual, exact)| (actual - exact).abs());
            let error = errors.max_by(f32::total_cmp).unwrap_or(f32::NAN);
            println!("rank {rank}: off by at most {error:.4}, in values up to {largest:.2}");
            if error.is_nan() || error > bf16::EPSILON.to_f32() * largest {
                return Err("that is more than rounding to bf16 and f16 explains".into());
            }
        }
        Ok(())
    })
}
