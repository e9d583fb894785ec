//! What each pass does to a kernel, as its user sees it.

use xpu::DeviceInfo;
use xpu::kernel::ir::{self, Builder, Expr, Op, Shape};
use xpu::prelude::*;

fn without_f64() -> DeviceInfo {
    let mut info = super::checked_cpu().info().clone();
    info.capabilities.f64 = false;
    info
}

const WIDE: bool = false;

#[kernel]
fn simplified(item: Item, values: &[f32], step: u32, result: &mut f32) {
    let weights = [0.25, (1.0 / 3.0) as f32];
    let _never_read = *result as f64;
    if WIDE {
        *result = (*result as f64).sqrt() as f32;
    }
    #[unroll]
    for k in 0..2 {
        *result += weights[k];
    }
    let twice = step * 2;
    let at = item.index() + twice;
    if at < values.len() {
        *result += values[at] + weights[at % 2];
    }
    *result += values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f32>();
}

#[test]
fn what_is_known_is_worked_out_and_what_is_proved_is_not_checked() -> xpu::Result<()> {
    let kernel = simplified::definition().ir(&without_f64())?;
    let (text, c) = (kernel.to_string(), simplified::definition().source(&without_f64())?.text);
    for expected in [
        "[0.25f32, 0.33333334f32]",
        "weights[1i32 /* proved */]",
        "let twice: u32 = step * 2u32; // uniform",
        "let at: u32 = item.index() + twice;\n",
    ] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
    assert!(c.contains("*result += values[at] + weights.at[at % 2u];"), "{c}");
    assert!(!c.contains("sqrt") && !ir::c::print(&kernel).may_report, "{c}");
    Ok(())
}

#[kernel]
fn ignores_a_bad_read(_item: Item, values: &[f32]) {
    let _ = values[9];
}

#[test]
fn a_check_outlives_the_value_that_it_guards() {
    super::on_npus_too(|device| {
        let queue = device.new_queue()?;
        let launched = ignores_a_bad_read::launch(&queue, 1, &device.zeros(9)?);
        assert!(launched.and_then(|()| queue.finish()).is_err());
        Ok(())
    });
}

#[test]
fn the_builder_refuses_mixed_types_and_divergent_barriers() {
    let mut builder = Builder::new("mixed", Shape::Item, 1);
    builder.operation(Op::Add, &[Expr::count(1), ir::Literal::from(true).into()]);
    assert_eq!(builder.finish().unwrap_err().0, "`add` cannot take `u32` and `bool`");

    let mut builder = Builder::new("divergent", Shape::Group, 8);
    let is_first = builder.declare("is_first", true, ir::Literal::from(false).into());
    let item = builder.open_line("i", [Expr::count(0), Expr::count(8)]);
    let test = builder.operation(Op::Eq, &[item, Expr::count(0)]);
    builder.assign(is_first.clone(), test);
    builder.close_loop();
    builder.open();
    builder.barrier();
    let waits = builder.close(Expr::unit());
    builder.choose(is_first, waits, Expr::unit().into());
    assert!(builder.finish().unwrap_err().0.contains("only some items"));
}
