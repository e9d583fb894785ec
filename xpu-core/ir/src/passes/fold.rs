use std::collections::HashMap;

use crate::{
    Block, Effect, Expr, Function, FunctionId, Kernel, Kind, Literal, Op, Passing, Statement,
    Stepping, Table, VariableId,
};

/// Works out what is constant, and keeps only the branch that a constant chooses.
pub fn fold_constants(kernel: &mut Kernel) {
    let lent_of =
        |it: &Function| it.parameters.iter().map(|id| !it[*id].passing.is_value()).collect();
    let lent: &[Vec<bool>] = &kernel.functions.iter().map(lent_of).collect::<Vec<_>>();
    let Kernel { functions, entry, tables, .. } = kernel;
    for function in functions.iter_mut().chain([entry]) {
        let body = std::mem::take(&mut function.body);
        function.body = Folder { function, tables, lent, known: HashMap::new() }.block(body);
    }
}

struct Folder<'a> {
    function: &'a Function,
    tables: &'a [Table],
    /// For each helper, which of its arguments it borrows.
    lent: &'a [Vec<bool>],
    /// The variables that are constants, and the temporaries that only repeat something plain.
    known: HashMap<VariableId, Expr>,
}

impl Folder<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut folded = Vec::new();
        for mut statement in block.0 {
            match &mut statement {
                Statement::Perform(_, Effect::Call(callee), arguments) => {
                    self.fold_operands(arguments, Some(*callee));
                }
                other => other.exprs_mut().into_iter().for_each(|expr| self.fold(expr)),
            }
            if let Statement::If(condition, yes, no) = &mut statement
                && let Some(holds) = condition.boolean()
            {
                folded.extend(self.block(std::mem::take(if holds { yes } else { no })).0);
                continue;
            }
            if let Statement::Let(id, Some(value)) = &statement {
                let variable = &self.function[*id];
                let is_copy = variable.name.is_empty()
                    && !matches!(value.kind, Kind::Table(_) | Kind::Field(_))
                    && self.function.is_plain(value);
                if variable.passing == (Passing::Value { mutable: false })
                    && (value.literal().is_some() || is_copy)
                {
                    self.known.insert(*id, value.clone());
                }
            }
            for inner in statement.blocks_mut() {
                *inner = self.block(std::mem::take(inner));
            }
            folded.extend((!never_runs(&statement)).then_some(statement));
        }
        Block(folded)
    }

    /// A place keeps its variable, since a call borrows its address.
    fn fold_operands(&self, operands: &mut [Expr], callee: Option<FunctionId>) {
        for (position, operand) in operands.iter_mut().enumerate() {
            if callee.is_some_and(|it| self.lent[it.0][position]) {
                self.fold_place(operand);
            } else {
                self.fold(operand);
            }
        }
    }

    fn fold_place(&self, place: &mut Expr) {
        if let [whole, indices @ ..] = place.operands_mut() {
            self.fold_place(whole);
            self.fold_operands(indices, None);
        }
    }

    fn fold(&self, expr: &mut Expr) {
        let callee = if let Kind::Call(callee) = expr.kind { Some(callee) } else { None };
        self.fold_operands(expr.operands_mut(), callee);
        if let Some(simpler) = self.simpler(expr) {
            *expr = simpler;
        }
    }

    fn simpler(&self, expr: &Expr) -> Option<Expr> {
        match (expr.kind, &*expr.operands) {
            (Kind::Variable(id), _) => self.known.get(&id).cloned(),
            (Kind::Cast, [value]) => Some(value.literal()?.cast(&expr.ty).into()),
            (Kind::Reinterpret, [value]) => {
                Some(Literal::from_bits(&expr.ty, value.literal()?.bits()).into())
            }
            (Kind::Select, [condition, yes, no]) => {
                Some(if condition.boolean()? { yes } else { no }.clone())
            }
            (Kind::Field(_) | Kind::Element(_), _) => Some(self.in_table(expr)?.literal()?.into()),
            (Kind::Operation(op), operands) => {
                match operands.iter().map(Expr::literal).collect::<Option<Vec<_>>>() {
                    Some(literals) => op.evaluate(&literals).map(Expr::from),
                    None => unchanged(op, operands).cloned(),
                }
            }
            _ => None,
        }
    }

    fn in_table(&self, expr: &Expr) -> Option<&Expr> {
        match (expr.kind, &*expr.operands) {
            (Kind::Table(id), _) => Some(&self.tables[id.0].value),
            (Kind::Field(position), [whole]) => self.in_table(whole)?.operands.get(position),
            (Kind::Element(_), [array, index]) => {
                self.in_table(array)?.operands.get(usize::try_from(index.integer()?).ok()?)
            }
            _ => None,
        }
    }
}

/// The operand that an operation on integers leaves as it is.
fn unchanged(op: Op, operands: &[Expr]) -> Option<&Expr> {
    let [a, b] = operands else { return None };
    let (least, _) = a.ty.range()?;
    match (op, a.integer(), b.integer()) {
        (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr, _, Some(0)) => Some(a),
        (Op::Mul | Op::Div | Op::DivByPositive, _, Some(1)) => Some(a),
        (Op::Max, _, Some(floor)) if floor == least => Some(a),
        (Op::Add | Op::Or | Op::Xor, Some(0), _) | (Op::Mul, Some(1), _) => Some(b),
        _ => None,
    }
}

fn never_runs(statement: &Statement) -> bool {
    match statement {
        Statement::Items(items) => items.count.integer() == Some(0),
        Statement::For(it) => {
            it.start.integer().zip(it.end.integer()).is_some_and(|(start, end)| {
                start >= end + i128::from(it.stepping == Stepping::UpThrough)
            })
        }
        _ => false,
    }
}
