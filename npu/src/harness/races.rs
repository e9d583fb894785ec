//! Repeating a test in other orders of cores and DMAs.

use xpu_core::Device;

use super::{Options, Outcome, Session, Test, Verdict};
use crate::{Binary, Error, Result};

/// Holds each other order to the buffers that the usual one has left in `outcome`.
pub fn look_for_races(
    test: &Test,
    device: &Device,
    binary: &Binary,
    options: &Options,
    outcome: &mut Outcome,
) -> Result<()> {
    for order in 1..=options.orders {
        let mut session = Session::new(test, device, binary, options)?;
        session.shuffle(order.into());
        let runs = u64::from(options.warmup) + u64::from(options.iterations);
        if let Err(mut error) = (0..runs).try_for_each(|_| session.run().map(drop)) {
            if let Error::Stopped(diagnosis) = &mut error {
                diagnosis.reason +=
                    &format!(" (a race: in order {order}, and not in the usual one)");
            }
            return session.save(options).and(Err(error));
        }
        let buffers = session.into_buffers();
        for index in 0..test.arguments.len() {
            let mut pairs = buffers.bytes(index).iter().zip(outcome.buffers.bytes(index));
            let Some(byte) = pairs.position(|(shuffled, usual)| shuffled != usual) else {
                continue;
            };
            let mut verdict = Verdict::default();
            verdict.record(false, || {
                format!("a race: in order {order}, buffer {index} differs from byte {byte} on")
            });
            outcome.verdict.merge(verdict);
        }
    }
    Ok(())
}
