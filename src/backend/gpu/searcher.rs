//! What every question shares: the visits between slabs, and the host's verdict on unsure pairs.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::Level;

use super::index::DeviceIndex;
use super::link::Linked;
use super::placement::{Bounds, Placement};
use super::session::{Buffer, Buffers, Download, Session};
use super::shaders::params::{DescribeParams, Status};
use super::shaders::{self, WalkJob};
use super::slabs::PointSet;
use super::sort::Sorting;
use super::walk::{Queries, STEPS, Sequel, Walk};
use crate::backend::components::Components;
use crate::backend::core_graph::AnyCoreGraph;
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::{Search, Searcher, TakeList};
use crate::geometry::density::Density;
use crate::runtime::memory::make_room;
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::{Phase, Result};

/// The first round trip after a walk fetches one unsure pair for this many queries, whether or not there
/// are any. That is an eighth of a byte a query, and more pairs only cost another round trip.
const QUERIES_AN_UNSURE_PAIR: usize = 128;

/// Results come back in runs of at most this many rows.
fn rows_a_run(session: &Session) -> usize {
    session.buffer_words().clamp(1 << 12, 1 << 26)
}

/// What stays the same throughout a search.
#[derive(Clone, Copy)]
pub(super) struct Scene<'s> {
    pub search: Search<'s>,
    pub placement: &'s Placement,
    pub index: &'s DeviceIndex,
    pub queries: &'s PointSet,
    pub bounds: Bounds,
}

/// The search of one indexed slab by the queries of one slab.
#[derive(Debug, Clone, Copy)]
pub(super) struct Visit {
    pub from: usize,
    pub to: usize,
    /// No kernel's result for a pair of theirs is below these bits.
    pub gap: u64,
}

/// An unsure pair that f64 found to be within the limit. What its *tags* are depends on the question.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Confirmed {
    pub query: u32,
    pub row: u32,
    pub query_tag: u32,
    pub tag: u32,
}

pub(super) struct Findings {
    pub status: Status,
    pub downloads: Vec<Download>,
    pub confirmed: Vec<Confirmed>,
}

/// A sequel for walks that have none.
pub(super) const NOTHING: Sequel = &|_, _| Ok(());

impl<'s> Scene<'s> {
    pub fn indexed(&self) -> &'s PointSet {
        &self.index.points
    }

    /// The visits of one slab of queries that are within reach, nearest first, and so its own first of all.
    pub fn visits_from(&self, from: usize) -> Vec<Visit> {
        let (queries, slabs) = (&self.queries.slabs[from], self.indexed().slabs.iter().enumerate());
        let mut visits = Vec::from_iter(slabs.map(|(to, slab)| Visit {
            from,
            to,
            gap: queries.gap(slab, self.placement),
        }));
        visits.retain(|visit| visit.gap < self.bounds.outside);
        visits.sort_by_key(|visit| (visit.gap, visit.to.abs_diff(from)));
        visits
    }

    pub fn visits(&self) -> Vec<Visit> {
        (0..self.queries.slabs.len()).flat_map(|from| self.visits_from(from)).collect()
    }

    /// The walk of all the queries of a visit.
    pub fn walk<'a, J>(&self, visit: Visit, job: J, buffers: &'a Buffers<'a>) -> Walk<'a, J>
    where
        's: 'a,
    {
        let (from, to) = (&self.queries.slabs[visit.from], &self.indexed().slabs[visit.to]);
        let (queries, encoder) = (Queries::Range(0..from.len), self.index.encoder.as_ref());
        Walk { job, buffers, from, to, queries, bounds: self.bounds, encoder, steps: STEPS }
    }

    /// Runs a walk, and decides its unsure pairs in f64. `tags` has a word for each position of the queries'
    /// slab, and of the searched one; without them, a point's tag is its position.
    pub fn confirm<J: WalkJob>(
        &self,
        session: &mut Session,
        walk: &Walk<J>,
        tags: Option<[&Buffer; 2]>,
        sequel: Sequel,
        wanted: &[(&Buffer, Range<usize>)],
    ) -> Result<Findings> {
        let rows = [&walk.from.rows, &walk.to.rows];
        let describe = |session: &mut Session, unsure: &Buffer, pairs: Range<usize>, described: &Buffer| {
            let [query_tags, searched_tags] = tags.unwrap_or(rows);
            let mut buffers = vec![("unsure", unsure), ("described", described)];
            buffers.extend([
                ("query_rows", rows[0]),
                ("rows", rows[1]),
                ("query_tags", query_tags),
                ("tags", searched_tags),
            ]);
            let params = DescribeParams {
                first_pair: pairs.start as u32,
                len: pairs.len() as u32,
                has_tags: tags.is_some().into(),
            };
            session.launch_each(&shaders::describe(), &buffers, params, pairs.len())
        };
        let early =
            if walk.is_between_slabs() { 0 } else { walk.queries.len() / QUERIES_AN_UNSURE_PAIR + 16 };
        let described = Buffer::new("described pairs", 4 * early);
        let sequel = |session: &mut Session, unsure: &Buffer| {
            sequel(session, unsure)?;
            describe(session, unsure, 0..early, &described)
        };
        let mut ended = walk.run(session, &sequel, &[&[(&described, 0..4 * early)], wanted].concat())?;
        let (count, mut confirmed) = (ended.status.unsure as usize, Vec::new());
        self.judge(&ended.downloads.remove(0)[..4 * count.min(early)], &mut confirmed)?;
        for pairs in ranges(count.saturating_sub(early), session.buffer_words().max(1 << 12) / 4) {
            let described = Buffer::new("described pairs", 4 * pairs.len());
            describe(session, &ended.unsure, early + pairs.start..early + pairs.end, &described)?;
            self.judge(&session.read([(&described, 0..described.words())])?.1[0], &mut confirmed)?;
        }
        Ok(Findings { status: ended.status, downloads: ended.downloads, confirmed })
    }

    fn judge(&self, described: &[u32], confirmed: &mut Vec<Confirmed>) -> Result<()> {
        let (search, pairs) = (self.search, bytemuck::cast_slice::<u32, Confirmed>(described));
        let is_within = |pair: &&Confirmed| search.reduced(pair.query, pair.row) <= search.question.limit();
        for part in
            parallel::map(pairs.chunks(TASK_SIZE / 4), |pairs| Vec::from_iter(pairs.iter().filter(is_within)))
        {
            make_room(confirmed, part.len())?;
            confirmed.extend(part);
        }
        Ok(())
    }

    /// Makes some visits that leave a word for each query in `by_position`, and gives `take` those words by
    /// row, a run at a time. The first run comes back with the last visit.
    pub fn visit_and_fetch(
        &self,
        session: &mut Session,
        visits: &[Visit],
        by_position: &[Buffer],
        mut visit: impl FnMut(&mut Session, Visit, Sequel, &[(&Buffer, Range<usize>)]) -> Result<Findings>,
        take: &mut dyn FnMut(usize, &[u32]),
    ) -> Result<Vec<Confirmed>> {
        let (mut confirmed, mut fetched) = (Vec::new(), 0);
        for (number, &this) in (1..).zip(visits) {
            let found = if number < visits.len() {
                visit(session, this, NOTHING, &[])?
            } else {
                fetched = rows_a_run(session).min(self.queries.len());
                let by_row = Buffer::new("by row", fetched);
                let reorder = |session: &mut Session, _: &Buffer| {
                    self.queries.put_in_row_order(session, by_position, 0..fetched, &by_row)
                };
                let found = visit(session, this, &reorder, &[(&by_row, 0..fetched)])?;
                take(0, &found.downloads[0]);
                found
            };
            make_room(&mut confirmed, found.confirmed.len())?;
            confirmed.extend(found.confirmed);
        }
        self.fetch_by_row(session, by_position, fetched, take).map(|()| confirmed)
    }

    /// Gives `take` a word for each query from row `first` on, a run at a time.
    pub fn fetch_by_row(
        &self,
        session: &mut Session,
        by_position: &[Buffer],
        first: usize,
        take: &mut dyn FnMut(usize, &[u32]),
    ) -> Result<()> {
        for run in ranges(self.queries.len() - first, rows_a_run(session)) {
            let by_row = Buffer::new("by row", run.len());
            self.queries.put_in_row_order(
                session,
                by_position,
                first + run.start..first + run.end,
                &by_row,
            )?;
            take(first + run.start, &session.read([(&by_row, 0..run.len())])?.1[0]);
        }
        Ok(())
    }

    /// Starts a phase that makes these visits.
    pub fn begin(&self, phase: Phase, visits: &[Visit]) -> Result<()> {
        self.search.indexed.run.begin(phase, visits.len() * STEPS)
    }
}

