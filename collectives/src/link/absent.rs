//! Stands in for shared memory where there is none, as types that have no values.

use std::ops::Range;

use xpu_core::backend::Memory;

use crate::Result;
use crate::algorithms::{Flow, Round};
use crate::call::Span;

pub(crate) enum Host {}

impl Host {
    pub(crate) fn allocate(&self, _bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        match *self {}
    }

    pub(crate) fn reserve_board(&self, _members: usize) -> Option<u64> {
        match *self {}
    }

    pub(crate) fn open_board(
        &self,
        _: Option<u64>,
        _: Vec<(usize, usize)>,
        _: usize,
    ) -> Result<Board> {
        match *self {}
    }
}

pub(crate) struct Board(Host);

impl Board {
    pub(crate) fn meet(&mut self, _flow: &Flow<'_>) -> Result<()> {
        match self.0 {}
    }

    pub(crate) fn offer(&mut self, _flow: &Flow<'_>) -> Result<bool> {
        match self.0 {}
    }

    pub(crate) fn close(&mut self, _flow: &Flow<'_>) -> Result<()> {
        match self.0 {}
    }

    pub(crate) unsafe fn round(
        &mut self,
        _flow: &Flow<'_>,
        _round: Round,
        _input: Span,
        _output: Span,
        _block: impl Fn(usize) -> Range<usize>,
    ) -> Result<()> {
        match self.0 {}
    }
}
