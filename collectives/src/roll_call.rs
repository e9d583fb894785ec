//! Finds out who holds up a collective, or who called something else.
//!
//! In a healthy call a rank hears from only a few others, so it cannot tell a silent rank from one
//! that waits for it. Instead, a rank that has seen another call, or waited past the timeout, asks
//! all members which call they are in. Every waiting rank answers. Low ranks ask first and those
//! that have been asked stand back, so that a fault costs about two packets for each member.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::call::{Header, Signature};
use crate::mailbox::Mailbox;
use crate::{DType, Fault, Operation};

/// The context of these packets, which no communicator reaches. Their data is a call's header.
const CONTEXT: u32 = u32::MAX;
const QUESTION: u32 = 0;
const ANSWER: u32 = 1;

/// The questions and answers that a rank has received.
#[derive(Default)]
pub(crate) struct Register {
    /// The call that each peer asks about, until this rank has answered from that call or a later.
    questions: HashMap<usize, Header>,
    /// The call that each peer was last in, by context.
    answers: HashMap<(usize, u32), Header>,
    heard: HashMap<usize, Instant>,
}

impl Register {
    /// Takes a packet if it belongs to a roll call.
    pub(crate) fn take(&mut self, peer: usize, header: &Header, data: &[u8]) -> bool {
        if header.context == CONTEXT
            && let Some((call, _)) = Header::decode(data)
        {
            self.heard.insert(peer, Instant::now());
            if header.tag == QUESTION {
                self.questions.insert(peer, call);
            }
            if call.is_collective() {
                self.answers.insert((peer, call.context), call);
            }
        }
        header.context == CONTEXT
    }
}

/// Whether `call` is the collective `other`, or one after it in the same communicator.
fn has_reached(call: &Header, other: &Header) -> bool {
    call.channel() == other.channel() && call.tag.wrapping_sub(other.tag) as i32 >= 0
}

/// Says whether there was room for the packet.
fn tell(mailbox: &mut Mailbox, peer: usize, kind: u32, call: &Header) -> bool {
    let header = Signature::new(Operation::Barrier, DType::U8, 0).header(CONTEXT, kind);
    // A broken connection shows as the peer's absence.
    mailbox.link.send(peer, &header, &call.encode()).unwrap_or(true)
}

/// One rank's part in roll calls, through one wait.
pub(crate) struct RollCall<'a> {
    call: Header,
    members: &'a [usize],
    start: Instant,
    answered: HashSet<usize>,
    /// Whether another rank is asking about this very call.
    stands_back: bool,
    /// When this rank began to ask, and whom it has yet to.
    asking: Option<(Instant, Vec<usize>)>,
}

impl<'a> RollCall<'a> {
    /// `members` are those of the call's communicator, and the wait began at `start`.
    pub(crate) fn new(call: &Header, members: &'a [usize], start: Instant) -> Self {
        let call = call.with_offer(0);
        Self { call, members, start, answered: HashSet::new(), stands_back: false, asking: None }
    }

    pub(crate) fn answer(&mut self, mailbox: &mut Mailbox) {
        let mut questions = std::mem::take(&mut mailbox.register.questions);
        questions.retain(|&peer, asked| {
            let is_settled = has_reached(&self.call, asked);
            self.stands_back |= is_settled && self.call.tag == asked.tag;
            let is_due = is_settled || !self.answered.contains(&peer);
            let is_told = is_due && tell(mailbox, peer, ANSWER, &self.call);
            self.answered.extend(is_told.then_some(peer));
            !(is_told && is_settled)
        });
        mailbox.register.questions = questions;
    }

    /// Asks when it is time to, and gives the fault once the answers are in. The ranks in `awaited`
    /// hold up this one, which `disagrees` if it has seen another call.
    pub(crate) fn verdict(
        &mut self,
        mailbox: &mut Mailbox,
        timeout: Duration,
        disagrees: bool,
        awaited: &[usize],
    ) -> Option<Fault> {
        let rank = mailbox.rank;
        let others = || self.members.iter().copied().filter(move |&peer| peer != rank);
        let grace =
            (timeout / 2).min(Duration::from_secs(1)) * (1 + self.members.len() as u32 / 1024);
        let turn = (rank + 1).ilog2();
        let due = match (self.stands_back, disagrees) {
            (true, _) => timeout.saturating_add(grace * (3 + turn) / 2),
            (false, true) => Duration::from_millis(10) * turn,
            (false, false) => timeout.saturating_add(grace * turn / 16),
        };
        if self.asking.is_none() && self.start.elapsed() >= due {
            self.asking = Some((Instant::now(), others().collect()));
        }
        let (asked, unasked) = self.asking.as_mut()?;
        unasked.retain(|&peer| !tell(mailbox, peer, QUESTION, &self.call));

        let register = &mailbox.register;
        let answer_of = |peer| {
            register
                .answers
                .get(&(peer, self.call.context))
                .filter(|it| has_reached(it, &self.call))
        };
        let elsewhere = Vec::from_iter(others().filter(|&peer| answer_of(peer).is_none()));
        let is_overdue = self.start.elapsed() >= timeout && asked.elapsed() >= grace;
        if !is_overdue && !elsewhere.is_empty() {
            return None;
        }
        // Unless a packet has shown otherwise, a rank in a later call has finished this one.
        let calls = others().filter_map(|peer| Some((peer, *answer_of(peer)?)));
        let mut calls = Vec::from_iter(calls.filter(|it| disagrees || it.1.tag == self.call.tag));
        if elsewhere.is_empty() && calls.iter().any(|it| it.1 != self.call) {
            calls.push((rank, self.call));
            return Some(mismatch(calls));
        }
        // A rank that waits in some other call may only be waiting for a silent one.
        let is_silent = |peer: &usize| register.heard.get(peer).is_none_or(|at| *at < self.start);
        let silent = elsewhere.iter().copied().filter(is_silent).collect();
        let suspects = [silent, elsewhere, awaited.to_vec(), others().collect()];
        let mut ranks = suspects.into_iter().find(|it| !it.is_empty()).filter(|_| is_overdue)?;
        ranks.sort_unstable();
        Some(Fault::Timeout { ranks, call: self.call.to_string(), seconds: timeout.as_secs_f64() })
    }
}

/// Names the ranks whose call differs from the most common one. There is at least one call.
#[cold]
pub(crate) fn mismatch(mut calls: Vec<(usize, Header)>) -> Fault {
    calls.sort_by_key(|&(rank, _)| rank);
    let mut callers = HashMap::<Header, Vec<usize>>::new();
    for &(rank, call) in &calls {
        callers.entry(call).or_default().push(rank);
    }
    let mut headers = calls.iter().map(|it| it.1);
    let usual = headers.clone().rev().max_by_key(|it| callers[it].len()).unwrap_or(calls[0].1);
    let odd = headers.find(|&call| call != usual).unwrap_or(usual);
    Fault::Mismatch {
        ranks: callers[&odd].clone(),
        call: odd.to_string(),
        others: callers[&usual].clone(),
        expected: usual.to_string(),
    }
}
