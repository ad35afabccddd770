//! One leaf's search of the tree: outward from itself, carrying a mask of the lanes that still reach.

use super::TreeSearch;
use super::kernel::{Found, Probe, Tile};
use super::trail::Step;
use crate::runtime::bits::{self, ones};
use crate::backend::cpu::referee::Pairs;
use crate::index::{FAN, LEAF, Node};
use crate::runtime::simd::Lane;
use crate::runtime::{Error, Result};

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
    boxes: &'s [[[T; FAN]; 2]],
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
        let boxes = search.tree.arrays().1;
        Self { search, probe, boxes, tile: Tile::default(), alive: 0, pairs: Pairs::default(), failure: None }
    }

    pub fn start(&mut self, leaf: usize, lanes: u32) {
        (self.probe.leaf, self.alive) = (leaf, lanes);
        self.tile.counts = [0; LEAF];
    }

    /// Visits the probe's own leaf, then the others.
    pub fn search_all(&mut self, visitor: &mut impl Visitor<T>) -> Result<()> {
        self.retrace(visitor, &[Step { leaf: self.probe.leaf as u32, lanes: self.alive }])?;
        self.search_others(visitor)
    }

    /// Visits the siblings of each of the probe's ancestors, lowest height first.
    pub fn search_others(&mut self, visitor: &mut impl Visitor<T>) -> Result<()> {
        let shape = &self.search.tree.shape;
        let mut enclosed = 0;
        for height in 0..shape.heights() {
            if self.alive == 0 {
                break;
            }
            if enclosed != self.alive {
                enclosed = self.alive;
                self.search.kernel.enclose(&mut self.probe, enclosed);
            }
            let (first, slot) = shape.ancestor(self.probe.leaf, height);
            self.visit_group(visitor, first, !(1 << slot), self.alive);
        }
        self.outcome()
    }

    /// Visits only the given leaves, with the given lanes.
    pub fn retrace(&mut self, visitor: &mut impl Visitor<T>, steps: &[Step]) -> Result<()> {
        for step in steps {
            let node = self.search.tree.shape.node(0, step.leaf as usize);
            if visitor.may_want(node) {
                self.descend(visitor, node, step.lanes);
            }
        }
        self.outcome()
    }

    /// The error that cut the last visit short, if one did.
    #[inline]
    pub fn outcome(&mut self) -> Result<()> {
        if self.failure.is_none() { Ok(()) } else { self.failure.take().map_or(Ok(()), Err) }
    }

    /// Gives the probe a node's box.
    #[inline]
    pub fn enclose_node(&mut self, node: Node) {
        let group = &self.boxes[node.id / FAN * self.probe.bounds.len()..];
        for (bounds, [lows, highs]) in self.probe.bounds.iter_mut().zip(group) {
            *bounds = [lows[node.id % FAN], highs[node.id % FAN]];
        }
    }

    /// Of the `chosen` nodes of a group, those near the probe's box that the visitor may want.
    #[inline]
    pub fn wanted_nodes(&self, visitor: &impl Visitor<T>, first: Node, chosen: u32) -> u32 {
        let near = chosen & self.search.kernel.near_nodes(&self.probe, first.id);
        bits::filter(near, |slot| visitor.may_want(first.sibling(slot)))
    }

    pub fn visit_group(&mut self, visitor: &mut impl Visitor<T>, first: Node, chosen: u32, lanes: u32) {
        let near = self.wanted_nodes(visitor, first, chosen);
        if near == 0 {
            return;
        }
        let mut reaching = [0; FAN];
        for slot in ones(self.search.kernel.fan_out(&self.probe, lanes, first.id, near, &mut reaching)) {
            self.descend(visitor, first.sibling(slot), reaching[slot % FAN] & self.alive);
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
