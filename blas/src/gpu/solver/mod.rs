//! The factorisations' narrowest steps on NVIDIA's cards.
//!
//! These are C because their groups wait for each other, which a `#[kernel]`'s cannot do.

mod cluster_panel;
mod tile_band;

pub(crate) use self::cluster_panel::{ClusterPanel, WIDEST_PANEL};
pub(crate) use self::tile_band::TileBand;

const SHARED: &str = include_str!("shared.cl");
