use xpu_core::kernel::{Item, Scalar};
use xpu_core::{Queue, Result, View, ViewMut, kernel};

#[kernel]
fn convert_each<S: Scalar, T: Scalar>(_item: Item, value: &S, converted: &mut T) {
    *converted = *value as T;
}

/// Sets each of `converted` to the value in its place, converted as a kernel's `as` does.
pub fn convert<'a, S: Scalar, T: Scalar>(
    queue: &Queue,
    values: impl Into<View<'a, S>>,
    converted: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let values = values.into();
    convert_each::launch::<S, T>(queue, values.len(), values, converted.into())
}
