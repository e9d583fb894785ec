use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use xpu_collectives::Result;
use xpu_collectives::accl::coyote::{CoyoteDevice, QueuePair, Shell};
use xpu_collectives::accl::{Call, Driver, Placement, Settings, Stack};

use super::{Rack, board_at, ranks};
use crate::driver::{check_calls, filled};
use crate::support::{LINKS, assert_refused, on_ranks};

#[derive(Default)]
struct State {
    allocations: Vec<u64>,
    attached: Vec<i32>,
    resolved: Vec<Ipv4Addr>,
    queue_pairs: i32,
}

struct Model {
    rack: Rack,
    board: usize,
    state: Mutex<State>,
}

impl Model {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Shell for Model {
    fn read(&self, register: u32) -> Result<u32> {
        Ok(match (4 * register).checked_sub(0x2000) {
            Some(offset) => self.rack.read_hostctrl(self.board, offset),
            None => self.rack.boards()[self.board].engine.read(4 * register).unwrap(),
        })
    }

    fn write(&self, register: u32, value: u32) -> Result<()> {
        match (4 * register).checked_sub(0x2000) {
            Some(offset) => self.rack.write_hostctrl(self.board, offset, value),
            None => assert!(self.rack.boards()[self.board].engine.write(4 * register, value)),
        }
        Ok(())
    }

    fn allocate(&self, pages: u32) -> Result<u64> {
        let address = self.rack.allocate(self.board, u64::from(pages) << 21, &[false, true]);
        self.state().allocations.push(address);
        Ok(address)
    }

    fn free(&self, address: u64) -> Result<()> {
        self.state().allocations.retain(|&it| it != address);
        Ok(())
    }

    fn store(&self, address: u64, bytes: &[u8]) -> Result<()> {
        assert!(self.rack.boards()[self.board].engine.memory(true).write(address, bytes));
        Ok(())
    }

    fn load(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(
            &self.rack.boards()[self.board].engine.memory(true).read(address, bytes.len()).unwrap(),
        );
        Ok(())
    }

    fn migrate(&self, address: u64, bytes: u32, to_card: bool) -> Result<()> {
        let engine = &mut self.rack.boards()[self.board].engine;
        let data = engine.memory(to_card).read(address, bytes as usize).unwrap();
        // What is left behind is spoilt, so that a wrong host flag shows.
        engine.memory(to_card).write(address, &vec![0xee; data.len()]);
        engine.memory(!to_card).write(address, &data);
        Ok(())
    }

    fn attach(&self, descriptor: i32, _address: u64, _offset: u64) -> Result<()> {
        self.state().attached.push(descriptor);
        Ok(())
    }

    fn detach(&self, descriptor: i32) -> Result<()> {
        self.state().attached.retain(|&it| it != descriptor);
        Ok(())
    }

    fn resolve(&self, ip: Ipv4Addr) -> Result<()> {
        self.state().resolved.push(ip);
        Ok(())
    }

    fn listen(&self, port: u16) -> Result<()> {
        self.rack.boards()[self.board].listening.push(port);
        Ok(())
    }

    fn connect(&self, ip: Ipv4Addr, port: u16) -> Result<u32> {
        assert!(self.state().resolved.contains(&ip));
        Ok(self.rack.connect(self.board, ip.to_bits(), port).unwrap())
    }

    fn create_queue_pair(&self, own: Ipv4Addr) -> Result<QueuePair> {
        let mut local = QueuePair::default();
        self.state().queue_pairs += 1;
        (local[0], local[31]) = (self.state().queue_pairs, own.to_bits() as i32);
        Ok(local)
    }

    fn connect_queue_pair(&self, index: usize, remote: &QueuePair, _port: u16) -> Result<()> {
        assert_eq!(remote[0] as usize, self.board + 1, "the peer made that one for another rank");
        self.rack.boards()[self.board]
            .sessions
            .insert(index as u32 + 1, board_at(remote[31] as u32));
        Ok(())
    }
}

fn on_shells(stack: Stack, size: usize, work: impl Fn(&mut Driver, &Arc<Model>) + Sync) {
    let rack = Rack::new(size, stack);
    on_ranks(LINKS[0], size, |world| {
        let (board, mut ranks) = (world.rank(), ranks(size));
        let shell = Arc::new(Model { rack: rack.clone(), board, state: Mutex::default() });
        let device = CoyoteDevice::open(shell.clone(), stack, &mut ranks, &world).unwrap();
        work(&mut Driver::new(device, &ranks, board, Settings::default()).unwrap(), &shell);
        let state = shell.state();
        assert!(state.allocations.is_empty() && state.attached.is_empty());
    });
}

#[test]
fn each_stack_connects_and_runs_every_call() {
    for stack in [Stack::Tcp, Stack::Rdma] {
        on_shells(stack, 3, |driver, _| {
            check_calls(driver, true);
            assert_eq!(driver.run(Call::barrier()).is_ok(), stack == Stack::Rdma);
        });
    }
}

#[test]
fn a_partial_upload_keeps_what_the_engine_wrote() {
    on_shells(Stack::Tcp, 1, |driver, _| {
        let (from, mut to) = (
            filled(driver, &[1, 2, 3], Placement::Host),
            filled(driver, &[0; 3], Placement::Device),
        );
        driver.run(Call::copy(&from, &to)).unwrap();
        to.upload(&[9]).unwrap();
        assert_eq!(to.to_vec().unwrap(), [9, 2, 3]);
        assert_refused(driver.buffer::<i32>(1, Placement::PeerToPeer), "DmaBuf");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_gpu_buffer_is_an_operand_across_pcie() {
    on_shells(Stack::Rdma, 1, |driver, shell| {
        let buffer = Arc::new(Mutex::new(crate::support::host().upload(&[0; 2]).unwrap()));
        let (descriptor, address) =
            (tempfile::tempfile().unwrap().into(), shell.rack.allocate(0, 8, &[true]));
        let exported = xpu_collectives::accl::coyote::DmaBuf { descriptor, address, offset: 0 };
        // SAFETY: the modelled engine touches only its own memory.
        let mut on_gpu = unsafe { exported.attach(shell.clone(), buffer.clone()) }.unwrap();
        assert_eq!(shell.state().attached.len(), 1);
        let from = filled(driver, &[5, 6], Placement::Device);
        driver.run(Call::copy(&from, &on_gpu)).unwrap();
        let mut written = [0_i32; 2];
        shell.load(address, bytemuck::cast_slice_mut(&mut written)).unwrap();
        assert_eq!(written, [5, 6]);
        on_gpu.upload(&[7, 8]).unwrap();
        assert_eq!(buffer.lock().unwrap().to_vec().unwrap(), [7, 8]);
    });
}
