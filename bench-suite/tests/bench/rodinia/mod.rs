//! Rodinia: what holds for every benchmark, and each against the original program's output.

mod every;
pub mod expected;
mod framework;
pub mod support;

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
#[cfg(feature = "gaussian")]
mod gaussian;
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
#[cfg(feature = "lud")]
mod lud;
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
