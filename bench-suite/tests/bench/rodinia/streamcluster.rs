use xpu_bench::verify;

use super::expected::Expected;
use super::support::{fuzz, load, outputs, refusal, scratch_file, solve};

#[test]
fn matches_the_original() {
    let cases = [
        ("4096x32", "points=4096 chunk=4096 dimensions=32"),
        ("4096x8-chunked", "points=4096 chunk=1024 dimensions=8"),
        ("standard", "points=65536 chunk=65536 dimensions=256"),
    ];
    for (name, settings) in cases {
        let expected = Expected::committed(&format!("streamcluster-{name}.txt"));
        let lines = expected.text.lines().skip(1).filter(|line| !line.trim().is_empty());
        let rows: Vec<Vec<f64>> =
            lines.map(|it| it.split_whitespace().map(|it| it.parse().unwrap()).collect()).collect();
        let settings = format!("{settings} kmin=10 kmax=20");
        let (all, strays) = if name == "standard" {
            let problem = load("streamcluster", &settings, &[]).unwrap();
            (vec![outputs(&problem, &xpu::open("cpu").unwrap(), 1).unwrap()], 3.0)
        } else {
            (solve("streamcluster", &settings, &[]), 0.0)
        };
        for outputs in all {
            for (part, (array, tolerance)) in
                [("ids", 0.0), ("weights", strays), ("centres", 1e-5 + strays * 3e-4)]
                    .into_iter()
                    .enumerate()
            {
                let printed: Vec<f64> =
                    rows.iter().skip(part).step_by(3).flatten().copied().collect();
                verify::close(array, &outputs.to_f64(array).unwrap(), &printed, tolerance, 0.0)
                    .unwrap();
            }
        }
    }
}

#[test]
fn a_file_of_equal_points_ends_with_one_centre() {
    let bytes = 0.5f32.to_le_bytes().repeat(4 * 40);
    for outputs in solve("streamcluster", "", &[scratch_file("streamcluster/equal", &bytes)]) {
        assert_eq!(outputs.get::<f32>("weights").unwrap(), [40.0]);
    }
    assert!(
        refusal("streamcluster", "", &[scratch_file("streamcluster/cut", &bytes[..20])])
            .contains("not whole points")
    );
    let points: Vec<u8> = (0..160u8).flat_map(|it| f32::from(it % 37).to_le_bytes()).collect();
    fuzz("streamcluster", "", &[&points]);
}

#[test]
fn a_table_is_not_taken_for_raw_floats_and_may_be_tiny() {
    for (unit, scale) in [("", 1.0), ("e-25", 1e-25)] {
        let text = format!("x,y\n1{unit},2{unit}\n30{unit},4{unit}\n");
        for outputs in solve("streamcluster", "", &[scratch_file("streamcluster/table", text)]) {
            let centres = outputs.to_f64("centres").unwrap();
            let mut centres: Vec<_> = centres.iter().map(|it| (it / scale).round()).collect();
            centres.sort_by(f64::total_cmp);
            assert_eq!(centres, [1.0, 2.0, 4.0, 30.0]);
        }
    }
}
