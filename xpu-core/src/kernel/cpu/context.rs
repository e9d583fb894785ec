//! The modes in which a body is compiled, and its record of a bad index.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use super::position::Group;
use crate::kernel::Integer;

pub trait Mode {
    /// Whether a fused multiply-add is one instruction.
    const FUSES: bool;
    /// Whether an index out of bounds is refused.
    const GUARDS: bool;
    /// Whether the first one is described, which stops vectorisation.
    const EXPLAINS: bool = false;
}

/// For group kernels, whose launch vouches for every index.
pub struct Trusted<const FUSES: bool>;
/// For item kernels: a bad index raises a flag, without a branch.
pub struct Guarded<const FUSES: bool>;
/// For finding faults.
pub struct Checked;

pub const BASELINE_FUSES: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

impl<const FUSES: bool> Mode for Trusted<FUSES> {
    const FUSES: bool = FUSES;
    const GUARDS: bool = false;
}

impl<const FUSES: bool> Mode for Guarded<FUSES> {
    const FUSES: bool = FUSES;
    const GUARDS: bool = true;
}

impl Mode for Checked {
    const FUSES: bool = BASELINE_FUSES;
    const GUARDS: bool = true;
    const EXPLAINS: bool = true;
}

/// `Err` if an index was refused, with a description in a mode that explains.
pub type Outcome = Result<(), Option<String>>;

#[derive(Clone, Copy, Default)]
struct Whereabouts {
    group: Option<[u32; 3]>,
    row: Option<i128>,
    item: Option<i128>,
}

#[derive(Clone, Copy)]
pub(super) enum Problem {
    Outside { length: u32 },
    Misaligned { width: usize },
}

#[derive(Clone, Copy)]
struct BadAccess {
    whereabouts: Whereabouts,
    array: &'static str,
    index: i128,
    problem: Problem,
}

/// Having one is the proof that a launch's conditions hold, so the functions that take it are safe.
pub struct Context<M> {
    failed: Cell<u32>,
    whereabouts: Cell<Whereabouts>,
    first: Cell<Option<BadAccess>>,
    mode: PhantomData<M>,
}

impl<M: Mode> Context<M> {
    /// # Safety
    ///
    /// The body that gets it has no data race and reads no unwritten shared memory; unless the mode
    /// guards, its indices are in bounds.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        let (failed, whereabouts, first, mode) = Default::default();
        Self { failed, whereabouts, first, mode }
    }

    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        M::GUARDS && self.failed.get() != 0
    }

    /// Item kernels split their wide loads on a GPU, so only a group's need be aligned.
    #[inline(always)]
    pub(super) fn checks_alignment(&self) -> bool {
        M::EXPLAINS && self.whereabouts.get().group.is_some()
    }

    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        if !self.has_failed() {
            return Ok(());
        }
        Err(self.first.get().filter(|_| M::EXPLAINS).map(|access| access.to_string()))
    }

    #[inline(always)]
    pub fn enter_group(&self, group: Group) {
        self.update(|_| Whereabouts { group: Some(group.at), row: None, item: None });
    }

    #[inline(always)]
    pub fn enter_item<I: Integer>(&self, item: I) {
        self.update(|now| Whereabouts { row: None, item: Some(I::widen(item)), ..now });
    }

    #[inline(always)]
    pub fn enter_tile_item<I: Integer>(&self, row: I, column: I) {
        let (row, item) = (Some(I::widen(row)), Some(I::widen(column)));
        self.update(|now| Whereabouts { row, item, ..now });
    }

    #[inline(always)]
    pub fn leave_items(&self) {
        self.update(|now| Whereabouts { row: None, item: None, ..now });
    }

    #[inline(always)]
    fn update(&self, change: impl FnOnce(Whereabouts) -> Whereabouts) {
        if M::EXPLAINS {
            self.whereabouts.update(change);
        }
    }

    /// Passes `holds` on, and notes a failure.
    #[inline(always)]
    pub(super) fn require<I: Integer>(
        &self,
        holds: bool,
        array: &'static str,
        index: I,
        problem: Problem,
    ) -> bool {
        if !M::EXPLAINS {
            self.failed.set(self.failed.get() | u32::from(!holds));
        } else if !holds {
            self.explain(array, I::widen(index), problem);
        }
        holds
    }

    #[cold]
    #[inline(never)]
    fn explain(&self, array: &'static str, index: i128, problem: Problem) {
        if self.failed.replace(1) == 0 {
            self.first.set(Some(BadAccess {
                whereabouts: self.whereabouts.get(),
                array,
                index,
                problem,
            }));
        }
    }
}

impl fmt::Display for BadAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { whereabouts: Whereabouts { group, row, item }, array, index, problem } = *self;
        match (row, item) {
            (Some(row), Some(column)) => write!(f, "item ({row}, {column}) ")?,
            (None, Some(item)) => write!(f, "item {item} ")?,
            _ => {}
        }
        let of = if item.is_some() { "of " } else { "" };
        match group {
            Some([x, 0, 0]) => write!(f, "{of}group {x} ")?,
            Some([x, y, z]) => write!(f, "{of}group ({x}, {y}, {z}) ")?,
            None => {}
        }
        write!(f, "used index {index} of `{array}`, which ")?;
        match problem {
            Problem::Outside { length } => write!(f, "has {length} elements"),
            Problem::Misaligned { width } => {
                write!(f, "is not aligned for {width} elements at once")
            }
        }
    }
}

/// Runs a helper that takes no buffer. A bad index panics, as it would in any Rust function.
#[inline(always)]
pub fn call_from_host<R>(helper: impl FnOnce(&Context<Checked>) -> R) -> R {
    // SAFETY: the mode guards, and such a helper shares no memory.
    let context = unsafe { Context::new() };
    let result = helper(&context);
    if let Err(explanation) = context.outcome() {
        panic!("a #[kernel_fn] {}", explanation.unwrap_or_default());
    }
    result
}
