//! Estimating a tree search's cost by running it from a few leaves.

use super::TreeSearch;
use super::nearest::Nearest;
use super::walk::{Visitor, Walker};
use crate::Result;
use crate::cpu::Question;
use crate::index::{LEAF, Node, sample};
use crate::simd::Lane;

impl<T: Lane> TreeSearch<'_, T> {
    /// About how many pair tests the question takes, with box tests counted as their equivalent.
    pub(in crate::cpu) fn estimate_pairs(&self, question: Question) -> Result<f64> {
        let leaves = self.tree.shape.leaves();
        let picked = sample(leaves, (leaves / 64).clamp(4, 48));
        let share = picked.len() as f64 / leaves as f64;
        let (mut walker, mut total) = (Walker::new(self), 0);
        for leaf in picked {
            let before = walker.pairs.tested;
            let mut rehearsal =
                Rehearsal { spared: 0, is_counting: matches!(question, Question::Count { .. }) };
            if let Question::Nearest(found) = question {
                Nearest::new(self, found).search(&mut walker, leaf)?;
            } else {
                walker.start(leaf, self.tree.shape.lanes(leaf));
                walker.search_all(&mut rehearsal)?;
            }
            total += walker.pairs.tested - before - rehearsal.spared;
        }
        Ok(2.0 * total as f64 / share)
    }
}

/// A plain range search. Clustering skips most tiles in which many lanes have a neighbour, since by
/// then both sides are core and joined.
struct Rehearsal {
    spared: u64,
    is_counting: bool,
}

impl<T: Lane> Visitor<T> for Rehearsal {
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        lanes & !walker.covering(node, lanes)
    }

    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        if walker.compare_all(lanes, other).count_ones() > 4 && !self.is_counting {
            self.spared += u64::from(lanes.count_ones() - 1) * LEAF as u64;
        }
    }
}
