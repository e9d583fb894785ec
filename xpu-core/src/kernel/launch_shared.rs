//! Where the shared arrays that a launch sizes lie.

use smallvec::SmallVec;
use xpu_ir::{Expr, Given, Kernel, Launch, VariableId};

use crate::launch::ArgKind;
use crate::{Arg, Device, Error, Result};

/// Each array starts where any wide access may.
const ALIGNMENT: u64 = 16;

/// What a kernel says of those arrays.
pub(super) struct LaunchShared {
    kernel: &'static str,
    /// Each with the bytes of an element, if it is a buffer.
    parameters: Vec<(VariableId, usize)>,
    /// Each length, and the bytes of an element.
    arrays: Vec<(Expr, usize)>,
    /// The bytes of the kernel's other shared arrays.
    declared: usize,
}

/// The arrays of one launch.
pub(super) struct Placed {
    /// Each one's offset in bytes, and its length.
    pub(super) arrays: SmallVec<[[u32; 2]; 4]>,
    pub(super) bytes: u32,
}

impl LaunchShared {
    pub(super) fn of(kernel: &Kernel, declared: usize) -> Option<Self> {
        let entry = &kernel.entry;
        let parameters = entry.parameters.iter().map(|id| (*id, entry[*id].ty.bytes()));
        let arrays = kernel.launch_shared.iter();
        (!kernel.launch_shared.is_empty()).then(|| Self {
            kernel: entry.name,
            parameters: parameters.collect(),
            arrays: arrays.map(|(id, length)| (length.clone(), entry[*id].ty.bytes())).collect(),
            declared,
        })
    }

    pub(super) fn place(&self, device: &Device, count: u32, args: &[Arg<'_>]) -> Result<Placed> {
        let given = self.parameters.iter().zip(args).map(|(&(id, bytes), arg)| match arg.0 {
            ArgKind::Memory(region, _) => (id, Given::Elements((region.bytes / bytes) as u32)),
            ArgKind::Value(bytes) => (id, Given::Value(bytes)),
            ArgKind::Shared(_) => (id, Given::Elements(0)),
        });
        let arguments: SmallVec<[_; 16]> = given.collect();
        let (launch, kernel) = (Launch { count, arguments: &arguments }, self.kernel);
        let (mut arrays, mut bytes) = (SmallVec::new(), 0u64);
        for (length, element_bytes) in &self.arrays {
            let length = launch.evaluate(length).ok_or_else(|| {
                Error::Invalid(format!(
                    "the length of a shared array of `{kernel}` has a bad index"
                ))
            })?;
            arrays.push([bytes as u32, length.bits() as u32]);
            // An empty array still has a place, which a bad index reads.
            bytes += (length.bits().max(1) * *element_bytes as u64).next_multiple_of(ALIGNMENT);
        }
        let capabilities = device.capabilities();
        let limit = capabilities.shared_memory.max(capabilities.dynamic_shared_memory);
        let total = bytes + self.declared as u64;
        if total > limit.into() {
            let what =
                format!("{total} bytes of shared memory, which this launch of `{kernel}` needs");
            return Err(Error::unsupported(device.selector(), what, format!("it has {limit}")));
        }
        Ok(Placed { arrays, bytes: bytes as u32 })
    }
}
