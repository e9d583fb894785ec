//! CUB, built from `cub.cu`, on xpu's stream and buffers. Its memory is allocated before the timing.

use std::ffi::c_void;

use libloading::Library;
use xpu::Buffer;
use xpu::backends::cuda;

use super::{Operands, Trial};
use crate::{Error, Result, Workload};

#[repr(C)]
struct Arguments {
    room: u64,
    room_bytes: usize,
    values: u64,
    results: u64,
    counts: u64,
    spare: u64,
    bytes: u64,
    length: i32,
    stream: *mut c_void,
}

type Function = unsafe extern "C" fn(&mut Arguments) -> i32;

pub(super) fn load() -> Result<&'static Library> {
    let remedy = "build it as bench-suite/src/primitives/cub.cu says";
    crate::library::open("XPU_CUB", vec!["libxpu_cub.so".into()], remedy)
}

pub(super) struct Cub {
    trial: Trial,
    function: Function,
    arguments: Arguments,
    /// What `room` and `spare` point to.
    memory: Vec<Buffer<u8>>,
}

impl Cub {
    pub(super) fn new(library: &'static Library, trial: Trial) -> Result<Self> {
        let name = format!("cub_{}", trial.benchmark.name);
        // SAFETY: that is the signature of each function in `cub.cu`.
        let function = unsafe { library.get::<Function>(name.as_bytes()) };
        let function = *function.map_err(|error| Error::Failed(error.to_string()))?;
        let device = trial.queue.device().clone();
        let Operands { values, bytes, results, counts } = &trial.operands;
        let spare = device.zeros(2 * size_of::<u32>() * values.len())?;
        let arguments = Arguments {
            room: 0,
            room_bytes: 0,
            values: cuda::device_pointer(values)?,
            results: cuda::device_pointer(results)?,
            counts: cuda::device_pointer(counts)?,
            spare: cuda::device_pointer(&spare)?,
            bytes: cuda::device_pointer(bytes)?,
            length: values.len() as i32,
            stream: std::ptr::null_mut(),
        };
        let mut cub = Self { trial, function, arguments, memory: vec![spare] };
        cub.run()?;
        let room = device.zeros(cub.arguments.room_bytes.max(1))?;
        cub.arguments.room = cuda::device_pointer(&room)?;
        cub.memory.push(room);
        Ok(cub)
    }
}

impl Workload for Cub {
    fn reset(&mut self) -> Result<()> {
        self.trial.reset()
    }

    fn run(&mut self) -> Result<()> {
        // All other work on these buffers is on this queue too, so the call need not name them.
        let status = cuda::enqueue(&self.trial.queue, &[], |stream| {
            self.arguments.stream = stream;
            // SAFETY: the buffers are alive and have the lengths that `new` gave.
            unsafe { (self.function)(&mut self.arguments) }
        })?;
        match status {
            0 => Ok(()),
            _ => Err(Error::Failed(format!("CUB gave status {status}"))),
        }
    }

    fn verify(&mut self) -> Result<()> {
        self.trial.verify()
    }
}
