use xpu::prelude::*;

/// Nodes that a group scans, or that it can collect, before it adds them to the next frontier.
const CHUNK: PerDevice = PerDevice::new(2048, 2048);

/// Nodes that one item scans, and edges that it tests without a branch between them.
const SPAN: PerDevice = PerDevice::new(32, 1);
pub const BATCH: PerDevice = PerDevice::new(3, 2);

/// Where the search stands. Three take turns: a launch reads one, fills the next and clears the last.
pub const LEVEL_WORDS: u32 = 4;
pub const FRONTIER_SIZE: u32 = 0;
const DEPTH: u32 = 1;
/// Where the current one of the two visited sets starts.
const VISITED_AT: u32 = 2;

/// Launches after which the levels and the two frontiers are back in their first places.
pub const CYCLE: u32 = 6;

#[kernel_struct]
pub struct Shape {
    pub nodes: u32,
    /// In one visited set.
    pub words: u32,
    /// A frontier larger than this is extended by asking each unvisited node for a visited neighbour.
    pub bottom_up_above: u32,
}

/// Makes `source` the first frontier, given its cost and its word of the visited set.
#[kernel]
pub fn start(
    _item: Item,
    source: u32,
    cost: &mut i32,
    visited: &mut u32,
    frontier: &mut u32,
    levels: &mut [u32; 12],
) {
    *cost = 0;
    *visited = 1 << source;
    *frontier = source;
    *levels = [0; 12];
    levels[FRONTIER_SIZE] = 1;
}

/// 1 if one of the first `count` edges of the batch at `first` leads into the set at `visited[seen]`.
#[kernel_fn]
fn any_visited(edges: &[u32], first: u32, count: u32, visited: &[u32], seen: u32) -> u32 {
    let mut any = 0;
    #[unroll]
    for step in 0..BATCH {
        let neighbour = edges[first + step];
        any |= visited[seen + neighbour / 32] >> neighbour & (step < count) as u32;
    }
    any
}

/// Finds the nodes one hop beyond the frontier. `turn` counts launches, modulo [`CYCLE`].
#[kernel]
pub fn expand(
    group: Group,
    lists: &[u32],
    edges: &[u32],
    frontier: &[u32],
    next_frontier: &mut [u32],
    cost: &mut [i32],
    visited: &mut [u32],
    levels: &mut [u32],
    shape: Shape,
    turn: u32,
) {
    let (now, next) = (turn % 3 * LEVEL_WORDS, (turn + 1) % 3 * LEVEL_WORDS);
    let (size, depth) = (levels[now + FRONTIER_SIZE], levels[now + DEPTH] + 1);
    let (seen, is_bottom_up) = (levels[now + VISITED_AT], size > shape.bottom_up_above);
    // A bottom-up step must not see its own finds, so it writes the other set.
    let next_seen = if is_bottom_up { shape.words - seen } else { seen };
    if group.index() == 0 {
        for _ in group.items(0..1) {
            levels[next + DEPTH] = depth;
            levels[next + VISITED_AT] = next_seen;
            levels[(turn + 2) % 3 * LEVEL_WORDS + FRONTIER_SIZE] = 0;
        }
    }

    let mut found = group.shared::<u32>(CHUNK);
    let mut words = group.shared::<u32>(CHUNK / 32);
    // How many were found, and where they go in the next frontier.
    let mut tally = group.shared::<u32>(2);
    let (total, chunk) = if is_bottom_up { (shape.nodes, CHUNK) } else { (size, group.size()) };
    for first in (group.index() * chunk..total).step_by(group.count() * chunk) {
        let (end, first_word) = (total.min(first + chunk), first / 32);
        let word_count = if is_bottom_up { (end - first).div_ceil(32) } else { 0 };
        for _ in group.items(0..1) {
            tally[0] = 0;
        }
        for word in group.items(0..word_count) {
            words[word] = visited[seen + first_word + word];
        }
        group.barrier();

        if is_bottom_up {
            for item in group.items(0..(end - first).div_ceil(SPAN)) {
                let base = first + item * SPAN;
                let own = u32::MAX >> (32 - SPAN.min(end - base));
                let mut waiting = !visited[seen + base / 32] >> base & own;
                let (mut reached, mut tested) = (0, 0);
                // Each round tests a batch of each node's edges, with no branch on what it finds.
                while waiting != 0 {
                    let mut round = waiting;
                    while round != 0 {
                        let bit = round.trailing_zeros();
                        round &= round - 1;
                        let [start, count] = lists.load::<2>(2 * (base + bit));
                        let any = any_visited(edges, start + tested, count - tested, visited, seen);
                        reached |= any << bit;
                        waiting ^= (any | (count - tested <= BATCH) as u32) << bit;
                    }
                    tested += BATCH;
                }
                if reached == 0 {
                    continue;
                }
                words[base / 32 - first_word].atomic_or(reached << base);
                let mut place = tally[0].atomic_add(reached.count_ones());
                while reached != 0 {
                    found[place] = base + reached.trailing_zeros();
                    reached &= reached - 1;
                    place += 1;
                }
            }
        }
        // PoCL 5's compiler crashes on an `else` in place of this barrier.
        group.barrier();
        if !is_bottom_up {
            // Fetching each list's head in a block of its own lets the CPU overlap the cache misses.
            let mut list = group.per_item([0; 3]);
            for position in group.items(first..end) {
                let [start, count] = lists.load::<2>(2 * frontier[position]);
                list[0] = start;
                list[1] = start + count;
                list[2] = if count > 0 { edges[start] } else { 0 };
            }
            for _ in group.items(first..end) {
                for edge in list[0]..list[1] {
                    let node = if edge == list[0] { list[2] } else { edges[edge] };
                    let (word, bit) = (seen + node / 32, 1 << node);
                    if visited[word].atomic_load() & bit != 0
                        || visited[word].atomic_or(bit) & bit != 0
                    {
                        continue;
                    }
                    let place = tally[0].atomic_add(1);
                    if place < CHUNK {
                        found[place] = node;
                    } else {
                        next_frontier[levels[next + FRONTIER_SIZE].atomic_add(1)] = node;
                        cost[node] = depth as i32;
                    }
                }
            }
        }
        group.barrier();

        let count = tally[0].min(CHUNK);
        for _ in group.items(0..1) {
            tally[1] = levels[next + FRONTIER_SIZE].atomic_add(count);
        }
        for word in group.items(0..word_count) {
            visited[next_seen + first_word + word] = words[word];
        }
        group.barrier();
        for place in group.items(0..count) {
            next_frontier[tally[1] + place] = found[place];
            cost[found[place]] = depth as i32;
        }
    }
}
