//! Support for tests that need a device, a tool or data that a machine may lack.

use std::io::Write;

/// Says that a test skipped for want of `requirement`.
///
/// # Panics
///
/// If the comma-separated list in `XPU_REQUIRE` names the requirement.
#[track_caller]
pub fn skip(requirement: &str, reason: impl std::fmt::Display) {
    let required = std::env::var("XPU_REQUIRE").unwrap_or_default();
    assert!(
        !required.split(',').any(|name| name.trim() == requirement),
        "XPU_REQUIRE names `{requirement}`, but {reason}"
    );
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // Not `eprintln!`, which the test runner hides for a test that passes.
    let _ = writeln!(std::io::stderr(), "skipped {test}: needs {requirement}: {reason}");
}
