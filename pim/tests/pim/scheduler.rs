//! The controller, which skips cycles and works on bit masks, against a model that does neither.

use fastrand::Rng;
use xpu_pim::address::{AddressMap, ENTRY_ROW, EXIT_ROW};
use xpu_pim::timing::{Command, Request, schedule, simulate};
use xpu_pim::trace::Trace;
use xpu_pim::{Config, Elementwise, Estimator, Matrix, Operation, Pim};

use crate::{assert_refused, random_config, uniform};

#[derive(Clone, Copy, Default)]
struct Bank {
    open: Option<u16>,
    activate: u32,
    read: u32,
    write: u32,
    precharge: u32,
}

/// The controller's rules as they are published, applied in every cycle.
#[derive(Default)]
struct Model {
    config: Config,
    now: u32,
    finish: u32,
    queue: Vec<(u64, Request)>,
    banks: Vec<Bank>,
    all_banks: bool,
    switched: Vec<usize>,
    last_closed: usize,
    refresh: Option<u32>,
    precharged: u32,
    activations: Vec<u32>,
    log: Vec<(u64, Command)>,
}

impl Model {
    fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            banks: vec![Bank::default(); config.banks()],
            ..Self::default()
        }
    }

    fn run(&mut self, stream: &[Request], start: u32) {
        let mut requests = (0..).zip(stream.iter().copied()).peekable();
        while requests.peek().is_some() || !self.queue.is_empty() {
            if let Some(command) = self.choose() {
                self.log.push((self.now.into(), command));
            }
            if self.now >= start && self.queue.len() < self.config.queue_depth as usize {
                self.queue.extend(requests.next());
            }
            self.now += 1;
        }
    }

    fn choose(&mut self) -> Option<Command> {
        let (now, strict) = (self.now, self.config.strict_jedec);
        let period = self.config.t_refi / self.config.ranks;
        if now > 0 && now % period == 0 && !(strict && self.refresh.is_some()) {
            self.refresh = Some((now / period - 1) % self.config.ranks);
        }
        match self.refresh_step() {
            None if strict && self.refresh.is_some() => None,
            step => step
                .or_else(|| self.column())
                .or_else(|| self.activate())
                .or_else(|| self.close_idle()),
        }
    }

    fn refresh_step(&mut self) -> Option<Command> {
        let rank = self.refresh?;
        if rank == 0 {
            if self.banks.iter().any(|bank| bank.open.is_some()) {
                return (0..self.banks.len()).find_map(|bank| self.close(bank));
            }
            if self.config.strict_jedec && self.now < self.precharged {
                return None;
            }
            self.banks.iter_mut().for_each(|bank| bank.activate = self.now + self.config.t_rfc);
        }
        self.refresh = None;
        Some(Command::Refresh { rank })
    }

    fn column(&mut self) -> Option<Command> {
        let (now, config) = (self.now, &self.config);
        let first_mark = self.queue.iter().position(|(_, it)| it.barrier);
        let position =
            (0..first_mark.map_or(self.queue.len(), |it| it.max(1))).find(|&position| {
                let (request, place) =
                    (self.queue[position].1, |it: Request| (it.bank, it.row, it.column));
                let bank = self.banks[usize::from(request.bank)];
                bank.open == Some(request.row)
                    && now >= if request.write { bank.write } else { bank.read }
                    && self.queue[..position]
                        .iter()
                        .all(|&(_, older)| place(older) != place(request))
            })?;
        let (number, request) = self.queue.remove(position);
        let read_end = config.read_latency + config.burst_length / 2;
        let write_end = config.write_latency + config.burst_length / 2;
        for (index, bank) in (0..).zip(&mut self.banks) {
            let near =
                index / config.banks_per_group == u32::from(request.bank) / config.banks_per_group;
            let spacing = if near { config.t_ccdl } else { config.t_ccds };
            let turn = if config.strict_jedec && !near { config.t_wtrs } else { config.t_wtrl };
            let (read, write) = match request.write {
                true => (write_end + turn, spacing),
                false => (spacing, read_end + config.t_rtrs - config.write_latency),
            };
            (bank.read, bank.write) = (bank.read.max(now + read), bank.write.max(now + write));
        }
        let lenient = 2 + config.t_rtpl.max(config.t_ccdl) - config.t_ccdl;
        let (precharge, finish) = match (request.write, config.strict_jedec) {
            (true, _) => (write_end + config.t_wr, write_end + 1),
            (false, true) => (config.t_rtpl, read_end + 2),
            (false, false) => (lenient, read_end + 2),
        };
        let bank = &mut self.banks[usize::from(request.bank)];
        bank.precharge = bank.precharge.max(now + precharge);
        self.finish = self.finish.max(now + finish);
        Some(Command::Column { request: number })
    }

    fn activate(&mut self) -> Option<Command> {
        let (now, config) = (self.now, &self.config);
        let fourth_last = self.activations.iter().nth_back(3);
        if config.strict_jedec && fourth_last.is_some_and(|then| now < then + config.t_xaw) {
            return None;
        }
        let seen =
            self.queue.iter().enumerate().take_while(|(index, (_, it))| *index == 0 || !it.barrier);
        let Request { bank, row, .. } = seen.map(|(_, (_, request))| *request).find(|request| {
            let bank = self.banks[usize::from(request.bank)];
            let is_refused = self.all_banks && request.bank > 1 && request.row != ENTRY_ROW;
            bank.open.is_none() && now >= bank.activate && !is_refused
        })?;
        for (index, other) in (0..).zip(&mut self.banks) {
            let near = index / config.banks_per_group == u32::from(bank) / config.banks_per_group;
            other.activate =
                other.activate.max(now + if near { config.t_rrdl } else { config.t_rrds });
        }
        let own = &mut self.banks[usize::from(bank)];
        (own.open, own.activate, own.precharge) =
            (Some(row), now + config.t_rc, now + config.t_ras);
        (own.read, own.write) =
            (own.read.max(now + config.t_rcdrd), own.write.max(now + config.t_rcdwr));
        self.activations.push(now);
        if !self.all_banks && row == ENTRY_ROW {
            let half = self.banks.len() / 2;
            self.switch(bank.into(), &[0, 1, half, half + 1]);
        }
        Some(Command::Activate { bank, row })
    }

    fn close_idle(&mut self) -> Option<Command> {
        let first_mark = self.queue.iter().position(|(_, it)| it.barrier);
        let group = first_mark.map_or(self.queue.len(), |it| it + 1);
        for bank in (self.last_closed..self.banks.len()).chain(0..self.last_closed) {
            let open = self.banks[bank].open;
            let hits =
                |(_, it): &(u64, Request)| usize::from(it.bank) == bank && Some(it.row) == open;
            if !self.queue[..group].iter().any(hits)
                && let Some(command) = self.close(bank)
            {
                self.last_closed = bank;
                return Some(command);
            }
        }
        None
    }

    fn close(&mut self, index: usize) -> Option<Command> {
        let bank = &mut self.banks[index];
        let row = bank.open.take_if(|_| self.now >= bank.precharge)?;
        self.precharged = self.now + self.config.t_rp;
        bank.activate = bank.activate.max(self.precharged);
        if self.all_banks && row == EXIT_ROW {
            self.switch(index, &[0, 1]);
        }
        Some(Command::Precharge { bank: index as u8, row })
    }

    fn switch(&mut self, bank: usize, needed: &[usize]) {
        self.switched.push(bank);
        if needed.iter().all(|bank| self.switched.contains(bank)) {
            self.all_banks = !self.all_banks;
            self.switched.clear();
        }
    }
}

