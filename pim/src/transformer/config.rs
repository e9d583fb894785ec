//! A decoder's sizes, from its Hugging Face `config.json`.

use serde_json::Value;

use super::keys::{FOREIGN, Keys, UNREAD, not_modelled};
use super::{Block, Experts, Transformer};
use crate::{Error, Result};

/// Far more than any model has.
const MOST_BLOCKS: usize = 10_000;

/// Families whose feed-forward layers are gated though their activation does not say so.
const GATED: [&str; 5] = ["bitnet", "llama", "gemma", "vaultgemma", "gpt_oss"];

/// Families whose `sliding_window` holds in every block.
const ALWAYS_WINDOWED: [&str; 8] =
    ["mistral", "ministral", "ministral3", "mixtral", "phi3", "phimoe", "qwen3_moe", "starcoder2"];

/// Families that no key tells from a plain decoder, with what they are instead.
const OTHER_FAMILIES: [(&[&str], &str); 4] = [
    (&["bert", "electra", "mpnet", "xlnet"], "an encoder"),
    (&["rwkv", "xlstm"], "recurrent blocks"),
    (&["afmoe", "beam", "minicpm5_moe"], "blocks with further gates or projections"),
    (&["jetmoe"], "experts in attention"),
];

impl Transformer {
    /// Reads the text of a `config.json`.
    ///
    /// # Errors
    ///
    /// If a size is missing, or a key describes something that is not modelled.
    pub fn from_json(text: &str) -> Result<Self> {
        let whole: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::Syntax(format!("not JSON: {error}")))?;
        let keys = Keys::new(whole.get("text_config").unwrap_or(&whole));
        refuse_other_kinds(&whole, &keys)?;
        keys.refuse(FOREIGN)?;
        let model = Self::read(&keys)?;
        keys.refuse(UNREAD).map(|()| model)
    }

    fn read(keys: &Keys<'_>) -> Result<Self> {
        let hidden = keys.required(&["hidden_size", "n_embd", "n_embed", "d_model"])?;
        let heads = keys.required(&["num_attention_heads", "n_head", "n_heads"])?;
        let count = keys.required(&["num_hidden_layers", "n_layer", "n_layers", "num_layers"])?;
        if count > MOST_BLOCKS {
            return Err(Error::key("num_hidden_layers", format!("is over {MOST_BLOCKS}")));
        }
        let head_size = keys.size(&["head_dim", "kv_channels"])?.unwrap_or(hidden.div_ceil(heads));
        for (key, size) in
            [("v_head_dim", head_size), ("embedding_size", hidden), ("word_embed_proj_dim", hidden)]
        {
            if keys.size(&[key])?.is_some_and(|it| it != size) {
                return Err(not_modelled(key, "another shape of projection"));
            }
        }
        let widths = ["intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size", "dff"];
        let intermediate = keys.size(&widths)?.unwrap_or(4 * hidden);
        let experts = experts(keys, intermediate)?;
        let sparse = if experts.is_some() { sparse(keys, count)? } else { vec![false; count] };
        let blocks = windows(keys, count)?.into_iter().zip(sparse);
        Ok(Self {
            hidden,
            blocks: blocks.map(|(window, has_experts)| Block { window, has_experts }).collect(),
            heads,
            key_heads: key_heads(keys, heads)?,
            head_size,
            vocabulary: keys.required(&["vocab_size"])?,
            intermediate,
            is_gated: is_gated(keys)?,
            experts,
        })
    }
}

fn refuse_other_kinds(whole: &Value, keys: &Keys<'_>) -> Result<()> {
    if whole["is_encoder_decoder"] == true {
        return Err(not_modelled("is_encoder_decoder", "an encoder"));
    }
    let family = keys.text("model_type");
    for (names, what) in OTHER_FAMILIES {
        if names.iter().any(|name| family.contains(name)) {
            return Err(not_modelled("model_type", &format!("{what} ({family})")));
        }
    }
    let class = whole["architectures"][0].as_str().unwrap_or_default();
    if ["MaskedLM", "Classification", "QuestionAnswering"].iter().any(|it| class.ends_with(it)) {
        return Err(not_modelled(
            "architectures",
            &format!("a model that makes no tokens ({class})"),
        ));
    }
    Ok(())
}

fn key_heads(keys: &Keys<'_>, heads: usize) -> Result<usize> {
    if keys.get("multi_query") == true && keys.get("new_decoder_architecture") != true {
        return Ok(1);
    }
    let names = ["num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num"];
    let key_heads = keys.size(&names)?.unwrap_or(heads);
    if !heads.is_multiple_of(key_heads) {
        let problem = format!("is {key_heads}, which does not divide the {heads} heads");
        return Err(Error::key(names[0], problem));
    }
    Ok(key_heads)
}

