//! A job on the interpreter: operands placed in the banks, real streams, results fetched.

use xpu_core::f16;

use crate::address::{AddressMap, Burst, LANES, burst_of};
use crate::driver::Job;
use crate::interpreter::{Access, Machine};
use crate::kernel::{FeatureLayout, GemvLayout, LinearLayout, Payload, Streams};
use crate::operation::{FeatureShape, WeightShape};
use crate::timing::Cost;
use crate::trace::MOST_ACCESSES;
use crate::{Config, Error, Result};

/// Every channel's requests with the bytes that they carry.
pub(crate) fn accesses(config: &Config, job: &Job<'_>) -> Result<Vec<Vec<Access>>> {
    let streams = Streams::of(config, job)?;
    let mut needed = 0;
    streams.emit(0, &mut |_, _| needed += u64::from(config.channels));
    let limit = if streams.keeps_all_results() { MOST_ACCESSES } else { needed - 1 };
    if needed > limit {
        let what = format!("tracing or interpreting {}", job.operation());
        return Err(Error::TooLarge { what, needed, unit: "requests", limit });
    }
    let of_channel = |channel| {
        let mut stream = Vec::new();
        streams.emit(channel, &mut |request, payload| {
            stream.push((request, bytes(job, payload)));
        });
        stream
    };
    Ok((0..config.channels as usize).map(of_channel).collect())
}

fn bytes(job: &Job<'_>, payload: Payload) -> Burst {
    let mut burst = Burst::default();
    match (payload, *job) {
        (Payload::Start { clears_sums }, _) => (burst[0], burst[21]) = (1, clears_sums.into()),
        (Payload::Program(words), _) => {
            let bytes = words.iter().flat_map(|word| word.to_le_bytes());
            burst.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
        }
        (Payload::Scalars { .. }, Job::Elementwise { second, .. }) => {
            burst = burst_of(&[second[0]; LANES]);
        }
        (Payload::Scalars { feature }, Job::BatchNorm { scalars, .. }) => {
            let mut lanes = [f16::ZERO; LANES];
            [lanes[0], lanes[8], lanes[1], lanes[9]] = scalars[feature];
            burst = burst_of(&lanes);
        }
        (Payload::Scalars { feature: pass }, Job::Kernel { kernel, .. }) => {
            burst = burst_of(&kernel.passes[pass].scalars());
        }
        (Payload::Input { matrix, item, burst: index }, Job::Gemv { shape, batch, input, .. }) => {
            let vector = &input[(matrix * batch + item) * shape.inputs..][..shape.inputs];
            burst = burst_of(vector.get(index * LANES..).unwrap_or_default());
        }
        _ => {}
    }
    burst
}

pub(super) fn run(config: &Config, job: &Job<'_>, result: &mut [f16]) -> Result<Cost> {
    let (streams, mut machine) = (accesses(config, job)?, Machine::new(config)?);
    let cost;
    match *job {
        Job::Elementwise { kind, first, second } => {
            let layout = LinearLayout::new(config, kind.vectors(), first.len());
            let (map, address) = (AddressMap::Vega20, |row| row as u64 * config.row_bytes());
            for (operand, vector) in [first, second].iter().enumerate().take(kind.vectors()) {
                machine.write(map, address(layout.operand_row(operand)), vector)?;
            }
            cost = machine.run(&streams)?.cost;
            result.copy_from_slice(&machine.read(
                map,
                address(layout.result_row()),
                first.len(),
            )?);
        }
        Job::Kernel { kernel, inputs } => {
            let layout = LinearLayout::new(config, kernel.vectors - 1, kernel.elements);
            let address = |vector| layout.packed_row(vector) as u64 * config.row_bytes();
            for (vector, input) in inputs.iter().enumerate() {
                machine.write(AddressMap::Vega20, address(vector), input)?;
            }
            cost = machine.run(&streams)?.cost;
            for (vector, output) in (inputs.len()..).zip(result.chunks_mut(kernel.elements)) {
                let values = machine.read(AddressMap::Vega20, address(vector), output.len())?;
                output.copy_from_slice(&values);
            }
        }
        Job::BatchNorm { shape, input, .. } => {
            let layout = FeatureLayout::new(config, shape);
            for (feature, burst, positions) in feature_bursts(shape) {
                let values: Vec<_> = positions.map(|position| input[position]).collect();
                machine.store(layout.burst(0, feature, burst), &values);
            }
            cost = machine.run(&streams)?.cost;
            for (feature, burst, positions) in feature_bursts(shape) {
                let values =
                    machine.load(layout.burst(layout.vectors.result_row(), feature, burst));
                positions.zip(values).for_each(|(position, value)| result[position] = value);
            }
        }
        Job::Gemv { shape, batch, weights, .. } => {
            let (layout, WeightShape { outputs, inputs, .. }) =
                (GemvLayout::new(config, shape), shape);
            for (row, values) in weights.values()?.chunks(inputs).enumerate() {
                for (burst, values) in values.chunks(LANES).enumerate() {
                    machine.store(layout.weights(row / outputs, row % outputs, burst), values);
                }
            }
            cost = machine.run(&streams)?.cost;
            for (index, total) in result.iter_mut().enumerate() {
                let (row, output) = (index / outputs, index % outputs);
                let sums = machine.load(layout.sums(row / batch, row % batch, output));
                *total = sums.into_iter().fold(f16::ZERO, |total, sum| total + sum);
            }
        }
    }
    Ok(cost)
}

/// Each burst of each feature, with the positions in the tensor of the values that it holds.
fn feature_bursts(
    FeatureShape { batch, features, spatial }: FeatureShape,
) -> impl Iterator<Item = (usize, usize, impl Iterator<Item = usize>)> {
    let length = batch * spatial;
    (0..features).flat_map(move |feature| {
        (0..length.div_ceil(LANES)).map(move |burst| {
            let position = move |n| (n / spatial * features + feature) * spatial + n % spatial;
            (feature, burst, (burst * LANES..length.min((burst + 1) * LANES)).map(position))
        })
    })
}
