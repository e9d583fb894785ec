//! The Rodinia suite. Each benchmark is a module that implements [`Benchmark`].
//!
//! A benchmark has a cargo feature of its name, and `rodinia` turns them all on.

mod framework;

#[cfg(feature = "bfs")]
mod bfs;
#[cfg(feature = "btree")]
mod btree;
#[cfg(feature = "hotspot")]
mod hotspot;
#[cfg(feature = "huffman")]
mod huffman;
#[cfg(feature = "hybridsort")]
mod hybridsort;
#[cfg(feature = "kmeans")]
mod kmeans;
#[cfg(feature = "lavamd")]
mod lavamd;
#[cfg(feature = "nn")]
mod nn;
#[cfg(feature = "nw")]
mod nw;
#[cfg(feature = "particlefilter")]
mod particlefilter;
#[cfg(feature = "pathfinder")]
mod pathfinder;
#[cfg(feature = "streamcluster")]
mod streamcluster;

pub use framework::*;

/// Every benchmark in this build.
pub const BENCHMARKS: &[Entry] = &[
    #[cfg(feature = "bfs")]
    Entry::of::<bfs::Bfs>(),
    #[cfg(feature = "btree")]
    Entry::of::<btree::BPlusTree>(),
    #[cfg(feature = "hotspot")]
    Entry::of::<hotspot::Hotspot>(),
    #[cfg(feature = "huffman")]
    Entry::of::<huffman::Huffman>(),
    #[cfg(feature = "hybridsort")]
    Entry::of::<hybridsort::HybridSort>(),
    #[cfg(feature = "kmeans")]
    Entry::of::<kmeans::Kmeans>(),
    #[cfg(feature = "lavamd")]
    Entry::of::<lavamd::LavaMd>(),
    #[cfg(feature = "nn")]
    Entry::of::<nn::NearestNeighbours>(),
    #[cfg(feature = "nw")]
    Entry::of::<nw::NeedlemanWunsch>(),
    #[cfg(feature = "particlefilter")]
    Entry::of::<particlefilter::ParticleFilter>(),
    #[cfg(feature = "pathfinder")]
    Entry::of::<pathfinder::Pathfinder>(),
    #[cfg(feature = "streamcluster")]
    Entry::of::<streamcluster::StreamCluster>(),
];
