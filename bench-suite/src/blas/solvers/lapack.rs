//! The LAPACK in OpenBLAS, through its Fortran symbols.

use xpu::blas::Triangle;

use super::{Call, Method, Operands, Peer, PivotFormat, System};
use crate::blas::peers::{Openblas, padded};
use crate::{Error, Result};

fn address<T>(pointer: *const T) -> usize {
    pointer.expose_provenance()
}

impl Peer for Openblas {
    fn prepare<'a>(&'a self, system: &'a System) -> Result<(Call<'a>, PivotFormat)> {
        let entry = self.find(&format!("{}_", system.solver.name))?;
        let &System { n, sides, .. } = system;
        let (method, size) = (system.solver.method, system.solver.kind.size());
        // The residuals, the factors and sides in single precision, and zcgesv's row sums.
        let lengths = [n * sides * size / 8, n * (n + sides) * size / 16 + 1, n];
        let mut work =
            lengths.map(|it| vec![0.0f64; if method == Method::Refined { it } else { 0 }]);
        let uplo = if system.triangle == Triangle::Lower { b"L" } else { b"U" };
        let call = move |Operands { a, b, x, pivots }: &mut Operands| {
            let starts =
                [a.view_mut().host_address(), b.view().host_address(), x.view_mut().host_address()];
            let ([Some(a), Some(b), Some(x)], Some(pivots)) =
                (starts, pivots.view_mut().host_address())
            else {
                return Err(Error::Failed("the buffers are not in host memory".to_owned()));
            };
            let sizes = [n as i32, sides as i32];
            let [order, count] = sizes.each_ref().map(|it| address(it));
            let mut results = [0i32; 2];
            let [steps, info] = results.each_mut().map(|it| address(&raw mut *it));
            let [wide, narrow, sums] = work.each_mut().map(|it| address(it.as_mut_ptr()));
            let uplo = address(uplo);
            for item in 0..system.batch {
                let a = address(a) + item * n * n * size;
                let [b, x] = [b, x].map(|it| address(it) + item * n * sides * size);
                let pivots = address(pivots.wrapping_add(item * n));
                let words = match method {
                    Method::Getrf => padded(&[order, order, a, order, pivots, info]),
                    Method::Unpivoted => unreachable!("LAPACK has no such symbol"),
                    Method::Gesv => padded(&[order, count, a, order, pivots, x, order, info]),
                    Method::Potrf => padded(&[uplo, order, a, order, info, 1]),
                    Method::Posv => padded(&[uplo, order, count, a, order, x, order, info, 1]),
                    Method::Refined => {
                        let mut words = vec![order, count, a, order, pivots, b, order, x, order];
                        words.extend([wide, narrow]);
                        words.extend(system.solver.kind.is_complex().then_some(sums));
                        words.extend([steps, info]);
                        padded(&words)
                    }
                };
                // SAFETY: these are the routine's arguments, and the buffers have the system's lengths.
                unsafe { entry.call::<()>(&words, [0.0; 4]) };
            }
            match results {
                [steps, 0] => Ok(usize::try_from(steps).ok().filter(|_| method == Method::Refined)),
                [_, info] => Err(Error::Failed(format!("it gave info = {info}"))),
            }
        };
        Ok((Box::new(call), PivotFormat { words: 1, first_row: 1 }))
    }
}
