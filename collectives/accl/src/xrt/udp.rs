//! Sets up the VNx UDP stack: its Ethernet MAC, its socket table and its ARP table.

use std::net::Ipv4Addr;

use super::{Card, eventually};
use crate::error::require;
use crate::{Error, Result, World};
use crate::{Rank, Registers};

const MAC_RESET: u32 = 0x4;
const MAC_RX_STATUS: u32 = 0x204;
const MAC_FEC_CORRECTION: u32 = 0x1000;
const MAC_FEC_ENABLE: u32 = 0x107C;

const OWN_MAC: u32 = 0x10;
const OWN_IP: u32 = 0x18;
const GATEWAY: u32 = 0x1C;
/// Tables of the peer's address, its port, the own port and validity, with eight bytes to a socket.
const SOCKET_TABLES: [u32; 4] = [0x810, 0x890, 0x910, 0x990];
const SOCKETS: usize = 16;
const ARP_DISCOVERY: u32 = 0x1010;
/// A byte for each entry.
const ARP_VALID: u32 = 0x1100;
/// A word for each entry, with its bytes reversed.
const ARP_IPS: u32 = 0x1400;
const ARP_ENTRIES: u32 = 256;

pub(super) fn connect(
    card: &mut dyn Card,
    rs_fec: bool,
    ranks: &[Rank],
    world: &dyn World,
) -> Result<()> {
    require!(
        ranks.len() <= SOCKETS,
        "the UDP stack has {SOCKETS} sockets, too few for {} ranks",
        ranks.len()
    );
    bring_up_link(card.open("cmac_0:{cmac_0}")?.as_mut(), rs_fec)?;

    let (mut network, own) = (card.open("networklayer:{networklayer_0}")?, ranks[world.rank()]);
    let ip = own.ip.to_bits();
    network.write(OWN_IP, ip)?;
    network.write(GATEWAY, ip & !0xff | 1)?;
    let mac = network.read(OWN_MAC)?;
    network.write(OWN_MAC, mac & !0xff | ip & 0xff)?;
    for slot in 0..SOCKETS {
        let peer = ranks.get(slot).filter(|_| slot != world.rank());
        let entry =
            peer.map_or([0; 4], |peer| [peer.ip.to_bits(), peer.port.into(), own.port.into(), 1]);
        for (table, value) in SOCKET_TABLES.into_iter().zip(entry) {
            network.write(table + 8 * slot as u32, value)?;
        }
    }

    // A card misses requests while it sends its own, so discovery runs twice.
    for _ in 0..2 {
        world.barrier()?;
        [0, 1, 0].into_iter().try_for_each(|level| network.write(ARP_DISCOVERY, level))?;
    }
    let mut missing = Vec::new();
    let is_complete = eventually(|| {
        let known = arp_table(network.as_mut())?;
        let is_known_once = |ip| known.iter().filter(|&&it| it == ip).count() == 1;
        missing =
            ranks.iter().map(|it| it.ip).filter(|&ip| ip != own.ip && !is_known_once(ip)).collect();
        Ok(missing.is_empty())
    })?;
    if !is_complete {
        let cause = format!(
            "ARP found {missing:?} twice or not at all; check the cables and the rank file"
        );
        return Err(Error::system("set up the UDP stack", cause));
    }
    Ok(())
}

fn bring_up_link(mac: &mut dyn Registers, rs_fec: bool) -> Result<()> {
    let (enable, correction) = if rs_fec { (3, 7) } else { (0, 0) };
    if mac.read(MAC_FEC_ENABLE)? != enable {
        let writes = [
            (MAC_FEC_ENABLE, enable),
            (MAC_FEC_CORRECTION, correction),
            (MAC_RESET, 0xC000_0000),
            (MAC_RESET, 0),
        ];
        writes.into_iter().try_for_each(|(offset, value)| mac.write(offset, value))?;
    }
    if !eventually(|| Ok(mac.read(MAC_RX_STATUS)? & 1 == 1))? {
        return Err(Error::system(
            "set up the UDP stack",
            "the card has no link; check the cable, and that RS-FEC is as on the switch",
        ));
    }
    Ok(())
}

fn arp_table(network: &mut dyn Registers) -> Result<Vec<Ipv4Addr>> {
    let mut known = Vec::new();
    for first in (0..ARP_ENTRIES).step_by(4) {
        for (entry, flag) in (first..).zip(network.read(ARP_VALID + first)?.to_le_bytes()) {
            if flag & 1 == 1 {
                known.push(network.read(ARP_IPS + 4 * entry)?.to_le_bytes().into());
            }
        }
    }
    Ok(known)
}
