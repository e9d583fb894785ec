//! What every rank does for each of rank 0's orders.

use std::time::{Duration, Instant, SystemTime};

use xpu::collectives::mpi::Mpi;
use xpu::collectives::{Communicator, Job, Operation, Reduction};
use xpu::{Buffer, Device, DeviceKind, View, ViewMut};

use super::benchmark::{self, BENCHMARKS, Benchmark, PERIOD};
use super::memory;
use crate::{Error, Result};

/// A sample is the median of several calls, as many as move this much.
const SAMPLE_BYTES: usize = 4 << 20;

/// Whose call it is, and on what.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Buffers {
    Shared,
    Plain,
    /// MPI's own call, on plain slices.
    Peer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Task {
    pub(super) index: usize,
    /// The elements in a block.
    pub(super) count: usize,
    pub(super) buffers: Buffers,
}

impl Task {
    pub(super) fn new(benchmark: &Benchmark, bytes: usize, size: usize, buffers: Buffers) -> Self {
        let index = BENCHMARKS.iter().position(|it| it.name == benchmark.name).unwrap_or(0);
        let count = if benchmark.operation == Operation::Barrier {
            0
        } else {
            bytes.div_ceil(4 * benchmark.blocks(size))
        };
        Self { index, count, buffers }
    }

    pub(super) fn benchmark(self) -> &'static Benchmark {
        &BENCHMARKS[self.index]
    }

    pub(super) fn bytes(self, size: usize) -> usize {
        4 * self.count * self.benchmark().blocks(size)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Prepare,
    /// Gives nanoseconds.
    Sample,
    /// Gives the number of wrong elements.
    Verify,
    Dismiss,
}

enum Operand {
    Slice(Vec<f32>),
    Buffer(Buffer<f32>),
}

impl Operand {
    fn view(&mut self) -> ViewMut<'_, f32> {
        match self {
            Self::Slice(values) => values.into(),
            Self::Buffer(buffer) => buffer.into(),
        }
    }

    fn rewrite(&mut self, rank: usize, call: usize) -> Result<()> {
        let period: [f32; PERIOD] =
            std::array::from_fn(|index| benchmark::input(rank, index, call));
        let fill = |values: &mut [f32]| {
            values.chunks_mut(PERIOD).for_each(|it| it.copy_from_slice(&period[..it.len()]))
        };
        if let Some(values) = self.view().into_host() {
            fill(values);
            return Ok(());
        }
        let mut values = memory::floats(self.view().len())?;
        fill(&mut values);
        Ok(View::from(&values).copy_to(self.view())?)
    }
}

struct Operands {
    input: Operand,
    output: Operand,
    calls: usize,
}

pub(super) struct Rank {
    /// Ours, then the peer's.
    operands: [Option<Operands>; 2],
    pub(super) world: Communicator,
    pub(super) device: Device,
    mpi: Option<&'static Mpi>,
}

impl Rank {
    pub(super) fn new(
        world: Communicator,
        job: &Job,
        device: &Device,
        has_peer: bool,
    ) -> Result<Self> {
        let mpi = has_peer.then(|| Mpi::load(job)).transpose()?;
        let selector = device.selector();
        let device = match device.info().kind {
            DeviceKind::Gpu if selector.index == 0 => {
                world.open_device(xpu::registry(), Some(selector.backend.name()))?
            }
            _ => device.clone(),
        };
        Ok(Self { operands: [None, None], world, device, mpi })
    }

