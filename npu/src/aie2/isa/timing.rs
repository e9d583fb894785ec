//! What an instruction touches in which cycle, and so how far apart two instructions must issue.
//!
//! The rules for register ports, locks and streams follow llvm-aie's scheduling model.

use super::{
    Action, Addressing, Converter, Field, File, Instruction, Mark, Operand, Register, Slot, row,
    scalar,
};
use crate::Generation;

/// The bundles that still run after a jump.
pub(crate) const DELAY_SLOTS: usize = 5;

/// A lock stalls the core in its second cycle and lets it go on in its eighth.
const LOCK_STALLS: i32 = 2;
const LOCK_RESUMES: i32 = 8;

/// A path on which a result reaches a reader one cycle before it reaches the register file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Forwarding {
    #[default]
    None,
    /// Between instructions of the move slot, for vectors, their exponents and their halves, but
    /// on AIE2 not the high ones.
    Move,
    /// From integer instructions of the vector slot to that slot, for accumulators.
    Accumulator,
}

/// The forwarding path of one of an instruction's registers.
pub(crate) fn forwarding(
    instruction: &Instruction,
    field: &Field,
    register: Register,
) -> Forwarding {
    let meaning = instruction.encoding.meaning;
    let on_move_path = match register.file {
        File::X | File::Ex => true,
        File::W => register.index & 1 == 0 || instruction.encoding.generation == Generation::Npu2,
        File::Scalar => (scalar::exponents(0)..scalar::exponents(12)).contains(&register.index),
        _ => false,
    };
    let on_accumulator_path = matches!(register.file, File::Cm | File::Dm)
        && !meaning.has(if field.written { Mark::Float } else { Mark::Unforwarded });
    match instruction.encoding.slot {
        Slot::Mv if on_move_path && !meaning.has(Mark::Unforwarded) => Forwarding::Move,
        Slot::Vec if on_accumulator_path => Forwarding::Accumulator,
        _ => Forwarding::None,
    }
}

/// Hardware that serves one instruction in a cycle, although several slots reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Port {
    /// The write port of the register file that a letter names, as the given slot reaches it.
    Write(char, Slot),
    Read(char),
    Unit(&'static str),
}

#[derive(Clone, Copy, Debug)]
struct Claim {
    port: Port,
    /// A bit for each cycle.
    cycles: u32,
    /// A shared claim clashes only with one that is not.
    shared: bool,
}

#[derive(Clone, Copy, Debug)]
struct Access {
    register: Register,
    /// A bit for each scalar register that it covers, in two words, then for each row.
    places: [u128; 3],
    written: bool,
    /// Whether it only raises flags, which may happen in any order.
    raises: bool,
    cycle: i32,
    forwarding: Forwarding,
}

impl Access {
    fn overlaps(&self, other: &Self) -> bool {
        self.places.iter().zip(other.places).any(|(own, theirs)| own & theirs != 0)
    }
}

/// Why one instruction must issue at least `bundles` after another; a negative number lets it go first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dependence {
    pub bundles: i32,
    pub cause: Cause,
}

/// The kind of a dependence.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    ReadAfterWrite(Register),
    WriteAfterRead(Register),
    WriteAfterWrite(Register),
    Memory,
    Lock,
    Order,
}

/// An instruction's footprint in time.
#[derive(Clone, Debug)]
pub(crate) struct Effects {
    accesses: Vec<Access>,
    claims: Vec<Claim>,
    /// The first and last cycle in which it touches memory.
    memory: Option<(i32, i32)>,
    stores: bool,
    pointer: Option<Operand>,
    lock: bool,
    /// Whether something outside the core sees it, so that it keeps its place among its kind.
    ordered: bool,
}

