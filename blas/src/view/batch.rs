//! How many matrices or vectors a view stands for.

use std::collections::BTreeSet;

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
    /// A repetition of a batch that has no single stride.
    TooDeep,
}

impl Items {
    pub(crate) fn batched(self, count: usize) -> Self {
        match self {
            Self::One | Self::Batch(_) => Self::Batch(count),
            Self::Part | Self::BatchOfParts => Self::BatchOfParts,
            Self::TooDeep => Self::TooDeep,
        }
    }

    /// The items that `step` places, `count` times over.
    pub(crate) fn repeated(self, step: Step, count: usize, stride: usize) -> (Self, Step) {
        match (self, step) {
            (Self::Batch(inner), Step::Stride(own)) => {
                let is_even = count <= 1 || inner == 0 || own.checked_mul(inner) == Some(stride);
                let nested = Step::Nested { inner, strides: [own, stride] };
                (
                    inner.checked_mul(count).map_or(Self::TooDeep, Self::Batch),
                    if is_even { step } else { nested },
                )
            }
            (Self::Batch(_), _) => (Self::TooDeep, step),
            _ => (self.batched(count), Step::Stride(stride)),
        }
    }

    pub(crate) fn into_part(self) -> Self {
        match self {
            Self::One | Self::Part => Self::Part,
            Self::Batch(_) | Self::BatchOfParts | Self::TooDeep => Self::BatchOfParts,
        }
    }

    /// The distance of the farthest item.
    pub(crate) fn reach(count: usize, step: Step) -> u128 {
        match step {
            Step::Stride(stride) => count.saturating_sub(1) as u128 * stride as u128,
            Step::Nested { inner, strides: [own, outer] } => Self::reach(inner, Step::Stride(own))
                .saturating_add(Self::reach(count.div_ceil(inner), Step::Stride(outer))),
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
        match step {
            Step::Stride(_) => {
                return (1..count).map(|item| step.of(item)).take_while(|&it| it < span).any(meet);
            }
            Step::Nested { inner, strides: [own, outer] } => {
                // Each distance between two items, once.
                let near = |copy: usize| {
                    let least = (copy * outer).saturating_sub(span) / own.max(1);
                    let ahead =
                        (usize::from(copy == 0)..inner).map(move |it| copy * outer + it * own);
                    let behind = (least.max(1)..inner).map(move |it| (copy * outer, it * own));
                    let behind = behind.take_while(move |(copy, back)| *back < copy + span);
                    let behind = behind.map(|(copy, back)| copy.abs_diff(back));
                    ahead
                        .take_while(move |&it| it < span)
                        .chain(behind.filter(move |&it| it < span))
                };
                return (0..count / inner).flat_map(near).any(meet);
            }
            Step::Table(_) => {}
        }
        let mut offsets = step.listed().unwrap_or_default().to_vec();
        offsets.sort_unstable();
        if offsets.windows(2).all(|pair| pair[1] - pair[0] >= span) {
            return false;
        }
        // Of the earlier items that reach this far, only the two nearest within a line can meet it.
        let (mut places, mut oldest) = (BTreeSet::new(), 0);
        offsets.iter().any(|start| {
            while start - offsets[oldest] >= span {
                places.remove(&(offsets[oldest] % pitch));
                oldest += 1;
            }
            let place = start % pitch;
            let before = places.range(..place).next_back().or(places.last());
            let after = places.range(place..).next().or(places.first());
            let meets = before.into_iter().chain(after).any(|&other| meet(place.abs_diff(other)));
            places.insert(place);
            meets
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::primitive::Memory;

    fn overlap(offsets: &[usize], run: usize, lines: usize, pitch: usize) -> bool {
        Items::overlap(offsets.len(), Step::Table(Memory::new(offsets)), run, lines, pitch)
    }

    #[test]
    fn listed_items_overlap_if_they_have_an_element_in_common() {
        let (mut random, mut overlapping) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let [run, lines, count] = [4, 4, 7].map(|end| random.usize(1..end));
            let pitch = run + random.usize(..12);
            let offsets: Vec<_> = (0..count).map(|_| random.usize(..50)).collect();
            let elements: BTreeSet<_> = (offsets.iter())
                .flat_map(|start| (0..run * lines).map(move |n| start + n / run * pitch + n % run))
                .collect();
            let expected = elements.len() < count * run * lines;
            assert_eq!(overlap(&offsets, run, lines, pitch), expected, "{offsets:?}");
            overlapping += usize::from(expected);
        }
        assert!((1000..4000).contains(&overlapping), "{overlapping}");
    }

    #[test]
    fn items_on_two_levels_overlap_as_their_list_does() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let [run, lines, inner, outer] = [4, 4, 4, 4].map(|end| random.usize(1..end));
            let pitch = run + random.usize(..12);
            let step = Step::Nested { inner, strides: [random.usize(..30), random.usize(..30)] };
            let offsets: Vec<_> = (0..inner * outer).map(|item| step.of(item)).collect();
            let expected = overlap(&offsets, run, lines, pitch);
            assert_eq!(
                Items::overlap(offsets.len(), step, run, lines, pitch),
                expected,
                "{step:?}"
            );
        }
    }

    /// Comparing every pair of these would take minutes.
    #[test]
    fn all_the_columns_of_a_wide_matrix_can_be_listed() {
        let mut offsets: Vec<_> = (0..300_000).collect();
        assert!(!overlap(&offsets, 1, 2, 300_000));
        offsets.push(599_999);
        assert!(overlap(&offsets, 1, 2, 300_000));
    }
}
