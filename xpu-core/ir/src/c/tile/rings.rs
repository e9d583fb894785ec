//! Whether Hopper's copy engine can feed a kernel's products, and the shared memory for that.
//!
//! Each load that a product reads gets a ring of stages. One thread runs the kernel's scalar code
//! by itself and starts each load as soon as its ring has room. So loads run ahead through any
//! loops and branches, and into the next tile.

use super::hopper::WARPGROUP;
use super::plan::{Plan, Product};
use super::{Fetch, MatrixUnits, Order};
use crate::{Block, DType, Effect, Function, Kernel, Statement, TileOp, VariableId};

/// The bytes of a line of a slab, which is what the copy engine swizzles.
pub const LINE_BYTES: usize = 128;
/// The memory through which a warp stores its tiles.
pub const OUTBOX_BYTES: usize = 16 * (LINE_BYTES + 16);
/// Slabs start on this. One more such block holds the barriers.
pub const ALIGNMENT: usize = 1024;
const MAX_STAGES: usize = 6;
const MAX_RINGS: usize = 8;

/// A stage holds a tile as it lies in memory, cut into slabs along its contiguous axis.
#[derive(Clone)]
pub struct Ring {
    pub load: VariableId,
    pub fetch: Fetch,
    /// The contiguous axis of the tile as it is loaded.
    pub contiguous: usize,
    pub slabs: usize,
    pub slab_bytes: usize,
    pub stages: usize,
}

impl Ring {
    pub fn stage_bytes(&self) -> usize {
        self.slabs * self.slab_bytes
    }
}

#[derive(Clone)]
pub struct Rings {
    pub all: Vec<Ring>,
    /// The warps that multiply.
    pub warps: usize,
    /// The results of the products after which two warpgroups [take turns](Self::find_turns).
    pub turns: Vec<VariableId>,
}

impl Rings {
    pub fn plan(kernel: &Kernel, plan: &Plan) -> Option<Self> {
        let rows = plan.products.first()?.rows;
        let warps = match rows {
            64 | 128 | 192 => rows / 16,
            256 => 8,
            _ => return None,
        };
        if plan.target.units != Some(MatrixUnits::Hopper) || needs_barrier(kernel, plan) {
            return None;
        }
        let mut rings = Self { all: Vec::new(), warps, turns: Vec::new() };
        for product in &plan.products {
            rings.add_factors(kernel, plan, product).filter(|()| product.rows == rows)?;
        }
        let mut in_loops = Vec::new();
        kernel.entry.body.walk(&mut |statement| {
            if matches!(statement, Statement::For(_) | Statement::Loop(_)) {
                statement.blocks()[0].walk(&mut |inner| in_loops.extend(loaded(inner)));
            }
        });
        let fits = |rings: &Self| rings.bytes() <= plan.target.dynamic_shared_bytes;
        let deepened = |rings: &Self, is_in_loop: bool| {
            let mut deeper = rings.clone();
            let chosen =
                deeper.all.iter_mut().filter(|it| in_loops.contains(&it.load) == is_in_loop);
            chosen.for_each(|it| it.stages += 1);
            Some(deeper).filter(fits)
        };
        for is_in_loop in [true; MAX_STAGES - 1].into_iter().chain([false]) {
            rings = deepened(&rings, is_in_loop).unwrap_or(rings);
        }
        if warps == 2 * WARPGROUP {
            rings.find_turns(&kernel.entry.body);
        }
        Some(rings).filter(|it| fits(it) && it.all.len() <= MAX_RINGS)
    }

    fn add_factors(&mut self, kernel: &Kernel, plan: &Plan, product: &Product) -> Option<()> {
        let size = product.factor.size();
        let is_half = matches!(product.factor, DType::F16 | DType::Bf16);
        let fits = (is_half || product.factor == DType::I8)
            && (product.depth * size).is_multiple_of(32)
            && (product.columns * size).is_multiple_of(16)
            && product.columns <= 256;
        fits.then_some(())?;
        for (side, factor) in product.factors.iter().enumerate() {
            let Some(source) = plan.sources.get(factor) else {
                (side == 0 && is_half).then_some(())?;
                continue;
            };
            let (array, indices) = (source.operands[0].root(), &source.operands[2..]);
            let contiguous = match plan.order(kernel, array) {
                Order::Rows => 1,
                Order::Columns => 0,
                Order::Any => return None,
            };
            let (_, sides) = kernel.entry[source.load].ty.tile()?;
            let lines = sides[1 - contiguous];
            let is_along_depth = contiguous ^ usize::from(source.is_transposed) == 1 - side;
            let fits = matches!(indices.len(), 2 | 3)
                && plan.multiples.factor(&indices[indices.len() + contiguous - 2], 16) * size >= 16
                && lines <= 256
                && (is_half || is_along_depth);
            fits.then_some(())?;
            if self.all.iter().all(|it| it.load != source.load) {
                let parameter = kernel.entry.parameters.iter().position(|it| Some(*it) == array)?;
                self.all.push(Ring {
                    load: source.load,
                    fetch: Fetch { parameter, tile: [(LINE_BYTES / size) as u32, lines as u32] },
                    contiguous,
                    slabs: (sides[contiguous] * size).div_ceil(LINE_BYTES),
                    slab_bytes: lines * LINE_BYTES,
                    stages: 1,
                });
            }
        }
        Some(())
    }

