//! The factorisations and solves: `sgetrf`, `dposv`, `dsgesv` and the like.

mod check;
mod cusolver;
mod lapack;

use std::cell::{Cell, OnceCell};

use xpu::blas::{self, Blas, DType, Field, Matrix, MatrixMut, Refinement, Triangle, c32, c64};
use xpu::{Buffer, Device, DeviceKind};

use super::peers::require;
use super::routine::letter;
use crate::{Case, Error, Record, Request, Result, Session, Size, Workload};

pub(super) const HELP: &str = "\
The solvers are getrf, getrfnp (no pivoting), gesv, potrf and posv in s, d, c or z, and dsgesv and
zcgesv, which refine. They take n, uplo, batch, and k for the right-hand sides (1).
Their peers are cusolver and openblas.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Getrf,
    Unpivoted,
    Gesv,
    Potrf,
    Posv,
    Refined,
}

/// A solver in one precision.
#[derive(Clone, Debug)]
pub(super) struct Solver {
    /// LAPACK's.
    name: String,
    method: Method,
    kind: DType,
}

impl Solver {
    /// Reads a name in any case. Without a type's letter, it is in single precision.
    pub(super) fn parse(text: &str) -> Option<Self> {
        use Method::*;
        let stems = [
            ("getrf", Getrf),
            ("getrfnp", Unpivoted),
            ("gesv", Gesv),
            ("potrf", Potrf),
            ("posv", Posv),
        ];
        let plain = [DType::F32, DType::F64, DType::C32, DType::C64].into_iter().flat_map(|kind| {
            stems.map(|(stem, method)| Self {
                name: format!("{}{stem}", letter(kind)),
                method,
                kind,
            })
        });
        let refined = [("dsgesv", DType::F64), ("zcgesv", DType::C64)];
        let refined = refined.map(|(name, kind)| Self { name: name.into(), method: Refined, kind });
        let text = text.trim().to_lowercase();
        plain.chain(refined).find(|it| it.name == text || it.name == format!("s{text}"))
    }
}

/// Square systems, stored by columns with no gaps.
struct System {
    solver: Solver,
    n: usize,
    /// The right-hand sides, of which a factorisation has none.
    sides: usize,
    batch: usize,
    triangle: Triangle,
}

impl System {
    fn is_definite(&self) -> bool {
        matches!(self.solver.method, Method::Potrf | Method::Posv)
    }

    /// Whether its diagonal is so large that it needs no pivoting.
    fn has_strong_diagonal(&self) -> bool {
        self.is_definite() || self.solver.method == Method::Unpivoted
    }

    fn flops(&self) -> f64 {
        let n = self.n as f64;
        let factoring = n.powi(3) / if self.is_definite() { 3.0 } else { 1.5 };
        let each = if self.solver.kind.is_complex() { 4.0 } else { 1.0 };
        (factoring + 2.0 * n * n * self.sides as f64) * each * self.batch as f64
    }
}

/// What a solver works on. `x` starts as a copy of `b`.
struct Operands<'a> {
    a: Buffer<u8>,
    b: &'a Buffer<u8>,
    x: Buffer<u8>,
    /// Room for 64 bits each.
    pivots: Buffer<u32>,
}

/// How a library stores pivots.
#[derive(Clone, Copy)]
struct PivotFormat {
    words: usize,
    first_row: u32,
}

/// Runs a solver and waits for its status. Gives the steps of a refinement that converged.
type Call<'a> = Box<dyn FnMut(&mut Operands) -> Result<Option<usize>> + 'a>;

trait Peer {
    fn prepare<'a>(&'a self, system: &'a System) -> Result<(Call<'a>, PivotFormat)>;
}

fn load_peer(name: &str, device: &Device) -> Result<Box<dyn Peer>> {
    require(name, device)?;
    match name {
        "cusolver" => Ok(Box::new(cusolver::Cusolver::load(device)?)),
        "openblas" => Ok(Box::new(super::peers::Openblas::load(device)?)),
        "mkl" => Ok(Box::new(super::peers::Openblas::load_mkl(device)?)),
        _ => {
            Err(Error::Invalid(format!("{name} has no solvers; choose cusolver, openblas or mkl")))
        }
    }
}

/// The systems of one device, and its peer.
pub(super) struct Plan {
    systems: Vec<System>,
    peer: Option<Box<dyn Peer>>,
}

