//! Times safe kernels beside the same work written with `unsafe`, on the device in `XPU_DEVICE`.
//!
//! Each time is the median of launches that are each waited for, and each pair's results must agree.

use std::time::Instant;

use xpu::prelude::*;
use xpu::{Arg, Backend, Grid, Language, Source};

const GROUP: PerDevice = PerDevice::new(64, 256);

#[kernel]
fn scatter(_item: Item, place: &u32, value: &f32, sums: &[Atomic<f32>]) {
    sums[*place].atomic_add(*value);
}

#[kernel(group_size = 256)]
fn unsafe_scatter(group: Group, places: &[u32], values: &[f32], sums: &mut [f32]) {
    for i in group.items(group.index() * 256..group.index() * 256 + 256) {
        sums[places[i]].atomic_add(values[i]);
    }
}

const CUDA_SCATTER: &str = r#"
extern "C" __global__ void scatter(const unsigned* places, const float* values, float* sums, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) atomicAdd(&sums[places[i]], values[i]);
}"#;

#[kernel]
fn histogram(_item: Item, value: &f32, counts: &[Atomic<u32>]) {
    counts[(*value * 256.0) as u32].atomic_add(1);
}

/// The values for which a group has one copy of the bins.
const SHARE: u32 = 1 << 14;

#[kernel(group_size = GROUP)]
fn unsafe_histogram(group: Group, values: &[f32], counts: &mut [u32]) {
    let mut own = group.shared::<u32>(256);
    for bin in group.items(0..256) {
        own[bin] = 0;
    }
    group.barrier();
    for i in group.items(0..SHARE) {
        own[(values[group.index() * SHARE + i] * 256.0) as u32].atomic_add(1);
    }
    group.barrier();
    for bin in group.items(0..256) {
        counts[bin].atomic_add(own[bin]);
    }
}

const CELLS: u32 = 1 << 20;

#[kernel_fn]
fn cell_and_share(position: f32) -> (u32, f32) {
    let x = position * (CELLS - 1) as f32;
    (x as u32, x.fract())
}

#[kernel]
fn deposit(_item: Item, position: &f32, grid: &[Atomic<f32>]) {
    let (cell, share) = cell_and_share(*position);
    grid[cell].atomic_add(1.0 - share);
    grid[cell + 1].atomic_add(share);
}

#[kernel(group_size = 256)]
fn unsafe_deposit(group: Group, positions: &[f32], grid: &mut [f32]) {
    for i in group.items() {
        let (cell, share) = cell_and_share(positions[group.index() * 256 + i]);
        grid[cell].atomic_add(1.0 - share);
        grid[cell + 1].atomic_add(share);
    }
}

#[kernel(group_size = GROUP)]
fn softmax(row: Row, all: &[f32], y: &mut [f32]) {
    let x = row.of(all);
    let top = row.items(0..x.len()).map(|i| x[i]).max();
    let scale = row.items(0..x.len()).map(|i| (x[i] - top).exp()).sum::<f32>().recip();
    for i in row.items(0..x.len()) {
        y[i] = (x[i] - top).exp() * scale;
    }
}

#[kernel(group_size = GROUP)]
fn unsafe_softmax(group: Group, all: &[f32], results: &mut [f32], width: u32) {
    let first = group.index() * width;
    let (x, y) = (&all[first..first + width], &mut results[first..first + width]);
    let top = group.items(0..width).map(|i| x[i]).max();
    let scale = group.items(0..width).map(|i| (x[i] - top).exp()).sum::<f32>().recip();
    for i in group.items(0..width) {
        y[i] = (x[i] - top).exp() * scale;
    }
}

#[kernel(group_size = GROUP)]
fn rms_norm(row: Row, all: &[f32], y: &mut [f32]) {
    let x = row.of(all);
    let square: f32 = row.items(0..x.len()).map(|i| x[i] * x[i]).sum();
    let scale = (square / x.len() as f32).sqrt().recip();
    for i in row.items(0..x.len()) {
        y[i] = x[i] * scale;
    }
}

