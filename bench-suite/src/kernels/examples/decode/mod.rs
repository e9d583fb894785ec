//! A Llama model that takes one token at a time. Its weights are `bf16` or have 4 bits, its cache of
//! keys and values is `bf16`, and its arithmetic is `f32`.

mod kernels;
mod matrix;

use kernels::{Cursor, PIECE, Shape, accumulate, attend, embed, gate, project, score};
use matrix::{Block, Floats, Matrices};
use xpu::prelude::*;
use xpu::{Error, Loans, Result, Sequence, primitives};

/// The numbers in a head.
pub const HEAD: usize = 64;

/// A model's sizes.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Its layers.
    pub layers: usize,
    /// The numbers that pass from layer to layer.
    pub width: usize,
    /// The numbers within a feed-forward block.
    pub inner: usize,
    /// The heads of queries.
    pub heads: usize,
    /// The heads of keys, and of values.
    pub key_heads: usize,
    /// The tokens that it knows.
    pub vocabulary: usize,
    /// The most tokens in a text.
    pub capacity: usize,
    /// What a normalisation adds to the mean square.
    pub epsilon: f32,
    /// The angle by which each pair of a head turns from one position to the next.
    pub frequencies: [f32; HEAD / 2],
}

/// Gives the row-major tensor of a name and a shape, as Hugging Face's files of Llama have them.
pub type Tensors<'a> = &'a dyn Fn(&str, &[usize]) -> Result<Vec<bf16>>;

struct Weights<const BITS: u32> {
    embeddings: Buffer<bf16>,
    /// Those of each layer's two normalisations, and then of the last.
    gains: Buffer<bf16>,
    /// One for each number of a head.
    frequencies: Buffer<f32>,
    projections: Matrices<BITS>,
    outputs: Matrices<BITS>,
    gates: Matrices<BITS>,
    downs: Matrices<BITS>,
    head: Matrices<BITS>,
}

struct State {
    cursor: Buffer<Cursor>,
    cache: Buffer<Block>,
    hidden: Buffer<Floats>,
    projected: Buffer<Floats>,
    attended: Buffer<Floats>,
    inner: Buffer<Floats>,
    logits: Buffer<f32>,
    likeliest: Buffer<u32>,
}

/// A model on a device, with 16 or 4 bits for each weight.
pub struct Model<const BITS: u32> {
    config: Config,
    queue: Queue,
    weights: Weights<BITS>,
    state: State,
    step: Sequence,
}

/// The rows of `first` and `second` in turn.
fn interleaved(first: &[bf16], second: &[bf16], columns: usize) -> Vec<bf16> {
    let rows = first.chunks(columns).zip(second.chunks(columns));
    rows.flat_map(|(a, b)| [a, b]).collect::<Vec<_>>().concat()
}

/// Brings together the rows of each head that turn as a pair, which files keep half a head apart.
fn paired(heads: &[bf16], columns: usize) -> Vec<bf16> {
    let halves = heads.chunks(HEAD * columns).map(|head| head.split_at(head.len() / 2));
    halves.map(|(first, second)| interleaved(first, second, columns)).collect::<Vec<_>>().concat()
}

