//! Random programs, run in ways that must agree.

use fastrand::Rng;

use super::*;
use crate::aie2::isa::{Action, Bundle, Field, Instruction, Operand, Slot, encodings};
use crate::aie2::{CascadeWord, DATA_MEMORY_BYTES, StreamWord, assemble_for};

/// Locks that are always free, and streams that never stall.
#[derive(Default)]
pub struct Open(Vec<u32>);

impl Ports for Open {
    fn acquire(&mut self, _: u32, _: i32) -> Result<bool, String> {
        Ok(true)
    }
    fn release(&mut self, _: u32, value: i32) -> Result<(), String> {
        self.write_register(0, value as u32)
    }
    fn read_stream(&mut self) -> Option<StreamWord> {
        self.0.push(0);
        Some(StreamWord { data: self.0.len() as u32, last: false })
    }
    fn write_stream(&mut self, word: StreamWord) -> bool {
        self.0.push(word.data);
        true
    }
    fn read_cascade(&mut self) -> Option<CascadeWord> {
        Some(std::array::from_fn(|lane| 0x3f81_0203 + lane as u32))
    }
    fn write_cascade(&mut self, word: &CascadeWord) -> bool {
        self.0.extend(word);
        true
    }
    fn read_register(&mut self, offset: u32) -> Result<u32, String> {
        Ok(offset)
    }
    fn write_register(&mut self, _: u32, value: u32) -> Result<(), String> {
        self.0.push(value);
        Ok(())
    }
}

type EndState = (Vec<(String, String)>, Vec<u8>, Vec<u32>);

fn run(generation: Generation, program: &[u8], host: Level) -> Result<EndState, Fault> {
    run_in_steps(generation, program, host, 20_000)
}

fn run_in_steps(
    generation: Generation,
    program: &[u8],
    host: Level,
    step: u64,
) -> Result<EndState, Fault> {
    let (mut memory, mut ports) = (Box::new([0; DATA_MEMORY_BYTES]), Open::default());
    Rng::with_seed(0).fill(&mut memory[..]);
    let mut core = Core { host, ..Core::of(generation, program, 1, 2) };
    while core.run([None, None, None, Some(&mut memory)], &mut ports, step)? == Stop::Budget
        && core.bundles() < 20_000
    {}
    Ok((core.registers(), memory.to_vec(), ports.0))
}

