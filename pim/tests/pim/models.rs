//! Decode steps from models' configurations. The counts of parameters are those of the matrices that
//! Hugging Face's `transformers` makes from the same settings.

use xpu_pim::transformer::{DecodeStep, Transformer};
use xpu_pim::{Config, Estimator};

use crate::assert_refused;

pub(crate) const MODEL: &str = r#"{"model_type": "llama", "hidden_act": "silu", "hidden_size": 4096, "vocab_size": 8192,
    "intermediate_size": 6144, "num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": 3}"#;

#[test]
fn a_decode_step_has_the_model_s_shapes() {
    let estimator = Estimator::new(Config::default()).unwrap();
    let step =
        |text: &str, batch| Transformer::from_json(text)?.decode_step(&estimator, batch, 500);
    let layers = |text: &str, batch| -> Vec<_> {
        let layers = step(text, batch).unwrap().layers.into_iter();
        layers.map(|it| format!("{} {} {}", it.count, it.report.operation, it.gains)).collect()
    };
    let expected = [
        "3 gemv 6144x4096 true",
        "3 gemm 8 of 500x128, batch 4 false",
        "3 gemm 8 of 128x500, batch 4 false",
        "3 gemv 4096x4096 true",
        "3 gemv 12288x4096 true",
        "3 gemv 4096x6144 true",
        "1 gemv 8192x4096 true",
    ];
    assert_eq!(layers(MODEL, 1), expected);
    assert!(layers(MODEL, 8).iter().all(|layer| layer.ends_with("false")));
    let gpt = r#"{"n_embd": 768, "n_head": 12, "n_layer": 2, "n_inner": null, "vocab_size": 99}"#;
    assert_eq!(layers(gpt, 1)[4], "2 gemv 3072x768 true");
    let mixture = MODEL.replace('{', r#"{"num_local_experts": 8, "num_experts_per_tok": 2,"#);
    assert_eq!(layers(&mixture, 1)[5], "6 gemv 12288x4096 true");
    assert_refused(step("{}", 1), "`hidden_size` is missing");
    assert_refused(step(&MODEL.replace("32", "0"), 1), "`num_attention_heads` must be");
}

fn step(text: &str) -> xpu_pim::Result<DecodeStep> {
    Transformer::from_json(text)?.decode_step(&Estimator::new(Config::default())?, 1, 2000)
}

/// `MODEL` with further keys, which replace its own.
fn with(keys: &str) -> xpu_pim::Result<DecodeStep> {
    step(&MODEL.replace('}', &format!(", {keys}}}")))
}

#[track_caller]
fn assert_runs(step: &DecodeStep, expected: &[(&str, u64, &str)]) {
    for &(name, count, shape) in expected {
        let layer = step.layers.iter().find(|layer| layer.name == name);
        let found = layer.map(|it| (it.count, it.report.operation.to_string())).unwrap_or_default();
        assert_eq!(found, (count, shape.to_owned()), "{name}");
    }
    assert_eq!(step.profile().unwrap().cycles(), step.pim_cycles);
}

#[test]
fn only_windowed_blocks_attend_to_a_window() {
    let listed = r#""layer_types": ["sliding_attention", "full_attention", "sliding_attention"]"#;
    for pattern in [listed, r#""model_type": "gpt_oss""#, r#""sliding_window_pattern": 2"#] {
        let step = with(&format!(r#""sliding_window": 128, {pattern}"#)).unwrap();
        let window = ("window.scores", 2, "gemm 8 of 128x128, batch 4");
        assert_runs(&step, &[window, ("attention.scores", 1, "gemm 8 of 2000x128, batch 4")]);
    }
    let unused = with(r#""sliding_window": 128, "use_sliding_window": false"#).unwrap();
    assert_runs(&unused, &[("window.scores", 0, "")]);
    assert_refused(with(r#""sliding_window": 128"#), "add `layer_types`");
}

#[test]
fn routed_shared_and_dense_layers_are_each_counted() {
    let ernie = r#""moe_num_experts": 64, "moe_k": 6, "moe_intermediate_size": 1536,
        "moe_num_shared_experts": 2, "moe_layer_start_index": 1, "moe_layer_end_index": -1"#;
    let expected = [
        ("mlp.up", 1, "gemv 12288x4096"),
        ("experts.up", 12, "gemv 3072x4096"),
        ("shared.down", 2, "gemv 4096x3072"),
    ];
    assert_runs(&with(ernie).unwrap(), &expected);
    let coder = r#""num_experts": 160, "num_experts_per_tok": 8, "moe_intermediate_size": 2560,
        "shared_expert_intermediate_size": 0, "mlp_only_layers": [], "decoder_sparse_step": 1"#;
    let expected =
        [("experts.down", 24, "gemv 4096x2560"), ("shared.up", 0, ""), ("mlp.up", 0, "")];
    assert_runs(&with(coder).unwrap(), &expected);
}

#[test]
fn what_is_not_modelled_is_refused_by_its_key() {
    for keys in [
        r#""block_configs": [{"ffn": {"no_op": true}}]"#,
        r#""hybrid_override_pattern": "M*M""#,
        r#""layer_types": ["conv", "conv", "full_attention"]"#,
        r#""type_vocab_size": 2"#,
        r#""model_type": "modernbert""#,
        r#""architectures": ["NewForMaskedLM"]"#,
        r#""kv_lora_rank": 512"#,
        r#""attention_chunk_size": 8192"#,
        r#""zero_expert_num": 256"#,
        r#""v_head_dim": 64"#,
    ] {
        assert_refused(with(keys), &format!("`{}` means", keys.split('"').nth(1).unwrap()));
    }
}

#[test]
fn a_gate_is_not_guessed() {
    assert_refused(with(r#""model_type": "new", "hidden_act": null"#), "`hidden_act` is missing");
    let plain = with(r#""model_type": "new", "hidden_act": "gelu""#).unwrap();
    assert_runs(&plain, &[("mlp.up", 3, "gemv 6144x4096")]);
}

#[test]
fn a_step_says_whether_the_model_fits() {
    let gpt_oss = r#"{"model_type": "gpt_oss", "hidden_size": 2880, "intermediate_size": 2880,
        "num_hidden_layers": 36, "num_attention_heads": 64, "num_key_value_heads": 8, "head_dim": 64,
        "num_local_experts": 128, "num_experts_per_tok": 4, "sliding_window": 128, "vocab_size": 201088}"#;
    let large = step(gpt_oss).unwrap();
    assert_eq!(large.parameters, 116_209_704_960);
    assert!(!large.fits && large.needed_bytes > 2 * large.parameters);
    assert!(step(MODEL).unwrap().fits);
}
