//! Files as people have them, files that are damaged, and ours beside real ones.

use xpu_npu::builder::Kernel;
use xpu_npu::format::{Dialect, Image, Instructions, Operation};
use xpu_npu::hardware::{Descriptor, TileKind};
use xpu_npu::harness::{Options, Values};
use xpu_npu::inspect::Inspection;
use xpu_npu::trace::Trace;
use xpu_npu::{Binary, Tile};

use crate::array::traced;
use crate::kernels::{add_one, sums};
use crate::packets::{merged, packing};
use crate::support::{Bytes, compiled, data, passes, run_with, says};

#[test]
fn a_built_design_runs_from_its_two_files() {
    let folder = tempfile::tempdir().unwrap();
    add_one().write(folder.path()).unwrap();
    let [image, stream] = ["final.xclbin", "insts.bin"].map(|name| folder.path().join(name));
    passes(&sums(256, |_| 1), &Binary::read(&image, &stream).unwrap(), 1);
    says(Binary::read(&stream, &image), "insts.bin: it starts neither as an xclbin");
    says(Binary::read(&image, &image), "swapped");
}

#[test]
fn text_streams_read_alike_however_they_were_saved() {
    let stream = add_one().instructions;
    let text = |line: fn(&u32) -> String| stream.words().iter().map(line).collect::<String>();
    let plain = text(|word| format!("{word:08X}\n"));
    let wide: Vec<_> = "\u{FEFF}".encode_utf16().chain(plain.encode_utf16()).collect();
    for bytes in [
        text(|word| format!("0x{word:x} # a comment\r\n\r\n")).into_bytes(),
        format!("\u{FEFF}{}", plain.trim_end()).into_bytes(),
        plain.replace('\n', "\r").into_bytes(),
        plain.replace('\n', " # a comment\r").into_bytes(),
        u16::to_bytes(&wide),
    ] {
        assert_eq!(Instructions::parse(&bytes).unwrap().words(), stream.words());
    }
    says(Instructions::parse(format!("{plain}oops").as_bytes()), "\"oops\" on line");
}

#[test]
fn the_three_dialects_say_the_same() {
    let descriptor = [16, 8, 0, 0, 0, 0, 0, 1 << 25];
    let compact = [
        &[0x0603_0001, 0x104, 4, 4 * 28, 1, 0x201_D040, 44][..],
        &descriptor,
        &[0x81, 24, 0x201_D044, 1, 8, 0, 0, 0x201_D204, 0x8000_0002, 0x80, 16, 0x1_0000, 0x1_0100],
    ];
    let sequence = [
        &[2, 0, 0x0601_0112, 0][..],
        &descriptor,
        &[0x0201_0000, 0x1_D204, 0x8000_0002, 0x0301_0000, 0x1_0100],
    ];
    let [compact, sequence] =
        [compact, sequence].map(|words| Instructions::from_words(words.concat()).unwrap());
    let wide =
        Instructions::from_operations(xpu_npu::Generation::Npu1, compact.operations(), 4).unwrap();
    assert_eq!(
        compact.operations()[1],
        Operation::Patch { address: 0x201_D044, buffer: 1, offset: 8 }
    );
    assert_eq!([sequence.operations(), wide.operations()], [compact.operations(); 2]);
    let dialects = [compact, sequence, wide].map(|stream| stream.dialect());
    assert_eq!(dialects, [Dialect::Transaction10, Dialect::Sequence, Dialect::Transaction01]);
}

#[test]
fn every_truncation_is_an_error() {
    let binary = add_one();
    let (image, stream) = (binary.image.bytes(), u32::to_bytes(binary.instructions.words()));
    assert!((0..image.len()).all(|length| Image::parse(image[..length].to_vec()).is_err()));
    assert!((0..stream.len()).all(|length| Instructions::parse(&stream[..length]).is_err()));
}

#[test]
fn deeply_nested_metadata_is_an_error() {
    let mut file = add_one().image.bytes().to_vec();
    let (nested, metadata_header) = ("<a>".repeat(200_000), 0x1C8 + 2 * 40);
    let place = u64::to_bytes(&[file.len() as u64, nested.len() as u64]);
    file[metadata_header + 24..][..16].copy_from_slice(&place);
    file.extend(nested.as_bytes());
    let length = file.len() as u64;
    file[0x130..0x138].copy_from_slice(&length.to_le_bytes());
    says(Image::parse(file), "nodes limit");
}

