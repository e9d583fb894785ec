//! The tuner: it searches for the tiles with which a device runs level 3 fastest.
//!
//! Every candidate is checked against a reference before it is timed, and every gain is stored at
//! once, so the search may be stopped or killed at any time. A [`Blas`] that is made later uses what
//! was stored for its device, and good defaults for the rest.

mod pacing;
mod search;
mod store;
mod trial;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;
use xpu_core::Queue;

pub(crate) use self::pacing::{is_modelled, paces};
pub(crate) use self::store::stored_ladder;
pub use self::store::{folder, path};
use self::trial::{Entrant, Trial};
pub use crate::gpu::level3::ladder::{Family, Size};
pub use crate::gpu::level3::tiles::{HopperTile, MmaTile, PortableTile, SolveTile, Tile};
use crate::{Blas, DType, Result};

/// A candidate must be this much faster to replace the tile in hand: less may be noise.
const GAIN: f64 = 1.02;

/// What the tuner is doing.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The share of the search that is done, from 0 to 1.
    pub fraction: f64,
    /// The type in hand.
    pub kind: DType,
    /// The candidate that is tried next.
    pub tile: Tile,
}

/// The outcome for one type, family and size.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The element type's name.
    pub r#type: &'static str,
    /// The size of problem.
    pub size: Size,
    /// The dimensions `[m, n, k]` of the problem that was timed.
    pub shape: [usize; 3],
    /// The fastest tile.
    pub tile: Tile,
    /// Its time.
    pub seconds: f64,
    /// The time of the tile that was in use before.
    pub previous_seconds: f64,
    /// The candidates that were tried.
    pub tried: usize,
    /// Those among them that did not compile, launch or verify.
    pub rejected: usize,
}

/// All that a search found.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The file that holds the device's results.
    pub path: PathBuf,
    /// What was searched, in order.
    pub outcomes: Vec<Outcome>,
    /// Whether the budget or the observer ended the search before every size had its turn.
    pub cut_short: bool,
}

/// Searches the `targets` that `queue`'s device can run, for about `budget` in all.
///
/// `observer` is called before each candidate, and may end the search.
pub fn tune(
    queue: &Queue,
    targets: &[(DType, Family)],
    budget: Duration,
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report> {
    let (blas, info, start) = (Blas::new(queue)?, queue.device().info(), Instant::now());
    let Some(gpu) = blas.gpu() else {
        let remedy = "it has no tiles to choose; name an OpenCL, CUDA or HIP device";
        return Err(xpu_core::Error::unsupported(info.selector, "tuning", remedy).into());
    };
    let mut report = Report { path: store::prepare(info)?, outcomes: Vec::new(), cut_short: false };
    // The large problems matter most, so they go first.
    let mut slots = Vec::new();
    for size in Size::ALL.into_iter().rev() {
        for &(kind, family) in targets {
            let runs = !kind.is_integer() && (info.capabilities.f64 || !kind.is_double());
            if let Some(ladder) = gpu.level3.ladder(info, family, kind).filter(|_| runs) {
                slots.push((kind, size, ladder[size as usize]));
            }
        }
    }

    for (done, &(kind, size, first)) in slots.iter().enumerate() {
        let (begun, left) = (Instant::now(), budget.saturating_sub(start.elapsed()));
        let share = left / (slots.len() - done) as u32;
        let mut proceeds = |tile| {
            let within = begun.elapsed().div_duration_f64(share).min(1.0);
            let fraction = (done as f64 + within) / slots.len() as f64;
            observer(Progress { fraction, kind, tile }).is_continue()
        };
        if done > 0 && left.is_zero() || !proceeds(first) {
            report.cut_short = true;
            break;
        }
        let mut trial = Trial::new(gpu, kind, size, first)?;
        let seconds = trial.time(Entrant::Tile(first))?;
        let (shape, r#type) = (trial.shape(), kind.name());
        let mut best = Outcome {
            r#type,
            size,
            shape,
            tile: first,
            seconds,
            previous_seconds: seconds,
            tried: 1,
            rejected: 0,
        };
        store::save(info, &best)?;

        let mut candidates = search::Candidates::around(first);
        while let Some(tile) = candidates.next(|tile| tile.validate(kind, info).is_ok()) {
            report.cut_short = !proceeds(tile);
            // Even a short budget tries one rival, for as long as any of it is left.
            if report.cut_short
                || begun.elapsed() > share && (best.tried > 1 || start.elapsed() > budget)
            {
                break;
            }
            best.tried += 1;
            match trial.time(Entrant::Tile(tile)) {
                Ok(seconds) if seconds * GAIN < best.seconds => {
                    (best.tile, best.seconds) = (tile, seconds);
                    store::save(info, &best)?;
                    candidates.move_to(tile);
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::info!(%kind, %tile, %error, "rejected a tile");
                    best.rejected += 1;
                }
            }
        }
        report.outcomes.push(best);
        if report.cut_short {
            break;
        }
    }
    Ok(report)
}
