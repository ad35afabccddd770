//! Counting, weighing and listing each query's neighbours, and finding their lowest label.

use super::AllPairs;
use super::scan::Scan;
use crate::backend::TakeList;
use crate::geometry::density::{Density, Tally};
use crate::runtime::bits::ones;
use crate::runtime::memory::push;
use crate::runtime::{Phase, Result};

impl AllPairs<'_> {
    pub(super) fn count_all(&self) -> Result<Vec<u32>> {
        self.scan_each(Phase::Count, &self.queries.rows, |scan, queries| {
            let mut counts = vec![0; queries.len()];
            scan.each_neighbor(|query, _| {
                counts[(query - queries[0]) as usize] += 1;
                Ok(true)
            })?;
            Ok(counts)
        })
    }

    pub(super) fn weigh_all(&self, density: Density) -> Result<Vec<bool>> {
        self.scan_each(Phase::Count, &self.queries.rows, |scan, queries| {
            let mut tallies = vec![Tally::default(); queries.len()];
            scan.each_neighbor(|query, row| {
                let tally = &mut tallies[(query - queries[0]) as usize];
                *tally = *tally + Tally::of(density.weight(row));
                Ok(!density.is_reached(*tally))
            })?;
            let verdict = |(&query, tally)| match density.verdict(tally) {
                Some(verdict) => Ok(verdict),
                None => Ok(density.exact_verdict(&mut lists(&mut Scan::new(self, &[query]), &[query])?[0])),
            };
            queries.iter().zip(tallies).map(verdict).collect()
        })
    }

    pub(super) fn list_all(&self, take: TakeList) -> Result<()> {
        let blocks = self.scan(Phase::List, &self.queries.rows, |scan, queries| {
            queries
                .iter()
                .zip(lists(scan, queries)?)
                .try_for_each(|(&query, mut rows)| take(query, &mut rows))
        });
        blocks.map(drop)
    }

    /// The lowest label among each query's neighbours, or `u32::MAX`. Only the `wanted` panels are searched.
    pub(super) fn lowest_labels_of(
        &self,
        queries: &[u32],
        wanted: impl Fn(&usize) -> bool + Sync,
        label: impl Fn(u32) -> u32 + Sync,
    ) -> Result<Vec<u32>> {
        self.scan_each(Phase::Border, queries, |scan, queries| {
            let mut lowest = vec![u32::MAX; queries.len()];
            scan.run((0..self.indexed.codes.panels()).filter(&wanted), |scan, at, start, hits| {
                let query = scan.queries[at].row;
                let lowest = &mut lowest[queries.partition_point(|&other| other < query)];
                for row in ones(hits).map(|column| (start + column) as u32) {
                    if label(row) < *lowest && scan.is_within(query, row) {
                        *lowest = label(row);
                    }
                }
                Ok(*lowest != 0)
            })?;
            Ok(lowest)
        })
    }
}

/// The neighbours of each of a scan's queries, which are consecutive.
fn lists(scan: &mut Scan, queries: &[u32]) -> Result<Vec<Vec<u32>>> {
    let mut lists = vec![Vec::new(); queries.len()];
    scan.each_neighbor(|query, row| push(&mut lists[(query - queries[0]) as usize], row).map(|()| true))?;
    Ok(lists)
}