fn damaged(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len() / 4) * 4;
        match random.u8(..4) {
            0 => bytes[at..at + 4].fill(random.choice([0, 0xFF]).unwrap()),
            1 => random.fill(&mut bytes[at..at + 4]),
            _ => bytes[at + random.usize(..4)] ^= 1 << random.u8(..8),
        }
    }
    bytes
}

#[test]
fn damaged_designs_never_panic_or_hang() {
    let random = &mut fastrand::Rng::with_seed(7);
    let (traced, test) = (traced(1024), sums(256, |_| 1));
    let others = [merged([20, 9, 2], true), packing(1, 64, [256, 200]), packing(0, 64, [200, 256])];
    let rounds = std::env::var("XPU_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let mut stops = 0;
    for _ in 0..rounds {
        let whole = others.get(random.usize(..6)).unwrap_or(&traced);
        let stream = u32::to_bytes(whole.instructions.words());
        let binary = match random.bool() {
            true => Image::parse(damaged(whole.image.bytes(), random))
                .map(|image| Binary { image, ..whole.clone() }),
            false => Instructions::parse(&damaged(&stream, random))
                .map(|instructions| Binary { instructions, ..whole.clone() }),
        };
        let Ok(binary) = binary else { continue };
        let Ok(found) = Inspection::new(Some(&binary.image), "", Some(&binary.instructions)) else {
            continue;
        };
        assert!(!found.to_string().is_empty() && roxmltree::Document::parse(&found.svg()).is_ok());
        let options = Options { max_bundles: 20_000, ..Options::default() };
        stops +=
            u32::from(run_with(&test, &binary, options).is_err_and(|error| !error.is_bad_input()));
    }
    assert!(
        stops > rounds / 20,
        "only {stops} of the damaged designs reached the emulator and stopped"
    );
}

#[test]
fn damaged_traces_arrays_and_elves_never_panic() {
    let random = &mut fastrand::Rng::with_seed(8);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array.npy");
    Values { bytes: vec![7; 16], element: "f32".parse().ok() }.write(&path).unwrap();
    let array = std::fs::read(&path).unwrap();
    let (mut refused, mut events) = (0, 0);
    for _ in 0..300 {
        std::fs::write(&path, damaged(&array, random)).unwrap();
        refused += usize::from(Values::read(&path).is_err());
        let words = (0..16).map(|at| if at % 8 == 0 { 0x0022_0002 } else { random.u32(..) });
        events += Trace(words.collect()).timeline(None).totals().len();
    }
    assert!(refused > 100 && events > 300);
    let Some(elf) = data("E/core_0_2.elf") else { return };
    let elf = std::fs::read(elf).unwrap();
    let headers = |random: &mut _| [&damaged(&elf[..256], random), &elf[256..]].concat();
    assert!((0..300).filter(|_| Kernel::from_elf(&headers(random)).is_err()).count() > 30);
}

#[test]
fn arrays_keep_their_values_and_type() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array.npy");
    for name in ["u8", "i16", "u32", "i64", "f16", "bf16", "f32", "f64"] {
        let element: xpu_core::DType = name.parse().unwrap();
        Values { bytes: (1..=16).collect(), element: Some(element) }.write(&path).unwrap();
        let read = Values::read(&path).unwrap();
        assert_eq!((read.bytes, read.element), ((1..=16).collect(), Some(element)));
    }
    let with_header = |descriptor: &str, fortran: &str, shape: &str| {
        let header =
            format!("{{'descr': '{descriptor}', 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        let file = [
            b"\x93NUMPY\x01\x00",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
            &[0, 1, 0, 2, 0, 3, 0, 4],
        ];
        std::fs::write(&path, file.concat()).unwrap();
        Values::read(&path)
    };
    assert_eq!(with_header(">i2", "False", "(2, 2)").unwrap().bytes, i16::to_bytes(&[1, 2, 3, 4]));
    says(with_header("<i2", "False", &("{".repeat(40) + "1" + &"}".repeat(40))), "its header");
    says(with_header("<i2", "True", "(2, 2)"), "Fortran order");
    says(with_header("<i2", "False", "(99999999999, 99999999999)"), "array.npy");
    let table = folder.path().join("array.csv");
    std::fs::write(&table, "1,2\n3,4\n").unwrap();
    says(Values::read(&table), "byte for byte");
}

/// The kind and content of each section of an xclbin.
fn sections(file: &[u8]) -> Vec<(u32, &[u8])> {
    let word = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap());
    let headers = (0..word(0x1C0) as usize).map(|index| 0x1C8 + 40 * index);
    headers
        .map(|at| (word(at), &file[word(at + 24) as usize..][..word(at + 32) as usize]))
        .collect()
}