#[track_caller]
fn assert_same_commands(config: &Config, stream: &[Request]) -> u64 {
    let mut model = Model::new(config);
    model.run(stream, 0);
    let (cost, commands) = schedule(config, 0, stream).unwrap();
    for (ours, theirs) in commands.iter().zip(&model.log) {
        assert_eq!(ours, theirs, "{config:?}");
    }
    assert_eq!((cost.cycles, commands.len()), (model.finish.into(), model.log.len()));
    assert_eq!(cost.breakdown.parts().iter().map(|it| it.1).sum::<u64>(), cost.cycles);
    cost.cycles
}

fn random_stream(random: &mut Rng, config: &Config) -> Vec<Request> {
    let (banks, rows, columns) =
        (random.u8(1..=config.banks() as u8), random.u16(1..5), random.u8(1..=32));
    let (writes, barriers) = (random.f32(), random.choice([0.0, 0.02, 0.4]).unwrap());
    let request = |_| Request {
        bank: random.u8(..banks),
        row: random.u16(..rows),
        column: random.u8(..columns),
        write: random.f32() < writes,
        barrier: random.f32() < barriers,
    };
    (0..400).map(request).collect()
}

#[test]
fn any_traffic_gets_the_model_s_commands_in_the_model_s_cycles() {
    let mut random = Rng::with_seed(2);
    for _ in 0..60 {
        let config = random_config(&mut random);
        let mut streams: Vec<_> =
            (0..config.channels).map(|_| random_stream(&mut random, &config)).collect();
        // Equal at both ends, and so merged only if equal throughout.
        if let [first, second, ..] = &mut streams[..] {
            second.clone_from(first);
            second[random.usize(..400)].row = random.u16(..2);
        }
        let slowest = streams.iter().map(|stream| assert_same_commands(&config, stream)).max();
        assert_eq!(Some(simulate(&config, &streams).unwrap().cycles), slowest);
    }
}

