//! MPI's own non-blocking collectives among the hosts' leaders, which know the network.
//!
//! Like a message, a collective cannot be abandoned. So it works on buffers of its own, and those
//! of one that never ends are leaked.

use std::ffi::c_int;

use super::{Channel, Handle, Mpi, call};
use crate::algorithms::Flow;
use crate::arithmetic::Arithmetic;
use crate::call::{Header, Span};
use crate::endpoint::{Progress, Task};
use crate::layout::Circle;
use crate::mailbox::Mailbox;
use crate::pattern::Pattern;
use crate::{DType, Job, Operation, Reduction, Result};

/// A call that MPI has, in its terms.
pub(crate) struct FabricCall {
    operation: Operation,
    /// Which of [`Mpi::types`] is summed. Data that is only moved counts as bytes.
    summed: Option<usize>,
    root: c_int,
    position: usize,
    /// The elements of a block.
    count: c_int,
    /// Those of each leader's blocks, and where they start.
    counts: Vec<c_int>,
    starts: Vec<c_int>,
}

impl FabricCall {
    /// `None` for blocks of more `bytes` than MPI can count, and for reductions whose result it
    /// would define otherwise.
    pub(crate) fn new(
        leaders: &Circle,
        Pattern { operation, root }: Pattern,
        Arithmetic { data_type, reduction }: Arithmetic,
        bytes: usize,
    ) -> Option<Self> {
        let summed = match (data_type.real(), reduction) {
            // Open MPI's non-blocking one takes two to three times as long as its blocking one.
            _ if operation == Operation::ReduceScatter => return None,
            _ if !operation.reduces() => None,
            (DType::F32, Reduction::Sum) => Some(0),
            (DType::F64, Reduction::Sum) => Some(1),
            (DType::I32 | DType::U32, Reduction::Sum) => Some(2),
            (DType::I64 | DType::U64, Reduction::Sum) => Some(3),
            _ => return None,
        };
        let count = bytes / summed.map_or(1, |_| data_type.real().size());
        let is_split = operation.splits_input() || operation.splits_output();
        c_int::try_from(if is_split { count * leaders.places().len() } else { count }).ok()?;
        let blocks = (0..leaders.size()).filter(|_| is_split).map(|it| leaders.blocks(it, count));
        Some(Self {
            operation,
            summed,
            root: leaders.member_for(root)? as c_int,
            position: leaders.position,
            count: count as c_int,
            counts: blocks.clone().map(|it| it.len() as c_int).collect(),
            starts: blocks.map(|it| it.start as c_int).collect(),
        })
    }
}

pub(crate) struct Fabric {
    leaders: Channel,
    /// The input and the output, except while MPI has them.
    buffers: [Vec<u8>; 2],
}

impl Fabric {
    /// Every rank of the job calls it, and each leader gets one.
    pub(crate) fn open(job: &Job, is_leader: bool) -> Result<Option<Self>> {
        let leaders = Channel::world(Mpi::load(job)?).split(is_leader)?;
        Ok(is_leader.then(|| Self { leaders, buffers: Default::default() }))
    }

    /// # Safety
    ///
    /// All leaders make the same call, on valid spans that have its blocks.
    pub(crate) unsafe fn run(
        &mut self,
        flow: &Flow<'_>,
        call: FabricCall,
        input: Span,
        output: Span,
    ) -> Result<()> {
        let Channel { mpi, handle: leaders } = self.leaders;
        let mut buffers = std::mem::take(&mut self.buffers);
        for (buffer, bytes) in buffers.iter_mut().zip([input.length, output.length]) {
            // An empty one would have an address that may be MPI_IN_PLACE.
            buffer.resize(buffer.len().max(bytes).max(1), 0);
        }
        let [from, to] = buffers.each_mut().map(|buffer| Span::of_mut(buffer));
        let FabricCall { operation, root, count, .. } = call;
        let element = call.summed.map_or(mpi.byte, |index| mpi.types[index]);
        let own = call.counts.get(call.position).copied().unwrap_or(0);
        let (counts, starts) = (call.counts.as_ptr(), call.starts.as_ptr());
        let held = std::mem::ManuallyDrop::new((buffers, call));
        let mut running = Running { mpi, request: 0, header: flow.header };
        let request = &mut running.request;
        // SAFETY: the buffers have the call's blocks, and they and the counts are freed only once
        // the request has completed.
        unsafe {
            input.copy_to(if operation == Operation::Broadcast { to } else { from });
            let (from, to, sum) = (from.start, to.start, mpi.sum);
            match operation {
                Operation::Broadcast => {
                    call!(mpi, MPI_Ibcast(to, count, element, root, leaders, request))
                }
                Operation::Scatter => call!(
                    mpi,
                    MPI_Iscatterv(
                        from, counts, starts, element, to, own, element, root, leaders, request
                    )
                ),
                Operation::Gather => call!(
                    mpi,
                    MPI_Igatherv(
                        from, own, element, to, counts, starts, element, root, leaders, request
                    )
                ),
                Operation::Allgather => call!(
                    mpi,
                    MPI_Iallgatherv(
                        from, own, element, to, counts, starts, element, leaders, request
                    )
                ),
                Operation::Reduce => {
                    call!(mpi, MPI_Ireduce(from, to, count, element, sum, root, leaders, request))
                }
                _ => call!(mpi, MPI_Iallreduce(from, to, count, element, sum, leaders, request)),
            }?;
        }
        tracing::trace!(%operation, "started MPI's own collective");
        flow.peers.endpoint.drive(&mut running, flow.peers.members)?;
        // SAFETY: the buffer is as long as the output, and MPI has finished with it.
        unsafe { to.copy_to(output) };
        self.buffers = std::mem::ManuallyDrop::into_inner(held).0;
        Ok(())
    }
}

struct Running {
    mpi: &'static Mpi,
    request: Handle,
    header: Header,
}

impl Task for Running {
    fn poll(&mut self, _mailbox: &mut Mailbox) -> Result<Progress> {
        Ok(self.mpi.test(&mut self.request)?.map_or(Progress::Stuck, |_| Progress::Done))
    }

    fn header(&self) -> Option<&Header> {
        Some(&self.header)
    }

    fn needs_polling(&self) -> bool {
        true
    }
}
