//! Every eps at once: the minimum spanning tree under mutual reachability, and what follows from it.

mod auto;
mod condensed;
mod cut;
mod hdbscan;
mod stored;
mod sweep;

use std::sync::Mutex;

pub(crate) use auto::Choice;
pub use hdbscan::{Hdbscan, HdbscanParams, Selection};
pub use sweep::SweepPoint;

use crate::runtime::budget::{FOR_TREE, for_nearest};
use crate::index::{Layout, row_order};
use crate::runtime::memory::zeroed;
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::runtime::run::{Phase, Run};
use crate::backend::Job;
use crate::geometry::space::Space;
use crate::backend::components::{Edge, Spanning};
use crate::runtime::{Cancel, Error, Result, Stats};
use crate::api::{Dataset};
use crate::algo::neighbors::{KDistances};

/// Up to this many dimensions, the points are first copied into spatial order, which keeps every
/// later step within the cache. Above it, a search of all pairs is likely and gains nothing.
const MOST_REORDERED_DIMS: usize = 32;

/// The DBSCAN clusterings of some points at every eps, for one min_samples. Made by
/// [`Dataset::hierarchy`], it holds no reference to the points.
///
/// ```
/// use corescan::{Engine, Metric};
///
/// let points = ndarray::array![[0.0], [1.0], [2.0], [5.0], [6.0], [7.0]];
/// let engine = Engine::default();
/// let hierarchy = engine.dataset(&points, Metric::Euclidean)?.hierarchy(3)?;
/// assert_eq!(hierarchy.cut(&engine, 1.0)?.labels, [0, 0, 0, 1, 1, 1]);
/// assert_eq!(hierarchy.cut(&engine, 3.0)?.labels, [0, 0, 0, 0, 0, 0]);
/// # Ok::<(), corescan::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Hierarchy {
    min_samples: usize,
    /// The row at each position. Everything below is by position.
    order: Vec<u32>,
    /// The least eps at which each point is core.
    core_distances: Vec<f64>,
    /// Each point's min_samples − 1 nearest, which hold all its neighbours while it is not core. A
    /// [`Plan::brief`] keeps only the first few and the last, and allows no cuts.
    neighbors: Vec<u32>,
    neighbor_distances: Vec<f64>,
    /// Lightest first. Among equal weights, which edges were picked depends on timing, but the
    /// components that they form do not, and only those are ever shown.
    edges: Vec<Edge>,
    stats: Stats,
    /// Of the call that built it, which may go on to read it.
    cancel: Cancel,
}

impl Hierarchy {
    /// The number of points.
    pub fn rows(&self) -> usize {
        self.order.len()
    }

    /// The min_samples that it was built for.
    pub fn min_samples(&self) -> usize {
        self.min_samples
    }

    /// The weights of the tree's edges, in rising order: every eps at which two components join.
    pub fn weights(&self) -> impl ExactSizeIterator<Item = f64> {
        self.edges.iter().map(|edge| f64::from_bits(edge.0))
    }

    /// Each row's distance to its (min_samples − 1)-th nearest other row; 0 at min_samples 1.
    pub fn core_distances(&self) -> Vec<f64> {
        self.in_row_order(|position| self.core_distances[position])
    }

    /// What building it did.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Hierarchies of points that never meet, as one. It has no row order.
    pub(crate) fn side_by_side(min_samples: usize, parts: impl Iterator<Item = Self>) -> Self {
        let mut all = Self { min_samples, ..Self::empty() };
        for part in parts {
            let shift = |position: u32| position + all.order.len() as u32;
            all.edges.extend(part.edges.iter().map(|&(weight, a, b)| (weight, shift(a), shift(b))));
            all.neighbors.extend(part.neighbors.into_iter().map(shift));
            all.neighbor_distances.extend(part.neighbor_distances);
            all.core_distances.extend(part.core_distances);
            all.order.extend(part.order);
            all.cancel = part.cancel;
        }
        parallel::sort_by_key(&mut all.edges, |edge| edge.0);
        all
    }

    fn empty() -> Self {
        let (order, core_distances, neighbors, neighbor_distances, edges, stats, cancel) =
            Default::default();
        Self { min_samples: 1, order, core_distances, neighbors, neighbor_distances, edges, stats, cancel }
    }

    /// How many neighbours decide whether a row is core.
    pub(crate) fn checked_k(rows: usize, min_samples: usize) -> Result<usize> {
        let k = min_samples.checked_sub(1).ok_or(Error::ZeroMinSamples)?;
        if rows > 0 && min_samples > rows {
            return Err(Error::MinSamplesAboveRows { min_samples, rows });
        }
        crate::algo::eps::check_k(k.max(1)).map(|()| k)
    }

    fn in_row_order<T: Copy + Default>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        let mut values = vec![T::default(); self.rows()];
        self.order.iter().enumerate().for_each(|(position, &row)| values[row as usize] = value(position));
        values
    }
}

