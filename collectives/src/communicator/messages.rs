//! Operations between two ranks, and within one.

use xpu_core::{View, ViewMut};

use super::dispatch::reading;
use super::{Communicator, Lane};
use crate::arithmetic::{self, Arithmetic, Store};
use crate::call::{Header, Signature, Span};
use crate::error::require;
use crate::pattern::Operation;
use crate::{DType, Element, Reduction, Result};

impl Communicator {
    /// Sends `data` to the rank `to`. Messages with one tag arrive in order.
    ///
    /// A large one waits until `to` is in a call, though not for the matching one, so two ranks may
    /// both send before they receive.
    pub fn send<'a, T: Element>(
        &self,
        data: impl Into<View<'a, T>>,
        to: usize,
        tag: u32,
    ) -> Result<()> {
        self.wait_for(Lane::Send { to, tag });
        self.send_bytes(Operation::Send, T::DTYPE, data.into().into_bytes(), to, tag)
    }

    /// Fills `data` with the next message from the rank `from` that has this tag. The message must
    /// have the same type and length.
    pub fn recv<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        from: usize,
        tag: u32,
    ) -> Result<()> {
        self.wait_for(Lane::Recv { from, tag });
        self.recv_bytes(T::DTYPE, data.into().into_bytes(), from, tag)
    }

    /// Copies between any two places on this rank, converting between `f32` and `f16` if the types
    /// are those.
    pub fn copy<'a, T: Element, U: Element>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'a, U>>,
    ) -> Result<()> {
        let (from, to) = (from.into(), to.into());
        require!(from.len() == to.len(), "cannot copy {} elements to {}", from.len(), to.len());
        let (from, to) = (from.into_bytes(), to.into_bytes());
        if T::DTYPE == U::DTYPE {
            return Ok(from.copy_to(to)?);
        }
        let convert = match (T::DTYPE, U::DTYPE) {
            (DType::F32, DType::F16) => arithmetic::narrow,
            (DType::F16, DType::F32) => arithmetic::widen,
            (from, to) => {
                return Err(crate::Error::Invalid(format!(
                    "copy converts between f32 and f16, not from {from} to {to}"
                )));
            }
        };
        reading(from, |bytes| Ok(View::from(&convert(bytes)).copy_to(to)?))
    }

    /// Combines `left` and `right`, element by element, into `output`, all on this rank.
    pub fn combine<'a, T: Element>(
        &self,
        left: impl Into<View<'a, T>>,
        right: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
    ) -> Result<()> {
        let (left, right, output) = (left.into(), right.into(), output.into());
        let lengths = [left.len(), right.len(), output.len()];
        require!(
            lengths == [left.len(); 3],
            "the operands of combine differ in length: {lengths:?}"
        );
        let arithmetic = Arithmetic::new(T::DTYPE, reduction)?;
        combine(arithmetic, left.into_bytes(), right.into_bytes(), output.into_bytes())
    }

    fn message_header(
        &self,
        operation: Operation,
        data_type: DType,
        bytes: usize,
        tag: u32,
    ) -> Result<Header> {
        let mut signature =
            Signature::new(operation, data_type, bytes >> data_type.size().trailing_zeros());
        if self.narrows(data_type)? {
            (signature.compressed, signature.arithmetic.data_type) = (true, DType::F16);
        }
        Ok(signature.header(self.group.context, tag))
    }

    pub(super) fn send_bytes(
        &self,
        operation: Operation,
        data_type: DType,
        data: View<'_, u8>,
        to: usize,
        tag: u32,
    ) -> Result<()> {
        self.check_rank(to)?;
        let header = self.message_header(operation, data_type, data.len(), tag)?;
        // SAFETY: the bytes are borrowed until the transfer returns.
        let send = |bytes: &[u8]| unsafe {
            self.peers(0).transfer(header, to, Some(Span::of(bytes)), None)
        };
        reading(data, |bytes| {
            if header.is_compressed() { send(&arithmetic::narrow(bytes)) } else { send(bytes) }
        })
    }

    fn recv_bytes(
        &self,
        data_type: DType,
        mut data: ViewMut<'_, u8>,
        from: usize,
        tag: u32,
    ) -> Result<()> {
        super::dispatch::refuse_while_recording()?;
        self.check_rank(from)?;
        let header = self.message_header(Operation::Send, data_type, data.len(), tag)?;
        // SAFETY: the bytes are borrowed exclusively until the transfer returns.
        let receive = |room: &mut [u8]| unsafe {
            self.peers(0).transfer(header, from, None, Some(Span::of_mut(room)))
        };
        if !header.is_compressed()
            && let Some(room) = data.view_mut().into_host()
        {
            return receive(room);
        }
        let mut staged = vec![0; if header.is_compressed() { data.len() / 2 } else { data.len() }];
        receive(&mut staged)?;
        if header.is_compressed() {
            staged = arithmetic::widen(&staged);
        }
        Ok(View::from(&staged).copy_to(data)?)
    }
}

fn combine(
    arithmetic: Arithmetic,
    left: View<'_, u8>,
    right: View<'_, u8>,
    output: ViewMut<'_, u8>,
) -> Result<()> {
    reading(left, |left| {
        reading(right, |right| match output.host_address() {
            Some(room) => {
                let (sources, store) =
                    ([left.as_ptr(), right.as_ptr()], Store::for_result(left.len()));
                // SAFETY: all three have one length, and the output is borrowed exclusively.
                unsafe { arithmetic.reduce(&sources, room, left.len(), store) };
                Ok(())
            }
            None => Ok(View::from(&arithmetic.reduced(&[left, right])).copy_to(output)?),
        })
    })
}
