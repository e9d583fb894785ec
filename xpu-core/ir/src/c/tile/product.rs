//! Products that take their factors through shared memory, a stretch of the depth at a time.

use super::ahead::Ahead;
use super::memory::{Window, dividing};
use super::plan::Product;
use super::units::Unit;
use super::{Printer, scalar_of, tile_of};
use crate::c::code::Code;
use crate::{DType, Expr, Op, Type};

/// The most bytes of each row and column in a stretch.
const MAX_STRETCH_BYTES: usize = 128;
/// The most bytes that an item holds of a product's next stretch.
const MAX_AHEAD_BYTES: usize = 128;
/// After each line in shared memory, so that neighbouring lines start in different banks.
const PADDING_BYTES: usize = 16;

const LOAD_MATRICES: &str = "\
XPU_FN void $NAME(const XPU_LOCAL u16* line, u16* elements) {
#ifdef XPU_CUDA
    const u32 address = (u32)__cvta_generic_to_shared(line);
#else
    const u32 address = (u32)(size_t)line;
#endif
    u32 words[2];
    asm volatile(\"ldmatrix.sync.aligned.m8n8.x2$TURN.shared.b16 {%0, %1}, [%2];\"
                 : \"=r\"(words[0]), \"=r\"(words[1]) : \"r\"(address) : \"memory\");
    XPU_UNROLL for (u32 e = 0; e < 4; e++) elements[e] = (u16)(words[e / 2] >> e % 2 * 16);
}";

/// A stretch of a factor in shared memory. It lies there as it does where it comes from.
struct Panel<'a> {
    name: &'static str,
    tile: &'a Expr,
    window: Option<Window>,
    /// With this, each stretch is loaded into registers while the one before it is multiplied.
    ahead: Option<Ahead>,
    /// The tile's axis along the depth, and the one along which neighbours lie together.
    deep: usize,
    contiguous: usize,
    /// Its rows and columns.
    sides: [usize; 2],
}

impl Panel<'_> {
    fn pitch(&self) -> usize {
        let padding = PADDING_BYTES / tile_of(self.tile).0.size();
        self.sides[self.contiguous].next_multiple_of(padding) + padding
    }

    fn length(&self) -> usize {
        self.sides[1 - self.contiguous] * self.pitch()
    }

    /// The variable that holds an item's pieces of it.
    fn pieces(&self) -> String {
        match &self.ahead {
            Some(Ahead { factors: [left, right], .. }) => {
                format!("{}_{}_{}", self.name, left.0, right.0)
            }
            None => format!("{}_pieces", self.name),
        }
    }

    fn element(&self, at: [&str; 2]) -> String {
        let [outer, inner] = [at[1 - self.contiguous], at[self.contiguous]];
        format!("{}[({outer}) * {} + {inner}]", self.name, self.pitch())
    }

    /// The element at some depth of a row of the left factor, or of a column of the right one.
    fn along(&self, line: &str, depth: &str) -> String {
        self.element(if self.deep == 1 { [line, depth] } else { [depth, line] })
    }
}