fn is_gated(keys: &Keys<'_>) -> Result<bool> {
    let family = keys.text("model_type");
    if GATED.iter().any(|name| family.starts_with(name)) {
        return Ok(true);
    }
    let names = ["hidden_act", "hidden_activation", "activation_function", "activation"];
    let activation: String = names.into_iter().map(|key| keys.text(key)).collect();
    // Families that give the width another name are older than gates.
    if activation.is_empty() && !keys.get("intermediate_size").is_null() {
        let problem =
            "is missing; give \"silu\" if the feed-forward layers are gated, else \"gelu\"";
        return Err(Error::key(names[0], problem));
    }
    Ok(["silu", "swish", "glu"].iter().any(|name| activation.contains(name)))
}

fn experts(keys: &Keys<'_>, intermediate: usize) -> Result<Option<Experts>> {
    let names = ["num_local_experts", "num_experts", "moe_num_experts", "n_routed_experts"];
    let Some(count) = keys.count(&names)?.filter(|&count| count > 0) else { return Ok(None) };
    let chosen = keys.required(&["num_experts_per_tok", "experts_per_token", "moe_k"])?;
    if chosen > count {
        return Err(Error::key("num_experts_per_tok", format!("is more than the {count} experts")));
    }
    let width = keys.size(&["moe_intermediate_size"])?.unwrap_or(intermediate);
    let shared = ["n_shared_experts", "num_shared_experts", "moe_num_shared_experts"];
    let shared = keys.count(&shared)?.map_or(0, |count| count.saturating_mul(width));
    let shared_width =
        keys.count(&["shared_expert_intermediate_size", "shared_intermediate_size"])?;
    Ok(Some(Experts { count, chosen, width, shared_width: shared_width.unwrap_or(shared) }))
}

/// Whether each block has experts.
fn sparse(keys: &Keys<'_>, blocks: usize) -> Result<Vec<bool>> {
    let first = ["first_k_dense_replace", "moe_layer_start_index", "num_dense_layers"];
    let first = keys.count(&first)?.unwrap_or(0);
    let last = keys.get("moe_layer_end_index").as_u64().unwrap_or(u64::MAX);
    let step = keys.size(&["decoder_sparse_step", "moe_layer_interval"])?.unwrap_or(1);
    if keys.size(&["moe_layer_freq"])?.is_some_and(|it| it > 1) {
        return Err(not_modelled("moe_layer_freq", "blocks that differ"));
    }
    if let Some(kinds) = keys.list("mlp_layer_types", blocks)? {
        let is_sparse = |kind: &Value| match kind.as_str() {
            Some("sparse") => Ok(true),
            Some("dense") => Ok(false),
            _ => Err(not_modelled("mlp_layer_types", &format!("blocks of the kind {kind}"))),
        };
        return kinds.iter().map(is_sparse).collect();
    }
    let dense = keys.get("mlp_only_layers").as_array().map_or(&[][..], Vec::as_slice);
    let is_sparse = |index: usize| {
        (first as u64..=last).contains(&(index as u64))
            && (index + 1).is_multiple_of(step)
            && !dense.iter().any(|it| it == index)
    };
    Ok((0..blocks).map(is_sparse).collect())
}

/// The most tokens that each block attends to.
fn windows(keys: &Keys<'_>, blocks: usize) -> Result<Vec<Option<usize>>> {
    let is_used = keys.get("use_sliding_window") != false;
    let window = keys.count(&["sliding_window"])?.filter(|&size| size > 0 && is_used);
    let first_windowed = keys.count(&["max_window_layers"])?;
    let period = keys.get("sliding_window_pattern").as_u64();
    let period = period.or(keys.get("_sliding_window_pattern").as_u64());
    if let Some(kinds) = keys.list("layer_types", blocks)? {
        let of_kind = |kind: &Value| match kind.as_str() {
            Some("full_attention" | "attention") => Ok(None),
            Some("sliding_attention") => keys.required(&["sliding_window"]).map(Some),
            _ => Err(not_modelled("layer_types", &format!("blocks of the kind {kind}"))),
        };
        return kinds.iter().map(of_kind).collect();
    }
    let longest = keys.count(&["max_position_embeddings"])?.unwrap_or(usize::MAX);
    let Some(window) = window else { return Ok(vec![None; blocks]) };
    // Older configurations leave the pattern to the family. The last block of a period is full.
    let (first, period) = match &*keys.text("model_type") {
        family if ALWAYS_WINDOWED.contains(&family) => (0, None),
        "qwen2" | "qwen3" => (first_windowed.unwrap_or(0), None),
        "gemma2" | "gpt_oss" => (0, Some(2)),
        "gemma3_text" => (0, period.or(Some(6))),
        "cohere2" | "olmo3" => (0, period.or(Some(4))),
        _ if period.is_some() => (0, period),
        _ if window >= longest => (0, None),
        _ => {
            let problem = "does not say in which blocks it holds; add `layer_types`, with \
                           \"sliding_attention\" or \"full_attention\" for each";
            return Err(Error::key("sliding_window", problem));
        }
    };
    let is_full =
        |index| index < first || period.is_some_and(|it| (index as u64 + 1).is_multiple_of(it));
    Ok((0..blocks).map(|index| (!is_full(index)).then_some(window)).collect())
}
