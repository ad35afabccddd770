//! Clustering each group of rows alone.

use std::hash::Hash;

use crate::runtime::budget::{FOR_TREE, afford};
use crate::algo::hierarchy::{Hierarchy, Plan};
use crate::runtime::memory::zeroed;
use crate::runtime::run::{Phase, Run};
use crate::runtime::{Backend, Error, Result, Stats, parallel};
use crate::algo::dbscan::{Clustering, Kind, NOISE, Params};
use crate::api::{Dataset};
use crate::algo::eps::{EpsFinder, FoundEps};
use crate::algo::neighbors::{KDistances};

/// A group with more values than this keeps every thread busy by itself.
const LARGE_GROUP: usize = 1 << 16;
/// Small groups are handed to a thread until they hold this many rows.
const TASK_ROWS: usize = 1 << 12;

/// A division of the rows into groups, numbered from 0 in the order of their first rows.
///
/// ```
/// use corescan::{Engine, Groups, Metric, Params};
///
/// let points = ndarray::array![[0.0], [0.1], [0.2], [0.3]];
/// let users = Groups::new(["ann", "bob", "ann", "bob"]);
/// let engine = Engine::default();
/// let dataset = engine.dataset(&points, Metric::Euclidean)?;
/// assert_eq!(dataset.cluster_groups(&users, Params::new(0.5, 2)?)?.labels, [0, 1, 0, 1]);
/// # Ok::<(), corescan::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Groups {
    group_of_row: Vec<u32>,
    members: Members,
}

impl Groups {
    /// Puts rows with equal keys in one group. There is one key a row.
    pub fn new<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Self {
        let mut numbers = foldhash::HashMap::default();
        let number = |key| {
            let next = numbers.len() as u32;
            *numbers.entry(key).or_insert(next)
        };
        let group_of_row: Vec<u32> = keys.into_iter().map(number).collect();
        let members = Members::new(numbers.len(), group_of_row.iter().map(|&group| Some(group as usize)));
        Self { group_of_row, members }
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.members.count()
    }

    /// The group that holds a row.
    ///
    /// # Panics
    /// If the row is out of range.
    pub fn group_of(&self, row: usize) -> usize {
        self.group_of_row[row] as usize
    }

    /// A group's rows, in order.
    ///
    /// # Panics
    /// If the group is out of range.
    pub fn rows(&self, group: usize) -> &[usize] {
        self.members.rows(group)
    }

    /// One result from each group's own, with clusters numbered by their first core rows.
    pub(crate) fn combine(&self, found: &[Clustering], run: &Run) -> Result<Clustering> {
        run.begin(Phase::Label, 1)?;

        // Each cluster as its first core row, and its place when listed group after group.
        let mut firsts: Vec<(usize, usize)> = Vec::new();
        for (group, found) in found.iter().enumerate() {
            let before = firsts.len();
            for at in found.core_rows() {
                if before + found.labels[at] as usize == firsts.len() {
                    firsts.push((self.rows(group)[at], firsts.len()));
                }
            }
        }
        firsts.sort_unstable();
        let mut numbers = vec![NOISE; firsts.len()];
        for (number, &(_, place)) in firsts.iter().enumerate() {
            numbers[place] = number as i64;
        }

        let rows = self.group_of_row.len();
        let (mut labels, mut kinds): (Vec<i64>, Vec<Kind>) = (zeroed(rows)?, zeroed(rows)?);
        let mut before = 0;
        for (group, found) in found.iter().enumerate() {
            for ((&row, &label), &kind) in self.rows(group).iter().zip(&found.labels).zip(&found.kinds) {
                labels[row] = if label == NOISE { NOISE } else { numbers[before + label as usize] };
                kinds[row] = kind;
            }
            before += found.cluster_count;
        }
        let stats = total(run, found.iter().map(|group| (group.labels.len(), &group.stats)));
        Ok(Clustering { labels, kinds, cluster_count: numbers.len(), stats })
    }

    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let found = self.group_of_row.len();
        if found == rows { Ok(()) } else { Err(Error::GroupCount { rows, found }) }
    }
}

/// The rows of each of several numbered sets.
#[derive(Debug, Clone)]
pub(crate) struct Members {
    starts: Vec<usize>,
    rows: Vec<usize>,
}

impl Members {
    /// `sets` gives each row's set, which is below `count`.
    pub fn new(count: usize, sets: impl Iterator<Item = Option<usize>> + Clone) -> Self {
        let mut starts = vec![0; count + 1];
        sets.clone().flatten().for_each(|set| starts[set + 1] += 1);
        (0..count).for_each(|set| starts[set + 1] += starts[set]);
        let (mut next, mut rows) = (starts.clone(), vec![0; starts[count]]);
        for (row, set) in sets.enumerate() {
            if let Some(set) = set {
                rows[next[set]] = row;
                next[set] += 1;
            }
        }
        Self { starts, rows }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self, set: usize) -> &[usize] {
        &self.rows[self.starts[set]..self.starts[set + 1]]
    }

