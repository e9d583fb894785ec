//! The same work in the best way that `cudarc` documents: one stream without event tracking, a graph
//! for a replay, and the same kind of host memory for a transfer.

use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaGraph, CudaSlice, CudaStream, DriverError, LaunchConfig,
    PinnedHostSlice, PushKernelArg,
};
use xpu::{Device, Language, Source};

use super::Trial;
use super::launch::{ITEMS, Manner};
use super::throughput::{SCALE, triad_inputs, verify_triad};
use super::transfer::{Direction, pattern, repeats, verify_pattern};
use crate::{Case, Error, Result, Workload, verify};

const KERNELS: &str = r#"
extern "C" __global__ void increment(unsigned* counters, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) counters[i] += 1;
}
extern "C" __global__ void triad(const float* b, const float* c, float scale, float* a, size_t count) {
    size_t i = 4 * ((size_t)blockIdx.x * blockDim.x + threadIdx.x);
    if (i + 4 <= count) {
        float4 x = *(const float4*)(b + i), y = *(const float4*)(c + i);
        *(float4*)(a + i) =
            make_float4(x.x + scale * y.x, x.y + scale * y.y, x.z + scale * y.z, x.w + scale * y.w);
    } else {
        for (; i < count; i++) a[i] = b[i] + scale * c[i];
    }
}
"#;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Failed(format!("cudarc: {error}"))
    }
}

pub(super) struct Peer {
    stream: Arc<CudaStream>,
    device: Device,
}

/// A peer's data and its three steps, each of which ends with a wait for the stream.
pub(super) struct Steps<S> {
    stream: Arc<CudaStream>,
    state: S,
    reset: fn(&Arc<CudaStream>, &mut S) -> Result<()>,
    run: fn(&Arc<CudaStream>, &mut S) -> Result<()>,
    verify: fn(&Arc<CudaStream>, &mut S) -> Result<()>,
}

impl<S> Workload for Steps<S> {
    fn reset(&mut self) -> Result<()> {
        (self.reset)(&self.stream, &mut self.state)?;
        Ok(self.stream.synchronize()?)
    }

    fn run(&mut self) -> Result<()> {
        (self.run)(&self.stream, &mut self.state)?;
        Ok(self.stream.synchronize()?)
    }

    fn verify(&mut self) -> Result<()> {
        (self.verify)(&self.stream, &mut self.state)
    }
}

impl Trial<'_> {
    /// Adds the peer to `case`, if it was asked for.
    pub(super) fn with_cudarc<W: Workload + 'static>(
        &self,
        case: Case<'static>,
        prepare: impl FnOnce(Peer) -> Result<W> + 'static,
    ) -> Case<'static> {
        let device = self.device.clone();
        match self.against {
            Some("cudarc") => case.peer("cudarc", move || prepare(Peer::open(device)?)),
            _ => case,
        }
    }
}

fn groups_of_256(items: usize) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (items.div_ceil(256) as u32, 1, 1),
        block_dim: (256, 1, 1),
        shared_mem_bytes: 0,
    }
}

struct Launches {
    graph: Option<CudaGraph>,
    counters: CudaSlice<u32>,
    function: CudaFunction,
    count: u32,
    manner: Manner,
}

impl Launches {
    fn enqueue(&mut self, stream: &CudaStream) -> Result<()> {
        for _ in 0..self.count {
            let mut launch = stream.launch_builder(&self.function);
            launch.arg(&mut self.counters).arg(&(ITEMS as u32));
            // SAFETY: these are the kernel's arguments.
            unsafe { launch.launch(groups_of_256(ITEMS))? };
            if self.manner == Manner::WithWaits {
                stream.synchronize()?;
            }
        }
        Ok(())
    }
}

struct Transfer {
    ordinary: Vec<u32>,
    pinned: Option<PinnedHostSlice<u32>>,
    source: CudaSlice<u32>,
    target: CudaSlice<u32>,
    direction: Direction,
}

impl Peer {
    fn open(device: Device) -> Result<Self> {
        // SAFETY: it only tries to load the driver, whose absence would make cudarc panic.
        if !unsafe { cudarc::driver::sys::is_culib_present() } {
            return Err(Error::Failed("cudarc does not find the CUDA driver".to_owned()));
        }
        let context = CudaContext::new(device.selector().index as usize)?;
        // SAFETY: all the peer's work is on one stream.
        unsafe { context.disable_event_tracking() };
        Ok(Self { stream: context.new_stream()?, device })
    }

    fn function(&self, name: &str) -> Result<CudaFunction> {
        let program = self.device.compile(&Source::new("cudarc_peer", Language::Cuda, KERNELS))?;
        let image = cudarc::nvrtc::Ptx::from_binary(program.image().unwrap_or_default());
        Ok(self.stream.context().load_module(image)?.load_function(name)?)
    }

