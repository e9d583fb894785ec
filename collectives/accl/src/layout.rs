//! Exchange memory: the 8 KiB of words through which driver and engine share their state.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use crate::{DType, Error, RankFile, Reduction, Result};

pub(super) const BYTES: u32 = 0x2000;

pub(super) const RX_COUNT: u32 = 0;
pub(super) const RX_BYTES: u32 = 4;
/// Each record: status, address (low, high), tag, length, source, sequence number.
pub(super) const RX_RECORDS: u32 = 8;
pub(super) const RX_RECORD_WORDS: u32 = 7;

/// Records end where the fixed registers begin.
pub(super) const RECORDS_END: u32 = TUNING;
/// Gather's fan-in and the size from which it applies, the most ranks of a flat broadcast, then the
/// most ranks and bytes of a flat reduce.
pub(super) const TUNING: u32 = 0x1FC4;
pub(super) const SCRATCH: u32 = 0x1FD8;
pub(super) const CYCLES: u32 = 0x1FF0;
pub(super) const CONFIGURED: u32 = 0x1FF4;
pub(super) const HARDWARE_ID: u32 = 0x1FF8;
pub(super) const RETURN_CODE: u32 = 0x1FFC;

pub(super) const NANOSECONDS_PER_CYCLE: u64 = 4;

/// A communicator is its size and the own rank, then these for each rank: address, port, inbound
/// and outbound sequence numbers, session and segment size.
pub(super) const RANK_WORDS: u32 = 6;
pub(super) const RANK_INBOUND: u32 = 2;
pub(super) const RANK_OUTBOUND: u32 = 3;
pub(super) const RANK_SESSION: u32 = 4;

/// The offset of word `field` of `rank` in the communicator at `offset`.
pub(super) fn rank_field(offset: u32, rank: u32, field: u32) -> u32 {
    offset.saturating_add(rank.saturating_mul(4 * RANK_WORDS)).saturating_add(8 + 4 * field)
}

/// The arithmetic unit's routes add these types in order, and the next five take their maximum.
pub(super) const ROUTES: [DType; 5] = [DType::F32, DType::F64, DType::I32, DType::I64, DType::F16];
pub(super) const FUNCTIONS: [Reduction; 2] = [Reduction::Sum, Reduction::Max];

/// The wide and narrow type of each arithmetic record, in the order in which they are written.
pub(super) const ARITHMETIC: [(DType, DType); 6] = [
    (DType::F16, DType::F16),
    (DType::F32, DType::F16),
    (DType::F32, DType::F32),
    (DType::F64, DType::F64),
    (DType::I32, DType::I32),
    (DType::I64, DType::I64),
];
pub(super) const ARITHMETIC_FUNCTION_COUNT: u32 = 5;
pub(super) const ARITHMETIC_ROUTES: u32 = 7;

/// Both sizes, their ratio in elements, the routes of compressor and decompressor, the number of
/// functions, whether they compute in the narrow type, and each one's route.
pub(super) fn arithmetic_record((wide, narrow): (DType, DType)) -> [u32; 9] {
    let route = ROUTES.iter().position(|&it| it == narrow).unwrap_or(0) as u32;
    let narrows = u32::from(wide != narrow);
    [
        wide.size() as u32,
        narrow.size() as u32,
        0,
        0,
        narrows,
        2,
        narrows,
        route,
        route + ROUTES.len() as u32,
    ]
}

/// How an engine reaches one rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rank {
    /// The address of its card.
    pub ip: Ipv4Addr,
    /// Its port.
    pub port: u16,
    /// What routes messages to it: a socket slot, a TCP session, a queue pair, or in an emulator its
    /// rank in the whole job.
    pub session: u32,
}

impl Rank {
    /// The ranks of a rank file, with ports from `first_port`.
    pub fn from_file(file: &RankFile, first_port: u16) -> Result<Vec<Self>> {
        let rank = |(address, session): (std::net::SocketAddr, u32)| match address.ip() {
            IpAddr::V4(ip) => Ok(Self { ip, port: address.port(), session }),
            ip => Err(Error::Invalid(format!("ACCL needs IPv4 addresses, not {ip}"))),
        };
        file.addresses(first_port)?.into_iter().zip(0..).map(rank).collect()
    }

    /// `size` emulated ranks on this host.
    pub fn loopback(size: usize, first_port: u16) -> Result<Vec<Self>> {
        Self::from_file(&RankFile::loopback(size), first_port)
    }
}

/// The network stack that an engine was built with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    /// The VNx UDP stack.
    Udp,
    /// TCP.
    Tcp,
    /// Coyote's RDMA, which alone has rendezvous, barrier and all-to-all.
    Rdma,
}

impl FromStr for Stack {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "udp" => Ok(Self::Udp),
            "tcp" => Ok(Self::Tcp),
            "cyt_rdma" | "rdma" => Ok(Self::Rdma),
            _ => Err(Error::Invalid(format!(
                "there is no stack `{text}`; the stacks are udp, tcp and cyt_rdma"
            ))),
        }
    }
}

/// What an engine says about its build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HardwareId(pub u32);

impl HardwareId {
    const FEATURES: [&str; 6] =
        ["internal DMA", "arithmetic", "compression", "kernel streams", "debug", "external DMA"];

    /// Its network stack.
    pub fn stack(self) -> Stack {
        [Stack::Udp, Stack::Tcp, Stack::Rdma, Stack::Udp][self.0 as usize & 3]
    }
}

impl fmt::Display for HardwareId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "commit {:06x}, {:?}", self.0 >> 8, self.stack())?;
        let mut present = Self::FEATURES.iter().zip(2..).filter(|(_, bit)| self.0 >> bit & 1 == 1);
        present.try_for_each(|(feature, _)| write!(f, ", {feature}"))
    }
}
