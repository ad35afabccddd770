//! Plain quadratic searches. They share only the distance function with the other back ends, so that
//! each can check the other.

use std::ops::Range;

use super::components::Components;
use super::core_graph::AnyCoreGraph;
use super::neighborhoods::{Neighbor, Neighborhoods};
use super::{Processor, Search, Searcher, TakeList, Work};
use crate::geometry::density::Density;
use crate::index::Indexed;
use crate::runtime::memory::{collected, reserved};
use crate::runtime::{Backend, Phase, Result};

pub(crate) struct Reference;

impl Processor for Reference {
    fn backend(&self) -> Backend {
        Backend::Reference
    }

    fn run(&self, search: Search, work: Work) -> Result<()> {
        search.indexed.run.record(|stats| (stats.backend, stats.method) = (Backend::Reference, "all pairs"));
        work(&mut AllRows(search))
    }

    fn distances(
        &self,
        points: Indexed,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) -> Result<f64> {
        for (row, out) in rows.zip(out.chunks_mut(columns.len())) {
            for (column, out) in columns.clone().zip(out) {
                *out = points.space.checked_distance_of(points.space.reduced(row, column))?;
            }
        }
        Ok(0.0)
    }
}

struct AllRows<'a>(Search<'a>);

impl AllRows<'_> {
    fn rows(&self) -> Range<u32> {
        0..self.0.indexed.space.len() as u32
    }

    fn each_query<R>(&self, phase: Phase, mut answer: impl FnMut(u32) -> Result<R>) -> Result<Vec<R>> {
        let (run, queries) = (self.0.indexed.run, self.0.queries().space.len());
        run.begin(phase, queries)?;
        let mut answers = reserved(queries)?;
        for query in 0..queries as u32 {
            answers.push(answer(query)?);
            run.count_pairs(self.rows().len() as u64, 0);
            run.advance(1)?;
        }
        Ok(answers)
    }

    /// In row order. Distances are compared, not reduced distances, as in the definition.
    fn neighbors(&self, query: u32) -> impl Iterator<Item = u32> {
        let space = self.0.indexed.space;
        let radius = space.distance_of(self.0.question.limit());
        self.rows().filter(move |&row| space.distance_of(self.0.reduced(query, row)) <= radius)
    }
}

impl Searcher for AllRows<'_> {
    fn count(&mut self) -> Result<Vec<u32>> {
        self.each_query(Phase::Count, |query| Ok(self.neighbors(query).count() as u32))
    }

    fn weigh(&mut self, density: Density) -> Result<Vec<bool>> {
        self.each_query(Phase::Count, |query| {
            Ok(self.neighbors(query).map(|row| density.weight(row)).sum::<f64>()
                >= density.min_samples as f64)
        })
    }

    fn list(&mut self, take: TakeList) -> Result<()> {
        self.each_query(Phase::List, |query| take(query, &mut collected(self.neighbors(query))?)).map(drop)
    }

    fn lowest_labels(&mut self, labels: &[u32]) -> Result<Vec<u32>> {
        self.each_query(Phase::Border, |query| {
            Ok(self.neighbors(query).map(|row| labels[row as usize]).min().unwrap_or(u32::MAX))
        })
    }

    fn nearest(&mut self, found: &Neighborhoods) -> Result<()> {
        let (search, space) = (self.0, self.0.indexed.space);
        let answers = self.each_query(Phase::Nearest, |query| {
            let others = self.rows().filter(|&row| search.outside.is_some() || row != query);
            let measured = |row| Neighbor { distance: space.distance_of(search.reduced(query, row)), row };
            let mut others = collected(others.map(measured))?;
            others.sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
            for other in &others[..found.k()] {
                space.checked_distance_of(search.reduced(query, other.row))?;
            }
            found.record(query, &others);
            Ok(())
        });
        answers.map(drop)
    }

    fn offer_edges(&mut self, components: &Components) -> Result<()> {
        self.rows().try_for_each(|row| {
            let foreign =
                self.rows().filter(|&other| components.component(other) != components.component(row));
            foreign.for_each(|other| _ = components.offer(row, other));
            self.0.indexed.run.advance(1)
        })
    }

    fn core_graph(&mut self) -> Option<AnyCoreGraph<'_>> {
        None
    }
}
