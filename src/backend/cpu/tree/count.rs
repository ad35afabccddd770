//! Counting and weighing neighbours.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::TreeSearch;
use super::link::Split;
use super::trail::{Trail, Trails};
use super::walk::{Visitor, Walker};
use crate::runtime::Result;
use crate::runtime::bits::{self, ones};
use crate::geometry::density::{Density, Tally};
use crate::index::{LEAF, Node};
use crate::runtime::memory::zeroed;
use crate::runtime::run::Phase;
use crate::runtime::simd::Lane;

/// Up to this many, stopping early is cheaper than testing whether a whole node is within eps.
const FEW_NEEDED: u32 = 2 * LEAF as u32;

impl<T: Lane> TreeSearch<'_, T> {
    /// Finds each leaf's core points and splits them into pieces. Returns the trail of the other
    /// points, where counting leaves one.
    pub(super) fn find_cores(&self, density: Density, splits: &mut [Split]) -> Result<Option<Trails>> {
        let shape = &self.tree.shape;
        let weights = density.weights.map(|_| self.arrange_weights(density)).transpose()?;
        self.referee.job.run.begin(Phase::Count, shape.leaves())?;
        let count = || Count { needed: density.count(), trail: Trail::default() };
        let counters = self.each_leaf_with(splits, count, |walker, count, leaf, split| {
            let lanes = shape.lanes(leaf);
            walker.start(leaf, lanes);
            // Where points are dense, many have all of their own leaf within eps.
            let whole = walker.covering(shape.node(0, leaf), lanes);
            walker.tile.inside = [lanes; LEAF];
            walker.tile.counts = std::array::from_fn(|lane| (whole >> lane & 1) * lanes.count_ones());
            count.leaf(walker, leaf, lanes & !whole);
            count.trail.note(leaf, whole & walker.alive);
            let own_neighbors = walker.tile.inside;
            if let Some(weights) = &weights {
                split.set(leaf, weights.cores(walker, density, leaf)?, &own_neighbors);
                count.trail = Trail::default();
                return Ok(());
            }
            walker.search_others(count)?;
            split.set(leaf, lanes & !walker.alive, &own_neighbors);
            let lonely = if walker.alive == 0 { 0 } else { self.kernel.short_of(&walker.tile.counts, 2) };
            count.trail.close(walker.alive & !lonely, count.needed <= FEW_NEEDED);
            Ok(())
        })?;
        Ok(weights.is_none().then(|| Trails(counters.into_iter().map(|count| count.trail).collect())))
    }

    /// Every row's whole count.
    pub(super) fn count_all(&self) -> Result<Vec<u32>> {
        self.referee.job.run.begin(Phase::Count, self.tree.shape.leaves())?;
        let counts: Vec<AtomicU32> = zeroed(self.order.len())?;
        self.map_leaves(|walker, leaf| {
            walker.start(leaf, self.tree.shape.lanes(leaf));
            walker.search_all(&mut Count { needed: u32::MAX, trail: Trail::default() })?;
            for (&row, count) in self.order[leaf * LEAF..].iter().zip(walker.tile.counts) {
                counts[row as usize].store(count, Relaxed);
            }
            Ok(())
        })?;
        Ok(counts.into_iter().map(AtomicU32::into_inner).collect())
    }

    fn arrange_weights(&self, density: Density) -> Result<TreeWeights> {
        let points = self.map_leaves(|_, leaf| {
            let weight = |lane| self.order.get(leaf * LEAF + lane).map_or(0.0, |&row| density.weight(row));
            Ok(std::array::from_fn::<f64, LEAF, _>(weight))
        })?;
        let totals = self.map_leaves(|_, leaf| Ok(tally(&points[leaf], u32::MAX)))?;
        Ok(TreeWeights { points, totals: self.tree.shape.summarise(totals, Tally::default(), |a, b| a + b) })
    }
}

