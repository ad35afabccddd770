//! Rows sorted into numbered sets, such as groups or clusters.

use std::ops::Range;

use crate::runtime::Result;
use crate::runtime::memory::{copied, zeroed};

/// Small sets share a task until they hold this many rows.
const TASK_ROWS: usize = 1 << 12;

/// The rows of each of several numbered sets.
#[derive(Debug, Clone)]
pub(crate) struct RowSets {
    starts: Vec<usize>,
    rows: Vec<usize>,
}

impl RowSets {
    /// `sets` gives each row's set, which is below `count`.
    pub fn new(count: usize, sets: impl Iterator<Item = Option<usize>> + Clone) -> Result<Self> {
        let mut starts = zeroed::<usize>(count + 1)?;
        sets.clone().flatten().for_each(|set| starts[set + 1] += 1);
        (0..count).for_each(|set| starts[set + 1] += starts[set]);
        let (mut next, mut rows) = (copied(&starts)?, zeroed(starts[count])?);
        for (row, set) in sets.enumerate() {
            if let Some(set) = set {
                rows[next[set]] = row;
                next[set] += 1;
            }
        }
        Ok(Self { starts, rows })
    }

    /// The rows of each cluster. Negative labels are in none.
    pub fn of_clusters(count: usize, labels: &[i64]) -> Result<Self> {
        Self::new(count, labels.iter().map(|&label| usize::try_from(label).ok()))
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self, set: usize) -> &[usize] {
        &self.rows[self.starts[set]..self.starts[set + 1]]
    }

    /// Consecutive sets, in runs long enough to be worth a task. A large set has a run to itself.
    pub fn tasks(&self) -> Vec<Range<usize>> {
        let mut tasks: Vec<Range<usize>> = Vec::new();
        for set in 0..self.count() {
            match tasks.last_mut() {
                Some(task) if self.starts[set + 1] - self.starts[task.start] <= TASK_ROWS => task.end += 1,
                _ => tasks.push(set..set + 1),
            }
        }
        tasks
    }
}
