//! Running searches in an index that is kept between calls.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use corescan::{Engine, Stats};
use pyo3::prelude::*;

use crate::engines::{Execution, tell_gpu_failure};
use crate::errors::Result;

/// Tracks whether an index has been searched. The first search builds it, and so is long however few its
/// queries.
pub struct Searches {
    rows: usize,
    columns: usize,
    has_searched: AtomicBool,
}

impl Searches {
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns, has_searched: AtomicBool::new(false) }
    }

    /// Runs a search that takes about as long as a fit of `queries` rows, once the index is built.
    pub fn run<R: Send>(
        &self,
        py: Python,
        execution: Execution,
        queries: usize,
        search: impl FnOnce(&Engine) -> corescan::Result<(R, Stats)> + Send,
    ) -> Result<R> {
        // In many dimensions a query can have to look at every row.
        let queries = queries.saturating_mul(1 + if self.columns > 3 { self.rows >> 16 } else { 0 });
        let rows = if self.has_searched.load(Relaxed) { queries } else { queries.saturating_add(self.rows) };
        let (found, stats) = execution.run(py, rows.saturating_mul(self.columns), search)?;
        self.has_searched.store(true, Relaxed);
        tell_gpu_failure(py, &stats).map(|()| found)
    }
}
