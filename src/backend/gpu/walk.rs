//! Running a walk to its end, in dispatches of bounded work.
//!
//! Every invocation gets so much fuel. A workgroup that runs out joins a queue, and indirect dispatches
//! resume those at its head. Several are sent blind, since an empty one costs next to nothing. A walk
//! has ended when every workgroup has said so.

use std::ops::Range;

use super::adapter::failure;
use super::index::{Visit, Window};
use super::lanes::{Bounds, Number, Route, halves};
use super::pool::Buffer;
use super::screen::SIDE;
use super::session::{Bound, Buffers, Groups, Session, Status};
use super::shaders::{GROUP, Shader, Summary, Task};
use crate::runtime::Result;
use crate::runtime::parallel::ranges;

/// The progress that one walk stands for.
pub(super) const STEPS: usize = 1 << 10;
/// Links begin with short rounds, so that near pairs are joined and marked before far ones are met.
const SHORT_ROUNDS: [u32; 2] = [64, 8];
/// The words of `Queue` in `shaders/walk/queue.wgsl` before its ring.
const QUEUE_HEADER: usize = 3;

/// `Params` in `shaders/walk/query.wgsl`, after its first two fields.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub inside: [u32; 2],
    pub outside: [u32; 2],
    pub len: u32,
    pub first_slab: u32,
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
    pub is_resumed: u32,
    pub ring_mask: u32,
    pub unsure_room: u32,
    pub own: [u32; 5],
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
    pub own: &'a [u32],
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
        let has_unsure = !self.task.keeps_heaps() && window.format.number != Number::Double;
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
            first_slab: window.slabs[0].len() as u32,
            leaves: window.leaves() as u32,
            chunks: window.format.chunks() as u32,
            queries: count as u32,
            first_query: (from.start + self.queries.get(0)) as u32,
            is_listed: matches!(self.queries, Queries::Listed(_)).into(),
            unsure_room: unsure_room as u32,
            own: std::array::from_fn(|at| self.own.get(at).copied().unwrap_or(0)),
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
                let hits = codes.screen(session, self.task, params, &buffers)?;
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
        session.run.count_pairs(0, status.unsure.into());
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
        let (first_group, groups) = (slots.start / GROUP, slots.len().div_ceil(GROUP));
        let rounds = Rounds::new(session, self, params, buffers, groups)?;
        let has_marks = self.task == Task::Link && self.window.format.route != Route::Screened;
        let refresh_marks = |session: &mut Session| {
            if has_marks {
                self.window.summarise(session, Summary::Component, self.bounds, self.buffers)
            } else {
                Ok(())
            }
        };
        let sweep = groups.div_ceil(rounds.most_groups);
        refresh_marks(session)?;
        rounds.start(session, first_group, if has_marks { SHORT_ROUNDS[0] } else { 1 })?;
        if has_marks {
            refresh_marks(session)?;
            rounds.resume(session, sweep, SHORT_ROUNDS[1])?;
        }
        let (mut dispatches, mut latest, mut reported) =
            (if has_marks { sweep } else { 0 } + sweep / 2 + 3, before, 0);
        for trip in 0.. {
            refresh_marks(session)?;
            rounds.resume(session, dispatches, 1)?;
            let (status, []) = session.read([])?;
            let walked = status.walked.wrapping_sub(before.walked) as usize;
            if walked > groups || (status.walked, status.paused) == (latest.walked, latest.paused) {
                break;
            }
            let done = steps * walked / groups;
            session.run.advance(done - std::mem::replace(&mut reported, done))?;
            if walked == groups {
                return Ok(status);
            }
            (dispatches, latest) =
                ((groups - walked).div_ceil(rounds.most_groups) << (4 + trip.min(2)), status);
        }
        Err(failure("a dispatch did not finish"))
    }
}

/// The dispatches of one walk.
struct Rounds {
    walk: Bound,
    deal: Bound,
    /// Of the next indirect dispatch.
    size: Buffer,
    params: Params,
    groups: usize,
    /// In a dispatch.
    most_groups: usize,
}

impl Rounds {
    fn new(
        session: &mut Session,
        walk: &Walk,
        params: Params,
        buffers: &Buffers,
        groups: usize,
    ) -> Result<Self> {
        let format = walk.window.format;
        // Lanes that walk in step do not add to each other's loops, so they can have more each.
        let fuel_factor = if format.route == Route::Together { 4 } else { 1 };
        let cost = if format.number == Number::Double { 16 } else { fuel_factor as usize };
        let ring = (2 * groups).next_power_of_two();
        let (queue, size) = (session.buffer(QUEUE_HEADER + ring), session.zeroed(3));
        session.clear(&queue, 0..QUEUE_HEADER);
        Ok(Self {
            walk: session
                .bind(&Shader::walk(format, walk.task), &[buffers, &[("queue", &queue)]].concat())?,
            deal: session.bind(&Shader::deal(), &[("queue", &queue), ("size", &size)])?,
            size,
            params: Params { fuel: fuel_factor * session.fuel, ring_mask: ring as u32 - 1, ..params },
            groups,
            most_groups: session.context.pace.groups / cost,
        })
    }

    fn with_less_fuel(&self, divisor: u32) -> Params {
        Params { fuel: (self.params.fuel / divisor).max(32 + self.params.chunks), ..self.params }
    }

    fn start(&self, session: &mut Session, first_group: usize, divisor: u32) -> Result<()> {
        let params = self.with_less_fuel(divisor);
        for batch in ranges(self.groups, self.most_groups) {
            self.make_room(session, batch.len(), divisor)?;
            session.dispatch(
                &self.walk,
                first_group + batch.start,
                params.words(),
                Groups::Direct(batch.len()),
            );
        }
        Ok(())
    }

    fn resume(&self, session: &mut Session, dispatches: usize, divisor: u32) -> Result<()> {
        let params = Params { is_resumed: 1, ..self.with_less_fuel(divisor) };
        for _ in 0..dispatches {
            self.make_room(session, self.groups.min(self.most_groups), divisor)?;
            session.relaunch(&self.deal, &[self.most_groups as u32], 1);
            session.dispatch(&self.walk, 0, params.words(), Groups::Indirect(&self.size));
        }
        Ok(())
    }

    fn make_room(&self, session: &mut Session, groups: usize, divisor: u32) -> Result<()> {
        // A few groups take as long as many, on a device that runs them side by side.
        let groups = (groups / divisor.min(8) as usize).max(self.most_groups / 16);
        session.make_room(groups * (session.context.pace.groups / self.most_groups))
    }
}
