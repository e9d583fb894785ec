use xpu_core::f16;
use xpu_pim::profile::Profile;
use xpu_pim::{Config, Emulator, Gemm, Matrix, Order, Pim};

use crate::shapes::cpu;
use crate::{assert_refused, bits, halves, pim};

#[test]
fn mismatched_lengths_are_named_and_leave_the_output_alone() {
    let (pim, values, mut output) = (pim(), [f16::ONE; 6], [f16::PI; 3]);
    let matrix = Matrix::output_major(&values, 3, 2);
    assert_refused(
        pim.add(&values[..3], &values[..1], &mut output),
        "the second operand has 1 elements where 3",
    );
    assert_refused(pim.relu(&values, &mut output), "the output has 3 elements where 6");
    assert_refused(pim.gemv(matrix, &values[..3], &mut output), "the input has 3 elements");
    assert_refused(
        pim.gemv(matrix, &values[..4], &mut output),
        "the output has 3 elements where 6",
    );
    assert_refused(
        pim.gemm(Gemm::new(matrix, &values[..2]).bias(&values), &mut output),
        "the bias has 6",
    );
    assert_refused(
        pim.convert_weights(Matrix::input_major(&values, 2, 2)),
        "the weight matrix has 6",
    );
    let foreign = crate::pim().convert_weights(matrix).unwrap();
    assert_refused(pim.gemv(&foreign, &values[..2], &mut output), "another PIM device");
    assert_refused(Pim::new(&cpu()), "pim-emu");
    assert_eq!(output, [f16::PI; 3]);
}

#[test]
fn empty_operands_cost_nothing() {
    let (pim, mut output) = (pim(), [f16::PI; 2]);
    assert_eq!(pim.add(&[], &[], &mut []).unwrap().total_cycles, 0);
    let weights = pim.convert_weights(Matrix::output_major(&[], 2, 0)).unwrap();
    pim.gemm(Gemm::new(&weights, &[]).bias(&[f16::ONE; 2]), &mut output).unwrap();
    assert_eq!(output, [f16::ONE; 2]);
}

#[test]
fn a_bias_spreads_over_the_batch_in_either_order() {
    let (weights, bias, input) =
        (halves([1.0, 2.0]), halves([10.0, 20.0]), halves([1.0, 2.0, 3.0]));
    let gemm = Gemm::new(Matrix::output_major(&weights, 2, 1), &input).bias(&bias);
    let mut output = [f16::ZERO; 6];
    pim().gemm(gemm, &mut output).unwrap();
    assert_eq!(output, halves([11.0, 22.0, 12.0, 24.0, 13.0, 26.0]));
    pim().gemm(gemm.order(Order::WeightTimesInput), &mut output).unwrap();
    assert_eq!(output, halves([11.0, 12.0, 13.0, 22.0, 24.0, 26.0]));
}

#[test]
fn only_the_in_memory_relu_clears_a_negative_nan() {
    let (input, mut output) = ([f16::NEG_ZERO, -f16::NAN, f16::NAN], [f16::ONE; 3]);
    pim().relu(&input, &mut output).unwrap();
    assert_eq!(bits(&output), [0, 0, 0x7E00]);
    let gemm = Gemm::new(Matrix::output_major(&[f16::ZERO; 3], 3, 1), &[f16::ONE]);
    pim().gemm(gemm.bias(&input).relu(), &mut output).unwrap();
    assert_eq!(bits(&output), [0, 0x7E00, 0x7E00]);
}

#[test]
fn buffers_weights_and_staging_share_the_heap() {
    let emulator = Emulator::new(Config::from_toml("heap_mib = 24").unwrap()).unwrap();
    let (pim, values) = (Pim::with_driver(emulator.clone()).unwrap(), [f16::ONE; 600]);
    let buffer = pim.device().upload(&values).unwrap();
    let convert = || pim.convert_weights(Matrix::output_major(&values, 1, 600));
    let weights = convert().unwrap();
    assert_eq!(emulator.free_bytes(), 0);
    assert_refused(convert(), "the PIM heap has no room for 6291456 bytes: 0 are free");
    assert_refused(pim.relu(&values, &mut [f16::ZERO; 600]), "the PIM heap has no room");
    assert!(pim.device().zeros::<f16>(1).is_err());
    drop((buffer, weights));
    assert_eq!(emulator.free_bytes(), 8 << 20);
    assert!(pim.device().zeros::<u8>((8 << 20) + 1).is_err());
}

#[test]
fn only_what_is_outside_pim_memory_is_placed_or_read() {
    let (pim, values) = (pim(), vec![f16::ONE; 100_000]);
    let (inside, mut result) =
        (pim.device().upload(&values).unwrap(), pim.device().upload(&values).unwrap());
    let resident = pim.add(&inside, &inside, &mut result).unwrap();
    let mixed = pim.add(&inside, &values, &mut result).unwrap();
    let outside = pim.add(&values, &values, &mut values.clone()).unwrap();
    assert_eq!(resident.total_cycles, outside.pim_cycles);
    assert!(0 < mixed.place_cycles && mixed.place_cycles < outside.place_cycles);
    assert!(mixed.read_cycles == 0 && outside.read_cycles > 0);
    assert_eq!(outside, pim.estimator().estimate(outside.operation).unwrap());
}

#[test]
fn a_batch_whose_sums_outnumber_the_rows_still_runs() {
    let (input, mut output) = (vec![f16::ONE; 40_000], vec![f16::ZERO; 40_000]);
    pim().gemv(Matrix::output_major(&[f16::PI], 1, 1), &input, &mut output).unwrap();
    assert!(output.iter().all(|&it| it == f16::PI));
}

#[test]
fn a_profile_sums_calls_by_module_and_survives_json() {
    let (pim, input, mut output) = (pim(), [f16::ONE; 9], [f16::ZERO; 9]);
    pim.relu(&input, &mut output).unwrap();
    pim.start_profile();
    let inner = pim.in_module("block").in_module("act");
    let relu = inner.relu(&input, &mut output).unwrap();
    let add = pim.add(&input, &input, &mut output).unwrap();
    inner.relu(&input, &mut output).unwrap();
    let profile = pim.finish_profile();
    let sums: Vec<_> =
        profile.by_module().into_iter().map(|it| (it.name, it.calls, it.cycles)).collect();
    assert_eq!(
        sums,
        [("block.act".into(), 2, 2 * relu.total_cycles), (String::new(), 1, add.total_cycles)]
    );
    assert_eq!(profile.calls()[2].start_cycle, relu.total_cycles + add.total_cycles);
    let reread = Profile::from_json(&profile.to_json()).unwrap();
    assert_eq!(
        (reread.cycles(), reread.calls()[1].report.operation),
        (profile.cycles(), add.operation)
    );
}
