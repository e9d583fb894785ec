//! What the builder never sets up, programmed register by register: packets, core streams, the
//! cascade, neighbouring memory tiles, polls and trace units. Offsets are from AMD's register list.

use xpu_npu::format::{Image, Instructions, Operation};
use xpu_npu::hardware::{Channel, Direction};
use xpu_npu::harness::{Options, Test, Tolerance};
use xpu_npu::{Binary, Tile, aie2};

use crate::kernels::{add_one, sums, words};
use crate::support::{Bytes, passes, run, run_with, says, stopped};

pub const SHIM: Tile = Tile::shim(0);
pub const MEMORY: Tile = Tile::memory(0);
pub const CORE: Tile = Tile::core(0, 0);
const ENABLE: u32 = 1 << 31;
pub const PACKETS: u32 = 3 << 30;

#[derive(Clone, Default)]
pub struct Script(pub Vec<Operation>);

impl Script {
    pub fn set(&mut self, tile: Tile, offset: u32, words: &[u32]) -> &mut Self {
        self.0.push(Operation::BlockWrite { address: tile.address(offset), words: words.to_vec() });
        self
    }

    /// Connects a slave port to a master port, both by number.
    pub fn connect(&mut self, tile: Tile, slave: u32, master: u32) -> &mut Self {
        let switch = if tile.row == 1 { 0xB_0000 } else { 0x3_F000 };
        self.set(tile, switch + 4 * master, &[ENABLE | slave]).set(
            tile,
            switch + 0x100 + 4 * slave,
            &[ENABLE],
        )
    }

    /// Runs shim descriptor `id` on a channel; `header` is its packet word.
    pub fn transfer(
        &mut self,
        queue: u32,
        id: u32,
        (buffer, offset): (u32, u64),
        words: u32,
        header: u32,
    ) -> &mut Self {
        let descriptor = 0x1_D000 + 32 * id;
        self.set(SHIM, descriptor, &[words, 0, header, 0, 0, 0, 0, 1 << 25]);
        self.0.push(Operation::Patch { address: SHIM.address(descriptor + 4), buffer, offset });
        self.set(SHIM, queue, &[1 << 31 | id])
    }

    pub fn wait(&mut self, index: u8) -> &mut Self {
        let channel = Channel { tile: SHIM, direction: Direction::ToMemory, index };
        self.0.push(Operation::Wait { channel, columns: 1, rows: 1 });
        self
    }

    /// Waits for the shim's first output channel.
    pub fn wait_for_sender(&mut self) -> &mut Self {
        let channel = Channel { tile: SHIM, direction: Direction::ToStream, index: 0 };
        self.0.push(Operation::Wait { channel, columns: 1, rows: 1 });
        self
    }

    pub fn core(&mut self, tile: Tile, source: &str) -> &mut Self {
        let mut program = aie2::assemble(source).unwrap();
        program.resize(program.len().next_multiple_of(4), 0);
        self.set(tile, 0x2_0000, &Vec::from_iter(u32::from_bytes(&program))).set(
            tile,
            0x3_2000,
            &[1],
        )
    }

    /// A shim whose four channels are switched to their ports.
    pub fn new() -> Self {
        Self::default().set(SHIM, 0x1_F000, &[1 << 10 | 1 << 14, 1 << 4 | 1 << 6]).clone()
    }

    pub fn with(&self, stream: &Self) -> Binary {
        Binary {
            image: Image::from_operations(xpu_npu::Generation::Npu1, &self.0, 2).unwrap(),
            instructions: Instructions::from_operations(xpu_npu::Generation::Npu1, &stream.0, 2)
                .unwrap(),
        }
    }
}

pub const SEND: [u32; 2] = [0x1_D214, 0x1_D21C];
pub const RECEIVE: [u32; 2] = [0x1_D204, 0x1_D20C];

pub fn packet(id: u32) -> u32 {
    1 << 30 | id << 19
}

