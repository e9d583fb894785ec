//! `matmul` and `attention`. Their checks work out some whole rows in `f64`, and see that every
//! other element was written.

use rayon::prelude::*;
use xpu::kernel::{Factor, Scalar, Strided};
use xpu::{Buffer, Device, Queue, bf16};

use super::examples::attention::HEAD;
use super::trial::{BF16_ROUNDING, Trial, elements, random, widened};
use super::{count, examples};
use crate::{Case, Precision, Request, Result, Session, verify};

const CHECKED_ROWS: usize = 96;

pub fn matmul(request: &Request, device: &Device, session: &mut Session) -> Result<()> {
    let n = count(request, "n", 1..=1 << 20, [256, 4096, 8192])?;
    let m = count(request, "m", 1..=1 << 20, [n; 3])?;
    let k = count(request, "k", 1..=1 << 20, [n; 3])?;
    let case = Case::new("matmul", device).param("m", m).param("n", n).param("k", k);
    let case = case.flops(2.0 * m as f64 * n as f64 * k as f64);
    macro_rules! measure {
        ($element:ty, $precision:ident) => {{
            let case = case.precision(Precision::$precision);
            #[cfg(feature = "blas")]
            let case = match request.against {
                Some(_) => case.peer("blas", || blas_trial::<$element>(device, [m, n, k])),
                None => case,
            };
            session.measure(case, || {
                matmul_trial::<$element>(device, [m, n, k], move |queue, a, b, c| {
                    let (a, b) = (Strided::new(a, [m, k])?, Strided::new(b, [k, n])?);
                    examples::matmul::matmul(queue, a, b, c)
                })
            });
        }};
    }
    match request.settings.choice("precision", &["bf16", "f32"])? {
        Some("f32") => measure!(f32, F32),
        _ => measure!(bf16, Bf16),
    }
    Ok(())
}

#[cfg(feature = "blas")]
fn blas_trial<T>(device: &Device, [m, n, k]: [usize; 3]) -> Result<Trial<T>>
where
    T: Factor + xpu::blas::Entry<Wide = f32>,
{
    use xpu::blas::{Blas, Matrix, MatrixMut};
    let blas = Blas::new(&device.queue()).map_err(xpu::Error::from)?;
    matmul_trial(device, [m, n, k], move |_, a, b, c| {
        let (a, b) = (Matrix::row_major(a, m, k), Matrix::row_major(b, k, n));
        Ok(blas.gemm(1.0, a, b, 0.0, MatrixMut::row_major(c, m, n))?)
    })
}

fn matmul_trial<T: Factor>(
    device: &Device,
    [m, n, k]: [usize; 3],
    multiply: impl Fn(&Queue, &Buffer<T>, &Buffer<T>, &mut Buffer<T>) -> xpu::Result<()> + 'static,
) -> Result<Trial<T>> {
    let output = device.zeros(elements(&[m, n])?)?;
    let (a, left) = random::<T>(device, &[m, k], 1.0, 1)?;
    let (b, right) = random::<T>(device, &[k, n], 1.0, 2)?;
    let row_of_product = move |row: usize| {
        let mut sums = vec![0.0; n];
        for (factor, line) in widened(&left[row * k..][..k]).into_iter().zip(right.chunks(n)) {
            sums.iter_mut().zip(line).for_each(|(sum, it)| *sum += factor * it.cast::<f64>());
        }
        sums
    };
    // Each of `k` additions rounds a sum of about the root of `k`, in either direction or, on
    // matrix units, towards zero.
    let summing = (k as f64).powf(1.5) * f64::from(f32::EPSILON);
    let rounding = if size_of::<T>() == 2 { BF16_ROUNDING } else { 0.0 };
    Ok(Trial {
        queue: device.queue(),
        output,
        blank: f32::NAN.cast(),
        launch: Box::new(move |queue, c| multiply(queue, &a, &b, c)),
        check: Box::new(move |c| check_rows(c, n, &row_of_product, [summing, rounding])),
    })
}

