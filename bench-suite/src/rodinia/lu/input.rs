//! A square matrix from a file, with the vectors that follow it.

use std::path::Path;

use xpu::files::npy;

use crate::Result;
use crate::rodinia::{Numbers, Params, Text, read_bytes};

/// The matrix by rows, and then its vectors.
pub struct Input {
    pub matrix: Vec<f32>,
    #[cfg_attr(not(feature = "gaussian"), allow(dead_code))]
    pub vectors: Vec<Vec<f32>>,
}

/// Reads the original's form: the order, the rows, and the `vectors`, of which all after the first
/// may be left out. Or a table or `.npy` array, whose last column is the first vector if there is one.
pub fn read(path: &Path, vectors: &[&str], params: &mut Params) -> Result<Input> {
    let bytes = read_bytes(path)?;
    let text = (!bytes.starts_with(npy::MAGIC)).then(|| Text::decode(path, &bytes)).transpose()?;
    let text = text.filter(starts_with_order);
    let numbers = match &text {
        Some(text) => counted(text, path, vectors)?,
        None => Numbers::decode(path, &bytes, params)?,
    };
    let extra = vectors.len().min(1);
    let (n, is_augmented) = match numbers.shape[..] {
        [n, width] if width == n + extra => (n, extra > 0),
        [_, n] if text.is_some() => (n, false),
        _ => {
            return Err(numbers
                .misshapen(["a square matrix", "a square matrix and a last column of b"][extra]));
        }
    };
    params.found("n", n)?;
    Params::check_indexable(params.product(&["n", "n"]))?;
    let what = match (is_augmented, vectors.is_empty()) {
        (true, _) => "elements, the last column being b",
        (false, true) => "elements",
        (false, false) => "elements, the vectors being the last rows",
    };
    let mut matrix = numbers.into_f32(what, params)?;
    if is_augmented {
        let b = matrix.chunks(n + 1).map(|row| row[n]).collect();
        let matrix = matrix.chunks(n + 1).flat_map(|row| &row[..n]).copied().collect();
        return Ok(Input { matrix, vectors: vec![b] });
    }
    let vectors = matrix.split_off(n * n).chunks(n).map(Vec::from).collect();
    Ok(Input { matrix, vectors })
}

/// The order stands alone on its line, unless the whole file is one line.
fn starts_with_order(text: &Text) -> bool {
    let mut widths = text.data().lines().map(|line| line.remaining());
    matches!((widths.next(), widths.next()), (Some(1), Some(_)) | (Some(3..), None))
}

fn counted(text: &Text, path: &Path, vectors: &[&str]) -> Result<Numbers> {
    let mut fields = text.fields()?;
    let n = { fields }.count("the matrix's order", 1)?;
    if fields.count("the matrix's order", n)? == 0 {
        return Err(fields.error("the matrix is empty"));
    }
    // Rows of another length would shift every later one, with no change in the count.
    let mut rows = fields.lines().take(n);
    let width = rows.next().map_or(0, |row| row.remaining());
    if !vectors.is_empty() && width == n + 1 && n > 1 {
        if let Some(row) = rows.find(|row| row.remaining() != width) {
            return Err(row.error(format!("this row has {} values, not {width}", row.remaining())));
        }
        let values = fields.numbers(n * width, "elements of the matrix and b")?;
        return fields.finish().and_then(|()| Numbers::new(path, vec![n, width], values));
    }
    let is_by_rows = width > 1 && width < n * n;
    if let Some(row) = fields.lines().take(n).find(|row| is_by_rows && row.remaining() != n) {
        return Err(
            row.error(format!("this row has {} values, and the order is {n}", row.remaining()))
        );
    }
    let mut values = fields.numbers(n * n, "elements of the matrix")?;
    for (index, vector) in vectors.iter().enumerate() {
        if index == 0 || !fields.is_empty() {
            values.extend(fields.numbers::<f64>(n, &format!("elements of {vector}"))?);
        }
    }
    fields.finish()?;
    Numbers::new(path, vec![values.len() / n, n], values)
}
