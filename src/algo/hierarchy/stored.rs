//! Trees as bytes. Every later release reads what an earlier one wrote, so a format never changes.
//!
//! **Version 2** is the 8 bytes `corescan`, then in the encoding of the `postcard` crate
//! the version and a [`Stored`], then a CRC-32 of all that in 4 bytes, low byte first.
//!
//! **Version 1** has no header, and starts with a row count, which can never be those 8 bytes.

use std::borrow::Cow;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::params::checked_alpha;
use super::tree::{Edge, NeighborLists, SpanningTree, checked_k};
use super::{HdbscanTree, Hierarchy};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, copied, zeroed};
use crate::runtime::{Backend, Error, MAX_ROWS, Result, Stats};

const MAGIC: &[u8] = b"corescan";
const VERSION: u32 = 2;
const DAMAGED: Error = Error::UnreadableTree("its bytes are cut short or damaged");

/// Each array is its items' bytes, low byte first.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// Given for an [`HdbscanTree`], which has no neighbours.
    alpha: Option<f64>,
    min_samples: u64,
    /// u32.
    #[serde(borrow, with = "serde_bytes")]
    order: Cow<'a, [u8]>,
    /// f64.
    #[serde(borrow, with = "serde_bytes")]
    core_distances: Cow<'a, [u8]>,
    /// u32.
    #[serde(borrow, with = "serde_bytes")]
    neighbors: Cow<'a, [u8]>,
    /// f64.
    #[serde(borrow, with = "serde_bytes")]
    neighbor_distances: Cow<'a, [u8]>,
    /// f64.
    #[serde(borrow, with = "serde_bytes")]
    edge_weights: Cow<'a, [u8]>,
    /// Two u32 an edge.
    #[serde(borrow, with = "serde_bytes")]
    edge_ends: Cow<'a, [u8]>,
}

impl Hierarchy {
    /// All but the statistics, as bytes that [`Self::from_bytes`] reads in this and every later release.
    ///
    /// # Panics
    /// If memory runs out, which [`Self::try_to_bytes`] reports instead.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.try_to_bytes().expect("there is memory for the bytes")
    }

    /// Like [`Self::to_bytes`], but a lack of memory is an error.
    pub fn try_to_bytes(&self) -> Result<Vec<u8>> {
        write(&self.tree, &self.neighbors, None)
    }

    /// Reads and checks what [`Self::to_bytes`] wrote, in this or any earlier release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (tree, neighbors, alpha) = read(bytes)?;
        if alpha.is_some() || neighbors.positions.len() != tree.rows() * (tree.min_samples - 1) {
            return Err(Error::UnreadableTree(
                "it was built for HDBSCAN, so HdbscanTree::from_bytes reads it",
            ));
        }
        Ok(Self { tree, neighbors, stats: stats() })
    }
}

impl HdbscanTree {
    /// All but the statistics, as bytes that [`Self::from_bytes`] reads in this and every later release.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        write(&self.tree, &NeighborLists::default(), Some(self.alpha))
    }

    /// Reads and checks what [`Self::to_bytes`] or [`Hierarchy::to_bytes`] wrote, in this or any earlier
    /// release.
    ///
    /// Release 0.1.0 did not store alpha, so its trees get 1. [`Self::from_bytes_with_alpha`] gives another.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with_alpha(bytes, 1.0)
    }

    /// Like [`Self::from_bytes`], with the alpha of a tree that release 0.1.0 stored. Bytes from later
    /// releases hold their own.
    pub fn from_bytes_with_alpha(bytes: &[u8], alpha: f64) -> Result<Self> {
        let (tree, _, stored_alpha) = read(bytes)?;
        let alpha = if bytes.starts_with(MAGIC) { stored_alpha.unwrap_or(1.0) } else { alpha };
        Ok(Self { tree, alpha: checked_alpha(alpha)?, stats: stats() })
    }
}

fn stats() -> Stats {
    Stats { backend: Backend::Cpu, method: "stored tree", ..Stats::default() }
}

fn write(tree: &SpanningTree, neighbors: &NeighborLists, alpha: Option<f64>) -> Result<Vec<u8>> {
    let weights = collected(tree.edges.iter().map(|edge| edge.weight))?;
    let ends = collected(tree.edges.iter().map(|edge| edge.ends))?;
    let stored = Stored {
        alpha,
        min_samples: tree.min_samples as u64,
        order: bytes_of(&tree.order)?,
        core_distances: bytes_of(&tree.core_distances)?,
        neighbors: bytes_of(&neighbors.positions)?,
        neighbor_distances: bytes_of(&neighbors.distances)?,
        edge_weights: bytes_of(&weights)?,
        edge_ends: bytes_of(ends.as_flattened())?,
    };
    let body = (VERSION, stored);
    let size = postcard::serialize_with_flavor(&body, postcard::ser_flavors::Size::default());
    let end = MAGIC.len() + size.expect("counting bytes cannot fail");
    let mut bytes: Vec<u8> = zeroed(end + 4)?;
    bytes[..MAGIC.len()].copy_from_slice(MAGIC);
    postcard::to_slice(&body, &mut bytes[MAGIC.len()..end]).expect("its size was counted");
    let checksum = crc32fast::hash(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes)
}

