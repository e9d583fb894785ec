//! Moving tiles between buffers and registers.

use super::plan::Source;
use super::{Order, Printer, tile_of};
use crate::{DType, Expr, Type, VariableId};

/// The widest access, in bytes.
const WIDEST: usize = 16;

/// Where a tile lies in a buffer. Each pair is for the rows, and then for the columns.
pub struct Window {
    pub dtype: DType,
    elements: String,
    /// What must hold of the axes before those two, and the offsets along them.
    tests: Vec<String>,
    offsets: Vec<String>,
    starts: [String; 2],
    sides: [String; 2],
    strides: [String; 2],
    /// The axis along which neighbours are best fetched together, and how many can be.
    pub contiguous: usize,
    pub width: usize,
    is_input: bool,
}

impl Window {
    /// The elements in each part of a piece of `width`. Narrow ones come in words, which a compiler
    /// would otherwise take apart and join again. An output keeps one type, for C's rule of aliasing.
    fn packing(&self, width: usize) -> usize {
        let in_word = (4 / self.dtype.size()).max(1);
        if self.is_input && width >= in_word { in_word } else { 1 }
    }

    /// The tests that an element, by its place in the tile, is in the array, and its address.
    pub fn locate(&self, at: &[String; 2]) -> (Vec<String>, String) {
        let (mut tests, mut offsets) = (self.tests.clone(), self.offsets.clone());
        for (axis, at) in at.iter().enumerate() {
            let index = format!("{} + {at}", self.starts[axis]);
            tests.push(format!("{index} < {}", self.sides[axis]));
            offsets.push(format!("({index}) * {}", self.strides[axis]));
        }
        (tests, format!("{} + ({})", self.elements, offsets.join(" + ")))
    }
}

