//! Screening one task's block of queries against each panel of indexed rows.

use std::ops::Range;

use super::AllPairs;
use crate::backend::cpu::fallback::PairCounts;
use crate::backend::screen::{PANEL, Query};
use crate::runtime::bits::ones;
use crate::runtime::memory::reserved;
use crate::runtime::{Phase, Result, parallel};

pub(super) struct Scan<'s> {
    pub search: &'s AllPairs<'s>,
    /// The queries that are still searching.
    pub queries: Vec<Query>,
    pub pairs: PairCounts,
}

impl<'s> Scan<'s> {
    pub fn new(search: &'s AllPairs<'s>, queries: &[u32]) -> Self {
        let queries =
            queries.iter().map(|&query| search.screened(query, search.band.outside.into())).collect();
        Self { search, queries, pairs: PairCounts::default() }
    }

    /// Gives `visit` each query's index in [`Self::queries`], a panel's first row and the hits there. `visit`
    /// returns whether that query keeps searching.
    pub fn run(
        &mut self,
        panels: impl Iterator<Item = usize>,
        mut visit: impl FnMut(&mut Self, usize, usize, u64) -> Result<bool>,
    ) -> Result<()> {
        let (mut hits, mut finished, search) = (Vec::new(), Vec::new(), self.search);
        for panel in panels {
            search.queries.codes.hits(&self.queries, &search.indexed.codes, panel, &mut hits);
            self.pairs.tested += (self.queries.len() * PANEL) as u64;
            for &(at, mask) in &hits {
                if !visit(self, at as usize, panel * PANEL, mask)? {
                    finished.push(self.queries[at as usize].row);
                }
            }
            if !finished.is_empty() {
                finished.sort_unstable();
                self.queries.retain(|query| finished.binary_search(&query.row).is_err());
                finished.clear();
            }
            if self.queries.is_empty() {
                break;
            }
            if self.pairs.is_due() {
                search.fallback.report(&mut self.pairs, 0)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn is_within(&mut self, query: u32, row: u32) -> bool {
        let search = self.search;
        let reduced = search.reduced(query, row);
        reduced <= search.band.inside
            || (reduced <= search.band.outside && search.fallback.is_within(query, row, &mut self.pairs))
    }

    /// Gives `visit` each query with each of its neighbours, until it returns false for that query.
    pub fn each_neighbor(&mut self, mut visit: impl FnMut(u32, u32) -> Result<bool>) -> Result<()> {
        let first = self.queries.first().map_or(0, |query| query.row);
        self.run(self.search.panels_from(first), |scan, at, start, hits| {
            let query = scan.queries[at].row;
            for row in ones(hits).map(|column| (start + column) as u32) {
                if scan.is_within(query, row) && !visit(query, row)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }
}

impl AllPairs<'_> {
    /// A query that hits every row whose reduced distance in f32 is at most `reach`.
    pub(super) fn screened(&self, query: u32, reach: f64) -> Query {
        self.queries.codes.query(query, &self.indexed.codes, self.frame.longest(reach.sqrt()))
    }

    /// All panels, starting with the query's own if it has one: rows near in order are often near in space.
    pub(super) fn panels_from(&self, query: u32) -> std::iter::Chain<Range<usize>, Range<usize>> {
        let own = if self.fallback.search.outside.is_some() { 0 } else { query as usize / PANEL };
        (own..self.indexed.codes.panels()).chain(0..own)
    }

    /// Runs `work` on blocks of `queries` in parallel, and collects the results in order.
    pub(super) fn scan<R: Send>(
        &self,
        phase: Phase,
        queries: &[u32],
        work: impl Fn(&mut Scan, &[u32]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.run().begin(phase, queries.len())?;
        // Long enough to use a panel many times, short enough that the queries' coordinates stay cached.
        let cached = (1 << 17) / self.queries.coordinates.stride;
        let block = (queries.len() / (8 * parallel::threads())).min(cached).clamp(48, 384) / 48 * 48;
        parallel::try_map(queries.chunks(block), |queries| {
            let mut scan = Scan::new(self, queries);
            let result = work(&mut scan, queries)?;
            let products = scan.pairs.tested * 4 * self.indexed.codes.words as u64;
            self.run().record(|stats| stats.multiply_adds += products);
            self.fallback.report(&mut scan.pairs, queries.len()).map(|()| result)
        })
    }

    /// Like [`Self::scan`], for work that has one result a query.
    pub(super) fn scan_each<R: Send>(
        &self,
        phase: Phase,
        queries: &[u32],
        work: impl Fn(&mut Scan, &[u32]) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let mut all = reserved(queries.len())?;
        self.scan(phase, queries, work)?.into_iter().for_each(|block| all.extend(block));
        Ok(all)
    }
}
