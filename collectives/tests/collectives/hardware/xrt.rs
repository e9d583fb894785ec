use xpu_collectives::Result;
use xpu_collectives::accl::xrt::{Card, Design, XrtDevice};
use xpu_collectives::accl::{Driver, EngineMemory, Placement, Registers, Settings, Stack};

use super::{Rack, board_at, ranks};
use crate::driver::check_calls;
use crate::support::{LINKS, assert_refused, on_ranks};

const HANDLER: &str = "tcp_session_handler:{session_handler_0}";
const NETWORK: &str = "network_krnl:{poe_0}";
const UDP: &str = "networklayer:{networklayer_0}";
const MAC: &str = "cmac_0:{cmac_0}";

#[derive(Clone)]
struct Part {
    rack: Rack,
    board: usize,
    /// The engine's number on its card.
    engine: u32,
    name: String,
}

impl Part {
    fn get(&self, offset: u32) -> u32 {
        self.rack.boards()[self.board]
            .registers
            .get(&(self.name.clone(), offset))
            .copied()
            .unwrap_or(0)
    }

    fn set(&self, offset: u32, value: u32) {
        self.rack.boards()[self.board].registers.insert((self.name.clone(), offset), value);
    }

    fn discover(&self) {
        for slot in (0..16).filter(|slot| self.get(0x990 + 8 * slot) == 1) {
            let ip = self.get(0x810 + 8 * slot);
            let peer = Self { board: board_at(ip), ..self.clone() };
            assert_eq!(
                [peer.get(0x18), self.get(0x890 + 8 * slot), self.get(0x910 + 8 * slot)],
                [ip, 5500 + slot, 5500 + self.board as u32]
            );
            let entry = ip & 0xff;
            self.set(
                0x1100 + entry / 4 * 4,
                self.get(0x1100 + entry / 4 * 4) | 1 << (8 * (entry % 4)),
            );
            self.set(0x1400 + 4 * entry, ip.swap_bytes());
            self.rack.boards()[self.board].sessions.insert(slot, peer.board);
        }
    }

    fn handle_session(&self) {
        let network = Self { name: NETWORK.into(), ..self.clone() };
        assert_eq!(
            [
                network.get(0),
                board_at(network.get(0x10)) as u32,
                network.get(0x2C),
                network.get(0x38)
            ],
            [1, self.board as u32, 5, 5]
        );
        let (ip, port, session) = (self.get(0x10), self.get(0x18) as u16, self.get(0x20));
        let session = match self.get(0x40) {
            1 => {
                self.rack.boards()[self.board].listening.push(port);
                Some(0)
            }
            2 => self.rack.connect(self.board, ip, port),
            _ => {
                assert!(self.rack.boards()[self.board].sessions.remove(&session).is_some());
                None
            }
        };
        self.set(0x28, session.unwrap_or(0));
        self.set(0x30, session.is_some().into());
    }
}

impl Registers for Part {
    fn read(&mut self, offset: u32) -> Result<u32> {
        Ok(match (self.name.as_str(), offset) {
            ("ccl_offload", _) => self.rack.boards()[self.board].engine.read(offset).unwrap(),
            ("hostctrl", _) => self.rack.read_hostctrl(self.board, offset),
            // The switch wants error correction.
            (MAC, 0x204) => {
                u32::from([self.get(0x107C), self.get(0x1000), self.get(4)] == [3, 7, 0])
            }
            (HANDLER | NETWORK, 0) => 0b110,
            _ => self.get(offset),
        })
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        match (self.name.as_str(), offset, value) {
            ("ccl_offload", ..) => {
                assert!(self.rack.boards()[self.board].engine.write(offset, value))
            }
            ("hostctrl", ..) => self.rack.write_hostctrl(self.board, offset, value),
            (UDP, 0x1010, 1) => self.discover(),
            (HANDLER, 0, 1) => self.handle_session(),
            _ => self.set(offset, value),
        }
        Ok(())
    }
}

impl Card for Part {
    fn open(&mut self, name: &str) -> Result<Box<dyn Registers>> {
        let engines = [
            format!("ccl_offload:{{ccl_offload_{}}}", self.engine),
            format!("hostctrl:{{hostctrl_{}_0}}", self.engine),
        ];
        assert!([HANDLER, NETWORK, UDP, MAC, &engines[0], &engines[1]].contains(&name), "{name}");
        let name = if engines.iter().any(|it| it == name) {
            name.split(':').next().unwrap()
        } else {
            name
        };
        Ok(Box::new(Self { name: name.into(), ..self.clone() }))
    }

    fn argument_offsets(&mut self, kernel: &str) -> Result<Vec<u32>> {
        Ok(if kernel == "network_krnl" {
            vec![0x10, 0x18, 0x20, 0x28, 0x34]
        } else {
            vec![0x10, 0x18, 0x20, 0x30, 0x40]
        })
    }

    fn allocate(
        &mut self,
        bytes: usize,
        bank: u32,
        placement: Placement,
    ) -> Result<Box<dyn EngineMemory>> {
        let usual = 6 * self.engine + u32::from(placement == Placement::Internal);
        assert_eq!(bank, if bytes == 64 << 20 { 6 } else { usual });
        let is_host = placement == Placement::Host;
        Ok(Box::new(BufferObject(
            self.clone(),
            self.rack.allocate(self.board, bytes as u64, &[is_host]),
            is_host,
        )))
    }
}

struct BufferObject(Part, u64, bool);

impl EngineMemory for BufferObject {
    fn address(&self) -> u64 {
        self.1
    }

    fn is_host(&self) -> bool {
        self.2
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        assert!(
            self.0.rack.boards()[self.0.board]
                .engine
                .memory(self.2)
                .write(self.1 + offset as u64, bytes)
        );
        Ok(())
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let data = self.0.rack.boards()[self.0.board]
            .engine
            .memory(self.2)
            .read(self.1 + offset as u64, bytes.len());
        bytes.copy_from_slice(&data.unwrap());
        Ok(())
    }
}

#[test]
fn each_design_connects_and_runs_every_call() {
    for design in [Design::Axis3x, Design::Udp { rs_fec: true }, Design::Tcp] {
        let rack = Rack::new(3, Stack::Tcp);
        on_ranks(LINKS[0], 3, |world| {
            let (board, mut ranks) = (world.rank(), ranks(3));
            let engine = if design == Design::Axis3x { board as u32 } else { 0 };
            if design == Design::Axis3x {
                rack.boards()[board].sessions.extend([(0, 0), (1, 1), (2, 2)]);
            }
            let card = Part { rack: rack.clone(), board, engine, name: String::new() };
            let device = XrtDevice::open(card, design, &mut ranks, &world).unwrap();
            let mut driver = Driver::new(device, &ranks, board, Settings::default()).unwrap();
            world.barrier().unwrap();
            check_calls(&mut driver, true);
            world.barrier().unwrap();
        });
        assert_eq!(
            rack.boards()[0].sessions.is_empty(),
            design == Design::Tcp,
            "TCP sessions are closed"
        );
    }
}

#[test]
fn a_peer_that_does_not_answer_is_named() {
    let rack = Rack::new(2, Stack::Tcp);
    on_ranks(LINKS[0], 2, |world| {
        let mut ranks = ranks(2);
        ranks[1 - world.rank()].ip = [10, 10, 10, 99].into();
        let card = Part { rack: rack.clone(), board: world.rank(), engine: 0, name: String::new() };
        assert_refused(
            XrtDevice::open(card, Design::Tcp, &mut ranks, &world),
            "Connect failed for 10.10.10.99",
        );
    });
}
