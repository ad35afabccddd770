//! HDBSCAN: picking clusters of different densities from the condensed tree, as scikit-learn defines it.

use super::condensed::{Branch, Condensed, NONE};
use super::{Hierarchy, Plan};
use crate::runtime::memory::zeroed;
use crate::runtime::names::named;
use crate::runtime::run::{Phase, Run};
use crate::algo::dbscan::{Clustering, Kind, NOISE};
use crate::api::{Dataset};
use crate::runtime::{Error, Result};
use crate::algo::groups::{Groups};

/// Which branches of the hierarchy become clusters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Selection {
    /// Those with the greatest total stability.
    #[default]
    ExcessOfMass,
    /// The leaves, which gives more and smaller clusters.
    Leaf,
}

named!(Selection, "selection", { ExcessOfMass => "eom", Leaf => "leaf" });

/// HDBSCAN's settings, which are always valid.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HdbscanParams {
    min_cluster_size: usize,
    min_samples: usize,
    max_cluster_size: usize,
    selection: Selection,
    selection_eps: f64,
    allow_single_cluster: bool,
    alpha: f64,
}

impl HdbscanParams {
    /// `min_cluster_size` is at least 2. `min_samples` counts the point itself, and is usually the same.
    pub fn new(min_cluster_size: usize, min_samples: usize) -> Result<Self> {
        if min_cluster_size < 2 {
            return Err(Error::InvalidMinClusterSize(min_cluster_size));
        }
        if min_samples == 0 {
            return Err(Error::ZeroMinSamples);
        }
        Ok(Self {
            min_cluster_size,
            min_samples,
            max_cluster_size: usize::MAX,
            selection: Selection::default(),
            selection_eps: 0.0,
            allow_single_cluster: false,
            alpha: 1.0,
        })
    }

    pub(crate) fn min_samples(self) -> usize {
        self.min_samples
    }

    pub(crate) fn alpha(self) -> f64 {
        self.alpha
    }

    /// Sets how clusters are picked.
    pub fn with_selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Makes [`Selection::ExcessOfMass`] pass over branches with more rows than this.
    pub fn with_max_cluster_size(self, max_cluster_size: usize) -> Self {
        Self { max_cluster_size, ..self }
    }

    /// Joins clusters that are less than this far apart.
    pub fn with_selection_eps(self, eps: f64) -> Result<Self> {
        if eps.is_finite() && eps >= 0.0 {
            Ok(Self { selection_eps: eps, ..self })
        } else {
            Err(Error::InvalidRadius(eps))
        }
    }

    /// Lets the root, which holds all the rows, be the one cluster.
    pub fn with_single_cluster(self, allow_single_cluster: bool) -> Self {
        Self { allow_single_cluster, ..self }
    }

    /// Divides the distance between two points, but not their core distances, by `alpha`.
    pub fn with_alpha(self, alpha: f64) -> Result<Self> {
        if alpha.is_finite() && alpha > 0.0 {
            Ok(Self { alpha, ..self })
        } else {
            Err(Error::InvalidAlpha(alpha))
        }
    }
}

/// The result of HDBSCAN.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Hdbscan {
    /// Clusters are numbered by their first rows. There are no border points: a row is core or noise.
    pub clustering: Clustering,
    /// How firmly each row belongs to its cluster, from 0 for noise to 1.
    pub probabilities: Vec<f64>,
}

impl Dataset<'_> {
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
        self.hierarchy_for_hdbscan(params)?.hdbscan(params)
    }

    /// The hierarchy for [`Hierarchy::hdbscan`]. Its core distances are multiplied by alpha, and it keeps
    /// no neighbours, so its cuts have no border points.
    pub fn hierarchy_for_hdbscan(&self, params: HdbscanParams) -> Result<Hierarchy> {
        let plan = Plan { alpha: params.alpha, ..Plan::brief(params.min_samples) };
        Ok(self.planned_hierarchy(plan)?.0.without_neighbors())
    }

    /// Runs HDBSCAN on each group alone, as [`Self::cluster_groups`] does DBSCAN. A group with fewer rows
    /// than min_samples is noise.
    pub fn hdbscan_in_groups(&self, groups: &Groups, params: HdbscanParams) -> Result<Hdbscan> {
        self.refuse_weights()?;
        let run = Run::new(&self.monitor);
        let found = self.map_groups(groups, &run, Phase::Span, |group| match group.hdbscan(params) {
            Err(Error::MinSamplesAboveRows { rows, .. }) => {
                let (labels, kinds) = (vec![NOISE; rows], vec![Kind::Noise; rows]);
                Ok((Clustering { labels, kinds, ..Clustering::default() }, vec![0.0; rows]))
            }
            found => found.map(|found| (found.clustering, found.probabilities)),
        })?;
        let mut probabilities = zeroed(self.rows())?;
        for (group, (_, found)) in found.iter().enumerate() {
            groups.rows(group).iter().zip(found).for_each(|(&row, &value)| probabilities[row] = value);
        }
        let found: Vec<Clustering> = found.into_iter().map(|found| found.0).collect();
        Ok(Hdbscan { clustering: groups.combine(&found, &run)?, probabilities })
    }
}

