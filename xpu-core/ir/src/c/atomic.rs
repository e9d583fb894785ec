//! Atomics. Every stack has those on 32-bit integers; the rest are native where they can be, and
//! otherwise compare and swap bits.

use super::Printer;
use super::code::{Code, qualifier};
use super::library::Template;
use crate::{AtomicOp, Op, Space, Type};

const LOAD: Template = Template {
    name: "atomic_load",
    uses: &[],
    text: "\
XPU_FN $T $NAME($SPACE$T* place) {
    const $U seen = xpu_atomic_load$ENDING(($SPACEvolatile $U*)place);
    return $SEEN;
}",
};

const COMPARE_SWAP: Template = Template {
    name: "atomic_compare_swap",
    uses: &[],
    text: "\
XPU_FN $T $NAME($SPACE$T* place, $T a, $T b) {
    const $U seen = xpu_atomic_compare_swap$ENDING(($SPACE$U*)place, $OLD, $NEW);
    return $SEEN;
}",
};

const UPDATE: Template = Template {
    name: "atomic",
    uses: &[],
    text: "\
XPU_FN $T $NAME($SPACE$T* place, $T b) {
$NATIVE    $U seen = xpu_atomic_load$ENDING(($SPACEvolatile $U*)place);
    for (;;) {
        const $T a = $SEEN;
        const $U expected = seen, changed = $NEW;
        if (changed == expected) return a;
        seen = xpu_atomic_compare_swap$ENDING(($SPACE$U*)place, expected, changed);
        if (seen == expected) return a;
    }
$END}",
};

impl Printer<'_> {
    /// An atomic access to the `ty` at `address`.
    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        (address, space): (&str, Space),
        operands: Vec<Code>,
        ty: &Type,
    ) -> Code {
        let mut address = address.to_owned();
        let function = if ty.is_integer() && ty.bits() == 32 {
            if matches!(op, AtomicOp::Load | AtomicOp::Store) {
                address = format!("({}volatile {ty}*){address}", qualifier(space));
            }
            format!("xpu_atomic_{}", op.name())
        } else {
            self.atomic_function(op, space, ty)
        };
        let address = Code::primary(address, Type::Unit);
        Code::call(&function, [&address].into_iter().chain(&operands), ty.clone())
    }

    fn atomic_function(&mut self, op: AtomicOp, space: Space, ty: &Type) -> String {
        let bits = Type::unsigned(ty.bits());
        let [a, b] = ["a", "b"].map(|name| Code::primary(name, ty.clone()));
        let new = match op.operation() {
            Some(operation) => self.operation(operation, &[a.clone(), b], ty.clone()),
            None => b,
        };
        let native = native(op, space, ty);
        let words = [
            ("$ENDING", if ty.bits() == 64 { "_64" } else { "" }.to_owned()),
            ("$END", if native.is_empty() { "" } else { "#endif\n" }.to_owned()),
            ("$NATIVE", native),
            ("$SPACE", qualifier(space).to_owned()),
            ("$SEEN", self.reinterpret(&Code::primary("seen", bits.clone()), ty).text),
            ("$OLD", self.reinterpret(&a, &bits).text),
            ("$NEW", self.reinterpret(&new, &bits).text),
        ];
        let memory = if space == Space::Shared { "_shared" } else { "" };
        match op {
            AtomicOp::Load => self.library_with(&LOAD, ty, memory, &words),
            AtomicOp::CompareSwap => self.library_with(&COMPARE_SWAP, ty, memory, &words),
            _ => self.library_with(&UPDATE, ty, &format!("_{}{memory}", op.name()), &words),
        }
    }
}

/// The branches, up to a last `#else`, for the stacks that have an instruction.
fn native(op: AtomicOp, space: Space, ty: &Type) -> String {
    let (word, constraint) = match (ty.is_float(), ty.bits()) {
        (true, 32) => ("f32", 'f'),
        (true, _) => ("f64", 'd'),
        _ => ("u64", 'l'),
    };
    let on_cuda = |call: &str| format!("#ifdef XPU_CUDA\n    return ($T){call};\n#else\n");
    match op.operation() {
        Some(operation @ (Op::Add | Op::Sub)) => {
            let added = format!("{}({word})b", if operation == Op::Sub { "-" } else { "" });
            let mut text = format!(
                "#if defined(XPU_HIP) || __CUDA_ARCH__ >= 600\n    \
                 return ($T)atomicAdd(({word}*)place, {added});\n"
            );
            if space == Space::Global {
                text += &format!(
                    "#elif XPU_PTX >= 60\n    {word} old;\n    \
                     asm volatile(\"atom.global.add.{word} %0, [%1], %2;\" : \"={constraint}\"(old) \
                     : \"l\"(place), \"{constraint}\"({added}) : \"memory\");\n    return ($T)old;\n"
                );
            }
            text + "#else\n"
        }
        _ if ty.is_float() => String::new(),
        Some(Op::Min) => on_cuda("atomicMin(place, b)"),
        Some(Op::Max) => on_cuda("atomicMax(place, b)"),
        Some(Op::And) => on_cuda("atomicAnd((u64*)place, (u64)b)"),
        Some(Op::Or) => on_cuda("atomicOr((u64*)place, (u64)b)"),
        Some(Op::Xor) => on_cuda("atomicXor((u64*)place, (u64)b)"),
        _ => on_cuda("atomicExch((u64*)place, (u64)b)"),
    }
}
