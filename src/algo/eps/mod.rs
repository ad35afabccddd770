//! Choosing eps: from k-dist by the EpsFinder method, or from the hierarchy.

mod auto;
mod search;

pub(crate) use auto::EpsTree;
pub(crate) use search::{find_eps, find_eps_in_groups};

use self::auto::Choice;
use super::neighbors::KDistances;
use super::neighbors::nearest::check_k;
use crate::geometry::powers::{exponent, power_of_two};
use crate::runtime::names::named;
use crate::runtime::{Cancel, Error, Result};

/// How eps follows from the k-dist values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum EpsRule {
    /// Our best rule, free to improve between releases. It takes the cut of the [`crate::Hierarchy`] whose
    /// clusters are largest and live longest, and ignores units, row order and a few far outliers.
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
}

impl EpsFinder {
    /// The share of k-dist′ values that [`EpsRule::Chebyshev`] covers unless told otherwise.
    pub const DEFAULT_COVERAGE: f64 = 0.99;

    /// Applies `rule` to the distances to each row's `k`-th nearest other row.
    pub fn new(rule: EpsRule, k: usize) -> Result<Self> {
        check_k(k)?;
        Ok(Self { rule, k, coverage: Self::DEFAULT_COVERAGE })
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

    pub(crate) fn k(&self) -> usize {
        self.k
    }

    /// The min_samples of the tree that the rule reads, if it reads one. Two neighbours are the
    /// fewest that show the points' dimension.
    pub(crate) fn tree_min_samples(&self, rows: usize) -> Option<usize> {
        (self.rule == EpsRule::Auto).then_some((self.k.max(2) + 1).min(rows))
    }

    /// `tree` builds one for a min_samples. `smallest_gap` gives the smallest positive distance
    /// between two rows, if there is one.
    pub(crate) fn choose(
        &self,
        distances: KDistances,
        tree: impl FnOnce(usize) -> Result<EpsTree>,
        smallest_gap: impl FnOnce() -> Result<Option<f64>>,
        cancel: &Cancel,
    ) -> Result<FoundEps> {
        let rule = self.rule;
        let values = if rule == EpsRule::Baseline { &distances.k_dist } else { &distances.k_dist_prime };
        let (mean, sd) = mean_and_sd(values);
        let spread = if rule == EpsRule::Chebyshev { sd / (1.0 - self.coverage).sqrt() } else { 3.0 * sd };
        let tree = self.tree_min_samples(values.len()).map(tree).transpose()?;
        let found = match tree.map(|tree| tree.choose_eps(cancel)).transpose()? {
            None => (mean + spread, EpsSource::Rule),
            Some(Choice::Split(eps)) => (eps, EpsSource::Rule),
            Some(Choice::Together(eps)) => (eps, EpsSource::NoClearStructure),
            Some(Choice::Heaps) => (0.0, EpsSource::Rule),
        };
        let (eps, source) = match found {
            (f64::INFINITY, _) => return Err(Error::RangeTooWide),
            (0.0, _) => match smallest_gap()? {
                Some(gap) => ((gap / 2.0).max(f64::from_bits(1)), EpsSource::HalfSmallestDistance),
                None => (1.0, EpsSource::IdenticalRows),
            },
            found => found,
        };
        Ok(FoundEps { eps, rule, mean, sd, source, distances })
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
