//! Register names, and the classes through which operand fields select them.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

/// Scalar registers are numbered as the `mov` instruction codes them.
pub(crate) mod scalar {
    pub const fn r(index: u8) -> u8 {
        4 * index
    }
    pub const fn p(index: u8) -> u8 {
        16 * index + 3
    }
    pub const fn s(index: u8) -> u8 {
        32 * index + 11
    }
    pub const fn m(index: u8) -> u8 {
        4 * index + 2
    }
    pub const fn dn(index: u8) -> u8 {
        m(index) + 32
    }
    pub const fn dj(index: u8) -> u8 {
        m(index) + 64
    }
    pub const fn dc(index: u8) -> u8 {
        m(index) + 96
    }

    pub const LOOP_START: u8 = 7;
    pub const DATA_POINTER: u8 = 23;
    pub const LINK: u8 = 39;
    pub const CORE_ID: u8 = 55;
    pub const LOOP_END: u8 = 71;
    pub const LOOP_COUNT: u8 = 87;

    pub const ADD_SIGN: u8 = 1;
    pub const TO_BFLOAT_MASK: u8 = 9;
    pub const TO_INTEGER_MASK: u8 = 17;
    pub const SUM_MASK: u8 = 25;
    pub const CASCADE_OUT_ENABLE: u8 = 33;
    pub const PACK_SIGN: u8 = 41;
    pub const ROUNDING: u8 = 49;
    pub const CASCADE_IN_ENABLE: u8 = 57;
    pub const SRS_SIGN: u8 = 65;
    pub const SATURATION: u8 = 73;
    pub const UPS_SIGN: u8 = 81;
    pub const UNPACK_SIGN: u8 = 89;

    pub const CARRY: u8 = 5;
    pub const BUFFER_UNDERFLOW: u8 = 13;
    pub const TO_BFLOAT_FLAGS: u8 = 21;
    pub const TO_INTEGER_FLAGS: u8 = 29;
    pub const SUM_FLAGS: u8 = 37;
    pub const STREAM_OUT_STATUS: u8 = 45;
    pub const NARROWING_OVERFLOW: u8 = 53;
    pub const STREAM_IN_STATUS: u8 = 61;
    pub const SPARSE_OVERFLOW: u8 = 69;
    pub const UPSHIFT_OVERFLOW: u8 = 77;

    /// Whether a register holds exception flags, which instructions only ever add to.
    pub const fn is_exception(index: u8) -> bool {
        index & 7 == 5 && !matches!(index, CARRY | STREAM_OUT_STATUS | STREAM_IN_STATUS)
    }
}

const CONTROL: [&str; 12] = [
    "crVaddSign",
    "crF2FMask",
    "crF2IMask",
    "crFPMask",
    "crMCDEn",
    "crPackSign",
    "crRnd",
    "crSCDEn",
    "crSRSSign",
    "crSat",
    "crUPSSign",
    "crUnpackSign",
];
const STATUS: [&str; 10] = [
    "srCarry",
    "srCompr_uf",
    "srF2FFlags",
    "srF2IFlags",
    "srFPFlags",
    "srMS0",
    "srSRS_of",
    "srSS0",
    "srSparse_of",
    "srUPS_of",
];
const SPECIAL: [&str; 7] = ["ls", "dp", "lr", "CORE_ID", "le", "lc", "sp"];

/// A family of registers. The vector families are views of the same storage, as are the
/// accumulator families.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum File {
    Scalar,
    /// Two of r16 to r31 as 64 bits.
    Pair,
    /// The modifier, size, stride and count of a two-dimensional walk.
    Walk2,
    /// The same, with the size, stride and count of the walk four places up.
    Walk3,
    W,
    X,
    Y,
    Am,
    Bm,
    Cm,
    /// A sparsity mask; `Qx` and `Qw` join one to the vector of the same number.
    Q,
    Qx,
    Qw,
}

/// One register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub file: File,
    pub index: u8,
}

impl Register {
    pub const fn scalar(index: u8) -> Self {
        Self { file: File::Scalar, index }
    }

