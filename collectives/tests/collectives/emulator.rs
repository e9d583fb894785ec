//! The emulator's protocol, spoken by our client and by hand.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};
use xpu_collectives::Transport;
use xpu_collectives::accl::emulator::{Client, Emulator, EmulatorOptions};
use xpu_collectives::accl::model::Engine;
use xpu_collectives::accl::{Call, Command, Driver, Operand, Placement, Rank, Settings, Stack};
use zeromq::{PubSocket, ReqSocket, Socket, SocketRecv, SocketSend, SubSocket, ZmqMessage};

use crate::driver::{check_calls, filled};
use crate::support::in_parallel;

const PATIENCE: Duration = Duration::from_secs(60);

/// Emulators on ports that were free, below those that the system hands out.
fn start(size: usize, loops_back: bool) -> (u16, Vec<Emulator>) {
    let attempt = |_| {
        let first_port = fastrand::u16(10_000..30_000);
        let ports = first_port..first_port + 4 * size as u16;
        ports
            .into_iter()
            .try_for_each(|port| TcpListener::bind(("127.0.0.1", port)).map(drop))
            .ok()?;
        let options =
            |rank| EmulatorOptions { size, rank, first_port, loops_back, stack: Stack::Tcp };
        Some((
            first_port,
            (0..size).map(|rank| Emulator::start(options(rank)).ok()).collect::<Option<_>>()?,
        ))
    };
    (0..20).find_map(attempt).unwrap()
}

