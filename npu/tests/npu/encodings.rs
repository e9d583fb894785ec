//! The disassembler and the assembler against llvm-aie, and against each other.

use xpu_npu::aie2::{assemble, disassemble};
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

#[test]
fn llvm_aie_agrees_in_both_directions() {
    let Some(path) = data("llvm-aie/encodings.txt") else { return };
    let vectors = std::fs::read_to_string(path).unwrap();
    let vectors: Vec<_> = vectors.lines().filter(|line| !line.starts_with('#')).collect();
    for line in &vectors {
        let (hex, text) = line.split_once(' ').unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
        let listing = disassemble(&bytes).to_lowercase();
        let printed = listing.split(['\n', '/']).nth(3).unwrap();
        assert_eq!(printed.trim(), text, "{hex}");
        assert_eq!(assemble(&format!(".verbatim\n{text}")).unwrap(), bytes, "{text}");
    }
    assert!(vectors.len() > 1500);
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
fn random_bytes_survive_the_round_trip() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let program: Vec<_> = (0..random.usize(..400)).map(|_| random.u8(..)).collect();
        assert_eq!(round_trip(&program).len(), program.len());
    }
}
