//! Cuts a graph into trees that two register files can compute, and packs those into passes.

use std::collections::HashMap;

use xpu_core::f16;

use super::graph::{Graph, Node, NodeId};
use super::pass::{Pass, Register, Source, Step};

/// The one instruction that computes a node.
#[derive(Clone, Default)]
struct Form {
    /// Three of them make a multiply-add. A scalar factor is second.
    operands: Vec<NodeId>,
    /// Those that are put in registers first, in order.
    loaded: Vec<NodeId>,
}

struct Scheduler<'a> {
    nodes: &'a [Node],
    /// The vector of each node that is in memory.
    homes: Vec<Option<usize>>,
    forms: Vec<Form>,
    vectors: usize,
}

/// The passes that store `results` in the vectors after the `inputs`, and the count of all vectors.
pub(super) fn schedule(graph: &Graph, inputs: usize, results: &[NodeId]) -> (Vec<Pass>, usize) {
    let nodes = &graph.nodes[..];
    let home = |node: &Node| if let Node::Input(input) = node { Some(*input) } else { None };
    let named = inputs + results.len();
    let mut it = Scheduler {
        nodes,
        homes: nodes.iter().map(home).collect(),
        forms: vec![Form::default(); nodes.len()],
        vectors: named,
    };
    let is_computed = |id: &NodeId| !nodes[*id].operands().is_empty();
    let outputs = || results.iter().copied().zip(inputs..);
    for (result, vector) in outputs().filter(|(result, _)| is_computed(result)) {
        it.homes[result].get_or_insert(vector);
    }
    let uses = graph.uses(results);
    let computed = (0..nodes.len()).filter(|id| uses[*id] > 0 && is_computed(id));
    for id in computed.clone() {
        if uses[id] > 1 {
            it.spill(id);
        }
        it.choose_form(id);
    }

    let trees = computed.filter_map(|id| Some((id, it.homes[id]?)));
    let copies = outputs().filter(|&(result, vector)| it.homes[result] != Some(vector));
    let mut passes = vec![];
    let mut pass = Pass::default();
    for (id, vector) in trees.chain(copies) {
        if it.with_store(&mut pass, id, vector).is_none() {
            passes.push(std::mem::take(&mut pass));
            it.with_store(&mut pass, id, vector);
        }
    }
    passes.push(pass);
    let vectors = reuse_vectors(&mut passes, named);
    (passes, vectors)
}

