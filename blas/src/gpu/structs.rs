//! The structs that the host passes to generated kernels. Their C is written from their Rust.

use bytemuck::{Pod, Zeroable};
use xpu_core::DType;

use crate::c64;

/// The type of a field of such a struct.
pub(crate) trait Member: Pod {
    /// The declaration of `name` with this type, in C.
    fn declaration(name: &str) -> String;
}

/// A struct that [`kernel_argument!`] defined.
pub(crate) trait KernelArgument: Member {
    /// Its `typedef`, which must follow those of its fields' types.
    fn definition() -> String;
}

/// Defines a struct for both sides of a launch. `Pod` refuses padding, so C lays it out alike.
macro_rules! kernel_argument {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $crate::gpu::structs::Member for $name {
            fn declaration(name: &str) -> String {
                format!("{} {name}", stringify!($name))
            }
        }

        impl $crate::gpu::structs::KernelArgument for $name {
            fn definition() -> String {
                use $crate::gpu::structs::Member;
                let fields = [$(<$type>::declaration(stringify!($field))),*].join(";\n    ");
                format!("typedef struct {{\n    {fields};\n}} {};\n", stringify!($name))
            }
        }
    };
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Member for $type {
            fn declaration(name: &str) -> String {
                format!("{} {name}", stringify!($type))
            }
        }
    )*};
}

numbers!(i32 u32 i64 u64 f64);

impl<T: Member> Member for [T; 2] {
    fn declaration(name: &str) -> String {
        T::declaration(&format!("{name}[2]"))
    }
}

/// A real and an imaginary part in the precision that the kernel computes in. C sees an array of
/// `real` that starts with them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Factor([u64; 2]);

impl Factor {
    pub(crate) fn new(kind: DType, value: c64) -> Self {
        Self(if kind.is_double() {
            bytemuck::cast(value)
        } else if kind.is_integer() {
            bytemuck::cast([value.re as i32, 0, 0, 0])
        } else {
            bytemuck::cast([value.re as f32, value.im as f32, 0.0, 0.0])
        })
    }
}

impl Member for Factor {
    fn declaration(name: &str) -> String {
        format!("real {name}[{} / sizeof(real)]", size_of::<Self>())
    }
}
