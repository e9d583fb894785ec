//! Collectives that stay on GPUs: IPC within a host, and NCCL or RCCL beyond it.

mod ipc;
mod kernels;
mod nccl;

use std::collections::HashMap;

use xpu_core::{Backend, Device};

use self::ipc::Windows;
use self::nccl::Nccl;
use super::{Offer, Offload};
use crate::Result;
use crate::algorithms::Peers;
use crate::call::Call;

enum Path {
    Ipc(Windows),
    Nccl(Nccl),
    /// Some rank could not set up the better way, so data goes through the hosts.
    Staged,
}

struct Gpus {
    is_on_one_host: bool,
    insists_on_nccl: bool,
    /// For each communicator, the device of its last call and how that reaches the others.
    paths: HashMap<u32, (Device, Path)>,
}

pub(crate) fn offload(is_on_one_host: bool, insists_on_nccl: bool) -> Box<dyn Offload> {
    Box::new(Gpus { is_on_one_host, insists_on_nccl, paths: HashMap::new() })
}

/// The one device that holds all that the call uses.
fn device_of<'a>(call: &Call<'a>) -> Option<&'a Device> {
    let mut devices =
        [call.input, call.output].into_iter().filter(|it| !it.is_empty()).map(|it| it.device());
    let first = devices.next()??;
    devices.all(|other| other == Some(first)).then_some(first)
}

impl Gpus {
    fn connect(&self, peers: &Peers<'_>, device: &Device) -> Result<Path> {
        let path = if self.is_on_one_host && !self.insists_on_nccl {
            Windows::open(peers, device)?.map(Path::Ipc)
        } else {
            Nccl::open(peers, device)?.map(Path::Nccl)
        };
        match path {
            Err(reason) if !self.insists_on_nccl => {
                tracing::warn!(%reason, "GPU buffers will pass through the host");
                Ok(Path::Staged)
            }
            path => path,
        }
    }
}

/// Gives `outcome` only if every rank succeeded. The outer error is the job's.
fn together<T>(peers: &Peers<'_>, outcome: Result<T>) -> Result<Result<T>> {
    let failed = peers.share(u32::from(outcome.is_err()))?.iter().position(|&it| it == 1);
    Ok(outcome.and_then(|value| match failed {
        Some(rank) => Err(crate::Error::system(
            "connect the GPUs",
            format_args!("rank {} could not", peers.members[rank]),
        )),
        None => Ok(value),
    }))
}

impl Offload for Gpus {
    fn offer(&self, call: &Call<'_>) -> Option<Offer> {
        match device_of(call)?.selector().backend {
            Backend::Cuda => Some(Offer::Cuda),
            Backend::Hip => Some(Offer::Hip),
            _ => None,
        }
    }

    fn run(&mut self, peers: &Peers<'_>, call: &Call<'_>) -> Result<bool> {
        let Some(device) = device_of(call) else { return Ok(false) };
        if !peers.all(self.paths.get(&peers.context).is_some_and(|(known, _)| known == device))? {
            self.paths.remove(&peers.context);
            self.paths.insert(peers.context, (device.clone(), self.connect(peers, device)?));
        }
        match self.paths.get_mut(&peers.context) {
            Some((_, Path::Ipc(windows))) => windows.run(peers, call).map(|()| true),
            Some((_, Path::Nccl(nccl))) => nccl.run(peers, call).map(|()| true),
            Some((_, Path::Staged)) | None => Ok(false),
        }
    }

    fn forget(&mut self, context: u32) {
        self.paths.remove(&context);
    }
}
