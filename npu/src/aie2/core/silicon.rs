//! Small programs for most encodings, against what a Phoenix NPU made of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fastrand::Rng;
use serde_json::Value;

use super::registers::Registers;
use super::tests::Open;
use super::*;
use crate::aie2::isa::{row, scalar};
use crate::aie2::{DATA_MEMORY_BYTES, assemble};

const INPUT: usize = 0x2000;
const OUTPUT: usize = 0x6000;

/// A core that runs one case after another, as the NPU did. What that held beforehand is not known,
/// so here it is noise.
struct Replay {
    registers: Registers,
    memory: Box<[u8; DATA_MEMORY_BYTES]>,
    noise: Rng,
}

impl Replay {
    fn new(seed: u64) -> Self {
        let memory = Box::new([0; DATA_MEMORY_BYTES]);
        let mut replay = Self { registers: Registers::new(2), memory, noise: Rng::with_seed(seed) };
        replay.disturb((0..60).chain(row::MASKS..row::MASKS + 4));
        replay
    }

    fn disturb(&mut self, rows: impl Iterator<Item = u8>) {
        for first in rows {
            let row: [u8; ROW] = std::array::from_fn(|_| self.noise.u8(..));
            self.registers.write(op::Rows::new(first, 1), &row);
        }
    }

    fn start_batch(&mut self, input_bytes: usize, fill: Option<u32>) {
        self.noise.fill(&mut self.memory[..]);
        let mut state = 42_u32;
        for byte in &mut self.memory[INPUT..][..input_bytes] {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            *byte = (state >> 16) as u8;
        }
        // A reset clears the control registers, and leaves the vectors.
        self.registers.scalars = Registers::new(2).scalars;
        // The program that calls a batch uses these.
        for register in (0..32).map(scalar::r) {
            self.registers.scalars[usize::from(register)] = fill.unwrap_or(self.noise.u32(..));
        }
        // The captures' buffers lay elsewhere, so no result may depend on these addresses.
        for register in (0..8).map(scalar::p) {
            self.registers.scalars[usize::from(register)] = self.noise.u32(..1 << 20);
        }
    }

    /// Runs a case with its buffers in the neighbour at `base`.
    fn run(&mut self, source: &str, base: usize) -> Result<(), String> {
        let program =
            assemble(&format!(".verbatim\n{source}\ndone")).map_err(|it| it.to_string())?;
        let scalars = &mut self.registers.scalars;
        scalars[usize::from(scalar::p(0))] = (base << 16 | INPUT) as u32;
        scalars[usize::from(scalar::p(1))] = (base << 16 | OUTPUT) as u32;
        let mut core = Core::new(&program, 0, 2);
        std::mem::swap(&mut core.machine.registers, &mut self.registers);
        let mut memories = [None, None, None, None];
        memories[base - 4] = Some(&mut *self.memory);
        let result = core.run(memories, &mut Open::default(), 10_000);
        std::mem::swap(&mut core.machine.registers, &mut self.registers);
        if result.is_err() {
            self.disturb(0..60);
        }
        result.map(drop).map_err(|fault| fault.reason)
    }
}

#[test]
fn instructions_match_silicon() {
    let Some(folder) = std::env::var_os("XPU_NPU_DATA") else {
        return xpu_core::testing::skip("npu-data", "XPU_NPU_DATA names no folder of captures");
    };
    let folder = Path::new(&folder).join("silicon-isa");
    let read = |name: &str| std::fs::read(folder.join(name));
    let manifest: Value = serde_json::from_slice(&read("manifest.json").unwrap()).unwrap();
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    let mut replays = [1, 2, 3].map(Replay::new);
    let mut outcomes: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for batch in manifest["batches"].as_array().unwrap() {
        if batch["source_type"] != "assembly" {
            continue;
        }
        let captured = read(&format!("batch_{}_hw.bin", batch["batch_index"])).ok();
        let source = String::from_utf8(read(batch["filename"].as_str().unwrap()).unwrap()).unwrap();
        let sources = source.split("ret lr").next().unwrap().split("// ---- test").skip(1);
        for (replay, fill) in replays.iter_mut().zip([Some(0), Some(!0), None]) {
            replay.start_batch(number(&batch["in_size"]), fill);
        }
        for (case, source) in batch["tests"].as_array().unwrap().iter().zip(sources) {
            let source = format!("//{source}");
            let mut bases = [7, 6, 5].into_iter();
            let results = replays.each_mut().map(|it| it.run(&source, bases.next().unwrap()));
            let name = case["instruction"].as_str().unwrap();
            let start = number(&case["out_offset"]);
            let left_out = matches!(
                (name, number(&batch["batch_index"]), start),
                // The clock; a lane that the calling program left in r29; the payload of a NaN.
                ("MOV_CNTR", ..) | ("VINSERT_8", 39, _) | ("VADD_F", 81, 64)
            );
            let Some(captured) = captured.as_ref().filter(|_| !left_out) else { continue };
            // Only bytes that the noise has no part in can be compared.
            let certain: Vec<_> = (start..start + number(&case["out_size"]))
                .filter(|&at| at < captured.len() / 4 * 4)
                .map(|at| (replays.each_ref().map(|it| it.memory[OUTPUT + at]), captured[at]))
                .filter(|([a, b, c], _)| a == b && b == c)
                .map(|([ours, ..], theirs)| (ours, theirs))
                .collect();
            let outcome = match results.into_iter().find_map(Result::err) {
                Some(reason) => {
                    format!("stops: {}", reason.split(char::is_numeric).next().unwrap())
                }
                None if certain.len() < 2.min(number(&case["out_size"])) => {
                    "depends on noise".to_owned()
                }
                None if certain.iter().all(|(ours, theirs)| ours == theirs) => "same".to_owned(),
                None => panic!("{source}\nours and the NPU's: {certain:02x?}"),
            };
            outcomes.entry(outcome).or_default().push(name.to_owned());
        }
    }
    for (outcome, names) in &outcomes {
        println!(
            "{} cases of {} encodings: {outcome}",
            names.len(),
            BTreeSet::from_iter(names).len()
        );
    }
    assert!(outcomes["same"].len() > 3500);
}
