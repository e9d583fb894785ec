//! clBLAS's calls, on the caller's own OpenCL queues, buffers and events.

mod matrices;
mod sessions;
mod transfer;

use std::ffi::{c_int, c_void};

use cl3::command_queue::{enqueue_barrier_with_wait_list, enqueue_marker_with_wait_list};
use cl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_INVALID_DEVICE, CL_INVALID_EVENT_WAIT_LIST, CL_INVALID_MEM_OBJECT,
    CL_INVALID_OPERATION, CL_INVALID_VALUE, CL_OUT_OF_RESOURCES,
};
use cl3::event::release_event;

pub use self::transfer::{Transfer, Window};
use crate::site::{Buffers, Fault, Problem, Result, Site, guarded};

/// Any object of OpenCL's.
pub type Handle = *mut c_void;
/// A value, or a `clblasStatus` other than success.
type Status<T = ()> = std::result::Result<T, c_int>;

const NOT_INITIALIZED: c_int = -1023;
/// The first of the codes for A, B, C, X and Y, for each problem.
const INVALID_BUFFER: c_int = -1022;
const INVALID_STRIDE: c_int = -1016;
const SHORT_BUFFER: c_int = -1011;

#[derive(Clone, Copy)]
pub struct WaitList {
    pub count: u32,
    pub events: *const Handle,
}

impl WaitList {
    /// Makes what is enqueued next wait for the events.
    unsafe fn precede(self, queue: Handle) -> Status {
        match (self.count, self.events.is_null()) {
            (0, true) => Ok(()),
            (0, false) | (_, true) => Err(CL_INVALID_EVENT_WAIT_LIST),
            _ => release_event(enqueue_barrier_with_wait_list(queue, self.count, self.events)?),
        }
    }
}

/// A new event that ends with all that `queue` holds.
unsafe fn mark(queue: Handle) -> Status<Handle> {
    enqueue_marker_with_wait_list(queue, 0, std::ptr::null())
}

fn code(status: Status) -> c_int {
    status.err().unwrap_or(0)
}

/// Enqueues `routine` on the first queue.
pub unsafe fn call(
    queue_count: u32,
    queues: *const Handle,
    waits: WaitList,
    events: *mut Handle,
    mut routine: impl FnMut(&Site) -> Result,
) -> c_int {
    code(enqueue(queue_count, queues, waits, events, &mut routine))
}

unsafe fn enqueue(
    queue_count: u32,
    queues: *const Handle,
    waits: WaitList,
    events: *mut Handle,
    routine: &mut dyn FnMut(&Site) -> Result,
) -> Status {
    let queue = *queues.as_ref().filter(|_| queue_count > 0).ok_or(CL_INVALID_VALUE)?;
    let blas = sessions::find(queue)?;
    waits.precede(queue)?;
    guarded(|| Buffers::default().run(&blas, routine)).map_err(|fault| status_of(&fault))?;
    for index in (0..queue_count as usize).filter(|_| !events.is_null()) {
        events.add(index).write(mark(queue)?);
    }
    Ok(())
}

fn status_of(fault: &Fault) -> c_int {
    match fault {
        Fault::Argument(name, problem) => {
            let operand =
                ["a", "b", "c", "x", "y"].iter().position(|it| it == &name.trim_end_matches('p'));
            match (problem, operand.map(|index| index as c_int)) {
                (Problem::Buffer, Some(operand)) => INVALID_BUFFER + operand,
                (Problem::Stride, Some(operand)) => INVALID_STRIDE + operand,
                (Problem::Short, Some(operand)) => SHORT_BUFFER + operand,
                (Problem::Buffer, None) => CL_INVALID_MEM_OBJECT,
                _ => CL_INVALID_VALUE,
            }
        }
        Fault::Blas(error) => {
            tracing::error!(%error, "a clBLAS call failed");
            match error {
                xpu_blas::Error::NoDouble { .. } => CL_INVALID_DEVICE,
                xpu_blas::Error::Device(xpu::Error::Compile { .. }) => CL_BUILD_PROGRAM_FAILURE,
                xpu_blas::Error::Device(xpu::Error::Unsupported { .. }) => CL_INVALID_OPERATION,
                xpu_blas::Error::Device(_) => CL_OUT_OF_RESOURCES,
                _ => CL_INVALID_VALUE,
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clblasGetVersion(major: *mut u32, minor: *mut u32, patch: *mut u32) -> c_int {
    for (place, number) in [(major, 2), (minor, 12), (patch, 0)] {
        store(place, number);
    }
    0
}

/// Gives the caller a value that it may have declined with a null pointer.
unsafe fn store<T>(place: *mut T, value: T) {
    if !place.is_null() {
        place.write(value);
    }
}
