//! Operations within subgroups.
//!
//! A subgroup is made of parts that the hardware runs in lock step. Shuffles work within a part,
//! and shared memory joins the parts. Where a stack has no shuffles, each part is one item.

use super::Printer;
use super::code::Code;
use super::library::{REDUCE, SHUFFLE, Template};
use crate::{Expr, Kind, Lane, Op, Reduction, SubgroupOp, Type, VariableId};

/// The narrowest subgroup of any hardware for which the dialect has shuffles.
const MIN_HARDWARE_WIDTH: usize = 32;

const EXCHANGE: Template = Template {
    name: "exchange",
    uses: &[&SHUFFLE],
    text: "\
XPU_FN $T $NAME($T a, u32 pick, XPU_LOCAL $T* scratch) {
    const u32 item = xpu_item_x(), lane = item % $WIDTH, source = item - lane + ($PICKED);
    if ($WIDTH == 1) return a;
#ifdef XPU_SUBGROUP
    if ($PART == $WIDTH) return $shuffle(a, source % XPU_SUBGROUP);
#endif
    scratch[item] = a;
    xpu_barrier();
    a = scratch[source];
    xpu_barrier();
    return a;
}",
};

const COMBINE: Template = Template {
    name: "subgroup",
    uses: &[&SHUFFLE],
    text: "\
XPU_FN $T $NAME($T a, XPU_LOCAL $T* scratch) {
    const u32 item = xpu_item_x(), first = item / $WIDTH * ($WIDTH / $PART);
#ifdef XPU_SUBGROUP
    XPU_UNROLL for (u32 distance = $PART / 2; distance > 0; distance /= 2) {
        const $T b = $shuffle(a, (item ^ distance) % XPU_SUBGROUP);
        a = $COMBINED;
    }
#endif
    if ($PART == $WIDTH) return a;
    if (item % $PART == 0) scratch[item / $PART] = a;
    xpu_barrier();
    a = scratch[first];
    for (u32 k = 1; k < $WIDTH / $PART; k++) {
        const $T b = scratch[first + k];
        a = $COMBINED;
    }
    xpu_barrier();
    return a;
}",
};

const RUNNING_SUM: Template = Template {
    name: "subgroup",
    uses: &[&SHUFFLE],
    text: "\
XPU_FN $T $NAME($T a, XPU_LOCAL $T* scratch) {
    const u32 item = xpu_item_x(), lane = item % $PART;
    $T b, before = 0;
#ifdef XPU_SUBGROUP
    XPU_UNROLL for (u32 distance = 1; distance < $PART; distance *= 2) {
        b = $shuffle(a, (item - distance) % XPU_SUBGROUP);
        if (lane >= distance) a = $COMBINED;
    }
    if (!$INCLUSIVE && $PART > 1) {
        b = $shuffle(a, (item - 1) % XPU_SUBGROUP);
        if (lane > 0) before = b;
    }
#endif
    const $T total = a;
    if (!$INCLUSIVE) a = before;
    if ($PART == $WIDTH) return a;
    if (lane == $PART - 1) scratch[item / $PART] = total;
    xpu_barrier();
    for (u32 k = item / $WIDTH * ($WIDTH / $PART); k < item / $PART; k++) {
        b = scratch[k];
        a = $COMBINED;
    }
    xpu_barrier();
    return a;
}",
};

const BALLOT: Template = Template {
    name: "ballot",
    uses: &[],
    text: "\
XPU_FN u64 $NAME(bool holds, XPU_LOCAL u64* scratch) {
    const u32 lane = xpu_item_x() % $WIDTH;
#ifdef XPU_SUBGROUP
    if ($PART == $WIDTH && $WIDTH > 1)
        return xpu_ballot(holds) >> (xpu_item_x() - lane) % XPU_SUBGROUP & ~(u64)0 >> (64 - $WIDTH);
#endif
    return $JOIN((u64)holds << lane, scratch);
}",
};

const BARRIER: Template = Template {
    name: "subgroup_barrier",
    uses: &[],
    text: "\
XPU_FN void $NAME() {
    if ($WIDTH == 1) return;
#ifdef XPU_SUBGROUP
    if ($PART == $WIDTH) xpu_subgroup_barrier(); else
#endif
    xpu_barrier();
}",
};

