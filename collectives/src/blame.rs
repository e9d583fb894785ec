//! Tells a silent rank from one that is only waiting for it.
//!
//! A rank that dies in the middle of a collective may have reached some peers and not others. So a
//! rank that has waited long tells the rest for whom, and at the deadline they follow those reports.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use crate::call::{Header, Signature};
use crate::link::Link;
use crate::{DataType, Operation};

/// A report's context, which no communicator reaches.
const CONTEXT: u32 = u32::MAX;
/// A report lists no more ranks than fit in every link's packet.
const MOST_LISTED: usize = 1024;

fn header_about(call: &Header) -> Header {
    Signature::new(Operation::Barrier, DataType::I32, call.context as usize)
        .header(CONTEXT, call.tag)
}

/// Tells `peer` that `call` waits for the `awaited` ranks, unless there is no room yet.
pub(crate) fn report(link: &mut dyn Link, peer: usize, call: &Header, awaited: &[usize]) -> bool {
    let listed = awaited.iter().take(MOST_LISTED).flat_map(|&rank| (rank as u16).to_le_bytes());
    // A broken connection shows as the peer's absence.
    link.send(peer, &header_about(call), &Vec::from_iter(listed)).unwrap_or(true)
}

/// Each peer's last report: when it came, its header, and the ranks that it lists.
#[derive(Default)]
pub(crate) struct Reports(HashMap<usize, (Instant, Header, Vec<usize>)>);

impl Reports {
    /// Takes a packet if it is a report.
    pub(crate) fn take(&mut self, peer: usize, header: &Header, data: &[u8]) -> bool {
        if header.context == CONTEXT {
            let listed = data.as_chunks().0.iter().map(|&it| u16::from_le_bytes(it).into());
            self.0.insert(peer, (Instant::now(), *header, listed.collect()));
        }
        header.context == CONTEXT
    }

    /// The ranks that hold up the `awaited` ones and have not reported since `start`. If all have,
    /// it is the awaited ones themselves.
    pub(crate) fn culprits(
        &self,
        rank: usize,
        call: &Header,
        awaited: Vec<usize>,
        start: Instant,
    ) -> Vec<usize> {
        let (mut seen, mut unseen) = (BTreeSet::from([rank]), awaited.clone());
        let mut silent = BTreeSet::new();
        while let Some(peer) = unseen.pop() {
            match self.0.get(&peer).filter(|it| it.0 >= start && it.1 == header_about(call)) {
                _ if !seen.insert(peer) => {}
                Some((.., listed)) => unseen.extend(listed),
                None => drop(silent.insert(peer)),
            }
        }
        if silent.is_empty() { awaited } else { Vec::from_iter(silent) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::arithmetic::Store;
    use crate::call::Span;
    use crate::endpoint::Endpoint;
    use crate::exchange::{Exchange, Leg, Plan};
    use crate::{Error, Fault};

    /// Whom rank 0 blames when each rank waits for the one in `awaits`, or is silent.
    fn blamed(awaits: [Option<usize>; 4]) -> Vec<usize> {
        let links = crate::link::zeromq::threads(4, Duration::from_secs(60)).unwrap();
        let endpoints = links.into_iter().enumerate().map(|(rank, link)| {
            Endpoint::new(
                Box::new(link),
                rank,
                4,
                Duration::from_secs(if rank == 0 { 2 } else { 3 }),
            )
        });
        let endpoints = Vec::from_iter(endpoints);
        let wait = |rank: usize| {
            let header = Signature::new(Operation::Barrier, DataType::I32, 0).header(0, 1);
            let store = Store::for_result(0);
            let plan =
                Plan { rank, position: 0, piece: 8, arithmetic: None, overwrites: false, store };
            // SAFETY: every span is empty.
            let mut exchange = unsafe { Exchange::new(header, plan, None) };
            for peer in (0..4).filter(|&peer| peer != rank) {
                let incoming = (awaits[rank] == Some(peer)).then_some(Span::EMPTY);
                exchange.legs.push(Leg::new(peer, None, incoming));
            }
            endpoints[rank].drive(&mut exchange)
        };
        let outcome = std::thread::scope(|scope| {
            (1..4).for_each(|rank| drop(scope.spawn(move || wait(rank))));
            wait(0)
        });
        match outcome {
            Err(Error::Fault(Fault::Timeout { ranks, .. })) => ranks,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_end_of_a_chain_of_waiting_ranks_is_named() {
        assert_eq!(blamed([Some(2), Some(3), Some(1), None]), [3]);
    }

    #[test]
    fn in_a_circle_the_awaited_rank_is_named() {
        assert_eq!(blamed([Some(2), Some(0), Some(1), None]), [2]);
    }
}
