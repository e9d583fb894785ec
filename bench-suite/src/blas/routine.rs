//! The routines that can be measured, and their names.

use xpu::blas::DType;

use crate::{Error, Result};

/// What a routine computes. Its operands are called A, B and C, and C is the one it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Axpy,
    Scal,
    Copy,
    Dot,
    Nrm2,
    Asum,
    Iamax,
    Gemv,
    Symv,
    Trmv,
    Trsv,
    Ger,
    Syr,
    Syr2,
    Gemm,
    Symm,
    Syrk,
    Syr2k,
    Trmm,
    Trsm,
}

impl Operation {
    pub(super) fn level(self) -> u8 {
        1 + u8::from(self as u8 >= Self::Gemv as u8) + u8::from(self as u8 >= Self::Gemm as u8)
    }

    pub(super) fn reduces(self) -> bool {
        matches!(self, Self::Dot | Self::Nrm2 | Self::Asum | Self::Iamax)
    }

    pub(super) fn solves(self) -> bool {
        matches!(self, Self::Trsv | Self::Trsm)
    }
}

/// How a routine's matrix is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    Dense,
    Packed,
    Band,
}

/// The types that a routine exists for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Types {
    All,
    Real,
    Complex,
    /// Complex, with a conjugate where its real twin has a transpose.
    Conjugating,
}

#[derive(Debug)]
pub(super) struct Routine {
    pub(super) stem: &'static str,
    pub(super) operation: Operation,
    pub(super) scheme: Scheme,
    types: Types,
    /// The reference BLAS's arguments. An operand stands for its address and its step.
    pub(super) signature: &'static str,
}

impl Routine {
    pub(super) fn conjugates(&self) -> bool {
        self.types == Types::Conjugating
    }

    /// Whether it has the argument that `key` sets.
    pub(super) fn takes(&self, key: &str) -> bool {
        self.signature.split(' ').any(|it| it.trim_start_matches("real-") == key)
    }

    fn exists_for(&self, kind: DType) -> bool {
        let in_halves = kind.size() == 2;
        !(in_halves && self.operation.solves())
            && (self.types == Types::All || (self.types == Types::Real) != kind.is_complex())
    }
}

macro_rules! routines {
    ($($stem:ident $operation:ident $scheme:ident $types:ident $signature:literal;)*) => {
        pub(super) const ROUTINES: &[Routine] = &[$(Routine {
            stem: stringify!($stem),
            operation: Operation::$operation,
            scheme: Scheme::$scheme,
            types: Types::$types,
            signature: $signature,
        }),*];
    };
}

routines! {
    axpy Axpy Dense All "n alpha A C";
    scal Scal Dense All "n alpha C";
    copy Copy Dense All "n A C";
    dot Dot Dense Real "n A B";
    dotu Dot Dense Complex "n A B";
    dotc Dot Dense Conjugating "n A B";
    nrm2 Nrm2 Dense All "n A";
    asum Asum Dense All "n A";
    iamax Iamax Dense All "n A";
    gemv Gemv Dense All "transa m n alpha A B beta C";
    gbmv Gemv Band All "transa m n band band alpha A B beta C";
    symv Symv Dense Real "uplo n alpha A B beta C";
    spmv Symv Packed Real "uplo n alpha A B beta C";
    sbmv Symv Band Real "uplo n band alpha A B beta C";
    hemv Symv Dense Conjugating "uplo n alpha A B beta C";
    hpmv Symv Packed Conjugating "uplo n alpha A B beta C";
    hbmv Symv Band Conjugating "uplo n band alpha A B beta C";
    trmv Trmv Dense All "uplo transa diag n A C";
    tpmv Trmv Packed All "uplo transa diag n A C";
    tbmv Trmv Band All "uplo transa diag n band A C";
    trsv Trsv Dense All "uplo transa diag n A C";
    tpsv Trsv Packed All "uplo transa diag n A C";
    tbsv Trsv Band All "uplo transa diag n band A C";
    ger Ger Dense Real "m n alpha A B C";
    geru Ger Dense Complex "m n alpha A B C";
    gerc Ger Dense Conjugating "m n alpha A B C";
    syr Syr Dense Real "uplo n alpha A C";
    spr Syr Packed Real "uplo n alpha A C";
    her Syr Dense Conjugating "uplo n real-alpha A C";
    hpr Syr Packed Conjugating "uplo n real-alpha A C";
    syr2 Syr2 Dense Real "uplo n alpha A B C";
    spr2 Syr2 Packed Real "uplo n alpha A B C";
    her2 Syr2 Dense Conjugating "uplo n alpha A B C";
    hpr2 Syr2 Packed Conjugating "uplo n alpha A B C";
    gemm Gemm Dense All "transa transb m n k alpha A B beta C";
    symm Symm Dense All "side uplo m n alpha A B beta C";
    hemm Symm Dense Conjugating "side uplo m n alpha A B beta C";
    syrk Syrk Dense All "uplo transa n k alpha A beta C";
    herk Syrk Dense Conjugating "uplo transa n k real-alpha A real-beta C";
    syr2k Syr2k Dense All "uplo transa n k alpha A B beta C";
    her2k Syr2k Dense Conjugating "uplo transa n k alpha A B real-beta C";
    trmm Trmm Dense All "side uplo transa diag m n alpha A C";
    trsm Trsm Dense All "side uplo transa diag m n alpha A C";
}

