//! Compiled programs on disk, shared by every process of a user.
//!
//! An entry is a checksum of the rest, the key's length, the key, and the image. It holds its whole
//! key, so a clash of file names is only a miss. Entries are renamed into place, so processes need
//! no lock. Nothing here fails: a cache that cannot be read or written only costs time.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Language, Source};

/// Each folder is bounded by itself, so that storing an entry lists only a few others.
const FOLDERS: u64 = 16;
const MAX_FOLDER_BYTES: u64 = 32 << 20;
const EXTENSION: &str = "xpukernel";

pub(crate) struct Entry {
    path: PathBuf,
    key: Vec<u8>,
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// `XPU_KERNEL_CACHE`, unless that is `off`, or else a folder in the user's cache.
fn root() -> Option<PathBuf> {
    let setting = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    if let Some(folder) = setting("XPU_KERNEL_CACHE") {
        return (!folder.as_os_str().eq_ignore_ascii_case("off")).then_some(folder);
    }
    let caches =
        setting("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    caches.is_absolute().then(|| caches.join("xpu/kernels"))
}

impl Entry {
    /// Where `source` is or would be, unless it must not be cached.
    pub(crate) fn of(source: &Source, native: Language, compiler: &str) -> Option<Self> {
        Self::below(&root()?, source, native, compiler)
    }

    fn below(root: &Path, source: &Source, native: Language, compiler: &str) -> Option<Self> {
        let Source { language, text, options, .. } = source;
        // A header can change while the text stays the same.
        let includes = text.split('#').skip(1).any(|it| it.trim_start().starts_with("include"));
        if includes || options.iter().any(|it| it.contains("-include")) {
            return None;
        }
        let (version, text) = (env!("CARGO_PKG_VERSION"), source.complete_text(native));
        let key = format!("{version} {native:?} {compiler:?} {language:?} {options:?}\n{text}");
        Some(Self::keyed(root, key))
    }

    /// Where something other than a program is or would be.
    pub(crate) fn named(key: String) -> Option<Self> {
        Some(Self::keyed(&root()?, key))
    }

    fn keyed(root: &Path, key: String) -> Self {
        let name = hash(key.as_bytes());
        let path = root.join(format!("{:x}/{name:016x}.{EXTENSION}", name % FOLDERS));
        Self { path, key: key.into_bytes() }
    }

    /// The image, if it is there and whole.
    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.path).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        let image = body.strip_prefix(self.header().as_slice())?;
        (u64::from_le_bytes(*checksum) == hash(body)).then_some(())?;
        // The time says when it was last used; a read-only cache does without.
        let _ = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(image.to_vec())
    }

    pub(crate) fn write(&self, image: &[u8]) {
        let body = [&self.header(), image].concat();
        let Some(folder) = self.path.parent() else { return };
        // Through a rename, so that another process never reads half of it. What a kill leaves
        // has the ending of an entry, and is trimmed like one.
        let ending = format!(".{EXTENSION}");
        let written = fs::create_dir_all(folder).and_then(|()| {
            let mut file = tempfile::Builder::new()
                .suffix(&ending)
                .make_in(folder, |name| File::create_new(name))?;
            file.write_all(&[&hash(&body).to_le_bytes()[..], &body].concat())?;
            Ok(file.persist(&self.path)?)
        });
        match written {
            Ok(_) => trim(folder, MAX_FOLDER_BYTES),
            Err(error) => tracing::debug!(%error, path = ?self.path, "a kernel was not cached"),
        }
    }

    fn header(&self) -> Vec<u8> {
        [&(self.key.len() as u64).to_le_bytes(), self.key.as_slice()].concat()
    }
}

/// Removes the entries of `folder` that were used longest ago, until the rest fit `limit`.
fn trim(folder: &Path, limit: u64) {
    let describe = |file: fs::DirEntry| {
        let (path, metadata) = (file.path(), file.metadata().ok()?);
        (path.extension()? == EXTENSION).then_some((
            metadata.modified().ok()?,
            metadata.len(),
            path,
        ))
    };
    let mut entries: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    entries.sort_unstable();
    let mut kept = 0;
    for (_, bytes, path) in entries.iter().rev() {
        kept += bytes;
        if kept > limit {
            // Another process may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn entry(root: &Path, text: &str, option: &str, compiler: &str) -> Option<Entry> {
        let options = vec![option.to_owned()];
        let source = Source { options, ..Source::new("name", Language::Cuda, text) };
        Entry::below(root, &source, Language::Cuda, compiler)
    }

    #[test]
    fn the_key_is_the_text_the_options_and_the_compiler() {
        let root = tempfile::tempdir().unwrap();
        let entry = |text, option, compiler| entry(root.path(), text, option, compiler);
        entry("a", "-b", "c").unwrap().write(b"image");
        assert_eq!(entry("a", "-b", "c").unwrap().read().unwrap(), b"image");
        for other in [entry("x", "-b", "c"), entry("a", "-x", "c"), entry("a", "-b", "x")] {
            assert_eq!(other.unwrap().read(), None);
        }
        for text in [" # include <a.h>", "\u{feff}#include <a.h>", "/* first */ #include <a.h>"] {
            assert!(entry(text, "-b", "c").is_none(), "{text}");
        }
    }

    #[test]
    fn every_damage_is_a_miss() {
        let root = tempfile::tempdir().unwrap();
        let entry = entry(root.path(), "a", "-b", "c").unwrap();
        entry.write(b"image");
        let whole = fs::read(&entry.path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 4;
            for damaged in [&whole[..at], &flipped] {
                fs::write(&entry.path, damaged).unwrap();
                assert_eq!(entry.read(), None, "at {at}");
            }
        }
    }

    #[test]
    fn trimming_keeps_the_last_used_and_other_files() {
        let root = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "a.xpukernel", "b.xpukernel", "c.xpukernel"];
        for (seconds, name) in (1..).zip(names) {
            let file = File::create(root.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        trim(root.path(), 250);
        assert_eq!(names.map(|name| root.path().join(name).exists()), [true, false, true, true]);
    }
}
