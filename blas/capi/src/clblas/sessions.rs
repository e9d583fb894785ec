//! The kernels and scratch memory that are kept for each queue between Setup and Teardown.

use std::ffi::c_int;
use std::sync::Arc;

use cl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_REFERENCE_COUNT, get_command_queue_info,
};
use cl3::error_codes::{CL_INVALID_COMMAND_QUEUE, CL_INVALID_CONTEXT};
use parking_lot::Mutex;
use xpu::backends::opencl;
use xpu_blas::Blas;

use super::{Handle, NOT_INITIALIZED, Status, status_of};

/// Absent outside Setup and Teardown. Each holds its queue, so no other can get that address.
static SESSIONS: Mutex<Option<Vec<Arc<Blas>>>> = Mutex::new(None);

#[unsafe(no_mangle)]
extern "C" fn clblasSetup() -> c_int {
    SESSIONS.lock().get_or_insert_default();
    0
}

#[unsafe(no_mangle)]
extern "C" fn clblasTeardown() {
    let sessions = SESSIONS.lock().take();
    drop(sessions);
}

fn queue_of(blas: &Blas) -> Handle {
    opencl::command_queue(blas.queue()).unwrap_or_default()
}

pub unsafe fn find(queue: Handle) -> Status<Arc<Blas>> {
    let mut guard = SESSIONS.lock();
    let sessions = guard.as_mut().ok_or(NOT_INITIALIZED)?;
    if let Some(blas) = sessions.iter().find(|blas| queue_of(blas) == queue) {
        return Ok(blas.clone());
    }
    let query = |what| get_command_queue_info(queue, what).map(|it| isize::from(it) as Handle);
    let (context, id) = (query(CL_QUEUE_CONTEXT)?, query(CL_QUEUE_DEVICE)?);
    let known = sessions.iter().map(|blas| blas.device()).find(|device| {
        opencl::context(device).ok() == Some(context) && opencl::device_id(device).ok() == Some(id)
    });
    let device = known
        .cloned()
        .map_or_else(|| opencl::wrap_context(context, id), Ok)
        .map_err(|_| CL_INVALID_CONTEXT)?;
    let queue = opencl::wrap_queue(&device, queue).map_err(|_| CL_INVALID_COMMAND_QUEUE)?;
    let blas = Arc::new(Blas::new(&queue).map_err(|error| status_of(&Box::from(error)))?);
    let is_abandoned = |blas: &mut Arc<Blas>| {
        get_command_queue_info(queue_of(blas), CL_QUEUE_REFERENCE_COUNT)
            .is_ok_and(|count| u32::from(count) == 1)
    };
    let abandoned: Vec<_> = sessions.extract_if(.., is_abandoned).collect();
    sessions.push(blas.clone());
    // Dropping a session waits for its work, which other threads need not.
    drop(guard);
    drop(abandoned);
    Ok(blas)
}
