//! The searches behind an automatic eps, for one set of points or for groups.

use super::levels::LISTED;
use super::tree::{EpsTree, TreeSource};
use super::{EpsFinder, FoundEps, grid, scan_lines};
use crate::algo::Input;
use crate::algo::groups::{self, Groups};
use crate::algo::hierarchy::tree::{self, TreeSettings};
use crate::algo::neighbors::KDistances;
use crate::algo::neighbors::nearest::{check_k_others, k_distances, smallest_gap};
use crate::index::Layout;
use crate::runtime::memory::{collected, make_room, reserved};
use crate::runtime::{Error, Phase, Result, Stats, parallel};

/// The tree of some points, or those of their groups side by side, with up to `listed` neighbours a point.
pub(crate) fn build_tree(
    input: Input,
    groups: Option<&Groups>,
    min_samples: usize,
    listed: usize,
) -> Result<EpsTree> {
    let alone = |input: Input| {
        let settings = TreeSettings { listed, ..TreeSettings::brief(min_samples.min(input.rows())) };
        tree::build(input, settings).map(|built| EpsTree::new(built.tree, built.neighbors))
    };
    let Some(groups) = groups else { return alone(input)?.padded(min_samples, listed) };
    let empty = || EpsTree::empty(min_samples, listed);
    let parts = groups::fold(input, groups, Phase::Span, |trees: &mut Option<EpsTree>, group| {
        trees.get_or_insert_with(empty).append(&alone(group)?)
    })?;
    let mut all = empty().side_by_side(parts.into_iter().flatten())?;
    let mut order = all.spanning.order.iter_mut();
    for rows in (0..groups.count()).map(|group| groups.rows(group)) {
        order.by_ref().take(rows.len()).for_each(|row| *row = rows[*row as usize] as u32);
    }
    Ok(all)
}

struct PointSource<'a> {
    input: Input<'a>,
    groups: Option<&'a Groups>,
}

impl PointSource<'_> {
    /// Does `work` on some rows and their groups, or on all.
    fn on_rows<R>(
        &self,
        rows: Option<&[u32]>,
        work: impl FnOnce(Input, Option<&Groups>) -> Result<R>,
    ) -> Result<R> {
        let Some(rows) = rows else { return work(self.input, self.groups) };
        let among = |all: &Groups| Groups::try_new(rows.iter().map(|&row| all.group_of(row as usize)));
        let (space, groups) = (&self.input.space.select(rows)?, self.groups.map(among).transpose()?);
        work(Input { space, layout: &Layout::default(), ..self.input }, groups.as_ref())
    }
}

impl TreeSource for PointSource<'_> {
    fn tree(&mut self, rows: Option<&[u32]>, min_samples: usize) -> Result<EpsTree> {
        let tree = self.on_rows(rows, |input, groups| build_tree(input, groups, min_samples, LISTED))?;
        Ok(tree.renumbered(|at| rows.map_or(at as u32, |rows| rows[at])))
    }

    fn grid_diagonal(&self, rows: Option<&[u32]>) -> Result<Option<f64>> {
        grid::diagonal(self.input.space, rows)
    }

    fn line_spacing(&self, rows: Option<&[u32]>) -> Result<Option<f64>> {
        self.on_rows(rows, |input, groups| {
            let Some(groups) = groups else { return scan_lines::spacing(input) };
            // The largest groups speak for all, and a sample picks among those that tie.
            let most = groups.largest().map_or(0, <[usize]>::len);
            let is_in_largest = |row: &u32| groups.rows(groups.group_of(*row as usize)).len() == most;
            let picked = grid::sample(
                input.space,
                Some(&collected((0..input.rows() as u32).filter(is_in_largest))?),
                8,
            )?;
            let mut largest = Vec::from_iter(picked.into_iter().map(|row| groups.group_of(row as usize)));
            largest.sort_unstable();
            largest.dedup();
            largest.into_iter().try_fold(None, |widest: Option<f64>, group| {
                let spacing = groups::on_rows(input, groups.rows(group), false, scan_lines::spacing)?;
                Ok(widest.into_iter().chain(spacing).reduce(f64::max))
            })
        })
    }
}

pub(crate) fn find_eps(input: Input, finder: EpsFinder) -> Result<FoundEps> {
    input.refuse_weights()?;
    let (k, source) = (finder.k(), &mut PointSource { input, groups: None });
    check_k_others(k, input.rows())?;
    let (distances, tree) = match finder.tree_min_samples() {
        None => (k_distances(input, k)?, None),
        Some(min_samples) if min_samples == k + 1 => {
            // One search gives both the tree and k-dist.
            let settings =
                TreeSettings { has_k_dist_prime: true, listed: LISTED, ..TreeSettings::brief(min_samples) };
            let built = tree::build(input, settings)?;
            let (mut k_dist, mut k_dist_prime) = (Ok(Vec::new()), Ok(Vec::new()));
            parallel::join(
                || k_dist = built.tree.in_row_order(|position| built.tree.core_distances[position]),
                || k_dist_prime = built.tree.in_row_order(|position| built.k_dist_prime[position]),
            );
            let distances =
                KDistances { k, k_dist: k_dist?, k_dist_prime: k_dist_prime?, stats: Stats::default() };
            (distances, Some(EpsTree::new(built.tree, built.neighbors)))
        }
        Some(min_samples) => {
            let tree = source.tree(None, min_samples)?;
            (tree.k_distances(k)?.map_or_else(|| k_distances(input, k), Ok)?, Some(tree))
        }
    };
    finder.choose(distances, tree, source, || smallest_gap(input), &input.run.monitor.cancel)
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
    let gap = || {
        let gaps = groups::fold(input, groups, Phase::Nearest, |least: &mut Option<f64>, group| {
            *least = least.iter().copied().chain(smallest_gap(group)?).reduce(f64::min);
            Ok(())
        })?;
        Ok(gaps.into_iter().flatten().reduce(f64::min))
    };
    let distances = KDistances { k, k_dist: both.0, k_dist_prime: both.1, stats: Stats::default() };
    let source = &mut PointSource { input, groups: Some(groups) };
    let tree = finder.tree_min_samples().map(|min_samples| source.tree(None, min_samples)).transpose()?;
    finder.choose(distances, tree, source, gap, &input.run.monitor.cancel)
}
