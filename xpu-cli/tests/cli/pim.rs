use std::fs;

use tempfile::TempDir;
use xpu::f16;

use crate::support::{Ran, command, run, xpu};

/// A folder in which commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), bytes).unwrap();
        self
    }

    fn npy(&self, name: &str, descr: &str, fortran: &str, shape: &str, data: &[u8]) -> &Self {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}");
        self.write(
            name,
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat(),
        )
    }

    fn array(&self, name: &str, shape: &str, values: &[f32]) -> &Self {
        let data: Vec<_> = values.iter().flat_map(|&it| f16::from_f32(it).to_le_bytes()).collect();
        self.npy(name, "<f2", "False", shape, &data)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn with(&self, variable: (&str, &str), arguments: &str) -> Ran {
        let mut command = command(["pim"].into_iter().chain(arguments.split_whitespace()));
        run(command.current_dir(self.0.path()).env(variable.0, variable.1))
    }

    fn pim(&self, arguments: &str) -> Ran {
        self.with(("PIM_LOG_LEVEL", ""), arguments)
    }

    /// The shape and the values that a command writes to y.npy.
    #[track_caller]
    fn result(&self, arguments: &str) -> (Vec<usize>, Vec<f32>) {
        self.pim(arguments).text();
        let array = xpu::files::npy::Array::from_reader(&self.read("y.npy")[..], 1 << 20).unwrap();
        let values = array.values::<f16>().unwrap().iter().map(|it| it.to_f32());
        (array.shape().to_vec(), values.collect())
    }
}

fn operands() -> Folder {
    let folder = Folder::new();
    folder.array("w", "2, 3", &[1.0, 2.0, 3.0, -4.0, -5.0, -6.0]).array(
        "x",
        "3,",
        &[1.0, 0.0, 2.0],
    );
    folder.array("b", "2,", &[0.5, 20.0]).array("xs", "3, 2", &[1.0, 0.0, 0.0, 1.0, 2.0, 0.0]);
    folder
}

#[test]
fn products_follow_their_order_and_say_where_they_ran() {
    let folder = operands();
    let product =
        |options: &str| folder.result(&format!("run gemm --weight w --output y.npy {options}"));
    assert_eq!(product("--input x"), (vec![2], vec![7.0, -16.0]));
    assert_eq!(product("--input x --bias b --interpret").1, [7.5, 4.0]);
    assert_eq!(product("--input xs --order w_x_i --relu"), (vec![2, 2], vec![7.0, 2.0, 0.0, 0.0]));
    assert_eq!(product("--input b --order I_X_W").1, [-79.5, -99.0, -118.5]);
    let routed =
        "run gemv --weight w --input x --output y.npy --route auto --blas-device cpu --json";
    assert_eq!(folder.result(routed).1, [7.0, -16.0]);
    assert_eq!(folder.pim(routed).json()["ran_on"], "blas");
    assert_eq!(folder.with(("PIM_KERNEL_TYPE", "1"), routed).json()["ran_on"], "pim");
}

#[test]
fn elementwise_operations_keep_the_shape_however_it_was_stored() {
    let folder = operands();
    let by_column: Vec<_> =
        [1.0, -4.0, 2.0, -5.0, 3.0, -6.0].map(|it| f16::from_f32(it).to_be_bytes()).concat();
    folder.npy("f", ">f2", "True", "2, 3", &by_column).array("v", "3,", &[4.0; 3]);
    let result = |arguments: &str| folder.result(&format!("run {arguments} --output y.npy"));
    assert_eq!(
        result("add --input w --input f"),
        (vec![2, 3], vec![2.0, 4.0, 6.0, -8.0, -10.0, -12.0])
    );
    assert_eq!(result("mul --input x --scalar -2").1, [-2.0, 0.0, -4.0]);
    assert_eq!(result("relu --input f").1, [1.0, 2.0, 3.0, 0.0, 0.0, 0.0]);
    let normalized = result("bn --input w --mean x --variance v --gamma v --beta x --epsilon 0");
    assert_eq!(normalized.1, [1.0, 4.0, 4.0, -9.0, -10.0, -14.0]);
}

