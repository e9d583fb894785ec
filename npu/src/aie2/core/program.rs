//! A core's code, and the passages that have been translated from it.

use std::collections::HashMap;

use super::lower;
use super::passage::{Passage, translate};
use super::stages::{Stage, Stages};
use crate::Generation;
use crate::aie2::isa::{Bundle, DELAY_SLOTS, bundle_bytes};

/// The most bundles in a passage.
const LONGEST_PASSAGE: usize = 255;

/// The ops and stages that are kept. Past that, the translation starts afresh.
const MOST_KEPT: usize = 1 << 18;

pub(super) struct Program {
    pub generation: Generation,
    pub bytes: Vec<u8>,
    /// The first is empty, and leads to address 0.
    pub passages: Vec<Passage>,
    /// The approximate mnemonics that have been decoded.
    pub approximate: Vec<&'static str>,
    lowered: HashMap<u32, Stages>,
    /// Passages by their address, the end of the loop, and what is in flight.
    known: HashMap<([u32; 2], Vec<Stage>), usize>,
    kept: usize,
}

impl Program {
    pub fn new(generation: Generation, bytes: Vec<u8>) -> Self {
        Self {
            generation,
            bytes,
            passages: vec![Passage { bundles: vec![(0, 0)], ..Passage::default() }],
            approximate: Vec::new(),
            lowered: HashMap::new(),
            known: HashMap::new(),
            kept: 0,
        }
    }

    /// The passage that follows `current` at an address, with the end of the loop as given.
    #[inline(always)]
    pub fn successor(&mut self, current: usize, start: [u32; 2]) -> Result<usize, String> {
        match self.passages[current].successors.iter().find(|(known, _)| *known == start) {
            Some(&(_, successor)) => Ok(successor),
            None => self.add_successor(current, start),
        }
    }

    #[cold]
    fn add_successor(&mut self, mut current: usize, start: [u32; 2]) -> Result<usize, String> {
        let key = (start, self.passages[current].in_flight.clone());
        let successor = match self.known.get(&key) {
            Some(&successor) => successor,
            None => {
                let passage = self.translate(start, &key.1)?;
                self.kept += passage.ops.len() + passage.bundles.len() + 2 * key.1.len();
                if self.kept > MOST_KEPT {
                    self.passages = vec![Passage::default()];
                    self.known.clear();
                    self.kept = 0;
                    current = 0;
                }
                self.known.insert(key, self.passages.len());
                self.passages.push(passage);
                self.passages.len() - 1
            }
        };
        self.passages[current].successors.push((start, successor));
        Ok(successor)
    }

    fn translate(&mut self, start: [u32; 2], in_flight: &[Stage]) -> Result<Passage, String> {
        let [mut address, loop_end] = start;
        let straight = |stages: &[Stage]| {
            let redirected = stages.iter().filter_map(|stage| stage.redirects()).min();
            redirected.map_or(LONGEST_PASSAGE, |cycle| usize::from(cycle) + 1)
        };
        let mut length = straight(in_flight);
        let mut addresses = Vec::new();
        while addresses.len() < length {
            let bundle = match self.lower(address) {
                Ok(bundle) => bundle,
                Err(reason) if addresses.is_empty() => return Err(reason),
                Err(_) => break,
            };
            let is_last = bundle.is_done || address == loop_end;
            length =
                length.min(addresses.len() + if is_last { 1 } else { straight(&bundle.stages) });
            addresses.push(address);
            address = self.after(address);
        }
        let bundles: Vec<_> = addresses.iter().map(|at| (*at, &self.lowered[at])).collect();
        translate(in_flight, &bundles, loop_end, address)
    }

    fn after(&self, address: u32) -> u32 {
        let first = self.bytes.get(address as usize);
        address + first.map_or(0, |&first| bundle_bytes(self.generation, first)) as u32
    }

    fn lower(&mut self, address: u32) -> Result<&Stages, String> {
        if !self.lowered.contains_key(&address) {
            let size = self.bytes.len();
            if address as usize >= size || address % 2 == 1 {
                return Err(format!("the core left its program, which has {size:#x} bytes"));
            }
            let mut bundle = Bundle::decode(self.generation, &self.bytes[address as usize..])
                .ok_or_else(|| format!("this is no {} instruction", self.generation.core_name()))?;
            let link = (0..=DELAY_SLOTS).fold(address, |at, _| self.after(at));
            let stages = lower::lower(&mut bundle.instructions, link, &mut self.approximate)?;
            self.lowered.insert(address, stages);
        }
        Ok(&self.lowered[&address])
    }
}
