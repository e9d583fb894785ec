//! Launches a kernel that uses another crate's helper and struct, and calls each chosen domain.

use geometry::{Point, length};
use xpu::prelude::*;

#[kernel]
fn lengths(_item: Item, point: &Point, result: &mut f32) {
    *result = length(*point);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = xpu::open("cpu")?;
    let points = device.upload(&[Point { x: 3.0, y: 4.0 }, Point { x: 5.0, y: 12.0 }])?;
    let mut results = device.zeros(2)?;
    lengths::launch(&device.queue(), 2, &points, &mut results)?;
    assert_eq!(results.to_vec()?, [5.0, 13.0]);
    // What a GPU would compile has the other crate's code too.
    assert!(lengths::definition().source(device.info())?.text.contains("sqrt"));

    #[cfg(feature = "blas")]
    assert_eq!(xpu::blas::Blas::new(&device.queue())?.iamax(&results)?, 1);
    #[cfg(feature = "collectives")]
    xpu::collectives::Communicator::from_env()?
        .allreduce_in_place(&mut results, xpu::collectives::Reduction::Sum)?;
    #[cfg(feature = "npu")]
    {
        let relu = xpu::npu::designs::find("relu")?;
        let (binary, test) = (relu.design(&[])?.build()?, relu.test(&[], 1)?);
        assert!(test.run(&xpu::default_npu()?, &binary, &Default::default())?.passed());
    }
    #[cfg(feature = "pim")]
    {
        let pim = xpu::pim::Pim::new(&xpu::open("pim-emu")?)?;
        let weights = pim.convert_weights(xpu::pim::Matrix::output_major(&[f16::ONE; 2], 1, 2))?;
        let mut sum = [f16::ZERO];
        pim.gemv(&weights, &[f16::ONE; 2], &mut sum)?;
        assert_eq!(sum[0].to_f32(), 2.0);
    }
    Ok(())
}
