//! Where a search for the nearest rows starts, for queries that are not in the tree.
//!
//! The search has unlimited reach until it has found some rows, so it must look near each query first. The
//! choice bears only on speed.

use super::walk::Walker;
use crate::index::{FAN, LEAF, Node};
use crate::runtime::bits::{self, ones};
use crate::runtime::simd::Scalar;

impl<T: Scalar> Walker<'_, T> {
    /// An indexed leaf near one of the probe's `lanes`, and those of them for which it is a good start.
    pub(super) fn choose_home(&self, lanes: u32) -> (usize, u32) {
        if self.search.is_own() {
            return (self.probe.leaf, lanes);
        }
        let (tree, norm) = (self.search.tree, self.search.frame.norm());
        let middle = ones(lanes).nth(lanes.count_ones() as usize / 2).unwrap_or_default();
        let home = self.near_leaf(middle, tree.shape.node(tree.shape.heights() - 1, 0)).1;
        if tree.shape.heights() == 1 {
            return (home, lanes);
        }
        // Queries go together if they are no further apart than the leaf's parent is wide.
        let parent = tree.box_of(tree.shape.node(1, home / FAN));
        let width = norm.reduce(parent.map(|[low, high]| high.into() - low.into()));
        let mut apart = [0.0; LEAF];
        for axis in self.probe.points {
            for (apart, &value) in apart.iter_mut().zip(axis) {
                *apart = norm.add(*apart, value.into() - axis[middle].into());
            }
        }
        (home, bits::filter(lanes, |lane| apart[lane] <= width) | 1 << middle)
    }

    /// Goes down from the siblings of `first` by the nearest box. Returns the gap to a leaf, and that leaf.
    fn near_leaf(&self, lane: usize, first: Node) -> (T, usize) {
        let shape = &self.search.tree.shape;
        let gaps = self.search.kernel.gaps(&self.probe, lane, first.id);
        // The first sibling is always present, and an absent one is infinitely far.
        let nearest =
            (1..FAN).fold(0, |nearest, slot| if gaps[slot] < gaps[nearest] { slot } else { nearest });
        if first.height == 0 {
            return (gaps[nearest], first.rank + nearest);
        }
        let below =
            |slot: usize| self.near_leaf(lane, shape.node(first.height - 1, (first.rank + slot) * FAN));
        let mut best = below(nearest);
        // Boxes along a curve overlap, so the query can be inside several.
        for slot in (nearest + 1..FAN).filter(|&slot| gaps[slot] == T::zeroed()) {
            if best.0 == T::zeroed() {
                break;
            }
            let other = below(slot);
            best = if other.0 < best.0 { other } else { best };
        }
        best
    }
}
