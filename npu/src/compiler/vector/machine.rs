//! The vector instructions that the compiler uses, as each generation spells them, on values that
//! have no registers yet. Where no other compiler's output has an instruction, it is made of others.

use std::collections::HashMap;

use super::graph::LANES;
use crate::Generation;
use crate::compiler::code::Sign;
use crate::compiler::program::VECTOR;
use crate::compiler::scalar;

/// The result of the instruction at this position.
pub type Value = usize;

/// The registers that can hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Sums,
    Vector,
    Mask,
    Shift,
    Scalar,
}

/// A slot of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    LoadA,
    LoadB,
    Store,
    Alu,
    Move,
    Multiplier,
}

/// An instruction's slot, the bundles until its result can be read, and the class of that.
pub type Kind = (Unit, i64, Option<Class>);

pub const LANEWISE: Kind = (Unit::Move, 1, Some(Class::Vector));
pub const ON_MASKS: Kind = (Unit::Alu, 1, Some(Class::Mask));
const COMPARISON: Kind = (Unit::Move, 2, Some(Class::Mask));
const TO_SUMS: Kind = (Unit::Move, 2, Some(Class::Sums));
const PRODUCT: Kind = (Unit::Multiplier, 5, Some(Class::Sums));
const FLOAT: Kind = (Unit::Multiplier, 6, Some(Class::Sums));
const LOAD: Kind = (Unit::LoadB, 7, Some(Class::Vector));
const STORE: Kind = (Unit::Store, 1, None);
const CONVERSION: Kind = (Unit::Store, 2, Some(Class::Vector));

/// The modes of `vshuffle` for the first half of a result. The next gives the second.
pub const SEPARATE: u32 = 2;
pub const INTERLEAVE: u32 = 18;
const PAIR_HALVES: u32 = 10;

/// The values of `crRnd`.
pub const FLOOR: u32 = 0;
pub const NEAREST_EVEN: u32 = 12;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// Lines in which `{d}`, `{0}` and so on are the numbers of registers, and `{m}` is an access.
    pub text: String,
    pub kind: Kind,
    pub operands: Vec<Value>,
    /// Whether it differs from turn to turn.
    pub varies: bool,
    /// A pointer, and the offset of each access from where the turn's elements start.
    pub access: Option<(usize, Vec<u32>)>,
    pub rounding: Option<u32>,
}

pub struct Code {
    pub generation: Generation,
    pub instructions: Vec<Instruction>,
    known: HashMap<Instruction, Value>,
}

impl Instruction {
    pub fn new(kind: Kind, text: impl Into<String>, operands: &[Value]) -> Self {
        let (text, operands) = (text.into(), operands.to_vec());
        Self { text, kind, operands, varies: false, access: None, rounding: None }
    }

    fn at(self, pointer: usize, offset: u32) -> Self {
        let accesses = self.text.matches("{m}").count() as u32;
        let offsets = (0..accesses).map(|at| offset + at * VECTOR / 2).collect();
        Self { varies: true, access: Some((pointer, offsets)), ..self }
    }

    fn rounding(self, mode: u32) -> Self {
        Self { rounding: Some(mode), ..self }
    }
}

/// The pieces of a register that one access moves, and the bytes of each.
pub fn pieces(generation: Generation, class: Class) -> (&'static [&'static str], u32) {
    match (generation, class) {
        (Generation::Npu1, Class::Sums) => (&["amll", "amlh", "amhl", "amhh"], VECTOR / 2),
        (Generation::Npu1, _) => (&["wl", "wh"], VECTOR / 2),
        (Generation::Npu2, Class::Sums) => (&["bmll", "bmlh"], VECTOR),
        (Generation::Npu2, _) => (&["x"], VECTOR),
    }
}

/// Loads or stores register `{d}` at `depth` bytes below the words that lie under `sp`.
pub fn below_stack(generation: Generation, mnemonic: &str, class: Class, depth: u32) -> String {
    let (pieces, bytes) = pieces(generation, class);
    let lines = (0..).zip(pieces).map(|(at, piece)| {
        format!("{mnemonic} {piece}{{d}}, [sp, #-VECTORS - {}]", depth - at * bytes)
    });
    Vec::from_iter(lines).join("\n")
}

impl Code {
    pub fn new(generation: Generation) -> Self {
        Self { generation, instructions: Vec::new(), known: HashMap::new() }
    }

    pub fn add(&mut self, mut instruction: Instruction) -> Value {
        instruction.varies |= instruction.operands.iter().any(|it| self.instructions[*it].varies);
        *self.known.entry(instruction).or_insert_with_key(|instruction| {
            self.instructions.push(instruction.clone());
            self.instructions.len() - 1
        })
    }

