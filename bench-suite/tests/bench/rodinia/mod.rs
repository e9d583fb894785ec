//! Rodinia: what holds for every benchmark, and each against the original program's output.

mod every;
pub mod expected;
mod framework;
pub mod support;

#[cfg(feature = "bfs")]
mod bfs;
#[cfg(feature = "btree")]
mod btree;
#[cfg(feature = "gaussian")]
mod gaussian;
#[cfg(feature = "heartwall")]
mod heartwall;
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
#[cfg(feature = "leukocyte")]
mod leukocyte;
#[cfg(feature = "lud")]
mod lud;
#[cfg(feature = "mummergpu")]
mod mummergpu;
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
