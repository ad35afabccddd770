//! DBSCAN and prediction on neighbour lists that the caller supplies.

use std::borrow::Cow;
use std::sync::Arc;

use crate::algo::dbscan::{Clustering, NOISE, Params, driver};
use crate::algo::predict::cluster_numbers;
use crate::backend::core_graph::{AnyCoreGraph, Clusters, CoreGraph};
use crate::geometry::density::{Density, Tally, Weights};
use crate::index::row_order;
use crate::runtime::budget::afford;
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, filled, make_room, push, zeroed};
use crate::runtime::run::{Monitor, Run};
use crate::runtime::{Backend, Cancel, Error, MAX_ROWS, Phase, Progress, Result, bits};

/// On average, this many neighbours a row are kept for the border rule, to save reading them again.
const KEPT_A_ROW: usize = 8;

/// Takes one row's neighbours, in any order. A neighbour that is listed twice counts once.
pub type VisitNeighbors<'a> = &'a mut (dyn FnMut(&[u32]) -> Result<()> + Send);

/// Where a [`Graph`] gets its neighbour lists. Closures of the same shape implement it.
pub trait NeighborSource {
    /// Calls `visit` once for each of `rows`, in their order, which is ascending.
    ///
    /// Only a few entries a row are kept, so a source that works in chunks bounds the memory. A row is
    /// asked for at most twice, and must get the same list. [`Error::Source`] reports the source's
    /// own failure.
    fn read(&mut self, rows: &[u32], visit: VisitNeighbors) -> Result<()>;
}

impl<F: FnMut(&[u32], VisitNeighbors) -> Result<()>> NeighborSource for F {
    fn read(&mut self, rows: &[u32], visit: VisitNeighbors) -> Result<()> {
        self(rows, visit)
    }
}

/// Rows whose neighbours come from a [`NeighborSource`], clustered in memory linear in the rows.
///
/// A row's neighbours are exactly those in its own list, so list the row itself for it to count.
/// Lists need not be symmetric: two core rows are linked if either lists the other, and a border
/// row takes the lowest cluster among the core rows that it lists.
///
/// ```
/// use corescan::{Graph, VisitNeighbors};
///
/// let lists = [vec![0, 1], vec![0, 1, 2], vec![1, 2], vec![3]];
/// let source = |rows: &[u32], visit: VisitNeighbors| {
///     rows.iter().try_for_each(|&row| visit(&lists[row as usize]))
/// };
/// let found = Graph::new(lists.len(), source)?.cluster(3)?;
/// assert_eq!(found.clustering.labels, [0, 0, 0, -1]);
/// assert!(found.is_symmetric);
/// # Ok::<(), corescan::Error>(())
/// ```
pub struct Graph<'a> {
    rows: usize,
    source: Box<dyn NeighborSource + 'a>,
    weights: Option<Weights<'a>>,
    monitor: Monitor<'a>,
}

/// The result of [`Graph::cluster`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GraphClustering {
    /// Labels and kinds.
    pub clustering: Clustering,
    /// Whether every row is listed by the rows that it lists, judged by a 64-bit checksum.
    pub is_symmetric: bool,
}

impl<'a> Graph<'a> {
    /// A graph of this many rows.
    pub fn new(rows: usize, source: impl NeighborSource + 'a) -> Result<Self> {
        if rows > MAX_ROWS {
            return Err(Error::TooManyRows(rows));
        }
        afford(rows, 16)?;
        Ok(Self { rows, source: Box::new(source), weights: None, monitor: Monitor::default() })
    }

    /// Counts each row by its weight when clustering. Weights are finite, and may be zero or negative.
    pub fn with_weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Ok(Self { weights: Some(Weights::new(weights.into(), self.rows)?), ..self })
    }

    /// Reports progress after each list, on the calling thread.
    pub fn with_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        self.monitor.progress = Some(Arc::new(callback));
        self
    }

    /// Makes calls return [`Error::Cancelled`] at the first list after `cancel` is raised.
    pub fn with_cancel(mut self, cancel: Cancel) -> Self {
        self.monitor.cancel = cancel;
        self
    }

    /// Runs DBSCAN.
    pub fn cluster(&mut self, min_samples: usize) -> Result<GraphClustering> {
        Params::new(1.0, min_samples)?;
        // Without weights the driver looks for no borders below 3, which is right only if every
        // row lists itself.
        let ones = match self.weights {
            None if min_samples < 3 => Some(Weights::new(filled(1.0, self.rows)?.into(), self.rows)?),
            _ => None,
        };
        let density = Density { min_samples, weights: self.weights.as_ref().or(ones.as_ref()) };
        let run = Run::new(&self.monitor);
        run.record(|stats| (stats.backend, stats.method) = (Backend::Cpu, "neighbour lists"));
        let mut lists = Lists::new(&mut *self.source, &run, self.rows)?;
        let found = driver::cluster(AnyCoreGraph::OfPoints(&mut lists), density, &run)?;
        let clustering = Clustering { stats: run.finish(), ..found };
        Ok(GraphClustering { clustering, is_symmetric: lists.is_symmetric })
    }

    /// Gives each row the lowest-numbered cluster among the core points that it lists, or
    /// [`crate::NOISE`]. Here the lists hold indices into `labels`, the clusters of those points.
    pub fn predict(&mut self, labels: &[i64]) -> Result<Vec<i64>> {
        let (clusters, run) = (cluster_numbers(labels, labels.len())?, Run::new(&self.monitor));
        let mut reader = Reader { source: &mut *self.source, run: &run, targets: labels.len() };
        let mut lowest = filled(NOISE, self.rows)?;
        reader.read(Phase::Border, &row_order(self.rows)?, |row, list| {
            lowest[row as usize] =
                list.iter().map(|&core| clusters[core as usize].into()).min().unwrap_or(NOISE);
            Ok(())
        })?;
        Ok(lowest)
    }
}

