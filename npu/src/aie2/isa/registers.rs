//! The registers of both generations. Those that both have share their names and their numbers.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

/// Scalar registers are numbered as AIE2's `mov` codes them, and those new in AIE2P from 128.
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

    /// The low half of the exponents that go with an `x` register. The high half is 4 further on.
    pub const fn exponents(index: u8) -> u8 {
        128 + 8 * index
    }

    /// The first of [`ADDED`](super::ADDED).
    pub(super) const FIRST_ADDED: u8 = exponents(12);
    /// Flags that AIE2P's block and scalar float units raise.
    pub const UNMODELLED_FLAGS: std::ops::Range<u8> = FIRST_ADDED + 4..FIRST_ADDED + 8;
    /// Registers that say that lanes are signed until a program changes them.
    pub const SIGNED_AT_RESET: std::ops::Range<u8> = FIRST_ADDED + 19..FIRST_ADDED + 24;

    pub const LOOP_START: u8 = 7;
    pub const DATA_POINTER: u8 = 23;
    pub const LINK: u8 = 39;
    pub const CORE_ID: u8 = 55;
    pub const LOOP_END: u8 = 71;
    pub const LOOP_COUNT: u8 = 87;
    pub const STACK_POINTER: u8 = 103;

    /// How far a sliding pop moves the previous vector, above six bits of mask.
    pub const SLIDE_CONTROL: u8 = r(30);

    pub const TO_BFLOAT_MASK: u8 = 9;
    pub const TO_INTEGER_MASK: u8 = 17;
    pub const SUM_MASK: u8 = 25;
    pub const CASCADE_OUT_ENABLE: u8 = 33;
    pub const ROUNDING: u8 = 49;
    pub const CASCADE_IN_ENABLE: u8 = 57;
    pub const SATURATION: u8 = 73;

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
        match index {
            CARRY | STREAM_OUT_STATUS | STREAM_IN_STATUS => false,
            ..128 => index & 7 == 5,
            _ => index >= FIRST_ADDED + 4 && index < FIRST_ADDED + 10,
        }
    }

    /// The bits that a register keeps.
    pub const fn width(index: u8) -> u32 {
        match index {
            LOOP_COUNT => 32,
            ROUNDING => 4,
            SATURATION | STREAM_IN_STATUS => 2,
            TO_BFLOAT_MASK | TO_INTEGER_MASK | SUM_MASK => 5,
            TO_BFLOAT_FLAGS | TO_INTEGER_FLAGS | SUM_FLAGS => 5,
            _ if index >= FIRST_ADDED + 8 => 1,
            _ if index >= FIRST_ADDED => 8,
            _ if index & 3 == 0 => 32,
            _ if index & 3 == 1 => 1,
            _ if index & 31 == 11 => 6,
            _ => 20,
        }
    }
}

