//! Finding repeated rows in a tree. They say nothing about the scale of the clusters.

use super::tree::EpsTree;
use crate::runtime::Result;
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, filled};

/// The sets of equal rows. A *heap* is such a set that has enough rows to be a cluster at any eps.
pub(super) struct Repeats {
    /// The lowest row of each set, in rising order.
    pub distinct: Vec<u32>,
    /// The sets' sizes, in rising order.
    sizes: Vec<u32>,
    rows: usize,
}

impl Repeats {
    /// There are none if all rows differ.
    pub fn find(tree: &EpsTree) -> Result<Option<Self>> {
        let rows = tree.rows();
        if (0..rows).all(|at| tree.list(at).1[0] > 0.0) {
            return Ok(None);
        }
        // A small set is whole in its rows' lists, and a large one is joined by edges of weight 0.
        let forest = Forest::new(rows)?;
        for at in 0..rows {
            let (near, distances) = tree.list(at);
            for (&other, _) in near.iter().zip(distances).take_while(|pair| *pair.1 == 0.0) {
                forest.unite(at as u32, other);
            }
        }
        for edge in tree.spanning.edges.iter().take_while(|edge| edge.weight == 0.0) {
            forest.unite(edge.ends[0], edge.ends[1]);
        }
        let mut sets = filled((u32::MAX, 0), rows)?;
        for (at, &row) in (0..).zip(&tree.spanning.order) {
            let set = &mut sets[forest.find(at) as usize];
            *set = (set.0.min(row), set.1 + 1);
        }
        sets.retain(|set| set.1 > 0);
        let (mut distinct, mut sizes) =
            (collected(sets.iter().map(|set| set.0))?, collected(sets.iter().map(|set| set.1))?);
        distinct.sort_unstable();
        sizes.sort_unstable();
        Ok(Some(Self { distinct, sizes, rows }))
    }

    /// Whether over a twentieth of the rows repeat another. Fewer are not worth a second tree.
    pub fn are_common(&self) -> bool {
        (self.rows - self.distinct.len()) * 20 > self.rows
    }

    /// How many times the median distinct row stands.
    pub fn typical_copies(&self) -> usize {
        self.sizes[(self.sizes.len() - 1) / 2] as usize
    }

    /// Whether every row stands the same number of times.
    pub fn are_even(&self) -> bool {
        self.sizes.first() == self.sizes.last()
    }

    /// Whether the heaps are the clusters, given that the distinct rows show none.
    pub fn are_clusters(&self, min_samples: usize, is_on_grid: bool) -> bool {
        let heaps = &self.sizes[self.sizes.partition_point(|&size| (size as usize) < min_samples)..];
        let hold_most_rows = 2 * heaps.iter().map(|&size| size as usize).sum::<usize>() >= self.rows;
        // Rounding makes heaps by accident, and so does repeating every row.
        let stand_out = !is_on_grid && (1..=self.sizes.len() / 4).contains(&heaps.len());
        let are_too_few_to_split = self.sizes.len() < 2 * min_samples && !is_on_grid;
        hold_most_rows && (stand_out || are_too_few_to_split) || stand_out && min_samples == 2
    }
}
