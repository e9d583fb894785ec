use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE};
use xpu::{Backend, DeviceKind};

use crate::{Outcome, double};

const COUNT: usize = 1 << 20;

fn counting() -> Vec<f32> {
    (0..COUNT).map(|index| index as f32).collect()
}

fn is_scaled(values: &[f32], factor: f32) -> bool {
    values.iter().copied().eq(counting().into_iter().map(|value| factor * value))
}

#[test]
fn cudarcs_slices_and_ours_cross_in_order_on_any_stream() -> Outcome {
    for device in xpu::testing::devices_of(Backend::Cuda) {
        let context = cudarc::driver::CudaContext::new(device.selector().index as usize)?;
        let other = context.new_stream()?;
        let bridge = xpu_bridges::cudarc::Bridge::new(&device, &context.new_stream()?)?;
        let input = other.clone_htod(&[&[-1.0][..], &counting()].concat())?;
        let mut theirs = other.alloc_zeros::<f32>(COUNT)?;
        bridge.view(input.slice(1..), |from| {
            bridge.view_mut(theirs.as_view_mut(), |to| {
                double::launch(&device.queue(), COUNT, from, to)
            })
        })?;
        drop(input);
        let (mut ours, mut doubled) = (device.zeros(COUNT)?, device.zeros(COUNT)?);
        bridge.slice_mut(&mut ours, |mut to| other.memcpy_dtod(&theirs, &mut to))??;
        // The queue keeps the stream after the bridge and its maker have let go of it.
        let queue =
            xpu_bridges::cudarc::Bridge::new(&device, &context.new_stream()?)?.queue().clone();
        double::launch(&queue, COUNT, &ours, &mut doubled)?;
        assert!(is_scaled(&bridge.slice(&doubled, |from| other.clone_dtoh(&from))??, 4.0));
        assert!(bridge.slice(&[1.0_f32], |_| ()).is_err());
        assert!(xpu_bridges::cudarc::Bridge::new(&device, &context.per_thread_stream()).is_err());
    }
    Ok(())
}

#[test]
fn opencl3s_buffers_and_ours_cross_in_order() -> Outcome {
    let devices = xpu::testing::devices_of(Backend::OpenCl);
    for listed in devices.iter().filter(|device| device.info().kind != DeviceKind::Emulator) {
        let id = xpu::backends::opencl::device_id(listed)?;
        let context = Context::from_device(&opencl3::device::Device::new(id))?;
        let bridge =
            xpu_bridges::opencl3::Bridge::new(&CommandQueue::create_default(&context, 0)?)?;
        let (device, native) = (bridge.queue().device(), bridge.command_queue());
        // SAFETY: no host pointer is given, and each buffer is written before it is read.
        let create =
            |flags| unsafe { Buffer::<f32>::create(&context, flags, COUNT, std::ptr::null_mut()) };
        let (mut input, mut theirs) = (create(CL_MEM_READ_ONLY)?, create(CL_MEM_READ_WRITE)?);
        let values = counting();
        // SAFETY: the buffer has this length, and the values outlive the test's last wait.
        unsafe { native.enqueue_write_buffer(&mut input, 0, 0, &values, &[])? };
        bridge.view(&input, |from| {
            bridge.view_mut(&mut theirs, |to| double::launch(&device.queue(), COUNT, from, to))
        })?;
        assert!(bridge.view_mut(&mut input, |_| Ok(())).is_err());
        let (mut ours, mut doubled) = (device.zeros(COUNT)?, device.zeros(COUNT)?);
        // SAFETY: both buffers have these bytes.
        bridge.buffer_mut(&mut ours, |to| unsafe {
            native.enqueue_copy_buffer(&theirs, to, 0, 0, 4 * COUNT, &[])
        })??;
        double::launch(&device.queue(), COUNT, &ours, &mut doubled)?;
        let mut back = vec![0.0; COUNT];
        // SAFETY: the buffer has this length, and the call blocks.
        bridge.buffer(&doubled, |from| unsafe {
            native.enqueue_read_buffer(from, 1, 0, &mut back, &[])
        })??;
        assert!(is_scaled(&back, 4.0));
        assert!(bridge.buffer(&listed.zeros::<f32>(1)?, |_| ()).is_err());
    }
    Ok(())
}
