//! Figures measured on Samsung's PIMSimulator, and layouts read from its library's files.

use xpu_core::f16;
use xpu_pim::address::{AddressMap, Location};
use xpu_pim::{Config, Elementwise, Emulator, Estimator, Matrix, Operation, Pim};

use crate::{assert_refused, pim};

#[test]
fn the_eight_cycle_counts_are_exact() {
    let estimator = Estimator::new(Config::default()).unwrap();
    let elementwise = |kind, elements| Operation::Elementwise { kind, elements };
    for (operation, cycles) in [
        (Operation::gemv(4096, 4096, 1), (13166, 36082)),
        (elementwise(Elementwise::Add, 1 << 20), (3349, 6651)),
        (elementwise(Elementwise::Mul, 2 << 20), (5926, 13255)),
        (elementwise(Elementwise::Relu, 4 << 20), (7665, 17504)),
    ] {
        let report = estimator.estimate(operation).unwrap();
        assert_eq!((report.pim_cycles, report.host_cycles), cycles, "{operation}");
        assert_eq!(report.breakdown.parts().iter().map(|it| it.1).sum::<u64>(), cycles.0);
    }
}

#[test]
fn a_gemv_s_cycles_and_commands_are_accounted_for() {
    let report = pim().estimator().estimate(Operation::gemv(4096, 4096, 1)).unwrap();
    assert_eq!(report.commands.all_bank_reads * 8 * 16, 4096 * 4096);
    assert_eq!(report.commands.refreshes, 3 * 64);
    assert!(report.breakdown.macs >= 2048 * 4 && report.breakdown.refresh > 3 * 300);
    assert!(report.energy.pim_joules < report.energy.host_joules && !report.energy.calibrated);
}

#[test]
fn huge_shapes_are_timed_without_operands_or_refused_at_once() {
    let estimate = |operation| pim().estimator().estimate(operation);
    assert!(estimate(Operation::gemv(32768, 32768, 1)).unwrap().pim_wins());
    assert!(!estimate(Operation::gemv(64, 4096, 1)).unwrap().pim_wins());
    assert_refused(estimate(Operation::gemv(usize::MAX, usize::MAX, 1)), "bytes of PIM memory");
    assert_refused(estimate(Operation::gemv(1, 1 << 30, 1)), "bytes of PIM memory");
    assert_refused(estimate(Operation::gemv(1, 1, usize::MAX)), "requests");
}

fn hashed(index: u32, seed: u32) -> f16 {
    let z = index.wrapping_add(seed).wrapping_mul(2654435761);
    let z = (z ^ z >> 15).wrapping_mul(2246822519);
    f16::from_f32(((z >> 21) as f32 - 1024.0) / 1024.0)
}

#[test]
fn the_gemv_digest_is_exact_on_both_engines() {
    let weights: Vec<_> = (0..4096 * 1024).map(|index| hashed(index, 1)).collect();
    let input: Vec<_> = (0..1024).map(|index| hashed(index, 1 << 30)).collect();
    let fast = Emulator::new(Config::default()).unwrap();
    for emulator in [fast.clone(), fast.interpreted()] {
        let (pim, mut output) = (Pim::with_driver(emulator).unwrap(), vec![f16::ZERO; 4096]);
        pim.gemv(Matrix::output_major(&weights, 4096, 1024), &input, &mut output).unwrap();
        let bytes: Vec<_> = output.iter().flat_map(|it| it.to_le_bytes()).collect();
        assert_eq!(
            hex::encode(hmac_sha256::Hash::hash(&bytes)),
            "d6087adf42e9ecb8758eb71fc328d2f2edfc8eabf288f99a70f5fa06356fa47c"
        );
    }
}

/// The address of a burst under the GPU's map, from its bit fields.
fn vega20(channel: u64, bank: u64, row: u64, column: u64) -> u64 {
    let low = (column & 1) << 5 | (channel & 1) << 6 | (column >> 1 & 1) << 7 | channel >> 1 << 8;
    low | (bank & 1) << 13 | bank >> 2 << 14 | (bank >> 1 & 1) << 16 | column >> 2 << 17 | row << 20
}

#[test]
fn both_address_maps_have_the_published_bit_fields() {
    let (config, mut random) = (Config::default(), fastrand::Rng::with_seed(1));
    for _ in 0..1000 {
        let [channel, bank, row, column] = [64, 16, 0x4000, 32].map(|end| random.u64(..end));
        let location = Location {
            channel: channel as usize,
            bank: bank as u8,
            row: row as u16,
            column: column as u8,
        };
        let exchanged = if row >> 12 & 1 == row >> 13 { row } else { row ^ 0x3000 };
        for (map, address) in [
            (AddressMap::Vega20, vega20(channel, bank, exchanged, column)),
            (AddressMap::Scheme8, channel << 5 | bank << 11 | column << 15 | row << 20),
        ] {
            assert_eq!(map.address(&config, location), address);
            assert_eq!(map.locate(&config, address + 31), Some(location));
            assert_eq!(map.locate(&config, address | 1 << 34), None);
        }
    }
}

#[test]
fn converted_weights_have_the_published_layout() {
    let (outputs, inputs) = (4096 + 70, 512);
    let values: Vec<_> = (0..outputs * inputs).map(|index| hashed(index as u32, 7)).collect();
    let matrix = Matrix::output_major(&values, outputs, inputs);
    let image = pim().convert_weights(matrix).unwrap().to_image().unwrap();
    let mut expected = vec![f16::ZERO; 8192 * inputs];
    for (index, &value) in values.iter().enumerate() {
        let (o, k) = ((index / inputs) as u64, (index % inputs) as u64);
        let q = 64 * (o / 4096 * 2 + k / 256) + 8 * (k % 128 / 16) + o % 8;
        let address = vega20(o % 4096 / 64, o % 64 / 8 * 2 + k / 128 % 2, q / 32, q % 32);
        expected[(address / 2 + k % 16) as usize] = value;
    }
    assert!(image == expected);
}