    pub fn emit(&mut self, kind: Kind, text: impl Into<String>, operands: &[Value]) -> Value {
        self.add(Instruction::new(kind, text, operands))
    }

    fn pick<T>(&self, aie2: T, aie2p: T) -> T {
        if self.generation == Generation::Npu1 { aie2 } else { aie2p }
    }

    /// A line for each half of an accumulator on AIE2, with `@` as `l` or `h`.
    fn in_halves(&self, aie2: &str, aie2p: &str) -> String {
        self.pick(["l", "h"].map(|half| aie2.replace('@', half)).join("\n"), aie2p.into())
    }

    pub fn constant(&mut self, class: Class, value: u32) -> Value {
        match class {
            Class::Shift => {
                self.emit((Unit::Move, 1, Some(class)), format!("mov s{{d}}, #{value}"), &[])
            }
            _ => {
                let unit = if scalar::is_small(value) { Unit::LoadA } else { Unit::Move };
                self.emit((unit, 1, Some(class)), scalar::constant("r{d}", value), &[])
            }
        }
    }

    pub fn broadcast(&mut self, bits: u32, scalar: Value) -> Value {
        self.emit(LANEWISE, format!("vbcst.{bits} x{{d}}, r{{0}}"), &[scalar])
    }

    /// The number of each turn, given a vector of those of the first 16 lanes or of the rest.
    pub fn counter(&mut self, lanes: Value) -> Value {
        let text = format!("vbcst.32 x{{d}}, r24\nadd r24, r24, #{LANES}");
        let first = self.add(Instruction { varies: true, ..Instruction::new(LANEWISE, text, &[]) });
        self.lanewise("vadd.32", first, lanes)
    }

    pub fn lanewise(&mut self, mnemonic: &str, a: Value, b: Value) -> Value {
        self.emit(LANEWISE, format!("{mnemonic} x{{d}}, x{{0}}, x{{1}}"), &[a, b])
    }

    fn signed(&self, mnemonic: &str, bits: u32, sign: Sign, operands: &str) -> String {
        let (letter, number) = spelling(sign);
        self.pick(
            format!("{mnemonic}.{letter}{bits} {operands}"),
            format!("{mnemonic}.{bits} {operands}, vaddSign{number}"),
        )
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        if self.generation == Generation::Npu1 {
            return self.lanewise("vbor", a, b);
        }
        let common = self.lanewise("vband", a, b);
        let rest = self.lanewise("vsub.32", b, common);
        self.lanewise("vadd.32", a, rest)
    }

    pub fn xor(&mut self, a: Value, b: Value) -> Value {
        let (any, common) = (self.or(a, b), self.lanewise("vband", a, b));
        self.lanewise("vsub.32", any, common)
    }

    fn has_ge(&self, bits: u32) -> bool {
        self.generation == Generation::Npu1 || bits == 32
    }

    pub fn max(&mut self, bits: u32, sign: Sign, pair: [Value; 2]) -> Value {
        self.emit(LANEWISE, self.signed("vmax_lt", bits, sign, "x{d}, r16, x{0}, x{1}"), &pair)
    }

    pub fn min(&mut self, bits: u32, sign: Sign, pair: [Value; 2]) -> Value {
        if !self.has_ge(bits) {
            let is_less = self.less(bits, sign, pair);
            return self.select(bits, is_less, pair[0], pair[1]);
        }
        self.emit(LANEWISE, self.signed("vmin_ge", bits, sign, "x{d}, r16, x{0}, x{1}"), &pair)
    }

    pub fn less(&mut self, bits: u32, sign: Sign, pair: [Value; 2]) -> Value {
        self.emit(COMPARISON, self.signed("vlt", bits, sign, "r{d}, x{0}, x{1}"), &pair)
    }

    pub fn at_least(&mut self, bits: u32, sign: Sign, pair: [Value; 2]) -> Value {
        if !self.has_ge(bits) {
            let (is_less, all) = (self.less(bits, sign, pair), self.constant(Class::Scalar, !0));
            return self.on_masks("xor", is_less, all);
        }
        self.emit(COMPARISON, self.signed("vge", bits, sign, "r{d}, x{0}, x{1}"), &pair)
    }

    pub fn select(&mut self, bits: u32, mask: Value, yes: Value, no: Value) -> Value {
        self.emit(LANEWISE, format!("vsel.{bits} x{{d}}, x{{0}}, x{{1}}, r{{2}}"), &[no, yes, mask])
    }

    pub fn on_masks(&mut self, mnemonic: &str, a: Value, b: Value) -> Value {
        self.emit(ON_MASKS, format!("{mnemonic} r{{d}}, r{{0}}, r{{1}}"), &[a, b])
    }

    pub fn shuffle(&mut self, mode: u32, [a, b]: [Value; 2]) -> Value {
        let mode = self.constant(Class::Scalar, mode);
        self.emit(LANEWISE, "vshuffle x{d}, x{0}, x{1}, r{2}", &[a, b, mode])
    }

