//! The solve of a block on the diagonal, under trsm's recursion.

use xpu_core::{Arg, Grid};

use super::call::{Place, pieces, table};
use super::ladder::{Family, fitting};
use super::tiles::{SolveTile, Tile};
use super::variant::{Form, OPERAND, is_rolled, is_tabled, operand_text};
use super::{LONGEST, most_groups};
use crate::Result;
use crate::gpu::Gpu;
use crate::gpu::structs::Factor;
use crate::primitive::Triangular;

kernel_argument! {
    struct System {
        a: Place,
        b: Place,
        order: u32,
        columns: u32,
        first_item: u32,
        unused: u32,
        alpha: Factor,
    }
}

/// The narrowest tile that leaves no compute unit more than one group, or else the widest.
fn choose(gpu: &Gpu, problem: &Triangular) -> Result<SolveTile> {
    let ladder = super::required_ladder(gpu, Family::Solve, problem.kind)?;
    let (sides, units) = (problem.b.columns, gpu.capabilities().compute_units as usize);
    let suffices = |tile: &Tile| {
        let columns = tile.shape(problem.kind).1 as usize;
        sides <= columns || sides.div_ceil(columns).saturating_mul(problem.batch) <= units
    };
    match ladder.into_iter().find(suffices).unwrap_or(ladder[2]) {
        Tile::Solve(tile) => Ok(tile),
        _ => unreachable!("a ladder holds tiles of its own family"),
    }
}

/// The largest order that [`solve_block`] takes with these right-hand sides.
pub(crate) fn solve_order(gpu: &Gpu, problem: &Triangular) -> usize {
    // Without a tile, `solve_block` reports why.
    choose(gpu, problem).map_or(usize::MAX, |tile| tile.order as usize)
}

/// Solves a problem whose order is at most [`solve_order`].
pub(crate) fn solve_block(gpu: &Gpu, problem: &Triangular) -> Result<()> {
    let tile = choose(gpu, problem)?;
    assert!(problem.a.rows <= tile.order as usize, "a block past `solve_order`");
    solve_with(gpu, problem, tile)
}

fn solve_with(gpu: &Gpu, problem: &Triangular, mut tile: SolveTile) -> Result<()> {
    let &Triangular { kind, alpha, a, b, batch } = problem;
    tile.order = a.rows.next_power_of_two().max(32) as u32;
    let (forms, tabled) = ([&a, &b].map(Form::of), [&a, &b].map(is_tabled));
    let kernel = gpu.kernel(&(kind, forms, tabled, tile), "solve", || {
        operand_text(kind, forms, tabled)
            .define("ORDER", tile.order)
            .define("TEAMS", tile.teams)
            .flag("ROLLED", is_rolled(gpu))
            .define("ITEM_COLUMNS", tile.item_columns)
            .declare::<System>()
            .source("solve", &[OPERAND, include_str!("kernels/solve.cl")])
    })?;
    if let Some(Tile::Solve(smaller)) = fitting(gpu, Tile::Solve(tile), kind, &kernel) {
        return solve_with(gpu, problem, smaller);
    }
    for columns in pieces(0..b.columns, LONGEST) {
        let b = b.block(0, columns.start, b.rows, columns.len());
        let across = b.columns.div_ceil((tile.teams * tile.item_columns) as usize);
        for items in pieces(0..batch, most_groups(gpu) / across) {
            let system = System {
                a: Place::of(&a),
                b: Place::of(&b),
                order: a.rows as u32,
                columns: b.columns as u32,
                first_item: items.start as u32,
                unused: 0,
                alpha: Factor::new(kind, alpha),
            };
            let args =
                [Arg::value(&system), a.memory.read(), table(&a), b.memory.write(), table(&b)];
            let grid = Grid::linear((across * items.len()) as u32, Tile::Solve(tile).group_size());
            // SAFETY: these are the kernel's parameters, and it keeps within the checked operands.
            unsafe { gpu.launch(&kernel, grid, &args) }?;
        }
    }
    Ok(())
}
