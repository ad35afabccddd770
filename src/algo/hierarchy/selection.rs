//! Picking clusters of different densities from the condensed tree, as scikit-learn defines it.

use super::condensed::{Branch, Condensed, NONE, Step};
use super::params::{ClusterRules, Selection};
use super::tree::SpanningTree;
use crate::geometry::powers::{exponent, power_of_two};
use crate::runtime::Result;
use crate::runtime::memory::{collected, filled, reserved, zeroed};

/// The picked branches of a condensed tree.
pub(super) struct Picked<'a> {
    tree: &'a Condensed,
    rules: ClusterRules,
    alpha: f64,
    /// A power of two that multiplies every weight, so that the reciprocals of tiny ones stay finite.
    unit: f64,
    /// For each branch, the picked branch that it is or lies within, or [`NONE`].
    owners: Vec<u32>,
}

impl<'a> Picked<'a> {
    /// The core distances of `whole`, from which `tree` was condensed, were multiplied by `alpha`.
    pub fn new(whole: &SpanningTree, tree: &'a Condensed, rules: ClusterRules, alpha: f64) -> Result<Self> {
        let lightest = whole.positive_edges().first().map_or(1.0, |edge| edge.weight / alpha);
        let unit = power_of_two((-900 - exponent(lightest)).max(0));
        let mut picked = Self { tree, rules, alpha, unit, owners: Vec::new() };
        let wanted = match rules.selection {
            Selection::ExcessOfMass => picked.more_stable_than_children()?,
            Selection::Leaf => collected(
                tree.branches.iter().map(|branch| branch.inherited == 0 && picked.may_pick(branch)),
            )?,
        };
        picked.owners = picked.topmost(&picked.join_near_clusters(wanted)?)?;
        Ok(picked)
    }

    /// The picked branch that holds a position, and how firmly.
    #[inline]
    pub fn membership(&self, position: usize) -> Option<(u32, f64)> {
        let step = self.tree.steps.get(self.tree.step_of[position] as usize)?;
        let owner = self.owners[step.branch as usize];
        let branch = self.tree.branches.get(owner as usize)?;
        let (level, densest) = (self.level(step.weight), self.level(branch.start));
        let probability = if level >= densest { 1.0 } else { level / densest };
        (branch.parent != NONE || self.is_in_root(branch, step)).then_some((owner, probability))
    }

    /// The density level, λ, at a weight.
    fn level(&self, weight: f64) -> f64 {
        (weight * self.unit / self.alpha).recip()
    }

    /// The root never ends, so as a cluster it takes only the rows that it has at its start, or at the
    /// selection eps.
    fn is_in_root(&self, root: &Branch, step: &Step) -> bool {
        let eps = self.rules.selection_eps;
        self.level(step.weight) >= if eps > 0.0 { (eps * self.unit).recip() } else { self.level(root.start) }
    }

    /// A root that starts at infinity is rows that nothing connects, and so is never a cluster.
    fn may_pick(&self, branch: &Branch) -> bool {
        branch.parent != NONE || (self.rules.allow_single_cluster && branch.start.is_finite())
    }

    /// For each branch, the highest wanted branch that it is or lies within, or [`NONE`].
    fn topmost(&self, wanted: &[bool]) -> Result<Vec<u32>> {
        let mut owners = filled(NONE, wanted.len())?;
        for (at, branch) in self.tree.branches.iter().enumerate().rev() {
            let above = owners.get(branch.parent as usize).copied().unwrap_or(NONE);
            owners[at] = if above == NONE && wanted[at] { at as u32 } else { above };
        }
        Ok(owners)
    }

    /// A picked branch that ends nearer to another than the selection eps gives way to its first ancestor
    /// that does not.
    fn join_near_clusters(&self, mut wanted: Vec<bool>) -> Result<Vec<bool>> {
        let (branches, owners, eps) = (&self.tree.branches, self.topmost(&wanted)?, self.rules.selection_eps);
        let mut is_raised: Vec<bool> = zeroed(branches.len())?;
        for (at, branch) in branches.iter().enumerate() {
            // scikit-learn converts the weight to a level and back, so this rounds as it does.
            let end = self.level(branch.end).recip() / self.unit;
            let is_too_near = if is_raised[at] { end <= eps } else { owners[at] == at as u32 && end < eps };
            if is_too_near && branches.get(branch.parent as usize).is_some_and(|parent| self.may_pick(parent))
            {
                (is_raised[branch.parent as usize], wanted[branch.parent as usize]) = (true, true);
            }
        }
        Ok(wanted)
    }

    fn more_stable_than_children(&self) -> Result<Vec<bool>> {
        let Condensed { branches, steps, .. } = self.tree;
        let gain = |rows: u32, weight, end| {
            if rows == 0 { 0.0 } else { f64::from(rows) * (self.level(weight) - self.level(end)) }
        };
        let mut stability =
            collected(branches.iter().map(|branch| gain(branch.inherited, branch.start, branch.end)))?;
        for step in steps {
            stability[step.branch as usize] +=
                gain(step.rows, step.weight, branches[step.branch as usize].end);
        }
        // The children of each branch, one branch after another. Children come before their parents, so by a
        // branch's turn each of them holds the best stability that it can give.
        let mut children = collected(0..branches.len() as u32)?;
        children.sort_unstable_by_key(|&child| branches[child as usize].parent);
        let (mut rest, mut wanted) = (&mut children[..], reserved(branches.len())?);
        for (at, branch) in branches.iter().enumerate() {
            let count =
                rest.iter().take_while(|&&child| branches[child as usize].parent as usize == at).count();
            let own = rest.split_off_mut(..count).unwrap_or_default();
            // Sorted, so that row order cannot change the rounding of their sum.
            own.sort_unstable_by(|&a, &b| stability[a as usize].total_cmp(&stability[b as usize]));
            let below: f64 = own.iter().map(|&child| stability[child as usize]).sum();
            let is_wanted = below <= stability[at] && self.size(branch) <= self.rules.max_cluster_size;
            wanted.push(is_wanted && self.may_pick(branch));
            if !is_wanted {
                stability[at] = below;
            }
        }
        Ok(wanted)
    }

    /// The rows that a branch would have as a cluster.
    fn size(&self, branch: &Branch) -> usize {
        if branch.parent != NONE {
            return branch.size as usize;
        }
        self.tree
            .steps
            .iter()
            .filter(|step| self.is_in_root(branch, step))
            .map(|step| step.rows as usize)
            .sum()
    }
}
