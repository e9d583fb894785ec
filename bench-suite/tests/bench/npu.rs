//! The NPU suite.

use xpu_bench::{Plan, Request, Result, Results, Session, Settings, npu};

fn run(names: &[&str], settings: &[&str], against: Option<&str>) -> Result<Results> {
    let request = Request {
        names: names.iter().map(|name| (*name).to_owned()).collect(),
        devices: vec![xpu::open("npu-emu")?],
        settings: Settings::parse(settings)?,
        against: against.map(str::to_owned),
        ..Request::default()
    };
    let mut session = Session::new("npu", Plan { iterations: Some(1), ..Plan::default() });
    (npu::SUITE.run)(&request, &mut session)?;
    Ok(session.finish())
}

#[test]
fn designs_are_verified_and_counted_beside_the_peer() {
    let results =
        run(&["relu", "matmul"], &["m=128", "k=64", "elements=128"], Some("textbook")).unwrap();
    assert_eq!(results.results.len(), 2);
    for record in &results.results {
        assert!(record.verified && record.metrics.contains_key("bundles"), "{record:?}");
        assert_eq!(record.peer_seconds.is_some(), record.name == "matmul");
    }
}

#[test]
fn bad_requests_are_refused() {
    for (settings, against) in
        [(&["m=128"][..], None), (&["elements=5"], None), (&[], Some("textbook"))]
    {
        assert!(run(&["relu"], settings, against).unwrap_err().is_bad_input());
    }
}
