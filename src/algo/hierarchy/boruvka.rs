//! Borůvka's algorithm: in each round every component takes its lightest edge to another.
//!
//! Most such edges are in the points' neighbour lists, so a round offers those first, and the back end
//! searches only for lighter ones.

use std::sync::atomic::Ordering::Relaxed;

use super::tree::Edge;
use crate::backend::Searcher;
use crate::backend::components::Components;
use crate::geometry::space::Space;
use crate::index::{row_order, sample};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{push, reserved};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::run::Run;
use crate::runtime::{Error, Phase, Result};

/// As a row's candidate: every row of its list is in its own component.
const NO_CANDIDATE: u32 = u32::MAX;

pub(super) struct Boruvka<'a> {
    components: Components<'a>,
    /// `listed` near rows for each row.
    lists: &'a [u32],
    listed: usize,
    /// Whether a row's reduced core distance is at least its reduced distance to each row of its list.
    lists_are_within_cores: bool,
    forest: Forest,
    /// By row, the row of its list that had the lightest edge, when last seen in another component.
    candidates: Vec<u32>,
    /// Their weights are reduced distances.
    edges: Vec<Edge>,
}

impl<'a> Boruvka<'a> {
    pub fn new(
        space: &'a Space<'a>,
        reduced_cores: &'a [f64],
        lists: &'a [u32],
        lists_are_within_cores: bool,
    ) -> Result<Self> {
        let len = space.len();
        Ok(Self {
            components: Components::new(space, reduced_cores)?,
            lists,
            listed: lists.len() / len,
            lists_are_within_cores,
            forest: Forest::new(len)?,
            candidates: row_order(len)?,
            edges: reserved(len - 1)?,
        })
    }

    fn rows(&self) -> usize {
        self.components.roots.len()
    }

    /// Runs the rounds that are left. After an error, a call with another searcher carries on.
    pub fn complete(&mut self, run: &Run, searcher: &mut dyn Searcher) -> Result<()> {
        while self.edges.len() + 1 < self.rows() {
            run.begin(Phase::Span, self.rows())?;
            self.find_components();
            self.offer_listed_edges();
            if let Err(error) = searcher.offer_edges(&self.components) {
                (0..self.rows() as u32).for_each(|row| _ = self.components.take_edge(row));
                return Err(error);
            }
            let before = self.edges.len();
            self.take_edges()?;
            if self.edges.len() == before {
                // Every edge left has overflowed.
                return Err(Error::RangeTooWide);
            }
        }
        Ok(())
    }

    pub fn into_edges(self) -> Vec<Edge> {
        self.edges
    }

    fn find_components(&mut self) {
        let (len, Components { roots, bounds, largest, .. }) = (self.rows(), &mut self.components);
        parallel::for_each(ranges(len, TASK_SIZE).zip(roots.chunks_mut(TASK_SIZE)), |(rows, roots)| {
            // Consecutive rows usually share a component, so the last look-up is remembered.
            let (mut old, mut new) = (u32::MAX, 0);
            for (row, root) in rows.zip(roots) {
                if *root != old {
                    (old, new) = (*root, self.forest.find(*root));
                }
                *root = new;
                if new as usize == row {
                    bounds[row].store(f64::INFINITY.to_bits(), Relaxed);
                }
            }
        });
        let mut picked: Vec<u32> = sample(len, 256).map(|row| roots[row]).collect();
        picked.sort_unstable();
        *largest = picked.chunk_by(u32::eq).max_by_key(|run| run.len()).map_or(0, |run| run[0]);
    }

    fn offer_listed_edges(&mut self) {
        let (len, mut candidates, components) =
            (self.rows(), std::mem::take(&mut self.candidates), &self.components);
        parallel::for_each(
            ranges(len, TASK_SIZE).zip(candidates.chunks_mut(TASK_SIZE)),
            |(rows, candidates)| {
                for (row, candidate) in rows.map(|row| row as u32).zip(candidates) {
                    if *candidate != NO_CANDIDATE && components.is_searching(row) {
                        self.offer_candidate(row, candidate);
                    }
                    // Any edge at all keeps a search from starting with unlimited reach.
                    for other in [row.saturating_sub(1), (row + 1).min(len as u32 - 1)] {
                        if components.component(other) != components.component(row)
                            && components.bound(row) == f64::INFINITY
                        {
                            components.offer(row, other);
                        }
                    }
                }
            },
        );
        self.candidates = candidates;
    }

    /// Offers the edge to a row's candidate, after finding a new one if the last has joined its component.
    #[inline]
    fn offer_candidate(&self, row: u32, candidate: &mut u32) {
        let (components, listed) = (&self.components, self.listed);
        let own = components.component(row);
        if components.component(*candidate) == own {
            // The key orders rows by whether they are in this component, then by the leading bits of the core
            // distance, then by row. Losing the other bits does no harm, since a candidate need only be good.
            let key = |other: u32| {
                let is_own = u64::from(components.component(other) == own);
                is_own << 63 | components.reduced_core(other).to_bits() >> 31 << 31 | u64::from(other)
            };
            let list = &self.lists[row as usize * listed..][..listed];
            let least = list.iter().map(|&other| key(other)).fold(u64::MAX, u64::min);
            *candidate = if least >> 63 == 0 { least as u32 & u32::MAX >> 1 } else { NO_CANDIDATE };
        }
        match *candidate {
            NO_CANDIDATE => {}
            other if self.lists_are_within_cores => _ = components.offer_at(row, other, 0.0),
            other => _ = components.offer(row, other),
        }
    }

    /// Adds each component's lightest edge. Edges that would close a cycle all weigh the same, so it
    /// does not matter which of them is left out.
    fn take_edges(&mut self) -> Result<()> {
        let taken = parallel::try_map(ranges(self.rows(), TASK_SIZE), |rows| {
            let mut taken = Vec::new();
            for row in rows.map(|row| row as u32) {
                if let Some(other) =
                    self.components.take_edge(row).filter(|&other| self.forest.join(row, other).1)
                {
                    push(&mut taken, Edge { weight: self.components.bound(row), ends: [row, other] })?;
                }
            }
            Ok(taken)
        })?;
        taken.into_iter().for_each(|edges| self.edges.extend(edges));
        Ok(())
    }
}
