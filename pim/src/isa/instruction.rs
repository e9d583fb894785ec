//! One instruction: its fields, its encoding and its operand rules.

/// Where an operand is, in the order of the operand codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The adder's latch.
    AOut,
    /// The multiplier's latch.
    MOut,
    /// The block's even bank, at the row and column of the command that runs the step.
    EvenBank,
    /// The block's odd bank, likewise.
    OddBank,
    /// The first eight vector registers.
    GrfA,
    /// The other eight.
    GrfB,
    /// Eight scalars, meant as factors.
    SrfM,
    /// Eight scalars, meant as addends.
    SrfA,
}

impl Place {
    pub(super) const ALL: [(Self, &'static str); 8] = [
        (Self::AOut, "A_OUT"),
        (Self::MOut, "M_OUT"),
        (Self::EvenBank, "EVEN_BANK"),
        (Self::OddBank, "ODD_BANK"),
        (Self::GrfA, "GRF_A"),
        (Self::GrfB, "GRF_B"),
        (Self::SrfM, "SRF_M"),
        (Self::SrfA, "SRF_A"),
    ];

    /// The operand that is entry `index` here.
    pub fn at(self, index: u8) -> Operand {
        Operand { place: self, index }
    }

    pub(super) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(super) fn has_index(self) -> bool {
        self.is_grf() || self.is_srf()
    }

    fn is_grf(self) -> bool {
        matches!(self, Self::GrfA | Self::GrfB)
    }

    fn is_srf(self) -> bool {
        matches!(self, Self::SrfM | Self::SrfA)
    }

    fn is_bank(self) -> bool {
        matches!(self, Self::EvenBank | Self::OddBank)
    }
}

/// A source or a destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// The bank, latch or register file.
    pub place: Place,
    /// The register, from 0 to 7; 0 for a bank or a latch.
    pub index: u8,
}

/// What an arithmetic instruction computes. Each product and each sum is rounded to `f16`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// `left + right`.
    Add,
    /// `left * right`.
    Mul,
    /// `to + left * right`.
    Mac,
    /// `left * right + addend`. The addend shares its index with `right`.
    Mad(Operand),
}

/// One word of a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Instruction {
    /// `ADD`, `MUL`, `MAC` or `MAD`.
    Compute {
        /// Which of them.
        arithmetic: Arithmetic,
        /// The destination.
        to: Operand,
        /// The first source.
        left: Operand,
        /// The second source.
        right: Operand,
        /// Lasts eight commands, whose addresses choose the vector registers.
        auto: bool,
    },
    /// `MOV` or `FILL`.
    Move {
        /// The destination.
        to: Operand,
        /// The source.
        from: Operand,
        /// Turns values with the sign bit into +0.
        relu: bool,
        /// `FILL`: lasts eight commands, whose columns choose the vector registers.
        fill: bool,
    },
    /// Lasts `count + 1` commands, during which a write stores a register to the banks.
    Nop {
        /// Up to 2047.
        count: u32,
    },
    /// Goes back to the word `offset - 1` before this one, `count` times.
    Jump {
        /// Up to 131071.
        count: u32,
        /// Up to 2047.
        offset: u32,
    },
    /// Ends the program.
    Exit,
}

const SHORT_FIELD: u32 = (1 << 11) - 1;
const JUMP_COUNT: u32 = (1 << 17) - 1;

impl Instruction {
    /// Reads a word, or says what is illegal about it. Bits that the hardware ignores are dropped.
    pub fn decode(word: u32) -> Result<Self, String> {
        let operand = |place_bit: u32, index_bit: u32| {
            let place = Place::ALL[(word >> place_bit & 7) as usize].0;
            place.at(if place.has_index() { (word >> index_bit & 7) as u8 } else { 0 })
        };
        let (to, left, right) = (operand(25, 8), operand(22, 4), operand(19, 0));
        let auto = word >> 15 & 1 == 1;
        let compute = |arithmetic| Self::Compute { arithmetic, to, left, right, auto };
        let instruction = match word >> 28 {
            0 => Self::Nop { count: word & SHORT_FIELD },
            1 => compute(Arithmetic::Add),
            2 => compute(Arithmetic::Mul),
            3 => compute(Arithmetic::Mac),
            4 => compute(Arithmetic::Mad(operand(16, 0))),
            opcode @ (8 | 9) => {
                Self::Move { to, from: left, relu: word >> 12 & 1 == 1, fill: opcode == 9 }
            }
            14 => Self::Jump { count: word >> 11 & JUMP_COUNT, offset: word & SHORT_FIELD },
            15 => Self::Exit,
            opcode => return Err(format!("{word:08X} has the reserved opcode {opcode}")),
        };
        instruction.check().map(|()| instruction)
    }

