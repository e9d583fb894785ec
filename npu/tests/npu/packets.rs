//! Control packets, out-of-order channels and compression, set up as mlir-aie's tests of them are.

use xpu_npu::Tile;
use xpu_npu::emulator::Cause;
use xpu_npu::harness::{Options, Test, Tolerance, Verdict};
use xpu_npu::inspect::Inspection;

use crate::array::{CORE, MEMORY, PACKETS, RECEIVE, SEND, SHIM, Script, packet};
use crate::kernels::words;
use crate::support::{Bytes, passes, run, run_with, says, stopped};

impl Script {
    /// Sends every packet from a slave port to a master port, which may drop its header.
    fn forward(&mut self, tile: Tile, slave: u32, master: u32, drop_header: bool) -> &mut Self {
        let switch = if tile.row == 1 { 0xB_0000 } else { 0x3_F000 };
        let arbiter = master % 6;
        self.set(tile, switch + 4 * master, &[PACKETS | u32::from(drop_header) << 7 | 8 | arbiter]);
        self.set(tile, switch + 0x100 + 4 * slave, &[PACKETS]);
        self.set(tile, switch + 0x200 + 16 * slave, &[0x100 | arbiter])
    }
}

fn command(operation: u32, words: u32, address: u32) -> u32 {
    let word = 2 << 24 | operation << 22 | (words - 1) << 20 | address;
    word | (!word.count_ones() & 1) << 31
}

/// Sends each of `requests` as a packet to the core tile, whose core doubles four words once it
/// has lock 0, and receives `replies` words.
fn controlled(requests: &[&[u32]], replies: &[u32]) -> xpu_npu::Result<bool> {
    let mut setup = Script::new();
    setup.connect(SHIM, 5, 12).connect(MEMORY, 7, 11).forward(CORE, 5, 3, false);
    setup.forward(CORE, 3, 5, true).connect(MEMORY, 13, 7).connect(SHIM, 14, 4);
    setup.core(
        CORE,
        "movx r0, #-1 \n acq #48, r0 \n movxm p0, #0x70400 \n .rept 4 \n lda r1, [p0, #0]
         add r1, r1, r1 \n st r1, [p0], #4 \n .endr \n done",
    );
    let (mut stream, mut offset) = (Script::default(), 0);
    stream.transfer(RECEIVE[0], 15, (1, 0), replies.len() as u32, 0);
    for (id, request) in (0..).zip(requests) {
        stream.transfer(SEND[0], id, (0, offset), request.len() as u32, packet(1));
        offset += 4 * request.len() as u64;
        stream.wait_for_sender();
    }
    let test = Test::new().input(&requests.concat()).expect(replies, Tolerance::EXACT);
    let binary = setup.with(stream.wait(0));
    let flows = Inspection::new(Some(&binary.image), "", None)?.flows;
    assert_eq!(flows.len(), 2, "{flows:?}");
    let options = Options { max_bundles: 20_000, ..Options::default() };
    Ok(run_with(&test, &binary, options)?.passed())
}

#[test]
fn control_packets_write_memory_start_a_core_and_read_back() {
    let (write, read) = ([command(0, 4, 0x400), 1, 2, 3, 4], [command(1, 3, 0x404)]);
    let unlock = [command(0, 1, 0x1_F000), 1];
    assert!(controlled(&[&write, &read, &unlock, &read], &[2, 3, 4, 4, 6, 8]).unwrap());
    says(controlled(&[&write], &[0]), "from tile (0,2) control");
    says(controlled(&[&[read[0] ^ 1 << 31]], &[0]), "has even parity");
    says(controlled(&[&[command(2, 1, 0x400), 7]], &[0]), "neither a read nor a plain write");
}

