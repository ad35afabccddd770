//! Counting neighbours.

use super::TreeSearch;
use super::link::Split;
use super::neighbor_leaves::{AllNeighborLeaves, NeighborLeaves};
use super::walk::{Visitor, Walker};
use crate::geometry::density::Density;
use crate::index::{LEAF, Node};
use crate::runtime::bits::ones;
use crate::runtime::simd::Scalar;
use crate::runtime::{Phase, Result};

/// Up to this many, stopping early is cheaper than testing whether a whole node is within eps.
const FEW_NEEDED: u32 = 2 * LEAF as u32;

impl<T: Scalar> TreeSearch<'_, T> {
    /// Finds each leaf's core points and splits them into pieces. Also returns where the other
    /// points have their neighbours, unless there are weights.
    pub(super) fn find_cores(
        &self,
        density: Density,
        splits: &mut [Split],
    ) -> Result<Option<AllNeighborLeaves>> {
        let shape = &self.tree.shape;
        let weights = density.weights.map(|_| self.arrange_weights(density)).transpose()?;
        self.run().begin(Phase::Count, shape.leaves())?;
        let count = || Count { needed: density.count(), neighbor_leaves: NeighborLeaves::default() };
        let counters = self.each_leaf_with(splits, count, |walker, count, leaf, split| {
            let lanes = shape.lanes(leaf);
            walker.start(leaf, lanes);
            // Where points are dense, many have all of their own leaf within eps.
            let whole = walker.covering(shape.node(0, leaf), lanes);
            walker.tile.inside = [lanes; LEAF];
            walker.tile.counts = std::array::from_fn(|lane| (whole >> lane & 1) * lanes.count_ones());
            count.leaf(walker, leaf, lanes & !whole);
            count.neighbor_leaves.note(leaf, whole & walker.alive);
            let own_neighbors = walker.tile.inside;
            if let Some(weights) = &weights {
                split.set(leaf, weights.cores(walker, density)?, &own_neighbors);
                count.neighbor_leaves = NeighborLeaves::default();
                return Ok(());
            }
            walker.search_others(count)?;
            split.set(leaf, lanes & !walker.alive, &own_neighbors);
            let lonely = if walker.alive == 0 { 0 } else { self.kernel.short_of(&walker.tile.counts, 2) };
            count.neighbor_leaves.close(walker.alive & !lonely, count.needed <= FEW_NEEDED)
        })?;
        Ok(weights
            .is_none()
            .then(|| AllNeighborLeaves(counters.into_iter().map(|count| count.neighbor_leaves).collect())))
    }

    /// Every query's whole count.
    pub(super) fn count_all(&self) -> Result<Vec<u32>> {
        self.answer_queries(Phase::Count, |walker| {
            walker.search_all(&mut Count { needed: u32::MAX, neighbor_leaves: NeighborLeaves::default() })?;
            Ok(walker.tile.counts)
        })
    }
}

/// Counts into the walker's tile. A lane stops at `needed`.
struct Count {
    needed: u32,
    neighbor_leaves: NeighborLeaves,
}

impl<T: Scalar> Visitor<T> for Count {
    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        let whole = if self.needed > FEW_NEEDED { walker.covering(node, lanes) } else { 0 };
        if whole != 0 {
            let size = walker.search.tree.shape.positions(node).len() as u32;
            ones(whole).for_each(|lane| walker.tile.counts[lane] += size);
            walker.alive &= walker.search.kernel.short_of(&walker.tile.counts, self.needed);
        }
        lanes & !whole
    }

    #[inline]
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let near = walker.compare_all(lanes, other);
        walker.alive &= walker.search.kernel.short_of(&walker.tile.counts, self.needed);
        if self.needed <= FEW_NEEDED {
            self.neighbor_leaves.note(other, near & walker.alive);
        }
    }
}
