//! What the model tells about itself.

use bytemuck::bytes_of;
use xpu_npu::Generation;
use xpu_npu::hardware::TileKind;

use super::{Answer, INVALID, Process, UNSUPPORTED};
use crate::abi::{CORE_ROWS, Geometry, Query, QueryArray, TileRows, query};

const ARRAY_VERSION: [u32; 2] = [1, 1];
/// The value of [`QueryArray::parameter`] that lists every process's contexts.
const ALL_CONTEXTS: u32 = 0;

pub fn answer(generation: Generation, process: Process, request: &mut Query) -> Answer<()> {
    tracing::debug!(request.parameter, request.bytes, "GET_INFO");
    let geometry = geometry(generation);
    let answer = match request.parameter {
        query::GEOMETRY => bytes_of(&geometry),
        query::ARRAY_VERSION => bytes_of(&ARRAY_VERSION),
        // No firmware has version 0, and power mode 0 is the default.
        query::FIRMWARE_VERSION => &[0; 16],
        query::POWER_MODE => &[0; 8],
        _ => return Err(UNSUPPORTED),
    };
    if (request.bytes as usize) < answer.len() {
        return Err(INVALID);
    }
    process.write(request.buffer, answer)
}

pub fn answer_array(request: &mut QueryArray) -> Answer<()> {
    request.elements = 0;
    if request.parameter == ALL_CONTEXTS { Ok(()) } else { Err(UNSUPPORTED) }
}

fn geometry(generation: Generation) -> Geometry {
    let rows = |kind: TileKind, first, count| TileRows {
        count,
        first,
        channels: kind.channels().into(),
        locks: kind.locks().into(),
        ..TileRows::default()
    };
    Geometry {
        column_bytes: 0,
        columns: generation.columns().into(),
        rows: 2 + CORE_ROWS as u16,
        version: ARRAY_VERSION,
        cores: rows(TileKind::Core, 2, CORE_ROWS as u16),
        memories: rows(TileKind::Memory, 1, 1),
        shims: rows(TileKind::Shim, 0, 1),
    }
}
