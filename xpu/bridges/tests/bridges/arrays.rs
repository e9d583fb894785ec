use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, s};
use xpu::blas::Blas;
use xpu_bridges::{nalgebra as na, ndarray as nd};

use crate::{Outcome, double};

fn numbered(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((i * 7 + j * 3) % 11) as f32)
}

#[test]
fn the_blas_works_in_place_on_blocks_and_transposes_of_ndarrays() -> Outcome {
    let blas = Blas::new(&xpu::open("cpu")?.queue())?;
    let (a, b) = (numbered(9, 8), numbered(10, 7));
    for (m, n, k) in [(5, 4, 6), (1, 3, 2), (3, 1, 1), (0, 2, 2), (2, 2, 0)] {
        let (a, b) = (a.slice(s![1..1 + m, 2..2 + k]), b.slice(s![..2 * n;2, ..k]).reversed_axes());
        let mut c = numbered(8, 8);
        let mut expected = c.clone();
        expected.slice_mut(s![2..2 + m, 1..1 + n]).assign(&a.dot(&b));
        let block = nd::matrix_mut(c.slice_mut(s![2..2 + m, 1..1 + n]))?;
        blas.gemm(1.0, nd::matrix(a)?, nd::matrix(b)?, 0.0, block)?;
        assert_eq!(c, expected);
    }
    let x = Array1::from(vec![1.0_f32, 2.0, 3.0, 4.0, 5.0]);
    let mut y = Array2::<f32>::zeros((3, 2));
    blas.axpy(1.0, nd::vector(x.slice(s![..;-2])), nd::vector_mut(y.column_mut(1)))?;
    assert_eq!(y, ndarray::array![[0.0, 5.0], [0.0, 3.0], [0.0, 1.0]]);
    Ok(())
}

#[test]
fn an_operand_cannot_reach_the_elements_between_its_own() -> Outcome {
    let blas = Blas::new(&xpu::open("cpu")?.queue())?;
    let mut a = numbered(4, 4);
    assert!(nd::matrix(a.slice(s![..;2, ..;2])).is_err());
    assert!(nd::matrix(a.slice(s![..;-1, ..])).is_err());
    assert!(nd::view(a.t()).is_err());
    let row = nd::matrix_mut(a.slice_mut(s![.., ..2]))?.row(0)?;
    let refusal = blas.axpy(1.0, &[1.0_f32; 2], row.batch(&[2])).unwrap_err();
    assert!(refusal.to_string().contains("cannot be a batch"), "{refusal}");
    assert_eq!(a, numbered(4, 4));
    Ok(())
}

#[test]
fn arrays_reach_every_device_and_the_cpu_without_a_copy() -> Outcome {
    let a = numbered(3, 5);
    let matrix = DMatrix::from_fn(4, 6, |i, j| (10 * i + j) as f32);
    for device in xpu::testing::devices() {
        let mut doubled = device.zeros(15)?;
        double::launch(&device.queue(), 15, &nd::upload(device, a.t())?, &mut doubled)?;
        assert_eq!(nd::download(&doubled, (5, 3))?, &a.t() * 2.0);
        assert!(nd::download(&doubled, (5, 2)).is_err() && na::download(&doubled, 5, 2).is_err());
        assert_eq!(nd::array(&doubled, (5, 3)).is_ok(), device.is_host());
        let block = matrix.view((1, 2), (2, 3));
        assert_eq!(na::download(&na::upload(device, &block)?, 2, 3)?, block);
        assert_eq!(na::download(&na::upload(device, &matrix)?, 4, 6)?, matrix);
    }
    let cpu = xpu::open("cpu")?;
    let mut b = Array2::zeros((3, 5));
    double::launch(&cpu.queue(), 15, nd::view(a.view())?, nd::view_mut(b.view_mut())?)?;
    assert_eq!(b, &a * 2.0);
    let mut buffer = cpu.zeros::<f32>(6)?;
    nd::array_mut(&mut buffer, (2, 3))?[[0, 1]] = 1.0;
    na::array_mut(&mut buffer, 2, 3)?[(0, 1)] = 2.0;
    assert_eq!(na::array(&buffer, 6, 1)?.as_ptr(), nd::array(&buffer, 6)?.as_ptr());
    assert_eq!(buffer.to_vec()?, [0.0, 1.0, 2.0, 0.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn the_blas_works_in_place_on_views_of_nalgebra() -> Outcome {
    let blas = Blas::new(&xpu::open("cpu")?.queue())?;
    let a = DMatrix::from_fn(6, 7, |i, j| ((i * 5 + j) % 9) as f64);
    let (left, right) = (a.view((1, 1), (3, 4)), a.view((2, 3), (4, 2)));
    let mut c = DMatrix::from_element(5, 5, -1.0);
    let mut expected = c.clone();
    expected.view_mut((1, 2), (3, 2)).copy_from(&(left * right));
    let mut block = c.view_mut((1, 2), (3, 2));
    blas.gemm(1.0, na::matrix(&left)?, na::matrix(&right)?, 0.0, na::matrix_mut(&mut block)?)?;
    assert_eq!(c, expected);
    let x = DVector::from_fn(7, |i, _| i as f64);
    let mut y = DVector::zeros(6);
    blas.gemv(1.0, na::matrix(&a)?, na::vector(&x), 0.0, na::vector_mut(&mut y))?;
    assert_eq!(y, a * x);
    Ok(())
}
