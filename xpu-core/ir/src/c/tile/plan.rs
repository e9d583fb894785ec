//! What a tile kernel does with its tiles, and the layout and instructions that suit that.

use std::collections::{HashMap, HashSet};

use super::ahead::{self, Ahead};
use super::layout::{self, Layout};
use super::rings::Rings;
use super::units::Unit;
use super::{Order, Target};
use crate::passes::Multiples;
use crate::{DType, Effect, Expr, Kernel, Kind, Statement, TileOp, VariableId};

/// The elements that an item should hold of a kernel's largest tile, and at most of its sums.
const ELEMENTS_PER_ITEM: usize = 32;
const MAX_SUMS_PER_ITEM: usize = 128;

/// A tile that is a part of an input, so that a product can fetch it from there.
#[derive(Clone)]
pub struct Source {
    /// The variable that its load declares, and that load's operands.
    pub load: VariableId,
    pub operands: Vec<Expr>,
    pub is_transposed: bool,
}

pub struct Product {
    pub factor: DType,
    pub factors: [VariableId; 2],
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

pub struct Plan {
    pub target: Target,
    pub multiples: Multiples,
    pub sources: HashMap<VariableId, Source>,
    /// The tiles that something other than a product reads.
    pub in_registers: HashSet<VariableId>,
    pub products: Vec<Product>,
    pub ahead: Vec<Ahead>,
    pub read_outputs: HashSet<VariableId>,
    pub layout: Layout,
    /// The items that hold tiles.
    pub items: usize,
    pub rings: Option<Rings>,
    /// Whether the code being printed only feeds the rings.
    pub is_feeding: bool,
    /// Whether it is within a warpgroup's turn.
    pub has_turn: bool,
    pub scratch_bytes: usize,
}

impl Plan {
    pub fn new(kernel: &Kernel, target: &Target) -> Self {
        let mut plan = Self {
            target: target.clone(),
            multiples: Multiples::of(kernel),
            sources: HashMap::new(),
            in_registers: HashSet::new(),
            products: Vec::new(),
            ahead: Vec::new(),
            read_outputs: HashSet::new(),
            layout: layout::grid([1, 1], 1),
            items: 1,
            rings: None,
            is_feeding: false,
            has_turn: false,
            scratch_bytes: 0,
        };
        let mut transposed = Vec::new();
        kernel.entry.body.walk(&mut |statement| plan.note(statement, &mut transposed));
        for (result, operand) in transposed.into_iter().rev() {
            if plan.in_registers.contains(&result) && !plan.sources.contains_key(&result) {
                plan.in_registers.insert(operand);
            }
        }
        plan.ahead = ahead::find(&kernel.entry, &plan);
        plan.rings = Rings::plan(kernel, &plan);
        plan.layout = plan.for_units().unwrap_or_else(|| plan.for_plain_arithmetic(kernel));
        plan.items = plan.layout.iter().flat_map(|it| &it.digits).map(|it| it.count).product();
        plan
    }

    fn note(&mut self, statement: &Statement, transposed: &mut Vec<(VariableId, VariableId)>) {
        let mut read = statement.exprs();
        match statement {
            Statement::Perform(Some(load), Effect::Tile(TileOp::Load), operands) => {
                let source =
                    Source { load: *load, operands: operands.clone(), is_transposed: false };
                self.sources.insert(*load, source);
            }
            Statement::Perform(result, Effect::Tile(TileOp::Transpose), operands) => {
                read.clear();
                if let Some((result, operand)) = result.zip(operands[0].root()) {
                    transposed.push((result, operand));
                    if let Some(it) = self.sources.get(&operand).cloned() {
                        self.sources
                            .insert(result, Source { is_transposed: !it.is_transposed, ..it });
                    }
                }
            }
            Statement::Perform(_, Effect::Tile(TileOp::Product | TileOp::AddProduct), operands) => {
                self.products.extend(Product::of(operands));
                read.retain(|it| it.root().is_none_or(|id| !self.sources.contains_key(&id)));
            }
            Statement::Perform(_, Effect::Tile(TileOp::ReadOutput), operands) => {
                self.read_outputs.extend(operands[0].root());
            }
            _ => {}
        }
        for expr in read {
            expr.walk(&mut |part| {
                if let Kind::Variable(id) = part.kind {
                    self.in_registers.insert(id);
                }
            });
        }
    }

