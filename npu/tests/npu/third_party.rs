//! Other people's compiled designs, unmodified, on fresh random inputs.

use half::bf16;
use xpu_npu::emulator::{Cause, Emulator, Settings};
use xpu_npu::harness::{Test, Tolerance, Verdict};
use xpu_npu::inspect::Inspection;
use xpu_npu::trace::{Module, Record, Trace};
use xpu_npu::{Error, Tile};

use crate::support::{compiled, data, fresh, passes, run, says};

#[test]
fn a_copies_through_a_memory_tile() {
    let Some(binary) = compiled("A") else { return };
    let values = fresh(27_648, |random| random.u32(..));
    let test = Test::new().input(&[0u32]).input(&[0u32; 9216]).input(&values).input(&[0u32; 2]);
    let outcome = run(&test.expect(&values, Tolerance::EXACT), &binary).unwrap();
    assert!(outcome.passed(), "{:?}", outcome.verdict);
    // Its second buffer goes to a tile that runs no code.
    let warnings = outcome.warnings;
    assert!(
        warnings.len() == 1 && warnings[0].contains("more than the design takes"),
        "{warnings:?}"
    );
}

#[test]
fn a_overruns_the_output_that_its_source_declares() {
    let Some(binary) = compiled("A") else { return };
    let mut buffers = [1, 9216, 27_648, 2, 9216].map(|words| vec![0u8; 4 * words]);
    let test = buffers.iter().fold(Test::new(), |test, buffer| test.input(buffer));
    says(run(&test, &binary), "buffer 4 has 36864 bytes, but the instruction stream writes 110592");

    let mut emulator = Emulator::new(&binary.image, "", Settings::default()).unwrap();
    let result = emulator.run(&binary.instructions, &mut buffers.each_mut().map(Vec::as_mut_slice));
    assert!(matches!(&result, Err(Error::Stopped(stop)) if stop.cause == Cause::HostAccess));
    says(result, "shim (1,0) S2MM 0: descriptor 0 writes byte 36864 of host buffer 4");
}

#[test]
fn b_adds_one() {
    let Some(binary) = compiled("B") else { return };
    let values = fresh(1024, |random| random.u32(..));
    let sums: Vec<_> = values.iter().map(|value| value.wrapping_add(1)).collect();
    passes(&Test::new().input(&values).expect(&sums, Tolerance::EXACT), &binary, 2);
}

#[test]
fn c_sums() {
    let Some(binary) = compiled("C") else { return };
    let values = fresh(1024, |random| random.i32(-1_000_000..1_000_000));
    let sum: i32 = values.iter().sum();
    passes(&Test::new().input(&values).expect(&[sum], Tolerance::EXACT), &binary, 2);
}

#[test]
fn d_scales() {
    let Some(binary) = compiled("D") else { return };
    let values = fresh(4096, |random| random.i16(-300..300));
    let factor = fresh(1, |random| random.i32(2..100));
    let products: Vec<_> = values.iter().map(|&value| value * factor[0] as i16).collect();
    let test = Test::new().input(&values).input(&factor).expect(&products, Tolerance::EXACT);
    passes(&test, &binary, 2);
}

/// Every bf16 in a fresh order, and a check of exp for those below 88 in magnitude.
pub fn exponentials() -> Test {
    let mut inputs: Vec<_> = (0..=u16::MAX).map(bf16::from_bits).collect();
    fastrand::shuffle(&mut inputs);
    Test::new().input(&inputs).output::<bf16>(inputs.len()).check(move |buffers| {
        let mut verdict = Verdict::default();
        for (x, y) in
            inputs.iter().zip(buffers.get::<bf16>(1)).filter(|it| it.0.to_f32().abs() < 88.0)
        {
            let exact = bf16::from_f32(x.to_f32().exp());
            verdict.record(Tolerance::relative(0.0078125).accepts(y, exact), || {
                format!("exp({x}) = {y}")
            });
        }
        verdict
    })
}

#[test]
fn e_takes_exponentials() {
    let Some(binary) = compiled("E") else { return };
    assert_eq!(passes(&exponentials(), &binary, 2).verdict.checked, 2 * 34_144);
}

/// Sums of up to three of these are exact in bf16.
fn small_whole_numbers() -> Vec<bf16> {
    fresh(4096, |random| bf16::from_f32(random.i8(-80..80).into()))
}

