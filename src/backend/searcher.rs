//! The questions that every back end answers.

use std::ops::Range;

use super::components::Components;
use super::core_graph::AnyCoreGraph;
use super::neighborhoods::Neighborhoods;
use crate::geometry::density::Density;
use crate::geometry::space::Space;
use crate::index::Indexed;
use crate::runtime::{Backend, Result};

/// A search of some indexed rows around each of some queries. There is at least one of each.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub indexed: Indexed<'a>,
    /// The queries, unless they are the indexed rows themselves. They have been through [`Space::admit`].
    pub outside: Option<Indexed<'a>>,
    pub question: Question,
}

impl<'a> Search<'a> {
    /// A search in which the indexed rows are also the queries.
    pub fn own(indexed: Indexed<'a>, question: Question) -> Self {
        Self { indexed, outside: None, question }
    }

    pub fn queries(&self) -> Indexed<'a> {
        self.outside.unwrap_or(self.indexed)
    }

    /// The exact reduced distance from a query to an indexed row.
    #[inline]
    pub fn reduced(&self, query: u32, row: u32) -> f64 {
        self.queries().space.reduced_to(query as usize, self.indexed.space, row as usize)
    }
}

/// What a search is for, as far as that bears on its cost. A *limit* is the largest reduced distance
/// between neighbours.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Question {
    /// A few of each query's neighbours will do, as in DBSCAN and prediction.
    SomeWithin {
        limit: f64,
    },
    /// Every neighbour matters.
    AllWithin {
        limit: f64,
    },
    Nearest {
        k: usize,
    },
}

impl Question {
    pub fn limit(self) -> f64 {
        match self {
            Self::SomeWithin { limit } | Self::AllWithin { limit } => limit,
            Self::Nearest { .. } => f64::MAX,
        }
    }
}

/// Takes a query and its neighbours' rows, in any order, on any thread.
pub(crate) type TakeList<'a> = &'a (dyn Fn(u32, &mut [u32]) -> Result<()> + Sync);

/// A back end that is set up for one [`Search`]. Its answers are exact, and are listed by query.
///
/// A query's *neighbours* are the indexed rows within the limit. An indexed row is its own neighbour.
pub(crate) trait Searcher {
    /// The number of each query's neighbours.
    fn count(&mut self) -> Result<Vec<u32>>;

    /// Whether each query's neighbours weigh enough to make it core. `density` has weights.
    fn weigh(&mut self, density: Density) -> Result<Vec<bool>>;

    /// Gives `take` each query's neighbours.
    fn list(&mut self, take: TakeList) -> Result<()>;

    /// The lowest of the labels of each query's neighbours, or `u32::MAX` if it has none. `labels` has one
    /// a row, and is the same in every call on one layout, so that work on it can be kept there.
    fn lowest_labels(&mut self, labels: &[u32]) -> Result<Vec<u32>>;

    /// Tells `found` each query's nearest rows. The caller has checked that every query has at least k.
    fn nearest(&mut self, found: &Neighborhoods) -> Result<()>;

    /// One round of Borůvka's algorithm, in a search of the indexed rows themselves: offers `components`,
    /// for each row that is searching, every edge to another component within its reach.
    fn offer_edges(&mut self, components: &Components) -> Result<()>;

    /// What DBSCAN's driver asks, in a search of the indexed rows themselves. The reference has none,
    /// since it must not share the driver that it checks.
    fn core_graph(&mut self) -> Option<AnyCoreGraph<'_>>;
}

/// What an algorithm does with a searcher. It runs again from the start if the back end has to change its
/// precision or its device, so whatever it records must be right even in an attempt that is abandoned.
pub(crate) type Work<'a> = &'a mut dyn FnMut(&mut dyn Searcher) -> Result<()>;

/// Where searches run: one back end, or a choice among them.
pub(crate) trait Processor: Sync {
    /// The back end that the user asked for.
    fn backend(&self) -> Backend;

    fn run(&self, search: Search, work: Work) -> Result<()>;

    /// Fills a row-major block of the distance matrix, and returns a bound on its absolute error.
    fn distances(
        &self,
        points: Indexed,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) -> Result<f64>;
}

impl dyn Processor + '_ {
    /// Like [`Processor::run`], for work that has a result.
    pub fn ask<R>(&self, search: Search, mut work: impl FnMut(&mut dyn Searcher) -> Result<R>) -> Result<R> {
        let mut answer = None;
        self.run(search, &mut |searcher| work(searcher).map(|found| answer = Some(found)))?;
        Ok(answer.expect("a run that succeeds has done its work"))
    }
}

/// The bytes a row that a search needs at the least, for its order, its tree or screen, and one answer.
pub(crate) fn bytes_a_row(space: &Space) -> usize {
    4 * space.dims() + 12
}