impl Plan {
    pub(super) fn new(solvers: &[Solver], request: &Request, device: &Device) -> Result<Self> {
        let settings = &request.settings;
        let batch = settings.count("batch", 1..=1 << 26)?.unwrap_or(1);
        let is_roomy = device.info().kind == DeviceKind::Gpu && device.info().memory >= 15 << 30;
        let usual: &[usize] = match request.size {
            _ if batch > 1 => &[8, 32],
            Size::Small => &[96],
            Size::Standard if !is_roomy => &[64, 1024],
            Size::Large if !is_roomy => &[8, 32, 128, 512, 2048],
            _ => &[1024, 4096, 8192],
        };
        let orders = settings.counts("n", 1..=65_535)?.unwrap_or_else(|| usual.to_vec());
        let sides = settings.count("k", 1..=65_535)?.unwrap_or(1);
        let is_upper = settings.choice("uplo", &["lower", "upper"])? == Some("upper");
        let triangle = if is_upper { Triangle::Upper } else { Triangle::Lower };
        let mut systems = Vec::new();
        for solver in solvers {
            let solves =
                !matches!(solver.method, Method::Getrf | Method::Unpivoted | Method::Potrf);
            let sides = if solves { sides } else { 0 };
            let system = |&n: &usize| System { solver: solver.clone(), n, sides, batch, triangle };
            systems.extend(orders.iter().map(system));
        }
        let against = request.against.as_deref().filter(|_| !solvers.is_empty());
        Ok(Self { systems, peer: against.map(|name| load_peer(name, device)).transpose()? })
    }

    pub(super) fn len(&self) -> usize {
        self.systems.len()
    }

    pub(super) fn measure(&self, session: &mut Session, request: &Request, blas: &Blas) {
        for system in &self.systems {
            let (device, shared) = (blas.device(), OnceCell::new());
            let shared = || match shared.get() {
                Some(shared) => Ok(shared),
                None => Shared::new(device, system).map(|made| shared.get_or_init(|| made)),
            };
            let name = &system.solver.name;
            let mut case = super::case(name, system.solver.kind, system.n, &request.settings, blas);
            case = case.flops(system.flops());
            if let Some((name, peer)) = request.against.as_ref().zip(self.peer.as_ref()) {
                case = Case::peer(case, name, || shared()?.contender(1, peer.prepare(system)?))
                    .peer_has_threads();
            }
            let call = Box::new(|operands: &mut Operands| ours(blas, system, operands));
            let format = PivotFormat { words: 1, first_row: 0 };
            session.measure(case, || shared()?.contender(0, (call, format)));
        }
    }
}

fn ours(blas: &Blas, system: &System, operands: &mut Operands) -> Result<Option<usize>> {
    let refinement = match (system.solver.method, system.solver.kind) {
        (Method::Refined, DType::F64) => refine::<f64>(blas, system, operands)?,
        (Method::Refined, _) => refine::<c64>(blas, system, operands)?,
        (_, DType::F32) => solve::<f32>(blas, system, operands)?,
        (_, DType::F64) => solve::<f64>(blas, system, operands)?,
        (_, DType::C32) => solve::<c32>(blas, system, operands)?,
        _ => solve::<c64>(blas, system, operands)?,
    };
    Ok(if let Some(Refinement::Converged { steps }) = refinement { Some(steps) } else { None })
}

fn matrices<'a, T: Field>(
    system: &System,
    bytes: &'a mut Buffer<u8>,
    columns: usize,
) -> blas::Result<MatrixMut<'a, T>> {
    let first = MatrixMut::column_major(bytes.view_mut().cast()?, system.n, columns);
    Ok(first.strided_batch(system.batch, system.n * columns))
}

fn solve<T: Field>(
    blas: &Blas,
    system: &System,
    Operands { a, x, pivots, .. }: &mut Operands,
) -> blas::Result<Option<Refinement>> {
    let (a, x) = (matrices::<T>(system, a, system.n)?, matrices(system, x, system.sides)?);
    match system.solver.method {
        Method::Getrf => blas.getrf(a, pivots)?,
        Method::Unpivoted => blas.getrf_unpivoted(a)?,
        Method::Potrf => blas.potrf(a.hermitian(system.triangle))?,
        Method::Posv => blas.posv(a.hermitian(system.triangle), x)?,
        _ => blas.gesv(a, pivots, x)?,
    }
    Ok(None)
}

fn refine<T: Field<Real = f64>>(
    blas: &Blas,
    system: &System,
    Operands { a, b, x, pivots }: &mut Operands,
) -> blas::Result<Option<Refinement>> {
    let (a, x) = (matrices::<T>(system, a, system.n)?, matrices(system, x, system.sides)?);
    let b = Matrix::column_major(b.view().cast()?, system.n, system.sides);
    blas.gesv_refined(a, pivots, b, x).map(Some)
}

