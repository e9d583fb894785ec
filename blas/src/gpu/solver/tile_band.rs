//! The bands of the eliminations that exchange no rows, for real types on NVIDIA's cards.

use xpu_core::{Architecture, Arg, Backend, DType, Grid};

use crate::Result;
use crate::gpu::{Gpu, Text};
use crate::primitive::{Memory, Operand};

/// The side of a tile.
const ORDER: usize = 64;
/// The most of a band that is worth giving each compute unit.
const UNIT_BYTES: usize = 256 << 10;

kernel_argument! {
    /// Each pair is for the rows, then the columns.
    struct Band {
        strides: [u64; 2],
        lines: [u32; 2],
        tiles: [u32; 2],
        width: u32,
        /// The tiles on the diagonal.
        steps: u32,
        /// The row and column of the matrix at which the band starts.
        origin: u32,
        unused: u32,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TileBand<'a> {
    gpu: &'a Gpu,
    kind: DType,
    is_symmetric: bool,
}

/// Two tiles, with 4 elements after each line.
fn shared_bytes(kind: DType) -> u32 {
    (2 * ORDER * (ORDER + 4) * kind.size()) as u32
}

impl<'a> TileBand<'a> {
    /// The kernel, if the device lets groups that have started wait for each other.
    pub(crate) fn new(gpu: &'a Gpu, kind: DType, is_symmetric: bool) -> Option<Self> {
        let runs = gpu.info().backend == Backend::Cuda
            && matches!(gpu.capabilities().architecture, Architecture::Nvidia(70..))
            && shared_bytes(kind) < gpu.capabilities().dynamic_shared_memory
            && !kind.is_complex();
        runs.then_some(Self { gpu, kind, is_symmetric })
    }

    /// Whether a band so wide of `a` spends more time waiting than on its arithmetic, which the
    /// products would do faster.
    pub(crate) fn takes(&self, a: &Operand, width: usize) -> bool {
        let lines = if self.is_symmetric { a.rows } else { a.rows + a.columns };
        let bytes = lines * width * self.kind.size();
        width <= 4 * ORDER || bytes <= self.gpu.capabilities().compute_units as usize * UNIT_BYTES
    }

    /// Finishes the first `width` rows and columns of `a`.
    pub(crate) fn finish(
        &self,
        a: &Operand,
        width: usize,
        origin: usize,
        failure: Memory,
    ) -> Result<()> {
        let &Self { gpu, kind, is_symmetric } = self;
        let kernel = gpu.kernel(&(kind, is_symmetric), "tile_band", || {
            let text = Text::new(kind).flag("SYMMETRIC", is_symmetric).declare::<Band>();
            text.source("tile_band", &[super::SHARED, include_str!("tile_band.cl")])
        })?;
        let steps = width.div_ceil(ORDER);
        let [down, across] = [a.rows, a.columns].map(|it| steps + (it - width).div_ceil(ORDER));
        let tiles_of = |step| down - step + if is_symmetric { 0 } else { across - step - 1 };
        let groups = (0..steps).map(tiles_of).sum::<usize>();
        let band = Band {
            strides: <[usize; 2]>::from(a.strides()).map(|it| it as u64),
            lines: [a.rows as u32, a.columns as u32],
            tiles: [down as u32, across as u32],
            width: width as u32,
            steps: steps as u32,
            origin: origin as u32,
            unused: 0,
        };
        let bytes = (1 + 2 * down.max(across)) * size_of::<u32>();
        let board = gpu.scratch(bytes)?;
        gpu.queue().fill(board.memory().view_mut().into_slice(..bytes)?, 0)?;
        let matrix = a.start(kind)?.skip(a.step.of(0) * kind.size())?;
        let args = [Arg::value(&band), matrix.write(), board.memory().write(), failure.write()];
        let grid = Grid { shared_bytes: shared_bytes(kind), ..Grid::linear(groups as u32, 256) };
        // SAFETY: these are the kernel's parameters, and it keeps within the checked matrix. A group
        // waits only for those that started before it.
        unsafe { gpu.launch(&kernel, grid, &args) }
    }
}
