//! Which branches of the tree are true clusters: those that are largest and outlive chance the most.
//!
//! `python scripts/auto_rule fit` fitted the constants here, for the best mean adjusted Rand index.

use super::levels::LevelTree;
use crate::algo::hierarchy::condensed::NONE;
use crate::runtime::Result;
use crate::runtime::memory::{collected, filled, zeroed};

/// With no structure, the longest life of a cluster of s among n rows is about
/// `CHANCE_SCALE` × log n / s^`CHANCE_DECLINE`.
const CHANCE_SCALE: f64 = 3.29;
const CHANCE_DECLINE: f64 = 0.813;
/// How much less the decline is for a clear split in one dimension, where a single gap makes one by chance.
const LINE_DECLINE: f64 = 0.338;
/// The share of that longest life which is taken off every cluster's.
const DISCOUNT: f64 = 0.545;
/// A branch keeps this power of a child's share of its rows, times the child's life. So a cluster that
/// swallows a small one lives on, and two of like size start anew.
const CARRY: f64 = 12.1;
/// The same in one dimension, where a curve is first many pieces of like size.
const LINE_CARRY: f64 = 2.01;
/// A cluster is worth this power of its stake, times the root of its life beyond chance.
const STAKE_POWER: f64 = 0.58;
/// The same in one dimension, where a whole curve must outweigh its many pieces.
const LINE_STAKE_POWER: f64 = 0.743;
/// The odds that a branch is one cluster are this power of its worth over that of the clusters within it.
const SHARPNESS: f64 = 7.54;
/// A branch with over this many times the rows of all the rest is split only where that is clear. Not fitted.
pub(super) const DOMINANCE: f64 = 6.0;

pub(super) struct TrueClusters {
    /// By branch, the probability that it lies within one true cluster.
    pub whole: Vec<f64>,
    /// What the true clusters are worth together.
    pub worth: f64,
    /// The level at which the last cluster that outlives chance ends.
    pub last_end: f64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// The sum of the levels that each of the branch's rows spends in it.
    mass: f64,
    /// What it is worth as one cluster.
    worth: f64,
    /// The most that clusters within it are worth.
    worth_within: f64,
    /// Whether a cluster within it outlives chance.
    has_clear_split: bool,
}

impl TrueClusters {
    /// There are none if no cluster outlives chance.
    pub fn find(tree: &LevelTree) -> Result<Option<Self>> {
        let branches = &tree.condensed.branches;
        let size = |at: usize| f64::from(branches[at].size);
        let mut root_sizes = collected((0..branches.len()).map(size))?;
        for (parent, children) in tree.families().rev() {
            children.iter().for_each(|&child| root_sizes[child as usize] = root_sizes[parent]);
        }
        let can_split = |at: usize, tally: &Tally| {
            tally.has_clear_split || size(at) <= DOMINANCE * (root_sizes[at] - size(at))
        };
        // This runs from 0 in two dimensions or more, to 1 along a line.
        let thinness = (2.0 - tree.dimension).max(0.0);
        let carry = CARRY.powf(1.0 - thinness) * LINE_CARRY.powf(thinness);
        let stake_power = STAKE_POWER + (LINE_STAKE_POWER - STAKE_POWER) * thinness;
        let clear_decline = CHANCE_DECLINE - LINE_DECLINE * thinness * thinness;
        let chance = CHANCE_SCALE * tree.rows.ln();

        // A root never ends, so its mass is not a number that anything reads.
        let mut tallies = filled(Tally::default(), branches.len())?;
        for step in &tree.condensed.steps {
            let at = step.branch as usize;
            tallies[at].mass += f64::from(step.rows) * (branches[at].end - step.weight);
        }
        let mut last_end = None;
        for (parent, children) in tree.families() {
            let (branch, mut tally) = (&branches[parent], tallies[parent]);
            let (inherited, second_size) = (f64::from(branch.inherited), size(children[1] as usize));
            tally.mass += inherited * (branch.end - branch.start);
            for at in children.iter().map(|&child| child as usize) {
                let child = &mut tallies[at];
                // The stake is the rows that this meeting costs: the child's own, or its rival's if fewer.
                let (life, stake) = (tree.growth(child.mass / size(at)), size(at).min(second_size));
                let beyond_chance = life - DISCOUNT * chance / size(at).powf(CHANCE_DECLINE);
                child.worth = stake.powf(stake_power) * beyond_chance.max(0.0).sqrt();
                let is_clear = life > chance / stake.powf(clear_decline);
                last_end = is_clear.then_some(branch.start).or(last_end);
                tally.mass += child.mass * (size(at) / inherited).powf(carry);
                tally.worth_within +=
                    child.worth.max(if can_split(at, child) { child.worth_within } else { 0.0 });
                tally.has_clear_split |= is_clear || child.has_clear_split;
            }
            tallies[parent] = tally;
        }
        let Some(last_end) = last_end else { return Ok(None) };

        let (mut whole, mut worth) = (zeroed::<f64>(branches.len())?, 0.0);
        for (at, tally) in tallies.iter().enumerate().rev() {
            let is_root = branches[at].parent == NONE;
            let above = if is_root { 0.0 } else { whole[branches[at].parent as usize] };
            let odds =
                if tally.worth > 0.0 { (tally.worth / tally.worth_within).powf(SHARPNESS) } else { 0.0 };
            whole[at] = if can_split(at, tally) { 1.0 - (1.0 - above) / (1.0 + odds) } else { 1.0 };
            worth += if is_root && tally.has_clear_split { tally.worth_within } else { 0.0 };
        }
        Ok(Some(Self { whole, worth, last_end }))
    }
}
