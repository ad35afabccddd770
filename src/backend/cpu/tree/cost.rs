//! Estimating a tree search's cost by running it from a few leaves.

use super::TreeSearch;
use super::nearest::Nearest;
use super::walk::{Visitor, Walker};
use crate::runtime::Result;
use crate::backend::cpu::Question;
use crate::index::{LEAF, Node, sample};
use crate::runtime::simd::Lane;

impl<T: Lane> TreeSearch<'_, T> {
    /// The share of all pairs that the question tests, judged early if it is well above `enough`.
    pub(in crate::backend::cpu) fn tested_share(&self, question: Question, enough: f64) -> Result<f64> {
        let leaves = self.tree.shape.leaves();
        let mut rehearsal = Rehearsal { spared: 0, is_counting: matches!(question, Question::Count { .. }) };
        let (mut walker, mut share) = (Walker::new(self), 0.0);
        // Middle leaves first: those at the ends of the order lie on the rim, and prune unusually well.
        let mut picked: Vec<usize> = sample(leaves, (leaves / 64).clamp(4, 48)).collect();
        picked.sort_by_key(|leaf| leaf.abs_diff(leaves / 2));
        for (done, leaf) in (1..).zip(picked) {
            if let Question::Nearest { k } = question {
                Nearest::new(self, k).search(&mut walker, leaf)?;
            } else {
                walker.start(leaf, self.tree.shape.lanes(leaf));
                walker.search_all(&mut rehearsal)?;
            }
            share = (walker.pairs.tested - rehearsal.spared) as f64 / (done * LEAF * self.order.len()) as f64;
            if done >= 2 && share * done as f64 > 8.0 * enough {
                break;
            }
        }
        Ok(share)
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
