//! The searches behind an automatic eps, for one set of points or for groups.

use super::{EpsFinder, EpsTree, FoundEps};
use crate::algo::Input;
use crate::algo::groups::{self, Groups};
use crate::algo::hierarchy::tree::{self, TreeSettings};
use crate::algo::neighbors::KDistances;
use crate::algo::neighbors::nearest::{k_distances, smallest_gap};
use crate::runtime::memory::{make_room, reserved};
use crate::runtime::{Error, Phase, Result, Stats, parallel};

fn eps_tree(input: Input, min_samples: usize) -> Result<EpsTree> {
    let built = tree::build(input, TreeSettings::brief(min_samples))?;
    EpsTree::new(built.tree, &built.neighbors)
}

pub(crate) fn find_eps(input: Input, finder: EpsFinder) -> Result<FoundEps> {
    input.refuse_weights()?;
    let (k, gap, cancel) = (finder.k(), || smallest_gap(input), &input.run.monitor.cancel);
    if finder.tree_min_samples(input.rows()) != Some(k + 1) || k >= input.rows() {
        return finder.choose(
            k_distances(input, k)?,
            |min_samples| eps_tree(input, min_samples),
            gap,
            cancel,
        );
    }
    // One search gives both the tree and k-dist.
    let built = tree::build(input, TreeSettings { has_k_dist_prime: true, ..TreeSettings::brief(k + 1) })?;
    let tree = EpsTree::new(built.tree, &{ built.neighbors })?;
    let (mut k_dist, mut k_dist_prime) = (Ok(Vec::new()), Ok(Vec::new()));
    parallel::join(
        || k_dist = tree.spanning.in_row_order(|position| tree.spanning.core_distances[position]),
        || k_dist_prime = tree.spanning.in_row_order(|position| built.k_dist_prime[position]),
    );
    let distances = KDistances { k, k_dist: k_dist?, k_dist_prime: k_dist_prime?, stats: Stats::default() };
    finder.choose(distances, |_| Ok(tree), gap, cancel)
}

pub(crate) fn find_eps_in_groups(input: Input, groups: &Groups, finder: EpsFinder) -> Result<FoundEps> {
    input.refuse_weights()?;
    let (k, largest) = (finder.k(), groups.largest().map_or(0, <[usize]>::len));
    let parts = groups::fold(input, groups, Phase::Nearest, |values: &mut Vec<(f64, f64)>, group| {
        if group.rows() > k {
            let found = k_distances(group, k)?;
            make_room(values, group.rows())?;
            values.extend(found.k_dist.into_iter().zip(found.k_dist_prime));
        }
        Ok(())
    })?;
    let rows = parts.iter().map(Vec::len).sum();
    if rows == 0 {
        return Err(Error::TooFewRows { k, rows: largest });
    }
    let mut both = (reserved(rows)?, reserved(rows)?);
    parts.into_iter().for_each(|values| both.extend(values));
    let forest = |min_samples: usize| {
        let min_samples = min_samples.min(largest);
        let parts = groups::fold(input, groups, Phase::Span, |trees: &mut EpsTree, group| {
            if group.rows() < min_samples { Ok(()) } else { trees.append(eps_tree(group, min_samples)?) }
        })?;
        EpsTree::side_by_side(parts)
    };
    let gap = || {
        let gaps = groups::fold(input, groups, Phase::Nearest, |least: &mut Option<f64>, group| {
            *least = least.iter().copied().chain(smallest_gap(group)?).reduce(f64::min);
            Ok(())
        })?;
        Ok(gaps.into_iter().flatten().reduce(f64::min))
    };
    let distances = KDistances { k, k_dist: both.0, k_dist_prime: both.1, stats: Stats::default() };
    finder.choose(distances, forest, gap, &input.run.monitor.cancel)
}