/// What to build.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub min_samples: usize,
    /// The most neighbours to keep for each point.
    pub listed: usize,
    /// Multiplies every core distance.
    pub alpha: f64,
    pub has_k_distances: bool,
}

impl Plan {
    /// A hierarchy whose size does not grow with min_samples.
    pub fn brief(min_samples: usize) -> Self {
        Self { min_samples, listed: 12, alpha: 1.0, has_k_distances: false }
    }
}

impl Dataset<'_> {
    /// Builds the hierarchy for a min_samples of at most the row count. Weighted points are refused.
    ///
    /// It keeps about 12 × min_samples + 16 bytes a point.
    pub fn hierarchy(&self, min_samples: usize) -> Result<Hierarchy> {
        Ok(self.planned_hierarchy(Plan { listed: usize::MAX, ..Plan::brief(min_samples) })?.0)
    }

    pub(crate) fn planned_hierarchy(&self, plan: Plan) -> Result<(Hierarchy, Option<KDistances>)> {
        let rows = self.rows();
        self.refuse_weights()?;
        let k = Hierarchy::checked_k(rows, plan.min_samples)?;
        let is_reordered = rows > 1 && self.space.dims() <= MOST_REORDERED_DIMS;
        let copy = if is_reordered { self.space.row_bytes() } else { 0 };
        self.afford_search(FOR_TREE + for_nearest(self.space.dims()) + copy + 12 * k.min(plan.listed))?;
        let run = Run::new(&self.monitor);
        let job = Job { space: &self.space, layout: &self.layout, run: &run };
        self.engine.install(rows * self.space.dims() * 8, || {
            let (hierarchy, covers) = if is_reordered {
                let order = job.spatial_order(self.engine.level())?.to_vec();
                let (space, layout) = (self.space.reordered(&order)?, Layout::already_in_order(rows)?);
                self.build_hierarchy(Job { space: &space, layout: &layout, run: &run }, order, plan)?
            } else {
                self.build_hierarchy(job, row_order(rows)?, plan)?
            };
            let hierarchy =
                Hierarchy { stats: run.finish(), cancel: self.monitor.cancel.clone(), ..hierarchy };
            let distances = plan.has_k_distances.then(|| {
                let (mut k_dist, mut k_dist_prime) = Default::default();
                parallel::join(
                    || k_dist = hierarchy.core_distances(),
                    || k_dist_prime = hierarchy.in_row_order(|position| covers[position]),
                );
                KDistances { k, k_dist, k_dist_prime, stats: hierarchy.stats.clone() }
            });
            Ok((hierarchy, distances))
        })
    }

    /// Also returns k-dist′ by position, if the plan asks for it.
    fn build_hierarchy(&self, job: Job, order: Vec<u32>, plan: Plan) -> Result<(Hierarchy, Vec<f64>)> {
        let (space, len, k, alpha) = (job.space, job.space.len(), plan.min_samples - 1, plan.alpha);
        let mut built =
            Hierarchy { min_samples: k + 1, order, core_distances: zeroed(len)?, ..Hierarchy::empty() };
        let (mut reduced_cores, mut covers) = (zeroed::<f64>(len)?, Vec::new());
        if k > 0 && len > 0 {
            let listed = k.min(plan.listed);
            let mut found = Neighborhoods::for_some_rows(len, k, listed)?;
            if plan.has_k_distances {
                found = found.with_covers()?;
            }
            self.engine.ask(job, |search| search.nearest(job, &found))?;
            covers = found.take_covers();
            (built.neighbors, built.neighbor_distances) = found.into_lists();
            let parts = built.core_distances.chunks_mut(STRIDE).zip(reduced_cores.chunks_mut(STRIDE));
            parallel::for_each(ranges(len, STRIDE).zip(parts), |(rows, (distances, sums))| {
                for ((row, distance), sum) in rows.zip(distances).zip(sums) {
                    let last = (row + 1) * listed - 1;
                    *distance = built.neighbor_distances[last] * alpha;
                    *sum = if alpha == 1.0 {
                        space.sum(row, built.neighbors[last] as usize)
                    } else {
                        space.limit(*distance)
                    };
                }
            });
        }
        if len > 1 {
            let spanning = Mutex::new(Spanning::new(space, &reduced_cores, &built.neighbors, alpha >= 1.0)?);
            self.engine
                .ask(job, |search| search.span(job, &mut spanning.lock().expect("nothing panicked")))?;
            built.edges = spanning.into_inner().expect("nothing panicked").into_edges();
            job.run.begin(Phase::Number, 1)?;
            into_sorted_distances(space, &mut built.edges)?;
        }
        Ok((built, covers))
    }
}

fn into_sorted_distances(space: &Space, edges: &mut [Edge]) -> Result<()> {
    parallel::try_for_each(edges.chunks_mut(STRIDE), |edges| {
        for (weight, a, b) in edges {
            *weight = space.reported_distance(*a as usize, *b as usize, f64::from_bits(*weight))?.to_bits();
        }
        Ok(())
    })?;
    parallel::sort_by_key(edges, |edge| edge.0);
    Ok(())
}
