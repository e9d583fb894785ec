//! Sets up the TCP stack, and opens and closes its sessions.

use super::{Card, eventually};
use crate::{EngineMemory, Placement, Rank, Registers, hostctrl};
use crate::{Error, Result, World};

const NETWORK_BANK: u32 = 6;
const BUFFER_BYTES: usize = 64 << 20;

const SESSION: u32 = 0x28;
const SUCCESS: u32 = 0x30;

#[derive(Debug, Clone, Copy)]
enum Action {
    Listen = 1,
    Connect = 2,
    Close = 3,
}

pub(super) struct Stack {
    handler: Box<dyn Registers>,
    /// Of the handler's address, port, session, result and action.
    offsets: [u32; 5],
    connected: Vec<Rank>,
    _network: Box<dyn Registers>,
    _buffers: [Box<dyn EngineMemory>; 2],
}

fn five_offsets(card: &mut dyn Card, kernel: &str) -> Result<[u32; 5]> {
    let offsets = card.argument_offsets(kernel)?.first_chunk().copied();
    offsets.ok_or_else(|| {
        Error::Invalid(format!("the design's {kernel} has fewer than ACCL's five arguments"))
    })
}

impl Stack {
    pub(super) fn connect(
        card: &mut dyn Card,
        ranks: &mut [Rank],
        world: &dyn World,
    ) -> Result<Self> {
        let mut allocate = || card.allocate(BUFFER_BYTES, NETWORK_BANK, Placement::Device);
        let buffers = [allocate()?, allocate()?];
        let (mut network, ip) =
            (card.open("network_krnl:{poe_0}")?, ranks[world.rank()].ip.to_bits());
        let [own, board, arp, transmit, receive] = five_offsets(card, "network_krnl")?;
        let addresses = [
            hostctrl::wide(transmit, buffers[0].address()),
            hostctrl::wide(receive, buffers[1].address()),
        ];
        let arguments = [(own, ip), (board, world.rank() as u32), (arp, ip)];
        hostctrl::start_kernel(
            network.as_mut(),
            "the TCP stack",
            arguments.into_iter().chain(addresses.into_iter().flatten()),
        )?;

        let handler = card.open("tcp_session_handler:{session_handler_0}")?;
        let offsets = five_offsets(card, "tcp_session_handler")?;
        let mut stack =
            Self { handler, offsets, connected: Vec::new(), _network: network, _buffers: buffers };
        world.barrier()?;
        let mut ports: Vec<_> = ranks.to_vec();
        ports.dedup_by_key(|rank| rank.port);
        ports.iter().try_for_each(|rank| stack.require(Action::Listen, rank))?;
        world.barrier()?;
        for (_, rank) in ranks.iter_mut().enumerate().filter(|(index, _)| *index != world.rank()) {
            stack.require(Action::Connect, rank)?;
            rank.session = stack.handler.read(SESSION)? & 0xffff;
            stack.connected.push(*rank);
        }
        Ok(stack)
    }

    /// Runs the handler, and says whether it ended.
    fn handle(&mut self, action: Action, rank: &Rank) -> Result<bool> {
        let [ip, port, session, _, operation] = self.offsets;
        let arguments = [
            (ip, rank.ip.to_bits()),
            (port, rank.port.into()),
            (session, rank.session),
            (operation, action as u32),
        ];
        hostctrl::start_kernel(self.handler.as_mut(), "the TCP session handler", arguments)?;
        eventually(|| hostctrl::is_done(self.handler.as_mut()))
    }

    fn require(&mut self, action: Action, rank: &Rank) -> Result<()> {
        if self.handle(action, rank)? && self.handler.read(SUCCESS)? & 0xff != 0 {
            return Ok(());
        }
        let cause = format!(
            "{action:?} failed for {}:{}; check the cables and the rank file",
            rank.ip, rank.port
        );
        Err(Error::system("set up the TCP stack", cause))
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        for rank in std::mem::take(&mut self.connected) {
            if !matches!(self.handle(Action::Close, &rank), Ok(true)) {
                return tracing::warn!(%rank.ip, "cannot close a TCP session");
            }
        }
    }
}
