//! The steps in which the core runs instructions. Each reads and writes the registers at once.

use crate::aie2::isa::Forwarding;
pub(super) use crate::aie2::isa::{Arithmetic, Converter, Function, Lanewise, Step};

/// Scalar registers that no instruction names, and that stay 0 and 1.
pub(super) const ZERO: u8 = 255;
pub(super) const ONE: u8 = 254;

/// Where a result goes that nothing wants.
pub(super) const NOWHERE: Target = Target::now(253);

/// What [`Op::Decide`] gives for a jump that is not taken.
pub(super) const NO_JUMP: u32 = u32::MAX;

/// A scalar register that is written at the end of the cycle `delay` after the op's.
/// Delays are for the translation, which leaves none for a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Target {
    pub register: u8,
    pub delay: u8,
}

impl Target {
    pub const fn now(register: u8) -> Self {
        Self { register, delay: 0 }
    }
}

/// A register or a number, as their sum, so that reading it takes no branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed)]
pub(super) struct Value {
    pub register: u8,
    pub constant: u32,
}

impl Value {
    pub const fn of(register: u8) -> Self {
        Self { register, constant: 0 }
    }

    pub const fn constant(constant: u32) -> Self {
        Self { register: ZERO, constant }
    }
}

/// Rows of the wide registers. There are none for an operand that is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Rows {
    pub first: u8,
    pub count: u8,
    pub delay: u8,
    pub forwarding: Forwarding,
}

impl Rows {
    pub const fn new(first: u8, count: u8) -> Self {
        Self { first, count, delay: 0, forwarding: Forwarding::None }
    }
}

/// The sum of `pointer` and `by` goes to `moved`. It is also the address, or else the pointer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub pointer: u8,
    pub by: Value,
    pub moved: Target,
    pub is_sum: bool,
}

/// A converter with the registers that control it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Conversion {
    pub converter: Converter,
    /// How many times wider the wide side is, or the length of a block.
    pub times: u8,
    /// The size of the wide side.
    pub rows: u8,
    pub sign: u8,
    pub mode: u8,
    pub shift: u8,
}

/// A load through the decompression buffer. Each fetches a row into it and moves the pointer on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Decompress {
    pub step: Step,
    pub packing: Packing,
    pub address: Address,
    pub to: Rows,
    /// For half of a sparsity mask.
    pub mask: Rows,
    pub position: Target,
    pub crowded: Target,
    pub low: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Packing {
    Compressed,
    /// At most two of each four values of `unit` bytes.
    Sparse {
        unit: u8,
    },
}

/// The start of an access through one of AIE2P's FIFOs, which moves its pointer and its count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fifo {
    pub address: Address,
    /// Whether the FIFO is emptied, and the pointer steps on from where its data ended.
    pub restarts: bool,
    pub count: u8,
    pub counted: Target,
    /// The size in memory of what is popped or pushed.
    pub bytes: u8,
    /// For what the access's end must know.
    pub note: Target,
}

/// The end of such an access, which moves its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Transfer {
    pub note: u8,
    pub bytes: u8,
    /// The line that was fetched, or the vector that is pushed.
    pub data: Rows,
    /// The FIFO before and after.
    pub content: Rows,
    pub kept: Rows,
}

/// What a product's factors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Factors {
    None,
    Dense,
    /// `y` has a mask that says which of its values are there.
    Sparse,
    Blocks,
}

/// The first cycle of an instruction of the vector slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Multiply {
    pub x: Rows,
    pub y: Rows,
    pub factors: Factors,
    /// The size of the sums.
    pub rows: u8,
    pub configuration: u8,
    pub float: bool,
    /// Whether the sums start from an accumulator.
    pub accumulates: bool,
    /// The negations that the encoding asks for, as bits of the configuration word.
    pub negations: u16,
}

/// The cycle in which the oldest product meets its accumulators, either of which may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Add {
    pub to: Rows,
    pub first: Rows,
    pub second: Rows,
    pub flags: Target,
}

/// The header or value that goes to the output stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Payload {
    Register(u8),
    PacketHeader { id: u8, kind: u8 },
    ControlHeader { address: u8, words: u8, operation: u8, id: u8 },
}

