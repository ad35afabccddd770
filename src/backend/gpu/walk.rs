//! Running a walk to its end, in dispatches of bounded work.
//!
//! Every invocation gets so much fuel. A workgroup that runs out joins a queue, and indirect dispatches
//! resume those at its head. The host records several of these without looking, since an empty one costs
//! next to nothing, and goes on to the next block. `shaders/walk/schedule.wgsl` holds everything back if
//! they were too few, and the next round trip tells the host where to pick up.

use std::ops::Range;

use super::format::{Route, halves};
use super::placement::Bounds;
use super::screen::{Encoder, SIDE, Tiling, tiles};
use super::session::{Bound, Buffer, Buffers, Download, Session};
use super::shaders::params::{ScheduleParams, Status, TileParams, WalkParams, WithJob};
use super::shaders::{self, GROUP, Summary, WalkJob};
use super::slabs::Slab;
use crate::runtime::Result;

/// The progress that one walk stands for.
pub(super) const STEPS: usize = 1 << 10;
/// Links begin with rounds of this fraction of their fuel, so that near pairs are joined and marked before
/// far ones are met.
const SHORT_ROUNDS: [u32; 2] = [64, 8];
/// The blocks recorded before the first round trip. It doubles while they all end in time.
const FIRST_LOOKAHEAD: usize = 32;
const MOST_SPARE_DISPATCHES: usize = 64;

/// Positions in the queries' slab, in ascending order.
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

    /// The slots of those that lie among some positions.
    pub fn slots_of(&self, positions: &Range<usize>) -> Range<usize> {
        let slot = |position: usize| match self {
            Self::Range(range) => position.clamp(range.start, range.end) - range.start,
            Self::Listed(list) => list.partition_point(|&query| (query as usize) < position),
        };
        slot(positions.start)..slot(positions.end)
    }
}

/// Some queries against some positions, each within one part. In a tree, that is the whole walk.
#[derive(Clone)]
pub(super) struct Block {
    pub slots: Range<usize>,
    pub columns: Range<usize>,
    pub query_part: usize,
    pub part: usize,
}

/// A search of one slab around some points of the same or another.
pub(super) struct Walk<'a, J> {
    pub job: J,
    /// The job's own.
    pub buffers: &'a Buffers<'a>,
    pub from: &'a Slab,
    pub to: &'a Slab,
    /// At least one.
    pub queries: Queries<'a>,
    pub bounds: Bounds,
    pub encoder: Option<&'a Encoder>,
    /// The progress to report.
    pub steps: usize,
}

/// Records what is to follow a walk, given the buffer of its unsure pairs. It may be called before the
/// walk has ended, and is then called again.
pub(super) type Sequel<'a> = &'a dyn Fn(&mut Session, &Buffer) -> Result<()>;

pub(super) struct Ended {
    pub status: Status,
    pub downloads: Vec<Download>,
    /// `unsure` in `shaders/walk/unsure.wgsl`.
    pub unsure: Buffer,
}

