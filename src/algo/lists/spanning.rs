//! The hierarchy from distances that the caller supplies, in linear memory.
//!
//! Edges stream past once. The best forest so far is kept, with the edges that beat it; whenever those
//! are as many as the rows, Kruskal's algorithm makes a better forest of both.

use std::marker::PhantomData;

use super::nearest::checked;
use crate::algo::hierarchy::tree::{Edge, NeighborLists, SpanningTree, checked_k, sort_edges};
use crate::algo::hierarchy::{HdbscanParams, HdbscanTree, Hierarchy};
use crate::backend::neighborhoods::Neighbor;
use crate::index::row_order;
use crate::runtime::budget::afford;
use crate::runtime::memory::{collected, filled, make_room, push, reserved, zeroed};
use crate::runtime::{Backend, Error, MAX_ROWS, Result, Stats};

const NO_PATH: f64 = f64::INFINITY;

/// Builds a [`Hierarchy`] from distances that you supply.
pub type HierarchyLists = TreeLists<Hierarchy>;
/// Builds an [`HdbscanTree`] from distances that you supply.
pub type HdbscanLists = TreeLists<HdbscanTree>;

/// Builds a spanning tree in two passes over the rows: one of their nearest, and one of all distances.
///
/// A distance that is infinite or not listed is beyond every eps. As in a [`crate::Graph`], a row's own
/// list decides whether it is core, and a pair is linked if either lists the other.
///
/// ```
/// use corescan::{Engine, HierarchyLists};
///
/// let matrix = [[0.0, 1.0, 5.0], [1.0, 0.0, 4.0], [5.0, 4.0, 0.0]];
/// let mut lists = HierarchyLists::new(3, 2)?;
/// for row in matrix {
///     lists.push_nearest((0..).zip(row))?;
/// }
/// for row in matrix {
///     lists.push_all((0..).zip(row), |_, distance| Ok(distance))?;
/// }
/// assert_eq!(lists.finish()?.cut(&Engine::default(), 2.0)?.labels, [0, 0, -1]);
/// # Ok::<(), corescan::Error>(())
/// ```
pub struct TreeLists<Tree> {
    k: usize,
    alpha: f64,
    /// The lists taken so far, in both passes.
    pushed: usize,
    core_distances: Vec<f64>,
    neighbors: NeighborLists,
    others: Vec<Neighbor>,
    /// The forest, then the edges that beat it.
    edges: Vec<Edge>,
    /// The forest's unions by size, uncompressed: each node's parent, and the weight that joined them.
    joins: Vec<(u32, f64)>,
    tree: PhantomData<Tree>,
}

impl HierarchyLists {
    /// Expects this many rows, which are at least `min_samples`.
    pub fn new(rows: usize, min_samples: usize) -> Result<Self> {
        Self::with_alpha(rows, min_samples, 1.0)
    }

    /// The hierarchy. Rows that no chain of finite distances connects are joined at infinity.
    pub fn finish(self) -> Result<Hierarchy> {
        self.into_tree().map(|(tree, neighbors, stats)| Hierarchy { tree, neighbors, stats })
    }
}

impl HdbscanLists {
    /// Expects this many rows, which are at least the min_samples of `params`.
    pub fn new(rows: usize, params: HdbscanParams) -> Result<Self> {
        Self::with_alpha(rows, params.min_samples, params.alpha)
    }

    /// The tree. Rows that no chain of finite distances connects are never in one cluster.
    pub fn finish(self) -> Result<HdbscanTree> {
        let alpha = self.alpha;
        self.into_tree().map(|(tree, _, stats)| HdbscanTree { tree, alpha, stats })
    }
}

impl<Tree> TreeLists<Tree> {
    fn with_alpha(rows: usize, min_samples: usize, alpha: f64) -> Result<Self> {
        if rows > MAX_ROWS {
            return Err(Error::TooManyRows(rows));
        }
        let k = checked_k(rows, min_samples)?;
        afford(rows, 12 * k + 56)?;
        Ok(Self {
            k,
            alpha,
            pushed: 0,
            core_distances: zeroed(rows)?,
            neighbors: NeighborLists { positions: zeroed(rows * k)?, distances: zeroed(rows * k)? },
            others: Vec::new(),
            edges: reserved(2 * rows)?,
            joins: collected((0..rows as u32).map(|row| (row, NO_PATH)))?,
            tree: PhantomData,
        })
    }

