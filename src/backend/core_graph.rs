//! What a back end tells DBSCAN's driver: which points are core, which are linked, and what they reach.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::geometry::density::Density;
use crate::runtime::forest::Forest;
use crate::runtime::memory::collected;
use crate::runtime::{Result, bits};

/// The core graph, in whichever form a back end has it.
pub(crate) enum AnyCoreGraph<'a> {
    OfPoints(&'a mut dyn CoreGraph),
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    OfFragments(&'a mut dyn ContractedGraph),
}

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

/// For a back end that keeps its points on a device. It contracts core points that it has linked into
/// *fragments* of clusters, each named by its first row, and expands the driver's decision again.
pub(crate) trait ContractedGraph {
    fn rows(&self) -> usize;

    /// Unless it `keeps_single_points`, a fragment of one point appears only in the links.
    fn link_cores(&mut self, density: Density, keeps_single_points: bool) -> Result<Fragments>;

    /// Gives `take` every [`PackedLabel`], in runs that each start at the row given. Returns some more
    /// offers of a cluster to a row that is not core.
    fn label(&mut self, decision: &Decision, take: &mut dyn FnMut(usize, &[u32])) -> Result<Vec<[u32; 2]>>;
}

#[derive(Default)]
pub(crate) struct Fragments {
    /// A bit set of the rows that name a fragment.
    pub first_rows: Vec<u32>,
    /// Enough pairs of neighbouring fragments to connect each cluster.
    pub links: Vec<[u32; 2]>,
}

/// The cluster of each fragment.
#[cfg_attr(not(feature = "gpu"), expect(dead_code))]
pub(crate) struct Decision {
    pub numbering: Numbering,
    /// In ascending order, the fragments that do not hold their cluster's first row, each with its cluster.
    pub merged: Vec<[u32; 2]>,
    pub may_have_borders: bool,
}

/// A cluster's number is how many clusters have an earlier first row.
pub(crate) struct Numbering {
    pub first_rows: Vec<u32>,
    /// For each word of the bit set `first_rows`, the number of bits set in earlier words.
    pub firsts_before: Vec<u32>,
    pub count: usize,
}

impl Numbering {
    pub fn new(first_rows: Vec<u32>) -> Result<Self> {
        let mut count = 0;
        let firsts_before = collected(first_rows.iter().map(|word| {
            count += word.count_ones();
            count - word.count_ones()
        }))?;
        Ok(Self { first_rows, firsts_before, count: count as usize })
    }

    #[inline]
    pub fn cluster(&self, first_row: u32) -> u32 {
        let (word, bit) = (first_row as usize / 32, first_row as usize % 32);
        self.firsts_before[word] + (self.first_rows[word] & bits::lowest(bit)).count_ones()
    }
}

/// A row's cluster and kind in one word, as in `shaders/graph/label.wgsl`. Core points are *final*, and noise
/// may be; border points are not.
#[derive(Clone, Copy)]
pub(crate) struct PackedLabel(pub u32);

impl PackedLabel {
    #[inline(always)]
    pub fn new(cluster: u32, is_final: bool) -> Self {
        Self(cluster.wrapping_add(1) << 1 | u32::from(is_final))
    }

    /// The row's cluster, or [`Clusters::NONE`] for noise.
    #[inline(always)]
    pub fn cluster(self) -> u32 {
        (self.0 >> 1).wrapping_sub(1)
    }

    #[inline(always)]
    pub fn is_final(self) -> bool {
        self.0 & 1 != 0
    }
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
