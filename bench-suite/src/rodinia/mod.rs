//! The Rodinia suite. Each benchmark is a module that implements [`Benchmark`].
//!
//! A benchmark has a cargo feature of its name, and `rodinia` turns them all on.

mod framework;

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

pub use framework::*;

/// Every benchmark in this build.
pub const BENCHMARKS: &[Entry] = &[
    #[cfg(feature = "bfs")]
    Entry::of::<bfs::Bfs>(),
    #[cfg(feature = "hotspot")]
    Entry::of::<hotspot::Hotspot>(),
    #[cfg(feature = "kmeans")]
    Entry::of::<kmeans::Kmeans>(),
    #[cfg(feature = "lavamd")]
    Entry::of::<lavamd::LavaMd>(),
    #[cfg(feature = "nw")]
    Entry::of::<nw::NeedlemanWunsch>(),
    #[cfg(feature = "pathfinder")]
    Entry::of::<pathfinder::Pathfinder>(),
];
