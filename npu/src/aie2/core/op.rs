//! Instructions in the form in which the core runs them.

use crate::aie2::isa::Forwarding;
pub(super) use crate::aie2::isa::{Arithmetic, Converter, Function, Lanewise, Step};

/// Scalar registers that no instruction names, and that stay 0 and 1.
pub(super) const ZERO: u8 = 255;
pub(super) const ONE: u8 = 254;

/// The delay of a write that lands at the end of its cycle, where nothing can tell if it lands sooner.
pub(super) const AT_ONCE: u8 = u8::MAX;

/// A scalar register that is written `delay` cycles after issue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub register: u8,
    pub delay: u8,
}

/// A register or a number, as their sum, so that reading it takes no branch.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub(super) struct Value {
    pub register: u8,
    pub constant: u32,
}

/// Rows of the wide registers. There are none for an operand that is absent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rows {
    pub first: u8,
    pub count: u8,
    pub delay: u8,
    pub forwarding: Forwarding,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub pointer: Target,
    pub by: Value,
    pub mode: Mode,
}

/// What `by` does to the pointer. For a walk, its register is the walk's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Offset,
    PostModify,
    Walk2,
    Walk3,
}

/// A converter with the registers that control it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conversion {
    pub converter: Converter,
    /// How many times wider the wide side is, or the length of a block.
    pub times: u8,
    /// The size of the wide side.
    pub rows: u8,
    pub sign: u8,
    pub mode: u8,
    pub shift: u8,
    /// The cycles after issue in which the shift, sign and saturation are read, and the mode.
    pub controls_delay: u8,
    pub mode_delay: u8,
    /// The cycles from the second of those until its flags are raised.
    pub flags_delay: u8,
}

/// A load through the decompression buffer. Each fetches a row into it and moves the pointer on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decompress {
    pub step: Step,
    pub packing: Packing,
    pub pointer: u8,
    pub to: Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Compressed,
    /// At most two of each four values of `unit` bytes.
    Sparse {
        unit: u8,
    },
}

/// An access through one of AIE2P's FIFOs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fifo {
    /// With any mode but `Offset`, the FIFO is emptied and the pointer moves from where its data ended.
    pub address: Address,
    /// The FIFO's content, and when it is read and written.
    pub content: Rows,
    pub count: u8,
    /// What is popped or pushed, and its size in memory.
    pub vector: Rows,
    pub bytes: u8,
}

/// What a product's factors are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Factors {
    #[default]
    None,
    Dense,
    /// `y` has a mask that says which of its values are there.
    Sparse,
    Blocks,
}

/// A sum of accumulators and products, any of which may be absent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Accumulate {
    /// The destination as seen from the cycle in which the accumulators are read.
    pub to: Rows,
    pub first: Rows,
    pub second: Rows,
    pub x: Rows,
    pub y: Rows,
    pub factors: Factors,
    /// The cycle after issue in which the accumulators are read.
    pub delay: u8,
    pub configuration: u8,
    pub float: bool,
    /// The negations that the encoding asks for, as bits of the configuration word.
    pub negations: u16,
}

/// The header or value that goes to the output stream.
#[derive(Clone, Copy, Debug)]
pub(super) enum Payload {
    Register(u8),
    PacketHeader { id: u8, kind: u8 },
    ControlHeader { address: u8, words: u8, operation: u8, id: u8 },
}

