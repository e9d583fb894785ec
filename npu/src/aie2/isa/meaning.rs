//! What an encoding does, as its row of the table says.
//!
//! Operands take their parts by their letters: `d` is the result, `a` and `b` the arguments, `x` and
//! `y` a product's factors, `i` a number or a lane, `p` a pointer, `c` a configuration, condition or
//! mask, `s` and `t` shifts, `g` the register that says whether lanes are signed, `k` the one that
//! gives their width, `e` the cascade's switch, and `q` the place of a word from the cascade.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

/// An action with its details.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Meaning {
    pub action: Action,
    pub converter: Option<Converter>,
    /// The width of a lane or of a memory access, where the registers do not give it.
    pub bits: u16,
    /// How many times wider a conversion's wide side is, or the length of its blocks.
    pub times: u8,
    /// The choice between two lane widths, where no register makes it.
    pub mode: u8,
    /// Which half, quarter or event.
    pub part: u8,
    marks: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Action {
    Nothing,
    /// No open source says what it does.
    Undefined,
    #[serde(skip)]
    Scalar(Arithmetic),
    #[serde(skip)]
    Function(Function),
    #[serde(skip)]
    Jump(Jump),
    #[serde(skip)]
    Lanewise(Lanewise),
    #[serde(skip)]
    Decompress(Step),
    MultiplyAdd,
    MoveExponent,
    MovePointer,
    Load,
    Store,
    Gather,
    /// Fetches into a load FIFO, and takes `bits` from it.
    Pop,
    /// A pop of a vector that overlaps the one before.
    Slide,
    /// Adds `bits` to the store FIFO, and writes from it.
    Push,
    Move,
    Convert,
    Shuffle,
    Shift,
    Broadcast,
    BroadcastLane,
    Extract,
    Insert,
    InsertLow,
    InsertHigh,
    Accumulate,
    Clear,
    Acquire,
    Release,
    ReadStream,
    WriteStream,
    WritePacketHeader,
    WriteControlHeader,
    ReadCascade,
    WriteCascade,
    ReadRegister,
    WriteRegister,
    ReadCounter,
    Event,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Arithmetic {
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
    CountOnes,
    /// Both keep as many low bits as the second operand says.
    SignExtend,
    ZeroExtend,
}

/// A function of a scalar float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Function {
    Identity,
    SquareRoot,
    InverseSquareRoot,
    Inverse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Jump {
    Always,
    Call,
    Return,
    IfZero,
    IfNotZero,
    CountDown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Lanewise {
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

/// What a load does with the decompression buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Step {
    Reset,
    Fill,
    Peek,
    Pop,
}

/// What happens to lanes between their source and their destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Converter {
    Upshift,
    ShiftRoundSaturate,
    Pack,
    Unpack,
    ToFloat,
    ToBfloat,
    Floor,
    Exp2,
    Tanh,
    ToBlocks,
    MergeBlocks,
}

/// A variation of an action.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) enum Mark {
    Signed,
    Float,
    Sparse,
    Nonblocking,
    Last,
    Increment,
    /// No result is forwarded to its arguments, nor from it in the move slot.
    Unforwarded,
    NegateProduct,
    NegateFirst,
    NegateSecond,
}

fn variant<'a, T: Deserialize<'a>>(word: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<Error>::new(word)).ok()
}

impl Meaning {
    pub(super) fn read(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let action = match words.next()? {
            "Scalar" => Action::Scalar(variant(words.next()?)?),
            "Function" => Action::Function(variant(words.next()?)?),
            "Jump" => Action::Jump(variant(words.next()?)?),
            "Lanewise" => Action::Lanewise(variant(words.next()?)?),
            "Decompress" => Action::Decompress(variant(words.next()?)?),
            word => variant(word)?,
        };
        let mut meaning =
            Self { action, converter: None, bits: 0, times: 1, mode: 0, part: 0, marks: 0 };
        for word in words {
            match (word.split_once('='), variant::<Mark>(word)) {
                (Some(("bits", number)), _) => meaning.bits = number.parse().ok()?,
                (Some(("times", number)), _) => meaning.times = number.parse().ok()?,
                (Some(("mode", number)), _) => meaning.mode = number.parse().ok()?,
                (Some(("part", number)), _) => meaning.part = number.parse().ok()?,
                (_, Some(mark)) => meaning.marks |= 1 << mark as u16,
                _ => meaning.converter = Some(variant(word)?),
            }
        }
        Some(meaning)
    }

    pub fn has(self, mark: Mark) -> bool {
        self.marks >> mark as u16 & 1 == 1
    }

    /// `bits` in bytes.
    pub fn bytes(self) -> u8 {
        (self.bits / 8) as u8
    }
}
