//! What a driver's answers do not tell, and a small trial does.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use xpu_core::backend::{Place, QueueBackend};
use xpu_core::{Device, Language, Result, Source};

use super::device::Context;
use super::memory::DeviceMemory;
use super::queue::CommandQueue;

/// The outcomes of the trials that wait for their first use.
#[derive(Default)]
pub(super) struct Trust {
    clock: OnceLock<bool>,
    /// Set once a queue's timestamps have been seen to be impossible.
    pub(super) clock_failed: OnceLock<()>,
    fill: OnceLock<bool>,
}

/// It holds 64 values for each item across a barrier, which is what large kernels do.
const DEMANDING: &str = "
    __kernel void demanding(__global float4* data, uint rounds) {
        __local float4 shared[64];
        float4 held[16];
        size_t item = get_local_id(0);
        #pragma unroll
        for (int i = 0; i < 16; i++) held[i] = data[item * 16 + i];
        for (uint round = 0; round < rounds; round++) {
            if (item < 64) shared[item] = held[0];
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (int i = 0; i < 16; i++) held[i] = held[i] * shared[i] + held[15 - i];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        #pragma unroll
        for (int i = 0; i < 16; i++) data[item * 16 + i] = held[i];
    }";

/// The most items in a group of a kernel that needs many registers. OpenCL's own limit for a device
/// holds only for the simplest kernels.
pub(super) fn group_size(device: &Device) -> Result<u32> {
    let program = device.compile(&Source::new("demanding", Language::OpenCl, DEMANDING))?;
    Ok(program.kernel("demanding")?.max_group_size())
}

/// Whether the timestamps of markers keep the host's time.
pub(super) fn clock_is_good(context: &Arc<Context>) -> bool {
    context.trust.clock_failed.get().is_none()
        && *context.trust.clock.get_or_init(|| passes(context, "timestamps", try_clock))
}

/// Whether `clEnqueueFillBuffer` is there and writes what it is told to.
pub(super) fn fill_is_good(context: &Arc<Context>) -> bool {
    // Apple's has been seen to fail on large buffers, which a small trial may not show.
    let may_be_good =
        context.device.has_version_1_2 && !context.device.info.driver.starts_with("Apple");
    may_be_good && *context.trust.fill.get_or_init(|| passes(context, "fills", try_fill))
}

fn passes(context: &Arc<Context>, what: &str, trial: fn(&CommandQueue) -> Result<bool>) -> bool {
    let outcome = CommandQueue::new(context).and_then(|queue| trial(&queue));
    let has_passed = matches!(outcome, Ok(true));
    if !has_passed {
        let device = context.selector();
        tracing::info!(%device, error = ?outcome.err(), "not using the driver's {what}");
    }
    has_passed
}

/// Two markers lie between what the host saw from inside their pair and from outside it.
fn try_clock(queue: &CommandQueue) -> Result<bool> {
    let mut pause = Duration::from_millis(1);
    let (first, second, least, most) = loop {
        let before = Instant::now();
        let first = queue.mark_and_wait()?;
        let between = Instant::now();
        std::thread::sleep(pause);
        let least = between.elapsed();
        let second = queue.mark_and_wait()?;
        let most = before.elapsed();
        // A busy host leaves bounds too wide to tell anything.
        if most < 4 * least || pause > Duration::from_millis(50) {
            break (first, second, least, most);
        }
        pause *= 4;
    };
    let elapsed = second.timestamp()?.checked_sub(first.timestamp()?).map(Duration::from_nanos);
    Ok(elapsed.is_some_and(|elapsed| (least * 3 / 4..=most * 5 / 4).contains(&elapsed)))
}

/// Fills a run with each length of pattern that is used, among bytes that must stay.
fn try_fill(queue: &CommandQueue) -> Result<bool> {
    const RUN: usize = 4096;
    const LENGTHS: [usize; 5] = [1, 2, 4, 8, 16];
    let pattern: [u8; 16] = std::array::from_fn(|index| index as u8 + 1);
    let mut expected = vec![0xa5_u8; 2 * RUN * LENGTHS.len()];
    let mut actual = expected.clone();
    let memory = DeviceMemory::allocate(&queue.context, actual.len())?;
    let host = Place::Host(actual.as_mut_ptr());
    // SAFETY: the buffer and the host's bytes have one length, within which every run lies, at a
    // multiple of its pattern's length.
    unsafe {
        queue.copy(host, Place::Device(&memory, 0), expected.len())?;
        for (index, length) in LENGTHS.into_iter().enumerate() {
            let offset = 2 * RUN * index + length;
            expected[offset..][..RUN].copy_from_slice(&pattern[..length].repeat(RUN / length));
            queue.driver_fill(memory.handle.get(), &pattern[..length], offset, RUN)?;
        }
        queue.copy(Place::Device(&memory, 0), host, expected.len())?;
    }
    Ok(actual == expected)
}
