//! The borrows by which a replay proves its access.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::allocation::Access;
use crate::view::Region;
use crate::{Buffer, Plain, View, ViewMut};

/// What [`Sequence::replay`](crate::Sequence::replay) takes.
///
/// That is a borrowed buffer or a view; a tuple, array, `Vec` or `Option` of such things; a borrowed
/// slice, array or `Vec` of buffers; or the [`Loans`] that are collected from any iterator.
pub trait Lend<'a> {
    /// Adds its borrows to `loans`.
    fn lend(self, loans: &mut Loans<'a>);
}

/// Any number of borrows, of any types, for a replay.
///
/// ```
/// # use xpu_core::{Backend, Buffer, Device, DeviceInfo, Error, Loans, host::HostDevice};
/// # let memory = HostDevice::without_kernels(Backend::Cpu);
/// # let device = Device::new(DeviceInfo::in_host_memory(Backend::Cpu, "memory"), memory)?;
/// struct Layer {
///     input: Buffer<f32>,
///     output: Buffer<f32>,
/// }
///
/// let layer = |_| Ok(Layer { input: device.upload(&[1.0])?, output: device.zeros(1)? });
/// let mut layers = (0..100).map(layer).collect::<Result<Vec<_>, Error>>()?;
/// let sequence = device.queue().record_sequence(|queue| {
///     layers.iter_mut().try_for_each(|layer| queue.copy(&layer.input, &mut layer.output))
/// })?;
/// let loans: Loans = layers.iter_mut().map(|layer| (&layer.input, &mut layer.output)).collect();
/// sequence.replay(loans)?;
/// assert_eq!(layers[99].output.to_vec()?, [1.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
pub struct Loans<'a>(SmallVec<[(Region<'a>, Access); 16]>);

fn owner(region: &Region<'_>) -> usize {
    region.owner.map_or(0, |owner| Arc::as_ptr(owner).addr())
}

impl Loans<'_> {
    pub(super) fn sort(&mut self) {
        self.0.sort_unstable_by_key(|(lent, _)| (owner(lent), lent.offset));
    }

    pub(super) fn regions(&self) -> impl Iterator<Item = Region<'_>> {
        self.0.iter().map(|(region, _)| *region)
    }

    /// Whether, together, they allow `access` to all of `needed`. They have been sorted.
    pub(super) fn cover(&self, needed: Region<'_>, access: Access) -> bool {
        let first = self.0.partition_point(|(lent, _)| owner(lent) < owner(&needed));
        let loans = self.0[first..].iter().take_while(|(lent, _)| owner(lent) == owner(&needed));
        let mut reached = needed.offset;
        for (lent, _) in loans.filter(|(_, allowed)| *allowed >= access) {
            if lent.offset <= reached {
                reached = reached.max(lent.offset + lent.bytes);
            }
        }
        reached >= needed.offset + needed.bytes
    }
}

impl<'a, L: Lend<'a>> Extend<L> for Loans<'a> {
    fn extend<I: IntoIterator<Item = L>>(&mut self, items: I) {
        items.into_iter().for_each(|item| item.lend(self));
    }
}

impl<'a, L: Lend<'a>> FromIterator<L> for Loans<'a> {
    fn from_iter<I: IntoIterator<Item = L>>(items: I) -> Self {
        let mut loans = Self::default();
        loans.extend(items);
        loans
    }
}

impl<'a, 'b: 'a> Lend<'a> for Loans<'b> {
    fn lend(self, loans: &mut Loans<'a>) {
        self.0.into_iter().for_each(|loan| loans.0.push(loan));
    }
}

/// Lends them again, for each replay of a loop.
impl<'a> Lend<'a> for &'a mut Loans<'_> {
    fn lend(self, loans: &mut Loans<'a>) {
        self.0.iter().for_each(|&loan| loans.0.push(loan));
    }
}

impl Lend<'_> for () {
    fn lend(self, _: &mut Loans<'_>) {}
}

impl<'a, T: Plain> Lend<'a> for View<'a, T> {
    fn lend(self, loans: &mut Loans<'a>) {
        loans.0.push((self.region, Access::Read));
    }
}

impl<'a, T: Plain> Lend<'a> for ViewMut<'a, T> {
    fn lend(self, loans: &mut Loans<'a>) {
        loans.0.push((self.region, Access::Write));
    }
}

impl<'a, T: Plain> Lend<'a> for &'a Buffer<T> {
    fn lend(self, loans: &mut Loans<'a>) {
        self.view().lend(loans);
    }
}

impl<'a, T: Plain> Lend<'a> for &'a mut Buffer<T> {
    fn lend(self, loans: &mut Loans<'a>) {
        self.view_mut().lend(loans);
    }
}

macro_rules! lend_each {
    ($([$($generics:tt)*] $collection:ty;)*) => {$(
        impl<'a, $($generics)*> Lend<'a> for $collection {
            fn lend(self, loans: &mut Loans<'a>) {
                loans.extend(self);
            }
        }
    )*};
}

lend_each! {
    [L: Lend<'a>, const N: usize] [L; N];
    [L: Lend<'a>] Vec<L>;
    [T: Plain, const N: usize] &'a mut [Buffer<T>; N];
    [T: Plain, const N: usize] &'a [Buffer<T>; N];
    [L: Lend<'a>] Option<L>;
    [T: Plain] &'a mut Vec<Buffer<T>>;
    [T: Plain] &'a Vec<Buffer<T>>;
    [T: Plain] &'a mut [Buffer<T>];
    [T: Plain] &'a [Buffer<T>];
}

macro_rules! lend_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<'a, $first: Lend<'a>, $($rest: Lend<'a>),*> Lend<'a> for ($first, $($rest,)*) {
            #[allow(non_snake_case, reason = "each type names its value")]
            fn lend(self, loans: &mut Loans<'a>) {
                let ($first, $($rest,)*) = self;
                $first.lend(loans);
                $($rest.lend(loans);)*
            }
        }
        lend_tuples!($($rest)*);
    };
}

lend_tuples!(A B C D E F G H I J K L);
