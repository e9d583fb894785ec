//! The XRT backend against XRT's own libraries. Its no-op shim takes every call and computes nothing.
//! Under `xpu npu exec`, it and the backend `xdna` run designs on the model of the NPU's driver.

use xpu::backends::xrt::{Registers, kernel_names};
use xpu::npu::builder::{Access, Design, Fifo};
use xpu::npu::harness::{Options, Test, Tolerance};
use xpu::npu::{Binary, Generation, Operand, Tile};
use xpu::{Arg, Device, Grid, Rect};

const BYTES: usize = 4096;

fn copying() -> Binary {
    copy_of(BYTES, Generation::Npu1)
}

fn copy_of(bytes: usize, generation: Generation) -> Binary {
    let mut design = Design::new();
    design.target(generation);
    let (from, to) = (design.host_buffer(bytes), design.host_buffer(bytes));
    let up = design.fifo(Fifo::new("up", 256, Tile::shim(0), [Tile::memory(0)]));
    let down = design.fifo(Fifo::new("down", 256, Tile::memory(0), [Tile::shim(0)]));
    design.forward(up, down);
    design.send(up, from, Access::bytes(bytes));
    design.receive(down, to, Access::bytes(bytes));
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

fn npu() -> Option<(Device, Generation)> {
    let device = xpu::default_npu().unwrap();
    if device.info().kind != xpu::DeviceKind::Npu {
        xpu_core::testing::skip("npu-driver", "there is no NPU; run under `xpu npu exec`");
        return None;
    }
    Generation::of(device.info()).map(|generation| (device, generation))
}

#[test]
fn designs_run_through_a_driver() {
    let Some((device, generation)) = npu() else { return };
    let relu = xpu::npu::designs::find("relu").unwrap();
    let binary = relu.design_for(generation, &[]).unwrap().build().unwrap();
    let test = relu.test(&[], 1).unwrap();
    let twice = Options { iterations: 2, ..Options::default() };
    assert!(test.run(&device, &binary, &twice).unwrap().passed());

    let binary = copy_of(BYTES, generation);
    let (design, queue) = (binary.load(&device).unwrap(), device.queue());
    let x = device.upload(&Vec::from_iter(0..2048u32)).unwrap();
    let mut y = device.zeros::<u32>(1026).unwrap();
    let upper_half = Operand::read(x.slice(1024..).unwrap());
    design.run(&queue, [upper_half, Operand::write(y.slice_mut(1..1025).unwrap())]).unwrap();
    let expected = Vec::from_iter([0].into_iter().chain(1024..2048).chain([0]));
    assert_eq!(y.to_vec().unwrap(), expected);

    let other = Generation::ALL.into_iter().find(|&other| other != generation).unwrap();
    let foreign = device.upload(copy_of(BYTES, other).instructions.words()).unwrap();
    let arguments = [
        Arg::value(&3u64),
        Arg::read(&foreign),
        Arg::value(&0u32),
        Arg::read(&x),
        Arg::write(&mut y),
    ];
    // SAFETY: the design copies 4,096 bytes, which both buffers have.
    let launched = unsafe { queue.launch(design.kernel(), Grid::linear(1, 1), &arguments) };
    says(launched, &other.to_string());
}

#[test]
fn an_expired_wait_is_a_timeout() {
    if std::env::var_os("XPU_XRT_TIMEOUT").is_none() {
        return xpu_core::testing::skip("npu-driver", "XPU_XRT_TIMEOUT is not set");
    }
    let Some((device, generation)) = npu() else { return };
    let words = 1 << 22;
    let test = Test::new().input(&vec![1u32; words]).output::<u32>(words);
    let outcome = test.run(&device, &copy_of(4 * words, generation), &Options::default());
    says(outcome.map_err(Into::into), "it timed out");
}
