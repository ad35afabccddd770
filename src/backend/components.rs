//! Borůvka's algorithm for the minimum spanning tree under mutual reachability.
//!
//! It works in sums, not distances: the two are ordered alike, so they have the same trees. A pair
//! weighs the greatest of its sum and its two rows' *core sums*. Each round, a back end finds the
//! lightest edge out of every component, starting from what the neighbour lists already show.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::runtime::forest::Forest;
use crate::index::{row_order, sample};
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::runtime::run::{Phase, Run};
use crate::geometry::space::Space;
use crate::runtime::{Error, Result};

/// A weight's bits, which are ordered as it is, and two rows.
pub(crate) type Edge = (u64, u32, u32);

const NO_EDGE: u64 = f64::INFINITY.to_bits();
/// As a lead: every listed row is in the same component.
const SPENT: u32 = u32::MAX;

pub(crate) struct Spanning<'a> {
    space: &'a Space<'a>,
    reduced_cores: &'a [f64],
    /// `k` near rows for each row.
    lists: &'a [u32],
    k: usize,
    /// Whether a row's core sum is at least its sum to each row of its list.
    lists_are_within_cores: bool,
    forest: Forest,
    /// By row, its component's root.
    components: Vec<u32>,
    /// By root, the lightest edge offered so far.
    bounds: Vec<AtomicU64>,
    /// By row, the last edge with which it lowered its component's bound. The weight is inverted, and 0
    /// for no edge.
    weights: Vec<AtomicU64>,
    partners: Vec<AtomicU32>,
    /// By row, the lightest of its listed rows that was last seen in another component, or [`SPENT`].
    leads: Vec<u32>,
    /// The largest component. The others find its edges, so it need not search.
    resting: u32,
    edges: Vec<Edge>,
}

impl<'a> Spanning<'a> {
    pub fn new(
        space: &'a Space<'a>,
        reduced_cores: &'a [f64],
        lists: &'a [u32],
        lists_are_within_cores: bool,
    ) -> Result<Self> {
        let len = space.len();
        Ok(Self {
            space,
            reduced_cores,
            lists,
            k: lists.len() / len,
            lists_are_within_cores,
            forest: Forest::new(len)?,
            components: row_order(len)?,
            bounds: zeroed(len)?,
            weights: zeroed(len)?,
            partners: zeroed(len)?,
            leads: row_order(len)?,
            resting: 0,
            edges: Vec::with_capacity(len - 1),
        })
    }

    /// Runs the rounds that are left. `search` must [`Self::offer`], for each row that
    /// [`Self::is_searching`], every edge to another component that is below its [`Self::bound`].
    /// After an error, another call carries on.
    pub fn complete(&mut self, run: &Run, mut search: impl FnMut(&Self) -> Result<()>) -> Result<()> {
        while self.edges.len() + 1 < self.space.len() {
            run.begin(Phase::Span, self.space.len())?;
            self.start_round();
            if let Err(error) = search(self) {
                self.weights.iter().for_each(|weight| weight.store(0, Relaxed));
                return Err(error);
            }
            let before = self.edges.len();
            self.take_edges();
            if self.edges.len() == before {
                // Every edge left has overflowed.
                return Err(Error::RangeTooWide);
            }
        }
        Ok(())
    }

    pub fn into_edges(self) -> Vec<Edge> {
        self.edges
    }

    /// How many near rows each row lists.
    pub fn k(&self) -> usize {
        self.k
    }

    #[inline(always)]
    pub fn reduced_core(&self, row: u32) -> f64 {
        self.reduced_cores[row as usize]
    }

    #[inline(always)]
    pub fn component(&self, row: u32) -> u32 {
        self.components[row as usize]
    }

    /// The weight that an edge from this row must be below. It only falls during a round.
    #[inline(always)]
    pub fn bound(&self, row: u32) -> f64 {
        f64::from_bits(self.bounds[self.component(row) as usize].load(Relaxed))
    }

    #[inline(always)]
    pub fn is_resting(&self, component: u32) -> bool {
        component == self.resting
    }

    #[inline(always)]
    pub fn is_searching(&self, row: u32) -> bool {
        !self.is_resting(self.component(row)) && self.reduced_core(row) < self.bound(row)
    }

