//! Working on each group of rows alone.

use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;

use super::Input;
use super::dbscan::{self, Clustering, Kind, NOISE, Params};
use super::sets::RowSets;
use crate::geometry::density::Weights;
use crate::index::Layout;
use crate::runtime::budget::{afford, check_memory};
use crate::runtime::memory::{collected, make_room, push, reserved, zeroed};
use crate::runtime::run::Run;
use crate::runtime::{Backend, Error, Phase, Result, parallel};

/// A group with more values than this keeps every thread busy by itself.
const LARGE_GROUP: usize = 1 << 16;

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
    members: RowSets,
}

impl Groups {
    /// Puts rows with equal keys in one group. There is one key a row.
    ///
    /// # Panics
    /// If memory runs out, which [`Self::try_new`] reports instead.
    pub fn new<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Self {
        Self::try_new(keys).expect("there is memory for the groups")
    }

    /// Like [`Self::new`], but a lack of memory is an error.
    pub fn try_new<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Result<Self> {
        let (count, group_of_row) = number_keys(keys).map(|(numbers, by_row)| (numbers.len(), by_row))?;
        Ok(Self { members: row_sets(count, &group_of_row)?, group_of_row })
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

    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let found = self.group_of_row.len();
        if found == rows { Ok(()) } else { Err(Error::GroupCount { rows, found }) }
    }

    /// The first of the groups with the most rows, if there is any group.
    pub(crate) fn largest(&self) -> Option<&[usize]> {
        (0..self.count()).rev().map(|group| self.rows(group)).max_by_key(|rows| rows.len())
    }
}

/// Numbers distinct keys from 0 as they first appear. Returns the map from key to number, and the number of
/// each row's key.
pub(crate) fn number_keys<K: Hash + Eq>(
    keys: impl IntoIterator<Item = K>,
) -> Result<(HashMap<K, u32>, Vec<u32>)> {
    let (keys, mut numbers) = (keys.into_iter(), HashMap::default());
    let mut by_row = reserved(keys.size_hint().0)?;
    for key in keys {
        let next = numbers.len();
        numbers.try_reserve(1).map_err(|_| Error::OutOfMemory(2 * next * size_of::<(K, u32)>()))?;
        push(&mut by_row, *numbers.entry(key).or_insert(next as u32))?;
    }
    Ok((numbers, by_row))
}

/// The rows of each of `count` groups.
pub(crate) fn row_sets(count: usize, group_of_row: &[u32]) -> Result<RowSets> {
    RowSets::new(count, group_of_row.iter().map(|&group| Some(group as usize)))
}

/// Does `work` on some rows as an input of their own. Their counts are added to the caller's run, which also
/// takes their back end and method if `leads` is set.
pub(crate) fn on_rows<R>(
    input: Input,
    rows: &[usize],
    leads: bool,
    work: impl FnOnce(Input) -> Result<R>,
) -> Result<R> {
    let space = &input.space.select(&collected(rows.iter().map(|&row| row as u32))?)?;
    let select =
        |all: &Weights| Weights::new(collected(rows.iter().map(|&row| all.values[row]))?.into(), rows.len());
    let (weights, monitor) = (input.weights.map(select).transpose()?, input.run.monitor.silenced());
    let run = &Run::new(&monitor);
    let found = work(Input { space, layout: &Layout::default(), weights: weights.as_ref(), run, ..input })?;
    input.run.absorb(run, leads);
    Ok(found)
}

/// Does `work` on each group alone. Consecutive groups add their results to one `State`, since a result
/// for each of many small groups would take more memory than their rows. The states are returned in order.
pub(crate) fn fold<State: Default + Send>(
    input: Input,
    groups: &Groups,
    phase: Phase,
    work: impl Fn(&mut State, Input) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    groups.check(input.rows())?;
    input.run.begin(phase, input.rows())?;
    let largest = groups.largest().unwrap_or_default();
    let run_task = |task: Range<usize>| {
        // Many small groups add up, though none is large enough to be checked by itself.
        check_memory(0)?;
        let mut state = State::default();
        for rows in task.clone().map(|group| groups.rows(group)) {
            on_rows(input, rows, std::ptr::eq(rows, largest), |group| work(&mut state, group))?;
            input.run.advance(rows.len())?;
        }
        Ok((task.start, state))
    };
    // Groups that could reach the GPU take turns, since there is one queue to share.
    let takes_turn = |task: &Range<usize>| {
        input.processor.backend() == Backend::Gpu
            || task.clone().any(|group| groups.rows(group).len() * input.space.dims() > LARGE_GROUP)
    };
    let (large, small): (Vec<_>, Vec<_>) = groups.members.tasks().into_iter().partition(takes_turn);
    let mut done = parallel::try_map(small, run_task)?;
    for task in large {
        done.push(run_task(task)?);
    }
    done.sort_unstable_by_key(|&(first, _)| first);
    Ok(done.into_iter().map(|(_, state)| state).collect())
}

/// Runs DBSCAN on each group alone.
pub(crate) fn cluster(input: Input, groups: &Groups, params: Params) -> Result<Clustering> {
    afford(input.rows(), 17)?;
    let parts = fold(input, groups, Phase::Count, |labels: &mut GroupLabels, group| {
        labels.add(&dbscan::cluster(group, params)?)
    })?;
    combine(groups, parts.iter(), input.run)
}

/// The clusterings of consecutive groups, row after row.
#[derive(Default)]
pub(crate) struct GroupLabels {
    /// Each row's kind, and unless it is noise, the first core row of its cluster, counted within the group.
    rows: Vec<(u32, Kind)>,
}

impl GroupLabels {
    pub fn add(&mut self, found: &Clustering) -> Result<()> {
        let mut firsts = reserved(found.cluster_count)?;
        for row in found.core_rows() {
            if found.labels[row] as usize == firsts.len() {
                firsts.push(row as u32);
            }
        }
        make_room(&mut self.rows, found.labels.len())?;
        let first = |label: i64| usize::try_from(label).map_or(0, |cluster| firsts[cluster]);
        self.rows.extend(found.labels.iter().zip(&found.kinds).map(|(&label, &kind)| (first(label), kind)));
        Ok(())
    }
}

/// One result from those of all the groups, with clusters numbered by their first core rows.
pub(crate) fn combine<'a>(
    groups: &Groups,
    parts: impl Iterator<Item = &'a GroupLabels>,
    run: &Run,
) -> Result<Clustering> {
    run.begin(Phase::Label, 1)?;
    let rows = groups.group_of_row.len();
    let (mut labels, mut kinds): (Vec<i64>, Vec<Kind>) = (zeroed(rows)?, zeroed(rows)?);
    // At first a label is the first core row of its cluster.
    let mut found = parts.flat_map(|part| &part.rows);
    for members in (0..groups.count()).map(|group| groups.rows(group)) {
        for (&row, &(first, kind)) in members.iter().zip(&mut found) {
            (labels[row], kinds[row]) =
                (if kind == Kind::Noise { NOISE } else { members[first as usize] as i64 }, kind);
        }
    }
    let mut cluster_count = 0;
    for row in (0..rows).filter(|&row| kinds[row] == Kind::Core) {
        let first = labels[row] as usize;
        labels[row] = if first == row { cluster_count as i64 } else { labels[first] };
        cluster_count += usize::from(first == row);
    }
    // A border point can come before its cluster's first core row, so these are numbered last.
    for row in (0..rows).filter(|&row| kinds[row] == Kind::Border) {
        labels[row] = labels[labels[row] as usize];
    }
    Ok(Clustering { labels, kinds, cluster_count, ..Clustering::default() })
}
