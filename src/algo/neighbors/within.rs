//! The rows within a radius of each query.
//!
//! A [`Census`] comes first, so the size of a result is known before memory is taken for it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::algo::Pairing;
use crate::backend::Question;
use crate::backend::neighborhoods::Neighbor;
use crate::runtime::budget::afford;
use crate::runtime::memory::{collected, copied, reserved, zeroed};
use crate::runtime::{Error, Result, parallel};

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

/// What is known of each query's neighbours before the result is laid out.
pub(crate) struct Census {
    /// Those of [`count_others`].
    pub counts: Vec<u32>,
    /// The neighbours themselves, if they were few enough to keep. That saves a second search.
    lists: Option<Vec<Mutex<Vec<u32>>>>,
}

impl Census {
    pub fn take(pairing: &Pairing, radius: f64, most_pairs: usize) -> Result<Self> {
        // In many dimensions a search costs far more than a list, and a list is small beside its query.
        let (queries, dims) = (pairing.queries().len(), pairing.space().dims());
        if dims > 16 && !pairing.is_empty() {
            match Self::with_lists(pairing, radius, most_pairs.min(queries.saturating_mul(dims))) {
                Err(Error::OutOfMemory(_)) => {}
                census => return census,
            }
        }
        count_others(pairing, radius).map(Self::of_counts)
    }

    pub fn of_counts(counts: Vec<u32>) -> Self {
        Self { counts, lists: None }
    }

    fn with_lists(pairing: &Pairing, radius: f64, most_pairs: usize) -> Result<Self> {
        pairing.afford_search(size_of::<Mutex<Vec<u32>>>())?;
        let lists = collected((0..pairing.queries().len()).map(|_| Mutex::default()))?;
        let pairs = AtomicUsize::new(0);
        let keep = |query: u32, found: &mut [u32]| {
            if pairs.fetch_add(found.len(), Relaxed) + found.len() > most_pairs {
                return Err(Error::OutOfMemory(size_of_val(found)));
            }
            copied(found).map(|found| *locked(&lists[query as usize]) = found)
        };
        let question = Question::AllWithin { limit: pairing.space().limit(radius) };
        pairing.ask(question, |searcher| searcher.list(&keep))?;
        let count = |list| (locked(list).len() as u32).saturating_sub(pairing.is_own().into());
        Ok(Self { counts: collected(lists.iter().map(count))?, lists: Some(lists) })
    }
}

fn locked(list: &Mutex<Vec<u32>>) -> MutexGuard<'_, Vec<u32>> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Lists the neighbours of some of the queries. `census` is of them all.
pub(crate) fn list(
    pairing: &Pairing,
    radius: Radius,
    census: &Census,
    queries: Range<usize>,
) -> Result<Neighbors> {
    let (first_query, is_own, counts) = (queries.start, pairing.is_own(), &census.counts);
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
    if let Some(lists) = census.lists.as_ref().filter(|_| !is_part) {
        parallel::try_for_each(parallel::ranges(lists.len(), 64), |mut queries| {
            pairing.input.run.check()?;
            queries.try_for_each(|query| take(query as u32, &mut locked(&lists[query])))
        })?;
    } else if pairs > 0 {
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
