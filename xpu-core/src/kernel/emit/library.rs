//! The operations that C lacks, or leaves undefined for some operands. Each is defined for a type
//! when a kernel first uses it there.
//!
//! In a template `$T` is the type, `$U` its unsigned twin, `$W` an unsigned type of at least 32 bits
//! that holds it, `$LENGTH` is the width of that, `$BITS`, `$SIGNED`, `$MIN` and `$MAX` describe it, and `$other(` calls another template.

use super::Emitter;
use super::code::Code;
use crate::kernel::value::{Literal, Type};

const TEMPLATES: &str = include_str!("library.h");

impl Emitter {
    /// Defines the template `name` for `ty`, and gives the function's name.
    pub fn library(&mut self, name: &str, ty: &Type) -> String {
        self.library_with(name, ty, "", &[])
    }

    /// The same for a template that has further `words`. `variant` sets its name apart.
    pub fn library_with(
        &mut self,
        name: &str,
        ty: &Type,
        variant: &str,
        words: &[(&str, &str)],
    ) -> String {
        let mut text = template(name).unwrap_or_default().to_owned();
        let called = TEMPLATES.split("\n\n").filter_map(template_name);
        for other in called.filter(|other| *other != name) {
            if text.contains(&format!("${other}(")) {
                text =
                    text.replace(&format!("${other}("), &format!("{}(", self.library(other, ty)));
            }
        }
        text = text.replace(&format!("${name}("), "$NAME(");
        for (word, replacement) in words {
            text = text.replace(word, replacement);
        }
        let type_name = self.type_name(ty);
        if let &Type::Integer { signed, bits } = ty {
            let least = if signed { -1 << (bits - 1) } else { 0 };
            let bound = |value| Code::literal(Literal::Integer(value), ty.clone()).text;
            text = text
                .replace("$U", &format!("u{bits}"))
                .replace("$W", &format!("u{}", bits.max(32)))
                .replace("$BITS", &bits.to_string())
                .replace("$LENGTH", &bits.max(32).to_string())
                .replace("$SIGNED", if signed { "1" } else { "0" })
                .replace("$MIN", &bound(least))
                .replace("$MAX", &bound(least + (1 << bits) - 1));
        }
        let text = text.replace("$T", &type_name).replace("$SIZE", &self.group_size.to_string());
        self.define(&format!("xpu_{name}{variant}_{type_name}"), "", text.trim_end().to_owned())
    }
}

fn template_name(template: &str) -> Option<&str> {
    let line = template.lines().find(|line| line.starts_with("XPU_FN"))?;
    line.split_once('(')?.0.rsplit_once('$').map(|(_, name)| name)
}

fn template(name: &str) -> Option<&'static str> {
    TEMPLATES.split("\n\n").find(|template| template_name(template) == Some(name))
}
