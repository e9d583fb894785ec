//! Files that are read up to a limit, and written whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

/// The whole of a file or pipe, which is refused as soon as it is known to exceed `limit` bytes.
pub fn read_at_most(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let (mut bytes, mut length) = (Vec::new(), file.metadata()?.len());
    if length <= limit {
        bytes.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))?;
        length = file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64;
    }
    if length > limit {
        let reason = format!("it is larger than the limit of {limit} bytes");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    Ok(bytes)
}

/// Replaces `path` with what `write` produces, creating missing folders.
///
/// The bytes go to a temporary file that is renamed on success, so an error, a full disk or a
/// concurrent reader never meets half a file. A link is followed, a device or pipe is written
/// directly, and a read-only file is refused.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write_to = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.flush()
    };
    let existing = match path.as_ref().metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?),
    };
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write_to(&File::create(path)?);
    }
    // A rename asks only the folder's permission.
    if existing.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    // The target need not exist yet, and a cycle of links has failed above.
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = path.read_link() {
        path.pop();
        path.push(target);
    }
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    let fill = |file: &File| {
        existing.map_or(Ok(()), |metadata| file.set_permissions(metadata.permissions()))?;
        write_to(file)
    };
    let mut temporary = tempfile::Builder::new();
    temporary.prefix(".xpu-");
    #[cfg(target_os = "linux")]
    if let Some(file) = unnamed::create(folder) {
        fill(&file)?;
        // A link cannot replace a file, but a rename can.
        return Ok(temporary.make_in(folder, |name| unnamed::link(&file, name))?.persist(&path)?);
    }
    let file = temporary.make_in(folder, |name| File::create_new(name))?;
    fill(file.as_file())?;
    file.persist(&path)?;
    Ok(())
}

/// Files that have no name until they are complete, so that a killed process leaves nothing.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, O_TMPFILE};

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    /// None where the file system has no such files, or there is no `/proc` to name them by.
    pub fn create(folder: &Path) -> Option<File> {
        let file = File::options().write(true).custom_flags(O_TMPFILE).open(folder).ok();
        file.filter(|file| Path::new(&handle(file)).exists())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let (from, to) = (CString::new(handle(file))?, CString::new(name.as_os_str().as_bytes())?);
        // SAFETY: both paths end in a zero and outlive the call.
        let status = unsafe {
            libc::linkat(AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_stops_at_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"four").unwrap();
        assert_eq!(read_at_most(&file, 4).unwrap(), b"four");
        assert_eq!(read_at_most(&file, 3).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
        #[cfg(unix)]
        assert_eq!(read_at_most("/dev/zero", 3).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result.txt");
        write_atomically(&path, |out| out.write_all(b"old")).unwrap();
        let failed = write_atomically(&path, |out| {
            out.write_all(b"new")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    #[cfg(unix)]
    fn links_stay_links_and_a_read_only_file_is_kept() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let [link, file, cycle] = ["link", "file", "cycle"].map(|name| folder.path().join(name));
        symlink("file", &link).unwrap();
        for text in [b"new", b"old"] {
            write_atomically(&link, |out| out.write_all(text)).unwrap();
            assert_eq!(std::fs::read(&file).unwrap(), text);
        }
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o444)).unwrap();
        symlink("cycle", &cycle).unwrap();
        for path in [&file, &link, &cycle] {
            assert!(write_atomically(path, |out| out.write_all(b"new")).is_err());
        }
        assert_eq!(std::fs::read(&file).unwrap(), b"old");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_process_that_dies_while_it_writes_would_leave_nothing() {
        let folder = tempfile::tempdir().unwrap();
        if unnamed::create(folder.path()).is_none() {
            return xpu_core::testing::skip("unnamed-files", "this file system has no O_TMPFILE");
        }
        let path = folder.path().join("result.txt");
        let write = |out: &mut dyn Write| {
            assert_eq!(folder.path().read_dir()?.count(), 0);
            out.write_all(b"whole")
        };
        write_atomically(&path, write).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"whole");
    }
}
