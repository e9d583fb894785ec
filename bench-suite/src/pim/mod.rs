//! The speed of the HBM-PIM emulator, and pages for its profiles.

mod exact;
pub mod profile;
mod timing;

use xpu::host::Executor;
use xpu::pim::{Elementwise, Emulator, Operation};

use crate::{Case, Error, Record, Request, Result, Session, Suite, Workload};

/// `xpu bench pim`.
pub const SUITE: Suite = Suite {
    name: "pim",
    about: "The HBM-PIM emulator's speed: timing alone, bit-exact runs and plain traffic",
    help: || HELP.to_owned(),
    has: |name| published().iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[],
    peers: &[],
    default_device: || xpu::open("pim-emu"),
    run,
};

const HELP: &str = "\
Benchmarks: gemv, add, mul, relu

Settings:
  mode=timing    the PIM kernel's cycles, without data
  mode=exact     bit-exact results and the whole report, from plain operands
  mode=traffic   the host's requests, with a different stream on every channel
  mode=random    as many requests to random places, a third of them writes
  outputs, inputs (gemv), elements (the others), threads (1, at most XPU_CPU_THREADS)

Times are the emulator's own. At the default sizes, simulator_seconds is the CPU time once
recorded for Samsung's PIMSimulator on one AMD EPYC core; it is not run here.

Examples:
  xpu bench pim
  xpu bench pim gemv --set mode=exact --set outputs=11008 --set inputs=4096";

/// An operation that Samsung's simulator was timed on, and its CPU seconds.
struct Published {
    name: &'static str,
    timed: Operation,
    pim_cycles: u64,
    timing_seconds: f64,
    traffic_seconds: f64,
    computed: Operation,
    exact_seconds: f64,
}

fn published() -> [Published; 4] {
    let elementwise = |kind, mebi: usize| Operation::Elementwise { kind, elements: mebi << 20 };
    let (add, mul, relu) = (Elementwise::Add, Elementwise::Mul, Elementwise::Relu);
    [
        (Operation::gemv(4096, 4096, 1), 13166, 1.67, 6.67, Operation::gemv(4096, 1024, 1), 2.88),
        (elementwise(add, 1), 3349, 0.41, 1.10, elementwise(add, 1), 1.34),
        (elementwise(mul, 2), 5926, 0.81, 2.20, elementwise(mul, 1), 1.49),
        (elementwise(relu, 4), 7665, 1.28, 3.13, elementwise(relu, 1), 1.07),
    ]
    .map(|(timed, pim_cycles, timing_seconds, traffic_seconds, computed, exact_seconds)| {
        let name = timed.name();
        Published {
            name,
            timed,
            pim_cycles,
            timing_seconds,
            traffic_seconds,
            computed,
            exact_seconds,
        }
    })
}

const MODES: [&str; 4] = ["timing", "exact", "traffic", "random"];
/// The most elements in an operand, which keeps the requests of plain traffic within 1 GiB.
const MOST_ELEMENTS: usize = 1 << 29;

fn run(request: &Request, session: &mut Session) -> Result<()> {
    let (settings, known) = (&request.settings, published());
    settings.allow(&["mode", "outputs", "inputs", "elements", "threads"])?;
    let modes = settings.choice("mode", &MODES)?.map_or(MODES.to_vec(), |mode| vec![mode]);
    let size =
        |key, default| Ok::<_, Error>(settings.count(key, 1..=MOST_ELEMENTS)?.unwrap_or(default));
    let threads = settings.count("threads", 1..=1024)?.unwrap_or(1);
    let threads = threads.min(Executor::shared().threads());
    let benchmarks = request.select(&known, |it| it.name)?;
    session.expect(request.devices.len() * modes.len() * benchmarks.len());
    for device in &request.devices {
        Emulator::of(device)?;
        for (mode, benchmark) in
            modes.iter().flat_map(|&mode| benchmarks.iter().map(move |it| (mode, it)))
        {
            let (usual, seconds) = match mode {
                "timing" => (benchmark.timed, Some(benchmark.timing_seconds)),
                "exact" => (benchmark.computed, Some(benchmark.exact_seconds)),
                _ => (benchmark.timed, (mode == "traffic").then_some(benchmark.traffic_seconds)),
            };
            let case = Case::new(benchmark.name, device).param("mode", mode);
            let (operation, case) = match usual {
                Operation::Elementwise { kind, elements } => {
                    let elements = size("elements", elements)?;
                    (Operation::Elementwise { kind, elements }, case.param("elements", elements))
                }
                _ => {
                    let usual_inputs = if mode == "exact" { 1024 } else { 4096 };
                    let (outputs, inputs) = (size("outputs", 4096)?, size("inputs", usual_inputs)?);
                    if outputs.saturating_mul(inputs) > MOST_ELEMENTS {
                        return Err(Error::Invalid(format!(
                            "outputs x inputs must be at most {MOST_ELEMENTS}"
                        )));
                    }
                    (
                        Operation::gemv(outputs, inputs, 1),
                        case.param("outputs", outputs).param("inputs", inputs),
                    )
                }
            };
            let is_usual = operation == usual;
            session.measure(case.param("threads", threads), || {
                let work: Box<dyn Workload> = match mode {
                    "timing" => Box::new(timing::Kernel::new(
                        operation,
                        is_usual.then_some(benchmark.pim_cycles),
                    )),
                    "exact" => Box::new(exact::Exact::new(operation)),
                    _ => Box::new(timing::Traffic::new(operation, mode == "random")),
                };
                Ok(Compared { work, threads, simulator_seconds: seconds.filter(|_| is_usual) })
            });
        }
    }
    Ok(())
}

/// The elements of an operation's two operands and of its result.
fn lengths(operation: Operation) -> [usize; 3] {
    match operation {
        Operation::Elementwise { kind, elements } => {
            [elements, (kind.vectors() - 1) * elements, elements]
        }
        Operation::Gemv { weights, .. } => {
            [weights.outputs * weights.inputs, weights.inputs, weights.outputs]
        }
        _ => [0; 3],
    }
}

/// Work on a set number of threads, beside the simulator's recorded time.
struct Compared {
    work: Box<dyn Workload>,
    threads: usize,
    simulator_seconds: Option<f64>,
}

impl Workload for Compared {
    fn reset(&mut self) -> Result<()> {
        self.work.reset()
    }

    fn run(&mut self) -> Result<()> {
        Executor::with_at_most(self.threads, || self.work.run())
    }

    fn verify(&mut self) -> Result<()> {
        self.work.verify()
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        if let (Some(theirs), Some(ours)) = (self.simulator_seconds, record.median_seconds) {
            record.metric("simulator_seconds", theirs);
            record.metric("times_simulator", (theirs / ours).round());
        }
        self.work.annotate(record)
    }
}
