//! A guard for the parser of `.npy` headers.

use std::io::{self, Read};

/// The longest header that is read.
pub const LONGEST_HEADER: usize = 4096;

/// Reads a `.npy` file up to its data, unless the header is long, nested or vast in shape.
///
/// Parse only what this returns: `npyz` allocates any length that a header claims, takes
/// exponential time on nested brackets, and overflows on a vast shape. A real array has none of them.
pub fn read_header(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let refuse = |reason| Err(io::Error::new(io::ErrorKind::InvalidData, reason));
    let mut header = Vec::new();
    file.take(12).read_to_end(&mut header)?;
    let end = match header.strip_prefix(b"\x93NUMPY") {
        None => return refuse("it is not a .npy file; write it with `numpy.save`"),
        Some(&[1, _, a, b, _, _]) => 10 + usize::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, 0, 0]) => 12 + usize::from(u16::from_le_bytes([a, b])),
        Some(_) => usize::MAX,
    };
    file.take(end.min(LONGEST_HEADER).saturating_sub(12) as u64).read_to_end(&mut header)?;
    if header.len() != end || header[10..].iter().filter(|byte| b"{[(".contains(byte)).count() > 4 {
        return refuse("its header is cut short, or not that of an array of numbers");
    }
    let shape = header[10..].rsplit(|&byte| byte == b'(').next().unwrap_or_default();
    let extents =
        shape.split(|byte| !byte.is_ascii_digit()).filter_map(|it| str::from_utf8(it).ok());
    let mut extents = extents.filter_map(|it| it.parse::<u128>().ok());
    let count = extents.try_fold(1u128, |count, extent| count.checked_mul(extent.max(1)));
    if count.is_none_or(|count| count > u64::MAX.into()) {
        return refuse("its shape is over the limit of 2^64 elements");
    }
    Ok(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str) -> Vec<u8> {
        [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
    }

    #[test]
    fn a_plain_header_is_read_up_to_the_data() {
        let header = file("{'descr': '<f2', 'fortran_order': False, 'shape': (2,)}\n");
        let mut rest = &[&header[..], b"data"].concat()[..];
        assert_eq!(read_header(&mut rest).unwrap(), header);
        assert_eq!(rest, b"data");
        assert!((0..header.len()).all(|end| read_header(&mut &header[..end]).is_err()));
    }

    #[test]
    fn nested_and_huge_headers_are_refused() {
        let nested = file(&format!("{}1{}", "{".repeat(40), "}".repeat(40)));
        let huge = b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}".to_vec();
        let vast = file("{'descr': '<f2', 'shape': (0, 99999999999, 99999999999)}");
        for bytes in [nested, huge, vast, file(&" ".repeat(LONGEST_HEADER))] {
            assert!(read_header(&mut &bytes[..]).is_err());
        }
    }
}
