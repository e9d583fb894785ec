//! The disassembler and the assembler against llvm-aie, and against each other.

use xpu_npu::Generation::{self, Npu1, Npu2};
use xpu_npu::aie2::{assemble, assemble_for, disassemble, disassemble_for};
use xpu_npu::format::Image;

use crate::support::data;

/// Disassembles, reassembles, and asserts the same instructions at the same addresses.
#[track_caller]
fn round_trip(program: &[u8]) -> Vec<u8> {
    let text = disassemble(program);
    let again = assemble(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(disassemble(&again), text);
    again
}

fn agrees_in_both_directions(generation: Generation, file: &str, least: usize) {
    let Some(path) = data(file) else { return };
    let vectors = std::fs::read_to_string(path).unwrap();
    let vectors: Vec<_> = vectors.lines().filter(|line| !line.starts_with('#')).collect();
    let disagreement = |line: &&str| {
        let (hex, text) = line.split_once(' ').unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
        let listing = disassemble_for(generation, &bytes).to_lowercase();
        let printed = listing.split(['\n', '/']).nth(3).unwrap().trim();
        let assembled = assemble_for(generation, &format!(".verbatim\n{text}"), []);
        let agrees = printed == text && assembled.as_ref().is_ok_and(|it| *it == bytes);
        (!agrees).then(|| format!("{line}: printed {printed}, assembled {assembled:02x?}"))
    };
    let disagreements = Vec::from_iter(vectors.iter().filter_map(disagreement));
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(vectors.len() > least);
}

#[test]
fn llvm_aie_agrees_on_aie2() {
    agrees_in_both_directions(Npu1, "llvm-aie/encodings.txt", 1500);
}

#[test]
fn llvm_aie_agrees_on_aie2p() {
    agrees_in_both_directions(Npu2, "llvm-aie/aie2p.txt", 3500);
}

#[test]
fn every_compiled_program_reassembles_to_its_own_bytes() {
    let Some(folder) = data("") else { return };
    let mut programs = 0;
    for design in 'B'..='K' {
        for file in std::fs::read_dir(folder.join(design.to_string())).unwrap() {
            let path = file.unwrap().path();
            if path.extension().is_some_and(|kind| kind == "xclbin" || kind == "pdi") {
                for (tile, program) in Image::read(&path).unwrap().core_programs() {
                    assert!(round_trip(&program) == program, "{} {tile}", path.display());
                    programs += 1;
                }
            }
        }
    }
    assert!(programs >= 70, "{programs}");
}

#[test]
fn every_program_of_fastflowlm_decodes() {
    let Some(folder) = data("fastflowlm") else { return };
    let mut programs = std::collections::BTreeSet::new();
    for file in std::fs::read_dir(folder).unwrap() {
        let image = Image::read(file.unwrap().path()).unwrap();
        programs.extend(image.core_programs().into_iter().map(|(_, program)| program));
    }
    for program in &programs {
        let text = disassemble_for(Npu2, program);
        let is_unknown = |line: &&str| line.contains(".byte") && !line.ends_with("// padding");
        assert_eq!(text.lines().find(is_unknown), None);
    }
    assert!(programs.len() > 1000, "{}", programs.len());
}

#[test]
fn random_bytes_survive_the_round_trip() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let program: Vec<_> = (0..random.usize(..400)).map(|_| random.u8(..)).collect();
        assert_eq!(round_trip(&program).len(), program.len());
    }
}