/// Fills the registers from memory. r12 to r15 and r24 to r31 hold modes, and the pointers share a few rows.
const SET_UP: &str = "
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        movxm p\\n, #0x78000 + 32 * NPU * (\\n % 3)
        mova m\\n, #32 * NPU
        lda r\\n, [p0, #4 * \\n]
    .endr
    .irp n, 0, 1, 2
        vlda wl\\n, [p0, #64 * \\n]
        vlda wh\\n, [p0, #64 * \\n + 32]
        .if NPU == 1
            vups.s32.s16 cm\\n, x\\n, s0
        .else
            vups.4x dm\\n, x\\n, s0, upsSign1
        .endif
    .endr
    movxm sp, #0x78040
    movxm r12, #0xa039a
    mova r13, #0x3a8
    mova r14, #0x3ba
    mova r15, #0x5c
    mov crFPMask, #31
    mov crF2FMask, #31
    mova r24, #824
    mova r25, #826
    mova r26, #0x308
    mova r27, #0x1a
    mova r28, #60
    mova r29, #28
    mova r30, #0x388
    mova r31, #0x310
    .if NPU == 2
        mova r8, #0x30c
        mova r9, #0x31a
    .endif
";

/// Any instruction that runs on, on few registers, so that most depend on each other.
fn random_instruction(generation: Generation, random: &mut Rng) -> String {
    loop {
        let encoding = random.choice(encodings(generation)).unwrap();
        let name = encoding.operation.as_str();
        let moves_away = name.starts_with('j') || name.starts_with("padd") || name.contains(".4x");
        let needs_a_stream = name.contains(".compr") || name.contains(".sparse");
        if moves_away
            || needs_a_stream
            || matches!(name, "ret" | "done" | "divs")
            || encoding.action() == Action::ReadCounter
        {
            continue;
        }
        let sparse = encoding.operands.iter().any(|it| {
            matches!(it.decode(it.mask), Some(Operand::Register(Register { file: File::Qx, .. })))
        });
        let has_blocks = encoding
            .operands
            .iter()
            .any(|it| matches!(it.decode(0), Some(Operand::Register(own)) if own.has_exponents()));
        let choose = |field: &Field| {
            let allowed: &[&str] = match (field.letter, name) {
                _ if field.mask == 0 => return field.decode(0),
                ('c', _) if sparse && name.ends_with(".f") => &["r15"],
                ('c', _) if sparse => &["r13", "r14"],
                ('c', _) if has_blocks => &["r8"],
                ('c', _) if generation == Generation::Npu2 && encoding.slot == Slot::Vec => {
                    if name.ends_with(".f") { &["r28"] } else { &["r24", "r26", "r9"] }
                }
                ('c', "vshuffle") => &["r27", "r29"],
                ('c', _) if name.ends_with(".f") => &["r28", "r29"],
                ('c', _) if encoding.slot == Slot::Vec => {
                    &["r24", "r25", "r26", "r27", "r30", "r31", "r12"]
                }
                ('s', _) => &["s0", "s1"],
                // An offset from the stack pointer could leave the memory.
                ('i', _) if encoding.addressing.is_some() && field.mask.count_ones() >= 9 => {
                    return Some(Operand::Number(-64));
                }
                _ => &[
                    "r0", "r1", "r2", "r16", "r17", "r17:r16", "s1", "x0", "x1", "x2", "wl0",
                    "wh0", "wl1", "wh2", "cm0", "cm1", "bml0", "bmh0", "bml1", "amll0", "amhh1",
                    "q0", "qx0", "qx1", "dm0", "dm1", "cml0", "cmh1", "bmll0", "bmhl1", "ex0",
                    "ex1", "y0", "el0", "eh1", "r1:r0",
                ],
            };
            let named =
                allowed.iter().filter_map(|name| Register::named(name)).map(Operand::Register);
            let fitting: Vec<_> =
                named.filter(|operand| field.encode(*operand).is_some()).collect();
            random.choice(fitting).or_else(|| field.decode(random.u64(..)))
        };
        let Some(operands) = encoding.operands.iter().map(choose).collect() else { continue };
        let instruction = Instruction { encoding, operands };
        if instruction.encode().is_some()
            && lower::lower(&mut [instruction.clone()], 0, &mut Vec::new()).is_ok()
        {
            return instruction.to_string();
        }
    }
}

/// Whether scheduling or a host's SIMD changes what `lines` do, unless they stop the run.
fn differs(generation: Generation, lines: &[String]) -> Option<bool> {
    let program = |between| {
        let source = format!("{SET_UP}\n{}\ndone", lines.join(between));
        assemble_for(generation, &source, []).unwrap()
    };
    let one_by_one = program("\n.rept 12\nnop\n.endr\n");
    let expected = Ok(run(generation, &one_by_one, Level::all().next().unwrap()).ok()?);
    let scheduled = program("\n");
    Some(Level::all().any(|host| run(generation, &scheduled, host) != expected))
}

#[test]
fn scheduling_and_host_simd_change_no_result() {
    let mut random = Rng::with_seed(7);
    let mut failures = Vec::new();
    for generation in Generation::ALL {
        let mut compared = 0;
        for _ in 0..400 {
            let mut lines: Vec<_> =
                (0..30).map(|_| random_instruction(generation, &mut random)).collect();
            let Some(fails) = differs(generation, &lines) else { continue };
            compared += 1;
            if fails && failures.len() < 12 {
                for index in (0..lines.len()).rev() {
                    let line = lines.remove(index);
                    if differs(generation, &lines) != Some(true) {
                        lines.insert(index, line);
                    }
                }
                failures.push(lines);
            }
        }
        assert!(compared > 100, "only {compared} programs ran on {generation}");
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn host_simd_changes_no_sum_of_moderate_floats() {
    let mut random = Rng::with_seed(10);
    for round in 0..100 {
        let (generation, products, sums, last) = match round % 2 {
            0 => (Generation::Npu1, ["x0, x1, r29", "x1, x2, r28", "x0, x1, r29"], "bml", "bml1"),
            _ => (Generation::Npu2, ["ex0, ex1, r8", "y0, y1, r28", "x0, x1, r28"], "dm", "dm1"),
        };
        let mut source = format!("{SET_UP}\nvclr {sums}0\nvclr {last}\n");
        // Few values, so that sums cancel, and exponents far enough apart to be rounded away.
        let spread = 1 << random.u32(..6);
        for register in (0..4).flat_map(|x| [x; 16]) {
            let mut half = || match random.u32(..8) {
                0 => 0,
                kind => {
                    (kind & 1) << 15 | (127 - random.u32(..spread)) << 7 | (random.u32(..4) * 33)
                }
            };
            let word = half() << 16 | half();
            source += &format!("movxm r0, #{word}\nvpush.lo.32 x{register}, r0, x{register}\n");
        }
        for register in ["el0", "eh0", "el1", "eh1"].iter().filter(|_| round % 2 == 1) {
            let word = 0x7070_7070 + (random.u32(..) & 0x1f1f_1f1f);
            source += &format!("movxm r0, #{word}\nmov {register}, r0\n");
        }
        for _ in 0..4 {
            let name = random.choice(["vmac.f", "vmsc.f"]).unwrap();
            let factors = random.choice(products).unwrap();
            source += &format!("{name} {sums}0, {sums}0, {factors}\n");
            source += &format!("vsub.f {last}, {sums}0, {last}, r28\n");
        }
        let program = assemble_for(generation, &(source.clone() + "done"), []).unwrap();
        let results =
            Vec::from_iter(Level::all().map(|host| run(generation, &program, host).unwrap()));
        assert!(results.iter().all(|result| *result == results[0]), "{source}");
    }
}

#[test]
fn loops_and_pauses_change_no_result() {
    let mut random = Rng::with_seed(9);
    let host = Executor::shared().level();
    for generation in Generation::ALL {
        let mut compared = 0;
        for _ in 0..100 {
            // Without a schedule, each round leaves results in flight for the next.
            let count = random.usize(1..12);
            let lines =
                Vec::from_iter((0..count).map(|_| random_instruction(generation, &mut random)));
            let (last, others) = lines.split_last().unwrap();
            let (body, others) = (lines.join("\n"), others.join("\n"));
            let program = |body: String| {
                let source = format!("{SET_UP}\n.verbatim\n{body}\ndone");
                assemble_for(generation, &source, []).unwrap()
            };
            let set_up = |count| {
                format!(
                    "movxm ls, #first\nmovxm le, #last\nmovxm lc, #{count}\nfirst:\n{others}\nlast:\n{last}"
                )
            };
            let unrolled = program(format!("{}\n.rept 9\n{body}\n.endr", set_up(1)));
            let Ok(expected) = run(generation, &unrolled, host) else { continue };
            compared += 1;
            let looped = program(set_up(10));
            assert!(run(generation, &looped, host) == Ok(expected.clone()), "{body}");
            assert!(run_in_steps(generation, &looped, host, 3) == Ok(expected), "{body}");
        }
        assert!(compared > 30, "only {compared} programs ran on {generation}");
    }
}

#[test]
fn no_program_panics() {
    let mut random = Rng::with_seed(8);
    for generation in Generation::ALL {
        let set_up = assemble_for(generation, SET_UP, []).unwrap();
        let mut faults = 0;
        for _ in 0..2000 {
            let mut program = set_up.clone();
            while program.len() < set_up.len() + 100 {
                let bytes = random.u128(..).to_le_bytes();
                if let Some(bundle) = Bundle::decode(generation, &bytes) {
                    program.extend(&bytes[..bundle.bytes]);
                }
            }
            for host in Level::all() {
                faults += usize::from(run(generation, &program, host).is_err());
            }
        }
        assert!(faults > 0);
    }
}
