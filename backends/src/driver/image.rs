//! Checks a program's image. The drivers take only its address, and believe the sizes and offsets
//! that it holds.

use elf::ElfBytes;
use elf::abi::{SHN_LORESERVE, SHT_DYNSYM, SHT_NOBITS, SHT_REL, SHT_RELA, SHT_SYMTAB};
use elf::endian::LittleEndian;
use elf::section::SectionHeader;
use elf::symbol::SymbolTable;
use xpu_core::{Error, Result};

const ELF: &[u8] = b"\x7fELF";
const FAT_BINARY: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";

/// Sections that have a size but no bytes in the file. NVIDIA has several kinds of its own.
const WITHOUT_BYTES: [u32; 5] = [SHT_NOBITS, 0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

/// Fails unless `image` is of a known kind, and all that it points to lies within it.
pub(super) fn check(image: &[u8]) -> Result<()> {
    let (kind, outcome) = match image {
        _ if image.starts_with(ELF) => ("cubin or code object", check_elf(image)),
        _ if image.starts_with(FAT_BINARY) => ("fat binary", check_fat_binary(image)),
        _ if image.starts_with(BUNDLE) => ("bundle of code objects", check_bundle(image)),
        _ if image.starts_with(COMPRESSED_BUNDLE) => ("bundle", check_compressed_bundle(image)),
        _ => ("cubin, fat binary, code object or text of PTX", check_ptx(image)),
    };
    outcome.ok_or_else(|| {
        Error::Invalid(format!(
            "a program image of {} bytes is not a whole {kind}; build or copy it again",
            image.len()
        ))
    })
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The little-endian number of `bytes` at `at`.
fn number(image: &[u8], at: usize, bytes: usize) -> Option<usize> {
    let digits = part(image, at, bytes)?.iter().rev();
    digits.fold(0, |value, &byte| value << 8 | u64::from(byte)).try_into().ok()
}

fn part(image: &[u8], at: usize, bytes: usize) -> Option<&[u8]> {
    image.get(at..)?.get(..bytes)
}

fn check_elf(image: &[u8]) -> Option<()> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(image).ok()?;
    require(file.ehdr.class == elf::file::Class::ELF64)?;
    for segment in file.segments().into_iter().flatten() {
        file.segment_data(&segment).ok()?;
    }
    let (sections, names) = file.section_headers_with_strtab().ok()?;
    let (sections, names) = sections.zip(names)?;
    for section in sections.iter().filter(|it| !WITHOUT_BYTES.contains(&it.sh_type)) {
        names.get_raw(section.sh_name as usize).ok()?;
        let (bytes, _) = file.section_data(&section).ok()?;
        let linked = sections.get(section.sh_link as usize).ok()?;
        let symbols = linked.sh_size as usize / 24;
        let is_symbol = |index: u32| index == 0 || (index as usize) < symbols;
        require(match section.sh_type {
            SHT_SYMTAB | SHT_DYNSYM => {
                check_symbols(&file, bytes, &linked, sections.len()).is_some()
            }
            SHT_REL => file.section_data_as_rels(&section).ok()?.all(|it| is_symbol(it.r_sym)),
            SHT_RELA => file.section_data_as_relas(&section).ok()?.all(|it| is_symbol(it.r_sym)),
            _ => true,
        })?;
    }
    Some(())
}

fn check_symbols(
    file: &ElfBytes<'_, LittleEndian>,
    table: &[u8],
    names: &SectionHeader,
    sections: usize,
) -> Option<()> {
    let names = file.section_data_as_strtab(names).ok()?;
    SymbolTable::new(LittleEndian, file.ehdr.class, table).iter().try_for_each(|symbol| {
        names.get_raw(symbol.st_name as usize).ok()?;
        require(usize::from(symbol.st_shndx) < sections || symbol.st_shndx >= SHN_LORESERVE)
    })
}

/// A part of a container, which may also be text or compressed.
fn check_member(member: &[u8]) -> Option<()> {
    if member.starts_with(ELF) { check_elf(member) } else { Some(()) }
}

/// A header, then members that each start with their header's size, their own, and their size if
/// they are compressed.
fn check_fat_binary(image: &[u8]) -> Option<()> {
    let header = number(image, 6, 2).filter(|&bytes| bytes >= 16)?;
    let mut rest = part(image, header, number(image, 8, 8)?)?;
    while !rest.is_empty() {
        let header = number(rest, 4, 4).filter(|&bytes| bytes >= 48)?;
        let member = part(rest, header, number(rest, 8, 8)?)?;
        require(number(rest, 16, 4)? <= member.len())?;
        check_member(member)?;
        rest = &rest[header + member.len()..];
    }
    Some(())
}

/// A count, then each member's offset, size, and the length and text of its name.
fn check_bundle(image: &[u8]) -> Option<()> {
    let mut at = BUNDLE.len() + 8;
    for _ in 0..number(image, BUNDLE.len(), 8)? {
        check_member(part(image, number(image, at, 8)?, number(image, at + 8, 8)?)?)?;
        at += 24 + part(image, at + 24, number(image, at + 16, 8)?)?.len();
    }
    Some(())
}

/// Its first version does not hold its own size.
fn check_compressed_bundle(image: &[u8]) -> Option<()> {
    let (size, header) = match number(image, 4, 2)? {
        2 => (number(image, 8, 4)?, 24),
        3 => (number(image, 8, 8)?, 32),
        _ => return None,
    };
    require((header..=image.len()).contains(&size))
}

/// The drivers also take a header that holds the address of a fat binary, which text cannot be.
fn check_ptx(image: &[u8]) -> Option<()> {
    let text = image.split(|&byte| byte == 0).next()?;
    let start = text.trim_ascii_start().first()?;
    require(b"/.#".contains(start) && text.windows(8).any(|word| word == b".version"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &[u8] = b"//\n.version 8.0\n.target sm_80\n\0";

    fn fat_binary(member: &[u8]) -> Vec<u8> {
        let size = |bytes: usize| (bytes as u64).to_le_bytes();
        let header = [FAT_BINARY, &[1, 0, 16, 0], &size(64 + member.len())].concat();
        [&header, &[2, 0, 1, 1, 64, 0, 0, 0][..], &size(member.len()), &[0; 48], member].concat()
    }

    fn bundle(member: &[u8]) -> Vec<u8> {
        let fields = [1, 59, member.len() as u64, 3].map(u64::to_le_bytes).concat();
        [BUNDLE, &fields, b"hip", member].concat()
    }

    #[test]
    fn containers_are_taken_whole_and_refused_when_cut_anywhere() {
        for image in [fat_binary(PTX), bundle(PTX)] {
            check(&image).unwrap();
            assert!((0..image.len()).all(|length| check(&image[..length]).is_err()));
        }
        let mut long_member = fat_binary(PTX);
        long_member[16 + 9] = 1;
        assert!(check(&long_member).is_err());
    }

    #[test]
    fn a_header_that_holds_an_address_is_refused() {
        check(PTX).unwrap();
        for magic in [0x4662_43b1_u32, 0x4849_5046] {
            let wrapper = [&magic.to_le_bytes()[..], &[1, 0, 0, 0], &[0x41; 16], b".version"];
            assert!(check(&wrapper.concat()).is_err());
        }
    }

    #[test]
    #[cfg(feature = "cuda")]
    fn a_cubin_is_refused_when_a_section_or_a_name_lies_outside_it() {
        let text = "__device__ int table[999999]; extern \"C\" __global__ void k(int* x) { \
                    __shared__ int s[9999]; s[*x] = table[*x]; __syncthreads(); x[1] = s[x[2]]; }";
        let source = xpu_core::Source::new("k", xpu_core::Language::Cuda, text);
        for capability in [75, 90, 120] {
            let image = match crate::cuda::compile(&source, capability) {
                Err(missing @ Error::Unsupported { .. }) => {
                    return xpu_core::testing::skip("nvrtc", missing);
                }
                image => image.unwrap(),
            };
            check(&image).and(check(&fat_binary(&image))).and(check(&bundle(&image))).unwrap();
            assert!(check(&image[..image.len() - 1]).is_err());
            let symbol_section = number(&image, 40, 8).unwrap() + 3 * 64;
            let first_symbol = number(&image, symbol_section + 24, 8).unwrap() + 24;
            // The section's name, offset, size and link, then the symbol's name.
            let fields = [0, 24, 32, 40].map(|field| symbol_section + field);
            for field in fields.into_iter().chain([first_symbol]) {
                let mut damaged = image.clone();
                damaged[field + 3] = 0x40;
                assert!(check(&damaged).is_err() && check(&bundle(&damaged)).is_err(), "{field}");
            }
        }
    }
}
