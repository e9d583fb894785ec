//! The BLAS suite: any routine at any size, verified, and beside another library.

mod check;
mod data;
mod ours;
mod peers;
mod problem;
mod routine;
mod shapes;
mod sizes;
mod solvers;

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;

use rayon::prelude::*;
use xpu::blas::{Blas, DType};
use xpu::{Buffer, Device, DeviceInfo, Queue, Source};

use self::data::Values;
use self::peers::{Peer, Run};
use self::problem::{KEYS, LARGEST, Problem};
pub use self::routine::Name;
use self::shapes::{DRAW_KEYS, Shape};
use self::sizes::Sizes;
use self::solvers::Solver;
use crate::{
    Case, Error, Flag, Precision, Record, Request, Result, Session, Settings, Suite, Workload,
};

/// `xpu bench blas`.
pub const SUITE: Suite = Suite {
    name: "blas",
    about: "Time BLAS routines and solvers, alone or beside cuBLAS, cuSOLVER, CLBlast, OpenBLAS or MKL",
    help,
    has: |name| Name::parse(name).is_ok(),
    flags: &[Flag::Size, Flag::Input],
    peers: &peers::NAMES,
    default_device: xpu::default_device,
    run,
};

/// What the keys of `--set` mean.
pub const SETTINGS_HELP: &str = "\
Keys of --set (storage is column-major; a routine ignores those that it does not take):
  n                  the size, or several with commas
  m, k               the other sizes (n)
  band, batch        diagonals beside the main one (64); items of gemm_batched
  transa, transb     n, t or c
  side, uplo, diag   left or right; lower or upper; nonunit or unit
  beta               the factor of the old result (0)
  offset, pad        elements before each operand, and after each column (0)
  align              rounds the distance between columns up to a multiple of this (1)
  arithmetic         default, or plain to keep f32 and c32 off the tensor cores";

fn help() -> String {
    format!(
        "{}\nWith no routine, a table of levels 1 to 3 in f32 and f64 is run.\n{}\n\n{SETTINGS_HELP}\n  \
         shapes=random      draws products of any type, size, transposition, stride and batch\n  \
         seed, draws        which draws (1), and how many (200)\n\n\
         --input names a file with a routine and its settings on each line.\n\
         XPU_CUBLAS, XPU_CUSOLVER, XPU_CLBLAST, XPU_OPENBLAS and XPU_MKL name a peer's library.\n\n\
         Examples:\n  xpu bench blas sgemm strsm --set n=1024,4096\n  \
         xpu bench blas -d cuda:0 --against cublas\n  \
         xpu bench blas -d cuda:0 --against cublas --set shapes=random --set seed=7\n  \
         xpu bench blas sgetrf dposv -d cuda:0 --against cusolver\n  \
         xpu bench blas dgemm --set m=1000 --set n=7000 --set k=333 --set transa=t",
        Name::help(),
        solvers::HELP
    )
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    request.settings.allow(&[&KEYS[..], &DRAW_KEYS].concat())?;
    let solvers = Vec::from_iter(request.names.iter().filter_map(|name| Solver::parse(name)));
    let others = request.names.iter().filter(|name| Solver::parse(name).is_none());
    let names = others.map(|name| Name::parse(name)).collect::<Result<Vec<_>>>()?;
    let only_solvers = names.is_empty() && !solvers.is_empty();
    let chosen = request.settings.counts("n", 1..=LARGEST)?;
    let mut plans = Vec::new();
    for device in &request.devices {
        let sizes = Sizes::of(device, request.size);
        let shapes = shapes::requested(request, &names, device, sizes.batch_elements)?;
        if shapes.is_some() && !solvers.is_empty() {
            return Err(Error::Invalid("a solver's shapes cannot be drawn or listed".to_owned()));
        }
        let has_table = !only_solvers && shapes.is_none();
        let table = if has_table { sizes.table(&names, device)? } else { Vec::new() };
        let mut problems = shapes.unwrap_or_default();
        for (name, usual) in table {
            for &n in chosen.as_ref().unwrap_or(&usual) {
                let problem = Problem::new(name, n, &request.settings, sizes.batch_elements)?;
                problems.push(Shape { problem, settings: request.settings.clone() });
            }
        }
        for Shape { problem, .. } in &mut problems {
            problem.check_size()?;
            problem.calls = sizes::calls(device, problem);
        }
        let against = request.against.as_deref().filter(|_| !only_solvers);
        let peer = against.map(|name| peers::load(name, device)).transpose()?;
        let systems = solvers::Plan::new(&solvers, request, device)?;
        plans.push((Blas::new(&device.queue())?, peer, problems, systems));
    }
    session
        .expect(plans.iter().map(|(.., problems, systems)| problems.len() + systems.len()).sum());
    for (blas, peer, problems, systems) in &plans {
        let peer = request.against.as_deref().zip(peer.as_deref());
        if request.settings.text("shapes").is_some() || !request.inputs.is_empty() {
            session.announce("compiling");
            compile_together(blas.device(), problems);
        }
        if let Some(arithmetic) = request.settings.choice("arithmetic", &["default", "plain"])? {
            blas.set_plain_arithmetic(arithmetic == "plain");
        }
        problems.iter().for_each(|shape| measure(session, blas, peer, shape));
        systems.measure(session, request, blas);
    }
    Ok(())
}

