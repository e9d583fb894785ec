//! Tile kernels that multiply two matrices, and may then map each sum.
//!
//! The order of the additions is the device's choice, so the kernel's own sizes of tiles are set
//! aside for those that suit a core.

mod blocks;
mod design;
mod multiplier;
mod recognise;

use xpu_core::DType;
use xpu_core::kernel::ir::{Kernel, Type};

use self::blocks::{Blocks, SIDE};
pub use self::design::{Operand, Plan};
pub use self::multiplier::{ArrayMultiplier, matmul};
use self::recognise::{Form, recognise};
use super::code::{Address, Prim, Region, Routine, Turns, Width, Word};
use super::driver::{Driver, Item, Port, address_of, at, parameters, word};
use super::lower::{Failure, Lowered, Lowering, Place, refuse, width};
use super::program::{Program, VECTOR};
use crate::Generation;

/// The remedy for any other tile kernel.
pub const SHAPE: &str = "an NPU takes a tile kernel that starts from zeros, adds the products of \
    `a.tile([corner.y(), k])` and `b.tile([k, corner.x()])` in one loop over k, and stores the sums \
    or a `map` of them and of scalars";

/// A product, as a launch needs to know it.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub form: Form,
    blocks: Blocks,
    /// The bytes of an element of the output.
    pub output_bytes: usize,
}

pub fn build(kernel: &Kernel, generation: Generation) -> Lowered<(Driver, Product)> {
    let (entry, (form, sums, maps)) = (&kernel.entry, recognise(kernel)?);
    let Some(blocks) = Blocks::of(generation, form.factor) else {
        return refuse(
            format!("products of {}", form.factor),
            "the multiplier takes bf16, i8 and i16",
        );
    };
    let output = entry[entry.parameters[form.output]].ty.tile().map_or(DType::U32, |it| it.0);
    let (parameters, words) = parameters(kernel);
    let mut code = Program::default();
    code.reserve(4 * words as u32, 4);
    let failure = Failure {
        label: code.label(),
        site: code.variable(),
        position: code.variable(),
        values: Address::fixed(0, Region::Private),
    };
    let mut lowering = Lowering::new(kernel, code, failure);
    let code = &mut lowering.program;
    let [a, b, out] = ["in0", "in1", "out"].map(|name| Port::open(code, name));
    let count = (SIDE * SIDE) as u32;
    // Without a map, the sums grow where they leave from.
    let tile = if form.is_mapped {
        code.reserve(4 * count, VECTOR).into()
    } else {
        Word::from(out.cursor)
    };

    let before_tiles = code.open();
    a.acquire(code);
    let pairs = code.load(Width::WORD, address_of(word::OBJECTS));
    let (left, mode) =
        (code.variable_from(pairs), code.variable_from(blocks.mode | blocks::FROM_ZERO));
    out.acquire(code);
    let before_pairs = code.open();
    b.acquire(code);
    let reads = [a.cursor.into(), b.cursor.into(), tile, mode.into()];
    let text = blocks.multiply_tiles(code.label().0);
    code.assembly(text, &reads, None);
    [a, b].iter().for_each(|port| port.release(code));
    code.set(mode, blocks.mode);
    code.update(left, Prim::Sub, 1);
    let (done, is_done) = (code.label(), code.op(Prim::Eq, left, 0));
    code.exit_if(is_done, done);
    a.acquire(code);
    code.close_loop(before_pairs, done);

    if form.is_mapped {
        let scalars = parameters.iter().zip(&entry.parameters).filter(|it| !it.0.is_buffer());
        let mut given =
            Vec::from_iter(scalars.map(|(it, &id)| (id, it.value(code, &entry[id].ty))));
        let (counter, before_elements) = (code.temporary(), code.open());
        let from = code.element(at(tile, Region::Own), counter.into(), 4);
        given.push((sums, Place::Word(code.load(Width::WORD, from))));
        let value = lowering.maps(given, &maps)?;
        let (code, width) = (&mut lowering.program, width(&Type::from(output)));
        let to = code.element(at(out.cursor.into(), Region::Own), counter.into(), width.bytes);
        code.store(value, width, to);
        code.close_count(before_elements, counter, count.into(), Turns::Padded);
    }
    let mut program = lowering.program;
    out.release(&mut program);
    let never = program.label();
    program.close_loop(before_tiles, never);
    let mut main = Routine { body: program.open(), ..Routine::default() };
    main.prune();
    let driver = Driver {
        program,
        main,
        parameters,
        words,
        inputs: 2,
        may_fail: false,
        item: Item::default(),
    };
    Ok((driver, Product { form, blocks, output_bytes: output.size() }))
}
