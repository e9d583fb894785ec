//! What each call costs the host, on the CPU device and on every GPU stack that has a device.

#![allow(missing_docs, reason = "criterion's macro declares a public function")]

use criterion::{Criterion, criterion_group, criterion_main};
use xpu_backends::{cpu, cuda, hip, opencl};
use xpu_core::kernel::Item;
use xpu_core::{Device, Registry, Result, kernel};

#[kernel]
fn increment(_item: Item, counter: &mut u32) {
    *counter += 1;
}

fn measure(criterion: &mut Criterion, device: &Device) -> Result<()> {
    let (queue, mut counters, mut values) = (device.queue(), device.zeros::<u32>(16)?, [0; 16]);
    let sequence = queue.record_sequence(|queue| {
        (0..100).try_for_each(|_| increment::launch(queue, 16, &mut counters))
    })?;
    let mut group = criterion.benchmark_group(device.selector().to_string());
    let mut call = |name: &str, call: &mut dyn FnMut() -> Result<()>| {
        group.bench_function(name, |bencher| bencher.iter(|| call().expect("the call failed")));
        queue.finish()
    };
    call("launch", &mut || increment::launch(&queue, 16, &mut counters))?;
    call("replay of 100", &mut || sequence.replay(&mut counters))?;
    call("allocate and drop", &mut || device.zeros::<u32>(1 << 16).map(drop))?;
    call("upload", &mut || queue.copy(&values, &mut counters))?;
    call("download", &mut || queue.copy(&counters, &mut values))?;
    call("event", &mut || queue.record()?.wait())?;
    call("finish", &mut || queue.finish())
}

fn host_overhead(criterion: &mut Criterion) {
    let registry = Registry::new(vec![
        Box::new(cpu::CpuProvider),
        Box::new(cuda::CudaProvider),
        Box::new(hip::HipProvider),
        Box::new(opencl::OpenClProvider),
    ]);
    for info in registry.inventory().devices.iter().filter(|info| info.capabilities.kernels) {
        let measured =
            registry.open(&info.selector.to_string()).and_then(|it| measure(criterion, &it));
        measured.expect("the device failed");
    }
}

criterion_group!(benches, host_overhead);
criterion_main!(benches);
