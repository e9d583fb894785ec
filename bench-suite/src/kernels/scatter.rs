//! `scatter_add`.

use xpu::Device;

use super::trial::Trial;
use super::{count, examples};
use crate::{Case, Precision, Request, Result, Session, verify};

pub fn scatter_add(request: &Request, device: &Device, session: &mut Session) -> Result<()> {
    let values = count(request, "values", 1..=1 << 30, [1 << 18, 1 << 26, 1 << 28])?;
    let places = count(request, "places", 1..=1 << 30, [1 << 12, 1 << 20, 1 << 20])?;
    let case = Case::new("scatter_add", device).param("values", values).param("places", places);
    let case = case.precision(Precision::F32).bytes(8.0 * values as f64);
    session.measure(case, || trial(device, values, places));
    Ok(())
}

fn trial(device: &Device, count: usize, places: usize) -> Result<Trial<f32>> {
    let (mut indices, mut values) = (device.zeros(count)?, device.zeros(count)?);
    let (output, queue) = (device.zeros(places)?, device.queue());
    let mut random = fastrand::Rng::with_seed(1);
    let targets = Vec::from_iter((0..count).map(|_| random.u32(..places as u32)));
    // Small whole numbers of both signs, whose sums are exact in any order.
    let terms = Vec::from_iter((0..count).map(|_| f32::from(random.i8(-8..=8))));
    queue.copy(&targets, &mut indices)?;
    queue.copy(&terms, &mut values)?;
    Ok(Trial {
        queue,
        output,
        blank: 0.0,
        launch: Box::new(move |queue, sums| {
            examples::scatter_add::scatter_add(queue, &indices, &values, sums)
        }),
        check: Box::new(move |sums| {
            let mut expected = vec![0.0; places];
            targets.iter().zip(&terms).for_each(|(at, term)| expected[*at as usize] += term);
            verify::equal("sums", sums, &expected)
        }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_passes_its_check_and_a_wrong_element_does_not() -> Result<()> {
        Trial::test(|device| trial(device, 5000, 70))
    }
}
