//! Data-parallel training of a line, `y = slope * x + offset`: each rank has a share of the points,
//! and an allreduce sums their gradients.
//!
//! ```text
//! cargo build --release --example collectives
//! xpu collectives launch -n 4 -- target/release/examples/collectives
//! ```
//!
//! It also runs alone, and under `mpirun`, `srun` or `torchrun --no-python`.

use xpu::collectives::{Communicator, Reduction, Result};

const POINTS: usize = 1000;

fn main() -> Result<()> {
    let world = Communicator::from_env()?;
    let own =
        (world.rank()..POINTS).step_by(world.size()).map(|index| index as f32 / POINTS as f32);
    let points: Vec<_> = own.map(|x| (x, 3.0 * x - 1.0)).collect();

    let (mut slope, mut offset) = (0.0, 0.0);
    for _ in 0..500 {
        let mut gradient = [0.0; 2];
        for (x, y) in &points {
            let error = slope * x + offset - y;
            gradient = [gradient[0] + error * x, gradient[1] + error];
        }
        // Every rank gets the same bits, so the copies of the model never drift apart.
        world.allreduce_in_place(&mut gradient, Reduction::Sum)?;
        slope -= gradient[0] / POINTS as f32;
        offset -= gradient[1] / POINTS as f32;
    }
    if world.rank() == 0 {
        println!(
            "{} ranks over {}: y = {slope:.3} x {offset:+.3}",
            world.size(),
            world.transport()
        );
    }
    Ok(())
}
