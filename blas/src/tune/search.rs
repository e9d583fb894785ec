//! The order in which tiles are tried: the neighbours of the best so far, nearest first.

use std::collections::{HashSet, VecDeque};

use super::Tile;

pub(super) struct Candidates {
    waiting: VecDeque<Tile>,
    seen: HashSet<Tile>,
}

impl Candidates {
    pub(super) fn around(tile: Tile) -> Self {
        let mut candidates = Self { waiting: VecDeque::new(), seen: HashSet::from([tile]) };
        candidates.move_to(tile);
        candidates
    }

    pub(super) fn move_to(&mut self, best: Tile) {
        let near = neighbours(best);
        let further = near.iter().flat_map(|&tile| neighbours(tile));
        self.waiting = near.iter().copied().chain(further).collect();
    }

    pub(super) fn next(&mut self, is_valid: impl Fn(Tile) -> bool) -> Option<Tile> {
        std::iter::from_fn(|| self.waiting.pop_front())
            .find(|&tile| self.seen.insert(tile) && is_valid(tile))
    }
}

/// A tile's numbers, each with whether it goes by factors of two or by steps of one.
fn knobs(tile: &mut Tile) -> Vec<(&mut u32, bool)> {
    let (sizes, stages) = match tile {
        Tile::Portable(it) => {
            let items = [&mut it.item_rows, &mut it.item_columns, &mut it.width];
            let group = [&mut it.rows, &mut it.columns, &mut it.depth];
            (items.into_iter().chain(group).collect(), None)
        }
        Tile::Mma(it) => {
            (vec![&mut it.lines, &mut it.columns, &mut it.warp_columns], Some(&mut it.stages))
        }
        Tile::Hopper(it) => (vec![&mut it.lines, &mut it.cluster], Some(&mut it.stages)),
        Tile::Solve(it) => (vec![&mut it.item_columns, &mut it.teams, &mut it.order], None),
    };
    sizes.into_iter().map(|size| (size, true)).chain(stages.map(|count| (count, false))).collect()
}

fn neighbours(mut tile: Tile) -> Vec<Tile> {
    let turned = |mut tile: Tile, knob: usize, up: bool| {
        let (number, doubles) = knobs(&mut tile).swap_remove(knob);
        *number = match (doubles, up) {
            (true, true) => *number * 2,
            (true, false) => *number / 2,
            (false, true) => *number + 1,
            (false, false) => number.saturating_sub(1),
        };
        tile
    };
    let count = knobs(&mut tile).len();
    (0..count).flat_map(|knob| [true, false].map(|up| turned(tile, knob, up))).collect()
}
