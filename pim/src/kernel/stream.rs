//! The requests that an operation sends to each channel.

use std::collections::BTreeMap;

use super::layout::{GROUP, row_and_column};
use super::{FeatureLayout, GemvLayout, LinearLayout, PARTIAL_SUM_ROWS, programs};
use crate::address::{
    COLUMNS, CONTROL_COLUMN, CRF_COLUMN, DATA_ROWS, ENTRY_ROW, EXIT_ROW, GRF_A_COLUMN, PARK_ROW,
    REGISTER_ROW, SRF_COLUMN,
};
use crate::compiler::{Fused, Pass, Step};
use crate::driver::Job;
use crate::isa::Program;
use crate::mode::entry_banks;
use crate::operation::{Elementwise, Operation, product};
use crate::timing::{Controller, Cost, Request};
use crate::{Config, Error, Result};

/// The most requests that one operation may send to a channel: some seconds of simulation.
const MOST_REQUESTS: u64 = 1 << 28;

/// What a write carries, named rather than fetched so that timing needs no data.
#[derive(Clone, Copy)]
pub(crate) enum Payload {
    Nothing,
    /// The control burst that starts the program.
    Start {
        clears_sums: bool,
    },
    /// Eight words of a program.
    Program([u32; 8]),
    /// The scalars of a feature or of a pass, or the operation's only one.
    Scalars {
        feature: usize,
    },
    /// Sixteen values of one input of a matrix.
    Input {
        matrix: usize,
        item: usize,
        burst: usize,
    },
}

#[derive(Clone, Copy)]
enum Plan<'a> {
    Elementwise(Elementwise, LinearLayout),
    BatchNorm(FeatureLayout),
    Gemv(GemvLayout, usize),
    Kernel(&'a Fused, LinearLayout),
}

/// An operation that fits the memory, ready to be streamed.
pub(crate) struct Streams<'a> {
    config: &'a Config,
    plan: Plan<'a>,
    /// The words of each program that it loads.
    programs: Vec<Vec<u32>>,
}

impl<'a> Streams<'a> {
    /// Plans a job that is not empty.
    pub(crate) fn of(config: &'a Config, job: &Job<'a>) -> Result<Self> {
        let operation = &job.operation();
        let Job::Kernel { kernel, .. } = *job else { return Self::new(config, operation) };
        let layout = LinearLayout::new(config, kernel.vectors - 1, kernel.elements);
        let bytes = product([layout.rows(), kernel.vectors]).saturating_mul(config.row_bytes());
        within(operation, bytes, config.capacity(), "bytes of PIM memory")?;
        let steps = kernel.passes.iter().map(|pass| pass.steps.len()).sum();
        let requests = product([layout.tiles, steps, 2 * GROUP]);
        within(operation, requests, MOST_REQUESTS, "requests on a channel")?;
        let programs = kernel.programs(layout.tiles)?.iter().map(Program::words).collect();
        Ok(Self { config, plan: Plan::Kernel(kernel, layout), programs })
    }

    /// Plans an operation that is not empty.
    pub(crate) fn new(config: &'a Config, operation: &Operation) -> Result<Self> {
        let within = |needed, limit, unit| within(operation, needed, limit, unit);
        let fits = |rows: u64| {
            let bytes = rows.saturating_mul(config.row_bytes());
            within(bytes, config.capacity(), "bytes of PIM memory")
        };
        // With these bounds, no count below can overflow.
        let [first, second, result] = operation.sizes();
        let addressable = config.capacity().min(usize::MAX as u64);
        within(first.saturating_mul(2), addressable, "bytes of PIM memory")?;
        let bursts = second.saturating_add(result) / u64::from(config.channels) / 16;
        within(bursts, MOST_REQUESTS, "requests on a channel")?;

        let (plan, program) = match *operation {
            Operation::Elementwise { kind, elements } => {
                let layout = LinearLayout::new(config, kind.vectors(), elements);
                fits(layout.total_rows() as u64)?;
                (Plan::Elementwise(kind, layout), programs::elementwise(kind, layout.tiles))
            }
            Operation::BatchNorm(shape) => {
                let layout = FeatureLayout::new(config, shape);
                fits(layout.vectors.total_rows() as u64)?;
                (Plan::BatchNorm(layout), programs::batch_norm(layout.vectors.tiles))
            }
            Operation::Gemv { weights, batch } => {
                let layout = GemvLayout::new(config, weights);
                let rows = product([layout.rounds, layout.tiles.div_ceil(2), 2]);
                fits(rows + PARTIAL_SUM_ROWS as u64)?;
                let requests = product([layout.rounds, batch, 72 * layout.tiles + 10]);
                within(requests, MOST_REQUESTS, "requests on a channel")?;
                (Plan::Gemv(layout, batch), programs::gemv(layout.tiles))
            }
            Operation::Kernel { .. } => {
                let problem = "a kernel's cycles depend on its steps; launch it in `Pim::measure`";
                return Err(Error::Shape(problem.to_owned()));
            }
        };
        Ok(Self { config, plan, programs: vec![program?.words()] })
    }

