//! What every question shares: an index, a limit, and the host's settling of unsure pairs.

use std::sync::Arc;

use super::index::{Index, Visit, Window};
use super::lanes::Bounds;
use super::link::Waiting;
use super::pool::Buffer;
use super::session::{Download, Session};
use super::walk::{Outcome, STEPS};
use crate::runtime::Result;
use crate::runtime::parallel::{self, STRIDE};
use crate::runtime::run::Phase;
use crate::geometry::space::Space;

pub(super) struct Searcher<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub space: &'s Space<'s>,
    pub index: &'s Index,
    /// The largest exact sum between neighbours.
    pub limit: f64,
    pub bounds: Bounds,
    /// The points that counting found to have no neighbour; empty before it.
    pub lonely: Vec<u32>,
    pub waiting: Option<Waiting>,
    latest: Option<Arc<Window>>,
}

impl<'s, 'a> Searcher<'s, 'a> {
    pub fn new(session: &'s mut Session<'a>, space: &'s Space<'s>, index: &'s Index, limit: f64) -> Self {
        let (lonely, waiting, latest) = Default::default();
        Self { session, space, index, limit, bounds: index.lanes.bounds(limit), lonely, waiting, latest }
    }

    /// Starts a phase, and lists those of its visits that are `wanted`.
    pub fn begin(&mut self, phase: Phase, wanted: impl Fn(&Visit) -> bool) -> Result<Vec<Visit>> {
        let mut visits = self.index.visits(self.space, self.limit);
        visits.retain(wanted);
        self.session.begin(phase, visits.len() * STEPS)?;
        Ok(visits)
    }

    pub fn window(&mut self, visit: Visit) -> Result<Arc<Window>> {
        self.index.window(self.session, self.space, visit, &mut self.latest)
    }

    /// Fetches a walk's results, and those of its unsure pairs that are neighbours, by their positions
    /// in the whole order.
    pub fn collect<const N: usize>(
        &mut self,
        window: &Window,
        outcome: &Outcome,
        results: [(&Buffer, usize); N],
    ) -> Result<([Download; N], Vec<[usize; 2]>)> {
        let (unsure, count) = &outcome.unsure;
        let wanted = [&[(unsure, 2 * count)], &results[..]].concat();
        let mut downloads = self.session.read_all(&wanted)?.1.into_iter();
        let [pairs] = Download::take(&mut downloads);
        let (space, order, limit) = (self.space, &self.index.order, self.limit);
        let neighbors = parallel::map(pairs.as_chunks::<2>().0.chunks(STRIDE / 4), |pairs| {
            let pairs = pairs.iter().map(|pair| pair.map(|local| window.global(local as usize)));
            pairs
                .filter(|&[a, b]| space.sum(order[a] as usize, order[b] as usize) <= limit)
                .collect::<Vec<_>>()
        });
        Ok((Download::take(&mut downloads), neighbors.concat()))
    }
}

/// The members of a set that lie in a slab, counted from its start.
pub(super) fn members(slab: std::ops::Range<usize>, word: impl Fn(usize) -> u32 + Sync) -> Vec<u32> {
    let parts = parallel::map(parallel::ranges(slab.len(), 16 * STRIDE), |part| {
        let mut members = Vec::new();
        for start in part.step_by(32) {
            let present = word((slab.start + start) / 32) & crate::runtime::bits::lowest(slab.len() - start);
            members.extend(crate::runtime::bits::ones(present).map(|bit| (start + bit) as u32));
        }
        members
    });
    parts.concat()
}

/// The set of the positions whose values pass a test.
pub(super) fn set_of(values: &[u32], test: impl Fn(u32) -> bool + Sync) -> Vec<u32> {
    let word = |values: &[u32]| {
        (0..).zip(values).fold(0, |word, (bit, &value)| word | u32::from(test(value)) << bit)
    };
    parallel::map(values.chunks(16 * STRIDE), |values| values.chunks(32).map(word).collect::<Vec<u32>>())
        .concat()
}
