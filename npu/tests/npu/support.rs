//! What the tests share.

use std::path::PathBuf;

use xpu_npu::emulator::Diagnosis;
use xpu_npu::harness::{Element, Options, Outcome, Test};
use xpu_npu::{Binary, Error, Result, emulator_device_of};

/// A file among other people's compiled designs, which `docs/npu.md` lists. Skips without them.
pub fn data(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("XPU_NPU_DATA");
    if folder.is_none() {
        xpu_core::testing::skip("npu-data", "XPU_NPU_DATA names no folder of compiled designs");
    }
    Some(PathBuf::from(folder?).join(name))
}

/// One of those designs.
pub fn compiled(name: &str) -> Option<Binary> {
    let folder = data(name)?;
    let image = if name == "B" { "final.pdi" } else { "final.xclbin" };
    Some(Binary::read(folder.join(image), folder.join("insts.txt")).unwrap())
}

pub fn run_with(test: &Test, binary: &Binary, options: Options) -> Result<Outcome> {
    test.run(&emulator_device_of(binary.instructions.generation())?, binary, &options)
}

pub fn run(test: &Test, binary: &Binary) -> Result<Outcome> {
    run_with(test, binary, Options::default())
}

/// Asserts that some runs in a row pass without a warning.
#[track_caller]
pub fn passes(test: &Test, binary: &Binary, iterations: u32) -> Outcome {
    let outcome = match run_with(test, binary, Options { iterations, ..Options::default() }) {
        Ok(outcome) => outcome,
        Err(error) => panic!("{error}"),
    };
    assert!(outcome.passed(), "{:#?}", outcome.verdict);
    assert_eq!(outcome.warnings, [""; 0]);
    outcome
}

/// The diagnosis of a run that must stop.
#[track_caller]
pub fn stopped(result: Result<Outcome>) -> Diagnosis {
    match result {
        Err(Error::Stopped(diagnosis)) => *diagnosis,
        Err(error) => panic!("{error}"),
        Ok(outcome) => panic!("it ran: {:?}", outcome.verdict),
    }
}

/// Asserts an error whose message contains `text`.
#[track_caller]
pub fn says<T>(result: Result<T>, text: &str) {
    let message = result.err().expect("it succeeded").to_string();
    assert!(message.contains(text), "{message}");
}

/// Values that differ from one test run to the next; a failure shows the seed.
pub fn fresh<T>(count: usize, value: impl Fn(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::new();
    println!("seed {}", random.get_seed());
    (0..count).map(|_| value(&mut random)).collect()
}

/// Elements to and from the bytes of a buffer.
pub trait Bytes: Element {
    fn from_bytes(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.chunks_exact(size_of::<Self>()).map(bytemuck::pod_read_unaligned)
    }

    fn to_bytes(values: &[Self]) -> Vec<u8> {
        bytemuck::cast_slice(values).to_vec()
    }
}

impl<T: Element> Bytes for T {}
