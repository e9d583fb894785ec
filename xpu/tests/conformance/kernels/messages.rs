//! `assert!` and `println!`.

use xpu::prelude::*;

use super::{everywhere, on_npus_too};
use crate::support::is_child;

#[kernel_fn]
fn root(x: f32, tag: i64) -> f32 {
    assert!(x >= 0.0, "{x:.2} of {tag} is negative, {{truly}}: {}", x < 0.0);
    x.sqrt()
}

#[kernel]
fn roots(item: Item, tag: i64, x: &mut f32) {
    assert_ne!(*x, 7.0);
    *x = root(*x, tag);
    assert!(item.count() < 400);
}

#[kernel(group_size = 32)]
fn needs_room(group: Group, room: u8) {
    for i in group.items() {
        assert!(group.index() != 2 || i != 9 || room > 200, "only {room:#x}");
    }
}

#[test]
fn a_failed_assertion_is_the_launchs_error() {
    everywhere(|device| {
        let queue = device.new_queue()?;
        let message = |launched: xpu::Result<()>| {
            launched.and_then(|()| queue.finish()).err().map(|it| it.to_string())
        };
        let run = |count: usize, odd: f32| {
            let mut values = vec![4.0; count];
            values[277] = odd;
            roots::launch(&queue, count, -1 << 40, &mut device.upload(&values)?)
        };
        let failed =
            format!("kernel `roots` failed on {}: item 277 failed an assertion", device.selector());
        let expected = format!("{failed}: -2.50 of -1099511627776 is negative, {{truly}}: true");
        assert_eq!(message(run(300, -2.5)), Some(expected));
        assert!(message(run(300, 7.0)).unwrap().ends_with("!= 7.0`, with 7.0 and 7.0"));
        assert!(message(run(400, 1.0)).unwrap().contains("< 400`"));
        assert_eq!(message(run(300, 1.0)), None);
        // SAFETY: it touches no memory.
        let launched = unsafe { needs_room::launch(&queue, 3, 200) };
        assert!(message(launched).unwrap().ends_with("group 2 failed an assertion: only 0xc8"));
        Ok(())
    });
}

#[kernel_fn]
fn announce(row: u32) {
    println!("> row {row}");
}

#[kernel]
fn chatter(row: Row, lines: u32, x: f16) {
    announce(row.index());
    for i in row.items(0..lines) {
        println!("> item {:>4} of {lines}: {x} {:e} {}", i, x as f32 * 1024.0, -3i8);
    }
}

#[test]
fn lines_are_printed_as_rust_would_and_are_bounded() -> xpu::Result<()> {
    if is_child() {
        let queue = xpu::default_device()?.queue();
        println!();
        for lines in [1, 1500] {
            chatter::launch(&queue, 1, lines, f16::from_f32(1.5))?;
            queue.finish()?;
        }
        return Ok(());
    }
    for device in xpu::testing::devices() {
        let mut child = crate::support::this_program();
        child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        child.env("XPU_TEST_CHILD", "1").env("XPU_DEVICE", device.selector().to_string());
        let printed = String::from_utf8(child.output().unwrap().stdout).unwrap();
        let lines: Vec<_> = printed.lines().filter(|line| line.starts_with("> ")).collect();
        assert_eq!(lines.len(), 2 + 1024, "on {device}: {printed}");
        assert_eq!(lines[..2], ["> row 0", "> item    0 of 1: 1.5 1.536e3 -3"]);
        assert!(printed.contains("(477 more lines from kernels are left out)"));
    }
    Ok(())
}

#[kernel]
fn give_up(item: Item, all: &[u32], case: u32, result: &mut u32) {
    if case == 3 {
        panic!("case {case} in item {}", item.index());
    }
    *result = match case {
        0 | 1 => all.get(case).copied().unwrap(),
        _ => unreachable!(),
    };
}

#[test]
fn a_panic_is_the_launchs_error() {
    on_npus_too(|device| {
        let (queue, all, mut result) =
            (device.new_queue()?, device.upload(&[7])?, device.zeros(1)?);
        let mut run = |case| {
            give_up::launch(&queue, 1, &all, case, &mut result).and_then(|()| result.to_vec())
        };
        for (case, text) in (1..).zip(["found a `None`", "`unreachable!()`", "case 3 in item 0"]) {
            let message = run(case).unwrap_err().to_string();
            assert!(message.contains(text), "{message}");
        }
        assert_eq!(run(0)?, [7]);
        Ok(())
    });
}
