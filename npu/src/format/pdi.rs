//! The programmable device image: boot headers around one or more CDOs.

use super::bytes::{Bytes, from_words};
use super::{Operation, cdo};
use crate::Result;

const MAGIC: [u32; 4] = [0xDD, 0x1122_3344, 0x5566_7788, 0x99AA_BBCC];
const PARTITION_HEADER_BYTES: u64 = 128;
/// The word of a partition header that tells how its CDO is laid out. The next has its size.
const TRANSFORMATION: usize = 28;

pub fn is_pdi(data: &[u8]) -> bool {
    data.starts_with(&from_words(&MAGIC[..2]))
}

pub fn parse(data: &[u8]) -> Result<Vec<Operation>> {
    let bytes = Bytes { format: "PDI", data };
    if !is_pdi(data) {
        return Err(bytes.malformed("it does not start with a PDI's magic number"));
    }
    let table = bytes.part("the image header table", 16, 128)?.words();
    if cdo::checksum(&table[..31]) != table[31] {
        return Err(bytes.malformed("its image header table has the wrong checksum"));
    }
    let (count, first) = (u64::from(table[3]), 4 * u64::from(table[4]));
    let headers = bytes.part("the partition headers", first, count * PARTITION_HEADER_BYTES)?;
    let mut operations = Vec::new();
    let mut end = 0;
    for header in headers.words().chunks(32) {
        let (offset, length) = (4 * u64::from(header[8]), 4 * u64::from(header[1]));
        if offset < end {
            return Err(bytes.malformed("its partitions overlap"));
        }
        operations.extend(match header[TRANSFORMATION] {
            0 => cdo::parse(bytes.part("a partition", offset, length)?.data)?,
            // The header keeps the length from before the transformation.
            1 if count == 1 => {
                let rest = data.get(offset as usize..).unwrap_or_default();
                cdo::parse_transformed(rest, header[TRANSFORMATION + 1].into())?
            }
            kind => {
                let reason =
                    format!("it is transformed in way {kind}, which no open source defines");
                return Err(bytes.malformed(reason));
            }
        });
        end = offset + length;
    }
    Ok(operations)
}

pub fn encode(operations: &[Operation]) -> Vec<u8> {
    wrap(cdo::encode(operations))
}

/// A PDI of one image with one partition. Offsets and lengths are in words.
pub fn wrap(cdo: Vec<u32>) -> Vec<u8> {
    const IMAGE_HEADER: u32 = 0x24;
    const PARTITION_HEADER: u32 = 0x34;
    const PARTITION: u32 = 0x54;
    const DEVICE_ID: u32 = 0x14CA_8093;
    const IMAGE_ID: u32 = 0x1C00_0000;
    /// A CDO, owned by the boot loader, at its default exception level.
    const PARTITION_ATTRIBUTES: u32 = 0x0200_0006;
    let text = |text: &[u8; 4]| u32::from_le_bytes(*text);

    let (length, padded) = (cdo.len() as u32, cdo.len().next_multiple_of(4) as u32);
    let mut words = MAGIC.to_vec();
    let mut header = |size: usize, fields: &[u32]| {
        let end = words.len() + size;
        words.extend(fields);
        words.resize(end - 1, 0);
        words.push(cdo::checksum(fields));
    };
    #[rustfmt::skip]
    header(32, &[
        0x4_0000, 1, IMAGE_HEADER, 1, PARTITION_HEADER, 0, DEVICE_ID, 0, 0, 0,
        text(b"IDPP"), 0x20_1020, 0x30, 0, 0, 0, 0, 1,
    ]);
    header(
        16,
        &[PARTITION_HEADER, 1, 0, 0, text(b"aie_"), text(b"imag"), b'e'.into(), 0, IMAGE_ID],
    );
    header(32, &[padded, length, padded, 0, 0, 0, !0, !0, PARTITION, PARTITION_ATTRIBUTES, 1]);
    words.extend(cdo);
    words.resize((PARTITION + padded) as usize, 0);
    from_words(&words)
}
