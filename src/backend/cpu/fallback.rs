//! Settles in f64 the pairs that a kernel is unsure of, and stops the attempt when they are too many.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::backend::Search;
use crate::runtime::{Error, Result};

/// Watches one attempt at a search.
///
/// On a lattice, or between heaps of duplicates just over eps apart, f32 can be unsure of nearly
/// everything. The attempt is then given up after linear work, and repeated with f64 kernels.
pub(super) struct ExactFallback<'a> {
    pub search: Search<'a>,
    may_give_up: bool,
    tested: AtomicU64,
    unsure: AtomicU64,
    gave_up: AtomicBool,
}

/// A task's pair counts.
#[derive(Default)]
pub(super) struct PairCounts {
    pub tested: u64,
    pub unsure: u64,
    /// Both, when they were last reported.
    reported: (u64, u64),
}

impl PairCounts {
    /// Whether enough has happened since the last report to make another.
    pub fn is_due(&self) -> bool {
        self.unsure - self.reported.1 > 1 << 12 || self.tested - self.reported.0 > 1 << 22
    }
}

impl<'a> ExactFallback<'a> {
    pub fn new(search: Search<'a>, may_give_up: bool) -> Self {
        let (tested, unsure, gave_up) = Default::default();
        Self { search, may_give_up, tested, unsure, gave_up }
    }

    #[inline]
    pub fn is_within(&self, query: u32, row: u32, pairs: &mut PairCounts) -> bool {
        pairs.unsure += 1;
        self.search.reduced(query, row) <= self.search.question.limit()
    }

    /// Takes a task's counts and progress. An error means that the task must stop.
    pub fn report(&self, pairs: &mut PairCounts, steps: usize) -> Result<()> {
        let (tested, unsure) = (pairs.tested - pairs.reported.0, pairs.unsure - pairs.reported.1);
        pairs.reported = (pairs.tested, pairs.unsure);
        self.search.indexed.run.count_pairs(tested, unsure);
        let tested = self.tested.fetch_add(tested, Relaxed) + tested;
        let unsure = self.unsure.fetch_add(unsure, Relaxed) + unsure;
        // A pair in f64 costs about a hundred in a kernel. The other terms allow for a short burst of unsure
        // pairs.
        if self.may_give_up
            && unsure > tested / 128 + self.search.queries().space.len() as u64 / 16 + (1 << 12)
        {
            self.gave_up.store(true, Relaxed);
        }
        if self.gave_up.load(Relaxed) {
            Err(Error::Cancelled)
        } else {
            self.search.indexed.run.advance(steps)
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.gave_up.load(Relaxed)
    }
}