struct TreeWeights {
    /// By leaf and lane.
    points: Vec<[f64; LEAF]>,
    /// By node.
    totals: Vec<Tally>,
}

impl TreeWeights {
    fn cores<T: Lane>(&self, walker: &mut Walker<T>, density: Density, leaf: usize) -> Result<u32> {
        let lanes = walker.search.tree.shape.lanes(leaf);
        let mut weigh = Weigh { density, weights: self, tallies: [Tally::default(); LEAF] };
        walker.start(leaf, lanes);
        walker.search_all(&mut weigh)?;
        let mut cores = lanes & !walker.alive;
        for lane in ones(walker.alive) {
            let is_core = match density.verdict(weigh.tallies[lane]) {
                Some(verdict) => verdict,
                None => {
                    let mut list = List(Vec::new());
                    walker.start(leaf, 1 << lane);
                    walker.search_all(&mut list)?;
                    density.settle(&mut list.0)
                }
            };
            cores |= u32::from(is_core) << lane;
        }
        Ok(cores)
    }
}

fn tally(weights: &[f64; LEAF], lanes: u32) -> Tally {
    ones(lanes).fold(Tally::default(), |tally, lane| tally + Tally::of(weights[lane % LEAF]))
}

impl<T: Lane> Walker<'_, T> {
    /// Those of `lanes` that have all of a node within eps.
    pub(super) fn covering(&self, node: Node, lanes: u32) -> u32 {
        lanes & self.search.kernel.covering(self.probe.leaf, node.id, self.search.band.inside)
    }

    /// Compares lanes with all the points of a leaf, and returns those with a neighbour there.
    pub(super) fn compare_all(&mut self, lanes: u32, other: usize) -> u32 {
        self.compare(lanes, other, self.search.tree.shape.lanes(other)).lanes
    }
}

/// Counts into the walker's tile. A lane stops at `needed`.
struct Count {
    needed: u32,
    trail: Trail,
}

impl<T: Lane> Visitor<T> for Count {
    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        let whole = if self.needed > FEW_NEEDED { walker.covering(node, lanes) } else { 0 };
        if whole != 0 {
            let size = walker.search.tree.shape.positions(node).len() as u32;
            ones(whole).for_each(|lane| walker.tile.counts[lane] += size);
            walker.alive &= walker.search.kernel.short_of(&walker.tile.counts, self.needed);
        }
        lanes & !whole
    }

    #[inline]
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let near = walker.compare_all(lanes, other);
        walker.alive &= walker.search.kernel.short_of(&walker.tile.counts, self.needed);
        self.trail.note(other, near & walker.alive);
    }
}

/// Adds up weights. A lane stops once it is surely core.
struct Weigh<'a> {
    density: Density<'a>,
    weights: &'a TreeWeights,
    tallies: [Tally; LEAF],
}

impl Weigh<'_> {
    /// Adds to some lanes, and returns those that are finished.
    fn add(&mut self, lanes: u32, more: impl Fn(usize) -> Tally) -> u32 {
        bits::filter(lanes, |lane| {
            self.tallies[lane] = self.tallies[lane] + more(lane);
            self.density.is_reached(self.tallies[lane])
        })
    }
}

impl<T: Lane> Visitor<T> for Weigh<'_> {
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        let (whole, total) = (walker.covering(node, lanes), self.weights.totals[node.id]);
        walker.alive &= !self.add(whole, |_| total);
        lanes & !whole
    }

    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (near, weights) = (walker.compare_all(lanes, other), &self.weights.points[other]);
        walker.alive &= !self.add(near, |lane| tally(weights, walker.tile.inside[lane]));
    }
}

/// Lists the rows of a single lane's neighbours.
struct List(Vec<u32>);

impl<T: Lane> Visitor<T> for List {
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        for lane in ones(walker.compare_all(lanes, other)) {
            self.0.extend(ones(walker.tile.inside[lane]).map(|at| walker.search.order[other * LEAF + at]));
        }
    }
}
