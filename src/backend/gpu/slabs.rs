//! A set of points on the device, in order, and cut into *slabs* whose buffers each fit a binding.
//!
//! A point's *position* is its place in its slab's order. Each slab has a tree of its own. Behind a screen
//! there is no tree and only one slab, whose positions are its rows, and whose points lie in several *parts*.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fearless_simd::Level;

use super::format::{Format, halves};
use super::partition::{partition, slab_count};
use super::placement::{Placed, Placement};
use super::screen::{Codes, SIDE};
use super::session::{Buffer, Buffers, Session};
use super::shaders::params::{ByRowParams, SummariseParams};
use super::shaders::{self, Summary};
use super::sort::{Sorting, sort};
use crate::index::Indexed;
use crate::runtime::memory::reserved;
use crate::runtime::parallel::ranges;
use crate::runtime::{Error, Result};

/// Twice a place in the tree fits a word.
const MOST_LEAVES: usize = 1 << 25;
/// The most words a point in any buffer of a search, beside the points and boxes.
const STATE_WORDS: usize = 3;
/// The levels of the tree that one dispatch fills, above the leaves.
const LEVELS_A_DISPATCH: u32 = 3;

#[derive(Clone)]
pub(super) struct PointSet {
    pub slabs: Vec<Slab>,
    pub is_sorted_on_device: bool,
    /// The rows of all the slabs in turn, once the host has needed them.
    order: Arc<OnceLock<Vec<u32>>>,
}

#[derive(Clone)]
pub(super) struct Slab {
    pub format: Format,
    /// The points in earlier slabs.
    pub first: usize,
    pub len: usize,
    pub parts: Vec<Part>,
    pub rows: Buffer,
    pub boxes: Buffer,
    /// By axis, the least and greatest coordinate. Empty if the slab is the only one.
    ends: Vec<(f64, f64)>,
}

#[derive(Clone)]
pub(super) struct Part {
    pub positions: Range<usize>,
    pub points: Buffer,
    pub codes: Option<Codes>,
}

/// Whether the one slab behind a screen can hold this many points.
pub(super) fn can_screen(len: usize, largest_binding: usize) -> bool {
    4 * STATE_WORDS * len.next_multiple_of(SIDE) <= largest_binding
}

/// The most points in one part: all of them if they fit, and otherwise a whole number of tiles.
pub(super) fn capacity(format: Format, len: usize, limit: usize, largest_binding: usize) -> Result<usize> {
    let fits = |part: usize, limit: usize| {
        let nodes = 2 * format.leaves(part);
        // Linking two slabs takes two words for each point of both.
        let state = if part < len { 4 * part } else { STATE_WORDS * part };
        let members = 2 * format.number_words() * (part + nodes);
        4 * (part.max(2 * nodes) * format.stride()).max(state).max(members) <= limit
            && nodes <= 2 * MOST_LEAVES
    };
    if fits(len, limit) || (len <= 2 * SIDE && fits(len, largest_binding)) {
        return Ok(len);
    }
    if !fits(SIDE, largest_binding) {
        return Err(Error::Gpu(format!("rows of {} values are too long for this adapter", format.dims)));
    }
    let steps = (SIDE.ilog2()..=len.ilog2()).rev().map(|power| 1 << power);
    let grown = |part: usize, step: usize| {
        if part + step < len && fits(part + step, limit) { part + step } else { part }
    };
    Ok(steps.fold(0, grown).max(SIDE))
}

impl PointSet {
    pub fn new(
        session: &mut Session,
        points: Indexed,
        placement: &Placement,
        sorting: Sorting,
        level: Level,
    ) -> Result<Self> {
        let (space, format, len) = (points.space, placement.format, points.space.len());
        let capacity =
            capacity(format, len, session.allowance.buffer_bytes, session.context.largest_binding)?;
        if format.is_screened() {
            let parts = ranges(len, capacity).map(|rows| placement.upload(session, space, rows));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return Ok(Self::of(vec![Slab::new(session, format, 0, &parts)?], false));
        }
        let count = if len == capacity { Some(1) } else { slab_count(len, capacity) };
        let count = count.filter(|_| format.is_sortable() && sorting != Sorting::OnHost);
        let mut slabs: Vec<Slab> = Vec::new();
        let mut add = |session: &mut Session, sorted: Placed| {
            let first = slabs.last().map_or(0, |slab| slab.positions().end);
            Slab::new(session, format, first, &[sorted]).map(|slab| slabs.push(slab))
        };
        if let Some(count) = count {
            let unsorted = if count == 1 {
                vec![placement.upload(session, space, 0..len)?]
            } else {
                partition(session, space, placement, count, capacity)?
            };
            for unsorted in unsorted {
                let sorted = sort(session, space, placement, sorting, unsorted)?;
                add(session, sorted)?;
            }
        } else {
            // Only runs of a power of two are compact in the CPU's order.
            let run = if len == capacity { len } else { 1 << capacity.ilog2() };
            for rows in points.spatial_order(level)?.chunks(run) {
                let sorted = placement.upload_listed(session, space, rows)?;
                add(session, sorted)?;
            }
        }
        if slabs.len() > 1 {
            slabs.iter_mut().try_for_each(|slab| slab.fetch_ends(session, placement))?;
        }
        Ok(Self::of(slabs, count.is_some()))
    }

