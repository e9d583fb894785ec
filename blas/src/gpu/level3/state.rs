//! What the matrix-matrix primitives keep between calls.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use xpu_core::DeviceInfo;

use super::direct::Counters;
use super::ladder::{Family, Ladder};
use super::method::Paces;
use super::modular::Verdicts;
use super::route::{Key, Route};
use crate::{DType, IntegerUnits, Result};

/// Enough for the residues of an `f64` product of order 16,384 at once.
const SCRATCH_LIMIT: u64 = 12 << 30;

/// The routes that are remembered at most.
const MOST_ROUTES: usize = 4096;

pub(crate) struct State {
    ladders: Mutex<HashMap<(Family, DType), Option<Ladder>>>,
    paces: Mutex<HashMap<DType, Paces>>,
    routes: Mutex<HashMap<Key, Route>>,
    plain: AtomicBool,
    integer_units: Mutex<IntegerUnits>,
    pub(super) verdicts: Verdicts,
    scratch_limit: AtomicU64,
    tickets: AtomicU32,
    pub(super) counters: Counters,
}

impl Default for State {
    fn default() -> Self {
        let plain =
            std::env::var_os("XPU_BLAS_PLAIN").is_some_and(|it| !it.is_empty() && it != "0");
        Self {
            ladders: Mutex::default(),
            paces: Mutex::default(),
            routes: Mutex::default(),
            counters: Counters::default(),
            plain: plain.into(),
            integer_units: Mutex::default(),
            verdicts: Verdicts::default(),
            scratch_limit: SCRATCH_LIMIT.into(),
            // Far from the small numbers that scratch memory tends to hold.
            tickets: 0x9e37_79b9.into(),
        }
    }
}

impl State {
    /// The tuned or default tiles, if the device can run `family` for `kind`.
    pub(crate) fn ladder(&self, info: &DeviceInfo, family: Family, kind: DType) -> Option<Ladder> {
        *self.ladders.lock().entry((family, kind)).or_insert_with(|| {
            let defaults = family.defaults(kind, info)?;
            Some(crate::tune::stored_ladder(info, family, kind, defaults))
        })
    }

    /// Replaces the tiles, which must be valid and of `family`. `None` turns the family off.
    pub(crate) fn set_ladder(&self, family: Family, kind: DType, ladder: Option<Ladder>) {
        self.ladders.lock().insert((family, kind), ladder);
        self.routes.lock().clear();
    }

    /// The paces of `kind`, which `find` gives the first time.
    pub(super) fn paces(&self, kind: DType, find: impl FnOnce(DType) -> Paces) -> Paces {
        *self.paces.lock().entry(kind).or_insert_with(|| find(kind))
    }

    /// The route that such a call took before, since to `choose` takes as long as a small product.
    pub(super) fn route(&self, key: Key, choose: impl FnOnce() -> Result<Route>) -> Result<Route> {
        let mut routes = self.routes.lock();
        if let Some(&route) = routes.get(&key) {
            return Ok(route);
        }
        if routes.len() >= MOST_ROUTES {
            routes.clear();
        }
        let route = choose()?;
        routes.insert(key, route);
        Ok(route)
    }

    /// Whether f32 and c32 products keep away from the tensor cores.
    pub(crate) fn is_plain(&self) -> bool {
        self.plain.load(Ordering::Relaxed)
    }

    pub(crate) fn set_plain(&self, plain: bool) {
        self.plain.store(plain, Ordering::Relaxed);
        self.routes.lock().clear();
    }

    pub(super) fn integer_units(&self) -> IntegerUnits {
        if self.is_plain() { IntegerUnits::Never } else { *self.integer_units.lock() }
    }

    pub(super) fn set_integer_units(&self, units: IntegerUnits) {
        *self.integer_units.lock() = units;
    }

    /// The most scratch memory for one purpose: packed factors, or a copy of trmm's operand.
    pub(super) fn scratch_limit(&self, info: &DeviceInfo) -> u64 {
        let limit = self.scratch_limit.load(Ordering::Relaxed);
        limit.min(info.memory / 8).min(info.max_allocation).min(isize::MAX as u64)
    }

    pub(crate) fn set_scratch_limit(&self, bytes: u64) {
        self.scratch_limit.store(bytes, Ordering::Relaxed);
    }

    pub(super) fn next_ticket(&self) -> u32 {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }
}
