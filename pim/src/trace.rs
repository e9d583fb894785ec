//! Request streams as PIMLibrary's text traces, `fmtd16.dat` and `fmtd32.dat`.
//!
//! A line has an index, a block (the channel), a thread, a letter (`R`, `W`, or `B` for a
//! barrier), an address and, for a write, its bytes in hex. In `fmtd16.dat` two threads each move
//! half of a burst.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use xpu_files::write_atomically;

use crate::address::{AddressMap, BURST_BYTES, Burst, Location};
use crate::interpreter::Access;
use crate::timing::{self, Cost, Request};
use crate::{Config, Error, Result};

/// The most requests in a trace, over all channels.
pub const MOST_ACCESSES: u64 = 1 << 25;
const LONGEST_LINE: u64 = 4096;
const HALF: usize = BURST_BYTES / 2;
/// Threads that serve a group of eight columns. Each records every barrier.
const THREADS: usize = 16;

/// The requests of each channel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trace {
    /// A stream for each channel, as [`Machine::run`](crate::interpreter::Machine::run) takes them.
    pub streams: Vec<Vec<Access>>,
}

impl Trace {
    /// Its cost, by timing alone.
    pub fn cost(&self, config: &Config) -> Result<Cost> {
        let requests = |stream: &Vec<Access>| stream.iter().map(|&(request, _)| request).collect();
        timing::simulate(config, &self.streams.iter().map(requests).collect::<Vec<_>>())
    }

    /// Writes `fmtd16.dat` and `fmtd32.dat` in `folder`, with PIMLibrary's addresses.
    pub fn save(&self, config: &Config, folder: &Path) -> Result<()> {
        config.check()?;
        for width in [HALF, BURST_BYTES] {
            let path = folder.join(format!("fmtd{width}.dat"));
            write_atomically(&path, |out| self.write(config, width, out))
                .map_err(|source| Error::Write { path, source })?;
        }
        Ok(())
    }

    fn write(&self, config: &Config, width: usize, out: &mut dyn Write) -> io::Result<()> {
        let mut indices = 0u64..;
        let mut record =
            |channel: usize, thread: usize, letter: char, address: u64, data: &[u8]| {
                let index = indices.next().unwrap_or_default();
                write!(out, "{index}\t{channel}\t{thread}\t{letter}\t0x{address:X}")?;
                if data.is_empty() {
                    writeln!(out)
                } else {
                    writeln!(out, "\t{}", hex::encode_upper(data))
                }
            };
        for (channel, stream) in self.streams.iter().enumerate() {
            let mut thread = 0;
            for &(Request { bank, row, column, write, barrier }, data) in stream {
                let start =
                    AddressMap::Vega20.address(config, Location { channel, bank, row, column });
                for (part, data) in data.chunks(width).enumerate() {
                    let (letter, data) = if write { ('W', data) } else { ('R', &[][..]) };
                    record(channel, thread + part, letter, start + (part * width) as u64, data)?;
                }
                thread = if barrier { 0 } else { (thread + 2) % THREADS };
                for thread in 0..if barrier { THREADS } else { 0 } {
                    record(channel, thread, 'B', 0, &[])?;
                }
            }
        }
        Ok(())
    }

    /// Reads either file. Fields may be separated by tabs, commas, semicolons or spaces.
    pub fn read(config: &Config, map: AddressMap, mut text: impl BufRead) -> Result<Self> {
        config.check()?;
        let streams = vec![Vec::new(); config.channels as usize];
        let halves = vec![0; streams.len()];
        let mut reader = Reader { config, map, streams, count: 0, halves };
        let (mut buffer, mut title) = (String::new(), None);
        for line in 1.. {
            let malformed = |problem| Error::Trace { line, problem };
            buffer.clear();
            match text.by_ref().take(LONGEST_LINE).read_line(&mut buffer) {
                Ok(0) => break,
                Ok(length) if length as u64 == LONGEST_LINE => {
                    return Err(malformed(format!("no LF ends it within {LONGEST_LINE} bytes")));
                }
                Ok(_) => {}
                Err(error) => return Err(malformed(error.to_string())),
            }
            let is_separator =
                |it: char| it.is_whitespace() || matches!(it, ',' | ';' | '"' | '\u{feff}');
            let fields: Vec<_> = buffer.split(is_separator).filter(|it| !it.is_empty()).collect();
            let Some(first) = fields.first().filter(|it| !it.starts_with('#')) else { continue };
            let is_address = |field: &&str| field.starts_with("0x") || field.starts_with("0X");
            if reader.count == 0 && first.parse::<u64>().is_err() && !fields.iter().any(is_address)
            {
                title.get_or_insert(line);
            } else {
                reader.record(&fields).map_err(malformed)?;
            }
        }
        if reader.count == 0 {
            let problem = format!("there are no reads or writes; {FORM}");
            return Err(Error::Trace { line: title.unwrap_or(1), problem });
        }
        Ok(Self { streams: reader.streams })
    }
}

