use std::any::Any;
use std::io;
use std::path::Path;

use xpu::Element;

use crate::{Error, Precision, Result};

/// A benchmark's results: named arrays, on the host.
#[derive(Default)]
pub struct Outputs {
    arrays: Vec<Array>,
    pub(super) counts: Vec<(&'static str, usize)>,
    precision: Option<Precision>,
}

/// One of the [`Outputs`].
pub struct Array {
    /// Its name, in lower case.
    pub name: &'static str,
    /// Its extent along each axis, the last varying fastest.
    pub shape: Vec<usize>,
    values: Box<dyn Values>,
}

impl Outputs {
    /// No arrays yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an array of one dimension.
    #[must_use]
    pub fn with<T: Element>(self, name: &'static str, values: Vec<T>) -> Self {
        self.with_shape(name, &[values.len()], values)
    }

    /// Adds an array in row-major order.
    #[must_use]
    pub fn with_shape<T: Element>(
        mut self,
        name: &'static str,
        shape: &[usize],
        values: Vec<T>,
    ) -> Self {
        self.arrays.push(Array { name, shape: shape.to_vec(), values: Box::new(values) });
        self
    }

    /// Adds a fact about the run, such as its passes, which the results show.
    #[must_use]
    pub fn with_count(mut self, name: &'static str, count: usize) -> Self {
        self.counts.push((name, count));
        self
    }

    /// A fact from [`with_count`](Self::with_count).
    pub fn count(&self, name: &str) -> Option<usize> {
        self.counts.iter().find(|(known, _)| *known == name).map(|&(_, count)| count)
    }

    pub(super) fn computed_in(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// The precision in which they were computed, for choosing a tolerance.
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or(Precision::F32)
    }

    /// The array `name`, whose elements are `T`.
    pub fn get<T: Element>(&self, name: &str) -> Result<&[T]> {
        let values = (self.find(name)?.values.as_ref() as &dyn Any).downcast_ref::<Vec<T>>();
        let element = std::any::type_name::<T>();
        let values = values.ok_or_else(|| Error::Failed(format!("{name} does not hold {element}")));
        Ok(values?)
    }

    /// A copy of the array `name`, whatever its type.
    pub fn to_f64(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.find(name)?.to_f64())
    }

    /// All the arrays.
    pub fn arrays(&self) -> &[Array] {
        &self.arrays
    }

    /// All the arrays, to change.
    pub fn arrays_mut(&mut self) -> &mut [Array] {
        &mut self.arrays
    }

    /// Writes each array as `folder/NAME.npy`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        self.arrays.iter().try_for_each(|array| {
            let path = folder.join(format!("{}.npy", array.name));
            array.values.write_npy(&path, &array.shape).map_err(Error::writing(&path))
        })
    }

    fn find(&self, name: &str) -> Result<&Array> {
        let array = self.arrays.iter().find(|array| array.name == name);
        array.ok_or_else(|| Error::Failed(format!("there is no output `{name}`")))
    }
}

impl Array {
    /// A copy of its elements.
    pub fn to_f64(&self) -> Vec<f64> {
        self.values.to_f64()
    }

    /// Replaces an element, if there is one at `index`, with the nearest value of its type.
    pub fn set(&mut self, index: usize, value: f64) {
        self.values.set(index, value);
    }
}

trait Values: Any {
    fn to_f64(&self) -> Vec<f64>;
    fn set(&mut self, index: usize, value: f64);
    fn write_npy(&self, path: &Path, shape: &[usize]) -> io::Result<()>;
}

impl<T: Element> Values for Vec<T> {
    fn to_f64(&self) -> Vec<f64> {
        self.iter().map(|value| value.to_c64().re).collect()
    }

    fn set(&mut self, index: usize, value: f64) {
        self.get_mut(index).into_iter().for_each(|it| *it = T::from_c64(value.into()));
    }

    fn write_npy(&self, path: &Path, shape: &[usize]) -> io::Result<()> {
        xpu::files::npy::write(path, shape, self)
    }
}