#[test]
fn bad_input_is_refused_by_name_and_writes_nothing() {
    let folder = operands();
    folder.npy("single", "<f4", "False", "1,", &[0; 4]).npy(
        "short",
        "<f2",
        "False",
        "4000000000,",
        &[0; 4],
    );
    folder.npy("nested", "<f2", &("{".repeat(25) + "1" + &"}".repeat(25)), "1,", &[0; 2]);
    folder.write("study.toml", "tRAS = 0").array("column", "2, 1", &[1.0; 2]);
    for (arguments, message) in [
        ("gemv --weight w --input b", "b has the shape [2]"),
        ("gemv --weight w --input x --bias x", "x has the shape [3]; it must be [2]"),
        ("gemm --weight w --input w --bias column", "column has the shape [2, 1]"),
        ("add --input w --input xs", "they must be equal"),
        ("add --input w --scalar 1e39", "is beyond float16"),
        ("add --input w", "give two --input files"),
        ("relu --input single", "single: its elements are f32, not f16"),
        ("relu --input nested", "nested: its header"),
        ("relu --input short", "short: it ends before"),
        ("relu --input study.toml", "study.toml: "),
        ("relu --input x --config study.toml", "study.toml: `tRAS` is 0"),
        ("relu --input x -d cpu", "cpu does not support PIM operations"),
    ] {
        folder.pim(&format!("run {arguments} --output y.npy")).is_refused(message);
    }
    assert!(!folder.0.path().join("y.npy").exists());
}

#[test]
fn estimates_cover_one_shape_a_sweep_or_a_model() {
    let report = xpu("pim estimate gemv --outputs 4096 --inputs 4096 --json").json();
    assert!(report["pim_cycles"] == 13166 && report["host_cycles"] == 36082);
    assert!(xpu("pim estimate add --elements 1048576").text().contains("3349"));
    let sweep = xpu("pim estimate gemv --outputs 64..200 --inputs 9 --batch 1,2 --json").json();
    assert_eq!(sweep["results"][5]["operation"]["outputs"], 200);
    xpu("pim estimate relu --elements 1,000").is_refused("commas separate");

    let folder = Folder::new();
    folder
        .write("config.json", r#"{"n_embd": 768, "n_head": 12, "n_layer": 2, "vocab_size": 5000}"#);
    let step = folder.pim("estimate model config.json --json --profile step.json").json();
    assert!(folder.pim("estimate model config.json").text().contains("They fit."));
    let profile = folder.pim("profile step.json --json --report step.html").json();
    assert_eq!(profile["cycles"], step["pim_cycles"]);
    assert!(String::from_utf8(folder.read("step.html")).unwrap().contains("attention.qkv"));
}

#[test]
fn a_trace_replays_to_the_same_cycles_and_values() {
    let folder = operands();
    let report = folder.pim("run relu --input w --output r.npy --trace-dir t --json").json();
    let replay = "replay t/fmtd16.dat --load 0:w --save 0x10000000:4:y.npy --json";
    assert_eq!(folder.result(replay).1, [1.0, 2.0, 3.0, 0.0]);
    assert_eq!(folder.pim(replay).json()["pim_cycles"], report["pim_cycles"]);
    folder
        .write("bad", "0\t0\t0\tR\t0x0\n1\t0\t0\tQ\t0x0\n")
        .pim("replay bad")
        .is_refused("bad: line 2");
}

#[test]
fn programs_go_from_text_to_words_and_back() {
    let (folder, text) = (Folder::new(), "MAC GRF_B, GRF_A, EVEN_BANK auto\nEXIT\n");
    let words = folder.write("a.s", text).pim("asm a.s").text();
    assert_eq!(words, "3B108000\nF0000000\n");
    folder.write("a.hex", words).pim("asm a.s -o a.crf").text();
    assert_eq!([folder.pim("disasm a.crf").text(), folder.pim("disasm a.hex").text()], [text; 2]);
    folder.write("b.s", "NOP 7").pim("asm b.s").is_refused("b.s: line 1: the program ends here");
    folder.pim("disasm --words 17 0x50000000").is_refused("word 1: 50000000 has the reserved");
}

#[test]
fn pim_log_level_is_read_when_the_command_runs() {
    let folder = operands();
    folder.array("huge", "3,", &[60000.0; 3]);
    let overflowing = "run gemv -w w -i huge -o y.npy";
    let failed = folder.pim(overflowing);
    assert!(failed.err.starts_with("error: PIM's f16 sum for output 0"), "{}", failed.err);
    let log = |level| folder.with(("PIM_LOG_LEVEL", level), &format!("{overflowing} --unchecked"));
    let seen = ["0", "1", "2"]
        .map(|level| ["pim_cycles=", "the true sum is"].map(|it| log(level).err.contains(it)));
    assert_eq!(seen, [[true, true], [false, true], [false, false]]);
    log("loud").is_refused("PIM_LOG_LEVEL=loud");
}

#[test]
fn the_benchmarks_verify() {
    let results = xpu(
        "bench pim gemv add --set outputs=70 --set inputs=300 --set elements=5000 --iters 1 --json",
    )
    .json();
    let results = results["results"].as_array().unwrap();
    assert!(results.len() == 8 && results.iter().all(|it| it["verified"] == true));
}
