//! Building the spanning trees, and reading them.

use super::{Dataset, Engine};
use crate::algo::dbscan::Clustering;
use crate::algo::groups::Groups;
use crate::algo::hierarchy::hdbscan::{hdbscan, hdbscan_in_groups};
use crate::algo::hierarchy::sweep::sweep;
use crate::algo::hierarchy::{
    ClusterRules, EpsValues, Hdbscan, HdbscanParams, HdbscanTree, Hierarchy, Sweep, SweepPoint,
};
use crate::runtime::run::Run;
use crate::runtime::{Backend, Result, Stats};

/// About how many times as long a spanning tree takes as a fit.
pub(super) const TREE_EFFORT: usize = 8;

impl Dataset<'_> {
    /// Builds the hierarchy for a min_samples of at most the row count. Weighted points are refused.
    ///
    /// It keeps about 12 × min_samples + 16 bytes a point.
    pub fn hierarchy(&self, min_samples: usize) -> Result<Hierarchy> {
        let (hierarchy, stats) = self.work(TREE_EFFORT, |input| Hierarchy::build(input, min_samples))?;
        Ok(Hierarchy { stats, ..hierarchy })
    }

    /// Sums up DBSCAN at each of several eps, in each group alone if there are groups.
    pub fn sweep(&self, groups: Option<&Groups>, min_samples: usize, values: EpsValues) -> Result<Sweep> {
        let (points, stats) = self.work(TREE_EFFORT, |input| sweep(input, groups, min_samples, values))?;
        Ok(Sweep { points, stats })
    }

    /// Runs HDBSCAN. Edges of equal weight join at once, so row order changes only the numbering.
    ///
    /// ```
    /// use corescan::{Engine, HdbscanParams, Metric};
    ///
    /// let points = ndarray::array![[0.0], [0.1], [0.2], [5.0], [6.0], [7.0], [30.0]];
    /// let engine = Engine::default();
    /// let found = engine.dataset(&points, Metric::Euclidean)?.hdbscan(HdbscanParams::new(3, 2)?)?;
    /// assert_eq!(found.clustering.labels, [0, 0, 0, 1, 1, 1, -1]);
    /// # Ok::<(), corescan::Error>(())
    /// ```
    pub fn hdbscan(&self, params: HdbscanParams) -> Result<Hdbscan> {
        self.work(TREE_EFFORT, |input| hdbscan(input, params)).map(with_stats)
    }

    /// Runs HDBSCAN on each group alone, as [`Self::cluster_groups`] does DBSCAN. A group with fewer rows
    /// than min_samples is noise.
    pub fn hdbscan_in_groups(&self, groups: &Groups, params: HdbscanParams) -> Result<Hdbscan> {
        self.work(TREE_EFFORT, |input| hdbscan_in_groups(input, groups, params)).map(with_stats)
    }

    /// Builds HDBSCAN's tree for the min_samples and alpha of `params`, to keep or to read several times.
    pub fn hdbscan_tree(&self, params: HdbscanParams) -> Result<HdbscanTree> {
        let (tree, stats) = self.work(TREE_EFFORT, |input| HdbscanTree::build(input, params))?;
        Ok(HdbscanTree { stats, ..tree })
    }
}

fn with_stats((mut found, stats): (Hdbscan, Stats)) -> Hdbscan {
    found.clustering.stats = stats;
    found
}

/// Reads a tree of this many rows on an engine's threads, until the engine's [`crate::Cancel`] is raised.
fn read<R: Send>(
    engine: &Engine,
    rows: usize,
    work: impl FnOnce(&Run) -> Result<R> + Send,
) -> Result<(R, Stats)> {
    let run = Run::new(&engine.monitor);
    run.check()?;
    let found = engine.threads.install(rows, || work(&run))?;
    Ok((found, Stats { backend: Backend::Cpu, method: "hierarchy", ..run.finish() }))
}

impl Hierarchy {
    /// The result of DBSCAN at this eps, border points included, in near-linear time.
    pub fn cut(&self, engine: &Engine, eps: f64) -> Result<Clustering> {
        let (found, stats) = read(engine, self.rows(), |run| self.cluster_at(eps, run))?;
        Ok(Clustering { stats, ..found })
    }

    /// Sums up [`Self::cut`] at one eps.
    pub fn sweep_point(&self, engine: &Engine, eps: f64) -> Result<SweepPoint> {
        SweepPoint::new(eps, &self.cut(engine, eps)?)
    }

    /// `count` values of eps in equal ratios, from where a hundredth of the distinct points have
    /// joined another to where one cluster holds all but a hundredth of the points.
    pub fn eps_range(&self, engine: &Engine, count: usize) -> Result<Vec<f64>> {
        self.tree.eps_range(count, &engine.monitor.cancel)
    }
}

impl HdbscanTree {
    /// Picks HDBSCAN's clusters. The statistics are those of building the tree.
    pub fn clusters(&self, engine: &Engine, rules: ClusterRules) -> Result<Hdbscan> {
        let (found, _) = read(engine, self.rows(), |run| self.pick(rules, run))?;
        Ok(with_stats((found, self.stats.clone())))
    }

    /// Labels the sets of rows that edges lighter than `height` connect: DBSCAN's clusters without their
    /// border points. They are numbered by first row, and those of fewer than `min_size` rows are noise.
    pub fn components_below(&self, engine: &Engine, height: f64, min_size: usize) -> Result<Vec<i64>> {
        Ok(read(engine, self.rows(), |run| self.label_components(height, min_size, run))?.0)
    }
}
