//! Every cell of the table against the recurrence.

use super::NeedlemanWunsch;
use crate::{Result, verify};

/// The lower triangle of BLOSUM62, for R, N, D, C, Q, E, G, H, I and L.
const BLOSUM: [&[i32]; 10] = [
    &[5],
    &[0, 6],
    &[-2, 1, 6],
    &[-3, -3, -3, 9],
    &[1, 0, 0, -3, 5],
    &[0, 0, 2, -4, 2, 5],
    &[-2, 0, -1, -3, -2, -2, 6],
    &[0, 1, -1, -3, 0, 0, -2, 8],
    &[-3, -3, -3, -1, -3, -3, -4, -3, 4],
    &[-2, -3, -4, -1, -2, -3, -4, -3, 2, 4],
];

pub fn scores(problem: &NeedlemanWunsch, scores: &[i32]) -> Result<()> {
    let side = problem.down.len() + 1;
    let gaps: Vec<i32> = (0..side as i32).map(|length| -problem.penalty * length).collect();
    verify::equal("scores[0]", &scores[..side], &gaps)?;
    for (y, &symbol) in problem.down.iter().enumerate() {
        let (above, row) = scores[y * side..][..2 * side].split_at(side);
        let own = usize::from(symbol);
        let gains: [i32; 10] = std::array::from_fn(|other| BLOSUM[own.max(other)][own.min(other)]);
        let best = problem.across.iter().enumerate().map(|(x, &other)| {
            let gap = above[x + 1].max(row[x]).wrapping_sub(problem.penalty);
            gap.max(above[x].wrapping_add(gains[usize::from(other)]))
        });
        let expected: Vec<i32> = std::iter::once(gaps[y + 1]).chain(best).collect();
        verify::equal(&format!("scores[{}]", y + 1), row, &expected)?;
    }
    Ok(())
}