impl Printer<'_> {
    pub(super) fn add_product(&mut self, sums: &Expr, factors: &[Expr]) {
        let Some(product) = Product::of(factors) else { return };
        let unit = self.tiles.unit_for(&product);
        let mut panels = [("xpu_rows", 0), ("xpu_columns", 1)].map(|(name, side)| {
            let source = self.tiles.sources.get(&product.factors[side]).cloned();
            let window = source.map(|it| self.window(&it));
            let contiguous = window.as_ref().map_or(1, |it| it.contiguous);
            let tile = &factors[side];
            // Single elements would each take a register.
            let is_wide = window.as_ref().is_some_and(|it| it.width > 1);
            let is_own = |it: &&Ahead| is_wide && it.factors == product.factors && it.side == side;
            let ahead = self.tiles.ahead.iter().find(is_own).cloned();
            Panel { name, tile, window, ahead, deep: 1 - side, contiguous, sides: tile_of(tile).1 }
        });
        let is_left_ready =
            panels[0].window.is_none() && unit.as_ref().is_some_and(|it| !it.takes_all_depths());
        let first = usize::from(is_left_ready);
        let size = product.factor.size();
        let step = unit.as_ref().map_or(1, |it| it.depth);
        let longest = product.depth.min(MAX_STRETCH_BYTES / size).max(step);
        for stretch in (1..=longest / step).rev().map(|it| it * step) {
            if product.depth.is_multiple_of(stretch) {
                panels.iter_mut().for_each(|it| it.sides[it.deep] = stretch);
                let length: usize = panels[first..].iter().map(Panel::length).sum();
                let ahead = panels.iter().filter(|it| it.ahead.is_some());
                let held: usize = ahead.map(|it| it.sides[0] * it.sides[1]).sum();
                if length * size <= self.tiles.target.shared_bytes
                    && held * size <= MAX_AHEAD_BYTES * self.tiles.items
                {
                    break;
                }
            }
        }
        let (depth, stretch) = (product.depth, panels[1].sides[0]);
        let unroll = if is_left_ready { "XPU_UNROLL" } else { "XPU_NO_UNROLL" };
        let head = format!("for (u32 xpu_done = 0; xpu_done < {depth}; xpu_done += {stretch})");
        panels.iter().for_each(|it| self.load_first_stretch(it));
        self.nest(&format!("{unroll} {head}"), |it| {
            it.fill_panels(&panels[first..], product.factor);
            panels.iter().for_each(|panel| it.load_next_stretch(panel, depth));
            match &unit {
                Some(unit) => it.multiply_on_unit(unit, sums, &panels, is_left_ready),
                None => it.multiply_plainly(sums, &panels),
            }
        });
    }

    /// The loads start before the barrier, while other items still read the last stretch.
    fn fill_panels(&mut self, panels: &[Panel<'_>], dtype: DType) {
        let mut offset = 0;
        for panel in panels {
            self.borrow_scratch(panel.name, dtype, offset, panel.length());
            offset += panel.length() * dtype.size();
            if let (Some(window), None) = (&panel.window, &panel.ahead) {
                let declaration = self.pieces_declaration(panel, window);
                self.line(declaration);
                self.load_stretch(panel, window, "xpu_done");
            }
        }
        self.line("xpu_barrier();");
        for panel in panels {
            match &panel.window {
                Some(window) => self.each_piece(panel, window, |it, piece, ty, at| {
                    let first = panel.element([&at[0], &at[1]]);
                    it.line(format!("*(XPU_LOCAL {ty}*)&{first} = {piece};"));
                }),
                None => self.spill(panel),
            }
        }
        self.line("xpu_barrier();");
    }

    fn pieces_declaration(&mut self, panel: &Panel<'_>, window: &Window) -> String {
        let width = dividing(window.width, panel.sides[panel.contiguous]);
        let rounds = (panel.sides[0] * panel.sides[1] / width).div_ceil(self.tiles.items);
        format!("{} {}[{rounds}];", self.piece_type(window, width), panel.pieces())
    }

    fn load_stretch(&mut self, panel: &Panel<'_>, window: &Window, first_depth: &str) {
        self.each_piece(panel, window, |it, piece, ty, mut at| {
            at[panel.deep] += &format!(" + {first_depth}");
            it.read_piece(piece, ty, window, &at);
        });
    }

    /// Nothing has loaded ahead for a loop's first turn.
    fn load_first_stretch(&mut self, panel: &Panel<'_>) {
        let (Some(window), Some(ahead)) = (&panel.window, &panel.ahead) else { return };
        let declaration = self.pieces_declaration(panel, window);
        self.output.shared.push(format!("    {declaration}"));
        let counter = self.scope.variables[&ahead.counter].clone();
        let start = self.expr(&ahead.start);
        let is_first = self.operation(Op::Eq, &[counter, start], Type::Bool).text;
        self.only_if(&[is_first], |it| it.load_stretch(panel, window, "0"));
    }

    /// After a product's last stretch comes the first one of the loop's next turn.
    fn load_next_stretch(&mut self, panel: &Panel<'_>, depth: usize) {
        let Some(ahead) = &panel.ahead else { return };
        let (counter, step) =
            (self.scope.variables[&ahead.counter].clone(), self.expr(&ahead.step));
        let (now, ty) = (counter.text.clone(), counter.ty.clone());
        let next = self.operation(Op::Add, &[counter.clone(), step], ty.clone()).text;
        self.nest("", |it| {
            let stretch = panel.sides[panel.deep];
            it.line(format!("const u32 xpu_deep = (xpu_done + {stretch}) % {depth};"));
            it.line(format!("const {ty} xpu_turn = xpu_deep == 0 ? {next} : {now};"));
            it.scope.variables.insert(ahead.counter, Code::primary("xpu_turn", ty));
            let window = it.window(&ahead.source);
            it.scope.variables.insert(ahead.counter, counter);
            it.load_stretch(panel, &window, "xpu_deep");
        });
    }

    /// Deals a panel's pieces to the items. `body` gets a variable for one, its type and its place.
    fn each_piece(
        &mut self,
        panel: &Panel<'_>,
        window: &Window,
        body: impl FnOnce(&mut Self, &str, &str, [String; 2]),
    ) {
        let width = dividing(window.width, panel.sides[panel.contiguous]);
        let (ty, items) = (self.piece_type(window, width), self.tiles.items);
        let across = panel.sides[panel.contiguous] / width;
        let count = across * panel.sides[1 - panel.contiguous];
        let (pieces, rounds) = (panel.pieces(), count.div_ceil(items));
        self.unrolled("xpu_e", rounds, 1, |it| {
            it.line(format!("const u32 xpu_at = xpu_e * {items} + xpu_item_x();"));
            let mut at = [format!("xpu_at / {across}"), format!("xpu_at % {across} * {width}")];
            at.rotate_left(1 - panel.contiguous);
            let test = (!count.is_multiple_of(items)).then(|| format!("xpu_at < {count}"));
            it.only_if(test.as_slice(), |it| body(it, &format!("{pieces}[xpu_e]"), &ty, at));
        });
    }

    /// Fills a panel from registers.
    fn spill(&mut self, panel: &Panel<'_>) {
        let (element, sides) = (self.own_element(panel.tile), tile_of(panel.tile).1);
        let mut at = self.coordinates(sides);
        at[panel.deep] += " - xpu_done";
        let mut tests = [self.within_tile(sides), self.is_first_holder(sides)].concat();
        tests.push(format!("{} < {}", at[panel.deep], panel.sides[panel.deep]));
        let copy = format!("{} = {element};", panel.element([&at[0], &at[1]]));
        self.each_held(sides, 1, |it| it.only_if(&tests, |it| it.line(copy)));
    }

    fn multiply_plainly(&mut self, sums: &Expr, panels: &[Panel<'_>; 2]) {
        let (ty, sides) = (scalar_of(sums), tile_of(sums).1);
        let (at, [rows, columns]) = (self.coordinates(sides), self.held(sides));
        let [left, right] = [0, 1].map(|axis| {
            let line = match self.axis(axis).is_ragged(sides[axis]) {
                true => format!("{} % {}", at[axis], sides[axis]),
                false => at[axis].clone(),
            };
            let factor =
                Code::primary(panels[axis].along(&line, "xpu_k"), scalar_of(panels[0].tile));
            self.cast(factor, &ty).text
        });
        let sum = Code::primary(self.own_element(sums), ty.clone());
        let factors = ["xpu_a", "xpu_b[xpu_j]"].map(|it| Code::primary(it, ty.clone()));
        let product = self.operation(Op::Mul, &factors, ty.clone());
        let added = self.operation(Op::Add, &[sum.clone(), product], ty.clone()).text;
        self.nest(&format!("for (u32 xpu_k = 0; xpu_k < {}; xpu_k++)", panels[1].sides[0]), |it| {
            it.line(format!("{ty} xpu_b[{columns}];"));
            it.unrolled("xpu_j", columns, 1, |it| it.line(format!("xpu_b[xpu_j] = {right};")));
            it.unrolled("xpu_i", rows, 1, |it| {
                it.line(format!("const {ty} xpu_a = {left};"));
                it.unrolled("xpu_j", columns, 1, |it| it.line(format!("{} = {added};", sum.text)));
            });
        });
    }

    fn multiply_on_unit(
        &mut self,
        unit: &Unit,
        sums: &Expr,
        panels: &[Panel<'_>; 2],
        is_left_ready: bool,
    ) {
        let (factor, (sum, sides)) = (tile_of(panels[0].tile).0, tile_of(sums));
        let text = format!(
            "XPU_FN void $NAME($S* top, $S* bottom, const $T* upper, const $T* lower, \
             const $T* column) {{\n{}\n}}",
            unit.body
        );
        let text = text.replace("$S", sum.name()).replace("$T", factor.name());
        let function = self.define(&format!("xpu_multiply_{factor}"), "", &text);
        let (sums, [rows, columns]) = (self.expr(sums).text, self.held(sides));
        let (down, across, elements) = (self.axis(0), self.axis(1), unit.elements);
        self.unrolled("xpu_k", panels[1].sides[0], unit.depth, |it| {
            it.line(format!("{factor} xpu_a[{rows}][{elements}], xpu_b[{elements}];"));
            it.unrolled("xpu_i", rows, 1, |it| {
                if !is_left_ready {
                    let first =
                        format!("{} - {}", down.coordinate(sides[0], "xpu_i"), unit.line.value());
                    return it.read_fragment(unit, &panels[0], &first, "xpu_a[xpu_i]");
                }
                let left = it.expr(panels[0].tile).text;
                let first = format!("(xpu_done + xpu_k) / {} * {elements}", unit.depth);
                it.unrolled("xpu_e", elements, 1, |it| {
                    it.line(format!("xpu_a[xpu_i][xpu_e] = {left}.at[xpu_i][{first} + xpu_e];"));
                });
            });
            it.unrolled("xpu_j", columns, across.run, |it| {
                let first = format!("xpu_j / {} * {}", across.run, across.span);
                it.read_fragment(unit, &panels[1], &first, "xpu_b");
                it.unrolled("xpu_i", rows, down.run, |it| {
                    let last = format!("xpu_i + {}", down.run - 1);
                    it.line(format!(
                        "{function}({sums}.at[xpu_i] + xpu_j, {sums}.at[{last}] + xpu_j, \
                         xpu_a[xpu_i], xpu_a[{last}], xpu_b);"
                    ));
                });
            });
        });
    }

    /// Reads the lane's part of the block of lines that starts at `first`.
    fn read_fragment(&mut self, unit: &Unit, panel: &Panel<'_>, first: &str, fragment: &str) {
        if unit.loads_matrices {
            let (turn, line) = match panel.deep == panel.contiguous {
                true => {
                    let line = format!("{first} + xpu_item_x() % 8");
                    ("", panel.along(&line, "xpu_k + xpu_item_x() / 8 % 2 * 8"))
                }
                false => (".trans", panel.along(first, "xpu_k + xpu_item_x() % 16")),
            };
            let function =
                self.define("xpu_load_matrices", "", &LOAD_MATRICES.replace("$TURN", turn));
            return self.line(format!("{function}(&{line}, {fragment});"));
        }
        let depth = match unit.takes_all_depths() {
            true => "xpu_e".to_owned(),
            false => unit.columns.coordinate(unit.depth, "xpu_e"),
        };
        let element =
            panel.along(&format!("{first} + {}", unit.line.value()), &format!("xpu_k + {depth}"));
        self.unrolled("xpu_e", unit.elements, 1, |it| {
            it.line(format!("{fragment}[xpu_e] = {element};"))
        });
    }
}