impl<J: WalkJob> Walk<'_, J> {
    /// Whether it goes to one of several slabs from another, and so will find little.
    pub fn is_between_slabs(&self) -> bool {
        !self.is_own() && self.to.is_one_of_several()
    }

    fn is_own(&self) -> bool {
        std::ptr::eq(self.from, self.to)
    }

    /// Runs the walk and its sequel, and fetches `wanted`. That usually takes one round trip.
    pub fn run(
        &self,
        session: &mut Session,
        sequel: Sequel,
        wanted: &[(&Buffer, Range<usize>)],
    ) -> Result<Ended> {
        let tiling =
            self.encoder.map(|encoder| Tiling::new(session, encoder, self.queries.len(), self.to.len));
        let whole = Block { slots: 0..self.queries.len(), columns: 0..0, query_part: 0, part: 0 };
        let screened = tiling.map(|tiling| {
            tiling.blocks([self.from, self.to], &self.queries, J::IS_TRIANGULAR, J::KEEPS_HEAPS)
        });
        let mut upcoming = screened.into_iter().flatten().chain(tiling.is_none().then_some(whole)).peekable();
        let mut recorder = Recorder::new(session, self, tiling)?;
        let (mut blocks, mut opened, mut lookahead, mut may_fetch_early) =
            (Vec::new(), 0, FIRST_LOOKAHEAD, true);
        let (status, downloads) = loop {
            let mut next = opened;
            while next < opened + lookahead {
                if next == blocks.len() {
                    let Some(block) = upcoming.next() else { break };
                    blocks.push(block);
                }
                recorder.open(session, next, &blocks[next])?;
                next += 1;
            }
            // Fetching on the chance that the walk has ended is tried only once, since results may be large.
            let is_last = next == blocks.len() && upcoming.peek().is_none();
            let fetches = is_last && (next == opened || std::mem::take(&mut may_fetch_early));
            if fetches {
                sequel(session, &recorder.unsure)?;
            }
            let (status, downloads) = session.read_all(if fetches { wanted } else { &[] })?;
            opened = status.blocks as usize;
            if paused(&status) > 0 {
                recorder.finish(session, opened - 1, &blocks[opened - 1], paused(&status))?;
                lookahead = (lookahead / 2).max(FIRST_LOOKAHEAD);
            } else if fetches {
                break (status, downloads);
            } else {
                lookahead *= 2;
            }
        };
        recorder.report(session, self.queries.len())?;
        if let Some(tiling) = tiling {
            let pairs: u64 =
                blocks.iter().map(|block| (tiles(block, J::IS_TRIANGULAR)[1] * SIDE * SIDE) as u64).sum();
            session.run.count_pairs(pairs, 0);
            session.run.record(|stats| stats.multiply_adds += pairs * 4 * tiling.words as u64);
        }
        session.run.count_pairs(0, status.unsure.into());
        Ok(Ended { status, downloads, unsure: recorder.unsure })
    }
}

/// The workgroups of the latest block that have yet to start or to resume.
fn paused(status: &Status) -> usize {
    status.tail.wrapping_sub(status.head).wrapping_sub(status.taken) as usize
}

/// Records the dispatches of one walk.
struct Recorder<'a, J> {
    walk: &'a Walk<'a, J>,
    tiling: Option<Tiling<'a>>,
    params: WalkParams,
    scratch: Buffer,
    unsure: Buffer,
    hits: Buffer,
    /// Of the next indirect dispatch.
    size: Buffer,
    open: Bound<ScheduleParams>,
    take: Bound<ScheduleParams>,
    kernels: Option<PartKernels<J>>,
    /// Dispatches that follow a block's own, for the few workgroups that pause again and again.
    spare_dispatches: usize,
    reported: usize,
}

/// The kernels, bound to one part of the queries and one of the searched points.
struct PartKernels<J> {
    parts: [usize; 2],
    walk: Bound<WithJob<J>>,
    tile: Option<Bound<WithJob<TileParams>>>,
}

impl<'a, J: WalkJob> Recorder<'a, J> {
    fn new(session: &mut Session, walk: &'a Walk<'a, J>, tiling: Option<Tiling<'a>>) -> Result<Self> {
        let (format, count) = (walk.to.format, walk.queries.len());
        let listed = match walk.queries {
            Queries::Range(_) => &[],
            Queries::Listed(list) => list,
        };
        let groups = tiling.map_or(count, |tiling| tiling.most_slots).div_ceil(GROUP);
        // The ring has room for every workgroup twice: once being read, and once listed again.
        let (ring_at, ring) = (listed.len() + groups * GROUP, (2 * groups).next_power_of_two());
        let (scratch, size) = (Buffer::new("scratch", ring_at + ring), Buffer::new("dispatch size", 3));
        session.write_words(&scratch, 0, listed)?;
        let unsure_room = if J::LEAVES_UNSURE && !format.is_exact() {
            (8 * count + 4096).min(session.buffer_words().min(1 << 25) / 2)
        } else {
            0
        };
        let ([inside_low, inside_high], [outside_low, outside_high]) =
            (halves(walk.bounds.inside), halves(walk.bounds.outside));
        let params = WalkParams {
            inside_low,
            inside_high,
            outside_low,
            outside_high,
            len: walk.to.len as u32,
            leaves: format.leaves(walk.to.len) as u32,
            chunks: format.chunks() as u32,
            queries: count as u32,
            first_query: walk.queries.get(0) as u32,
            is_listed: (!listed.is_empty()).into(),
            is_own: walk.is_own().into(),
            places_at: listed.len() as u32,
            ring_at: ring_at as u32,
            ring_mask: ring as u32 - 1,
            unsure_room: unsure_room as u32,
            ..WalkParams::default()
        };
        // The slowest of more workgroups is slower. Too few spares only cost a round trip, and several slabs
        // make many of those anyway.
        let is_only_block = tiling.is_none() && !walk.to.is_one_of_several();
        let spare_dispatches = if is_only_block { 3 + groups.ilog2() as usize } else { 2 };
        session.clear_counters()?;
        Ok(Self {
            walk,
            tiling,
            params,
            scratch,
            unsure: Buffer::new("unsure pairs", 2 * unsure_room),
            hits: Buffer::new("hits", tiling.map_or(0, |tiling| tiling.most_pairs / 32)),
            open: session.bind(&shaders::schedule("open"), &[("size", &size)])?,
            take: session.bind(&shaders::schedule("take"), &[("size", &size)])?,
            size,
            kernels: None,
            spare_dispatches,
            reported: 0,
        })
    }

