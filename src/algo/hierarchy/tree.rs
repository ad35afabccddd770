//! The minimum spanning tree under mutual reachability, and how it is built from points.

use super::boruvka::Boruvka;
use crate::algo::neighbors::nearest;
use crate::algo::{Input, Pairing};
use crate::backend::Question;
use crate::backend::neighborhoods::Neighborhoods;
use crate::geometry::space::Space;
use crate::index::{Layout, row_order};
use crate::runtime::memory::{copied, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::{Error, MAX_K, Phase, Result};

/// Up to this many dimensions, the points are first copied into spatial order, which keeps every
/// later step within the cache. Above it, a search of all pairs is likely and gains nothing.
const MOST_REORDERED_DIMS: usize = 32;
/// The neighbours of each point that are enough to start the search for the tree well.
pub(crate) const FEW_LISTED: usize = 12;

/// Two positions, and the least eps at which they are core and neighbours.
#[derive(Debug, Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Edge {
    pub weight: f64,
    pub ends: [u32; 2],
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SpanningTree {
    pub min_samples: usize,
    /// The row at each position. Everything else is by position.
    pub order: Vec<u32>,
    /// The least eps at which each point is core.
    pub core_distances: Vec<f64>,
    /// Lightest first. Among equal weights, which edges were picked depends on timing, but the
    /// components that they form do not, and only those are ever shown.
    pub edges: Vec<Edge>,
}

/// The same number of near points for each position, nearest first. The last is at the core distance.
#[derive(Debug, Clone, Default)]
pub(crate) struct NeighborLists {
    pub positions: Vec<u32>,
    pub distances: Vec<f64>,
}

/// What to build.
#[derive(Clone, Copy)]
pub(crate) struct TreeSettings {
    pub min_samples: usize,
    /// The most neighbours to keep for each point.
    pub listed: usize,
    /// Multiplies every core distance.
    pub alpha: f64,
    pub has_k_dist_prime: bool,
}

impl TreeSettings {
    /// For a tree whose size does not grow with min_samples.
    pub fn brief(min_samples: usize) -> Self {
        Self { min_samples, listed: FEW_LISTED, alpha: 1.0, has_k_dist_prime: false }
    }
}

pub(crate) struct Built {
    pub tree: SpanningTree,
    pub neighbors: NeighborLists,
    /// By position, if it was asked for.
    pub k_dist_prime: Vec<f64>,
}

impl SpanningTree {
    pub fn rows(&self) -> usize {
        self.order.len()
    }

    pub fn in_row_order<T: bytemuck::Zeroable + Send>(&self, value: impl Fn(usize) -> T) -> Result<Vec<T>> {
        let mut values = zeroed(self.rows())?;
        self.order.iter().enumerate().for_each(|(position, &row)| values[row as usize] = value(position));
        Ok(values)
    }

    /// The edges whose weights are above 0 and finite. Supplied distances can leave rows apart at every eps.
    pub fn positive_edges(&self) -> &[Edge] {
        let finite = &self.edges[..self.edges.partition_point(|edge| edge.weight.is_finite())];
        &finite[finite.partition_point(|edge| edge.weight == 0.0)..]
    }
}

/// How many neighbours decide whether one of this many rows is core.
pub(crate) fn checked_k(rows: usize, min_samples: usize) -> Result<usize> {
    let k = min_samples.checked_sub(1).ok_or(Error::ZeroMinSamples)?;
    if rows > 0 && min_samples > rows {
        return Err(Error::MinSamplesAboveRows { min_samples, rows });
    }
    if k > MAX_K { Err(Error::MinSamplesTooLarge(min_samples)) } else { Ok(k) }
}

pub(crate) fn sort_edges(edges: &mut [Edge]) {
    // Weights are not negative, so their bits are ordered as they are.
    parallel::sort_by_key(edges, |edge| edge.weight.to_bits());
}

pub(crate) fn build(input: Input, settings: TreeSettings) -> Result<Built> {
    input.refuse_weights()?;
    let (rows, k) = (input.rows(), checked_k(input.rows(), settings.min_samples)?);
    let is_reordered = rows > 1 && input.space.dims() <= MOST_REORDERED_DIMS;
    input.afford_search(
        64 + 12 * k.min(settings.listed) + if is_reordered { input.space.row_bytes() } else { 0 },
    )?;
    if !is_reordered {
        return build_in_order(input, row_order(rows)?, settings);
    }
    let order = copied(input.indexed().spatial_order(input.level)?)?;
    let (space, layout) = (&input.space.select(&order)?, &Layout::already_in_order(rows)?);
    build_in_order(Input { space, layout, ..input }, order, settings)
}

/// Here the input's rows are the tree's positions.
fn build_in_order(input: Input, order: Vec<u32>, settings: TreeSettings) -> Result<Built> {
    let TreeSettings { min_samples, alpha, .. } = settings;
    let (space, len, k, pairing) =
        (input.space, input.rows(), min_samples - 1, Pairing::new(input, None, None)?);
    let mut tree = SpanningTree { min_samples, order, core_distances: zeroed(len)?, edges: Vec::new() };
    let (mut reduced_cores, mut neighbors, mut k_dist_prime) =
        (zeroed(len)?, NeighborLists::default(), Vec::new());
    let listed = k.min(settings.listed);
    if k > 0 && len > 0 {
        let mut found = Neighborhoods::for_rows(len, k, listed)?;
        if settings.has_k_dist_prime {
            found = found.with_k_dist_prime()?;
        }
        nearest::search(&pairing, &found)?;
        k_dist_prime = found.take_k_dist_prime();
        (neighbors.positions, neighbors.distances) = found.into_lists();
        let tasks = tree.core_distances.chunks_mut(TASK_SIZE).zip(reduced_cores.chunks_mut(TASK_SIZE));
        parallel::for_each(ranges(len, TASK_SIZE).zip(tasks), |(rows, (distances, reduced))| {
            for ((row, distance), reduced) in rows.zip(distances).zip(reduced) {
                let last = (row + 1) * listed - 1;
                *distance = neighbors.distances[last] * alpha;
                let kth = neighbors.positions[last] as usize;
                *reduced = if alpha == 1.0 { space.reduced(row, kth) } else { space.limit(*distance) };
            }
        });
    }
    if len > 1 {
        let mut boruvka = Boruvka::new(space, &reduced_cores, &neighbors.positions, alpha >= 1.0)?;
        pairing
            .ask(Question::Nearest { k: listed.max(1) }, |searcher| boruvka.complete(input.run, searcher))?;
        tree.edges = boruvka.into_edges();
        input.run.begin(Phase::Number, 1)?;
        finish_weights(space, &mut tree.edges)?;
    }
    Ok(Built { tree, neighbors, k_dist_prime })
}

/// Turns the weights from reduced distances into distances, and sorts the edges.
fn finish_weights(space: &Space, edges: &mut [Edge]) -> Result<()> {
    parallel::try_for_each(edges.chunks_mut(TASK_SIZE), |edges| {
        edges
            .iter_mut()
            .try_for_each(|edge| space.checked_distance_of(edge.weight).map(|found| edge.weight = found))
    })?;
    sort_edges(edges);
    Ok(())
}
