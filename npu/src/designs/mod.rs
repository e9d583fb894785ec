//! The built-in designs, each with its inputs and its check. Most are `#[kernel]`s.
//! `reduce-add` and `softmax` are assembly, and double as examples for the [`builder`](crate::builder).
//!
//! ```
//! use xpu_npu::{designs, emulator_device, harness::Options};
//!
//! let relu = designs::find("relu")?;
//! let sizes = [("elements".to_owned(), 4096)];
//! let binary = relu.design(&sizes)?.build()?;
//! let outcome = relu.test(&sizes, 1)?.run(&emulator_device()?, &binary, &Options::default())?;
//! assert!(outcome.passed());
//! # Ok::<(), xpu_npu::Error>(())
//! ```

mod map;
mod matmul;
mod passthrough;
mod reduce_add;
mod relu;
mod softmax;
mod vector_add;
mod vector_exp;
mod vector_scalar_mul;

use fastrand::Rng;
use half::bf16;

use crate::builder::Design;
use crate::harness::Test;
use crate::{Error, Generation, Result};

/// Every built-in design; the first is the default.
pub const ALL: &[BuiltIn] = &[
    vector_exp::DESIGN,
    passthrough::DESIGN,
    vector_add::DESIGN,
    vector_scalar_mul::DESIGN,
    reduce_add::DESIGN,
    relu::DESIGN,
    softmax::DESIGN,
    matmul::INTEGER,
    matmul::BFLOAT,
];

/// The most values in one buffer of a built-in design.
const MOST_ELEMENTS: usize = 1 << 26;

/// The built-in design of this name, in any letter case and with `_` for `-`.
pub fn find(name: &str) -> Result<&'static BuiltIn> {
    let wanted = name.replace('_', "-");
    ALL.iter().find(|design| design.name.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        let names: Vec<_> = ALL.iter().map(|design| design.name).collect();
        Error::Invalid(format!(
            "there is no built-in design `{name}`; there are {}",
            names.join(", ")
        ))
    })
}

/// A design that is built from source in this crate.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    /// Its name.
    pub name: &'static str,
    /// What it computes.
    pub summary: &'static str,
    /// Its sizes, with their defaults.
    pub parameters: &'static [(&'static str, u64)],
    /// The other two are called only with sizes that this accepts.
    check_sizes: fn(&Sizes) -> Result<()>,
    design: fn(&Sizes) -> Result<Design>,
    test: fn(&Sizes, &mut Rng) -> Test,
}

impl BuiltIn {
    /// The design for npu1, with `settings` in place of its default sizes.
    pub fn design(&self, settings: &[(String, u64)]) -> Result<Design> {
        self.design_for(Generation::Npu1, settings)
    }

    /// The same, for either generation.
    pub fn design_for(&self, generation: Generation, settings: &[(String, u64)]) -> Result<Design> {
        let mut design = (self.design)(&self.sizes(generation, settings)?)?;
        design.target(generation);
        Ok(design)
    }

    /// Inputs made from `seed`, and the check of the results. They suit both generations.
    pub fn test(&self, settings: &[(String, u64)], seed: u64) -> Result<Test> {
        // The wider array takes all the sizes that the other does.
        let sizes = self.sizes(Generation::Npu2, settings)?;
        Ok((self.test)(&sizes, &mut Rng::with_seed(seed)))
    }

    fn sizes(&self, generation: Generation, settings: &[(String, u64)]) -> Result<Sizes> {
        let mut values = self.parameters.to_vec();
        for (key, value) in settings {
            let Some(known) = values.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case(key))
            else {
                let names: Vec<_> = self.parameters.iter().map(|(name, _)| *name).collect();
                let (design, names) = (self.name, names.join(", "));
                return Err(Error::Invalid(format!(
                    "{design} has no size `{key}`; it has {names}"
                )));
            };
            known.1 = *value;
        }
        let sizes = Sizes { design: self.name, generation, values };
        (self.check_sizes)(&sizes).map(|()| sizes)
    }
}

/// The value of each of a design's parameters.
struct Sizes {
    design: &'static str,
    generation: Generation,
    values: Vec<(&'static str, u64)>,
}

impl Sizes {
    fn get(&self, key: &str) -> usize {
        let value =
            self.values.iter().find(|(name, _)| *name == key).map_or(0, |(_, value)| *value);
        usize::try_from(value).unwrap_or(usize::MAX)
    }

    /// A size that counts columns of the array.
    fn columns(&self, key: &str) -> Result<usize> {
        self.checked(key, 1, self.generation.usable_columns().into())
    }

    /// A size that must be a multiple of `step` and at most `most`.
    fn checked(&self, key: &str, step: usize, most: usize) -> Result<usize> {
        let (value, most) = (self.get(key), most / step * step);
        if (step..=most).contains(&value) && value.is_multiple_of(step) {
            return Ok(value);
        }
        let multiple = if step > 1 { format!("a multiple of {step} ") } else { String::new() };
        Err(Error::Invalid(format!(
            "{} cannot have {key}={value}: with the other sizes as they are, it must be {multiple}from {step} to {most}",
            self.design
        )))
    }
}

/// The largest divisor of `count` that is at most `most`.
fn divisor(count: usize, most: usize) -> usize {
    (1..=most).rev().find(|divisor| count.is_multiple_of(*divisor)).unwrap_or(1)
}

/// Values spread evenly from `-limit` to `limit`.
fn bfloats(random: &mut Rng, count: usize, limit: f32) -> Vec<bf16> {
    (0..count).map(|_| bf16::from_f32((2.0 * random.f32() - 1.0) * limit)).collect()
}
