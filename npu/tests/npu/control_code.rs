//! Streams in ELF files, PDIs that they load, transformed PDIs, and kernels with many buffers.

use xpu_npu::builder::{Access, Design, Fifo};
use xpu_npu::format::{Image, Instructions, Operation};
use xpu_npu::harness::{Test, Tolerance};
use xpu_npu::inspect::Inspection;
use xpu_npu::{Binary, Generation, Tile};

use crate::array::{MEMORY, RECEIVE, SEND, Script, buffered};
use crate::kernels::{add_one, one_core, sums, words};
use crate::support::{Bytes, data, passes, run, says};

const STREAM: u32 = 5;
const PACKETS: u32 = 6;

/// A 32-bit ELF as aiebu-asm lays it out, but for the order of its sections.
#[derive(Default)]
struct Elf {
    stream: Vec<u32>,
    packets: Vec<u32>,
    /// Section, word, symbol, type and addend.
    relocations: Vec<(u32, usize, String, u32, u32)>,
    /// With these it is a full ELF.
    pdis: Vec<Vec<u8>>,
}

impl Elf {
    /// The stream of `operations`, with a relocation for each patch and each PDI.
    fn new(operations: &[Operation], first_buffer: u32) -> Self {
        let encode = |operations: &[Operation]| {
            Instructions::from_operations(Generation::Npu1, operations, 2).unwrap().words().to_vec()
        };
        let mut elf = Self { stream: encode(operations), ..Self::default() };
        for (index, operation) in operations.iter().enumerate() {
            let at = encode(&operations[..index]).len();
            elf.relocations.extend(match *operation {
                // It follows its descriptor's eight words.
                Operation::Patch { buffer, offset, .. } => {
                    elf.stream[at - 7] = 0;
                    Some((STREAM, at - 8, (first_buffer + buffer).to_string(), 5, offset as u32))
                }
                Operation::LoadPdi { id, .. } => Some((STREAM, at + 2, format!(".pdi.{id}"), 8, 0)),
                _ => None,
            });
        }
        elf
    }

    fn bytes(&self) -> Vec<u8> {
        let mut names = vec![0];
        let mut name = |text: &str| {
            let at = names.len() as u32;
            names.extend(text.bytes().chain([0]));
            at
        };
        let (mut symbols, mut table) = (vec![0; 4], Vec::new());
        for (section, word, symbol, kind, addend) in &self.relocations {
            table.extend([4 * *word as u32, (symbols.len() as u32 / 4) << 8 | kind, *addend]);
            symbols.extend([name(symbol), 0, 0, section << 16]);
        }
        let kernel =
            [0, 0, 0, 0, name("_Z4mainPcPc"), 0, 0, 2, name("sequence"), 0, 0, 1 << 16 | 1];
        // Name, type, size of an entry, and content. The first is the table of names.
        let mut sections = vec![
            (name(".strtab"), 3, 0, Vec::new()),
            (name(".dynsym"), 11, 16, u32::to_bytes(&symbols)),
            (name(".rela.dyn"), 4, 12, u32::to_bytes(&table)),
            (name(".symtab"), 2, 16, u32::to_bytes(&kernel)),
            (name(".ctrltext"), 1, 0, u32::to_bytes(&self.stream)),
            (name(".ctrldata"), 1, 0, u32::to_bytes(&self.packets)),
        ];
        if !self.pdis.is_empty() {
            let two_columns = [4, 4, 6, u32::from_le_bytes(*b"XRT\0"), 2];
            sections.push((name(".note.xrt.configuration"), 7, 0, u32::to_bytes(&two_columns)));
            sections.push((name(".group.0"), 17, 4, u32::to_bytes(&[1, STREAM, PACKETS])));
        }
        for (pdi, id) in self.pdis.iter().zip(1..) {
            sections.push((name(&format!(".pdi.{id}")), 1, 0, pdi.clone()));
        }
        sections[0].3 = names;
        let mut headers = vec![0; 10];
        let mut body = Vec::new();
        for (name, kind, entry, content) in &sections {
            let (offset, size) = (52 + body.len() as u32, content.len() as u32);
            headers.extend([*name, *kind, 0, 0, offset, size, 1, 2, 1, *entry]);
            body.extend(content);
        }
        let (table_at, count) = (52 + body.len() as u32, 1 + sections.len() as u32);
        let header = [1 << 16 | 2, 1, 0, 0, table_at, 0, 52, 40 << 16, 1 << 16 | count];
        let identity = b"\x7fELF\x01\x01\x01\x45\x02\0\0\0\0\0\0\0";
        [identity, &u32::to_bytes(&header)[..], &body, &u32::to_bytes(&headers)].concat()
    }

