//! The entry point of an item kernel whose groups each add to their own copies of some buffers.
//!
//! A group clears its copies, runs a long share of the items, and adds the copies to the buffers.

use super::Printer;
use super::code::Code;
use super::entry::Parameter;
use crate::{AtomicOp, Passing, Space};

/// The items whose inputs a thread loads together, in a short kernel.
pub(super) const LOADED_AHEAD: usize = 8;

impl Parameter {
    pub(super) fn is_loaded_ahead(&self) -> bool {
        matches!(self.passing, Passing::Reference { .. }) && self.space == Space::Private
    }
}

impl Printer<'_> {
    /// `call` runs the item `xpu_first + xpu_k`, whose inputs are at `xpu_at` among those loaded.
    pub(super) fn summing_body(
        &mut self,
        given: &[Parameter],
        ahead: usize,
        call: &dyn Fn(&mut Self),
    ) {
        let size = self.kernel.group_size;
        let copies = || given.iter().filter(|it| it.space == Space::Shared);
        let each_element = |it: &Parameter| {
            format!(
                "for (u32 xpu_i = xpu_item_x(); xpu_i < xpu_{}_count; xpu_i += {size})",
                it.name
            )
        };
        for it in copies() {
            self.line(format!("{} xpu_{}_shared[xpu_i] = 0;", each_element(it), it.name));
        }
        self.line("xpu_barrier();");

        self.line(
            "const u32 xpu_rest = xpu_first < xpu_shape.count ? xpu_shape.count - xpu_first : 0;",
        );
        self.line("const u32 xpu_end = xpu_rest < xpu_span ? xpu_rest : xpu_span;");
        self.line("u32 xpu_k = 0;");
        if ahead > 1 {
            self.rounds(given, ahead, call);
        }
        self.rounds(given, 1, call);

        self.line("xpu_barrier();");
        for it @ Parameter { name, id, .. } in copies() {
            let ty = &self.kernel.entry[*id].ty;
            let part = Code::primary(format!("xpu_{name}_shared[xpu_i]"), ty.clone());
            let (test, total) = (format!("if ({} != 0)", part.text), format!("{name} + xpu_i"));
            let addition = self.atomic(AtomicOp::Add, (&total, Space::Global), vec![part], ty);
            self.nest(&each_element(it), |it| it.line(format!("{test} {};", addition.text)));
        }
    }

    /// Runs a thread's items, `ahead` at a time, while it has as many.
    fn rounds(&mut self, given: &[Parameter], ahead: usize, call: &dyn Fn(&mut Self)) {
        let size = self.kernel.group_size;
        let each = format!("XPU_UNROLL for (u32 xpu_at = 0; xpu_at < {ahead}; xpu_at++)");
        self.nest(&format!("XPU_NO_UNROLL while (xpu_k + {} < xpu_end)", (ahead - 1) * size), |it| {
            for Parameter { name, id, .. } in given.iter().filter(|it| it.is_loaded_ahead()) {
                let ty = it.type_name(&it.kernel.entry[*id].ty);
                it.line(format!("{ty} xpu_{name}_loaded[{ahead}];"));
                it.line(format!(
                    "{each} xpu_{name}_loaded[xpu_at] = ({name} + xpu_first + xpu_k)[xpu_at * {size}];"
                ));
            }
            it.nest(&each, |it| {
                call(it);
                it.line(format!("xpu_k += {size};"));
            });
        });
    }
}
