use crate::Result;

/// The ranks' hosts, which meet while they set up their engines' network. xpu's `Communicator` is
/// one.
pub trait World {
    /// This rank's number.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// Waits until every rank has called it.
    fn barrier(&self) -> Result<()>;

    /// Puts block `j` of rank `i`'s `input` in block `i` of rank `j`'s `output`.
    fn alltoall(&self, input: &[i32], output: &mut [i32]) -> Result<()>;
}