    /// First pass. Takes the next row's list: distinct rows with their distances, in any order, among
    /// which are its min_samples − 1 nearest others.
    pub fn push_nearest(&mut self, list: impl IntoIterator<Item = (u32, f64)>) -> Result<()> {
        let (row, rows, k) = (self.pushed, self.joins.len(), self.k);
        if row >= rows {
            return Err(Error::ListCount(rows));
        }
        self.others.clear();
        for (other, distance) in list.into_iter().filter(|&(other, _)| other as usize != row) {
            push(&mut self.others, checked(row as u32, other, distance, rows)?)?;
        }
        Neighbor::sort(&mut self.others);
        make_room(&mut self.others, k)?;
        self.others.resize(k, Neighbor { distance: f64::INFINITY, row: row as u32 });
        for (slot, other) in (row * k..).zip(&self.others) {
            (self.neighbors.positions[slot], self.neighbors.distances[slot]) = (other.row, other.distance);
        }
        self.core_distances[row] = self.others.last().map_or(0.0, |last| last.distance * self.alpha);
        self.pushed += 1;
        if self.pushed == rows {
            // These edges make most of the tree, so that few of the second pass get any further.
            for slot in 0..rows * k {
                self.offer(
                    (slot / k) as u32,
                    self.neighbors.positions[slot],
                    self.neighbors.distances[slot],
                )?;
            }
            self.improve()?;
        }
        Ok(())
    }

    /// Second pass. Takes the next row's whole list, where each distance may be a lower bound. For the
    /// few that matter, `exact` gets the other row and that bound, and gives the distance.
    pub fn push_all(
        &mut self,
        list: impl IntoIterator<Item = (u32, f64)>,
        mut exact: impl FnMut(u32, f64) -> Result<f64>,
    ) -> Result<()> {
        let rows = self.joins.len();
        let row =
            self.pushed.checked_sub(rows).filter(|&row| row < rows).ok_or(Error::ListCount(rows))? as u32;
        for (other, bound) in list.into_iter().filter(|&(other, _)| other != row) {
            if self.would_improve(self.edge(row, other, checked(row, other, bound, rows)?.distance)) {
                self.offer(row, other, checked(row, other, exact(other, bound)?, rows)?.distance)?;
            }
        }
        self.pushed += 1;
        Ok(())
    }

    fn into_tree(mut self) -> Result<(SpanningTree, NeighborLists, Stats)> {
        let rows = self.joins.len();
        if self.pushed < 2 * rows {
            return Err(Error::ListCount(rows));
        }
        self.improve()?;
        let roots = collected((0..rows as u32).filter(|&row| self.joins[row as usize].0 == row))?;
        self.edges.extend(roots.windows(2).map(|pair| Edge { weight: NO_PATH, ends: [pair[0], pair[1]] }));
        self.edges.shrink_to_fit();
        let Self { k, core_distances, neighbors, edges, .. } = self;
        let tree = SpanningTree { min_samples: k + 1, order: row_order(rows)?, core_distances, edges };
        Ok((tree, neighbors, Stats { backend: Backend::Cpu, method: "neighbour lists", ..Stats::default() }))
    }

    fn edge(&self, a: u32, b: u32, distance: f64) -> Edge {
        Edge {
            weight: distance.max(self.core_distances[a as usize]).max(self.core_distances[b as usize]),
            ends: [a, b],
        }
    }

    /// Whether the forest has no path between an edge's ends that is as light as it.
    fn would_improve(&self, Edge { weight, ends: [mut a, mut b] }: Edge) -> bool {
        // Weights rise towards a root, so climbing from the lighter end meets the other.
        while a != b {
            let (above_a, above_b) = (self.joins[a as usize], self.joins[b as usize]);
            if weight == NO_PATH || above_a.1.min(above_b.1) > weight {
                return weight != NO_PATH;
            }
            (a, b) = if above_a.1 <= above_b.1 { (above_a.0, b) } else { (a, above_b.0) };
        }
        false
    }

    fn offer(&mut self, a: u32, b: u32, distance: f64) -> Result<()> {
        let edge = self.edge(a, b, distance);
        if self.would_improve(edge) {
            self.edges.push(edge);
            if self.edges.len() >= 2 * self.joins.len() {
                self.improve()?;
            }
        }
        Ok(())
    }

    /// Kruskal's algorithm, which leaves only a forest of the edges.
    fn improve(&mut self) -> Result<()> {
        let (joins, mut sizes) = (&mut self.joins, filled(1u32, self.core_distances.len())?);
        (0..).zip(joins.iter_mut()).for_each(|(row, join)| *join = (row, NO_PATH));
        sort_edges(&mut self.edges);
        self.edges.retain(|&Edge { weight, ends }| {
            let mut roots = ends.map(|mut node| {
                while joins[node as usize].0 != node {
                    node = joins[node as usize].0;
                }
                node as usize
            });
            roots.sort_unstable_by_key(|&root| sizes[root]);
            let [small, large] = roots;
            if small != large {
                joins[small] = (large as u32, weight);
                sizes[large] += sizes[small];
            }
            small != large
        });
        Ok(())
    }
}
