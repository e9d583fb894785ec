//! Rust names that are safe in C.

/// Keywords of C, C++, OpenCL and CUDA, and the functions that generated code calls.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    class compl complex concept const constant constexpr const_cast continue decltype default \
    delete do double dynamic_cast else enum explicit export extern false float for friend generic \
    global goto half if imaginary inline int kernel linux local long mutable namespace new noexcept \
    not not_eq nullptr operator or or_eq pipe private protected public quad read_only read_write \
    register reinterpret_cast requires restrict return short signed sizeof static static_assert \
    static_cast struct switch template this thread_local throw true try typedef typeid typename \
    typeof uchar uint ulong uniform union unix unsigned ushort using vec_step virtual void volatile \
    while write_only xor xor_eq \
    i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64 \
    atan atan2 barrier ceil clz copysign cos exp exp2 fabs floor fma fmax fmin fmod isfinite isinf \
    isnan log log2 log10 popcount pow round sin sqrt tanh trunc \
    acos acosh asin asinh atanh cbrt cosh erf expm1 hypot log1p rint sinh tan";

/// The endings of the names of types, helpers, tables and kernels.
const ENDINGS: [&str; 4] = ["_t", "_fn", "_table", "_kernel"];
const BEGINNINGS: [&str; 7] = ["xpu_", "as_", "atom_", "atomic_", "cl_", "get_", "hip"];

/// `name` in ASCII, without the leading underscores that C reserves.
pub fn plain(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let name = name.trim_start_matches('_');
    if name.starts_with(|it: char| it.is_ascii_alphabetic()) {
        name.to_owned()
    } else {
        format!("v{name}")
    }
}

/// A variable's or a field's name. Lower case keeps it clear of the stacks' macros.
pub fn local(name: &str) -> String {
    let name = plain(name).to_ascii_lowercase();
    let is_reserved = |word: &str| RESERVED.split(' ').any(|reserved| reserved == word);
    // OpenCL has a type for each scalar and width, as in `float4`.
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if BEGINNINGS.iter().any(|it| name.starts_with(it)) {
        format!("v_{name}_")
    } else if is_reserved(&name) || is_reserved(stem) || ENDINGS.iter().any(|it| name.ends_with(it))
    {
        name + "_"
    } else {
        name
    }
}

/// The first of `stem`, `stem_2`, `stem_3` and so on that is free once `ending` is added.
pub fn unique(stem: &str, ending: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = format!("{stem}{ending}");
    for number in 2.. {
        if !is_taken(&name) {
            break;
        }
        name = format!("{}_{number}{ending}", stem.trim_end_matches('_'));
    }
    name
}

/// A struct's name, before its ending. Capitals keep it clear of C's own types, such as `size_t`.
pub fn of_type(name: &str) -> String {
    let mut name = plain(name);
    name[..1].make_ascii_uppercase();
    name
}
