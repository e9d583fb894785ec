//! Single instructions on a core of its own, against plain models and against silicon.

use std::collections::VecDeque;

use xpu_npu::aie2::{
    CascadeWord, Core, DATA_MEMORY_BYTES, Fault, Ports, Stop, StreamWord, Wait, assemble,
};

use crate::support::Bytes;

use crate::support::data;

/// The core's output stream and cascade lead back to its inputs.
#[derive(Default)]
pub struct Loopback {
    stream: VecDeque<StreamWord>,
    cascade: VecDeque<CascadeWord>,
}

impl Ports for Loopback {
    fn acquire(&mut self, _: u32, _: i32) -> Result<bool, String> {
        Ok(false)
    }
    fn release(&mut self, _: u32, _: i32) -> Result<(), String> {
        Ok(())
    }
    fn read_stream(&mut self) -> Option<StreamWord> {
        self.stream.pop_front()
    }
    fn write_stream(&mut self, word: StreamWord) -> bool {
        self.stream.push_back(word);
        true
    }
    fn read_cascade(&mut self) -> Option<CascadeWord> {
        self.cascade.pop_front()
    }
    fn write_cascade(&mut self, word: &CascadeWord) -> bool {
        self.cascade.push_back(*word);
        true
    }
    fn read_register(&mut self, _: u32) -> Result<u32, String> {
        Err("no registers".into())
    }
    fn write_register(&mut self, _: u32, _: u32) -> Result<(), String> {
        Err("no registers".into())
    }
}

/// Runs `body`, whose lines end with `|`, with p0 at `input`, x0 and x1 holding its first 128 bytes,
/// and p1 at the 256 bytes that are returned. `put` stores a vector there, and `put_sums` an accumulator.
pub fn try_run(body: &str, input: &[u8]) -> Result<Vec<u8>, Fault> {
    let source = format!(
        ".macro put n | vst wl\\n, [p1], #32 | vst wh\\n, [p1], #32 | .endm
         .macro put_sums n | .irp part, ll, lh, hl, hh | vst am\\part\\n, [p1], #32 | .endr | .endm
         movxm p0, #0x70000 | movxm p1, #0x78000
         vlda wl0, [p0, #0] | vlda wh0, [p0, #32] | vlda wl1, [p0, #64] | vlda wh1, [p0, #96]
         {body} | done"
    );
    let mut core = Core::new(&assemble(&source.replace('|', "\n")).unwrap(), 3, 4);
    let mut memory = Box::new([0; DATA_MEMORY_BYTES]);
    memory[..input.len()].copy_from_slice(input);
    let stop = core.run([None, None, None, Some(&mut memory)], &mut Loopback::default(), 10_000)?;
    assert_eq!(stop, Stop::Done);
    Ok(memory[0x8000..0x8100].to_vec())
}

fn run<In: Bytes, Out: Bytes>(body: &str, input: &[In], count: usize) -> Vec<Out> {
    Out::from_bytes(&try_run(body, &In::to_bytes(input)).unwrap()).take(count).collect()
}

/// The value that `body` leaves in r0.
fn scalar(body: &str) -> i32 {
    let ramp: Vec<u8> = (0..=255).collect();
    run(&format!("{body} | st r0, [p1, #0]"), &ramp, 1)[0]
}

/// Lanes of `bits` bits as whole numbers.
pub fn lanes(bytes: &[u8], bits: usize, signed: bool) -> Vec<i64> {
    let bit = |at: usize| i64::from(bytes[at / 8] >> (at % 8) & 1);
    let weight = |place: usize| if signed && place == bits - 1 { -1 << place } else { 1 << place };
    let lane = |lane: usize| (0..bits).map(|place| bit(lane * bits + place) * weight(place)).sum();
    (0..8 * bytes.len() / bits).map(lane).collect()
}

pub fn noise(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..256).map(|_| random.u8(..)).collect()
}

