//! Buffers of every device at hand.

use xpu::Backend;
use xpu_collectives::{Communicator, Transport};

use crate::processes::start;
use crate::properties::{check_collectives, check_large, check_world_and_halves};
use crate::support::{LINKS, on_ranks};

fn gpus() -> Vec<xpu::Device> {
    [Backend::Cuda, Backend::Hip]
        .into_iter()
        .flat_map(|backend| xpu::testing::devices_of(backend).into_iter().take(1))
        .collect()
}

#[test]
fn buffers_of_any_device_mix_with_slices() {
    for device in xpu::testing::devices() {
        for mixes in [false, true] {
            on_ranks(LINKS[0], 3, |world| {
                check_collectives(&world, device, mixes, 2);
                let mut buffer = device.upload(&[world.rank() as i32; 3]).unwrap();
                world.send(&buffer, (world.rank() + 1) % 3, 0).unwrap();
                world.recv(&mut buffer, (world.rank() + 2) % 3, 0).unwrap();
                assert_eq!(buffer.to_vec().unwrap(), [(world.rank() as i32 + 2) % 3; 3]);
            });
        }
    }
}

#[test]
#[ignore = "a rank of other tests"]
fn rank_on_a_gpu() {
    let (world, device) = (Communicator::from_env().unwrap(), xpu::default_device().unwrap());
    check_world_and_halves(&world, &device, false, 4);
    check_large(&world, &device);
    let has_window = device.statistics().memory_in_use >= 64 << 20;
    assert_eq!(has_window, world.transport() != Transport::Nccl, "IPC was not used");
}

#[test]
fn processes_share_a_gpu_by_ipc() {
    for device in gpus() {
        for size in [2, 3] {
            let failure = start(
                size,
                "gpu::rank_on_a_gpu",
                LINKS[0],
                &[("XPU_DEVICE", device.selector().to_string())],
            )
            .wait();
            assert!(matches!(failure, Ok(None)), "{failure:?}");
        }
    }
}

/// NCCL refuses two ranks on one GPU.
#[test]
fn nccl_runs_one_rank() {
    for device in gpus() {
        let failure = start(
            1,
            "gpu::rank_on_a_gpu",
            Transport::Nccl,
            &[("XPU_DEVICE", device.selector().to_string())],
        )
        .wait();
        assert!(matches!(failure, Ok(None)), "{failure:?}");
    }
}
