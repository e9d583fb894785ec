//! One decode step of a transformer block, on four kinds of device and two ranks.
//!
//! Each rank has one attention head and half of the feed-forward layer. The CPU keeps the token's
//! state, a GPU attends, an NPU takes the exponentials, and PIM holds the feed-forward layer. Each
//! is given ordinary kernels. An allreduce joins the ranks after each half of the block, and plain
//! loops check the result.
//!
//! `cargo run --release -p xpu --example decode_step`

use xpu::blas::{self, Blas};
use xpu::collectives::{Communicator, Reduction};
use xpu::pim::{self, Pim};
use xpu::prelude::*;
use xpu::{Backend, Registry, View};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const RANKS: usize = 2;
const WIDTH: usize = 512;
const HEAD: usize = WIDTH / RANKS;
/// The tokens attended to, the new one included.
const CONTEXT: usize = 128;
/// The feed-forward units of one rank.
const HIDDEN: usize = 2048;

/// Scales a row so that its mean square is 1.
#[kernel]
fn normalise<T: Scalar>(row: Row, all: &[f32], normal: &mut [T]) {
    let x = row.of(all);
    let squares: f32 = row.items(0..x.len()).map(|i| x[i] * x[i]).sum();
    let scale = (x.len() as f32 / squares).sqrt();
    for i in row.items(0..x.len()) {
        normal[i] = (x[i] * scale) as T;
    }
}

#[kernel]
fn accumulate<T: Scalar>(_item: Item, change: &T, x: &mut f32) {
    *x += *change as f32;
}

/// Takes the highest score off each, so that no exponential overflows.
#[kernel]
fn lower(row: Row, all: &[f32], lowered: &mut [bf16]) {
    let scores = row.of(all);
    let highest = row.items(0..scores.len()).map(|i| scores[i]).max();
    for i in row.items(0..scores.len()) {
        lowered[i] = (scores[i] - highest) as bf16;
    }
}

#[kernel]
fn exponential(_item: Item, x: &mut bf16) {
    *x = (*x as f32).exp() as bf16;
}

/// The mean of the rows of `values`, each weighted by its share.
#[kernel]
fn mix(item: Item, shares: &[bf16], values: &[f32], mixed: &mut f32) {
    let mut sum = 0.0_f32;
    let mut total = 0.0_f32;
    for token in 0..shares.len() {
        sum += shares[token] as f32 * values[token * item.count() + item.index()];
        total += shares[token] as f32;
    }
    *mixed = sum / total;
}

#[kernel]
fn gate(_item: Item, opening: &f16, unit: &f16, hidden: &mut f16) {
    *hidden = (*opening).max(f16::ZERO) * *unit;
}

struct Devices {
    cpu: Device,
    gpu: Device,
    npu: Device,
    pim: Device,
}

impl Devices {
    fn open() -> Result<Self> {
        // With no card, an OpenCL driver for the CPU will do, and failing that the CPU itself.
        let inventory = xpu::devices();
        let mut candidates = Registry::default_in(&inventory).into_iter().chain(&inventory.devices);
        let stack = candidates.find(|it| it.capabilities.kernels && it.backend != Backend::Cpu);
        Ok(Self {
            cpu: xpu::open("cpu")?,
            gpu: xpu::open(&stack.map_or("cpu".into(), |it| it.selector.to_string()))?,
            npu: xpu::default_npu()?,
            pim: xpu::open("pim-emu")?,
        })
    }
}

/// One rank's part of the model. Weights have a row for each output, caches one for each token.
struct Shard {
    query_key_value: Vec<f32>,
    cached_keys: Vec<f32>,
    cached_values: Vec<f32>,
    project: Vec<f32>,
    gate: Vec<f32>,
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
            gate: weights(HIDDEN, WIDTH),
            up: weights(HIDDEN, WIDTH),
            down: weights(WIDTH, HIDDEN),
        }
    }
}

fn random(count: usize, bound: f32) -> Vec<f32> {
    (0..count).map(|_| (2.0 * fastrand::f32() - 1.0) * bound).collect()
}

