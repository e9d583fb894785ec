//! The emulators through `load`, `kernel` and `launch`, and the safe call on top.

use xpu_core::backend::{DeviceBackend, Memory, ProgramBackend, QueueBackend};
use xpu_core::host::HostDevice;
use xpu_core::{Arg, Backend, Device, DeviceInfo, DeviceKind, Grid, Source};
use xpu_npu::emulator::Cause;
use xpu_npu::{Error, Generation, Operand, emulator_device};

use crate::kernels::{add_one, one_core, sums, words};
use crate::support::says;

fn plus(values: &[u32], amount: u32) -> Vec<u32> {
    values.iter().map(|value| value.wrapping_add(amount)).collect()
}

#[test]
fn a_safe_call_runs_on_views_and_in_a_sequence_of_calls() {
    let device = emulator_device().unwrap();
    let (design, queue) = (add_one().load(&device).unwrap(), device.queue());
    let x = device.upload(&words(512)).unwrap();
    let mut y = device.zeros::<u32>(258).unwrap();
    let mut z = device.zeros::<u32>(256).unwrap();
    let halves =
        [Operand::read(x.slice(256..).unwrap()), Operand::write(y.slice_mut(1..257).unwrap())];
    design.run(&queue, halves).unwrap();
    design.run(&queue, [Operand::read(y.slice(1..257).unwrap()), Operand::write(&mut z)]).unwrap();
    assert_eq!(z.to_vec().unwrap(), plus(&words(512)[256..], 2));
    let y = y.to_vec().unwrap();
    assert_eq!([y[0], y[257]], [0, 0]);

    says(design.run(&queue, [Operand::read(&x)]), "needs 2 buffers, but got 1");
    says(design.run(&queue, [Operand::read(&x).partial(), Operand::read(&z)]), "`Operand::write`");
    let short = Operand::write(z.slice_mut(1..).unwrap());
    says(design.run(&queue, [Operand::read(&x).partial(), short]), "buffer 1 has 1020 bytes");
    says(design.run(&queue, [Operand::read(&x), Operand::write(&mut z)]), "uses only 1024 of them");
    design.run(&queue, [Operand::read(&x).partial(), Operand::write(&mut z)]).unwrap();
    assert_eq!(z.to_vec().unwrap(), plus(&words(256), 1));
    says(design.run(&queue, [Operand::read(&y), Operand::write(&mut z)]), "not host slices");
}

#[test]
fn a_raw_launch_is_held_to_its_signature_and_its_views() {
    let (device, binary) = (emulator_device().unwrap(), add_one());
    let kernel = device.load(binary.image.bytes()).unwrap().kernel("MLIR_AIE").unwrap();
    let stream = device.upload(binary.instructions.words()).unwrap();
    let length = stream.len() as u32;
    let launch = |opcode: Arg<'_>, [from, to]: [Arg<'_>; 2]| {
        let arguments = [opcode, Arg::read(&stream), Arg::value(&length), from, to];
        // SAFETY: the emulator checks every access.
        unsafe { device.queue().launch(&kernel, Grid::linear(1, 1), &arguments) }
            .map_err(Error::from)
    };
    let three = Arg::value(&3u64);
    let mut x = device.upload(&words(256)).unwrap();
    let mut y = device.zeros::<u32>(256).unwrap();
    says(launch(Arg::value(&3u32), [Arg::read(&x), Arg::read(&y)]), "a value of 8 bytes");
    says(launch(three, [Arg::read(&x), Arg::read(&y)]), "only to read");
    let short = launch(three, [Arg::read(&x), Arg::write(y.slice_mut(..200).unwrap())]);
    assert!(matches!(short, Err(Error::Stopped(stop)) if stop.cause == Cause::HostAccess));
    assert_eq!(y.to_vec().unwrap()[200..], [0; 56]);

    // After the stop the array starts afresh, here on one buffer as input and output.
    launch(three, [Arg::write(&mut x); 2]).unwrap();
    assert_eq!(x.to_vec().unwrap(), plus(&words(256), 1));
}

#[test]
fn each_loaded_design_keeps_its_own_state() {
    let device = emulator_device().unwrap();
    let counting = one_core(|source| source.replace("event #1", "add r2, r2, #1"));
    let designs = [(); 2].map(|()| counting.load(&device).unwrap());
    let x = device.zeros::<u32>(256).unwrap();
    let mut y = device.zeros::<u32>(256).unwrap();
    let firsts = [0, 0, 1, 0].map(|which| {
        designs[which].run(&device.queue(), [Operand::read(&x), Operand::write(&mut y)]).unwrap();
        y.to_vec().unwrap()[0]
    });
    assert_eq!(firsts, [1, 5, 1, 9]);
}

/// An NPU to which nothing may be sent.
struct Untouchable(HostDevice);

// SAFETY: its memory and queues are the host device's.
unsafe impl DeviceBackend for Untouchable {
    fn allocate(&self, bytes: usize) -> xpu_core::Result<Box<dyn Memory>> {
        self.0.allocate(bytes)
    }

    fn create_queue(&self) -> xpu_core::Result<Box<dyn QueueBackend>> {
        self.0.create_queue()
    }

    fn compile(&self, source: &Source) -> xpu_core::Result<Box<dyn ProgramBackend>> {
        self.0.compile(source)
    }

    fn load(&self, _: &[u8]) -> xpu_core::Result<Box<dyn ProgramBackend>> {
        panic!("the design reached the device");
    }
}

#[test]
fn code_reaches_no_npu_of_another_or_an_unknown_generation() {
    let run_on = |generation: Option<Generation>| {
        let mut info = DeviceInfo::in_host_memory(Backend::Xrt, "NPU");
        info.kind = DeviceKind::Npu;
        generation.inspect(|generation| generation.describe(&mut info.capabilities));
        let device = Device::new(info, Untouchable(HostDevice::without_kernels(Backend::Xrt)));
        sums(256, |_| 1).run(&device.unwrap(), &add_one(), &Default::default())
    };
    says(run_on(Some(Generation::Npu2)), "is for npu1 (Phoenix, AIE2), and the device is npu2");
    says(run_on(None), "does not know its generation");
}