pub(super) struct GpuSearcher<'s, 'a> {
    session: &'s mut Session<'a>,
    pub search: Search<'s>,
    placement: &'s Placement,
    index: &'s DeviceIndex,
    queries: Cow<'s, PointSet>,
    /// The core graph, between DBSCAN's two questions.
    pub linked: Option<Linked>,
}

impl<'s, 'a> GpuSearcher<'s, 'a> {
    pub fn new(
        session: &'s mut Session<'a>,
        search: Search<'s>,
        placement: &'s Placement,
        index: &'s DeviceIndex,
        sorting: Sorting,
        level: Level,
    ) -> Result<Self> {
        let mut queries = Cow::Borrowed(&index.points);
        if let Some(outside) = search.outside {
            let mut points = PointSet::new(session, outside, placement, sorting.for_queries(), level)?;
            index.encoder.iter().try_for_each(|encoder| encoder.encode(session, &mut points))?;
            queries = Cow::Owned(points);
        }
        Ok(Self { session, search, placement, index, queries, linked: None })
    }

    pub fn open(&mut self) -> (Scene<'_>, &mut Session<'a>) {
        let Self { search, placement, index, .. } = *self;
        let bounds = placement.bounds(search.question.limit());
        (Scene { search, placement, index, queries: &self.queries, bounds }, self.session)
    }
}

impl Searcher for GpuSearcher<'_, '_> {
    fn count(&mut self) -> Result<Vec<u32>> {
        let (scene, session) = self.open();
        scene.count(session)
    }

    fn weigh(&mut self, density: Density) -> Result<Vec<bool>> {
        let (scene, session) = self.open();
        scene.weigh(session, density)
    }

    fn list(&mut self, take: TakeList) -> Result<()> {
        let (scene, session) = self.open();
        scene.list(session, take)
    }

    fn lowest_labels(&mut self, labels: &[u32]) -> Result<Vec<u32>> {
        let (scene, session) = self.open();
        scene.lowest_labels(session, labels)
    }

    fn nearest(&mut self, found: &Neighborhoods) -> Result<()> {
        let (scene, session) = self.open();
        scene.nearest(session, found)
    }

    fn offer_edges(&mut self, components: &Components) -> Result<()> {
        let (scene, session) = self.open();
        scene.offer_edges(session, components)
    }

    fn core_graph(&mut self) -> Option<AnyCoreGraph<'_>> {
        Some(AnyCoreGraph::OfFragments(self))
    }
}
