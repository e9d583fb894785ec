//! Views with a shape and strides.

use xpu::prelude::*;

use super::on_npus_too;

#[kernel_fn]
fn last_of_row(a: Strided<i32, 2>, row: u32) -> i32 {
    let [_, columns] = a.shape();
    a[[row, columns - 1]]
}

#[kernel]
fn combine(item: Item, a: Strided<i32, 2>, b: Strided<i32, 3>, result: &mut i32) {
    *result = a[[item.y(), item.x()]] + b[[1, item.y(), item.x()]] + 100 * last_of_row(a, item.y());
}

#[test]
fn slices_transposes_and_broadcasts_copy_nothing() {
    on_npus_too(|device| {
        let (queue, matrix) = (device.new_queue()?, device.upload(&Vec::from_iter(0..12))?);
        let column = device.upload(&[10_000, 20_000, 30_000])?;
        // The rows of `a` are [5, 9], [6, 10] and [7, 11].
        let a = Strided::new(&matrix, [3, 4])?.slice(0, 1..)?.slice(1, 1..)?.transpose(0, 1)?;
        let b = Strided::new(&column, [3, 1])?.broadcast([2, 3, 5])?;
        let mut results = device.zeros(6)?;
        combine::launch(&queue, [2, 3], a, b, &mut results)?;
        assert_eq!(results.to_vec()?, [10_905, 10_909, 21_006, 21_010, 31_107, 31_111]);

        // This column is outside the shape, though inside the buffer.
        let launched = combine::launch(&queue, [2, 3], a.slice(1, ..1)?, b, &mut results);
        let message = launched.and_then(|()| queue.finish()).unwrap_err().to_string();
        assert!(message.contains("index outside") && message.contains("`a`"), "{message}");
        Ok(())
    });
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> xpu::Result<()> {
    let values = [0; 6];
    let whole = Strided::new(&values[..], [2, 3])?;
    let refusals = [
        (Strided::new(&values[..], [2, 4]).err(), "6 elements where 8"),
        (Strided::with_strides(&values[..], [2, 3], [4, 1]).err(), "needs 7 elements"),
        (whole.slice(1, 1..4).err(), "1..4"),
        (whole.transpose(0, 2).err(), "no axis 2"),
        (whole.broadcast([4, 3]).err(), "only a side of 1 repeats"),
    ];
    for (error, expected) in refusals {
        let message = error.map(|it| it.to_string()).unwrap_or_default();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(whole.slice(0, 2..)?.shape(), [0, 3]);
    Ok(())
}