#[test]
fn scalar_arithmetic() {
    for (body, expected) in [
        ("sub r0, r1, r2", -103),
        ("mul r0, r1, r2", -300),
        ("lt r0, r1, r2", 1),
        ("ltu r0, r1, r2", 0),
        ("lshl r0, r1, r2", -800),
        ("movx r2, #-2 | ashl r0, r1, r2", -25),
        ("movx r2, #-28 | lshl r0, r1, r2", 15),
        ("abs r0, r1", 100),
        ("clb r0, r1", 25),
        ("clz r0, r2", 30),
        ("extend.u8 r0, r1", 156),
        ("movx r1, #200 | extend.s8 r0, r1", -56),
        ("add r3, r1, r1 | adc r0, r2, r2", 7),
        ("sub r3, r2, r1 | sbc r0, r2, r2", -1),
        ("sub r3, r2, r1 | mov r0, srCarry", 1),
        ("add r3, r1, r1 | sbc r0, r2, r2", -1),
        ("movx r27, #5 | sel.eqz r0, r1, r2, r27", 3),
        ("movx r31, #1000 | .rept 32 | divs r0, r31, r0, r2 | .endr | mov r0, r31", 333),
        ("mov p2, r1 | mov r0, p2", 0xf_ff9c),
        ("mov r0, CORE_ID", 0x3_0004),
        ("movxm dj0, #0x83 | lda.s8 r0, [p0, dj0]", -125),
        ("st.s8 r1, [p0, #1] | st.s16 r2, [p0, #2] | lda r0, [p0, #0]", 0x0003_9c00),
        ("jl #twice | j #end | twice: add r0, r2, r2 | ret lr | end:", 6),
        ("movxm p2, #top | top: add r0, r0, #2 | jnzd r2, r2, p2", 8),
        ("mov.tlast ms, r1 | mov r3, SS | mov r0, srSS0 | add r0, r0, r3", -97),
        ("mov.ph ms, r2, #1 | mov r0, SS", 0x8064_1003_u32 as i32),
        ("vmov MCD, x1 | vmov x2, SCD | vextract.d8 r0, x2, r16", 64),
    ] {
        assert_eq!(scalar(&format!("movx r1, #-100 | movx r2, #3 | {body}")), expected, "{body}");
    }
}

#[test]
fn a_cascade_word_clears_the_other_half_of_an_accumulator() {
    let values: Vec<u32> = (1..=32).collect();
    let after = |side: &str| -> Vec<u32> {
        let fill = "vmov bml0, x1 | vmov bmh0, x1 | vmov MCD, x0";
        run(&format!("{fill} | vmov.{side} cm0, SCD | put_sums 0"), &values, 32)
    };
    assert_eq!(after("lo"), [&values[..16], &[0; 16]].concat());
    assert_eq!(after("hi"), [&[0; 16], &values[..16]].concat());
}

#[test]
fn results_land_late_and_nothing_waits() {
    let after = |first: &str, gap: usize, second: &str, last: &str| {
        scalar(&format!(
            ".verbatim | {first} | .rept {gap} - 1 | nop | .endr | {second} | .end | {last}"
        ))
    };
    assert_eq!([6, 7].map(|gap| after("lda.u8 r1, [p0, #3]", gap, "mov r0, r1", "")), [0, 3]);
    // A vector result is forwarded within the move slot, but not to a store.
    assert_eq!(after("vmov x2, x1", 1, "vextract.d8 r0, x2, r16", ""), 64);
    assert_eq!(
        [1, 2].map(|gap| after("vmov x2, x1", gap, "vst wl2, [p0, #0]", "lda.u8 r0, [p0, #0]")),
        [0, 64]
    );
    let count = "add r0, r0, #1 | ";
    assert_eq!(scalar(&format!(".verbatim | j #end | {} .end | end:", count.repeat(8))), 5);
    let set_up = "movxm ls, #first | movxm le, #last | mova lc, #21";
    assert_eq!(scalar(&format!(".packed | {set_up} | first: {count} last: {count} .end")), 42);
}

#[test]
fn walks_step_like_an_odometer() {
    let set_up = "mova dn0, #1 | mova dj0, #1 | mova dn4, #2 | mova dj4, #9 | mova m0, #-19";
    let visit = |load: &str| -> Vec<i32> {
        let ramp: Vec<u8> = (0..=255).collect();
        run(
            &format!(
                "{set_up} | padda [p0], #100 | .rept 8 | {load} r0, [p0], d0 | st r0, [p1], #4 | .endr"
            ),
            &ramp,
            8,
        )
    };
    assert_eq!(visit("lda.2d.u8"), [100, 101, 82, 83, 64, 65, 46, 47]);
    assert_eq!(visit("lda.3d.u8"), [100, 101, 110, 111, 120, 121, 102, 103]);
}

