//! The modes in which a body is compiled, and its record of a bad index.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use xpu_ir::{Literal, Message, Shape, Site};

use super::races::{Race, Races, Touch, Toucher};
use crate::DType;
use crate::kernel::report::{Reports, describe_position};
use crate::kernel::strided::{OUTSIDE_SHAPE, OUTSIDE_TILE};
use crate::kernel::{Integer, Scalar, Value};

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
/// For item and row kernels: a bad index raises a flag, without a branch.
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
    group: Option<(Shape, [u32; 3])>,
    row: Option<i128>,
    item: Option<i128>,
}

#[derive(Clone, Copy)]
pub(super) enum Problem {
    Outside { length: u32 },
    Reversed { end: i128 },
    Misaligned { width: usize },
    Raced { other: Toucher, other_touch: Touch },
}

#[derive(Clone, Copy)]
struct BadAccess {
    whereabouts: Whereabouts,
    array: &'static str,
    index: i128,
    problem: Problem,
}

/// Having one is the proof that a launch's conditions hold, so the functions that take it are safe.
pub struct Context<'a, M> {
    /// `None` for a helper that ordinary Rust has called.
    reports: Option<&'a Reports>,
    races: Option<&'a RefCell<Races>>,
    /// The index of the item, row or group.
    position: Cell<u32>,
    failed: Cell<u32>,
    /// The value that a block over items has dealt last, and a bound that it is below.
    dealt: Cell<(u32, u32)>,
    whereabouts: Cell<Whereabouts>,
    first: Cell<Option<BadAccess>>,
    mode: PhantomData<M>,
}

