//! From each row's candidate neighbours to exact k-dist, k-dist′ and nearest rows.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use ndarray::Array2;

use crate::geometry::duplicates::equal_rows;
use crate::runtime::memory::{prefetch, unshared, zeroed};
use crate::geometry::space::Space;
use crate::runtime::{Result, Stats};

/// Every row's distance to its k-th nearest other row.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct KDistances {
    /// Which neighbour.
    pub k: usize,
    /// k-dist, one a row.
    pub k_dist: Vec<f64>,
    /// k-dist′, one a row: the least k-dist among the rows whose k-dist reaches this one, itself
    /// and ties included.
    pub k_dist_prime: Vec<f64>,
    /// What the run did.
    pub stats: Stats,
}

/// Every row's k nearest other rows, nearest first. Among equally near rows the lowest comes first.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Nearest {
    /// The neighbours' row numbers: points × k.
    pub rows: Array2<u32>,
    /// Their distances: points × k.
    pub distances: Array2<f64>,
    /// What the run did.
    pub stats: Stats,
}

#[derive(Clone, Copy)]
pub(crate) struct Neighbor {
    pub distance: f64,
    pub row: u32,
}

/// Collects a back end's findings, from any thread. Distances are held as their bits, which are
/// ordered as they are.
pub(crate) struct Neighborhoods {
    k: usize,
    /// How many neighbours of a row are kept: the nearest, and last the k-th.
    listed: usize,
    distances: Vec<AtomicU64>,
    /// Empty if not wanted.
    rows: Vec<AtomicU32>,
    /// k-dist′, inverted so that zeroed memory is above every distance. Empty if not wanted.
    least_cover: Vec<AtomicU64>,
}

impl Neighborhoods {
    pub fn for_k_distances(len: usize, k: usize) -> Result<Self> {
        Self { k, listed: 1, distances: zeroed(len)?, rows: Vec::new(), least_cover: Vec::new() }
            .with_covers()
    }

    pub fn for_rows(len: usize, k: usize) -> Result<Self> {
        Self::for_some_rows(len, k, k)
    }

    pub fn for_some_rows(len: usize, k: usize, listed: usize) -> Result<Self> {
        let slots = len.saturating_mul(listed);
        Ok(Self { k, listed, distances: zeroed(slots)?, rows: zeroed(slots)?, least_cover: Vec::new() })
    }

    /// Also collects k-dist′.
    pub fn with_covers(self) -> Result<Self> {
        Ok(Self { least_cover: zeroed(self.distances.len() / self.listed)?, ..self })
    }

    pub fn k(&self) -> usize {
        self.k
    }

    /// Starts to bring what [`Self::settle`] needs for these rows into the cache.
    pub fn prefetch(&self, space: &Space, rows: &[u32]) {
        space.prefetch(rows);
        for row in rows.iter().map(|&row| row as usize) {
            prefetch(&self.distances[row * self.listed]);
            self.least_cover.get(row).into_iter().for_each(prefetch);
        }
    }

    /// Decides a row in f64. `candidates` are other rows that include all within its k-dist; where
    /// that is 0, any k of its copies will do. `exact` is scratch space.
    pub fn settle(
        &self,
        space: &Space,
        row: usize,
        candidates: impl Iterator<Item = u32>,
        exact: &mut Vec<Neighbor>,
    ) -> Result<()> {
        exact.clear();
        for other in candidates {
            let distance = space.reported_distance(row, other as usize, space.sum(row, other as usize))?;
            exact.push(Neighbor { distance, row: other });
        }
        exact.sort_unstable_by_key(|other| (other.distance.to_bits(), other.row));
        let k_dist = exact[self.k - 1].distance;
        let ties = exact[self.k..].iter().take_while(|other| other.distance == k_dist).count();
        self.record(row, &exact[..self.k + ties]);
        Ok(())
    }

    /// Decides a row whose k nearest are known, with no other tied. Only their order is in doubt, and
    /// if `is_last_furthest` not that of the last.
    #[inline]
    pub fn settle_known(
        &self,
        space: &Space,
        row: usize,
        nearest: &[u32],
        is_last_furthest: bool,
        exact: &mut Vec<Neighbor>,
    ) -> Result<()> {
        exact.clear();
        let skipped = if is_last_furthest && self.listed == 1 { self.k - 1 } else { 0 };
        exact.extend(nearest[..skipped].iter().map(|&row| Neighbor { distance: 0.0, row }));
        space.sums(row, &nearest[skipped..], |row, sum| exact.push(Neighbor { distance: sum, row }));
        let (mut is_sorted, mut last) = (true, -1.0);
        for other in &mut exact[skipped..] {
            other.distance = space.reported_distance(row, other.row as usize, other.distance)?;
            is_sorted &= std::mem::replace(&mut last, other.distance) < other.distance;
        }
        if !is_sorted {
            exact.sort_unstable_by_key(|other| (other.distance.to_bits(), other.row));
        }
        self.record(row, exact);
        Ok(())
    }

    /// Takes the other rows within a row's k-dist, in order.
    #[inline]
    pub fn record(&self, row: usize, covered: &[Neighbor]) {
        let kth = covered[self.k - 1];
        let slots = row * self.listed..(row + 1) * self.listed;
        let listed = |at: usize| if at + 1 == self.listed { kth } else { covered[at] };
        for (at, slot) in self.distances[slots.clone()].iter().enumerate() {
            slot.store(listed(at).distance.to_bits(), Relaxed);
        }
        for (at, slot) in self.rows.get(slots).unwrap_or_default().iter().enumerate() {
            slot.store(listed(at).row, Relaxed);
        }
        if !self.least_cover.is_empty() {
            let cover = !kth.distance.to_bits();
            for other in covered.iter().map(|other| other.row as usize).chain([row]) {
                if cover > self.least_cover[other].load(Relaxed) {
                    self.least_cover[other].fetch_max(cover, Relaxed);
                }
            }
        }
    }

    /// k-dist′, if it was collected.
    pub fn take_covers(&mut self) -> Vec<f64> {
        let covers = std::mem::take(&mut self.least_cover).into_iter();
        covers.map(|bits| f64::from_bits(!bits.into_inner())).collect()
    }

    pub fn into_k_distances(mut self, stats: Stats) -> KDistances {
        let (k, k_dist_prime) = (self.k, self.take_covers());
        KDistances { k, k_dist: self.into_lists().1, k_dist_prime, stats }
    }

    /// The listed rows and their distances. Of a row's more than k copies, any k may be listed.
    pub fn into_lists(self) -> (Vec<u32>, Vec<f64>) {
        let distances = self.distances.into_iter().map(|bits| f64::from_bits(bits.into_inner()));
        (unshared(self.rows), distances.collect())
    }

    pub fn into_nearest(self, space: &Space, stats: Stats) -> Nearest {
        let (len, k) = (space.len(), self.k);
        let (mut rows, distances) = self.into_lists();
        // A search stops at any k copies of a row; the rule asks for the lowest.
        let crowded = (0..len as u32).filter(|&row| distances[row as usize * k + k - 1] == 0.0);
        equal_rows(space, crowded.collect(), |copies| {
            for &row in copies {
                let others = copies.iter().filter(|&&other| other != row);
                rows[row as usize * k..][..k].iter_mut().zip(others).for_each(|(slot, &other)| *slot = other);
            }
        });
        let (rows, distances) =
            (Array2::from_shape_vec((len, k), rows), Array2::from_shape_vec((len, k), distances));
        Nearest { rows: rows.expect("k a row"), distances: distances.expect("k a row"), stats }
    }
}
