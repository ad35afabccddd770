//! How well the clustering at each level agrees with the true clusters: its expected adjusted Rand index.
//!
//! `python scripts/auto_rule fit` fitted the constants here, for the best mean adjusted Rand index.

use super::levels::LevelTree;
use super::worth::TrueClusters;
use crate::algo::hierarchy::condensed::Step;
use crate::algo::tune::adjusted_rand_index;
use crate::runtime::Result;
use crate::runtime::memory::{collected, filled};

/// A row is as likely noise as not if it joins its cluster when the log of a neighbourhood's volume is this
/// much above the mean for the rows before it.
const NOISE_GROWTH: f64 = 2.49;
/// What is added to that where a row of noise would be a cluster of its own copies. Not fitted: it is what
/// keeps the tails of a Gaussian.
const GROWTH_WITH_NO_NOISE: f64 = 2.0;
/// How fast the log of those odds rises with that growth.
const NOISE_SLOPE: f64 = 1.63;
/// An index within this of the best is as good. Not fitted: the mean index hardly depends on it, and this
/// much moves eps off the edge of a gap.
const TOLERANCE: f64 = 0.005;
/// How far through the levels that are as good the choice lies.
const PLACE_IN_RANGE: f64 = 0.68;

/// A branch's rows so far.
#[derive(Clone, Copy, Default)]
struct Contents {
    rows: f64,
    /// The sum of the levels at which they stopped being noise.
    levels: f64,
    /// How many of them are expected to be in true clusters.
    members: f64,
}

/// What happens at one level.
#[derive(Clone, Copy, Default)]
struct Change {
    /// The rows that stop being noise.
    rows: f64,
    /// How many of those are expected to be true noise.
    strays: f64,
    /// The pairs of rows that come together.
    pairs: f64,
    /// How many of those are expected to be of one true cluster.
    true_pairs: f64,
}

/// The level that agrees best, and its index.
pub(super) fn best_level(tree: &LevelTree, truth: &TrueClusters, can_have_noise: bool) -> Result<(f64, f64)> {
    // A Gaussian's log density spreads as the root of its dimension, and most fitted sets have 2 or 3.
    let spread = (tree.dimension / 3.0).max(1.0).sqrt();
    let noise_growth = NOISE_GROWTH * spread + if can_have_noise { 0.0 } else { GROWTH_WITH_NO_NOISE };
    let scores = scores(tree.rows, &changes(tree, truth, noise_growth)?)?;
    let best = (0..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best });
    let is_worse = |score: &f64| *score < scores[best] - TOLERANCE;
    let low = scores[..best].iter().rposition(is_worse).map_or(0, |at| at + 1);
    let end = scores[best..].iter().position(is_worse).map_or(scores.len(), |at| best + at);
    // Beyond the last clear cluster, only far outliers would set the end.
    let high = end.min((truth.last_end as usize).max(best + 1)) - 1;
    Ok((low as f64 + (PLACE_IN_RANGE * (high - low) as f64).floor(), scores[best]))
}

fn changes(tree: &LevelTree, truth: &TrueClusters, noise_growth: f64) -> Result<Vec<Change>> {
    let (branches, steps) = (&tree.condensed.branches, &tree.condensed.steps);
    let mean = |value: &dyn Fn(&Step) -> f64| {
        steps.iter().map(|step| f64::from(step.rows) * value(step)).sum::<f64>() / tree.rows
    };
    let (outside, mean_level) =
        (1.0 - mean(&|step| truth.whole[step.branch as usize]), mean(&|step| step.weight));
    let member_share =
        |levels_late: f64| 1.0 / (1.0 + (NOISE_SLOPE * (tree.growth(levels_late) - noise_growth)).exp());
    let mut changes = filled(Change::default(), tree.top() + 1)?;
    let mut contents = filled(Contents::default(), branches.len())?;
    let mut families = tree.families().peekable();
    let mut meet_up_to = |level: f64, contents: &mut [Contents], changes: &mut [Change]| {
        while let Some((parent, children)) = families.next_if(|family| branches[family.0].start <= level) {
            let change = &mut changes[branches[parent].start as usize];
            for &child in children {
                let (added, all) = (contents[child as usize], &mut contents[parent]);
                change.pairs += all.rows * added.rows;
                change.true_pairs += truth.whole[parent] * all.members * added.members;
                all.add(added);
            }
        }
    };
    for step in steps {
        meet_up_to(step.weight, &mut contents, &mut changes);
        let (all, change) = (&mut contents[step.branch as usize], &mut changes[step.weight as usize]);
        let (rows, levels) = (f64::from(step.rows), f64::from(step.rows) * step.weight);
        let members = rows * member_share(step.weight - (all.levels + levels) / (all.rows + rows));
        change.rows += rows;
        let whole = truth.whole[step.branch as usize];
        // A row outside the true clusters is their fringe, unless such rows are many or it comes very late.
        let lost = outside.max(1.0 - member_share(step.weight - mean_level));
        change.strays += rows - members * (1.0 - lost * (1.0 - whole));
        change.pairs += rows * (all.rows + rows / 2.0);
        change.true_pairs += whole * members * (all.members + members / 2.0);
        all.add(Contents { rows, levels, members });
    }
    meet_up_to(f64::INFINITY, &mut contents, &mut changes);
    Ok(changes)
}

impl Contents {
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.levels += other.levels;
        self.members += other.members;
    }
}

/// The index by level. Noise counts as one more cluster, on both sides.
fn scores(rows: f64, changes: &[Change]) -> Result<Vec<f64>> {
    let pairs_of = |rows: f64| rows * rows / 2.0;
    let (mut noise, mut strays) = (rows, changes.iter().map(|change| change.strays).sum());
    let true_pairs = changes.iter().map(|change| change.true_pairs).sum::<f64>() + pairs_of(strays);
    let (mut found, mut right) = (0.0, 0.0);
    collected(changes.iter().map(|change| {
        (noise, strays) = (noise - change.rows, strays - change.strays);
        (found, right) = (found + change.pairs, right + change.true_pairs);
        adjusted_rand_index(right + pairs_of(strays), [found + pairs_of(noise), true_pairs], pairs_of(rows))
    }))
}
