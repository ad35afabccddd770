//! HDBSCAN's settings, checked once.

use crate::algo::neighbors::within::check_radius;
use crate::runtime::names::named;
use crate::runtime::{Error, Result};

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

/// How clusters are picked from an [`HdbscanTree`](super::HdbscanTree). One tree serves any rules.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClusterRules {
    pub(super) min_cluster_size: usize,
    pub(super) max_cluster_size: usize,
    pub(super) selection: Selection,
    pub(super) selection_eps: f64,
    pub(super) allow_single_cluster: bool,
}

/// HDBSCAN's settings, which are always valid: those that shape the tree, and the [`ClusterRules`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HdbscanParams {
    pub(crate) min_samples: usize,
    pub(crate) alpha: f64,
    rules: ClusterRules,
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
        let rules = ClusterRules {
            min_cluster_size,
            max_cluster_size: usize::MAX,
            selection: Selection::default(),
            selection_eps: 0.0,
            allow_single_cluster: false,
        };
        Ok(Self { min_samples, alpha: 1.0, rules })
    }

    /// The settings that pick clusters: all but min_samples and alpha.
    pub fn rules(self) -> ClusterRules {
        self.rules
    }

    /// Sets how clusters are picked.
    pub fn with_selection(mut self, selection: Selection) -> Self {
        self.rules.selection = selection;
        self
    }

    /// Makes [`Selection::ExcessOfMass`] pass over clusters with more rows than this. Joining by
    /// [`Self::with_selection_eps`] comes afterwards, and can still make larger ones.
    pub fn with_max_cluster_size(mut self, max_cluster_size: usize) -> Self {
        self.rules.max_cluster_size = max_cluster_size;
        self
    }

    /// Joins clusters that are less than this far apart.
    pub fn with_selection_eps(mut self, eps: f64) -> Result<Self> {
        self.rules.selection_eps = eps;
        check_radius(eps).map(|()| self)
    }

    /// Lets the root of the tree be the one cluster.
    pub fn with_single_cluster(mut self, allow_single_cluster: bool) -> Self {
        self.rules.allow_single_cluster = allow_single_cluster;
        self
    }

    /// Divides the distance between two points, but not their core distances, by `alpha`.
    pub fn with_alpha(self, alpha: f64) -> Result<Self> {
        Ok(Self { alpha: checked_alpha(alpha)?, ..self })
    }
}

pub(super) fn checked_alpha(alpha: f64) -> Result<f64> {
    if alpha.is_finite() && alpha > 0.0 { Ok(alpha) } else { Err(Error::InvalidAlpha(alpha)) }
}
