use xpu::prelude::*;

/// Keys in a node: one cache line.
pub const ORDER: u32 = 16;
pub const MOST_LEVELS: usize = 8;
/// Queries that one group answers.
pub const TILE: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(64));

/// Each level has the greatest key of each node of the next, and is padded with `i32::MAX`.
#[kernel_struct]
pub struct Tree {
    /// Where each level starts, from the root's to the leaves'.
    pub starts: [u32; MOST_LEVELS],
    pub levels: u32,
    pub keys: u32,
}

/// How many keys are less than `key`.
#[kernel_fn]
fn rank(nodes: &[i32], tree: &Tree, key: i32) -> u32 {
    let mut place = 0;
    for level in 0..tree.levels {
        let node = nodes.load::<16>(tree.starts[level] + place * ORDER);
        place *= ORDER;
        for slot in 0..ORDER {
            place += (node[slot] < key) as u32;
        }
    }
    place
}

/// Answers each range `[low, high]` with its first record and how many it has, and each point with
/// its record's value or -1.
#[kernel(group_size = TILE)]
pub fn search(
    group: Group,
    nodes: &[i32],
    records: &[i32],
    ranges: &[i32],
    points: &[i32],
    found_ranges: &mut [i32],
    found_values: &mut [i32],
    tree: Tree,
) {
    let (range_count, leaves) = (ranges.len() / 2, tree.starts[tree.levels - 1]);
    for item in group.items() {
        let query = group.index() * TILE + item;
        if query < range_count {
            let [low, high] = ranges.load::<2>(2 * query);
            let (first, last) = (rank(nodes, &tree, low), rank(nodes, &tree, high));
            let end = last + (last < tree.keys && nodes[leaves + last] == high) as u32;
            found_ranges.store(2 * query, [first as i32, (end - first) as i32]);
        } else if query - range_count < points.len() {
            let key = points[query - range_count];
            let place = rank(nodes, &tree, key);
            let is_present = place < tree.keys && nodes[leaves + place] == key;
            found_values[query - range_count] = if is_present { records[place] } else { -1 };
        }
    }
}
