//! The XRT and Coyote devices, on register-level models of their cards around the engine model.
//!
//! A message crosses the modelled network only over a session that the device has set up, so these
//! tests cover the set-up as well as the calls.

mod coyote;
mod xrt;

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};

use xpu_collectives::accl::model::{Emission, Engine};
use xpu_collectives::accl::{Command, Rank, Stack};

struct Board {
    engine: Engine,
    /// The registers of each block but the engine, by block and offset.
    registers: HashMap<(String, u32), u32>,
    is_in_call: bool,
    listening: Vec<u16>,
    /// The board at the other end of each session.
    sessions: HashMap<u32, usize>,
    next_address: u64,
}

#[derive(Clone)]
struct Rack(Arc<Mutex<Vec<Board>>>);

fn ranks(size: usize) -> Vec<Rank> {
    let rank = |index: usize| Rank {
        ip: Ipv4Addr::new(10, 10, 10, index as u8 + 1),
        port: 5500 + index as u16,
        session: u32::MAX,
    };
    (0..size).map(rank).collect()
}

fn board_at(ip: u32) -> usize {
    (ip - Ipv4Addr::new(10, 10, 10, 1).to_bits()) as usize
}

impl Rack {
    fn new(size: usize, stack: Stack) -> Self {
        let board = |_| {
            let (registers, listening, sessions) = Default::default();
            // Above 4 GiB, so that a lost high word shows.
            Board {
                engine: Engine::new(stack, true),
                registers,
                is_in_call: false,
                listening,
                sessions,
                next_address: 5 << 32,
            }
        };
        Self(Arc::new(Mutex::new((0..size).map(board).collect())))
    }

    fn boards(&self) -> MutexGuard<'_, Vec<Board>> {
        self.0.lock().unwrap()
    }

    /// An address that is allocated in the host's memory, the card's, or both.
    fn allocate(&self, board: usize, bytes: u64, spaces: &[bool]) -> u64 {
        let board = &mut self.boards()[board];
        board.next_address += bytes;
        spaces.iter().for_each(|&is_host| {
            assert!(board.engine.memory(is_host).allocate(board.next_address - bytes, bytes))
        });
        board.next_address - bytes
    }

    /// A TCP connection, if the peer listens.
    fn connect(&self, from: usize, ip: u32, port: u16) -> Option<u32> {
        let (mut boards, to) = (self.boards(), board_at(ip));
        let session = 300 + 7 * to as u32;
        boards
            .get(to)?
            .listening
            .contains(&port)
            .then(|| boards[from].sessions.insert(session, to))
            .map(|_| session)
    }

    fn read_hostctrl(&self, board: usize, offset: u32) -> u32 {
        assert_eq!(offset, 0);
        let board = &mut self.boards()[board];
        let is_done = board.engine.poll(0).unwrap();
        board.is_in_call &= !is_done;
        u32::from(is_done) << 1 | u32::from(!board.is_in_call) << 2
    }

    fn write_hostctrl(&self, index: usize, offset: u32, value: u32) {
        let mut boards = self.boards();
        let board = &mut boards[index];
        if offset != 0 {
            board.registers.insert(("hostctrl".into(), offset), value);
            return;
        }
        assert!(value == 1 && !std::mem::replace(&mut board.is_in_call, true));
        // Taking each argument shows that every call writes them all.
        let mut take = |offset: u32| board.registers.remove(&("hostctrl".into(), offset)).unwrap();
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
        ] = [0x10, 0x18, 0x20, 0x28, 0x30, 0x38, 0x40, 0x48, 0x50].map(&mut take);
        let [addr_0, addr_1, addr_2] =
            [0x58, 0x64, 0x70].map(|low| u64::from(take(low)) | u64::from(take(low + 4)) << 32);
        board.engine.start(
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
        for emission in board.engine.take_emissions() {
            if let Emission::Message { session, bytes } = emission {
                let to = boards[index].sessions[&session];
                let back = boards[to]
                    .sessions
                    .iter()
                    .find(|(_, peer)| **peer == index)
                    .map(|(session, _)| *session);
                boards[to].engine.deliver(back.unwrap(), &bytes);
            }
        }
    }
}