    /// 64 bytes of the two vectors, from byte `start` on.
    pub fn slide(&mut self, a: Value, b: Value, start: Value) -> Value {
        self.emit(LANEWISE, "vshift x{d}, x{0}, x{1}, r{2}", &[a, b, start])
    }

    /// Lanes of 16 bits, shifted left into sums.
    pub fn upshift(&mut self, half: Value, sign: Sign, count: u32) -> Value {
        let ((letter, number), count) = (spelling(sign), self.constant(Class::Shift, count));
        let text = self.pick(
            format!("vups.s32.{letter}16 cm{{d}}, x{{0}}, s{{1}}"),
            format!("vups.2x cml{{d}}, x{{0}}, s{{1}}, upsSign{number}"),
        );
        self.emit((Unit::Move, 3, Some(Class::Sums)), text, &[half, count])
    }

    /// 16 bits of each sum, from bit `count` on.
    pub fn narrow(&mut self, sums: Value, count: u32) -> Value {
        let text =
            self.pick("vsrs.s16.s32 x{d}, cm{0}, s{1}", "vsrs.2x x{d}, cml{0}, s{1}, srsSign1");
        let operands = [sums, self.constant(Class::Shift, count)];
        let it = Instruction::new((Unit::Store, 4, Some(Class::Vector)), text, &operands);
        self.add(if count > 0 { it.rounding(FLOOR) } else { it })
    }

    pub fn sums_of(&mut self, whole: [Value; 2]) -> Value {
        let text = self
            .pick("vmov bml{d}, x{0}\nvmov bmh{d}, x{1}", "vmov bmll{d}, x{0}\nvmov bmlh{d}, x{1}");
        self.emit(TO_SUMS, text, &whole)
    }

    pub fn words_of(&mut self, sums: Value) -> [Value; 2] {
        let halves = self.pick(["bml", "bmh"], ["bmll", "bmlh"]);
        halves.map(|half| self.emit(LANEWISE, format!("vmov x{{d}}, {half}{{0}}"), &[sums]))
    }

    /// The products of lanes of 16 bits, added to any `sums`, or subtracted.
    pub fn multiply(
        &mut self,
        sums: Option<Value>,
        subtracts: bool,
        mut factors: [(Value, Sign); 2],
    ) -> Value {
        factors.sort_by_key(|it| it.1 == Sign::Signed);
        let [(a, first), (b, second)] = factors;
        let mode = 56 + 512 * spelling(first).1 + 256 * spelling(second).1;
        let (mode, file) = (self.constant(Class::Scalar, mode), self.pick("cm", "dm"));
        let mnemonic = if subtracts { "vmsc" } else { "vmac" };
        match sums {
            Some(sums) => {
                let text = format!("{mnemonic} {file}{{d}}, {file}{{3}}, x{{0}}, x{{1}}, r{{2}}");
                self.emit(PRODUCT, text, &[a, b, mode, sums])
            }
            None => self.emit(
                PRODUCT,
                format!("vmul {file}{{d}}, x{{0}}, x{{1}}, r{{2}}"),
                &[a, b, mode],
            ),
        }
    }

    pub fn add_sums(&mut self, subtracts: bool, a: Value, b: Value) -> Value {
        let (mode, file) = (self.constant(Class::Scalar, 0), self.pick("cm", "dm"));
        let mnemonic = if subtracts { "vsub" } else { "vadd" };
        self.emit(
            PRODUCT,
            format!("{mnemonic} {file}{{d}}, {file}{{0}}, {file}{{1}}, r{{2}}"),
            &[a, b, mode],
        )
    }

    pub fn floats_of(&mut self, bfloats: Value) -> Value {
        let text = self.in_halves("vconv.fp32.bf16 bm@{d}, w@{0}", "vconv.fp32.bf16 cml{d}, x{0}");
        self.emit(TO_SUMS, text, &[bfloats])
    }

    pub fn bfloats_of(&mut self, floats: Value) -> Value {
        let text = self.in_halves("vconv.bf16.fp32 w@{d}, bm@{0}", "vconv.bf16.fp32 x{d}, cml{0}");
        self.add(Instruction::new(CONVERSION, text, &[floats]).rounding(NEAREST_EVEN))
    }

    pub fn add_floats(&mut self, a: Value, b: Value) -> Value {
        let mode = self.constant(Class::Scalar, self.pick(28, 60));
        let text = self
            .in_halves("vadd.f bm@{d}, bm@{0}, bm@{1}, r{2}", "vadd.f dm{d}, dm{0}, dm{1}, r{2}");
        self.emit(FLOAT, text, &[a, b, mode])
    }