    fn bind(&self, session: &mut Session, block: &Block) -> Result<PartKernels<J>> {
        let walk = self.walk;
        let (queries, searched) = (&walk.from.parts[block.query_part], &walk.to.parts[block.part]);
        let no_heaps = Buffer::unused();
        let mut buffers = walk.buffers.to_vec();
        buffers.extend([
            ("points", &searched.points),
            ("query_points", &queries.points),
            ("boxes", &walk.to.boxes),
            ("hits", &self.hits),
            ("scratch", &self.scratch),
            ("unsure", &self.unsure),
        ]);
        let mut tile = None;
        if let (Some(queries), Some(searched)) = (&queries.codes, &searched.codes) {
            buffers.extend([("codes", &searched.codes), ("measures", &searched.measures)]);
            buffers.extend([("query_codes", &queries.codes), ("query_measures", &queries.measures)]);
            buffers.extend((!J::KEEPS_HEAPS).then_some(("heaps", &no_heaps)));
            tile = Some(session.bind(&shaders::tile(J::IS_TRIANGULAR), &buffers)?);
        }
        let walk = session.bind(&shaders::walk(walk.to.format, &walk.job), &buffers)?;
        Ok(PartKernels { parts: [block.query_part, block.part], walk, tile })
    }

    /// Makes `block` the one that the next dispatches are for.
    fn turn_to(&mut self, session: &mut Session, block: &Block) -> Result<PartKernels<J>> {
        self.params = WalkParams {
            first_slot: block.slots.start as u32,
            slots: block.slots.len() as u32,
            first_column: block.columns.start as u32,
            end_column: block.columns.end as u32,
            first_point: self.walk.to.parts[block.part].positions.start as u32,
            first_query_point: self.walk.from.parts[block.query_part].positions.start as u32,
            ..self.params
        };
        let kept = self.kernels.take().filter(|kernels| kernels.parts == [block.query_part, block.part]);
        kept.map_or_else(|| self.bind(session, block), Ok)
    }

    /// Records a block's screen, its start, and as many resumptions as it is likely to need.
    fn open(&mut self, session: &mut Session, number: usize, block: &Block) -> Result<()> {
        let (kernels, groups) = (self.turn_to(session, block)?, block.slots.len().div_ceil(GROUP));
        let [all_tiles, busy_tiles] = tiles(block, J::IS_TRIANGULAR && self.tiling.is_some());
        let params = ScheduleParams { block: number as u32, groups: groups as u32, tiles: all_tiles as u32 };
        session.make_room(self.tiling.map_or(0, |tiling| tiling.work(busy_tiles * SIDE * SIDE)), true)?;
        session.dispatch_one(&self.open, params);
        if let (Some(tile), Some(encoder)) = (&kernels.tile, self.walk.encoder) {
            let params = WithJob { walk: self.params, job: encoder.tile_params(J::KEEPS_HEAPS) };
            session.dispatch_indirect(tile, params, &self.size)?;
        }
        // Between slabs only the queries near the boundary have anything to do.
        let is_busy = !self.walk.is_between_slabs();
        for divisor in SHORT_ROUNDS.into_iter().filter(|_| is_busy && self.has_marks()) {
            self.refresh_marks(session)?;
            self.take(session, &kernels, number, Turns { groups, divisor, is_sure: false })?;
        }
        self.refresh_marks(session)?;
        self.take(session, &kernels, number, Turns { groups, divisor: 1, is_sure: is_busy })?;
        if is_busy {
            self.take(session, &kernels, number, Turns { groups, divisor: 1, is_sure: false })?;
        }
        self.take_spares(session, &kernels, number, groups)?;
        self.kernels = Some(kernels);
        // A stripe of a screen is about done when the next starts.
        self.report(session, block.slots.start)
    }

