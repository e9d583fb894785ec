//! Which layers of a transformer's decode step gain from PIM.

mod config;
mod keys;

use serde::Serialize;

use crate::driver::Residence;
use crate::emulator::heap_bytes;
use crate::kernel::GemvLayout;
use crate::operation::WeightShape;
use crate::profile::Profile;
use crate::{Error, Estimator, Operation, Report, Result};

/// The sizes of a decoder, from a Hugging Face `config.json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transformer {
    hidden: usize,
    blocks: Vec<Block>,
    heads: usize,
    key_heads: usize,
    head_size: usize,
    vocabulary: usize,
    /// The width of a feed-forward layer without experts.
    intermediate: usize,
    is_gated: bool,
    experts: Option<Experts>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Block {
    /// The most tokens that it attends to.
    window: Option<usize>,
    has_experts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Experts {
    count: usize,
    /// How many a token uses.
    chosen: usize,
    width: usize,
    /// The width of those that every token uses, together.
    shared_width: usize,
}

/// A matrix product of one block.
#[derive(Clone, Copy)]
struct Product {
    name: &'static str,
    weights: WeightShape,
    batch: usize,
    /// How often the block runs it.
    runs: u64,
    /// How many such weights the block stores.
    stored: u64,
    /// Whether its "weights" are cached keys or values.
    is_cache: bool,
}

impl Product {
    fn new(name: &'static str, outputs: usize, inputs: usize, batch: usize) -> Self {
        let weights = WeightShape { matrices: 1, outputs, inputs };
        Self { name, weights, batch, runs: 1, stored: 1, is_cache: false }
    }
}

/// One kind of matrix product in a decode step.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Layer {
    /// Its role, as in `mlp.down`.
    pub name: &'static str,
    /// How often a step runs it.
    pub count: u64,
    /// Whether PIM beats the host, with weights in place and partial sums read back.
    pub gains: bool,
    /// The cost of one run, with its weights in place.
    #[serde(flatten)]
    pub report: Report,
}

/// The matrix products that make one token for each sequence.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DecodeStep {
    /// The decoder blocks.
    pub blocks: u64,
    /// The layers.
    pub layers: Vec<Layer>,
    /// Cycles with every layer on PIM, partial sums read back.
    pub pim_cycles: u64,
    /// Cycles with every layer on the host.
    pub host_cycles: u64,
    /// Cycles with each layer where it is faster.
    pub best_cycles: u64,
    /// The elements of all the matrices of weights, those of idle experts too.
    pub parameters: u64,
    /// The PIM memory that those and the cache take, as `f16` and with their padding.
    pub needed_bytes: u64,
    /// The PIM memory that there is.
    pub heap_bytes: u64,
    /// Whether that is enough. The cycles assume so either way.
    pub fits: bool,
    /// Each layer's index and its runs, in the order of the step.
    #[serde(skip)]
    order: Vec<(usize, u64)>,
}

impl DecodeStep {
    /// Every run of every layer on PIM, in order, with the layers as modules.
    pub fn profile(&self) -> Result<Profile> {
        let needed = self.layers.iter().map(|layer| layer.count).sum();
        let limit = 1_000_000;
        if needed > limit {
            let what = "a profile of the decode step".to_owned();
            return Err(Error::TooLarge { what, needed, unit: "calls", limit });
        }
        let mut profile = Profile::default();
        for &(index, runs) in &self.order {
            if let Some(layer) = self.layers.get(index) {
                (0..runs).for_each(|_| profile.push(layer.name, layer.report, 0.0));
            }
        }
        Ok(profile)
    }

