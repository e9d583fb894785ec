//! The design for one launch: how many cores, how large a chunk, and what the host sends to each.

use super::driver::{Parameter, word};
use super::lower::{Lowered, refuse};
use super::program::VECTOR;
use super::vector::MOST_TURNS;
use super::windows::{self, Window};
use super::{Argument, Compiled};
use crate::Tile;
use crate::aie2::DATA_MEMORY_BYTES;
use crate::builder::{Access, Design, Fifo, FifoId};

const ALIGNMENT: usize = VECTOR as usize;
/// A load at an odd address reads on into the next vector.
const SLACK: usize = 2 * ALIGNMENT;
/// Each core's record of a failure has this much of the spare buffer.
pub const RECORD_BYTES: usize = ALIGNMENT;
/// So many repeats always make a single task of a shim.
const MOST_REPEATS: usize = 64;

/// What an xclbin depends on. Launches that share it differ only in their instruction streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub columns: usize,
    /// The cores in a column. All get the same objects, and each works on its own chunk.
    pub rows: usize,
    depth: usize,
    /// The bytes of an object of `in0`, `in1` and `out`.
    objects: [usize; 3],
}

impl Grid {
    /// That of a product, whose objects are always the same.
    pub fn of_columns(columns: usize) -> Self {
        Self { columns, rows: 4, depth: 2, objects: [0; 3] }
    }
}

struct Buffer<'a> {
    parameter: &'a Parameter,
    /// In the host's memory, up to a whole word.
    bytes: usize,
    window: Window,
    /// The expression that reaches furthest into it.
    expression: Option<usize>,
}

impl Buffer<'_> {
    /// The bytes that `items` consecutive items need.
    fn segment(&self, items: usize) -> usize {
        let Window { slope, low, high } = self.window;
        let bytes =
            (slope as u64).saturating_mul(items as u64 - 1).saturating_add((high - low) as u64);
        // Far more than a core holds, yet a sum of segments cannot overflow.
        (bytes.min(usize::MAX as u64 >> 8) as usize).next_multiple_of(4)
    }
}

pub struct Layout<'a> {
    compiled: &'a Compiled,
    pub grid: Grid,
    buffers: Vec<Buffer<'a>>,
    /// The parameters that all cores share.
    words: Vec<u32>,
    count: usize,
    chunk: usize,
}

/// Bytes that a shim moves, `repeats` times. With no buffer they are padding.
#[derive(Clone, Copy)]
struct Piece {
    /// The first object that they are part of.
    object: usize,
    buffer: Option<usize>,
    start: usize,
    bytes: usize,
    repeats: usize,
    stride: usize,
}

/// What passes through one channel of a shim.
#[derive(Default)]
struct Stream(Vec<Piece>);

impl Stream {
    fn push(&mut self, object: usize, buffer: Option<usize>, start: usize, bytes: usize) {
        match self.0.last_mut().filter(|last| last.buffer == buffer && start >= last.start) {
            _ if bytes == 0 => {}
            Some(last)
                if last.repeats == 1 && start == last.start + last.bytes && buffer.is_some() =>
            {
                last.bytes += bytes
            }
            Some(last)
                if last.bytes == bytes
                    && last.repeats == 1
                    && start - last.start <= DATA_MEMORY_BYTES =>
            {
                (last.repeats, last.stride) = (2, start - last.start);
            }
            Some(last)
                if last.bytes == bytes
                    && last.repeats < MOST_REPEATS
                    && start == last.start + last.repeats * last.stride
                    && last.repeats > 1 =>
            {
                last.repeats += 1;
            }
            _ => self.0.push(Piece { object, buffer, start, bytes, repeats: 1, stride: 0 }),
        }
    }
}