    /// Resumes a block that had too few dispatches until it has ended.
    fn finish(
        &mut self,
        session: &mut Session,
        number: usize,
        block: &Block,
        mut groups: usize,
    ) -> Result<()> {
        let kernels = self.turn_to(session, block)?;
        while groups > 0 {
            if self.tiling.is_none() {
                self.report(session, block.slots.len().saturating_sub(groups * GROUP))?;
            }
            self.spare_dispatches = (2 * self.spare_dispatches).min(MOST_SPARE_DISPATCHES);
            self.refresh_marks(session)?;
            for _ in 0..4 {
                self.take(session, &kernels, number, Turns { groups, divisor: 1, is_sure: false })?;
            }
            self.take_spares(session, &kernels, number, groups)?;
            groups = paused(&session.read([])?.0);
        }
        self.kernels = Some(kernels);
        Ok(())
    }

    fn take_spares(
        &self,
        session: &mut Session,
        kernels: &PartKernels<J>,
        number: usize,
        groups: usize,
    ) -> Result<()> {
        let groups = groups.min(session.most_groups(self.work(kernels)).div_ceil(8));
        (0..self.spare_dispatches).try_for_each(|_| {
            self.take(session, kernels, number, Turns { groups, divisor: 1, is_sure: false })
        })
    }

    /// Invocations that walk in step do not add to each other's loops, so they can have more fuel each.
    fn fuel_factor(&self) -> u32 {
        if self.walk.to.format.route == Route::Together { 4 } else { 1 }
    }

    fn work(&self, kernels: &PartKernels<J>) -> usize {
        kernels.walk.work * self.fuel_factor() as usize
    }

    /// Records the dispatches that run the next workgroups of the queue.
    fn take(
        &self,
        session: &mut Session,
        kernels: &PartKernels<J>,
        number: usize,
        turns: Turns,
    ) -> Result<()> {
        let fuel = (self.fuel_factor() * session.allowance.fuel / turns.divisor).max(32 + self.params.chunks);
        let params = WithJob { walk: WalkParams { fuel, ..self.params }, job: self.walk.job };
        let (work, mut left) = (self.work(kernels).div_ceil(turns.divisor.min(8) as usize), turns.groups);
        while left > 0 {
            let most = session.most_groups(work);
            let groups = left.min(most);
            // A few workgroups take as long as many, on a device that runs them side by side.
            session.make_room(groups.max(most / 32) * work, turns.is_sure)?;
            session.dispatch_one(
                &self.take,
                ScheduleParams { block: number as u32, groups: groups as u32, tiles: 0 },
            );
            session.dispatch_indirect(&kernels.walk, params, &self.size)?;
            left -= groups;
        }
        Ok(())
    }

    fn has_marks(&self) -> bool {
        J::IS_TRIANGULAR && self.tiling.is_none()
    }

    fn refresh_marks(&self, session: &mut Session) -> Result<()> {
        let walk = self.walk;
        if self.has_marks() {
            walk.to.summarise(session, Summary::Component, walk.bounds.inside, walk.buffers)
        } else {
            Ok(())
        }
    }

    /// Reports that about this many queries are done.
    fn report(&mut self, session: &Session, done: usize) -> Result<()> {
        let steps = (self.walk.steps * done / self.walk.queries.len()).max(self.reported);
        session.run.advance(steps - std::mem::replace(&mut self.reported, steps))
    }
}

/// One turn each for some workgroups.
#[derive(Clone, Copy)]
struct Turns {
    groups: usize,
    /// Of their fuel.
    divisor: u32,
    /// Whether that many are likely to be in the queue.
    is_sure: bool,
}