#[test]
fn random_control_packets_never_panic_or_hang() {
    let random = &mut fastrand::Rng::with_seed(9);
    let mut outcomes = [0; 2];
    for _ in 0..300 {
        let requests = [(); 8].map(|()| {
            let table = [0, 0x1_D000, 0x1_DE00, 0x1_F000, 0x2_0000, 0x3_2000, 0x3_F000, 0xF_FF00];
            let (address, count) =
                (random.choice(table).unwrap() + 4 * random.u32(..64), random.u32(1..5));
            let data = (0..count).map(|_| random.u32(..) >> random.u32(..32));
            Vec::from_iter([command(0, count, address)].into_iter().chain(data))
        });
        let read = [command(1, 1, 0x400)];
        let requests = Vec::from_iter(requests.iter().map(Vec::as_slice).chain([&read[..]]));
        outcomes[usize::from(controlled(&requests, &[0]).is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}

/// The memory tile receives three packets of 40 words, each with the descriptor that it names, and
/// then sends back all that they hold.
pub fn merged(descriptors: [u32; 3], keep_header: bool) -> xpu_npu::Binary {
    let mut setup = Script::new();
    setup.connect(SHIM, 5, 12).forward(MEMORY, 7, 0, !keep_header);
    setup.connect(MEMORY, 0, 7).connect(SHIM, 14, 4);
    for (slot, id) in (0..).zip([9, 2, 20]) {
        let release = 0x8100_0000 | 64 << 16;
        setup.set(MEMORY, 0xA_0000 + 32 * id, &[40, 0x2_0000 + 40 * slot, 0, 0, 0, 0, 0, release]);
    }
    setup.set(MEMORY, 0xA_0020, &[120, 0x2_0000, 0, 0, 0, 0, 0, 0x8000_FD00 | 64]);
    setup.set(MEMORY, 0xA_0600, &[1 << 3, 2 << 16]).set(MEMORY, 0xA_0634, &[1]);
    let mut stream = Script::default();
    for (id, descriptor) in (0..).zip(descriptors).filter(|&(_, descriptor)| descriptor > 0) {
        stream.transfer(SEND[0], id, (0, 160 * u64::from(id)), 40, packet(1) | descriptor << 24);
    }
    setup.with(stream.transfer(RECEIVE[0], 8, (1, 0), 120, 0).wait(0))
}

#[test]
fn packets_choose_their_descriptors_on_an_out_of_order_channel() {
    let values = words(120);
    let rotated = [&values[40..], &values[..40]].concat();
    let test = Test::new().input(&values).expect(&rotated, Tolerance::EXACT);
    passes(&test, &merged([20, 9, 2], true), 1);
    says(run(&test, &merged([20, 9, 0], true)), "S2MM 0 waits for a packet from shim (0,0) MM2S 0");
    says(run(&test, &merged([20, 9, 2], false)), "do the switches keep the header?");
}

/// A core tile passes on four buffers of `length` words, compressing (1) or expanding (0) all but
/// the first; the host sends and receives these many words.
pub fn packing(sends: u32, length: u32, [sent, received]: [u32; 2]) -> xpu_npu::Binary {
    let mut setup = Script::new();
    setup.connect(SHIM, 5, 12).connect(MEMORY, 7, 11).connect(CORE, 5, 1);
    setup.connect(CORE, 1, 5).connect(MEMORY, 13, 7).connect(SHIM, 14, 4);
    for id in 0..8 {
        let (side, buffer) = (id / 4, id % 4);
        let compressed = u32::from(side == sends && buffer > 0) << 31;
        let next = if buffer < 3 { (id + 1) << 27 | 1 << 26 } else { 0 };
        let lock = if side == 0 { 1 << 18 } else { 1 << 12 | 127 << 5 };
        let place = (1024 * buffer) << 14 | length;
        setup.set(CORE, 0x1_D000 + 32 * id, &[place, compressed, 0, 0, 0, next | 1 << 25 | lock]);
    }
    setup.set(CORE, 0x1_DE00, &[1 << 4, 0]).set(CORE, 0x1_DE10, &[1 << 4, 4]);
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (0, 0), sent, 0).transfer(RECEIVE[0], 1, (1, 0), received, 0);
    setup.with(stream.wait(0))
}

/// The hashes are those that mlir-aie's `dma_compression` example has from a Phoenix NPU.
#[test]
fn compression_and_expansion_give_the_bytes_that_silicon_does() {
    let ramp: Vec<u32> = (0..4096).collect();
    for (sends, words, hash) in [
        (1, [4096, 2944], "f30dcae2d175d710e81d8410be5cc980bf06e364de359b6bc6f87194012ebc7d"),
        (0, [2118, 4096], "865270a4c87149f42933e7f5aa037891e392812b4338829b3419f320660ea089"),
    ] {
        let test = Test::new()
            .input(&ramp[..words[0] as usize])
            .output::<u32>(words[1] as usize)
            .check(move |buffers| {
                let digest = hmac_sha256::Hash::hash(&u32::to_bytes(&buffers.get::<u32>(1)));
                let digest = digest.map(|byte| format!("{byte:02x}")).concat();
                let mut verdict = Verdict::default();
                verdict.record(digest == hash, || digest.clone());
                verdict
            });
        passes(&test, &packing(sends, 1024, words), 1);
    }
    let test = Test::new().input(&ramp[..48]).output::<u32>(64);
    assert_eq!(stopped(run(&test, &packing(1, 12, [48, 48]))).cause, Cause::NotEmulated);
}
