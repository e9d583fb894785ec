//! Standard output. Commands print through these, because `println!` panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use crate::failure::Failure;

/// Prints what `write` produces. A reader that has stopped listening is no failure.
pub fn with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::run(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes what `write` produces to `path`, whole or not at all.
pub fn file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    Ok(xpu::files::write_atomically(path, write).map_err(xpu_bench::Error::writing(path))?)
}

/// Prints `text`, ending it with one line break.
pub fn text(text: impl Display) -> Result<(), Failure> {
    with(|out| writeln!(out, "{}", text.to_string().trim_end_matches('\n')))
}

/// Prints one JSON document.
pub fn json(document: &impl Serialize) -> Result<(), Failure> {
    with(|out| {
        serde_json::to_writer_pretty(&mut *out, document)?;
        writeln!(out)
    })
}
