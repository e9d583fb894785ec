//! Programs from source text and from images.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::Serialize;

use crate::backend::{KernelBackend, ProgramBackend};
use crate::{Device, Error, Result, dialect, kernel_cache};

/// The language of some source text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// The [portable C dialect](crate::dialect), for OpenCL, CUDA and HIP.
    Portable,
    /// OpenCL C.
    OpenCl,
    /// CUDA C++, which HIP devices also take.
    Cuda,
}

/// The text of a program.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    /// Names it in logs and errors.
    pub name: String,
    /// Its language.
    pub language: Language,
    /// The text itself.
    pub text: String,
    /// Options for the stack's compiler, one argument each.
    pub options: Vec<String>,
}

impl Source {
    /// Source text with no compiler options.
    pub fn new(name: impl Into<String>, language: Language, text: impl Into<String>) -> Self {
        Self { name: name.into(), language, text: text.into(), options: Vec::new() }
    }

    /// What a compiler of `native` is given: the text, after the dialect's prelude if it needs one.
    pub fn complete_text(&self, native: Language) -> String {
        // Compilers take a byte-order mark only at the very start.
        let text = self.text.trim_start_matches('\u{feff}');
        match self.language {
            Language::Portable => format!("{}\n#line 1\n{text}", dialect::prelude(native)),
            Language::OpenCl | Language::Cuda => text.to_owned(),
        }
    }
}

/// What a device has compiled. Each source has its own lock, so threads compile side by side.
#[derive(Default)]
pub(crate) struct Programs {
    compiled: Mutex<HashMap<Source, Arc<Compiled>>>,
    from_compiler: AtomicUsize,
    from_disk: AtomicUsize,
}

impl Programs {
    /// How many came from the compiler, and how many from the disk.
    pub(crate) fn counts(&self) -> (usize, usize) {
        (self.from_compiler.load(Relaxed), self.from_disk.load(Relaxed))
    }
}

type Compiled = Mutex<Option<Arc<dyn ProgramBackend>>>;

/// A program that is loaded on a device.
#[derive(Clone)]
pub struct Program {
    backend: Arc<dyn ProgramBackend>,
    device: Device,
}

/// An entry point of a [`Program`], for [`Queue::launch`](crate::Queue::launch).
#[derive(Clone)]
pub struct Kernel {
    pub(crate) loaded: Arc<LoadedKernel>,
    pub(crate) device: Device,
}

/// A kernel without its device, which may therefore keep it.
pub(crate) struct LoadedKernel {
    pub(crate) backend: Box<dyn KernelBackend>,
    pub(crate) max_group_size: u32,
    pub(crate) name: String,
}

impl Device {
    /// Compiles `source`, unless this device already has or the kernel cache on disk holds it.
    pub fn compile(&self, source: &Source) -> Result<Program> {
        self.check_language(source.language)?;
        let slot = self.0.programs.compiled.lock().entry(source.clone()).or_default().clone();
        let mut slot = slot.lock();
        let backend = match &*slot {
            Some(backend) => backend.clone(),
            None => slot.insert(self.load_or_compile(source)?.into()).clone(),
        };
        Ok(Program { backend, device: self.clone() })
    }

    /// Loads a prebuilt program: a cubin, a code object, an OpenCL binary or an xclbin.
    ///
    /// # Errors
    ///
    /// The image is of no kind that the device takes, is cut short, or points outside itself; or the
    /// driver refuses it. Its code is not checked: [`Queue::launch`](crate::Queue::launch) vouches
    /// for that.
    pub fn load(&self, image: &[u8]) -> Result<Program> {
        let _span = tracing::debug_span!("load", device = %self.selector()).entered();
        Ok(Program { backend: self.0.backend.load(image)?.into(), device: self.clone() })
    }

    /// Whether it compiles text in `language`.
    pub fn compiles(&self, language: Language) -> bool {
        let can = self.capabilities();
        can.kernels && can.language.is_some_and(|it| [it, Language::Portable].contains(&language))
    }

    fn check_language(&self, language: Language) -> Result<()> {
        if self.compiles(language) {
            return Ok(());
        }
        let (what, stacks) = match language {
            Language::Portable => ("kernels in C", "an OpenCL, CUDA or HIP"),
            Language::OpenCl => ("OpenCL C", "an OpenCL"),
            Language::Cuda => ("CUDA C++", "a CUDA or HIP"),
        };
        let remedy = self.info().note.clone().unwrap_or(format!("choose {stacks} device"));
        Err(Error::unsupported(self.selector(), what, remedy))
    }

    fn load_or_compile(&self, source: &Source) -> Result<Box<dyn ProgramBackend>> {
        dialect::dump(source);
        let (backend, programs) = (&self.0.backend, &self.0.programs);
        let native = self.capabilities().language.unwrap_or(source.language);
        let entry = (backend.compiler_identity())
            .and_then(|compiler| kernel_cache::Entry::of(source, native, &compiler));
        if let Some(image) = entry.as_ref().and_then(kernel_cache::Entry::read) {
            let _span =
                tracing::debug_span!("load", device = %self.selector(), program = source.name)
                    .entered();
            if let Ok(program) = backend.load(&image) {
                programs.from_disk.fetch_add(1, Relaxed);
                return Ok(program);
            }
        }
        let program = self.compile_anew(source, native)?;
        programs.from_compiler.fetch_add(1, Relaxed);
        if let Some(entry) = entry
            && let Some(image) = program.image()
        {
            entry.write(&image);
        }
        Ok(program)
    }

    fn compile_anew(&self, source: &Source, native: Language) -> Result<Box<dyn ProgramBackend>> {
        let _span =
            tracing::debug_span!("compile", device = %self.selector(), program = source.name)
                .entered();
        self.0.backend.compile(source).map_err(|error| match error {
            Error::Compile { device, program, log } => {
                Error::Compile { device, program, log: dialect::annotate(&log, source, native) }
            }
            other => other,
        })
    }
}

impl Program {
    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let backend = self.backend.kernel(name)?;
        let max_group_size = backend.max_group_size();
        let loaded = Arc::new(LoadedKernel { backend, max_group_size, name: name.to_owned() });
        Ok(Kernel { loaded, device: self.device.clone() })
    }

    /// An image that [`Device::load`] takes, where the stack gives one.
    pub fn image(&self) -> Option<Vec<u8>> {
        self.backend.image()
    }

    /// The backend's own object, if it is a `P`.
    pub fn backend<P: ProgramBackend>(&self) -> Option<&P> {
        (self.backend.as_ref() as &dyn Any).downcast_ref()
    }
}

impl Kernel {
    /// Its name in the program.
    pub fn name(&self) -> &str {
        &self.loaded.name
    }

    /// The most items in one of its groups, given the registers that it uses.
    pub fn max_group_size(&self) -> u32 {
        self.loaded.max_group_size
    }

    /// The backend's own object, if it is a `K`.
    pub fn backend<K: KernelBackend>(&self) -> Option<&K> {
        (self.loaded.backend.as_ref() as &dyn Any).downcast_ref()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({})", self.device.selector())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.device.selector())
    }
}
