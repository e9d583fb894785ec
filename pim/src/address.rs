//! Where a byte lies: channel, bank, row and column.

use xpu_core::f16;

use crate::Config;

/// Bytes that one column command moves.
pub const BURST_BYTES: usize = 32;
/// `f16` values in a burst, and lanes in a PIM block.
pub const LANES: usize = 16;
/// Columns in a row.
pub const COLUMNS: usize = 32;
/// Rows in a bank.
pub const ROWS: usize = 0x4000;
/// Rows in a bank that hold data: those without bit 12.
pub const DATA_ROWS: usize = ROWS / 2;

/// Opened in every bank to leave no data row open.
pub const PARK_ROW: u16 = 0x1000;
/// Activated in four banks to enter all-bank mode.
pub const ENTRY_ROW: u16 = 0x17FF;
/// Precharged in banks 0 and 1 to leave all-bank mode.
pub const EXIT_ROW: u16 = 0x1FFF;
/// Holds the registers of the PIM blocks.
pub const REGISTER_ROW: u16 = 0x3FFF;

/// The control burst's column of the register row.
pub const CONTROL_COLUMN: u8 = 0;
/// The scalar registers' column.
pub const SRF_COLUMN: u8 = 1;
/// The first of the program's four columns.
pub const CRF_COLUMN: u8 = 4;
/// The first of `GRF_A`'s eight columns.
pub const GRF_A_COLUMN: u8 = 8;
/// The first of `GRF_B`'s eight columns.
pub const GRF_B_COLUMN: u8 = 24;

/// The bytes of one column.
pub type Burst = [u8; BURST_BYTES];

/// A burst that starts with `values` and ends with zeros.
pub fn burst_of(values: &[f16]) -> Burst {
    let mut burst = Burst::default();
    burst.iter_mut().zip(values.iter().flat_map(|it| it.to_le_bytes())).for_each(|(a, b)| *a = b);
    burst
}

/// The values in a burst.
pub fn lanes_of(burst: &Burst) -> [f16; LANES] {
    std::array::from_fn(|lane| f16::from_le_bytes([burst[2 * lane], burst[2 * lane + 1]]))
}

/// Whether a row holds data, rather than standing for a mode or the registers.
pub fn holds_data(row: u16) -> bool {
    row & PARK_ROW == 0
}

/// The `index`th of the rows that hold data.
pub fn data_row(index: usize) -> u16 {
    exchange_row_bits((index % DATA_ROWS) as u16)
}

fn exchange_row_bits(row: u16) -> u16 {
    row & 0x0FFF | (row & 0x1000) << 1 | (row & 0x2000) >> 1
}

/// One burst of the memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Location {
    /// The pseudo-channel.
    pub channel: usize,
    /// The bank within the channel, counted through its groups.
    pub bank: u8,
    /// The row, numbered as the memory does.
    pub row: u16,
    /// The column.
    pub column: u8,
}

/// How addresses spread over the memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressMap {
    /// The GPU's map, which PIMLibrary and its traces use. It exchanges row bits 12 and 13, so
    /// the rows that hold data come first.
    #[default]
    Vega20,
    /// PIMSimulator's map: the channel changes fastest, then the bank, the column and the row.
    Scheme8,
}

const CHANNEL: usize = 0;
const BANK: usize = 1;
const ROW: usize = 2;
const COLUMN: usize = 3;

impl AddressMap {
    /// A burst's number as digits, lowest first: the coordinate, the digit's weight in it and
    /// its radix. With the default geometry these are the published bit fields.
    fn digits(self, config: &Config) -> [(usize, usize, usize); 9] {
        let (channels, per_group) = (config.channels as usize, config.banks_per_group as usize);
        let mut digits = [(ROW, 1, 1); 9];
        match self {
            Self::Vega20 => {
                let paired = 2 - channels % 2;
                digits = [
                    (COLUMN, 1, 2),
                    (CHANNEL, 1, paired),
                    (COLUMN, 2, 2),
                    (CHANNEL, paired, channels / paired),
                    (BANK, 1, 2),
                    (BANK, per_group, config.bank_groups as usize),
                    (BANK, 2, per_group / 2),
                    (COLUMN, 4, COLUMNS / 4),
                    (ROW, 1, ROWS),
                ];
            }
            Self::Scheme8 => digits[..4].copy_from_slice(&[
                (CHANNEL, 1, channels),
                (BANK, 1, config.banks()),
                (COLUMN, 1, COLUMNS),
                (ROW, 1, ROWS),
            ]),
        }
        digits.map(|(coordinate, weight, radix)| (coordinate, weight.max(1), radix.max(1)))
    }

    fn renumber(self, row: u16) -> u16 {
        if self == Self::Vega20 { exchange_row_bits(row) } else { row }
    }

    /// The burst that holds byte `address`, unless that lies past rank 0.
    pub fn locate(self, config: &Config, address: u64) -> Option<Location> {
        let mut rest = address / BURST_BYTES as u64;
        let mut coordinates = [0; 4];
        for (coordinate, weight, radix) in self.digits(config) {
            coordinates[coordinate] += (rest % radix as u64) as usize * weight;
            rest /= radix as u64;
        }
        (rest == 0).then(|| Location {
            channel: coordinates[CHANNEL],
            bank: coordinates[BANK] as u8,
            row: self.renumber(coordinates[ROW] as u16),
            column: coordinates[COLUMN] as u8,
        })
    }

    /// The address of a burst's first byte.
    pub fn address(self, config: &Config, location: Location) -> u64 {
        let Location { channel, bank, row, column } = location;
        let coordinates = [channel, bank.into(), self.renumber(row).into(), column.into()];
        let digits = self.digits(config).into_iter().rev();
        let burst = digits.fold(0, |burst, (coordinate, weight, radix)| {
            burst * radix as u64 + (coordinates[coordinate] / weight % radix) as u64
        });
        burst * BURST_BYTES as u64
    }
}
