//! The hierarchy as a tree of *branches*: components of at least some size, each followed as eps grows
//! until it meets another.
//!
//! **Ties.** All edges of one weight join at once, so the tree depends on no order of rows or edges.

use super::tree::SpanningTree;
use crate::runtime::memory::{collected, filled, make_room, prefetch};
use crate::runtime::{Cancel, Result};

pub(crate) const NONE: u32 = u32::MAX;

pub(crate) struct Branch {
    /// Always later in the list. [`NONE`] for the root.
    pub parent: u32,
    /// The eps at which it reaches the least size, or at which its children meet.
    pub start: f64,
    /// The eps at which it meets another branch; infinite for the root.
    pub end: f64,
    /// The rows that its children bring; 0 for a leaf.
    pub inherited: u32,
    /// Its rows just before the end.
    pub size: u32,
}

/// The weight at which some rows that were in no branch join one.
pub(crate) struct Step {
    pub weight: f64,
    pub branch: u32,
    pub rows: u32,
}

pub(crate) struct Condensed {
    /// In the order of their starts. The last is the root.
    pub branches: Vec<Branch>,
    /// In the order of their weights.
    pub steps: Vec<Step>,
    /// By position, the step in which it joined a branch, if there is any branch.
    pub step_of: Vec<u32>,
}

/// A point. While it is the root of its component, its fields describe that component.
#[derive(Clone, Copy)]
struct Member {
    parent: u32,
    size: u32,
    branch: u32,
    /// Until a component is a branch, its points are linked in a ring. This is the next of them.
    next: u32,
}

fn find(members: &mut [Member], mut at: u32) -> u32 {
    loop {
        let parent = members[at as usize].parent;
        let grandparent = members[parent as usize].parent;
        if parent == grandparent {
            return parent;
        }
        members[at as usize].parent = grandparent;
        at = grandparent;
    }
}

impl SpanningTree {
    /// `least_size` is at least 2.
    pub(crate) fn condense(&self, least_size: usize, cancel: &Cancel) -> Result<Condensed> {
        let single = |at| Member { parent: at, size: 1, branch: NONE, next: at };
        let mut members: Vec<Member> = collected((0..self.rows() as u32).map(single))?;
        let mut tree =
            Condensed { branches: Vec::new(), steps: Vec::new(), step_of: filled(NONE, self.rows())? };
        // The components that a tie joins, each under the root that it ends up with.
        let mut parts: Vec<(u32, u32)> = Vec::new();
        let mut seen = 0;
        for tie in self.edges.chunk_by(|a, b| a.weight == b.weight) {
            // Edges in weight order touch points at random, so those are prefetched.
            for edge in self.edges.iter().skip(seen + 16).take(tie.len()) {
                edge.ends.into_iter().for_each(|end| prefetch(&members[end as usize]));
            }
            seen += tie.len();
            cancel.check()?;
            parts.clear();
            make_room(&mut parts, tie.len())?;
            for edge in tie {
                let [a, b] = edge.ends.map(|end| find(&mut members, end));
                let (kept, gone) =
                    if members[a as usize].size >= members[b as usize].size { (a, b) } else { (b, a) };
                members[gone as usize].parent = kept;
                parts.push((kept, gone));
            }
            if tie.len() > 1 {
                parts.iter_mut().for_each(|(root, _)| *root = find(&mut members, *root));
                parts.sort_unstable();
            }
            for joined in parts.chunk_by(|a, b| a.0 == b.0) {
                make_room(&mut tree.branches, 1)?;
                make_room(&mut tree.steps, 1)?;
                let roots = joined.iter().map(|part| part.1).chain([joined[0].0]);
                tree.join(&mut members, joined[0].0, roots, tie[0].weight, least_size);
            }
        }
        Ok(tree)
    }
}

impl Condensed {
    /// Makes the components of `parts`, among which is `root`, into one.
    fn join(
        &mut self,
        members: &mut [Member],
        root: u32,
        parts: impl Iterator<Item = u32> + Clone,
        weight: f64,
        least_size: usize,
    ) {
        let (mut size, mut inherited, mut children, mut branch) = (0, 0, 0, NONE);
        for part in parts.clone().map(|part| members[part as usize]) {
            size += part.size;
            if part.branch != NONE {
                (inherited, children, branch) = (inherited + part.size, children + 1, part.branch);
            }
        }
        if (size as usize) < least_size {
            for part in parts.filter(|&part| part != root) {
                // Swapping one link of each splices two rings into one.
                let next = members[part as usize].next;
                members[part as usize].next = std::mem::replace(&mut members[root as usize].next, next);
            }
            members[root as usize].size = size;
            return;
        }
        if children != 1 {
            branch = self.branches.len() as u32;
            self.branches.push(Branch { parent: NONE, start: weight, end: f64::INFINITY, inherited, size });
        }
        for part in parts {
            let child = members[part as usize].branch;
            if child == NONE {
                let ring = std::iter::successors(Some(part), |&at| Some(members[at as usize].next));
                for at in ring.take(members[part as usize].size as usize) {
                    self.step_of[at as usize] = self.steps.len() as u32;
                }
            } else if child != branch {
                (self.branches[child as usize].parent, self.branches[child as usize].end) = (branch, weight);
            }
        }
        if size > inherited {
            self.steps.push(Step { weight, branch, rows: size - inherited });
        }
        self.branches[branch as usize].size = size;
        (members[root as usize].size, members[root as usize].branch) = (size, branch);
    }
}
