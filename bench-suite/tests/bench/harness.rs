//! The harness's promises, on workloads that record what is done to them.

use std::cell::RefCell;
use std::time::Duration;

use xpu_bench::{Case, Error, Plan, Record, Result, Results, Session, Settings, Workload, verify};

/// Claims to take `milliseconds`, and logs each call.
struct Scripted<'a> {
    log: &'a RefCell<String>,
    milliseconds: u64,
    is_right: bool,
}

impl Workload for Scripted<'_> {
    fn reset(&mut self) -> Result<()> {
        self.log.borrow_mut().push('-');
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        *self.log.borrow_mut() += &self.milliseconds.to_string();
        Ok(())
    }

    fn own_time(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.milliseconds))
    }

    fn verify(&mut self) -> Result<()> {
        self.log.borrow_mut().push('v');
        verify::that(self.is_right, || "it is wrong".to_owned())
    }
}

const THREE_RUNS: Plan = Plan { iterations: Some(3), warmup: Some(1), budget: Duration::ZERO };

/// Races ours, at 2 ms, against a peer at 8 ms, each doing four operations.
fn race(ours_is_right: bool, peer_is_right: bool) -> (Results, String) {
    let log = RefCell::default();
    let scripted = |milliseconds, is_right| Ok(Scripted { log: &log, milliseconds, is_right });
    let case = Case::new("=work", &xpu::open("cpu").unwrap()).param("n", 5).operations(4);
    let mut session = Session::new("test", THREE_RUNS);
    session
        .measure(case.peer("other", || scripted(8, peer_is_right)), || scripted(2, ours_is_right));
    (session.finish(), log.take())
}

#[test]
fn each_run_follows_a_reset_and_the_peer_takes_turns() {
    let (results, log) = race(true, true);
    assert_eq!(log, "-2-8-2-8-2-8-2-8vv");
    let record = &results.results[0];
    assert_eq!((record.median_seconds, record.peer_seconds), (Some(0.0005), Some(0.002)));
    assert_eq!((record.verified, record.iterations, record.speedup()), (true, 3, Some(4.0)));
}

#[test]
fn a_wrong_result_has_no_time() {
    let results = race(false, true).0;
    let json = serde_json::to_value(&results.results[0]).unwrap();
    assert_eq!((&json["verified"], json["median_seconds"].is_null()), (&false.into(), true));
    assert_eq!(json.to_string().matches("_seconds").count(), 1);
    assert_eq!(json["error"], "verification failed: it is wrong");
    assert!(results.to_string().contains("FAILED"));
}

#[test]
fn a_wrong_peer_loses_only_its_own_time() {
    let record = race(true, false).0.results.remove(0);
    assert_eq!((record.median_seconds, record.peer_seconds), (Some(0.0005), None));
    assert!(record.notes[0].contains("it is wrong"));
}

#[test]
fn a_failure_does_not_stop_the_next_case() {
    let (device, log) = (xpu::open("cpu").unwrap(), RefCell::default());
    let mut session = Session::new("test", Plan::ONCE);
    session.measure::<Scripted>(Case::new("a", &device), || Err(Error::Invalid("no".to_owned())));
    let prepare = || Ok(Scripted { log: &log, milliseconds: 1, is_right: true });
    session.measure(Case::new("b", &device), prepare);
    let outcome = |record: &Record| (record.verified, record.bad_input);
    let outcomes: Vec<_> = session.finish().results.iter().map(outcome).collect();
    assert_eq!(outcomes, [(false, true), (true, false)]);
}

#[test]
fn a_run_that_outlasts_the_budget_is_not_repeated_on_the_cpu() {
    let log = RefCell::default();
    let mut session = Session::new("test", Plan::default());
    let prepare = || Ok(Scripted { log: &log, milliseconds: 9000, is_right: true });
    session.measure(Case::new("slow", &xpu::open("cpu").unwrap()), prepare);
    assert_eq!(log.take(), "-9000v");
    assert_eq!(session.finish().results[0].median_seconds, Some(9.0));
}

#[test]
fn json_reads_back_and_csv_holds_no_formula() {
    let results = race(true, true).0;
    let read: Results = serde_json::from_str(&serde_json::to_string(&results).unwrap()).unwrap();
    assert_eq!(read.to_string(), results.to_string());
    let mut csv = Vec::new();
    results.write_csv(&mut csv).unwrap();
    assert!(String::from_utf8(csv).unwrap().contains("\ntest,'=work,cpu,"));
}

#[test]
fn counts_are_read_as_people_write_them() {
    let read = |text: &str| Settings::parse([format!(" N = {text}")])?.count("n", 1..=1 << 30);
    for text in ["1048576", "1_048_576", "2^20", "1Mi", "1 MiB", "1024ki", "1.048576e6"] {
        assert_eq!(read(text).unwrap(), Some(1 << 20), "{text}");
    }
    assert_eq!(read("1.5M").unwrap(), Some(1_500_000));
    for text in ["", "0", "-1", "1.5", "nan", "inf", "2^99", "1e30", "4x", "1,000"] {
        assert!(read(text).unwrap_err().to_string().contains("from 1 to 1073741824"), "{text}");
    }
}

#[test]
fn comparisons_name_the_first_difference_and_refuse_nan() {
    let error = verify::close("x", &[1.0f32, 2.5, 9.0], &[1.0, 2.0, 3.0], 0.1, 0.0).unwrap_err();
    assert!(error.to_string().contains("x[1] is 2.5 where 2.0 is expected (2 of 3 differ)"));
    assert!(verify::close("x", &[f32::NAN], &[f32::NAN], 1.0, 1.0).is_err());
    assert!(verify::close("x", &[1.0], &[f32::INFINITY], 1.0, 1.0).is_err());
    assert!(verify::equal("x", &[1], &[1, 2]).is_err());
}

#[test]
fn a_thousands_separator_is_not_read_as_a_list() {
    let counts = |pair| xpu_bench::Settings::parse([pair]).unwrap().counts("n", 0..=9999);
    assert_eq!(counts("n=1,0,24").unwrap(), Some(vec![1, 0, 24]));
    assert!(counts("n=1,024").unwrap_err().to_string().contains("no commas inside"));
}
