//! Buffers of a matrix's size.

use std::ffi::c_int;
use std::ptr::null_mut;

use cl3::error_codes::CL_INVALID_VALUE;
use cl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};

use super::transfer::by_lines;
use super::{Handle, Status, Transfer, WaitList, Window, code, store};
use crate::site::Place;

/// The leading dimension that `ld` makes of a line's length, and the bytes that the matrix takes.
fn measure(
    layout: c_int,
    size: [usize; 2],
    element_size: usize,
    ld: impl Fn(usize) -> usize,
) -> Status<(usize, usize)> {
    let [run, lines] = by_lines(layout, size)?;
    let bytes = ld(run).checked_mul(lines).and_then(|elements| elements.checked_mul(element_size));
    Ok((ld(run), bytes.filter(|_| ld(run) >= run).ok_or(CL_INVALID_VALUE)?))
}

unsafe fn allocate(
    context: Handle,
    measured: Status<(usize, usize)>,
    ld: *mut usize,
    bytes: *mut usize,
) -> Status<Handle> {
    let measured = measured?;
    store(ld, measured.0);
    store(bytes, measured.1);
    create_buffer(context, CL_MEM_READ_WRITE, measured.1, null_mut())
}

unsafe fn deliver(buffer: Status<Handle>, error: *mut c_int) -> Handle {
    store(error, code(buffer.map(drop)));
    buffer.unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clblasMatrixSizeInfo(
    layout: c_int,
    rows: usize,
    columns: usize,
    element_size: usize,
    padding: usize,
    ld: *mut usize,
    bytes: *mut usize,
) -> c_int {
    code(measure(layout, [rows, columns], element_size, |run| run.saturating_add(padding)).map(
        |measured| {
            store(ld, measured.0);
            store(bytes, measured.1);
        },
    ))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clblasCreateMatrix(
    context: Handle,
    layout: c_int,
    rows: usize,
    columns: usize,
    element_size: usize,
    padding: usize,
    ld: *mut usize,
    bytes: *mut usize,
    error: *mut c_int,
) -> Handle {
    let measured =
        measure(layout, [rows, columns], element_size, |run| run.saturating_add(padding));
    deliver(allocate(context, measured, ld, bytes), error)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clblasCreateMatrixWithLd(
    context: Handle,
    layout: c_int,
    rows: usize,
    columns: usize,
    element_size: usize,
    ld: usize,
    bytes: *mut usize,
    error: *mut c_int,
) -> Handle {
    deliver(
        allocate(
            context,
            measure(layout, [rows, columns], element_size, |_| ld),
            null_mut(),
            bytes,
        ),
        error,
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clblasCreateMatrixFromHost(
    context: Handle,
    layout: c_int,
    rows: usize,
    columns: usize,
    element_size: usize,
    ld: usize,
    host: Handle,
    offset: usize,
    host_ld: usize,
    queue: Handle,
    wait_count: u32,
    wait_list: *const Handle,
    error: *mut c_int,
) -> Handle {
    let measured = measure(layout, [rows, columns], element_size, |_| ld);
    let filled = allocate(context, measured, null_mut(), null_mut()).and_then(|buffer| {
        let waits = WaitList { count: wait_count, events: wait_list };
        let transfer = Transfer { layout, rows, columns, element_size, queue, waits, event: None };
        let host = Place::host(host.wrapping_byte_add(offset.wrapping_mul(element_size)));
        match transfer
            .copy(Window::whole(host, host_ld), Window::whole(Place::OpenCl(buffer, 0), ld))
        {
            0 => Ok(buffer),
            failure => release_mem_object(buffer).and(Err(failure)),
        }
    });
    deliver(filled, error)
}