impl<'a> Layout<'a> {
    pub fn new(
        compiled: &'a Compiled,
        sides: [u32; 3],
        arguments: &[Argument<'_>],
        columns: Option<usize>,
    ) -> Lowered<Self> {
        let count = sides.iter().product::<u32>();
        let mut words = compiled.values(arguments);
        words[word::SIZES..word::COMMON].copy_from_slice(&[count, sides[0], sides[1]]);
        for (parameter, argument) in compiled.parameters.iter().zip(arguments) {
            match *argument {
                Argument::Value(_) => {}
                Argument::Buffer(bytes) if bytes >> 31 != 0 => {
                    return refuse(
                        format!("the {bytes} bytes of `{}`", parameter.name),
                        "launch on slices of under 2 GiB",
                    );
                }
                Argument::Buffer(bytes) => {
                    words[parameter.word + word::LENGTH] = (bytes / parameter.size.max(1)) as u32
                }
            }
        }
        let reaches = windows::analyse(&compiled.item, sides, bytemuck::cast_slice(&words));
        let mut buffers = Vec::new();
        for (position, (parameter, argument)) in
            compiled.parameters.iter().zip(arguments).enumerate()
        {
            let &Argument::Buffer(bytes) = argument else { continue };
            let (reach, own) = (reaches.get(&position), (bytes / count as usize) as i64);
            let window = match reach {
                _ if parameter.is_output() || !parameter.passing.is_slice() => {
                    Window { slope: own, low: 0, high: own }
                }
                Some(reach) => narrowed(reach.window, bytes as i64),
                None => Window { slope: 0, low: 0, high: 0 },
            };
            words[parameter.word + word::SLOPE] = window.slope as u32;
            buffers.push(Buffer {
                parameter,
                bytes: bytes.next_multiple_of(4),
                window,
                expression: reach.map(|it| it.expression),
            });
        }
        let grid = Grid { columns: 1, rows: 1, depth: 1, objects: [0; 3] };
        let mut layout = Self { compiled, grid, buffers, words, count: count as usize, chunk: 1 };
        layout.choose_grid(columns)?;
        Ok(layout)
    }

    fn objects(&self, rows: usize, chunk: usize) -> [usize; 3] {
        [0, 1, 2].map(|port| {
            let items = if port == 2 { chunk } else { rows * chunk };
            let bytes = self
                .buffers_of(port)
                .fold(0, |end: usize, (_, it)| end.next_multiple_of(ALIGNMENT) + it.segment(items));
            match port {
                1 if self.compiled.inputs == 1 => 0,
                2 if self.compiled.may_fail => bytes.max(RECORD_BYTES),
                _ => bytes.max(4),
            }
        })
    }

    fn buffers_of(&self, port: usize) -> impl Iterator<Item = (usize, &Buffer<'a>)> {
        let passes =
            move |it: &Parameter| if port == 2 { it.is_output() } else { it.input == Some(port) };
        self.buffers.iter().enumerate().filter(move |(_, it)| passes(it.parameter))
    }

    fn choose_grid(&mut self, wanted: Option<usize>) -> Lowered<()> {
        let (compiled, count) = (self.compiled, self.count);
        let room = DATA_MEMORY_BYTES.saturating_sub(compiled.memory.len() + SLACK);
        // A DMA moves whole words.
        let misaligned = self.buffers.iter().map(|it| 4 >> it.window.slope.trailing_zeros().min(2));
        let least = misaligned.max().unwrap_or(1).max(compiled.granule);
        let cores = count.div_ceil(compiled.least_share.max(least));
        let columns = wanted.unwrap_or(cores.min(compiled.generation.usable_columns().into()));
        let most_rows =
            if wanted.is_none() && compiled.is_heavy && cores >= 4 * columns { 4 } else { 1 };
        for (rows, depth) in [(most_rows, 2), (1, 2), (1, 1)] {
            let share = count.div_ceil(columns * rows * least);
            let fits = |steps: &usize| {
                let objects =
                    self.objects(rows, steps * least).map(|it| it.next_multiple_of(ALIGNMENT));
                depth * objects.iter().sum::<usize>() <= room
                    && steps * least <= MOST_TURNS as usize
            };
            // Powers of two let launches of many sizes share an xclbin.
            let steps = match wanted {
                Some(_) => (1..=share.min(room))
                    .rev()
                    .filter(|steps| share.is_multiple_of(*steps))
                    .find(fits),
                None => (0..=share.next_power_of_two().ilog2().min(14))
                    .rev()
                    .map(|power| 1 << power)
                    .find(fits),
            };
            if let Some(steps) = steps {
                self.chunk = steps * least;
                let columns = columns.min(count.div_ceil(rows * self.chunk));
                self.grid = Grid { columns, rows, depth, objects: self.objects(rows, self.chunk) };
                return Ok(());
            }
        }
        let Some(largest) = self.buffers.iter().max_by_key(|it| it.segment(least)) else {
            return refuse(
                format!("{} bytes of variables and tables", compiled.memory.len()),
                "a core has 64 KiB",
            );
        };
        let (name, bytes) = (largest.parameter.name, largest.segment(least));
        let needed: usize = self.objects(1, least).iter().sum();
        let reason = format!(
            "a core is sent all that it may touch, here {needed} bytes, and has room for {room}"
        );
        match largest.expression.filter(|_| !largest.parameter.is_output()) {
            Some(expression) => refuse(
                format!(
                    "reads from anywhere in {bytes} bytes of `{name}`, as in `{}`",
                    compiled.item.expressions[expression]
                ),
                format!("{reason}; read near the item's own index, or from a smaller buffer"),
            ),
            None => refuse(
                format!("{} bytes of `{name}` for each item or row", largest.window.slope),
                format!("{reason}; cut the work finer"),
            ),
        }
    }

    /// The design, and the bytes of the spare buffer that follows the kernel's own, if it needs one.
    pub fn design(&self) -> (Design, Option<usize>) {
        let (Grid { columns, rows, objects, .. }, mut design) = (self.grid, Design::new());
        design.target(self.compiled.generation);
        design.keep_order();
        let stride = rows * self.chunk;
        let total = self.count.div_ceil(stride);
        let mut transfers = Vec::new();
        for column in 0..columns {
            let own = total * column / columns..total * (column + 1) / columns;
            let fifos = self.add_column(&mut design, column, own.start * stride, own.len());
            for (port, fifo) in fifos {
                let pieces = self.stream(port, column, own.clone()).0.into_iter();
                transfers.extend(pieces.map(|piece| (port == 2, fifo, piece)));
            }
        }
        // The host waits for old tasks before it starts new ones, so inputs must go first.
        transfers.sort_by_key(|(receives, _, piece)| (piece.object, *receives));
        let has_spare = transfers.iter().any(|it| it.2.buffer.is_none());
        let spare = has_spare.then(|| self.padding() + objects.iter().sum::<usize>());
        let sizes = self.buffers.iter().map(|it| it.bytes).chain(spare);
        let hosts: Vec<_> = sizes.map(|bytes| design.host_buffer(bytes)).collect();
        for (receives, fifo, piece) in transfers {
            let host = hosts[piece.buffer.unwrap_or(self.buffers.len())];
            let access =
                Access::bytes(piece.bytes).repeat(piece.repeats, piece.stride).at(piece.start);
            match receives {
                true => design.receive(fifo, host, access),
                false => design.send(fifo, host, access),
            }
        }
        (design, spare)
    }

    /// Where padding comes from and goes to in the spare buffer, after the records.
    fn padding(&self) -> usize {
        self.grid.columns * self.grid.rows * RECORD_BYTES
    }

    /// Gives the FIFO at the shim for each port.
    fn add_column(
        &self,
        design: &mut Design,
        column: usize,
        first: usize,
        objects: usize,
    ) -> Vec<(usize, FifoId)> {
        let (Grid { rows, depth, objects: bytes, .. }, at) = (self.grid, column as u8);
        let (shim, memory) = (Tile::shim(at), Tile::memory(at));
        let cores: Vec<_> = (0..rows as u8).map(|row| Tile::core(at, row)).collect();
        let mut add = |name: &str, bytes, from, to: &[Tile]| {
            design.fifo(
                Fifo::new(format!("{name} of column {column}"), bytes, from, to.iter().copied())
                    .depth(depth),
            )
        };
        let inputs = ["in0", "in1"].into_iter().zip(bytes).take(self.compiled.inputs);
        let inputs: Vec<_> =
            inputs.map(|(name, bytes)| (name, add(name, bytes, shim, &cores))).collect();
        let next = if rows == 1 { shim } else { memory };
        let parts: Vec<_> = cores.iter().map(|core| add("out", bytes[2], *core, &[next])).collect();
        let mut out = parts[0];
        if rows > 1 {
            out = add("joined out", rows * bytes[2], memory, &[shim]);
            design.join(&parts, out);
        }
        for (row, (core, part)) in cores.into_iter().zip(parts).enumerate() {
            let mut words = self.words.clone();
            let own = [
                (word::FIRST, first + row * self.chunk),
                (word::OBJECTS, objects),
                (word::CHUNK, self.chunk),
                (word::STRIDE, rows * self.chunk),
            ];
            own.into_iter().for_each(|(at, value)| words[at] = value as u32);
            for port in 0..3 {
                let mut start = 0;
                for (_, buffer) in self.buffers_of(port) {
                    let before =
                        buffer.window.slope * (row * self.chunk) as i64 - buffer.window.low;
                    let (at, before, items) = if port == 2 {
                        (word::OUTPUT, 0, self.chunk)
                    } else {
                        (word::INPUT, before, rows * self.chunk)
                    };
                    words[buffer.parameter.word + at] = (start as i64 + before) as u32;
                    start += buffer.segment(items).next_multiple_of(ALIGNMENT);
                }
            }
            let kernel = self.compiled.kernel(words);
            let ports = inputs.iter().copied().chain([("out", part)]);
            design.kernel(core, ports.fold(kernel, |kernel, (name, fifo)| kernel.port(name, fifo)));
        }
        inputs.into_iter().map(|it| it.1).enumerate().chain([(2, out)]).collect()
    }

    fn stream(&self, port: usize, column: usize, objects: std::ops::Range<usize>) -> Stream {
        let (rows, mut stream, padding) = (self.grid.rows, Stream::default(), self.padding());
        let (parts, items) = if port == 2 { (rows, self.chunk) } else { (1, rows * self.chunk) };
        for (object, part) in
            objects.clone().flat_map(|object| (0..parts).map(move |part| (object, part)))
        {
            let (number, first) = (object - objects.start, (object * parts + part) * items);
            let mut used = 0usize;
            for (index, buffer) in self.buffers_of(port) {
                let gap = used.next_multiple_of(ALIGNMENT) - used;
                let (Window { slope, low, .. }, bytes) = (buffer.window, buffer.segment(items));
                let start = slope * first as i64 + low;
                let wanted = if port == 2 { slope * items as i64 } else { bytes as i64 };
                let [from, to] =
                    [start, start + wanted].map(|at| at.clamp(0, buffer.bytes as i64) as usize);
                let before = (from as i64 - start).clamp(0, bytes as i64) as usize;
                stream.push(number, None, padding, gap + before);
                stream.push(number, Some(index), from, to - from);
                stream.push(number, None, padding, bytes - before - (to - from));
                used += gap + bytes;
            }
            stream.push(number, None, padding, self.grid.objects[port] - used);
        }
        for row in (0..rows).filter(|_| port == 2 && self.compiled.may_fail) {
            stream.push(objects.len(), None, (column * rows + row) * RECORD_BYTES, RECORD_BYTES);
            stream.push(objects.len(), None, padding, self.grid.objects[2] - RECORD_BYTES);
        }
        stream
    }
}

/// The window from a multiple of a vector on, or the whole buffer where that is less.
fn narrowed(window: Option<Window>, bytes: i64) -> Window {
    let whole = Window { slope: 0, low: 0, high: bytes };
    let Window { slope, low, high } =
        window.filter(|it| it.slope == 0 || it.high - it.low < bytes).unwrap_or(whole);
    let (low, high) =
        if slope == 0 { (low.clamp(0, bytes), high.clamp(0, bytes)) } else { (low, high) };
    Window { slope, low: low & -i64::from(VECTOR), high }
}