/// The programs that the routine `name` compiles on `target`, which need not be present.
pub fn sources(name: Name, settings: &Settings, target: &DeviceInfo) -> Result<Vec<Source>> {
    settings.allow(&KEYS)?;
    let usual = if name.batched { 8 } else { [1 << 20, 2048, 2048][usize::from(name.level()) - 1] };
    let problem =
        Problem::new(name, settings.count("n", 1..=LARGEST)?.unwrap_or(usual), settings, 1 << 20)?;
    problem.check_size()?;
    sources_of(&problem, target)
}

/// Compiles the many kernels of a list on every core. One that fails does so again in its case.
fn compile_together(device: &Device, shapes: &[Shape]) {
    if !device.is_host() {
        let sources = shapes.iter().flat_map(|it| sources_of(&it.problem, device.info()));
        let sources: HashSet<Source> = sources.flatten().collect();
        sources.par_iter().for_each(|source| drop(device.compile(source)));
    }
}

fn sources_of(problem: &Problem, target: &DeviceInfo) -> Result<Vec<Source>> {
    let host = xpu::open("cpu")?;
    // SAFETY: nothing runs, so nothing reads them.
    let buffer =
        |which| unsafe { host.uninitialized(problem.length(which) * problem.kind().size()) };
    let (inputs, mut output) = ([buffer(0)?, buffer(1)?], buffer(2)?);
    Ok(Blas::sources(&host.queue(), target, |blas| {
        blas.set_plain_arithmetic(problem.plain);
        ours::run(blas, problem, &inputs, &mut output)
    })?)
}

/// What xpu and the peer share: the inputs, and each one's error.
struct Shared<'a> {
    problem: &'a Problem,
    values: Values,
    inputs: [Buffer<u8>; 2],
    initial: Buffer<u8>,
    errors: [Cell<Option<f64>>; 2],
}

impl<'a> Shared<'a> {
    fn new(device: &Device, problem: &'a Problem) -> Result<Self> {
        let values = Values::new(problem);
        let upload = |which| values.upload(device, problem, which);
        let (inputs, initial) = ([upload(0)?, upload(1)?], upload(2)?);
        Ok(Self { problem, values, inputs, initial, errors: Default::default() })
    }

    fn contender(&'a self, side: usize, run: Run<'a>) -> Result<Contender<'a>> {
        let device = self.initial.device();
        let output = device.zeros(self.initial.len())?;
        Ok(Contender { shared: self, side, queue: device.queue(), output, run })
    }
}

struct Contender<'a> {
    shared: &'a Shared<'a>,
    /// 0 for xpu, 1 for the peer.
    side: usize,
    queue: Queue,
    output: Buffer<u8>,
    run: Run<'a>,
}

