//! The kernel cache on disk, seen from several processes.

use std::path::Path;

use xpu::Language;

use crate::support::{Stepper, is_child, is_emulator, on_each_compiler, run_in_child, step};

fn launch_and_count() -> xpu::Result<()> {
    let device = xpu::default_device()?;
    let mut buffer = device.upload(&[3, 4])?;
    Stepper::new(&device)?.run(&device.queue(), buffer.slice_mut(1..)?, 1)?;
    assert_eq!(buffer.to_vec()?, [3, step(4, 1)]);
    let statistics = device.statistics();
    let compiled: usize = std::env::var("COMPILED").unwrap().parse().unwrap();
    assert_eq!(
        (statistics.programs_compiled, statistics.programs_from_disk),
        (compiled, 1 - compiled)
    );
    Ok(())
}

#[test]
fn a_second_process_does_not_compile_and_a_bad_cache_only_costs_time() {
    if is_child() {
        return launch_and_count().unwrap();
    }
    on_each_compiler(Language::Portable, |device| {
        if is_emulator(device) {
            return Ok(());
        }
        let (folder, selector) = (tempfile::tempdir().unwrap(), device.selector().to_string());
        let run = |cache: &Path, compiled: &str| {
            let device = ("XPU_DEVICE", selector.as_ref());
            run_in_child(&[
                device,
                ("XPU_KERNEL_CACHE", cache.as_ref()),
                ("COMPILED", compiled.as_ref()),
            ]);
        };
        run(folder.path(), "1");
        run(folder.path(), "0");
        let children = |path: &Path| path.read_dir().unwrap().map(|child| child.unwrap().path());
        let entries: Vec<_> = children(folder.path()).flat_map(|it| children(&it)).collect();
        for entry in &entries {
            let bytes = std::fs::read(entry).unwrap();
            std::fs::write(entry, &bytes[..bytes.len() - 9]).unwrap();
        }
        run(folder.path(), "1");
        run(folder.path(), "0");
        // Nobody, not even root, can make a folder below a file.
        run(&entries[0].join("unwritable"), "1");
        Ok(())
    });
}
