//! The ACCL driver, on the engine model.

use std::time::Duration;

use half::f16;
use xpu_collectives::accl::model::Cluster;
use xpu_collectives::accl::{
    Call, Driver, EngineBuffer, EngineDevice, Operand, Placement, Rank, Settings, Stack, Status,
    TAG_ANY,
};
use xpu_collectives::{Element, Reduction};

use crate::support::{assert_refused, in_parallel};

fn start(
    cluster: &Cluster,
    rank: usize,
    size: usize,
    settings: Settings,
) -> xpu_collectives::Result<Driver> {
    Driver::new(cluster.device(rank)?, &Rank::loopback(size, 5500)?, rank, settings)
}

pub fn filled<T: Element>(
    driver: &mut Driver,
    values: &[T],
    placement: Placement,
) -> EngineBuffer<T> {
    let mut buffer = driver.buffer(values.len(), placement).unwrap();
    buffer.upload(values).unwrap();
    buffer
}

/// Every call that any build of the engine has, with other data on each rank. Streams loop back.
pub fn check_calls(driver: &mut Driver, has_streams: bool) {
    let (rank, size, count) = (driver.world().rank(), driver.world().size(), 24);
    let (next, previous, root) = ((rank + 1) % size, (rank + size - 1) % size, size - 1);
    let value = |rank: usize, index: usize| ((rank * 5 + index * 3) % 17) as f32 - 8.0;
    let values = |rank: usize, start: usize| {
        Vec::from_iter((start..start + count).map(|it| value(rank, it)))
    };
    let sums = |start: usize| {
        Vec::from_iter(
            (start..start + count).map(|it| (0..size).map(|rank| value(rank, it)).sum::<f32>()),
        )
    };
    let blocks = Vec::from_iter((0..size * count).map(|it| value(rank, it)));
    let (all, own) = (
        filled(driver, &blocks, Placement::Device),
        filled(driver, &values(rank, 0), Placement::Host),
    );
    let (one, many) = (
        filled(driver, &[99.0_f32; 24], Placement::Device),
        filled(driver, &blocks, Placement::Host),
    );
    let gathered: Vec<_> = (0..size).flat_map(|from| values(from, 0)).collect();
    let mut check = |calls: &[Call<'_>], result: &EngineBuffer<f32>, expected: Option<Vec<f32>>| {
        for &call in calls {
            driver.run(call).unwrap();
        }
        assert!(
            expected.as_ref().is_none_or(|it| *it == result.to_vec().unwrap()),
            "{:?} is not {expected:?}",
            result.to_vec()
        );
    };
    let on_root = |values| (rank == root).then_some(values);

    check(
        &[Call::nop(), Call::copy(all.slice(count * root..count * size).unwrap(), &one)],
        &one,
        Some(values(rank, count * root)),
    );
    check(&[Call::combine(&own, &own, &one, Reduction::Max)], &one, Some(values(rank, 0)));
    check(&[Call::broadcast(&one, root)], &one, Some(values(root, 0)));
    check(&[Call::scatter(&all, &one, 0)], &one, Some(values(0, rank * count)));
    check(&[Call::allreduce(&own, &one, Reduction::Sum)], &one, Some(sums(0)));
    check(&[Call::reduce_scatter(&all, &one, Reduction::Sum)], &one, Some(sums(rank * count)));
    check(&[Call::reduce(&own, &one, Reduction::Sum, root).compressed()], &one, on_root(sums(0)));
    check(&[Call::gather(&own, &many, root)], &many, on_root(gathered.clone()));
    check(
        &[Call::copy(&all, &many), Call::allgather(&own, &many).compressed()],
        &many,
        Some(gathered),
    );
    if size > 1 {
        check(
            &[Call::send(&own, next, 3), Call::recv(&one, previous, 3)],
            &one,
            Some(values(previous, 0)),
        );
        check(
            &[
                Call::send(&own, previous, TAG_ANY).compressed(),
                Call::recv(&one, next, 8).compressed(),
            ],
            &one,
            Some(values(next, 0)),
        );
    }
    let stream = Operand::stream::<f32>(count);
    if has_streams {
        let through_streams = [
            Call::copy(&own, stream),
            Call::reduce(stream, stream, Reduction::Sum, root),
            Call::copy(stream, &one),
        ];
        check(&through_streams[..if rank == root { 3 } else { 2 }], &one, on_root(sums(0)));
    }
    if has_streams && size > 1 {
        // The allreduce keeps the put from overtaking the stream's earlier data.
        let put = [
            Call::allreduce(&own, &one, Reduction::Sum),
            Call::stream_put(&own, next, 9),
            Call::copy(stream, &one),
        ];
        check(&put, &one, Some(values(previous, 0)));
    }
}

