//! `decode`: one token of a Llama with random weights. The check works the token out again in `f64`.

use std::hash::{DefaultHasher, Hash, Hasher};

use rayon::prelude::*;
use xpu::{Buffer, Device, Queue, bf16, primitives};

use super::count;
use super::examples::decode::{Config, HEAD, Model};
use crate::{Case, Precision, Record, Request, Result, Session, Workload, verify};

const TOKEN: u32 = 77;
/// The weights that share a scale in 4 bits.
const RUN: usize = 32;

pub fn decode(request: &Request, device: &Device, session: &mut Session) -> Result<()> {
    let width = request.size.pick([256, 2048, 2048]);
    let config = Config {
        layers: count(request, "layers", 1..=64, [2, 16, 16])?,
        width,
        inner: 4 * width,
        heads: width / HEAD,
        key_heads: width / HEAD / 4,
        vocabulary: count(request, "vocabulary", 128..=1 << 19, [1024, 128_256, 128_256])?,
        capacity: count(request, "context", 1..=1 << 17, [64, 512, 4096])?,
        epsilon: 1e-5,
        frequencies: std::array::from_fn(|i| 500_000f32.powf(-2.0 * i as f32 / HEAD as f32)),
    };
    match request.settings.choice("bits", &["16", "4"])? {
        Some("4") => measure::<4>(config, request, device, session),
        Some(_) => measure::<16>(config, request, device, session),
        None => {
            measure::<16>(config, request, device, session);
            measure::<4>(config, request, device, session);
        }
    }
    Ok(())
}

fn measure<const BITS: u32>(
    config: Config,
    request: &Request,
    device: &Device,
    session: &mut Session,
) {
    let Config { layers, width, inner, vocabulary, capacity, .. } = config;
    let keys = config.key_heads * HEAD;
    let weights = width * (layers * (2 * width + 2 * keys + 3 * inner) + vocabulary);
    let scales = if BITS == 4 { weights / RUN } else { 0 };
    let bytes = weights * BITS as usize / 8 + 2 * (scales + layers * capacity * 2 * keys);
    let mut case = Case::new("decode", device).param("bits", BITS as usize).param("layers", layers);
    case = case.param("width", width).param("vocabulary", vocabulary).param("context", capacity);
    case = case.precision(Precision::Bf16).bytes(bytes as f64);
    if request.against.is_some() {
        case = case.peer("sum", move || Reading::new(device, bytes));
    }
    session.measure(case, || Decoding::<BITS>::new(device, config));
}

/// Random numbers, the same for each call with a name. A matrix keeps its input's size. In 4 bits
/// its weights need no rounding: each run of them has -8 steps once, and otherwise -7 to 7.
fn tensor(name: &str, shape: &[usize], bits: u32) -> Vec<bf16> {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let is_weights = name.ends_with("proj.weight") || name == "lm_head.weight";
    let bound = if is_weights { (3.0 / shape[1] as f32).sqrt() } else { 2.0 };
    let mut values = vec![bf16::ZERO; shape.iter().product()];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(index, chunk)| {
        let mut random = fastrand::Rng::with_seed(hasher.finish() ^ (index as u64) << 32);
        if bits == 16 || !is_weights {
            return chunk.fill_with(|| bf16::from_f32((2.0 * random.f32() - 1.0) * bound));
        }
        let unit = (bound / 100.0).log2().round().exp2();
        for run in chunk.chunks_mut(RUN) {
            let step = unit * f32::from(random.i8(8..16)) * if random.bool() { 1.0 } else { -1.0 };
            run.fill_with(|| bf16::from_f32(step * f32::from(random.i8(-7..=7))));
            run[random.usize(..RUN)] = bf16::from_f32(-8.0 * step);
        }
    });
    values
}

/// A layer's keys and values. Those of the last position are the step's to replace.
fn past(config: &Config, layer: usize) -> [Vec<bf16>; 2] {
    let shape = [config.capacity, config.key_heads * HEAD];
    ["keys", "values"].map(|name| tensor(&format!("{name} {layer}"), &shape, 16))
}

