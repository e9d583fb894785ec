//! Each thread's own copy of a buffer that a kernel only adds to.
//!
//! Threads that add to the same few elements spend their time passing cache lines around. With
//! copies they use plain instructions, and the copies are added up at the end.

use parking_lot::Mutex;

use crate::kernel::Number;
use crate::{Arg, DType};

/// Keeps two threads' small copies off one cache line.
const PADDING_WORDS: usize = 16;
/// A larger copy would leave the cache, and threads seldom meet in such a buffer.
const MAX_BYTES: usize = 8 << 20;

/// A parameter that is only added to, by its position.
pub type Accumulator = (usize, DType);

/// One copy of each buffer, with its parameter's position.
pub type Copies = Vec<(usize, Vec<u64>)>;

#[derive(Default)]
pub struct PartialSums {
    /// Each with its size in bytes.
    chosen: Vec<(Accumulator, usize)>,
    idle: Mutex<Vec<Copies>>,
}

impl PartialSums {
    /// Copies the buffers that are short beside a thread's `share` of the updates.
    pub fn new(accumulators: &[Accumulator], args: &[Arg<'_>], share: usize) -> Self {
        let sized = accumulators.iter().filter_map(|it| Some((*it, args[it.0].region()?.0.bytes)));
        let pays = |((_, dtype), bytes): &(Accumulator, usize)| {
            *bytes <= MAX_BYTES && bytes / dtype.size() <= share
        };
        Self { chosen: sized.filter(pays).collect(), idle: Mutex::default() }
    }

    /// Lends `work` copies that no other thread has.
    pub fn with_copies(&self, work: impl FnOnce(&mut Copies)) {
        if self.chosen.is_empty() {
            return work(&mut Copies::new());
        }
        let zeros = |&((position, _), bytes): &(Accumulator, usize)| {
            (position, vec![0; bytes.div_ceil(8) + PADDING_WORDS])
        };
        let idle = self.idle.lock().pop();
        let mut copies = idle.unwrap_or_else(|| self.chosen.iter().map(zeros).collect());
        work(&mut copies);
        self.idle.lock().push(copies);
    }

    /// # Safety
    ///
    /// `args` are those given to [`new`](Self::new), lie in host memory, and are not in use.
    pub unsafe fn add_to(self, args: &[Arg<'_>]) {
        for copies in self.idle.into_inner() {
            for ((position, copy), ((_, dtype), bytes)) in copies.iter().zip(&self.chosen) {
                let Some(start) = args[*position].region().and_then(|(it, _)| it.host_address())
                else {
                    continue;
                };
                // SAFETY: the launch borrows these bytes exclusively.
                let totals = unsafe { std::slice::from_raw_parts_mut(start, *bytes) };
                match dtype {
                    DType::F32 => add::<f32>(totals, copy),
                    DType::F64 => add::<f64>(totals, copy),
                    DType::I32 | DType::U32 => add::<u32>(totals, copy),
                    _ => add::<u64>(totals, copy),
                }
            }
        }
    }
}

fn add<T: Number>(totals: &mut [u8], copy: &[u64]) {
    let totals: &mut [T] = bytemuck::cast_slice_mut(totals);
    for (total, &part) in totals.iter_mut().zip(bytemuck::cast_slice::<u64, T>(copy)) {
        // An element that nothing was added to keeps even the sign of its zero.
        *total = if part == T::BLANK { *total } else { T::sum(*total, part) };
    }
}
