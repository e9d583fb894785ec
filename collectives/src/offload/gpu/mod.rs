//! Collectives that stay on GPUs: IPC within a host, and NCCL or RCCL beyond it.
//!
//! They are put on the device's default queue, and their calls return without waiting for it.

mod ipc;
mod kernels;
mod nccl;
mod signals;
mod watcher;

use std::collections::HashMap;
use std::sync::Arc;

use xpu_core::{Backend, Device};

use self::ipc::Windows;
use self::nccl::Nccl;
use super::{Offer, Offload};
use crate::algorithms::Peers;
use crate::arithmetic::Arithmetic;
use crate::call::Call;
use crate::endpoint::Endpoint;
use crate::{Reduction, Result};

#[derive(Debug, PartialEq)]
enum Path<I = Box<Windows>, N = Nccl> {
    Ipc(I),
    Nccl(N),
    /// Some rank could not set up either way, so data goes through the hosts.
    Staged,
}

struct Gpus {
    endpoint: Arc<Endpoint>,
    insists_on_nccl: bool,
    /// For each communicator, the device of its last call and how that reaches the others.
    paths: HashMap<u32, (Device, Path)>,
}

pub(crate) fn offload(endpoint: Arc<Endpoint>, insists_on_nccl: bool) -> Box<dyn Offload> {
    Box::new(Gpus { endpoint, insists_on_nccl, paths: HashMap::new() })
}

/// The one device that holds all that the call uses.
fn device_of<'a>(call: &Call<'a>) -> Option<&'a Device> {
    let mut devices =
        [call.input, call.output].into_iter().filter(|it| !it.is_empty()).map(|it| it.device());
    let first = devices.next()??;
    devices.all(|other| other == Some(first)).then_some(first)
}

/// Takes the best path that opens. For each, the inner error is one that every rank has.
fn connect<I, N>(
    insists_on_nccl: bool,
    ipc: Option<impl FnOnce() -> Result<Result<I>>>,
    nccl: impl FnOnce() -> Result<Result<N>>,
) -> Result<Path<I, N>> {
    if let Some(ipc) = ipc.filter(|_| !insists_on_nccl) {
        match ipc()? {
            Ok(windows) => return Ok(Path::Ipc(windows)),
            // Cards without peer access, as GeForce's are, still have NCCL.
            Err(reason) => tracing::info!(%reason, "the GPUs cannot read each other's memory"),
        }
    }
    match nccl()? {
        Err(reason) if !insists_on_nccl => {
            tracing::warn!(%reason, "GPU buffers will pass through the host");
            Ok(Path::Staged)
        }
        outcome => outcome.map(Path::Nccl),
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
            let endpoint = &self.endpoint;
            let ipc = || Ok(Windows::open(peers, endpoint, device)?.map(Box::new));
            let ipc = Some(ipc).filter(|_| peers.layout.hosts == 1);
            let path = connect(self.insists_on_nccl, ipc, || Nccl::open(peers, endpoint, device))?;
            self.paths.insert(peers.context, (device.clone(), path));
        }
        // The sum of complex numbers is that of their parts. Only the host has their product.
        let Arithmetic { data_type, reduction } = call.signature.arithmetic;
        let arithmetic = Arithmetic { data_type: data_type.real(), reduction };
        match self.paths.get_mut(&peers.context) {
            _ if data_type.is_complex() && reduction == Reduction::Product => Ok(false),
            Some((_, Path::Ipc(windows))) => windows.run(peers, call, arithmetic).map(|()| true),
            Some((_, Path::Nccl(nccl))) => nccl.run(peers, call, arithmetic),
            Some((_, Path::Staged)) | None => Ok(false),
        }
    }

    fn forget(&mut self, context: u32) {
        self.paths.remove(&context);
    }
}

#[test]
fn nccl_serves_where_ipc_fails_and_the_host_where_both_do() {
    let mock =
        |works: bool| move || Ok(works.then_some(()).ok_or(crate::Error::system("open", "mock")));
    let path = |insists, ipc: Option<bool>, nccl| connect(insists, ipc.map(mock), mock(nccl)).ok();
    assert_eq!(path(false, Some(true), true), Some(Path::Ipc(())));
    assert_eq!(path(false, Some(false), true), Some(Path::Nccl(())));
    assert_eq!(path(false, None, true), Some(Path::Nccl(())));
    assert_eq!(path(false, Some(false), false), Some(Path::Staged));
    assert_eq!(path(true, Some(true), true), Some(Path::Nccl(())));
    assert_eq!(path(true, Some(true), false), None);
}