fn connect(first_port: u16, rank: usize, size: usize) -> Driver {
    let ranks = Rank::loopback(size, first_port).unwrap();
    Driver::new(
        Client::connect(ranks[rank].port, PATIENCE).unwrap(),
        &ranks,
        rank,
        Settings::default(),
    )
    .unwrap()
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn one_program_after_another_runs_on_the_same_emulators() {
    let (port, _emulators) = start(3, true);
    for _ in 0..2 {
        in_parallel(0..3, |rank| check_calls(&mut connect(port, rank, 3), true));
    }
}

#[test]
fn launched_ranks_reach_their_emulators_by_the_transports_name() {
    let (port, _emulators) = start(2, false);
    let test = "processes::rank_that_checks_everything";
    let failure =
        crate::processes::start(2, test, Transport::Accl, &[("XPU_PORT", port.to_string())]).wait();
    assert!(matches!(failure, Ok(None)), "{failure:?}");
}

/// For a run against other emulators, which need `-b`: `XPU_PORT=5500 XPU_SIZE=2 cargo test -- --ignored foreign`.
#[test]
#[ignore = "needs running emulators"]
fn the_driver_runs_on_foreign_emulators() {
    let [port, size] =
        ["XPU_PORT", "XPU_SIZE"].map(|name| std::env::var(name).unwrap().parse::<usize>().unwrap());
    in_parallel(0..size, |rank| check_calls(&mut connect(port as u16, rank, size), true));
}

#[test]
fn bad_requests_are_refused_and_the_emulator_goes_on() {
    let (port, _emulators) = start(1, false);
    for port in port..port + 3 {
        // A ZeroMQ greeting, and then a frame that claims an exabyte.
        let mut stray = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let greeting =
            [&[0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0x7f, 3, 0][..], b"NULL", &[0; 48]].concat();
        stray.write_all(&[&greeting[..], &[2], &(1_u64 << 60).to_be_bytes()].concat()).unwrap();
        stray.set_read_timeout(Some(PATIENCE)).unwrap();
        assert!(stray.read_to_end(&mut Vec::new()).is_ok(), "it did not hang up");
    }
    let exchanges = [
        (json!("not an object"), json!({"status": -1})),
        (json!({"type": 3, "wdata": [256]}), json!({"status": -1})),
        (json!({"type": 0, "addr": -4}), json!({"status": -1})),
        (json!({"type": 7}), json!({"status": 1})),
        (json!({"type": 0, "addr": 0x2000}), json!({"status": 1, "rdata": 0})),
        (json!({"type": 4, "addr": 8, "len": u64::MAX}), json!({"status": 1})),
        (json!({"type": 2, "addr": 0, "len": 1}), json!({"status": 1, "rdata": [0]})),
        (json!({"type": 3, "addr": 4094, "wdata": [1, 255, -2]}), json!({"status": 0})),
        (json!({"type": 4, "addr": 0, "len": 1_u64 << 35}), json!({"status": 0})),
        (json!({"type": 2, "addr": 0, "len": 1_u64 << 34}), json!({"status": 1, "rdata": [0]})),
        (
            json!({"type": 2, "addr": 4094, "len": 4}),
            json!({"status": 0, "rdata": [1, 255, 254, 0]}),
        ),
        (
            json!({"type": 2, "addr": 4094, "len": 1, "host": true}),
            json!({"status": 1, "rdata": [0]}),
        ),
        (json!({"type": 5, "ctrl_id": 3}), json!({"status": -1})),
        (json!({"type": 5, "ctrl_id": 2, "scenario": 77}), json!({"status": 0})),
        (json!({"type": 6, "ctrl_id": 0}), json!({"status": 1})),
        (json!({"type": 6, "ctrl_id": 2}), json!({"status": 0})),
        (json!({"type": 0, "addr": 0x1FFC}), json!({"status": 0, "rdata": 1 << 14})),
    ];
    runtime().block_on(async {
        let mut socket = ReqSocket::new();
        socket.connect(&format!("tcp://127.0.0.1:{port}")).await.unwrap();
        for (request, expected) in exchanges {
            socket.send(request.to_string().into()).await.unwrap();
            let reply = tokio::time::timeout(PATIENCE, socket.recv()).await.unwrap().unwrap();
            assert_eq!(
                serde_json::from_slice::<Value>(reply.get(0).unwrap()).unwrap(),
                expected,
                "{request}"
            );
        }
    });
}

#[test]
fn a_kernel_talks_to_the_engine_through_the_stream_ports() {
    let (port, _emulators) = start(1, false);
    let (runtime, mut driver) = (runtime(), connect(port, 0, 1));
    let (mut input, mut output) = runtime.block_on(async { (SubSocket::new(), PubSocket::new()) });
    runtime.block_on(async {
        input.connect(&format!("tcp://127.0.0.1:{}", port + 2)).await.unwrap();
        input.subscribe("9").await.unwrap();
        output.bind(&format!("tcp://127.0.0.1:{}", port + 3)).await.unwrap();
    });
    let (sent, received) = (
        filled(&mut driver, &[0x0403_0201], Placement::Device),
        filled(&mut driver, &[0], Placement::Device),
    );
    // A publisher drops what it sends before a subscription arrives, so both ends repeat.
    let message = (0..600).find_map(|_| {
        driver.run(Call::stream_put(&sent, 0, 9)).unwrap();
        runtime.block_on(async {
            tokio::time::timeout(Duration::from_millis(100), input.recv()).await.ok()
        })
    });
    assert_eq!(message.unwrap().unwrap().into_vec(), ["9", r#"{"data":[1,2,3,4]}"#]);

    let mut pending = driver.start(Call::copy(Operand::stream::<i32>(1), &received)).unwrap();
    assert!((0..600).any(|_| {
        let mut message = ZmqMessage::from("0");
        message.push_back(r#"{"data":[7,1,0,0]}"#.into());
        runtime.block_on(async {
            output.send(message).await.unwrap();
            tokio::time::sleep(Duration::from_millis(50)).await;
        });
        pending.wait_for(Duration::ZERO).unwrap()
    }));
    assert_eq!(received.to_vec().unwrap(), [263]);
}

#[test]
fn the_model_survives_any_call_message_and_exchange_memory() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut number = move || {
        [random.u32(..3), random.u32(..16), random.u32(..0x2100), u32::MAX - random.u32(..9)]
            [random.usize(..7) / 2]
    };
    let mut finished = 0;
    for _ in 0..300 {
        let mut engine = Engine::new(Stack::Udp, true);
        engine.memory(false).allocate(0, 1 << 16);
        for offset in (0..256).step_by(4) {
            engine.write(offset, number());
        }
        for _ in 0..100 {
            let [
                scenario,
                count,
                comm,
                root_src_dst,
                function,
                tag,
                arithcfg,
                compression_flags,
                stream_flags,
            ] = std::array::from_fn(|_| number());
            let [addr_0, addr_1, addr_2] = std::array::from_fn(|_| number() as i32 as u64);
            engine.start(
                0,
                Command {
                    scenario,
                    count,
                    comm,
                    root_src_dst,
                    function,
                    tag,
                    arithcfg,
                    compression_flags,
                    stream_flags,
                    addr_0,
                    addr_1,
                    addr_2,
                },
            );
            engine.deliver(
                number(),
                &Vec::from_iter((0..number() % 9).flat_map(|_| number().to_le_bytes())),
            );
            finished += usize::from(engine.poll(0).unwrap());
        }
        // A reset always gets through.
        assert!(
            engine.start(0, Command::default())
                && engine.poll(0) == Some(true)
                && engine.poll(0) == Some(false)
        );
    }
    assert!(finished > 10_000, "{finished}");
}
