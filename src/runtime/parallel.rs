//! Loops that use the engine's threads when called on one of them, and the calling thread otherwise.
//!
//! Small calls never enter the pool, and nothing here starts rayon's global one, which would hang a
//! forked child.

use std::ops::Range;

use rayon::prelude::*;

use super::Result;

fn in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

pub(crate) fn threads() -> usize {
    if in_pool() { rayon::current_num_threads() } else { 1 }
}

/// Runs every task and keeps the results in order. Tasks should be coarse, since they are first collected
/// into a vector.
pub(crate) fn map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let tasks: Vec<T> = tasks.into_iter().collect();
    if tasks.len() > 1 && in_pool() {
        // A trait object, so that rayon's machinery is compiled once a task type.
        let work: &(dyn Fn(T) -> R + Sync) = &work;
        tasks.into_par_iter().with_max_len(1).map(work).collect()
    } else {
        tasks.into_iter().map(work).collect()
    }
}

pub(crate) fn for_each<T: Send>(tasks: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    map(tasks, work);
}

/// Like [`map`], but no task starts after one has failed.
pub(crate) fn try_map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let failure = std::sync::OnceLock::new();
    let results = map(tasks, |task| {
        failure.get().is_none().then(|| work(task).map_err(|error| failure.set(error)).ok()).flatten()
    });
    failure.into_inner().map_or_else(|| Ok(results.into_iter().flatten().collect()), Err)
}

pub(crate) fn try_for_each<T: Send>(
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    try_map(tasks, work).map(drop)
}

pub(crate) fn join(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    if in_pool() {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}

pub(crate) fn sort_by_key<T: Send>(items: &mut [T], key: impl Fn(&T) -> u64 + Sync) {
    if in_pool() { items.par_sort_unstable_by_key(key) } else { items.sort_unstable_by_key(key) }
}

/// `0..len` cut into pieces of `size`.
pub(crate) fn ranges(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// The points in one task of a light loop: enough to hide the cost of starting the task.
pub(crate) const TASK_SIZE: usize = 1 << 14;