    /// The register of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        static NAMES: LazyLock<HashMap<String, Register>> = LazyLock::new(|| {
            use File::*;
            [Scalar, Pair, Walk2, W, X, Y, Am, Bm, Cm, Q, Qx, Qw]
                .into_iter()
                .flat_map(Register::all)
                .map(|register| (register.to_string().to_ascii_lowercase(), register))
                .collect()
        });
        NAMES.get(&name.to_ascii_lowercase()).copied()
    }

    /// Every register of a family.
    pub fn all(file: File) -> impl Iterator<Item = Self> {
        (0..128).filter_map(move |index| Self::checked(file, index))
    }

    fn checked(file: File, index: u32) -> Option<Self> {
        let exists = match file {
            File::Scalar if index & 7 == 1 => index / 8 < 12,
            File::Scalar if index & 7 == 5 => index / 8 < 10,
            File::Scalar if index & 15 == 7 => index / 16 < 7,
            File::Scalar => index & 1 == 0 || index & 15 == 3 || index & 31 == 11,
            File::Pair | File::Walk2 | File::Qw => index < 8,
            File::Walk3 | File::Q | File::Qx => index < 4,
            File::W => index < 24,
            File::X => index < 12,
            File::Y => (2..6).contains(&index),
            File::Am => index < 36,
            File::Bm => index < 18,
            File::Cm => index < 9,
        };
        exists.then_some(Self { file, index: index as u8 })
    }

    /// Where a vector or accumulator lies among the 64 rows of 256 bits, and how many it covers.
    pub fn rows(self) -> (u8, u8) {
        let index = self.index;
        match self.file {
            File::W => (index, 1),
            File::Qw => (index ^ 1, 1),
            File::X | File::Qx => (2 * index, 2),
            File::Y => (4 * index, 4),
            File::Am => (24 + index, 1),
            File::Bm => (24 + 2 * index, 2),
            File::Cm => (24 + 4 * index, 4),
            File::Q => (60 + index, 1),
            File::Scalar | File::Pair | File::Walk2 | File::Walk3 => (0, 0),
        }
    }

    /// The scalar register that is this one, or the low half of this pair.
    pub fn low(self) -> u8 {
        if self.file == File::Pair { scalar::r(16 + 2 * self.index) } else { self.index }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let index = usize::from(self.index);
        let half = |bit: usize| ['l', 'h'][bit & 1];
        match self.file {
            File::Scalar => match index & 7 {
                0 | 4 => write!(out, "r{}", index / 4),
                2 | 6 => write!(out, "{}{}", ["m", "dn", "dj", "dc"][index / 32], index / 4 % 8),
                1 => out.write_str(CONTROL[index / 8]),
                5 => out.write_str(STATUS[index / 8]),
                7 => out.write_str(SPECIAL[index / 16]),
                _ if index & 8 == 0 => write!(out, "p{}", index / 16),
                _ => write!(out, "s{}", index / 32),
            },
            File::Pair => write!(out, "r{}:r{}", 17 + 2 * index, 16 + 2 * index),
            File::Walk2 | File::Walk3 => write!(out, "d{index}"),
            File::W => write!(out, "w{}{}", half(index), index / 2),
            File::X => write!(out, "x{index}"),
            File::Y => write!(out, "y{index}"),
            File::Am => write!(out, "am{}{}{}", half(index / 2), half(index), index / 4),
            File::Bm => write!(out, "bm{}{}", half(index), index / 2),
            File::Cm => write!(out, "cm{index}"),
            File::Q => write!(out, "q{index}"),
            File::Qx => write!(out, "qx{index}"),
            File::Qw => write!(out, "qw{}{}", half(index + 1), index / 2),
        }
    }
}

/// The register that `code`, a field of `width` bits, selects in a class of the table.
pub(super) fn select(class: &str, code: u32, width: u32) -> Option<Register> {
    let of = Register::checked;
    let fixed = |index: u8| Some(Register::scalar(index));
    // The even vectors' low halves, the odd ones', then the high halves likewise.
    let banked = |code: u32| of(File::W, (code & 7) << 2 | code >> 2 & 2 | code >> 4 & 1);
    let small = code as u8;
    match class {
        "r" => fixed(scalar::r(small)),
        "index" | "mask" => fixed(scalar::r(16 + small)),
        "p" => fixed(scalar::p(small)),
        "m" => fixed(scalar::m(small)),
        "dj" => fixed(scalar::dj(small)),
        "s" => fixed(scalar::s(small)),
        "cr" => of(File::Scalar, 8 * code + 1),
        "any" => of(File::Scalar, code),
        "stored" | "mova" if code & 1 == 0 => fixed(small),
        "stored" | "mova" if code & 15 == 13 => fixed(scalar::p(small / 16)),
        "stored" if code == 5 => fixed(scalar::LINK),
        "mova" if code == 21 => fixed(scalar::LOOP_COUNT),
        "movx" if code & 1 == 0 => fixed(scalar::r(small / 2)),
        "movx" => fixed(scalar::LOOP_COUNT),
        "l" => of(File::Pair, code >> (width - 3)),
        "d" => of(File::Walk2, code),
        "d3" => of(File::Walk3, code),
        "w" => of(File::W, code),
        "w1" => banked(code),
        "x" => of(File::X, code),
        "y" => of(File::Y, code + 2),
        "am" => of(File::Am, code),
        "bm" => of(File::Bm, code),
        "cm" => of(File::Cm, code),
        "q" => of(File::Q, code),
        "qx" => of(File::Qx, code),
        "qw" => of(File::Qw, code),
        "to256" if code & 1 == 1 => of(File::Am, code >> 1),
        "to256" if code & 2 == 0 => banked(code >> 2),
        "to256" => of(File::Q, code >> 5),
        "from256" if code >> 6 == 6 => banked(code & 31),
        "from256" if code >> 6 == 7 => of(File::Q, code >> 4 & 3),
        "from256" if code & 5 == 1 => of(File::Am, code >> 3),
        "to512" if code & 1 == 1 => of(File::Bm, code >> 1),
        "to512" => of(File::X, code >> 2),
        "from512" if code >> 7 == 3 => of(File::X, code & 15),
        "from512" => of(File::Bm, code >> 4),
        "shuffled" if code & 1 == 1 => of(File::Bm, code & 14 | code >> 4),
        "shuffled" => of(File::X, code >> 1),
        _ => None,
    }
}