impl Workload for Contender<'_> {
    fn reset(&mut self) -> Result<()> {
        Ok(self.queue.copy(&self.shared.initial, &mut self.output)?)
    }

    fn run(&mut self) -> Result<()> {
        (self.run)(&self.shared.inputs, &mut self.output)
    }

    fn verify(&mut self) -> Result<()> {
        let Shared { problem, values, errors, .. } = self.shared;
        errors[self.side].set(Some(check::error(problem, values, &self.output.to_vec()?)?));
        Ok(())
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        for (name, error) in ["error", "peer_error"].into_iter().zip(&self.shared.errors) {
            error.get().inspect(|&error| record.metric(name, error));
        }
        Ok(())
    }
}

/// A case with its precision, and with the settings that were given as its parameters.
fn case<'a>(name: &str, kind: DType, n: usize, settings: &Settings, blas: &Blas) -> Case<'a> {
    let precision = match kind.real() {
        DType::F16 => Precision::F16,
        DType::Bf16 => Precision::Bf16,
        DType::F32 => Precision::F32,
        _ => Precision::F64,
    };
    let mut case = Case::new(name, blas.device()).precision(precision);
    case = case.param("n", n);
    for key in &KEYS[1..] {
        if let Some(text) = settings.text(key) {
            case = match settings.count(key, 0..=usize::MAX) {
                Ok(Some(count)) => case.param(key, count),
                _ => case.param(key, text.to_lowercase()),
            };
        }
    }
    case
}

fn measure(
    session: &mut Session,
    blas: &Blas,
    peer: Option<(&str, &dyn Peer)>,
    Shape { problem, settings }: &Shape,
) {
    let (device, shared) = (blas.device(), OnceCell::new());
    let shared = || match shared.get() {
        Some(shared) => Ok(shared),
        None => Shared::new(device, problem).map(|made| shared.get_or_init(|| made)),
    };
    let mut case = case(&problem.name.to_string(), problem.kind(), problem.n, settings, blas);
    case = case.operations(problem.calls as u32);
    case = match problem.name {
        name if name.batched => case.param("batch", problem.batch).bytes(problem.bytes()),
        name if name.level() == 3 => case.flops(problem.flops()),
        _ => case.bytes(problem.bytes()),
    };
    if let Some((name, peer)) = peer {
        case =
            case.peer(name, || shared()?.contender(1, peer.prepare(problem)?)).peer_has_threads();
    }
    session.measure(case, || {
        shared()?
            .contender(0, Box::new(|inputs, output| Ok(ours::run(blas, problem, inputs, output)?)))
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_routine_verifies_and_one_wrong_element_does_not() {
        let device = xpu::open("cpu").unwrap();
        let blas = Blas::new(&device.queue()).unwrap();
        let flags = ["transa=c", "transb=t", "side=right", "uplo=upper", "diag=unit", "beta=0.5"];
        let shape = ["m=37", "k=5", "band=3", "offset=1", "pad=2"];
        let names = routine::ROUTINES
            .iter()
            .flat_map(|it| ['s', 'z', 'h'].map(|letter| format!("{letter}{}", it.stem)));
        for name in
            names.chain(["dgemm_batched".to_owned()]).filter_map(|name| Name::parse(&name).ok())
        {
            for settings in
                [Settings::default(), Settings::parse(flags.iter().chain(&shape)).unwrap()]
            {
                let problem = Problem::new(name, 21, &settings, 4096).unwrap();
                let shared = Shared::new(&device, &problem).unwrap();
                let mut output = device.upload(&shared.initial.to_vec().unwrap()).unwrap();
                ours::run(&blas, &problem, &shared.inputs, &mut output).unwrap();
                let mut results = output.to_vec().unwrap();
                check::error(&problem, &shared.values, &results)
                    .unwrap_or_else(|error| panic!("{name}: {error}"));

                let wrong = name.kind.accumulator().encode(&[(-1e4).into()]);
                let wrong = if problem.operation().reduces() {
                    wrong
                } else {
                    name.kind.encode(&[(-1e2).into()])
                };
                results[problem.start(2, 0) * name.kind.size()..][..wrong.len()]
                    .copy_from_slice(&wrong);
                let wrong_index = problem.operation() == routine::Operation::Iamax;
                if wrong_index {
                    results[..4].fill(0);
                }
                assert!(check::error(&problem, &shared.values, &results).is_err(), "{name}");
            }
        }
    }
}