#[kernel(group_size = GROUP)]
fn unsafe_rms_norm(group: Group, all: &[f32], results: &mut [f32], width: u32) {
    let first = group.index() * width;
    let (x, y) = (&all[first..first + width], &mut results[first..first + width]);
    let square: f32 = group.items(0..width).map(|i| x[i] * x[i]).sum();
    let scale = (square / width as f32).sqrt().recip();
    for i in group.items(0..width) {
        y[i] = x[i] * scale;
    }
}

#[kernel(group_size = GROUP)]
fn argmax(row: Row, all: &[f32], place: &mut f32) {
    let x = row.of(all);
    let top = row.items(0..x.len()).map(|i| x[i]).max();
    *place = row.items(0..x.len()).map(|i| if x[i] == top { i } else { u32::MAX }).min() as f32;
}

#[kernel(group_size = GROUP)]
fn unsafe_argmax(group: Group, all: &[f32], places: &mut [f32], width: u32) {
    let x = &all[group.index() * width..(group.index() + 1) * width];
    let top = group.items(0..width).map(|i| x[i]).max();
    let place = group.items(0..width).map(|i| if x[i] == top { i } else { u32::MAX }).min();
    for _ in group.items(0..1) {
        places[group.index()] = place as f32;
    }
}

#[kernel(group_size = 64)]
fn sparse(row: Row, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut f32) {
    let (start, end) = (starts[row.index()], starts[row.index() + 1]);
    let (columns_here, values_here) = (&columns[start..end], &values[start..end]);
    *y = row.items(0..end - start).map(|k| values_here[k] * x[columns_here[k]]).sum();
}

#[kernel(group_size = 64)]
fn unsafe_sparse(
    group: Group,
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
    x: &[f32],
    y: &mut [f32],
) {
    let (start, end) = (starts[group.index()], starts[group.index() + 1]);
    let total = group.items(start..end).map(|k| values[k] * x[columns[k]]).sum();
    for _ in group.items(0..1) {
        y[group.index()] = total;
    }
}

type Launch<'a, T = f32> = &'a dyn Fn(&mut Buffer<T>) -> xpu::Result<()>;

fn compare<T: Number>(
    device: &Device,
    name: &str,
    outputs: usize,
    safe: Launch<'_, T>,
    other: Launch<'_, T>,
) -> xpu::Result<()> {
    let (queue, mut results) = (device.queue(), [device.zeros(outputs)?, device.zeros(outputs)?]);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..15 {
        for ((launch, result), times) in [safe, other].iter().zip(&mut results).zip(&mut times) {
            queue.fill(&mut *result, T::default())?;
            queue.finish()?;
            let start = Instant::now();
            launch(result)?;
            queue.finish()?;
            times.push(start.elapsed().as_secs_f64() * 1e6);
        }
    }
    let pairs = results[0].to_vec()?.into_iter().zip(results[1].to_vec()?);
    let mut pairs = pairs.map(|(a, b)| (a.cast::<f64>(), b.cast::<f64>()));
    assert!(pairs.all(|(a, b)| (a - b).abs() <= 1e-4 * b.abs()), "{name}: the results differ");
    let [safe, other] = times.map(|mut times| *times.select_nth_unstable_by(7, f64::total_cmp).1);
    println!("{name:<50} {safe:>10.1} {other:>10.1} {:>6.2}", safe / other);
    Ok(())
}

