//! Choosing eps: from k-dist by the EpsFinder method, or from the hierarchy.

mod agreement;
mod auto;
mod grid;
mod levels;
mod lower;
mod range;
mod repeats;
mod scan_lines;
mod search;
mod tree;
mod worth;

use std::ops::RangeInclusive;

pub(crate) use levels::LISTED;
pub(crate) use search::{build_tree, find_eps, find_eps_in_groups};
pub(crate) use tree::{EpsTree, TreeSource};

use super::neighbors::KDistances;
use super::neighbors::nearest::check_k;
use crate::geometry::powers::{exponent, power_of_two};
use crate::runtime::names::named;
use crate::runtime::{Cancel, Error, Result};

/// How eps follows from the k-dist values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum EpsRule {
    /// Our best rule, free to improve between releases. It takes the cut of the [`crate::Hierarchy`] that
    /// agrees best with the clusters that are largest and live longest. It ignores units, row order, repeated
    /// rows and a few far outliers, and stays above the steps of a grid and the spacing of scan lines.
    #[default]
    Auto,
    /// Mean + 3·SD of k-dist′.
    Empirical,
    /// Mean + SD / sqrt(1 − coverage) of k-dist′.
    Chebyshev,
    /// Mean + 3·SD of plain k-dist, for comparison.
    Baseline,
}

named!(EpsRule, "eps rule", {
    Auto => "auto",
    Empirical => "empirical",
    Chebyshev => "chebyshev",
    Baseline => "baseline",
});

/// A rule with valid settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EpsFinder {
    rule: EpsRule,
    k: usize,
    coverage: f64,
    chooses_min_samples: bool,
}

impl EpsFinder {
    /// The share of k-dist′ values that [`EpsRule::Chebyshev`] covers unless told otherwise.
    pub const DEFAULT_COVERAGE: f64 = 0.99;

    /// Applies `rule` to the distances to each row's `k`-th nearest other row.
    pub fn new(rule: EpsRule, k: usize) -> Result<Self> {
        check_k(k)?;
        Ok(Self { rule, k, coverage: Self::DEFAULT_COVERAGE, chooses_min_samples: false })
    }

    /// Chooses min_samples along with eps, by [`EpsRule::Auto`]. The k of [`FoundEps::distances`] is 4.
    pub fn auto_min_samples() -> Self {
        let k = auto::MIN_SAMPLES[0] - 1;
        Self { rule: EpsRule::Auto, k, coverage: Self::DEFAULT_COVERAGE, chooses_min_samples: true }
    }

    /// The k that suits a min_samples: a row's k-dist is then the least eps that makes it core.
    pub fn default_k(min_samples: usize) -> usize {
        min_samples.saturating_sub(1).max(1)
    }

    /// Sets the coverage of [`EpsRule::Chebyshev`], above 0 and below 1.
    pub fn with_coverage(self, coverage: f64) -> Result<Self> {
        if coverage > 0.0 && coverage < 1.0 {
            Ok(Self { coverage, ..self })
        } else {
            Err(Error::InvalidCoverage(coverage))
        }
    }

    /// Which neighbour's distance it measures.
    pub fn k(&self) -> usize {
        self.k
    }

    /// The min_samples of the tree that the rule reads, if it reads one. Two neighbours are the
    /// fewest that show the points' dimension.
    pub(crate) fn tree_min_samples(&self) -> Option<usize> {
        let min_samples = if self.chooses_min_samples { auto::MIN_SAMPLES[1] } else { self.k.max(2) + 1 };
        (self.rule == EpsRule::Auto).then_some(min_samples)
    }

    /// `tree` is that of all rows for [`Self::tree_min_samples`]. `smallest_gap` gives the smallest positive
    /// distance between two rows, if there is one.
    pub(crate) fn choose(
        &self,
        distances: KDistances,
        tree: Option<EpsTree>,
        trees: &mut dyn TreeSource,
        smallest_gap: impl FnOnce() -> Result<Option<f64>>,
        cancel: &Cancel,
    ) -> Result<FoundEps> {
        let (rule, min_samples) = (self.rule, self.k + 1);
        let values = if rule == EpsRule::Baseline { &distances.k_dist } else { &distances.k_dist_prime };
        let (mean, sd) = mean_and_sd(values);
        if let Some(tree) = tree {
            let tried = if self.chooses_min_samples { &auto::MIN_SAMPLES[..] } else { &[min_samples] };
            let auto::Choice { eps, min_samples, range, source } =
                auto::choose(tree, tried, trees, smallest_gap, cancel)?;
            return Ok(FoundEps { eps, min_samples, range: Some(range), rule, mean, sd, source, distances });
        }
        let spread = if rule == EpsRule::Chebyshev { sd / (1.0 - self.coverage).sqrt() } else { 3.0 * sd };
        let (eps, source) = match mean + spread {
            f64::INFINITY => return Err(Error::RangeTooWide),
            0.0 => half_gap(smallest_gap()?),
            eps => (eps, EpsSource::Rule),
        };
        Ok(FoundEps { eps, min_samples, range: None, rule, mean, sd, source, distances })
    }
}

/// The eps that makes only equal rows neighbours, given the smallest positive distance.
fn half_gap(smallest_gap: Option<f64>) -> (f64, EpsSource) {
    match smallest_gap {
        Some(gap) => ((gap / 2.0).max(f64::from_bits(1)), EpsSource::HalfSmallestDistance),
        None => (1.0, EpsSource::IdenticalRows),
    }
}

/// Where a found eps came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EpsSource {
    /// The rule.
    Rule,
    /// [`EpsRule::Auto`] found no split that stands out from chance: the rows are one cluster, or have
    /// no structure. This eps keeps the bulk of them together.
    NoClearStructure,
    /// Duplicates made the rule give 0, so eps is half the smallest positive distance.
    HalfSmallestDistance,
    /// All rows are identical. Every eps gives the same labels, and 1 is used.
    IdenticalRows,
}

/// An eps, and how it was found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FoundEps {
    /// Finite and positive.
    pub eps: f64,
    /// The min_samples that it was found for: the one chosen, or else k + 1.
    pub min_samples: usize,
    /// Under [`EpsRule::Auto`], the values of eps that give the same answer at that min_samples: as many
    /// clusters, with at most 5% of the rows becoming or ceasing to be core. It may start at 0 or never end.
    pub range: Option<RangeInclusive<f64>>,
    /// The rule applied.
    pub rule: EpsRule,
    /// The mean of k-dist′, or of plain k-dist under [`EpsRule::Baseline`].
    pub mean: f64,
    /// Their population standard deviation.
    pub sd: f64,
    /// Whether the rule's own value could be used.
    pub source: EpsSource,
    /// The k-dist values behind it, with k and the run's statistics.
    pub distances: KDistances,
}

fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    // Measuring from the least value makes the mean of equal values exactly that value, so a
    // lattice keeps its neighbours. The unit keeps the squares in range.
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let unit = power_of_two(exponent(values.iter().copied().fold(0.0, f64::max) - least));
    let average = |term: &dyn Fn(f64) -> f64| {
        let part = |part: &[f64]| part.iter().map(|value| term((value - least) / unit)).sum::<f64>();
        values.chunks(1024).map(part).sum::<f64>() / values.len() as f64
    };
    let mean = average(&|value| value);
    let variance = average(&|value| (value - mean) * (value - mean));
    (least + mean * unit, variance.sqrt() * unit)
}
