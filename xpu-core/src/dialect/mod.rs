//! The portable C dialect: one text for OpenCL, CUDA and HIP.
//!
//! It is what OpenCL C 1.2 and CUDA C++ have in common, plus the names below. `#[kernel]` and the
//! BLAS generator write it, and so may you.
//!
//! ```c
//! XPU_KERNEL(256) scale(XPU_BUFFER(f32, x), f32 factor, u32 count) {
//!     XPU_BIND(f32, x);
//!     u32 i = xpu_group_x() * 256 + xpu_item_x();
//!     if (i < count) x[i] *= factor;
//! }
//! ```
//!
//! | Name | Meaning |
//! |---|---|
//! | `i8` to `u64`, `f32`, `f64` | Scalars. `XPU_HAS_F64` is defined where `f64` is |
//! | `f16`, `bf16` | Storage, as 16 bits; `xpu_f16_to_f32`, `xpu_f32_to_f16` and their `bf16` twins convert |
//! | `XPU_KERNEL(n)` | Starts a kernel that is launched with groups of `n` x 1 x 1 items |
//! | `XPU_RESIDENT_KERNEL(n, g)` | The same; on CUDA it may use all the registers that `g` groups on a multiprocessor leave it |
//! | `XPU_FN` | Starts an inlined function |
//! | `XPU_BUFFER(T, x)`, `XPU_BIND(T, x)` | A buffer parameter, and the statement that must precede its use |
//! | `XPU_ALIASED_BUFFER(T, x)` | The same without `restrict`, for a buffer through which items see each other's writes |
//! | `XPU_GLOBAL`, `XPU_LOCAL` | Qualify a pointer to a buffer or to shared memory |
//! | `XPU_SHARED`, `XPU_CONSTANT` | Declare shared memory in a kernel's outermost block, and a table outside it |
//! | `XPU_LAUNCH_SHARED`, `XPU_BIND_LAUNCH_SHARED` | Before a parameter, and as a statement: they declare `xpu_launch_shared`, the shared memory that a launch sizes |
//! | `XPU_ALIGN(n)`, `XPU_RESTRICT`, `XPU_UNROLL`, `XPU_NO_UNROLL` | Alignment, exclusive pointers, and whether the next loop is unrolled |
//! | `xpu_item_x()`, `xpu_group_x()`, `xpu_groups_x()` | The item within its group, the group, and their number; also `_y` and `_z` |
//! | `xpu_barrier()` | Waits for the group, and orders its accesses to shared memory and buffers |
//! | `xpu_atomic_add(p, v)` | On `i32` and `u32`; also `sub`, `min`, `max`, `and`, `or`, `xor`, `swap`, `compare_swap(p, old, new)`, and `load` and `store` on a `volatile` pointer |
//! | `xpu_atomic_load_64(p)`, `xpu_atomic_compare_swap_64(p, old, new)` | The same two on `u64` |
//! | `xpu_f32_to_bits(x)`, `xpu_f32_from_bits(x)` | Reinterpret; also for `f64` |
//! | `xpu_count_ones_32(x)`, `xpu_leading_zeros_32(x)` | Count bits; also `_64` |
//! | `XPU_SUBGROUP`, `xpu_shuffle(x, lane)` | Where defined: the subgroup's width, and another lane's `u32` |
//! | `xpu_ballot(holds)`, `xpu_subgroup_barrier()` | With those: a `u64` with a bit for each lane, and a barrier for the subgroup |
//! | `xpu_fence()` | Orders an item's accesses to buffers, as other groups see them |
//! | `xpu_prefetch(buffer, length, first, count)` | Asks for those of the elements that lie within `length` to be cached |
//! | `XPU_OPENCL`, `XPU_CUDA`, `XPU_HIP` | The one that is defined names the stack |
//!
//! With `XPU_DUMP_KERNELS` set to a folder, every text that is compiled is also written there.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use crate::{Language, Source};

/// The definitions that make the dialect compile as `native`.
pub fn prelude(native: Language) -> &'static str {
    match native {
        Language::Cuda => concat!(include_str!("cuda.h"), include_str!("common.h")),
        Language::OpenCl => concat!(include_str!("opencl.h"), include_str!("common.h")),
        Language::Portable => "",
    }
}

pub(crate) fn dump(source: &Source) {
    let Some(folder) = std::env::var_os("XPU_DUMP_KERNELS").filter(|it| !it.is_empty()) else {
        return;
    };
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    let stem = source.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let extension = match source.language {
        Language::Portable => "c",
        Language::OpenCl => "cl",
        Language::Cuda => "cu",
    };
    let path =
        Path::new(&folder).join(format!("{stem}-{:08x}.{extension}", hasher.finish() as u32));
    if let Err(error) = std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&path, source.text.as_bytes()))
    {
        tracing::warn!(%error, path = %path.display(), "cannot dump a kernel");
    }
}

/// Puts, under each error in a compiler's `log`, the line of `source` that it speaks of.
pub(crate) fn annotate(log: &str, source: &Source, native: Language) -> String {
    let lines: Vec<&str> = source.text.lines().collect();
    let line = |number: usize| Some((number, *lines.get(number.checked_sub(1)?)?));
    let prelude_lines = source.complete_text(native).lines().count().saturating_sub(lines.len());
    let mut annotated = Vec::new();
    let mut messages = log.trim_end_matches(['\0', '\n']).lines().peekable();
    while let Some(message) = messages.next() {
        annotated.push(message.to_owned());
        let Some(number) = line_number(message).filter(|_| message.contains("error")) else {
            continue;
        };
        // Some compilers count the prelude in spite of `#line`; the line that they quote tells.
        let quoted = messages.peek().map(|next| next.trim());
        let shifted =
            line(number.saturating_sub(prelude_lines)).filter(|(_, it)| quoted == Some(it.trim()));
        if let Some((number, line)) = shifted.or(line(number)) {
            annotated.push(format!("{number:>5} | {line}"));
        }
    }
    annotated.join("\n")
}

/// Finds the 12 in Clang's `name:12:5:` and NVRTC's `name(12):`.
fn line_number(message: &str) -> Option<usize> {
    message.match_indices([':', '(']).find_map(|(at, _)| {
        let rest = &message[at + 1..];
        rest[..rest.find([':', ')'])?].parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_show_their_source_line() {
        let source = Source::new("scale", Language::Portable, "int x;\nx = y;\n");
        let counted = source.complete_text(Language::OpenCl).lines().count();
        let ignores_line = format!("<kernel>:{counted}:5: error: no `y`\nx = y;");
        for log in ["error: /tmp/a1.cl:2:7: no `y`", "scale(2): error: no `y`", &ignores_line] {
            let annotated = annotate(log, &source, Language::OpenCl);
            assert_eq!(annotated.lines().nth(1), Some("    2 | x = y;"), "{annotated}");
        }
    }
}
