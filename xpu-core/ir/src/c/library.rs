//! The operations that C lacks, or leaves undefined for some operands. Each is defined for a type
//! when a kernel first uses it there.
//!
//! In a template `$T` is the type, `$U` its unsigned twin, `$W` an unsigned type of at least 32
//! bits that holds it, and `$LENGTH` the width of that. `$BITS`, `$SIGNED`, `$MIN` and `$MAX`
//! describe it, `$SIZE` is the group's size, and `$other(` calls a template that it uses.

use super::Printer;
use super::code::Code;
use crate::{Op, Type};

pub struct Template {
    pub name: &'static str,
    pub uses: &'static [&'static Template],
    pub text: &'static str,
}

macro_rules! templates {
    ($($constant:ident $name:literal $(uses $($used:ident),+)? => $text:expr;)*) => {$(
        pub const $constant: Template = Template { name: $name, uses: &[$($(&$used),+)?], text: $text };
    )*};
}

templates! {
    CHECK "check" => "\
XPU_FN u32 $NAME($T index, u32 length, u32 site, u32* fault) {
    const bool inside = !($SIGNED && index < 0) && ($W)index < length;
    *fault = inside || *fault ? *fault : site;
    return inside ? (u32)index : 0u;
}";
    CHECK_SPAN "check_span" => "\
XPU_FN u32 $NAME($T start, $T end, u32 length, u32 site, u32* fault) {
    const bool inside = !($SIGNED && start < 0) && start <= end && ($W)end <= length;
    *fault = inside || *fault ? *fault : site;
    return inside ? (u32)end - (u32)start : 0u;
}";
    DIV "div" => "\
XPU_FN $T $NAME($T a, $T b) {
    return b == 0 ? ($T)0 : $SIGNED && b == ($T)-1 ? ($T)(0u - ($W)a) : ($T)(a / b);
}";
    REM "rem" => "\
XPU_FN $T $NAME($T a, $T b) {
    return b == 0 ? a : $SIGNED && b == ($T)-1 ? ($T)0 : ($T)(a % b);
}";
    DIV_CEIL "div_ceil" uses DIV, REM => "\
XPU_FN $T $NAME($T a, $T b) {
    const $T rest = $rem(a, b);
    return ($T)($div(a, b) + (b != 0 && rest != 0 && (rest > 0) == (b > 0)));
}";
    ABS "abs" => "XPU_FN $T $NAME($T a) { return $SIGNED && a < 0 ? ($T)(0u - ($W)a) : a; }";
    MIN "min" => "XPU_FN $T $NAME($T a, $T b) { return a < b ? a : b; }";
    MAX "max" => "XPU_FN $T $NAME($T a, $T b) { return a > b ? a : b; }";
    CLAMP "clamp" => "\
XPU_FN $T $NAME($T a, $T low, $T high) {
    const $T raised = a < low ? low : a;
    return raised > high ? high : raised;
}";
    SATURATING_ADD "saturating_add" => "\
XPU_FN $T $NAME($T a, $T b) {
    const $T sum = ($T)(($W)a + ($W)b);
    return $SIGNED && b < 0 ? (sum > a ? $MIN : sum) : (sum < a ? $MAX : sum);
}";
    SATURATING_SUB "saturating_sub" => "\
XPU_FN $T $NAME($T a, $T b) {
    const $T difference = ($T)(($W)a - ($W)b);
    return $SIGNED && b < 0 ? (difference < a ? $MAX : difference) : (difference > a ? $MIN : difference);
}";
    ROTATE_LEFT "rotate_left" => "\
XPU_FN $T $NAME($T a, u32 count) {
#ifdef XPU_CUDA
    if (sizeof(a) == 4) return ($T)__funnelshift_l((u32)a, (u32)a, count);
#endif
    return ($T)(($W)($U)a << (count & ($BITS - 1)) | ($W)($U)a >> ((0u - count) & ($BITS - 1)));
}";
    ROTATE_RIGHT "rotate_right" uses ROTATE_LEFT =>
        "XPU_FN $T $NAME($T a, u32 count) { return $rotate_left(a, 0u - count); }";
    COUNT_ONES "count_ones" => "XPU_FN u32 $NAME($T a) { return xpu_count_ones_$LENGTH(($U)a); }";
    LEADING_ZEROS "leading_zeros" =>
        "XPU_FN u32 $NAME($T a) { return xpu_leading_zeros_$LENGTH(($U)a) - ($LENGTH - $BITS); }";
    TRAILING_ZEROS "trailing_zeros" uses COUNT_ONES =>
        "XPU_FN u32 $NAME($T a) { return $count_ones(($T)(~($W)a & (($W)a - 1u))); }";
    DOT_I8 "dot_i8" => "\
XPU_FN i32 $NAME(u32 a, u32 b) {
    i32 sum = 0;
