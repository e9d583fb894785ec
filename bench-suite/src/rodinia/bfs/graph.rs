use std::path::Path;

use crate::Result;
use crate::rodinia::{Fields, Rand, Text};

/// A directed graph, and the node that the search starts from.
pub struct Graph {
    /// Each node's first edge and number of edges.
    pub lists: Vec<[u32; 2]>,
    /// Each edge's destination.
    pub edges: Vec<u32>,
    pub source: u32,
    /// Whether every edge has a reverse, so that a node's edges also say who reaches it.
    pub is_symmetric: bool,
}

impl Graph {
    /// Each node draws 2 to 4 neighbours, and each pair is stored both ways.
    pub fn generate(nodes: usize) -> Self {
        let mut random = Rand::new(1);
        let mut pairs = Vec::with_capacity(3 * nodes);
        for node in 0..nodes as u32 {
            for _ in 0..2 + random.draw() % 3 {
                pairs.push((node, random.draw() % nodes as u32));
            }
        }
        let (lists, edges) = adjacency(nodes, pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]));
        Self { lists, edges, source: 0, is_symmetric: true }
    }

    /// Reads the node count, each node's list, the source, the edge count, and each edge's
    /// destination and unused weight.
    pub fn read(path: &Path) -> Result<Self> {
        let text = Text::open(path)?;
        let mut fields = text.fields()?;
        let nodes = fields.count("the node count", 2)?;
        let at_lists = fields;
        let lists = fields.numbers::<u32>(2 * nodes, "a node's first edge or edge count")?;
        let lists = lists.as_chunks().0.to_vec();
        let node = |fields: &mut Fields<'_>, what: &str| match fields.number::<u32>(what)? {
            node if (node as usize) < nodes => Ok(node),
            node => Err(fields.error(format!("{what} is {node}, but there are {nodes} nodes"))),
        };
        let source = node(&mut fields, "the source")?;
        let count = fields.count("the edge count", 2)?;
        let mut edges = Vec::with_capacity(count);
        for _ in 0..count {
            edges.push(node(&mut fields, "an edge's destination")?);
            fields.number::<f64>("an edge's weight")?;
        }
        fields.finish()?;

        let mut listed = 0;
        let is_outside = |&[first, length]: &[u32; 2]| {
            listed += u64::from(length);
            listed.max(u64::from(first) + u64::from(length)) > count as u64
        };
        if let Some(node) = lists.iter().position(is_outside) {
            let mut fields = at_lists;
            fields.numbers::<u32>(2 * node + 2, "a node")?;
            return Err(
                fields.error(format!("node {node}'s edges go past the {count} that there are"))
            );
        }
        let graph = Self { lists, edges, source, is_symmetric: false };
        Ok(Self { is_symmetric: graph.has_every_reverse(), ..graph })
    }

    pub fn neighbours(&self, node: u32) -> &[u32] {
        let [first, count] = self.lists[node as usize];
        &self.edges[first as usize..][..count as usize]
    }

    fn has_every_reverse(&self) -> bool {
        let nodes = 0..self.lists.len() as u32;
        let reversed =
            nodes.clone().flat_map(|from| self.neighbours(from).iter().map(move |&to| (to, from)));
        let (lists, edges) = adjacency(self.lists.len(), reversed);
        let (reverse, mut sorted) = (Self { lists, edges, ..*self }, Vec::new());
        nodes.into_iter().all(|node| {
            self.neighbours(node).clone_into(&mut sorted);
            sorted.sort_unstable();
            sorted == reverse.neighbours(node)
        })
    }
}

/// The lists and edges of `(from, to)` pairs, which keep their order within each node.
fn adjacency(
    nodes: usize,
    pairs: impl Iterator<Item = (u32, u32)> + Clone,
) -> (Vec<[u32; 2]>, Vec<u32>) {
    let mut lists = vec![[0, 0]; nodes];
    pairs.clone().for_each(|(from, _)| lists[from as usize][1] += 1);
    let mut total = 0;
    for [first, count] in &mut lists {
        (*first, total) = (total, total + std::mem::take(count));
    }
    let mut edges = vec![0; total as usize];
    pairs.for_each(|(from, to)| {
        let [first, count] = &mut lists[from as usize];
        edges[(*first + *count) as usize] = to;
        *count += 1;
    });
    (lists, edges)
}