pub fn attention(request: &Request, device: &Device, session: &mut Session) -> Result<()> {
    let batch = count(request, "batch", 1..=1 << 12, [1, 4, 2])?;
    let heads = count(request, "heads", 1..=1 << 12, [2, 32, 32])?;
    let tokens = count(request, "tokens", 1..=1 << 20, [256, 4096, 16384])?;
    // Two products, of which the mask leaves half.
    let flops = 2.0 * (batch * heads) as f64 * (tokens as f64).powi(2) * HEAD as f64;
    let case = Case::new("attention", device).precision(Precision::Bf16).flops(flops);
    let case = case.param("batch", batch).param("heads", heads).param("tokens", tokens);
    session.measure(case, || attention_trial(device, [batch * heads, tokens, HEAD]));
    Ok(())
}

fn attention_trial(device: &Device, shape: [usize; 3]) -> Result<Trial<bf16>> {
    let output = device.zeros(elements(&shape)?)?;
    // Scores this far apart give a few keys most of the weight, so that a wrong one shows.
    let (q, queries) = random::<bf16>(device, &shape, 3.0, 1)?;
    let (k, keys) = random::<bf16>(device, &shape, 3.0, 2)?;
    let (v, values) = random::<bf16>(device, &shape, 1.0, 3)?;
    let attended = move |row: usize| {
        let of = |array: &[bf16], row: usize| widened(&array[row * HEAD..][..HEAD]);
        let (query, mut sums, mut total) = (of(&queries, row), vec![0.0; HEAD], 0.0);
        for earlier in row - row % shape[1]..=row {
            let score: f64 = query.iter().zip(of(&keys, earlier)).map(|(a, b)| a * b).sum();
            let weight = (score / (HEAD as f64).sqrt()).exp();
            sums.iter_mut().zip(of(&values, earlier)).for_each(|(sum, it)| *sum += weight * it);
            total += weight;
        }
        sums.into_iter().map(|sum| sum / total).collect()
    };
    Ok(Trial {
        queue: device.queue(),
        output,
        blank: bf16::NAN,
        launch: Box::new(move |queue, out| {
            let [q, k, v] = [&q, &k, &v].map(|it| Strided::new(it, shape));
            examples::attention::attention(queue, [q?, k?, v?], out)
        }),
        // The weights of values up to 1 are rounded, and then the result.
        check: Box::new(move |out| check_rows(out, HEAD, &attended, [BF16_ROUNDING; 2])),
    })
}

/// Compares the first row, the last and some random ones with what is `expected` of them.
fn check_rows<T: Scalar>(
    output: &[T],
    width: usize,
    expected: impl Fn(usize) -> Vec<f64> + Sync,
    [absolute, relative]: [f64; 2],
) -> Result<()> {
    let unwritten = output.par_iter().position_first(|it| !it.cast::<f32>().is_finite());
    verify::that(unwritten.is_none(), || {
        format!("element {} is not finite", unwritten.unwrap_or_default())
    })?;
    let (count, mut random) = (output.len() / width, fastrand::Rng::with_seed(4));
    let mut rows = vec![0, count - 1];
    rows.resize_with(CHECKED_ROWS.min(count + 2), || random.usize(..count));
    rows.into_par_iter().try_for_each(|row| {
        let actual = widened(&output[row * width..][..width]);
        verify::close(&format!("row {row}"), &actual, &expected(row), absolute, relative)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matmul_passes_its_check_and_a_wrong_element_does_not() -> Result<()> {
        let [m, n, k] = [130, 264, 72];
        Trial::test(|device| {
            matmul_trial::<bf16>(device, [m, n, k], move |queue, a, b, c| {
                examples::matmul::matmul(
                    queue,
                    Strided::new(a, [m, k])?,
                    Strided::new(b, [k, n])?,
                    c,
                )
            })
        })
    }

    #[test]
    fn attention_passes_its_check_and_a_wrong_element_does_not() -> Result<()> {
        Trial::test(|device| attention_trial(device, [2, 270, HEAD]))
    }
}