/// A source whose answers are checked.
struct Reader<'a> {
    source: &'a mut dyn NeighborSource,
    run: &'a Run<'a>,
    /// Every neighbour is below this.
    targets: usize,
}

impl Reader<'_> {
    /// Visits each of `rows` with its distinct neighbours.
    fn read(
        &mut self,
        phase: Phase,
        rows: &[u32],
        mut visit: impl FnMut(u32, &mut [u32]) -> Result<()> + Send,
    ) -> Result<()> {
        self.run.begin(phase, rows.len())?;
        if rows.is_empty() {
            return Ok(());
        }
        // One more than the last row that listed each target.
        let mut listed_by: Vec<u32> = zeroed(self.targets)?;
        let (mut waiting, mut distinct) = (rows.iter(), Vec::new());
        let mut take = |list: &[u32]| {
            let &row = waiting.next().ok_or(Error::ListCount(rows.len()))?;
            distinct.clear();
            make_room(&mut distinct, list.len())?;
            for &neighbor in list {
                let unknown = || Error::UnknownNeighbor { row, neighbour: neighbor, rows: self.targets };
                let mark = listed_by.get_mut(neighbor as usize).ok_or_else(unknown)?;
                if std::mem::replace(mark, row + 1) != row + 1 {
                    distinct.push(neighbor);
                }
            }
            visit(row, &mut distinct)?;
            self.run.advance(1)
        };
        // A failure is kept, so that a source which drops it cannot cause a wrong result.
        let mut outcome = Ok(());
        self.source.read(rows, &mut |list| {
            outcome = outcome.clone().and_then(|()| take(list));
            outcome.clone()
        })?;
        outcome?;
        if waiting.len() == 0 { Ok(()) } else { Err(Error::ListCount(rows.len())) }
    }
}

struct Lists<'a> {
    reader: Reader<'a>,
    order: Vec<u32>,
    /// Rows that are not core, each with one of its neighbours.
    kept: Vec<(u32, u32)>,
    /// The other rows of the source that may be border points.
    undecided: Vec<u32>,
    is_symmetric: bool,
}

impl<'a> Lists<'a> {
    fn new(source: &'a mut dyn NeighborSource, run: &'a Run<'a>, rows: usize) -> Result<Self> {
        let (reader, order) = (Reader { source, run, targets: rows }, row_order(rows)?);
        Ok(Self { reader, order, kept: Vec::new(), undecided: Vec::new(), is_symmetric: true })
    }
}

impl CoreGraph for Lists<'_> {
    fn order(&self) -> &[u32] {
        &self.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let mut cores: Vec<u32> = zeroed(self.order.len().div_ceil(32))?;
        let link = |cores: &[u32], row: u32, list: &[u32]| {
            let listed_cores = list.iter().filter(|&&other| bits::contains(cores, other as usize));
            listed_cores.fold(row, |root, &other| forest.unite(root, other));
        };
        let mut imbalance = 0u64;
        self.reader.read(Phase::Count, &self.order, |row, list| {
            imbalance = list.iter().fold(imbalance, |sum, &other| sum.wrapping_add(signed_hash(row, other)));
            let tally =
                list.iter().fold(Tally::default(), |sum, &other| sum + Tally::of(density.weight(other)));
            if density.verdict(tally).unwrap_or_else(|| density.exact_verdict(list)) {
                link(&cores, row, list);
                cores[row as usize / 32] |= 1 << (row % 32);
            } else if self.kept.len() + list.len() <= KEPT_A_ROW * self.order.len() {
                make_room(&mut self.kept, list.len())?;
                self.kept.extend(list.iter().filter(|&&other| other != row).map(|&other| (row, other)));
            } else {
                push(&mut self.undecided, row)?;
            }
            Ok(())
        })?;
        // Each pair was linked from its later row. That misses those that only the earlier one lists.
        self.is_symmetric = imbalance == 0;
        if !self.is_symmetric {
            let rows =
                collected(self.order.iter().copied().filter(|&row| bits::contains(&cores, row as usize)))?;
            self.reader.read(Phase::Link, &rows, |row, list| {
                link(&cores, row, list);
                Ok(())
            })?;
        }
        Ok(cores)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        let offer = |row: u32, other: u32| {
            if bits::contains(cores, other as usize) {
                clusters.offer(row as usize, clusters.get(other as usize));
            }
        };
        self.kept.iter().for_each(|&(row, other)| offer(row, other));
        self.reader.read(Phase::Border, &self.undecided, |row, list| {
            list.iter().for_each(|&other| offer(row, other));
            Ok(())
        })
    }
}

/// A hash of a pair whose sign flips with its direction, so that symmetric lists sum to zero.
fn signed_hash(from: u32, to: u32) -> u64 {
    let mut hash = u64::from(from.min(to)) << 32 | u64::from(from.max(to));
    // SplitMix64's multipliers. The mix is one-to-one, so one or two stray pairs in opposite
    // directions never cancel.
    hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (hash ^ hash >> 31).wrapping_mul(from.cmp(&to) as i64 as u64)
}
