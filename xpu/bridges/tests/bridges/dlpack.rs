use dlpk::DLPackTensor;
use ndarray::{Array2, ArrayView2, array};
use xpu::{Backend, View};
use xpu_bridges::dlpack::{export, view, view_mut};

use crate::{Outcome, double};

#[test]
fn another_implementation_reads_our_tensors_and_we_read_its_own() -> Outcome {
    let cpu = xpu::open("cpu")?;
    let buffer = cpu.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let address = buffer.view().host_address();
    let mut ours = export(buffer, &[2, 3])?;
    let theirs = DLPackTensor::try_from(array![[1.0_f32, 0.0, 1.0], [0.0, 4.0, 0.0]])?;
    let queue = cpu.queue();
    view(&queue, theirs.as_ref(), |from| {
        view_mut(&queue, &mut ours, |to| double::launch(&queue, 6, from, to))
    })?;
    let seen = ArrayView2::<f32>::try_from(ours.as_ref())?;
    assert_eq!(seen, array![[2.0, 0.0, 2.0], [0.0, 8.0, 0.0]]);
    assert_eq!(Some(seen.as_ptr().cast_mut()), address);
    Ok(())
}

#[test]
fn a_tensor_that_would_be_misread_is_refused() -> Outcome {
    let cpu = xpu::open("cpu")?;
    let read =
        |tensor: DLPackTensor| view(&cpu.queue(), tensor.as_ref(), |it: View<f32>| it.to_vec());
    let transposed = DLPackTensor::try_from(Array2::<f32>::zeros((2, 3)).reversed_axes())?;
    assert!(read(transposed).unwrap_err().to_string().contains("not row-major"));
    let integers = DLPackTensor::try_from(array![1_i32])?;
    assert!(read(integers).unwrap_err().to_string().contains("holds i32, not f32"));
    assert!(export(cpu.zeros::<f32>(6)?, &[4, 2]).is_err());
    assert_eq!(read(export(cpu.upload(&[7.0_f32])?, &[])?)?, [7.0]);
    assert!(read(export(cpu.zeros::<f32>(0)?, &[3, 0])?)?.is_empty());
    Ok(())
}

#[test]
fn a_tensor_on_a_card_owns_its_buffer_and_crosses_back() -> Outcome {
    for device in xpu::testing::devices_of(Backend::Cuda) {
        let queue = device.new_queue()?;
        let mut tensor = export(device.zeros::<f32>(6)?, &[3, 2])?;
        assert_eq!(tensor.device().to_string(), format!("CUDA:{}", device.selector().index));
        let ones = device.upload(&[1.0; 6])?;
        view_mut(&queue, &mut tensor, |to| double::launch(&device.queue(), 6, &ones, to))?;
        assert_eq!(view(&queue, tensor.as_ref(), |it: View<f32>| it.to_vec())?, [2.0; 6]);
        assert!(view(&xpu::open("cpu")?.queue(), tensor.as_ref(), |_: View<f32>| Ok(())).is_err());
    }
    Ok(())
}