/// Both of the shim's outputs feed its switch, which sends packet 1 to its first input without the
/// header, and packets 2 and 3 to its second with the header.
fn packet_switch() -> Script {
    let mut setup = Script::new();
    for slave in [5, 9] {
        setup.set(SHIM, 0x3_F100 + 4 * slave, &[PACKETS]);
        setup.set(
            SHIM,
            0x3_F200 + 16 * slave,
            &[1 << 24 | 31 << 16 | 0x100, 2 << 24 | 30 << 16 | 0x111],
        );
    }
    setup.set(SHIM, 0x3_F010, &[PACKETS | 1 << 7 | 1 << 3, PACKETS | 2 << 3 | 1]);
    setup
}

#[test]
fn packets_go_by_their_ids_and_do_not_mix() {
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (0, 0), 500, packet(1)).transfer(
        SEND[1],
        1,
        (0, 2000),
        500,
        packet(1),
    );
    stream.transfer(SEND[0], 2, (0, 0), 2, packet(2)).transfer(SEND[0], 3, (0, 8), 1, packet(3));
    for (id, offset) in [(4, 0), (5, 1000), (6, 2000), (7, 3000)] {
        stream.transfer(RECEIVE[0], id, (1, offset), 250, 0);
    }
    stream.transfer(RECEIVE[1], 8, (2, 0), 5, 0).wait(1).wait(0).wait(0).wait(0).wait(0);
    let values = words(1000);
    let with_headers = [2, values[0], values[1], 1 << 31 | 3, values[2]];
    let test = Test::new()
        .input(&values)
        .expect(&values, Tolerance::EXACT)
        .expect(&with_headers, Tolerance::EXACT);
    passes(&test, &packet_switch().with(&stream), 2);
}

#[test]
fn a_packet_without_a_rule_is_named_in_the_deadlock() {
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (0, 0), 8, packet(9)).transfer(RECEIVE[0], 1, (1, 0), 8, 0).wait(0);
    let text = stopped(run(&sums(8, |_| 0), &packet_switch().with(&stream))).to_string();
    assert!(text.contains("to shim (0,0) port South 3, which leads nowhere"), "{text}");
}

fn in_and_out(words: u32) -> Script {
    Script::default()
        .transfer(SEND[0], 0, (0, 0), words, 0)
        .transfer(RECEIVE[0], 1, (1, 0), words, 0)
        .wait(0)
        .clone()
}

/// Routes from the shim to `upper`'s stream port, and from the lowest core's back.
fn core_streams(upper: Tile) -> Script {
    let mut setup = Script::new();
    setup.connect(SHIM, 5, 12).connect(MEMORY, 7, 11);
    if upper != CORE {
        setup.connect(CORE, 5, 13);
    }
    setup
        .connect(upper, 5, 0)
        .connect(CORE, 0, 5)
        .connect(MEMORY, 13, 7)
        .connect(SHIM, 14, 4)
        .clone()
}

#[test]
fn a_core_reads_and_writes_streams() {
    let source = "again: mov r0, SS \n add r0, r0, #7 \n mov ms, r0 \n j #again";
    passes(&sums(1000, |_| 7), &core_streams(CORE).core(CORE, source).with(&in_and_out(1000)), 2);
}

#[test]
fn the_cascade_runs_from_north_to_south() {
    let upper = Tile::core(0, 1);
    let mut setup = core_streams(upper);
    let enable = "mov crMCDEn, #1 \n mov crSCDEn, #1 \n mova r16, #3 \n again:";
    setup.core(
        upper,
        &format!("{enable} mov r0, SS \n vbcst.32 x0, r0 \n vmov MCD, x0 \n j #again"),
    );
    setup.core(
        CORE,
        &format!("{enable} vmov x1, SCD \n vextract.s32 r0, x1, r16 \n mov ms, r0 \n j #again"),
    );
    passes(&sums(100, |_| 0), &setup.with(&in_and_out(100)), 2);
    let switch_late = "movxm r0, #100000 \n idle: add r0, r0, #-1 \n jnz r0, #idle
        movxm p0, #0xb6060 \n st.tm r0, [p0]";
    let receive = "vmov x1, SCD \n vextract.s32 r0, x1, r16 \n mov ms, r0 \n j #again";
    let mut late = core_streams(upper);
    late.core(
        upper,
        &format!("{enable} mov r0, SS \n vbcst.32 x0, r0 \n vmov MCD, x0 \n j #again"),
    );
    late.set(CORE, 0x3_6060, &[1]).core(CORE, &format!("{switch_late} \n {enable} {receive}"));
    passes(&sums(100, |_| 0), &late.with(&in_and_out(100)), 1);
    setup.set(upper, 0x3_6060, &[2]);
    says(
        run(&sums(100, |_| 0), &setup.with(&in_and_out(100))),
        "a cascade that no core is switched to",
    );
}

