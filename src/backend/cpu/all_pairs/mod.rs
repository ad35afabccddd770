//! Searches of all pairs, for data with too many dimensions to prune: an int8 screen, then f32 for
//! what it lets through, then f64 for what that leaves unsure. Here a position is the same as a row.

mod cluster;
mod nearest;
mod scan;
mod span;
mod within;

use std::sync::Arc;

use fearless_simd::Level;

use super::fallback::ExactFallback;
use crate::backend::components::Components;
use crate::backend::core_graph::AnyCoreGraph;
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::screen::{Codes, Coordinates, Encoding};
use crate::backend::waiting::WaitingPairs;
use crate::backend::{Searcher, TakeList};
use crate::geometry::density::Density;
use crate::index::{Band, Frame, Indexed, row_order};
use crate::runtime::Result;
use crate::runtime::run::Run;

/// One side of the search, in f32 and as codes.
struct Encoded {
    encoding: Arc<Encoding>,
    rows: Vec<u32>,
    coordinates: Coordinates,
    codes: Codes,
}

impl Encoded {
    fn kept(points: Indexed, frame: &Frame, encoding: &Arc<Encoding>, level: Level) -> Result<Arc<Self>> {
        let encode = || {
            let rows = row_order(points.space.len())?;
            let coordinates = Coordinates::new(points.space, frame, level, &rows)?;
            let codes = Codes::new(coordinates.matrix(), encoding, points.run)?;
            Ok(Self { encoding: encoding.clone(), rows, coordinates, codes })
        };
        points.layout.screen.get_or_make(|kept: &Self| Arc::ptr_eq(&kept.encoding, encoding), encode)
    }
}

pub(super) struct AllPairs<'a> {
    fallback: &'a ExactFallback<'a>,
    frame: &'a Frame,
    level: Level,
    indexed: Arc<Encoded>,
    queries: Arc<Encoded>,
    band: Band<f32>,
    /// The neighbouring pairs with one end core and the other not, if they were all kept.
    border_pairs: Option<WaitingPairs>,
}

impl<'a> AllPairs<'a> {
    pub fn new(
        fallback: &'a ExactFallback<'a>,
        frame: &'a Frame,
        encoding: &Arc<Encoding>,
        level: Level,
    ) -> Result<Self> {
        let search = fallback.search;
        let indexed = Encoded::kept(search.indexed, frame, encoding, level)?;
        let queries = match search.outside {
            Some(queries) => Encoded::kept(queries, frame, encoding, level)?,
            None => indexed.clone(),
        };
        let band = frame.band(search.question.limit());
        Ok(Self { fallback, frame, level, indexed, queries, band, border_pairs: None })
    }

    fn run(&self) -> &'a Run<'a> {
        self.fallback.search.indexed.run
    }

    /// A pair's reduced distance in f32.
    #[inline]
    fn reduced(&self, query: u32, row: u32) -> f32 {
        self.queries.coordinates.reduced(self.level, query, &self.indexed.coordinates, row)
    }
}

impl Searcher for AllPairs<'_> {
    fn count(&mut self) -> Result<Vec<u32>> {
        self.count_all()
    }

    fn weigh(&mut self, density: Density) -> Result<Vec<bool>> {
        self.weigh_all(density)
    }

    fn list(&mut self, take: TakeList) -> Result<()> {
        self.list_all(take)
    }

    fn lowest_labels(&mut self, labels: &[u32]) -> Result<Vec<u32>> {
        self.lowest_labels_of(&self.queries.rows, |_| true, |row| labels[row as usize])
    }

    fn nearest(&mut self, found: &Neighborhoods) -> Result<()> {
        self.find_nearest(found)
    }

    fn offer_edges(&mut self, components: &Components) -> Result<()> {
        self.offer_lighter_edges(components)
    }

    fn core_graph(&mut self) -> Option<AnyCoreGraph<'_>> {
        Some(AnyCoreGraph::OfPoints(self))
    }
}