fn attend(Devices { gpu, npu, .. }: &Devices, shard: &Shard, x: &[f32]) -> Result<Vec<f32>> {
    let queue = gpu.queue();
    let blas = Blas::new(&queue)?;
    let product = |scale, matrix: &Buffer<f32>, x: View<f32>| -> Result<Buffer<f32>> {
        let outputs = matrix.len() / x.len();
        let mut y = gpu.zeros(outputs)?;
        blas.gemv(scale, blas::Matrix::row_major(matrix, outputs, x.len()), x, 0.0, &mut y)?;
        Ok(y)
    };
    let appended = |cached: &[f32], new: View<f32>| -> Result<Buffer<f32>> {
        let mut all = gpu.zeros(CONTEXT * HEAD)?;
        queue.copy(cached, all.slice_mut(..cached.len())?)?;
        queue.copy(new, all.slice_mut(cached.len()..)?)?;
        Ok(all)
    };

    let new = product(1.0, &gpu.upload(&shard.query_key_value)?, gpu.upload(x)?.view())?;
    let keys = appended(&shard.cached_keys, new.slice(HEAD..2 * HEAD)?)?;
    let values = appended(&shard.cached_values, new.slice(2 * HEAD..)?)?;
    let scores = product((HEAD as f32).sqrt().recip(), &keys, new.slice(..HEAD)?)?;
    let mut shares = gpu.zeros(CONTEXT)?;
    lower::launch(&queue, 1, &scores, &mut shares)?;

    let mut on_npu = npu.zeros(CONTEXT)?;
    shares.view().copy_to(&mut on_npu)?;
    exponential::launch(&npu.queue(), CONTEXT, &mut on_npu)?;
    on_npu.view().copy_to(&mut shares)?;

    let mut mixed = gpu.zeros(HEAD)?;
    mix::launch(&queue, HEAD, &shares, &values, &mut mixed)?;
    Ok(product(1.0, &gpu.upload(&shard.project)?, mixed.view())?.to_vec()?)
}

fn feed_forward(device: &Device, shard: &Shard, x: &[f16]) -> Result<Vec<f16>> {
    let pim = Pim::new(device)?;
    let product = |matrix: &[f32], x: &Buffer<f16>| -> Result<Buffer<f16>> {
        let outputs = matrix.len() / x.len();
        let halves = Vec::from_iter(matrix.iter().copied().map(f16::from_f32));
        let weights = pim.convert_weights(pim::Matrix::output_major(&halves, outputs, x.len()))?;
        let mut y = device.zeros(outputs)?;
        pim.gemv(&weights, x, &mut y)?;
        Ok(y)
    };

    let x = device.upload(x)?;
    let openings = product(&shard.gate, &x)?;
    let units = product(&shard.up, &x)?;
    let mut hidden = device.zeros(HIDDEN)?;
    gate::launch(&device.queue(), HIDDEN, &openings, &units, &mut hidden)?;
    Ok(product(&shard.down, &hidden)?.to_vec()?)
}

fn decode(
    devices: &Devices,
    world: &Communicator,
    shard: &Shard,
    mut x: Vec<f32>,
) -> Result<Vec<f32>> {
    let queue = devices.cpu.queue();

    let mut input = vec![0.0; WIDTH];
    normalise::launch::<f32>(&queue, 1, &x, &mut input)?;
    let mut change = attend(devices, shard, &input)?;
    world.allreduce_in_place(&mut change, Reduction::Sum)?;
    accumulate::launch::<f32>(&queue, WIDTH, &change, &mut x)?;

    let mut input = vec![f16::ZERO; WIDTH];
    normalise::launch::<f16>(&queue, 1, &x, &mut input)?;
    let mut change = feed_forward(&devices.pim, shard, &input)?;
    world.allreduce_in_place(&mut change, Reduction::Sum)?;
    accumulate::launch::<f16>(&queue, WIDTH, &change, &mut x)?;
    Ok(x)
}

/// The same step in plain loops.
fn reference(shards: &[Shard], mut x: Vec<f32>) -> Vec<f32> {
    let normalised = |x: &[f32]| -> Vec<f32> {
        let length = (x.iter().map(|x| x * x).sum::<f32>() / x.len() as f32).sqrt();
        x.iter().map(|x| x / length).collect()
    };
    let product = |matrix: &[f32], x: &[f32]| -> Vec<f32> {
        matrix.chunks(x.len()).map(|row| row.iter().zip(x).map(|(a, b)| a * b).sum()).collect()
    };
    let add = |sum: &mut [f32], scale: f32, term: &[f32]| {
        sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += scale * term);
    };
    let input = normalised(&x);
    for shard in shards {
        let new = product(&shard.query_key_value, &input);
        let scores = product(&[&shard.cached_keys, &new[HEAD..2 * HEAD]].concat(), &new[..HEAD]);
        let shares: Vec<_> = scores.iter().map(|it| (it / (HEAD as f32).sqrt()).exp()).collect();
        let values = shard.cached_values.chunks(HEAD).chain([&new[2 * HEAD..]]);
        let mut mixed = [0.0; HEAD];
        shares.iter().zip(values).for_each(|(&share, value)| add(&mut mixed, share, value));
        add(&mut x, shares.iter().sum::<f32>().recip(), &product(&shard.project, &mixed));
    }
    let input = normalised(&x);
    for shard in shards {
        let pairs = product(&shard.gate, &input).into_iter().zip(product(&shard.up, &input));
        let hidden: Vec<_> = pairs.map(|(opening, unit)| opening.max(0.0) * unit).collect();
        add(&mut x, 1.0, &product(&shard.down, &hidden));
    }
    x
}

fn main() -> Result<()> {
    let devices = &Devices::open()?;
    let Devices { cpu, gpu, npu, pim } = devices;
    println!("state: {cpu}\nattention: {gpu}\nexponentials: {npu}\nfeed-forward: {pim}");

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
            ranks.push(scope.spawn(move || decode(devices, &world, shard, token)));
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