#[test]
fn every_call_gives_its_result() {
    for size in [1, 2, 5] {
        let cluster = Cluster::new(size);
        in_parallel(0..size, |rank| {
            let mut driver = start(&cluster, rank, size, Settings::default()).unwrap();
            check_calls(&mut driver, true);
            let blocks = filled(
                &mut driver,
                &Vec::from_iter((0..size).map(|to| (10 * rank + to) as i64)),
                Placement::Device,
            );
            let turned = driver.buffer::<i64>(size, Placement::PeerToPeer).unwrap();
            driver.run(Call::barrier()).unwrap();
            driver.run(Call::alltoall(&blocks, &turned)).unwrap();
            assert_eq!(
                turned.to_vec().unwrap(),
                Vec::from_iter((0..size).map(|from| (10 * from + rank) as i64))
            );
        });
    }
}

#[test]
fn start_up_writes_accls_layout() {
    let cluster = Cluster::new(2);
    let mut driver = start(&cluster, 1, 2, Settings::default()).unwrap();
    let mut device = cluster.device(1).unwrap();
    let mut words = |offset: u32, count: u32| {
        Vec::from_iter((0..count).map(|it| device.read(offset + 4 * it).unwrap()))
    };
    assert_eq!(words(0, 2), [16, 1024]);
    let communicator = 8 + 28 * 16;
    assert_eq!(
        words(communicator, 14),
        [2, 1, 0x7f00_0001, 5500, 0, 0, 0, 1024, 0x7f00_0001, 5501, 0, 0, 1, 1024]
    );
    let records = [
        [2, 2, 0, 0, 0, 2, 0, 4, 9],
        [4, 2, 0, 0, 1, 2, 1, 4, 9],
        [4, 4, 0, 0, 0, 2, 0, 0, 5],
        [8, 8, 0, 0, 0, 2, 0, 1, 6],
        [4, 4, 0, 0, 0, 2, 0, 2, 7],
        [8, 8, 0, 0, 0, 2, 0, 3, 8],
    ];
    assert_eq!(words(communicator + 56, 54), records.as_flattened());
    assert_eq!((words(0x1FC4, 5), words(0x1FF4, 1)), (vec![2, 32768, 3, 4, 8192], vec![1]));

    let world = driver.world().clone();
    assert!(driver.dump_group(&world).unwrap().contains("rank 1: 127.0.0.1:5501, session 1"));
    assert!(driver.dump_rx_buffers().unwrap().contains("buffer 15: enqueued"));
    assert!(driver.dump_exchange_memory().unwrap().starts_with("0x0000: 00000010 00000400"));
    assert!(driver.hardware_id().to_string().contains("Rdma, internal DMA, arithmetic"));
    drop(driver);
    assert_eq!(words(0x1FF4, 1), [0]);
}

