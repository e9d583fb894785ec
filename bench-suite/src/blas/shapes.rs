//! Calls that each have their own settings: drawn at random, or listed in a file.

use std::path::Path;

use fastrand::Rng;
use xpu::{Device, DeviceKind};

use super::problem::{KEYS, LARGEST, Problem};
use super::routine::Name;
use crate::{Error, Request, Result, Settings};

/// The keys of `--set` that are about the draws, and not about one call.
pub(super) const DRAW_KEYS: [&str; 3] = ["shapes", "seed", "draws"];
const LONGEST: f64 = 50_000.0;
const LARGEST_BATCH: f64 = 10_000.0;
const LARGEST_FILE: u64 = 1 << 20;
/// So many misses in a row mean that the settings leave no room for a draw.
const ATTEMPTS: usize = 10_000;

/// One call, with the settings that give it again.
pub(super) struct Shape {
    pub(super) problem: Problem,
    pub(super) settings: Settings,
}

impl Shape {
    /// What the request sets overrides `own`.
    fn new(name: Name, own: &Settings, request: &Request, batch_elements: usize) -> Result<Self> {
        let given = KEYS.iter().filter_map(|key| {
            Some(format!("{key}={}", request.settings.text(key).or(own.text(key))?))
        });
        let settings = Settings::parse(given)?;
        let n = settings.count("n", 1..=LARGEST)?;
        let n = n.ok_or_else(|| Error::Invalid(format!("{name} needs a size, as in n=1024")))?;
        Ok(Self { problem: Problem::new(name, n, &settings, batch_elements)?, settings })
    }
}

/// The shapes that the request draws or lists, unless it asks for a table of sizes.
pub(super) fn requested(
    request: &Request,
    names: &[Name],
    device: &Device,
    batch_elements: usize,
) -> Result<Option<Vec<Shape>>> {
    let is_random = request.settings.choice("shapes", &["random"])?.is_some();
    let stray = DRAW_KEYS.into_iter().find(|key| request.settings.text(key).is_some());
    let refuse = |problem: String| Err(Error::Invalid(problem));
    match (is_random, request.inputs.is_empty(), stray) {
        (true, true, _) => drawn(request, names, device).map(Some),
        (true, false, _) => refuse("give either --input or --set shapes=random".to_owned()),
        (false, _, Some(key)) => refuse(format!("--set {key} needs --set shapes=random")),
        (false, true, None) => Ok(None),
        (false, false, None) => {
            let mut shapes = Vec::new();
            for path in &request.inputs {
                shapes.extend(listed(path, request, batch_elements)?);
            }
            let is_named = |it: &Name| names.iter().any(|name| name.to_string() == it.to_string());
            shapes.retain(|shape| names.is_empty() || is_named(&shape.problem.name));
            if shapes.is_empty() {
                return refuse("--input lists no call of the routines to be run".to_owned());
            }
            Ok(Some(shapes))
        }
    }
}

fn drawn(request: &Request, names: &[Name], device: &Device) -> Result<Vec<Shape>> {
    let seed = request.settings.count("seed", 0..=usize::MAX)?.unwrap_or(1);
    let count = request.settings.count("draws", 1..=100_000)?;
    let count = count.unwrap_or(request.size.pick([10, 200, 1000]));
    let is_roomy = device.info().kind == DeviceKind::Gpu && device.info().memory >= 15 << 30;
    let most_bytes =
        request.size.pick([1 << 18, if is_roomy { 1 << 29 } else { 1 << 26 }, 1 << 29]);

    let mut names = names.to_vec();
    if names.is_empty() {
        // The CPU's peers have no product with a 16-bit result.
        let letters = if device.is_host() { "sdcz" } else { "sdczhb" };
        for letter in letters.chars() {
            let [single, batched] = ["", "_batched"].map(|end| format!("{letter}gemm{end}"));
            names.extend([Name::parse(&single)?, Name::parse(&single)?, Name::parse(&batched)?]);
        }
        names.retain(|name| device.capabilities().f64 || !name.kind().is_double());
    }
    let mut random = Rng::with_seed(seed as u64);
    let draw = |_| {
        let name = names[random.usize(..names.len())];
        for _ in 0..ATTEMPTS {
            let shape = Shape::new(name, &random_settings(name, &mut random)?, request, 1)?;
            let Problem { operands, batch, .. } = &shape.problem;
            let elements: f64 = operands.iter().map(|it| it.span as f64 * *batch as f64).sum();
            if elements <= (most_bytes / name.kind().size()) as f64 {
                return Ok(shape);
            }
        }
        let problem = format!("no {name} with these settings fits {most_bytes} bytes; set less");
        Err(Error::Invalid(problem))
    };
    (0..count).map(draw).collect()
}

