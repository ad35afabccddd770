//! Neighbouring pairs that were found before it was known which of their ends are core.
//!
//! A search that counts and links in one pass keeps them, to save searching for them again.

use super::core_graph::Clusters;
use crate::runtime::forest::Forest;
use crate::runtime::{bits, parallel};

/// Pairs of positions, in one list for each task that found them.
#[derive(Default)]
pub(crate) struct WaitingPairs(pub Vec<Vec<[u32; 2]>>);

impl WaitingPairs {
    /// Unites the pairs of core points, and keeps only the pairs with one core end.
    pub fn link(&mut self, cores: &[u32], forest: &Forest) {
        parallel::for_each(&mut self.0, |pairs| {
            pairs.retain(|&[a, b]| {
                let [is_a_core, is_b_core] = [a, b].map(|end| bits::contains(cores, end as usize));
                if is_a_core && is_b_core {
                    forest.unite(a, b);
                }
                is_a_core != is_b_core
            });
        });
    }

    /// After [`Self::link`], offers each pair's border point the cluster of its core point.
    pub fn reach_borders(self, cores: &[u32], clusters: &Clusters) {
        parallel::for_each(self.0, |pairs| {
            for [a, b] in pairs.into_iter().map(|pair| pair.map(|end| end as usize)) {
                let (core, border) = if bits::contains(cores, a) { (a, b) } else { (b, a) };
                clusters.offer(border, clusters.get(core));
            }
        });
    }
}
