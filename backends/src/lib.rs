//! The backends of xpu, one module each. The `xpu` crate gathers their providers into a registry.

pub mod cpu;
