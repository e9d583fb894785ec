//! Rodinia: what holds for every benchmark, and each against the original program's output.

mod every;
pub mod expected;
mod framework;
pub mod support;

#[cfg(feature = "bfs")]
mod bfs;
#[cfg(feature = "hotspot")]
mod hotspot;
#[cfg(feature = "kmeans")]
mod kmeans;
#[cfg(feature = "lavamd")]
mod lavamd;
#[cfg(feature = "nw")]
mod nw;
#[cfg(feature = "pathfinder")]
mod pathfinder;
