//! k-dist and automatic eps from distances that the caller supplies.

use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::algo::eps::{EpsFinder, FoundEps};
use crate::runtime::{Error, MAX_ROWS, Result, Stats};
use crate::algo::hierarchy::{Hierarchy};
use crate::algo::neighbors::{KDistances};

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
        if finder.k() >= rows {
            return Err(Error::TooFewRows { k: finder.k(), rows });
        }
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
                return Err(Error::InvalidDistance { row, neighbor, distance });
            }
            self.others.push(checked(row, neighbor, distance, self.rows)?);
        }
        self.others.sort_unstable_by_key(|other| other.distance.to_bits());
        let kth = self.others.get(k - 1).ok_or(Error::ShortList { row, k, found: self.others.len() })?;
        let covered = self.others.partition_point(|other| other.distance <= kth.distance);
        self.found.record(self.pushed, &self.others[..covered]);
        self.pushed += 1;
        Ok(())
    }

    /// Every row's k-dist and k-dist′.
    pub fn k_distances(self) -> Result<KDistances> {
        if self.pushed < self.rows {
            return Err(Error::ListCount(self.rows));
        }
        Ok(self.found.into_k_distances(Stats { backend: crate::runtime::Backend::Cpu, ..Stats::default() }))
    }

    /// Chooses eps. For [`crate::EpsRule::Auto`], `hierarchy` builds one for the min_samples that it is
    /// given, as [`crate::HierarchyLists`] can. `smallest_gap` is called only if duplicates make the rule
    /// give 0, and returns the smallest positive distance between two rows, if there is one.
    pub fn find_eps(
        self,
        hierarchy: impl FnOnce(usize) -> Result<Hierarchy>,
        smallest_gap: impl FnOnce() -> Result<Option<f64>>,
    ) -> Result<FoundEps> {
        let (finder, hierarchy) =
            (self.finder, |min_samples| hierarchy(min_samples).map(Hierarchy::with_finite_weights));
        finder.choose(self.k_distances()?, hierarchy, smallest_gap)
    }
}

/// One entry of a row's list.
#[inline]
pub(super) fn checked(row: u32, neighbor: u32, distance: f64, rows: usize) -> Result<Neighbor> {
    if neighbor as usize >= rows {
        return Err(Error::UnknownNeighbor { row, neighbor, rows });
    }
    if distance.is_nan() || distance < 0.0 {
        return Err(Error::InvalidDistance { row, neighbor, distance });
    }
    // Distances are compared by their bits, where −0 would come last.
    Ok(Neighbor { distance: distance.abs(), row: neighbor })
}
