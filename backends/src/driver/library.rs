//! Finding vendor libraries, and the functions in them.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use super::api::Entry;
use crate::shared::open_library;

/// A library that stays loaded: drivers do not survive being unloaded.
#[derive(Clone)]
pub(crate) struct Symbols {
    library: &'static libloading::Library,
    pub(crate) path: PathBuf,
    /// Whether the linker has already resolved the functions of the shared table.
    #[cfg(feature = "hip-link")]
    is_linked: bool,
}

impl Symbols {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        Ok(Self::of(open_library(path)?, path))
    }

    /// The first of `candidates` that opens, or why the first does not.
    pub(crate) fn open_any(candidates: &[PathBuf]) -> Result<Self, String> {
        first_success(candidates.iter().map(|path| Self::open(path)))
    }

    /// The HIP runtime that this program was linked with.
    #[cfg(feature = "hip-link")]
    pub(crate) fn linked() -> Self {
        let this = libloading::os::unix::Library::this().into();
        Self { is_linked: true, ..Self::of(this, Path::new("libamdhip64.so")) }
    }

    fn of(library: libloading::Library, path: &Path) -> Self {
        Self {
            library: Box::leak(Box::new(library)),
            path: path.to_owned(),
            #[cfg(feature = "hip-link")]
            is_linked: false,
        }
    }

    pub(crate) fn address(&self, name: &str) -> Option<*const c_void> {
        #[cfg(feature = "hip-link")]
        if let Some(address) = super::api::linked_address(name).filter(|_| self.is_linked) {
            return Some(address);
        }
        // SAFETY: only the symbol's address is taken.
        let address = *unsafe { self.library.get::<*const c_void>(name) }.ok()?;
        (!address.is_null()).then_some(address)
    }

    /// # Safety
    ///
    /// `F` is the type of a pointer to the function `name`.
    pub(crate) unsafe fn entry<F: Copy>(&self, name: &'static str) -> Result<Entry<F>, String> {
        const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
        let address =
            self.address(name).ok_or_else(|| format!("{} has no {name}", self.path.display()))?;
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        Ok(Entry { function: unsafe { std::mem::transmute_copy(&address) }, name })
    }
}

/// The first attempt that succeeds, else the first failure.
pub(crate) fn first_success<T>(
    attempts: impl Iterator<Item = Result<T, String>>,
) -> Result<T, String> {
    let mut first_failure = None;
    for attempt in attempts {
        match attempt {
            Ok(found) => return Ok(found),
            Err(reason) => _ = first_failure.get_or_insert(reason),
        }
    }
    Err(first_failure.unwrap_or_else(|| "no library was found".to_owned()))
}

/// The path in an environment variable, unless that is unset or empty.
pub(crate) fn path_setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// What exists of `pattern` below `root`, the last name first, which is mostly the newest.
pub(crate) fn matches_below(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
    let mut found: Vec<_> = glob::glob(&pattern).into_iter().flatten().flatten().collect();
    found.reverse();
    found
}

/// Each of `names` as the system's loader finds it, then in those of `folders` that hold it.
pub(crate) fn candidates(names: &[String], folders: &[PathBuf]) -> Vec<PathBuf> {
    let places = |name: &String| {
        let files = folders.iter().map(|folder| folder.join(name)).filter(|path| path.is_file());
        [PathBuf::from(name)].into_iter().chain(files).collect::<Vec<_>>()
    };
    names.iter().flat_map(places).collect()
}
