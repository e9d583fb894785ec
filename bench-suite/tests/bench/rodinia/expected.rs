//! Digests of the original programs' outputs.

use std::collections::HashMap;
use std::path::Path;

use super::support::data;

/// A file of digests: for each array its count, three sums, its range, and some or all values.
pub struct Expected {
    name: String,
    /// The whole file, for those that hold something else.
    pub text: String,
}

impl Expected {
    /// Reads a file such as `bfs/expected-graph4096.txt`, or says that the test skipped.
    pub fn read(name: &str) -> Option<Self> {
        Some(Self { name: name.to_owned(), text: std::fs::read_to_string(data(name)?).unwrap() })
    }

    /// Reads a file such as `nw-64.txt` in `digests`, whose input needs no file of Rodinia's.
    pub fn committed(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bench/rodinia/digests");
        Self { name: name.to_owned(), text: std::fs::read_to_string(folder.join(name)).unwrap() }
    }

    /// Asserts that `values` are the original's `array`, each to `absolute + relative * |value|`.
    #[track_caller]
    pub fn check(&self, array: &str, values: &[f64], absolute: f64, relative: f64) {
        let digest = self.digest(array);
        let stated = |key: &str| digest[key].parse::<f64>().unwrap();
        let tolerance = |value: f64| absolute + relative * value.abs();
        let compare = |what: &str, actual: f64, expected: f64, tolerance: f64| {
            // Sums are printed to 15 digits.
            assert!(
                (actual - expected).abs() <= tolerance + 1e-13 * expected.abs(),
                "{}: {what} of {array} is {actual}, and the original's is {expected}",
                self.name
            );
        };
        compare("the count", values.len() as f64, stated("count"), 0.0);
        for (index, expected) in self.known_values(array) {
            compare(&format!("element {index}"), values[index], expected, tolerance(expected));
        }
        for (key, pick) in [("min", f64::min as fn(_, _) -> _), ("max", f64::max)] {
            let actual = values.iter().copied().reduce(pick).unwrap();
            compare(key, actual, stated(key), tolerance(actual));
        }
        type Weight = fn(usize, f64) -> f64;
        let sums: [(_, Weight); 3] =
            [("sum", |_, _| 1.0), ("wsum", |i, _| (i % 251 + 1) as f64), ("sumsq", |_, it| it)];
        for (key, weight) in sums {
            let terms = values.iter().enumerate().map(|(index, &it)| (weight(index, it), it));
            let sum = terms.clone().map(|(weight, it)| weight * it).sum();
            let slack: f64 = terms.map(|(weight, it)| weight.abs() * tolerance(it)).sum();
            compare(key, sum, stated(key), if key == "sumsq" { 2.0 * slack } else { slack });
        }
    }

    /// The indices and values that the digest of `array` lists.
    pub fn known_values(&self, array: &str) -> Vec<(usize, f64)> {
        let digest = self.digest(array);
        let words = digest.get("all").or(digest.get("samples")).unwrap().split_whitespace();
        let parse = |(position, word): (usize, &str)| match word.split_once(':') {
            Some((index, value)) => (index.parse().unwrap(), value.parse().unwrap()),
            None => (position, word.parse().unwrap()),
        };
        words.enumerate().map(parse).collect()
    }

    fn digest(&self, array: &str) -> HashMap<&str, &str> {
        let lines = self.text.lines().skip_while(|line| line.strip_prefix("array ") != Some(array));
        let lines = lines.skip(1).take_while(|line| !line.starts_with("array "));
        let digest: HashMap<_, _> = lines.filter_map(|line| line.split_once(' ')).collect();
        assert!(!digest.is_empty(), "{} has no array `{array}`", self.name);
        digest
    }
}
