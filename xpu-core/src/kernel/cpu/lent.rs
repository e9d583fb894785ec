//! What a helper is given besides values and slices. Only generated code makes these, so no helper
//! can take one as something that allows more.

use std::marker::PhantomData;

use super::place::{Contended, Slice};

/// The `Item`, `Row` or `Group`, with the items in a group.
pub struct Team<P, const SIZE: usize>(pub P);

/// A row's own part of an output.
pub struct OwnRow<'a, T>(pub Slice<'a, T, Contended>);

/// The elements of a `StridedMut`, of which a row owns a tile.
pub struct OwnTile<'a, T>(pub Slice<'a, T, Contended>);

/// The elements of a `StridedMut`, in an item or a group kernel.
pub struct OwnView<'a, T>(pub Slice<'a, T, Contended>);

/// A helper's parameter that has a value for each item, as `group.per_item(..)` declares.
///
/// A helper that takes the `Row` or the `Group` may take a `PerItem<T>`, or a reference to one.
pub struct PerItem<T>(PhantomData<T>);