    /// If only one warpgroup at a time works through the maps between two products, the other keeps
    /// the matrix units busy. A turn must reach its end without waiting for the other warpgroup.
    fn find_turns(&mut self, block: &Block) {
        let multiplies = |it: &Statement| {
            matches!(
                it,
                Statement::Perform(_, Effect::Tile(TileOp::Product | TileOp::AddProduct), _)
            )
        };
        let jumps = |it: &Statement| {
            matches!(it, Statement::Break | Statement::Continue | Statement::Return(_))
        };
        let loops = |it: &Statement| matches!(it, Statement::For(_) | Statement::Loop(_));
        for (position, statement) in block.0.iter().enumerate() {
            statement.blocks().into_iter().for_each(|inner| self.find_turns(inner));
            let rest = &block.0[position + 1..];
            let (Statement::Perform(Some(result), Effect::Tile(TileOp::Product), _), Some(length)) =
                (statement, rest.iter().position(multiplies))
            else {
                continue;
            };
            let has_one_stage = |load| self.all.iter().any(|it| it.load == load && it.stages == 1);
            let may_wait = |it: &Statement| loaded(it).is_some_and(has_one_stage);
            let turn = Block(rest[..length].to_vec());
            if turn.any(|it| matches!(it, Statement::Items(_)))
                && !turn.any(|it| multiplies(it) || jumps(it) || loops(it) || may_wait(it))
            {
                self.turns.push(*result);
            }
        }
    }

    pub fn stage_bytes(&self) -> usize {
        self.all.iter().map(|it| it.stages * it.stage_bytes()).sum()
    }

    pub fn bytes(&self) -> usize {
        2 * ALIGNMENT + self.stage_bytes() + self.warps * OUTBOX_BYTES
    }
}

fn loaded(statement: &Statement) -> Option<VariableId> {
    match statement {
        Statement::Perform(result, Effect::Tile(TileOp::Load), _) => *result,
        _ => None,
    }
}

/// The thread that feeds the rings would never come to a barrier.
fn needs_barrier(kernel: &Kernel, plan: &Plan) -> bool {
    kernel.entry.body.any(|statement| match statement {
        Statement::Perform(Some(id), Effect::Tile(op), _) => match op {
            TileOp::Reduce(_, axis) => *axis == 0,
            TileOp::Transpose => !plan.sources.contains_key(id) && plan.in_registers.contains(id),
            TileOp::ReadOutput => kernel.tile().is_some_and(|sides| sides.contains(&1)),
            _ => false,
        },
        _ => false,
    })
}

/// Leaves of a body what the thread that feeds the rings runs.
pub fn keep_loads(block: &mut Block, function: &Function) {
    block.0.retain_mut(|statement| {
        statement.blocks_mut().into_iter().for_each(|inner| keep_loads(inner, function));
        match statement {
            Statement::Let(id, _) => function[*id].ty.tile().is_none(),
            Statement::Assign(place, _) => place.ty.tile().is_none(),
            Statement::Perform(_, Effect::Tile(op), _) => *op == TileOp::Load,
            other => !matches!(other, Statement::Items(_)),
        }
    });
}

/// Says where each loaded tile is read for the last time, in the block that loads it.
pub fn add_discards(block: &mut Block, function: &Function, plan: &Plan) {
    for statement in &mut block.0 {
        statement.blocks_mut().into_iter().for_each(|inner| add_discards(inner, function, plan));
    }
    let loads: Vec<_> = block.0.iter().filter_map(loaded).collect();
    for load in loads {
        let is_part = |id| plan.sources.get(&id).is_some_and(|it| it.load == load);
        let reads = |statement: &Statement| {
            Block(vec![statement.clone()]).any_expr(|it| it.root().is_some_and(is_part))
        };
        if let Some(last) = block.0.iter().rposition(reads) {
            let operands = vec![function.read(load)];
            block.0.insert(
                last + 1,
                Statement::Perform(None, Effect::Tile(TileOp::Discard), operands),
            );
        }
    }
}
