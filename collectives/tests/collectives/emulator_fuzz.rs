//! Damaged requests and sessions, for the emulator.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use fastrand::Rng;
use xpu_collectives::accl;
use xpu_collectives::accl::emulator::{Emulator, EmulatorOptions};
use zeromq::{ReqSocket, Socket, SocketRecv, SocketSend};

use crate::damage::damage;

const PATIENCE: Duration = Duration::from_secs(60);

/// Both ranks of an emulated job, on ports that were free, and the first of those.
fn emulators() -> (u16, [Emulator; 2]) {
    let attempt = |_| {
        let first_port = fastrand::u16(10_000..30_000);
        let mut ports = first_port..first_port + 8;
        ports.try_for_each(|port| TcpListener::bind(("127.0.0.1", port)).map(drop)).ok()?;
        let options =
            EmulatorOptions { size: 2, first_port, loops_back: true, ..Default::default() };
        let start = |rank| Emulator::start(EmulatorOptions { rank, ..options }).ok();
        Some((first_port, [start(0)?, start(1)?]))
    };
    (0..20).find_map(attempt).unwrap()
}

/// The status of the reply to each request.
fn ask(port: u16, requests: impl IntoIterator<Item = Vec<u8>>) -> Vec<i64> {
    let conversation = async {
        let (mut socket, mut statuses) = (ReqSocket::new(), Vec::new());
        socket.connect(&format!("tcp://127.0.0.1:{port}")).await.unwrap();
        for request in requests {
            socket.send(request.into()).await.unwrap();
            let reply = socket.recv().await.unwrap();
            let reply: serde_json::Value = serde_json::from_slice(reply.get(0).unwrap()).unwrap();
            statuses.push(reply["status"].as_i64().unwrap());
        }
        statuses
    };
    let runtime = xpu_collectives_base::zmq::runtime().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, conversation).await }).unwrap()
}

const REGISTER_READ: &str = r#"{"type":0,"addr":8184}"#;

#[test]
fn the_emulator_answers_every_damaged_request() {
    let requests = [
        REGISTER_READ,
        r#"{"type":1,"addr":16,"wdata":4294967295}"#,
        r#"{"type":2,"addr":4090,"len":12,"host":false}"#,
        r#"{"type":3,"addr":4094,"wdata":[1,255,-128,0,17],"host":true}"#,
        r#"{"type":4,"addr":4096,"len":65536}"#,
        r#"{"type":5,"ctrl_id":1,"scenario":1,"count":16,"arithcfg":16,"addr_0":4096,"addr_2":8192}"#,
        r#"{"type":6,"ctrl_id":7}"#,
    ];
    let ((port, _emulators), mut random) = (emulators(), Rng::with_seed(3));
    let damaged = requests.iter().cycle().take(3000).map(|request| {
        let mut request = request.as_bytes().to_vec();
        damage(&mut random, &mut request);
        request
    });
    let statuses = ask(port, damaged);
    assert!([-1, 0, 1].iter().all(|status| statuses.contains(status)));
    assert_eq!(ask(port, [REGISTER_READ.into()]), [0]);
}

#[test]
fn the_emulator_goes_on_after_damaged_zeromq_sessions() {
    let frame = |flags: u8, body: &[u8]| [&[flags, body.len() as u8], body].concat();
    let greeting = [&[0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0x7f, 3, 0][..], b"NULL", &[0; 48]].concat();
    let ready = |kind: &str| {
        let kind = [&(kind.len() as u32).to_be_bytes(), kind.as_bytes()].concat();
        frame(4, &[b"\x05READY\x0bSocket-Type", &kind[..], b"\x08Identity\0\0\0\0"].concat())
    };
    let ping = frame(4, b"\x04PING\0\0");
    let from_rank_1 = [&[2, 0, 2, 0, 1, 0, 0, 0][..], &[0; 20]].concat();
    // One for each row of ports that listens.
    let sessions = [
        [ready("REQ"), frame(1, b""), frame(0, REGISTER_READ.as_bytes()), ping.clone()].concat(),
        [ready("PUSH"), frame(0, &from_rank_1), ping.clone()].concat(),
        [ready("SUB"), frame(0, b"\x019"), frame(0, b"\09"), ping].concat(),
    ];
    let ((port, _emulators), mut random) = (emulators(), Rng::with_seed(4));
    for trial in 0..900 {
        let mut parts = [greeting.clone(), sessions[trial % 3].clone()];
        let part = random.usize(..5).min(1);
        damage(&mut random, &mut parts[part]);
        let mut stray = TcpStream::connect(("127.0.0.1", port + 2 * (trial % 3) as u16)).unwrap();
        stray.set_read_timeout(Some(PATIENCE)).unwrap();
        // The emulator may hang up at any point. Waiting for its greeting lets it read first.
        let _ = (stray.write_all(&parts.concat()))
            .and_then(|()| stray.read(&mut [0; 64]))
            .and_then(|_| stray.shutdown(Shutdown::Write))
            .and_then(|()| stray.read_to_end(&mut Vec::new()));
    }
    assert_eq!(ask(port, [REGISTER_READ.into()]), [0]);
    // A call between the two ranks shows that their link has survived too.
    std::thread::scope(|scope| {
        for rank in 0..2 {
            scope.spawn(move || {
                let mut driver = accl::connect_emulated(rank, 2, port, PATIENCE).unwrap();
                let mut value = driver.buffer::<i32>(1, accl::Placement::Device).unwrap();
                value.upload(&[40 + rank as i32]).unwrap();
                driver.run(accl::Call::broadcast(&value, 0)).unwrap();
                assert_eq!(value.to_vec().unwrap(), [40]);
            });
        }
    });
}
