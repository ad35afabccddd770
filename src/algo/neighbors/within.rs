//! The rows within a radius of each query.
//!
//! They are counted before they are listed, so the size of a result is known before any of it is held.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::algo::Pairing;
use crate::backend::Question;
use crate::backend::neighborhoods::Neighbor;
use crate::runtime::budget::afford;
use crate::runtime::memory::{collected, reserved, zeroed};
use crate::runtime::{Error, Result};

/// A radius, and what to report about the rows within it. A number converts to one that gives each
/// query's rows in row order, with their distances.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Radius {
    pub(crate) radius: f64,
    has_distances: bool,
    is_nearest_first: bool,
}

impl From<f64> for Radius {
    fn from(radius: f64) -> Self {
        Self::new(radius)
    }
}

impl Radius {
    /// Rows at exactly this distance are included. A search refuses a radius that is negative or not finite.
    pub fn new(radius: f64) -> Self {
        Self { radius, has_distances: true, is_nearest_first: false }
    }

    /// Whether to report distances. Without them a result takes half the memory.
    pub fn with_distances(self, has_distances: bool) -> Self {
        Self { has_distances, ..self }
    }

    /// Whether to order each query's rows by distance, and only then by row.
    pub fn with_nearest_first(self, is_nearest_first: bool) -> Self {
        Self { is_nearest_first, ..self }
    }
}

/// The rows within a radius of each of some consecutive queries, laid out like a CSR matrix.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Neighbors {
    /// The first of these queries.
    pub first_query: usize,
    /// Where each query's entries start in `rows` and `distances`, and last where they all end.
    pub starts: Vec<usize>,
    /// The neighbours' row numbers.
    pub rows: Vec<usize>,
    /// Their distances, unless those were turned off.
    pub distances: Vec<f64>,
}

impl Neighbors {
    /// Each query's number, rows and distances.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &[usize], &[f64])> {
        self.starts.windows(2).enumerate().map(|(at, ends)| {
            let distances = self.distances.get(ends[0]..ends[1]).unwrap_or_default();
            (self.first_query + at, &self.rows[ends[0]..ends[1]], distances)
        })
    }
}

pub(crate) fn check_radius(radius: f64) -> Result<()> {
    if radius.is_finite() && radius >= 0.0 { Ok(()) } else { Err(Error::InvalidRadius(radius)) }
}

/// The number of rows within the radius of each query. An indexed row counts itself.
pub(crate) fn count(pairing: &Pairing, radius: f64) -> Result<Vec<u32>> {
    if pairing.is_empty() {
        return zeroed(pairing.queries().len());
    }
    pairing.afford_search(0)?;
    pairing.ask(Question::AllWithin { limit: pairing.space().limit(radius) }, |searcher| searcher.count())
}

/// Like [`count`], but an indexed row does not count itself.
pub(crate) fn count_others(pairing: &Pairing, radius: f64) -> Result<Vec<u32>> {
    let mut counts = count(pairing, radius)?;
    counts.iter_mut().for_each(|count| *count -= u32::from(pairing.is_own()));
    Ok(counts)
}

/// Cuts the queries into runs that have at most `most_pairs` neighbours, or else a single query.
pub(crate) fn batches(counts: &[u32], most_pairs: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let mut pairs = *counts.get(start)? as usize;
        let fits = |&&count: &&u32| {
            pairs = pairs.saturating_add(count as usize);
            pairs <= most_pairs
        };
        let end = start + 1 + counts[start + 1..].iter().take_while(fits).count();
        Some(std::mem::replace(&mut start, end)..end)
    })
}

/// Lists the neighbours of some of the queries. `counts` is what [`count_others`] gave for all the queries.
pub(crate) fn list(
    pairing: &Pairing,
    radius: Radius,
    counts: &[u32],
    queries: Range<usize>,
) -> Result<Neighbors> {
    let (first_query, is_own) = (queries.start, pairing.is_own());
    let mut starts = reserved(queries.len() + 1)?;
    starts.push(0);
    counts[queries.clone()].iter().for_each(|&count| starts.push(starts[starts.len() - 1] + count as usize));
    let pairs = starts[queries.len()];
    afford(pairs, if radius.has_distances { 16 } else { 8 })?;
    let rows: Vec<AtomicUsize> = zeroed(pairs)?;
    let distances: Vec<AtomicU64> = zeroed(if radius.has_distances { pairs } else { 0 })?;

    let is_part = queries.len() < counts.len();
    let part =
        is_part.then(|| pairing.with_queries(&collected(queries.map(|query| query as u32))?)).transpose()?;
    let pairing = part.as_ref().unwrap_or(pairing);
    let take = |query: u32, found: &mut [u32]| {
        let (query, slots) = (query as usize, starts[query as usize]..starts[query as usize + 1]);
        let found = if is_own { without(found, (first_query + query) as u32) } else { found };
        if found.len() != slots.len() {
            return Err(Error::PointsChanged);
        }
        let (rows, distances) = (&rows[slots.clone()], distances.get(slots).unwrap_or_default());
        write_list(pairing, radius, query, found, rows, distances)
    };
    if pairs > 0 {
        let question = Question::AllWithin { limit: pairing.space().limit(radius.radius) };
        pairing.ask(question, |searcher| searcher.list(&take))?;
    }
    let rows = rows.into_iter().map(AtomicUsize::into_inner).collect();
    let distances = distances.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect();
    Ok(Neighbors { first_query, starts, rows, distances })
}

fn without(rows: &mut [u32], unwanted: u32) -> &mut [u32] {
    let Some(at) = rows.iter().position(|&row| row == unwanted) else { return rows };
    rows.swap(0, at);
    &mut rows[1..]
}

/// Writes one query's neighbours in the order asked for. `distances` is empty if they are not wanted.
fn write_list(
    pairing: &Pairing,
    radius: Radius,
    query: usize,
    found: &mut [u32],
    rows: &[AtomicUsize],
    distances: &[AtomicU64],
) -> Result<()> {
    let (queries, space) = (pairing.queries(), pairing.space());
    let mut slots = distances.iter();
    let mut write_distance =
        |distance: f64| slots.next().map_or((), |slot| slot.store(distance.to_bits(), Relaxed));
    if radius.is_nearest_first {
        let mut sorted = reserved(found.len())?;
        queries.each_reduced_to(query, space, found, |row, reduced| {
            sorted.push(Neighbor { distance: space.distance_of(reduced), row });
        });
        Neighbor::sort(&mut sorted);
        found.iter_mut().zip(&sorted).for_each(|(slot, neighbor)| *slot = neighbor.row);
        sorted.iter().for_each(|neighbor| write_distance(neighbor.distance));
    } else {
        found.sort_unstable();
        if radius.has_distances {
            queries.each_reduced_to(query, space, found, |_, reduced| {
                write_distance(space.distance_of(reduced))
            });
        }
    }
    rows.iter().zip(found).for_each(|(slot, row)| slot.store(*row as usize, Relaxed));
    Ok(())
}