impl<const BITS: u32> Weights<BITS> {
    fn new(device: &Device, config: &Config, tensor: Tensors<'_>) -> Result<Self> {
        let &Config { layers, width, inner, vocabulary, .. } = config;
        let (queries, keys) = (config.heads * HEAD, config.key_heads * HEAD);
        let of = |layer, name, shape: &[usize]| {
            tensor(&format!("model.layers.{layer}.{name}.weight"), shape)
        };
        let mut gains = Vec::new();
        for layer in 0..layers {
            gains.extend(of(layer, "input_layernorm", &[width])?);
            gains.extend(of(layer, "post_attention_layernorm", &[width])?);
        }
        gains.extend(tensor("model.norm.weight", &[width])?);
        Ok(Self {
            embeddings: device
                .upload(&tensor("model.embed_tokens.weight", &[vocabulary, width])?)?,
            gains: device.upload(&gains)?,
            frequencies: device.upload(config.frequencies.map(|it| [it; 2]).as_flattened())?,
            projections: Matrices::new(device, [layers, queries + 2 * keys, width], |layer| {
                let q = paired(&of(layer, "self_attn.q_proj", &[queries, width])?, width);
                let k = paired(&of(layer, "self_attn.k_proj", &[keys, width])?, width);
                Ok([q, k, of(layer, "self_attn.v_proj", &[keys, width])?].concat())
            })?,
            outputs: Matrices::new(device, [layers, width, queries], |layer| {
                of(layer, "self_attn.o_proj", &[width, queries])
            })?,
            gates: Matrices::new(device, [layers, 2 * inner, width], |layer| {
                let gates = of(layer, "mlp.gate_proj", &[inner, width])?;
                Ok(interleaved(&gates, &of(layer, "mlp.up_proj", &[inner, width])?, width))
            })?,
            downs: Matrices::new(device, [layers, width, inner], |layer| {
                of(layer, "mlp.down_proj", &[width, inner])
            })?,
            head: Matrices::new(device, [1, vocabulary, width], |_| {
                tensor("lm_head.weight", &[vocabulary, width])
            })?,
        })
    }

    fn matrices(&self) -> [&Matrices<BITS>; 5] {
        [&self.projections, &self.outputs, &self.gates, &self.downs, &self.head]
    }

    fn enqueue_step(&self, queue: &Queue, config: &Config, state: &mut State) -> Result<()> {
        let State { cursor, cache, hidden, projected, attended, inner, logits, likeliest } = state;
        let [heads, key_heads, capacity] =
            [config.heads, config.key_heads, config.capacity].map(|it| it as u32);
        let shape = Shape { heads, key_heads, capacity, epsilon: config.epsilon };
        let gains = |i: usize| self.gains.slice(i * config.width..(i + 1) * config.width)?.cast();
        let frequencies = self.frequencies.view().cast()?;
        let pieces = HEAD / 8 / PIECE.on(queue.device()) as usize;
        let cached = cache.len() / config.layers;

        embed::launch(queue, hidden.len(), self.embeddings.view().cast()?, &*cursor, &mut *hidden)?;
        for layer in 0..config.layers {
            let own = layer * cached..(layer + 1) * cached;
            let (weights, scales) = self.projections.of(layer)?;
            let (words, pairs) =
                (cache.slice_mut(own.clone())?.cast()?, projected.view_mut().cast()?);
            project::launch::<BITS>(
                queue,
                self.projections.bands,
                weights,
                scales,
                gains(2 * layer)?,
                &*hidden,
                frequencies,
                &*cursor,
                shape,
                words,
                pairs,
            )?;
            attend::launch(
                queue,
                [pieces, config.heads],
                &*projected,
                cache.slice(own)?,
                &*cursor,
                shape,
                self.outputs.start_of(layer)?,
                self.gates.start_of(layer)?,
                &mut *attended,
            )?;
            let (weights, scales) = self.outputs.of(layer)?;
            accumulate::launch::<BITS>(
                queue,
                hidden.len(),
                weights,
                scales,
                &*attended,
                self.gates.start_of(layer)?,
                &mut *hidden,
            )?;

            let (weights, scales) = self.gates.of(layer)?;
            gate::launch::<BITS>(
                queue,
                self.gates.bands,
                weights,
                scales,
                gains(2 * layer + 1)?,
                &*hidden,
                shape,
                self.downs.start_of(layer)?,
                inner.view_mut().cast()?,
            )?;
            let (weights, scales) = self.downs.of(layer)?;
            accumulate::launch::<BITS>(
                queue,
                hidden.len(),
                weights,
                scales,
                &*inner,
                self.projections.start_of(layer + 1)?,
                &mut *hidden,
            )?;
        }
        let (weights, scales) = self.head.of(0)?;
        score::launch::<BITS>(
            queue,
            self.head.bands,
            weights,
            scales,
            gains(2 * config.layers)?,
            &*hidden,
            shape,
            logits.view_mut().cast()?,
        )?;
        primitives::argmax(queue, &*logits, likeliest)
    }
}

