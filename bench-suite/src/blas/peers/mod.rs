//! Other libraries, loaded at run time. Each makes its calls from the routine's signature.

mod clblast;
mod cublas;
mod openblas;

use libloading::Library;
use xpu::{Backend, Buffer, Device};

pub(super) use self::openblas::Openblas;
use super::problem::{Problem, Storage, Transpose};
pub(super) use crate::library::open;
use crate::{Error, Result};

pub(super) const NAMES: [&str; 5] = ["cublas", "cusolver", "clblast", "openblas", "mkl"];

/// Makes every call of one run, with A and B, on C.
pub(super) type Run<'a> = Box<dyn FnMut(&[Buffer<u8>; 2], &mut Buffer<u8>) -> Result<()> + 'a>;

pub(super) trait Peer {
    fn prepare<'a>(&'a self, problem: &'a Problem) -> Result<Run<'a>>;
}

/// Refuses a peer that is unknown, or does not run on `device`.
pub(super) fn require(name: &str, device: &Device) -> Result<()> {
    let (backend, example) = match name {
        "cublas" | "cusolver" => (Backend::Cuda, "cuda:0"),
        "clblast" => (Backend::OpenCl, "opencl:0"),
        "openblas" | "mkl" => (Backend::Cpu, "cpu"),
        _ => {
            let names = NAMES.join(", ");
            return Err(Error::Invalid(format!("there is no peer `{name}`; choose from {names}")));
        }
    };
    if device.info().backend == backend {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name} does not run on {device}; name a device like `-d {example}`"
    )))
}

pub(super) fn load(name: &str, device: &Device) -> Result<Box<dyn Peer>> {
    require(name, device)?;
    match name {
        "cublas" => Ok(Box::new(cublas::Cublas::load(device)?)),
        "clblast" => Ok(Box::new(clblast::Clblast::load(device)?)),
        "openblas" => Ok(Box::new(Openblas::load(device)?)),
        "mkl" => Ok(Box::new(Openblas::load_mkl(device)?)),
        _ => Err(Error::Invalid(format!("{name} has only the solvers; name some, as in `sgetrf`"))),
    }
}

/// The most integer or pointer arguments of any routine.
const WORDS: usize = 24;

/// A function of integers and pointers. In the C conventions of 64-bit systems each has a slot of
/// its own and the caller clears them, so a function ignores those that it does not take.
#[rustfmt::skip]
type Function<R> = unsafe extern "C" fn(
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
    usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
    f64, f64, f64, f64,
) -> R;

/// A function of a peer, with a type that is known only from a signature.
#[derive(Clone, Copy)]
pub(super) struct Entry(Function<()>);

impl Entry {
    pub(super) fn find(library: &'static Library, name: &str) -> Result<Self> {
        // SAFETY: nothing is called yet, and the library is never unloaded.
        let found = unsafe { library.get::<Function<()>>(name.as_bytes()) };
        found.map(|symbol| Self(*symbol)).map_err(|_| Error::Failed(format!("it has no `{name}`")))
    }

    /// # Safety
    ///
    /// The function takes these words, and these floating-point registers, and returns an `R`.
    #[inline]
    pub(super) unsafe fn call<R>(self, w: &[usize; WORDS], [p, q, r, s]: [f64; 4]) -> R {
        // SAFETY: the caller's promise is the same.
        unsafe {
            std::mem::transmute::<Function<()>, Function<R>>(self.0)(
                w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                w[13], w[14], w[15], w[16], w[17], w[18], w[19], w[20], w[21], w[22], w[23], p, q,
                r, s,
            )
        }
    }
}

pub(super) fn padded(words: &[usize]) -> [usize; WORDS] {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}

/// An argument of the reference BLAS.
#[derive(Clone, Copy)]
enum Argument {
    Right(bool),
    Lower(bool),
    Transpose(Transpose),
    Unit(bool),
    Size(usize),
    /// A scalar, and whether it is real even in a complex routine.
    Factor(f64, bool),
    /// The address of operand 0, 1 or 2, and the leading dimension or increment that follows it.
    Operand(usize, Option<usize>),
}

fn arguments(problem: &Problem) -> Result<Vec<Argument>> {
    if problem.operands.iter().any(|operand| operand.ld > super::problem::LARGEST) {
        return Err(Error::Failed("it takes 32-bit sizes".to_owned()));
    }
    let operand = |which: usize| {
        let step = match problem.operands[which].storage {
            Storage::Packed => None,
            Storage::Vector => Some(1),
            Storage::Dense | Storage::Band { .. } => Some(problem.operands[which].ld),
        };
        Argument::Operand(which, step)
    };
    let argument = |word: &str| match word {
        "side" => Argument::Right(problem.right),
        "uplo" => Argument::Lower(problem.lower),
        "transa" => Argument::Transpose(problem.transposes[0]),
        "transb" => Argument::Transpose(problem.transposes[1]),
        "diag" => Argument::Unit(problem.unit),
        "m" => Argument::Size(problem.m),
        "n" => Argument::Size(problem.n),
        "k" => Argument::Size(problem.k),
        "band" => Argument::Size(problem.band),
        "alpha" | "real-alpha" => Argument::Factor(problem.alpha, word != "alpha"),
        "beta" | "real-beta" => Argument::Factor(problem.beta, word != "beta"),
        "A" => operand(0),
        "B" => operand(1),
        _ => operand(2),
    };
    Ok(problem.name.routine.signature.split(' ').map(argument).collect())
}

/// `value` as a real or complex scalar of the problem's precision, which is `f32` for 16-bit types.
fn scalar(problem: &Problem, value: f64) -> [u64; 2] {
    if problem.kind().is_double() {
        bytemuck::cast([value, 0.0])
    } else {
        bytemuck::cast([value as f32, 0.0, 0.0, 0.0])
    }
}
