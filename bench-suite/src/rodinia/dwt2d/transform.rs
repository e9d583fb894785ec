//! The buffers of a transform, and its launches.

use xpu::kernel::Scalar;
use xpu::{Buffer, Device, Lend, Queue};

use super::Dwt2d;
use super::kernels::{COLUMNS, Level, MARGIN, PAIRS, ROWS, analyse, synthesise};
use crate::Result;
use crate::rodinia::{Element, Launches, Outputs};

/// Keeps coefficients as `T`, for the wavelet of `STEPS` lifting steps.
pub struct Transform<'a, T, const STEPS: u32> {
    problem: &'a Dwt2d,
    image: Buffer<u8>,
    coefficients: Buffer<T>,
    /// The low bands that even and odd levels produce.
    lows: [Buffer<T>; 2],
}

impl<'a, T: Scalar, const STEPS: u32> Transform<'a, T, STEPS> {
    pub fn new(problem: &'a Dwt2d, device: &Device) -> Result<Self> {
        let count = problem.image.len();
        let (image, coefficients) = match &problem.coefficients {
            None => (device.upload(&problem.image)?, device.zeros(count)?),
            Some(given) => {
                let given: Vec<T> = given.iter().map(|value| value.cast()).collect();
                (device.zeros(count)?, device.upload(&given)?)
            }
        };
        let low = |level| device.zeros(3 * problem.sides(level).iter().product::<usize>());
        Ok(Self { problem, image, coefficients, lows: [low(1)?, low(2)?] })
    }

    fn level(&self, number: usize, device: &Device) -> (Level, [u32; 2]) {
        let [width, height] = self.problem.sides(number).map(|side| side as u32);
        // The inverse adds a half, so that its cast rounds.
        let (scale, offset) = match (number, self.problem.is_reversible, &self.problem.coefficients)
        {
            (0, true, None) => (1.0, -128.0),
            (0, true, Some(_)) => (1.0, 128.0),
            (0, false, None) => (1.0 / 255.0, -0.5),
            (0, false, Some(_)) => (255.0, 127.5 + 0.5),
            _ => (1.0, 0.0),
        };
        let area = (self.problem.width * self.problem.height) as u32;
        let is_last = u32::from(number + 1 == self.problem.levels);
        let span = match self.problem.coefficients {
            None => 2 * (PAIRS.on(device) - STEPS),
            Some(_) => COLUMNS.on(device) - 2 * MARGIN,
        };
        let groups = [3 * width.div_ceil(span), height.div_ceil(ROWS)];
        (Level { width, height, area, scale, offset, is_last }, groups)
    }
}

impl<T: Scalar + Element, const STEPS: u32> Launches for Transform<'_, T, STEPS> {
    fn enqueue(&mut self, queue: &Queue) -> Result<()> {
        let (levels, is_inverse) = (self.problem.levels, self.problem.coefficients.is_some());
        for turn in 0..levels {
            let number = if is_inverse { levels - 1 - turn } else { turn };
            let (level, groups) = self.level(number, queue.device());
            let Self { image, coefficients: all, lows: [even, odd], .. } = self;
            let (low, samples) = if number % 2 == 0 { (even, odd) } else { (odd, even) };
            // SAFETY: both sides are at least 2, positions are mirrored into the plane, the buffers
            // hold this level's three planes, and tiles do not overlap in what they write.
            unsafe {
                match (is_inverse, number) {
                    (false, 0) => {
                        analyse::launch::<u8, T, STEPS, 3>(queue, groups, &*image, low, all, level)
                    }
                    (false, _) => {
                        analyse::launch::<T, T, STEPS, 1>(queue, groups, &*samples, low, all, level)
                    }
                    (true, 0) => synthesise::launch::<u8, T, STEPS, 3>(
                        queue, groups, image, &*low, &*all, level,
                    ),
                    (true, _) => synthesise::launch::<T, T, STEPS, 1>(
                        queue, groups, samples, &*low, &*all, level,
                    ),
                }?;
            }
        }
        Ok(())
    }

    fn buffers(&mut self) -> impl Lend<'_> {
        (&mut self.image, &mut self.coefficients, self.lows.each_mut())
    }

    fn outputs(&mut self) -> Result<Outputs> {
        let Dwt2d { width, height, .. } = *self.problem;
        Ok(match self.problem.coefficients {
            None => Outputs::new().with_shape(
                "coefficients",
                &[3, width * height],
                self.coefficients.to_vec()?,
            ),
            Some(_) => {
                Outputs::new().with_shape("image", &[height, width, 3], self.image.to_vec()?)
            }
        })
    }
}