/// `bytes` is the width of a lane or of a memory access.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(super) enum Op {
    /// The commonest arithmetic: moves, and sums that leave the carry alone.
    Sum {
        to: Target,
        a: u8,
        b: Value,
    },
    Scalar {
        arithmetic: Arithmetic,
        to: Target,
        a: u8,
        b: Value,
    },
    MultiplyAdd {
        to: u8,
        a: u8,
        b: u8,
        negate: bool,
    },
    /// A shift register makes the argument or the result a fixed-point number.
    Function {
        function: Function,
        to: Target,
        a: u8,
        argument_shift: Option<u8>,
        result_shift: Option<Target>,
    },
    MoveExponent {
        to: Target,
        from: u8,
    },
    /// Jumps if `condition` being zero equals `if_zero`.
    Jump {
        target: Value,
        condition: u8,
        if_zero: bool,
    },
    MovePointer(Address),
    LoadWord {
        to: Target,
        address: Address,
    },
    LoadPart {
        to: Target,
        address: Address,
        bytes: u8,
        signed: bool,
    },
    StoreWord {
        from: u8,
        address: Address,
    },
    StorePart {
        from: u8,
        address: Address,
        bytes: u8,
    },
    LoadHalfRow {
        to: Rows,
        address: Address,
    },
    LoadRow {
        to: Rows,
        address: Address,
    },
    LoadTwoRows {
        to: Rows,
        address: Address,
    },
    LoadConverted {
        to: Rows,
        address: Address,
        conversion: Conversion,
    },
    Gather {
        to: Rows,
        addresses: u8,
        high: bool,
        bytes: u8,
        bank: u8,
    },
    Decompress(Decompress),
    Pop(Fifo),
    Push(Fifo, Option<Conversion>),
    StoreHalfRow {
        from: u8,
        address: Address,
    },
    StoreRow {
        from: u8,
        address: Address,
    },
    StoreTwoRows {
        from: u8,
        address: Address,
    },
    StoreConverted {
        from: Rows,
        address: Address,
        conversion: Conversion,
        delay: u8,
    },
    MoveVector {
        to: Rows,
        from: Rows,
    },
    MoveHalfRow {
        to: Rows,
        from: Rows,
    },
    MoveBlocks {
        to: Rows,
        from: Rows,
    },
    Convert {
        to: Rows,
        from: Rows,
        conversion: Conversion,
    },
    Lanewise(LanewiseOp),
    /// `modes` is how many shuffles the core has.
    Shuffle {
        to: Rows,
        a: Rows,
        b: Rows,
        mode: u8,
        modes: u8,
    },
    ShuffleBlocks {
        to: Rows,
        a: Rows,
        b: Rows,
        mode: u8,
    },
    Shift {
        to: Rows,
        a: Rows,
        b: Rows,
        by: u8,
        step: u8,
    },
    Broadcast {
        to: Rows,
        from: u8,
        bytes: u8,
        shuffle: Option<u8>,
        modes: u8,
    },
    BroadcastLane {
        to: Rows,
        from: Rows,
        lane: Value,
        bytes: u8,
        shuffle: Option<u8>,
    },
    Extract {
        to: Target,
        from: Rows,
        lane: Value,
        bytes: u8,
        sign: u8,
    },
    Insert {
        to: Rows,
        into: Rows,
        from: u8,
        bytes: u8,
        place: Place,
    },
    Accumulate(Accumulate),
    Clear(Rows),
    /// Records the stack pointer, before it moves.
    NoteStack,
    ReadCascade {
        read: CascadeRead,
        delay: u8,
    },
    Port(PortOp),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LanewiseOp {
    pub operation: Lanewise,
    pub bytes: u8,
    pub sign: u8,
    pub bfloat: bool,
    pub to: Rows,
    /// The scalar register that chooses between lanes, or receives their comparison.
    pub mask: u8,
    pub a: Rows,
    pub b: Rows,
}

/// Where a scalar enters a vector.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Lane(u8),
    Low,
    High,
}

/// A word of the cascade fills one part of a register, and clears the others.
#[derive(Clone, Copy, Debug)]
pub(super) struct CascadeRead {
    /// As seen from the cycle in which the word is taken.
    pub to: Rows,
    pub part: Value,
    pub increment: bool,
}

/// An instruction that reaches outside the core as it issues.
#[derive(Clone, Copy, Debug)]
pub(super) enum PortOp {
    Lock { acquire: bool, lock: Value, value: u8, condition: u8 },
    ReadStream { to: Target, blocking: bool },
    WriteStream { payload: Payload, last: u8, blocking: bool },
    WriteCascade { from: u8 },
    ReadRegister { to: Target, address: Address },
    WriteRegister { from: u8, address: Address },
    ReadCounter { to: Target },
    Event(u8),
    Done,
}
