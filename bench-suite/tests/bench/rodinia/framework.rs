//! The generators, the text reader, and the trait through a benchmark of the test's own.

use std::path::{Path, PathBuf};

use xpu::{Buffer, Device};
use xpu_bench::rodinia::{
    Benchmark, Entry, Numbers, Outputs, Param, Params, Rand, Rand48, Run, Text, Work,
};
use xpu_bench::{Precision, Request, Result, Settings, verify};

use super::support::{outputs, scratch_file};

#[test]
fn the_generators_are_glibcs() {
    let first = |seed| {
        let mut rand = Rand::new(seed);
        [rand.draw(), rand.draw()]
    };
    assert_eq!(first(1), [1804289383, 846930886]);
    assert_eq!(first(7), [1045618677, 1863967299]);
    assert_eq!(first(0), first(1));
    let mut rand = Rand::new(1);
    assert_eq!(std::iter::repeat_with(|| rand.draw()).nth(99), Some(1956297539));
    assert_eq!(Rand48::new(1).draw(), 89400484);
}

fn numbers(bytes: &[u8]) -> Result<Vec<f32>> {
    let text = Text::decode(Path::new("in.txt"), bytes)?;
    let mut fields = text.fields()?;
    fields.numbers(fields.remaining(), "a value")
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let utf16 = "\u{feff}1.5\r\n-2\r\n300\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "1.5\n-2\n300\n",
        "\u{feff}1.5\r\n\r\n-2\r\n3E2",
        "1.5\r-2\r+300\r",
        "Run 3 of the chip\nvalue\n1.5,-2,300,\n",
        "# comment 1\n\"1.5\";\"-2\";\"300\" # and 4\n",
        "\t1.5\t-2.0\t3e+02\n\n\n",
    ];
    for bytes in texts.map(|it| it.as_bytes().to_vec()).into_iter().chain([utf16]) {
        assert_eq!(numbers(&bytes).unwrap(), [1.5, -2.0, 300.0], "{bytes:?}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    for (text, message) in [
        ("1\r\n2\r\n\r\n3x\r\n", "in.txt, line 4: expected a value (a finite number), found `3x`"),
        ("nan\n1\n", "line 1: expected a value"),
        ("N/A\n1\n", "line 1: expected a value"),
        ("~2\n1\n", "line 1: expected a value"),
        ("1\n#DIV/0!\n2\n", "line 2: expected a value"),
        ("1,5;2,5\n", "line 1: a comma here may be part of a number"),
        ("2\n\"1,200\"\n", "line 2: a comma here may be part of a number"),
        ("1,2,3\n4,,6\n", "line 2: a cell is empty"),
        ("7zXZ\0", "it is not text"),
    ] {
        let error = numbers(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let text = Text::decode(Path::new("in.txt"), b"4000000000\n1 2").unwrap();
    let error = text.fields().unwrap().count("the node count", 2).unwrap_err().to_string();
    assert_eq!(error, "in.txt, line 1: the node count is 4000000000, more than the file holds");
}

#[test]
fn no_bytes_make_the_reader_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet = "019.,;-e#\" \n\r\té\u{feff}x".as_bytes();
    for _ in 0..20_000 {
        let bytes: Vec<_> =
            (0..random.usize(..24)).map(|_| *random.choice(alphabet).unwrap()).collect();
        if let Ok(values) = numbers(&bytes) {
            assert!(values.iter().all(|value| value.is_finite()));
        }
    }
}

/// The least that a benchmark can be.
struct Duplicate(Vec<f32>);

struct Buffers(Buffer<f32>, Buffer<f32>);

impl Benchmark for Duplicate {
    const NAME: &str = "duplicate";
    const ABOUT: &str = "a copy";
    const PARAMS: &[Param] = &[Param::count("n", [4, 5, 6]), Param::count("copies", [1; 3])];
    const INPUT: &str = "NUMBERS";
    const ODD_SETTINGS: &[&str] = &[];

    fn footprint(params: &Params) -> f64 {
        8.0 * params.product(&["n", "copies"])
    }

    fn generate(params: &Params) -> Result<Self> {
        Ok(Self(vec![0.5; params.count("n")]))
    }

    fn read(files: &[PathBuf], params: &mut Params) -> Result<Self> {
        let values = Numbers::read(&files[0], params)?.into_f32("values", params)?;
        params.found("n", values.len())?;
        Ok(Self(values))
    }

    fn prepare(&self, device: &Device, _: Precision) -> Result<Box<dyn Run + '_>> {
        Ok(Box::new(Buffers(device.upload(&self.0)?, device.zeros(self.0.len())?)))
    }

    fn verify(&self, outputs: &Outputs) -> Result<()> {
        verify::equal("copy", outputs.get("copy")?, &self.0)
    }

    fn work(&self, _: &Device, _: &Outputs) -> Work {
        Work::bytes(8.0 * self.0.len() as f64)
    }
}

impl Run for Buffers {
    fn run(&mut self) -> Result<()> {
        Ok(self.0.device().queue().copy(&self.0, &mut self.1)?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        Ok(Outputs::new().with("copy", self.1.to_vec()?))
    }
}

fn request(settings: &[&str], inputs: &[&PathBuf]) -> Request {
    Request {
        devices: vec![xpu::open("cpu").unwrap()],
        settings: Settings::parse(settings).unwrap(),
        inputs: inputs.iter().map(|it| it.to_path_buf()).collect(),
        ..Request::default()
    }
}

#[test]
fn a_file_gives_its_size_and_the_outputs_are_written_as_npy() {
    let request = request(&[], &[&scratch_file("duplicate/three", "1 2 3")]);
    let problem = Entry::of::<Duplicate>().load(&request).unwrap();
    assert_eq!(problem.params.count("n"), 3);
    let folder = tempfile::tempdir().unwrap();
    outputs(&problem, &request.devices[0], 1).unwrap().write(folder.path()).unwrap();
    let bytes = std::fs::read(folder.path().join("copy.npy")).unwrap();
    let values: Vec<f32> = npyz::NpyFile::new(&bytes[..]).unwrap().into_vec().unwrap();
    assert_eq!(values, [1.0, 2.0, 3.0]);
}

#[test]
fn requests_that_cannot_be_met_are_refused() {
    let file = scratch_file("duplicate/two", "1 2");
    for (request, message) in [
        (request(&["n=2e9", "copies=2e9"], &[]), "this size needs 27.8 EiB of memory"),
        (request(&["n=3"], &[&file]), "the input has n=2, not 3"),
        (request(&[], &[&file, &file]), "duplicate takes NUMBERS"),
        (request(&["precision=f64"], &[]), "expected one of: f32"),
    ] {
        let error = Entry::of::<Duplicate>().load(&request).err().unwrap();
        assert!(error.is_bad_input() && error.to_string().contains(message), "{error}");
    }
}
