//! What a call reports while it runs and after: progress, cancellation and statistics.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::runtime::memory::Spares;
use crate::runtime::names::named;
use crate::runtime::{Backend, Device, Error, Result};

/// A step of the work. A call goes through those that it needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Putting the points in spatial order.
    Index,
    /// Counting neighbours.
    Count,
    /// Linking core points.
    Link,
    /// Numbering the clusters.
    Number,
    /// Giving border points their clusters.
    Border,
    /// Writing the labels in row order.
    Label,
    /// Finding nearest neighbours.
    Nearest,
    /// One round of the search for the spanning tree.
    Span,
    /// Computing the distance matrix.
    Distances,
}

named!(Phase, "phase", {
    Index => "index",
    Count => "count",
    Link => "link",
    Number => "number",
    Border => "border",
    Label => "label",
    Nearest => "nearest",
    Span => "span",
    Distances => "distances",
});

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

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// What a call did.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The back end that gave the result; never [`Backend::Auto`].
    pub backend: Backend,
    /// The adapter, if the back end was the GPU.
    pub device: Option<Device>,
    /// The search that the back end chose, for people to read.
    pub method: &'static str,
    /// Pairs of points that a kernel tested.
    pub pair_tests: u64,
    /// Pairs that a kernel left to the f64 distance function.
    pub unsure_pairs: u64,
    /// The time that each phase took.
    pub phases: Vec<(Phase, Duration)>,
    /// The time that the whole call took.
    pub elapsed: Duration,
    /// What the GPU did in each phase; empty if none was used.
    pub device_work: Vec<DeviceWork>,
    /// Why [`Backend::Auto`] left the GPU and finished on the CPU, if it did.
    pub gpu_failure: Option<String>,
}

/// What the GPU did in one phase.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct DeviceWork {
    /// The phase.
    pub phase: Phase,
    /// The time in shaders, by the device's own clock if it has one.
    pub device_time: Option<Duration>,
    /// The part of the phase's time in which the host waited for the device or for its compiler.
    pub waited: Duration,
    /// Bytes sent to the device.
    pub bytes_up: u64,
    /// Bytes fetched from it.
    pub bytes_down: u64,
    /// Dispatches, empty indirect ones included.
    pub dispatches: u64,
    /// The times that the host waited for an answer.
    pub round_trips: u64,
}

impl Stats {
    #[cfg(feature = "gpu")]
    pub(crate) fn work_in(&mut self, phase: Phase) -> &mut DeviceWork {
        let at = self.device_work.iter().position(|work| work.phase == phase).unwrap_or_else(|| {
            let (device_time, waited, bytes_up, bytes_down, dispatches, round_trips) = Default::default();
            self.device_work.push(DeviceWork {
                phase,
                device_time,
                waited,
                bytes_up,
                bytes_down,
                dispatches,
                round_trips,
            });
            self.device_work.len() - 1
        });
        &mut self.device_work[at]
    }
}

#[derive(Default)]
pub(crate) struct Monitor<'a> {
    pub progress: Option<Box<dyn Fn(Progress) + Send + Sync + 'a>>,
    pub cancel: Cancel,
}

/// One call in progress.
pub(crate) struct Run<'a> {
    pub spares: Spares,
    monitor: &'a Monitor<'a>,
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

    pub fn advance(&self, steps: usize) -> Result<()> {
        if let Some(callback) = &self.monitor.progress {
            self.done.fetch_add(steps, Relaxed);
            // Holding the lock keeps the calls in order; a thread that finds it taken has no news.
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

    /// Adds to the pair counts, and returns their totals so far.
    pub fn count_pairs(&self, tested: u64, unsure: u64) -> (u64, u64) {
        let tested = self.pair_tests.fetch_add(tested, Relaxed) + tested;
        (tested, self.unsure_pairs.fetch_add(unsure, Relaxed) + unsure)
    }

    pub fn record(&self, change: impl FnOnce(&mut Stats)) {
        change(&mut self.log().stats);
    }

    pub fn finish(&self) -> Stats {
        let mut log = self.log();
        log.close_phase();
        let (pair_tests, unsure_pairs) = self.count_pairs(0, 0);
        Stats { pair_tests, unsure_pairs, elapsed: self.started.elapsed(), ..log.stats.clone() }
    }
}
