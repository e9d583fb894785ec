//! The files that xpu reads and writes, each kind in one place.
//!
//! | Feature | Gives |
//! |---|---|
//! | none | Reads up to a limit, text in any usual encoding, and whole-or-nothing writes |
//! | `npy` | NumPy's arrays |
//! | `table` | Tables of numbers, as spreadsheets and scripts save them |
//! | `timeline` | The JSON that Perfetto opens |
//! | `trace` | A `tracing` layer that makes such a timeline of a program |
//!
//! ```
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("note.txt");
//! xpu_files::write_atomically(&path, |out| out.write_all(b"\xef\xbb\xbfone\r\n"))?;
//! assert_eq!(xpu_files::read_text(&path, 1 << 20)?, "one\n");
//! # Ok::<(), std::io::Error>(())
//! ```

#[cfg(feature = "npy")]
pub mod npy;
#[cfg(feature = "table")]
pub mod table;
mod text;
#[cfg(feature = "timeline")]
pub mod timeline;
#[cfg(feature = "trace")]
pub mod trace;
mod whole;

pub use text::{decode_text, read_text};
pub use whole::{read_at_most, write_atomically};

fn invalid(reason: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, reason.into())
}
