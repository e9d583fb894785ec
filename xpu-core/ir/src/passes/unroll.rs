use std::collections::HashMap;

use crate::{Block, For, Function, Kernel, Kind, Literal, Statement, Stepping};

/// Writes out each loop that asks for it, has constant bounds and no jumps, and comes to at most
/// `max_statements`.
pub fn unroll_loops(kernel: &mut Kernel, max_statements: usize) {
    for function in kernel.all_functions_mut() {
        let mut body = std::mem::take(&mut function.body);
        unroll_in(&mut body, function, max_statements);
        function.body = body;
    }
}

fn unroll_in(block: &mut Block, function: &mut Function, max_statements: usize) {
    for mut statement in std::mem::take(&mut block.0) {
        for inner in statement.blocks_mut() {
            unroll_in(inner, function, max_statements);
        }
        if let Statement::For(it) = &statement
            && let Some(values) = counter_values(it, max_statements)
        {
            block.0.extend(values.into_iter().flat_map(|value| turn(it, value, function).0));
        } else {
            block.0.push(statement);
        }
    }
}

fn counter_values(it: &For, max_statements: usize) -> Option<Vec<i128>> {
    if !it.unroll || it.body.has_jump(&Statement::Break) || it.body.has_jump(&Statement::Continue) {
        return None;
    }
    let mut size = 0;
    it.body.walk(&mut |_| size += 1);
    let max_turns = max_statements / size.max(1);
    let (start, end) = (it.start.integer()?, it.end.integer()?);
    let values: &mut dyn Iterator<Item = i128> = match &it.stepping {
        Stepping::Up => &mut (start..end),
        Stepping::UpThrough => &mut (start..=end),
        Stepping::Down => &mut (start..end).rev(),
        Stepping::By(step) => &mut (start..end).step_by(usize::try_from(step.integer()?).ok()?),
    };
    let values: Vec<_> = values.take(max_turns + 1).collect();
    (values.len() <= max_turns).then_some(values)
}

/// A copy of the body for one value of the counter, with variables of its own.
fn turn(it: &For, value: i128, function: &mut Function) -> Block {
    let counter = Literal::from_integer(&it.start.ty, value).into();
    let mut body = Block(vec![Statement::Let(it.variable, Some(counter))]);
    body.0.extend_from_slice(&it.body.0);
    let mut renamed = HashMap::new();
    body.walk_mut(&mut |statement| {
        for expr in statement.exprs_mut() {
            expr.rewrite(&mut |part| {
                if let Kind::Variable(id) = &mut part.kind {
                    *id = *renamed.get(id).unwrap_or(id);
                }
            });
        }
        if let Some(declared) = statement.declared_mut() {
            let copy = function.add(function[*declared].clone());
            renamed.insert(std::mem::replace(declared, copy), copy);
        }
    });
    body
}
