//! Settles in f64 the pairs that a kernel is unsure of, and calls a halt when they are too many.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::backend::Job;
use crate::runtime::{Error, Result};

/// Watches one attempt at a job.
///
/// On a lattice, or between heaps of duplicates just over eps apart, f32 can be unsure of nearly
/// everything. The attempt is then given up after linear work, and repeated with f64 kernels.
pub(super) struct Referee<'a> {
    pub job: Job<'a>,
    may_give_up: bool,
    tested: AtomicU64,
    unsure: AtomicU64,
    gave_up: AtomicBool,
}

/// A task's pair counts.
#[derive(Default)]
pub(super) struct Pairs {
    pub tested: u64,
    pub unsure: u64,
    /// Both, when they were last reported.
    reported: (u64, u64),
}

impl Pairs {
    pub fn is_due(&self) -> bool {
        self.unsure - self.reported.1 > 1 << 12 || self.tested - self.reported.0 > 1 << 22
    }
}

impl<'a> Referee<'a> {
    pub fn new(job: Job<'a>, may_give_up: bool) -> Self {
        let (tested, unsure, gave_up) = Default::default();
        Self { job, may_give_up, tested, unsure, gave_up }
    }

    #[inline]
    pub fn is_within(&self, a: u32, b: u32, limit: f64, pairs: &mut Pairs) -> bool {
        pairs.unsure += 1;
        self.job.space.sum(a as usize, b as usize) <= limit
    }

    /// Takes a task's counts and progress. An error means that the task must stop.
    pub fn report(&self, pairs: &mut Pairs, steps: usize) -> Result<()> {
        let (tested, unsure) = (pairs.tested - pairs.reported.0, pairs.unsure - pairs.reported.1);
        pairs.reported = (pairs.tested, pairs.unsure);
        self.job.run.count_pairs(tested, unsure);
        let tested = self.tested.fetch_add(tested, Relaxed) + tested;
        let unsure = self.unsure.fetch_add(unsure, Relaxed) + unsure;
        if self.may_give_up && unsure > tested / 128 + self.job.space.len() as u64 / 16 + (1 << 12) {
            self.gave_up.store(true, Relaxed);
        }
        if self.gave_up.load(Relaxed) { Err(Error::Cancelled) } else { self.job.run.advance(steps) }
    }

    /// The attempt's result, unless it was given up.
    pub fn outcome<R>(&self, result: Result<R>) -> Option<Result<R>> {
        (result.is_ok() || !self.gave_up.load(Relaxed)).then_some(result)
    }
}