impl Effects {
    pub fn of(instruction: &Instruction) -> Self {
        let encoding = instruction.encoding;
        let action = encoding.action();
        let lock = matches!(action, Action::Acquire | Action::Release);
        let stream = instruction.registers().any(|(field, _)| field.letter == 'e')
            || matches!(
                action,
                Action::ReadStream
                    | Action::WriteStream
                    | Action::WritePacketHeader
                    | Action::WriteControlHeader
                    | Action::WriteCascade
            );
        let first_touch = encoding.loads.or(encoding.stores).map(i32::from);
        let mut effects = Self {
            accesses: Vec::new(),
            claims: Vec::new(),
            memory: first_touch.zip(encoding.stores.or(encoding.loads).map(i32::from)),
            stores: encoding.stores.is_some(),
            pointer: None,
            lock,
            ordered: lock
                || stream
                || matches!(
                    action,
                    Action::Event
                        | Action::ReadRegister
                        | Action::WriteRegister
                        | Action::ReadCounter
                ),
        };
        for (field, register) in instruction.registers() {
            let forwarding = forwarding(instruction, field, register);
            let access = effects.access(register, field.written, field.cycle.into(), forwarding);
            access.raises = field.mask == 0
                && register.file == File::Scalar
                && scalar::is_exception(register.index);
        }
        effects.add_addressing(instruction);
        effects.add_register_ports(instruction);
        effects.add_units(instruction, stream);
        effects
    }

    fn access(
        &mut self,
        register: Register,
        written: bool,
        cycle: i32,
        forwarding: Forwarding,
    ) -> &mut Access {
        let index = register.index;
        let walk = |index| 1 << scalar::dn(index) | 1 << scalar::dj(index) | 1 << scalar::dc(index);
        let scalars: u128 = match register.file {
            File::Scalar if index < 128 => 1 << index,
            File::Pair => 0x11 << register.low(),
            File::Walk2 => 1 << scalar::m(index) | walk(index),
            File::Walk3 => 1 << scalar::m(index) | walk(index) | walk(index + 4),
            _ => 0,
        };
        let mut added =
            if register.file == File::Scalar && index >= 128 { 1 << (index - 128) } else { 0 };
        let (first, count) = register.rows();
        let mut rows = ((1 << count) - 1) << first;
        for vector in (first..first + count).map(|row| row / 2) {
            if register.has_masks() {
                rows |= 1 << (row::MASKS + vector);
            }
            if register.has_exponents() {
                added |= 0x11 << (scalar::exponents(vector) - 128);
            }
        }
        let places = [scalars, added, rows];
        let access = Access { register, places, written, raises: false, cycle, forwarding };
        self.accesses.push(access);
        self.accesses.last_mut().expect("just pushed")
    }

    fn add_addressing(&mut self, instruction: &Instruction) {
        let Some(
            Addressing::Offset { pointer }
            | Addressing::PostModify { pointer }
            | Addressing::Fifo { pointer },
        ) = instruction.encoding.addressing
        else {
            return;
        };
        self.pointer = Some(instruction.operands[pointer]);
        if instruction.encoding.addressing == Some(Addressing::Offset { pointer }) {
            return;
        }
        for operand in &instruction.operands[pointer..] {
            let Operand::Register(register) = *operand else { continue };
            let count = |offset| Register::scalar(scalar::dc(register.index + offset));
            let changed = match register.file {
                File::Walk2 => vec![count(0)],
                File::Walk3 => vec![count(0), count(4)],
                _ if Some(*operand) == self.pointer => vec![register],
                _ => Vec::new(),
            };
            for register in changed {
                self.access(register, true, 1, Forwarding::None);
            }
        }
    }

    fn claim(&mut self, port: Port, cycle: u8) {
        self.claims.push(Claim { port, cycles: 1 << cycle, shared: false });
    }