impl Hierarchy {
    pub(crate) fn without_neighbors(self) -> Self {
        Self { neighbors: Vec::new(), neighbor_distances: Vec::new(), ..self }
    }

    /// Runs HDBSCAN on a hierarchy that was built for the same min_samples and alpha.
    pub fn hdbscan(&self, params: HdbscanParams) -> Result<Hdbscan> {
        let tree = self.condense(params.min_cluster_size, &self.cancel)?;
        let owners = params.owners(&tree);
        // The cluster that holds a position, and how firmly.
        let membership = |position: usize| {
            let step = tree.steps.get(tree.step_of[position] as usize)?;
            let owner = owners[step.branch as usize];
            let branch = tree.branches.get(owner as usize)?;
            let (level, densest) = (params.level(step.weight), params.level(branch.start));
            // The root never ends, so it takes only the rows that it holds at its start.
            let least = if params.selection_eps > 0.0 { params.selection_eps.recip() } else { densest };
            let probability = if level.is_infinite() { 1.0 } else { level.min(densest) / densest };
            (branch.parent != NONE || level >= least).then_some((owner, probability))
        };
        let (mut found, mut numbers) = (Hdbscan::default(), vec![NOISE; owners.len()]);
        let clustering = &mut found.clustering;
        let memberships = self.in_row_order(membership);
        self.cancel.check()?;
        for membership in memberships {
            let label = membership.map_or(NOISE, |(owner, _)| {
                if numbers[owner as usize] == NOISE {
                    numbers[owner as usize] = clustering.cluster_count as i64;
                    clustering.cluster_count += 1;
                }
                numbers[owner as usize]
            });
            clustering.labels.push(label);
            clustering.kinds.push(if label == NOISE { Kind::Noise } else { Kind::Core });
            found.probabilities.push(membership.map_or(0.0, |(_, probability)| probability));
        }
        clustering.stats = self.stats.clone();
        Ok(found)
    }
}

impl HdbscanParams {
    /// The density level, λ, of a weight in a hierarchy whose core distances were scaled by alpha.
    fn level(&self, weight: f64) -> f64 {
        (weight / self.alpha).recip()
    }

    /// For each branch, the picked branch that it is or lies within, or [`NONE`].
    fn owners(&self, tree: &Condensed) -> Vec<u32> {
        let branches = &tree.branches;
        let mut wanted = match self.selection {
            Selection::ExcessOfMass => self.more_stable_than_children(tree),
            Selection::Leaf => {
                branches.iter().map(|branch| branch.inherited == 0 && branch.parent != NONE).collect()
            }
        };
        let topmost = |wanted: &[bool]| {
            let mut owners = vec![NONE; branches.len()];
            for (at, branch) in branches.iter().enumerate().rev() {
                let above = owners.get(branch.parent as usize).copied().unwrap_or(NONE);
                owners[at] = if above == NONE && wanted[at] { at as u32 } else { above };
            }
            owners
        };
        let owners = topmost(&wanted);
        // A picked branch that ends too near another gives way to its first ancestor that does not.
        let mut is_raised = vec![false; branches.len()];
        for (at, branch) in branches.iter().enumerate() {
            let end = self.level(branch.end).recip();
            let is_too_near = if is_raised[at] {
                end <= self.selection_eps
            } else {
                owners[at] == at as u32 && end < self.selection_eps
            };
            if let Some(parent) = branches.get(branch.parent as usize).filter(|_| is_too_near)
                && (parent.parent != NONE || self.allow_single_cluster)
            {
                (is_raised[branch.parent as usize], wanted[branch.parent as usize]) = (true, true);
            }
        }
        topmost(&wanted)
    }

    fn more_stable_than_children(&self, tree: &Condensed) -> Vec<bool> {
        let gain = |rows: u32, weight, end| {
            if rows == 0 { 0.0 } else { f64::from(rows) * (self.level(weight) - self.level(end)) }
        };
        let mut stability: Vec<f64> =
            tree.branches.iter().map(|branch| gain(branch.inherited, branch.start, branch.end)).collect();
        for step in &tree.steps {
            stability[step.branch as usize] +=
                gain(step.rows, step.weight, tree.branches[step.branch as usize].end);
        }
        // The best that each child can give. Sorting them keeps their sum free of row order.
        let mut below: Vec<Vec<f64>> = vec![Vec::new(); stability.len()];
        let is_wanted = |(at, branch): (usize, &Branch)| {
            below[at].sort_by(f64::total_cmp);
            let children: f64 = std::mem::take(&mut below[at]).iter().sum();
            let size = if branch.parent == NONE { branch.inherited } else { branch.size };
            let is_wanted = children <= stability[at] && size as usize <= self.max_cluster_size;
            match below.get_mut(branch.parent as usize) {
                Some(siblings) => siblings.push(if is_wanted { stability[at] } else { children }),
                None => return is_wanted && self.allow_single_cluster,
            }
            is_wanted
        };
        tree.branches.iter().enumerate().map(is_wanted).collect()
    }
}