#[test]
fn lanes_are_compared_and_combined() {
    type Model = fn(i64, i64) -> (i64, bool);
    let models: [(&str, Model); 6] = [
        ("vsub_lt.@ x2, M, x0, x1", |a, b| (a - b, a < b)),
        ("vsub_ge.@ x2, M, x0, x1", |a, b| (a - b, a >= b)),
        ("vmax_lt.@ x2, M, x0, x1", |a, b| (a.max(b), a < b)),
        ("vmin_ge.@ x2, M, x0, x1", |a, b| (a.min(b), a >= b)),
        ("vmaxdiff_lt.@ x2, M, x0, x1", |a, b| ((a - b).max(0), a < b)),
        ("vabs_gtz.@ x2, M, x0", |a, _| (a.abs(), a > 0)),
    ];
    let input = noise(1);
    for (text, model) in models {
        for (bits, sign) in [8, 16, 32].into_iter().flat_map(|bits| [(bits, "s"), (bits, "d")]) {
            let text = text.replace('@', &format!("{sign}{bits}"));
            let text = text.replace('M', if bits == 8 { "r17:r16" } else { "r16" });
            let output =
                try_run(&format!("{text} | put 2 | st r16, [p1], #4 | st r17, [p1], #4"), &input)
                    .unwrap();
            let [a, b] = [0, 64].map(|at| lanes(&input[at..at + 64], bits, sign == "s"));
            let actual =
                lanes(&output[..64], bits, false).into_iter().zip(lanes(&output[64..], 1, false));
            for ((a, b), actual) in a.into_iter().zip(b).zip(actual) {
                let (value, flag) = model(a, b);
                assert_eq!(
                    actual,
                    (value & ((1 << bits) - 1), flag.into()),
                    "{text} of {a} and {b}"
                );
            }
        }
    }
}

#[test]
fn lanes_are_moved() {
    let ramp: Vec<i16> = (0..64).collect();
    for (body, expected) in [
        ("mova r0, #2 | vshuffle x2, x0, x1, r0", [0, 2, 4, 62]),
        ("mova r0, #19 | vshuffle x2, x0, x1, r0", [16, 48, 17, 63]),
        ("mova r0, #28 | vshuffle x2, x0, x1, r0", [0, 4, 8, 31]),
        ("mova r0, #38 | vshuffle x2, x0, x1, r0", [1, 0, 3, 30]),
        ("mova r0, #6 | vshift x2, x0, x1, r0", [3, 4, 5, 34]),
        ("mova r0, #128 | vshift x2, x0, x1, r0", [0; 4]),
        ("mova r0, #60 | mov s0, #2 | vshift.align x2, x0, s0, x1, r0", [4, 5, 32, 61]),
        ("mova r0, #-9 | vpush.lo.16 x2, r0, x0", [-9, 0, 1, 30]),
        ("mova r0, #-9 | vpush.hi.16 x2, x0, r0", [1, 2, 3, -9]),
        ("mova r0, #-9 | mova r29, #2 | vinsert.16 x2, x0, r29, r0", [0, 1, -9, 31]),
        ("vextbcst.32 x2, x1, #1", [34, 35, 34, 35]),
        ("mova r16, #5 | vsel.16 x2, x0, x1, r16", [32, 1, 34, 31]),
        ("mova r16, #2 | vaddsub.16 x2, x0, x1, r16", [32, -32, 36, 94]),
        ("vpack.s8.s16 wl3, x1 | vunpack.s16.s8 x2, wl3", [32, 33, 34, 63]),
    ] {
        let output: Vec<i16> = run(&format!("{body} | put 2"), &ramp, 32);
        assert_eq!([0, 1, 2, 31].map(|lane| output[lane]), expected, "{body}");
    }
}

/// The steps are those with which `aie_api` reverses 32-bit lanes.
#[test]
fn stepped_shifts_and_shuffles_reverse_a_vector() {
    let round = "vshift.align x1, x0, s0, x0, r0 | vshift x0, x0, x1, r1 | vshuffle x0, x0, x1, r2";
    let body = format!(
        "mov s0, #3 | mova r0, #32 | mova r1, #48 | mova r2, #32 | {round} | {round} | put 0"
    );
    let ramp: Vec<i32> = (0..16).collect();
    assert_eq!(run::<_, i32>(&body, &ramp, 16), Vec::from_iter((0..16).rev()));
}

