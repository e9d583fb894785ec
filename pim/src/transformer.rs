//! Which layers of a transformer's decode step gain from PIM.

use serde::Serialize;
use serde_json::Value;

use crate::driver::Residence;
use crate::operation::WeightShape;
use crate::profile::Profile;
use crate::{Error, Estimator, Operation, Report, Result};

/// The sizes of a decoder, from a Hugging Face `config.json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transformer {
    hidden: usize,
    blocks: usize,
    heads: usize,
    key_heads: usize,
    head_size: usize,
    vocabulary: usize,
    window: Option<usize>,
    intermediate: usize,
    is_gated: bool,
    /// How many experts there are, and how many of them a token uses.
    experts: Option<(usize, usize)>,
    /// The width of the expert that every token uses.
    shared_expert: Option<usize>,
}

/// One kind of matrix product in a decode step.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Layer {
    /// Its role, as in `mlp.down`.
    pub name: &'static str,
    /// How often a step runs it.
    pub count: u64,
    /// Whether PIM beats the host, with weights in place and partial sums read back.
    pub gains: bool,
    /// The cost of one run, with its weights in place.
    #[serde(flatten)]
    pub report: Report,
}

/// The matrix products that make one token for each sequence.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DecodeStep {
    /// The decoder blocks, which share all layers but the last.
    pub blocks: u64,
    /// The layers.
    pub layers: Vec<Layer>,
    /// Cycles with every layer on PIM, partial sums read back.
    pub pim_cycles: u64,
    /// Cycles with every layer on the host.
    pub host_cycles: u64,
    /// Cycles with each layer where it is faster.
    pub best_cycles: u64,
}

impl DecodeStep {
    /// Every run of every layer on PIM, in order, with the layers as modules.
    pub fn profile(&self) -> Result<Profile> {
        let (needed, limit) = (self.layers.iter().map(|layer| layer.count).sum(), 1_000_000);
        if needed > limit {
            let what = "a profile of the decode step".to_owned();
            return Err(Error::TooLarge { what, needed, unit: "calls", limit });
        }
        let mut profile = Profile::default();
        if let Some((head, block)) = self.layers.split_last() {
            for layer in (0..self.blocks).flat_map(|_| block) {
                (0..layer.count / self.blocks)
                    .for_each(|_| profile.push(layer.name, layer.report, 0.0));
            }
            profile.push(head.name, head.report, 0.0);
        }
        Ok(profile)
    }
}

/// Keys of architectures that would be misread as a plain decoder.
const NOT_MODELLED: [(&str, &str); 7] = [
    ("kv_lora_rank", "latent attention"),
    ("is_encoder_decoder", "an encoder"),
    ("n_routed_experts", "a mix of dense and expert blocks"),
    ("interleave_moe_layer_step", "a mix of dense and expert blocks"),
    ("mamba_d_state", "state-space blocks"),
    ("linear_num_key_heads", "linear attention"),
    ("ffn_config", "nested block settings"),
];

/// Larger sizes are mistakes, and products of two of these fit any `u64`.
const LARGEST: u64 = 1 << 24;

/// The value of the first of `keys` that is set. Families name one size differently.
fn optional(config: &Value, keys: &[&str]) -> Result<Option<usize>> {
    let Some(key) = keys.iter().find(|&&key| !config[key].is_null()) else { return Ok(None) };
    let size = config[key].as_u64().filter(|size| (1..=LARGEST).contains(size));
    let wrong = || Error::key(*key, format!("must be a whole number from 1 to {LARGEST}"));
    Ok(Some(size.ok_or_else(wrong)? as usize))
}

fn required(config: &Value, keys: &[&str]) -> Result<usize> {
    optional(config, keys)?.ok_or_else(|| Error::key(keys[0], "is missing from the model's config"))
}

