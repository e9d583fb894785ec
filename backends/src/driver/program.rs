//! Modules and their functions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use xpu_core::backend::{KernelBackend, ProgramBackend};
use xpu_core::{Error, Result};

use super::api::{Handle, NOT_FOUND, call};
use super::context::Context;
use crate::shared::c_string;

const MAX_GROUP_SIZE_ATTRIBUTE: i32 = 0;

struct Module {
    context: Arc<Context>,
    handle: Handle,
    /// Ends with a zero, since the drivers read PTX as a C string.
    image: Vec<u8>,
}

pub(super) struct Program(Arc<Module>);

pub(super) struct Function {
    module: Arc<Module>,
    pub(super) handle: Handle,
    max_group_size: u32,
    allows_all_shared_memory: AtomicBool,
}

impl Program {
    /// # Safety
    ///
    /// `image` came from the compiler, or has been [checked](super::image::check).
    pub(super) unsafe fn load(context: &Arc<Context>, image: &[u8]) -> Result<Self> {
        let _entered = context.enter()?;
        let (image, mut handle) = ([image, &[0]].concat(), Handle::NULL);
        // SAFETY: the image is terminated and the caller vouches that it points only into itself.
        unsafe { call!(context, module_load(&mut handle, image.as_ptr()))? };
        Ok(Self(Arc::new(Module { context: context.clone(), handle, image })))
    }

    fn function(&self, symbol: &str) -> Result<Option<Handle>> {
        let Module { context, handle, .. } = &*self.0;
        let (entry, mut function) = (&context.driver.api.module_function, Handle::NULL);
        let symbol = c_string(symbol, "the kernel's name")?;
        // SAFETY: the module is loaded, and it writes a local.
        match unsafe { (entry.function)(&mut function, *handle, symbol.as_ptr()) } {
            NOT_FOUND => Ok(None),
            status => context.check(entry.name, status).map(|()| Some(function)),
        }
    }

    /// Finds a kernel that was not declared `extern "C"`.
    fn mangled_function(&self, name: &str) -> Result<Handle> {
        let mut found = Vec::new();
        for symbol in mangled_names(&self.0.image, name) {
            found.extend(self.function(symbol)?.map(|function| (symbol, function)));
        }
        match found[..] {
            [(_, function)] => Ok(function),
            [] => Err(Error::Invalid(format!("the program has no kernel `{name}`"))),
            _ => {
                let symbols: Vec<_> = found.iter().map(|(symbol, _)| *symbol).collect();
                let symbols = symbols.join(", ");
                Err(Error::Invalid(format!("`{name}` is overloaded; ask for one of {symbols}")))
            }
        }
    }
}

impl ProgramBackend for Program {
    fn kernel(&self, name: &str) -> Result<Box<dyn KernelBackend>> {
        let context = &self.0.context;
        let _entered = context.enter()?;
        let handle = self.function(name)?.map_or_else(|| self.mangled_function(name), Ok)?;
        let mut items = 0;
        // SAFETY: the function is loaded, and it writes a local.
        unsafe {
            call!(context, function_attribute(&mut items, MAX_GROUP_SIZE_ATTRIBUTE, handle))?
        };
        Ok(Box::new(Function {
            module: self.0.clone(),
            handle,
            max_group_size: items as u32,
            allows_all_shared_memory: AtomicBool::new(false),
        }))
    }

    fn image(&self) -> Option<Vec<u8>> {
        Some(self.0.image.split_last()?.1.to_vec())
    }
}

impl Function {
    /// Lifts the function's limit on dynamic shared memory, at the first launch that has any.
    #[inline]
    pub(super) fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        if bytes > 0 && !self.allows_all_shared_memory.load(Ordering::Acquire) {
            let context = &self.module.context;
            let _entered = context.enter()?;
            // SAFETY: the module is loaded, and its context is current.
            unsafe { context.driver.vendor.allow_shared_memory(context, self.handle)? };
            self.allows_all_shared_memory.store(true, Ordering::Release);
        }
        Ok(())
    }
}

impl KernelBackend for Function {
    fn max_group_size(&self) -> u32 {
        self.max_group_size
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let context = &self.context;
        let _not_capturing = context.capture.lock();
        // SAFETY: nothing can launch its functions any more, and earlier launches end first.
        context.release(|| unsafe {
            call!(context, context_finish()).and(call!(context, module_unload(self.handle)))
        });
    }
}

/// The C++ symbols in `image` that may be the function `name`, in any namespace.
fn mangled_names<'a>(image: &'a [u8], name: &str) -> BTreeSet<&'a str> {
    let part = format!("{}{name}", name.len());
    (image.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_'))
        .filter_map(|word| str::from_utf8(word).ok())
        .filter(|word| match word.strip_prefix("_Z") {
            Some(nested) if nested.starts_with('N') => nested.contains(&part),
            Some(plain) => plain.trim_start_matches('L').starts_with(&part),
            None => false,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mangled_kernels_are_found_by_their_plain_name() {
        let image = b"\0.text._Z3addPfi\0_Z4add2Pf\0_ZN2ns3addEPd\0_Z13addition_fastv\0_Z3addPfi";
        assert!(mangled_names(image, "add").into_iter().eq(["_Z3addPfi", "_ZN2ns3addEPd"]));
    }
}
