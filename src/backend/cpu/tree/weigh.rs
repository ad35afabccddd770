//! Adding up the weights of each query's neighbours.

use super::TreeSearch;
use super::list::Lists;
use super::walk::{Visitor, Walker};
use crate::geometry::density::{Density, Tally};
use crate::index::{LEAF, Node};
use crate::runtime::Result;
use crate::runtime::bits::{self, ones};
use crate::runtime::memory::{reserved, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::simd::Scalar;

impl<T: Scalar> TreeSearch<'_, T> {
    pub(super) fn arrange_weights(&self, density: Density) -> Result<TreeWeights> {
        let shape = &self.tree.shape;
        let mut points: Vec<[f64; LEAF]> = zeroed(shape.leaves())?;
        let tasks = self.order.chunks(TASK_SIZE).zip(points.as_flattened_mut().chunks_mut(TASK_SIZE));
        parallel::for_each(tasks, |(rows, weights)| {
            weights.iter_mut().zip(rows).for_each(|(weight, &row)| *weight = density.weight(row));
        });
        let mut totals = reserved(shape.ids())?;
        totals.extend(points.iter().map(|weights| tally(weights, u32::MAX)));
        Ok(TreeWeights { points, totals: shape.summarise(totals, Tally::default(), |a, b| a + b) })
    }
}

pub(super) struct TreeWeights {
    /// By leaf and lane.
    points: Vec<[f64; LEAF]>,
    /// By node.
    totals: Vec<Tally>,
}

impl TreeWeights {
    /// The lanes of the walker's leaf that are core.
    pub fn cores<T: Scalar>(&self, walker: &mut Walker<T>, density: Density) -> Result<u32> {
        let leaf = walker.probe.leaf;
        let lanes = walker.search.queries.shape.lanes(leaf);
        let mut weigh = Weigh { density, weights: self, tallies: [Tally::default(); LEAF] };
        walker.start(leaf, lanes);
        walker.search_all(&mut weigh)?;
        let mut cores = lanes & !walker.alive;
        for lane in ones(walker.alive) {
            let is_core = match density.verdict(weigh.tallies[lane]) {
                Some(verdict) => verdict,
                None => {
                    let mut lists = Lists::default();
                    walker.start(leaf, 1 << lane);
                    walker.search_all(&mut lists)?;
                    density.exact_verdict(&mut lists.0[lane])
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

impl<T: Scalar> Visitor<T> for Weigh<'_> {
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
