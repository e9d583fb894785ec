//! Which factors can be loaded a turn of their loop ahead, on a device without a copy engine.
//!
//! A load never faults, so the one for the turn after the last does no harm.

use super::plan::{Plan, Product, Source};
use crate::{
    Block, Effect, Expr, For, Function, Kind, Op, Statement, Stepping, TileOp, VariableId,
};

/// A factor whose place changes only with the counter of a loop, in every turn of which it is used.
#[derive(Clone)]
pub struct Ahead {
    /// Both factors of its product, and which one it is.
    pub factors: [VariableId; 2],
    pub side: usize,
    /// Its indices name nothing that the loop's body declares.
    pub source: Source,
    pub counter: VariableId,
    pub start: Expr,
    pub step: Expr,
}

pub fn find(function: &Function, plan: &Plan) -> Vec<Ahead> {
    let mut found = Vec::new();
    function.body.walk(&mut |statement| {
        if let Statement::For(it) = statement {
            found.extend(in_loop(it, function, plan).into_iter().flatten());
        }
    });
    // A product is known by its factors.
    found
        .retain(|it| plan.products.iter().filter(|other| other.factors == it.factors).count() == 1);
    found
}

fn in_loop(it: &For, function: &Function, plan: &Plan) -> Option<Vec<Ahead>> {
    let step = match &it.stepping {
        Stepping::Up => Expr::count(1),
        Stepping::By(step) => step.clone(),
        _ => return None,
    };
    let skips =
        |statement: &Statement| Block(vec![statement.clone()]).has_jump(&Statement::Continue);
    let products = it.body.0.iter().take_while(|it| !skips(it)).filter_map(|it| match it {
        Statement::Perform(_, Effect::Tile(TileOp::Product | TileOp::AddProduct), operands) => {
            Product::of(operands)
        }
        _ => None,
    });
    let ahead = |(factors, side): ([VariableId; 2], usize)| {
        let mut source = plan.sources.get(&factors[side])?.clone();
        for index in &mut source.operands[2..] {
            *index = without_locals(index, &it.body, function)?;
        }
        let counts = |part: &Expr| part.kind == Kind::Variable(it.variable);
        let moves = source.operands.iter().any(|index| index.any(&counts));
        let (counter, start, step) = (it.variable, it.start.clone(), step.clone());
        moves.then_some(Ahead { factors, side, source, counter, start, step })
    };
    Some(products.flat_map(|it| [(it.factors, 0), (it.factors, 1)]).filter_map(ahead).collect())
}

/// `index` as plain arithmetic on the loop's counter and on what `body` leaves alone, if it is that.
fn without_locals(index: &Expr, body: &Block, function: &Function) -> Option<Expr> {
    match index.kind {
        Kind::Literal(_) | Kind::Position(_) => Some(index.clone()),
        Kind::Variable(id) if !function[id].passing.is_mutable() => {
            let declares = |it: &&Statement| matches!(it, Statement::Let(own, _) | Statement::Perform(Some(own), ..) if *own == id);
            match body.0.iter().find(declares) {
                None => Some(index.clone()),
                Some(Statement::Let(_, Some(value))) => without_locals(value, body, function),
                Some(_) => None,
            }
        }
        Kind::Operation(Op::Add | Op::Sub | Op::Mul) => {
            let operands = index.operands.iter().map(|it| without_locals(it, body, function));
            Some(Expr { operands: operands.collect::<Option<_>>()?, ..index.clone() })
        }
        _ => None,
    }
}
