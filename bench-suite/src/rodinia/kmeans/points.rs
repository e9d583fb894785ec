use std::path::Path;

use crate::rodinia::{Number, Rand, Text, read_bytes};
use crate::{Error, Result};

/// Squared distances between larger values could overflow.
const LARGEST: f32 = 1e15;

/// Points in rows.
pub struct Points {
    pub features: usize,
    pub values: Vec<f32>,
}

impl Points {
    /// Overlapping clouds, four for each cluster, so that the centres have far to go.
    pub fn generate(count: usize, features: usize, clusters: usize) -> Self {
        let mut random = Rand::new(7);
        let clouds: Vec<f32> =
            (0..4 * clusters * features).map(|_| 100.0 * random.unit()).collect();
        let mut values = Vec::with_capacity(count * features);
        for _ in 0..count {
            let cloud = &clouds[random.draw() as usize % (4 * clusters) * features..][..features];
            values.extend(cloud.iter().map(|centre| centre + 156.0 * random.unit()));
        }
        Self { features, values }
    }

    /// Reads either of the original's formats: a binary file starts with two small `i32`s.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path)?;
        let is_binary = bytes.get(6..8) == Some(&[0, 0]);
        let points = if is_binary {
            Self::from_binary(path, &bytes)?
        } else {
            Self::from_text(path, bytes)?
        };
        if points.values.is_empty() {
            return Err(Error::malformed(path, "the end", "there is no point with a feature"));
        }
        match points.values.iter().position(|value| value.is_nan() || value.abs() > LARGEST) {
            None => Ok(points),
            Some(at) => {
                let problem =
                    format!("{} is not between -{LARGEST:e} and {LARGEST:e}", points.values[at]);
                Err(Error::malformed(path, format!("point {}", at / points.features + 1), problem))
            }
        }
    }

    fn from_binary(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (words, rest) = bytes.as_chunks::<4>();
        let [count, features] =
            [words[0], words[1]].map(|word| u64::from(u32::from_le_bytes(word)));
        if count * features != words.len() as u64 - 2 || !rest.is_empty() {
            let problem =
                format!("{count} points of {features} features are not {} bytes", bytes.len() - 8);
            return Err(Error::malformed(path, "byte 0", problem));
        }
        let values = words[2..].iter().map(|&word| f32::from_le_bytes(word)).collect();
        Ok(Self { features: features as usize, values })
    }

    /// Each line is a label, then a point's features.
    fn from_text(path: &Path, mut bytes: Vec<u8>) -> Result<Self> {
        // One line of Rodinia's own `kdd_cup` has these words, which the original reads as zeros.
        let (damaged, mended) = (b" 00 tcp http SF ", b" 00 0   0    0  ");
        if let Some(at) = memchr::memmem::find(&bytes, damaged) {
            bytes[at..][..mended.len()].copy_from_slice(mended);
        }
        let (text, mut values, mut features) = (Text::decode(path, bytes)?, Vec::new(), None);
        for mut line in text.fields()?.lines() {
            if line.word().and_then(f64::parse).is_some_and(|label| label.fract() != 0.0) {
                return Err(line.error(
                    "a line starts with the point's label, and this looks like a feature; \
                     add a first column of labels",
                ));
            }
            let count = line.rest_into(&mut values, "a feature")?;
            let expected = *features.get_or_insert(count);
            if count != expected {
                return Err(line.error(format!(
                    "this point has {count} features and the first has {expected}"
                )));
            }
        }
        Ok(Self { features: features.unwrap_or_default(), values })
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.features
    }
}
