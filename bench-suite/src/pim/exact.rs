//! Bit-exact runs with their whole report, each on a new emulator.

use xpu::f16;
use xpu::pim::{Config, Elementwise, Matrix, Operation, Pim};

use super::lengths;
use crate::{Record, Result, Workload, verify};

pub(super) struct Exact {
    operation: Operation,
    first: Vec<f16>,
    second: Vec<f16>,
    result: Vec<f16>,
    cycles: u64,
}

impl Exact {
    pub(super) fn new(operation: Operation) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let [first, second, result] = lengths(operation)
            .map(|length| (0..length).map(|_| f16::from_f32(random.f32() - 0.5)).collect());
        Self { operation, first, second, result, cycles: 0 }
    }

    fn expected(&self, index: usize) -> f16 {
        let Self { first, second, .. } = self;
        match self.operation {
            Operation::Elementwise { kind: Elementwise::Add, .. } => first[index] + second[index],
            Operation::Elementwise { kind: Elementwise::Mul, .. } => first[index] * second[index],
            Operation::Elementwise { .. } => first[index].max(f16::ZERO),
            _ => {
                let (row, mut lanes) = (&first[index * second.len()..], [f16::ZERO; 16]);
                for parity in 0..2 {
                    for input in (0..second.len()).filter(|input| input / 128 % 2 == parity) {
                        lanes[input % 16] += row[input] * second[input];
                    }
                }
                lanes.into_iter().fold(f16::ZERO, |sum, lane| sum + lane)
            }
        }
    }
}

impl Workload for Exact {
    fn reset(&mut self) -> Result<()> {
        self.result.fill(f16::NAN);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let pim = Pim::emulated(Config::default())?;
        let (first, second, result) = (&self.first, &self.second, &mut self.result);
        let report = match self.operation {
            Operation::Elementwise { kind: Elementwise::Add, .. } => pim.add(first, second, result),
            Operation::Elementwise { kind: Elementwise::Mul, .. } => pim.mul(first, second, result),
            Operation::Elementwise { .. } => pim.relu(first, result),
            _ => pim.gemv(Matrix::output_major(first, result.len(), second.len()), second, result),
        };
        self.cycles = report?.pim_cycles;
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        let expected: Vec<_> = (0..self.result.len()).map(|index| self.expected(index)).collect();
        verify::equal("result", &self.result, &expected)
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        record.metric("cycles", self.cycles);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_bit_fails_verification() {
        let mut work = Exact::new(Operation::gemv(20, 300, 1));
        work.run().and_then(|()| work.verify()).unwrap();
        work.result[7] = f16::from_bits(work.result[7].to_bits() ^ 1);
        assert!(work.verify().is_err());
    }
}
