//! Programs and request streams that the runtime never makes.

use xpu_core::f16;
use xpu_pim::Config;
use xpu_pim::address::{
    AddressMap, Burst, ENTRY_ROW, EXIT_ROW, Location, REGISTER_ROW, burst_of, lanes_of,
};
use xpu_pim::interpreter::{Access, Machine};
use xpu_pim::isa::Program;
use xpu_pim::timing::Request;

use crate::assert_refused;

/// A stream in which every request is a group of its own.
#[derive(Default)]
struct Script(Vec<Access>);

impl Script {
    fn send(mut self, bank: u8, row: u16, column: u8, data: Option<Burst>) -> Self {
        let request = Request { bank, row, column, write: data.is_some(), barrier: true };
        self.0.push((request, data.unwrap_or_default()));
        self
    }

    fn read(self, bank: u8, row: u16, column: u8) -> Self {
        self.send(bank, row, column, None)
    }

    fn write(self, bank: u8, row: u16, column: u8, value: f32) -> Self {
        self.send(bank, row, column, Some(burst_of(&[f16::from_f32(value); 16])))
    }

    fn enter(self) -> Self {
        [8, 9, 0, 1].into_iter().fold(self, |script, bank| script.write(bank, ENTRY_ROW, 31, 0.0))
    }

    fn load(self, words: &[u32]) -> Self {
        (4..).zip(words.chunks(8)).fold(self, |script, (column, words)| {
            let bytes: Vec<_> =
                words.iter().flat_map(|word| word.to_le_bytes()).chain([0; 32]).collect();
            script.send(1, REGISTER_ROW, column, bytes.first_chunk().copied())
        })
    }

    fn program(self, text: &str) -> Self {
        self.load(&text.parse::<Program>().unwrap().words())
    }

    /// A control write and, as PIMLibrary sends it, a read of the same address.
    fn control(self, bytes: &[(usize, u8)]) -> Self {
        let mut burst = Burst::default();
        bytes.iter().for_each(|&(index, value)| burst[index] = value);
        self.send(0, REGISTER_ROW, 0, Some(burst)).read(0, REGISTER_ROW, 0)
    }

    /// Leaves all-bank mode, and gives the first lane of each of `reads`.
    fn results(self, reads: &[(u8, u16, u8)]) -> Vec<f32> {
        let left = self.control(&[]).write(0, EXIT_ROW, 31, 0.0).write(1, EXIT_ROW, 31, 0.0);
        let script = reads
            .iter()
            .fold(left.read(2, 9, 0), |it, &(bank, row, column)| it.read(bank, row, column));
        let run = Machine::new(&Config::default()).unwrap().run(&[script.0]).unwrap();
        let data = &run.reads[0][run.reads[0].len() - reads.len()..];
        data.iter().map(|(_, burst)| lanes_of(burst)[0].to_f32()).collect()
    }
}

/// Block 1's banks hold 3 and -5 in column 2 of row 7.
fn prepared() -> Script {
    Script::default().write(2, 7, 2, 3.0).write(3, 7, 2, -5.0).enter()
}

#[test]
fn all_nine_instructions_run_with_explicit_indices() {
    let scalars: Vec<_> = (0..16u8).map(f16::from).collect();
    let program = "
        MOV A_OUT, ODD_BANK                      # -5
        MOV M_OUT, A_OUT relu                    # 0
        ADD GRF_A[1], SRF_A[2], A_OUT            # 10 - 5
        MUL GRF_A[2], GRF_A[1], EVEN_BANK        # 15
        MAC GRF_B[3], GRF_A[2], SRF_M[2]         # 30, three times
        JUMP count 2 offset 2
        MAD GRF_A[4], GRF_B[3], SRF_M[3], SRF_A[3]
        ADD GRF_B[5], M_OUT, GRF_A[4]
        NOP 1
        FILL GRF_B, EVEN_BANK
        EXIT";
    let script = prepared()
        .program(program)
        .send(0, REGISTER_ROW, 1, Some(burst_of(&scalars)))
        .control(&[(0, 1)]);
    let script = (0..9).fold(script, |script, _| script.read(0, 7, 2));
    let script = script.write(0, 8, 2, 0.0).write(1, 8, 5, 0.0).read(0, 7, 2);
    assert_eq!(script.results(&[(2, 8, 2), (3, 8, 5), (2, REGISTER_ROW, 26)]), [15.0, 281.0, 3.0]);
}

#[test]
fn commands_after_exit_or_outside_a_program_move_vectors() {
    let after_exit =
        prepared().program("EXIT").control(&[(0, 1)]).read(0, 7, 2).write(1, 8, 10, 0.0);
    assert_eq!(after_exit.results(&[(3, 8, 10)]), [3.0]);
    let across_files = prepared().control(&[(10, 1)]).read(1, 7, 2).write(1, 8, 18, 0.0);
    assert_eq!(across_files.results(&[(3, 8, 18), (2, REGISTER_ROW, 10)]), [-5.0, -5.0]);
}

#[test]
fn the_control_burst_mutes_clears_and_widens_triggers() {
    let count = |control: &[(usize, u8)]| {
        let script = prepared().program("ADD GRF_A, GRF_A, SRF_A\nJUMP 99 2\nEXIT");
        let script = script.write(0, REGISTER_ROW, 1, 1.0).write(0, REGISTER_ROW, 8, 100.0);
        let script = script.control(&[&[(0, 1)], control].concat());
        script.read(0, 7, 0).read(1, 7, 0).read(1, 7, 0).results(&[(0, REGISTER_ROW, 8)])[0]
    };
    let controls: [&[_]; 5] = [&[], &[(16, 1)], &[(16, 2)], &[(16, 4)], &[(20, 1)]];
    assert_eq!(controls.map(count), [103.0, 102.0, 101.0, 104.0, 3.0]);
}

#[test]
fn pimlibrary_s_add_kernel_runs_with_its_draining_commands() {
    let (config, map) = (Config::default(), AddressMap::Vega20);
    let address = |row| map.address(&config, Location { channel: 0, bank: 6, row, column: 5 });
    let mut machine = Machine::new(&config).unwrap();
    machine.write(map, address(0), &[f16::from_f32(1.5)]).unwrap();
    machine.write(map, address(1), &[f16::from_f32(2.0)]).unwrap();
    let program = "FILL GRF_A, EVEN_BANK\nADD GRF_A, GRF_A, EVEN_BANK auto\nNOP 23\nEXIT";
    let mut script = Script::default().enter().program(program).control(&[(0, 1), (12, 1)]);
    for (row, write) in [(0, false), (1, false), (2, true), (2, true), (2, false)] {
        script =
            (0..8).fold(script, |it, column| it.send(0, row, column, write.then_some([0xAB; 32])));
    }
    machine.run(&[script.0]).unwrap();
    assert_eq!(machine.read(map, address(2), 1).unwrap(), [f16::from_f32(3.5)]);
}

#[test]
fn an_illegal_program_is_refused_at_the_request_that_steps_it() {
    for (word, expected) in
        [(0x7000_0000, "word 0: 70000000 has the reserved"), (7, "without EXIT")]
    {
        let script = Script::default().enter().load(&[word]).control(&[(0, 1)]).read(0, 0, 0);
        let run = || Machine::new(&Config::default()).unwrap().run(&[vec![], script.0.clone()]);
        assert_refused(run(), "channel 1, request 7");
        assert_refused(run(), expected);
    }
}