#if defined(XPU_CUDA) && __CUDA_ARCH__ >= 610
    asm(\"dp4a.s32.s32 %0, %1, %2, 0;\" : \"=r\"(sum) : \"r\"(a), \"r\"(b));
#else
    for (u32 at = 0; at < 32; at += 8) sum += (i8)(a >> at) * (i8)(b >> at);
#endif
    return sum;
}";
    DOT_U8 "dot_u8" => "\
XPU_FN u32 $NAME(u32 a, u32 b) {
    u32 sum = 0;
#if defined(XPU_CUDA) && __CUDA_ARCH__ >= 610
    asm(\"dp4a.u32.u32 %0, %1, %2, 0;\" : \"=r\"(sum) : \"r\"(a), \"r\"(b));
#else
    for (u32 at = 0; at < 32; at += 8) sum += (a >> at & 255u) * (b >> at & 255u);
#endif
    return sum;
}";
    FRACT "fract" => "XPU_FN $T $NAME($T a) { return a - trunc(a); }";
    SIGNUM "signum" => "XPU_FN $T $NAME($T a) { return a != a ? a : copysign(($T)1, a); }";
    POWI "powi" => "\
XPU_FN $T $NAME($T a, i32 exponent) {
    $T power = 1;
    for (u32 bits = exponent < 0 ? 0u - (u32)exponent : (u32)exponent; bits != 0; bits >>= 1) {
        if (bits & 1) power *= a;
        a *= a;
    }
    return exponent < 0 ? 1 / power : power;
}";
    SATURATE "saturate" => "\
XPU_FN $T $NAME($FLOAT x) {
    return x != x ? ($T)0 : x <= $LOW ? $MIN : x >= $HIGH ? $MAX : ($T)x;
}";
    SHUFFLE "shuffle" => "\
#ifdef XPU_SUBGROUP
XPU_FN $T $NAME($T x, u32 lane) {
    union { $T value; u32 words[(sizeof($T) + 3) / 4]; } bits;
    bits.words[(sizeof($T) - 1) / 4] = 0;
    bits.value = x;
    XPU_UNROLL for (u32 k = 0; k < (sizeof($T) + 3) / 4; k++) bits.words[k] = xpu_shuffle(bits.words[k], lane);
    return bits.value;
}
#endif";
    REDUCE "reduce" uses SHUFFLE => include_str!("reduce.h");
    SCAN "scan" uses SHUFFLE => include_str!("scan.h");
}

pub fn of(op: Op) -> Option<&'static Template> {
    Some(match op {
        Op::Div | Op::DivByPositive => &DIV,
        Op::Rem | Op::RemByPositive => &REM,
        Op::DivCeil => &DIV_CEIL,
        Op::Abs => &ABS,
        Op::Min => &MIN,
        Op::Max => &MAX,
        Op::Clamp => &CLAMP,
        Op::SaturatingAdd => &SATURATING_ADD,
        Op::SaturatingSub => &SATURATING_SUB,
        Op::RotateLeft => &ROTATE_LEFT,
        Op::RotateRight => &ROTATE_RIGHT,
        Op::CountOnes => &COUNT_ONES,
        Op::LeadingZeros => &LEADING_ZEROS,
        Op::TrailingZeros => &TRAILING_ZEROS,
        Op::DotI8 => &DOT_I8,
        Op::DotU8 => &DOT_U8,
        Op::Fract => &FRACT,
        Op::Signum => &SIGNUM,
        Op::Powi => &POWI,
        _ => return None,
    })
}

impl Printer<'_> {
    /// Defines `template` for `ty`, and gives the function's name.
    pub(super) fn library(&mut self, template: &Template, ty: &Type) -> String {
        self.library_with(template, ty, "", &[])
    }

    /// The same for a template that has further `words`. `variant` sets its name apart.
    pub(super) fn library_with(
        &mut self,
        template: &Template,
        ty: &Type,
        variant: &str,
        words: &[(&str, String)],
    ) -> String {
        let mut text = template.text.to_owned();
        for used in template.uses {
            text = text.replace(&format!("${}", used.name), &self.library(used, ty));
        }
        let (type_name, bits) = (self.type_name(ty), ty.bits());
        let (least, greatest) = ty.range().unwrap_or_default();
        let common = [
            ("$U", format!("u{bits}")),
            ("$W", format!("u{}", bits.max(32))),
            ("$BITS", bits.to_string()),
            ("$LENGTH", bits.max(32).to_string()),
            ("$SIGNED", u8::from(ty.is_signed()).to_string()),
            ("$MIN", Code::whole(ty, least).text),
            ("$MAX", Code::whole(ty, greatest).text),
            ("$SIZE", self.kernel.group_size.to_string()),
            ("$T", type_name.clone()),
        ];
        for (word, replacement) in words.iter().chain(&common) {
            text = text.replace(word, replacement);
        }
        self.define(&format!("xpu_{}{variant}_{type_name}", template.name), "", &text)
    }
}