fn random_settings(name: Name, random: &mut Rng) -> Result<Settings> {
    let mut size = || (LONGEST + 1.0).powf(random.f64()) as usize;
    let mut pairs = vec![("m", size().to_string()), ("n", size().to_string())];
    pairs.push(("k", size().to_string()));
    let choices = [
        ("transa", ["n", "t"]),
        ("transb", ["n", "t"]),
        ("side", ["left", "right"]),
        ("uplo", ["lower", "upper"]),
        ("beta", ["0", "1"]),
    ];
    pairs.extend(choices.map(|(key, values)| (key, values[random.usize(..2)].to_owned())));
    pairs.retain(|(key, _)| name.routine.takes(key));
    match random.usize(..3) {
        0 => pairs.push(("align", "8".to_owned())),
        1 => pairs.push(("pad", random.usize(1..=16).to_string())),
        _ => {}
    }
    if name.batched {
        let batch = 2.0 * (LARGEST_BATCH / 2.0).powf(random.f64());
        pairs.push(("batch", (batch as usize).to_string()));
    }
    Settings::parse(pairs.iter().map(|(key, value)| format!("{key}={value}")))
}

fn listed(path: &Path, request: &Request, batch_elements: usize) -> Result<Vec<Shape>> {
    let text = xpu::files::read_text(path, LARGEST_FILE).map_err(Error::reading(path))?;
    let mut shapes = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let malformed =
            |error: Error| Error::malformed(path, format!("line {}", index + 1), error.to_string());
        if let Some((name, own)) = row(line, shapes.is_empty()).map_err(malformed)? {
            shapes.push(Shape::new(name, &own, request, batch_elements).map_err(malformed)?);
        }
    }
    Ok(shapes)
}

/// A routine and its settings. Figures may follow them, and titles precede the first row.
fn row(line: &str, is_first: bool) -> Result<Option<(Name, Settings)>> {
    let line = line.split('#').next().unwrap_or_default();
    let is_gap = |letter: char| letter.is_whitespace() || ",;\"".contains(letter);
    let words: Vec<&str> = line.split(is_gap).filter(|word| !word.is_empty()).collect();
    let Some((first, rest)) = words.split_first() else { return Ok(None) };
    if is_first && !line.contains('=') && Name::parse(first).is_err() {
        return Ok(None);
    }
    let end = rest.iter().rposition(|word| word.contains('=')).map_or(0, |last| last + 1);
    let (pairs, figures) = rest.split_at(end);
    let stray = figures.iter().find(|word| word.parse::<f64>().is_err()).or_else(|| {
        // As in `n=1,024`.
        figures.first().filter(|word| {
            !word.contains('.') && pairs.iter().any(|pair| line.contains(&format!("{pair},{word}")))
        })
    });
    if let Some(word) = stray {
        let problem = format!("`{word}` is no setting; write each as KEY=VALUE, without commas");
        return Err(Error::Invalid(problem));
    }
    let settings = Settings::parse(pairs)?;
    // The arithmetic is set once for all the calls.
    settings.allow(&Vec::from_iter(KEYS.into_iter().filter(|key| *key != "arithmetic")))?;
    Ok(Some((Name::parse(first)?, settings)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_reads_alike_with_any_separator_and_a_doubtful_one_is_refused() {
        let read = |line| row(line, true).map(|it| it.map(|(name, all)| (name.to_string(), all)));
        let clean = read("bgemm\tm=64 n=8 transa=t\t0.78").unwrap();
        assert_eq!(clean.as_ref().unwrap().1.text("n"), Some("8"));
        assert_eq!(read("BGEMM,\"m=64 n=8 transa=t\",0.78").unwrap(), clean);
        assert_eq!(read(" bgemm;m=64;n=8;transa=t;0,78 # thin").unwrap(), clean);
        assert_eq!(read("routine\tsettings").unwrap(), None);
        for doubtful in ["sgemm n=1,024", "sgemm n=8 t", "sgem n=8", "sgemm q=8", "sgemm 8 n=8"] {
            assert!(read(doubtful).is_err(), "{doubtful}");
        }
    }

    #[test]
    fn draws_follow_their_seed_and_span_the_sizes() {
        let device = xpu::open("cpu").unwrap();
        let draw = |seed: &str| {
            let settings = Settings::parse(["shapes=random", seed]).unwrap();
            let shapes = drawn(&Request { settings, ..Request::default() }, &[], &device).unwrap();
            shapes.iter().map(|it| (it.problem.k, it.problem.batch)).collect::<Vec<_>>()
        };
        let first = draw("seed=1");
        assert_eq!(first, draw("seed=1"));
        assert_ne!(first, draw("seed=2"));
        assert!(first.iter().any(|it| it.0 == 1) && first.iter().any(|it| it.0 > 20_000));
        assert!(first.iter().any(|it| it.1 > 100));
    }
}
