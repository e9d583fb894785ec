use std::path::Path;

use crate::rodinia::{Params, Text};
use crate::{Error, Result};

/// DNA sequences end to end, with bases as 0 to 3, and a gap before and after each.
///
/// Any other letter is a gap too, and two sets with different gaps never match there.
pub struct Sequences {
    pub bases: Vec<u8>,
    pub starts: Vec<u32>,
    gap: u8,
}

impl Sequences {
    pub fn new(gap: u8) -> Self {
        Self { bases: vec![gap], starts: Vec::new(), gap }
    }

    pub fn push(&mut self, bases: impl IntoIterator<Item = u8>) {
        self.starts.push(self.bases.len() as u32);
        self.bases.extend(bases);
        self.bases.push(self.gap);
    }

    /// Reads FASTA: a line that starts with `>` names a sequence, whose letters follow.
    pub fn read(path: &Path, gap: u8) -> Result<Self> {
        let (text, mut sequences) = (Text::open(path)?, Self::new(gap));
        let mut codes = [None; 256];
        for letter in b'A'..=b'Z' {
            let code = b"ACGT".iter().position(|&it| it == letter).map_or(gap, |it| it as u8);
            (codes[usize::from(letter)], codes[usize::from(letter + 32)]) =
                (Some(code), Some(code));
        }
        let lines = text.all().text().lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1..).zip(lines) {
            let malformed =
                |problem: String| Error::malformed(path, format!("line {number}"), problem);
            match line.trim().as_bytes() {
                [] | [b';' | b'#', ..] => {}
                [b'>', ..] => sequences.push([]),
                _ if sequences.starts.is_empty() => {
                    return Err(malformed("expected a name, as in `>read1`".to_owned()));
                }
                letters => {
                    sequences.bases.pop();
                    for &letter in letters.iter().filter(|it| !it.is_ascii_whitespace()) {
                        let code = codes[usize::from(letter)];
                        sequences.bases.push(code.ok_or_else(|| {
                            malformed(format!("`{}` is not a base", letter.escape_ascii()))
                        })?);
                    }
                    sequences.bases.push(gap);
                }
            }
        }
        if sequences.starts.is_empty() {
            return Err(Error::malformed(path, "the end", "there is no sequence"));
        }
        Params::check_indexable(sequences.bases.len() as f64)?;
        Ok(sequences)
    }

    /// Each place at which `length` bases start, with the last 32 of them as a number.
    pub fn words(bases: &[u8], length: usize) -> impl Iterator<Item = (usize, u64)> + Clone {
        let mask = u64::MAX >> (64 - 2 * length.min(32));
        let rolling = bases.iter().enumerate().scan((0, 0), move |(word, run), (at, &base)| {
            (*word, *run) =
                (*word << 2 & mask | u64::from(base & 3), if base < 4 { *run + 1 } else { 0 });
            Some((*run >= length).then(|| (at + 1 - length, *word)))
        });
        rolling.flatten()
    }
}
