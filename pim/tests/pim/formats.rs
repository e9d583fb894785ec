//! Traces, configurations and model files: good, untidy and damaged.

use fastrand::Rng;
use xpu_core::f16;
use xpu_pim::address::AddressMap::{Scheme8, Vega20};
use xpu_pim::interpreter::Machine;
use xpu_pim::isa::Program;
use xpu_pim::trace::Trace;
use xpu_pim::transformer::Transformer;
use xpu_pim::{Config, Estimator, Operation, Pim};

use crate::models::MODEL;
use crate::{assert_refused, uniform};

fn read(text: &str) -> xpu_pim::Result<Trace> {
    Trace::read(&Config::default(), Vega20, text.as_bytes())
}

#[test]
fn both_trace_files_replay_to_the_same_cycles_and_results() {
    let (folder, config) = (tempfile::tempdir().unwrap(), Config::default());
    let (input, mut output) = (uniform(&mut Rng::with_seed(1), 5000, 1.0), vec![f16::ZERO; 5000]);
    let report =
        crate::pim().tracing_to(folder.path()).mul_scalar(&input, f16::PI, &mut output).unwrap();
    for (name, second_line) in
        [("fmtd16.dat", "1\t0\t1\tR\t0x200000010"), ("fmtd32.dat", "1\t0\t2\tR\t0x200004000")]
    {
        let text = std::fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(text.lines().nth(1), Some(second_line));
        let (trace, mut machine) = (read(&text).unwrap(), Machine::new(&config).unwrap());
        machine.write(Vega20, 0, &input).unwrap();
        assert_eq!(machine.run(&trace.streams).unwrap().cost.cycles, report.pim_cycles);
        assert_eq!(trace.cost(&config).unwrap().commands, report.commands);
        assert_eq!(machine.read(Vega20, 256 << 20, 5000).unwrap(), output);
    }
}

const TRACE: &str = "\
0\t1\t1\tW\t0x50\t101112131415161718191A1B1C1D1E1F
1\t1\t0\tW\t0x40\t000102030405060708090A0B0C0D0E0F
2\t1\t0\tB\t0x0
3\t1\t1\tB\t0x0
4\t1\t0\tR\t0x40
5\t1\t0\tR\t0x40
";

#[test]
fn halves_merge_in_either_order_however_the_file_was_saved() {
    let trace = read(TRACE).unwrap();
    let [(write, data), _, _] = trace.streams[1][..] else { panic!("{:?}", trace.streams[1]) };
    assert!(write.write && write.barrier && data.into_iter().eq(0..32));
    let untidy = TRACE.to_lowercase().replace('\t', ", ").replace('\n', "\r\n\r\n");
    assert_eq!(read(&format!("\u{feff}index,block,thread,cmd,addr\n{untidy}")).unwrap(), trace);
}

#[test]
fn halves_merge_though_blocks_take_turns() {
    let [ones, twos] = ["11", "22"].map(|byte| byte.repeat(16));
    let text = format!("0 0 0 R 0x0\n1 1 0 W 0x40 {ones}\n2 0 1 R 0x10\n3 1 1 W 0x50 {twos}\n");
    let trace = read(&text).unwrap();
    let ([_], [(_, data)]) = (&trace.streams[0][..], &trace.streams[1][..]) else {
        panic!("{:?}", &trace.streams[..2])
    };
    assert_eq!(hex::encode(data), ones + &twos);
}

#[test]
fn a_malformed_trace_is_refused_by_its_line() {
    for (record, expected) in [
        ("6 1 0 R", "it has 4 fields"),
        ("6 1 0 X 0x40", "`X` with 5 fields"),
        ("6 1 0 W 0x40 AB", "a write's bytes"),
        ("6 64 0 R 0x40", "block 64"),
        ("6 1 0 R 64", "the address `64`"),
        ("6 1 0 R 0x41", "the address 0x41 is not aligned"),
        ("6 1 0 R 0x400000040", "the address 0x400000040 lies past rank 0"),
    ] {
        assert_refused(read(&format!("{TRACE}{record}")), &format!("line 7: {expected}"));
    }
    assert_refused(Trace::read(&Config::default(), Scheme8, TRACE.as_bytes()), "puts in channel 2");
    assert_refused(read("not a trace"), "line 1: there are no reads or writes");
}

#[test]
fn a_configuration_changes_the_cycles_or_is_refused_by_its_key() {
    let cycles = |text| {
        let pim = Pim::emulated(Config::from_toml(text).unwrap()).unwrap();
        pim.estimator().kernel(Operation::gemv(4096, 4096, 1)).unwrap().cycles
    };
    assert_eq!(cycles("\u{feff}# as it is\r\nCHANNELS = 64\r\nt_ccdl = 4"), 13166);
    assert!(cycles("channels = 32") > 25000 && cycles("tCCDL = 2") < 9000);
    assert_ne!(cycles("strict_jedec = true"), 13166);
    for (text, expected) in [
        ("channels = 0", "`channels` is 0"),
        ("tRP = -1", "`tRP` must be a whole number"),
        ("tRC = 40", "`tRC` is 40; it must be at least tRAS + tRP = 47"),
        ("tREFI = 300", "`tREFI` is 300"),
        ("banks_per_group = 3", "`banks_per_group` is 3"),
        ("chanels = 8", "`chanels` is not a setting"),
        ("tRP = 9\nTRP = 8", "set twice"),
        ("\nchannels", "line 2"),
    ] {
        assert_refused(Config::from_toml(text), expected);
    }
}

#[test]
fn damaged_files_never_panic() {
    let (mut random, mut refused) = (Rng::with_seed(2), 0);
    let mut damaged = |text: &str| {
        let mut letters: Vec<_> = text.chars().collect();
        let position = random.usize(..letters.len());
        letters[position] = random.choice(['0', '9', 'F', '-', ' ', '\n', '[', 'é', '"']).unwrap();
        letters.into_iter().collect::<String>()
    };
    for _ in 0..500 {
        let outcomes = [
            read(&damaged(TRACE))
                .and_then(|it| Machine::new(&Config::default())?.run(&it.streams))
                .is_err(),
            damaged("MAD GRF_A[1], ODD_BANK, SRF_M, SRF_A auto\nJUMP 3 2\nEXIT")
                .parse::<Program>()
                .is_err(),
            Config::from_toml(&damaged("channels = 12\nBL = 4\ntRAS = 33"))
                .and_then(|it| Estimator::new(it)?.estimate(Operation::gemv(99, 99, 1)))
                .is_err(),
            Transformer::from_json(&damaged(MODEL)).is_err(),
        ];
        refused += outcomes.into_iter().filter(|&it| it).count();
    }
    assert!(refused > 800);
}