fn scatters(
    device: &Device,
    count: usize,
    length: usize,
    random: &mut fastrand::Rng,
) -> xpu::Result<()> {
    let places = Vec::from_iter((0..count).map(|_| random.u32(..length as u32)));
    let (queue, values) = (device.queue(), Vec::from_iter((0..count).map(|it| (it % 4) as f32)));
    let (given_places, given_values) = (device.upload(&places)?, device.upload(&values)?);
    let safe: Launch<'_> =
        &|sums| scatter::launch(&queue, count, &given_places, &given_values, sums);
    if device.info().backend == Backend::Cpu {
        return compare(
            device,
            &format!("scatter into {length}, beside one plain thread"),
            length,
            safe,
            &|sums| {
                let sums = sums.view_mut().into_host().expect("the CPU's memory is the host's");
                places
                    .iter()
                    .zip(&values)
                    .for_each(|(place, value)| sums[*place as usize] += value);
                Ok(())
            },
        );
    }
    if !device.compiles(Language::Cuda) {
        return compare(
            device,
            &format!("scatter into {length}"),
            length,
            safe,
            // SAFETY: the groups cover the places, each of which is in bounds, and the sums are atomic.
            &|sums| unsafe {
                unsafe_scatter::launch(&queue, count / 256, &given_places, &given_values, sums)
            },
        );
    }
    let kernel =
        device.compile(&Source::new("scatter", Language::Cuda, CUDA_SCATTER))?.kernel("scatter")?;
    compare(
        device,
        &format!("scatter into {length}, beside CUDA's atomicAdd"),
        length,
        safe,
        &|sums| {
            let count = count as u32;
            let args = [
                Arg::read(&given_places),
                Arg::read(&given_values),
                Arg::write(sums),
                Arg::value(&count),
            ];
            // SAFETY: these are its arguments, every place is in bounds, and the sums are atomic.
            unsafe { queue.launch(&kernel, Grid::linear(count.div_ceil(256), 256), &args) }
        },
    )
}

fn main() -> xpu::Result<()> {
    let (device, mut random) = (xpu::default_device()?, fastrand::Rng::with_seed(1));
    let queue = device.queue();
    let count = if device.info().backend == Backend::Cpu { 1 << 24 } else { 1 << 26 };
    println!(
        "{device}, {count} elements\n{:<50} {:>10} {:>10}  ratio",
        "", "safe, µs", "other, µs"
    );
    for length in [1 << 20, 256] {
        scatters(&device, count, length, &mut random)?;
    }

    let x = device.upload(&Vec::from_iter((0..count).map(|_| random.f32())))?;
    let (rows, width) = (count / 4096, 4096);
    // SAFETY: for each of these, the input has that many rows of that width, and the output fits.
    unsafe {
        compare(&device, "softmax", count, &|y| softmax::launch(&queue, rows, &x, y), &|y| {
            unsafe_softmax::launch(&queue, rows, &x, y, width)
        })?;
        compare(&device, "RMS norm", count, &|y| rms_norm::launch(&queue, rows, &x, y), &|y| {
            unsafe_rms_norm::launch(&queue, rows, &x, y, width)
        })?;
        compare(&device, "argmax", rows, &|y| argmax::launch(&queue, rows, &x, y), &|y| {
            unsafe_argmax::launch(&queue, rows, &x, y, width)
        })?;
    }

    // SAFETY: the groups cover the values, which are below 1, and every shared write is atomic.
    unsafe {
        compare(&device, "histogram", 256, &|y| histogram::launch(&queue, count, &x, y), &|y| {
            unsafe_histogram::launch(&queue, count / SHARE as usize, &x, y)
        })?;
        let safe: Launch<'_> = &|y| deposit::launch(&queue, count, &x, y);
        compare(&device, "charge deposit", CELLS as usize + 1, safe, &|y| {
            unsafe_deposit::launch(&queue, count / 256, &x, y)
        })?;
    }

    let rows = count / 256;
    let starts = device.upload(&Vec::from_iter((0..=rows as u32).map(|row| row * 256)))?;
    let columns = device.upload(&Vec::from_iter((0..count).map(|_| random.u32(..rows as u32))))?;
    let safe: Launch<'_> = &|y| sparse::launch(&queue, rows, &starts, &columns, &x, &x, y);
    // SAFETY: the rows partition the entries, and every column is within `x`.
    compare(&device, "CSR times a vector", rows, safe, &|y| unsafe {
        unsafe_sparse::launch(&queue, rows, &starts, &columns, &x, &x, y)
    })
}
