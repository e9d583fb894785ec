//! Which kernel computes a product, with which tile, in how many slices of the depth.
//!
//! A model gives the cycles of each way that the device has. It was fitted on Hopper; elsewhere
//! each method's cycles count by its measured [pace](Paces).

use super::call::Call;
use super::ladder::Family;
use super::method::{Method, Paces};
use super::tensor_text::is_split;
use super::tiles::Tile;
use super::variant::Variant;
use super::{direct, tile_cost};
use crate::gpu::Gpu;
use crate::{Result, c64};

/// Under this depth the split's own errors could pass the bound of a plain product.
const SHALLOWEST_SPLIT: usize = 128;
/// Fewer multiply-adds are not worth a measurement.
const LEAST_MEASURED: f64 = 1e6;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    /// One whose tile comes from a ladder.
    Tiled(Tile),
    Direct(direct::Plan),
    /// That for batches of tiny products.
    Tiny,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub(super) kernel: Kernel,
    pub(super) slice_depth: usize,
    /// What it takes beyond an empty launch.
    pub(super) cycles: f64,
}

impl Route {
    fn paced(self, pace: f64) -> Self {
        Self { cycles: self.cycles * pace, ..self }
    }

    pub(super) fn cheaper(self, other: Self) -> Self {
        if other.cycles < self.cycles { other } else { self }
    }
}

/// All of a whole call on which its route depends.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    variant: Variant,
    sizes: [usize; 4],
    /// Those of the factors' every column, and of each operand's `ld` alone.
    alignments: [bool; 5],
    reads: bool,
}

impl Key {
    fn of(call: &Call) -> Self {
        let (product, (m, n, k)) = (&call.product, call.product.shape());
        let [a, b] = direct::sides(call).map(|side| side.is_aligned);
        let [a_ld, b_ld] = [&product.a, &product.b].map(|it| tile_cost::is_level(it, product.kind));
        Self {
            variant: call.variant(),
            sizes: [m, n, k, call.items.len()],
            alignments: [a, b, a_ld, b_ld, call.has_level_result()],
            reads: product.beta != c64::ZERO,
        }
    }
}

pub(super) fn choose(gpu: &Gpu, call: &Call) -> Result<Route> {
    gpu.level3.route(Key::of(call), || {
        let (kind, paces) = (call.product.kind, paces(gpu, call));
        let must_be_plain = is_split(kind) && gpu.level3.is_plain();
        let paced = Method::ALL.into_iter().filter_map(|method| {
            let pace = paces.of(method).filter(|_| !(must_be_plain && method.uses_units()))?;
            Some(best_by(gpu, call, method)?.paced(pace))
        });
        let last_resort = || best_by(gpu, call, Method::DirectPlain);
        paced.reduce(Route::cheaper).or_else(last_resort).ok_or_else(|| super::no_tile(gpu, kind))
    })
}

/// For a product in double precision, the best of the kernels whose tiles come from a ladder.
pub(super) fn choose_tile(gpu: &Gpu, call: &Call) -> Result<Route> {
    let paces = paces(gpu, call);
    let families = [(Family::Portable, Some(paces.portable)), (Family::Tensor, paces.tensor)];
    let paced = families
        .into_iter()
        .filter_map(|(family, pace)| Some(tile_cost::choose(gpu, call, family)?.paced(pace?)));
    paced.reduce(Route::cheaper).ok_or_else(|| super::no_tile(gpu, call.product.kind))
}

/// The paces by which the routes of `call` are compared.
pub(super) fn paces(gpu: &Gpu, call: &Call) -> Paces {
    let (m, n, k) = call.product.shape();
    let work: f64 = [m, n, k, call.items.len()].map(|it| it as f64).iter().product();
    // Only NVIDIA's units take 8-bit factors, and nothing competes with them.
    let has_bytes = call.formats()[0].dtype().size() == 1;
    if has_bytes || gpu.is_dry_run() || crate::tune::is_modelled(gpu.info()) {
        Paces::MODELLED
    } else if work < LEAST_MEASURED {
        Paces::UNMEASURED
    } else {
        gpu.level3.paces(call.product.kind, |kind| crate::tune::paces(gpu, kind))
    }
}

/// The best route that `method` has for `call`, if the device has any.
pub(super) fn best_by(gpu: &Gpu, call: &Call, method: Method) -> Option<Route> {
    let is_shallow = is_split(call.product.kind) && call.product.a.columns < SHALLOWEST_SPLIT;
    match method {
        Method::DirectUnits | Method::DirectPlain => direct::choose(gpu, call, method.uses_units()),
        _ if !call.suits_every_kernel() => None,
        Method::Portable if tile_cost::is_tiny(&call.product) => Some(tile_cost::tiny(gpu, call)),
        Method::Portable => tile_cost::choose(gpu, call, Family::Portable),
        Method::Tensor if is_shallow || tile_cost::is_tiny(&call.product) => None,
        Method::Tensor => tile_cost::choose(gpu, call, Family::Tensor),
    }
}