    pub fn multiply_bfloats(&mut self, a: Value, b: Value, zeros: Value) -> Value {
        let mode = self.constant(Class::Scalar, 60);
        if self.generation == Generation::Npu2 {
            return self.emit(FLOAT, "vmul.f dm{d}, x{0}, x{1}, r{2}", &[a, b, mode]);
        }
        // AIE2 adds the products of the upper halves to those of the lower.
        let [low, high] =
            [0, 1].map(|half| [a, b].map(|it| self.shuffle(PAIR_HALVES + half, [it, zeros])));
        let text = "vmul.f bml{d}, x{0}, x{1}, r{4}\nvmul.f bmh{d}, x{2}, x{3}, r{4}";
        self.emit(FLOAT, text, &[low[0], low[1], high[0], high[1], mode])
    }

    /// The floor of each `bf16` times 2^`shift`.
    pub fn floor(&mut self, bfloats: Value, shift: u32) -> [Value; 2] {
        let operands = [bfloats, self.constant(Class::Shift, shift)];
        ["wl", "wh"].map(|half| {
            self.emit(CONVERSION, format!("vfloor.s32.bf16 x{{d}}, {half}{{0}}, s{{1}}"), &operands)
        })
    }

    /// Bytes, from the low half of a vector, in lanes of 16 bits.
    pub fn unpack(&mut self, bytes: Value, sign: Sign) -> Value {
        let (letter, number) = spelling(sign);
        let text = self.pick(
            format!("vunpack.{letter}16.{letter}8 x{{d}}, wl{{0}}"),
            format!("vunpack x{{d}}, wl{{0}}, unpackSign{number}"),
        );
        self.emit(LOAD, text, &[bytes])
    }

    /// One half of a vector, or both, at any multiple of 32 bytes.
    pub fn load_halves(&mut self, pointer: usize, both: bool) -> Value {
        let text = if both { "vldb wl{d}, {m}\nvldb wh{d}, {m}" } else { "vldb wl{d}, {m}" };
        self.add(Instruction::new(LOAD, text, &[]).at(pointer, 0))
    }

    pub fn load(&mut self, pointer: usize, offset: u32) -> Value {
        let text = self.in_halves("vldb w@{d}, {m}", "vldb x{d}, {m}");
        self.add(Instruction::new(LOAD, text, &[]).at(pointer, offset))
    }

    pub fn load_floats(&mut self, pointer: usize) -> Value {
        let text =
            self.in_halves("vlda.conv.fp32.bf16 bm@{d}, {m}", "vlda.conv.fp32.bf16 cml{d}, {m}");
        self.add(Instruction::new((Unit::LoadA, 7, Some(Class::Sums)), text, &[]).at(pointer, 0))
    }

    /// Loads 16 words, one at a time, with a scalar instruction such as `lda.u8`.
    pub fn gather(&mut self, mnemonic: &str, addresses: Value) -> Value {
        let lines = (0..LANES / 2).map(|lane| {
            let extract = self.pick(
                format!("movx r16, #{lane}\nvextract.s32 p7, x{{0}}, r16"),
                format!("vextract.32 r28, x{{0}}, #{lane}, vaddSign1\nmov p7, r28"),
            );
            format!("{extract}\n{mnemonic} r29, [p7, #0]\nvpush.hi.32 x{{d}}, x{{d}}, r29")
        });
        self.emit(
            (Unit::Move, 10, Some(Class::Vector)),
            Vec::from_iter(lines).join("\n"),
            &[addresses],
        )
    }

    pub fn store(&mut self, pointer: usize, offset: u32, vector: Value) {
        let text = self.in_halves("vst w@{0}, {m}", "vst x{0}, {m}");
        self.add(Instruction::new(STORE, text, &[vector]).at(pointer, offset));
    }

    pub fn store_bytes(&mut self, pointer: usize, half: Value) {
        let text = self.pick("vpack.d8.d16 wl{d}, x{0}", "vpack wl{d}, x{0}, packSign0");
        let bytes = self.emit(CONVERSION, text, &[half]);
        self.add(Instruction::new(STORE, "vst wl{0}, {m}", &[bytes]).at(pointer, 0));
    }

    /// Stores the low half of each sum.
    pub fn store_narrowed(&mut self, pointer: usize, sums: Value) {
        let text = self.in_halves(
            "vst.srs.s16.s32 bm@{0}, s{1}, {m}",
            "vst.srs.2x cml{0}, s{1}, srsSign1, {m}",
        );
        let operands = [sums, self.constant(Class::Shift, 0)];
        self.add(Instruction::new(STORE, text, &operands).at(pointer, 0));
    }
}

fn spelling(sign: Sign) -> (char, u32) {
    if sign == Sign::Signed { ('s', 1) } else { ('d', 0) }
}
