//! Copies and fills of rectangles.

use std::ffi::c_int;
use std::ptr::null;

use cl3::command_queue::{
    enqueue_copy_buffer_rect, enqueue_fill_buffer, enqueue_read_buffer_rect,
    enqueue_write_buffer_rect,
};
use cl3::error_codes::CL_INVALID_VALUE;
use cl3::event::{release_event, wait_for_events};
use xpu_blas::Layout;

use super::{Handle, Status, WaitList, code, mark};
use crate::flags::{ClBlas, Flags};
use crate::site::Place;

/// A matrix, and the row and column in it where a rectangle starts.
pub struct Window {
    pub place: Place,
    pub ld: usize,
    pub size: [usize; 2],
    pub corner: [usize; 2],
}

impl Window {
    /// A matrix that is as large as the rectangle.
    pub fn whole(place: Place, ld: usize) -> Self {
        Self { place, ld, size: [usize::MAX; 2], corner: [0; 2] }
    }
}

pub struct Transfer {
    pub layout: c_int,
    pub rows: usize,
    pub columns: usize,
    pub element_size: usize,
    pub queue: Handle,
    pub waits: WaitList,
    /// Where its event goes, which may be null. Without one the call waits.
    pub event: Option<*mut Handle>,
}

/// A pair of a row and a column value as those along and across the lines of memory.
pub(super) fn by_lines(layout: c_int, [rows, columns]: [usize; 2]) -> Status<[usize; 2]> {
    match ClBlas::layout("layout", layout) {
        Ok(Layout::RowMajor) => Ok([columns, rows]),
        Ok(Layout::ColumnMajor) => Ok([rows, columns]),
        Err(_) => Err(CL_INVALID_VALUE),
    }
}

impl Transfer {
    pub unsafe fn copy(&self, from: Window, to: Window) -> c_int {
        self.run(|region| {
            let ((from_origin, from_pitch), (to_origin, to_pitch)) =
                (self.locate(&from)?, self.locate(&to)?);
            let (queue, region, source, target) =
                (self.queue, region.as_ptr(), from_origin.as_ptr(), to_origin.as_ptr());
            release_event(match (from.place, to.place) {
                (Place::Host(from), Place::OpenCl(to, _)) => enqueue_write_buffer_rect(
                    queue,
                    to,
                    0,
                    target,
                    source,
                    region,
                    to_pitch,
                    0,
                    from_pitch,
                    0,
                    from.cast(),
                    0,
                    null(),
                ),
                (Place::OpenCl(from, _), Place::Host(to)) => enqueue_read_buffer_rect(
                    queue,
                    from,
                    0,
                    source,
                    target,
                    region,
                    from_pitch,
                    0,
                    to_pitch,
                    0,
                    to.cast(),
                    0,
                    null(),
                ),
                (Place::OpenCl(from, _), Place::OpenCl(to, _)) => enqueue_copy_buffer_rect(
                    queue,
                    from,
                    to,
                    source,
                    target,
                    region,
                    from_pitch,
                    0,
                    to_pitch,
                    0,
                    0,
                    null(),
                ),
                (Place::Host(_), Place::Host(_)) => Err(CL_INVALID_VALUE),
            }?)
        })
    }

    pub unsafe fn fill(&self, to: Window, pattern: Handle) -> c_int {
        self.run(|[run, lines, _]| {
            let (Place::OpenCl(memory, _), ([within, line, _], pitch)) =
                (to.place, self.locate(&to)?)
            else {
                return Err(CL_INVALID_VALUE);
            };
            let (run, lines) =
                if run == pitch { (run.saturating_mul(lines), 1) } else { (run, lines) };
            (0..lines).try_for_each(|index| {
                let start = line.saturating_add(index).saturating_mul(pitch).saturating_add(within);
                release_event(enqueue_fill_buffer(
                    self.queue,
                    memory,
                    pattern,
                    self.element_size,
                    start,
                    run,
                    0,
                    null(),
                )?)
            })
        })
    }

    /// Puts `enqueue`, which gets the rectangle in OpenCL's terms, between the events.
    unsafe fn run(&self, enqueue: impl FnOnce([usize; 3]) -> Status) -> c_int {
        let steps = || {
            let [run, lines] = by_lines(self.layout, [self.rows, self.columns])?;
            self.waits.precede(self.queue)?;
            if run > 0 && lines > 0 {
                enqueue([self.bytes(run)?, lines, 1])?;
            }
            let end = mark(self.queue)?;
            match self.event {
                Some(place) if !place.is_null() => {
                    place.write(end);
                    Ok(())
                }
                Some(_) => release_event(end),
                None => wait_for_events(&[end]).and(release_event(end)),
            }
        };
        code(steps())
    }

    /// The rectangle's origin in a window that holds it, and the bytes from line to line.
    fn locate(&self, window: &Window) -> Status<([usize; 3], usize)> {
        let [extent, size, corner] = [[self.rows, self.columns], window.size, window.corner]
            .map(|it| by_lines(self.layout, it));
        let (extent, size, corner) = (extent?, size?, corner?);
        let end = |axis: usize| corner[axis].saturating_add(extent[axis]);
        if end(0) > size[0].min(window.ld) || end(1) > size[1] {
            return Err(CL_INVALID_VALUE);
        }
        let offset = if let Place::OpenCl(_, offset) = window.place { offset } else { 0 };
        Ok(([self.bytes(corner[0].saturating_add(offset))?, corner[1], 0], self.bytes(window.ld)?))
    }

    fn bytes(&self, elements: usize) -> Status<usize> {
        elements.checked_mul(self.element_size).ok_or(CL_INVALID_VALUE)
    }
}