    /// Whether every result is still in the banks when the streams end.
    pub(crate) fn keeps_all_results(&self) -> bool {
        let Plan::Gemv(layout, batch) = self.plan else { return true };
        layout.weight_rows() + layout.sum_rows(batch) <= DATA_ROWS
    }

    /// Simulates each distinct stream once.
    pub(crate) fn cost(&self) -> Result<Cost> {
        let mut distinct = BTreeMap::new();
        for channel in 0..self.config.channels as usize {
            distinct.entry(self.scalar_changes(channel)).or_insert((channel, 0)).1 += 1;
        }
        let mut distinct: Vec<_> = distinct.into_values().collect();
        distinct.sort_unstable();
        distinct.into_iter().try_fold(Cost::default(), |cost, (channel, copies)| {
            let mut controller = Controller::new(self.config, channel);
            self.emit(channel, &mut |request, _| controller.push(request));
            Ok(cost.beside(controller.finish()?.on_channels(copies)))
        })
    }

    /// The tiles before which a channel reloads its scalars. Streams differ in nothing else.
    fn scalar_changes(&self, channel: usize) -> Vec<usize> {
        let Plan::BatchNorm(layout) = self.plan else { return Vec::new() };
        let changes =
            |&tile: &usize| layout.feature(channel, tile) != layout.feature(channel, tile - 1);
        (1..layout.vectors.tiles).filter(changes).collect()
    }

    /// Gives `sink` a channel's requests, in order.
    pub(crate) fn emit(&self, channel: usize, sink: &mut dyn FnMut(Request, Payload)) {
        let mut out = Emitter(sink);
        let banks = self.config.banks();
        let (groups, per_group) =
            (self.config.bank_groups as u8, self.config.banks_per_group as u8);
        let across_groups: Vec<_> =
            (0..banks as u8).map(|n| n % groups * per_group + n / groups).collect();

        out.banks(&across_groups, PARK_ROW, 0, false);
        out.banks(&entry_banks(banks), ENTRY_ROW, 31, true);
        let mut programs = self.programs.iter();
        let mut load_next = |out: &mut Emitter| programs.next().map(|words| out.program(words));
        if !matches!(self.plan, Plan::Kernel(..)) {
            load_next(&mut out);
        }
        match self.plan {
            Plan::Kernel(kernel, layout) => {
                for (number, pass) in kernel.passes.iter().enumerate() {
                    if pass.has_scalars() {
                        out.scalars(number);
                    }
                    for banks in pass.halves() {
                        load_next(&mut out);
                        out.pass(pass, banks, layout);
                    }
                }
            }
            Plan::Elementwise(kind, layout) => out.elementwise(kind, layout),
            Plan::BatchNorm(layout) => out.batch_norm(layout, channel),
            Plan::Gemv(layout, batch) => {
                for round in 0..layout.rounds {
                    (0..batch).for_each(|item| out.gemv_pass(layout, channel, round, item));
                }
            }
        }
        out.banks(&[0, 1], EXIT_ROW, 31, true);
        out.banks(&across_groups, PARK_ROW, 0, false);
    }
}

fn within(operation: &Operation, needed: u64, limit: u64, unit: &'static str) -> Result<()> {
    if needed <= limit {
        return Ok(());
    }
    Err(Error::TooLarge { what: operation.to_string(), needed, unit, limit })
}

/// Each of its steps sends a group of requests, the last of which is a barrier.
struct Emitter<'a>(&'a mut dyn FnMut(Request, Payload));