/// `bytes` is the width of a lane or of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[rustfmt::skip]
pub(super) enum Op {
    /// The commonest arithmetic: moves, and sums that leave the carry alone.
    Sum { to: Target, a: u8, b: Value },
    /// `also` is for the carry, or for a division's dividend.
    Scalar { arithmetic: Arithmetic, to: Target, also: Target, a: u8, b: Value },
    /// A shift register makes the argument a fixed-point number.
    Function { function: Function, to: Target, a: u8, shift: Option<u8> },
    ToFixed { to: Target, float: u8, shift: u8 },
    /// Steps the counters of a walk of two or three dimensions, and gives the pointer's step.
    Walk { to: Target, counters: [Target; 2], walk: u8 },
    /// Gives `target` if `condition` being zero equals `if_zero`.
    Decide { to: Target, target: Value, condition: u8, if_zero: bool },
    Jump { decision: u8 },
    EndLoop,
    /// Gives the address of a later store.
    Locate { to: Target, address: Address },
    LoadWord { to: Target, address: Address },
    LoadPart { to: Target, address: Address, bytes: u8, signed: bool },
    StoreWord { from: u8, address: Address },
    StorePart { from: u8, address: Address, bytes: u8 },
    LoadHalfRow { to: Rows, address: Address },
    LoadRow { to: Rows, address: Address },
    LoadTwoRows { to: Rows, address: Address },
    StoreHalfRow { from: Rows, address: Address },
    StoreRow { from: Rows, address: Address },
    StoreTwoRows { from: Rows, address: Address },
    Gather { to: Rows, addresses: Rows, high: bool, bytes: u8, bank: u8 },
    Decompress(Decompress),
    SetMaskHalf { to: Rows, from: Rows, high: bool },
    StartPop { fifo: Fifo, line: Rows },
    FinishPop { transfer: Transfer, to: Rows },
    /// A pop that slides the previous one's vector along, and keeps the new one in `window`.
    StartSlide { fifo: Fifo, line: Rows },
    FinishSlide { transfer: Transfer, to: Rows, window: Rows },
    StartPush(Fifo),
    FinishPush(Transfer),
    MoveHalfRow { to: Rows, from: Rows },
    MoveRow { to: Rows, from: Rows },
    MoveTwoRows { to: Rows, from: Rows },
    MoveFourRows { to: Rows, from: Rows },
    MoveEightRows { to: Rows, from: Rows },
    /// Between a vector with its exponent registers, and spare rows that hold the two together.
    GetBlocks { to: Rows, from: Rows },
    SetBlocks { to: Rows, from: Rows },
    /// Reads the controls of a later conversion, all but its mode.
    Sample { to: Target, conversion: Conversion },
    Convert { to: Rows, from: Rows, conversion: Conversion, sampled: Option<u8>, flags: Target },
    /// Adds to a register those flags that a mask lets through.
    Raise { register: u8, flags: u8, mask: u8 },
    Lanewise(LanewiseOp),
    /// `modes` is how many shuffles the core has.
    Shuffle { to: Rows, a: Rows, b: Rows, mode: u8, modes: u8 },
    ShuffleBlocks { to: Rows, a: Rows, b: Rows, mode: u8 },
    Shift { to: Rows, a: Rows, b: Rows, by: u8, step: u8 },
    Broadcast { to: Rows, from: u8, bytes: u8, shuffle: Option<u8>, modes: u8 },
    BroadcastLane { to: Rows, from: Rows, lane: Value, bytes: u8, shuffle: Option<u8> },
    Extract { to: [Target; 2], from: Rows, lane: Value, bytes: u8, sign: u8 },
    Insert { to: Rows, into: Rows, from: u8, bytes: u8, place: Place },
    Multiply(Multiply),
    Add(Add),
    /// Both at once, where no op between them could tell.
    Accumulate(Multiply, Add),
    Clear(Rows),
    /// Records the stack pointer, before it moves.
    NoteStack,
    /// Records that an approximate instruction has run, by its number among the program's.
    NoteApproximation(u8),
    /// `bundle` counts from the start of the op's passage.
    Port { op: PortOp, bundle: u8 },
}

impl Op {
    /// Fills `to` from the rows that start at `from`'s.
    pub fn move_rows(to: Rows, from: Rows) -> Self {
        let from = Rows { count: to.count, ..from };
        match to.count {
            1 => Self::MoveRow { to, from },
            2 => Self::MoveTwoRows { to, from },
            4 => Self::MoveFourRows { to, from },
            _ => Self::MoveEightRows { to, from },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LanewiseOp {
    pub operation: Lanewise,
    pub bytes: u8,
    pub sign: u8,
    pub bfloat: bool,
    pub to: Rows,
    /// The scalar register that chooses between lanes, and the pair that receives their comparison.
    pub mask: u8,
    pub comparison: [Target; 2],
    pub a: Rows,
    pub b: Rows,
}

/// Where a scalar enters a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Lane(u8),
    Low,
    High,
}

/// An op that reaches outside the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub(super) enum PortOp {
    Lock { acquire: bool, lock: Value, value: u8, condition: u8 },
    ReadStream { to: Target, status: Target, blocking: bool },
    WriteStream { payload: Payload, last: u8, status: Target, blocking: bool },
    /// A word of the cascade fills one part of a register, and clears the others.
    ReadCascade { to: Rows, part: Value, next_part: Target },
    WriteCascade { from: Rows },
    ReadRegister { to: Target, address: Address },
    WriteRegister { from: u8, address: Address },
    ReadCounter { to: [Target; 2] },
    Event(u8),
}
