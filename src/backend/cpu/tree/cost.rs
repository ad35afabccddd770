//! Estimating a tree search's cost by running it from a few leaves.

use fearless_simd::Level;

use super::TreeSearch;
use super::nearest::Nearest;
use super::walk::{Visitor, Walker};
use crate::backend::cpu::fallback::ExactFallback;
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::{Question, Search};
use crate::index::{Frame, Indexed, LEAF, Node, sample};
use crate::runtime::Result;
use crate::runtime::simd::Scalar;

/// The share of all pairs that a tree tests when the indexed rows are the queries. The estimate stops early,
/// and is rough, once it is well above `enough`.
pub(in crate::backend) fn tested_share(
    indexed: Indexed,
    level: Level,
    question: Question,
    enough: f64,
) -> Result<f64> {
    let (frame, fallback) =
        (Frame::narrow(indexed.space), ExactFallback::new(Search::own(indexed, question), false));
    let tree = indexed.narrow_tree(level, &frame)?;
    let (search, leaves) = (TreeSearch::new(&fallback, &frame, [&tree; 2], level)?, tree.shape.leaves());
    let mut rehearsal = Rehearsal { spared: 0, is_counting: matches!(question, Question::AllWithin { .. }) };
    let (mut walker, mut share) = (Walker::new(&search), 0.0);
    // Middle leaves first: those at the ends of the order lie on the rim, and prune unusually well.
    let mut picked: Vec<usize> = sample(leaves, (leaves / 64).clamp(4, 48)).collect();
    picked.sort_by_key(|leaf| leaf.abs_diff(leaves / 2));
    for (done, leaf) in (1..).zip(picked) {
        let lanes = tree.shape.lanes(leaf);
        if let Question::Nearest { k } = question {
            Nearest::new(&search, &Neighborhoods::for_rows(0, k, 1)?).search(&mut walker, leaf, lanes)?;
        } else {
            walker.start(leaf, lanes);
            walker.search_all(&mut rehearsal)?;
        }
        share = (walker.pairs.tested - rehearsal.spared) as f64 / (done * LEAF * indexed.space.len()) as f64;
        if done >= 2 && share * done as f64 > 8.0 * enough {
            break;
        }
    }
    Ok(share)
}

/// A plain range search that also counts the tests that DBSCAN would save. DBSCAN skips most tiles in which
/// many lanes have a neighbour, since by then both sides are core and joined.
struct Rehearsal {
    spared: u64,
    is_counting: bool,
}

impl<T: Scalar> Visitor<T> for Rehearsal {
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        lanes & !walker.covering(node, lanes)
    }

    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        if walker.compare_all(lanes, other).count_ones() > 4 && !self.is_counting {
            self.spared += u64::from(lanes.count_ones() - 1) * LEAF as u64;
        }
    }
}