fn read(bytes: &[u8]) -> Result<(SpanningTree, NeighborLists, Option<f64>)> {
    let stored =
        if bytes.starts_with(MAGIC) { parse(bytes)? } else { parse_version_1(bytes).ok_or(DAMAGED)? };
    let (weights, ends): (Vec<f64>, Vec<u32>) =
        (items_of(&stored.edge_weights)?, items_of(&stored.edge_ends)?);
    if ends.len() != 2 * weights.len() {
        return Err(DAMAGED);
    }
    let tree = SpanningTree {
        min_samples: stored.min_samples.try_into().map_err(|_| DAMAGED)?,
        order: items_of(&stored.order)?,
        core_distances: items_of(&stored.core_distances)?,
        edges: collected(
            weights.iter().zip(ends.as_chunks().0).map(|(&weight, &ends)| Edge { weight, ends }),
        )?,
    };
    let neighbors = NeighborLists {
        positions: items_of(&stored.neighbors)?,
        distances: items_of(&stored.neighbor_distances)?,
    };
    if is_sound(&tree, &neighbors)? { Ok((tree, neighbors, stored.alpha)) } else { Err(DAMAGED) }
}

fn parse(bytes: &[u8]) -> Result<Stored<'_>> {
    let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
    let body = checked.strip_prefix(MAGIC).ok_or(DAMAGED)?;
    let (version, body) = postcard::take_from_bytes::<u32>(body).map_err(|_| DAMAGED)?;
    if version > VERSION {
        return Err(Error::UnreadableTree("a later release of corescan wrote it"));
    }
    match postcard::take_from_bytes(body) {
        Ok((stored, [])) if version == VERSION && crc32fast::hash(checked).to_le_bytes() == *checksum => {
            Ok(stored)
        }
        _ => Err(DAMAGED),
    }
}

/// Three u64 (the rows, min_samples − 1 and the neighbours listed), then the arrays of [`Stored`] in order.
fn parse_version_1(bytes: &[u8]) -> Option<Stored<'_>> {
    let (counts, mut rest) = bytes.split_first_chunk::<24>()?;
    let [rows, k, listed] = bytemuck::cast::<_, [[u8; 8]; 3]>(*counts).map(u64::from_le_bytes);
    let mut take =
        |items: u64, size: u64| rest.split_off(..items.checked_mul(size)?.try_into().ok()?).map(Cow::from);
    let stored = Stored {
        alpha: None,
        min_samples: k.checked_add(1)?,
        order: take(rows, 4)?,
        core_distances: take(rows, 8)?,
        neighbors: take(listed, 4)?,
        neighbor_distances: take(listed, 8)?,
        edge_weights: take(rows.saturating_sub(1), 8)?,
        edge_ends: take(rows.saturating_sub(1), 8)?,
    };
    rest.is_empty().then_some(stored)
}

/// Whether the arrays have everything that the code which reads a tree relies on.
fn is_sound(tree: &SpanningTree, neighbors: &NeighborLists) -> Result<bool> {
    let rows = tree.rows();
    let Ok(k) = checked_k(rows, tree.min_samples) else { return Ok(false) };
    let is_position = |position: &u32| (*position as usize) < rows;
    let is_distance = |distance: &f64| distance.is_sign_positive() && !distance.is_nan();
    let has_right_lengths = rows <= MAX_ROWS
        && (tree.core_distances.len(), tree.edges.len()) == (rows, rows.saturating_sub(1))
        && neighbors.distances.len() == neighbors.positions.len()
        && [Some(0), rows.checked_mul(k)].contains(&Some(neighbors.positions.len()));
    let has_right_values = || {
        tree.order.iter().chain(&neighbors.positions).all(is_position)
            && tree.core_distances.iter().chain(&neighbors.distances).all(is_distance)
            && neighbors.distances.chunks(k.max(1)).all(<[f64]>::is_sorted)
            && tree.edges.iter().all(|edge| is_distance(&edge.weight) && edge.ends.iter().all(is_position))
            && tree.edges.is_sorted_by(|a, b| a.weight <= b.weight)
    };
    if !(has_right_lengths && has_right_values()) {
        return Ok(false);
    }
    let (mut is_placed, forest) = (zeroed::<bool>(rows)?, Forest::new(rows)?);
    // A cut relies on this. A tree with no neighbours has no cuts, and its alpha can round a weight down.
    let is_heavy_enough =
        |edge: &Edge| edge.ends.iter().all(|&end| tree.core_distances[end as usize] <= edge.weight);
    Ok(tree.order.iter().all(|&row| !std::mem::replace(&mut is_placed[row as usize], true))
        && (neighbors.positions.is_empty() || tree.edges.iter().all(is_heavy_enough))
        && tree.edges.iter().all(|edge| forest.join(edge.ends[0], edge.ends[1]).1))
}

fn bytes_of<T: Pod>(items: &[T]) -> Result<Cow<'_, [u8]>> {
    let mut bytes = Cow::from(bytemuck::cast_slice::<T, u8>(items));
    if cfg!(target_endian = "big") {
        bytes = copied(&bytes)?.into();
        bytes.to_mut().chunks_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
    Ok(bytes)
}

fn items_of<T: Pod + Send>(bytes: &[u8]) -> Result<Vec<T>> {
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(DAMAGED);
    }
    let mut items: Vec<T> = zeroed(bytes.len() / size_of::<T>())?;
    let out: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
    out.copy_from_slice(bytes);
    if cfg!(target_endian = "big") {
        out.chunks_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
    Ok(items)
}
