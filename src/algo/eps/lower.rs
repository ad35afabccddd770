//! The tree for a lower min_samples, made from a higher one's with no new search.
//!
//! An edge that is in neither end's list weighs its plain length at both values. The higher tree has a path
//! between its ends that is no heavier, and lowering min_samples only makes that path lighter. So the lists
//! and the higher tree's edges hold a whole spanning tree, which Borůvka's algorithm picks out.

use std::borrow::Cow;

use super::tree::EpsTree;
use crate::algo::hierarchy::tree::{Edge, SpanningTree, sort_edges};
use crate::algo::neighbors::KDistances;
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, copied, filled, reserved, zeroed};
use crate::runtime::{Cancel, Result, Stats};

/// Both its ends are the same point.
const NO_EDGE: Edge = Edge { weight: f64::INFINITY, ends: [0, 0] };

impl EpsTree {
    /// `min_samples` is at least 2. If it is below the tree's own, the lists are whole and at most 32 long.
    pub(super) fn lowered(&self, min_samples: usize, cancel: &Cancel) -> Result<Cow<'_, SpanningTree>> {
        if min_samples == self.spanning.min_samples {
            return Ok(Cow::Borrowed(&self.spanning));
        }
        let (rows, k) = (self.rows(), min_samples - 1);
        let cores: Vec<f64> = collected((0..rows).map(|at| self.list(at).1[k - 1]))?;
        let (forest, mut edges) = (Forest::new(rows)?, reserved(rows)?);
        let mut take = |edge: Edge| {
            let is_new = forest.join(edge.ends[0], edge.ends[1]).1;
            edges.extend(is_new.then_some(edge));
            is_new
        };
        // No edge of a point is lighter than its core distance, so most points need no round.
        for (at, &core) in (0..).zip(&cores).filter(|(_, core)| core.is_finite()) {
            if let Some(&other) =
                self.list(at as usize).0[..k].iter().find(|&&other| cores[other as usize] <= core)
            {
                take(Edge { weight: core, ends: [at, other] });
            }
        }
        let (mut unlisted, mut roots) = (copied(&self.spanning.edges)?, zeroed::<u32>(rows)?);
        let mut lightest = filled(NO_EDGE, rows)?;
        // The points whose lists may still reach another component.
        let mut open: Vec<u32> = collected(0..rows as u32)?;
        let mut components = collected((0..rows as u32).filter(|&at| forest.parent(at) == at))?;
        loop {
            cancel.check()?;
            // A parent is lower than its child, so its root is already known.
            for at in 0..rows {
                let parent = forest.parent(at as u32);
                roots[at] = if parent as usize == at { parent } else { roots[parent as usize] };
            }
            let mut offer = |edge: Edge| {
                for end in edge.ends {
                    let best = &mut lightest[roots[end as usize] as usize];
                    if edge.weight < best.weight || *best == NO_EDGE {
                        *best = edge;
                    }
                }
            };
            open.retain(|&at| {
                let ((near, distances), own) = (self.list(at as usize), at as usize);
                let is_apart =
                    |(slot, &other): (u32, &u32)| u32::from(roots[other as usize] != roots[own]) << slot;
                // A mask spares the branch that could not be predicted for each entry.
                let crossing = (0..).zip(near).map(is_apart).fold(0, |bits, bit| bits | bit);
                let mut bits = crossing;
                while bits != 0 {
                    let slot = bits.trailing_zeros() as usize;
                    let weight = distances[slot].max(cores[own]).max(cores[near[slot] as usize]);
                    offer(Edge { weight, ends: [at, near[slot]] });
                    bits &= bits - 1;
                }
                crossing != 0
            });
            unlisted.retain(|edge| roots[edge.ends[0] as usize] != roots[edge.ends[1] as usize]);
            unlisted.iter().copied().for_each(&mut offer);
            let found =
                components.iter().map(|&root| std::mem::replace(&mut lightest[root as usize], NO_EDGE));
            if found.filter(|&edge| take(edge)).count() == 0 {
                break;
            }
            components.retain(|&root| forest.parent(root) == root);
        }
        // Only supplied distances have edges at infinity. Any others are within groups that are too small.
        if self.spanning.edges.last().is_none_or(|edge| edge.weight.is_finite()) {
            edges.retain(|edge| edge.weight.is_finite());
        }
        sort_edges(&mut edges);
        Ok(Cow::Owned(SpanningTree {
            min_samples,
            order: copied(&self.spanning.order)?,
            core_distances: cores,
            edges,
        }))
    }

    /// k-dist and k-dist′ from the lists of a tree of all rows, unless rows that tie at k-dist may be unlisted.
    pub(super) fn k_distances(&self, k: usize) -> Result<Option<KDistances>> {
        let mut least = filled(f64::INFINITY, self.rows())?;
        for at in 0..self.rows() {
            let (near, distances) = self.list(at);
            let reach = distances[k - 1];
            // Unlisted copies have a k-dist of 0 themselves.
            if reach > 0.0 && distances.last() == Some(&reach) {
                return Ok(None);
            }
            let within = near.iter().zip(distances).take_while(|pair| *pair.1 <= reach);
            for other in within.map(|pair| *pair.0 as usize).chain([at]) {
                least[other] = least[other].min(reach);
            }
        }
        let k_dist = self.spanning.in_row_order(|at| self.list(at).1[k - 1])?;
        let k_dist_prime = self.spanning.in_row_order(|at| least[at])?;
        Ok(Some(KDistances { k, k_dist, k_dist_prime, stats: Stats::default() }))
    }
}
