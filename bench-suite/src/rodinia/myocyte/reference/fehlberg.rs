//! The coefficients of Fehlberg's 7(8) pair (NASA TR R-287, 1968).

/// For each stage, its time as a fraction of the step, and the weights of the earlier slopes.
#[rustfmt::skip]
pub const STAGES: [(f64, &[f64]); 13] = [
    (0., &[]),
    (2. / 27., &[2. / 27.]),
    (1. / 9., &[1. / 36., 1. / 12.]),
    (1. / 6., &[1. / 24., 0., 1. / 8.]),
    (5. / 12., &[5. / 12., 0., -25. / 16., 25. / 16.]),
    (1. / 2., &[1. / 20., 0., 0., 1. / 4., 1. / 5.]),
    (5. / 6., &[-25. / 108., 0., 0., 125. / 108., -65. / 27., 125. / 54.]),
    (1. / 6., &[31. / 300., 0., 0., 0., 61. / 225., -2. / 9., 13. / 900.]),
    (2. / 3., &[2., 0., 0., -53. / 6., 704. / 45., -107. / 9., 67. / 90., 3.]),
    (1. / 3., &[-91. / 108., 0., 0., 23. / 108., -976. / 135., 311. / 54., -19. / 60., 17. / 6., -1. / 12.]),
    (1., &[2383. / 4100., 0., 0., -341. / 164., 4496. / 1025., -301. / 82., 2133. / 4100., 45. / 82., 45. / 164., 18. / 41.]),
    (0., &[3. / 205., 0., 0., 0., 0., -6. / 41., -3. / 205., -3. / 41., 3. / 41., 6. / 41.]),
    (1., &[-1777. / 4100., 0., 0., -341. / 164., 4496. / 1025., -289. / 82., 2193. / 4100., 51. / 82., 33. / 164., 12. / 41., 0., 1.]),
];

/// The weights of the slopes in the result.
#[rustfmt::skip]
pub const SEVENTH_ORDER: [f64; 13] =
    [41. / 840., 0., 0., 0., 0., 34. / 105., 9. / 35., 9. / 35., 9. / 280., 9. / 280., 41. / 840., 0., 0.];

/// Those in the result that its error is estimated by.
#[rustfmt::skip]
pub const EIGHTH_ORDER: [f64; 13] =
    [0., 0., 0., 0., 0., 34. / 105., 9. / 35., 9. / 35., 9. / 280., 9. / 280., 0., 41. / 840., 41. / 840.];

#[cfg(test)]
mod tests {
    use super::*;

    /// The error of one step on y' = y cos(t), whose solution is exp(sin(t)).
    fn error(weights: &[f64], length: f64) -> f64 {
        let solution = |time: f64| time.sin().exp();
        let advanced = |slopes: &[f64], weights: &[f64]| {
            solution(1.0) + length * slopes.iter().zip(weights).map(|(a, b)| a * b).sum::<f64>()
        };
        let mut slopes = Vec::new();
        for (node, earlier) in STAGES {
            assert!((earlier.iter().sum::<f64>() - node).abs() < 1e-14);
            slopes.push(advanced(&slopes, earlier) * (1.0 + node * length).cos());
        }
        (advanced(&slopes, weights) - solution(1.0 + length)).abs()
    }

    #[test]
    fn the_pair_has_its_orders() {
        for (weights, order) in [(SEVENTH_ORDER, 7.0), (EIGHTH_ORDER, 8.0)] {
            let measured = (error(&weights, 0.3) / error(&weights, 0.15)).log2() - 1.0;
            assert!(measured > order - 0.5, "{measured} in place of {order}");
        }
    }
}
