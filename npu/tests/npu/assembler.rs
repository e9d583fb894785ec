//! What the assembler schedules, and what it refuses.

use xpu_npu::aie2::{assemble, assemble_with, disassemble};

use crate::support::says;

/// The program's bundles, without their no-ops.
fn bundles(source: &str) -> Vec<String> {
    let listing = disassemble(&assemble(source).unwrap());
    let bundles = listing.lines().filter_map(|line| line.split('/').nth(2));
    let working = |bundle: &str| {
        let parts = bundle.split(';').map(str::trim).filter(|part| !part.starts_with("nop"));
        parts.collect::<Vec<_>>().join(" ; ")
    };
    bundles.map(working).collect()
}

#[test]
fn independent_instructions_share_a_bundle_and_dependent_ones_wait() {
    let packed = bundles("lda r1, [p0], #4 \n add r2, r2, #1 \n add r3, r1, r2");
    assert_eq!(packed[0], "lda r1, [p0], #4 ; add r2, r2, #1");
    assert_eq!(packed[1..], ["", "", "", "", "", "", "add r3, r1, r2"]);
}

#[test]
fn work_moves_into_delay_slots() {
    let packed =
        bundles("top: \n add r0, r0, #-1 \n lda r1, [p0], #4 \n st r1, [p1], #4 \n jnz r0, #top");
    let place = |start: &str| packed.iter().position(|bundle| bundle.starts_with(start)).unwrap();
    assert!(place("jnz") < place("st r1"), "{packed:#?}");
    assert_eq!(packed.len(), place("jnz") + 6);
}

#[test]
fn noalias_lets_loads_pass_stores() {
    let copy = ".rept 16 \n vldb wl0, [p0], #32 \n vst wl0, [p1], #32 \n .endr";
    assert!(bundles(copy).len() >= 16 * 8);
    assert!(bundles(&format!(".noalias\n{copy}")).len() <= 16 + 10);
}

#[test]
fn labels_and_return_addresses_are_aligned() {
    let listing = disassemble(
        &assemble("movx r0, #1 \n jl #callee \n event #1 \n done \n callee: ret lr").unwrap(),
    );
    for start in ["event #1", "ret lr"] {
        let line = listing.lines().find(|line| line.contains(start)).unwrap();
        assert_eq!(&line[6..7], "0", "{listing}");
    }
}

#[test]
fn directives_and_typing_habits_give_the_same_program() {
    let plain = assemble("movx r1, #12 \n movx r2, #20 \n movx r3, #-7 \n movx r3, #-7").unwrap();
    let fancy = "\u{feff}.text\r\n.EQU four, 1 << 2 // a comment\r\n\r\n\
        .macro set register, value\r\n\tMOVX \\register,#four * (\\value) /* another\r\n one */\r\n.endm\r\n\
        set R1, 3\r\n.irp n, 2\r\n set r\\n, 0x5\r\n.endr\r\n\
        .rept 2\r\n.if seven != 7\r\n done\r\n.else\r\n movx r3, # -seven\r\n.endif\r\n.endr";
    assert_eq!(assemble_with(fancy, [("seven".to_owned(), 7)]).unwrap(), plain);
}

#[test]
fn hazards_in_packed_code_name_both_lines() {
    let packed = |body: &str| assemble(&format!(".packed\n{body}\n.end"));
    says(
        packed("lda r1, [p0, #0] \n nop \n add r2, r1, r1"),
        "line 4: `add r2, r1, r1` reads r1 before it is written by `lda r1, [p0, #0]` of line 2; \
         they are 2 bundles apart and must be 7",
    );
    says(
        packed("mul r1, r2, r2 \n add r3, r2, r2"),
        "line 3: `add r3, r2, r2` needs one write port",
    );
    says(packed("mova r1, #1 ; movx r1, #2"), "writes r1 in the same cycle");
    says(packed("add r1, r1, r1 ; movxm r2, #1"), "need the same slot");
    says(packed("st r1, [p0, #0] \n rel #48, r0"), "cross a lock");
    says(packed("st.s8 r1, [p0, #0] \n nop \n movx r1, #0"), "overwrites r1 before it is read");
    says(packed("top: j #top \n j #top"), "jumps in a delay slot");
    // Only the way round the loop has the hazard.
    let nops = "nop\n".repeat(4);
    says(
        packed(&format!("top: add r2, r1, r1 \n jnz r0, #top \n {nops} lda r1, [p0, #0]")),
        "line 2:",
    );
    let hardware_loop =
        "movxm ls, #first \n movxm le, #last \n first: add r2, r1, r1 \n last: lda r1, [p0, #0]";
    says(packed(hardware_loop), "line 4:");

    packed("vadd.16 x0, x1, x2 \n vsub.16 x3, x0, x0 ; add r1, r2, r2 ; mova r2, #1").unwrap();
    assemble(".verbatim \n lda r1, [p0, #0] \n add r2, r1, r1").unwrap();
}

#[test]
fn scheduled_code_waits_for_packed_code() {
    assert_eq!(bundles(".packed \n lda r1, [p0, #0] \n .end \n add r2, r1, r1").len(), 8);
}

#[test]
fn mistakes_are_explained() {
    for (source, message) in [
        ("\n\nfly r0", "line 3: `fly` is no AIE2 instruction"),
        ("vadd.64 x0, x1, x2", "vadd.16, vadd.32, vadd.8"),
        ("vsel.16 x0, x1, x2, r3", "<r16 to r23>"),
        ("add r0, r0, #64", "<#-64 to #63>"),
        ("vlda wl0, [p0, #16]", "by 32"),
        ("mov r0, #600", "`movxm` takes 32 bits"),
        ("movx r0, #SIZE", "`SIZE` is not defined"),
        ("j #nowhere", "`nowhere` is no label"),
        ("a: done \n a: done", "already on line 1"),
        ("mova r0, #1 ; movx r1, #1", ".packed"),
        ("vaddmac cm0, cm1, cm2, x0, x1, r0", "name it twice"),
        (".rept 2 \n done", "no `.endr`"),
        (".rept 1 << 40 \n .endr", "expands to more than"),
        (".macro again \n again \n .endm \n again", "nest more than"),
        (".rept 3000 \n movxm r0, #1 \n .endr", "a core holds 16384"),
        ("movx r0, #1 / 0", "1 / 0"),
        (".include \"fifo.s\" \n\n open missing, r1", "line 3: `missing.depth` is not defined"),
    ] {
        says(assemble(source), message);
    }
}

#[test]
fn damaged_source_never_panics() {
    let source = concat!(
        include_str!("../../src/designs/power_of_two.s"),
        ".packed\nx: vlda wl0, [p0], #32 ; jl #x\n.byte 1, 0\n.end\n.rept 2\npower_of_two\n.endr\ny: jnz r0, #y\n"
    );
    assemble(source).unwrap();
    let letters: Vec<_> = source.chars().chain("é\\[]#:;(-9".chars()).collect();
    let mut random = fastrand::Rng::with_seed(5);
    let refused = (0..1000).filter(|_| {
        let mut damaged: Vec<_> = source.chars().collect();
        for _ in 0..3 {
            let at = random.usize(..damaged.len());
            damaged[at] = *random.choice(&letters).unwrap();
        }
        assemble(&damaged.into_iter().collect::<String>()).is_err()
    });
    assert!(refused.count() > 100);
}
