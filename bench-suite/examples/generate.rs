//! Continues a text with a real Llama, through the kernels that `xpu bench kernels decode` times.
//!
//! `generate FOLDER TEXT [TOKENS] [BITS]` reads `config.json`, `tokenizer.json` and `model.safetensors`
//! from the folder, and always takes the likeliest token. `XPU_DEVICE` chooses the device.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tokenizers::Tokenizer;
use xpu::bf16;
use xpu_bench::kernels::examples::decode::{Config, HEAD, Model};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "usage: generate FOLDER TEXT [TOKENS] [16|4]";

/// What `config.json` says.
#[derive(Deserialize)]
struct Described {
    model_type: String,
    hidden_act: String,
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: f32,
    rope_scaling: Option<serde_json::Value>,
    tie_word_embeddings: bool,
    eos_token_id: u32,
}

impl Described {
    fn config(&self, capacity: usize) -> Result<Config> {
        if self.model_type != "llama" || self.hidden_act != "silu" || self.rope_scaling.is_some() {
            return Err("the model must be a `llama`, with `silu` and no `rope_scaling`".into());
        }
        let limit = self.max_position_embeddings;
        if capacity > limit {
            return Err(format!("{capacity} tokens are more than the model's {limit}").into());
        }
        Ok(Config {
            layers: self.num_hidden_layers,
            width: self.hidden_size,
            inner: self.intermediate_size,
            heads: self.num_attention_heads,
            key_heads: self.num_key_value_heads,
            vocabulary: self.vocab_size,
            capacity,
            epsilon: self.rms_norm_eps,
            frequencies: std::array::from_fn(|i| {
                self.rope_theta.powf(2.0 * i as f32 / HEAD as f32).recip()
            }),
        })
    }
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()).into())
}

fn load<const BITS: u32>(
    folder: &Path,
    described: &Described,
    capacity: usize,
) -> Result<Model<BITS>> {
    let config = described.config(capacity)?;
    let bytes = read(folder, "model.safetensors")?;
    let file = SafeTensors::deserialize(&bytes)?;
    if file.names().iter().any(|name| name.ends_with(".bias")) {
        return Err("the model has biases, which these kernels do not add".into());
    }
    let tensor = |name: &str, shape: &[usize]| {
        let is_tied = name == "lm_head.weight" && described.tie_word_embeddings;
        let found = file.tensor(if is_tied { "model.embed_tokens.weight" } else { name });
        let found = found.map_err(|error| xpu::Error::Invalid(error.to_string()))?;
        if found.dtype() != Dtype::BF16 || found.shape() != shape {
            let (dtype, actual) = (found.dtype(), found.shape());
            return Err(xpu::Error::Invalid(format!(
                "{name} is {dtype:?} {actual:?}, but a model in BF16 with heads of {HEAD} has {shape:?}"
            )));
        }
        let mut values = vec![bf16::ZERO; shape.iter().product()];
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(found.data());
        Ok(values)
    };
    Ok(Model::new(&xpu::default_device()?, config, &tensor)?)
}

fn generate<const BITS: u32>(folder: &Path, text: &str, wanted: usize) -> Result<()> {
    let described: Described = serde_json::from_slice(&read(folder, "config.json")?)
        .map_err(|error| format!("config.json: {error}"))?;
    let tokenizer = Tokenizer::from_bytes(read(folder, "tokenizer.json")?)?;
    let mut tokens = tokenizer.encode(text, true)?.get_ids().to_vec();
    let given = tokens.len();
    let Some((_, earlier)) = tokens.split_last() else { return Err("the text is empty".into()) };
    let mut model = load::<BITS>(folder, &described, given.saturating_add(wanted))?;
    for (position, &token) in (0..).zip(earlier) {
        model.step(token, position)?;
    }
    model.likeliest()?;

    let start = Instant::now();
    for position in given - 1..given - 1 + wanted {
        model.step(tokens[position], position as u32)?;
        tokens.push(model.likeliest()?);
        if tokens[position + 1] == described.eos_token_id {
            break;
        }
    }
    let made = &tokens[given..];
    let rate = made.len() as f64 / start.elapsed().as_secs_f64();
    writeln!(std::io::stdout(), "{}", tokenizer.decode(made, true)?)?;
    eprintln!("{} tokens, {rate:.0} a second: {made:?}", made.len());
    Ok(())
}

fn run(arguments: &[String]) -> Result<()> {
    let [folder, text, options @ ..] = arguments else { return Err(USAGE.into()) };
    let wanted = options.first().map_or(Ok(64), |it| it.parse()).map_err(|_| USAGE)?;
    match options.get(1..).unwrap_or_default() {
        [] => generate::<16>(folder.as_ref(), text, wanted),
        [bits] if bits == "16" => generate::<16>(folder.as_ref(), text, wanted),
        [bits] if bits == "4" => generate::<4>(folder.as_ref(), text, wanted),
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args().skip(1))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
