//! One round of Borůvka's algorithm, in which a back end finds the lightest edge out of each component.
//!
//! An edge's *weight* is the greatest of its ends' reduced distance and their two reduced core distances.
//! Reduced distances are ordered as distances are, so both give the same trees.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::geometry::space::Space;
use crate::index::row_order;
use crate::runtime::Result;
use crate::runtime::memory::zeroed;

pub(crate) struct Components<'a> {
    pub space: &'a Space<'a>,
    reduced_cores: &'a [f64],
    /// By row, the row that names its component.
    pub roots: Vec<u32>,
    /// By root, the bits of the lightest weight offered so far. They are ordered as the weights are.
    pub bounds: Vec<AtomicU64>,
    /// By row, the last edge with which it lowered its component's bound: the weight's bits inverted, or
    /// 0 for no edge, and the other end.
    weights: Vec<AtomicU64>,
    partners: Vec<AtomicU32>,
    /// The largest component. The others find its edges, so it need not search.
    pub largest: u32,
}

impl<'a> Components<'a> {
    /// Each row alone.
    pub fn new(space: &'a Space<'a>, reduced_cores: &'a [f64]) -> Result<Self> {
        let len = space.len();
        let (roots, bounds, weights, partners) = (row_order(len)?, zeroed(len)?, zeroed(len)?, zeroed(len)?);
        Ok(Self { space, reduced_cores, roots, bounds, weights, partners, largest: 0 })
    }

    #[inline(always)]
    pub fn reduced_core(&self, row: u32) -> f64 {
        self.reduced_cores[row as usize]
    }

    #[inline(always)]
    pub fn component(&self, row: u32) -> u32 {
        self.roots[row as usize]
    }

    /// The weight that an edge from this row must be below. It only falls during a round.
    #[inline(always)]
    pub fn bound(&self, row: u32) -> f64 {
        f64::from_bits(self.bounds[self.component(row) as usize].load(Relaxed))
    }

    /// The limit of a search for edges that weigh less than `bound`.
    #[inline(always)]
    pub fn limit_below(bound: f64) -> f64 {
        bound.next_down().max(0.0)
    }

    /// Whether a row could still find a lighter edge for its component.
    #[inline(always)]
    pub fn is_searching(&self, row: u32) -> bool {
        self.component(row) != self.largest && self.reduced_core(row) < self.bound(row)
    }

    /// Weighs an edge to another component in f64, and returns whether it is the lightest so far. Only
    /// one thread at a time may offer edges from a row.
    #[inline]
    pub fn offer(&self, row: u32, other: u32) -> bool {
        self.offer_at(row, other, self.space.reduced(row as usize, other as usize))
    }

    /// Like [`Self::offer`], for an edge whose reduced distance is known.
    #[inline(always)]
    pub fn offer_at(&self, row: u32, other: u32, reduced: f64) -> bool {
        let terms = [reduced, self.reduced_core(row), self.reduced_core(other)];
        let weight = terms.map(f64::to_bits).into_iter().fold(0, u64::max);
        let bound = &self.bounds[self.component(row) as usize];
        // A bound falls to each value once, so exactly one row ends up holding it.
        let is_lightest = weight < bound.load(Relaxed) && weight < bound.fetch_min(weight, Relaxed);
        if is_lightest {
            self.weights[row as usize].store(!weight, Relaxed);
            self.partners[row as usize].store(other, Relaxed);
        }
        is_lightest
    }

    /// Forgets the edge that a row last offered, and returns its other end if it is its component's lightest.
    #[inline]
    pub fn take_edge(&self, row: u32) -> Option<u32> {
        let inverted = self.weights[row as usize].load(Relaxed);
        if inverted == 0 {
            return None;
        }
        self.weights[row as usize].store(0, Relaxed);
        let is_lightest = !inverted == self.bound(row).to_bits() && self.component(row) != self.largest;
        is_lightest.then(|| self.partners[row as usize].load(Relaxed))
    }
}