#[test]
fn so_do_pim_streams_with_their_mode_switches() {
    let (mut random, folder) = (Rng::with_seed(3), tempfile::tempdir().unwrap());
    for _ in 0..30 {
        let config = random_config(&mut random);
        let (outputs, inputs) = (random.usize(1..100), random.usize(1..400));
        let (weights, mut output) =
            (uniform(&mut random, outputs * inputs, 1.0), uniform(&mut random, outputs, 1.0));
        let pim = Pim::emulated(config.clone()).unwrap().tracing_to(folder.path());
        let matrix = Matrix::output_major(&weights, outputs, inputs);
        let report = pim.gemv(matrix, &weights[..inputs], &mut output).unwrap();
        let text = std::fs::read(folder.path().join("fmtd32.dat")).unwrap();
        let trace = Trace::read(&config, AddressMap::Vega20, &text[..]).unwrap();
        let stream: Vec<_> = trace.streams[0].iter().map(|it| it.0).collect();
        assert_eq!(assert_same_commands(&config, &stream), report.pim_cycles);
    }
}

#[test]
fn the_host_s_cycles_are_those_of_every_channel_modelled_alone() {
    let mut random = Rng::with_seed(4);
    for _ in 0..40 {
        let config = random_config(&mut random);
        let elements =
            random.choice([random.clone().usize(1..100), 9000]).unwrap() + random.usize(..99);
        let bursts = elements.div_ceil(16) as u64;
        let mut models: Vec<_> = (0..config.channels).map(|_| Model::new(&config)).collect();
        let mut finish = 0;
        for (range, write) in [(0..2 * bursts, false), (2 * bursts..3 * bursts, true)] {
            let mut streams = vec![Vec::new(); models.len()];
            for at in range.map(|burst| AddressMap::Scheme8.locate(&config, burst * 32).unwrap()) {
                let request = Request {
                    bank: at.bank,
                    row: at.row,
                    column: at.column,
                    write,
                    barrier: false,
                };
                streams[at.channel].push(request);
            }
            models.iter_mut().zip(streams).for_each(|(model, stream)| model.run(&stream, finish));
            finish = models.iter().map(|model| model.finish).max().unwrap();
        }
        let operation = Operation::Elementwise { kind: Elementwise::Add, elements };
        let report = Estimator::new(config).unwrap().estimate(operation).unwrap();
        assert_eq!(report.host_cycles, u64::from(finish));
    }
}

#[test]
fn a_request_that_can_never_issue_is_named() {
    let request = |bank, row| Request { bank, row, column: 31, write: true, barrier: true };
    let mut stream = [0, 1, 8, 9].map(|bank| request(bank, ENTRY_ROW)).to_vec();
    stream.extend([request(5, 0); 100]);
    let config = Config::default();
    assert_refused(simulate(&config, &[vec![], stream]), "channel 1, request 4: bank 5 cannot");
    assert_refused(simulate(&config, &[vec![request(16, 0)]]), "request 0: bank 16");
}