impl Transformer {
    /// Reads the text of a `config.json`.
    pub fn from_json(text: &str) -> Result<Self> {
        let whole: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::Syntax(format!("not JSON: {error}")))?;
        let config = whole.get("text_config").unwrap_or(&whole);
        for (key, what) in NOT_MODELLED {
            if !matches!(config[key], Value::Null | Value::Bool(false)) {
                let remedy = "which is not modelled; estimate its matrices one by one";
                return Err(Error::key(key, format!("means {what}, {remedy}")));
            }
        }
        let hidden = required(config, &["hidden_size", "n_embd", "n_embed", "d_model"])?;
        let heads = required(config, &["num_attention_heads", "n_head", "n_heads"])?;
        let shares_keys =
            config["multi_query"] == true && config["new_decoder_architecture"] != true;
        let key_heads = match optional(config, &["num_key_value_heads", "num_kv_heads"])? {
            _ if shares_keys => 1,
            key_heads => key_heads.unwrap_or(heads),
        };
        if heads % key_heads != 0 {
            let problem = format!("is {key_heads}, which does not divide the {heads} heads");
            return Err(Error::key("num_key_value_heads", problem));
        }
        let text_of = |key: &str| config[key].as_str().unwrap_or_default().to_lowercase();
        let activation = text_of("hidden_act") + &text_of("activation_function");
        let family = text_of("model_type");
        let experts = optional(config, &["num_local_experts", "num_experts"])?
            .map(|experts| Ok::<_, Error>((experts, required(config, &["num_experts_per_tok"])?)));
        let widths =
            ["moe_intermediate_size", "intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"];
        // Models that mix windowed and full attention are taken at their longest.
        let has_window = matches!(&*family, "mistral" | "mixtral" | "phi3" | "starcoder2");
        Ok(Self {
            hidden,
            blocks: required(config, &["num_hidden_layers", "n_layer", "n_layers"])?,
            heads,
            key_heads,
            head_size: optional(config, &["head_dim"])?.unwrap_or(hidden.div_ceil(heads)),
            vocabulary: required(config, &["vocab_size"])?,
            window: if has_window { optional(config, &["sliding_window"])? } else { None },
            intermediate: optional(config, &widths)?.unwrap_or(4 * hidden),
            is_gated: ["silu", "swish", "glu"].iter().any(|name| activation.contains(name))
                || ["llama", "gemma"].iter().any(|name| family.starts_with(name)),
            experts: experts.transpose()?,
            shared_expert: optional(config, &["shared_expert_intermediate_size"])?,
        })
    }

    /// Estimates a step of `batch` sequences that each have `context` tokens cached.
    ///
    /// Products that share an input are fused: Q, K and V, and the gate with the up projection.
    pub fn decode_step(
        &self,
        estimator: &Estimator,
        batch: usize,
        context: usize,
    ) -> Result<DecodeStep> {
        let Self { hidden, heads, key_heads, head_size, .. } = *self;
        let context = self.window.map_or(context, |window| window.min(context));
        let cached = |outputs, inputs| {
            let weights =
                WeightShape { matrices: key_heads.saturating_mul(batch), outputs, inputs };
            Operation::Gemv { weights, batch: heads / key_heads }
        };
        let projected = (heads + 2 * key_heads).saturating_mul(head_size);
        let mut products = vec![
            ("attention.qkv", 1, Operation::gemv(projected, hidden, batch)),
            ("attention.scores", 1, cached(context, head_size)),
            ("attention.values", 1, cached(head_size, context)),
            (
                "attention.output",
                1,
                Operation::gemv(hidden, heads.saturating_mul(head_size), batch),
            ),
        ];
        let feed_forward = |[up, down]: [&'static str; 2], width: usize, count, batch| {
            let outputs = width * (1 + usize::from(self.is_gated));
            let up = (up, count, Operation::gemv(outputs, hidden, batch));
            [up, (down, count, Operation::gemv(hidden, width, batch))]
        };
        if let Some((experts, chosen)) = self.experts {
            // Tokens are taken to spread evenly over the experts.
            let visits = chosen.saturating_mul(batch);
            let used = visits.clamp(1, experts);
            products.push(("experts.router", 1, Operation::gemv(experts, hidden, batch)));
            let names = ["experts.up", "experts.down"];
            products.extend(feed_forward(names, self.intermediate, used, visits.div_ceil(used)));
        }
        let dense =
            if self.experts.is_some() { self.shared_expert } else { Some(self.intermediate) };
        if let Some(width) = dense {
            products.extend(feed_forward(["mlp.up", "mlp.down"], width, 1, batch));
        }
        let counted = products
            .into_iter()
            .map(|(name, count, it)| (name, count as u64 * self.blocks as u64, it));
        let head = ("lm_head", 1, Operation::gemv(self.vocabulary, hidden, batch));
        let mut layers = Vec::new();
        for (name, count, operation) in counted.chain([head]) {
            let report = estimator.predict(operation, Residence { operands: 1, result: false })?;
            layers.push(Layer { name, count, gains: report.pim_wins(), report });
        }
        let total = |cycles: fn(&Report) -> u64| {
            let each = layers.iter().map(|layer| layer.count.saturating_mul(cycles(&layer.report)));
            each.fold(0, u64::saturating_add)
        };
        Ok(DecodeStep {
            blocks: self.blocks as u64,
            pim_cycles: total(Report::steady_cycles),
            host_cycles: total(|report| report.host_cycles),
            best_cycles: total(|report| report.steady_cycles().min(report.host_cycles)),
            layers,
        })
    }
}
