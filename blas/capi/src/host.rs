//! Calls over host pointers.

use std::ffi::{CStr, c_int};

use crate::offload::Cost;
use crate::route;
use crate::site::{Fault, Problem, Result, Site, guarded};
use crate::xerbla::{Handler, fail};

/// Runs `routine` on the CPU, or on the card if it has a `cost` that pays there. A bad argument goes
/// to the interface's handler, and its position is returned; otherwise that is 0.
#[inline(always)]
pub unsafe fn call<H: Handler>(
    name: &CStr,
    parameters: &[&str],
    cost: impl FnOnce() -> Option<Cost>,
    mut routine: impl FnMut(&Site) -> Result,
) -> c_int {
    let outcome = guarded(
        #[inline(always)]
        || {
            let route = route::current()?;
            match &route.card {
                Some(card) if cost().is_some_and(|cost| card.takes(cost)) => card.run(&mut routine),
                _ => routine(&Site { blas: &route.cpu, buffers: None }),
            }
        },
    );
    outcome.map_or_else(|fault| report::<H>(name, parameters, fault), |()| 0)
}

#[cold]
#[allow(clippy::boxed_local, reason = "the callers' common path holds only the pointer")]
unsafe fn report<H: Handler>(name: &CStr, parameters: &[&str], fault: Box<Fault>) -> c_int {
    // A handler may throw or jump, so nothing is left to drop when it is called.
    let position = match *{ fault } {
        Fault::Argument(argument, problem) => {
            let index = parameters.iter().position(|&it| it == argument).unwrap_or(0);
            index as c_int + 1 + c_int::from(problem == Problem::Stride)
        }
        Fault::Blas(error) => fail(name, &error),
    };
    H::report(name, position);
    position
}

#[inline(always)]
pub fn size(name: &'static str, value: impl TryInto<usize>) -> Result<usize> {
    value.try_into().map_err(|_| Fault::argument(name, Problem::Value))
}

#[inline(always)]
pub fn count(value: impl TryInto<usize>) -> usize {
    value.try_into().unwrap_or(0)
}
