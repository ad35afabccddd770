//! Timing a search on the points of one small region. Unlike a random sample, they keep their density.

use std::sync::Arc;
use std::time::Instant;

use fearless_simd::Level;

use super::decision::{SHORTEST, Timings, Trial};
use crate::algo::dbscan::{self, Params};
use crate::algo::neighbors::{nearest, within};
use crate::algo::{Input, Pairing};
use crate::api::Engine;
use crate::backend::{Processor, Question, Search, estimate};
use crate::geometry::space::Space;
use crate::index::{Layout, compact_subset};
use crate::runtime::run::{Monitor, Run};
use crate::runtime::{Cancel, Error, Result, parallel};

/// A trial has about one in this many of the rows.
const SHARE: usize = 32;
/// The cycles that a core has in a second, roughly.
const CLOCK: f64 = 3e9;

fn seconds(cycles: f64) -> f64 {
    cycles / CLOCK / parallel::threads() as f64
}

pub(super) fn could_be_long(search: Search, level: Level) -> bool {
    search.indexed.space.len() >= 64 * SHARE && seconds(estimate::at_most(search, level)) >= SHORTEST
}

pub(super) struct Trials<'a> {
    engine: &'a Engine,
    search: Search<'a>,
    subset: Option<Space<'static>>,
}

impl<'a> Trials<'a> {
    pub fn new(engine: &'a Engine, search: Search<'a>) -> Self {
        Self { engine, search, subset: None }
    }

    /// Asks the search's kind of question about some points, until `deadline` or the call's own cancellation.
    /// Returns the time and whether it grows with the square of the rows, or `None` if the deadline passed.
    fn time(&self, processor: &dyn Processor, space: &Space, deadline: f64) -> Result<Option<(f64, bool)>> {
        let (started, whole, cancel) = (Instant::now(), self.search.indexed.run, Cancel::new());
        let watch = |_| {
            if started.elapsed().as_secs_f64() > deadline || whole.check().is_err() {
                cancel.cancel();
            }
        };
        let monitor = Monitor { progress: Some(Arc::new(watch)), cancel: cancel.clone() };
        let (run, layout, level) = (&Run::new(&monitor), &Layout::default(), self.engine.level());
        let input = Input { processor, level, space, layout, weights: None, run };
        let radius = space.distance_of(self.search.question.limit()).clamp(f64::MIN_POSITIVE, f64::MAX);
        let outcome = match self.search.question {
            Question::SomeWithin { .. } => dbscan::cluster(input, Params::new(radius, 5)?).map(drop),
            Question::AllWithin { .. } => {
                within::count(&Pairing::new(input, None, Some(radius))?, radius).map(drop)
            }
            Question::Nearest { k } => nearest::k_distances(input, k.min(space.len() - 1)).map(drop),
        };
        let taken = started.elapsed().as_secs_f64();
        whole.check()?;
        match outcome {
            Err(Error::Cancelled) => Ok(None),
            Err(error) => Err(error),
            Ok(()) => {
                // A tree that prunes little is no better than the screen, which looks at every pair.
                let (stats, pairs) = (run.finish(), (space.len() as u64).pow(2));
                Ok(Some((taken, stats.multiply_adds > 0 || stats.pair_tests > pairs / 4)))
            }
        }
    }
}

impl Timings for Trials<'_> {
    fn is_card_open(&self) -> bool {
        self.engine.gpu.is_open()
    }

    fn cpu_estimate(&mut self, least: f64) -> Result<f64> {
        let at_most = seconds(estimate::at_most(self.search, self.engine.level()));
        if at_most < least {
            Ok(at_most)
        } else {
            estimate::likely(self.search, self.engine.level()).map(seconds)
        }
    }

    fn cpu_trial(&mut self) -> Result<Trial> {
        let (space, queries) = (self.search.indexed.space, self.search.queries().space.len() as f64);
        // Screening takes quadratic time, so a trial can take more of the rows and still be short.
        let share = if estimate::can_screen(space) && space.dims() > 16 { SHARE / 4 } else { SHARE };
        let subset = space.select(&compact_subset(space, space.len() / share)?)?;
        let (seconds, is_quadratic) =
            self.time(&self.engine.cpu(), &subset, f64::INFINITY)?.ok_or(Error::Cancelled)?;
        let larger = |rows: f64| rows / subset.len() as f64;
        let growth = larger(queries) * if is_quadratic { larger(space.len() as f64) } else { 1.0 };
        self.subset = Some(subset);
        Ok(Trial { seconds, growth })
    }

    fn gpu_trial(&mut self, deadline: f64) -> Result<Option<f64>> {
        let (gpu, subset) =
            (self.engine.open_gpu(false)?, self.subset.as_ref().expect("the CPU's trial comes first"));
        // A run on a few rows compiles the shaders. The first full trial makes the buffers, so a card gets
        // two tries.
        self.time(&gpu, &subset.select(&Vec::from_iter(0..subset.len().min(2048) as u32))?, f64::INFINITY)?;
        let first = self.time(&gpu, subset, deadline)?;
        Ok(if first.is_some() { first } else { self.time(&gpu, subset, deadline)? }
            .map(|(seconds, _)| seconds))
    }
}
