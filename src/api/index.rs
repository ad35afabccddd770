//! Exact neighbour search in points that stay indexed between calls.

use std::ops::ControlFlow;

use super::Engine;
use crate::algo::Pairing;
use crate::algo::neighbors::within::Census;
use crate::algo::neighbors::{Nearest, Neighbors, Radius, nearest, within};
use crate::geometry::space::Space;
use crate::geometry::{Metric, Points};
use crate::index::Layout;
use crate::runtime::{Result, Stats};

/// Points to search in, from [`Engine::index`]. It borrows or owns them, as its [`Points`] did.
///
/// The first search builds what it needs, and later ones reuse that. Any engine can run a search, and several
/// threads can search at once.
///
/// ```
/// use corescan::{Engine, Metric, Queries, ndarray::array};
///
/// let engine = Engine::default();
/// let index = engine.index(array![[0.0], [1.0], [5.0]], Metric::Euclidean)?;
/// let queries = array![[4.0], [0.5]];
/// assert_eq!(index.nearest(&engine, &queries, 2)?.rows, array![[2, 1], [0, 1]]);
/// assert_eq!(index.count_within(&engine, &queries, 1.0)?.0, [1, 2]);
/// assert_eq!(index.within(&engine, Queries::OwnRows, 1.0)?.0.rows, [1, 0]);
/// # Ok::<(), corescan::Error>(())
/// ```
pub struct Index<'a> {
    pub(super) space: Space<'a>,
    pub(super) layout: Layout,
}

/// What to search around. Points, and anything that converts to them, convert to this.
#[derive(Debug, Clone)]
pub enum Queries<'a> {
    /// Each indexed row, which is then not its own neighbour. Other rows with the same values still are.
    OwnRows,
    /// Any points with as many columns as the indexed ones.
    Outside(Points<'a>),
}

impl<'a, T: Into<Points<'a>>> From<T> for Queries<'a> {
    fn from(points: T) -> Self {
        Self::Outside(points.into())
    }
}

impl Engine {
    /// Checks some points for neighbour search.
    pub fn index<'a>(&self, points: impl Into<Points<'a>>, metric: Metric) -> Result<Index<'a>> {
        self.check(points.into(), metric).map(Index::new)
    }

    pub(super) fn check<'a>(&self, points: Points<'a>, metric: Metric) -> Result<Space<'a>> {
        self.threads.install(points.rows().saturating_mul(points.columns()), || Space::new(points, metric))
    }
}

impl<'a> Index<'a> {
    pub(super) fn new(space: Space<'a>) -> Self {
        Self { space, layout: Layout::default() }
    }

    /// The number of indexed points.
    pub fn rows(&self) -> usize {
        self.space.len()
    }

    /// The metric that it was made with.
    pub fn metric(&self) -> Metric {
        self.space.metric()
    }

    /// Each query's `k` nearest rows, for k from 1 to [`crate::MAX_K`].
    pub fn nearest<'q>(&self, engine: &Engine, queries: impl Into<Queries<'q>>, k: usize) -> Result<Nearest> {
        let (found, stats) = self.search(engine, queries.into(), None, |pairing, values| {
            engine.threads.install(values.saturating_mul(k.div_ceil(8)), || nearest::nearest(pairing, k))
        })?;
        Ok(Nearest { stats, ..found })
    }

    /// The number of rows within `radius` of each query, and what the search did.
    pub fn count_within<'q>(
        &self,
        engine: &Engine,
        queries: impl Into<Queries<'q>>,
        radius: f64,
    ) -> Result<(Vec<u32>, Stats)> {
        self.search(engine, queries.into(), Some(radius), |pairing, values| {
            engine.threads.install(values, || within::count_others(pairing, radius))
        })
    }

    /// The rows within a radius of every query, and what the search did.
    ///
    /// They are counted first, and if they would not fit, [`crate::Error::OutOfMemory`] comes before the result
    /// is made. [`Self::stream_within`] holds only some at a time.
    pub fn within<'q>(
        &self,
        engine: &Engine,
        queries: impl Into<Queries<'q>>,
        radius: impl Into<Radius>,
    ) -> Result<(Neighbors, Stats)> {
        let mut all = Neighbors::default();
        let stats = self.stream_within(engine, queries, radius, usize::MAX, |neighbors| {
            all = neighbors;
            ControlFlow::Continue(())
        })?;
        // With no queries there is no batch.
        all.starts.resize(all.starts.len().max(1), 0);
        Ok((all, stats))
    }

    /// Gives `visit` the rows within a radius of the queries, in order, until it breaks. Each batch has at
    /// most `most_pairs` neighbours in all, unless it is a single query.
    pub fn stream_within<'q>(
        &self,
        engine: &Engine,
        queries: impl Into<Queries<'q>>,
        radius: impl Into<Radius>,
        most_pairs: usize,
        mut visit: impl FnMut(Neighbors) -> ControlFlow<()>,
    ) -> Result<Stats> {
        let radius: Radius = radius.into();
        let searched = self.search(engine, queries.into(), Some(radius.radius), |pairing, values| {
            let census =
                engine.threads.install(values, || Census::take(pairing, radius.radius, most_pairs))?;
            for batch in within::batches(&census.counts, most_pairs) {
                let pairs: usize = census.counts[batch.clone()].iter().map(|&count| count as usize).sum();
                let values = self.values_searched(batch.len()).saturating_add(pairs);
                if visit(engine.threads.install(values, || within::list(pairing, radius, &census, batch))?)
                    .is_break()
                {
                    break;
                }
            }
            Ok(())
        });
        searched.map(|((), stats)| stats)
    }

    /// Roughly the values that a search from this many queries goes through, to judge whether threads pay.
    pub(super) fn values_searched(&self, queries: usize) -> usize {
        let building = if self.layout.is_built() { 0 } else { self.rows() };
        // In many dimensions a query can have to look at every row.
        let a_query = 4 + if self.space.dims() > 3 { self.rows() >> 14 } else { 0 };
        queries.saturating_mul(a_query).saturating_add(building).saturating_mul(self.space.dims())
    }

    /// Gives `work` the checked queries, and [`Self::values_searched`] for them.
    fn search<R>(
        &self,
        engine: &Engine,
        queries: Queries,
        radius: Option<f64>,
        work: impl FnOnce(&Pairing, usize) -> Result<R>,
    ) -> Result<(R, Stats)> {
        let run = engine.start(&engine.monitor);
        let queries = match queries {
            Queries::OwnRows => None,
            Queries::Outside(points) => Some(engine.check(points, self.metric())?),
        };
        let pairing = Pairing::new(engine.input(self, &run), queries, radius)?;
        let found = work(&pairing, self.values_searched(pairing.queries().len()))?;
        Ok((found, run.finish()))
    }
}
