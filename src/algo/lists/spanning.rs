//! The hierarchy from distances that the caller supplies, in linear memory.
//!
//! Edges stream past once. The best forest so far is kept, with the edges that beat it; whenever those
//! are as many as the rows, Kruskal's algorithm makes a better forest of both.

use super::nearest::checked;
use crate::runtime::memory::zeroed;
use crate::backend::neighborhoods::Neighbor;
use crate::backend::components::Edge;
use crate::runtime::{Error, MAX_ROWS, Result};
use crate::algo::hierarchy::{HdbscanParams, Hierarchy};

const NO_PATH: u64 = f64::INFINITY.to_bits();

/// Builds a [`Hierarchy`] in two passes over the rows: one of their nearest, and one of all distances.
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
pub struct HierarchyLists {
    k: usize,
    /// Given for HDBSCAN.
    alpha: Option<f64>,
    /// The lists taken so far, in both passes.
    pushed: usize,
    core_distances: Vec<f64>,
    neighbors: Vec<u32>,
    neighbor_distances: Vec<f64>,
    others: Vec<Neighbor>,
    /// The forest, then the edges that beat it.
    edges: Vec<Edge>,
    /// The forest's unions by size, uncompressed: each node's parent, and the weight that joined them.
    joins: Vec<(u32, u64)>,
}

impl HierarchyLists {
    /// Expects this many rows, which are at least `min_samples`.
    pub fn new(rows: usize, min_samples: usize) -> Result<Self> {
        if rows > MAX_ROWS {
            return Err(Error::TooManyRows(rows));
        }
        let k = Hierarchy::checked_k(rows, min_samples)?;
        Ok(Self {
            k,
            alpha: None,
            pushed: 0,
            core_distances: zeroed(rows)?,
            neighbors: zeroed(rows * k)?,
            neighbor_distances: zeroed(rows * k)?,
            others: Vec::new(),
            edges: Vec::new(),
            joins: (0..rows as u32).map(|row| (row, NO_PATH)).collect(),
        })
    }

    /// The counterpart of [`crate::Dataset::hierarchy_for_hdbscan`].
    pub fn for_hdbscan(rows: usize, params: HdbscanParams) -> Result<Self> {
        Ok(Self { alpha: Some(params.alpha()), ..Self::new(rows, params.min_samples())? })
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
            self.others.push(checked(row as u32, other, distance, rows)?);
        }
        self.others.sort_unstable_by_key(|other| other.distance.to_bits());
        self.others.resize(k, Neighbor { distance: f64::INFINITY, row: row as u32 });
        for (slot, other) in (row * k..).zip(&self.others) {
            (self.neighbors[slot], self.neighbor_distances[slot]) = (other.row, other.distance);
        }
        self.core_distances[row] =
            self.others.last().map_or(0.0, |last| last.distance * self.alpha.unwrap_or(1.0));
        self.pushed += 1;
        if self.pushed == rows {
            // These edges make most of the tree, so that few of the second pass get any further.
            for slot in 0..rows * k {
                self.offer((slot / k) as u32, self.neighbors[slot], self.neighbor_distances[slot]);
            }
            self.improve();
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
                self.offer(row, other, checked(row, other, exact(other, bound)?, rows)?.distance);
            }
        }
        self.pushed += 1;
        Ok(())
    }

    /// The hierarchy. Rows that no chain of finite distances connects are joined at infinity.
    pub fn finish(mut self) -> Result<Hierarchy> {
        let rows = self.joins.len();
        if self.pushed < 2 * rows {
            return Err(Error::ListCount(rows));
        }
        self.improve();
        let roots: Vec<u32> = (0..rows as u32).filter(|&row| self.joins[row as usize].0 == row).collect();
        self.edges.extend(roots.windows(2).map(|pair| (NO_PATH, pair[0], pair[1])));
        let Self { k, core_distances, neighbors, neighbor_distances, edges, alpha, .. } = self;
        let hierarchy = Hierarchy::from_rows(k, core_distances, neighbors, neighbor_distances, edges);
        Ok(if alpha.is_some() { hierarchy.without_neighbors() } else { hierarchy })
    }

    fn edge(&self, a: u32, b: u32, distance: f64) -> Edge {
        (distance.max(self.core_distances[a as usize]).max(self.core_distances[b as usize]).to_bits(), a, b)
    }

    /// Whether the forest has no path between an edge's ends that is as light as it.
    fn would_improve(&self, (weight, mut a, mut b): Edge) -> bool {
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

    fn offer(&mut self, a: u32, b: u32, distance: f64) {
        let edge = self.edge(a, b, distance);
        if self.would_improve(edge) {
            self.edges.push(edge);
            if self.edges.len() >= 2 * self.joins.len() {
                self.improve();
            }
        }
    }

    fn improve(&mut self) {
        let (joins, mut sizes) = (&mut self.joins, vec![1u32; self.core_distances.len()]);
        (0..).zip(joins.iter_mut()).for_each(|(row, join)| *join = (row, NO_PATH));
        self.edges.sort_unstable_by_key(|edge| edge.0);
        self.edges.retain(|&(weight, a, b)| {
            let mut roots = [a, b].map(|mut node| {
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
    }
}
