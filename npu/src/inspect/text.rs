//! An inspection as text.

use std::fmt::{self, Write};

use super::{BufferUse, Flow, Inspection, Started};
use crate::hardware::{CONTROL_PACKET_BUFFER, Descriptor, TileKind};

/// The host transfers that the text lists.
const MOST_TRANSFERS: usize = 64;

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(uuid) = &self.uuid {
            writeln!(f, "xclbin {uuid}")?;
        }
        if let Some(generation) = self.generation {
            let (product, core) = (generation.product(), generation.core_name());
            writeln!(f, "generation: {generation} ({product}, {core})")?;
        }
        if self.columns > 0 {
            writeln!(f, "columns: {}", self.columns)?;
        }
        for kernel in &self.kernels {
            let arguments = kernel.arguments.iter().map(|it| format!("{} {}", it.c_type, it.name));
            let signature =
                format!("{}({})", kernel.name, arguments.collect::<Vec<_>>().join(", "));
            writeln!(f, "kernel {}", signature.escape_debug())?;
        }
        for used in &self.tiles {
            write!(f, "\n{}", used.tile)?;
            for (bytes, what) in [(used.program_bytes, "program"), (used.data_bytes, "data")] {
                if bytes > 0 {
                    write!(f, ", {bytes} bytes of {what}")?;
                }
            }
            for (lock, value) in &used.locks {
                write!(f, ", lock {lock} = {value}")?;
            }
            writeln!(f)?;
            used.tasks.iter().try_for_each(|task| write!(f, "{task}"))?;
        }
        if !self.flows.is_empty() {
            writeln!(f, "\nroutes")?;
            self.flows.iter().try_for_each(|flow| writeln!(f, "  {flow}"))?;
        }
        if let Some(stream) = &self.stream {
            let (dialect, generation) = (stream.dialect, stream.generation);
            let (operations, waits) = (stream.operations, stream.waits);
            writeln!(
                f,
                "\ninstructions: {dialect} for {generation}, {operations} operations, {waits} waits"
            )?;
            self.transfers.iter().take(MOST_TRANSFERS).try_for_each(|task| write!(f, "{task}"))?;
            if let more @ 1.. = self.transfers.len().saturating_sub(MOST_TRANSFERS) {
                writeln!(f, "  and {more} more transfers")?;
            }
            writeln!(f, "\nhost buffers")?;
            for (index, buffer) in self.buffers.iter().enumerate() {
                writeln!(f, "  buffer {index}: {buffer}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.source, self.route.destination)?;
        if let Some(packets) = &self.packets {
            write!(f, ", packets {packets:?}")?;
        }
        let between = self.route.hops.split_last().map_or(&[][..], |(_, between)| between);
        for (index, hop) in between.iter().enumerate() {
            write!(f, "{} {:?} {}", if index == 0 { ", by" } else { "," }, hop.side, hop.index)?;
        }
        Ok(())
    }
}

impl fmt::Display for BufferUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.read, self.written) {
            (0, 0) => write!(f, "no data")?,
            (read, 0) => write!(f, "input, {read} bytes")?,
            (0, written) => write!(f, "output, {written} bytes")?,
            _ => write!(f, "input and output, {} bytes", self.bytes())?,
        }
        self.trace.iter().try_for_each(|trace| write!(f, ", a trace in bytes {trace:?}"))
    }
}

impl fmt::Display for Started {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  {}", self.channel)?;
        if self.task.runs > 1 {
            write!(f, ", {} times", self.task.runs)?;
        }
        writeln!(f, "{}", if self.task.token { ", sends a token" } else { "" })?;
        for (id, descriptor) in &self.descriptors {
            writeln!(
                f,
                "    descriptor {id}: {}",
                describe(self.channel.tile.kind(), descriptor)?
            )?;
        }
        Ok(())
    }
}

fn describe(kind: TileKind, descriptor: &Descriptor) -> Result<String, fmt::Error> {
    if !descriptor.valid {
        return Ok("not set up".to_owned());
    }
    let mut text = format!("{} bytes at ", 4 * u64::from(descriptor.length));
    match (kind, descriptor.host_place()) {
        (TileKind::Shim, Some((CONTROL_PACKET_BUFFER, word))) => {
            write!(text, "{} of the control packets", 4 * word)?;
        }
        (TileKind::Shim, Some((buffer, word))) => write!(text, "{} of buffer {buffer}", 4 * word)?,
        (TileKind::Shim, None) => text += "an address that is never patched",
        _ => write!(text, "{:#x}", 4 * descriptor.address)?,
    }
    let wrapping = descriptor.dimensions.iter().take_while(|dimension| dimension.wrap != 0).count();
    if wrapping > 0 || descriptor.dimensions[0].stride != 1 {
        text += ", pattern";
        for dimension in descriptor.dimensions.iter().take(wrapping + 1) {
            let count =
                if dimension.wrap == 0 { "*".to_owned() } else { dimension.wrap.to_string() };
            write!(text, " {count}x{}", 4 * dimension.stride)?;
            if dimension.padding != [0; 2] {
                write!(text, " padded {:?}", dimension.padding)?;
            }
        }
    }
    if descriptor.iteration.wrap > 1 {
        write!(
            text,
            ", iterates {}x{}",
            descriptor.iteration.wrap,
            4 * descriptor.iteration.stride
        )?;
    }
    for (verb, step) in [("acquires", descriptor.acquire), ("releases", descriptor.release)] {
        let Some(step) = step else { continue };
        let (whose, lock) = match (kind, step.lock / 64) {
            (TileKind::Memory, 0) => ("west ", step.lock),
            (TileKind::Memory, 2..) => ("east ", step.lock - 128),
            _ => ("", step.lock % 64),
        };
        write!(text, ", {verb} {whose}lock {lock} ({})", step.value)?;
    }
    if let Some(header) = descriptor.packet {
        write!(text, ", packet {}", header.id)?;
    }
    if let Some(next) = descriptor.next {
        write!(text, ", then {next}")?;
    }
    Ok(text)
}
