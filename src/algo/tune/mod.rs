//! Choosing eps and min_samples from rows whose clusters are known.

mod cuts;

use std::hash::Hash;

use super::Input;
use super::eps::{EpsTree, build_tree};
use super::groups::{Groups, number_keys};
use super::hierarchy::Hierarchy;
use crate::runtime::memory::collected;
use crate::runtime::{Cancel, Error, Result, Stats};

/// The class of a row with no label.
const UNLABELLED: u32 = u32::MAX;

/// Known labels, and the values of min_samples to try on them.
///
/// ```
/// use corescan::{Engine, Metric, Tuner};
///
/// let points = ndarray::array![[0.0], [1.0], [2.0], [6.0], [7.0], [8.0]];
/// let tuner = Tuner::new([Some("a"), None, Some("a"), Some("b"), None, Some("b")])?;
/// let best = Engine::default().dataset(&points, Metric::Euclidean)?.tune(None, &tuner)?.best;
/// assert_eq!((best.eps, best.min_samples, best.score), (2.0, 2, 1.0));
/// # Ok::<(), corescan::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Tuner {
    /// By row, its label's number.
    classes: Vec<u32>,
    class_count: usize,
    min_samples: Option<Vec<usize>>,
}

/// The best eps for one min_samples.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The middle, in ratio, of the widest range with the best score.
    pub eps: f64,
    /// The min_samples tried.
    pub min_samples: usize,
    /// The adjusted Rand index on the labelled rows, with noise as one more cluster.
    pub score: f64,
    /// The ratio between that range's ends.
    width: f64,
}

/// The result of [`crate::Dataset::tune`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tuned {
    /// The trial with the best score. On a tie, that score holds over the widest range of eps.
    pub best: Trial,
    /// One for each min_samples, in the order tried.
    pub trials: Vec<Trial>,
    /// What the run did.
    pub stats: Stats,
}

impl Tuner {
    /// The values of min_samples that are tried unless others are given, as far as there are rows for them.
    pub const DEFAULT_MIN_SAMPLES: [usize; 14] = [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50];

    /// Takes one label a row, or `None` where it is not known. Rows known to be noise share a label of
    /// their own. At least two labels must differ, and two must be the same.
    pub fn new<K: Hash + Eq>(labels: impl IntoIterator<Item = Option<K>>) -> Result<Self> {
        let (numbers, by_row) = number_keys(labels)?;
        let unknown = numbers.get(&None).copied();
        let classes = collected(
            by_row.into_iter().map(|class| if Some(class) == unknown { UNLABELLED } else { class }),
        )?;
        let tuner = Self { classes, class_count: numbers.len(), min_samples: None };
        let (labelled, distinct) = (tuner.labelled(), numbers.len() - usize::from(unknown.is_some()));
        if (2..labelled).contains(&distinct) {
            Ok(tuner)
        } else {
            Err(Error::TooFewLabels { labelled, distinct })
        }
    }

    /// Tries these values of min_samples.
    pub fn with_min_samples(self, values: impl IntoIterator<Item = usize>) -> Result<Self> {
        let values = collected(values)?;
        if values.is_empty() || values.contains(&0) {
            return Err(Error::ZeroMinSamples);
        }
        Ok(Self { min_samples: Some(values), ..self })
    }

    /// The number of rows with a label.
    pub fn labelled(&self) -> usize {
        self.classes.iter().filter(|&&class| class != UNLABELLED).count()
    }

    /// Tunes on distances that you supply. `hierarchy` builds one for the min_samples that it is given, as
    /// [`crate::HierarchyLists`] can.
    pub fn tune_hierarchies(&self, mut hierarchy: impl FnMut(usize) -> Result<Hierarchy>) -> Result<Tuned> {
        let tree =
            |min_samples| hierarchy(min_samples).map(|built| EpsTree::new(built.tree, built.neighbors));
        self.tune_trees(self.classes.len(), tree, &Cancel::new())
    }

    pub(crate) fn tune(&self, input: Input, groups: Option<&Groups>) -> Result<Tuned> {
        input.refuse_weights()?;
        self.check(input.rows())?;
        groups.map_or(Ok(()), |groups| groups.check(input.rows()))?;
        let rows = groups.and_then(Groups::largest).map_or(input.rows(), <[usize]>::len);
        self.tune_trees(
            rows,
            |min_samples| build_tree(input, groups, min_samples, usize::MAX),
            &input.run.monitor.cancel,
        )
    }

    fn check(&self, rows: usize) -> Result<()> {
        let found = self.classes.len();
        if found == rows { Ok(()) } else { Err(Error::LabelCount { rows, found }) }
    }

    /// `rows` are the most that can be neighbours.
    fn tune_trees(
        &self,
        rows: usize,
        mut tree: impl FnMut(usize) -> Result<EpsTree>,
        cancel: &Cancel,
    ) -> Result<Tuned> {
        let fitting = Self::DEFAULT_MIN_SAMPLES.partition_point(|&value| value <= rows).max(1);
        let values = self.min_samples.as_deref().unwrap_or(&Self::DEFAULT_MIN_SAMPLES[..fitting]);
        if let Some(&min_samples) = values.iter().find(|&&value| value > rows) {
            return Err(Error::MinSamplesAboveRows { min_samples, rows });
        }
        let trial = |&min_samples: &usize| {
            let tree = tree(min_samples)?;
            self.check(tree.rows())?;
            cuts::best_cut(&tree, self, cancel)
        };
        let trials: Vec<Trial> = values.iter().map(trial).collect::<Result<_>>()?;
        let best = trials.iter().copied().fold(trials[0], Trial::better);
        Ok(Tuned { best, trials, stats: Stats::default() })
    }
}

impl Trial {
    /// This one on a tie.
    fn better(self, other: Self) -> Self {
        if (other.score, other.width) > (self.score, self.width) { other } else { self }
    }
}

/// The index of two partitions, from the pairs of rows that are together in `both` and in `each`, of `all`.
pub(crate) fn adjusted_rand_index(both: f64, each: [f64; 2], all: f64) -> f64 {
    let expected = each[0] * each[1] / all;
    let most = (each[0] + each[1]) / 2.0;
    if most > expected { (both - expected) / (most - expected) } else { 0.0 }
}