struct Decoding<const BITS: u32> {
    config: Config,
    model: Model<BITS>,
}

impl<const BITS: u32> Decoding<BITS> {
    fn new(device: &Device, config: Config) -> Result<Self> {
        let mut model = Model::new(device, config, &|name, shape| Ok(tensor(name, shape, BITS)))?;
        for layer in 0..config.layers {
            let [keys, values] = past(&config, layer);
            model.restore_cache(layer, &keys, &values)?;
        }
        Ok(Self { config, model })
    }

    fn check(&self, logits: &[f32], likeliest: u32) -> Result<()> {
        // The logits are about 1. Nearly all the error comes from the few new keys and values that
        // `f32` and `f64` round to different `bf16`s.
        verify::close("logits", logits, &expected_logits(&self.config, BITS), 1e-3, 0.0)?;
        let greatest = logits.iter().copied().fold(f32::MIN, f32::max);
        let is_likeliest = logits.get(likeliest as usize) == Some(&greatest);
        verify::that(is_likeliest, || format!("token {likeliest} is not the likeliest"))
    }
}

impl<const BITS: u32> Workload for Decoding<BITS> {
    /// Another token's step replaces all that a run wrote.
    fn reset(&mut self) -> Result<()> {
        Ok(self.model.step(TOKEN + 1, self.config.capacity as u32 - 1)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok(self.model.step(TOKEN, self.config.capacity as u32 - 1)?)
    }

    fn verify(&mut self) -> Result<()> {
        self.check(&self.model.logits()?, self.model.likeliest()?)
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        let rate = record.median_seconds.map(|seconds| format!("{:.1} tokens/s", 1.0 / seconds));
        record.notes.extend(rate);
        Ok(())
    }
}

fn dot(a: &[bf16], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(a.to_f32()) * b).sum()
}

fn expected_logits(config: &Config, bits: u32) -> Vec<f64> {
    let &Config { width, inner, vocabulary, .. } = config;
    let times = |name: &str, rows: usize, x: &[f64]| -> Vec<f64> {
        let matrix = tensor(&format!("{name}.weight"), &[rows, x.len()], bits);
        matrix.par_chunks(x.len()).map(|row| dot(row, x)).collect()
    };
    let normalised = |name: &str, x: &[f64]| -> Vec<f64> {
        let mean = x.iter().map(|it| it * it).sum::<f64>() / width as f64;
        let root = (mean + f64::from(config.epsilon)).sqrt();
        let gains = tensor(&format!("{name}.weight"), &[width], bits);
        x.iter().zip(gains).map(|(it, gain)| it / root * gain.to_f64()).collect()
    };
    let add = |x: &mut [f64], y: Vec<f64>| x.iter_mut().zip(y).for_each(|(x, y)| *x += y);

    let table = tensor("model.embed_tokens.weight", &[vocabulary, width], bits);
    let mut hidden =
        Vec::from_iter(table[TOKEN as usize * width..][..width].iter().map(|it| it.to_f64()));
    drop(table);
    for layer in 0..config.layers {
        let named = |name: &str| format!("model.layers.{layer}.{name}");
        let x = normalised(&named("input_layernorm"), &hidden);
        let projected = [("q", config.heads), ("k", config.key_heads), ("v", config.key_heads)]
            .map(|(name, heads)| {
                times(&named(&format!("self_attn.{name}_proj")), heads * HEAD, &x)
            });
        let attended = attention(config, past(config, layer), projected);
        add(&mut hidden, times(&named("self_attn.o_proj"), width, &attended));

        let x = normalised(&named("post_attention_layernorm"), &hidden);
        let [gates, values] =
            ["mlp.gate_proj", "mlp.up_proj"].map(|name| times(&named(name), inner, &x));
        let gated =
            Vec::from_iter(gates.iter().zip(values).map(|(g, v)| g * v / (1.0 + (-g).exp())));
        add(&mut hidden, times(&named("mlp.down_proj"), width, &gated));
    }
    times("lm_head", vocabulary, &normalised("model.norm", &hidden))
}

