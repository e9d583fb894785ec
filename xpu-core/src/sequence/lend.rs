//! The borrows by which a replay proves its access.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::allocation::Access;
use crate::view::Region;
use crate::{Buffer, Pod, View, ViewMut};

/// What [`Sequence::replay`](crate::Sequence::replay) takes: a borrowed buffer or a view, or a
/// tuple, array or `Vec` of such things. A struct of buffers can implement it by lending each.
pub trait Lend<'a> {
    /// Adds its borrows to `loans`.
    fn lend(self, loans: &mut Loans<'a>);
}

/// The borrows that a replay has been given.
#[derive(Default)]
pub struct Loans<'a>(SmallVec<[(Region<'a>, Access); 16]>);

impl Loans<'_> {
    /// Whether, together, they allow `access` to all of `needed`.
    pub(super) fn cover(&self, needed: Region<'_>, access: Access) -> bool {
        let owner = |region: &Region<'_>| region.owner.map(Arc::as_ptr);
        let loans = (self.0.iter())
            .filter(|(lent, allowed)| owner(lent) == owner(&needed) && *allowed >= access)
            .map(|(lent, _)| lent.offset..lent.offset + lent.bytes);
        let mut reached = needed.offset;
        while reached < needed.offset + needed.bytes {
            let Some(loan) = loans.clone().find(|loan| loan.contains(&reached)) else {
                return false;
            };
            reached = loan.end;
        }
        true
    }
}

impl<'a, T: Pod> Lend<'a> for View<'a, T> {
    fn lend(self, loans: &mut Loans<'a>) {
        loans.0.push((self.region, Access::Read));
    }
}

impl<'a, T: Pod> Lend<'a> for ViewMut<'a, T> {
    fn lend(self, loans: &mut Loans<'a>) {
        loans.0.push((self.region, Access::Write));
    }
}

impl<'a, T: Pod> Lend<'a> for &'a Buffer<T> {
    fn lend(self, loans: &mut Loans<'a>) {
        self.view().lend(loans);
    }
}

impl<'a, T: Pod> Lend<'a> for &'a mut Buffer<T> {
    fn lend(self, loans: &mut Loans<'a>) {
        self.view_mut().lend(loans);
    }
}

macro_rules! lend_each {
    ($([$($generics:tt)*] $collection:ty;)*) => {$(
        impl<'a, $($generics)*> Lend<'a> for $collection {
            fn lend(self, loans: &mut Loans<'a>) {
                for item in self {
                    item.lend(loans);
                }
            }
        }
    )*};
}

lend_each! {
    [L: Lend<'a>, const N: usize] [L; N];
    [L: Lend<'a>] Vec<L>;
    [T: Pod, const N: usize] &'a mut [Buffer<T>; N];
    [T: Pod] &'a mut [Buffer<T>];
    [T: Pod] &'a [Buffer<T>];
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
