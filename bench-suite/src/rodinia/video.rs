//! The grey, uncompressed AVI files of heartwall and leukocyte.

use std::path::Path;

use super::{Params, read_bytes};
use crate::{Error, Picture, Result};

/// Frames of one byte to a pixel, each from its top row down.
pub struct Video {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<u8>,
}

impl Video {
    /// Makes `frames` frames from a function of the frame, the row and the column.
    pub fn draw(
        width: usize,
        height: usize,
        frames: usize,
        mut pixel: impl FnMut(usize, usize, usize) -> u8,
    ) -> Result<Self> {
        Params::check_indexable(width as f64 * height as f64 * frames as f64)?;
        let mut pixels = Vec::with_capacity(width * height * frames);
        for (frame, y) in (0..frames).flat_map(|frame| (0..height).map(move |y| (frame, y))) {
            pixels.extend((0..width).map(|x| pixel(frame, y, x)));
        }
        Ok(Self { width, height, pixels })
    }

    /// Reads the first `most` frames, or as many as there are.
    pub fn read(path: &Path, most: usize) -> Result<Self> {
        let bytes = read_bytes(path)?;
        let malformed =
            |at: usize, problem: &str| Error::malformed(path, format!("byte {at}"), problem);
        if !bytes.starts_with(b"RIFF") || bytes.get(8..12) != Some(b"AVI ") {
            return Err(malformed(0, "this is not an AVI file"));
        }
        let word = |at: usize| {
            bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |it| u32::from_le_bytes(*it))
        };
        let (mut video, mut is_top_down, mut at) =
            (Self { width: 0, height: 0, pixels: Vec::new() }, false, 12);
        while at + 8 <= bytes.len() && video.frames() < most {
            let (name, size) = (&bytes[at..at + 4], word(at + 4) as usize);
            // A list's chunks follow its type, so stepping into it is all that it takes.
            if name == b"LIST" || name == b"RIFF" {
                at += 12;
                continue;
            }
            let data = bytes[at + 8..]
                .get(..size)
                .ok_or_else(|| malformed(at, "the file ends within this chunk"))?;
            if name == b"strf" && video.width == 0 {
                let (width, height) = (word(at + 12), word(at + 16) as i32);
                let is_plain = word(at + 20) >> 16 == 8
                    && [0, u32::from_le_bytes(*b"Y800")].contains(&word(at + 24));
                if !is_plain
                    || !(1..=16_384).contains(&width)
                    || !(1..=16_384).contains(&height.unsigned_abs())
                {
                    return Err(malformed(
                        at,
                        "the first stream must be uncompressed 8-bit video, at most 16384 pixels a side",
                    ));
                }
                (video.width, video.height) = (width as usize, height.unsigned_abs() as usize);
                is_top_down = height < 0 || word(at + 24) != 0;
            } else if name == b"00db" || name == b"00dc" {
                let mut pitches = [video.width, video.width.next_multiple_of(4)].into_iter();
                let pitch = pitches.find(|&pitch| size > 0 && pitch * video.height == size);
                let pitch = pitch
                    .ok_or_else(|| malformed(at, "this frame's size is not that in the header"))?;
                for y in 0..video.height {
                    let stored = if is_top_down { y } else { video.height - 1 - y };
                    video.pixels.extend(&data[stored * pitch..][..video.width]);
                }
            }
            at += 8 + size.next_multiple_of(2);
        }
        if video.frames() < 2 {
            return Err(malformed(bytes.len(), "tracking needs at least two frames"));
        }
        Params::check_indexable(video.pixels.len() as f64)?;
        Ok(video)
    }

    pub fn frames(&self) -> usize {
        self.pixels.len() / (self.width * self.height).max(1)
    }

    /// A pixel, or 0 outside the frame.
    pub fn at(&self, frame: usize, y: i32, x: i32) -> f64 {
        let (y, x) = (y as usize, x as usize);
        if y < self.height && x < self.width {
            self.pixels[(frame * self.height + y) * self.width + x].into()
        } else {
            0.0
        }
    }

    /// The last frame with a track for each point, from coordinates listed point by point.
    pub fn with_tracks(&self, xs: &[f64], ys: &[f64]) -> Picture {
        let points: Vec<_> = xs.iter().zip(ys).map(|(&x, &y)| [x as f32, y as f32]).collect();
        let last = |x, y| self.at(self.frames() - 1, y as i32, x as i32) as f32;
        Picture::grey("the tracks, on the last frame", self.width, self.height, last)
            .with_tracks(points.chunks(self.frames()).map(<[_]>::to_vec).collect())
    }
}
