use std::path::Path;

use crate::rodinia::points::points;
use crate::rodinia::{Numbers, Params, Rand, read_bytes};
use crate::{Error, Result};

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

    /// Reads a table, an array, or the original's binary file, which starts with two small `i32`s.
    pub fn read(path: &Path, params: &mut Params) -> Result<Self> {
        let mut bytes = read_bytes(path)?;
        let numbers = if bytes.get(6..8) == Some(&[0, 0]) {
            from_binary(path, &bytes)?
        } else {
            // One line of Rodinia's own `kdd_cup` has these words, which the original reads as zeros.
            let (damaged, mended) = (b" 00 tcp http SF ", b" 00 0   0    0  ");
            if let Some(at) = memchr::memmem::find(&bytes, damaged) {
                bytes[at..][..mended.len()].copy_from_slice(mended);
                params.say_read(path, "`tcp http SF` as three zeros, as the original does");
            }
            Numbers::decode(path, &bytes, params)?
        };
        drop(bytes);
        points(numbers, params).map(|(features, values)| Self { features, values })
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.features
    }
}

fn from_binary(path: &Path, bytes: &[u8]) -> Result<Numbers> {
    let (words, rest) = bytes.as_chunks::<4>();
    let [count, features] = [words[0], words[1]].map(u32::from_le_bytes);
    if u64::from(count) * u64::from(features) != words.len() as u64 - 2 || !rest.is_empty() {
        let problem =
            format!("{count} points of {features} features are not {} bytes", bytes.len() - 8);
        return Err(Error::malformed(path, "byte 0", problem));
    }
    let values = words[2..].iter().map(|&word| f32::from_le_bytes(word).into()).collect();
    Numbers::new(path, vec![count as usize, features as usize], values)
}
