//! The result of DBSCAN.

use crate::runtime::memory::zeroed;
use crate::runtime::names::named;
use crate::runtime::{Error, Result, Stats};

/// The label of a point in no cluster.
pub const NOISE: i64 = -1;

/// A point's role in the clustering.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, bytemuck::Zeroable)]
#[repr(u8)]
pub enum Kind {
    /// Not core, and with no core point within eps.
    Noise = 0,
    /// Not core, but within eps of a core point.
    Border = 1,
    /// With at least min_samples neighbours.
    Core = 2,
}

named!(Kind, "kind", { Noise => "noise", Border => "border", Core => "core" });

/// Labels and kinds, one a row.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Clustering {
    /// Each row's cluster, or [`NOISE`]. Clusters are numbered from 0 in the order of their first
    /// core rows, and a border point takes the lowest number among its core neighbours.
    pub labels: Vec<i64>,
    /// Each row's kind.
    pub kinds: Vec<Kind>,
    /// The number of clusters.
    pub cluster_count: usize,
    /// What the run did.
    pub stats: Stats,
}

impl Clustering {
    /// The core rows, in order.
    pub fn core_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&row| self.kinds[row] == Kind::Core)
    }

    /// The number of rows of one kind.
    pub fn count(&self, kind: Kind) -> usize {
        self.kinds.iter().filter(|&&found| found == kind).count()
    }

    /// The number of rows in each cluster.
    pub fn sizes(&self) -> Vec<usize> {
        self.add_sizes(vec![0; self.cluster_count])
    }

    pub(crate) fn try_sizes(&self) -> Result<Vec<usize>> {
        Ok(self.add_sizes(zeroed(self.cluster_count)?))
    }

    fn add_sizes(&self, mut sizes: Vec<usize>) -> Vec<usize> {
        for label in self.labels.iter().filter_map(|&label| usize::try_from(label).ok()) {
            sizes[label] += 1;
        }
        sizes
    }

    /// The fields are public, so a caller can hand back one that does not fit the points.
    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let fits = self.labels.len() == rows
            && self.kinds.len() == rows
            && self.cluster_count <= rows
            && self.labels.iter().all(|label| (NOISE..self.cluster_count as i64).contains(label));
        if fits { Ok(()) } else { Err(Error::ForeignClustering) }
    }
}
