use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

#[test]
fn variant_1_matches_the_original() {
    let Some(expected) = Expected::read("srad/expected-v1.txt") else { return };
    for outputs in solve("srad", "steps=100", &[data("srad/image.pgm").unwrap()]) {
        let pixels = outputs.to_f64("pixels").unwrap();
        expected.check("pixels", &pixels, 1.0, 0.0);
        // The original's own ports differ by one level in a few pixels, not in most.
        let known = expected.known_values("pixels");
        assert!(known.iter().filter(|&&(index, value)| pixels[index] != value).count() <= 2);
    }
}

#[test]
fn variant_2_matches_the_original() {
    for n in [128, 2048] {
        let expected = Expected::committed(&format!("srad-v2-{n}.txt"));
        for outputs in solve("srad", &format!("variant=2 rows={n} cols={n} steps=2"), &[]) {
            expected.check("J", &outputs.to_f64("j").unwrap(), 2e-5, 0.0);
        }
    }
}

#[test]
fn a_flat_image_stays_flat_and_a_short_one_is_refused() {
    let flat = scratch_file("srad/flat.pgm", "P2\r\n# flat\r\n2 2\r\n255\r\n51 51\r\n51 51\r\n");
    for outputs in solve("srad", "rows=5", &[flat]) {
        let j = outputs.to_f64("j").unwrap();
        xpu_bench::verify::close("j", &j, &[0.2f64.exp(); 10], 1e-6, 0.0).unwrap();
    }
    let short = scratch_file("srad/short.pgm", "P2 2 2 255 1 2 3");
    assert!(refusal("srad", "", &[short]).contains("short.pgm"));
    fuzz("srad", "steps=1", &[b"P2\n3 2\n255\n1 2 3\n4 5 6\n"]);
}