    pub(super) fn peer_name(&self) -> &'static str {
        self.mpi.map_or("MPI", Mpi::name)
    }

    /// Has every rank do something. Rank 0 calls it.
    pub(super) fn order(&mut self, order: Order, task: Task) -> Result<u64> {
        self.world.broadcast(
            &mut [order as i64, task.index as i64, task.count as i64, task.buffers as i64],
            0,
        )?;
        self.obey(order, task)
    }

    pub(super) fn dismiss(&mut self) -> Result<()> {
        self.order(Order::Dismiss, Task { index: 0, count: 0, buffers: Buffers::Plain }).map(drop)
    }

    /// Obeys rank 0 until it is dismissed.
    pub(super) fn follow(mut self) -> Result<()> {
        loop {
            let mut words = [0_i64; 4];
            self.world.broadcast(&mut words, 0)?;
            let [order, index, count, buffers] = words.map(|word| word as usize);
            let order = [Order::Prepare, Order::Sample, Order::Verify, Order::Dismiss][order];
            if order == Order::Dismiss {
                return Ok(());
            }
            self.obey(
                order,
                Task {
                    index,
                    count,
                    buffers: [Buffers::Shared, Buffers::Plain, Buffers::Peer][buffers],
                },
            )?;
        }
    }

    fn obey(&mut self, order: Order, task: Task) -> Result<u64> {
        let slot = usize::from(task.buffers == Buffers::Peer);
        let mut operands = match self.operands[slot].take().filter(|_| order != Order::Prepare) {
            Some(operands) => operands,
            None => match self.prepare_together(task)? {
                Ok(operands) => operands,
                // Rank 0 reports it, and goes on to the next task.
                Err(shortage) => return if self.world.rank() == 0 { Err(shortage) } else { Ok(0) },
            },
        };
        let answer = match order {
            Order::Sample => self.sample(task, &mut operands)?,
            Order::Verify => self.verify(task, &mut operands)?,
            Order::Prepare | Order::Dismiss => 0,
        };
        self.operands[slot] = Some(operands);
        Ok(answer as u64)
    }

    /// The inner error says that some rank lacks the memory, and then every rank has one.
    fn prepare_together(&self, task: Task) -> Result<Result<Operands>> {
        let world = &self.world;
        // Everybody has freed the last task's operands after this, and nobody has the next ones.
        let mut neighbours = [world.local_rank() as u64 + 1];
        world.allreduce_in_place(&mut neighbours, Reduction::Max)?;
        let elements: usize = self.lengths(task).iter().sum();
        let mut needs = Ok(());
        if self.device.is_host() || task.buffers == Buffers::Peer {
            needs = memory::check(4 * elements as u64, neighbours[0]);
        }
        Ok(match self.together(needs)? {
            Ok(()) => self.together(self.prepare(task))?,
            Err(shortage) => Err(shortage),
        })
    }

    fn together<T>(&self, outcome: Result<T>) -> Result<Result<T>> {
        let mut first = [if outcome.is_ok() { u64::MAX } else { self.world.rank() as u64 }];
        self.world.allreduce_in_place(&mut first, Reduction::Min)?;
        Ok(outcome.and_then(|value| match first {
            [u64::MAX] => Ok(value),
            [rank] => {
                Err(memory::shortage(format_args!("rank {rank} cannot allocate its operands")))
            }
        }))
    }

    /// The elements of the input and of the output.
    fn lengths(&self, task: Task) -> [usize; 2] {
        let Benchmark { operation, is_in_place, .. } = task.benchmark();
        let length = |is_split| task.count * if is_split { self.world.size() } else { 1 };
        let input = if *is_in_place { 0 } else { length(operation.splits_input()) };
        [input, length(operation.splits_output())]
    }

    fn prepare(&self, task: Task) -> Result<Operands> {
        let operand = |length: usize| -> Result<_> {
            Ok(match task.buffers {
                Buffers::Shared => Operand::Buffer(self.world.allocate(&self.device, length)?),
                Buffers::Plain if !self.device.is_host() => {
                    Operand::Buffer(self.device.zeros(length)?)
                }
                Buffers::Plain | Buffers::Peer => Operand::Slice(memory::floats(length)?),
            })
        };
        let [input, output] = self.lengths(task);
        Ok(Operands { input: operand(input)?, output: operand(output)?, calls: 0 })
    }

    /// Times single calls on inputs that were just rewritten. The slowest rank counts.
    fn sample(&self, task: Task, operands: &mut Operands) -> Result<i64> {
        let mut times =
            vec![0; (SAMPLE_BYTES / task.bytes(self.world.size()).max(1)).clamp(1, 63) | 1];
        for time in &mut times {
            operands.calls += 1;
            let source = if task.benchmark().is_in_place {
                &mut operands.output
            } else {
                &mut operands.input
            };
            source.rewrite(self.world.rank(), operands.calls)?;
            self.device.queue().finish()?;
            self.start_together()?;
            let start = Instant::now();
            match (task.buffers, self.mpi) {
                (Buffers::Peer, Some(mpi)) => self.call_peer(mpi, task, operands)?,
                _ => self.call(task.benchmark(), operands)?,
            }
            if !self.device.is_host() {
                self.device.queue().finish()?;
            }
            *time = start.elapsed().as_nanos() as i64;
            // A rank that is done must not start its next rewrite under another's call.
            self.world.barrier()?;
        }
        self.world.allreduce_in_place(&mut times, Reduction::Max)?;
        times.sort_unstable();
        Ok(times[times.len() / 2]
            / if task.benchmark().operation == Operation::Send { 2 } else { 1 })
    }

    /// Ranks leave a barrier as far apart as a small call is long, so they also wait for a moment
    /// on the clock. Hosts whose clocks differ wait at most as long.
    fn start_together(&self) -> Result<()> {
        const DELAY: Duration = Duration::from_micros(3);
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.world.barrier()?;
        let mut moment = [(now() + DELAY).as_nanos() as i64];
        self.world.allreduce_in_place(&mut moment, Reduction::Max)?;
        let moment = Duration::from_nanos(moment[0] as u64);
        while moment.checked_sub(now()).is_some_and(|left| left <= DELAY) {}
        Ok(())
    }

    /// The other end of a ping-pong, if this rank is one end.
    fn partner(&self) -> Option<usize> {
        let (rank, last) = (self.world.rank(), self.world.size() - 1);
        (rank == 0 || rank == last).then_some(last - rank)
    }

    fn call(&self, benchmark: &Benchmark, operands: &mut Operands) -> Result<()> {
        let (world, input, output) = (&self.world, operands.input.view(), operands.output.view());
        match benchmark.operation {
            Operation::Allreduce if benchmark.is_in_place => {
                world.allreduce_in_place(output, Reduction::Sum)
            }
            Operation::Allreduce => world.allreduce(input, output, Reduction::Sum),
            Operation::ReduceScatter => world.reduce_scatter(input, output, Reduction::Sum),
            Operation::Allgather => world.allgather(input, output),
            Operation::Alltoall => world.alltoall(input, output),
            Operation::Broadcast => world.broadcast(output, 0),
            Operation::Reduce => world.reduce(input, output, Reduction::Sum, 0),
            Operation::Scatter => world.scatter(input, output, 0),
            Operation::Gather => world.gather(input, output, 0),
            Operation::Barrier => world.barrier(),
            _ => match self.partner() {
                Some(other) if world.rank() == 0 => {
                    world.send(input, other, 0).and_then(|()| world.recv(output, other, 0))
                }
                Some(other) => {
                    world.recv(output, other, 0).and_then(|()| world.send(input, other, 0))
                }
                None => Ok(()),
            },
        }
        .map_err(Error::from)
    }

    fn call_peer(&self, mpi: &Mpi, task: Task, operands: &mut Operands) -> Result<()> {
        let (Operand::Slice(input), Operand::Slice(output)) =
            (&operands.input, &mut operands.output)
        else {
            return Err(Error::Failed("MPI is measured on plain slices".into()));
        };
        let operation = task.benchmark().operation;
        // SAFETY: every rank obeys the same order, on operands that `prepare` sized for it.
        let call = |root, input: &[f32], output: &mut [f32]| unsafe {
            mpi.call_directly(operation, task.count, root, input, output)
        };
        match self.partner() {
            _ if operation != Operation::Send => call(0, input, output),
            Some(other) if task.count == 0 || other == self.world.rank() => {
                return Err(Error::Failed("MPI's ping-pong needs data and two ranks".into()));
            }
            Some(other) if self.world.rank() == 0 => {
                call(other, input, &mut []).and_then(|()| call(other, &[], output))
            }
            Some(other) => call(other, &[], output).and_then(|()| call(other, input, &mut [])),
            None => Ok(()),
        }
        .map_err(Error::from)
    }

    fn verify(&self, task: Task, operands: &mut Operands) -> Result<i64> {
        let world = &self.world;
        let output = View::from(operands.output.view());
        let mut copy = memory::floats(if output.as_host().is_some() { 0 } else { output.len() })?;
        if !copy.is_empty() {
            output.copy_to(&mut copy)?;
        }
        let mut wrong = [task.benchmark().count_wrong(
            output.as_host().unwrap_or(&copy),
            world.rank(),
            world.size(),
            task.count,
            operands.calls,
        ) as i64];
        world.allreduce_in_place(&mut wrong, Reduction::Sum)?;
        Ok(wrong[0])
    }
}
