//! The `auto` back end: a hardware GPU where a short trial shows that it gains, and the CPU otherwise.

pub(crate) mod decision;
mod trial;

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use decision::{Choice, decide};
use trial::Trials;

use super::Engine;
use crate::backend::{Processor, Question, Search, Work};
use crate::geometry::Metric;
use crate::runtime::{Error, Result, parallel};

/// The most decisions that are kept.
const REMEMBERED: usize = 16;

/// Searches that are alike in all this get the same decision: the rows, the queries, the dimensions, the
/// threads, the metric and the question.
type SearchKey = ([usize; 4], Metric, Question);

/// What `auto` has learnt on one engine.
#[derive(Default)]
pub(crate) struct History(Mutex<Learnt>);

#[derive(Default)]
pub(crate) struct Learnt {
    /// There is no card, or it has failed. Trying it again could cost a watchdog's timeout on every call.
    pub stays_on_cpu: bool,
    decisions: VecDeque<(SearchKey, Choice)>,
    /// The timings that a test gives in place of measured ones.
    #[cfg(test)]
    pub given: Option<decision::Given>,
}

impl History {
    pub fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn run(engine: &Engine, search: Search, work: Work) -> Result<()> {
    let on_gpu = choose(engine, search).and_then(|choice| match choice {
        Choice::Gpu => engine.open_gpu(false)?.run(search, work).map(|()| choice),
        Choice::Cpu => Ok(choice),
    });
    match on_gpu {
        Ok(Choice::Gpu) => return Ok(()),
        Ok(Choice::Cpu) => {}
        Err(Error::NoAdapter | Error::GpuAfterFork) => engine.auto.learnt().stays_on_cpu = true,
        Err(Error::Gpu(cause)) => {
            engine.auto.learnt().stays_on_cpu = true;
            search.indexed.layout.on_device.clear();
            search.indexed.run.record(|stats| stats.gpu_failure = Some(cause));
        }
        Err(error) => return Err(error),
    }
    // Whatever a failed GPU has recorded is right, so the CPU carries on from there.
    engine.cpu().run(search, work)
}

fn choose(engine: &Engine, search: Search) -> Result<Choice> {
    #[cfg(test)]
    {
        let learnt = engine.auto.learnt();
        if let Some(mut given) = learnt.given.clone().filter(|_| !learnt.stays_on_cpu) {
            return decide(&mut given);
        }
    }
    let (space, queries) = (search.indexed.space, search.queries().space.len());
    // Most searches are too small for a GPU, and need not take the lock.
    if !trial::could_be_long(search, engine.level()) {
        return Ok(Choice::Cpu);
    }
    let key = ([space.len(), queries, space.dims(), parallel::threads()], space.metric(), search.question);
    let learnt = engine.auto.learnt();
    let earlier = learnt.decisions.iter().find(|decision| decision.0 == key).map(|decision| decision.1);
    if let Some(choice) = if learnt.stays_on_cpu { Some(Choice::Cpu) } else { earlier } {
        return Ok(choice);
    }
    drop(learnt);
    let choice = match decide(&mut Trials::new(engine, search)) {
        // A trial has its own question and memory, so it can fail where the search will not.
        Err(Error::RangeTooWide | Error::OutOfMemory(_)) => Choice::Cpu,
        choice => choice?,
    };
    let decisions = &mut engine.auto.learnt().decisions;
    decisions.truncate(REMEMBERED - 1);
    decisions.push_front((key, choice));
    Ok(choice)
}