#[test]
fn complex_numbers_multiply_with_either_conjugated() {
    let input = noise(2);
    for (mode, x_bits, products) in [(0x322, 32, 1), (0x39a, 16, 2)] {
        let (x, y) = (lanes(&input[..64], x_bits, true), lanes(&input[64..128], 16, true));
        for (negated, x_sign, y_sign) in
            [(0x0a, 1, 1), (0xa0, -1, 1), (0x50, 1, -1), (0xfa, -1, -1)]
        {
            let body = format!(
                "movxm r0, #{mode} + ({negated} << 16) | vmul cm0, x0, x1, r0 | put_sums 0"
            );
            let sums = lanes(&try_run(&body, &input).unwrap()[..128], 64, true);
            let mut expected = [0; 16];
            for at in (0..16 * products).step_by(2) {
                let (a, b, c, d) = (x[at], x_sign * x[at + 1], y[at], y_sign * y[at + 1]);
                expected[at % 16] += a * c - b * d;
                expected[at % 16 + 1] += a * d + b * c;
            }
            assert_eq!(sums, expected, "mode {mode:#x}, negated {negated:#x}");
        }
    }
}

#[test]
fn exceptions_raise_flags_that_stay() {
    let (zero, infinite, invalid, tiny, huge) = (1, 2, 4, 8, 16);
    let narrow = "vbcst.32 x2, r1 | vmov bml0, x2 | vsrs.s16.s32 wl3, bml0, s0";
    let widen = "mov s0, #17 | vbcst.16 x2, r1 | vups.s32.s16 bml0, wl2, s0";
    let round = "mov crF2FMask, #31 | mov crRnd, #12 | vbcst.32 x2, r1 | vmov bml0, x2 | vconv.bf16.fp32 wl3, bml0";
    let floor = "mov crF2IMask, #31 | vbcst.16 x2, r1 | vfloor.s32.bf16 x3, wl2, s0";
    let square = "vbcst.16 x2, r1 | mova r2, #60 | vmul.f bml0, x2, x2, r2";
    let watched = &format!("mov crFPMask, #31 | {square}");
    for (body, input, register, expected) in [
        (narrow, 32_768, "srSRS_of", 1),
        (narrow, -32_768, "srSRS_of", 0),
        (&format!("mov crSat, #3 | {narrow}"), -32_768, "srSRS_of", 1),
        (&format!("{narrow} | movx r1, #0 | {narrow}"), 40_000, "srSRS_of", 1),
        (&format!("{narrow} | mov srSRS_of, #0"), 40_000, "srSRS_of", 0),
        (widen, 0x4000, "srUPS_of", 1),
        (widen, -0x4000, "srUPS_of", 0),
        (round, 0x7f7f_ffff, "srF2FFlags", infinite | huge),
        (round, 1, "srF2FFlags", zero | tiny),
        (round, 0x7fc0_0000, "srF2FFlags", invalid),
        (floor, 0x3e80, "srF2IFlags", zero | tiny),
        (floor, 0x4f00, "srF2IFlags", huge),
        (floor, 0xcf00, "srF2IFlags", 0),
        (watched, 0x3f80, "srFPFlags", 0),
        (watched, 0, "srFPFlags", zero),
        (watched, 0x0100, "srFPFlags", zero | tiny),
        (watched, 0x7f00, "srFPFlags", infinite | huge),
        (watched, 0x7f80, "srFPFlags", infinite),
        (watched, 0x7fc0, "srFPFlags", invalid),
        (square, 0x7f00, "srFPFlags", 0),
        ("mov crFPMask, #31 | vclr bml0", 0, "srFPFlags", 0),
    ] {
        let flags = scalar(&format!("movxm r1, #{input} | {body} | mov r0, {register}"));
        assert_eq!(flags, expected, "{body} of {input:#x}");
    }
}

