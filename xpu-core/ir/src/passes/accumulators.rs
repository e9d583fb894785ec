use crate::{
    AtomicOp, Effect, Expr, Function, FunctionId, Kernel, Kind, Passing, Space, Statement, Type,
    Variable, VariableId,
};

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

/// Has each group of an item kernel add to a shared copy of a `parameter` that it
/// [only accumulates](only_accumulates) in. The printer of C adds the copies to the buffer.
pub fn accumulate_in_shared(kernel: &mut Kernel, parameter: VariableId) {
    let Kernel { functions, entry, launch_shared, .. } = kernel;
    launch_shared.push((parameter, Expr::new(Type::U32, Kind::Length, [entry.read(parameter)])));
    move_to_shared(functions, entry, parameter);

    // An item's own inputs are loaded ahead, unless a helper may expect one in its buffer.
    let is_lent = |it: &Variable| matches!(it.passing, Passing::Reference { .. });
    if !functions
        .iter()
        .flat_map(|it| &it.variables)
        .any(|it| is_lent(it) && it.space == Space::Global)
    {
        let inputs =
            entry.variables.iter_mut().filter(|it| is_lent(it) && !it.passing.is_mutable());
        inputs.for_each(|it| it.space = Space::Private);
    }
}

/// A helper has a copy for each kind of memory, so each that is given `slice` gets a new one.
fn move_to_shared(functions: &mut Vec<Function>, function: &mut Function, slice: VariableId) {
    let mut moved = vec![slice];
    function.body.walk_mut(&mut |statement| {
        let Statement::Perform(result, effect, operands) = statement else { return };
        for (position, operand) in operands.iter().enumerate() {
            match effect {
                _ if !operand.root().is_some_and(|it| moved.contains(&it)) => {}
                Effect::Slice(_) => moved.extend(*result),
                Effect::Call(callee) => {
                    let mut copy = functions[callee.0].clone();
                    let parameter = copy.parameters[position];
                    move_to_shared(functions, &mut copy, parameter);
                    *callee = FunctionId(functions.len());
                    functions.push(copy);
                }
                _ => {}
            }
        }
    });
    moved.into_iter().for_each(|it| function.variables[it.0].space = Space::Shared);
}