    /// The instruction for `product`, if there is one whose blocks fill it.
    fn fitting_unit(&self, product: &Product) -> Option<Unit> {
        let unit = self.target.units?.unit(product.factor)?;
        let fits = product.rows.is_multiple_of(16)
            && product.columns.is_multiple_of(unit.columns.span)
            && product.depth.is_multiple_of(unit.depth)
            && unit.lanes <= self.target.max_group_size;
        fits.then_some(unit)
    }

    /// The same, if it also has the kernel's layout.
    pub fn unit_for(&self, product: &Product) -> Option<Unit> {
        self.fitting_unit(product).filter(|unit| {
            unit.layout(self.items / unit.lanes) == self.layout
                && !self.layout[0].is_ragged(product.rows)
        })
    }

    fn for_units(&self) -> Option<Layout> {
        let (unit, rows) =
            self.products.iter().find_map(|it| Some((self.fitting_unit(it)?, it.rows)))?;
        if let Some(rings) = &self.rings {
            return Some(unit.layout(rings.warps));
        }
        let words = |it: &Product| it.rows * it.columns * it.factor.size().div_ceil(4);
        let sums: usize = self.products.iter().map(words).sum();
        let wanted = if sums > 4 * unit.lanes * MAX_SUMS_PER_ITEM { 8 } else { 4 };
        let most = wanted.min(self.target.max_group_size / unit.lanes);
        let divides = |count: &usize| (rows / 16).is_multiple_of(*count);
        Some(unit.layout((1..=most).rev().find(divides)?))
    }

    fn for_plain_arithmetic(&self, kernel: &Kernel) -> Layout {
        let tiles = || kernel.entry.variables.iter().filter_map(|it| it.ty.tile());
        let sums = self.products.iter().map(|it| [it.rows, it.columns]);
        let area = |sides: &[usize; 2]| sides[0] * sides[1];
        let largest = sums.max_by_key(area).or(tiles().map(|(_, sides)| sides).max_by_key(area));
        let [rows, columns] = largest.unwrap_or([1, 1]);
        let narrowest = tiles().map(|(dtype, _)| dtype.size()).min().unwrap_or(4);
        let multiplies = !self.products.is_empty();
        let run = if multiplies { 4 } else { (16 / narrowest).min(8) };
        let run = run.min(1 << columns.trailing_zeros().min(3));
        let most = if multiplies { 256 } else { 1024 };
        let most = 1 << self.target.max_group_size.clamp(1, most).ilog2();
        let wanted = (rows * columns / ELEMENTS_PER_ITEM).next_power_of_two();
        let items = wanted.max(64).min(most);
        // A row within one subgroup is reduced without shared memory.
        let across = if multiplies { 16 } else { 32.max(items / rows.next_power_of_two()) };
        let across = across.min(columns.div_ceil(run).next_power_of_two()).min(items);
        layout::grid([(items / across).min(rows.next_power_of_two()), across], run)
    }

    /// How the parameter `id` lies in memory.
    pub fn order(&self, kernel: &Kernel, id: Option<VariableId>) -> Order {
        let position = kernel.entry.parameters.iter().position(|it| Some(*it) == id);
        position.and_then(|it| self.target.orders.get(it).copied()).unwrap_or(Order::Any)
    }
}

impl Product {
    /// The product whose operands end in the two factors.
    pub fn of(operands: &[Expr]) -> Option<Self> {
        let [.., left, right] = operands else { return None };
        let (factor, [rows, depth]) = left.ty.tile()?;
        let (_, [_, columns]) = right.ty.tile()?;
        Some(Self { factor, factors: [left.root()?, right.root()?], rows, columns, depth })
    }
}
