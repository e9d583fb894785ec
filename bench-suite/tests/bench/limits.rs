//! What bounds a result, its share of that, and a device's score.

use xpu_bench::results::{Bound, Comparison, Needs};
use xpu_bench::{Peak, Precision, Record, Results};

fn peak() -> Peak {
    Peak {
        device: "gpu".to_owned(),
        bytes_per_second: 1e9,
        cached_bytes_per_second: vec![[1e3, 4e9]],
        f32_flops_per_second: Some(1e10),
        f64_flops_per_second: Some(5e9),
        integer_operations_per_second: Some(2e9),
        matrix_flops_per_second: Some(1e11),
        compute_units: Some(10),
        launch_seconds: Some(0.01),
        wait_seconds: Some(0.05),
    }
}

const STREAMED: Needs = Needs {
    pass_bytes: 1e6,
    integer_operations: 0.0,
    is_matrix_product: false,
    launches: 1,
    waits: 1,
    serial_share: 0.0,
};

/// A run of one second.
fn record(name: &str, bytes: f64, flops: Option<f64>, needs: Needs) -> Record {
    Record {
        name: name.to_owned(),
        device: "gpu".to_owned(),
        verified: true,
        iterations: 9,
        median_seconds: Some(1.0),
        bytes: Some(bytes),
        flops,
        needs: Some(needs),
        ..Record::default()
    }
}

fn rated(records: Vec<Record>) -> Results {
    let mut results = Results { peaks: vec![peak()], ..Results::new(records) };
    results.rate();
    results
}

#[test]
fn the_highest_floor_is_the_bound() {
    let single = record("f32", 1e8, Some(4e9), STREAMED);
    let double = Record { precision: Some(Precision::F64), ..single.clone() };
    let with = |needs| record("other", 1e8, Some(4e9), needs);
    let cases = [
        (record("memory", 8e8, Some(1e9), STREAMED), Bound::Memory, 0.8),
        (
            record("cache", 8e8, Some(1e9), Needs { pass_bytes: 2e3, ..STREAMED }),
            Bound::Memory,
            0.2,
        ),
        (single, Bound::Arithmetic, 0.4),
        (double, Bound::Arithmetic, 0.8),
        (
            record("i32", 1e8, None, Needs { integer_operations: 1e9, ..STREAMED }),
            Bound::Arithmetic,
            0.5,
        ),
        (
            record("gemm", 1e8, Some(3e10), Needs { is_matrix_product: true, ..STREAMED }),
            Bound::Arithmetic,
            0.3,
        ),
        (with(Needs { launches: 52, waits: 2, ..STREAMED }), Bound::Latency, 0.6),
        (with(Needs { serial_share: 0.2, ..STREAMED }), Bound::Latency, 0.8),
        (record("far from all", 7e7, None, STREAMED), Bound::Latency, 0.07),
    ];
    for (record, bound, share) in cases {
        let limit = peak().limit(&record).unwrap();
        assert!(
            limit.bound == bound && (limit.share - share).abs() < 1e-9,
            "{record:?}: {limit:?}"
        );
    }
}

#[test]
fn a_score_is_stored_and_compared_and_needs_every_result() {
    let [a, b] = [("a", 2e8), ("b", 8e8)].map(|(name, bytes)| record(name, bytes, None, STREAMED));
    let before = rated(vec![a.clone(), b.clone()]);
    let score = "score of gpu: 1.00 runs a second over 2 benchmarks, at 40% of their limits";
    assert!(before.to_string().contains(score), "{before}");
    let stored: Results = serde_json::from_str(&serde_json::to_string(&before).unwrap()).unwrap();
    assert_eq!(
        (&stored.scores, stored.results[1].limit),
        (&before.scores, before.results[1].limit)
    );

    let after = rated(vec![Record { median_seconds: Some(0.25), ..a.clone() }, b.clone()]);
    let text = Comparison::new(&stored, &after, 0.05).to_string();
    assert!(text.contains("over 2 benchmarks: from 1.00 to 2.00 runs a second (2.00x)"), "{text}");

    let failed = Record { name: "c".to_owned(), device: "gpu".to_owned(), ..Record::default() };
    assert_eq!(rated(vec![a, b, failed]).scores, []);
}

#[test]
fn the_roofline_has_a_point_for_each_result_and_keeps_names_as_text() {
    let results = rated(vec![
        record("<script>", 8e8, Some(1e9), STREAMED),
        record("b", 1e8, Some(4e9), STREAMED),
    ]);
    let html = results.report().html();
    for class in ["memory", "arithmetic"] {
        assert_eq!(html.matches(&format!("<circle class=\"{class}\"")).count(), 1, "{html}");
    }
    assert!(!html.contains("<script") && !html.contains("NaN"));
}

#[test]
fn a_table_with_limits_and_long_parameters_fits_a_terminal() {
    let long = |name: &str| {
        let mut record = record(name, 123e6, Some(4.56e9), STREAMED);
        record.params.insert("particles_in_each_box".to_owned(), 1_000_000.into());
        record.quartile_seconds = Some([0.9, 1.1]);
        record.metric("diffusions", 1_234_567);
        record
    };
    let text = rated(vec![long("particlefilter"), long("streamcluster")]).to_string();
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert!(text.contains("arithmetic  ") && text.contains("46%"), "{text}");
}
