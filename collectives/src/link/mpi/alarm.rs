//! Faults, on a channel of their own so that they wait behind no data.

use crate::mpi::{Channel, GRACE, Message, Mpi, Transfer, poll_for};
use crate::{Fault, Result};

/// Enough for a fault that lists every rank.
const ROOM: usize = 64 << 10;

pub(super) struct Alarm {
    channel: Channel,
    receive: Option<Transfer>,
    fault: Option<Fault>,
}

impl Alarm {
    pub(super) fn new(channel: Channel) -> Result<Self> {
        Ok(Self { channel, receive: Some(channel.receive(vec![0; ROOM], None)?), fault: None })
    }

    /// The first fault that this rank raised or heard of.
    pub(super) fn fault(&mut self) -> Option<Fault> {
        let mpi = self.channel.mpi;
        if let Some(outcome) = self.receive.as_mut().and_then(|it| it.finish(mpi).transpose()) {
            self.receive = None;
            match outcome {
                Ok(Message { sender, bytes, .. }) => {
                    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
                    self.fault = Some(Fault::decode(text, sender));
                    Mpi::abandon();
                }
                // Some libraries end a receive from any rank when one dies. A deadline will name it.
                Err(error) => tracing::warn!(%error, "cannot listen for other ranks' faults"),
            }
        }
        self.fault.clone()
    }

    /// Tells `ranks` of a fault, unless one is already known.
    pub(super) fn raise(&mut self, fault: &Fault, ranks: impl Iterator<Item = usize>) {
        if self.fault().is_some() {
            return;
        }
        (self.fault, self.receive) = (Some(fault.clone()), None);
        Mpi::abandon();
        // Some MPIs do not survive a send to a dead rank, so those at fault hear last.
        let (blamed, others): (Vec<_>, _) = ranks.partition(|rank| fault.ranks().contains(rank));
        for ranks in [others, blamed] {
            self.channel.tell(ranks, &fault.encode(), 0);
        }
    }

    pub(super) fn close(&mut self) -> Result<()> {
        self.receive.take().map_or(Ok(()), |receive| receive.cancel(self.channel.mpi))
    }
}

impl Channel {
    /// Sends `bytes` to those of `ranks` that will take them. Some may be dead.
    pub(super) fn tell(self, ranks: impl IntoIterator<Item = usize>, bytes: &[u8], tag: i32) {
        let sends = ranks.into_iter().filter_map(|peer| self.send(bytes.to_vec(), peer, tag).ok());
        let mut sends: Vec<_> = sends.collect();
        // They move only while MPI is polled, and this rank may not do that again.
        drop(poll_for(GRACE, || {
            sends.retain_mut(|send| matches!(send.finish(self.mpi), Ok(None)));
            Ok(sends.is_empty())
        }));
    }
}
