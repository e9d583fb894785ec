//! Other orders in which the hardware may run cores and DMAs, which bring races to light.
//!
//! The actors have ranks, and the first that can move does so for a moment. So any of them may get
//! far ahead of the rest, until the ranks are drawn again.

use fastrand::Rng;

use super::dma::Pace;
use super::{Emulator, Step};
use crate::aie2::{Stop, Wait};

/// The moves in a round, between which nothing is checked.
const MOVES_PER_ROUND: usize = 1024;
/// The words that a channel moves at a time.
const FEW_WORDS: usize = 32;

/// A random order.
pub struct Order {
    random: Rng,
    /// The positions of the started channels and, after those, of the cores.
    ranks: Vec<usize>,
    /// The mean number of moves between two draws.
    steadiness: u32,
}

impl Emulator {
    /// Has later runs take a random one of the orders that the hardware allows, and the same one
    /// for the same seed. A design without races gives the same results in all of them.
    pub fn shuffle(&mut self, seed: u64) {
        let mut random = Rng::with_seed(seed);
        let steadiness = 1 << random.u32(2..12);
        self.order = Some(Order { random, ranks: Vec::new(), steadiness });
    }

    /// Lets the array get ahead of the instruction stream, now and then.
    pub(super) fn delay_the_host(&mut self, host: &mut [&mut [u8]]) -> Step<()> {
        let moves = self.order.as_mut().map_or(0, |order| (1 << order.random.u32(..12)) / 8);
        self.shuffled_moves(moves, host).map(drop)
    }

    pub(super) fn shuffled_round(&mut self, host: &mut [&mut [u8]]) -> Step<bool> {
        self.shuffled_moves(MOVES_PER_ROUND, host)
    }

    /// Says whether anything moved.
    fn shuffled_moves(&mut self, most: usize, host: &mut [&mut [u8]]) -> Step<bool> {
        let Some(mut order) = self.order.take() else { return Ok(false) };
        let mut moves = 0;
        let outcome = loop {
            if moves == most {
                break Ok(moves > 0);
            }
            let actors = self.fabric.started_channels.len() + self.cores.len();
            if order.ranks.len() != actors || order.random.u32(..order.steadiness) == 0 {
                order.ranks = (0..actors).collect();
                order.random.shuffle(&mut order.ranks);
            }
            let mut turns = order.ranks.iter().map(|&actor| self.give_a_moment(actor, host));
            match turns.find(|moved| *moved != Ok(false)) {
                Some(Ok(_)) => moves += 1,
                Some(Err(stop)) => break Err(stop),
                None => break Ok(moves > 0),
            }
        };
        self.order = Some(order);
        outcome
    }

    fn give_a_moment(&mut self, actor: usize, host: &mut [&mut [u8]]) -> Step<bool> {
        let Some(core) = actor.checked_sub(self.fabric.started_channels.len()) else {
            let (channel, pace) =
                (self.fabric.started_channels[actor], Pace { moves: 1, words: FEW_WORDS });
            return self.fabric.step(channel, pace, &mut self.memories, host);
        };
        let is_patient = self.cores[core].stop == Stop::Waiting(Wait::Bus);
        let dmas_moved = is_patient && self.run_dmas(host)?;
        self.cores[core].begin_turn(&self.fabric);
        Ok(self.cores[core].step(&mut self.memories, &mut self.fabric)? || dmas_moved)
    }
}
