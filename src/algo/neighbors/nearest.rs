//! Each query's k nearest rows, and each row's k-dist.

use ndarray::Array2;

use crate::algo::{Input, Pairing};
use crate::backend::Question;
use crate::backend::neighborhoods::Neighborhoods;
use crate::geometry::duplicates::equal_rows;
use crate::index::{Layout, row_order};
use crate::runtime::memory::{collected, make_room, push};
use crate::runtime::{Error, MAX_K, Result, Stats};

/// Every row's distance to its k-th nearest other row.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct KDistances {
    /// Which neighbour.
    pub k: usize,
    /// k-dist, one a row.
    pub k_dist: Vec<f64>,
    /// k-dist′, one a row: the least k-dist among the rows whose k-dist reaches this one, itself
    /// and ties included.
    pub k_dist_prime: Vec<f64>,
    /// What the run did.
    pub stats: Stats,
}

impl KDistances {
    pub(crate) fn new(mut found: Neighborhoods) -> Self {
        let (k, k_dist_prime) = (found.k(), found.take_k_dist_prime());
        Self { k, k_dist: found.into_lists().1, k_dist_prime, stats: Stats::default() }
    }
}

/// Each query's k nearest rows, nearest first. Among equally near rows the lowest comes first.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Nearest {
    /// The neighbours' row numbers: queries × k.
    pub rows: Array2<u32>,
    /// Their distances: queries × k.
    pub distances: Array2<f64>,
    /// What the run did.
    pub stats: Stats,
}

pub(crate) fn check_k(k: usize) -> Result<()> {
    if (1..=MAX_K).contains(&k) { Ok(()) } else { Err(Error::InvalidK(k)) }
}

/// Checks that each of this many rows has k others.
pub(crate) fn check_k_others(k: usize, rows: usize) -> Result<()> {
    check_k(k)?;
    if k < rows { Ok(()) } else { Err(Error::TooFewRows { k, rows }) }
}

pub(crate) fn search(pairing: &Pairing, found: &Neighborhoods) -> Result<()> {
    if pairing.is_empty() {
        return Ok(());
    }
    pairing.ask(Question::Nearest { k: found.k() }, |searcher| searcher.nearest(found))
}

pub(crate) fn k_distances(input: Input, k: usize) -> Result<KDistances> {
    check_k_others(k, input.rows())?;
    input.afford_search(12)?;
    let found = Neighborhoods::for_k_distances(input.rows(), k)?;
    search(&Pairing::new(input, None, None)?, &found)?;
    Ok(KDistances::new(found))
}

pub(crate) fn nearest(pairing: &Pairing, k: usize) -> Result<Nearest> {
    let (indexed, queries) = (pairing.space().len(), pairing.queries().len());
    if pairing.is_own() { check_k_others(k, indexed) } else { check_k(k) }?;
    if k > indexed {
        return Err(Error::TooFewIndexed { k, rows: indexed });
    }
    pairing.afford_search(12 * k - 4)?;
    let found = Neighborhoods::for_rows(queries, k, k)?;
    search(pairing, &found)?;
    let (mut rows, distances) = found.into_lists();
    let has_k_copies = |&query: &u32| distances[query as usize * k + k - 1] == 0.0;
    let crowded = collected((0..queries as u32).filter(has_k_copies))?;
    if !crowded.is_empty() {
        list_lowest_copies(pairing, &crowded, k, &mut rows)?;
    }
    let (rows, distances) =
        (Array2::from_shape_vec((queries, k), rows), Array2::from_shape_vec((queries, k), distances));
    Ok(Nearest {
        rows: rows.expect("k a query"),
        distances: distances.expect("k a query"),
        stats: Stats::default(),
    })
}

/// A search stops at any k copies of a query, but ties must go to the lowest rows. Equal queries have the
/// same copies, so only one of each set of them searches again.
fn list_lowest_copies(pairing: &Pairing, crowded: &[u32], k: usize, rows: &mut [u32]) -> Result<()> {
    let (mut firsts, mut sets) = (Vec::new(), Vec::new());
    equal_rows(pairing.queries(), crowded, |equal| {
        let needs_search = !pairing.is_own() || equal.len() <= k;
        if needs_search {
            make_room(&mut sets, equal.len())?;
            sets.extend(equal.iter().map(|&query| (query, firsts.len())));
            return push(&mut firsts, equal[0]);
        }
        // The queries are the indexed rows, so the rest of this set are the copies, in row order.
        equal.iter().for_each(|&query| fill_list(rows, k, query, equal.iter().filter(|&&row| row != query)));
        Ok(())
    })?;
    let wanted = k + usize::from(pairing.is_own());
    let found = Neighborhoods::for_rows(firsts.len(), wanted, wanted)?.with_lowest_copies();
    search(&pairing.with_queries(&firsts)?, &found)?;
    let lowest = found.into_lists().0;
    for (query, set) in sets {
        let copies =
            lowest[set * wanted..][..wanted].iter().filter(|&&row| !pairing.is_own() || row != query);
        fill_list(rows, k, query, copies);
    }
    Ok(())
}

fn fill_list<'a>(rows: &mut [u32], k: usize, query: u32, list: impl Iterator<Item = &'a u32>) {
    rows[query as usize * k..][..k].iter_mut().zip(list).for_each(|(slot, &row)| *slot = row);
}

/// The smallest positive distance between two rows.
pub(crate) fn smallest_gap(input: Input) -> Result<Option<f64>> {
    let mut distinct = Vec::new();
    equal_rows(input.space, &row_order(input.rows())?, |equal| push(&mut distinct, equal[0]))?;
    if distinct.len() < 2 {
        return Ok(None);
    }
    let (space, layout) = (&input.space.select(&distinct)?, &Layout::default());
    let found = k_distances(Input { space, layout, ..input }, 1)?;
    Ok(found.k_dist.into_iter().filter(|&gap| gap > 0.0).reduce(f64::min))
}