/// What xpu and the peer share: the inputs, and each one's error and steps.
struct Shared<'a> {
    system: &'a System,
    a: Buffer<u8>,
    b: Buffer<u8>,
    errors: [Cell<Option<f64>>; 2],
    steps: [Cell<Option<usize>>; 2],
}

impl<'a> Shared<'a> {
    fn new(device: &Device, system: &'a System) -> Result<Self> {
        let elements = system.n as f64 * (system.n + system.sides) as f64 * system.batch as f64;
        let bytes = elements * system.solver.kind.size() as f64;
        let host = xpu::DeviceInfo::in_host_memory(xpu::Backend::Cpu, "").memory;
        if 4.0 * bytes > device.info().memory.min(host) as f64 {
            let needed = crate::results::units::bytes(4.0 * bytes);
            return Err(Error::Invalid(format!("this size needs {needed}; choose a smaller one")));
        }
        let (a, b) = (device.upload(&system.matrices())?, device.upload(&system.right_sides())?);
        Ok(Self { system, a, b, errors: Default::default(), steps: Default::default() })
    }

    fn contender(&'a self, side: usize, call: (Call<'a>, PivotFormat)) -> Result<Contender<'a>> {
        let device = self.a.device();
        let operands = Operands {
            a: device.zeros(self.a.len())?,
            b: &self.b,
            x: device.zeros(self.b.len())?,
            pivots: device.zeros(2 * self.system.n * self.system.batch)?,
        };
        Ok(Contender { shared: self, side, operands, call: call.0, format: call.1 })
    }
}

struct Contender<'a> {
    shared: &'a Shared<'a>,
    /// 0 for xpu, 1 for the peer.
    side: usize,
    operands: Operands<'a>,
    call: Call<'a>,
    format: PivotFormat,
}

impl Workload for Contender<'_> {
    fn reset(&mut self) -> Result<()> {
        self.shared.a.view().copy_to(&mut self.operands.a)?;
        Ok(self.shared.b.view().copy_to(&mut self.operands.x)?)
    }

    fn run(&mut self) -> Result<()> {
        self.shared.steps[self.side].set((self.call)(&mut self.operands)?);
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        let Operands { a, x, pivots, .. } = &self.operands;
        let system = self.shared.system;
        let error = if system.sides > 0 {
            system.solution_error(&x.to_vec()?)?
        } else {
            let words = pivots.to_vec()?.into_iter().step_by(self.format.words);
            let rows = words.map(|it| it.wrapping_sub(self.format.first_row) as usize);
            system.factor_error(&a.to_vec()?, &Vec::from_iter(rows))?
        };
        self.shared.errors[self.side].set(Some(error));
        Ok(())
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        for (side, prefix) in ["", "peer_"].into_iter().enumerate() {
            let Shared { errors, steps, .. } = self.shared;
            errors[side].get().inspect(|&it| record.metric(&format!("{prefix}error"), it));
            steps[side].get().inspect(|&it| record.metric(&format!("{prefix}steps"), it));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_solver_verifies_and_one_wrong_element_does_not() {
        let device = xpu::open("cpu").unwrap();
        let blas = Blas::new(&device.queue()).unwrap();
        let cases = [
            ("getrf", 3),
            ("ZGESV", 2),
            ("cpotrf", 2),
            ("dposv", 1),
            ("dsgesv", 1),
            ("getrfnp", 1),
        ];
        for ((name, batch), triangle) in
            cases.into_iter().zip([Triangle::Upper, Triangle::Lower].into_iter().cycle())
        {
            let solver = Solver::parse(name).unwrap();
            let (kind, sides) = (solver.kind, if name.contains("trf") { 0 } else { 2 });
            let system = System { solver, n: 21, sides, batch, triangle };
            let shared = Shared::new(&device, &system).unwrap();
            let call = Box::new(|operands: &mut Operands| ours(&blas, &system, operands));
            let format = PivotFormat { words: 1, first_row: 0 };
            let mut contender = shared.contender(0, (call, format)).unwrap();
            contender.reset().and_then(|()| contender.run()).unwrap();
            contender.verify().unwrap_or_else(|error| panic!("{name}: {error}"));

            let Operands { a, x, .. } = &mut contender.operands;
            let result = if sides == 0 { a } else { x };
            let last = result.len() - kind.size();
            let wrong = kind.decode(&result.to_vec().unwrap()[last..]).next().unwrap() + 0.01;
            device.queue().copy(&kind.encode(&[wrong]), result.slice_mut(last..).unwrap()).unwrap();
            assert!(matches!(contender.verify(), Err(Error::Mismatch(_))), "{name}");
        }
    }
}