fn attention(
    config: &Config,
    [mut keys, mut values]: [Vec<bf16>; 2],
    [mut q, mut k, v]: [Vec<f64>; 3],
) -> Vec<f64> {
    let (position, columns) = (config.capacity - 1, k.len());
    for head in q.chunks_mut(HEAD).chain(k.chunks_mut(HEAD)) {
        for (i, frequency) in config.frequencies.iter().enumerate() {
            // Llama's angles are products in `f32`.
            let (sin, cos) = f64::from(position as f32 * frequency).sin_cos();
            let (x, y) = (head[i], head[i + HEAD / 2]);
            (head[i], head[i + HEAD / 2]) = (x * cos - y * sin, y * cos + x * sin);
        }
    }
    keys.splice(position * columns.., k.into_iter().map(bf16::from_f64));
    values.splice(position * columns.., v.into_iter().map(bf16::from_f64));
    let of_head = |(head, query): (usize, &[f64])| {
        let first = head * config.key_heads / config.heads * HEAD;
        let mut sums = [0.0; HEAD];
        let mut total = 0.0;
        for (key, value) in keys.chunks(columns).zip(values.chunks(columns)) {
            let weight = (dot(&key[first..], query) / (HEAD as f64).sqrt()).exp();
            sums.iter_mut().zip(&value[first..]).for_each(|(sum, it)| *sum += weight * it.to_f64());
            total += weight;
        }
        sums.map(|sum| sum / total)
    };
    q.chunks(HEAD).enumerate().flat_map(of_head).collect()
}

/// The memory's speed: one sum over as many bytes as a token reads.
struct Reading {
    queue: Queue,
    words: Buffer<u32>,
    sum: Buffer<u32>,
}

impl Reading {
    const WORD: u32 = 0x9e37_79b9;

    fn new(device: &Device, bytes: usize) -> Result<Self> {
        let mut words = device.zeros(bytes / 4)?;
        device.queue().fill(&mut words, Self::WORD)?;
        Ok(Self { queue: device.queue(), words, sum: device.zeros(1)? })
    }
}

impl Workload for Reading {
    fn reset(&mut self) -> Result<()> {
        Ok(self.queue.fill(&mut self.sum, 0)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok(primitives::sum(&self.queue, &self.words, &mut self.sum)?)
    }

    fn verify(&mut self) -> Result<()> {
        verify::equal(
            "the sum",
            &self.sum.to_vec()?,
            &[Self::WORD.wrapping_mul(self.words.len() as u32)],
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn passes_and_a_wrong_logit_does_not<const BITS: u32>(device: &Device) -> Result<()> {
        let config = Config {
            layers: 2,
            width: 96,
            inner: 160,
            heads: 4,
            key_heads: 2,
            vocabulary: 88,
            capacity: 5,
            epsilon: 1e-5,
            frequencies: std::array::from_fn(|i| 0.8f32.powi(i as i32)),
        };
        let mut decoding = Decoding::<BITS>::new(device, config)?;
        decoding.reset()?;
        assert!(matches!(decoding.verify(), Err(Error::Mismatch(_))));
        decoding.run()?;
        decoding.verify()?;
        let (mut logits, likeliest) = (decoding.model.logits()?, decoding.model.likeliest()?);
        assert!(decoding.check(&logits, likeliest ^ 1).is_err());
        logits[likeliest as usize] += 0.003;
        assert!(decoding.check(&logits, likeliest).is_err());
        assert!(decoding.model.step(0, 5).is_err());
        Ok(())
    }

    #[test]
    fn a_token_passes_its_check_and_a_wrong_logit_does_not() -> Result<()> {
        for device in xpu::testing::devices() {
            passes_and_a_wrong_logit_does_not::<16>(device)?;
            passes_and_a_wrong_logit_does_not::<4>(device)?;
        }
        Ok(())
    }
}
