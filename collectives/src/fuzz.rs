//! Damaged copies of valid input, for everything that reads what another process wrote.

#[path = "../tests/collectives/damage.rs"]
mod damage;

use std::collections::VecDeque;
use std::io::{self, Cursor, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use self::damage::damage;
use crate::algorithms::Peers;
use crate::call::{Header, Signature, Span};
use crate::endpoint::Endpoint;
use crate::link::{Bell, Link, Packet, Patience, wire};
use crate::meeting::{Connection, Meeting};
use crate::{DType, Error, Fault, Job, Operation, Result};

/// A link on which rank 1 has already said all that it will.
struct Script(VecDeque<Vec<u8>>);

impl Link for Script {
    fn piece(&self) -> usize {
        1 << 10
    }

    fn send(&mut self, _peer: usize, _header: &Header, _data: &[u8]) -> Result<bool> {
        Ok(true)
    }

    fn senders(&mut self) -> Vec<usize> {
        vec![1]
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
    let put = Signature { compressed: true, ..Signature::new(Operation::StreamPut, DType::F16, 4) };
    for trial in 0..20_000 {
        let (operation, blocks) = [(Operation::Allreduce, 1), (Operation::Allgather, 2)][trial % 2];
        let call = Signature::new(operation, DType::ALL[random.usize(..13)], 4);
        let block = vec![0; call.block_bytes()];
        let half = packet(&call, &block[block.len() / 2..]);
        let last = wire::announcement(&Fault::Died { rank: 1 });
        let mut script = VecDeque::from([packet(&put, &[1; 8]), half.clone(), half, last]);
        let is_intact = trial % 100 < 2;
        if !is_intact {
            damage(&mut random, &mut script[trial / 2 % 4]);
            script.swap(3, random.usize(..8).min(3));
        }
        let endpoint = Endpoint::new(Box::new(Script(script)), 0, Duration::ZERO);
        let peers = Peers {
            endpoint: &endpoint,
            members: &[0, 1],
            rank: 0,
            context: 0,
            call: 1,
            layout: &crate::layout::Layout::new(&[0, 1], 0, |rank| rank),
        };
        let (mut guarded, room) = ([7; 96], 16..16 + blocks * block.len());
        // SAFETY: the operands have the call's blocks.
        match unsafe {
            peers.run(&call, Span::of(&block), Span::of_mut(&mut guarded[room.clone()]))
        } {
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