/// Where each kind of wide register starts among the rows of 256 bits. The vectors start at 0.
pub(crate) mod row {
    pub const ACCUMULATORS: u8 = 24;
    /// The two load FIFOs, the store FIFO, and the load FIFOs' extra storage.
    pub const FIFOS: u8 = 64;
    /// That extra storage, which holds the vector of the latest sliding pop.
    pub const WINDOW: u8 = FIFOS + 12;
    /// An accumulator that no instruction names, through which the cascade reaches the adder.
    pub const CASCADE: u8 = 80;
    /// The sparsity masks, each in the low half of its row.
    pub const MASKS: u8 = 88;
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

/// The control and status registers that AIE2P adds.
const ADDED: [&str; 24] = [
    "crF2BMask",
    "crFPCnvFl2FxMask",
    "crFPCnvFx2FlMask",
    "crFPNlfMask",
    "srF2BFlags",
    "srFPCnvFl2Fx",
    "srFPCnvFx2Fl",
    "srFPNlf",
    "srFifo_of",
    "srFifo_uf",
    "crPackSize",
    "crUnpackSize",
    "crSRSMode",
    "crUPSMode",
    "packSign0",
    "unpackSign0",
    "srsSign0",
    "upsSign0",
    "vaddSign0",
    "packSign1",
    "unpackSign1",
    "srsSign1",
    "upsSign1",
    "vaddSign1",
];

/// A family of registers. The vector families are views of the same storage, as are the
/// accumulator families.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum File {
    Scalar,
    /// An even `r` register and the next, as 64 bits.
    Pair,
    /// The modifier, size, stride and count of a two-dimensional walk.
    Walk2,
    /// The same, with the size, stride and count of the walk four places up.
    Walk3,
    W,
    X,
    Y,
    /// One or two vectors with their exponents: block floats.
    Ex,
    Ey,
    /// AIE2's accumulators of 256, 512 and 1,024 bits.
    Am,
    Bm,
    Cm,
    /// AIE2P's of 512, 1,024 and 2,048 bits.
    DmQuarter,
    DmHalf,
    Dm,
    Fifo,
    FifoHalf,
    /// A sparsity mask; the others join masks to the vectors of the same number.
    Q,
    Qx,
    Qw,
    Qy,
    Qex,
    Qey,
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
            [Scalar, Pair, Walk2, W, X, Y, Ex, Ey, Am, Bm, Cm, DmQuarter, DmHalf, Dm]
                .into_iter()
                .chain([Fifo, FifoHalf, Q, Qx, Qw, Qy, Qex, Qey])
                .flat_map(Register::all)
                .map(|register| (register.to_string().to_ascii_lowercase(), register))
                .collect()
        });
        NAMES.get(&name.to_ascii_lowercase()).copied()
    }

    /// Every register of a family.
    pub fn all(file: File) -> impl Iterator<Item = Self> {
        (0..256).filter_map(move |index| Self::checked(file, index))
    }

    pub(super) fn checked(file: File, index: u32) -> Option<Self> {
        let exists = match file {
            File::Scalar if index >= scalar::FIRST_ADDED.into() => {
                index as usize - usize::from(scalar::FIRST_ADDED) < ADDED.len()
            }
            File::Scalar if index >= 128 => index & 3 == 0,
            File::Scalar if index & 7 == 1 => index / 8 < 12,
            File::Scalar if index & 7 == 5 => index / 8 < 10,
            File::Scalar if index & 15 == 7 => index / 16 < 7,
            File::Scalar => index & 1 == 0 || index & 15 == 3 || index & 31 == 11,
            File::Pair => index < 16,
            File::Walk2 | File::Qw => index < 8,
            File::Walk3 | File::Q | File::Qx | File::Qex => index < 4,
            File::Qy | File::Qey => index < 2,
            File::W => index < 24,
            File::X | File::Ex => index < 12,
            File::Y | File::Ey => index < 6,
            File::Am => index < 36,
            File::Bm => index < 18,
            File::Cm => index < 9,
            File::DmQuarter => index < 20,
            File::DmHalf => index < 10,
            File::Dm => index < 5,
            File::Fifo => index < 3,
            File::FifoHalf => index < 7,
        };
        exists.then_some(Self { file, index: index as u8 })
    }

    /// Where a vector or accumulator lies among the rows of 256 bits, and how many it covers.
    pub fn rows(self) -> (u8, u8) {
        let index = self.index;
        match self.file {
            File::W => (index, 1),
            File::Qw => (index ^ 1, 1),
            File::X | File::Ex | File::Qx | File::Qex => (2 * index, 2),
            File::Y | File::Ey | File::Qy | File::Qey => (4 * index, 4),
            File::Am => (row::ACCUMULATORS + index, 1),
            File::Bm | File::DmQuarter => (row::ACCUMULATORS + 2 * index, 2),
            File::Cm | File::DmHalf => (row::ACCUMULATORS + 4 * index, 4),
            File::Dm => (row::ACCUMULATORS + 8 * index, 8),
            File::Fifo => (row::FIFOS + 4 * index, 4),
            File::FifoHalf => (row::FIFOS + 2 * index, 2),
            File::Q => (row::MASKS + index, 1),
            File::Scalar | File::Pair | File::Walk2 | File::Walk3 => (0, 0),
        }
    }

    /// Whether it includes the exponents of its vectors.
    pub fn has_exponents(self) -> bool {
        matches!(self.file, File::Ex | File::Ey | File::Qex | File::Qey)
    }

    /// Whether it includes the sparsity masks of its vectors.
    pub fn has_masks(self) -> bool {
        matches!(self.file, File::Qw | File::Qx | File::Qy | File::Qex | File::Qey)
    }

    /// The scalar register that is this one, or the low half of this pair.
    pub fn low(self) -> u8 {
        if self.file == File::Pair { scalar::r(2 * self.index) } else { self.index }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let index = usize::from(self.index);
        let half = |bit: usize| ['l', 'h'][bit & 1];
        match self.file {
            File::Scalar if self.index >= scalar::FIRST_ADDED => {
                out.write_str(ADDED[usize::from(self.index - scalar::FIRST_ADDED)])
            }
            File::Scalar if index >= 128 => write!(out, "e{}{}", half(index / 4), index / 8 - 16),
            File::Scalar => match index & 7 {
                0 | 4 => write!(out, "r{}", index / 4),
                2 | 6 => write!(out, "{}{}", ["m", "dn", "dj", "dc"][index / 32], index / 4 % 8),
                1 => out.write_str(CONTROL[index / 8]),
                5 => out.write_str(STATUS[index / 8]),
                7 => out.write_str(SPECIAL[index / 16]),
                _ if index & 8 == 0 => write!(out, "p{}", index / 16),
                _ => write!(out, "s{}", index / 32),
            },
            File::Pair => write!(out, "r{}:r{}", 2 * index + 1, 2 * index),
            File::Walk2 | File::Walk3 => write!(out, "d{index}"),
            File::W => write!(out, "w{}{}", half(index), index / 2),
            File::X => write!(out, "x{index}"),
            File::Y => write!(out, "y{index}"),
            File::Am => write!(out, "am{}{}{}", half(index / 2), half(index), index / 4),
            File::Bm => write!(out, "bm{}{}", half(index), index / 2),
            File::Cm => write!(out, "cm{index}"),
            File::DmQuarter => write!(out, "bm{}{}{}", half(index / 2), half(index), index / 4),
            File::DmHalf => write!(out, "cm{}{}", half(index), index / 2),
            File::Dm => write!(out, "dm{index}"),
            File::Ex => write!(out, "ex{index}"),
            File::Ey => write!(out, "ey{index}"),
            File::Fifo => out.write_str(["lf0", "lf1", "sf"][index]),
            File::FifoHalf => {
                out.write_str(["lfl0", "lfh0", "lfl1", "lfh1", "sfl", "sfh", "lfe"][index])
            }
            File::Qy => write!(out, "qy{index}"),
            File::Qex => write!(out, "qex{index}"),
            File::Qey => write!(out, "qey{index}"),
            File::Q => write!(out, "q{index}"),
            File::Qx => write!(out, "qx{index}"),
            File::Qw => write!(out, "qw{}{}", half(index + 1), index / 2),
        }
    }
}
