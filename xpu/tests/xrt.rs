//! The XRT backend against XRT's own libraries. Its no-op shim takes every call and computes nothing.

use xpu::backends::xrt::{Registers, kernel_names};
use xpu::npu::builder::{Access, Design, Fifo};
use xpu::npu::harness::{Options, Test, Tolerance};
use xpu::npu::{Binary, Tile};
use xpu::{Arg, Device, Grid, Rect};

const BYTES: usize = 4096;

fn copying() -> Binary {
    let mut design = Design::new();
    let (from, to) = (design.host_buffer(BYTES), design.host_buffer(BYTES));
    let up = design.fifo(Fifo::new("up", 256, Tile::shim(0), [Tile::memory(0)]));
    let down = design.fifo(Fifo::new("down", 256, Tile::memory(0), [Tile::shim(0)]));
    design.forward(up, down);
    design.send(up, from, Access::bytes(BYTES));
    design.receive(down, to, Access::bytes(BYTES));
    design.build().unwrap()
}

#[track_caller]
fn says<T>(result: xpu::Result<T>, text: &str) {
    let message = result.err().expect("it succeeded").to_string();
    assert!(message.contains(text), "{message}");
}

#[test]
fn xrt_parses_our_xclbin_and_its_exceptions_become_errors() {
    let mut bytes = copying().image.bytes().to_vec();
    assert_eq!(kernel_names(&bytes).unwrap(), ["MLIR_AIE"]);
    says(kernel_names(&bytes[..bytes.len() - 1]), "cut short");
    let tag = bytes.windows(9).position(|it| it == b"<project>").unwrap();
    bytes[tag + 1] = b'<';
    says(kernel_names(&bytes), "not a valid xclbin");
}

/// One test, because a card holds one xclbin at a time.
#[test]
fn the_no_op_shim_takes_a_whole_run() {
    if std::env::var("XCL_EMULATION_MODE").as_deref() != Ok("noop") {
        return xpu_core::testing::skip("xrt-noop", "XCL_EMULATION_MODE is not `noop`");
    }
    let (device, binary) = (xpu::open("xrt:0").unwrap(), copying());
    let values: Vec<u32> = (1..=1024).collect();
    let test = Test::new().input(&values).expect(&values, Tolerance::EXACT);
    let outcome =
        test.run(&device, &binary, &Options { iterations: 2, ..Options::default() }).unwrap();
    assert_eq!(outcome.buffers.get::<u32>(0), values);
    assert_eq!((outcome.verdict.errors, outcome.passed()), (2048, false));
    buffers_keep_their_content_between_banks(&device, &binary);
}

fn buffers_keep_their_content_between_banks(device: &Device, binary: &Binary) {
    let program = device.load(binary.image.bytes()).unwrap();
    says(program.kernel("MLIR"), "it has [\"MLIR_AIE\"]");
    says(Registers::open(&program, "absent"), "xrt::ip");
    let (kernel, queue) = (program.kernel("MLIR_AIE").unwrap(), device.queue());
    // SAFETY: the shim runs nothing.
    let launch = |args: &[Arg]| unsafe { queue.launch(&kernel, Grid::linear(1, 1), args) };
    let (mut a, b) = (device.upload(&[1, 2, 3, 4u32]).unwrap(), device.zeros::<u32>(4).unwrap());
    for (instructions, data) in [(&a, &b), (&b, &a)] {
        launch(&[Arg::value(&3u64), Arg::read(instructions), Arg::value(&4u32), Arg::read(data)])
            .unwrap();
    }
    says(launch(&[Arg::value(&3u32)]), "`opcode` of `MLIR_AIE` is a value of 8 bytes");
    says(launch(&[Arg::value(&3u64), Arg::value(&0u64)]), "`instr` of `MLIR_AIE` is a buffer");
    says(
        launch(&[Arg::value(&3u64), Arg::read(&a), Arg::value(&4u32), Arg::read(&a)]),
        "another bank",
    );
    queue.fill(a.slice_mut(1..2).unwrap(), 9).unwrap();
    let mut c = device.zeros::<u32>(4).unwrap();
    queue.copy_rect(&a, &mut c, Rect::rows(1, 2, 2, 3)).unwrap();
    assert_eq!([a.to_vec().unwrap(), c.to_vec().unwrap()], [[1, 9, 3, 4], [1, 0, 0, 3]]);
}
