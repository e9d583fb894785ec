use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageReader};

use crate::{Error, Result, read_bytes};

/// A BMP, PGM or PPM file of at most 512 MiB of pixels.
pub fn read_image(path: &Path) -> Result<DynamicImage> {
    let reader = ImageReader::new(Cursor::new(read_bytes(path)?)).with_guessed_format();
    let decoded = reader.map_err(Error::reading(path))?.decode();
    match decoded {
        Ok(image) if image.width() > 0 && image.height() > 0 => Ok(image),
        Ok(_) => Err(Error::malformed(path, "its header", "the image is empty")),
        Err(error) => Err(Error::malformed(path, "as a BMP, PGM or PPM image", error.to_string())),
    }
}