#[test]
fn narrowing_rounds_and_saturates() {
    let quarters = [-11, -10, -9, -6, 6, 9, 10, 11, 1_000_000, -1_000_000];
    let narrow = |set_up: &str| -> Vec<i16> {
        run(
            &format!("{set_up} | mov s0, #2 | vmov bml0, x0 | vst.srs.s16.s32 bml0, s0, [p1, #0]"),
            &quarters,
            10,
        )
    };
    type Round = fn(f64) -> f64;
    let modes: [(u32, Round); 10] = [
        (0, f64::floor),
        (1, f64::ceil),
        (2, f64::trunc),
        (3, |x| x.abs().ceil().copysign(x)),
        (8, |x| (x - 0.5).ceil()),
        (9, |x| (x + 0.5).floor()),
        (10, |x| (x.abs() - 0.5).ceil().copysign(x)),
        (11, f64::round),
        (12, f64::round_ties_even),
        (13, |x| (x + 1.0).round_ties_even() - 1.0),
    ];
    for (mode, round) in modes {
        let expected = quarters.map(|value| round(f64::from(value) / 4.0) as i32 as i16);
        assert_eq!(narrow(&format!("mov crRnd, #{mode}")), expected, "mode {mode}");
    }
    assert_eq!(narrow("mov crSat, #1")[8..], [32_767, -32_768]);
    assert_eq!(narrow("mov crSat, #3")[8..], [32_767, -32_767]);
}

#[test]
fn every_dense_integer_shape_multiplies() {
    // Mode, bits of x, y and a sum, rows, inner, columns, channels, and whether it convolves.
    for (mode, [x_bits, y_bits, bits], [rows, inner, columns, channels], slides) in [
        (0x00, [8, 4, 32], [4, 16, 8, 1], false),
        (0x08, [8, 8, 32], [4, 8, 8, 1], false),
        (0x28, [8, 8, 32], [1, 2, 1, 32], false),
        (0x48, [8, 8, 32], [4, 4, 1, 8], true),
        (0x68, [8, 8, 32], [8, 8, 1, 4], true),
        (0x88, [8, 8, 32], [32, 8, 1, 1], true),
        (0x10, [16, 8, 32], [4, 4, 8, 1], false),
        (0x30, [16, 8, 32], [4, 4, 4, 2], false),
        (0x18, [16, 16, 32], [4, 2, 8, 1], false),
        (0x38, [16, 16, 32], [1, 1, 1, 32], false),
        (0x02, [32, 16, 64], [4, 2, 4, 1], false),
        (0x12, [16, 8, 64], [2, 8, 8, 1], false),
        (0x32, [16, 8, 64], [4, 8, 4, 1], false),
        (0x1a, [16, 16, 64], [2, 4, 8, 1], false),
        (0x3a, [16, 16, 64], [4, 4, 4, 1], false),
        (0x5a, [16, 16, 64], [1, 2, 1, 16], false),
        (0x7a, [16, 16, 64], [16, 4, 1, 1], true),
    ] {
        for signs in 0..4 {
            let input = noise(mode + signs);
            let (x, y) = (
                lanes(&input[..64], x_bits, signs > 1),
                lanes(&input[64..128], y_bits, signs % 2 == 1),
            );
            // p, then -(p + p), then -2p - p - p.
            let body = format!(
                "movxm r0, #{mode} + 256 * {signs} | vmul cm0, x0, x1, r0 | vnegmac cm1, cm0, x0, x1, r0
                 vsubmsc cm1, cm1, cm0, x0, x1, r0 | put_sums 1"
            );
            let sums = lanes(&try_run(&body, &input).unwrap()[..128], bits, true);
            assert_eq!(sums.len(), rows * columns * channels);
            for (lane, sum) in sums.into_iter().enumerate() {
                let (row, column, channel) =
                    (lane / channels / columns, lane / channels % columns, lane % channels);
                let start = if slides { row } else { row * inner };
                let term = |k| {
                    x[(start + k) * channels + channel]
                        * y[(k * columns + column) * channels + channel]
                };
                let expected = -4 * (0..inner).map(term).sum::<i64>();
                assert_eq!(
                    sum,
                    expected << (64 - bits) >> (64 - bits),
                    "mode {mode:#x}, signs {signs}"
                );
            }
        }
    }
}

