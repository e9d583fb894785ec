//! Damaged copies of valid input, for everything that reads what another process wrote.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use zeromq::{ReqSocket, Socket, SocketRecv, SocketSend};

use crate::accl::emulator::{Emulator, EmulatorOptions};
use crate::algorithms::Peers;
use crate::call::{Header, Signature, Span};
use crate::endpoint::Endpoint;
use crate::link::{Bell, Link, Packet, Patience, wire};
use crate::meeting::{Connection, Meeting};
use crate::{DataType, Error, Fault, Job, Operation, Result};

const PATIENCE: Duration = Duration::from_secs(60);

fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = bytes.len().min(at + random.usize(1..5));
        match random.usize(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            3 => bytes[at..end].fill([0, 0xff, b'9'][random.usize(..3)]),
            4 => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
            _ => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << random.u8(..4)),
        }
    }
}

/// A link on which rank 1 has already said all that it will.
struct Script(VecDeque<Vec<u8>>);

impl Link for Script {
    fn piece(&self) -> usize {
        1 << 10
    }

    fn send(&mut self, _peer: usize, _header: &Header, _data: &[u8]) -> Result<bool> {
        Ok(true)
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        let Some(message) = self.0.front() else { return Ok(None) };
        match wire::fault_in(message, peer) {
            Some(fault) => Err(fault.into()),
            None => wire::packet(message, peer).map(Some),
        }
    }

    fn release(&mut self, _peer: usize) -> Result<()> {
        self.0.pop_front();
        Ok(())
    }

    fn absence(&mut self, rank: usize) -> Option<Fault> {
        Some(Fault::Left { rank })
    }

    fn fault(&mut self) -> Option<Fault> {
        None
    }

    fn announce(&mut self, _fault: &Fault) {}

    fn bell(&self) -> Arc<dyn Bell> {
        Arc::new(Self(VecDeque::new()))
    }
}

impl Bell for Script {
    fn patience(&self) -> Patience {
        Patience { spins: 0, yielding: Duration::ZERO }
    }

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _armed: u32, _limit: Duration) {}

    fn ring(&self) {}
}

#[test]
fn a_damaged_packet_is_a_fault_or_stays_within_the_output() {
    let (mut random, mut faults) = (Rng::with_seed(1), 0);
    let packet =
        |signature: &Signature, data: &[u8]| [&signature.header(0, 1).encode(), data].concat();
    let put =
        Signature { compressed: true, ..Signature::new(Operation::StreamPut, DataType::F16, 4) };
    for trial in 0..20_000 {
        let (operation, blocks) = [(Operation::Allreduce, 1), (Operation::Allgather, 2)][trial % 2];
        let call = Signature::new(operation, DataType::ALL[random.usize(..6)], 4);
        let block = vec![0; call.block_bytes()];
        let half = packet(&call, &block[block.len() / 2..]);
        let last = wire::announcement(&Fault::Died { rank: 1 });
        let mut script = VecDeque::from([packet(&put, &[1; 8]), half.clone(), half, last]);
        let is_intact = trial % 100 < 2;
        if !is_intact {
            damage(&mut random, &mut script[trial / 2 % 4]);
            script.swap(3, random.usize(..8).min(3));
        }
        let endpoint = Endpoint::new(Box::new(Script(script)), 0, 2, Duration::ZERO);
        let peers = Peers {
            endpoint: &endpoint,
            members: &[0, 1],
            rank: 0,
            context: 0,
            call: 1,
            piece: 1 << 10,
            shares_memory: false,
        };
        let (mut guarded, room) = ([7; 96], 16..16 + blocks * block.len());
        // SAFETY: the operands have the call's blocks.
        match unsafe {
            peers.run(&call, Span::of(&block), Span::of_mut(&mut guarded[room.clone()]))
        } {
            Err(Error::Fault(Fault::Timeout { .. })) => panic!("trial {trial} got stuck"),
            Err(Error::Fault(_)) if !is_intact => faults += 1,
            outcome => outcome.unwrap(),
        }
        assert!(!is_intact || guarded[room.clone()].iter().all(|&byte| byte == 0));
        guarded[room].fill(7);
        assert_eq!(guarded, [7; 96]);
    }
    assert!(faults > 10_000, "{faults}");
}

/// A peer that says one thing, and ignores the answer.
struct Speaker(Cursor<Vec<u8>>);

impl Speaker {
    fn new(random: &mut Rng, text: &str) -> Self {
        let framed = |text: &[u8]| [&(text.len() as u32).to_le_bytes(), text].concat();
        let (mut text, damages_frame) = (text.as_bytes().to_vec(), random.usize(..4) == 0);
        if damages_frame {
            text = framed(&text);
        }
        damage(random, &mut text);
        Self(Cursor::new(if damages_frame { text } else { framed(&text) }))
    }
}

impl Read for Speaker {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.0.read(room)
    }
}

impl Write for Speaker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Connection for Speaker {
    fn wait_at_most(&self, _limit: Duration) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_meeting_gives_a_card_for_each_rank_or_a_fault() {
    let version = env!("CARGO_PKG_VERSION");
    let greeting =
        format!(r#"{{"version":"{version}","rank":1,"size":2,"card":"127.0.0.1:5501"}}"#);
    let verdicts = [
        r#"{"Ok":["127.0.0.1:5500","127.0.0.1:5501"]}"#,
        r#"{"Err":{"NeverJoined":{"ranks":[1],"seconds":1.5}}}"#,
    ];
    let (mut random, own) = (Rng::with_seed(2), SocketAddr::from(([127, 0, 0, 1], 1)));
    let (mut meetings, mut faults) = (0, 0);
    for trial in 0..20_000 {
        let meeting = Meeting::new(&Job::new("fuzz", trial % 2, 2), Duration::ZERO);
        let outcome = if trial % 2 == 0 {
            let mut guest = Some(Speaker::new(&mut random, &greeting));
            let accept = || guest.take().ok_or(io::ErrorKind::WouldBlock.into());
            meeting.host(accept, own).map(|(_, cards)| cards)
        } else {
            meeting.attend(&mut Speaker::new(&mut random, verdicts[trial / 2 % 2]), own)
        };
        match outcome {
            Err(Error::Fault(_)) => faults += 1,
            cards => meetings += usize::from(cards.inspect(|it| assert_eq!(it.len(), 2)).is_ok()),
        }
    }
    assert!(meetings > 100 && meetings + faults == 20_000, "{meetings} and {faults}");
}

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
    let runtime = crate::zmq::runtime().unwrap();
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
                let mut driver = crate::accl::connect_emulated(rank, 2, port, PATIENCE).unwrap();
                let mut value = driver.buffer::<i32>(1, crate::accl::Placement::Device).unwrap();
                value.upload(&[40 + rank as i32]).unwrap();
                driver.run(crate::accl::Call::broadcast(&value, 0)).unwrap();
                assert_eq!(value.to_vec().unwrap(), [40]);
            });
        }
    });
}
