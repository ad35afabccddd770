//! From each row's candidate neighbours to exact k-dist, k-dist′ and nearest rows.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use ndarray::Array2;

use crate::duplicates::equal_rows;
use crate::memory::{prefetch, unshared, zeroed};
use crate::space::Space;
use crate::{Result, Stats};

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
pub(crate) struct Neighbour {
    pub distance: f64,
    pub row: u32,
}

/// Collects a back end's findings, from any thread. Distances are held as their bits, which are
/// ordered as they are.
pub(crate) struct Neighbourhoods {
    k: usize,
    /// k a row if `rows` is kept; otherwise the k-th alone.
    distances: Vec<AtomicU64>,
    rows: Vec<AtomicU32>,
    /// k-dist′, inverted so that zeroed memory is above every distance. Empty if `rows` is kept.
    least_cover: Vec<AtomicU64>,
}

impl Neighbourhoods {
    pub fn for_k_distances(len: usize, k: usize) -> Result<Self> {
        Ok(Self { k, distances: zeroed(len)?, rows: Vec::new(), least_cover: zeroed(len)? })
    }

    pub fn for_rows(len: usize, k: usize) -> Result<Self> {
        Ok(Self { k, distances: zeroed(len * k)?, rows: zeroed(len * k)?, least_cover: Vec::new() })
    }

    pub fn k(&self) -> usize {
        self.k
    }

    /// Starts to bring what [`Self::settle`] needs for these rows into the cache.
    pub fn prefetch(&self, space: &Space, rows: &[u32]) {
        space.prefetch(rows);
        for slots in [&self.distances, &self.least_cover] {
            rows.iter().filter_map(|&row| slots.get(row as usize)).for_each(prefetch);
        }
    }

    /// Decides a row in f64. `candidates` are other rows that include all within its k-dist; where
    /// that is 0, any k of its copies will do. `exact` is scratch space.
    pub fn settle(
        &self,
        space: &Space,
        row: usize,
        candidates: impl Iterator<Item = u32>,
        exact: &mut Vec<Neighbour>,
    ) -> Result<()> {
        exact.clear();
        for other in candidates {
            let distance = space.reported_distance(row, other as usize, space.sum(row, other as usize))?;
            exact.push(Neighbour { distance, row: other });
        }
        exact.sort_unstable_by_key(|other| (other.distance.to_bits(), other.row));
        let k_dist = exact[self.k - 1].distance;
        let ties = exact[self.k..].iter().take_while(|other| other.distance == k_dist).count();
        self.record(row, &exact[..self.k + ties]);
        Ok(())
    }

    /// Takes the other rows within a row's k-dist, in order.
    pub fn record(&self, row: usize, covered: &[Neighbour]) {
        if self.rows.is_empty() {
            let k_dist = covered[self.k - 1].distance.to_bits();
            self.distances[row].store(k_dist, Relaxed);
            for other in covered.iter().map(|other| other.row as usize).chain([row]) {
                if !k_dist > self.least_cover[other].load(Relaxed) {
                    self.least_cover[other].fetch_max(!k_dist, Relaxed);
                }
            }
        } else {
            for (slot, other) in (row * self.k..).zip(&covered[..self.k]) {
                self.distances[slot].store(other.distance.to_bits(), Relaxed);
                self.rows[slot].store(other.row, Relaxed);
            }
        }
    }

    pub fn into_k_distances(self, stats: Stats) -> KDistances {
        let k_dist = self.distances.into_iter().map(|bits| f64::from_bits(bits.into_inner()));
        let prime = self.least_cover.into_iter().map(|bits| f64::from_bits(!bits.into_inner()));
        KDistances { k: self.k, k_dist: k_dist.collect(), k_dist_prime: prime.collect(), stats }
    }

    /// The rows and distances, k a row. Of a row's more than k copies, any k may be listed.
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
