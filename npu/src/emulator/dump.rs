//! The state of the array as files.

use std::path::Path;

use super::{Actor, Emulator};
use crate::Result;
use crate::format::write_file;
use crate::hardware::{Tile, TileKind};

impl Emulator {
    /// Writes `state.txt`, with what each core and channel is doing and all registers and locks,
    /// and `memory_COLUMN_ROW.bin` for each tile in use.
    pub fn dump(&self, folder: impl AsRef<Path>) -> Result<()> {
        let mut text = String::new();
        for tile in Tile::all(self.fabric.columns) {
            let actors = self.actors_in(tile);
            if actors.is_empty() && self.memory(tile).iter().all(|&byte| byte == 0) {
                continue;
            }
            let locks =
                (0..tile.kind().locks()).map(|id| self.fabric.locks.get((tile, id)).value());
            text += &format!("{tile}\n  locks {:?}\n", locks.collect::<Vec<_>>());
            for actor in actors {
                text += &format!("  {actor} {}\n", self.waiter(actor).state);
                let core = self.core(tile).filter(|_| matches!(actor, Actor::Core(_)));
                for (name, value) in core.iter().flat_map(|core| core.core.registers()) {
                    text += &format!("    {name:<10} {value}\n");
                }
            }
            if tile.kind() != TileKind::Shim {
                let name = format!("memory_{}_{}.bin", tile.column, tile.row);
                write_file(folder.as_ref().join(name), self.memory(tile))?;
            }
        }
        write_file(folder.as_ref().join("state.txt"), text.as_bytes())
    }
}
