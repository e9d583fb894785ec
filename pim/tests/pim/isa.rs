use xpu_pim::isa::{Instruction, Program};

use crate::assert_refused;

#[test]
fn published_words_assemble_and_disassemble() {
    let text = "MAC GRF_B, GRF_A, EVEN_BANK auto\nJUMP count 7 offset 2\nADD GRF_A, GRF_A, EVEN_BANK auto\n\
        MAD GRF_A, EVEN_BANK, SRF_M, SRF_A auto\nFILL GRF_A, EVEN_BANK relu\nNOP 23\nEXIT\n";
    let words = [0x3B108000, 0xE0003802, 0x19108000, 0x48B78000, 0x98801000, 0x17, 0xF0000000];
    assert_eq!(text.parse::<Program>().unwrap().words(), words);
    assert_eq!(Program::from_words(&words).unwrap().to_string(), text);
    let typed = format!(
        "\u{feff}; a title\r\n\r\n{}",
        text.to_lowercase().replace(", ", ",\t").replace('\n', " # why\r\n")
    );
    assert_eq!(typed.parse::<Program>().unwrap().words(), words);
}

#[test]
fn every_legal_word_survives_text() {
    let mut random = fastrand::Rng::with_seed(1);
    let legal = (0..20_000).filter_map(|_| Instruction::decode(random.u32(..)).ok());
    let programs =
        legal.filter_map(|instruction| Program::new(vec![instruction, Instruction::Exit]).ok());
    let check = |program: &Program| {
        assert_eq!(&program.to_string().parse::<Program>().unwrap(), program);
        assert_eq!(&Program::from_words(&program.words()).unwrap(), program);
    };
    assert!(programs.inspect(check).count() > 2000);
}

#[test]
fn illegal_programs_are_refused_by_their_place() {
    for (line, expected) in [
        ("MAC GRF_A, GRF_A, EVEN_BANK", "MAC must accumulate in GRF_B"),
        ("ADD EVEN_BANK, GRF_A, GRF_B", "ADD must write GRF_A or GRF_B"),
        ("MUL GRF_A, SRF_M, GRF_B", "MUL cannot take an SRF"),
        ("MOV ODD_BANK, GRF_B", "MOV cannot copy a GRF to a bank"),
        ("MAD GRF_A, GRF_A, SRF_M[1], SRF_A[2]", "MAD's last two sources share one index"),
        ("FILL GRF_A[8], EVEN_BANK", "GRF_A has no entry 8"),
        ("FILL GRF_A, EVEN_BANK auto", "expected `FILL DST, SRC [relu]`"),
        ("NOP 2048", "NOP's count is 2048"),
        ("JUMP 1, 3", "JUMP's offset 3 lands before the start"),
        ("SUB GRF_A, GRF_A, GRF_B", "SUB is not one of"),
    ] {
        assert_refused(
            format!("NOP\n\n{line}\nEXIT").parse::<Program>(),
            &format!("line 3: {expected}"),
        );
    }
    assert_refused("NOP\nNOP".parse::<Program>(), "line 2: the program ends here without EXIT");
    assert_refused("NOP\nJUMP 1 2\nJUMP 1 3\nEXIT".parse::<Program>(), "line 3: loops cannot nest");
    assert_refused(("NOP\n".repeat(32) + "EXIT").parse::<Program>(), "line 33: the CRF holds 32");
    assert_refused(
        Program::from_words(&[0, 0x50000000]),
        "word 1: 50000000 has the reserved opcode",
    );
}