impl Scheduler<'_> {
    fn spill(&mut self, id: NodeId) {
        if self.homes[id].is_none() {
            self.homes[id] = Some(self.vectors);
            self.vectors += 1;
        }
    }

    fn scalar(&self, id: NodeId) -> Option<u16> {
        if let Node::Scalar(bits) = self.nodes[id] { Some(bits) } else { None }
    }

    /// Whether its one user must compute it.
    fn is_inner(&self, id: NodeId) -> bool {
        self.homes[id].is_none() && self.scalar(id).is_none()
    }

    /// Takes the shortest form whose whole tree fits a pass. Until one does, operands go to memory.
    fn choose_form(&mut self, id: NodeId) {
        loop {
            let forms = self.possible_forms(id).into_iter();
            let fitting = forms.filter_map(|form| {
                self.forms[id] = form.clone();
                Some((self.steps(id)?, form))
            });
            if let Some((_, form)) = fitting.min_by_key(|(steps, _)| *steps) {
                self.forms[id] = form;
                return;
            }
            let inner = self.nodes[id].operands().iter().filter(|&&it| self.is_inner(it));
            let Some(&largest) = inner.max_by_key(|&&it| self.steps(it)) else { return };
            self.spill(largest);
        }
    }

    /// The steps that compute and store a node in a pass of its own.
    fn steps(&self, id: NodeId) -> Option<usize> {
        let mut pass = Pass::default();
        self.compute(&mut pass, id, &[Register::Own, Register::Other])?;
        pass.push(Step::Store(Source::Vector(0))).map(|()| pass.steps.len())
    }

    fn possible_forms(&self, id: NodeId) -> Vec<Form> {
        let scalar_last = |[left, right]: [NodeId; 2]| match self.scalar(left) {
            Some(_) => vec![right, left],
            None => vec![left, right],
        };
        let mut instructions = match self.nodes[id] {
            Node::Add(pair) | Node::Mul(pair) => vec![scalar_last(pair)],
            ref other => vec![other.operands().to_vec()],
        };
        if let Node::Add([left, right]) = self.nodes[id] {
            for (product, addend) in [(left, right), (right, left)] {
                if let Node::Mul(factors) = self.nodes[product]
                    && self.is_inner(product)
                {
                    instructions.push([scalar_last(factors), vec![addend]].concat());
                }
            }
        }
        let orders = instructions.into_iter().flat_map(|operands| {
            let mut loaded = operands.clone();
            loaded.retain(|&it| self.scalar(it).is_none());
            loaded.sort_unstable();
            loaded.dedup();
            if let Some(direct) = loaded.iter().rposition(|&it| !self.is_inner(it)) {
                loaded.remove(direct);
            }
            let reversed = loaded.iter().rev().copied().collect();
            [loaded, reversed].map(|loaded| Form { operands: operands.clone(), loaded })
        });
        orders.collect()
    }

    /// Adds the steps that put a node in `vector`, or leaves the pass as it is if they do not fit.
    fn with_store(&self, pass: &mut Pass, id: NodeId, vector: usize) -> Option<()> {
        let mut longer = pass.clone();
        match self.homes[id] {
            Some(home) if home != vector => {
                longer.push(Step::Fill(Register::Own, Source::Vector(home)))?;
            }
            _ => self.compute(&mut longer, id, &[Register::Own, Register::Other])?,
        }
        longer.push(Step::Store(Source::Vector(vector)))?;
        *pass = longer;
        Some(())
    }

    /// Computes a node in the first of the `free` registers.
    fn compute(&self, pass: &mut Pass, id: NodeId, free: &[Register]) -> Option<()> {
        let to = *free.first()?;
        if let Some(bits) = self.scalar(id) {
            // Only `ADD` can start from a scalar, and -0 changes nothing.
            return pass
                .keep([f16::NEG_ZERO.to_bits(), bits].map(Some))
                .and_then(|pair| pass.push(Step::Add(to, pair)));
        }
        let Form { operands, loaded } = &self.forms[id];
        for (position, &operand) in loaded.iter().enumerate() {
            match self.homes[operand] {
                Some(home) => pass.push(Step::Fill(*free.get(position)?, Source::Vector(home)))?,
                None => self.compute(pass, operand, &free[position..])?,
            }
        }
        let (factor, addend) = match (self.nodes[id], operands.as_slice()) {
            (_, &[_, factor, addend]) => (Some(factor), Some(addend)),
            (Node::Mul(_), &[_, factor]) => (Some(factor), None),
            (_, other) => (None, other.get(1).copied()),
        };
        let [factors, addends] = pass.keep([factor, addend].map(|it| self.scalar(it?)))?;
        let source = |at: usize, scalar| {
            let register = loaded.iter().position(|&it| it == operands[at]);
            let register = register.map(|position| Source::Register(free[position]));
            register.or(self.homes[operands[at]].map(Source::Vector)).unwrap_or(scalar)
        };
        let first = source(0, factors);
        pass.push(match (factor, addend) {
            (None, None) => Step::Relu(to, first),
            (None, Some(_)) => Step::Add(to, [first, source(1, addends)]),
            (Some(_), None) => Step::Mul(to, [first, source(1, factors)]),
            (Some(_), Some(_)) => Step::Mad(to, [first, source(1, factors), source(2, addends)]),
        })
    }
}

/// Lets values in between share vectors, from `first` on, once they are dead. Gives the new count.
fn reuse_vectors(passes: &mut [Pass], first: usize) -> usize {
    let mut steps: Vec<_> = passes.iter_mut().flat_map(|pass| &mut pass.steps).collect();
    let uses = steps.iter().enumerate().filter_map(|(at, step)| Some((step.vector()?, at)));
    let last_uses: HashMap<_, _> = uses.collect();
    let mut renamed = HashMap::new();
    let mut free = Vec::new();
    let mut count = first;
    for (at, step) in steps.iter_mut().enumerate() {
        let Some(old) = step.vector().filter(|&vector| vector >= first) else { continue };
        let new = *renamed.entry(old).or_insert_with(|| free.pop().unwrap_or(count));
        count = count.max(new + 1);
        for source in step.sources_mut().iter_mut().filter(|it| **it == Source::Vector(old)) {
            *source = Source::Vector(new);
        }
        if last_uses[&old] == at {
            free.push(new);
        }
    }
    count
}
