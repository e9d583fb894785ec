//! Safe kernels that own an element or a tile of a view with strides.

use xpu::prelude::*;

use super::everywhere;
use crate::support::random_words;

#[kernel]
fn copy(item: Item, from: Strided<u32, 2>, to: StridedMut<u32, 2>) {
    to[[item.y(), item.x()]] = from[[item.y(), item.x()]];
}

#[test]
fn an_item_writes_its_element_of_a_sliced_and_transposed_view() {
    everywhere(|device| {
        let (from, mut whole) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.upload(&[9; 12])?);
        let to =
            StridedMut::new(&mut whole, [4, 3])?.slice(0, 1..)?.slice(1, 1..)?.transpose(0, 1)?;
        copy::launch(&device.queue(), to.extent(), Strided::new(&from, [2, 3])?, to)?;
        assert_eq!(whole.to_vec()?, [9, 9, 9, 9, 1, 4, 9, 2, 5, 9, 3, 6]);
        Ok(())
    });
}

#[kernel_fn]
fn mark_plane(out: StridedMut<u32, 4>, a: u32, b: u32, mark: u32) {
    for c in out.range(2) {
        for d in out.range(3).rev() {
            out[[a, b, c, d]] += mark;
        }
    }
}

#[kernel]
fn mark_tile(item: Item, out: StridedMut<u32, 4>) {
    for a in out.range(0) {
        for b in out.range(1) {
            mark_plane(out, a, b, item.index() + 1);
        }
    }
}

#[test]
fn each_item_owns_one_tile_of_four_axes() {
    everywhere(|device| {
        let mut marks = device.zeros(3 * 5 * 4 * 7)?;
        let out = StridedMut::new(&mut marks, [3, 5, 4, 7])?.tiles([2, 2, 3, 4])?;
        assert_eq!(out.extent(), [2, 2, 6].into());
        mark_tile::launch(&device.queue(), out.extent(), out)?;
        let owner =
            |i: u32| ((i / 140 / 2 * 3 + i / 28 % 5 / 2) * 2 + i / 7 % 4 / 3) * 2 + i % 7 / 4;
        assert_eq!(marks.to_vec()?, Vec::from_iter((0..420).map(|i| owner(i) + 1)));
        Ok(())
    });
}

#[kernel_fn]
fn lower(tile: Row, out: StridedMut<i32, 2>, amount: i32) {
    for y in out.range(0) {
        for x in tile.items(out.range(1)) {
            out[[y, x]] -= amount;
        }
    }
}

/// Lowers each tile by its greatest value, and counts its even ones.
#[kernel(group_size = 24)]
fn level(tile: Row, values: Strided<i32, 2>, out: StridedMut<i32, 2>, facts: &mut [i32; 2]) {
    let top = tile.tile(out.range(0), out.range(1)).map(|(y, x)| values[[y, x]]).max();
    let mut evens = tile.per_item(0);
    let mut turns = tile.per_item(0);
    for (y, x) in tile.tile(out.range(0), out.range(1)) {
        out[[y, x]] = values[[y, x]];
        evens += 1 - values[[y, x]] % 2;
        turns += 1;
    }
    lower(tile, out, top);
    *facts = [tile.sum(evens), tile.max(turns)];
}

#[test]
fn a_row_reduces_over_its_tile_and_writes_it() {
    everywhere(|device| {
        let values = Vec::from_iter(random_words(6, 21 * 37).iter().map(|it| (it % 999) as i32));
        let (mut results, mut facts) = (device.zeros(values.len())?, device.zeros(3 * 2)?);
        let out = StridedMut::new(&mut results, [21, 37])?.tiles([8, 29])?;
        let given = device.upload(&values)?;
        level::launch(
            &device.queue(),
            out.extent(),
            Strided::new(&given, [21, 37])?,
            out,
            &mut facts,
        )?;
        let results = results.to_vec()?;
        for (tile, facts) in facts.to_vec()?.into_iter().enumerate() {
            let own = || (0..values.len()).filter(|i| i / 37 / 8 * 2 + i % 37 / 29 == tile);
            let top = own().map(|i| values[i]).max().unwrap();
            assert!(own().all(|i| results[i] == values[i] - top), "tile {tile}");
            let evens = own().filter(|i| values[*i] % 2 == 0).count();
            assert_eq!(facts, [evens as i32, own().count().div_ceil(24) as i32]);
        }
        Ok(())
    });
}

#[kernel(group_size = 4)]
fn diagonal(group: Group, out: StridedMut<u32, 2>) {
    for i in group.items(out.range(0)) {
        out[[i, (i + group.index()) % out.shape()[1]]] = group.index() + 1;
    }
}

#[test]
fn a_group_has_the_whole_view() {
    everywhere(|device| {
        let mut results = device.zeros(6)?;
        // SAFETY: each group writes a diagonal of its own.
        unsafe { diagonal::launch(&device.queue(), 2, StridedMut::new(&mut results, [2, 3])?)? };
        assert_eq!(results.to_vec()?, [1, 2, 0, 0, 1, 2]);
        Ok(())
    });
}

#[kernel]
fn write_before(item: Item, out: StridedMut<u32, 1>) {
    out[[item.x().max(1) - 1]] = 7;
}

#[kernel(group_size = 4)]
fn write_all(row: Row, out: StridedMut<u32, 1>) {
    for i in row.items(0..out.shape()[0]) {
        out[[i]] += 1;
    }
}

#[test]
fn another_tiles_element_and_a_launch_of_another_size_are_errors() {
    everywhere(|device| {
        let (queue, mut results) = (device.new_queue()?, device.zeros(2)?);
        let mut out = StridedMut::new(&mut results, [2])?;
        let message = |launched: xpu::Result<()>| {
            launched.and_then(|()| queue.finish()).unwrap_err().to_string()
        };
        let refusals = [
            (
                message(write_before::launch(&queue, 2, out.view_mut())),
                "item 1 used an index outside",
            ),
            (message(write_all::launch(&queue, 2, out.view_mut())), "used an index outside"),
            (message(write_all::launch(&queue, 3, out)), "has 2 x 1 x 1 tiles of [1]"),
        ];
        for (message, expected) in refusals {
            assert!(message.contains(expected) && message.contains("`out`"), "{message}");
        }
        Ok(())
    });
}

#[test]
fn strides_that_lead_to_one_element_twice_are_refused() {
    let mut values = [0; 12];
    for strides in [[0, 1], [2, 1], [2, 2]] {
        let refusal = StridedMut::with_strides(&mut values, [2, 3], strides).err().unwrap();
        assert!(refusal.to_string().contains("two indices"), "{refusal}");
    }
    assert!(StridedMut::with_strides(&mut values, [2, 1, 3], [1, 0, 4]).is_ok());
    assert!(StridedMut::new(&mut values, [3, 4]).unwrap().tiles([1, 0]).is_err());
}