impl<const BITS: u32> Model<BITS> {
    /// Loads the tensors, and records a step as a sequence.
    pub fn new(device: &Device, config: Config, tensors: Tensors<'_>) -> Result<Self> {
        let Config { layers, width, inner, heads, key_heads, vocabulary, capacity, .. } = config;
        let is_empty = [layers, width, inner, heads, key_heads, vocabulary, capacity].contains(&0);
        if is_empty
            || width % 32 != 0
            || inner % 32 != 0
            || vocabulary % 8 != 0
            || heads % key_heads != 0
        {
            return Err(Error::Invalid(format!(
                "no size may be 0, the widths must be multiples of 32, the vocabulary one of 8, and \
                 the heads one of the key heads, but they are {config:?}"
            )));
        }
        let weights = Weights::new(device, &config, tensors)?;
        let mut state = State {
            cursor: device.zeros(1)?,
            cache: device.zeros((layers * 2 * key_heads * HEAD / 8).saturating_mul(capacity))?,
            hidden: device.zeros(width / 8)?,
            projected: device.zeros(weights.projections.bands)?,
            attended: device.zeros(heads * HEAD / 8)?,
            inner: device.zeros(inner / 8)?,
            logits: device.zeros(vocabulary)?,
            likeliest: device.zeros(1)?,
        };
        let queue = device.queue();
        let step =
            queue.record_sequence(|queue| weights.enqueue_step(queue, &config, &mut state))?;
        Ok(Self { config, queue, weights, state, step })
    }

    /// Enqueues the work of `token`, which follows those at the positions before `position`.
    pub fn step(&mut self, token: u32, position: u32) -> Result<()> {
        let Config { vocabulary, capacity, .. } = self.config;
        if token as usize >= vocabulary || position as usize >= capacity {
            return Err(Error::Invalid(format!(
                "token {token} at position {position} is outside the {vocabulary} tokens and {capacity} positions"
            )));
        }
        let State { cursor, cache, hidden, projected, attended, inner, logits, likeliest } =
            &mut self.state;
        self.queue.copy(&[Cursor { token, position }], &mut *cursor)?;
        let Weights { embeddings, gains, frequencies, .. } = &self.weights;
        let matrices: Loans =
            self.weights.matrices().iter().map(|it| (&it.weights, &it.scales)).collect();
        let state = (cursor, cache, hidden, projected, attended, inner, logits, likeliest);
        self.step.replay((embeddings, gains, frequencies, matrices, state))
    }

    /// The likeliest token after the last step's.
    pub fn likeliest(&self) -> Result<u32> {
        Ok(self.state.likeliest.to_vec()?[0])
    }

    /// Each token's score after the last step.
    pub fn logits(&self) -> Result<Vec<f32>> {
        self.state.logits.to_vec()
    }

    /// Sets a layer's cache from its turned keys and its values, which have a row for each position.
    pub fn restore_cache(&mut self, layer: usize, keys: &[bf16], values: &[bf16]) -> Result<()> {
        let columns = self.config.key_heads * HEAD;
        let mut lines = Vec::new();
        for rows in [&paired(keys, 1), values] {
            for first in (0..columns).step_by(8) {
                lines.extend(rows.chunks_exact(columns).flat_map(|row| &row[first..first + 8]));
            }
        }
        let cached = self.state.cache.len() / self.config.layers;
        let own = self.state.cache.slice_mut(layer * cached..(layer + 1) * cached)?;
        self.queue.copy(&lines, own.cast::<bf16>()?)
    }
}