    fn with(&self, image: &Image) -> Binary {
        Binary { image: image.clone(), instructions: Instructions::parse(&self.bytes()).unwrap() }
    }
}

fn pdi(binary: &Binary) -> Vec<u8> {
    binary.image.compute_units()[0].pdi.to_vec()
}

fn load(id: u16) -> Operation {
    Operation::LoadPdi { id, address: 0, configuration: None }
}

#[test]
fn an_instruction_elf_is_relocated_and_not_patched_again() {
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (1, 256), 64, 0).transfer(SEND[0], 1, (1, 0), 64, 0);
    stream.transfer(RECEIVE[0], 2, (0, 0), 128, 0).wait(0);
    let image = buffered(0x8_0000, 64).set(MEMORY, 0xC_0000, &[1]).with(&stream).image;
    let mut elf = Elf::new(&stream.0, 3);
    // The patches still swap the halves, and the relocations no longer do.
    (elf.relocations[0].4, elf.relocations[1].4) = (0, 256);
    let test = Test::new().expect(&words(128), Tolerance::EXACT).input(&words(128));
    passes(&test, &elf.with(&image), 2);
    says(run(&Test::new().output::<u32>(128), &elf.with(&image)), "needs 2 buffers");
    says(Image::parse(elf.bytes()), "an instruction ELF, which goes with an xclbin");
}

#[test]
fn an_elf_brings_its_own_control_packets() {
    let mut stream = Script::default();
    stream.transfer(SEND[0], 0, (1, 0), 4, 0).transfer(RECEIVE[0], 1, (0, 0), 4, 0).wait(0);
    let mut setup = Script::new();
    let image = setup.connect(Tile::shim(0), 5, 4).with(&stream).image;
    let mut elf = Elf::new(&stream.0, 3);
    elf.relocations[0].2 = "control-packet".into();
    elf.packets = vec![7, 8, 0, 0xABCD_0000];
    elf.relocations.push((PACKETS, 0, "3".into(), 4, 12));
    // The array copies the packets out, with the address that stands for buffer 0 in them.
    passes(
        &Test::new().expect(&[7, 8, 12, 0xABCD_0100u32], Tolerance::EXACT),
        &elf.with(&image),
        2,
    );
}

#[test]
fn a_full_elf_loads_a_pdi_unless_the_array_has_it() {
    let counting = one_core(|source| source.replace("event #1", "add r2, r2, #1"));
    let stream = counting.instructions.operations();
    let binary = |operations: &[&[Operation]]| {
        let pdis = vec![pdi(&counting), pdi(&add_one())];
        let elf = Elf { pdis, ..Elf::new(&operations.concat(), 0) };
        let image = Image::parse(elf.bytes()).unwrap();
        Binary { instructions: image.instructions("main").unwrap().unwrap(), image }
    };
    let from = |first: u32| sums(256, move |at| first + at as u32 / 64);
    passes(&from(5), &binary(&[&[load(1)], stream, &[load(1)], stream]), 1);
    let both = binary(&[&[load(2)], stream, &[load(1)], stream]);
    passes(&from(1), &both, 3);
    assert_eq!(both.image.kernels()[0].name, "main:sequence");
    let design = Inspection::new(Some(&both.image), "", Some(&both.instructions)).unwrap();
    assert_eq!((design.buffers[0].read, design.buffers[1].written), (1024, 1024));

    let bare = [&[load(1)], stream].concat();
    let instructions = Instructions::from_operations(Generation::Npu1, &bare, 1).unwrap();
    says(run(&from(1), &Binary { instructions, ..counting }), "it loads PDI 1");
}

