//! How ranks find each other: all call on rank 0, which tells them who came.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Fault, Job, Result};

const RETRY: Duration = Duration::from_millis(2);
const LONGEST_MESSAGE: usize = 1 << 20;
/// How long rank 0 listens to a caller that says nothing.
const GREETING: Duration = Duration::from_secs(5);

pub(crate) trait Connection: Read + Write {
    fn wait_at_most(&self, limit: Duration) -> io::Result<()>;
}

macro_rules! connection {
    ($stream:ty) => {
        impl Connection for $stream {
            fn wait_at_most(&self, limit: Duration) -> io::Result<()> {
                self.set_nonblocking(false)?;
                self.set_read_timeout(Some(limit))
            }
        }
    };
}

connection!(TcpStream);
#[cfg(target_os = "linux")]
connection!(std::os::unix::net::UnixStream);

#[derive(Serialize, Deserialize)]
struct Greeting<Card> {
    version: String,
    rank: usize,
    size: usize,
    card: Card,
}

pub(crate) struct Meeting {
    rank: usize,
    size: usize,
    start: Instant,
    timeout: Duration,
}

impl Meeting {
    pub(crate) fn new(job: &Job, timeout: Duration) -> Self {
        Self { rank: job.rank, size: job.size, start: Instant::now(), timeout }
    }

    fn never_joined(&self, ranks: Vec<usize>) -> Fault {
        Fault::NeverJoined { ranks, seconds: self.timeout.as_secs_f64() }
    }

    /// Rank 0's part. Returns the connections of the other ranks and the cards of all, in order.
    pub(crate) fn host<C: Connection, Card: Serialize + DeserializeOwned>(
        &self,
        mut accept: impl FnMut() -> io::Result<C>,
        own: Card,
    ) -> Result<(Vec<C>, Vec<Card>)> {
        let mut guests = Vec::new();
        let mut cards: Vec<_> = (0..self.size).map(|_| None).collect();
        cards[0] = Some(own);
        let mut fault = None;
        while fault.is_none() && guests.len() + 1 < self.size {
            let greeted = accept().and_then(|mut guest| {
                guest.wait_at_most(GREETING)?;
                Ok((read::<Greeting<Card>>(&mut guest)?, guest))
            });
            if let Ok((greeting, guest)) = greeted {
                let rank = greeting.rank;
                let is_vacant = cards.get(rank).is_some_and(Option::is_none);
                fault = self
                    .objection(&greeting, is_vacant)
                    .map(|reason| Fault::Failed { rank, reason });
                if is_vacant {
                    cards[rank] = Some(greeting.card);
                }
                guests.push((rank, guest));
            } else if self.start.elapsed() >= self.timeout {
                fault = Some(
                    self.never_joined((0..self.size).filter(|&it| cards[it].is_none()).collect()),
                );
            } else {
                std::thread::sleep(RETRY);
            }
        }
        // Frees the address before any guest can call on it for another job.
        drop(accept);
        let verdict =
            fault.map_or_else(|| Ok(cards.into_iter().flatten().collect::<Vec<_>>()), Err);
        guests.sort_by_key(|(rank, _)| *rank);
        for (rank, guest) in &mut guests {
            if let Err(error) = write(guest, &verdict) {
                tracing::warn!(%error, rank, "a rank hung up while joining");
            }
        }
        Ok((guests.into_iter().map(|(_, guest)| guest).collect(), verdict?))
    }

    fn objection<Card>(&self, greeting: &Greeting<Card>, is_vacant: bool) -> Option<String> {
        if greeting.version != env!("CARGO_PKG_VERSION") {
            Some(format!(
                "it runs xpu {}, and rank 0 {}",
                greeting.version,
                env!("CARGO_PKG_VERSION")
            ))
        } else if greeting.size != self.size {
            Some(format!("it expects {} ranks, and rank 0 {}", greeting.size, self.size))
        } else {
            (!is_vacant)
                .then(|| "two processes claim that rank; give each job its own XPU_JOB".into())
        }
    }

    /// Calls rank 0 until it answers.
    pub(crate) fn reach<C>(&self, mut connect: impl FnMut() -> io::Result<C>) -> Result<C> {
        loop {
            match connect() {
                Ok(connection) => return Ok(connection),
                Err(error) if self.start.elapsed() >= self.timeout => {
                    tracing::warn!(%error, "cannot reach rank 0");
                    return Err(self.never_joined(vec![0]).into());
                }
                Err(_) => std::thread::sleep((self.start.elapsed() / 8).clamp(RETRY, 100 * RETRY)),
            }
        }
    }

    /// The part of every other rank. Returns the cards of all, in order.
    pub(crate) fn attend<Card: Serialize + DeserializeOwned>(
        &self,
        host: &mut impl Connection,
        card: Card,
    ) -> Result<Vec<Card>> {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let greeting = Greeting { version, rank: self.rank, size: self.size, card };
        let verdict = (host.wait_at_most(self.timeout.saturating_add(2 * GREETING)))
            .and_then(|()| write(host, &greeting))
            .and_then(|()| read::<Result<Vec<Card>, Fault>>(host));
        match verdict {
            Ok(Ok(cards)) if cards.len() != self.size => Err(Fault::malformed(0).into()),
            Ok(verdict) => Ok(verdict?),
            Err(error) => Err(Fault::Failed {
                rank: 0,
                reason: format!("it did not finish joining: {error}"),
            }
            .into()),
        }
    }
}

fn write(connection: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_vec(message)?;
    connection.write_all(&[&(text.len() as u32).to_le_bytes()[..], &text].concat())
}

fn read<M: DeserializeOwned>(connection: &mut impl Read) -> io::Result<M> {
    let mut length = [0; 4];
    connection.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > LONGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut text = vec![0; length];
    connection.read_exact(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
}
