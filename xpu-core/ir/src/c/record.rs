//! The `u32` words through which kernels report to the host.
//!
//! The first item to fail claims [`KERNEL`] and describes its fault. Each printed line takes the
//! next place, while there is one. A value takes two words, the low one first. Either also sets the
//! word of host memory whose address is at [`FLAG`], unless that is 0.

use super::Printer;
use super::code::Code;
use crate::{Expr, Message, Shape, Site, SiteId, Type};

/// The number of the kernel that failed, or 0.
pub const KERNEL: usize = 0;
/// Its site, counted from 1.
pub const SITE: usize = 1;
/// The index of its item, row or group.
pub const POSITION: usize = 2;
/// How many lines kernels have tried to print. It may stop counting at [`COUNTED_LINES`].
pub const LINE_COUNT: usize = 3;
/// An address, in two words.
pub const FLAG: usize = 4;
/// The values of an assertion's message.
pub const VALUES: usize = 6;
/// The first line: a kernel's number, a site and the values.
pub const LINES: usize = VALUES + 2 * Message::MAX_VALUES;
/// The words in a line.
pub const LINE_WORDS: usize = 2 + 2 * Message::MAX_VALUES;
/// The lines that fit.
pub const MAX_LINES: usize = 1024;
/// Far enough from overflow for all the items that run at once to pass it.
pub const COUNTED_LINES: usize = 1 << 30;
/// The words in a record.
pub const WORDS: usize = LINES + MAX_LINES * LINE_WORDS;

const LOG: &str =
    "typedef struct { XPU_GLOBAL u32* record; u32 number, position; bool prints; } $NAME;";

impl Printer<'_> {
    pub(super) fn log_type(&mut self) -> String {
        self.define("xpu_log", "_t", LOG)
    }

    /// Declares a log, for the code in which `prints` holds.
    pub(super) fn declare_log(&mut self, name: &str, position: &str, prints: &str) {
        let (ty, number) = (self.log_type(), self.number());
        self.line(format!("const {ty} {name} = {{xpu_record, {number}, {position}, {prints}}};"));
    }

    fn number(&self) -> &'static str {
        match self.kernel.shape {
            Shape::Item | Shape::Tile => "xpu_shape.number",
            _ => "xpu_number",
        }
    }

    /// Records the bad index, if there was one.
    pub(super) fn report_fault(&mut self, fault: &str, position: &str) {
        let claim = format!("xpu_atomic_compare_swap(xpu_record, 0u, {})", self.number());
        self.nest(&format!("if ({fault} && {claim} == 0)"), |it| {
            it.line(format!("xpu_record[{SITE}] = {fault};"));
            it.line(format!("xpu_record[{POSITION}] = {position};"));
            it.line(format!("xpu_raise_flag(xpu_record + {FLAG});"));
        });
    }

    pub(super) fn report(&mut self, site: SiteId, values: &[Expr]) {
        let (log, number) = (self.scope.log, site.0 + 1);
        let record = format!("{log}.record");
        if matches!(self.kernel[site], Site::Print(_)) {
            let count = format!("{record} + {LINE_COUNT}");
            let counted = format!("xpu_atomic_load((XPU_GLOBAL volatile u32*){count})");
            return self.nest(&format!("if ({log}.prints && {counted} < {COUNTED_LINES})"), |it| {
                it.line(format!("const u32 xpu_line = xpu_atomic_add({count}, 1u);"));
                it.nest(&format!("if (xpu_line < {MAX_LINES})"), |it| {
                    let start = format!("{record} + {LINES} + xpu_line * {LINE_WORDS}");
                    it.line(format!("XPU_GLOBAL u32* xpu_words = {start};"));
                    it.line(format!("xpu_words[0] = {log}.number;"));
                    it.line(format!("xpu_words[1] = {number};"));
                    it.write_values("xpu_words", 2, values);
                    it.line(format!("xpu_raise_flag({record} + {FLAG});"));
                });
            });
        }
        self.nest("if (!*xpu_fault)", |it| {
            it.line(format!("*xpu_fault = {number};"));
            it.nest(
                &format!("if (xpu_atomic_compare_swap({record}, 0u, {log}.number) == 0)"),
                |it| {
                    it.line(format!("{record}[{SITE}] = {number};"));
                    it.line(format!("{record}[{POSITION}] = {log}.position;"));
                    it.write_values(&record, VALUES, values);
                    it.line(format!("xpu_raise_flag({record} + {FLAG});"));
                },
            );
        });
    }

    fn write_values(&mut self, words: &str, first: usize, values: &[Expr]) {
        for (at, value) in (first..).step_by(2).zip(values) {
            let (value, width) = (self.expr(value), value.ty.bits().max(32));
            let bits = match value.ty.is_float() {
                true => self.reinterpret(&value, &Type::unsigned(width)),
                false => Code::prefix(&format!("(u{width})"), &value, Type::unsigned(width)),
            };
            self.line(format!("{words}[{at}] = (u32){};", bits.text));
            if width == 64 {
                self.line(format!("{words}[{}] = (u32)({} >> 32);", at + 1, bits.text));
            }
        }
    }
}
