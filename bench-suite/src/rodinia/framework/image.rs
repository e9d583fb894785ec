use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageReader};

use super::Params;
use crate::{Error, Result, read_bytes};

/// A BMP, PGM or PPM file of at most 512 MiB of pixels.
///
/// The benchmarks work on 8 bits a sample, so more are refused unless rounding was asked for.
pub fn read_image(path: &Path, params: &mut Params) -> Result<DynamicImage> {
    let reader = ImageReader::new(Cursor::new(read_bytes(path)?)).with_guessed_format();
    let decoded = reader.map_err(Error::reading(path))?.decode();
    match decoded {
        Ok(image) if image.width() == 0 || image.height() == 0 => {
            Err(Error::malformed(path, "its header", "the image is empty"))
        }
        Ok(image) => {
            let colour = image.color();
            if !params.may_round()? && colour.bytes_per_pixel() > colour.channel_count() {
                let problem =
                    "it has more than 8 bits a sample; convert it, or add `--set round=yes`";
                return Err(Error::malformed(path, "its header", problem));
            }
            let kind = if colour.has_color() { "colour" } else { "grey" };
            params.say_read(path, &format!("{} x {} {kind} pixels", image.width(), image.height()));
            Ok(image)
        }
        Err(error) => Err(Error::malformed(path, "as a BMP, PGM or PPM image", error.to_string())),
    }
}
