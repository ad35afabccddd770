//! One row's candidate nearest neighbours, ranked by kernel sums until f64 decides among the last few.

use super::referee::Pairs;
use crate::Result;
use crate::index::Frame;
use crate::nearest::{Neighbour, Neighbourhoods};
use crate::space::Space;

#[derive(Default)]
pub(super) struct Shortlist {
    /// Each candidate's row, under its kernel sum's bits, which are ordered as the sum is.
    entries: Vec<(u64, u32)>,
    /// The length at which the list is next pruned.
    capacity: usize,
    row: u32,
}

/// What the shortlists of one task share.
pub(super) struct Ranker<'a> {
    pub space: &'a Space<'a>,
    pub frame: &'a Frame,
    pub k: usize,
    pub exact: Vec<Neighbour>,
}

/// How far a search must still look.
pub(super) enum Reach {
    Unchanged,
    /// Up to this kernel sum.
    Within(f64),
    /// The row has k copies, so nothing can be nearer.
    Nowhere,
}

impl Shortlist {
    pub fn start(&mut self, row: u32, k: usize) {
        self.entries.clear();
        (self.row, self.capacity) = (row, k);
    }

    #[inline(always)]
    pub fn push(&mut self, sum: f64, row: u32) {
        self.entries.push((sum.to_bits(), row));
    }

    /// Drops the candidates that cannot be among the nearest, once enough have gathered to pay for it.
    #[inline]
    pub fn tighten(&mut self, ranker: &Ranker, pairs: &mut Pairs) -> Reach {
        if self.entries.len() < self.capacity {
            return Reach::Unchanged;
        }
        let k = ranker.k;
        let reach = self.prune(ranker);
        let surplus = self.entries.len() - k;
        self.capacity = self.entries.len() + 1 + k / 2 + surplus;
        if surplus > 0 && self.entries[k - 1].0 == 0 {
            let is_copy = |entry: &&(u64, u32)| ranker.space.sum(self.row as usize, entry.1 as usize) == 0.0;
            let copies: Vec<_> = self.entries.iter().filter(is_copy).take(k).copied().collect();
            if copies.len() == k {
                self.entries = copies;
                return Reach::Nowhere;
            }
            pairs.unsure += surplus as u64;
        }
        Reach::Within(reach)
    }

    fn prune(&mut self, ranker: &Ranker) -> f64 {
        let (_, kth, _) = self.entries.select_nth_unstable_by_key(ranker.k - 1, |entry| entry.0);
        let reach = ranker.frame.widen(f64::from_bits(kth.0));
        self.entries.retain(|entry| entry.0 <= reach.to_bits());
        reach
    }

    pub fn finish(&mut self, ranker: &mut Ranker, found: &Neighbourhoods, pairs: &mut Pairs) -> Result<()> {
        if self.entries.len() < ranker.k {
            // Only a sum that overflowed can have been left out.
            return Err(crate::Error::RangeTooWide);
        }
        if self.entries.len() > ranker.k {
            self.prune(ranker);
        }
        pairs.unsure += (self.entries.len() - ranker.k) as u64;
        let candidates = self.entries.iter().map(|entry| entry.1);
        found.settle(ranker.space, self.row as usize, candidates, &mut ranker.exact)
    }
}
