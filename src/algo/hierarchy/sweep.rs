//! How the clustering changes with eps.

use super::Hierarchy;
use super::tree::{self, SpanningTree, TreeSettings};
use crate::algo::Input;
use crate::algo::dbscan::{Clustering, Params};
use crate::algo::groups::{self, Groups};
use crate::runtime::memory::{collected, reserved};
use crate::runtime::run::Run;
use crate::runtime::{Cancel, Phase, Result, Stats};

/// The values of eps that a sweep goes through.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum EpsValues {
    /// These, in this order.
    Given(Vec<f64>),
    /// Up to this many from [`Hierarchy::eps_range`], rounded to three digits so that they are easy to
    /// type. With groups, the largest sets the range.
    Spread(usize),
}

/// The result of [`crate::Dataset::sweep`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sweep {
    /// One for each eps.
    pub points: Vec<SweepPoint>,
    /// What the run did.
    pub stats: Stats,
}

/// The clustering at one eps, in brief.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct SweepPoint {
    /// The eps.
    pub eps: f64,
    /// The number of clusters.
    pub clusters: usize,
    /// The share of rows that are noise, from 0 to 1.
    pub noise_share: f64,
    /// The share of rows in the largest cluster, from 0 to 1.
    pub largest_share: f64,
}

impl SweepPoint {
    /// Sums up a clustering that was made with this eps.
    pub fn new(eps: f64, clustering: &Clustering) -> Result<Self> {
        let (sizes, rows) = (clustering.try_sizes()?, clustering.labels.len());
        let share = |part: usize| part as f64 / rows.max(1) as f64;
        Ok(Self {
            eps,
            clusters: sizes.len(),
            noise_share: share(rows - sizes.iter().sum::<usize>()),
            largest_share: share(sizes.into_iter().max().unwrap_or(0)),
        })
    }
}

pub(crate) fn sweep(
    input: Input,
    groups: Option<&Groups>,
    min_samples: usize,
    values: EpsValues,
) -> Result<Vec<SweepPoint>> {
    input.refuse_weights()?;
    let (run, monitor) = (input.run, input.run.monitor.silenced());
    let spread = |tree: &SpanningTree, count| {
        let mut values = tree.eps_range(count, &monitor.cancel)?;
        let rounded = |eps: f64| format!("{eps:.2e}").parse().ok().filter(|short: &f64| short.is_normal());
        values.iter_mut().for_each(|eps| *eps = rounded(*eps).unwrap_or(*eps));
        values.dedup();
        Ok(values)
    };
    let each_eps = |values: Vec<f64>, cluster: &dyn Fn(f64, &Run) -> Result<Clustering>| {
        run.begin(Phase::Sweep, values.len())?;
        let mut points = reserved(values.len())?;
        for eps in values {
            let part = &Run::new(&monitor);
            points.push(SweepPoint::new(eps, &cluster(eps, part)?)?);
            run.absorb(part, true);
            run.advance(1)?;
        }
        Ok(points)
    };
    groups.map_or(Ok(()), |groups| groups.check(input.rows()))?;
    let Some(groups) = groups.filter(|groups| groups.count() > 1) else {
        let hierarchy = Hierarchy::build(input, min_samples)?;
        let values = match values {
            EpsValues::Given(values) => values,
            EpsValues::Spread(count) => spread(&hierarchy.tree, count)?,
        };
        return each_eps(values, &|eps, run| hierarchy.cluster_at(eps, run));
    };
    // No one tree spans the groups, so each eps is a run of its own.
    let values = match values {
        EpsValues::Given(values) => values,
        EpsValues::Spread(count) => {
            groups::on_rows(input, groups.largest().unwrap_or_default(), false, |largest| {
                spread(&tree::build(largest, TreeSettings::brief(min_samples))?.tree, count)
            })?
        }
    };
    each_eps(values, &|eps, run| {
        groups::cluster(Input { run, ..input }, groups, Params::new(eps, min_samples)?)
    })
}

impl SpanningTree {
    pub(crate) fn eps_range(&self, count: usize, cancel: &Cancel) -> Result<Vec<f64>> {
        let positive = self.positive_edges();
        let low = positive.get(positive.len() / 100).map_or(1.0, |edge| edge.weight);
        let condensed = self.condense((self.rows() / 100).max(2), cancel)?;
        let mut rows = 0;
        let nearly_all = condensed.steps.iter().find(|step| {
            rows += step.rows as usize;
            rows * 100 >= self.rows() * 99
        });
        let all_joined = condensed.branches.last().map_or(0.0, |root| root.start);
        let high = nearly_all.map_or(0.0, |step| step.weight).max(all_joined);
        let high = high.min(positive.last().map_or(0.0, |edge| edge.weight)).max(low * 1.5);
        // The ends are widened a little, so that both extremes show.
        let (low, high) = (low / 1.05, (high * 1.05).min(f64::MAX));
        let step = (high.ln() - low.ln()) / (count.max(2) - 1) as f64;
        collected(
            (0..count).map(|index| (low.ln() + step * index as f64).exp().clamp(f64::from_bits(1), f64::MAX)),
        )
    }
}
