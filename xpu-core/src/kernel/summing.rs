//! On a GPU, each group's own copy of a short buffer that an item kernel only adds to.
//!
//! Items that add to the same few elements of a buffer wait for each other. A second form of the
//! kernel, compiled at the first launch that it suits, adds in shared memory.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use xpu_ir::{Kernel, Shape, passes};

use super::cpu::partial_sums::Accumulator;
use super::prepare::{self, Compiled, Prepared};
use crate::{Arg, Device};

/// More would leave too few groups on a compute unit.
const MAX_BYTES: usize = 32 << 10;
/// A smaller launch is over too soon to repay a second compilation.
const MIN_ITEMS: usize = 1 << 14;
/// The items that a group must have for each element of its copies, to repay adding them up.
const ITEMS_TO_AN_ELEMENT: usize = 8;
const GROUPS_TO_A_UNIT: usize = 8;
/// A thread's items come in rounds of this many at most.
const ROUND: usize = 8;

pub(super) struct Summing {
    kernel: Kernel,
    accumulators: Vec<Accumulator>,
    /// By the positions of the parameters that are copied. `None` is one that the device refused.
    forms: Mutex<HashMap<Vec<usize>, Option<Arc<Compiled>>>>,
}

impl Summing {
    pub(super) fn of(kernel: &Kernel) -> Option<Self> {
        let accumulators = prepare::accumulators(kernel);
        let suits = kernel.shape == Shape::Item
            && !accumulators.is_empty()
            && kernel.launch_shared.is_empty();
        suits.then(|| Self { kernel: kernel.clone(), accumulators, forms: Mutex::default() })
    }

    /// The form for a launch that gains by it, and the items that each of its threads takes.
    pub(super) fn choose(
        &self,
        device: &Device,
        count: u32,
        args: &[Arg<'_>],
    ) -> Option<(Arc<Compiled>, u32)> {
        let (capabilities, count) = (device.capabilities(), count as usize);
        if count < MIN_ITEMS {
            return None;
        }
        let mut room = MAX_BYTES.min(capabilities.shared_memory as usize * 3 / 4);
        let (mut copied, mut elements) = (Vec::new(), 0);
        for &(position, dtype) in &self.accumulators {
            let bytes = args[position].region()?.0.bytes;
            let length = bytes / dtype.size();
            if bytes <= room && (elements + length) * ITEMS_TO_AN_ELEMENT * 8 <= count {
                room -= bytes;
                elements += length;
                copied.push(position);
            }
        }
        if copied.is_empty() {
            return None;
        }
        let form = self.form(device, copied)?;
        let most_groups = capabilities.compute_units.max(1) as usize * GROUPS_TO_A_UNIT;
        let share = count.div_ceil(most_groups).max(elements * ITEMS_TO_AN_ELEMENT);
        let items = share.div_ceil(form.group_size as usize).next_multiple_of(ROUND);
        Some((form, items as u32))
    }

    fn form(&self, device: &Device, copied: Vec<usize>) -> Option<Arc<Compiled>> {
        let compile = |copied: &Vec<usize>| {
            let mut kernel = self.kernel.clone();
            for position in copied {
                passes::accumulate_in_shared(&mut kernel, self.kernel.entry.parameters[*position]);
            }
            match prepare::compile(device, kernel) {
                Ok(Prepared::Compiled(form)) => Some(Arc::new(form)),
                other => {
                    let (kernel, error) = (self.kernel.entry.name, other.err());
                    tracing::warn!(kernel, ?error, "a kernel cannot add in shared memory");
                    None
                }
            }
        };
        self.forms.lock().entry(copied).or_insert_with_key(compile).clone()
    }
}
