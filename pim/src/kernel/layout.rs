//! Where operands and results lie in the banks.
//!
//! A "line" counts a bank's columns through its data rows.

use crate::Config;
use crate::address::{COLUMNS, DATA_ROWS, LANES, Location, data_row};
use crate::operation::{FeatureShape, WeightShape};

/// Registers in a file, and so the columns that one automatic instruction covers.
pub(super) const GROUP: usize = 8;
/// Rows that the heap keeps for the partial sums of GEMV.
pub(crate) const PARTIAL_SUM_ROWS: usize = 16;
/// The least distance between vectors, in rows.
const VECTOR_SPACING: usize = 128;

pub(super) fn row_and_column(line: usize) -> (u16, u8) {
    (data_row(line / COLUMNS), (line % COLUMNS) as u8)
}

fn location(channel: usize, bank: usize, line: usize) -> Location {
    let (row, column) = row_and_column(line);
    Location { channel, bank: bank as u8, row, column }
}

/// Vectors that each start in a row of their own and are worked in tiles: eight columns of every
/// bank. The result comes last.
#[derive(Clone, Copy)]
pub(crate) struct LinearLayout {
    pub(crate) tiles: usize,
    vectors: usize,
}

impl LinearLayout {
    pub(crate) fn new(config: &Config, vectors: usize, elements: usize) -> Self {
        Self { tiles: elements.div_ceil(Self::tile(config)), vectors }
    }

    /// Elements in a tile.
    pub(crate) fn tile(config: &Config) -> usize {
        config.channels as usize * config.banks() * GROUP * LANES
    }

    /// Rows that one vector takes.
    pub(crate) fn rows(&self) -> usize {
        self.tiles.div_ceil(COLUMNS / GROUP)
    }

    pub(crate) fn total_rows(&self) -> usize {
        self.rows() * (self.vectors + 1)
    }

    pub(crate) fn operand_row(&self, operand: usize) -> usize {
        operand * self.rows().max(VECTOR_SPACING)
    }

    /// The first row of a compiled kernel's vector. These lie end to end.
    pub(crate) fn packed_row(&self, vector: usize) -> usize {
        vector * self.rows()
    }

    pub(crate) fn result_row(&self) -> usize {
        (2 * VECTOR_SPACING).max(self.operand_row(self.vectors))
    }
}

/// A tensor sorted by feature. A channel's share of a tile, a "piece", holds one feature only,
/// since the channel has one set of scalars at a time. Each channel takes consecutive pieces.
#[derive(Clone, Copy)]
pub(crate) struct FeatureLayout {
    pub(crate) vectors: LinearLayout,
    features: usize,
    pieces_per_feature: usize,
    banks: usize,
}

impl FeatureLayout {
    pub(crate) fn new(config: &Config, shape: FeatureShape) -> Self {
        let banks = config.banks();
        let pieces_per_feature = (shape.batch * shape.spatial).div_ceil(banks * GROUP * LANES);
        let tiles = (shape.features * pieces_per_feature).div_ceil(config.channels as usize);
        let vectors = LinearLayout { tiles, vectors: 1 };
        Self { vectors, features: shape.features, pieces_per_feature, banks }
    }

    /// The feature of a channel's piece of a tile. Padding continues the last one.
    pub(super) fn feature(&self, channel: usize, tile: usize) -> usize {
        ((channel * self.vectors.tiles + tile) / self.pieces_per_feature).min(self.features - 1)
    }

    /// Where a burst of a feature lies, in the tensor that starts at `first_row`.
    pub(crate) fn burst(&self, first_row: usize, feature: usize, burst: usize) -> Location {
        let (bank, line) = (burst % self.banks, burst / self.banks);
        let piece = feature * self.pieces_per_feature + line / GROUP;
        let (channel, tile) = (piece / self.vectors.tiles, piece % self.vectors.tiles);
        location(channel, bank, first_row * COLUMNS + tile * GROUP + line % GROUP)
    }
}

/// Weights cut into bands, of eight outputs for each block of a channel, and tiles of 128 inputs.
/// The bands of all matrices are dealt to the channels in rounds; tiles alternate between even
/// and odd banks. Partial sums follow the weights.
#[derive(Clone, Copy)]
pub(crate) struct GemvLayout {
    pub(crate) rounds: usize,
    pub(crate) tiles: usize,
    matrices: usize,
    bands_per_matrix: usize,
    band: usize,
    channels: usize,
}

impl GemvLayout {
    pub(crate) fn new(config: &Config, shape: WeightShape) -> Self {
        let (channels, band) = (config.channels as usize, config.blocks() * GROUP);
        let bands_per_matrix = shape.outputs.div_ceil(band);
        Self {
            rounds: (shape.matrices * bands_per_matrix).div_ceil(channels),
            tiles: shape.inputs.div_ceil(GROUP * LANES),
            matrices: shape.matrices,
            bands_per_matrix,
            band,
            channels,
        }
    }

    pub(crate) fn weight_rows(&self) -> usize {
        self.tile_line(self.rounds, 0) / COLUMNS
    }

    /// Rows for the partial sums of `batch` inputs, if all are kept at once.
    pub(crate) fn sum_rows(&self, batch: usize) -> usize {
        (self.rounds * batch).div_ceil(COLUMNS / GROUP)
    }

    /// The matrix that a channel works on in a round, unless it idles.
    pub(super) fn matrix(&self, channel: usize, round: usize) -> Option<usize> {
        Some((round * self.channels + channel) / self.bands_per_matrix)
            .filter(|&matrix| matrix < self.matrices)
    }

    /// The first of a tile's 64 lines.
    pub(super) fn tile_line(&self, round: usize, tile: usize) -> usize {
        GROUP * GROUP * (round * self.tiles.div_ceil(2) + tile / 2)
    }

    /// The first of a pass's eight lines of partial sums. If the rows run out they are reused,
    /// as the host has read the earliest sums by then.
    pub(super) fn sum_line(&self, round: usize, item: usize) -> usize {
        let start = self.weight_rows() * COLUMNS;
        start + GROUP * (item * self.rounds + round) % (DATA_ROWS * COLUMNS - start)
    }

    /// An output's round, channel, even bank and register.
    fn owner(&self, matrix: usize, output: usize) -> [usize; 4] {
        let band = matrix * self.bands_per_matrix + output / self.band;
        [band / self.channels, band % self.channels, output % self.band / GROUP * 2, output % GROUP]
    }

    /// Where an output's weights for 16 inputs lie.
    pub(crate) fn weights(&self, matrix: usize, output: usize, burst: usize) -> Location {
        let [round, channel, even_bank, register] = self.owner(matrix, output);
        let tile = burst / GROUP;
        let line = self.tile_line(round, tile) + burst % GROUP * GROUP + register;
        location(channel, even_bank + tile % 2, line)
    }

    /// Where an output's 16 partial sums end up.
    pub(crate) fn sums(&self, matrix: usize, item: usize, output: usize) -> Location {
        let [round, channel, even_bank, register] = self.owner(matrix, output);
        location(channel, even_bank + 1, self.sum_line(round, item) + register)
    }
}
