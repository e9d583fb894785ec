const LONGEST_SIDE: usize = 384;

/// A result that is best seen. It keeps a reduced copy, so it is cheap whatever the size.
///
/// Constructors take the full width and height, and a function of `(x, y)` in those coordinates.
#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    /// What it shows.
    pub title: String,
    /// The width and height of the original.
    pub extent: [usize; 2],
    /// The width and height of `pixels`.
    pub size: [usize; 2],
    /// Red, green and blue, row by row.
    pub pixels: Vec<[u8; 3]>,
    /// Paths drawn on top, as `[x, y]` in the original's coordinates.
    pub tracks: Vec<Vec<[f32; 2]>>,
}

impl Picture {
    /// A picture in colour.
    pub fn colour(
        title: impl Into<String>,
        width: usize,
        height: usize,
        pixel: impl Fn(usize, usize) -> [u8; 3],
    ) -> Self {
        let (size, places) = reduce(width, height);
        let pixels = places.map(|(x, y)| pixel(x, y)).collect();
        Self { title: title.into(), extent: [width, height], size, pixels, tracks: Vec::new() }
    }

    /// A picture in greys, from black for the least value to white for the greatest.
    pub fn grey(
        title: impl Into<String>,
        width: usize,
        height: usize,
        value: impl Fn(usize, usize) -> f32,
    ) -> Self {
        Self::shaded(title.into(), width, height, &value, &[[0; 3], [255; 3]])
    }

    /// A picture in false colour, from dark blue for the least value to yellow for the greatest.
    pub fn heat(
        title: impl Into<String>,
        width: usize,
        height: usize,
        value: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let ramp = [[10, 10, 60], [100, 25, 120], [200, 60, 80], [245, 145, 30], [250, 245, 150]];
        Self::shaded(title.into(), width, height, &value, &ramp)
    }

    /// Draws paths on top.
    #[must_use]
    pub fn with_tracks(self, tracks: Vec<Vec<[f32; 2]>>) -> Self {
        Self { tracks, ..self }
    }

    fn shaded(
        title: String,
        width: usize,
        height: usize,
        value: &dyn Fn(usize, usize) -> f32,
        ramp: &[[u8; 3]],
    ) -> Self {
        let (low, high) = reduce(width, height)
            .1
            .map(|(x, y)| value(x, y))
            .fold((f32::MAX, f32::MIN), |(low, high), it| (low.min(it), high.max(it)));
        Self::colour(title, width, height, |x, y| {
            let place = (value(x, y) - low) / (high - low).max(f32::MIN_POSITIVE);
            let place = place * (ramp.len() - 1) as f32;
            let step = (place as usize).min(ramp.len() - 2);
            std::array::from_fn(|channel| {
                let [from, to] = [step, step + 1].map(|it| f32::from(ramp[it][channel]));
                (from + (to - from) * (place - step as f32)) as u8
            })
        })
    }
}

/// The reduced size, and the places in the original that its pixels come from.
fn reduce(width: usize, height: usize) -> ([usize; 2], impl Iterator<Item = (usize, usize)>) {
    let step = width.max(height).div_ceil(LONGEST_SIDE).max(1);
    let row = move |y| (0..width).step_by(step).map(move |x| (x, y));
    ([width.div_ceil(step), height.div_ceil(step)], (0..height).step_by(step).flat_map(row))
}
