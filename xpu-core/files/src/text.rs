use std::borrow::Cow;
use std::io;
use std::path::Path;

/// The text in a file of at most `limit` bytes, as [`decode_text`] gives it.
pub fn read_text(path: impl AsRef<Path>, limit: u64) -> io::Result<String> {
    decode_text(&crate::read_at_most(path, limit)?).map(Cow::into_owned)
}

/// Decodes UTF-8 or, after a byte-order mark, UTF-16. Every line end becomes a line feed, and a byte
/// that is no character becomes U+FFFD.
///
/// # Errors
///
/// If it has a zero, which no text does.
pub fn decode_text(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\0') {
        return Err(crate::invalid("it is not text; unpack it, or save it as UTF-8"));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text
    })
}
