//! One leaf of queries walking the tree, with a mask of the lanes that reach each node.

use super::TreeSearch;
use super::kernel::{Found, Probe, Tile};
use super::neighbor_leaves::Visit;
use crate::backend::cpu::fallback::PairCounts;
use crate::index::{FAN, LEAF, Node};
use crate::runtime::bits::{self, ones};
use crate::runtime::simd::Scalar;
use crate::runtime::{Error, Result};

/// What a walk is for.
pub(super) trait Visitor<T: Scalar> {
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
    pub probe: Probe<'s, T>,
    pub tile: Tile,
    /// The lanes still searching.
    pub alive: u32,
    pub pairs: PairCounts,
    failure: Option<Error>,
}

impl<'s, T: Scalar> Walker<'s, T> {
    pub fn new(search: &'s TreeSearch<'s, T>) -> Self {
        let reach = search.band.outside;
        let probe = Probe {
            leaf: 0,
            points: &[],
            home: 0,
            reach: [reach; LEAF],
            widest: reach,
            bounds: vec![[reach; 2]; search.tree.dims],
        };
        Self { search, probe, tile: Tile::default(), alive: 0, pairs: PairCounts::default(), failure: None }
    }

    /// Readies some lanes of a leaf of queries.
    #[inline]
    pub fn start(&mut self, leaf: usize, lanes: u32) {
        (self.probe.leaf, self.probe.home, self.alive) = (leaf, leaf, lanes);
        self.probe.points = self.search.queries.leaf(leaf);
        self.tile.counts = [0; LEAF];
    }

    /// The query in one of the probe's lanes.
    #[inline(always)]
    pub fn query(&self, lane: usize) -> u32 {
        self.search.query_order[self.probe.leaf * LEAF + lane]
    }

    /// Visits every leaf within reach. Indexed rows start from their own leaf, and other queries at the top.
    pub fn search_all(&mut self, visitor: &mut impl Visitor<T>) -> Result<()> {
        if self.search.is_own() {
            return self.search_from_home(visitor);
        }
        let shape = &self.search.tree.shape;
        self.search.kernel.enclose(&mut self.probe, self.alive);
        self.visit_siblings(visitor, shape.node(shape.heights() - 1, 0), u32::MAX, self.alive);
        self.outcome()
    }

    /// Visits the probe's home leaf, then the others.
    pub fn search_from_home(&mut self, visitor: &mut impl Visitor<T>) -> Result<()> {
        self.visit_leaves(visitor, &[Visit { leaf: self.probe.home as u32, lanes: self.alive }])?;
        self.search_others(visitor)
    }

    /// Visits the siblings of the home leaf and of each of its ancestors, lowest height first.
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
            let (first, slot) = shape.ancestor(self.probe.home, height);
            self.visit_siblings(visitor, first, !(1 << slot), self.alive);
        }
        self.outcome()
    }

    /// Visits only the given leaves, with the given lanes.
    pub fn visit_leaves(&mut self, visitor: &mut impl Visitor<T>, visits: &[Visit]) -> Result<()> {
        for visit in visits {
            let node = self.search.tree.shape.node(0, visit.leaf as usize);
            if visitor.may_want(node) {
                self.descend(visitor, node, visit.lanes);
            }
        }
        self.outcome()
    }

    /// Ends the walk, which then returns this error.
    #[cold]
    pub fn fail(&mut self, error: Error) {
        (self.alive, self.failure) = (0, Some(error));
    }

    /// The error that cut the last visit short, if one did.
    #[inline]
    pub fn outcome(&mut self) -> Result<()> {
        if self.failure.is_none() { Ok(()) } else { self.failure.take().map_or(Ok(()), Err) }
    }

    /// Gives the probe a node's box.
    #[inline]
    pub fn enclose_node(&mut self, node: Node) {
        self.probe
            .bounds
            .iter_mut()
            .zip(self.search.tree.box_of(node))
            .for_each(|(bounds, ends)| *bounds = ends);
    }

    /// Of the `chosen` siblings, those near the probe's box that the visitor may want.
    #[inline]
    pub fn wanted_nodes(&self, visitor: &impl Visitor<T>, first: Node, chosen: u32) -> u32 {
        let near = chosen & self.search.kernel.near_nodes(&self.probe, first.id);
        bits::filter(near, |slot| visitor.may_want(first.sibling(slot)))
    }

    pub fn visit_siblings(&mut self, visitor: &mut impl Visitor<T>, first: Node, chosen: u32, lanes: u32) {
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
            return self.visit_siblings(visitor, first, u32::MAX, lanes);
        }
        visitor.leaf(self, node.rank, lanes);
        if self.pairs.is_due()
            && let Err(error) = self.search.fallback.report(&mut self.pairs, 0)
        {
            self.fail(error);
        }
    }

    /// Fills the tile with the exact neighbours of `lanes` among the lanes `among` of `other`.
    #[inline]
    pub fn compare(&mut self, lanes: u32, other: usize, among: u32) -> Found {
        let search = self.search;
        let mut found = search.kernel.compare(&self.probe, lanes, other, among, search.band, &mut self.tile);
        self.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        if found.any_unsure {
            self.settle(lanes, other, &mut found);
        }
        found
    }

    /// Decides the tile's unsure pairs in f64.
    #[cold]
    fn settle(&mut self, lanes: u32, other: usize, found: &mut Found) {
        let search = self.search;
        for lane in ones(lanes) {
            let query = self.query(lane);
            let inside = bits::filter(self.tile.not_outside[lane] ^ self.tile.inside[lane], |at| {
                search.fallback.is_within(query, search.order[other * LEAF + at], &mut self.pairs)
            });
            self.tile.inside[lane] |= inside;
            self.tile.counts[lane] += inside.count_ones();
            found.lanes |= u32::from(inside != 0) << lane;
            found.others |= inside;
        }
    }
}

impl<T: Scalar> Walker<'_, T> {
    /// Those of `lanes` that have all of a node within eps.
    pub(super) fn covering(&self, node: Node, lanes: u32) -> u32 {
        lanes & self.search.kernel.covering(&self.probe, node.id, self.search.band.inside)
    }

    /// Compares lanes with all the points of a leaf, and returns those with a neighbour there.
    pub(super) fn compare_all(&mut self, lanes: u32, other: usize) -> u32 {
        self.compare(lanes, other, self.search.tree.shape.lanes(other)).lanes
    }
}
