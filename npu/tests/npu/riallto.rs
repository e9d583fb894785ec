//! Riallto's six video designs, unmodified, against models of their kernels.

use xpu_npu::format::{Image, Instructions};
use xpu_npu::harness::{Options, Test, Tolerance};
use xpu_npu::{Binary, Tile};

use crate::support::{data, fresh, run_with};

type Pixel = [u8; 4];

/// Sets the run-time parameters, which are words that the stream writes to each core's memory,
/// as Riallto's host code does. `parameters` gives them by core, in the order of their addresses.
fn with_parameters(stream: &Instructions, parameters: [&[i32]; 4]) -> Instructions {
    let mut words = stream.words().to_vec();
    for (core, values) in (0..).zip(parameters) {
        let write = 2 << 24 | u32::from(Tile::core(0, core).row) << 8;
        let mut places: Vec<_> = (0..words.len()).filter(|&at| words[at] == write).collect();
        places.sort_by_key(|&at| words[at + 1]);
        assert_eq!(places.len(), values.len());
        places.into_iter().zip(values).for_each(|(at, &value)| words[at + 2] = value as u32);
    }
    Instructions::from_words(words).unwrap()
}

fn matches(
    name: &str,
    frames: u32,
    parameters: [&[i32]; 4],
    model: impl Fn(&[Pixel], usize) -> Vec<u8>,
) {
    for (width, height) in [(1280, 720), (1920, 1080)] {
        let Some(path) = data(&format!("K/{name}_{height}p")) else { return };
        let stream = Instructions::read(path.with_extension("seq")).unwrap();
        let binary = Binary {
            image: Image::read(path.with_extension("xclbin")).unwrap(),
            instructions: with_parameters(&stream, parameters),
        };
        let frame = fresh(width * height, |random| random.u32(..).to_le_bytes());
        let expected = model(&frame, width);
        let test = Test::new().input(frame.as_flattened()).output::<u8>(expected.len());
        let outcome =
            run_with(&test, &binary, Options { iterations: frames, ..Options::default() });
        let outcome = outcome.unwrap_or_else(|error| panic!("{height}p: {error}"));
        let verdict = outcome.buffers.compare(1, &expected, Tolerance::EXACT);
        assert!(
            verdict.passed() && outcome.warnings.is_empty(),
            "{height}p: {verdict:#?} {:?}",
            outcome.warnings
        );
    }
}

/// OpenCV's five kinds, with a maximum of 255.
fn threshold(value: u8, level: i32, kind: i32) -> u8 {
    let [below, above] =
        [[0, 255], [255, 0], [value, level as u8], [0, value], [value, 0]][kind as usize];
    if i32::from(value) > level { above } else { below }
}

/// The kernel in all binaries but edge_detect's has each selection the other way round, unlike today's
/// source. color_detect's MLIR relies on that: it keeps a range with "to zero", then "binary inverted".
fn early_threshold(value: u8, level: i32, kind: i32) -> u8 {
    threshold(value, level, [1, 0, 2, 4, 3][kind as usize])
}

fn gray([r, g, b, _]: Pixel) -> u8 {
    ((9798 * u32::from(r) + 19_235 * u32::from(g) + 3736 * u32::from(b) + 16_384) >> 15) as u8
}

fn hue([r, g, b, _]: Pixel) -> u8 {
    let (most, least) = (r.max(g).max(b), r.min(g).min(b));
    let (base, plus, minus) = match most {
        _ if most == least => return 0,
        _ if most == g => (171, b, r),
        _ if most == r => (1, g, b),
        _ => (341, r, g),
    };
    let step = 85 * 512 / i32::from(most - least);
    (((base << 9) + (i32::from(plus) - i32::from(minus)) * step) >> 10) as u8
}

fn weighted(a: u8, b: u8, alpha: i32, beta: i32) -> u8 {
    ((i32::from(a) * alpha + i32::from(b) * beta) >> 14).clamp(0, 255) as u8
}

/// The positions before, at and after one of `count`, with the ends repeated.
fn around(at: usize, count: usize) -> [usize; 3] {
    [at.saturating_sub(1), at, (at + 1).min(count - 1)]
}

