//! Rodinia: what holds for every benchmark, and each against the original program's output.

mod every;
pub mod expected;
mod framework;
pub mod support;
