//! One row's candidate nearest neighbours, ranked by kernel sums until f64 decides among the last few.

use std::collections::BinaryHeap;

use super::referee::Pairs;
use crate::index::Frame;
use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::geometry::space::Space;
use crate::runtime::{Error, Result};

#[derive(Default)]
pub(super) struct Shortlist {
    /// Each candidate's row, under its kernel sum's bits, which are ordered as the sum is.
    entries: Vec<(u64, u32)>,
    /// The k least sums.
    least: BinaryHeap<u64>,
    /// How many entries were left by the last pruning.
    kept: usize,
    row: u32,
}

/// What the shortlists of one task share.
pub(super) struct Ranker<'a> {
    pub space: &'a Space<'a>,
    pub frame: &'a Frame,
    pub k: usize,
    pub exact: Vec<Neighbor>,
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
    pub fn start(&mut self, row: u32) {
        self.entries.clear();
        self.least.clear();
        (self.row, self.kept) = (row, 0);
    }

    #[inline(always)]
    pub fn push(&mut self, sum: f64, row: u32, k: usize) {
        self.entries.push((sum.to_bits(), row));
        if self.least.len() < k {
            self.least.push(sum.to_bits());
        } else if let Some(mut greatest) = self.least.peek_mut() {
            *greatest = sum.to_bits().min(*greatest);
        }
    }

    /// The kernel sum beyond which no candidate can be among the nearest.
    #[inline(always)]
    fn reach(&self, ranker: &Ranker) -> Option<f64> {
        let kth = self.least.peek().filter(|_| self.least.len() == ranker.k);
        kth.map(|&kth| ranker.frame.widen(f64::from_bits(kth)))
    }

    #[inline(always)]
    pub fn tighten(&mut self, ranker: &Ranker, pairs: &mut Pairs) -> Reach {
        let Some(reach) = self.reach(ranker) else { return Reach::Unchanged };
        if self.entries.len() > 2 * self.kept.max(ranker.k) + 16 && self.prune(reach, ranker, pairs) {
            return Reach::Nowhere;
        }
        Reach::Within(reach)
    }

    /// Drops the candidates out of reach, and returns whether k copies of the row are left.
    #[cold]
    fn prune(&mut self, reach: f64, ranker: &Ranker, pairs: &mut Pairs) -> bool {
        self.entries.retain(|entry| entry.0 <= reach.to_bits());
        self.kept = self.entries.len();
        if self.least.peek() != Some(&0) {
            return false;
        }
        let is_copy = |entry: &&(u64, u32)| ranker.space.sum(self.row as usize, entry.1 as usize) == 0.0;
        let copies: Vec<_> = self.entries.iter().filter(is_copy).take(ranker.k).copied().collect();
        if copies.len() < ranker.k {
            pairs.unsure += self.kept as u64;
            return false;
        }
        self.entries = copies;
        true
    }

    pub fn finish(&mut self, ranker: &mut Ranker, found: &Neighborhoods, pairs: &mut Pairs) -> Result<()> {
        // Only sums that overflowed can leave the list short.
        let reach = self.reach(ranker).ok_or(Error::RangeTooWide)?;
        let candidates = self.entries.iter().filter(|entry| entry.0 <= reach.to_bits()).map(|entry| entry.1);
        found.settle(ranker.space, self.row as usize, candidates, &mut ranker.exact)?;
        pairs.unsure += (ranker.exact.len() - ranker.k) as u64;
        Ok(())
    }
}