fn thresholded(pixel: Pixel, parameters: &[i32]) -> Pixel {
    std::array::from_fn(|channel| {
        early_threshold(pixel[channel], parameters[channel], parameters[4])
    })
}

#[test]
fn colour_threshold_on_one_core() {
    let levels = [200, 90, 140, 10, 3];
    matches("color_threshold_v1", 1, [&levels, &[], &[], &[]], |frame, _| {
        frame.iter().flat_map(|&pixel| thresholded(pixel, &levels)).collect()
    });
}

#[test]
fn colour_threshold_with_a_quarter_of_the_frame_on_each_core() {
    let levels: [&[i32]; 4] = [
        &[200, 90, 140, 10, 0],
        &[50, 60, 70, 80, 1],
        &[130, 20, 240, 99, 2],
        &[77, 177, 7, 127, 4],
    ];
    matches("color_threshold_v2", 1, levels, |frame, _| {
        let quarters = frame.chunks(frame.len() / 4).zip(levels);
        quarters
            .flat_map(|(pixels, levels)| pixels.iter().flat_map(|&it| thresholded(it, levels)))
            .collect()
    });
}

#[test]
fn colour_detect() {
    let ranges = [[40, 20], [200, 130]];
    matches("color_detect", 1, [&[], &ranges[0], &ranges[1], &[]], |frame, _| {
        let pixels = frame.iter().flat_map(|&pixel| {
            let [first, second] = ranges.map(|[upper, lower]| {
                early_threshold(early_threshold(hue(pixel), upper, 3), lower, 1)
            });
            let [r, g, b, alpha] = pixel;
            let mask = first | second;
            [r & mask, g & mask, b & mask, alpha]
        });
        pixels.collect()
    });
}

/// The filter's core reads its weights when it ends a frame, so they apply from the second on.
#[test]
fn edge_detect() {
    let weights = [0, 1, 0, 1, -4, 1, 0, 1, 0].map(|weight| weight << 12);
    let (level, alpha, beta) = (60, 6000, 12_000);
    matches("edge_detect", 2, [&[], &weights, &[level], &[alpha, beta, 0]], |frame, width| {
        let grays: Vec<_> = frame.iter().map(|&pixel| gray(pixel)).collect();
        let pixels = frame.iter().enumerate().flat_map(|(at, pixel)| {
            let rows = around(at / width, frame.len() / width).into_iter();
            let mut columns = around(at % width, width);
            // The kernel keeps a vector for its next step after shifting it, not before.
            columns[0] -= usize::from(columns[1] >= 64 && columns[1].is_multiple_of(32));
            let window = rows.flat_map(|row| columns.map(|x| grays[row * width + x]));
            let sum: i32 =
                window.zip(weights).map(|(value, weight)| i32::from(value) * weight).sum();
            let edge = threshold((sum >> 12).clamp(0, 255) as u8, level, 0);
            [0, 1, 2, 3]
                .map(|channel| weighted([edge, 255][channel / 3], pixel[channel], alpha, beta))
        });
        pixels.collect()
    });
}

/// The weights of the grey value and of its median, an offset, a threshold, its kind and maximum.
const DENOISE: [i32; 6] = [5000, 11_000, 0, 70, 3, 255];

fn denoised(frame: &[Pixel], width: usize) -> Vec<u8> {
    let [alpha, beta, _, level, kind, _] = DENOISE;
    let pixels = frame.chunks(width).flat_map(|row| {
        (0..width).map(move |x| {
            let mut window = around(x, width).map(|x| gray(row[x]));
            window.sort_unstable();
            early_threshold(weighted(gray(row[x]), window[1], alpha, beta), level, kind)
        })
    });
    pixels.collect()
}

#[test]
fn denoise_as_a_pipeline() {
    matches("denoise_task_parallel", 1, [&[], &[], &DENOISE[..3], &DENOISE[3..]], denoised);
}

#[test]
fn denoise_with_a_row_on_each_core() {
    matches("denoise_data_parallel", 1, [&DENOISE; 4], denoised);
}