    fn add_register_ports(&mut self, instruction: &Instruction) {
        use {File::*, Slot::*};
        let encoding = instruction.encoding;
        let slot = if encoding.slot == Lng { Mv } else { encoding.slot };
        let is_aie2p = encoding.generation == Generation::Npu2;
        for (field, register) in instruction.registers().filter(|(field, _)| field.mask != 0) {
            let cycle = field.cycle;
            match (register.file, field.written, slot) {
                (Scalar, true, Lda) if register.index >= 128 => {
                    self.claim(Port::Write('w', Lda), cycle)
                }
                (Scalar, false, St) if register.index >= 128 && field.letter == 'a' => {
                    self.claim(Port::Read('w'), cycle);
                }
                (Scalar, ..) if register.index >= 128 => {}
                (Scalar, true, Alu) if is_aie2p && cycle > 1 => {
                    self.claim(Port::Write('r', Lda), cycle)
                }
                (Scalar, false, Mv)
                    if is_aie2p
                        && field.letter == 'b'
                        && matches!(encoding.action(), Action::Scalar(_)) =>
                {
                    self.claim(Port::Read('r'), cycle);
                }
                (Scalar | Pair, true, _) if field.letter != 'p' => {
                    if register.low() & 3 == 0 || slot == Mv {
                        self.claim(Port::Write('r', slot), cycle);
                    }
                    // Loads and moves share one port to each file of address registers.
                    if register.low() & 3 == 2 {
                        let file = ['m', 'n', 'j', 'c'][usize::from(register.index / 32)];
                        self.claim(Port::Write(file, Mv), cycle);
                    } else if register.low() & 15 == 3 {
                        self.claim(Port::Write('p', Mv), cycle);
                    }
                }
                (Scalar, false, Vec) if !is_aie2p => self.claim(Port::Read('r'), cycle),
                (Scalar, false, Lda | St) if field.letter == 'a' => {
                    self.claim(Port::Read('r'), cycle);
                    self.claim(
                        if slot == St { Port::Read('p') } else { Port::Write('r', Lda) },
                        cycle,
                    );
                }
                (Scalar, false, Alu) if field.letter == 'p' => self.claim(Port::Read('p'), cycle),
                (Scalar, false, Mv)
                    if encoding.action() == Action::Scalar(super::Arithmetic::Move) =>
                {
                    self.claim(Port::Read('p'), cycle);
                }
                (W | X | Ex, true, Lda | St) => self.claim(Port::Write('w', Lda), cycle),
                (W | X | Ex | Q, true, Mv) => self.claim(Port::Write('w', Mv), cycle),
                (W | X | Y | Ex, false, St | Ldb) => self.claim(Port::Read('w'), cycle),
                (W | X | Y | Ex, true, Ldb) if is_aie2p => self.claim(Port::Write('w', Ldb), cycle),
                (Fifo | FifoHalf, true, _) if slot != Ldb => {
                    self.claim(Port::Write('f', Mv), cycle)
                }
                (DmQuarter | DmHalf | Dm, false, St) => {}
                (Am | Bm | Cm | DmQuarter | DmHalf | Dm, true, Vec) => {
                    self.claim(Port::Write('a', Vec), cycle)
                }
                (Am | Bm | Cm | DmQuarter | DmHalf | Dm, true, _) => {
                    self.claim(Port::Write('a', Mv), cycle)
                }
                (Am | Bm | Cm | DmQuarter | DmHalf | Dm, false, _)
                    if slot != Vec || field.letter == 'b' =>
                {
                    self.claim(Port::Read('a'), cycle);
                }
                _ => {}
            }
        }
        // The store FIFO's count and the cascade's place pass through the ports of the move slot.
        for (field, _) in instruction.registers().filter(|(field, _)| field.mask == 0) {
            if matches!(field.letter, 'n' | 'q') {
                self.claim(Port::Read('l'), field.cycle);
                self.claim(Port::Write('r', Mv), field.cycle);
            }
        }
        let reads_scalar = |(field, register): (&Field, Register)| {
            !field.written
                && matches!(register.file, Scalar | Pair)
                && register.low() < 128
                && register.low() & 3 == 0
        };
        if is_aie2p && slot == Mv && instruction.registers().any(reads_scalar) {
            self.claim(Port::Read('l'), 1);
        }
        let shuffles = encoding.action() == Action::Shuffle
            || encoding.action() == Action::Broadcast && encoding.operands.len() == 3;
        if shuffles && !is_aie2p {
            self.claim(Port::Write('w', Mv), 2);
            self.claim(Port::Write('a', Mv), 2);
        }
    }