impl Emitter<'_> {
    fn banks(&mut self, banks: &[u8], row: u16, column: u8, write: bool) {
        for (index, &bank) in banks.iter().enumerate() {
            let barrier = index + 1 == banks.len();
            self.0(Request { bank, row, column, write, barrier }, Payload::Nothing);
        }
    }

    fn registers(&mut self, bank: u8, first: u8, count: usize, payload: impl Fn(usize) -> Payload) {
        for index in 0..count {
            let (column, barrier) = (first + index as u8, index + 1 == count);
            let request = Request { bank, row: REGISTER_ROW, column, write: true, barrier };
            self.0(request, payload(index));
        }
    }

    fn program(&mut self, words: &[u32]) {
        let word = |at: usize| words.get(at).copied().unwrap_or(0);
        self.registers(1, CRF_COLUMN, words.len().div_ceil(8), |part| {
            Payload::Program(std::array::from_fn(|at| word(8 * part + at)))
        });
    }

    fn control(&mut self, payload: Payload) {
        self.registers(0, CONTROL_COLUMN, 1, |_| payload);
    }

    fn scalars(&mut self, feature: usize) {
        self.registers(1, SRF_COLUMN, 1, |_| Payload::Scalars { feature });
    }

    fn columns(&mut self, bank: u8, line: usize, write: bool) {
        let (row, first) = row_and_column(line);
        for column in first..first + GROUP as u8 {
            let barrier = column == first + GROUP as u8 - 1;
            self.0(Request { bank, row, column, write, barrier }, Payload::Nothing);
        }
    }

    fn elementwise(&mut self, kind: Elementwise, layout: LinearLayout) {
        if matches!(kind, Elementwise::AddScalar | Elementwise::MulScalar) {
            self.scalars(0);
        }
        self.control(Payload::Start { clears_sums: false });
        for tile in 0..layout.tiles {
            for bank in 0..2 {
                for operand in 0..kind.vectors() {
                    self.columns(bank, layout.operand_row(operand) * COLUMNS + tile * GROUP, false);
                }
                self.columns(bank, layout.result_row() * COLUMNS + tile * GROUP, true);
            }
        }
        self.control(Payload::Nothing);
    }

    fn pass(&mut self, pass: &Pass, banks: &[u8], layout: LinearLayout) {
        self.control(Payload::Start { clears_sums: false });
        for tile in 0..layout.tiles {
            for &bank in banks {
                // A step that needs no vector reads one whose row is open, or is about to be.
                let mut vector = pass.steps.iter().find_map(|step| step.vector()).unwrap_or(0);
                for step in &pass.steps {
                    vector = step.vector().unwrap_or(vector);
                    let line = layout.packed_row(vector) * COLUMNS + tile * GROUP;
                    self.columns(bank, line, matches!(step, Step::Store(_)));
                }
            }
        }
        self.control(Payload::Nothing);
    }

    fn batch_norm(&mut self, layout: FeatureLayout, channel: usize) {
        let mut loaded = layout.feature(channel, 0);
        self.scalars(loaded);
        self.control(Payload::Start { clears_sums: false });
        for tile in 0..layout.vectors.tiles {
            if layout.feature(channel, tile) != loaded {
                loaded = layout.feature(channel, tile);
                self.scalars(loaded);
            }
            for bank in [0, 0, 0, 0, 1, 1, 1] {
                self.columns(bank, tile * GROUP, false);
            }
            for (bank, write) in [(0, true), (1, true), (1, false)] {
                self.columns(bank, layout.vectors.result_row() * COLUMNS + tile * GROUP, write);
            }
        }
        self.control(Payload::Nothing);
    }

    fn gemv_pass(&mut self, layout: GemvLayout, channel: usize, round: usize, item: usize) {
        let matrix = layout.matrix(channel, round);
        self.control(Payload::Start { clears_sums: true });
        for tile in (0..layout.tiles).step_by(2).chain((1..layout.tiles).step_by(2)) {
            self.registers(1, GRF_A_COLUMN, GROUP, |index| match matrix {
                Some(matrix) => Payload::Input { matrix, item, burst: tile * GROUP + index },
                None => Payload::Nothing,
            });
            for burst in 0..GROUP {
                self.columns(tile as u8 % 2, layout.tile_line(round, tile) + burst * GROUP, false);
            }
        }
        self.columns(1, layout.sum_line(round, item), true);
        self.control(Payload::Nothing);
    }
}