    fn push(&mut self, estimator: &Estimator, product: Product) -> Result<()> {
        let Product { name, weights, batch, runs, stored, is_cache } = product;
        let index = self.layers.iter().position(|layer| layer.name == name);
        let index = index.unwrap_or(self.layers.len());
        if index == self.layers.len() {
            let residence = Residence { operands: 1, result: false };
            let report = estimator.predict(Operation::Gemv { weights, batch }, residence)?;
            self.layers.push(Layer { name, count: 0, gains: report.pim_wins(), report });
        }
        self.layers[index].count += runs;
        self.order.push((index, runs));

        let add =
            |sum: &mut u64, times: u64, each| *sum = sum.saturating_add(times.saturating_mul(each));
        let report = &self.layers[index].report;
        add(&mut self.pim_cycles, runs, report.steady_cycles());
        add(&mut self.host_cycles, runs, report.host_cycles);
        add(&mut self.best_cycles, runs, report.steady_cycles().min(report.host_cycles));
        if !is_cache {
            add(&mut self.parameters, stored, weights.elements());
        }
        let rows = GemvLayout::new(estimator.config(), weights).weight_rows() as u64;
        add(&mut self.needed_bytes, stored, rows * estimator.config().row_bytes());
        Ok(())
    }
}

impl Transformer {
    /// Estimates a step of `batch` sequences that each have `context` tokens cached.
    ///
    /// Products that share an input are fused: Q, K and V, and the gate with the up projection.
    pub fn decode_step(
        &self,
        estimator: &Estimator,
        batch: usize,
        context: usize,
    ) -> Result<DecodeStep> {
        let mut step = DecodeStep { blocks: self.blocks.len() as u64, ..DecodeStep::default() };
        for block in &self.blocks {
            let attention = self.attention(block.window, batch, context);
            for product in attention.into_iter().chain(self.feed_forward(block, batch)) {
                step.push(estimator, product)?;
            }
        }
        step.push(estimator, Product::new("lm_head", self.vocabulary, self.hidden, batch))?;
        step.heap_bytes = heap_bytes(estimator.config());
        step.fits = step.needed_bytes <= step.heap_bytes;
        Ok(step)
    }

    fn attention(&self, window: Option<usize>, batch: usize, context: usize) -> [Product; 4] {
        let Self { hidden, heads, key_heads, head_size, .. } = *self;
        let (tokens, [scores, values]) = match window {
            Some(window) if window < context => (window, ["window.scores", "window.values"]),
            _ => (context, ["attention.scores", "attention.values"]),
        };
        let cached = |name, outputs, inputs| Product {
            weights: WeightShape { matrices: key_heads.saturating_mul(batch), outputs, inputs },
            is_cache: true,
            ..Product::new(name, outputs, inputs, heads / key_heads)
        };
        let projected = (heads + 2 * key_heads).saturating_mul(head_size);
        [
            Product::new("attention.qkv", projected, hidden, batch),
            cached(scores, tokens, head_size),
            cached(values, head_size, tokens),
            Product::new("attention.output", hidden, heads.saturating_mul(head_size), batch),
        ]
    }

    fn feed_forward(&self, block: &Block, batch: usize) -> Vec<Product> {
        let pair = |[up, down]: [&'static str; 2], width: usize, batch| {
            let outputs = width.saturating_mul(1 + usize::from(self.is_gated));
            [
                Product::new(up, outputs, self.hidden, batch),
                Product::new(down, self.hidden, width, batch),
            ]
        };
        let Some(experts) = self.experts.filter(|_| block.has_experts) else {
            return pair(["mlp.up", "mlp.down"], self.intermediate, batch).into();
        };
        // Tokens are taken to spread evenly over the experts.
        let visits = experts.chosen.saturating_mul(batch);
        let used = visits.clamp(1, experts.count);
        let routed = pair(["experts.up", "experts.down"], experts.width, visits.div_ceil(used));
        let mut products = vec![Product::new("experts.router", experts.count, self.hidden, batch)];
        products.extend(routed.map(|it| Product {
            runs: used as u64,
            stored: experts.count as u64,
            ..it
        }));
        if experts.shared_width > 0 {
            products.extend(pair(["shared.up", "shared.down"], experts.shared_width, batch));
        }
        products
    }
}
