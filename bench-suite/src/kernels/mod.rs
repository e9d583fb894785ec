//! Kernels as users write them: one safe source each, for every device.

mod decode;
pub mod examples;
mod products;
mod rows;
mod scatter;
mod trial;

use std::ops::RangeInclusive;

use xpu::Device;

use crate::{Error, Flag, Request, Result, Session, Suite};

/// `xpu bench kernels`.
pub const SUITE: Suite = Suite {
    name: "kernels",
    about: "Example kernels in safe Rust: a matrix product, attention and others",
    help,
    has: |name| BENCHMARKS.iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[Flag::Size],
    peers: &[
        #[cfg(feature = "blas")]
        "blas",
        "copy",
        "sum",
    ],
    default_device: xpu::default_device,
    run,
};

struct Benchmark {
    name: &'static str,
    about: &'static str,
    /// What `--set` changes.
    keys: &'static [&'static str],
    peer: Option<&'static str>,
    measure: fn(&Request, &Device, &mut Session) -> Result<()>,
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "matmul",
        about: "m x k times k x n, 4096 each; the precision is bf16 or f32",
        keys: &["n", "m", "k", "precision"],
        peer: Some("blas"),
        measure: products::matmul,
    },
    Benchmark {
        name: "attention",
        about: "causal, in bf16: a batch of 4, 32 heads of 128 numbers, 4096 tokens",
        keys: &["batch", "heads", "tokens"],
        peer: None,
        measure: products::attention,
    },
    Benchmark {
        name: "softmax",
        about: "32768 rows of 4096 bf16",
        keys: &["rows", "columns"],
        peer: Some("copy"),
        measure: rows::softmax,
    },
    Benchmark {
        name: "rms_norm",
        about: "the same, with a weight for each column",
        keys: &["rows", "columns"],
        peer: Some("copy"),
        measure: rows::rms_norm,
    },
    Benchmark {
        name: "scatter_add",
        about: "2^26 f32 values into 2^20 random places",
        keys: &["values", "places"],
        peer: None,
        measure: scatter::scatter_add,
    },
    Benchmark {
        name: "decode",
        about: "token 512 of a model shaped as Llama 3.2 1B, with weights of 16 bits and of 4",
        keys: &["bits", "context", "layers", "vocabulary"],
        peer: Some("sum"),
        measure: decode::decode,
    },
];

fn help() -> String {
    let entry = |it: &Benchmark| {
        format!("  {:12} {}\n  {:12} keys: {}\n", it.name, it.about, "", it.keys.join(", "))
    };
    format!(
        "Benchmarks, at the standard size, and their keys for --set:\n{}
Examples:
  xpu bench kernels --size small
  xpu bench kernels matmul --set n=2048 --against blas
  xpu bench kernels softmax rms_norm --against copy",
        BENCHMARKS.iter().map(entry).collect::<String>()
    )
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    let benchmarks = request.select(BENCHMARKS, |benchmark| benchmark.name)?;
    let mut keys: Vec<_> = benchmarks.iter().flat_map(|it| it.keys).copied().collect();
    keys.sort_unstable();
    keys.dedup();
    request.settings.allow(&keys)?;
    if let Some(peer) = request.against.as_deref()
        && benchmarks.iter().any(|it| it.peer != Some(peer))
    {
        let suited = BENCHMARKS.iter().filter(|it| it.peer == Some(peer)).map(|it| it.name);
        let suited = suited.collect::<Vec<_>>().join(" and ");
        return Err(Error::Invalid(format!("{peer} is a peer only of {suited}; name no other")));
    }
    for device in &request.devices {
        benchmarks.iter().try_for_each(|it| (it.measure)(request, device, session))?;
    }
    Ok(())
}

/// The value of `key`, or else the one of `presets` that goes with the request's size.
fn count(
    request: &Request,
    key: &str,
    range: RangeInclusive<usize>,
    presets: [usize; 3],
) -> Result<usize> {
    Ok(request.settings.count(key, range)?.unwrap_or(request.size.pick(presets)))
}