    /// The word of an instruction that has been checked.
    pub(super) fn encode(self) -> u32 {
        let field = |operand: Operand, place_bit: u32, index_bit: u32| {
            (operand.place as u32) << place_bit | u32::from(operand.index) << index_bit
        };
        match self {
            Self::Compute { arithmetic, to, left, right, auto } => {
                let operation = match arithmetic {
                    Arithmetic::Add => 1 << 28,
                    Arithmetic::Mul => 2 << 28,
                    Arithmetic::Mac => 3 << 28,
                    Arithmetic::Mad(addend) => 4 << 28 | field(addend, 16, 0),
                };
                let operands = field(to, 25, 8) | field(left, 22, 4) | field(right, 19, 0);
                operation | operands | u32::from(auto) << 15
            }
            Self::Move { to, from, relu, fill } => {
                let operands = field(to, 25, 8) | field(from, 22, 4);
                (8 + u32::from(fill)) << 28 | operands | u32::from(relu) << 12
            }
            Self::Nop { count } => count,
            Self::Jump { count, offset } => 14 << 28 | count << 11 | offset,
            Self::Exit => 15 << 28,
        }
    }

    /// The destination, then the sources.
    pub(super) fn operands(self) -> Vec<Operand> {
        match self {
            Self::Compute { arithmetic: Arithmetic::Mad(addend), to, left, right, .. } => {
                vec![to, left, right, addend]
            }
            Self::Compute { to, left, right, .. } => vec![to, left, right],
            Self::Move { to, from, .. } => vec![to, from],
            _ => Vec::new(),
        }
    }

    pub(super) fn mnemonic(self) -> &'static str {
        match self {
            Self::Compute { arithmetic: Arithmetic::Add, .. } => "ADD",
            Self::Compute { arithmetic: Arithmetic::Mul, .. } => "MUL",
            Self::Compute { arithmetic: Arithmetic::Mac, .. } => "MAC",
            Self::Compute { arithmetic: Arithmetic::Mad(_), .. } => "MAD",
            Self::Move { fill: false, .. } => "MOV",
            Self::Move { fill: true, .. } => "FILL",
            Self::Nop { .. } => "NOP",
            Self::Jump { .. } => "JUMP",
            Self::Exit => "EXIT",
        }
    }

    /// Says which operand rule or field width the instruction breaks, if any.
    pub(super) fn check(self) -> Result<(), String> {
        let name = self.mnemonic();
        let operands = self.operands();
        for &Operand { place, index } in &operands {
            if index > if place.has_index() { 7 } else { 0 } {
                return Err(format!("{} has no entry {index}", place.name()));
            }
        }
        if name != "ADD" && operands.get(1).is_some_and(|first| first.place.is_srf()) {
            return Err(format!("{name} cannot take an SRF as its first source; only ADD can"));
        }
        match self {
            Self::Compute { arithmetic: Arithmetic::Mac, to, .. } if to.place != Place::GrfB => {
                Err(format!("MAC must accumulate in GRF_B, not {}", to.place.name()))
            }
            Self::Compute { to, .. } if !to.place.is_grf() => {
                Err(format!("{name} must write GRF_A or GRF_B, not {}", to.place.name()))
            }
            Self::Compute { arithmetic: Arithmetic::Mad(addend), right, .. }
                if addend.place.has_index()
                    && right.place.has_index()
                    && addend.index != right.index =>
            {
                Err(format!("MAD's last two sources share one index, so not {right} and {addend}"))
            }
            Self::Move { to, from, .. } if to.place.is_bank() && from.place.is_grf() => {
                Err(format!("{name} cannot copy a GRF to a bank; a write during a NOP does that"))
            }
            Self::Nop { count } if count > SHORT_FIELD => {
                Err(format!("NOP's count is {count}; the most is {SHORT_FIELD}"))
            }
            Self::Jump { count, offset } if count > JUMP_COUNT || offset > SHORT_FIELD => Err(
                format!("JUMP's count can be at most {JUMP_COUNT} and its offset {SHORT_FIELD}"),
            ),
            _ => Ok(()),
        }
    }
}
