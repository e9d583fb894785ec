//! Instructions in the form in which the core runs them.

use crate::aie2::isa::Forwarding;

/// A scalar register that no instruction names, and that stays zero.
pub(super) const ZERO: u8 = 255;

/// A scalar register that is written `delay` cycles after issue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub register: u8,
    pub delay: u8,
}

/// A register or a number, as their sum, so that reading it takes no branch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub register: u8,
    pub constant: u32,
}

/// Rows of the vector and accumulator registers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rows {
    pub first: u8,
    pub count: u8,
    pub delay: u8,
    pub forwarding: Forwarding,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub pointer: u8,
    pub by: Value,
    pub mode: Mode,
}

/// What `by` does to the pointer. For a walk, its register is the walk's number.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mode {
    Offset,
    PostModify,
    Walk2,
    Walk3,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    Move,
    Add,
    AddQuietly,
    AddWithCarry,
    Subtract,
    SubtractWithCarry,
    Multiply,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    AtLeast,
    Below,
    AtLeastUnsigned,
    BelowUnsigned,
    ShiftUnsigned,
    ShiftSigned,
    SelectIfZero,
    SelectIfNotZero,
    DivideStep,
    Absolute,
    LeadingSignBits,
    LeadingZeros,
    /// Keeps as many low bits as the second operand says.
    SignExtend,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Lanewise {
    Add,
    Subtract,
    AddOrSubtract,
    Select,
    And,
    Or,
    SubtractBelow,
    SubtractAtLeast,
    Excess,
    Maximum,
    Minimum,
    Absolute,
    Negate,
    Invert,
    IsZero,
}

/// Lane widths in bits on the two sides of a conversion, and the signedness of the narrow one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Widths {
    pub narrow: u8,
    pub wide: u8,
    /// When false, a control register decides.
    pub signed: bool,
}

/// What happens to data between its source and its destination.
#[derive(Clone, Copy, Debug)]
pub(super) enum Conversion {
    Upshift { widths: Widths, shift: u8 },
    ShiftRoundSaturate { widths: Widths, shift: u8 },
    Pack(Widths),
    Unpack(Widths),
    ToFloat,
    ToBfloat,
    Floor { shift: u8 },
}

/// The first rows of a product's two factors.
#[derive(Clone, Copy, Debug)]
pub(super) struct Factors {
    pub x: u8,
    pub y: u8,
    /// Whether `x` has four rows.
    pub wide: bool,
    /// The row that says which values of a sparse `y` are there.
    pub mask: Option<u8>,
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
pub(super) enum Step {
    Reset,
    Fill,
    Peek,
    Pop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Compressed,
    /// At most two of each four values of `unit` bytes.
    Sparse {
        unit: u8,
    },
}

/// A sum of accumulators and products, any of which may be absent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(8))]
pub(super) struct Accumulate {
    pub to: Rows,
    pub factors: Option<Factors>,
    pub first: Option<Rows>,
    pub second: Option<Rows>,
    pub configuration: u8,
    /// The negations that the mnemonic asks for, as bits of the configuration word.
    pub negations: u16,
    pub float: bool,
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
    Scalar {
        arithmetic: Arithmetic,
        to: Target,
        a: u8,
        b: Value,
    },
    /// Jumps if `condition` being zero equals `if_zero`.
    Jump {
        target: Value,
        condition: u8,
        if_zero: bool,
    },
    MovePointer(Address),
    Load {
        to: Target,
        address: Address,
        bytes: u8,
        signed: bool,
    },
    Store {
        from: u8,
        address: Address,
    },
    StorePart {
        from: u8,
        address: Address,
        bytes: u8,
    },
    LoadVector {
        to: Rows,
        address: Address,
    },
    LoadHalfRow {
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
    },
    Decompress(Decompress),
    StoreVector {
        from: u8,
        address: Address,
    },
    StoreHalfRow {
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
    Convert {
        to: Rows,
        from: Rows,
        conversion: Conversion,
    },
    Lanewise(LanewiseOp),
    Shuffle {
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
    },
    BroadcastLane {
        to: Rows,
        from: Rows,
        lane: Value,
        bytes: u8,
    },
    Extract {
        to: Target,
        from: Rows,
        lane: u8,
        bytes: u8,
        signed: bool,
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
    Port(PortOp),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LanewiseOp {
    pub operation: Lanewise,
    pub bytes: u8,
    pub signed: bool,
    pub bfloat: bool,
    pub to: Option<Rows>,
    /// The scalar register that chooses between lanes, or receives their comparison.
    pub mask: u8,
    pub a: Rows,
    pub b: Rows,
}

/// Where a scalar enters a vector.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Lane(u8),
    PushLow,
    PushHigh,
}

/// An instruction that reaches outside the core.
#[derive(Clone, Copy, Debug)]
pub(super) enum PortOp {
    Lock { acquire: bool, lock: Value, value: u8, condition: Option<u8> },
    ReadStream { to: Target, blocking: bool },
    WriteStream { payload: Payload, last: Value, blocking: bool },
    ReadCascade { to: Rows, upper: bool },
    WriteCascade { from: u8 },
    ReadRegister { to: Target, pointer: u8 },
    WriteRegister { from: u8, pointer: u8 },
    ReadCounter { to: Target },
    Event(u8),
    Done,
}
