use xpu::prelude::*;

/// Keys in a node: one cache line.
pub const ORDER: usize = 16;
pub const MOST_LEVELS: usize = 8;
/// The CPU compares a node's keys all at once. A GPU's item halves them, which takes fewer loads.
const HALVES: PerDevice = PerDevice::new(0, 1);

/// Each level has the greatest key of each node of the next, and is padded with `i32::MAX`.
#[kernel_struct]
pub struct Tree {
    /// The node at which each level starts, from the root's to the leaves'.
    pub starts: [u32; MOST_LEVELS],
    pub levels: u32,
    pub keys: u32,
}

/// How many keys are less than `key`, and whether the next one is `key`.
#[kernel_fn]
fn rank(nodes: &[[i32; ORDER]], tree: Tree, key: i32) -> (u32, bool) {
    let (mut place, mut node) = (0, 0);
    #[unroll]
    for level in 0..8 {
        if level < tree.levels {
            node = tree.starts[level] + place;
            let mut slot = 0;
            if HALVES == 1 {
                #[unroll]
                for step in 0..4 {
                    let half = 8 >> step;
                    slot += if nodes[node][(slot + half - 1) % ORDER] < key { half } else { 0 };
                }
            } else {
                let keys = nodes[node];
                slot = keys.iter().map(|it| (*it < key) as u32).sum();
            }
            place = place * ORDER + slot;
        }
    }
    (place, place < tree.keys && nodes[node][place % ORDER] == key)
}

/// Answers each of the first `ranges` queries, `[low, high]`, with its first record and how many it
/// has. The others are points, whose answers start with their record's value or -1.
#[kernel]
pub fn search(
    item: Item,
    nodes: &[[i32; ORDER]],
    records: &[i32],
    tree: Tree,
    ranges: u32,
    query: &[i32; 2],
    answer: &mut [i32; 2],
) {
    let (first, is_present) = rank(nodes, tree, query[0]);
    *answer = if item.index() < ranges {
        let (last, is_included) = rank(nodes, tree, query[1]);
        [first as i32, (last + is_included as u32 - first) as i32]
    } else {
        [if is_present { records[first] } else { -1 }, 0]
    };
}
