//! One query's candidates for its nearest rows, ranked by a kernel until f64 decides among the last few.

use std::collections::BinaryHeap;

use super::fallback::PairCounts;
use crate::backend::Search;
use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::index::Frame;
use crate::runtime::memory::make_room;
use crate::runtime::{Error, Result};

/// Reduced distances are held as their bits, which are ordered as they are.
#[derive(Default)]
pub(super) struct Shortlist {
    /// Each candidate's reduced distance and row.
    entries: Vec<(u64, u32)>,
    /// The k least reduced distances.
    least: BinaryHeap<u64>,
    /// How many entries were left by the last pruning.
    kept: usize,
    query: u32,
}

/// What the shortlists of one task share.
pub(super) struct Ranker<'a> {
    pub search: &'a Search<'a>,
    pub frame: &'a Frame,
    pub found: &'a Neighborhoods,
    pub exact: Vec<Neighbor>,
}

/// How far a search must still look.
pub(super) enum Reach {
    Unchanged,
    /// Up to this reduced distance, as a kernel measures it.
    Within(f64),
    /// The query has k copies, so nothing can be nearer.
    Nowhere,
}

impl Shortlist {
    pub fn start(&mut self, query: u32, k: usize) -> Result<()> {
        self.entries.clear();
        (self.query, self.kept) = (query, 0);
        let mut least = std::mem::take(&mut self.least).into_vec();
        least.clear();
        make_room(&mut least, k)?;
        self.least = least.into();
        Ok(())
    }

    /// Makes room to [`Self::push`] this many candidates.
    #[inline(always)]
    pub fn reserve(&mut self, candidates: usize) -> Result<()> {
        make_room(&mut self.entries, candidates)
    }

    #[inline(always)]
    pub fn push(&mut self, reduced: f64, row: u32, k: usize) {
        self.entries.push((reduced.to_bits(), row));
        if self.least.len() < k {
            self.least.push(reduced.to_bits());
        } else if let Some(mut greatest) = self.least.peek_mut() {
            *greatest = reduced.to_bits().min(*greatest);
        }
    }

    /// The reduced distance beyond which no candidate can be among the nearest.
    #[inline(always)]
    fn reach(&self, ranker: &Ranker) -> Option<f64> {
        let kth = self.least.peek().filter(|_| self.least.len() == ranker.found.k());
        kth.map(|&kth| ranker.frame.widen(f64::from_bits(kth)))
    }

    #[inline(always)]
    pub fn tighten(&mut self, ranker: &Ranker, pairs: &mut PairCounts) -> Reach {
        let Some(reach) = self.reach(ranker) else { return Reach::Unchanged };
        if self.entries.len() > 2 * self.kept.max(ranker.found.k()) + 16 && self.prune(reach, ranker, pairs) {
            return Reach::Nowhere;
        }
        Reach::Within(reach)
    }

    /// Drops the candidates out of reach, and returns whether the search can stop at copies of the query.
    #[cold]
    fn prune(&mut self, reach: f64, ranker: &Ranker, pairs: &mut PairCounts) -> bool {
        self.entries.retain(|entry| entry.0 <= reach.to_bits());
        self.kept = self.entries.len();
        if self.least.peek() != Some(&0) {
            return false;
        }
        let candidates = self.entries.iter().map(|entry| entry.1);
        let Some(copies) = ranker.found.enough_copies(ranker.search, self.query, candidates) else {
            pairs.unsure += self.kept as u64;
            return false;
        };
        self.entries.clear();
        self.entries.extend(copies.into_iter().map(|row| (0, row)));
        true
    }

    pub fn finish(&mut self, ranker: &mut Ranker, pairs: &mut PairCounts) -> Result<()> {
        // Only distances that overflowed can leave the list short.
        let reach = self.reach(ranker).ok_or(Error::RangeTooWide)?;
        let candidates = self.entries.iter().filter(|entry| entry.0 <= reach.to_bits()).map(|entry| entry.1);
        ranker.found.settle(ranker.search, self.query, candidates, &mut ranker.exact)?;
        pairs.unsure += (ranker.exact.len() - ranker.found.k()) as u64;
        Ok(())
    }
}
