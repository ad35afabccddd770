//! Choosing eps from k-dist, by the EpsFinder method.

use crate::names::named;
use crate::space::{exponent, power_of_two};
use crate::{Error, KDistances, Result};

/// How eps follows from the k-dist values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum EpsRule {
    /// Our best rule, free to improve between releases. It is now [`Self::Empirical`].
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

    /// `smallest_gap` gives the smallest positive distance between two rows, if there is one.
    pub(crate) fn choose(
        &self,
        distances: KDistances,
        smallest_gap: impl FnOnce() -> Result<Option<f64>>,
    ) -> Result<FoundEps> {
        let rule = if self.rule == EpsRule::Auto { EpsRule::Empirical } else { self.rule };
        let values = if rule == EpsRule::Baseline { &distances.k_dist } else { &distances.k_dist_prime };
        let (mean, sd) = mean_and_sd(values);
        let spread = if rule == EpsRule::Chebyshev { sd / (1.0 - self.coverage).sqrt() } else { 3.0 * sd };
        let (eps, source) = match mean + spread {
            f64::INFINITY => return Err(Error::RangeTooWide),
            0.0 => match smallest_gap()? {
                Some(gap) => ((gap / 2.0).max(f64::from_bits(1)), EpsSource::HalfSmallestDistance),
                None => (1.0, EpsSource::IdenticalRows),
            },
            eps => (eps, EpsSource::Rule),
        };
        Ok(FoundEps { eps, rule, mean, sd, source, distances })
    }
}

pub(crate) fn check_k(k: usize) -> Result<()> {
    if (1..=crate::MAX_K).contains(&k) { Ok(()) } else { Err(Error::InvalidK(k)) }
}

/// Where a found eps came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EpsSource {
    /// The rule.
    Rule,
    /// [`EpsRule::Auto`] found one dense group and no clear split in it, so eps holds it together.
    OneCluster,
    /// [`EpsRule::Auto`] found no clear structure: the clusters at this eps may be chance.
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
    /// The rule applied; for [`EpsRule::Auto`], the one that it stood for.
    pub rule: EpsRule,
    /// The mean of the values that the rule reads.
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
