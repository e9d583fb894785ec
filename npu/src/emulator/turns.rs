//! The cores' part of a round, on the host's threads.
//!
//! Cores use locks, streams and the cascade one after another. In between they compute side by side,
//! in waves of cores that reach no memory in common. So the threads change no result.

use xpu_core::host::Executor;

use super::cores::{CoreState, data_memory};
use super::{Emulator, Step};
use crate::aie2::{CascadeWord, Fault, Memories, Ports, Stop, StreamWord};

/// The bundles of a wave that are worth waking other threads for.
const WORTH_THREADS: u64 = 1024;

/// A core of a wave.
struct Computing<'a> {
    state: &'a mut CoreState,
    memories: Memories<'a>,
    outcome: Result<Stop, Fault>,
}

impl Emulator {
    /// Runs every core until it has to wait or has spent its bundles, and says whether any moved.
    pub(super) fn run_cores(&mut self) -> Step<bool> {
        let mut moved = false;
        self.cores.iter_mut().for_each(|core| core.begin_turn(&self.fabric));
        loop {
            let mut computing = 0_u64;
            for (position, core) in self.cores.iter_mut().enumerate() {
                moved |= core.step(&mut self.memories, &mut self.fabric)?;
                computing |= u64::from(core.allowance > 0) << position;
            }
            if computing == 0 {
                return Ok(moved);
            }
            while computing != 0 {
                computing &= !self.run_wave(computing)?;
            }
        }
    }

    /// Runs some of the cores whose positions are the bits of `candidates`, and says which.
    fn run_wave(&mut self, candidates: u64) -> Step<u64> {
        let count = self.memories.len();
        let mut unclaimed: Vec<_> =
            self.memories.iter_mut().map(|lines| data_memory(lines)).collect();
        let (mut claimed, mut chosen, mut wave) = (0_u64, 0, Vec::new());
        for (position, state) in self.cores.iter_mut().enumerate() {
            let view = state.view(count);
            if candidates >> position & 1 == 1 && view.iter().all(|at| claimed >> at & 1 == 0) {
                let memories = view.map(|at| unclaimed[at].take().inspect(|_| claimed |= 1 << at));
                wave.push(Computing { state, memories, outcome: Ok(Stop::Budget) });
                chosen |= 1 << position;
            }
        }
        if wave.iter().map(|core| core.state.stretch).sum::<u64>() < WORTH_THREADS {
            wave.iter_mut().for_each(Computing::run);
        } else {
            Executor::shared().for_each_of(wave.iter_mut(), Computing::run);
        }
        for Computing { state, outcome, .. } in wave {
            state.settle_up(outcome, &mut self.fabric)?;
        }
        Ok(chosen)
    }
}

impl Computing<'_> {
    fn run(&mut self) {
        let CoreState { core, allowance, stretch, .. } = &mut *self.state;
        let before = core.bundles();
        let outcome = core.run(std::mem::take(&mut self.memories), &mut OutOfReach, *allowance);
        // A wait is for a word of the cascade, which may well be there.
        self.outcome = outcome.map(|stop| if stop == Stop::Done { stop } else { Stop::Budget });
        *stretch = (3 * *stretch + core.bundles() - before) / 4;
    }
}

/// The tile, while its core computes.
struct OutOfReach;

impl Ports for OutOfReach {
    fn is_within_reach(&self) -> bool {
        false
    }

    fn read_cascade(&mut self) -> Option<CascadeWord> {
        None
    }

    fn acquire(&mut self, _: u32, _: i32) -> Result<bool, String> {
        unreachable!()
    }

    fn release(&mut self, _: u32, _: i32) -> Result<(), String> {
        unreachable!()
    }

    fn read_stream(&mut self) -> Option<StreamWord> {
        unreachable!()
    }

    fn write_stream(&mut self, _: StreamWord) -> bool {
        unreachable!()
    }

    fn write_cascade(&mut self, _: &CascadeWord) -> bool {
        unreachable!()
    }

    fn read_register(&mut self, _: u32) -> Result<u32, String> {
        unreachable!()
    }

    fn write_register(&mut self, _: u32, _: u32) -> Result<(), String> {
        unreachable!()
    }
}
