use super::case::PreparePeer;
use super::timing::{Contender, quantile, timed, wait_for_idle_threads};
use crate::power::{Meters, Source};
use crate::results::units;
use crate::{Case, Error, Plan, Record, Result, Results, Workload};

/// What a session is doing, for a progress bar.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    /// Cases finished.
    pub done: usize,
    /// Their records.
    pub records: &'a [Record],
    /// Cases in all, if the suite has said.
    pub total: Option<usize>,
    /// The case in hand.
    pub activity: &'a str,
}

/// Measures cases and collects their records. A case that fails does not stop the others.
pub struct Session {
    suite: String,
    plan: Plan,
    records: Vec<Record>,
    total: Option<usize>,
    meters: Option<Meters>,
    observer: Box<dyn FnMut(Progress<'_>)>,
}

impl Session {
    /// A session whose records belong to `suite`.
    pub fn new(suite: impl Into<String>, plan: Plan) -> Self {
        let observer = Box::new(|_: Progress<'_>| {});
        Self { suite: suite.into(), plan, records: Vec::new(), total: None, meters: None, observer }
    }

    /// Calls `observer` between measurements, never during one.
    pub fn observe(&mut self, observer: impl FnMut(Progress<'_>) + 'static) {
        self.observer = Box::new(observer);
    }

    /// Measures energy too. Each case then also repeats for over a second while it is watched.
    pub fn measure_power(&mut self, source: Source) {
        self.meters = Some(Meters::new(source));
    }

    /// How often cases run.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    /// Says how many cases there will be in all.
    pub fn expect(&mut self, total: usize) {
        self.total = Some(total);
    }

    /// Tells the observer what is being done.
    pub fn announce(&mut self, activity: &str) {
        tracing::info!("{activity}");
        let records = &self.records;
        (self.observer)(Progress { done: records.len(), records, total: self.total, activity });
    }

    /// Prepares a workload, times it, verifies its last run, and keeps the record.
    ///
    /// `prepare` puts the inputs on the device; its time is reported apart.
    pub fn measure<'a, W: Workload + 'a>(
        &mut self,
        case: Case<'a>,
        prepare: impl FnOnce() -> Result<W>,
    ) {
        self.announce(&format!("{} on {}", case.record.name, case.record.device));
        if let Some(meters) = &mut self.meters {
            meters.prepare(case.device.info());
        }
        let outcome = timed(|| Contender::new(Box::new(prepare()?), case.device.queue()));
        match outcome {
            Ok((ours, seconds)) => self.measure_prepared(case, ours, seconds),
            Err(error) => self.fail(case, &error),
        }
    }

    /// Records that a case could not be measured.
    pub fn fail(&mut self, case: Case<'_>, error: &Error) {
        let (error, bad_input) = (Some(error.to_string()), error.is_bad_input());
        self.records.push(Record { suite: self.suite.clone(), error, bad_input, ..case.record });
    }

    /// All the records, with a description of this machine.
    pub fn finish(self) -> Results {
        Results::new(self.records)
    }

    fn measure_prepared<'a>(&mut self, mut case: Case<'a>, ours: Contender<'a>, prepared: f64) {
        // Times go into a copy, so that a case that fails has none.
        let mut record = Record { suite: self.suite.clone(), ..case.record.clone() };
        record.phases.upload_seconds = Some(prepared);
        match self.contest(&mut case, ours, &mut record) {
            Ok(()) => self.records.push(record),
            Err(error) => self.fail(case, &error),
        }
    }

    fn contest<'a>(
        &mut self,
        case: &mut Case<'a>,
        mut ours: Contender<'_>,
        record: &mut Record,
    ) -> Result<()> {
        let plan = &self.plan;
        let (device, prepare) = (&case.device, case.peer.take());
        let warm_peer = |prepare: PreparePeer<'a>| -> Result<_> {
            let mut peer = Contender::new(prepare()?, device.queue())?;
            peer.warm_up(plan)?;
            Ok(peer)
        };
        let peer = match prepare {
            Some(prepare) if !case.takes_turns => {
                wait_for_idle_threads();
                record.phases.first_run_seconds = ours.warm_up(plan)?;
                ours.sample_beside(plan, || {})?;
                wait_for_idle_threads();
                Some(
                    warm_peer(prepare)
                        .and_then(|mut it| it.sample_beside(plan, || {}).map(|()| it)),
                )
            }
            prepare => {
                record.phases.first_run_seconds = ours.warm_up(plan)?;
                let mut peer = prepare.map(warm_peer);
                ours.sample_beside(plan, || {
                    if let Some(Err(error)) =
                        peer.iter_mut().flatten().next().map(Contender::sample)
                    {
                        peer = Some(Err(error));
                    }
                })?;
                peer
            }
        };
        let operations = f64::from(case.operations);
        let median = quantile(&mut ours.samples, 0.5);
        record.device_seconds = ours.device_seconds(plan, median)?.map(|it| it / operations);
        if let Some(meters) = &mut self.meters {
            match meters.measure(case.device.info(), median / operations, &mut || ours.run())? {
                Ok(energy) => {
                    let idle = units::si(energy.idle_watts, "W");
                    record.notes.push(format!("power is from {}; idle {idle}", energy.sensor));
                    record.energy = Some(energy);
                }
                Err(reason) => {
                    record.notes.push(format!("no energy for {}: {reason}", record.device))
                }
            }
        }
        record.phases.verify_seconds = Some(timed(|| ours.workload.verify())?.1);

        record.verified = true;
        record.iterations = ours.samples.len();
        let mut at = |fraction| quantile(&mut ours.samples, fraction) / operations;
        record.median_seconds = Some(at(0.5));
        record.min_seconds = Some(at(0.0));
        record.quartile_seconds = Some([at(0.25), at(0.75)]);
        match peer.map(|peer| verified_median(peer?)) {
            Some(Ok(median)) => record.peer_seconds = Some(median / operations),
            Some(Err(error)) => record.notes.push(format!("the peer has no time: {error}")),
            None => {}
        }
        ours.workload.annotate(record)
    }
}

fn verified_median(mut peer: Contender<'_>) -> Result<f64> {
    if peer.samples.is_empty() {
        peer.sample()?;
    }
    peer.workload.verify()?;
    Ok(quantile(&mut peer.samples, 0.5))
}
