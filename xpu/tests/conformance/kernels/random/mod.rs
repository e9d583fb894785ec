//! Random kernels, made in the IR, mean the same before and after the passes and on every device.

mod generate;
mod interpret;

use std::fmt::Write;

use xpu::kernel::ir::{Kernel, passes};
use xpu::{Arg, Backend, DType, Error};

use self::generate::{OUTPUTS, TABLE, generate};
use super::{awkward_bits, rustc};
use crate::support::{is_emulator, on_each_device};

const ITEMS: usize = 24;

/// `None` if an item used a bad index.
type Outcome = Option<Vec<[u64; OUTPUTS]>>;

fn inputs(seed: u64) -> (Vec<u64>, Vec<[u64; OUTPUTS]>) {
    let values = awkward_bits::<u64>(seed, ITEMS * OUTPUTS);
    (awkward_bits(!seed, TABLE), xpu::bytemuck::cast_slice(&values).to_vec())
}

fn reference(kernel: &Kernel, seed: u64) -> Outcome {
    let (table, values) = inputs(seed);
    (0..).zip(values).map(|(item, own)| interpret::item(kernel, item, &table, own)).collect()
}

fn optimized(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    passes::optimize(&mut kernel);
    kernel
}

#[test]
fn passes_keep_the_meaning() {
    let (mut faults, mut proofs) = (0, 0);
    for seed in 0..600 {
        let kernel = generate(seed, DType::U64);
        let (expected, simpler) = (reference(&kernel, seed), optimized(&kernel));
        assert_eq!(reference(&simpler, seed), expected, "seed {seed}:\n{kernel}\n{simpler}");
        faults += usize::from(expected.is_none());
        proofs += simpler.to_string().matches("proved").count();
    }
    assert!((30..300).contains(&faults) && proofs > 600, "{faults} faults, {proofs} proofs");
}

#[test]
fn devices_that_compile_c_match_the_reference() {
    on_each_device(|device| {
        let count = match device.info().backend {
            Backend::Cpu => 0,
            _ if is_emulator(device) => 6,
            _ => std::env::var("XPU_RANDOM_KERNELS").map_or(12, |it| it.parse().unwrap()),
        };
        let queue = device.new_queue()?;
        for seed in 0..count {
            let (kernel, (table, values)) = (generate(seed, DType::U64), inputs(seed));
            let (table, mut values) = (device.upload(&table)?, device.upload(&values)?);
            // The printer must cope with what the passes would have removed.
            let printed = if seed % 3 == 0 { kernel.clone() } else { optimized(&kernel) };
            let args = [Arg::read(&table), Arg::write(&mut values)];
            // SAFETY: these are its parameters, and it checks each index that is not proved.
            let launched = unsafe { xpu::kernel::launch_ir(&queue, &printed, ITEMS, &args) };
            let outcome = match launched.and_then(|()| values.to_vec()) {
                Err(Error::Unsupported { .. }) if !super::has_f64(device) => continue,
                Err(Error::KernelFault { .. }) => None,
                outcome => Some(outcome?),
            };
            assert_eq!(outcome, reference(&kernel, seed), "seed {seed}:\n{printed}");
        }
        Ok(())
    });
}

#[test]
fn npus_match_the_reference() {
    super::on_npus(|device| {
        for seed in 0..std::env::var("XPU_RANDOM_KERNELS").map_or(24, |it| it.parse().unwrap()) {
            let (kernel, (table, values)) = (generate(seed, DType::U32), inputs(seed));
            let table = device.upload(&Vec::from_iter(table.into_iter().map(|it| it as u32)))?;
            let mut values = device
                .upload(&Vec::from_iter(values.into_iter().map(|it| it.map(|it| it as u32))))?;
            let compiled = if seed % 3 == 0 { kernel.clone() } else { optimized(&kernel) };
            let args = [Arg::read(&table), Arg::write(&mut values)];
            // SAFETY: these are its parameters, and it checks each index that is not proved.
            let outcome =
                match unsafe { xpu::kernel::launch_ir(&device.queue(), &compiled, ITEMS, &args) } {
                    Err(Error::KernelFault { .. }) => None,
                    launched => Some(
                        launched
                            .and_then(|()| values.to_vec())?
                            .into_iter()
                            .map(|it| it.map(u64::from))
                            .collect(),
                    ),
                };
            assert_eq!(outcome, reference(&kernel, seed), "seed {seed}:\n{compiled}");
        }
        Ok(())
    });
}

/// The IR prints as Rust, which `#[kernel]` and rustc make into bodies for the CPU.
#[test]
fn the_cpu_matches_the_reference() {
    let (mut program, mut calls, mut expected) = (String::new(), String::new(), String::new());
    for seed in 1000..1008 {
        let (kernel, (table, values)) = (generate(seed, DType::U64), inputs(seed));
        let run = format!(
            "pub fn run(cpu: &Device) {{
                let mut values = vec!{values:?};
                match random::launch(&cpu.queue(), {ITEMS}, &vec!{table:?}, &mut values) {{
                    Err(xpu::Error::KernelFault {{ .. }}) => println!(\"None\"),
                    outcome => println!(\"{{:?}}\", Some(outcome.map(|()| values).unwrap())),
                }}
            }}"
        );
        writeln!(program, "mod seed_{seed} {{ use xpu::prelude::*;\n{kernel}\n{run} }}").unwrap();
        writeln!(calls, "seed_{seed}::run(&cpu);").unwrap();
        writeln!(expected, "{:?}", reference(&kernel, seed)).unwrap();
    }
    write!(program, "fn main() {{ let cpu = xpu::open(\"cpu\").unwrap();\n{calls} }}").unwrap();
    if let Some(printed) = rustc::run("random_kernels", &program) {
        assert_eq!(printed, expected);
    }
}
