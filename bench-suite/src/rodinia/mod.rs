//! The Rodinia suite. Each benchmark is a module that implements [`Benchmark`].
//!
//! A benchmark has a cargo feature of its name, and `rodinia` turns them all on.

mod framework;
#[cfg(any(feature = "heartwall", feature = "leukocyte"))]
mod video;

#[cfg(feature = "backprop")]
mod backprop;
#[cfg(feature = "bfs")]
mod bfs;
#[cfg(feature = "btree")]
mod btree;
#[cfg(feature = "cfd")]
mod cfd;
#[cfg(feature = "dwt2d")]
mod dwt2d;
#[cfg(feature = "heartwall")]
mod heartwall;
#[cfg(feature = "hotspot")]
mod hotspot;
#[cfg(feature = "hotspot3d")]
mod hotspot3d;
#[cfg(feature = "huffman")]
mod huffman;
#[cfg(feature = "hybridsort")]
mod hybridsort;
#[cfg(feature = "kmeans")]
mod kmeans;
#[cfg(feature = "lavamd")]
mod lavamd;
#[cfg(feature = "leukocyte")]
mod leukocyte;
#[cfg(any(feature = "gaussian", feature = "lud"))]
mod lu;
#[cfg(feature = "mummergpu")]
mod mummergpu;
#[cfg(feature = "myocyte")]
mod myocyte;
#[cfg(feature = "nn")]
mod nn;
#[cfg(feature = "nw")]
mod nw;
#[cfg(feature = "particlefilter")]
mod particlefilter;
#[cfg(feature = "pathfinder")]
mod pathfinder;
#[cfg(feature = "srad")]
mod srad;
#[cfg(feature = "streamcluster")]
mod streamcluster;

pub use framework::*;

/// Every benchmark in this build.
pub const BENCHMARKS: &[Entry] = &[
    #[cfg(feature = "backprop")]
    Entry::of::<backprop::Backprop>(),
    #[cfg(feature = "bfs")]
    Entry::of::<bfs::Bfs>(),
    #[cfg(feature = "btree")]
    Entry::of::<btree::BPlusTree>(),
    #[cfg(feature = "cfd")]
    Entry::of::<cfd::Cfd>(),
    #[cfg(feature = "dwt2d")]
    Entry::of::<dwt2d::Dwt2d>(),
    #[cfg(feature = "gaussian")]
    Entry::of::<lu::gaussian::Gaussian>(),
    #[cfg(feature = "heartwall")]
    Entry::of::<heartwall::Heartwall>(),
    #[cfg(feature = "hotspot")]
    Entry::of::<hotspot::Hotspot>(),
    #[cfg(feature = "hotspot3d")]
    Entry::of::<hotspot3d::Hotspot3d>(),
    #[cfg(feature = "huffman")]
    Entry::of::<huffman::Huffman>(),
    #[cfg(feature = "hybridsort")]
    Entry::of::<hybridsort::HybridSort>(),
    #[cfg(feature = "kmeans")]
    Entry::of::<kmeans::Kmeans>(),
    #[cfg(feature = "lavamd")]
    Entry::of::<lavamd::LavaMd>(),
    #[cfg(feature = "leukocyte")]
    Entry::of::<leukocyte::Leukocyte>(),
    #[cfg(feature = "lud")]
    Entry::of::<lu::lud::Lud>(),
    #[cfg(feature = "mummergpu")]
    Entry::of::<mummergpu::Mummer>(),
    #[cfg(feature = "myocyte")]
    Entry::of::<myocyte::Myocyte>(),
    #[cfg(feature = "nn")]
    Entry::of::<nn::NearestNeighbours>(),
    #[cfg(feature = "nw")]
    Entry::of::<nw::NeedlemanWunsch>(),
    #[cfg(feature = "particlefilter")]
    Entry::of::<particlefilter::ParticleFilter>(),
    #[cfg(feature = "pathfinder")]
    Entry::of::<pathfinder::Pathfinder>(),
    #[cfg(feature = "srad")]
    Entry::of::<srad::Srad>(),
    #[cfg(feature = "streamcluster")]
    Entry::of::<streamcluster::StreamCluster>(),
];
