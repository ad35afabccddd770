//! One leaf's search of the tree: outward from itself, carrying a mask of the lanes that still reach.

use std::ops::Range;

use super::TreeSearch;
use super::kernel::{Found, Probe, Tile};
use crate::bits::{self, ones};
use crate::cpu::referee::Pairs;
use crate::index::{FAN, LEAF, Node};
use crate::simd::Lane;
use crate::{Error, Result};

/// What a walk is for.
pub(super) trait Visitor<T: Lane> {
    /// A quick first test, before any lane is measured against the node.
    fn may_want(&self, _node: Node) -> bool {
        true
    }

    /// Which of the lanes that reach a node should go into it.
    fn enter(&mut self, _walker: &mut Walker<T>, _node: Node, lanes: u32) -> u32 {
        lanes
    }

    /// Takes the lanes that reach a leaf. Finished lanes are taken out of `walker.alive`.
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32);
}

/// A task's working state.
pub(super) struct Walker<'s, T> {
    pub search: &'s TreeSearch<'s, T>,
    pub probe: Probe<T>,
    pub tile: Tile,
    /// The lanes still searching.
    pub alive: u32,
    pub pairs: Pairs,
    failure: Option<Error>,
}

impl<'s, T: Lane> Walker<'s, T> {
    pub fn new(search: &'s TreeSearch<'s, T>) -> Self {
        let reach = search.band.outside;
        let probe = Probe {
            leaf: 0,
            reach: [reach; LEAF],
            widest: reach,
            bounds: vec![[reach; 2]; search.tree.dims],
        };
        Self { search, probe, tile: Tile::default(), alive: 0, pairs: Pairs::default(), failure: None }
    }

    pub fn start(&mut self, leaf: usize, lanes: u32) {
        (self.probe.leaf, self.alive) = (leaf, lanes);
        self.tile.counts = [0; LEAF];
    }

    /// Visits the probe's own leaf, then all others within reach.
    pub fn search_all(&mut self, visitor: &mut impl Visitor<T>) -> Result<()> {
        let own = self.search.tree.shape.node(0, self.probe.leaf);
        if visitor.may_want(own) {
            self.descend(visitor, own, self.alive);
        }
        self.climb(visitor, 0..self.search.tree.shape.heights(), |own| !(1 << own))
    }

    /// At each of `heights`, visits those siblings of the probe's ancestor that `chosen` picks by the
    /// ancestor's slot.
    pub fn climb(
        &mut self,
        visitor: &mut impl Visitor<T>,
        heights: Range<usize>,
        chosen: impl Fn(usize) -> u32,
    ) -> Result<()> {
        let mut enclosed = 0;
        for height in heights {
            let rank = self.probe.leaf >> (height * FAN.ilog2() as usize);
            let siblings = chosen(rank % FAN);
            if self.alive == 0 || siblings == 0 {
                continue;
            }
            if enclosed != self.alive {
                enclosed = self.alive;
                self.search.kernel.enclose(&mut self.probe, enclosed);
            }
            let first = self.search.tree.shape.node(height, rank - rank % FAN);
            self.visit_group(visitor, first, siblings, self.alive);
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn visit_group(&mut self, visitor: &mut impl Visitor<T>, first: Node, chosen: u32, lanes: u32) {
        let node = |slot| Node { rank: first.rank + slot, id: first.id + slot, ..first };
        let near = chosen & self.search.kernel.near_nodes(&self.probe, first.id);
        let near = bits::filter(near, |slot| visitor.may_want(node(slot)));
        if near == 0 {
            return;
        }
        let mut reaching = [0; FAN];
        for slot in ones(self.search.kernel.fan_out(&self.probe, lanes, first.id, near, &mut reaching)) {
            self.descend(visitor, node(slot), reaching[slot % FAN] & self.alive);
        }
    }

    #[inline(always)]
    fn descend(&mut self, visitor: &mut impl Visitor<T>, node: Node, lanes: u32) {
        let lanes = if lanes == 0 { 0 } else { visitor.enter(self, node, lanes) };
        if lanes == 0 {
            return;
        }
        if node.height > 0 {
            let first = self.search.tree.shape.node(node.height - 1, node.rank * FAN);
            return self.visit_group(visitor, first, u32::MAX, lanes);
        }
        visitor.leaf(self, node.rank, lanes);
        if self.pairs.is_due()
            && let Err(error) = self.search.referee.report(&mut self.pairs, 0)
        {
            (self.alive, self.failure) = (0, Some(error));
        }
    }

    /// Fills the tile with the exact neighbours of `lanes` among the lanes `among` of `other`.
    #[inline]
    pub fn compare(&mut self, lanes: u32, other: usize, among: u32) -> Found {
        let search = self.search;
        let mut found =
            search.kernel.compare(self.probe.leaf, lanes, other, among, search.band, &mut self.tile);
        self.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        if found.any_unsure {
            self.settle(lanes, other, &mut found);
        }
        found
    }

    #[cold]
    fn settle(&mut self, lanes: u32, other: usize, found: &mut Found) {
        let search = self.search;
        for lane in ones(lanes) {
            let row = search.order[self.probe.leaf * LEAF + lane];
            let inside = bits::filter(self.tile.not_outside[lane] ^ self.tile.inside[lane], |at| {
                search.referee.is_within(row, search.order[other * LEAF + at], search.limit, &mut self.pairs)
            });
            self.tile.inside[lane] |= inside;
            self.tile.counts[lane] += inside.count_ones();
            found.lanes |= u32::from(inside != 0) << lane;
            found.others |= inside;
        }
    }
}