impl<'a, M: Mode> Context<'a, M> {
    /// # Safety
    ///
    /// The body that gets it has no data race and reads no unwritten shared memory; unless the mode
    /// guards, its indices are in bounds.
    #[inline(always)]
    pub(super) unsafe fn new(
        reports: Option<&'a Reports>,
        races: Option<&'a RefCell<Races>>,
    ) -> Self {
        let (position, failed, whereabouts, first, mode) = Default::default();
        Self {
            reports,
            races,
            dealt: Cell::new((0, 1)),
            position,
            failed,
            whereabouts,
            first,
            mode,
        }
    }

    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        M::GUARDS && self.failed.get() != 0
    }

    #[cold]
    #[inline]
    pub(super) fn fail(&self) {
        self.failed.set(1);
    }

    /// Item and row kernels split their wide loads on a GPU, so only a group's need be aligned.
    #[inline(always)]
    pub(super) fn checks_alignment(&self) -> bool {
        M::EXPLAINS && matches!(self.whereabouts.get().group, Some((Shape::Group, _)))
    }

    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        if !self.has_failed() {
            return Ok(());
        }
        Err(self.first.get().filter(|_| M::EXPLAINS).map(|access| access.to_string()))
    }

    #[inline(always)]
    pub(super) fn enter(&self, shape: Shape, index: u32, at: [u32; 3]) {
        self.position.set(index);
        self.watch(Races::begin_group);
        self.update(|_| match shape {
            Shape::Item => Whereabouts { group: None, row: None, item: Some(index.into()) },
            _ => Whereabouts { group: Some((shape, at)), row: None, item: None },
        });
    }

    /// Fails an assertion or prints a line.
    #[inline(always)]
    pub fn report(&self, site: Site, values: &[Literal]) {
        // What follows a refused read is only its echo.
        if !self.has_failed() {
            report(self.reports, self.position.get(), site, values);
        }
        self.failed.set(self.failed.get() | u32::from(!matches!(site, Site::Print(_))));
    }

    /// # Safety
    ///
    /// `value` is less than `end`.
    #[inline(always)]
    pub unsafe fn deal<I: Integer>(&self, value: I, end: I) {
        if const { matches!(I::DTYPE, DType::U32) } {
            self.dealt.set((value.cast(), end.cast()));
        }
    }

    /// Whether `index` is below `length` because its block's whole range is. Where it is the dealt
    /// value, LLVM sees that this is the same for every item, and needs no mask.
    #[inline(always)]
    pub(super) fn has_dealt_below<I: Integer>(&self, index: I, length: u32) -> bool {
        let (value, end) = self.dealt.get();
        matches!(I::DTYPE, DType::U32) && (index.cast::<u32>() == value) & (end <= length)
    }

    /// Whether [`has_dealt_below`](Self::has_dealt_below) holds for all of a block that ends at `end`.
    #[inline(always)]
    pub fn may_skip_checks<I: Integer>(&self, end: I, length: u32) -> bool {
        !M::EXPLAINS && matches!(I::DTYPE, DType::U32) && end.cast::<u32>() <= length
    }

    #[inline(always)]
    pub fn enter_item<I: Integer>(&self, item: I) {
        self.watch(Races::begin_turn);
        self.update(|now| Whereabouts { row: None, item: Some(I::widen(item)), ..now });
    }

    #[inline(always)]
    pub fn enter_tile_item<I: Integer>(&self, row: I, column: I) {
        self.watch(Races::begin_turn);
        let (row, item) = (Some(I::widen(row)), Some(I::widen(column)));
        self.update(|now| Whereabouts { row, item, ..now });
    }

    #[inline(always)]
    pub fn barrier(&self) {
        self.watch(Races::barrier);
    }

    /// Tells the checked mode's record of who touches what.
    #[inline(always)]
    pub(super) fn watch(&self, tell: impl FnOnce(&mut Races)) {
        if M::EXPLAINS
            && let Some(races) = self.races
        {
            tell(&mut races.borrow_mut());
        }
    }

    #[inline(never)]
    pub(super) fn touch(
        &self,
        addresses: Range<usize>,
        touch: Touch,
        is_harmless: &dyn Fn() -> bool,
    ) {
        let race = self.races.and_then(|it| it.borrow_mut().touch(addresses, touch));
        if let Some(Race { array, index, other, other_touch }) = race.filter(|_| !is_harmless()) {
            self.explain(array, index.into(), Problem::Raced { other, other_touch });
        }
    }

    #[inline(always)]
    pub fn leave_items(&self) {
        self.watch(Races::end_block);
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
        if let Some((shape, at)) = group {
            let name = describe_position(shape);
            match at {
                [x, y, z] if shape == Shape::Tile => write!(f, "the tile at ({x}, {y}, {z}) ")?,
                [x, 0, 0] => write!(f, "{of}{name} {x} ")?,
                [x, y, z] => write!(f, "{of}{name} ({x}, {y}, {z}) ")?,
            }
        }
        if index == OUTSIDE_SHAPE.into() {
            return write!(f, "used an index outside the shape of `{array}`");
        }
        if index == OUTSIDE_TILE.into() {
            return write!(f, "used an index outside its own part of `{array}`");
        }
        write!(f, "used index {index} of `{array}`, which ")?;
        match problem {
            Problem::Outside { length } => write!(f, "has {length} elements"),
            Problem::Reversed { end } => write!(f, "cannot start a slice that ends at {end}"),
            Problem::Raced { other, other_touch } => {
                match other {
                    Toucher::Item(place) => write!(f, "the group's item {place} ")?,
                    Toucher::Several => write!(f, "several items ")?,
                }
                let verb = if other_touch.writes() { "wrote" } else { "read" };
                write!(f, "{verb} with no barrier since; add `group.barrier()` between the two")
            }
            Problem::Misaligned { width } => {
                write!(f, "is not aligned for {width} elements at once")
            }
        }
    }
}

#[cold]
#[inline(never)]
fn report(reports: Option<&Reports>, position: u32, site: Site, values: &[Literal]) {
    match (reports, site) {
        (Some(reports), _) => reports.add(position, site, values),
        (None, Site::Print(Message { format, .. })) => println!("{}", format(values)),
        (None, Site::Assertion(Message { format, .. })) => panic!("{}", format(values)),
        (None, Site::Index(_)) => {}
    }
}

/// What a message may show.
#[diagnostic::on_unimplemented(
    message = "a kernel's messages show numbers and booleans, not `{Self}`",
    note = "give each field or element its own `{{}}`"
)]
pub trait Shown: Value {}
impl<T: Scalar> Shown for T {}
impl Shown for bool {}

#[cold]
pub fn shown<T: Shown>(value: T) -> Literal {
    let mut scalars = Vec::new();
    value.flatten(&mut scalars);
    scalars[0]
}

/// Runs a helper from ordinary Rust. A bad index panics, as it would in any Rust function.
#[inline(always)]
pub fn call_from_host<R>(helper: impl FnOnce(&Context<Checked>) -> R) -> R {
    // SAFETY: the mode guards, and Rust's own references share no memory.
    let context = unsafe { Context::new(None, None) };
    let result = helper(&context);
    if let Err(explanation) = context.outcome() {
        panic!("a #[kernel_fn] {}", explanation.unwrap_or_default());
    }
    result
}
