//! The compiler from a `#[kernel]` to AIE2 and AIE2P.
//!
//! An NPU's devices use it at a kernel's first launch. [`Compiled`] also gives the assembly, and the
//! design of a launch, which can be saved as an xclbin and its instruction stream.
//!
//! ```
//! use xpu_core::kernel;
//! use xpu_core::kernel::Item;
//! use xpu_npu::compiler::{Argument, Compiled};
//! use xpu_npu::Generation;
//!
//! #[kernel]
//! fn brighten(_item: Item, pixel: &u8, amount: u8, brighter: &mut u8) {
//!     *brighter = pixel.saturating_add(amount);
//! }
//!
//! let compiled = Compiled::new(brighten::definition(), Generation::Npu2)?;
//! let image = Argument::Buffer(1 << 16);
//! let launch = compiled.launch(1 << 16, &[image, Argument::Value(&[40]), image])?;
//! assert_eq!(launch.design.build()?.image.columns(), 8);
//! # Ok::<(), xpu_npu::Error>(())
//! ```

mod code;
mod device;
mod driver;
mod layout;
mod library;
mod lower;
mod product;
mod program;
mod registers;
mod scalar;
mod vector;
mod windows;

use xpu_core::Selector;
use xpu_core::kernel::ir::{self, Shape};
use xpu_core::kernel::{Definition, Extent};

use self::code::Turns;
pub use self::device::for_device;
use self::driver::{Driver, Item, Parameter};
use self::layout::Layout;
use self::lower::{Lowered, Refusal, refuse};
pub use self::product::ArrayMultiplier;
pub(crate) use self::product::matmul;
use self::product::{Plan, Product};
use self::program::{MEMORY, Program, VECTOR};
use crate::aie2::{self, DATA_MEMORY_BYTES, PROGRAM_MEMORY_BYTES};
use crate::builder::{Design, Kernel};
use crate::{Error, Generation, Result};

/// What `xpu list-devices` says of an NPU.
pub(crate) const TAKES: &str =
    "item and row kernels of up to 32 bits without atomics, and tile products of bf16, i8 and i16";

/// The words below `sp` that one instruction reaches.
const MOST_SLOTS: u32 = 512;

/// The instructions that a vector loop may be unrolled to, in each attempt to fit a core's memory
/// for programs. The last attempt has no vector loops.
const ROOMS: [Option<usize>; 4] = [Some(2400), Some(400), Some(0), None];
/// One core keeps up with a column's DMA if it has fewer instructions for a vector of items.
const LEAST_HEAVY: usize = 24;

/// A kernel as a program for one generation's cores. It serves launches of any size.
pub struct Compiled {
    name: &'static str,
    generation: Generation,
    /// Which a refusal names.
    device: Selector,
    assembly: String,
    /// The start of each core's memory.
    memory: Vec<u8>,
    parameters: Vec<Parameter>,
    /// How many words the parameters take, and how many FIFOs come in.
    words: usize,
    inputs: usize,
    may_fail: bool,
    item: Item,
    /// A chunk has a multiple of this many items.
    granule: usize,
    /// Fewer items are not worth a core.
    least_share: usize,
    /// Whether one core in a column would fall behind the column's DMA.
    is_heavy: bool,
    has_vector_loops: bool,
    product: Option<Product>,
}

/// What a design must know of an argument of its launch.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// A buffer of this many bytes.
    Buffer(usize),
    /// The bytes of a value, which only the instruction stream holds.
    Value(&'a [u8]),
}

/// One launch of a kernel, for a host other than xpu.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Its host buffers are the kernel's, in order, each padded to a multiple of 4 bytes. A product's
    /// are its left factor, its right factor and its result.
    pub design: Design,
    /// The bytes of one more buffer after those, if it needs one. That takes padding, and starts with
    /// 64 bytes for each core. If their first word is not 0, the item in the second has failed a check.
    pub spare_bytes: Option<usize>,
}

impl Compiled {
    /// Compiles a `#[kernel]`, given its `definition()`.
    ///
    /// # Errors
    ///
    /// If it needs what an NPU lacks, or is too long for a core.
    pub fn new(definition: &Definition, generation: Generation) -> Result<Self> {
        let info = crate::device::info(generation);
        Ok(Self::from_ir(&definition.ir(&info)?, generation, info.selector)?)
    }

