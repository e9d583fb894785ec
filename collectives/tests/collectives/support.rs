use std::time::Duration;

use xpu_collectives::accl::model::Cluster;
use xpu_collectives::accl::{Driver, Rank, Settings};
use xpu_collectives::{Communicator, Error, Fault, Options, Result, Transport};
use xpu_core::host::HostDevice;
use xpu_core::{Backend, Device, DeviceInfo};

/// The transports that join threads.
pub const LINKS: &[Transport] = &[
    #[cfg(target_os = "linux")]
    Transport::SharedMemory,
    Transport::ZeroMq,
];

/// Those, and modelled engines.
pub const TRANSPORTS: &[Transport] = &[
    #[cfg(target_os = "linux")]
    Transport::SharedMemory,
    Transport::ZeroMq,
    Transport::Accl,
];

pub fn host() -> Device {
    let memory = HostDevice::without_kernels(Backend::Cpu);
    Device::new(DeviceInfo::in_host_memory(Backend::Cpu, "memory"), memory).unwrap()
}

/// Runs `work` on each of `items` in a thread of its own.
pub fn in_parallel<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Runs `work` on every rank of a new job. `Accl` gives each a modelled engine.
pub fn on_ranks<R: Send>(
    transport: Transport,
    size: usize,
    work: impl Fn(Communicator) -> R + Sync,
) -> Vec<R> {
    let mut options = Options::default();
    options.transport = Some(transport).filter(|&it| it != Transport::Accl);
    options.timeout = Duration::from_secs(60);
    let cluster = Cluster::new(size);
    in_parallel(Communicator::threads_with(size, &options).unwrap(), |world| {
        if transport != Transport::Accl {
            return work(world);
        }
        let (rank, ranks) = (world.rank(), Rank::loopback(size, 5500).unwrap());
        let driver = Driver::new(
            cluster.device(rank).unwrap(),
            &ranks,
            rank,
            Settings::with_eager_limit(64 << 10),
        );
        work(world.with_engine(driver.unwrap()).unwrap())
    })
}

#[track_caller]
pub fn fault_of<T: std::fmt::Debug>(outcome: Result<T>) -> Fault {
    match outcome {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, not {other:?}"),
    }
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, message: &str) {
    let error = outcome.err().expect("it was accepted");
    assert!(error.to_string().contains(message), "{error}");
}
