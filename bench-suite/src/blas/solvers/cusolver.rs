//! cuSOLVER, on xpu's stream and buffers. Its workspace is allocated before the timing.

use libloading::Library;
use xpu::backends::cuda;
use xpu::blas::{DType, Triangle};
use xpu::{Arg, Device, Queue};

use super::{Call, Method, Operands, Peer, PivotFormat, System};
use crate::blas::peers::{Entry, open, padded};
use crate::{Error, Result};

const NO_TRANSPOSE: usize = 0;
/// The default algorithms.
const NO_PARAMETERS: usize = 0;

pub(super) struct Cusolver {
    library: &'static Library,
    queue: Queue,
    handle: usize,
}

fn address<T>(place: &mut T) -> usize {
    (&raw mut *place).expose_provenance()
}

impl Cusolver {
    pub(super) fn load(device: &Device) -> Result<Self> {
        let candidates = cuda::library_candidates("cusolver", &[12, 11]);
        let remedy = "install it, as with `pip install nvidia-cusolver`";
        let library = open("XPU_CUSOLVER", candidates, remedy)?;
        let mut cusolver = Self { library, queue: device.queue(), handle: 0 };
        let mut handle = 0_usize;
        // SAFETY: it writes a local, and the stream is the current context's.
        unsafe {
            cusolver.call("Create", &[], &[address(&mut handle)])?;
            cusolver.handle = handle;
            let stream = cuda::stream(&cusolver.queue)?.expose_provenance();
            cusolver.call("SetStream", &[], &[handle, stream])?;
        }
        Ok(cusolver)
    }

    /// # Safety
    ///
    /// The function takes these words, and uses no buffers but these.
    unsafe fn call(&self, name: &str, buffers: &[Arg], words: &[usize]) -> Result<()> {
        let entry = Entry::find(self.library, &format!("cusolverDn{name}"))?;
        // SAFETY: the caller's promise is the same.
        let call = |_| unsafe { entry.call::<u32>(&padded(words), [0.0; 4]) };
        match cuda::enqueue(&self.queue, buffers, call)? {
            0 => Ok(()),
            status => Err(Error::Failed(format!("cusolverDn{name} gave status {status}"))),
        }
    }
}

impl Peer for Cusolver {
    fn prepare<'a>(&'a self, system: &'a System) -> Result<(Call<'a>, PivotFormat)> {
        let &System { n, sides, batch: 1, .. } = system else {
            return Err(Error::Failed("its batches are not compared".to_owned()));
        };
        let (handle, is_refined) = (self.handle, system.solver.method == Method::Refined);
        let (kind, refining) = match system.solver.kind {
            DType::F32 => (0, ""),
            DType::F64 => (1, "DSgesv"),
            DType::C32 => (4, ""),
            _ => (5, "ZCgesv"),
        };
        let uplo = usize::from(system.triangle == Triangle::Upper);
        let (factoring, solving, first) = match system.is_definite() {
            true => ("Xpotrf", "Xpotrs", [uplo; 2]),
            false => ("Xgetrf", "Xgetrs", [n, NO_TRANSPOSE]),
        };

        let (mut device_bytes, mut host_bytes) = (0_usize, 0_usize);
        let sizes = [address(&mut device_bytes), address(&mut host_bytes)];
        // SAFETY: these are the queries' arguments. They read no matrix, and write the two sizes.
        unsafe {
            if is_refined {
                let words = [handle, n, sides, 0, n, 0, 0, n, 0, n, 0, sizes[0]];
                self.call(&format!("{refining}_bufferSize"), &[], &words)?;
            } else {
                let words = [handle, NO_PARAMETERS, first[0], n, kind, 0, n, kind];
                self.call(&format!("{factoring}_bufferSize"), &[], &[&words[..], &sizes].concat())?;
            }
        }
        let device = self.queue.device();
        let mut work = device.zeros::<u8>(device_bytes.max(1))?;
        let mut host_work = vec![0u8; host_bytes];
        let mut infos = device.zeros::<i32>(2)?;

        let call = move |Operands { a, b, x, pivots }: &mut Operands| {
            let pointers =
                [&*a, b, x, &work].map(|it| cuda::device_pointer(it).map(|it| it as usize));
            let [matrix, given, solution, room] = pointers;
            let (matrix, room) = (matrix?, room?);
            let exchanges = cuda::device_pointer(&*pivots)? as usize;
            let info = cuda::device_pointer(&infos)? as usize;
            let buffers = [
                Arg::write(a),
                Arg::read(*b),
                Arg::write(x),
                Arg::write(pivots),
                Arg::write(&mut work),
                Arg::write(&mut infos),
            ];
            let mut steps = -1_i32;
            let pivots: &[usize] = match system.solver.method {
                Method::Potrf | Method::Posv => &[],
                Method::Unpivoted => &[0],
                _ => &[exchanges],
            };
            // SAFETY: these are the routines' arguments, and the buffers have the system's lengths.
            unsafe {
                if is_refined {
                    let system = [handle, n, sides, matrix, n, exchanges, given?, n, solution?, n];
                    let rest = [room, device_bytes, address(&mut steps), info];
                    self.call(refining, &buffers, &[&system[..], &rest].concat())?;
                } else {
                    let head = [handle, NO_PARAMETERS, first[0], n, kind, matrix, n];
                    let host_room = host_work.as_mut_ptr().expose_provenance();
                    let rest = [kind, room, device_bytes, host_room, host_bytes, info];
                    self.call(factoring, &buffers, &[&head, pivots, &rest].concat())?;
                    if sides > 0 {
                        let head = [handle, NO_PARAMETERS, first[1], n, sides, kind, matrix, n];
                        let rest = [kind, solution?, n, info + size_of::<i32>()];
                        self.call(solving, &buffers, &[&head, pivots, &rest].concat())?;
                    }
                }
            }
            match infos.to_vec()?[..] {
                [0, 0] => Ok(usize::try_from(steps).ok()),
                ref infos => Err(Error::Failed(format!("it gave info = {infos:?}"))),
            }
        };
        Ok((Box::new(call), PivotFormat { words: 2, first_row: 1 }))
    }
}

impl Drop for Cusolver {
    fn drop(&mut self) {
        // SAFETY: the handle is cuSOLVER's own or null, and is not used again.
        if let Err(error) = unsafe { self.call("Destroy", &[], &[self.handle]) } {
            tracing::warn!(%error, "cannot close cuSOLVER");
        }
    }
}
