//! The tree from which the exact DBSCAN labels at any eps are read.

use super::tree::{self, NeighborLists, SpanningTree, TreeSettings};
use crate::algo::Input;
use crate::algo::dbscan::{Clustering, Params, driver};
use crate::backend::core_graph::{AnyCoreGraph, Clusters, CoreGraph};
use crate::geometry::density::Density;
use crate::runtime::forest::Forest;
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::run::Run;
use crate::runtime::{Result, Stats, bits};

/// The DBSCAN clusterings of some points at every eps, for one min_samples. Made by
/// [`crate::Dataset::hierarchy`], it holds no reference to the points.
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
    pub(crate) tree: SpanningTree,
    /// Each point's min_samples − 1 nearest, which hold all its neighbours while it is not core.
    pub(crate) neighbors: NeighborLists,
    pub(crate) stats: Stats,
}

impl Hierarchy {
    pub(crate) fn build(input: Input, min_samples: usize) -> Result<Self> {
        let built =
            tree::build(input, TreeSettings { listed: usize::MAX, ..TreeSettings::brief(min_samples) })?;
        Ok(Self { tree: built.tree, neighbors: built.neighbors, stats: Stats::default() })
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.tree.rows()
    }

    /// The min_samples that it was built for.
    pub fn min_samples(&self) -> usize {
        self.tree.min_samples
    }

    /// The weights of the tree's edges, in rising order: every eps at which two components join.
    pub fn weights(&self) -> impl ExactSizeIterator<Item = f64> {
        self.tree.edges.iter().map(|edge| edge.weight)
    }

    /// Each row's distance to its (min_samples − 1)-th nearest other row; 0 at min_samples 1.
    pub fn core_distances(&self) -> Result<Vec<f64>> {
        self.tree.in_row_order(|position| self.tree.core_distances[position])
    }

    /// What building it did.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub(crate) fn cluster_at(&self, eps: f64, run: &Run) -> Result<Clustering> {
        let min_samples = Params::new(eps, self.min_samples())?.min_samples();
        driver::cluster(
            AnyCoreGraph::OfPoints(&mut Cut { hierarchy: self, eps, run }),
            Density { min_samples, weights: None },
            run,
        )
    }
}

impl SpanningTree {
    /// Unites the ends of every edge that weighs at most `eps`.
    pub(super) fn unite_within(&self, eps: f64, forest: &Forest, run: &Run) -> Result<()> {
        let within = self.edges.partition_point(|edge| edge.weight <= eps);
        parallel::try_for_each(self.edges[..within].chunks(TASK_SIZE), |edges| {
            edges.iter().for_each(|edge| _ = forest.unite(edge.ends[0], edge.ends[1]));
            run.check()
        })
    }
}

struct Cut<'a> {
    hierarchy: &'a Hierarchy,
    eps: f64,
    run: &'a Run<'a>,
}

impl CoreGraph for Cut<'_> {
    fn order(&self) -> &[u32] {
        &self.hierarchy.tree.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let tree = &self.hierarchy.tree;
        tree.unite_within(self.eps, forest, self.run)?;
        bits::collect(tree.rows(), |at| density.is_always_met() || tree.core_distances[at] <= self.eps)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        let (neighbors, k) = (&self.hierarchy.neighbors, self.hierarchy.min_samples() - 1);
        parallel::try_for_each(ranges(self.hierarchy.rows(), TASK_SIZE), |positions| {
            for position in positions.filter(|&position| !bits::contains(cores, position)) {
                let within =
                    (position * k..(position + 1) * k).take_while(|&at| neighbors.distances[at] <= self.eps);
                for other in within.map(|at| neighbors.positions[at] as usize) {
                    if bits::contains(cores, other) {
                        clusters.offer(position, clusters.get(other));
                    }
                }
            }
            self.run.check()
        })
    }
}
