//! The keys of a Hugging Face `config.json`, and which of them have been taken into account.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::Value;

use crate::{Error, Result};

/// Larger sizes are mistakes, and products of two of these fit any `u64`.
const LARGEST: u64 = 1 << 24;

/// Words in the names of keys, with what they stand for. New families coin new keys, so these are
/// matched as words of a name and not as whole names.
type Meanings = [(&'static [&'static str], &'static str)];

/// What is not modelled under any name.
pub(super) const FOREIGN: &Meanings = &[
    (&["lora_rank", "qk_rope_head_dim", "index_topk"], "latent or sparse attention"),
    (&["mamba", "ssm", "conv", "hybrid", "lru", "linear_num", "state_size"], "recurrent blocks"),
    (&["encoder", "cross_attention", "type_vocab_size"], "an encoder"),
    (&["block_configs", "block_types", "layers_block_type", "per_layer"], "blocks that differ"),
    (&["attn_config", "ffn_config", "llm_config", "language_config"], "nested block settings"),
    (&["kv_shared", "cla", "cycles", "num_loops", "ut_steps"], "blocks that share their work"),
];

/// What is modelled under the names that are read, and no others.
pub(super) const UNREAD: &Meanings = &[
    (&["expert", "experts", "moe"], "a kind of expert"),
    (&["window", "chunk_size", "swa", "attention_layers", "attn_type_list"], "local attention"),
    (&["head_dim", "dim_head", "head_size"], "another shape of head"),
];

/// Words that mark such a key as a matter of training, scaling or speed, which changes no shape.
const HARMLESS: [&str; 17] = [
    "loss",
    "coef",
    "dropout",
    "scale",
    "scaling",
    "scaler",
    "bias",
    "norm",
    "normalize",
    "theta",
    "implementation",
    "jitter",
    "capacity",
    "feed_forward",
    "selection",
    "fp32",
    "activation",
];

fn has_word(key: &str, word: &str) -> bool {
    format!("_{key}_").contains(&format!("_{word}_"))
}

/// The error for a `key` that means `what`.
pub(super) fn not_modelled(key: &str, what: &str) -> Error {
    let remedy = "give its matrices to `estimate gemv` one by one";
    Error::key(key, format!("means {what}, which is not modelled; {remedy}"))
}

/// A decoder's settings, which remember the keys that were asked for.
pub(super) struct Keys<'a> {
    config: &'a Value,
    read: RefCell<HashSet<&'static str>>,
}

impl<'a> Keys<'a> {
    pub(super) fn new(config: &'a Value) -> Self {
        Self { config, read: RefCell::default() }
    }

    pub(super) fn get(&self, key: &'static str) -> &'a Value {
        self.read.borrow_mut().insert(key);
        &self.config[key]
    }

    pub(super) fn text(&self, key: &'static str) -> String {
        self.get(key).as_str().unwrap_or_default().trim().to_lowercase()
    }

    /// The number under any of `names`, which families give to one thing, if it is at least `least`.
    fn number(&self, names: &[&'static str], least: u64) -> Result<Option<usize>> {
        let mut found: Option<(&str, u64)> = None;
        for &key in names.iter().filter(|key| !self.get(key).is_null()) {
            let number = self.get(key).as_u64().filter(|it| (least..=LARGEST).contains(it));
            let Some(number) = number else {
                let problem = format!("must be one whole number from {least} to {LARGEST}");
                return Err(Error::key(key, problem));
            };
            if let Some((other, value)) = found.filter(|found| found.1 != number) {
                return Err(Error::key(key, format!("is {number}, but `{other}` is {value}")));
            }
            found = Some((key, number));
        }
        Ok(found.map(|found| found.1 as usize))
    }

    pub(super) fn size(&self, names: &[&'static str]) -> Result<Option<usize>> {
        self.number(names, 1)
    }

    /// A number that may be zero.
    pub(super) fn count(&self, names: &[&'static str]) -> Result<Option<usize>> {
        self.number(names, 0)
    }

    pub(super) fn required(&self, names: &[&'static str]) -> Result<usize> {
        self.size(names)?.ok_or_else(|| Error::key(names[0], "is missing from the model's config"))
    }

    /// The entries of a list with one for each of the `blocks`.
    pub(super) fn list(&self, key: &'static str, blocks: usize) -> Result<Option<&'a [Value]>> {
        match self.get(key) {
            Value::Null => Ok(None),
            Value::Array(entries) if entries.len() == blocks => Ok(Some(entries)),
            _ => Err(Error::key(key, format!("must list each of the {blocks} blocks"))),
        }
    }

    /// Fails if a key with one of the `meanings` is set and has not been asked for.
    pub(super) fn refuse(&self, meanings: &Meanings) -> Result<()> {
        let read = self.read.borrow();
        for (key, value) in self.config.as_object().into_iter().flatten() {
            let is_off = match value {
                Value::Null | Value::Bool(false) => true,
                Value::Array(entries) => entries.is_empty(),
                other => other == 0,
            };
            if is_off || read.contains(&**key) || HARMLESS.iter().any(|word| has_word(key, word)) {
                continue;
            }
            for (words, what) in meanings {
                if words.iter().any(|word| has_word(key, word)) {
                    return Err(not_modelled(key, what));
                }
            }
        }
        Ok(())
    }
}
