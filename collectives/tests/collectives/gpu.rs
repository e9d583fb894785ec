//! Buffers of every device at hand.

use std::time::{Duration, Instant};

use xpu::Backend;
use xpu_collectives::{Communicator, Fault, Reduction, Transport};
use xpu_core::host::HostDevice;
use xpu_core::{Device, DeviceInfo, DeviceKind, Provider, Registry, Unavailable};

use crate::processes::start;
use crate::properties::{check_collectives, check_large, check_world_and_halves};
use crate::support::{LINKS, fault_of, on_ranks};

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
    check_that_the_host_does_not_wait(&world, &device);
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

/// Keeps the queue busy for a good part of a second.
fn occupy(device: &Device) {
    let mut filler = device.zeros::<u32>(1 << 30).unwrap();
    (0..200).for_each(|value| device.queue().fill(&mut filler, value).unwrap());
    std::mem::forget(filler);
}

fn check_that_the_host_does_not_wait(world: &Communicator, device: &Device) {
    let mut values = device.upload(&[1.0_f32; 1000]).unwrap();
    world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
    occupy(device);
    let occupied = device.queue().record().unwrap();
    world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
    assert!(device.selector().backend != Backend::Cuda || !occupied.is_complete().unwrap());
    assert_eq!(values.to_vec().unwrap(), [world.size().pow(2) as f32; 1000]);
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_another_die_with_work_on_the_queue() {
    let (world, device) = (Communicator::from_env().unwrap(), xpu::default_device().unwrap());
    let mut values = device.upload(&[1.0_f32; 1000]).unwrap();
    world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
    values.to_vec().unwrap();
    if world.rank() == 1 {
        (0..2).for_each(|_| occupy(&device));
    }
    world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
    if world.rank() == 1 {
        std::process::abort();
    }
    let start = Instant::now();
    // The other's queue may yet have run, but a wrong result must never pass.
    match values.to_vec().inspect_err(|error| eprintln!("the wait failed: {error}")) {
        Ok(values) => assert_eq!(values, [4.0; 1000]),
        Err(error) => assert!(error.to_string().contains("another_rank_failed"), "{error}"),
    }
    assert!(start.elapsed() < Duration::from_secs(30));
    assert_eq!(fault_of(world.barrier()), Fault::Died { rank: 1 });
}

#[test]
fn a_queue_that_waits_for_a_dead_rank_fails() {
    for device in gpus().iter().filter(|it| it.selector().backend == Backend::Cuda) {
        let test = "gpu::rank_that_sees_another_die_with_work_on_the_queue";
        let mut ranks = start(2, test, LINKS[0], &[("XPU_DEVICE", device.selector().to_string())]);
        assert!(ranks.children[0].wait().unwrap().success());
    }
}

/// A mock of a host with three cards.
struct Cards;

impl Provider for Cards {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn discover(&self) -> Result<Vec<DeviceInfo>, Unavailable> {
        let card = |index| {
            let mut info = DeviceInfo::in_host_memory(Backend::Cuda, "mock");
            (info.selector.index, info.kind) = (index, DeviceKind::Gpu);
            info
        };
        Ok((0..3).map(card).collect())
    }

    fn open(&self, info: DeviceInfo) -> xpu_core::Result<Device> {
        Device::new(info, HostDevice::without_kernels(Backend::Cuda))
    }
}

#[test]
fn each_rank_takes_the_card_of_its_local_rank() {
    let registry = Registry::new(vec![Box::new(Cards)]);
    for (selector, expected) in [("cuda", [0, 1, 2, 0]), ("cuda:1", [1; 4])] {
        let cards = on_ranks(LINKS[0], 4, |world| {
            world.open_device(&registry, Some(selector)).unwrap().selector().index
        });
        assert_eq!(cards, expected);
    }
}