    pub fn of(slabs: Vec<Slab>, is_sorted_on_device: bool) -> Self {
        Self { slabs, is_sorted_on_device, order: Arc::default() }
    }

    pub fn len(&self) -> usize {
        self.slabs.last().map_or(0, |slab| slab.positions().end)
    }

    /// The rows of all the slabs in turn.
    pub fn order(&self, session: &mut Session) -> Result<&[u32]> {
        if let Some(order) = self.order.get() {
            return Ok(order);
        }
        let mut order = reserved(self.len())?;
        for slab in &self.slabs {
            order.extend_from_slice(&session.read([(&slab.rows, 0..slab.len)])?.1[0]);
        }
        Ok(self.order.get_or_init(|| order))
    }

    /// A buffer for each slab, with `words` zeros a point.
    pub fn zeroed(&self, session: &mut Session, label: &'static str, words: usize) -> Result<Vec<Buffer>> {
        self.slabs.iter().map(|slab| session.zeroed(label, words * slab.len)).collect()
    }

    /// Takes a word for each position of each slab, and writes those of some rows into `by_row`.
    pub fn put_in_row_order(
        &self,
        session: &mut Session,
        by_position: &[Buffer],
        rows: Range<usize>,
        by_row: &Buffer,
    ) -> Result<()> {
        self.slabs.iter().zip(by_position).try_for_each(|(slab, words)| {
            let params = ByRowParams {
                len: slab.len as u32,
                first_row: rows.start as u32,
                row_count: rows.len() as u32,
            };
            let buffers = [("rows", &slab.rows), ("by_position", words), ("by_row", by_row)];
            session.launch_each(&shaders::by_row(), &buffers, params, slab.len)
        })
    }
}

impl Slab {
    pub fn new(session: &mut Session, format: Format, first: usize, placed: &[Placed]) -> Result<Self> {
        let mut len = 0;
        let parts = Vec::from_iter(placed.iter().map(|placed| {
            len += placed.len;
            Part { positions: len - placed.len..len, points: placed.points.clone(), codes: None }
        }));
        let rows = match placed {
            [only] => only.rows.clone(),
            _ => session.joined("rows", &Vec::from_iter(placed.iter().map(|placed| &placed.rows)))?,
        };
        let boxes = Buffer::new("boxes", 4 * format.leaves(len) * format.stride());
        let slab = Self { format, first, len, parts, rows, boxes, ends: Vec::new() };
        slab.summarise(session, Summary::Box, 0, &[]).map(|()| slab)
    }

    /// Where its rows lie in [`PointSet::order`].
    pub fn positions(&self) -> Range<usize> {
        self.first..self.first + self.len
    }

    pub fn is_one_of_several(&self) -> bool {
        !self.ends.is_empty()
    }

    /// Node numbers are below this.
    pub fn nodes(&self) -> usize {
        2 * self.format.leaves(self.len)
    }

    fn fetch_ends(&mut self, session: &mut Session, placement: &Placement) -> Result<()> {
        let (format, stride) = (self.format, self.format.stride());
        let (_, [root]) = session.read([(&self.boxes, 2 * stride..4 * stride)])?;
        let chunks = Vec::from_iter(root.chunks(stride / format.chunks()));
        let end = |axis: usize, side| {
            placement.coordinate(chunks[2 * (axis / format.width()) + side], axis % format.width())
        };
        self.ends = (0..format.dims).map(|axis| (end(axis, 0), end(axis, 1))).collect();
        Ok(())
    }

    /// Bits that no kernel's result is below, for a point of this slab and one of another.
    pub fn gap(&self, other: &Self, placement: &Placement) -> u64 {
        placement
            .least_bits(self.ends.iter().zip(&other.ends).map(|(a, b)| (a.0 - b.1).max(b.0 - a.1).max(0.0)))
    }

    /// Gives each node of the tree a summary of its points. A screen has no nodes. `inside` is for cliques.
    pub fn summarise(
        &self,
        session: &mut Session,
        summary: Summary,
        inside: u64,
        buffers: &Buffers,
    ) -> Result<()> {
        let Some(height) = self.format.leaves(self.len).checked_ilog2() else { return Ok(()) };
        let buffers = [buffers, &[("points", &self.parts[0].points), ("boxes", &self.boxes)]].concat();
        let (shader, [inside_low, inside_high]) = (shaders::summarise(self.format, summary), halves(inside));
        let (len, leaves, chunks) = (self.len as u32, 1 << height, self.format.chunks() as u32);
        let above_leaves = (1..=height).step_by(LEVELS_A_DISPATCH as usize);
        for (bottom, top) in [(0, 0)]
            .into_iter()
            .chain(above_leaves.map(|bottom| (bottom, height.min(bottom + LEVELS_A_DISPATCH - 1))))
        {
            let params = SummariseParams { len, leaves, chunks, bottom, top, inside_low, inside_high };
            session.launch_each(&shader, &buffers, params, self.len.div_ceil(self.format.leaf() << top))?;
        }
        Ok(())
    }
}
