//! Atomics. Every stack has those on 32-bit integers; the rest are native where they can be, and
//! otherwise compare and swap bits.

use super::Printer;
use super::code::{Binding, Code, qualifier};
use super::library::Template;
use crate::{AtomicOp, Op, Shape, Space, Type};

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
        // Every stack moves a word of shared memory whole, and OpenCL's atomics would cost far more.
        if self.kernel.shape == Shape::Row && space == Space::Shared && ty.bits() == 32 {
            let place = format!("*({}volatile {ty}*){address}", qualifier(space));
            match (op, &operands[..]) {
                (AtomicOp::Load, _) => return Code::new(place, Binding::Prefix, ty.clone()),
                (AtomicOp::Store, [value]) => {
                    return Code::primary(format!("{place} = {}", value.text), Type::Unit);
                }
                _ => {}
            }
        }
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
    let on_cuda_and_opencl = |cuda: &str, extension: &str, opencl: &str| {
        format!(
            "#ifdef XPU_CUDA\n    return ($T){cuda};\n\
             #elif defined(cl_khr_int64_{extension}_atomics)\n    return atom_{opencl}(place, b);\n"
        )
    };
    let extended = |cuda: &str| on_cuda_and_opencl(cuda, "extended", op.name());
    let branches = match op.operation() {
        Some(Op::Add) => addition("", space, ty),
        Some(Op::Sub) => addition("-", space, ty),
        _ if ty.is_float() => return String::new(),
        Some(Op::Min) => extended("atomicMin(place, b)"),
        Some(Op::Max) => extended("atomicMax(place, b)"),
        Some(Op::And) => extended("atomicAnd((u64*)place, (u64)b)"),
        Some(Op::Or) => extended("atomicOr((u64*)place, (u64)b)"),
        Some(Op::Xor) => extended("atomicXor((u64*)place, (u64)b)"),
        _ => on_cuda_and_opencl("atomicExch((u64*)place, (u64)b)", "base", "xchg"),
    };
    branches + "#else\n"
}

fn addition(sign: &str, space: Space, ty: &Type) -> String {
    let word = if ty.is_float() { ty.to_string() } else { "u64".to_owned() };
    let added = format!("{sign}({word})b");
    let on_opencl = if ty.is_float() {
        let memory = if space == Space::Shared { "shared" } else { "global" };
        let register = if ty.bits() == 32 { 'f' } else { 'd' };
        format!(
            "XPU_PTX >= 60\n    {word} old;\n    \
             asm volatile(\"atom.{memory}.add.{word} %0, [%1], %2;\" : \"={register}\"(old) \
             : \"l\"((u64)place), \"{register}\"({added}) : \"memory\");\n    return old;"
        )
    } else {
        format!("defined(cl_khr_int64_base_atomics)\n    return atom_add(place, ($T)({added}));")
    };
    format!(
        "#if defined(XPU_HIP) || __CUDA_ARCH__ >= 600\n    \
         return ($T)atomicAdd(({word}*)place, {added});\n#elif {on_opencl}\n"
    )
}
