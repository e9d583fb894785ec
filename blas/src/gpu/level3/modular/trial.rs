//! Whether residues are faster on the card at hand: measured once for each size, and stored, so
//! that the same call gives the same bits in every process.

use std::collections::HashMap;
use std::path::Path;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xpu_core::{Buffer, Device};

use super::units::Unit;
use super::{Call, IntegerUnits, Plan};
use crate::gpu::Gpu;
use crate::primitive::{Memory, Operand, Product};
use crate::{DType, Result, c64};

/// The orders of the square products that are timed.
const ORDERS: [usize; 8] = [512, 768, 1024, 1536, 2048, 3072, 4096, 6144];
/// Residues must be this much faster, which also covers the inputs that they give up.
const GAIN: f64 = 1.1;
const VERSION: u32 = 1;
const LARGEST_FILE: u64 = 1 << 16;

/// The outcomes that this engine has looked up.
#[derive(Default)]
pub(in crate::gpu::level3) struct Verdicts(Mutex<HashMap<(DType, usize), bool>>);

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    trials: Vec<Trial>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Trial {
    r#type: String,
    order: usize,
    ordinary_seconds: f64,
    integer_seconds: f64,
}

pub(super) fn is_faster(gpu: &Gpu, product: &Product) -> bool {
    if gpu.is_dry_run() || Unit::of(gpu.info()) == Unit::Plain {
        return false;
    }
    // Splitting and joining cost as much beside the products as in a square one of this order.
    let (m, n, k) = product.shape();
    let mean = 3.0 / [m, n, k].map(|size| 1.0 / size as f64).iter().sum::<f64>();
    let Some(&order) = ORDERS.iter().rfind(|&&order| order as f64 <= mean + 0.5) else {
        return false;
    };
    let verdict = || match find_or_run(gpu, product.kind, order) {
        Ok(trial) => trial.integer_seconds * GAIN < trial.ordinary_seconds,
        Err(error) => {
            tracing::warn!(%error, order, "cannot time the integer units, so they stay unused");
            false
        }
    };
    *gpu.level3.verdicts.0.lock().entry((product.kind, order)).or_insert_with(verdict)
}

/// A file that is damaged, or of a later version, gives `None` and is left as it is.
fn read(path: &Path) -> Option<File> {
    match xpu_files::read_text(path, LARGEST_FILE) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Some(File { version: VERSION, trials: Vec::new() })
        }
        text => serde_json::from_str(&text.ok()?).ok().filter(|it: &File| it.version == VERSION),
    }
}

fn find_or_run(gpu: &Gpu, kind: DType, order: usize) -> Result<Trial> {
    /// Trials would disturb each other.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let path = crate::tune::path(gpu.info()).map(|it| it.with_extension("integers.json"));
    let stored = path.as_deref().and_then(|path| Some((path, read(path)?)));
    let mut trials = stored.iter().flat_map(|(_, file)| &file.trials);
    if let Some(trial) = trials.find(|it| it.r#type == kind.name() && it.order == order) {
        return Ok(trial.clone());
    }
    if !gpu.queue().is_recording() {
        gpu.queue().finish()?;
    }
    // This thread may be recording a sequence, which cannot hold a wait.
    let device = gpu.queue().device();
    let outcome = std::thread::scope(|scope| scope.spawn(|| run(device, kind, order)).join());
    let trial = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    if let Some((path, mut file)) = stored {
        file.trials.push(trial.clone());
        let written =
            xpu_files::write_atomically(path, |out| Ok(serde_json::to_writer_pretty(out, &file)?));
        if let Err(error) = written {
            tracing::warn!(%error, path = %path.display(), "cannot store the integer units' times");
        }
    }
    Ok(trial)
}

/// Random numbers, since a card multiplies zeros faster.
fn random_numbers(device: &Device, length: usize) -> Result<Buffer<f64>> {
    let mut random = fastrand::Rng::with_seed(1);
    let period = device.upload(&Vec::from_iter((0..65_521).map(|_| random.f64() - 0.5)))?;
    let mut numbers = device.zeros(length.next_multiple_of(period.len()))?;
    for start in (0..length).step_by(period.len()) {
        device.queue().copy(&period, numbers.slice_mut(start..start + period.len())?)?;
    }
    Ok(numbers)
}

fn run(device: &Device, kind: DType, order: usize) -> Result<Trial> {
    let gpu = Gpu::new(&device.new_queue()?);
    let length = order * order * kind.size() / size_of::<f64>();
    let factors = random_numbers(device, length)?;
    let mut results = device.zeros::<f64>(length)?;
    let [factor, result] = [Memory::new(&factors), Memory::new(results.view_mut())]
        .map(|memory| Operand::dense(memory, order, order, order));
    let product = Product::new(kind, c64::ONE, factor, factor, c64::ZERO, result);
    // Without this room the ordinary kernels would be timed twice.
    gpu.scratch(Plan::new(&gpu, &Call::new(&product, 0..1)).bytes as usize)?;
    let mut least = [f64::INFINITY; 2];
    // The first round compiles the kernels.
    for _ in 0..4 {
        for (least, units) in least.iter_mut().zip([IntegerUnits::Never, IntegerUnits::Always]) {
            gpu.level3.set_integer_units(units);
            let time = gpu.queue().time(|| crate::gpu::level3::product(&gpu, &product))?;
            *least = least.min(time.as_secs_f64());
        }
    }
    let [ordinary_seconds, integer_seconds] = least;
    Ok(Trial { r#type: kind.name().to_owned(), order, ordinary_seconds, integer_seconds })
}
