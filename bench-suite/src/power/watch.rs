//! Samples a sensor on a thread while work goes on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{Reading, Sensor, Void};
use crate::Result;

const POLL: Duration = Duration::from_millis(20);
/// Sensors average over the recent past, so their first readings show what came before.
const SETTLING_SECONDS: f64 = 0.3;
const LONGEST_SILENCE_SECONDS: f64 = 5.0;
const SHORTEST_SECONDS: f64 = 1.0;
const FEWEST_SAMPLES: usize = 4;

pub(super) struct Watched {
    pub mean_watts: f64,
    pub duty: f64,
    pub samples: Vec<[f64; 2]>,
}

/// Watches a machine that does nothing.
pub(super) fn idle(sensor: &mut dyn Sensor) -> Result<Watched, Void> {
    sample(sensor, &|| true)
}

/// Repeats `run` until there are enough samples, and watches until its last repeat ends.
pub(super) fn during(
    sensor: &mut dyn Sensor,
    run: &mut dyn FnMut() -> Result<f64>,
) -> Result<Result<Watched, Void>> {
    let (has_enough, has_ended) = (&AtomicBool::new(false), &AtomicBool::new(false));
    std::thread::scope(|scope| {
        let may_stop = || {
            has_enough.store(true, Ordering::Relaxed);
            has_ended.load(Ordering::Relaxed)
        };
        let sampler = scope.spawn(move || sample(sensor, &may_stop));
        let (start, mut busy) = (Instant::now(), Ok(0.0));
        let ending = SetOnDrop(has_ended);
        while let Ok(seconds) = busy
            && !has_enough.load(Ordering::Relaxed)
            && !sampler.is_finished()
        {
            busy = run().map(|more| seconds + more);
        }
        let elapsed = start.elapsed().as_secs_f64();
        drop(ending);
        let watched = sampler.join().unwrap_or_else(|_| Err("the sensor's thread failed".into()));
        let duty = (busy? / elapsed).min(1.0);
        Ok(watched.map(|watched| Watched { duty, ..watched }))
    })
}

/// Lets the sampler end even if the work panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Each sample stands for the time since the one before. `may_stop` is asked once there are enough.
fn sample(sensor: &mut dyn Sensor, may_stop: &dyn Fn() -> bool) -> Result<Watched, Void> {
    sensor.read()?;
    let start = Instant::now();
    let (mut samples, mut previous) = (Vec::new(), 0.0);
    let (mut joules, mut seconds) = (0.0, 0.0);
    loop {
        std::thread::sleep(POLL);
        if samples.len() >= FEWEST_SAMPLES && seconds >= SHORTEST_SECONDS && may_stop() {
            return Ok(Watched { mean_watts: joules / seconds, duty: 0.0, samples });
        }
        let reading = sensor.read()?;
        let now = start.elapsed().as_secs_f64();
        let interval = now - previous;
        let watts = match reading {
            Reading::Watts(watts) => watts,
            Reading::Joules(joules) if joules > 0.0 => joules / interval,
            _ if interval < LONGEST_SILENCE_SECONDS => continue,
            _ => {
                let said = sensor.passed_over().map(|line| format!(", only `{line}`"));
                let (name, said) = (sensor.describe(), said.unwrap_or_default());
                return Err(format!("{name} gave no reading for {interval:.0} s{said}"));
            }
        };
        if previous >= SETTLING_SECONDS {
            samples.push([now, watts]);
            joules += watts * interval;
            seconds += interval;
        }
        previous = now;
    }
}
