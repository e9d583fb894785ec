//! Stored results, comparisons, tables and the report.

use xpu_bench::results::{Comparison, Verdict, units};
use xpu_bench::{Picture, Record, Results};

fn record(name: &str, device: &str, [low, median, high]: [f64; 3]) -> Record {
    Record {
        name: name.to_owned(),
        device: device.to_owned(),
        verified: true,
        iterations: 9,
        median_seconds: Some(median),
        quartile_seconds: Some([low, high]),
        ..Record::default()
    }
}

#[test]
fn only_a_change_beyond_the_noise_counts() {
    let steady = [0.99, 1.0, 1.01];
    let cases = [
        (record("a", "cpu", [0.49, 0.5, 0.51]), Verdict::Faster),
        (record("b", "cpu", [1.19, 1.2, 1.21]), Verdict::Slower),
        (record("c", "cpu", [0.9, 1.2, 1.5]), Verdict::Same),
        (record("d", "cpu", [1.03, 1.03, 1.03]), Verdict::Same),
        (Record { iterations: 1, ..record("e", "cpu", [2.0; 3]) }, Verdict::Unsure),
        (Record { median_seconds: None, ..record("f", "cpu", steady) }, Verdict::Fails),
    ];
    let before = ["a", "b", "c", "d", "e", "f", "gone"].map(|name| record(name, "cpu", steady));
    let (mut after, mut verdicts): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    after.insert(0, record("a", "cuda:0", steady));
    verdicts.extend([Verdict::Removed, Verdict::Added]);
    let comparison = Comparison::new(&Results::new(before.to_vec()), &Results::new(after), 0.05);
    assert_eq!(comparison.changes.iter().map(|it| it.verdict).collect::<Vec<_>>(), verdicts);
}

#[test]
fn a_comparison_fails_on_a_failed_result_and_when_nothing_pairs() {
    let [a, b] = ["a", "b"].map(|name| record(name, "cpu", [1.0; 3]));
    let failed = Record { verified: false, median_seconds: None, ..b.clone() };
    let check = |before: &[&Record], after: &[&Record]| {
        let [before, after] =
            [before, after].map(|it| Results::new(it.iter().copied().cloned().collect()));
        Comparison::new(&before, &after, 0.05).check().map_err(|error| error.to_string())
    };
    assert_eq!(check(&[&a, &failed], &[&a, &b]), Ok(()));
    for before in [&[&a, &b][..], &[&a, &failed], &[&a]] {
        assert!(
            check(before, &[&a, &failed]).unwrap_err().contains("1 of the later results failed")
        );
    }
    assert!(check(&[&a], &[&b]).unwrap_err().contains("nothing was compared"));
    assert!(check(&[], &[]).is_err());
}

#[test]
fn schema_1_is_read_and_a_later_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("a.json"), text).unwrap();
        Results::read(&folder.path().join("a.json")).map_err(|error| error.to_string())
    };
    let stored = include_str!("schema-1.json");
    let results = read(&format!("\u{feff}{stored}")).unwrap();
    let as_written: serde_json::Value = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_value(results).unwrap(), as_written);
    assert!(read(r#"{"schema": 2, "results": 0}"#).unwrap_err().contains("use a newer one"));
    assert!(read("{\n\"schema\": 1,").unwrap_err().contains("a.json, line 2"));
}

#[test]
fn stored_results_with_wild_values_are_refused_or_shown() {
    let (file, stored) = (tempfile::NamedTempFile::new().unwrap(), include_str!("schema-1.json"));
    let (mut random, mut shown) = (fastrand::Rng::with_seed(1), 0);
    let wild = ["0", "-1", "1e308", "1e-320", "18446744073709551615", "null", "\"\"", "[]"];
    let numbers: Vec<_> = stored.split([' ', ',', '[', ']', '\n']).collect();
    let numbers: Vec<_> = numbers.into_iter().filter(|it| it.parse::<f64>().is_ok()).collect();
    for _ in 0..500 {
        let (old, new) = (random.choice(&numbers).unwrap(), random.choice(wild).unwrap());
        let text = stored.replacen(&format!(" {old}"), &format!(" {new}"), random.usize(1..9));
        std::fs::write(&file, text).unwrap();
        let Ok(results) = Results::read(file.path()) else { continue };
        let comparison = Comparison::new(&results, &results, 0.05).to_string();
        for text in [comparison, results.to_string(), results.report().html()] {
            assert!(text.contains("every field"), "{text}");
        }
        shown += 1;
    }
    assert!(shown > 100, "{shown}");
}

#[test]
fn several_devices_stand_side_by_side() {
    let times = [("a", "cpu", 8.0), ("a", "gpu", 4.0), ("b", "cpu", 8.0), ("b", "gpu", 1.0)];
    let results = Results::new(times.map(|(name, on, time)| record(name, on, [time; 3])).to_vec());
    let table = results.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(table.contains("b 8.00 s 1.00 s 8.00x verified geometric mean 4.00x"), "{table}");
}

#[test]
fn the_report_keeps_text_as_text_and_needs_no_other_file() {
    let markup = "<script>\"'";
    let mut record = record(markup, markup, [1.0; 3]);
    record.notes.push(markup.to_owned());
    record.metric(markup, markup);
    record.pictures.push(Picture::heat(markup, 1000, 3, |x, _| x as f32));
    record.pictures.push(Picture::grey("empty", 0, 0, |_, _| 0.0));
    let html = Results::new(vec![record]).report().html();
    assert!(!html.contains("<script") && html.contains("&lt;script&gt;&quot;"));
    assert_eq!(html.matches("href=").count(), 1);
    assert!(html.contains("href=\"data:image/png;base64,iVBOR") && !html.contains("src="));
}

#[test]
fn quantities_round_into_the_next_unit() {
    let texts = [0.00099999, 0.0123, 4.5e-8, 2000.0].map(units::seconds);
    assert_eq!(texts, ["1.00 ms", "12.3 ms", "45.0 ns", "2000 s"]);
}