/// The letter that starts a routine's name.
pub(super) fn letter(kind: DType) -> char {
    match kind {
        DType::F16 => 'h',
        DType::Bf16 => 'b',
        DType::F32 => 's',
        DType::F64 => 'd',
        DType::C32 => 'c',
        _ => 'z',
    }
}

/// A routine in one precision, as a user names it: `sgemm`, `dgemv_t`, `sgemm_batched`, `hemm`.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub(super) routine: &'static Routine,
    pub(super) kind: DType,
    /// Whether it ends in `_t`.
    pub(super) transposed: bool,
    /// Whether it ends in `_batched`.
    pub(super) batched: bool,
}

impl Name {
    /// Reads a name in any case. Without a type's letter, it is in single precision.
    pub fn parse(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let (base, suffix) = lower.split_once(['_', '-']).unwrap_or((&lower, ""));
        let known = ROUTINES.iter().flat_map(|routine| {
            let kinds = [DType::F32, DType::C32, DType::F64, DType::C64, DType::F16, DType::Bf16];
            kinds.into_iter().filter(|&kind| routine.exists_for(kind)).map(move |kind| Self {
                routine,
                kind,
                transposed: suffix == "t",
                batched: suffix == "batched",
            })
        });
        let mut named = known.filter(|name| {
            let (stem, letter) = (name.routine.stem, letter(name.kind));
            [stem, &format!("{letter}{stem}"), &name.standard()].contains(&base)
        });
        let takes_suffix = |name: &Self| match suffix {
            "" => true,
            "n" | "t" => name.routine.signature.contains("transa"),
            "k64" => name.routine.scheme == Scheme::Band,
            "batched" => name.routine.operation == Operation::Gemm,
            _ => false,
        };
        named.next().filter(takes_suffix).ok_or_else(|| {
            Error::Invalid(format!("there is no routine `{text}` here. {}", Self::help()))
        })
    }

    /// How routines are named.
    pub fn help() -> String {
        let stems: Vec<_> = ROUTINES.iter().map(|routine| routine.stem).collect();
        let lines: Vec<_> = stems.chunks(15).map(|line| line.join(" ")).collect();
        format!(
            "A routine is a type's letter (s f32, d f64, c c32, z c64, h f16, b bf16) and one of:\n  \
             {}\nAdd _t to transpose A, as in sgemv_t, or _batched to gemm.",
            lines.join("\n  ")
        )
    }

    /// The element type.
    pub fn kind(self) -> DType {
        self.kind
    }

    /// The BLAS level: 1, 2 or 3.
    pub fn level(self) -> u8 {
        self.routine.operation.level()
    }

    /// Whether it solves a triangular system.
    pub fn solves(self) -> bool {
        self.routine.operation.solves()
    }

    /// The reference BLAS's name, without a suffix.
    pub(super) fn standard(self) -> String {
        let (stem, own) = (self.routine.stem, letter(self.kind));
        match self.routine.operation {
            Operation::Iamax => format!("i{own}amax"),
            Operation::Nrm2 | Operation::Asum if self.kind.is_complex() => {
                format!("{}{own}{stem}", letter(self.kind.real()))
            }
            _ => format!("{own}{stem}"),
        }
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let suffix =
            if self.batched { "_batched" } else { ["", "_t"][usize::from(self.transposed)] };
        write!(f, "{}{suffix}", self.standard())
    }
}
