//! What AIE2P adds to AIE2, against plain models.

use half::bf16;
use xpu_npu::Generation::{Npu1, Npu2};
use xpu_npu::aie2::{
    Core, DATA_MEMORY_BYTES, Fault, Stop, assemble_for, disassemble_for, generation_of,
};
use xpu_npu::builder::{Design, Fifo, Kernel};
use xpu_npu::{Tile, designs};

use crate::kernels::{streams, sums};
use crate::semantics::{Loopback, lanes, noise};
use crate::support::{Bytes, run as run_design, says};

/// Runs `body`, whose lines end with `|`, with p0 at `input`, x0 to x3 holding its first 256 bytes,
/// and p2 at the 512 bytes that are returned. `put_sums` stores an accumulator there.
fn try_run(body: &str, input: &[u8]) -> Result<Vec<u8>, Fault> {
    let source = format!(
        ".macro put_sums n | .irp part, ll, lh, hl, hh | vst bm\\part\\n, [p2], #64 | .endr | .endm
         movxm p0, #0x70000 | movxm p2, #0x78000
         .irp n, 0, 1, 2, 3 | vlda x\\n, [p0, #64 * \\n] | .endr
         {body} | done"
    );
    let program = assemble_for(Npu2, &source.replace('|', "\n"), []).unwrap();
    let mut memory = Box::new([0; DATA_MEMORY_BYTES]);
    memory[..input.len()].copy_from_slice(input);
    let memories = [None, None, None, Some(&mut *memory)];
    assert_eq!(
        Core::of(Npu2, &program, 3, 4).run(memories, &mut Loopback::default(), 10_000)?,
        Stop::Done
    );
    Ok(memory[0x8000..0x8200].to_vec())
}

fn run<In: Bytes, Out: Bytes>(body: &str, input: &[In], count: usize) -> Vec<Out> {
    Out::from_bytes(&try_run(body, &In::to_bytes(input)).unwrap()).take(count).collect()
}

/// The values of blocks in memory: an exponent, then `size` mantissas.
fn block_values(bytes: &[u8], size: usize) -> Vec<f32> {
    let value = |exponent: u8, mantissa: u8| {
        f32::from(mantissa as i8) * 2_f32.powi(i32::from(exponent) - 133)
    };
    let blocks = bytes.chunks_exact(size + 1);
    blocks.flat_map(|block| block[1..].iter().map(move |&it| value(block[0], it))).collect()
}

#[test]
fn integer_matrices() {
    // The mode, the bits of the factors and sums, and the shape.
    for (mode, [x_bits, y_bits, sum_bits], [m, k, n]) in [
        (8, [8, 8, 32], [8, 8, 8]),
        (16, [16, 8, 32], [8, 4, 8]),
        (24, [16, 16, 32], [8, 2, 8]),
        (18, [16, 8, 64], [4, 8, 8]),
        (26, [16, 16, 64], [4, 4, 8]),
    ] {
        for signs in 0..4 {
            let input = noise(mode + signs);
            let body = format!(
                "movxm r0, #{} | vmul dm1, x0, x1, r0 | vmac dm4, dm1, x0, x1, r0 | put_sums 4",
                mode + 256 * signs
            );
            let x = lanes(&input[..64], x_bits, signs & 2 != 0);
            let y = lanes(&input[64..128], y_bits, signs & 1 != 0);
            let sum =
                |at: usize| (0..k).map(|i| 2 * x[at / n * k + i] * y[i * n + at % n]).sum::<i64>();
            if sum_bits == 32 {
                assert_eq!(
                    run::<u8, i32>(&body, &input, m * n),
                    Vec::from_iter((0..m * n).map(|at| sum(at) as i32))
                );
            } else {
                assert_eq!(
                    run::<u8, i64>(&body, &input, m * n),
                    Vec::from_iter((0..m * n).map(sum))
                );
            }
        }
    }
}

#[test]
fn bfloat_lanes_fill_half_an_accumulator_or_all_of_it() {
    let values: Vec<_> = (0..128).map(|at| bf16::from_f32(at as f32 - 50.0)).collect();
    let products = |apart: usize, count| {
        Vec::from_iter(
            (0..count).map(|at: usize| values[at].to_f32() * values[at + apart].to_f32()),
        )
    };
    let sums = |factors| format!("mova r0, #60 | vmul.f dm0, {factors}, r0 | put_sums 0");
    assert_eq!(run::<_, f32>(&sums("x0, x1"), &values, 32), products(32, 32));
    assert_eq!(run::<_, f32>(&sums("y0, y1"), &values, 64), products(64, 64));
}

#[test]
fn control_registers_choose_the_widths_of_conversions() {
    let input = noise(1);
    let up = "mov s0, #3 | vups.2x cml0, x0, s0, upsSign1";
    let shifted = |bits| lanes(&input[..64], bits, true).into_iter().map(|lane| lane << 3);
    assert!(
        shifted(16).eq(run::<u8, i32>(&format!("{up} | put_sums 0"), &input, 32)
            .into_iter()
            .map(i64::from))
    );
    assert!(shifted(32).eq(run::<u8, i64>(
        &format!("mov crUPSMode, #1 | {up} | put_sums 0"),
        &input,
        16
    )));
    for mode in 0..2 {
        let body = format!(
            "mov crUPSMode, #{mode} | mov crSRSMode, #{mode} | {up} | vst.srs.2x cml0, s0, srsSign1, [p2, #0]"
        );
        assert_eq!(run::<u8, u8>(&body, &input, 64), input[..64]);
    }
}

#[test]
fn fifos_copy_between_any_addresses() {
    let input = noise(2);
    for (from, to) in [(0, 0), (1, 63), (37, 5), (63, 1)] {
        let body = format!(
            "movxm p0, #0x70000 + {from} | movxm p2, #0x78000 + {to} | mova r24, #0 | mova r26, #0
             vlda.fill.512 [p0, lf0, r24]
             .rept 3 | vlda.pop.512 x0, [p0, lf0, r24] | vst.push.512 x0, [p2, sf, r26] | .endr
             vst.flush.512 [p2, sf, r26]"
        );
        let mut expected = vec![0; 512];
        expected[to..][..192].copy_from_slice(&input[from..][..192]);
        assert_eq!(try_run(&body, &input).unwrap(), expected, "{from} to {to}");
    }
    let starved = try_run("mova r24, #0 | vlda.pop.576 ex0, [p0, lf0, r24]", &[]).unwrap_err();
    assert!(starved.reason.contains("needs a fill first"), "{starved}");
}

#[test]
fn a_load_fifo_leaves_its_pointer_at_the_next_vector() {
    let input = noise(8);
    let body = "movxm p0, #0x70005 | mova r24, #0 | mova m0, #7 | vlda.fill.512 [p0, lf0, r24]
        vlda.pop.512 x0, [p0, lf0, r24] | padda [p0], m0 | mova r24, #0
        vlda.fill.512 [p0, lf0, r24] | vlda.pop.512 x0, [p0, lf0, r24] | vst x0, [p2, #0]";
    assert_eq!(run::<u8, u8>(body, &input, 64), input[5 + 64 + 7..][..64]);
}

#[test]
fn a_window_slides_with_one_line_fetched_for_each_step() {
    let input = noise(9);
    for (code, step) in [(0, 8), (1, 16), (2, 32)] {
        let body = format!(
            "mova r24, #0 | mova r30, #64 * {code} + 63 | mova m0, #{step} - 128
             .rept 4 | vldb.popx.512 x0, [p0, lf0, r24] | vldb.pop.512 x1, [p0, lf0, r24, m0]
             vst x0, [p2], #64 | vst x1, [p2], #64 | .endr"
        );
        let windows = (0..4).flat_map(|index| &input[index * step..][..128]);
        assert!(run::<u8, u8>(&body, &input, 512).iter().eq(windows), "{step}");
    }
}

#[test]
fn floats_round_to_blocks_that_share_their_largest_exponent() {
    let mut random = fastrand::Rng::with_seed(3);
    let floats: Vec<_> = (0..64).map(|at| (random.f32() - 0.5) * 3_f32.powi(at / 8 - 4)).collect();
    for (size, store) in [(8, "576.conv.bfp16ebs8"), (16, "544.conv.bfp16ebs16")] {
        let body = format!(
            ".irp part, ll0, lh0, hl0, hh0 | vlda bm\\part, [p0], #64 | .endr
             mov crRnd, #12 | mova r26, #0 | vst.push.{store}.fp32 dm0, [p2, sf, r26]
             vst.flush.512.conv [p2, sf, r26]"
        );
        let values = block_values(&run::<f32, u8>(&body, &floats, 64 + 64 / size), size);
        let expected = floats.chunks(size).flat_map(|block| {
            let largest = block.iter().fold(0.0, |largest, it| it.abs().max(largest));
            let unit = 2_f32.powi(largest.log2().floor() as i32 - 6);
            let unit = if (largest / unit).round_ties_even() > 127.0 { 2.0 * unit } else { unit };
            block.iter().map(move |it| (it / unit).round_ties_even() * unit)
        });
        assert_eq!(values, Vec::from_iter(expected));
    }
}

#[test]
fn blocks_multiply_rows_by_rows() {
    let mut input = noise(4);
    input.iter_mut().step_by(9).for_each(|exponent| *exponent = 120 + *exponent % 16);
    let body = "mova r24, #0 | movxm r0, #780 | vlda.fill.512 [p0, lf0, r24]
        vlda.pop.576 ex0, [p0, lf0, r24] | vlda.pop.576 ex1, [p0, lf0, r24]
        vmul.f dm0, ex0, ex1, r0 | put_sums 0";
    let [x, y] = [0, 72].map(|start| block_values(&input[start..][..72], 8));
    let sum = |at: usize| (0..8).map(|k| x[at / 8 * 8 + k] * y[at % 8 * 8 + k]).sum::<f32>();
    assert_eq!(run::<u8, f32>(body, &input, 64), Vec::from_iter((0..64).map(sum)));

    let body = body
        .replace("pop.576 ex1,", "pop.576 ex2, [p0, lf0, r24] | vlda.pop.576 ex3,")
        .replace("ex1", "ey1");
    let y = block_values(&input[72..][..144], 8);
    let sum = |at: usize| (0..8).map(|k| x[at / 16 * 8 + k] * y[at % 16 * 8 + k]).sum::<f32>();
    assert_eq!(run::<u8, f32>(&body, &input, 64), Vec::from_iter((0..64).map(sum)));
}

#[test]
fn a_word_of_the_cascade_is_a_quarter_of_an_accumulator() {
    let input = noise(5);
    let result = try_run("vmov mcd, x1 | vmov.2 dm3, scd | put_sums 3", &input).unwrap();
    assert_eq!(result[..256], [&[0; 128], &input[64..128], &[0; 64]].concat());

    let body = "vmov mcd, x0 | vmov mcd, x1 | mova r31, #-2 | mova r0, #0 | vclr dm1
        .rept 4 | vadd dm1, dm1, scd[r31++], r0 | .endr | put_sums 1";
    assert_eq!(try_run(body, &input).unwrap()[..256], [&input[..128], &[0; 128]].concat());
}

#[test]
fn the_move_slot_forwards_high_halves() {
    let input = noise(7);
    let after = |pair| {
        try_run(
            &format!(".verbatim | .rept 8 | nop | .endr | {pair} | nop | .end | vst x4, [p2, #0]"),
            &input,
        )
        .unwrap()
    };
    assert_eq!(after("vmov x2, x1 | vmov wl4, wh2")[..32], input[96..128]);
    assert_eq!(after("vmov wh2, wl1 | vmov wl4, wh2")[..32], input[64..96]);
    assert_eq!(
        after("vmov wh2, wl1 | vmov x4, x2")[..64],
        [&input[128..160], &input[64..96]].concat()
    );
}

#[test]
fn what_no_source_defines_stops_by_name() {
    for (body, reason) in [
        ("vmul dm0, x0, qx1, r0", "sparse factors"),
        ("vldb.fillx.512 [p0, lf0, r24]", "`vldb.fillx.512"),
        ("mova r30, #31 | vldb.popx.512 x0, [p0, lf0, r24]", "its mask is 31"),
        ("mov r0, srF2BFlags", "when these flags are raised"),
        ("mova r0, #0xe8 | vmul dm0, x0, x1, r0", "configuration 0xe8"),
    ] {
        let fault = try_run(body, &[]).unwrap_err();
        assert!(fault.reason.contains(reason), "{fault}");
    }
}

#[test]
fn an_approximation_is_the_nearest_value_and_is_reported_once() {
    let floats: Vec<_> = (0..16).map(|at| 0.37 * at as f32 - 3.0).collect();
    for (name, function) in [("vexp2", f32::exp2 as fn(f32) -> f32), ("vtanh", f32::tanh)] {
        let body = format!("vmov bmll0, x0 | {name} wl1, bmll0 | vst wl1, [p2, #0]");
        let expected: Vec<_> = floats.iter().map(|&x| bf16::from_f32(function(x))).collect();
        assert_eq!(run::<f32, bf16>(&body, &floats, 16), expected);
    }
    let mut design = Design::new();
    design.target(Npu2);
    let fifo = |from, to| Fifo::new("words", 64, from, [to]);
    let [input, output] =
        [fifo(Tile::shim(0), Tile::memory(0)), fifo(Tile::memory(0), Tile::shim(0))]
            .map(|it| design.fifo(it));
    design.forward(input, output);
    streams(&mut design, input, output, 16);
    for row in 0..2 {
        design.kernel(
            Tile::core(0, row),
            Kernel::assembly("vexp2 wl0, bmll0 \n vexp2 wl1, bmll0 \n done"),
        );
    }
    let warnings = run_design(&sums(16, |_| 0), &design.build().unwrap()).unwrap().warnings;
    assert!(
        matches!(&warnings[..], [only] if only.contains("`vexp2` is approximate")),
        "{warnings:?}"
    );
}

#[test]
fn code_tells_its_generation_and_survives_the_round_trip() {
    for design in designs::ALL {
        for generation in [Npu1, Npu2] {
            let binary = design.design_for(generation, &[]).unwrap().build().unwrap();
            let (_, program) = &binary.image.core_programs()[0];
            assert_eq!(generation_of(program), Some(generation), "{}", design.name);
            assert_eq!(
                &assemble_for(generation, &disassemble_for(generation, program), []).unwrap(),
                program
            );
        }
    }
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let program: Vec<_> = (0..random.usize(..400)).map(|_| random.u8(..)).collect();
        let text = disassemble_for(Npu2, &program);
        let again = assemble_for(Npu2, &text, []).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!(disassemble_for(Npu2, &again), text);
    }
    says(assemble_for(Npu2, "vmul cm0, x0, x1, r0", []), "vmul");
}
