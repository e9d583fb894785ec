use super::expected::Expected;
use super::support::solve;

#[test]
fn matches_the_original() {
    for boxes in [1, 3] {
        let expected = Expected::committed(&format!("lavaMD-{boxes}.txt"));
        for outputs in solve("lavamd", &format!("boxes={boxes}"), &[]) {
            expected.check("force", &outputs.to_f64("force").unwrap(), 1e-6, 5e-9);
        }
    }
}

/// The variable lowers PoCL's limit below the 100 particles of a box.
#[test]
fn runs_in_groups_smaller_than_a_box() {
    const LIMIT: &str = "POCL_MAX_WORK_GROUP_SIZE";
    if std::env::var_os(LIMIT).is_some() {
        solve("lavamd", "", &[]);
        return;
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let name = "rodinia::lavamd::runs_in_groups_smaller_than_a_box";
    let output = again.args([name, "--exact"]).env(LIMIT, "32").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}
