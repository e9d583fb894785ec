//! Follows a reported track, and checks that each step goes to the best shift, in `f64`.

use super::Heartwall;
use crate::{Result, verify};

/// Correlations that differ by less than this are a tie in `f32`.
const TIE: f64 = 1e-4;
/// The frames after which a template is renewed.
const RENEWAL: usize = 10;

pub fn track(problem: &Heartwall, point: usize, track: &[[i32; 2]]) -> Result<()> {
    let Heartwall { video, starts, setup } = problem;
    verify::equal("the start of a track", &track[..1], &starts[point..=point])?;
    let patch = |frame: usize, [row, column]: [i32; 2], anchor: [i32; 2]| {
        let around = |centre: i32| centre - setup.radius..=centre + setup.radius;
        let places = around(row).flat_map(|y| around(column).map(move |x| (y, x)));
        let is_searched =
            |y: i32, x: i32| (y - anchor[0]).abs().max((x - anchor[1]).abs()) <= setup.search;
        places
            .map(|(y, x)| if is_searched(y, x) { video.at(frame, y - 1, x - 1) } else { 0.0 })
            .collect::<Vec<_>>()
    };
    let (mut anchor, mut template) = (track[0], patch(0, track[0], track[0]));
    for frame in 1..track.len() {
        let (last, chosen) = (track[frame - 1], track[frame]);
        let near = |centre: i32| centre - setup.moves / 2..centre - setup.moves / 2 + setup.moves;
        let places: Vec<_> =
            near(last[0]).flat_map(|y| near(last[1]).map(move |x| [y, x])).collect();
        let score = |place| correlation(&template, &patch(frame, place, anchor));
        let best = places.iter().map(|&place| score(place)).fold(0.0, f64::max);
        let is_right =
            places.contains(&chosen) && score(chosen) >= best - TIE || chosen == last && best < TIE;
        verify::that(is_right, || {
            format!(
                "point {point} goes to {chosen:?} in frame {frame}, which is not its best match"
            )
        })?;
        if frame % RENEWAL == 0 {
            anchor = chosen;
            let memory = f64::from(setup.memory);
            let renewed = template.iter().zip(patch(frame, chosen, chosen));
            template = renewed.map(|(old, seen)| memory * old + (1.0 - memory) * seen).collect();
        }
    }
    Ok(())
}

/// 0 where either is flat.
fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let [mean_a, mean_b] = [a, b].map(|it| it.iter().sum::<f64>() / it.len() as f64);
    let centred = a.iter().zip(b).map(|(a, b)| (a - mean_a, b - mean_b));
    let (ab, aa, bb) =
        centred.fold((0.0, 0.0, 0.0), |(ab, aa, bb), (a, b)| (ab + a * b, aa + a * a, bb + b * b));
    if aa * bb > 1e-9 { ab / f64::sqrt(aa * bb) } else { 0.0 }
}
