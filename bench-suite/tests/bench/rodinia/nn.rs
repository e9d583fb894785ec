use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

const RECORDS: &str = "\
2001  1  2  0  1 ANA        33.0  94.0   10  900
2002  3  4  6  2 BOB        30.0  91.0   20  800
";

#[test]
fn matches_the_original() {
    let Some(list) = data("nn/filelist.txt") else { return };
    let expected = Expected::read("nn/expected-cane4.txt").unwrap();
    let file =
        |part| std::fs::read_to_string(data(&format!("nn/cane4_{part}.db")).unwrap()).unwrap();
    let all: String = (0..4).map(file).collect();
    let lines: Vec<&str> = all.lines().collect();
    for outputs in solve("nn", "", &[list]) {
        let found = outputs
            .get::<u32>("records")
            .unwrap()
            .iter()
            .zip(outputs.get::<f32>("distances").unwrap());
        for ((&record, distance), line) in found.zip(expected.text.lines().skip(1)) {
            let (text, printed) = line.split_once(" --> Distance=").unwrap();
            assert_eq!(lines[record as usize], text);
            assert!((distance - printed.parse::<f32>().unwrap()).abs() < 1e-6);
        }
    }
}

#[test]
fn records_are_read_and_checked() {
    for outputs in solve("nn", "", &[scratch_file("nn/two.db", RECORDS)]) {
        assert_eq!(outputs.get::<u32>("records").unwrap(), [1, 0]);
    }
    let table = scratch_file("nn/two.csv", "name,lon,lat,wind\nAna Maria,94,33,10\nBob,91,30,20\n");
    assert_eq!(solve("nn", "", &[table])[0].get::<f32>("distances").unwrap(), [1.0, 5.0]);
    assert!(refusal("nn", "", &[scratch_file("nn/short.db", &RECORDS[..85])]).contains("line 2"));
    fuzz("nn", "", &[RECORDS.as_bytes()]);
}
