//! DBSCAN's clusters, border points included, at values of eps in equal ratios. Each such value is a *level*.

use super::tree::EpsTree;
use crate::algo::hierarchy::condensed::{Condensed, NONE, condense};
use crate::algo::hierarchy::tree::{Edge, SpanningTree};
use crate::runtime::memory::{collected, filled, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::{Cancel, Result};

/// The neighbours of each point that a tree keeps for the rule.
pub(crate) const LISTED: usize = 32;
/// The levels over which eps grows e times, so they are 0.4% apart.
const LEVELS_IN_E: f64 = 256.0;
/// Local dimensions above this come from tied distances, not from the data's shape.
const MOST_DIMENSIONS: f64 = 64.0;
/// Distances within this share of each other are tied, so that a change of unit cannot break a tie.
const TIE: f64 = 1e-9;

pub(super) struct LevelTree {
    /// Its weights are levels.
    pub condensed: Condensed,
    /// The branches that have a parent, in the order of their parents, and the larger first.
    children: Vec<u32>,
    /// The rows that are ever in a cluster.
    pub rows: f64,
    /// The points' local dimension.
    pub dimension: f64,
    /// The eps of level 0. Whatever happens below it happens there at once.
    floor: f64,
}

impl LevelTree {
    /// `spanning` is the tree of `lists`, or was lowered from it.
    pub fn new(spanning: &SpanningTree, lists: &EpsTree, floor: f64, cancel: &Cancel) -> Result<Self> {
        let (rows, log_floor) = (spanning.rows(), floor.ln());
        // Edges at infinity get twice the greatest other weight, so that every cluster's life ends.
        let most = (2.0 * spanning.positive_edges().last().map_or(floor, |edge| edge.weight)).min(f64::MAX);
        let level = |eps: f64| ((eps.min(most).ln() - log_floor) * LEVELS_IN_E + 0.5) as u32;
        // Each link is a level and two positions. Those of the border points come first.
        let mut links: Vec<[u32; 3]> = zeroed(rows + spanning.edges.len())?;
        let (borders, cores) = links.split_at_mut(rows);
        parallel::for_each(
            ranges(rows, TASK_SIZE).zip(borders.chunks_mut(TASK_SIZE)),
            |(positions, links)| {
                for (at, link) in positions.zip(links) {
                    if let Some((eps, core)) = first_reach(spanning, lists, at) {
                        *link = [level(eps), at as u32, core];
                    }
                }
            },
        );
        parallel::for_each(
            spanning.edges.chunks(TASK_SIZE).zip(cores.chunks_mut(TASK_SIZE)),
            |(edges, links)| {
                for (edge, link) in edges.iter().zip(links) {
                    *link = [level(edge.weight), edge.ends[0], edge.ends[1]];
                }
            },
        );
        links.retain(|link| link[1] != link[2]);
        let edges = by_level(links, level(most))?;
        let condensed = condense(rows, &edges, spanning.min_samples, cancel)?;
        let branches = &condensed.branches;
        let mut children =
            collected((0..branches.len() as u32).filter(|&at| branches[at as usize].parent != NONE))?;
        parallel::sort_by_key(&mut children, |&at| {
            u64::from(branches[at as usize].parent) << 32 | u64::from(!branches[at as usize].size)
        });
        let rows = condensed.steps.iter().map(|step| f64::from(step.rows)).sum();
        Ok(Self { condensed, children, rows, dimension: dimension(lists, spanning.min_samples)?, floor })
    }

    /// Each branch that has children, earliest first, with those children, largest first.
    pub fn families(&self) -> impl DoubleEndedIterator<Item = (usize, &[u32])> {
        let parent = |child: &u32| self.condensed.branches[*child as usize].parent as usize;
        self.children
            .chunk_by(move |a, b| parent(a) == parent(b))
            .map(move |family| (parent(&family[0]), family))
    }

    /// The level after which nothing changes.
    pub fn top(&self) -> usize {
        let Condensed { branches, steps, .. } = &self.condensed;
        branches.last().map_or(0.0, |last| last.start).max(steps.last().map_or(0.0, |last| last.weight))
            as usize
    }

    /// The log of how much a neighbourhood's volume grows over this many levels.
    pub fn growth(&self, levels: f64) -> f64 {
        levels * self.dimension / LEVELS_IN_E
    }

    /// The eps at which all that belongs to a level has happened.
    pub fn eps(&self, level: f64) -> f64 {
        (self.floor.ln() + (level + 0.5) / LEVELS_IN_E).exp().min(f64::MAX)
    }

    pub fn clusters_at(&self, level: f64) -> usize {
        self.condensed.branches.iter().filter(|branch| (branch.start..branch.end).contains(&level)).count()
    }
}

/// The eps at which a point becomes a border point, and the core point that reaches it. There is none if
/// two tie for that, since row order would pick between them.
#[inline]
fn first_reach(spanning: &SpanningTree, lists: &EpsTree, at: usize) -> Option<(f64, u32)> {
    let (near, distances) = lists.list(at);
    let used = (spanning.min_samples - 1).min(LISTED - 1);
    // Which rows are listed at the last distance depends on row order too.
    let end = distances[used - 1] * (1.0 - TIE);
    let (mut first, mut second, mut core) = (f64::INFINITY, spanning.core_distances[at], 0);
    for (&other, &distance) in near.iter().zip(distances).take_while(|pair| *pair.1 < end) {
        let eps = distance.max(spanning.core_distances[other as usize]);
        core = if eps < first { other } else { core };
        (first, second) = (first.min(eps), second.min(first.max(eps)));
    }
    (first < second * (1.0 - TIE)).then_some((first, core))
}

/// A counting sort.
fn by_level(links: Vec<[u32; 3]>, top: u32) -> Result<Vec<Edge>> {
    let mut starts = filled(0, top as usize + 2)?;
    links.iter().for_each(|link| starts[link[0] as usize + 1] += 1);
    (1..starts.len()).for_each(|level| starts[level] += starts[level - 1]);
    let mut edges: Vec<Edge> = zeroed(links.len())?;
    for [level, a, b] in links {
        edges[starts[level as usize]] = Edge { weight: level.into(), ends: [a, b] };
        starts[level as usize] += 1;
    }
    Ok(edges)
}

/// The points' local dimension, from how much further the k-th neighbour is than the first.
fn dimension(lists: &EpsTree, min_samples: usize) -> Result<f64> {
    let k = (min_samples - 1).clamp(2, LISTED - 1);
    let ratios =
        (0..lists.rows()).map(|at| lists.list(at).1).map(|distances| distances[k - 1] / distances[0]);
    let mut ratios = collected(ratios.map(f64::to_bits))?;
    // Copies and lattices have no growth to measure.
    ratios.retain(|&bits| (1.0 + TIE..f64::INFINITY).contains(&f64::from_bits(bits)));
    if ratios.is_empty() {
        return Ok(1.0);
    }
    let middle = ratios.len() / 2;
    let median = f64::from_bits(*ratios.select_nth_unstable(middle).1);
    // Among random points in d dimensions, d × log(ratio) is the largest of k − 1 exponential variables.
    let in_one = -(1.0 - 0.5f64.powf(1.0 / (k - 1) as f64)).ln();
    Ok((in_one / median.ln()).clamp(1.0, MOST_DIMENSIONS))
}