#[test]
fn f_and_g_add() {
    let (Some(single), Some(fused)) = (compiled("F"), compiled("G")) else { return };
    let [a, b, c] = [(); 3].map(|()| small_whole_numbers());
    let add = |x: &[bf16], y: &[bf16]| x.iter().zip(y).map(|(x, y)| x + y).collect::<Vec<_>>();
    let two = || Test::new().input(&a).input(&b);
    passes(&two().expect(&add(&a, &b), Tolerance::EXACT), &single, 2);
    passes(&two().input(&c).expect(&add(&add(&a, &b), &c), Tolerance::EXACT), &fused, 2);
}

fn multiplies(name: &str, side: usize, columns: usize, iterations: u32) {
    let Some(binary) = compiled(name) else { return };
    let [a, b] = [side, columns].map(|count| fresh(side * count, |random| random.i16(-1000..1000)));
    let mut c = vec![0; side * columns];
    for (a_row, c_row) in a.chunks(side).zip(c.chunks_mut(columns)) {
        for (&a, b_row) in a_row.iter().zip(b.chunks(columns)) {
            c_row.iter_mut().zip(b_row).for_each(|(c, &b)| *c += i32::from(a) * i32::from(b));
        }
    }
    let outcome =
        passes(&Test::new().input(&a).input(&b).expect(&c, Tolerance::EXACT), &binary, iterations);
    println!("{:?} s\n{}", outcome.seconds, outcome.statistics.unwrap());
}

#[test]
fn h_multiplies_a_matrix_and_a_vector() {
    multiplies("H", 288, 1, 2);
}

#[test]
fn i_multiplies_matrices_on_one_core() {
    multiplies("I", 256, 256, 2);
}

#[test]
fn j_multiplies_matrices_on_sixteen_cores() {
    multiplies("J", 512, 512, 2);
}

#[test]
fn inspection_finds_the_buffer_sizes_and_cores() {
    let designs: [(_, &[u64], _); 5] = [
        ("E", &[131_072, 131_072], 4),
        ("H", &[288 * 288 * 2, 288 * 2, 288 * 4], 1),
        ("J", &[512 * 512 * 2, 512 * 512 * 2, 512 * 512 * 4], 16),
        ("npu2-gqt", &[512, 16_384], 1),
        ("npu2-flash", &[], 12),
    ];
    for (name, sizes, cores) in designs {
        let Some(binary) = compiled(name) else { return };
        let found =
            Inspection::new(Some(&binary.image), "MLIR", Some(&binary.instructions)).unwrap();
        assert!(
            found.buffers.iter().map(|it| it.bytes()).collect::<Vec<_>>().starts_with(sizes),
            "{found}"
        );
        assert_eq!(found.tiles.iter().filter(|tile| tile.program_bytes > 0).count(), cores);
        assert!(!found.to_string().contains("nowhere"), "{found}");
    }
}

#[test]
fn a_trace_from_silicon_decodes_as_mlir_aie_decodes_it() {
    let Some(name) = data("trace/mode0_add_one_objfifo_r0") else { return };
    let recordings = Trace::read(name.with_extension("bin")).unwrap().recordings();
    let expected = std::fs::read(name.with_extension("expected.json")).unwrap();
    let expected: serde_json::Value = serde_json::from_slice(&expected).unwrap();
    let units: Vec<_> = recordings.iter().map(|it| (it.tile, it.module)).collect();
    assert_eq!(units, [(Tile::memory(1), Module::MemoryTile), (Tile::core(1, 0), Module::Core)]);
    for recording in recordings {
        let place = format!("{},{}", recording.tile.row, recording.tile.column);
        let records = expected["trace_types"][recording.module as usize][place].as_array().unwrap();
        let records = records.iter().map(|record| {
            let number = |key: &str| record[key].as_u64();
            let raised = |&slot: &u64| {
                number("event") == Some(slot) || number(&format!("event{slot}")).is_some()
            };
            let slots = (0..8).filter(raised).map(|slot| 1 << slot).sum();
            match (number("timer_value"), number("repeats"), number("cycles")) {
                (Some(timer), ..) => Record::Start(timer),
                (_, Some(times), _) => Record::Repeat(times as u32),
                (.., Some(cycles)) => Record::Events { slots, cycles: cycles as u32 },
                _ => Record::Sync,
            }
        });
        assert_eq!(recording.records, records.collect::<Vec<_>>());
    }
}
