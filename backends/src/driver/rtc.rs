//! NVRTC and hipRTC, which have the same calls.

use std::ffi::{CString, c_char};

use xpu_core::{Error, Language, Result, Selector, Source};

use super::api::{Entry, Handle, Status};
use super::library::Symbols;
use crate::shared::{c_string, c_text};

type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Handle,
    *const c_char,
    *const c_char,
    i32,
    Strings,
    Strings,
) -> Status;

/// The two calls that give something that a compilation made: its size, then its bytes.
pub(crate) struct Output {
    size: Entry<unsafe extern "C" fn(Handle, *mut usize) -> Status>,
    bytes: Entry<unsafe extern "C" fn(Handle, *mut u8) -> Status>,
}

impl Output {
    /// # Safety
    ///
    /// The names are those of such a pair.
    pub(crate) unsafe fn load(symbols: &Symbols, names: [&'static str; 2]) -> Result<Self, String> {
        // SAFETY: the caller vouches for the signatures.
        unsafe { Ok(Self { size: symbols.entry(names[0])?, bytes: symbols.entry(names[1])? }) }
    }

    /// # Safety
    ///
    /// `program` is alive, in this library.
    unsafe fn read(&self, program: Handle) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that the library asked for, and room for a final zero.
        unsafe {
            ((self.size.function)(program, &mut size) == 0 && size > 0).then_some(())?;
            let mut bytes = vec![0; size + 1];
            ((self.bytes.function)(program, bytes.as_mut_ptr()) == 0).then_some(())?;
            bytes.truncate(size);
            Some(bytes)
        }
    }
}

pub(crate) struct Rtc {
    create: Entry<Create>,
    compile: Entry<unsafe extern "C" fn(Handle, i32, Strings) -> Status>,
    destroy: Entry<unsafe extern "C" fn(*mut Handle) -> Status>,
    log: Output,
    pub(crate) symbols: Symbols,
}

/// Loads an [`Rtc`] whose functions' names start with a prefix.
macro_rules! load_rtc {
    ($symbols:expr, $prefix:literal) => {
        $crate::driver::rtc::Rtc::load(
            $symbols,
            [
                concat!($prefix, "CreateProgram"),
                concat!($prefix, "CompileProgram"),
                concat!($prefix, "DestroyProgram"),
                concat!($prefix, "GetProgramLogSize"),
                concat!($prefix, "GetProgramLog"),
            ],
        )
    };
}

pub(crate) use load_rtc;

impl Rtc {
    /// Call this through [`load_rtc`].
    pub(crate) fn load(symbols: Symbols, names: [&'static str; 5]) -> Result<Self, String> {
        let [create, compile, destroy, log_size, log] = names;
        // SAFETY: these are the signatures of both vendors' headers.
        unsafe {
            Ok(Self {
                create: symbols.entry(create)?,
                compile: symbols.entry(compile)?,
                destroy: symbols.entry(destroy)?,
                log: Output::load(&symbols, [log_size, log])?,
                symbols,
            })
        }
    }

    /// Compiles `source` with `defaults` before its own options, and gives `output`.
    pub(crate) fn compile(
        &self,
        source: &Source,
        device: Selector,
        defaults: &[String],
        output: &Output,
    ) -> Result<Vec<u8>> {
        let text = c_string(&source.complete_text(Language::Cuda), "the source text")?;
        // hipRTC makes a file of the name.
        let name = source.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let name = c_string(&format!("{name:.64}.cu"), "the program's name")?;
        let options = (defaults.iter().chain(&source.options))
            .map(|option| c_string(option, "a compiler option"))
            .collect::<Result<Vec<CString>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, none) = (Handle::NULL, std::ptr::null());
        // SAFETY: the strings outlive the calls; the program is used between its making and its end.
        let (status, log, image) = unsafe {
            let status =
                (self.create.function)(&mut program, text.as_ptr(), name.as_ptr(), 0, none, none);
            if status != 0 {
                let message = format!("status {status}");
                return Err(Error::Driver { device, call: self.create.name, message });
            }
            let status = (self.compile.function)(program, options.len() as i32, options.as_ptr());
            let log = self.log.read(program).unwrap_or_default();
            let image = (status == 0).then(|| output.read(program)).flatten();
            (self.destroy.function)(&mut program);
            (status, c_text(&log), image)
        };
        if image.is_some() && !log.is_empty() {
            tracing::debug!(program = source.name, log, "the compiler had remarks");
        }
        image.ok_or_else(|| {
            let silent = || format!("{} gave no code, and status {status}", self.compile.name);
            let log = if log.is_empty() { silent() } else { log };
            Error::Compile { device, program: source.name.clone(), log }
        })
    }

    /// Tells one build of the library from another, where its file is known.
    pub(crate) fn file_identity(&self) -> String {
        let path = &self.symbols.path;
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        format!("{} {stamp:?}", path.display())
    }
}
