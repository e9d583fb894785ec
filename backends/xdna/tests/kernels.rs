//! Compiled kernels through the driver's calls, on its model.
#![cfg(has_preload)]

use std::process::Command;

use xpu_core::kernel::Item;
use xpu_core::{DType, Provider, Result, kernel};
use xpu_npu::Generation;
use xpu_xdna::{XdnaProvider, exec};

const CHILD: &str = "XPU_TEST_HAS_MODEL";

#[kernel]
fn look_up(_item: Item, table: &[u8], value: &mut u8) {
    *value = table[*value];
}

fn launch_and_multiply() -> Result<()> {
    let device = XdnaProvider.open(XdnaProvider.discover().unwrap().remove(0))?;
    let (queue, table) = (device.queue(), device.upload(&[10, 20, 30])?);
    let mut values = device.upload(&[2, 0, 1].repeat(700))?;
    // The view starts and ends inside words.
    look_up::launch(&queue, 2097, &table, values.slice_mut(1..2098)?)?;
    assert_eq!(values.to_vec()?, [vec![2], [10, 20, 30].repeat(699), vec![0, 1]].concat());
    let failed = look_up::launch(&queue, 2100, &table, &mut values).unwrap_err().to_string();
    assert!(failed.contains("item 1 used an index outside `table`"), "{failed}");

    let (mut sums, factors) = ([0; 8], [&[1, 2, 3, 4][..], &[10, 20]]);
    device.multiplier().unwrap().multiply(&queue, DType::I8, [2, 1, 2], factors, &mut sums)?;
    assert_eq!(sums, [50, 0, 0, 0, 110, 0, 0, 0]);
    Ok(())
}

#[test]
fn kernels_and_products_run_through_the_driver() {
    if std::env::var_os(CHILD).is_some() {
        return launch_and_multiply().unwrap();
    }
    for generation in Generation::ALL {
        let mut this = Command::new(std::env::current_exe().unwrap());
        this.env(CHILD, "1");
        let options = exec::Options { generation: Some(generation), ..exec::Options::default() };
        let report = exec::run(this, options).unwrap();
        assert!(report.status.success(), "{generation}");
        assert_eq!((report.runs, report.stops), (3, 0));
    }
}
