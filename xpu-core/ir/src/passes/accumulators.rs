use crate::{AtomicOp, Effect, Function, Kernel, Statement, VariableId};

/// Whether the kernel only adds to and subtracts from the elements of its atomic `parameter`, and
/// never looks at one. Threads may then keep sums of their own, and add them up at the end.
pub fn only_accumulates(kernel: &Kernel, parameter: VariableId) -> bool {
    within(kernel, &kernel.entry, parameter)
}

fn within(kernel: &Kernel, function: &Function, slice: VariableId) -> bool {
    !function.body.any(|statement| {
        let Statement::Perform(result, effect, operands) = statement else { return false };
        let mut uses = operands.iter().enumerate().filter(|(_, it)| it.root() == Some(slice));
        uses.any(|(position, _)| match (effect, result) {
            (Effect::Atomic(AtomicOp::Add | AtomicOp::Sub), None) => false,
            (Effect::Slice(_), Some(part)) => !within(kernel, function, *part),
            (Effect::Call(callee), _) => {
                let callee = &kernel[*callee];
                !within(kernel, callee, callee.parameters[position])
            }
            _ => true,
        })
    })
}