const REDUCE_EACH: Template =
    Template { name: "reduce_each", uses: &[&SHUFFLE], text: include_str!("reduce_each.h") };

impl Printer<'_> {
    pub(super) fn subgroup(
        &mut self,
        result: Option<VariableId>,
        (op, width): (SubgroupOp, u32),
        operands: &[Expr],
    ) {
        let ty = op.result(&operands.iter().map(|it| &it.ty).collect::<Vec<_>>());
        let ty = ty.unwrap_or(Type::Unit);
        let mut arguments: Vec<_> = operands.iter().map(|it| self.expr(it).text).collect();
        if op != SubgroupOp::Barrier {
            arguments.push(self.scratch(&ty));
        }
        let function = self.subgroup_function(op, width, &ty);
        self.result(result, &format!("{function}({})", arguments.join(", ")));
        if operands.iter().any(|it| it.any(&may_fail)) {
            self.leave_together();
        }
    }

    fn subgroup_function(&mut self, op: SubgroupOp, width: u32, ty: &Type) -> String {
        let (template, further) = match op {
            SubgroupOp::Shuffle(lane) => (&EXCHANGE, vec![("$PICKED", picked(lane).to_owned())]),
            SubgroupOp::Ballot => {
                let join = self.subgroup_function(SubgroupOp::Reduce(Reduction::Sum), width, ty);
                (&BALLOT, vec![("$JOIN", join)])
            }
            SubgroupOp::Reduce(it) => (&COMBINE, vec![self.combined(it.operation(), ty)]),
            SubgroupOp::ExclusiveSum | SubgroupOp::InclusiveSum => {
                let inclusive = u8::from(op == SubgroupOp::InclusiveSum).to_string();
                (&RUNNING_SUM, vec![self.combined(Op::Add, ty), ("$INCLUSIVE", inclusive)])
            }
            SubgroupOp::Barrier => (&BARRIER, Vec::new()),
        };
        let shape =
            [("$PART", "XPU_PART($WIDTH, $SIZE)".to_owned()), ("$WIDTH", width.to_string())];
        let words = [&further[..], &shape].concat();
        self.library_with(template, ty, &format!("_{}_{width}", op.name()), &words)
    }

    /// Combines the items' arrays of `length` numbers, element by element.
    pub(super) fn reduce_each(&mut self, op: Op, array: &Expr, ty: &Type, length: usize) -> String {
        let totals = format!("xpu_totals_{ty}_{length}");
        self.declare_shared(
            &totals,
            ty,
            (self.kernel.group_size / MIN_HARDWARE_WIDTH + 1) * length,
        );
        let combined = self.combined(op, ty);
        let variant = format!("_{}", op.name());
        let one = self.library_with(&REDUCE, ty, &variant, std::slice::from_ref(&combined));
        let array_type = self.type_name(&array.ty);
        let words =
            [combined, ("$ONE", one), ("$ARRAY", array_type), ("$COUNT", length.to_string())];
        let function = self.library_with(&REDUCE_EACH, ty, &variant, &words);
        format!("{function}({}, {totals}, {})", self.expr(array).text, self.scratch(ty))
    }

    /// The word that stands, in a template, for `op` on its `a` and `b`.
    pub(super) fn combined(&mut self, op: Op, ty: &Type) -> (&'static str, String) {
        let operands = ["a", "b"].map(|name| Code::primary(name, ty.clone()));
        ("$COMBINED", self.operation(op, &operands, ty.clone()).text)
    }

    /// Shared memory with a `ty` for each item. Whoever uses it ends with a barrier.
    pub(super) fn scratch(&mut self, ty: &Type) -> String {
        let scratch = format!("xpu_scratch_{}", self.type_name(ty));
        self.declare_shared(&scratch, ty, self.kernel.group_size);
        scratch
    }
}

fn may_fail(expr: &Expr) -> bool {
    matches!(expr.kind, Kind::Element(Some(_)) | Kind::Call(_))
}

fn picked(lane: Lane) -> &'static str {
    match lane {
        Lane::At => "pick % $WIDTH",
        Lane::Xor => "(lane ^ pick) % $WIDTH",
        Lane::Up => "pick <= lane ? lane - pick : lane",
        Lane::Down => "pick < $WIDTH - lane ? lane + pick : lane",
    }
}