/// A memory tile buffers 64 words at `address`, under the locks from `lock` on.
pub fn buffered(address: u32, lock: u32) -> Script {
    let mut setup = Script::new();
    setup.connect(SHIM, 5, 12).connect(MEMORY, 7, 0).connect(MEMORY, 0, 7).connect(SHIM, 14, 4);
    for (id, queue) in [(0, 0xA_0604), (1, 0xA_0634)] {
        let locks = 0x8100_FF00 | (lock + 1 - id) << 16 | (lock + id);
        setup.set(
            MEMORY,
            0xA_0000 + 32 * id,
            &[64, id << 20 | 1 << 19 | (address / 4), 0, 0, 0, 0, 0, locks],
        );
        setup.set(MEMORY, queue, &[id]);
    }
    setup
}

#[test]
fn a_memory_tile_borrows_its_eastern_neighbour_and_has_no_western_one() {
    let mut setup = buffered(0x10_0000, 128);
    setup.set(Tile::memory(1), 0xC_0000, &[1]);
    let mut stream = in_and_out(128);
    stream.0.push(Operation::Poll {
        address: Tile::memory(1).address(4),
        mask: !0,
        value: words(128)[65],
    });
    passes(&sums(128, |_| 0), &setup.with(&stream), 2);
    says(run(&sums(128, |_| 0), &buffered(0, 64).with(&stream)), "its own starts at 0x80000");
    says(run(&sums(128, |_| 0), &buffered(0x8_0000, 0).with(&stream)), "its own are 64 to 127");
    says(run(&sums(128, |_| 0), &buffered(0x8_0000, 64).with(&stream)), "waits in a circle with");
}

#[test]
fn a_buffer_may_run_on_into_the_memory_tile_to_the_east() {
    let mut setup = buffered(0x10_0000 - 40, 64);
    setup.set(MEMORY, 0xC_0000, &[1]);
    let mut stream = in_and_out(64);
    let address = Tile::memory(1).address(0);
    stream.0.push(Operation::Poll { address, mask: !0, value: words(64)[10] });
    passes(&sums(64, |_| 0), &setup.with(&stream), 2);
}

#[test]
fn a_stream_may_wait_for_any_tokens() {
    let waiting_for = |tokens| {
        let mut stream = in_and_out(64);
        stream.0.pop();
        stream.0.push(Operation::WaitForAny { tokens, columns: 1 });
        buffered(0x8_0000, 64).set(MEMORY, 0xC_0000, &[1]).with(&stream)
    };
    passes(&sums(64, |_| 0), &waiting_for(2), 2);
    says(run(&sums(64, |_| 0), &waiting_for(3)), "waits for a token from any channel");
}

#[test]
fn a_stream_that_does_not_wait_for_its_output_is_warned_of() {
    let mut stream = in_and_out(64);
    stream.0.pop();
    let binary = buffered(0x8_0000, 64).set(MEMORY, 0xC_0000, &[1]).with(&stream);
    let warnings = run(&sums(64, |_| 0), &binary).unwrap().warnings;
    assert!(warnings[0].contains("ends without waiting for shim (0,0) S2MM 0"), "{warnings:?}");
}

