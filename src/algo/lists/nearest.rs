//! k-dist and automatic eps from distances that the caller supplies.

use crate::algo::eps::{EpsFinder, EpsTree, FoundEps, LISTED, TreeSource};
use crate::algo::hierarchy::Hierarchy;
use crate::algo::neighbors::KDistances;
use crate::algo::neighbors::nearest::check_k_others;
use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::runtime::memory::push;
use crate::runtime::{Backend, Cancel, Error, MAX_ROWS, Result, Stats};

/// Turns each row's nearest rows into k-dist or an eps, for use with a [`crate::Graph`].
///
/// ```
/// use corescan::{EpsFinder, EpsRule, NearestLists};
///
/// let mut lists = NearestLists::new(3, EpsFinder::new(EpsRule::Empirical, 1)?)?;
/// for distances in [[0.0, 1.0, 5.0], [1.0, 0.0, 4.0], [5.0, 4.0, 0.0]] {
///     lists.push((0..).zip(distances))?;
/// }
/// assert_eq!(lists.k_distances()?.k_dist, [1.0, 1.0, 4.0]);
/// # Ok::<(), corescan::Error>(())
/// ```
pub struct NearestLists {
    finder: EpsFinder,
    found: Neighborhoods,
    rows: usize,
    pushed: usize,
    others: Vec<Neighbor>,
}

impl NearestLists {
    /// Expects one list for each of this many rows. `finder` gives k and the rule.
    pub fn new(rows: usize, finder: EpsFinder) -> Result<Self> {
        if rows > MAX_ROWS {
            return Err(Error::TooManyRows(rows));
        }
        check_k_others(finder.k(), rows)?;
        let found = Neighborhoods::for_k_distances(rows, finder.k())?;
        Ok(Self { finder, found, rows, pushed: 0, others: Vec::new() })
    }

    /// Takes the next row's list: distinct rows with their distances, in any order. It holds every
    /// row within the k-dist, ties included. Further rows, and the row itself, are ignored.
    pub fn push(&mut self, list: impl IntoIterator<Item = (u32, f64)>) -> Result<()> {
        let (row, k) = (self.pushed as u32, self.finder.k());
        if self.pushed == self.rows {
            return Err(Error::ListCount(self.rows));
        }
        self.others.clear();
        for (neighbor, distance) in list.into_iter().filter(|&(neighbor, _)| neighbor != row) {
            if distance.is_infinite() {
                return Err(Error::InvalidDistance { row, neighbour: neighbor, distance });
            }
            push(&mut self.others, checked(row, neighbor, distance, self.rows)?)?;
        }
        if self.others.len() < k {
            return Err(Error::ShortList { row, k, found: self.others.len() });
        }
        Neighbor::sort(&mut self.others);
        self.found.record(row, &self.others);
        self.pushed += 1;
        Ok(())
    }

    /// Every row's k-dist and k-dist′.
    pub fn k_distances(self) -> Result<KDistances> {
        if self.pushed < self.rows {
            return Err(Error::ListCount(self.rows));
        }
        Ok(KDistances {
            stats: Stats { backend: Backend::Cpu, ..Stats::default() },
            ..KDistances::new(self.found)
        })
    }

    /// Chooses eps. For [`crate::EpsRule::Auto`], `hierarchy` builds one for a min_samples, as
    /// [`crate::HierarchyLists`] can: of all rows if it is given `None`, and else of just the rows listed,
    /// numbered from 0. That is how repeated rows are left out. `smallest_gap` is called only if duplicates
    /// make the rule give 0, and returns the smallest positive distance between two rows, if there is one.
    ///
    /// Distances do not show a grid or scan lines, so eps is not kept above their steps.
    pub fn find_eps(
        self,
        hierarchy: impl FnMut(Option<&[u32]>, usize) -> Result<Hierarchy>,
        smallest_gap: impl FnOnce() -> Result<Option<f64>>,
    ) -> Result<FoundEps> {
        let (finder, source) = (self.finder, &mut SuppliedTrees { hierarchy, rows: self.rows });
        let distances = self.k_distances()?;
        let tree = finder.tree_min_samples().map(|min_samples| source.tree(None, min_samples)).transpose()?;
        finder.choose(distances, tree, source, smallest_gap, &Cancel::new())
    }
}

struct SuppliedTrees<F> {
    hierarchy: F,
    rows: usize,
}

impl<F: FnMut(Option<&[u32]>, usize) -> Result<Hierarchy>> TreeSource for SuppliedTrees<F> {
    fn tree(&mut self, rows: Option<&[u32]>, min_samples: usize) -> Result<EpsTree> {
        let count = rows.map_or(self.rows, <[u32]>::len);
        let built = (self.hierarchy)(rows, min_samples.min(count))?;
        if (built.rows(), built.min_samples()) != (count, min_samples.min(count)) {
            return Err(Error::Source(format!("the hierarchy is not the one asked for, of {count} rows")));
        }
        let tree = EpsTree::new(built.tree, built.neighbors).padded(min_samples, LISTED)?;
        Ok(tree.renumbered(|at| rows.map_or(at as u32, |rows| rows[at])))
    }

    fn grid_diagonal(&self, _: Option<&[u32]>) -> Result<Option<f64>> {
        Ok(None)
    }

    fn line_spacing(&self, _: Option<&[u32]>) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// One entry of a row's list.
#[inline]
pub(super) fn checked(row: u32, neighbor: u32, distance: f64, rows: usize) -> Result<Neighbor> {
    if neighbor as usize >= rows {
        return Err(Error::UnknownNeighbor { row, neighbour: neighbor, rows });
    }
    if distance.is_nan() || distance < 0.0 {
        return Err(Error::InvalidDistance { row, neighbour: neighbor, distance });
    }
    // Distances are compared by their bits, where −0 would come last.
    Ok(Neighbor { distance: distance.abs(), row: neighbor })
}
