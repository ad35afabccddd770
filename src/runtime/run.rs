//! A call in progress: its phases, its cancellation and its counts.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::memory::Spares;
use super::{Error, Phase, Result, Stats};

/// How far the current phase has come.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The phase under way.
    pub phase: Phase,
    /// From 0 to 1.
    pub fraction: f64,
}

/// Stops a call from another thread, or from its progress callback. Clones share one flag.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A flag that is not yet raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every call that watches this flag return [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// A call's progress callback and its cancellation flag.
#[derive(Clone, Default)]
pub(crate) struct Monitor<'a> {
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync + 'a>>,
    pub cancel: Cancel,
}

impl Monitor<'_> {
    /// For nested work that is cancelled with this call but reports no progress of its own.
    pub fn silenced(&self) -> Monitor<'static> {
        Monitor { progress: None, cancel: self.cancel.clone() }
    }
}

/// One call in progress.
pub(crate) struct Run<'a> {
    pub spares: Spares,
    pub monitor: &'a Monitor<'a>,
    started: Instant,
    done: AtomicUsize,
    pair_tests: AtomicU64,
    unsure_pairs: AtomicU64,
    log: Mutex<Log>,
}

struct Log {
    stats: Stats,
    phase: Phase,
    phase_started: Instant,
    steps: usize,
}

impl Log {
    fn close_phase(&mut self) {
        let taken = std::mem::replace(&mut self.phase_started, Instant::now()).elapsed();
        match self.stats.phases.iter_mut().find(|(phase, _)| *phase == self.phase) {
            Some((_, total)) => *total += taken,
            None => self.stats.phases.push((self.phase, taken)),
        }
    }
}

impl<'a> Run<'a> {
    pub fn new(monitor: &'a Monitor<'a>) -> Self {
        let started = Instant::now();
        let log = Log { stats: Stats::default(), phase: Phase::Index, phase_started: started, steps: 1 };
        let (spares, done, pair_tests, unsure_pairs) = Default::default();
        Self { spares, monitor, started, done, pair_tests, unsure_pairs, log: Mutex::new(log) }
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a phase that will [`Self::advance`] by `steps` in all.
    pub fn begin(&self, phase: Phase, steps: usize) -> Result<()> {
        let mut log = self.log();
        log.close_phase();
        (log.phase, log.steps) = (phase, steps.max(1));
        drop(log);
        self.done.store(0, Relaxed);
        self.advance(0)
    }

    #[cfg(feature = "gpu")]
    pub fn phase(&self) -> Phase {
        self.log().phase
    }

    /// Reports progress, and returns an error if the call is cancelled.
    pub fn advance(&self, steps: usize) -> Result<()> {
        if let Some(callback) = &self.monitor.progress {
            self.done.fetch_add(steps, Relaxed);
            // Holding the lock keeps the calls in order; a thread that finds it taken skips its report.
            if let Ok(log) = self.log.try_lock() {
                let fraction = (self.done.load(Relaxed) as f64 / log.steps as f64).min(1.0);
                callback(Progress { phase: log.phase, fraction });
            }
        }
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        self.monitor.cancel.check()
    }

    /// Adds to [`Stats::pair_tests`] and [`Stats::unsure_pairs`].
    pub fn count_pairs(&self, tested: u64, unsure: u64) {
        self.pair_tests.fetch_add(tested, Relaxed);
        self.unsure_pairs.fetch_add(unsure, Relaxed);
    }

    pub fn record(&self, change: impl FnOnce(&mut Stats)) {
        change(&mut self.log().stats);
    }

    /// Adds the counts of a nested run, such as one group's. If it `leads`, this run also takes its back end
    /// and method.
    pub fn absorb(&self, part: &Run, leads: bool) {
        self.count_pairs(part.pair_tests.load(Relaxed), part.unsure_pairs.load(Relaxed));
        let part = std::mem::take(&mut part.log().stats);
        if leads || part.multiply_adds > 0 || part.gpu_failure.is_some() {
            self.record(|stats| {
                stats.multiply_adds += part.multiply_adds;
                stats.gpu_failure = stats.gpu_failure.take().or(part.gpu_failure);
                if leads && !part.method.is_empty() {
                    (stats.backend, stats.device, stats.method) = (part.backend, part.device, part.method);
                    stats.device_work = part.device_work;
                }
            });
        }
    }

    pub fn finish(&self) -> Stats {
        let mut log = self.log();
        log.close_phase();
        let (pair_tests, unsure_pairs) = (self.pair_tests.load(Relaxed), self.unsure_pairs.load(Relaxed));
        Stats { pair_tests, unsure_pairs, elapsed: self.started.elapsed(), ..log.stats.clone() }
    }
}
