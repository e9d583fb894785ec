//! How many matrices or vectors a view stands for.

use crate::primitive::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Items {
    /// One, which every item of a batched call shares.
    One,
    /// One that was split from a larger one, whose other parts lie around it.
    Part,
    Batch(usize),
    /// A part that was made a batch, and so may reach into the other parts.
    BatchOfParts,
}

impl Items {
    pub(crate) fn batched(self, count: usize) -> Self {
        match self {
            Self::One | Self::Batch(_) => Self::Batch(count),
            Self::Part | Self::BatchOfParts => Self::BatchOfParts,
        }
    }

    /// The distance of the farthest item.
    pub(crate) fn reach(count: usize, step: Step) -> u128 {
        match step {
            Step::Stride(stride) => count.saturating_sub(1) as u128 * stride as u128,
            Step::Table(_) => step.listed().and_then(|it| it.iter().max()).map_or(0, |&it| it as _),
        }
    }

    /// Whether two of `count` items, each `lines` runs of `run` elements that start `pitch` apart,
    /// share an element. They are not empty, and lie within memory.
    pub(crate) fn overlap(
        count: usize,
        step: Step,
        run: usize,
        lines: usize,
        pitch: usize,
    ) -> bool {
        let pitch = pitch.max(run);
        let span = (lines - 1) * pitch + run;
        let meet = |distance: usize| distance % pitch < run || pitch - distance % pitch < run;
        let Some(offsets) = step.listed() else {
            return (1..count).map(|item| step.of(item)).take_while(|&it| it < span).any(meet);
        };
        let mut offsets = offsets.to_vec();
        offsets.sort_unstable();
        offsets.iter().enumerate().any(|(index, start)| {
            let distances = offsets[index + 1..].iter().map(|later| later - start);
            distances.take_while(|&it| it < span).any(meet)
        })
    }
}