/// Our writer is given E's register writes, and every field must then be that of E's xclbin.
#[test]
fn our_xclbin_has_the_fields_of_a_real_one() {
    let Some(Binary { image: real, .. }) = compiled("E") else { return };
    let ours =
        Image::from_operations(xpu_npu::Generation::Npu1, real.configuration("").unwrap(), 1)
            .unwrap();
    assert_eq!(
        (ours.kernels(), ours.configuration("").unwrap()),
        (real.kernels(), real.configuration("").unwrap())
    );
    for range in [0..0x128, 0x140..0x1A0, 0x1B0..0x1C8] {
        assert_eq!(ours.bytes()[range.clone()], real.bytes()[range]);
    }
    for ((kind, ours), (real_kind, real)) in
        sections(ours.bytes()).into_iter().zip(sections(real.bytes()))
    {
        assert_eq!(kind, real_kind);
        match kind {
            2 => assert_eq!(xml_fields(ours), xml_fields(real)),
            32 => assert_eq!(partition_fields(ours), partition_fields(real)),
            _ => assert_eq!(ours, real),
        }
    }
}

fn xml_fields(section: &[u8]) -> Vec<String> {
    let document = roxmltree::Document::parse(str::from_utf8(section).unwrap()).unwrap();
    let fields = document.descendants().filter(|node| node.is_element()).map(|node| {
        format!("{:?} {:?}", node.tag_name(), Vec::from_iter(node.attributes()))
            .replace("\"0x00\"", "\"0x0\"")
    });
    fields.collect()
}

/// The partition's words, without the UUID and whatever depends on the padding in the CDO.
fn partition_fields(section: &[u8]) -> Vec<u32> {
    let words = Vec::from_iter(u32::from_bytes(section));
    let (pdi, entry) = (0xD0 / 4, words[31] as usize / 4);
    let group = words[entry + 7] as usize / 4;
    let pointed_to = [0, 5, 7].map(|field| words[words[group + field] as usize / 4]);
    #[rustfmt::skip]
    let kept = [
        0..31, 32..pdi + 0x34, pdi + 0x37..pdi + 0x53, pdi + 0x54..pdi + 0x57,
        entry + 5..entry + 7, entry + 8..entry + 24, group + 1..group + 5, group + 6..group + 7, group + 8..group + 24,
    ];
    kept.into_iter().flat_map(|range| words[range].to_vec()).chain(pointed_to).collect()
}

#[test]
fn our_streams_and_descriptors_are_word_for_word_those_of_real_designs() {
    for name in ["F", "G", "H", "I", "J"] {
        let Some(Binary { image, instructions }) = compiled(name) else { return };
        let ours = Instructions::from_operations(
            xpu_npu::Generation::Npu1,
            instructions.operations(),
            instructions.words()[1] as u8,
        );
        assert_eq!(ours.unwrap().words(), instructions.words(), "{name}");
        for operation in image.configuration("").unwrap().iter().chain(instructions.operations()) {
            let Operation::BlockWrite { address, words } = operation else { continue };
            let (tile, offset) = Tile::locate(*address);
            if offset >> 12 == if tile.kind() == TileKind::Memory { 0xA0 } else { 0x1D } {
                let real = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
                assert_eq!(
                    Descriptor::decode(tile.kind(), real).encode(tile.kind()),
                    real,
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn the_builder_writes_only_registers_and_switch_modes_that_real_designs_do() {
    let Some(real) = compiled("J") else { return };
    // A register is known by its kind of tile and its table, a port also by its mode.
    let registers = |binary: &Binary| {
        let operations =
            binary.image.configuration("").unwrap().iter().chain(binary.instructions.operations());
        let keys = operations.filter_map(|operation| match *operation {
            Operation::Write { address, value } => Some((address, value >> 30)),
            Operation::MaskWrite { address, mask, value } => Some((address, mask ^ value << 16)),
            Operation::BlockWrite { address, .. } | Operation::Patch { address, .. } => {
                Some((address, 0))
            }
            _ => None,
        });
        keys.map(|(address, mode)| (Tile::locate(address).0.row.min(2), address >> 9 & 0x7FF, mode))
            .collect::<Vec<_>>()
    };
    let known = registers(&real);
    let unknown: Vec<_> =
        registers(&add_one()).into_iter().filter(|key| !known.contains(key)).collect();
    assert!(unknown.is_empty(), "{unknown:x?}");
}
