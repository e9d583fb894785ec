//! Events as futures.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use xpu::Error;
use xpu::prelude::*;

use crate::support::{is_emulator, on_each_device};

struct Bell(Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Polls again only when it is woken.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (bell, rings) = channel();
    let waker = Waker::from(Arc::new(Bell(bell)));
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => rings.recv_timeout(Duration::from_secs(300)).expect("a wake"),
        }
    }
}

#[kernel]
fn look_up(_item: Item, table: &[u32], index: u32, value: &mut u32) {
    *value = table[index];
}

#[test]
fn an_awaited_event_wakes_its_task_and_reports_a_fault() {
    on_each_device(|device| {
        // Oclgrind takes one thread at a time.
        if is_emulator(device) {
            return Ok(());
        }
        let queue = device.new_queue()?;
        let table = device.upload(&[5, 6])?;
        let mut values = device.zeros(1 << 20)?;
        let mut look_up = async |index| {
            look_up::launch(&queue, 1 << 20, &table, index, &mut values)?;
            let event = queue.record()?;
            event.clone().await?;
            event.is_complete()
        };
        assert!(block_on(look_up(1))?);
        assert!(matches!(block_on(look_up(2)), Err(Error::KernelFault { .. })));
        Ok(())
    });
}
