//! Running a walk to its end, in dispatches of bounded work.
//!
//! Every invocation gets so much fuel. A workgroup that runs out lists itself, and an indirect dispatch
//! resumes those on the list. Several such rounds are queued blind, since an empty one costs next to
//! nothing. A walk has ended when every workgroup has said so.

use std::ops::Range;

use super::adapter::failure;
use super::index::{Visit, Window};
use super::lanes::{Bounds, Number, Route, halves};
use super::pool::Buffer;
use super::screen::SIDE;
use super::session::{Buffers, Groups, Session, Status};
use super::shaders::{GROUP, Shader, Summary, Task};
use crate::Result;
use crate::parallel::ranges;

/// The progress that one walk stands for.
pub(super) const STEPS: usize = 1 << 10;
/// Links begin with short rounds, so that near pairs are joined and marked before far ones are met.
const SHORT_ROUNDS: [u32; 2] = [64, 8];

/// `Params` in `shaders/walk/query.wgsl`, after its first two fields.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub inside: [u32; 2],
    pub outside: [u32; 2],
    pub len: u32,
    pub leaves: u32,
    pub chunks: u32,
    pub queries: u32,
    pub first_query: u32,
    pub is_listed: u32,
    pub start: u32,
    pub end: u32,
    pub first_slot: u32,
    pub slots: u32,
    pub fuel: u32,
    pub resumed_at: u32,
    pub counted_at: u32,
    pub paused_at: u32,
    pub unsure_room: u32,
    pub own: [u32; 4],
}

impl Params {
    pub fn words(&self) -> &[u32] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }
}

/// Positions in the visiting slab, counted from its start, in order.
#[derive(Clone)]
pub(super) enum Queries<'a> {
    Range(Range<usize>),
    Listed(&'a [u32]),
}

impl Queries<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Listed(list) => list.len(),
        }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> usize {
        match self {
            Self::Range(range) => range.start + slot,
            Self::Listed(list) => list[slot] as usize,
        }
    }

    pub fn part(&self, slots: Range<usize>) -> Self {
        match self {
            Self::Range(range) => Self::Range(range.start + slots.start..range.start + slots.end),
            Self::Listed(list) => Self::Listed(&list[slots]),
        }
    }
}

pub(super) struct Walk<'a> {
    pub task: Task,
    pub window: &'a Window,
    pub visit: Visit,
    /// At least one.
    pub queries: &'a Queries<'a>,
    pub bounds: Bounds,
    /// The job's own parameters and buffers.
    pub own: [u32; 4],
    pub buffers: &'a Buffers<'a>,
    /// The progress to report.
    pub steps: usize,
}

/// What a walk leaves beside its job's own buffers.
pub(super) struct Outcome {
    /// Pairs of positions in the window, the query first, and how many.
    pub unsure: (Buffer, usize),
    /// How many pairs asked to wait.
    pub waiting: usize,
}

