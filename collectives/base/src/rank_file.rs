use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use serde::Deserialize;

use crate::error::require;
use crate::{Error, MAX_RANKS, Result};

/// ACCL's list of each rank's address: `{"ips": ["10.0.0.1", "10.0.0.2"]}`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct RankFile {
    /// The address of each rank, in order.
    pub ips: Vec<IpAddr>,
}

impl RankFile {
    /// The port of rank 0 unless another is given. Rank `i` has the `i`th after it.
    pub const FIRST_PORT: u16 = 5500;
    const MOST_BYTES: u64 = 1 << 20;

    /// Reads a file of at most 1 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |cause: &dyn std::fmt::Display| {
            let (path, form) = (path.display(), r#"{"ips": ["10.0.0.1", "10.0.0.2"]}"#);
            Error::Invalid(format!(
                "cannot read the rank file {path}: {cause}; expected text like {form}"
            ))
        };
        let text = xpu_files::read_text(path, Self::MOST_BYTES).map_err(|cause| refuse(&cause))?;
        let file: Self = serde_json::from_str(&text).map_err(|cause| refuse(&cause))?;
        if !(1..=MAX_RANKS).contains(&file.ips.len()) {
            return Err(refuse(&format_args!(
                "it lists {} ranks, not 1 to {MAX_RANKS}",
                file.ips.len()
            )));
        }
        Ok(file)
    }

    /// `size` ranks on this host.
    pub fn loopback(size: usize) -> Self {
        Self { ips: vec![std::net::Ipv4Addr::LOCALHOST.into(); size] }
    }

    /// Each rank's address and port.
    pub fn addresses(&self, first_port: u16) -> Result<Vec<SocketAddr>> {
        let size = self.ips.len();
        require!(
            first_port > 0 && usize::from(first_port) + size <= 1 << 16,
            "{size} ports from {first_port} do not all lie in 1..=65535"
        );
        Ok(self
            .ips
            .iter()
            .zip(first_port..=u16::MAX)
            .map(|(&ip, port)| SocketAddr::new(ip, port))
            .collect())
    }
}