    /// Weighs an edge to another component in f64, and returns whether it is the lightest so far. Only
    /// one thread at a time may offer edges from a row.
    #[inline]
    pub fn offer(&self, row: u32, other: u32) -> bool {
        self.offer_at(row, other, self.space.sum(row as usize, other as usize))
    }

    #[inline(always)]
    fn offer_at(&self, row: u32, other: u32, sum: f64) -> bool {
        let weight =
            [sum, self.reduced_core(row), self.reduced_core(other)].map(f64::to_bits).into_iter().fold(0, u64::max);
        let bound = &self.bounds[self.component(row) as usize];
        // A bound falls to each value once, so exactly one row ends up holding it.
        let is_lightest = weight < bound.load(Relaxed) && weight < bound.fetch_min(weight, Relaxed);
        if is_lightest {
            self.weights[row as usize].store(!weight, Relaxed);
            self.partners[row as usize].store(other, Relaxed);
        }
        is_lightest
    }

    fn start_round(&mut self) {
        let len = self.space.len();
        parallel::for_each(
            ranges(len, STRIDE).zip(self.components.chunks_mut(STRIDE)),
            |(rows, components)| {
                let mut last = (u32::MAX, 0);
                for (row, component) in rows.zip(components) {
                    if *component != last.0 {
                        last = (*component, self.forest.find(*component));
                    }
                    *component = last.1;
                    if last.1 as usize == row {
                        self.bounds[row].store(NO_EDGE, Relaxed);
                    }
                }
            },
        );
        let mut picked: Vec<u32> = sample(len, 256).map(|row| self.components[row]).collect();
        picked.sort_unstable();
        self.resting = picked.chunk_by(u32::eq).max_by_key(|run| run.len()).map_or(0, |run| run[0]);

        let mut leads = std::mem::take(&mut self.leads);
        parallel::for_each(ranges(len, STRIDE).zip(leads.chunks_mut(STRIDE)), |(rows, leads)| {
            for (row, lead) in rows.map(|row| row as u32).zip(leads) {
                if *lead != SPENT && self.is_searching(row) {
                    self.follow(row, lead);
                }
                // Any edge at all keeps a search from starting with unlimited reach.
                for other in [row.saturating_sub(1), (row + 1).min(len as u32 - 1)] {
                    if self.component(other) != self.component(row) && self.bound(row) == f64::INFINITY {
                        self.offer(row, other);
                    }
                }
            }
        });
        self.leads = leads;
    }

    /// Offers a row's lead, after finding a new one if the last has joined its component.
    #[inline]
    fn follow(&self, row: u32, lead: &mut u32) {
        let own = self.component(row);
        if self.component(*lead) == own {
            let weight = |other: u32| {
                let is_own = u64::from(self.component(other) == own);
                self.reduced_core(other).to_bits() >> 31 << 31 | u64::from(other) | is_own << 63
            };
            let list = &self.lists[row as usize * self.k..][..self.k];
            // The low bits of a core sum give way to its row, since a lead need only be good.
            let lightest = list.iter().map(|&other| weight(other)).fold(u64::MAX, u64::min);
            *lead = if lightest >> 63 == 0 { lightest as u32 & u32::MAX >> 1 } else { SPENT };
        }
        if *lead != SPENT {
            let sum =
                if self.lists_are_within_cores { 0.0 } else { self.space.sum(row as usize, *lead as usize) };
            self.offer_at(row, *lead, sum);
        }
    }

    /// Adds each component's lightest edge. Edges that would close a cycle all weigh the same, so it
    /// does not matter which of them is left out.
    fn take_edges(&mut self) {
        let taken = parallel::map(ranges(self.space.len(), STRIDE), |rows| {
            let mut taken: Vec<Edge> = Vec::new();
            for row in rows.filter(|&row| self.weights[row].load(Relaxed) != 0) {
                let (weight, other) = (!self.weights[row].load(Relaxed), self.partners[row].load(Relaxed));
                self.weights[row].store(0, Relaxed);
                let row = row as u32;
                if weight == self.bound(row).to_bits()
                    && self.component(row) != self.resting
                    && self.forest.join(row, other).1
                {
                    taken.push((weight, row, other));
                }
            }
            taken
        });
        taken.into_iter().for_each(|edges| self.edges.extend(edges));
    }
}
