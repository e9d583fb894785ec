//! Substitution with a triangle in any storage. No block is inverted, so it is backward stable.

use super::{Form, KernelProfile, has_warps, line};
use crate::gpu::{Arguments, Gpu, Text};
use crate::primitive::{Profile, VectorSolve};
use crate::{Result, Triangle};

/// The warps that share a strip of rows, each with every fourth strip of columns.
const SPREAD: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    form: Form,
    backward: bool,
}

impl Variant {
    fn text(self) -> Text {
        self.form.text().flag("BACKWARD", self.backward)
    }
}

pub(in crate::gpu) fn vector_solve(gpu: &Gpu, problem: &VectorSolve) -> Result<()> {
    let &VectorSolve { kind, a, x } = problem;
    let variant =
        Variant { form: Form::of(kind, a), backward: a.triangle() == Some(Triangle::Upper) };
    let profile = Profile::of(a);
    let kernel_profile = KernelProfile::new(gpu, profile)?;
    let arguments = || {
        let mut arguments = Arguments::default();
        arguments.value(kernel_profile).read(a.memory).vector(x, true);
        arguments
    };
    let [profile_text, system_text] = [include_str!("profile.cl"), include_str!("system.cl")];
    if has_warps(gpu) {
        // A block's triangle fits in the shared memory that any kernel may declare.
        let depth = 16 / kind.size();
        let kernel = gpu.kernel(&variant, "solve_chain", || {
            let files = [
                profile_text,
                system_text,
                include_str!("warp.cl"),
                include_str!("solve_chain.cl"),
            ];
            (variant.text().define("DEPTH", depth).define("SPREAD", SPREAD).define("FOLDED", 32))
                .source("solve_chain", &files)
        })?;
        let blocks = x.length.div_ceil(32 * depth);
        let bytes = (blocks * depth + 1) * 32 * 2 * kind.size();
        let mail = gpu.scratch(bytes)?;
        gpu.queue().fill(mail.memory().view_mut().into_slice(..bytes)?, 0)?;
        let mut arguments = arguments();
        // SAFETY: these are the kernel's parameters; it keeps within the checked operands and a
        // mailbox for each strip, and its groups meet only through whole, marked words.
        return unsafe {
            arguments.write(mail.memory()).launch(
                gpu,
                &kernel,
                line(blocks, (32 * depth * SPREAD) as u32),
            )
        };
    }
    let widest = if kind.size() > 8 { 32 } else { gpu.group_size().min(64) };
    let (kernel, block) = gpu.fitted_kernel(&variant, "solve_step", widest, |block| {
        let files = [profile_text, system_text, include_str!("solve_steps.cl")];
        variant.text().define("GROUP", block).source("solve_steps", &files)
    })?;
    let block = block as usize;
    for first in (0..x.length).step_by(block) {
        let rows = if first == 0 { block } else { (x.length - first).min(profile.width().max(1)) };
        // SAFETY: these are the kernel's parameters; its groups write distinct rows, and read only
        // the block before them all.
        unsafe {
            arguments().value(first as i32).launch(
                gpu,
                &kernel,
                line(rows.div_ceil(block), block as u32),
            )?
        };
    }
    Ok(())
}