    /// The cores' program, as the assembler is given it.
    pub fn assembly(&self) -> &str {
        &self.assembly
    }

    /// Whether any of its loops works on vectors of items.
    pub fn has_vector_loops(&self) -> bool {
        self.has_vector_loops
    }

    /// The design of a launch with this extent and these arguments.
    ///
    /// # Errors
    ///
    /// If the arguments are not the kernel's, an item may read more than a core holds, or a product's
    /// matrices are not whole tiles that lie row after row.
    pub fn launch(&self, extent: impl Into<Extent>, arguments: &[Argument<'_>]) -> Result<Launch> {
        self.placed(extent.into(), arguments, None)
    }

    /// With a number of `columns`, items go to one core in each, in chunks that divide them evenly.
    pub(crate) fn placed(
        &self,
        extent: Extent,
        arguments: &[Argument<'_>],
        columns: Option<usize>,
    ) -> Result<Launch> {
        let (sides, count) = extent.checked(self.name)?;
        let (name, count) = (self.name, count as usize);
        if count == 0 || arguments.len() != self.parameters.len() {
            let (wanted, given) = (self.parameters.len(), arguments.len());
            return Err(Error::Invalid(format!(
                "`{name}` needs at least one item and {wanted} arguments, and has {count} and {given}"
            )));
        }
        for (parameter, argument) in self.parameters.iter().zip(arguments) {
            let size = parameter.size;
            let (fits, wanted) = match (*argument, parameter.passing) {
                (given, ir::Passing::Value { .. }) => (
                    matches!(given, Argument::Value(it) if it.len() == size),
                    format!("a value of {size} bytes"),
                ),
                (given, ir::Passing::Reference { .. }) => (
                    matches!(given, Argument::Buffer(it) if it == size * count),
                    format!("a buffer of {} bytes", size * count),
                ),
                (given, _) => {
                    let unit = if parameter.is_output() { size * count } else { size };
                    (
                        matches!(given, Argument::Buffer(it) if it.is_multiple_of(unit)),
                        format!("a buffer of a multiple of {unit} bytes"),
                    )
                }
            };
            if !fits {
                return Err(Error::Invalid(format!(
                    "`{}` of `{name}` is {wanted}, not {argument:?}",
                    parameter.name
                )));
            }
        }
        let Some(plan) = self.plan(sides, arguments, columns)? else {
            let (design, spare_bytes) = self.layout(sides, arguments, columns)?.design();
            return Ok(Launch { design, spare_bytes });
        };
        if let Some(it) = plan.operands.iter().find(|it| !it.is_padded()) {
            let (parameter, [rows, columns]) = (self.parameters[it.parameter].name, it.padded);
            return Err(Error::Invalid(format!(
                "a design takes `{parameter}` of `{name}` as {rows} x {columns} elements, row after \
                 row; pad the matrices with zeros"
            )));
        }
        Ok(Launch { design: plan.design(), spare_bytes: None })
    }

    /// The words of the parameters, with the values filled in.
    fn values(&self, arguments: &[Argument<'_>]) -> Vec<u32> {
        let mut words = vec![0; self.words];
        for (parameter, argument) in self.parameters.iter().zip(arguments) {
            if let Argument::Value(bytes) = argument {
                bytemuck::cast_slice_mut(&mut words[parameter.word..])[..bytes.len()]
                    .copy_from_slice(bytes);
            }
        }
        words
    }

    fn kernel(&self, words: Vec<u32>) -> Kernel {
        Kernel::assembly(&self.assembly).laid_out(self.memory.clone(), words)
    }

    /// That of a product.
    fn plan(
        &self,
        sides: [u32; 3],
        arguments: &[Argument<'_>],
        columns: Option<usize>,
    ) -> xpu_core::Result<Option<Plan<'_>>> {
        let plan = self.product.map(|product| Plan::new(self, product, sides, arguments, columns));
        plan.transpose().map_err(|it| unsupported(self.device, self.name, it))
    }

    fn layout(
        &self,
        sides: [u32; 3],
        arguments: &[Argument<'_>],
        columns: Option<usize>,
    ) -> xpu_core::Result<Layout<'_>> {
        Layout::new(self, sides, arguments, columns)
            .map_err(|it| unsupported(self.device, self.name, it))
    }

    fn from_ir(
        kernel: &ir::Kernel,
        generation: Generation,
        device: Selector,
    ) -> xpu_core::Result<Self> {
        Self::compile(kernel, generation, device)
            .map_err(|it| unsupported(device, kernel.entry.name, it))
    }

    fn compile(kernel: &ir::Kernel, generation: Generation, device: Selector) -> Lowered<Self> {
        let (driver, product) = match kernel.shape {
            Shape::Tile => {
                product::build(kernel, generation).map(|(driver, it)| (driver, Some(it)))?
            }
            _ => (driver::build(kernel)?, None),
        };
        let Driver { program, main, parameters, words, inputs, may_fail, item } = driver;
        let attempt = |room: Option<usize>| {
            let (mut program, mut main) = (program.clone(), main.clone());
            let loops =
                room.map(|room| vector::vectorise(generation, &mut program, &mut main, room));
            let lines = scalar::print(&mut program, &main);
            let (assembly, memory) = link(program, &lines)?;
            check_length(generation, &assembly)
                .map(|()| (assembly, memory, loops.unwrap_or_default()))
        };
        let mut outcome = attempt(ROOMS[0]);
        for room in &ROOMS[1..] {
            outcome = outcome.or_else(|refusal: Refusal| {
                tracing::debug!(kernel = kernel.entry.name, refusal.what, "trying shorter code");
                attempt(*room)
            });
        }
        let (assembly, memory, loops) = outcome?;
        let item_lines = loops.iter().find(|it| it.0 == Turns::Padded).map(|it| it.1);
        let is_heavy = item_lines.is_none_or(|lines| lines >= LEAST_HEAVY);
        let least_share = match kernel.shape {
            Shape::Item if item_lines.is_some() => 512,
            Shape::Item => 64,
            _ => 1,
        };
        let name = kernel.entry.name;
        Ok(Self {
            name,
            generation,
            device,
            assembly,
            memory,
            parameters,
            words,
            inputs,
            may_fail,
            item,
            granule: if item_lines.is_some() { vector::LANES as usize } else { 1 },
            least_share,
            is_heavy,
            has_vector_loops: !loops.is_empty(),
            product,
        })
    }
}

fn unsupported(
    device: Selector,
    kernel: &str,
    Refusal { what, remedy }: Refusal,
) -> xpu_core::Error {
    xpu_core::Error::unsupported(device, format!("{what}, which `{kernel}` needs"), remedy)
}

/// The whole assembly, and the memory up to `sp`.
fn link(program: Program, lines: &[String]) -> Lowered<(String, Vec<u8>)> {
    let Program { mut memory, slots, vectors, .. } = program;
    let slot_bytes = (4 * slots).next_multiple_of(VECTOR);
    memory.resize(memory.len().next_multiple_of(VECTOR as usize), 0);
    memory.extend(vectors.iter().rev().flatten());
    memory.resize(memory.len() + slot_bytes as usize, 0);
    if slots > MOST_SLOTS {
        return refuse(
            format!("{slots} variables beside those in registers"),
            format!("a core takes {MOST_SLOTS}; split the kernel"),
        );
    } else if memory.len() > DATA_MEMORY_BYTES {
        return refuse(
            format!("{} bytes of variables and tables", memory.len()),
            "a core has 64 KiB for those and for its buffers",
        );
    }
    let top = MEMORY as usize + memory.len();
    let mut text = format!(
        ".include \"fifo.s\"\n.noalias\n.equ VECTORS, {slot_bytes}\n    movxm sp, #{top:#x}\n"
    );
    for line in lines.iter().flat_map(|it| it.lines()) {
        text.extend([if line.contains(':') { "" } else { "    " }, line, "\n"]);
    }
    Ok((text, memory))
}

/// Assembles the program as a design would, to see that a core holds it.
fn check_length(generation: Generation, assembly: &str) -> Lowered<()> {
    let fields = [("buffer0", 0), ("buffer1", 0), ("acquire", 0), ("release", 0), ("depth", 2)];
    let symbols = ["in0", "in1", "out"]
        .map(|port| fields.map(|(field, value)| (format!("{port}.{field}"), value)));
    match aie2::assemble_for(generation, assembly, symbols.concat()) {
        Ok(_) => Ok(()),
        Err(error) => refuse(
            format!("a program that does not fit a core's {PROGRAM_MEMORY_BYTES} bytes ({error})"),
            "split the kernel",
        ),
    }
}
