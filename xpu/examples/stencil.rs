//! Heat spreading along a rod, on the default device or the one in `XPU_DEVICE`.
use xpu::prelude::*;

#[kernel]
fn diffuse(item: Item, heat: &[f32], rate: f32, next: &mut f32) {
    let i = item.index();
    let left = if i > 0 { heat[i - 1] } else { heat[i] };
    let right = if i + 1 < heat.len() { heat[i + 1] } else { heat[i] };
    *next = heat[i] + rate * (left + right - 2.0 * heat[i]);
}

fn main() -> xpu::Result<()> {
    let device = xpu::default_device()?;
    let mut heat = device.upload(&[0.0, 0.0, 0.0, 64.0, 0.0, 0.0, 0.0])?;
    let mut next = device.zeros(heat.len())?;
    for _ in 0..2 {
        diffuse::launch(&device.queue(), heat.len(), &heat, 0.25, &mut next)?;
        std::mem::swap(&mut heat, &mut next);
    }
    println!("{device}: {:?}", heat.to_vec()?);
    Ok(())
}