const FORM: &str = "a record is `INDEX BLOCK THREAD R|W|B 0xADDRESS`, and `W` adds its bytes";

struct Reader<'a> {
    config: &'a Config,
    map: AddressMap,
    streams: Vec<Vec<Access>>,
    count: u64,
    /// The halves of its burst that each channel's last request has had, as two bits.
    halves: Vec<u8>,
}

impl Reader<'_> {
    fn record(&mut self, fields: &[&str]) -> Result<(), String> {
        let &[index, block, thread, letter, address, ref rest @ ..] = fields else {
            return Err(format!("it has {} fields; {FORM}", fields.len()));
        };
        let number = |what: &str, field: &str| {
            field.parse::<usize>().map_err(|_| format!("the {what} `{field}` is not a number"))
        };
        let (_, channel, _) =
            (number("index", index)?, number("block", block)?, number("thread", thread)?);
        let Some(stream) = self.streams.get_mut(channel) else {
            return Err(format!("block {channel} is not one of {} channels", self.config.channels));
        };
        let digits = address.strip_prefix("0x").or(address.strip_prefix("0X"));
        let address = digits
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .ok_or_else(|| format!("the address `{address}` is not 0x and hex digits"))?;
        let payload = match (letter, rest) {
            ("B" | "b", []) => {
                stream.last_mut().into_iter().for_each(|(request, _)| request.barrier = true);
                return Ok(());
            }
            ("R" | "r" | "O" | "o", []) => Vec::new(),
            ("W" | "w", [payload]) => hex::decode(payload)
                .ok()
                .filter(|bytes| bytes.len() == HALF || bytes.len() == BURST_BYTES)
                .ok_or("a write's bytes must be 32 or 64 hex digits")?,
            _ => {
                return Err(format!(
                    "`{letter}` with {} fields is not a record; {FORM}",
                    fields.len()
                ));
            }
        };
        let offset = (address % BURST_BYTES as u64) as usize;
        if !offset.is_multiple_of(payload.len().max(HALF)) {
            return Err(format!("the address {address:#X} is not aligned to its access"));
        }
        let location = self.map.locate(self.config, address);
        let Location { channel: owner, bank, row, column } =
            location.ok_or_else(|| format!("the address {address:#X} lies past rank 0"))?;
        if owner != channel {
            return Err(format!(
                "block {channel} uses {address:#X}, which the {:?} map puts in channel {owner}; \
                 choose the map and the geometry that the trace was made with",
                self.map
            ));
        }
        let request = Request { bank, row, column, write: !payload.is_empty(), barrier: false };
        let halves = if payload.len() == BURST_BYTES { 0b11 } else { 1 << (offset / HALF) };
        if self.halves[channel] & halves == 0
            && stream.last().is_some_and(|(last, _)| *last == request)
        {
            self.halves[channel] |= halves;
        } else if self.count == MOST_ACCESSES {
            return Err(format!("a trace may have at most {MOST_ACCESSES} requests"));
        } else {
            stream.push((request, Burst::default()));
            (self.count, self.halves[channel]) = (self.count + 1, halves);
        }
        if let Some((_, data)) = stream.last_mut() {
            data[offset..][..payload.len()].copy_from_slice(&payload);
        }
        Ok(())
    }
}
