//! Small designs that several tests use.

use xpu_npu::builder::{Access, Design, Fifo, FifoId, Kernel};
use xpu_npu::harness::{Test, Tolerance};
use xpu_npu::{Binary, Tile};

/// Adds `AMOUNT` to each word, for objects of any size.
const ADD: &str = "
    open input, r8
    open output, r9
    movxm r2, #AMOUNT
object:
    acquire input, r8, p0
    acquire output, r9, p1
    event #0
    movxm r0, #input.bytes / 4
word:
    lda r1, [p0], #4
    add r1, r1, r2
    st r1, [p1], #4
    add r0, r0, #-1
    jnz r0, #word
    event #1
    release input, r8
    release output, r9
    j #object
";

pub fn adding(amount: u32, input: FifoId, output: FifoId) -> Kernel {
    edited(|source| source.to_owned(), amount, input, output)
}

fn edited(edit: impl Fn(&str) -> String, amount: u32, input: FifoId, output: FifoId) -> Kernel {
    let source = format!(".include \"fifo.s\"\n{}", edit(ADD));
    Kernel::assembly(source).port("input", input).port("output", output).constant("AMOUNT", amount)
}

pub fn words(count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(2_654_435_761)).collect()
}

/// Expects `words(count)` back, each with `amount(index)` added.
pub fn sums(count: usize, amount: impl Fn(usize) -> u32) -> Test {
    let values = words(count);
    let sums: Vec<_> =
        values.iter().enumerate().map(|(at, it)| it.wrapping_add(amount(at))).collect();
    Test::new().input(&values).expect(&sums, Tolerance::EXACT)
}

/// Gives a design two host buffers: it sends all of one, and receives all of the other.
pub fn streams(design: &mut Design, input: FifoId, output: FifoId, words: usize) {
    let (from, to) = (design.host_buffer(4 * words), design.host_buffer(4 * words));
    design.send(input, from, Access::bytes(4 * words));
    design.receive(output, to, Access::bytes(4 * words));
}

/// One core that adds 1 to 256 words in objects of 64, after an edit to its source.
pub fn one_core(edit: impl Fn(&str) -> String) -> Binary {
    let mut design = Design::new();
    let (shim, core) = (Tile::shim(0), Tile::core(0, 0));
    let input = design.fifo(Fifo::new("in", 256, shim, [core]));
    let output = design.fifo(Fifo::new("out", 256, core, [shim]));
    design.kernel(core, edited(edit, 1, input, output));
    streams(&mut design, input, output, 256);
    design.build().unwrap()
}

pub fn add_one() -> Binary {
    one_core(str::to_owned)
}