impl Walk<'_> {
    pub fn run(&self, session: &mut Session) -> Result<Outcome> {
        let (window, count) = (self.window, self.queries.len());
        let [from, to] = window.sides(self.visit);
        let has_unsure = self.task != Task::Nearest && window.format.number != Number::Double;
        let unsure_room =
            if has_unsure { (8 * count + 4096).min(session.buffer_limit.min(1 << 27) / 8) } else { 0 };
        let (unsure, places) =
            (session.buffer(2 * unsure_room), session.buffer(count.next_multiple_of(SIDE)));
        let listed = match self.queries {
            Queries::Range(_) => session.buffer(0),
            Queries::Listed(list) => session.upload(count, 1, |slots, out| {
                out.iter_mut().zip(&list[slots]).for_each(|(out, query)| *out = from.start as u32 + query);
            })?,
        };
        let shared = [
            ("points", &window.points),
            ("boxes", &window.boxes),
            ("queries", &listed),
            ("places", &places),
            ("unsure", &unsure),
        ];
        let buffers = [self.buffers, &shared].concat();
        let params = Params {
            inside: halves(self.bounds.inside),
            outside: halves(self.bounds.outside),
            len: window.len() as u32,
            leaves: window.leaves() as u32,
            chunks: window.format.chunks() as u32,
            queries: count as u32,
            first_query: (from.start + self.queries.get(0)) as u32,
            is_listed: matches!(self.queries, Queries::Listed(_)).into(),
            unsure_room: unsure_room as u32,
            own: self.own,
            ..Params::default()
        };
        session.clear_counts();
        let mut status = Status::default();
        if let Some(codes) = &window.codes {
            let blocks = codes.blocks(session, self.task, &params, to);
            for (at, block) in blocks.iter().enumerate() {
                let params = Params {
                    start: block.columns.start as u32,
                    end: block.columns.end as u32,
                    first_slot: block.slots.start as u32,
                    slots: block.slots.len().next_multiple_of(SIDE) as u32,
                    ..params
                };
                let hits = codes.screen(session, window, self.task, params, &buffers)?;
                let buffers = [&buffers[..], &[("hits", &hits)]].concat();
                let steps = self.steps * (at + 1) / blocks.len() - self.steps * at / blocks.len();
                status = self.finish(session, params, &buffers, block.slots.clone(), status, steps)?;
            }
        } else {
            // The other slab is the sibling of a child of the root.
            let level = if self.visit.is_own() { 0 } else { window.leaves().ilog2() - 1 };
            let passed = if self.visit.is_own() { 0 } else { 1 << level };
            let params = Params { start: 32 * passed + 31 - level, ..params };
            status = self.finish(session, params, &buffers, 0..count, status, self.steps)?;
        }
        session.run.count_pairs(status.tested, status.unsure.into());
        Ok(Outcome { unsure: (unsure, status.unsure as usize), waiting: status.waiting as usize })
    }

    /// Starts the queries in `slots`, and resumes them until all have ended.
    fn finish(
        &self,
        session: &mut Session,
        params: Params,
        buffers: &Buffers,
        slots: Range<usize>,
        before: Status,
        steps: usize,
    ) -> Result<Status> {
        let format = self.window.format;
        let (first_group, groups) = (slots.start / GROUP, slots.len().div_ceil(GROUP));
        let most_groups = if format.number == Number::Double { 1 << 10 } else { 1 << 14 };
        let batches: Vec<_> = ranges(groups, most_groups).collect();
        // A count for each batch, then two lists of groups that are used in turn.
        let queue = session.buffer(batches.len() + 2 * groups);
        let list =
            |round: usize, batch: &Range<usize>| (batches.len() + round % 2 * groups + batch.start) as u32;
        let sizes = session.upload_words(&vec![1; 3 * batches.len()])?;
        let bound =
            session.bind(&Shader::walk(format, self.task), &[buffers, &[("queue", &queue)]].concat())?;
        // Lanes that walk in step do not add to each other's loops.
        let fuel = if format.route == Route::Together { 4 * session.fuel } else { session.fuel };
        let has_marks = self.task == Task::Link && format.route != Route::Screened;
        let short_rounds = if has_marks { &SHORT_ROUNDS[..] } else { &[] };

        let (mut rounds, mut latest, mut reported) = (0..short_rounds.len() + 3, before, 0);
        loop {
            for round in rounds.clone() {
                if has_marks && (round <= short_rounds.len() || round == rounds.start) {
                    self.window.summarise(session, Summary::Component, self.bounds, self.buffers)?;
                }
                for at in (0..batches.len()).filter(|_| round > 0) {
                    session.copy(&queue, at..at + 1, &sizes, 3 * at);
                }
                session.clear(&queue, 0..batches.len());
                for (at, batch) in batches.iter().enumerate() {
                    let params = Params {
                        fuel: (fuel / short_rounds.get(round).unwrap_or(&1)).max(32 + params.chunks),
                        resumed_at: if round == 0 { 0 } else { list(round - 1, batch) },
                        counted_at: at as u32,
                        paused_at: list(round, batch),
                        ..params
                    };
                    let groups = if round == 0 {
                        Groups::Direct(batch.len())
                    } else {
                        Groups::Indirect(&sizes, 3 * at)
                    };
                    session.dispatch(&bound, first_group + batch.start, params.words(), groups);
                    if batch.len() > most_groups / 16 {
                        session.submit()?;
                    }
                }
            }
            let (status, []) = session.read([])?;
            let walked = status.walked.wrapping_sub(before.walked) as usize;
            session.run.advance(
                steps * walked / groups - std::mem::replace(&mut reported, steps * walked / groups),
            )?;
            if walked == groups {
                return Ok(status);
            }
            if (status.walked, status.paused) == (latest.walked, latest.paused) {
                return Err(failure("a dispatch did not finish"));
            }
            (rounds, latest) = (rounds.end..rounds.end + (4 * rounds.len()).min(32), status);
        }
    }
}