/// The named arrays of a capture from a Phoenix NPU.
fn captured<const N: usize>(name: &str, keys: [&str; N]) -> Option<[Vec<i64>; N]> {
    let text = std::fs::read_to_string(data(&format!("silicon/vec_{name}.json"))?).unwrap();
    let capture: serde_json::Value = serde_json::from_str(&text).unwrap();
    Some(keys.map(|key| serde_json::from_value(capture[key].clone()).unwrap()))
}

#[test]
fn floats_match_silicon() {
    let halves = |values: &[i64]| values.iter().map(|value| *value as u16).collect::<Vec<_>>();
    let words = |values: &[i64]| values.iter().map(|value| *value as u32).collect::<Vec<_>>();
    for mode in [0, 1, 2, 3, 8, 9, 10, 11, 12, 13] {
        let Some([input, silicon]) =
            captured(&format!("conv_bf16_edge_r{mode}"), ["input", "silicon"])
        else {
            return;
        };
        let body =
            format!("mov crRnd, #{mode} | vmov bml0, x0 | vst.conv.bf16.fp32 bml0, [p1, #0]");
        let actual = input.chunks(16).flat_map(|floats| run::<_, u16>(&body, &words(floats), 16));
        assert_eq!(actual.collect::<Vec<_>>(), halves(&silicon), "rounding mode {mode}");
    }

    let [input, silicon] = captured("vfloor_bf16_denorm", ["input", "silicon"]).unwrap();
    let floors = input
        .chunks(16)
        .flat_map(|x| run::<_, u32>("vfloor.s32.bf16 x2, wl0, s0 | put 2", &halves(x), 16));
    assert_eq!(floors.collect::<Vec<_>>(), words(&silicon));

    let [a, b, silicon] = captured("mac_bf16_ovf", ["input_a", "input_b", "silicon"]).unwrap();
    let products = a.chunks(32).zip(b.chunks(32)).flat_map(|(a, b)| {
        run::<_, u32>(
            "mova r0, #28 | vmul.f bml0, x0, x1, r0 | put_sums 0",
            &halves(&[a, b].concat()),
            16,
        )
    });
    let plain = |bits: u32| if f32::from_bits(bits).is_nan() { None } else { Some(bits) };
    assert_eq!(
        products.map(plain).collect::<Vec<_>>(),
        words(&silicon).into_iter().map(plain).collect::<Vec<_>>()
    );
}

#[test]
fn what_cannot_be_run_names_itself() {
    for (body, instruction, reason) in [
        ("vmul cm0, x0, qx1, r0", "vmul cm0, x0, qx1, r0", "configuration 0x0"),
        ("mova r0, #0xda | vmul cm0, x0, x1, r0", "vmul cm0", "configuration 0xda"),
        ("mova r0, #50 | vshuffle x2, x0, x1, r0", "vshuffle", "no shuffle mode 50"),
        ("mov dp, r0", "mov dp, r0", "no open source"),
        ("vldb.compr.pop wl0, [p0]", "vldb.compr.pop", "needs a reset first"),
        ("lda r0, [p3, #8]", "lda r0", "address 0x8 is outside data memory"),
        ("movxm p3, #0x50000 | st r0, [p3, #0]", "st r0", "to the west"),
        (".byte 0xff, 0xff", ".byte", "no AIE2 instruction"),
        ("j #0x3000", "", "left its program"),
    ] {
        let fault = try_run(body, &[]).unwrap_err();
        assert!(fault.bundle.contains(instruction) && fault.reason.contains(reason), "{fault}");
    }
}

#[test]
fn a_stall_in_the_middle_of_a_bundle_repeats_nothing() {
    let program = assemble(".verbatim \n mov r0, SS ; mov ms, r1 ; acq #48, r1 \n done").unwrap();
    let (mut core, mut ports) = (Core::new(&program, 0, 2), Loopback::default());
    let mut run = |ports: &mut Loopback| core.run([None, None, None, None], ports, 9).unwrap();
    assert_eq!(run(&mut ports), Stop::Waiting(Wait::StreamIn));
    ports.stream.push_back(StreamWord { data: 5, last: false });
    for _ in 0..2 {
        assert_eq!(run(&mut ports), Stop::Waiting(Wait::Lock { lock: 48, value: 0 }));
        assert_eq!(ports.stream, [StreamWord::default()]);
    }
}
