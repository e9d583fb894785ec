//! Queues of elements that stand in for buffers, and that other ranks can fill.

use std::sync::Arc;

use xpu_core::{View, ViewMut};

use super::dispatch::reading;
use super::{Communicator, Node};
use crate::call::Header;
use crate::endpoint::{Progress, Task};
use crate::mailbox::Mailbox;
use crate::pattern::Operation;
use crate::{Element, Error, Reduction, Result};

/// A queue of bytes on one rank, between the communicator and a producer or consumer on any thread.
/// It plays the part of a kernel's port on ACCL's engine.
#[derive(Clone)]
pub struct Stream {
    node: Arc<Node>,
    id: u32,
}

impl Stream {
    /// Appends `data`. This never waits.
    pub fn write<'a, T: Element>(&self, data: impl Into<View<'a, T>>) -> Result<()> {
        reading(data.into().into_bytes(), |bytes| {
            self.node.endpoint.mailbox.lock().streams.queue(self.id).extend(bytes);
            self.node.endpoint.bell.ring();
            Ok(())
        })
    }

    /// Fills `data` with the oldest elements, and waits for them until the timeout.
    pub fn read<'a, T: Element>(&self, data: impl Into<ViewMut<'a, T>>) -> Result<()> {
        super::dispatch::refuse_while_recording()?;
        let data = data.into().into_bytes();
        let mut read = Read { id: self.id, wanted: data.len(), bytes: Vec::new() };
        self.node.endpoint.drive(&mut read, &[])?;
        Ok(View::from(&read.bytes).copy_to(data)?)
    }

    fn take<T: Element>(&self, count: usize) -> Result<Vec<T>> {
        let mut elements = vec![T::zeroed(); count];
        self.read(&mut elements).map(|()| elements)
    }
}

struct Read {
    id: u32,
    wanted: usize,
    bytes: Vec<u8>,
}

impl Task for Read {
    fn poll(&mut self, mailbox: &mut Mailbox) -> Result<Progress> {
        mailbox.drain(|_| None)?;
        let queue = mailbox.streams.queue(self.id);
        if queue.len() < self.wanted {
            return Ok(Progress::Stuck);
        }
        self.bytes.extend(queue.drain(..self.wanted));
        Ok(Progress::Done)
    }

    fn header(&self) -> Option<&Header> {
        None
    }

    fn overdue(&self, seconds: f64) -> Error {
        let action = format!("read {} bytes from stream {}", self.wanted, self.id);
        Error::system(action, format!("they did not come within {seconds} s"))
    }
}

impl Communicator {
    /// This rank's stream `id`, which all its communicators share.
    pub fn stream(&self, id: u32) -> Stream {
        Stream { node: self.group.node.clone(), id }
    }

    /// Appends `data` to the stream `id` of the rank `to`, which makes no matching call.
    pub fn stream_put<'a, T: Element>(
        &self,
        data: impl Into<View<'a, T>>,
        to: usize,
        id: u32,
    ) -> Result<()> {
        // The packets of two puts to one stream must not mix.
        let _turn = self.group.put_turn.lock();
        self.send_bytes(Operation::StreamPut, T::DTYPE, data.into().into_bytes(), to, id)
    }

    /// [`send`](Self::send)s the next `count` elements of `stream`.
    pub fn send_from_stream<T: Element>(
        &self,
        stream: &Stream,
        count: usize,
        to: usize,
        tag: u32,
    ) -> Result<()> {
        self.send(&stream.take::<T>(count)?, to, tag)
    }

    /// [`recv`](Self::recv)s `count` elements, and appends them to `stream`.
    pub fn recv_to_stream<T: Element>(
        &self,
        stream: &Stream,
        count: usize,
        from: usize,
        tag: u32,
    ) -> Result<()> {
        let mut elements = vec![T::zeroed(); count];
        self.recv(&mut elements, from, tag)?;
        stream.write(&elements)
    }

    /// [`reduce`](Self::reduce)s the next `count` elements of each rank's `input`, and appends the
    /// result to the root's `output`.
    pub fn reduce_streams<T: Element>(
        &self,
        input: &Stream,
        output: &Stream,
        count: usize,
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        let mut elements = input.take::<T>(count)?;
        self.reduce_in_place(&mut elements, reduction, root)?;
        if self.rank() == root { output.write(&elements) } else { Ok(()) }
    }
}
