//! The trees that automatic parameters are read from, and where they come from.

use crate::algo::hierarchy::tree::{Edge, NeighborLists, SpanningTree, sort_edges};
use crate::runtime::Result;
use crate::runtime::memory::make_room;

/// A spanning tree with its points' nearest neighbours, or several such trees side by side.
///
/// A point with too few others to be core has an infinite core distance and no edge, and its list is
/// filled up with itself at infinity.
#[derive(Default)]
pub(crate) struct EpsTree {
    pub spanning: SpanningTree,
    pub neighbors: NeighborLists,
    /// The length of each list.
    pub listed: usize,
}

/// Points, groups or supplied distances.
pub(crate) trait TreeSource {
    /// The tree of these rows, in rising order, or of all. Its `order` has the rows' own numbers.
    fn tree(&mut self, rows: Option<&[u32]>, min_samples: usize) -> Result<EpsTree>;

    /// The diagonal of the grid that these rows, or all, were rounded to.
    fn grid_diagonal(&self, rows: Option<&[u32]>) -> Result<Option<f64>>;

    /// The distance between the scan lines that these rows, or all, lie on.
    fn line_spacing(&self, rows: Option<&[u32]>) -> Result<Option<f64>>;
}

impl EpsTree {
    pub fn empty(min_samples: usize, most_listed: usize) -> Self {
        let spanning = SpanningTree { min_samples, ..SpanningTree::default() };
        Self { spanning, neighbors: NeighborLists::default(), listed: most_listed.min(min_samples - 1) }
    }

    pub fn new(spanning: SpanningTree, neighbors: NeighborLists) -> Self {
        Self { listed: neighbors.distances.len() / spanning.rows().max(1), spanning, neighbors }
    }

    /// The same tree for a min_samples that it may have too few rows to have been built for.
    pub fn padded(self, min_samples: usize, most_listed: usize) -> Result<Self> {
        if self.spanning.min_samples == min_samples {
            return Ok(self);
        }
        let mut padded = Self::empty(min_samples, most_listed);
        padded.append(&self).map(|()| padded)
    }

    /// For a tree of some rows: gives them the numbers that they have among all.
    pub fn renumbered(mut self, number: impl Fn(usize) -> u32) -> Self {
        self.spanning.order.iter_mut().for_each(|row| *row = number(*row as usize));
        self
    }

    /// Adds a tree whose points never meet these. The edges are left unsorted.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        let Self { spanning, neighbors, listed } = self;
        let (shift, rows) = (spanning.rows() as u32, other.rows());
        make_room(&mut spanning.order, rows).map(|()| spanning.order.extend(&other.spanning.order))?;
        make_room(&mut spanning.core_distances, rows)?;
        if other.spanning.min_samples == spanning.min_samples {
            let shifted = |edge: &Edge| Edge { ends: edge.ends.map(|end| end + shift), ..*edge };
            make_room(&mut spanning.edges, rows)?;
            spanning.edges.extend(other.spanning.edges.iter().map(shifted));
            spanning.core_distances.extend(&other.spanning.core_distances);
        } else {
            spanning.core_distances.resize(spanning.rows(), f64::INFINITY);
        }
        make_room(&mut neighbors.positions, rows * *listed)?;
        make_room(&mut neighbors.distances, rows * *listed)?;
        for position in 0..rows {
            let (near, distances) = other.list(position);
            let padding = std::iter::repeat((position as u32, f64::INFINITY));
            for (at, distance) in
                near.iter().copied().zip(distances.iter().copied()).chain(padding).take(*listed)
            {
                neighbors.positions.push(at + shift);
                neighbors.distances.push(distance);
            }
        }
        Ok(())
    }

    pub fn side_by_side(mut self, trees: impl IntoIterator<Item = Self>) -> Result<Self> {
        trees.into_iter().try_for_each(|tree| self.append(&tree))?;
        sort_edges(&mut self.spanning.edges);
        Ok(self)
    }

    pub fn rows(&self) -> usize {
        self.spanning.rows()
    }

    /// The positions of a point's nearest, and the distances to them.
    #[inline]
    pub fn list(&self, position: usize) -> (&[u32], &[f64]) {
        let slots = position * self.listed..(position + 1) * self.listed;
        (&self.neighbors.positions[slots.clone()], &self.neighbors.distances[slots])
    }
}
