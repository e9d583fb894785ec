//! The typed face of the IR's builder, which a kernel's tracing body calls.
//!
//! These signatures mirror those of the CPU's operations, so rustc infers the same types for both
//! bodies. The trait bounds are the CPU body's to check.

#![allow(missing_docs, reason = "each function traces the construct of the same name")]

mod aggregates;
mod control;
mod handle;
mod subgroup;
mod tiles;
mod values;

use std::cell::RefCell;
use std::collections::HashMap;

pub use handle::{Handle, SliceOf};
use xpu_ir::{Branch, Builder, Expr, Kernel, passes};

use super::definition::Parts;
use crate::{Capabilities, Error, Result};

pub struct Tracer {
    builder: RefCell<Builder>,
    capabilities: Capabilities,
    /// What each handle stands for.
    values: RefCell<Vec<Expr>>,
    branches: RefCell<Vec<Option<Branch>>>,
    /// For a method's receiver, its value from before the arguments were evaluated.
    earlier: RefCell<HashMap<usize, Expr>>,
}

/// Runs a kernel's tracing body for a device, and simplifies the result.
pub(super) fn trace(
    parts: &Parts,
    capabilities: &Capabilities,
    group_size: usize,
) -> Result<Kernel> {
    let builder = Builder::new(parts.name, parts.shape, group_size).into();
    let (values, branches, earlier) = Default::default();
    let tracer = Tracer { builder, capabilities: capabilities.clone(), values, branches, earlier };
    (parts.trace)(&tracer);
    let mut kernel = (tracer.builder.into_inner().finish()).map_err(|reason| {
        Error::Invalid(format!("kernel `{}` cannot run: {reason}", parts.name))
    })?;
    passes::optimize(&mut kernel);
    Ok(kernel)
}

impl Tracer {
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    pub fn keep_resident(&self, groups: usize) {
        self.builder.borrow_mut().keep_resident(groups);
    }

    fn expr(&self, handle: usize) -> Expr {
        self.values.borrow()[handle].clone()
    }

    fn keep(&self, value: impl Kept) -> usize {
        let mut values = self.values.borrow_mut();
        values.push(value.into_expr());
        values.len() - 1
    }
}

/// What a step of the builder gives.
trait Kept {
    fn into_expr(self) -> Expr;
}

impl Kept for Expr {
    fn into_expr(self) -> Expr {
        self
    }
}

impl Kept for () {
    fn into_expr(self) -> Expr {
        Expr::unit()
    }
}

/// Writes typed methods over untyped functions, so that a user's crate compiles only the calls.
///
/// In parentheses stand the plain parameters, then those that follow from the types, then the
/// handles, which the body sees as expressions.
macro_rules! steps {
    ($t:ident, $b:ident: $(
        fn $name:ident[$($generics:tt)*](
            $($plain:ident: $plain_ty:ty),*;
            $($given:ident: $given_ty:ty = $source:expr),*;
            $($handle:ident: $held:ty),*
        ) -> $result:ty $body:block
    )*) => {
        impl Tracer {$(
            #[inline(always)]
            pub fn $name<$($generics)*>(
                &self, $($plain: $plain_ty,)* $($handle: Handle<$held>),*
            ) -> Handle<$result> {
                #[inline(never)]
                fn untyped(
                    $t: &Tracer, $($plain: $plain_ty,)* $($given: $given_ty,)* $($handle: usize),*
                ) -> usize {
                    $(let $handle = $t.expr($handle);)*
                    #[allow(unused_variables)]
                    let $b = &mut *$t.builder.borrow_mut();
                    $t.keep($body)
                }
                Handle::new(untyped(self, $($plain,)* $($source,)* $($handle.0),*))
            }
        )*}
    };
}
use steps;
