//! From each query's candidates to its exact nearest rows, k-dist and k-dist′.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::Search;
use crate::runtime::Result;
use crate::runtime::memory::{make_room, prefetch, unshared, zeroed};

#[derive(Clone, Copy)]
pub(crate) struct Neighbor {
    pub distance: f64,
    pub row: u32,
}

impl Neighbor {
    /// The nearest come first, and among equally near rows the lowest.
    pub fn sort(neighbors: &mut [Self]) {
        neighbors.sort_unstable_by_key(|other| (other.distance.to_bits(), other.row));
    }
}

/// Collects a back end's findings, from any thread. In a search of the indexed rows themselves, a row is
/// not among its own nearest.
///
/// Distances are held as their bits, which are ordered as they are.
pub(crate) struct Neighborhoods {
    k: usize,
    /// How many neighbours of a query are kept: the `listed` − 1 nearest, then the k-th.
    listed: usize,
    distances: Vec<AtomicU64>,
    /// Empty if not wanted.
    rows: Vec<AtomicU32>,
    /// k-dist′, inverted so that zeroed memory is above every distance. Empty if not wanted.
    k_dist_prime: Vec<AtomicU64>,
    stops_at_copies: bool,
}

impl Neighborhoods {
    /// Keeps only k-dist and k-dist′.
    pub fn for_k_distances(len: usize, k: usize) -> Result<Self> {
        let (rows, k_dist_prime) = (Vec::new(), zeroed(len)?);
        Ok(Self { k, listed: 1, distances: zeroed(len)?, rows, k_dist_prime, stops_at_copies: true })
    }

    /// Keeps `listed` rows for each query.
    pub fn for_rows(len: usize, k: usize, listed: usize) -> Result<Self> {
        let slots = len.saturating_mul(listed);
        let (distances, rows) = (zeroed(slots)?, zeroed(slots)?);
        Ok(Self { k, listed, distances, rows, k_dist_prime: Vec::new(), stops_at_copies: true })
    }

    pub fn with_k_dist_prime(self) -> Result<Self> {
        Ok(Self { k_dist_prime: zeroed(self.distances.len() / self.listed)?, ..self })
    }

    /// Makes the search look at every copy of a query, so that it lists the lowest rows among them.
    pub fn with_lowest_copies(self) -> Self {
        Self { stops_at_copies: false, ..self }
    }

    pub fn k(&self) -> usize {
        self.k
    }

    /// Starts to bring what [`Self::settle`] needs for these queries into the cache.
    pub fn prefetch(&self, search: &Search, queries: &[u32]) {
        search.queries().space.prefetch(queries);
        for query in queries.iter().map(|&query| query as usize) {
            prefetch(&self.distances[query * self.listed]);
            self.rows.get(query * self.listed).into_iter().for_each(prefetch);
            self.k_dist_prime.get(query).into_iter().for_each(prefetch);
        }
    }

    /// k of these candidates that are copies of the query, if its search may stop at those. Nothing can be
    /// nearer, and going through all of many copies would take quadratic time.
    pub fn enough_copies(
        &self,
        search: &Search,
        query: u32,
        candidates: impl Iterator<Item = u32>,
    ) -> Option<Vec<u32>> {
        let copies = candidates.filter(|&row| search.reduced(query, row) == 0.0).take(self.k);
        self.stops_at_copies.then(|| Vec::from_iter(copies)).filter(|copies| copies.len() == self.k)
    }

    /// Decides a query in f64, ties included. `candidates` hold every row within its k-dist, or are
    /// [`Self::enough_copies`]. `exact` is scratch space, and is left with one entry a candidate.
    pub fn settle(
        &self,
        search: &Search,
        query: u32,
        mut candidates: impl Iterator<Item = u32>,
        exact: &mut Vec<Neighbor>,
    ) -> Result<()> {
        exact.clear();
        let (queries, space, mut batch) = (search.queries().space, search.indexed.space, [0; 16]);
        while let len @ 1.. = batch.iter_mut().zip(&mut candidates).map(|(slot, row)| *slot = row).count() {
            make_room(exact, len)?;
            queries.each_reduced_to(query as usize, space, &batch[..len], |row, reduced| {
                exact.push(Neighbor { distance: reduced, row });
            });
        }
        for other in &mut *exact {
            other.distance = space.checked_distance_of(other.distance)?;
        }
        Neighbor::sort(exact);
        self.record(query, exact);
        Ok(())
    }

    /// Decides a query whose k nearest are known, with no other tied. Only their order is in doubt.
    /// `is_last_furthest` says that the last of them is surely the k-th.
    #[inline]
    pub fn settle_known(
        &self,
        search: &Search,
        query: u32,
        nearest: &[u32],
        is_last_furthest: bool,
        exact: &mut Vec<Neighbor>,
    ) -> Result<()> {
        let (queries, space) = (search.queries().space, search.indexed.space);
        exact.clear();
        // Where only k-dist is kept, the nearer rows need no distance.
        let skipped = if is_last_furthest && self.listed == 1 { self.k - 1 } else { 0 };
        exact.extend(nearest[..skipped].iter().map(|&row| Neighbor { distance: 0.0, row }));
        queries.each_reduced_to(query as usize, space, &nearest[skipped..], |row, reduced| {
            exact.push(Neighbor { distance: reduced, row });
        });
        let (mut is_sorted, mut last) = (true, -1.0);
        for other in &mut exact[skipped..] {
            other.distance = space.checked_distance_of(other.distance)?;
            is_sorted &= std::mem::replace(&mut last, other.distance) < other.distance;
        }
        if !is_sorted {
            Neighbor::sort(exact);
        }
        self.record(query, exact);
        Ok(())
    }

    /// Takes a query's sorted candidates, which hold every row within its k-dist.
    #[inline]
    pub fn record(&self, query: u32, sorted: &[Neighbor]) {
        let (query, kth) = (query as usize, sorted[self.k - 1]);
        let slots = query * self.listed..(query + 1) * self.listed;
        let listed = |at: usize| if at + 1 == self.listed { kth } else { sorted[at] };
        for (at, slot) in self.distances[slots.clone()].iter().enumerate() {
            slot.store(listed(at).distance.to_bits(), Relaxed);
        }
        for (at, slot) in self.rows.get(slots).unwrap_or_default().iter().enumerate() {
            slot.store(listed(at).row, Relaxed);
        }
        if !self.k_dist_prime.is_empty() {
            let inverted = !kth.distance.to_bits();
            let ties = sorted[self.k..].iter().take_while(|other| other.distance == kth.distance).count();
            for row in sorted[..self.k + ties].iter().map(|other| other.row as usize).chain([query]) {
                if inverted > self.k_dist_prime[row].load(Relaxed) {
                    self.k_dist_prime[row].fetch_max(inverted, Relaxed);
                }
            }
        }
    }

    /// k-dist′, if it was collected.
    pub fn take_k_dist_prime(&mut self) -> Vec<f64> {
        let inverted = std::mem::take(&mut self.k_dist_prime).into_iter();
        inverted.map(|bits| f64::from_bits(!bits.into_inner())).collect()
    }

    /// The listed rows and their distances. Where a query has more than k copies, any k may be listed,
    /// unless this was made [`Self::with_lowest_copies`].
    pub fn into_lists(self) -> (Vec<u32>, Vec<f64>) {
        let distances = self.distances.into_iter().map(|bits| f64::from_bits(bits.into_inner()));
        (unshared(self.rows), distances.collect())
    }
}
