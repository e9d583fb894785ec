//! A kernel of the user's own, in a file of assembly.

use std::path::Path;

use clap::{Args, value_parser};
use xpu::npu::builder::{Design, Kernel, Streamed};
use xpu::npu::{Binary, Error, Generation};

use crate::failure::Failure;

#[derive(Args)]
#[command(next_help_heading = "Your own kernel (FILE.s)")]
pub struct Shape {
    /// Share each buffer equally between this many cores
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=8), requires = "buffer")]
    cores: u8,

    /// Cut each core's share into this many objects, which the kernel acquires in turn
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..), requires = "buffer")]
    objects: u32,
}

/// Whether a design's name is that of a file of assembly.
pub fn is_source(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("s"))
}

impl Shape {
    pub fn build(
        &self,
        file: &str,
        constants: &[(String, u64)],
        buffers: &[Streamed],
        generation: Generation,
        trace_bytes: usize,
    ) -> Result<Binary, Failure> {
        if buffers.is_empty() {
            return Err(Failure::usage(format!("give each buffer of {file} as a --buffer")));
        }
        let kernel = (constants.iter())
            .fold(Kernel::read(file)?, |kernel, (name, value)| kernel.constant(name, *value));
        let mut design = Design::streaming(&kernel, buffers, self.cores, self.objects as usize)?;
        design.target(generation);
        super::build(design, trace_bytes).map_err(|error| match error {
            Error::Kernel { source, .. } => Failure::usage(format!("{file}: {source}")),
            error => error.into(),
        })
    }
}
