//! Adds outer products to a matrix in any storage.

use super::{Form, KernelProfile, line};
use crate::Result;
use crate::gpu::{Arguments, Gpu};
use crate::primitive::{Profile, RankUpdate};

/// The columns that an item updates.
const STRIP: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    form: Form,
    conjugated: [bool; 2],
    mirrored: bool,
}

pub(in crate::gpu) fn rank_update(gpu: &Gpu, problem: &RankUpdate) -> Result<()> {
    let &RankUpdate { kind, alpha, x, y, conjugated, mirrored, a } = problem;
    let form = Form::of(kind, a);
    let rows_each = 16 / kind.accumulator().size();
    let variant = Variant { form, conjugated, mirrored };
    let (kernel, group) =
        gpu.fitted_kernel(&variant, "rank_update", gpu.group_size(), |group| {
            (form.text().define("GROUP", group).define("STRIP", STRIP))
                .define("ROWS_EACH", rows_each)
                .define("RESIDENT", 3)
                .flag("CONJUGATE_X", conjugated[0])
                .flag("CONJUGATE_Y", conjugated[1])
                .flag("TWO_TERMS", mirrored)
                .source(
                    "rank_update",
                    &[include_str!("profile.cl"), include_str!("rank_update.cl")],
                )
        })?;
    let rows = a.rows.div_ceil(rows_each).next_power_of_two().min(group as usize);
    let groups =
        a.rows.div_ceil(rows * rows_each) * a.columns.div_ceil(group as usize / rows * STRIP);
    let mut arguments = Arguments::default();
    arguments.value(KernelProfile::new(gpu, Profile::of(a))?).write(a.memory).scalar(kind, alpha);
    arguments.vector(x, false).vector(y, false).value(rows.ilog2());
    // SAFETY: these are the kernel's parameters, and it keeps within the checked operands.
    unsafe { arguments.launch(gpu, &kernel, line(groups, group)) }
}
