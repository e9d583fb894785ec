use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

/// The original takes a BMP file's first bytes, header included, as its pixels.
#[test]
fn matches_the_original_on_the_bytes_that_it_reads() {
    for (name, side) in [("192", 192), ("rgb", 1024)] {
        let Some(expected) = Expected::read(&format!("dwt2d/expected-{name}.txt")) else { return };
        let bytes = std::fs::read(data(&format!("dwt2d/{name}.bmp")).unwrap()).unwrap();
        let raw = scratch_file(&format!("dwt2d/{name}.raw"), &bytes[..3 * side * side]);
        for outputs in solve("dwt2d", &format!("width={side} height={side}"), &[raw]) {
            let mut values = outputs.to_f64("coefficients").unwrap();
            values.iter_mut().for_each(|it| *it = (*it + 128.0).clamp(0.0, 255.0));
            for (plane, values) in
                ["plane_r", "plane_g", "plane_b"].iter().zip(values.chunks(side * side))
            {
                expected.check(plane, values, 0.0, 0.0);
            }
        }
    }
}

/// Two rows of two pixels, stored bottom-up as blue, green, red, each row padded to 8 bytes.
fn bitmap() -> Vec<u8> {
    let header = [70u32, 0, 54, 40, 2, 2, 1 | 24 << 16, 0, 16, 0, 0, 0, 0].map(u32::to_le_bytes);
    [b"BM", header.as_flattened(), &[9, 8, 7, 12, 11, 10, 0, 0, 3, 2, 1, 6, 5, 4, 0, 0]].concat()
}

#[test]
fn a_bitmap_is_read_as_a_picture_and_comes_back_from_either_wavelet() {
    let files = [scratch_file("dwt2d/two.bmp", bitmap())];
    for wavelet in ["5/3", "9/7"] {
        for outputs in
            solve("dwt2d", &format!("levels=1 direction=inverse wavelet={wavelet}"), &files)
        {
            assert_eq!(outputs.get::<u8>("image").unwrap(), Vec::from_iter(1..=12));
        }
    }
    assert!(refusal("dwt2d", "levels=2", &files).contains("cannot be halved 2 times"));
    assert!(refusal("dwt2d", "", &[scratch_file("dwt2d/one.raw", [0; 3])]).contains("10500 bytes"));
    fuzz("dwt2d", "levels=1", &[&bitmap()]);
}

/// The 9/7's high-pass filter has four vanishing moments, and its low-pass filter a gain of 1.
#[test]
fn the_irreversible_wavelet_sees_no_detail_in_a_parabola() {
    let row = (0..16u8).flat_map(|x| [x * x, 255, 0]);
    let file = scratch_file("dwt2d/parabola.raw", Vec::from_iter(row).repeat(2));
    for outputs in solve("dwt2d", "width=16 height=2 levels=1 wavelet=9/7", &[file]) {
        let values = outputs.to_f64("coefficients").unwrap();
        assert!(values[8..14].iter().all(|detail| detail.abs() < 1e-5), "{values:?}");
        assert!(values[32..40].iter().all(|low| (low - 0.5).abs() < 1e-5), "{values:?}");
    }
}
