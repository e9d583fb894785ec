//! What only group kernels have: shared memory, blocks over items, and operations across items.

use super::Emitter;
use super::code::{Binding, Code, Space};
use crate::kernel::value::{Literal, Type};

/// A block with at most this many rounds is unrolled, so that its loads are issued together.
const MAX_UNROLLED_ROUNDS: i128 = 16;

fn item() -> Code {
    Code::fixed("xpu_item_x()", Type::U32)
}

impl Emitter {
    /// OpenCL declares shared memory only in a kernel's outermost block, so all of it goes there.
    pub fn shared(&mut self, wanted: &str, ty: Type, length: usize) -> Code {
        let name = self.variable_name(wanted, true);
        self.declare_shared(&name, &ty, length);
        let length = Some(Box::new(Code::count(length)));
        Code { space: Space::Shared, length, ..Code::fixed(name, ty) }
    }

    fn declare_shared(&mut self, name: &str, ty: &Type, length: usize) {
        let line =
            format!("XPU_SHARED {} {name}[{}] XPU_ALIGN(16);", self.type_name(ty), length.max(1));
        if !self.shared.contains(&line) {
            self.shared.push(line);
            let bytes = ty.bytes().saturating_mul(length).saturating_add(15) & !15;
            self.shared_bytes = self.shared_bytes.saturating_add(bytes);
        }
    }

    /// Starts a block that each item runs once, and gives its head and the item.
    pub fn open_group(&mut self, name: &str, has_continue: bool) -> (String, Code) {
        self.open_block();
        let head = if has_continue {
            "for (bool xpu_once = true; xpu_once; xpu_once = false)"
        } else {
            ""
        };
        (head.to_owned(), self.declare(name, false, item()))
    }

    /// Starts a block that deals `0..count` to the items, and gives its head and the dealt value.
    fn open_dealt(&mut self, count: Code) -> (String, Code) {
        let (count, size) = (self.save(count), self.group_size as i128);
        let (counter, counted) = (self.temporary_name(), Code::count(self.group_size));
        let Some(count) = count.integer().filter(|count| *count <= MAX_UNROLLED_ROUNDS * size)
        else {
            self.open_block();
            let head = format!(
                "for (u32 {counter} = xpu_item_x(); {counter} < {}; {counter} += {size})",
                count.text
            );
            return (head, Code::fixed(counter, Type::U32));
        };
        self.line("XPU_UNROLL");
        self.open_block();
        let dealt = Code::infix(&Code::fixed(&counter, Type::U32), "+", &item(), Type::U32);
        if count % size != 0 {
            self.line(format!(
                "if ({counter} + {size} > {count} && {} >= {count}) continue;",
                dealt.text
            ));
        }
        (
            format!("for (u32 {counter} = 0; {counter} < {count}; {counter} += {})", counted.text),
            dealt,
        )
    }

    /// How many values `start..end` has, as a `u32`.
    fn span(&mut self, start: &Code, end: Code) -> Code {
        let is_from_zero = start.integer() == Some(0) && end.ty == Type::U32;
        if is_from_zero {
            return end;
        }
        let end = self.operation("max", &[end, start.clone()]);
        let [start, end] = [start.clone(), end].map(|bound| self.cast(bound, &Type::U32));
        self.operation("sub", &[end, start])
    }

    fn declare_after(&mut self, name: &str, start: Code, steps: Code) -> Code {
        let steps = self.cast(steps, &start.ty);
        let value =
            if start.integer() == Some(0) { steps } else { self.operation("add", &[start, steps]) };
        self.declare(name, false, value)
    }

    pub fn open_line(&mut self, name: &str, start: Code, end: Code) -> (String, Code) {
        let start = self.save(start);
        let count = self.span(&start, end);
        let (head, dealt) = self.open_dealt(count);
        (head, self.declare_after(name, start, dealt))
    }

    pub fn open_tile(&mut self, names: [&str; 2], bounds: [Code; 4]) -> (String, [Code; 2]) {
        let [top, bottom, left, right] = bounds.map(|bound| self.save(bound));
        let (height, width) = (self.span(&top, bottom), self.span(&left, right));
        let width = self.save(width);
        let count = self.operation("mul", &[height, width.clone()]);
        let (head, dealt) = self.open_dealt(count);
        // The block runs only if the tile has a column, but a compiler may reject a literal 0.
        let width = if width.integer() == Some(0) {
            Code::literal(Literal::Integer(1), Type::U32)
        } else {
            width
        };
        let [row, column] =
            ["/", "%"].map(|operator| Code::infix(&dealt, operator, &width, Type::U32));
        (head, [self.declare_after(names[0], top, row), self.declare_after(names[1], left, column)])
    }

    /// Calls the library's `reduce` or `scan`, combining values with `operation`.
    pub fn across_items(&mut self, template: &str, operation: &str, value: Code) -> Code {
        let ty = value.ty.clone();
        let scratch = format!("xpu_scratch_{}", self.type_name(&ty));
        self.declare_shared(&scratch, &ty, self.group_size);
        let combined =
            self.operation(operation, &["a", "b"].map(|name| Code::fixed(name, ty.clone())));
        let function = self.library_with(
            template,
            &ty,
            &format!("_{operation}"),
            &[("$COMBINED", &combined.text)],
        );
        let value = if template == "scan" { Code::prefix("&", &value, ty.clone()) } else { value };
        self.perform(Code::call(&function, &[&value, &Code::fixed(scratch, Type::Unit)], ty))
    }

    pub fn group_position(&self, question: &str) -> Code {
        let (text, binding) = match question {
            "size" => return Code::count(self.group_size),
            "count" => {
                ("xpu_groups_x() * xpu_groups_y() * xpu_groups_z()".to_owned(), Binding::Product)
            }
            "index" => (
                "(xpu_group_z() * xpu_groups_y() + xpu_group_y()) * xpu_groups_x() + xpu_group_x()"
                    .to_owned(),
                Binding::Sum,
            ),
            axis => (format!("xpu_group_{axis}()"), Binding::Primary),
        };
        Code { is_fixed: true, ..Code::new(text, binding, Type::U32) }
    }
}
