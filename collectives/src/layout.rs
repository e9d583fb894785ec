//! How a communicator's ranks are arranged: in hosts, whose first ranks form a tree.
//!
//! A rank's *place* is its number once the ranks are sorted by host. Every part of the tree then
//! stands for a run of places.

use std::collections::HashMap;
use std::ops::Range;

use parking_lot::Mutex;

use crate::link::Board;

/// The most ranks of different hosts that exchange packets all with all.
const BRANCHES: usize = 4;

/// Ranks that deal with each other directly, each on behalf of a run of places.
#[derive(Default)]
pub(crate) struct Circle {
    /// Their numbers in the job.
    pub(crate) ranks: Vec<usize>,
    /// Which of them this rank is.
    pub(crate) position: usize,
    /// The first place of each, and the end of the last one's.
    pub(crate) bounds: Vec<usize>,
    /// Whether they share the communicator's board.
    pub(crate) is_local: bool,
}

impl Circle {
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.ranks.len()
    }

    /// Where a member's blocks of `bytes` lie among those of the circle.
    #[inline]
    pub(crate) fn blocks(&self, member: usize, bytes: usize) -> Range<usize> {
        let offset = |member: usize| (self.bounds[member] - self.bounds[0]) * bytes;
        offset(member)..offset(member + 1)
    }

    pub(crate) fn places(&self) -> Range<usize> {
        self.bounds[0]..self.bounds[self.size()]
    }

    /// The member that stands for `place`.
    #[inline]
    pub(crate) fn member_for(&self, place: usize) -> Option<usize> {
        let following = self.bounds.partition_point(|&bound| bound <= place);
        following.checked_sub(1).filter(|&member| member < self.size())
    }

    /// The members at every `stride`th position within `positions`.
    fn every(&self, stride: usize, positions: Range<usize>) -> Self {
        let end = positions.end.min(self.size());
        let chosen = (positions.start..end).step_by(stride);
        Self {
            ranks: chosen.clone().map(|it| self.ranks[it]).collect(),
            position: (self.position - positions.start) / stride,
            bounds: chosen.chain([end]).map(|it| self.bounds[it]).collect(),
            is_local: false,
        }
    }
}

pub(crate) struct Layout {
    /// The ranks of this host, if there are several.
    pub(crate) local: Option<Circle>,
    pub(crate) board: Option<Mutex<Board>>,
    /// The first rank of every host, if there are several hosts and this is such a rank.
    pub(crate) leaders: Option<Circle>,
    /// This leader's circles in their tree, from the lowest. It is first in all but its last.
    pub(crate) tree: Vec<Circle>,
    /// Each rank's place, unless that is its number.
    pub(crate) places: Option<Vec<usize>>,
    pub(crate) hosts: usize,
    /// MPI's own collectives among the leaders.
    #[cfg(feature = "mpi")]
    pub(crate) fabric: Option<Mutex<crate::mpi::Fabric>>,
    /// Memory for partial results, kept because new pages are slow.
    pub(crate) spare: Mutex<Vec<Vec<u8>>>,
}

impl Layout {
    /// For `rank` among `members`. Ranks with the same `host` share a board, which the caller adds.
    pub(crate) fn new(members: &[usize], rank: usize, host: impl Fn(usize) -> usize) -> Self {
        let mut firsts = HashMap::new();
        let leader_of =
            Vec::from_iter((0..members.len()).map(|it| *firsts.entry(host(it)).or_insert(it)));
        let mut sorted = Vec::from_iter(0..members.len());
        sorted.sort_by_key(|&it| leader_of[it]);
        let mut places = vec![0; members.len()];
        let mut leaders = Circle::default();
        for (place, &other) in sorted.iter().enumerate() {
            places[other] = place;
            if other == leader_of[rank] {
                leaders.position = leaders.size();
            }
            if other == leader_of[other] {
                leaders.ranks.push(members[other]);
                leaders.bounds.push(place);
            }
        }
        leaders.bounds.push(members.len());
        leaders.bounds.shrink_to_fit();

        let own = leaders.blocks(leaders.position, 1);
        let local = (own.len() > 1).then(|| Circle {
            ranks: sorted[own.clone()].iter().map(|&it| members[it]).collect(),
            position: places[rank] - own.start,
            bounds: (own.start..=own.end).collect(),
            is_local: true,
        });
        let hosts = leaders.size();
        let leaders = Some(leaders).filter(|_| hosts > 1 && leader_of[rank] == rank);
        Self {
            local,
            board: None,
            tree: leaders.as_ref().map(tree).unwrap_or_default(),
            leaders,
            places: Some(places).filter(|places| !places.is_sorted()),
            hosts,
            #[cfg(feature = "mpi")]
            fabric: None,
            spare: Mutex::default(),
        }
    }

    /// Whether the leaders form more than one circle.
    pub(crate) fn has_branches(&self) -> bool {
        self.hosts > BRANCHES
    }
}

fn tree(leaders: &Circle) -> Vec<Circle> {
    let mut circles = Vec::new();
    let mut stride = 1;
    while stride < leaders.size() && leaders.position.is_multiple_of(stride) {
        let width = BRANCHES * stride;
        let first = leaders.position / width * width;
        circles
            .extend(Some(leaders.every(stride, first..first + width)).filter(|it| it.size() > 1));
        stride = width;
    }
    circles
}
