//! What a back end tells DBSCAN's driver: which points are core, which are linked, and what they reach.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::geometry::density::Density;
use crate::runtime::Result;
use crate::runtime::forest::Forest;

/// The points at one eps. They are named by *position* in an order of the back end's own, and a set
/// of them has a bit for each, 32 positions to a word.
pub(crate) trait CoreGraph {
    /// The row at each position.
    fn order(&self) -> &[u32];

    /// Returns the core points, having united in `forest` enough neighbouring pairs of them to
    /// connect each cluster.
    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>>;

    /// Offers each point that is not core the clusters of its core neighbours, or at least the
    /// lowest.
    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()>;
}

/// The cluster at each position, stored inverted so that zeroed memory is all noise.
pub(crate) struct Clusters(pub Vec<AtomicU32>);

impl Clusters {
    /// Above every cluster number.
    pub const NONE: u32 = u32::MAX;

    #[inline(always)]
    pub fn get(&self, position: usize) -> u32 {
        !self.0[position].load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, position: usize, cluster: u32) {
        self.0[position].store(!cluster, Relaxed);
    }

    /// The border rule: the lowest cluster offered wins.
    #[inline(always)]
    pub fn offer(&self, position: usize, cluster: u32) {
        if cluster < self.get(position) {
            self.0[position].fetch_max(!cluster, Relaxed);
        }
    }
}
