//! The attributes behind `xpu::kernel`. Use them through the `xpu` crate, which documents them.
//!
//! [`parse`] accepts the kernel subset and enforces its rules. [`lower`] then writes the tree out
//! twice: as a Rust body for the CPU, and as a function over typed handles that `xpu-core` runs to
//! build the IR. rustc types both, so the macro need not see the helpers, structs and constants that a
//! kernel names. [`expand`] wraps the two in the items that a program calls.

mod ast;
mod expand;
mod lower;
mod names;
mod parse;

use proc_macro::TokenStream;
use quote::quote;

/// Each attribute exists once for each crate that re-exports it, since its output must name a crate
/// that the user depends on.
macro_rules! attributes {
    ($($name:ident => $expand:ident in $home:ident;)*) => {$(
        #[doc = concat!("See [the `kernel` module](../", stringify!($home), "/kernel/index.html).")]
        #[proc_macro_attribute]
        pub fn $name(options: TokenStream, item: TokenStream) -> TokenStream {
            parse::Options::parse(options.into(), quote!(::$home))
                .and_then(|options| expand::$expand(&options, syn::parse(item)?))
                .unwrap_or_else(syn::Error::into_compile_error)
                .into()
        }
    )*};
}

attributes! {
    kernel => kernel in xpu;
    kernel_fn => helper in xpu;
    kernel_struct => structure in xpu;
    kernel_enum => enumeration in xpu;
    kernel_impl => implementation in xpu;
    kernel_trait => interface in xpu;
    core_kernel => kernel in xpu_core;
    core_kernel_fn => helper in xpu_core;
    core_kernel_struct => structure in xpu_core;
    core_kernel_enum => enumeration in xpu_core;
    core_kernel_impl => implementation in xpu_core;
    core_kernel_trait => interface in xpu_core;
}
