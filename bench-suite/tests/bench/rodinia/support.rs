//! Devices and data for the benchmarks' tests.

use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use xpu::Device;
use xpu::backends::cpu::{self, CpuOptions};
pub use xpu::testing::devices;
use xpu_bench::rodinia::{BENCHMARKS, Outputs, Problem, READING_KEYS};
use xpu_bench::{Error, Request, Result, Settings, Size};

/// A CPU device that checks every access.
pub fn checked_cpu() -> Device {
    cpu::open(CpuOptions { checked: true, ..CpuOptions::default() }).unwrap()
}

/// A file of Rodinia's data, as in `bfs/graph4096.txt`, unpacked if it is stored as `.xz`.
///
/// The data is in `XPU_RODINIA_DATA`, else in `shared/data/rodinia` beside the workspace. Without
/// it the test says that it skipped.
pub fn data(name: &str) -> Option<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/rodinia");
    let folder = std::env::var_os("XPU_RODINIA_DATA").map_or(beside, PathBuf::from);
    if !folder.is_dir() {
        xpu::testing::skip("rodinia-data", "set XPU_RODINIA_DATA to the folder of Rodinia's data");
        return None;
    }
    let Ok(packed) = std::fs::File::open(folder.join(format!("{name}.xz"))) else {
        return Some(folder.join(name));
    };
    let mut bytes = Vec::new();
    lzma_rs::xz_decompress(&mut BufReader::new(packed), &mut bytes).unwrap();
    Some(scratch_file(name, bytes))
}

/// A file with these contents. Its name must be the test's own, as in `bfs/short.txt`.
pub fn scratch_file(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rodinia").join(name);
    xpu::files::write_atomically(&path, |out| Write::write_all(out, contents.as_ref())).unwrap();
    path
}

/// A `.npy` file, named as a [`scratch_file`] is.
pub fn scratch_array<T: xpu::Element>(name: &str, shape: &[usize], values: &[T]) -> PathBuf {
    let path = scratch_file(name, "");
    xpu::files::npy::write(&path, shape, values).unwrap();
    path
}

/// The inputs of `benchmark` at the small size, changed by `settings` such as `n=64 steps=2`.
pub fn load(benchmark: &str, settings: &str, files: &[PathBuf]) -> Result<Problem> {
    let request = Request {
        names: vec![benchmark.to_owned()],
        devices: devices().to_vec(),
        settings: Settings::parse(settings.split_whitespace())?,
        size: Size::Small,
        inputs: files.to_vec(),
        ..Request::default()
    };
    let entry = request.select(BENCHMARKS, |entry| entry.name)?[0];
    let keys = entry.params.iter().map(|param| param.key).chain(["precision"]).chain(READING_KEYS);
    request.settings.allow(&keys.collect::<Vec<_>>())?;
    entry.load(&request)
}

/// The outputs of the last of `runs` runs, not yet verified.
pub fn outputs(problem: &Problem, device: &Device, runs: usize) -> Result<Outputs> {
    let mut run = problem.prepare(device)?;
    for _ in 0..runs {
        run.reset()?;
        run.run()?;
        device.queue().finish()?;
    }
    problem.outputs(run.as_mut())
}

/// The verified outputs of each device.
#[track_caller]
pub fn solve(benchmark: &str, settings: &str, files: &[PathBuf]) -> Vec<Outputs> {
    let problem = load(benchmark, settings, files).unwrap();
    let on = |device| {
        let verified = outputs(&problem, device, 1).and_then(|it| problem.verify(&it).map(|()| it));
        verified.unwrap_or_else(|error| panic!("{benchmark} {settings} on {device}: {error}"))
    };
    devices().iter().map(on).collect()
}

/// The message with which `benchmark` refuses its input, before any kernel runs.
#[track_caller]
pub fn refusal(benchmark: &str, settings: &str, files: &[PathBuf]) -> String {
    let error = load(benchmark, settings, files).err().expect("the input should be refused");
    assert!(error.is_bad_input(), "{error}");
    error.to_string()
}

/// Damages one of some good small `files` at a time, in many seeded ways. Each set must be refused
/// or run on the checked CPU without a fault.
pub fn fuzz(benchmark: &str, settings: &str, files: &[&[u8]]) {
    let (device, mut random) = (checked_cpu(), fastrand::Rng::with_seed(1));
    let write =
        |index: usize, bytes: &[u8]| scratch_file(&format!("{benchmark}/fuzz{index}"), bytes);
    let paths: Vec<_> = files.iter().enumerate().map(|(index, it)| write(index, it)).collect();
    load(benchmark, settings, &paths).expect("the undamaged files should load");
    let pieces: [&[u8]; 9] =
        [b"", b"0", b"9", b"-", b" ", b"\n", b"4000000000", b"1e38", b"\xff\xff\xff\x7f"];
    for round in 0..200 {
        let index = round % files.len();
        let mut bytes = files[index].to_vec();
        // Headers matter most, so half of the damage is near the start.
        let reach = if random.bool() { bytes.len().min(64) } else { bytes.len() };
        let at = random.usize(..reach);
        let piece = pieces[random.usize(..pieces.len())];
        let end = [at, at + 1, at + piece.len(), bytes.len()][random.usize(..4)].min(bytes.len());
        bytes.splice(at..end, piece.iter().copied());
        write(index, &bytes);
        let outcome = load(benchmark, settings, &paths)
            .and_then(|problem| problem.verify(&outputs(&problem, &device, 1)?));
        assert!(!matches!(outcome, Err(Error::Core(_))), "round {round}: {outcome:?}");
        write(index, files[index]);
    }
}
