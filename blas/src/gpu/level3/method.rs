//! The ways to multiply that compete for a call, and how each does on the card at hand.

use serde::{Deserialize, Serialize};

/// A family of kernels whose speed on one card says little about another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Portable,
    /// `hopper` or `mma`, with the packing that they need.
    Tensor,
    /// The direct kernel on the card's matrix units.
    DirectUnits,
    /// The direct kernel in ordinary arithmetic.
    DirectPlain,
}

impl Method {
    pub(super) const ALL: [Self; 4] =
        [Self::Portable, Self::Tensor, Self::DirectUnits, Self::DirectPlain];

    pub(super) fn uses_units(self) -> bool {
        matches!(self, Self::Tensor | Self::DirectUnits)
    }
}

/// The time of each method over what the cost model expects. One that has none is not chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Paces {
    pub(crate) portable: f64,
    pub(crate) tensor: Option<f64>,
    pub(crate) direct_units: Option<f64>,
    pub(crate) direct_plain: Option<f64>,
}

impl Paces {
    /// Those of the card on which the model was fitted.
    pub(crate) const MODELLED: Self = Self { direct_units: Some(1.0), ..Self::UNMEASURED };
    /// Some cards' matrix units are many times slower than those of their relatives.
    pub(crate) const UNMEASURED: Self =
        Self { portable: 1.0, tensor: Some(1.0), direct_units: None, direct_plain: None };

    pub(super) fn of(&self, method: Method) -> Option<f64> {
        match method {
            Method::Portable => Some(self.portable),
            Method::Tensor => self.tensor,
            Method::DirectUnits => self.direct_units,
            Method::DirectPlain => self.direct_plain,
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        Method::ALL.into_iter().filter_map(|it| self.of(it)).all(|it| it.is_finite() && it > 0.0)
    }
}
