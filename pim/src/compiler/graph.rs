//! What an item computes, as a graph of operations in `f16`.

use std::collections::HashMap;

use xpu_core::f16;

pub(super) type NodeId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Input(usize),
    /// The bits of a value that all items share.
    Scalar(u16),
    Add([NodeId; 2]),
    Mul([NodeId; 2]),
    Relu(NodeId),
}

impl Node {
    /// The nodes that it takes, each once.
    pub(super) fn operands(&self) -> &[NodeId] {
        match self {
            Self::Input(_) | Self::Scalar(_) => &[],
            Self::Add(pair) | Self::Mul(pair) if pair[0] == pair[1] => &pair[..1],
            Self::Add(pair) | Self::Mul(pair) => pair,
            Self::Relu(operand) => std::slice::from_ref(operand),
        }
    }
}

/// Nodes, each after its operands, and no two alike.
#[derive(Debug, Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    known: HashMap<Node, NodeId>,
}

impl Graph {
    pub(super) fn add(&mut self, mut node: Node) -> NodeId {
        if let Node::Add(pair) | Node::Mul(pair) = &mut node {
            pair.sort_unstable();
        }
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub(super) fn scalar(&mut self, value: f16) -> NodeId {
        self.add(Node::Scalar(value.to_bits()))
    }

    pub(super) fn has_relu(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Relu(_)))
    }

    /// How many nodes and results take each node. One that no result needs has 0.
    pub(super) fn uses(&self, results: &[NodeId]) -> Vec<usize> {
        let mut uses = vec![0; self.nodes.len()];
        results.iter().for_each(|&result| uses[result] += 1);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if uses[id] > 0 {
                node.operands().iter().for_each(|&operand| uses[operand] += 1);
            }
        }
        uses
    }

    /// Drops the inputs that no result needs. Gives the old number of each that stays.
    pub(super) fn renumber_inputs(&mut self, results: &[NodeId]) -> Vec<usize> {
        let uses = self.uses(results);
        let mut kept = Vec::new();
        for (node, uses) in self.nodes.iter_mut().zip(uses) {
            match *node {
                Node::Input(_) if uses == 0 => *node = Node::Scalar(0),
                Node::Input(old) => {
                    *node = Node::Input(kept.len());
                    kept.push(old);
                }
                _ => {}
            }
        }
        kept
    }

    /// Sets `values` to every node's value for one item, as the kernel language defines it.
    pub(super) fn evaluate(&self, input: impl Fn(usize) -> f16, values: &mut Vec<f16>) {
        values.clear();
        for node in &self.nodes {
            values.push(match *node {
                Node::Input(number) => input(number),
                Node::Scalar(bits) => f16::from_bits(bits),
                Node::Add([left, right]) => values[left] + values[right],
                Node::Mul([left, right]) => values[left] * values[right],
                Node::Relu(operand) if values[operand] > f16::ZERO => values[operand],
                Node::Relu(_) => f16::ZERO,
            });
        }
    }
}