#[test]
fn a_damaged_elf_is_refused_or_runs_but_never_panics() {
    let plain = add_one();
    let operations = [&[load(1)], plain.instructions.operations()].concat();
    let whole = Elf { pdis: vec![pdi(&plain)], ..Elf::new(&operations, 0) }.bytes();
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..2000 {
        let mut bytes = whole.clone();
        let near_an_end = (whole.len() + random.usize(..1000) - 400) % whole.len();
        bytes[near_an_end] = random.u8(..);
        refused += u32::from(Image::parse(bytes).and_then(|it| it.instructions("")).is_err());
    }
    assert!((100..1900).contains(&refused), "{refused}");
}

#[test]
fn buffers_after_the_fifth_carry_the_aperture_in_their_patches() {
    let mut design = Design::new();
    let mut test = Test::new();
    for column in 0..4 {
        let (shim, memory) = (Tile::shim(column), Tile::memory(column));
        let up = design.fifo(Fifo::new("up", 256, shim, [memory]));
        let down = design.fifo(Fifo::new("down", 256, memory, [shim]));
        design.forward(up, down);
        let (from, to) = (design.host_buffer(256), design.host_buffer(256));
        design.send(up, from, Access::bytes(256));
        design.receive(down, to, Access::bytes(256));
        let values = &words(256)[64 * usize::from(column)..][..64];
        test = test.input(values).expect(values, Tolerance::EXACT);
    }
    let binary = design.build().unwrap();
    passes(&test, &binary, 2);
    let mut words = binary.instructions.words().to_vec();
    let patches = (0..words.len() - 11).filter(|&at| words[at..at + 2] == [0x81, 48]);
    let patches: Vec<_> = patches.collect();
    assert_eq!(patches.len(), 8);
    for at in patches {
        assert_eq!(words[at + 10], if words[at + 8] < 5 { 0 } else { 1 << 31 });
        words[at + 10] = 0;
    }
    let instructions = Instructions::from_words(words).unwrap();
    says(run(&test, &Binary { instructions, ..binary }), "without adding 0x80000000");
}

#[test]
fn a_dpu_kernel_takes_buffers_where_it_declares_integers() {
    let plain = add_one();
    let mut bytes = plain.image.bytes().to_vec();
    for buffer in 0..5 {
        let declared = format!("\"bo{buffer}\" addressQualifier=\"1");
        let at = bytes.windows(declared.len()).position(|it| it == declared.as_bytes()).unwrap();
        bytes[at + declared.len() - 1] = b'0';
    }
    passes(&sums(256, |_| 1), &Binary { image: Image::parse(bytes).unwrap(), ..plain }, 1);
}

#[test]
fn a_transformed_pdi_is_decoded() {
    let commands =
        [3, 2, 0x1_D000, 1, 0x1_D004, 2, 5, 2, 0, 0x20_0400, 0, 2, 0, 0x20_0800, 8, 1 << 16 | 1];
    let mut file = Vec::from_iter(u32::from_bytes(&pdi(&add_one())).take(0x54 + 5));
    file[0x34 + 28..][..2].copy_from_slice(&[1, 4 * commands.len() as u32]);
    file.extend(commands.into_iter().chain([7, 8, 0]));
    let image = Image::parse(u32::to_bytes(&file)).unwrap();
    let expected = [
        Operation::Write { address: 0x1_D000, value: 1 },
        Operation::Write { address: 0x1_D004, value: 2 },
        Operation::BlockWrite { address: 0x20_0400, words: vec![7, 8] },
        Operation::BlockWrite { address: 0x20_0800, words: vec![0] },
    ];
    assert_eq!(image.configuration("").unwrap(), expected);
    file[0x34 + 28] = 2;
    says(Image::parse(u32::to_bytes(&file)), "transformed in way 2");
}

#[test]
fn amds_transformed_pdis_hold_whole_programs() {
    let Some(path) = data("amd/1x4.xclbin") else { return };
    let image = Image::read(path).unwrap();
    assert!(image.compute_units().len() > 1);
    for unit in image.compute_units() {
        for (tile, program) in Image::programs_in(image.configuration(unit.name).unwrap()) {
            let generation = xpu_npu::aie2::generation_of(&program);
            assert_eq!(generation, Some(Generation::Npu1), "{} on {tile}", unit.name);
        }
    }
}
