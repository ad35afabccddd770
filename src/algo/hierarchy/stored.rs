//! A hierarchy as plain arrays and as bytes.

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};

use super::Hierarchy;
use crate::backend::components::Edge;
use crate::runtime::{Backend, Cancel, Error, Result, Stats};

impl Hierarchy {
    /// Takes arrays in row order, with `k` neighbours a row, and the edges lightest first.
    pub(crate) fn from_rows(
        k: usize,
        core_distances: Vec<f64>,
        neighbors: Vec<u32>,
        neighbor_distances: Vec<f64>,
        edges: Vec<Edge>,
    ) -> Self {
        let order = (0..core_distances.len() as u32).collect();
        let stats = Stats { backend: Backend::Cpu, method: "neighbour lists", ..Stats::default() };
        let (min_samples, cancel) = (k + 1, Cancel::default());
        Self { min_samples, order, core_distances, neighbors, neighbor_distances, edges, stats, cancel }
    }

    /// Gives the edges at infinity twice the greatest other weight, so that every cluster's life ends.
    pub(crate) fn with_finite_weights(mut self) -> Self {
        let heaviest = self.weights().take_while(|weight| weight.is_finite()).last().unwrap_or(0.0);
        let most = (2.0 * heaviest).clamp(f64::MIN_POSITIVE, f64::MAX).to_bits();
        self.edges.iter_mut().for_each(|edge| edge.0 = edge.0.min(most));
        self
    }

    /// All but the statistics, for [`Self::from_bytes`] of the same release and byte order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let counts = [self.rows() as u64, self.min_samples as u64 - 1, self.neighbors.len() as u64];
        let weights: Vec<u64> = self.edges.iter().map(|edge| edge.0).collect();
        let ends: Vec<[u32; 2]> = self.edges.iter().map(|edge| [edge.1, edge.2]).collect();
        let arrays: [&[u8]; 7] = [
            cast_slice(&counts),
            cast_slice(&self.order),
            cast_slice(&self.core_distances),
            cast_slice(&self.neighbors),
            cast_slice(&self.neighbor_distances),
            cast_slice(&weights),
            cast_slice(&ends),
        ];
        arrays.concat()
    }

    /// Reads what [`Self::to_bytes`] wrote. Only its lengths are checked.
    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let bytes = &mut bytes;
        let counts: Vec<u64> = take(bytes, 3)?;
        let (rows, k, listed) = (counts[0] as usize, counts[1] as usize, counts[2] as usize);
        let (order, core_distances) = (take(bytes, rows)?, take(bytes, rows)?);
        let (neighbors, distances) = (take(bytes, listed)?, take(bytes, listed)?);
        let weights: Vec<u64> = take(bytes, rows.saturating_sub(1))?;
        let ends: Vec<[u32; 2]> = take(bytes, weights.len())?;
        let edges = weights.into_iter().zip(ends).map(|(weight, [a, b])| (weight, a, b)).collect();
        let hierarchy = Self { order, ..Self::from_rows(k, core_distances, neighbors, distances, edges) };
        if bytes.is_empty() { Ok(hierarchy) } else { Err(Error::ForeignHierarchy) }
    }
}

fn take<T: Pod>(bytes: &mut &[u8], len: usize) -> Result<Vec<T>> {
    bytes
        .split_off(..len.saturating_mul(size_of::<T>()))
        .map(pod_collect_to_vec)
        .ok_or(Error::ForeignHierarchy)
}
