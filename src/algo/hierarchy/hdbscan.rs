//! HDBSCAN: its tree, and the labels read from it.

use super::params::{ClusterRules, HdbscanParams};
use super::selection::Picked;
use super::tree::{self, SpanningTree, TreeSettings};
use super::{Hierarchy, reference};
use crate::algo::Input;
use crate::algo::dbscan::{Clustering, Kind, NOISE};
use crate::algo::groups::{self, GroupLabels, Groups};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, filled, make_room, zeroed};
use crate::runtime::parallel::{TASK_SIZE, ranges};
use crate::runtime::run::Run;
use crate::runtime::{Backend, Error, Phase, Result, Stats};

/// The result of HDBSCAN.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Hdbscan {
    /// Clusters are numbered by their first rows. There are no border points: a row is core or noise.
    pub clustering: Clustering,
    /// How firmly each row belongs to its cluster, from 0 for noise to 1.
    pub probabilities: Vec<f64>,
}

impl Hdbscan {
    pub(super) fn new(labels: Vec<i64>, cluster_count: usize, probabilities: Vec<f64>) -> Result<Self> {
        let kinds =
            collected(labels.iter().map(|&label| if label == NOISE { Kind::Noise } else { Kind::Core }))?;
        Ok(Self {
            clustering: Clustering { labels, kinds, cluster_count, ..Clustering::default() },
            probabilities,
        })
    }
}

/// The tree from which HDBSCAN picks clusters, for one min_samples and alpha. Made by
/// [`crate::Dataset::hdbscan_tree`], it holds no reference to the points.
///
/// Unlike a [`Hierarchy`] it keeps no neighbours, so its size does not grow with min_samples.
///
/// ```
/// use corescan::{Engine, HdbscanParams, Metric};
///
/// let points = ndarray::array![[0.0], [0.1], [0.2], [5.0], [6.0], [7.0], [30.0]];
/// let (engine, params) = (Engine::default(), HdbscanParams::new(3, 2)?);
/// let tree = engine.dataset(&points, Metric::Euclidean)?.hdbscan_tree(params)?;
/// assert_eq!(tree.clusters(&engine, params.rules())?.clustering.labels, [0, 0, 0, 1, 1, 1, -1]);
/// assert_eq!(tree.components_below(&engine, 0.5, 2)?, [0, 0, 0, -1, -1, -1, -1]);
/// # Ok::<(), corescan::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct HdbscanTree {
    /// Its core distances are multiplied by alpha, which orders the edges as dividing the pairs' distances by
    /// alpha would.
    pub(crate) tree: SpanningTree,
    pub(crate) alpha: f64,
    pub(crate) stats: Stats,
}

/// A hierarchy holds the tree for its min_samples at alpha 1.
impl From<Hierarchy> for HdbscanTree {
    fn from(hierarchy: Hierarchy) -> Self {
        Self { tree: hierarchy.tree, alpha: 1.0, stats: hierarchy.stats }
    }
}

impl HdbscanTree {
    pub(crate) fn build(input: Input, params: HdbscanParams) -> Result<Self> {
        let settings = TreeSettings { alpha: params.alpha, ..TreeSettings::brief(params.min_samples) };
        Ok(Self { tree: tree::build(input, settings)?.tree, alpha: params.alpha, stats: Stats::default() })
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.tree.rows()
    }

    /// The min_samples that it was built for.
    pub fn min_samples(&self) -> usize {
        self.tree.min_samples
    }

    /// What building it did.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub(crate) fn pick(&self, rules: ClusterRules, run: &Run) -> Result<Hdbscan> {
        let condensed = self.tree.condense(rules.min_cluster_size, &run.monitor.cancel)?;
        let picked = Picked::new(&self.tree, &condensed, rules, self.alpha)?;
        let (mut labels, mut probabilities) = (filled(NOISE, self.rows())?, zeroed(self.rows())?);
        for positions in ranges(self.rows(), TASK_SIZE) {
            run.check()?;
            for (position, &row) in positions.clone().zip(&self.tree.order[positions]) {
                if let Some((branch, probability)) = picked.membership(position) {
                    (labels[row as usize], probabilities[row as usize]) = (branch.into(), probability);
                }
            }
        }
        let cluster_count = number_by_first_row(&mut labels, condensed.branches.len())?;
        Hdbscan::new(labels, cluster_count, probabilities)
    }

    pub(crate) fn label_components(&self, height: f64, min_size: usize, run: &Run) -> Result<Vec<i64>> {
        if height.is_nan() || height <= 0.0 {
            return Err(Error::InvalidEps(height));
        }
        let forest = Forest::new(self.rows())?;
        self.tree.unite_within((height * self.alpha).next_down(), &forest, run)?;
        let mut sizes: Vec<u32> = zeroed(self.rows())?;
        (0..self.rows() as u32).for_each(|position| sizes[forest.find(position) as usize] += 1);
        run.check()?;
        let mut labels = self.tree.in_row_order(|position| {
            let root = forest.find(position as u32);
            if sizes[root as usize] as usize >= min_size { root.into() } else { NOISE }
        })?;
        run.check()?;
        number_by_first_row(&mut labels, self.rows())?;
        Ok(labels)
    }
}

/// Renumbers labels that are below `bound` in the order of their first rows, and returns how many there are.
fn number_by_first_row(labels: &mut [i64], bound: usize) -> Result<usize> {
    // One more than each label's number, or 0 until it is seen.
    let (mut numbers, mut count) = (zeroed::<u32>(bound)?, 0);
    for label in labels.iter_mut().filter(|label| **label != NOISE) {
        if numbers[*label as usize] == 0 {
            count += 1;
            numbers[*label as usize] = count;
        }
        *label = i64::from(numbers[*label as usize]) - 1;
    }
    Ok(count as usize)
}

pub(crate) fn hdbscan(input: Input, params: HdbscanParams) -> Result<Hdbscan> {
    if input.processor.backend() == Backend::Reference {
        input.refuse_weights()?;
        tree::checked_k(input.rows(), params.min_samples)?;
        return reference::hdbscan(input.space, params, input.run);
    }
    HdbscanTree::build(input, params)?.pick(params.rules(), input.run)
}

/// A group with fewer rows than min_samples is noise.
pub(crate) fn hdbscan_in_groups(input: Input, groups: &Groups, params: HdbscanParams) -> Result<Hdbscan> {
    input.refuse_weights()?;
    let parts = groups::fold(
        input,
        groups,
        Phase::Span,
        |(labels, strengths): &mut (GroupLabels, Vec<f64>), group| {
            let rows = group.rows();
            let found = if rows < params.min_samples {
                Hdbscan::new(filled(NOISE, rows)?, 0, zeroed(rows)?)?
            } else {
                hdbscan(group, params)?
            };
            make_room(strengths, rows)?;
            strengths.extend(found.probabilities);
            labels.add(&found.clustering)
        },
    )?;
    let mut probabilities = zeroed(input.rows())?;
    let rows = (0..groups.count()).flat_map(|group| groups.rows(group));
    rows.zip(parts.iter().flat_map(|part| &part.1)).for_each(|(&row, &value)| probabilities[row] = value);
    Ok(Hdbscan {
        clustering: groups::combine(groups, parts.iter().map(|part| &part.0), input.run)?,
        probabilities,
    })
}