impl Printer<'_> {
    pub(super) fn window(&mut self, source: &Source) -> Window {
        let (array, indices) = (&source.operands[0], &source.operands[2..]);
        let dtype = array.ty.element().and_then(Type::dtype).unwrap_or(DType::U8);
        let layout = self.expr(&source.operands[1]).text;
        let mut axes: Vec<_> = (indices.iter().enumerate())
            .map(|(axis, index)| {
                let [side, stride] = [0, 1].map(|it| format!("{layout}.at[{it}].at[{axis}]"));
                [self.expr(index).text, side, stride]
            })
            .collect();
        if axes.len() == 1 {
            axes.insert(0, ["0u", "1u", "0u"].map(str::to_owned));
        }
        let mut last = axes.split_off(axes.len() - 2);
        let order = self.tiles.order(self.kernel, array.root());
        let mut contiguous = usize::from(order != Order::Columns);
        let mut width = 1;
        if order != Order::Any {
            last[contiguous][2] = "1u".to_owned();
            let start = &indices[indices.len() + contiguous - 2];
            width = self.tiles.multiples.factor(start, WIDEST / dtype.size());
        }
        if source.is_transposed {
            last.swap(0, 1);
            contiguous = 1 - contiguous;
        }
        let [starts, sides, strides] =
            [0, 1, 2].map(|part| [0, 1].map(|it| last[it][part].clone()));
        Window {
            dtype,
            elements: self.expr(array).text,
            tests: axes.iter().map(|[index, side, _]| format!("{index} < {side}")).collect(),
            offsets: axes.iter().map(|[index, _, stride]| format!("{index} * {stride}")).collect(),
            starts,
            sides,
            strides,
            contiguous,
            width,
            is_input: true,
        }
    }

    pub(super) fn output_window(&mut self, output: &Expr) -> Window {
        let (dtype, [_, columns]) = tile_of(output);
        let is_aligned = self.tiles.order(self.kernel, output.root()) == Order::Rows;
        Window {
            dtype,
            elements: self.expr(output).text,
            tests: Vec::new(),
            offsets: vec!["xpu_corner.z * xpu_shape.height * xpu_shape.width".to_owned()],
            starts: ["xpu_corner.y", "xpu_corner.x"].map(str::to_owned),
            sides: ["xpu_shape.height", "xpu_shape.width"].map(str::to_owned),
            strides: ["xpu_shape.width", "1u"].map(str::to_owned),
            contiguous: 1,
            width: if is_aligned { dividing(WIDEST / dtype.size(), columns) } else { 1 },
            is_input: false,
        }
    }

    /// The type of `width` elements that move at once.
    pub(super) fn piece_type(&mut self, window: &Window, width: usize) -> String {
        let packing = window.packing(width);
        let part = if packing > 1 { DType::U32 } else { window.dtype };
        self.wide_type(&Type::from(part).array(width / packing))
    }

    /// Sets `piece` to the elements from `at` on, or to zeros.
    pub(super) fn read_piece(&mut self, piece: &str, ty: &str, window: &Window, at: &[String; 2]) {
        let (tests, address) = window.locate(at);
        self.line(format!("const {ty} xpu_zeros = {{{{{{0}}}}}};"));
        self.line(format!("{piece} = xpu_zeros;"));
        self.only_if(&tests, |it| {
            it.line(format!("{piece} = *(XPU_GLOBAL const {ty}*)({address});"))
        });
    }

    /// How many of an item's neighbouring columns move at once.
    fn piece_width(&self, window: &Window, columns: usize) -> usize {
        let axis = self.axis(1);
        let is_wide = window.contiguous == 1 && axis.step == 1 && columns > 1;
        if is_wide { window.width.min(axis.run) } else { 1 }
    }

    /// A load or a transposition.
    pub(super) fn fetch(&mut self, id: VariableId, operands: &[Expr]) {
        self.take_stage(id);
        if self.tiles.is_feeding || !self.tiles.in_registers.contains(&id) {
            return;
        }
        match self.tiles.sources.get(&id).cloned() {
            Some(source) => {
                let window = self.window(&source);
                self.load(id, &window);
            }
            None => self.transpose(id, &operands[0]),
        }
    }

    pub(super) fn read_output(&mut self, id: VariableId, output: &Expr) {
        let window = self.output_window(output);
        self.load(id, &window);
    }

    fn load(&mut self, id: VariableId, window: &Window) {
        let tile = self.declare_tile(id);
        let (name, (dtype, sides)) = (self.expr(&tile).text, tile_of(&tile));
        let width = self.piece_width(window, sides[1]);
        let ty = self.piece_type(window, width);
        let element = match window.packing(width) {
            1 => "xpu_piece.value.at[xpu_e]".to_owned(),
            n => format!("({dtype})(xpu_piece.value.at[xpu_e / {n}] >> xpu_e % {n} * {})", 32 / n),
        };
        self.each_held(sides, width, |it| {
            it.line(format!("{ty} xpu_piece;"));
            it.read_piece("xpu_piece", &ty, window, &it.coordinates(sides));
            it.unrolled("xpu_e", width, 1, |it| {
                it.line(format!("{name}.at[xpu_i][xpu_j + xpu_e] = {element};"));
            });
        });
    }

    pub(super) fn store(&mut self, output: &Expr, tile: &Expr) {
        let window = self.output_window(output);
        let is_read = output.root().is_some_and(|id| self.tiles.read_outputs.contains(&id));
        if !is_read && self.store_through_shared_memory(&window, tile) {
            return;
        }
        let (name, sides) = (self.expr(tile).text, tile_of(tile).1);
        let width = self.piece_width(&window, sides[1]);
        let ty = self.piece_type(&window, width);
        let (mut tests, address) = window.locate(&self.coordinates(sides));
        tests.extend(self.within_tile(sides));
        // Of the items that hold an element, one writes it, and the others may read it.
        let is_first = self.is_first_holder(sides);
        let barrier = (is_read && !is_first.is_empty()).then_some("xpu_barrier();");
        tests.extend(is_first);
        barrier.iter().for_each(|line| self.line(line));
        self.each_held(sides, width, |it| {
            it.line(format!("{ty} xpu_piece;"));
            it.unrolled("xpu_e", width, 1, |it| {
                it.line(format!("xpu_piece.value.at[xpu_e] = {name}.at[xpu_i][xpu_j + xpu_e];"));
            });
            it.only_if(&tests, |it| {
                it.line(format!("*(XPU_GLOBAL {ty}*)({address}) = xpu_piece;"))
            });
        });
        barrier.iter().for_each(|line| self.line(line));
    }
}

/// The greatest power of two, up to the power `most`, that divides `count`.
pub fn dividing(most: usize, count: usize) -> usize {
    1 << (most | count).trailing_zeros()
}