    /// Consecutive sets, in runs long enough to be worth a task. A large set has a run to itself.
    pub fn tasks(&self) -> Vec<std::ops::Range<usize>> {
        let mut tasks: Vec<std::ops::Range<usize>> = Vec::new();
        for set in 0..self.count() {
            match tasks.last_mut() {
                Some(task) if self.starts[set + 1] - self.starts[task.start] <= TASK_ROWS => task.end += 1,
                _ => tasks.push(set..set + 1),
            }
        }
        tasks
    }
}

impl Dataset<'_> {
    /// Runs DBSCAN on each group alone, in parallel.
    ///
    /// The result is that of one run in which rows of different groups are never neighbours, so cluster
    /// numbers are unique across groups. Its statistics name the back end of the largest group.
    pub fn cluster_groups(&self, groups: &Groups, params: Params) -> Result<Clustering> {
        self.cluster_groups_with(groups, |group| group.cluster(params))
    }

    /// Chooses one eps for all groups, from k-dist measured within each.
    ///
    /// Groups of at most k rows have no k-dist and are left out. [`FoundEps::distances`] holds the
    /// values of the others, group after group.
    pub fn find_eps_in_groups(&self, groups: &Groups, finder: EpsFinder) -> Result<FoundEps> {
        self.refuse_weights()?;
        let (run, k) = (Run::new(&self.monitor), finder.k());
        let found = self.map_groups(groups, &run, Phase::Nearest, |group| {
            (group.rows() > k).then(|| group.k_distances(k)).transpose()
        })?;
        let found: Vec<KDistances> = found.into_iter().flatten().collect();
        let largest = (0..groups.count()).map(|group| groups.rows(group).len()).max().unwrap_or(0);
        if found.is_empty() {
            return Err(Error::TooFewRows { k, rows: largest });
        }
        let distances = KDistances {
            k,
            k_dist: found.iter().flat_map(|group| &group.k_dist).copied().collect(),
            k_dist_prime: found.iter().flat_map(|group| &group.k_dist_prime).copied().collect(),
            stats: total(&run, found.iter().map(|group| (group.k_dist.len(), &group.stats))),
        };
        let forest = |min_samples: usize| {
            let min_samples = min_samples.min(largest);
            afford(self.rows(), FOR_TREE + 2 * 12 * min_samples.min(Plan::brief(0).listed))?;
            let trees = self.map_groups(groups, &run, Phase::Span, |group| {
                (group.rows() >= min_samples)
                    .then(|| group.planned_hierarchy(Plan::brief(min_samples)))
                    .transpose()
            })?;
            Ok(Hierarchy::side_by_side(min_samples, trees.into_iter().flatten().map(|found| found.0)))
        };
        finder.choose(distances, forest, || {
            let gaps = self.map_groups(groups, &run, Phase::Nearest, |group| group.smallest_gap())?;
            Ok(gaps.into_iter().flatten().reduce(f64::min))
        })
    }

    pub(crate) fn cluster_groups_with(
        &self,
        groups: &Groups,
        cluster: impl Fn(&Dataset) -> Result<Clustering> + Sync,
    ) -> Result<Clustering> {
        let run = Run::new(&self.monitor);
        let found = self.map_groups(groups, &run, Phase::Count, cluster)?;
        groups.combine(&found, &run)
    }

    /// Does `work` on each group as a dataset of its own.
    pub(crate) fn map_groups<R: Send>(
        &self,
        groups: &Groups,
        run: &Run,
        phase: Phase,
        work: impl Fn(&Dataset) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        groups.check(self.rows())?;
        // Each group's result is held until they are combined.
        afford(self.rows() + 16 * groups.count(), 32)?;
        run.begin(phase, self.rows())?;
        let one = |group| {
            run.check()?;
            let found = work(&self.subset(groups.rows(group))?)?;
            run.advance(groups.rows(group).len()).map(|()| found)
        };
        // Groups that could reach the GPU take turns, since there is one queue to share.
        let takes_turn = |task: &std::ops::Range<usize>| {
            self.engine.backend == Backend::Gpu
                || task.clone().any(|group| groups.rows(group).len() * self.space.dims() > LARGE_GROUP)
        };
        let (large, small): (Vec<_>, Vec<_>) = groups.members.tasks().into_iter().partition(takes_turn);
        let task =
            |task: std::ops::Range<usize>| Ok((task.start, task.map(one).collect::<Result<Vec<R>>>()?));
        let mut done: Vec<(usize, Vec<R>)> = self
            .engine
            .install(self.rows() * self.space.dims(), || parallel::map(small, task).into_iter().collect())?;
        for groups in large {
            done.push(task(groups)?);
        }
        done.sort_unstable_by_key(|&(first, _)| first);
        Ok(done.into_iter().flat_map(|(_, found)| found).collect())
    }
}

/// The statistics of a whole run, given each group's with its row count.
fn total<'s>(run: &Run, groups: impl Iterator<Item = (usize, &'s Stats)>) -> Stats {
    let counted = groups.inspect(|(_, stats)| {
        run.count_pairs(stats.pair_tests, stats.unsure_pairs);
    });
    let largest = counted.max_by_key(|&(rows, _)| rows);
    run.record(|stats| match largest {
        Some((_, largest)) => *stats = largest.clone(),
        None => stats.backend = Backend::Cpu,
    });
    run.record(|stats| stats.phases.clear());
    run.finish()
}