    fn add_units(&mut self, instruction: &Instruction, stream: bool) {
        let encoding = instruction.encoding;
        let (action, converter) = (encoding.action(), encoding.meaning.converter);
        if encoding.loads.is_some() && encoding.slot == Slot::Lda || action == Action::Gather {
            self.claim(Port::Unit("load unit A"), 2);
        }
        if let Some(cycle) = encoding.stores {
            self.claim(Port::Unit("the store unit"), cycle - 3);
            if converter == Some(Converter::ToBfloat) && cycle > 5 {
                self.claim(Port::Unit("the store unit"), 2);
            }
        }
        if converter == Some(Converter::Upshift) {
            self.claim(
                Port::Unit("the upshift unit"),
                if encoding.loads.is_some() { 7 } else { 1 },
            );
        }
        if matches!(action, Action::ReadRegister | Action::WriteRegister) {
            self.claim(Port::Unit("the processor bus"), 1);
        }
        if let Some((first, last)) = self.memory {
            // A store of less than a word reads, changes and writes it, and nothing may come between.
            let cycles = ((1 << (last - first + 1)) - 1) << (first - 4);
            self.claims.push(Claim { port: Port::Unit("memory"), cycles, shared: first == last });
        }
        if self.lock || stream {
            let cycles = if stream { 0b1111_1110 } else { 0b0011_1100 };
            self.claims.push(Claim { port: Port::Unit("the lock unit"), cycles, shared: stream });
        }
    }

    /// The bundles, counting its own, after which any instruction may follow it.
    pub fn duration(&self) -> usize {
        let registers = self.accesses.iter().map(|access| access.cycle);
        let ports = self.claims.iter().map(|claim| claim.cycles.ilog2() as i32);
        let memory = self.memory.map(|(_, last)| last - LOCK_STALLS + 1);
        registers.chain(ports).chain(memory).max().unwrap_or(1) as usize
    }

    /// What holds `later` back, if it is to see all that this instruction does and disturb none of it.
    /// With `aliasing` off, accesses through different pointer registers never meet.
    pub fn dependences(&self, later: &Self, aliasing: bool, mut found: impl FnMut(Dependence)) {
        let mut need = |bundles, cause| found(Dependence { bundles, cause });
        for first in &self.accesses {
            for second in &later.accesses {
                if !first.overlaps(second) {
                    continue;
                }
                let gap = first.cycle - second.cycle;
                let forwarded = i32::from(
                    first.forwarding != Forwarding::None && first.forwarding == second.forwarding,
                );
                // AMD's compiler relies on a high half being forwarded, and llvm-aie on neither outcome.
                let is_high = |Register { file, index }| file == File::W && index & 1 == 1;
                let is_sure = !is_high(first.register) && !is_high(second.register);
                let register = second.register;
                match (first.written, second.written) {
                    (true, false) => need(
                        gap + 1 - forwarded * i32::from(is_sure),
                        Cause::ReadAfterWrite(register),
                    ),
                    (false, true) => need(gap + forwarded, Cause::WriteAfterRead(register)),
                    (true, true) if first.raises && second.raises => {}
                    (true, true) => need(gap + 1, Cause::WriteAfterWrite(register)),
                    (false, false) => {}
                }
            }
        }
        let may_meet = (self.stores || later.stores) && (aliasing || self.pointer == later.pointer);
        match (self.memory, later.memory) {
            (Some((_, last)), Some((first, _))) if may_meet => {
                need(last - first + 1, Cause::Memory)
            }
            (Some((_, last)), None) if later.lock => need(last - LOCK_STALLS + 1, Cause::Lock),
            (None, Some((first, _))) if self.lock => need(LOCK_RESUMES - first + 1, Cause::Lock),
            _ => {}
        }
        if self.ordered && later.ordered {
            need(1, Cause::Order);
        }
    }

    /// The hardware that it and `other` both need when `other` issues `distance` bundles later.
    pub fn clash(&self, other: &Self, distance: usize) -> Option<String> {
        let port = self.claims.iter().find(|own| {
            other.claims.iter().any(|theirs| {
                own.cycles >> distance.min(31) & theirs.cycles != 0
                    && own.port == theirs.port
                    && !(own.shared && theirs.shared)
            })
        })?;
        let file = |letter| match letter {
            'r' | 'l' => "scalar",
            'f' => "FIFO",
            'w' => "vector",
            'a' => "accumulator",
            _ => "address",
        };
        Some(match port.port {
            Port::Write(letter, _) => format!("one write port of the {} registers", file(letter)),
            Port::Read(letter) => format!("one read port of the {} registers", file(letter)),
            Port::Unit(name) => name.to_owned(),
        })
    }
}
