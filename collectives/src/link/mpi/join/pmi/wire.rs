//! The messages of PMI, which are lists of `key=value`.

use std::io::{self, BufRead, Read};

/// Far more than either version allows.
const LONGEST: u64 = 1 << 20;
const LENGTH_DIGITS: usize = 6;

/// A message as it travels: a line in version 1, and in version 2 a length and then fields.
pub(super) struct Message(pub(super) Vec<u8>);

impl Message {
    pub(super) fn new(is_version_1: bool, fields: &[(&str, &str)]) -> Self {
        let fields: Vec<_> = fields.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let text = if is_version_1 {
            fields.join(" ") + "\n"
        } else {
            let body = fields.join(";") + ";";
            format!("{:<LENGTH_DIGITS$}{body}", body.len())
        };
        Self(text.into())
    }

    /// The next message of either version, or `None` once the other end has closed.
    pub(super) fn read(from: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut message = Self(Vec::from_iter(from.fill_buf()?.first().copied()));
        if message.0.is_empty() {
            return Ok(None);
        }
        from.consume(1);
        if message.is_version_1() {
            from.take(LONGEST).read_until(b'\n', &mut message.0)?;
        } else {
            from.take(LENGTH_DIGITS as u64 - 1).read_to_end(&mut message.0)?;
            let length = String::from_utf8_lossy(&message.0).trim().parse();
            from.take(length.unwrap_or(0)).read_to_end(&mut message.0)?;
        }
        Ok(Some(message))
    }

    pub(super) fn is_version_1(&self) -> bool {
        self.0.first().is_some_and(u8::is_ascii_alphabetic)
    }

    pub(super) fn field(&self, key: &str) -> Option<&str> {
        let (start, separators) =
            if self.is_version_1() { (0, [' ', '\n']) } else { (LENGTH_DIGITS, [';'; 2]) };
        let mut fields = str::from_utf8(self.0.get(start..)?).ok()?.split(separators);
        fields.find_map(|it| it.strip_prefix(key)?.strip_prefix('='))
    }
}
