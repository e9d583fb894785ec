//! The two conditions that define a finished clustering. A second run in another precision would
//! not do: one point near a tie sends it down another path.

use rayon::prelude::*;

use super::points::Points;
use crate::{Result, verify};

pub fn memberships_are_nearest(points: &Points, centres: &[f32], membership: &[i32]) -> Result<()> {
    let rounding = 1.0 + f64::from(f32::EPSILON) * (points.features + 4) as f64;
    let all = points.values.par_chunks(points.features).zip(membership).enumerate();
    all.try_for_each(|(index, (point, &cluster))| {
        let distances = centres.chunks(points.features).map(|centre| {
            let differences = point.iter().zip(centre).map(|(&a, &b)| f64::from(a) - f64::from(b));
            differences.map(|it| it * it).sum::<f64>()
        });
        let own = usize::try_from(cluster).ok().and_then(|it| distances.clone().nth(it));
        let least = distances.fold(f64::INFINITY, f64::min);
        verify::that(own.is_some_and(|own| own <= least * rounding), || {
            format!("membership[{index}] is {cluster}, which is not the nearest centre")
        })
    })
}

/// `membership` has passed the check above.
pub fn centres_are_means(points: &Points, centres: &[f32], membership: &[i32]) -> Result<()> {
    let features = points.features;
    let (mut sums, mut counts) = (vec![0.0; centres.len()], vec![0.0; centres.len() / features]);
    let (mut magnitudes, mut largest) = (sums.clone(), vec![0.0f64; features]);
    for (point, &cluster) in points.values.chunks(features).zip(membership) {
        counts[cluster as usize] += 1.0;
        for (feature, value) in point.iter().map(|&it| f64::from(it)).enumerate() {
            sums[cluster as usize * features + feature] += value;
            magnitudes[cluster as usize * features + feature] += value.abs();
            largest[feature] = largest[feature].max(value.abs());
        }
    }
    centres.iter().enumerate().try_for_each(|(at, &centre)| {
        let (count, cluster, feature) = (counts[at / features], at / features, at % features);
        // Points that came and went leave a trace far below the precision of their own size.
        let tolerance = 2e-6 * magnitudes[at] + 1e-9 * largest[feature];
        verify::that((f64::from(centre) * count - sums[at]).abs() <= tolerance, || {
            format!(
                "centres[{cluster}][{feature}] is {centre}; its points' mean is {}",
                sums[at] / count
            )
        })
    })
}