    pub(super) fn launches(self, count: u32, manner: Manner) -> Result<impl Workload + use<>> {
        let counters = self.stream.alloc_zeros::<u32>(ITEMS)?;
        let function = self.function("increment")?;
        let mut launches = Launches { graph: None, counters, function, count, manner };
        if manner == Manner::Replayed {
            self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
            let enqueued = launches.enqueue(&self.stream);
            launches.graph = self.stream.end_capture(CUgraphInstantiate_flags(0))?;
            enqueued?;
            let no_graph = || Error::Failed("cudarc captured no graph".to_owned());
            launches.graph.as_ref().ok_or_else(no_graph)?.upload()?;
        }
        Ok(Steps {
            state: launches,
            reset: |stream, launches| Ok(stream.memset_zeros(&mut launches.counters)?),
            run: |stream, launches| match &launches.graph {
                Some(graph) => Ok(graph.launch()?),
                None => launches.enqueue(stream),
            },
            verify: |stream, Launches { counters, count, .. }| {
                verify::equal("counters", &stream.clone_dtoh(counters)?, &[*count; ITEMS])
            },
            stream: self.stream,
        })
    }

    pub(super) fn transfer(
        self,
        words: usize,
        direction: Direction,
        is_pinned: bool,
    ) -> Result<impl Workload + use<>> {
        let (stream, ordinary) = (self.stream, (0..words).map(pattern).collect::<Vec<_>>());
        // SAFETY: it is filled at once. Flags of 0 leave it cached, as xpu's is.
        let mut pinned = is_pinned
            .then(|| unsafe { stream.context().alloc_pinned_with_flags(words, 0) })
            .transpose()?;
        if let Some(pinned) = &mut pinned {
            pinned.as_mut_slice()?.copy_from_slice(&ordinary);
        }
        let (source, target) = (stream.clone_htod(&ordinary)?, stream.alloc_zeros(words)?);
        Ok(Steps {
            state: Transfer { ordinary, pinned, source, target, direction },
            reset: |stream, transfer| match transfer.direction {
                Direction::Download => transfer.parts().map(|(host, ..)| host.fill(0)),
                _ => Ok(stream.memset_zeros(&mut transfer.target)?),
            },
            run: |stream, transfer| {
                let (direction, is_pinned) = (transfer.direction, transfer.pinned.is_some());
                let (host, source, target) = transfer.parts()?;
                Ok((0..repeats(host.len())).try_for_each(|_| match direction {
                    Direction::Upload => stream.memcpy_htod(&*host, target),
                    // The driver itself waits for a download to ordinary memory.
                    Direction::Download if !is_pinned => stream.memcpy_dtoh(source, &mut *host),
                    Direction::Download => {
                        stream.memcpy_dtoh(source, &mut *host).and_then(|()| stream.synchronize())
                    }
                    Direction::Within => stream.memcpy_dtod(source, target),
                })?)
            },
            verify: |stream, transfer| match transfer.direction {
                Direction::Download => verify_pattern(transfer.parts()?.0),
                _ => verify_pattern(&stream.clone_dtoh(&transfer.target)?),
            },
            stream,
        })
    }

    pub(super) fn allocations(self, words: usize) -> impl Workload + use<> {
        Steps {
            stream: self.stream,
            state: (None::<CudaSlice<u32>>, words),
            reset: |_, _| Ok(()),
            run: |stream, (last, words)| {
                for _ in 0..repeats(*words) {
                    *last = None;
                    *last = Some(stream.alloc_zeros(*words)?);
                }
                Ok(())
            },
            verify: |stream, (last, words)| {
                let values = last.as_ref().map(|last| stream.clone_dtoh(last)).transpose()?;
                verify::equal("buffer", &values.unwrap_or_default(), &vec![0; *words])
            },
        }
    }

    pub(super) fn triad(self, count: usize) -> Result<impl Workload + use<>> {
        let [b, c] = triad_inputs(count).map(|values| self.stream.clone_htod(&values));
        Ok(Steps {
            state: (self.stream.alloc_zeros::<f32>(count)?, b?, c?, self.function("triad")?),
            reset: |stream, (a, ..)| Ok(stream.memset_zeros(a)?),
            run: |stream, (a, b, c, function)| {
                let count = a.len();
                for _ in 0..repeats(count) {
                    let mut launch = stream.launch_builder(function);
                    launch.arg(&*b).arg(&*c).arg(&SCALE).arg(&mut *a).arg(&count);
                    // SAFETY: these are the kernel's arguments.
                    unsafe { launch.launch(groups_of_256(count.div_ceil(4)))? };
                }
                Ok(())
            },
            verify: |stream, (a, ..)| verify_triad(&stream.clone_dtoh(a)?),
            stream: self.stream,
        })
    }
}

impl Transfer {
    /// The host's side, the source and the target.
    fn parts(&mut self) -> Result<(&mut [u32], &CudaSlice<u32>, &mut CudaSlice<u32>)> {
        let pinned = self.pinned.as_mut().map(PinnedHostSlice::as_mut_slice).transpose()?;
        Ok((pinned.unwrap_or(&mut self.ordinary), &self.source, &mut self.target))
    }
}