/// `add_one`, whose core also traces events 0 and 1 and its lock stalls to `offset` of its output.
pub fn traced(offset: u64) -> Binary {
    let plain = add_one();
    let mut setup = Script(plain.image.configuration("").unwrap().to_vec());
    setup.set(SHIM, 0x1_F004, &[1 << 4 | 1 << 6]);
    setup.connect(CORE, 23, 8).connect(MEMORY, 16, 10).connect(SHIM, 17, 5);
    let mut stream = Script::default();
    stream.set(CORE, 0x3_40D0, &[1 << 16, 1]).set(CORE, 0x3_40E0, &[33 | 34 << 8 | 26 << 16]);
    stream
        .transfer(RECEIVE[1], 15, (1, offset), 512, 0)
        .0
        .extend_from_slice(plain.instructions.operations());
    setup.with(&stream)
}

#[test]
fn a_trace_follows_the_output_and_names_its_events() {
    let (binary, options) = (traced(1024), Options { trace_bytes: 2048, ..Options::default() });
    let outcome = run_with(&sums(256, |_| 1), &binary, options.clone()).unwrap();
    assert!(outcome.passed() && outcome.warnings.is_empty(), "{outcome:?}");
    let totals = outcome.trace.unwrap().timeline(Some(&binary)).totals();
    let totals: Vec<_> = totals.iter().map(|it| (it.name.as_str(), it.count, it.cycles)).collect();
    let stalls = outcome.statistics.unwrap().cores[0].lock_stalls;
    assert_eq!(
        totals,
        [
            ("INSTR_EVENT_0", 4, 4),
            ("INSTR_EVENT_1", 4, 4),
            ("LOCK_STALL", stalls.count, stalls.cycles)
        ]
    );

    says(
        run_with(&sums(256, |_| 1), &traced(1000), options.clone()),
        "overlaps the 1024 bytes of data",
    );
    says(run_with(&sums(256, |_| 1), &add_one(), options), "the design sends none");
}

/// A split as older compilers make it: the two parts take one lock in turn. The second part's
/// host transfer has `second` words.
fn split_on_one_lock(second: u32) -> Binary {
    let mut setup = Script::new();
    setup.connect(SHIM, 5, 12).connect(MEMORY, 7, 0).set(MEMORY, 0xC_0000, &[4]);
    setup.connect(MEMORY, 0, 7).connect(SHIM, 14, 4).connect(MEMORY, 1, 8).connect(SHIM, 15, 5);
    let channels = [
        (0xA_0604, 0, 0, 200, 0x8241_FE40),
        (0xA_0634, 2, 0, 100, 0x8140_FF41),
        (0xA_063C, 24, 100, 100, 0x8140_FF41),
    ];
    for (queue, first, offset, length, locks) in channels {
        for buffer in 0..2 {
            let place = (first + 1 - buffer) << 20 | 1 << 19 | (0x2_0000 + 200 * buffer + offset);
            setup.set(
                MEMORY,
                0xA_0000 + 32 * (first + buffer),
                &[length, place, 0, 0, 0, 0, 0, locks],
            );
        }
        setup.set(MEMORY, queue, &[first]);
    }
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (0, 0), 1600, 0).transfer(RECEIVE[0], 1, (1, 0), 800, 0);
    setup.with(stream.transfer(RECEIVE[1], 2, (2, 0), second, 0).wait(0).wait(1))
}

#[test]
fn channels_that_share_a_lock_take_turns_unless_one_is_stuck() {
    let values = words(1600);
    let part =
        |first| values.chunks(100).skip(first).step_by(2).flatten().copied().collect::<Vec<_>>();
    let test = Test::new()
        .input(&values)
        .expect(&part(0), Tolerance::EXACT)
        .expect(&part(1), Tolerance::EXACT);
    passes(&test, &split_on_one_lock(800), 2);
    let partial = Options { partial_buffers: true, ..Options::default() };
    let warnings = run_with(&test, &split_on_one_lock(100), partial).unwrap().warnings;
    assert!(warnings[0].contains("MM2S 0 gets ahead of memory tile (0,1) MM2S 1"), "{warnings:?}");
}
