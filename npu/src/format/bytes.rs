//! Checked little-endian reads, and files of words.

use crate::{Error, Result};

/// Part of a file, whose reads fail with the name of its format.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub format: &'static str,
    pub data: &'a [u8],
}

impl<'a> Bytes<'a> {
    pub fn malformed(self, reason: impl Into<String>) -> Error {
        Error::Malformed { format: self.format, reason: reason.into() }
    }

    pub fn part(self, what: &str, offset: u64, length: u64) -> Result<Bytes<'a>> {
        let size = self.data.len();
        match offset.checked_add(length).filter(|&end| end <= size as u64) {
            Some(end) => Ok(Self { data: &self.data[offset as usize..end as usize], ..self }),
            None => Err(self.malformed(format!(
                "it is cut short or corrupt: {what} needs {length} bytes at offset {offset} of {size}"
            ))),
        }
    }

    pub fn u32(self, offset: u64) -> Result<u32> {
        let bytes = self.part("a field", offset, 4)?.data;
        Ok(u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
    }

    pub fn u64(self, offset: u64) -> Result<u64> {
        Ok(u64::from(self.u32(offset)?) | u64::from(self.u32(offset + 4)?) << 32)
    }

    pub fn words(self) -> Vec<u32> {
        words(self.data)
    }
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub fn from_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Stores `value` at `offset`, growing `bytes` with zeros as needed.
pub fn put(bytes: &mut Vec<u8>, offset: usize, value: &[u8]) {
    bytes.resize(bytes.len().max(offset + value.len()), 0);
    bytes[offset..offset + value.len()].copy_from_slice(value);
}

/// The words of a file that is either raw or text with a hexadecimal word on each line.
///
/// Names do not tell the two apart: some compilers write raw words to `insts.txt`.
pub fn parse_words(format: &'static str, data: &[u8]) -> Result<Vec<u32>> {
    let bytes = Bytes { format, data };
    let text = match xpu_files::decode_text(data) {
        Ok(text) => text,
        Err(_) if data.len().is_multiple_of(4) => return Ok(bytes.words()),
        Err(_) => {
            let reason = format!("its {} bytes are not a whole number of words", data.len());
            return Err(bytes.malformed(reason));
        }
    };
    let mut words = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let code = line.split_once('#').map_or(line, |(code, _comment)| code);
        for word in code.split_whitespace() {
            let digits = word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word);
            words.push(u32::from_str_radix(digits, 16).map_err(|_| {
                let start: String = word.chars().take(20).collect();
                bytes.malformed(format!("{start:?} on line {number} is not a hexadecimal word"))
            })?);
        }
    }
    Ok(words)
}
