//! How far eps can move before the answer changes.

use std::ops::RangeInclusive;

use crate::algo::hierarchy::tree::SpanningTree;
use crate::runtime::Result;
use crate::runtime::memory::collected;

/// One row in this many may become or cease to be core while the answer stays the same.
const ROWS_FOR_ONE_CHANGE: usize = 20;

/// The values round `eps` that give as many clusters as it does, and nearly the same core points.
pub(super) fn steady_range(tree: &SpanningTree, eps: f64) -> Result<RangeInclusive<f64>> {
    let allowed = tree.rows() / ROWS_FOR_ONE_CHANGE;
    let (below, above) = tree.edges.split_at(tree.edges.partition_point(|edge| edge.weight <= eps));
    // Distances are not negative, so they are ordered as their bits are, and in reverse as their inverses.
    let cores = |is_above: bool| {
        let side = tree.core_distances.iter().filter(|&&core| (core > eps) == is_above);
        let mut keys = collected(side.map(|core| if is_above { core.to_bits() } else { !core.to_bits() }))?;
        if keys.len() > allowed + 1 {
            keys.select_nth_unstable(allowed);
            keys.truncate(allowed + 1);
        }
        keys.sort_unstable();
        Ok(keys)
    };
    let low = first_change(&cores(false)?, below.iter().rev().map(|edge| !edge.weight.to_bits()), allowed);
    let high = first_change(&cores(true)?, above.iter().map(|edge| edge.weight.to_bits()), allowed);
    let high = high.map(f64::from_bits).filter(|high| high.is_finite()).map_or(f64::INFINITY, f64::next_down);
    Ok(low.map_or(0.0, |bits| f64::from_bits(!bits))..=high)
}

/// The number of clusters is that of the core points less that of the edges, so it stays the same while
/// each core point comes with one edge.
fn first_change(cores: &[u64], mut edges: impl Iterator<Item = u64>, allowed: usize) -> Option<u64> {
    for (passed, &core) in cores.iter().enumerate() {
        let edge = edges.next().unwrap_or(u64::MAX);
        if edge != core || passed == allowed {
            return Some(edge.min(core));
        }
    }
    edges.next()
}