#[test]
fn exchange_memory_cannot_overflow() {
    let cluster = Cluster::new(1);
    assert_refused(
        start(&cluster, 0, 1, Settings { rx_buffers: 300, ..Settings::default() }),
        "of its 8 KiB",
    );
    let mut driver = start(&cluster, 0, 1, Settings::default()).unwrap();
    let ranks = Rank::loopback(10, 5500).unwrap();
    assert_eq!((0..100).take_while(|_| driver.create_group(&ranks, 0).is_ok()).count(), 29);
    assert_eq!(cluster.device(0).unwrap().read(0x1FC4).unwrap(), 2);
}

#[test]
fn engine_errors_surface_by_name() {
    let cluster = Cluster::new(2);
    assert_refused(
        start(&cluster, 0, 2, Settings { eager_limit: 8, ..Settings::default() }),
        "EAGER_THRESHOLD_INVALID",
    );
    assert_refused(
        start(&cluster, 0, 2, Settings { rendezvous_limit: 8, ..Settings::default() }),
        "RENDEZVOUS_THRESHOLD_INVALID",
    );
    assert_eq!(
        Status(1 << 31 | 1 << 26 | 1).to_string(),
        "DMA_MISMATCH_ERROR, DMA_TAG_MISMATCH_ERROR, NOT_READY_ERROR (0x84000001)"
    );
    let [mut first, mut second] =
        [0, 1].map(|rank| start(&cluster, rank, 2, Settings::default()).unwrap());
    let (sent, received) =
        (filled(&mut first, &[1], Placement::Device), filled(&mut second, &[0], Placement::Device));
    first.run(Call::send(&sent, 1, 5)).unwrap();
    let mut pending = second.start(Call::recv(&received, 0, 6)).unwrap();
    assert_refused(pending.wait_for(Duration::from_secs(60)), "recv: DMA_TAG_MISMATCH_ERROR");
    assert_refused(pending.wait(), "recv: DMA_TAG_MISMATCH_ERROR");
}

#[test]
fn calls_are_asynchronous_timed_and_bounded() {
    let cluster = Cluster::new(2);
    let [mut first, mut second] =
        [0, 1].map(|rank| start(&cluster, rank, 2, Settings::default()).unwrap());
    let sent = filled(&mut first, &[1.5_f32, 1e-3], Placement::Device);
    let received = second.buffer::<f16>(2, Placement::Device).unwrap();
    let mut pending = second.start(Call::recv(&received, 0, 0)).unwrap();
    assert!(!pending.wait_for(Duration::from_millis(10)).unwrap());
    let halves = first.buffer::<f16>(2, Placement::Device).unwrap();
    first.run(Call::copy(&sent, &halves)).unwrap();
    first.run(Call::send(&halves, 1, 0)).unwrap();
    assert!(pending.wait().unwrap() >= Duration::from_millis(10));
    assert_eq!(received.to_vec().unwrap(), [1.5, 1e-3].map(f16::from_f32));
    second.set_timeout(Duration::from_millis(10));
    assert_refused(second.run(Call::recv(&received, 0, 0)), "still waiting");
}

#[test]
fn calls_that_would_hang_an_engine_are_refused() {
    let mut driver =
        start(&Cluster::new(2), 0, 2, Settings { stack: Some(Stack::Tcp), ..Settings::default() })
            .unwrap();
    let (floats, integers) = (
        driver.buffer::<f32>(257, Placement::Device).unwrap(),
        driver.buffer::<i32>(257, Placement::Device).unwrap(),
    );
    assert_refused(driver.run(Call::barrier()), "RDMA");
    assert_refused(driver.run(Call::broadcast(&floats, 0)), "1028 bytes passes the eager limit");
    assert_refused(driver.run(Call::allgather(&floats, &floats)), "elements, not");
    assert_refused(driver.run(Call::copy(&floats, &integers)), "mixes f32 with f16");
    assert_refused(driver.run(Call::combine(&floats, &floats, &floats, Reduction::Min)), "not min");
    assert_refused(driver.run(Call::stream_put(&floats, 1, 247)), "246");
    assert_refused(driver.run(Call::send(&floats, 2, 0)), "no rank 2");
    assert_refused(floats.slice(200..300), "257");
}
