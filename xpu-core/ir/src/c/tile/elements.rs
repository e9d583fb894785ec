//! Maps, reductions and transpositions of tiles in registers.

use super::layout::{COUNTERS, Digit};
use super::{MatrixUnits, Printer, scalar_of, tile_of};
use crate::c::code::Code;
use crate::c::library::SHUFFLE;
use crate::{
    DType, Effect, Expr, Items, Kind, Literal, Reduction, Statement, TileOp, Type, VariableId,
};

/// The most partial results that an item shares at once.
const MAX_SHARED_PARTIALS: usize = 8;

const ROUND_PAIR: &str = "\
XPU_FN void $NAME(const f32* pair, $T* rounded) {
    asm(\"{ .reg .b32 both; cvt.rn.$Tx2.f32 both, %3, %2; mov.b32 {%0, %1}, both; }\"
        : \"=h\"(rounded[0]), \"=h\"(rounded[1]) : \"f\"(pair[0]), \"f\"(pair[1]));
}";

impl Printer<'_> {
    pub(in crate::c) fn map(&mut self, items: &Items) {
        let Some((Statement::Perform(_, _, last), body)) = items.body.0.split_last() else {
            return;
        };
        let [result, _, value] = &last[..] else { return };
        let sides = tile_of(result).1;
        let log = std::mem::replace(&mut self.scope.log, "xpu_item_log");
        self.scope.is_in_items = true;
        self.nest("", |it| {
            // A fault ends loops, so one that only some items have is kept apart.
            if it.needs_fault[it.scope.id.0] {
                it.line("u32* const xpu_fault = xpu_element_fault;");
            }
            let rounds_pairs = it.rounds_pairs(value, sides);
            if rounds_pairs {
                it.line("f32 xpu_pair[2];");
            }
            it.each_held(sides, 1, |it| {
                it.only_if(&it.within_tile(sides), |it| {
                    body.iter().for_each(|statement| it.map_statement(statement, sides));
                    it.set_element(result, value, rounds_pairs);
                });
            });
        });
        self.scope.is_in_items = false;
        self.scope.log = log;
    }

    fn map_statement(&mut self, statement: &Statement, sides: [usize; 2]) {
        match statement {
            Statement::Perform(id @ Some(_), Effect::Tile(TileOp::Coordinate(axis)), _) => {
                self.result(*id, &self.coordinates(sides)[*axis]);
            }
            Statement::Perform(id @ Some(_), Effect::Tile(TileOp::Element), operands) => {
                let element = self.own_element(&operands[0]);
                self.result(*id, &element);
            }
            other => self.block(std::slice::from_ref(other)),
        }
    }

    /// NVIDIA's cards round two numbers to 16 bits faster than one.
    fn rounds_pairs(&self, value: &Expr, [_, columns]: [usize; 2]) -> bool {
        matches!(self.tiles.target.units, Some(MatrixUnits::Mma(80..) | MatrixUnits::Hopper))
            && value.kind == Kind::Cast
            && value.ty.is_half()
            && value.operands[0].ty == DType::F32.into()
            && self.axis(1).held(columns).is_multiple_of(2)
            && !self.axis(1).is_ragged(columns)
    }

    fn set_element(&mut self, result: &Expr, value: &Expr, rounds_pairs: bool) {
        let element = self.own_element(result);
        if !rounds_pairs {
            let value = self.expr(value).text;
            return self.line(format!("{element} = {value};"));
        }
        let single = self.expr(&value.operands[0]).text;
        let text = ROUND_PAIR.replace("$T", &value.ty.to_string());
        let function = self.define(&format!("xpu_round_pair_{}", value.ty), "", &text);
        self.line(format!("xpu_pair[xpu_j % 2] = {single};"));
        self.line(format!("if (xpu_j % 2) {function}(xpu_pair, &{element} - 1);"));
    }

    fn combine(&mut self, reduction: Reduction, total: &str, value: &str, ty: &Type) {
        let operands = [total, value].map(|it| Code::primary(it, ty.clone()));
        let combined = self.operation(reduction.operation(), &operands, ty.clone()).text;
        self.line(format!("{total} = {combined};"));
    }

    pub(super) fn reduce_tile(
        &mut self,
        id: VariableId,
        reduction: Reduction,
        axis: usize,
        tile: &Expr,
    ) {
        let (ty, sides) = (scalar_of(tile), tile_of(tile).1);
        let result = self.splat(id, &Code::literal(identity(reduction, &ty)).text);
        let (total, element) = (self.own_element(&result), self.own_element(tile));
        self.each_held(sides, 1, |it| {
            it.only_if(&it.within_tile(sides), |it| it.combine(reduction, &total, &element, &ty));
        });
        if sides[axis] == 1 {
            return;
        }
        let width = self.tiles.target.subgroup_width;
        for Digit { mut divisor, mut count, .. } in self.axis(axis).digits {
            while count.is_multiple_of(2)
                && divisor < width
                && self.tiles.items.is_multiple_of(width)
            {
                let shuffle = self.library(&SHUFFLE, &ty);
                self.each_held(tile_of(&result).1, 1, |it| {
                    let lane = format!("(xpu_item_x() ^ {divisor}) % {width}");
                    it.line(format!("const {ty} xpu_other = {shuffle}({total}, {lane});"));
                    it.combine(reduction, &total, "xpu_other", &ty);
                });
                divisor *= 2;
                count /= 2;
            }
            if count > 1 {
                let digit = Digit::new(divisor, count, 1);
                self.nest("", |it| it.combine_shared(reduction, 1 - axis, &result, digit));
            }
        }
    }

    /// Combines the results of the items that differ only in `digit`, in one order for all of them.
    fn combine_shared(&mut self, reduction: Reduction, kept: usize, result: &Expr, digit: Digit) {
        let (ty, (dtype, sides)) = (scalar_of(result), tile_of(result));
        let (total, items, line) = (self.own_element(result), self.tiles.items, COUNTERS[kept]);
        let lines = self.held(sides)[kept];
        let room = self.tiles.target.shared_bytes / (items * dtype.size());
        let batch = lines.min(room).clamp(1, MAX_SHARED_PARTIALS);
        self.borrow_scratch("xpu_partials", dtype, 0, batch * items);
        let Digit { divisor, count, .. } = digit;
        self.line(format!("const u32 xpu_first = xpu_item_x() - {} * {divisor};", digit.value()));
        self.unrolled("xpu_done", lines, batch, |it| {
            let each_line = |it: &mut Self, body: &dyn Fn(&mut Self)| {
                it.line("xpu_barrier();");
                it.unrolled("xpu_e", batch, 1, |it| {
                    it.line(format!("const u32 {line} = xpu_done + xpu_e;"));
                    it.only_if(&[format!("{line} < {lines}")], body);
                });
            };
            let partial = |item: &str| format!("xpu_partials[xpu_e * {items} + {item}]");
            each_line(it, &|it| it.line(format!("{} = {total};", partial("xpu_item_x()"))));
            each_line(it, &|it| {
                it.line(format!("{total} = {};", partial("xpu_first")));
                it.nest(&format!("for (u32 xpu_k = 1; xpu_k < {count}; xpu_k++)"), |it| {
                    let other = partial(&format!("xpu_first + xpu_k * {divisor}"));
                    it.combine(reduction, &total, &other, &ty);
                });
            });
        });
    }

    /// Through shared memory, in as many turns as it takes to fit there.
    pub(super) fn transpose(&mut self, id: VariableId, tile: &Expr) {
        let result = self.declare_tile(id);
        let (dtype, [rows, columns]) = tile_of(tile);
        let room = self.tiles.target.shared_bytes.min(16 << 10) / dtype.size();
        let (turn, total) = (room.clamp(1, rows * columns), rows * columns);
        self.nest("", |it| {
            it.borrow_scratch("xpu_turned", dtype, 0, turn);
            it.nest(
                &format!("for (u32 xpu_done = 0; xpu_done < {total}; xpu_done += {turn})"),
                |it| {
                    for (tile, is_read) in [(tile, true), (&result, false)] {
                        let (element, sides) = (it.own_element(tile), tile_of(tile).1);
                        let mut at = it.coordinates(sides);
                        at.rotate_left(usize::from(!is_read));
                        let mut tests = it.within_tile(sides);
                        tests.push(format!("xpu_at < {turn}"));
                        let copy = if is_read {
                            tests.extend(it.is_first_holder(sides));
                            format!("xpu_turned[xpu_at] = {element};")
                        } else {
                            format!("{element} = xpu_turned[xpu_at];")
                        };
                        it.line("xpu_barrier();");
                        it.each_held(sides, 1, |it| {
                            let [row, column] = at;
                            it.line(format!(
                                "const u32 xpu_at = {row} * {columns} + {column} - xpu_done;"
                            ));
                            it.only_if(&tests, |it| it.line(copy));
                        });
                    }
                },
            );
        });
    }
}

fn identity(reduction: Reduction, ty: &Type) -> Literal {
    match reduction {
        Reduction::Sum => Literal::from_integer(ty, 0),
        Reduction::Min => Literal::from_float(ty, f64::INFINITY),
        Reduction::Max => Literal::from_float(ty, f64::NEG_INFINITY),
    }
}
