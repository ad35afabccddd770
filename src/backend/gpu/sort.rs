//! Spatial order, made on the device by radix sorts: along a Hilbert curve in 1 to 3 dimensions, and
//! level by level down a k-d tree in more.

use super::index::Window;
use super::lanes::{Format, GRID_DIMS, Lanes};
use super::pool::Buffer;
use super::session::Session;
use super::shaders::{CROWD_RUN, GROUP, SORT_BLOCK, Shader};
use crate::runtime::Result;
use crate::runtime::memory::zeroed;
use crate::geometry::space::Space;

/// A sign, an exponent and three more bits.
const LEAST_PLACE_BITS: u32 = 12;

/// The row at each position and the window of them all, unless the finest grid leaves crowded cells.
pub(super) fn sort(
    session: &mut Session,
    space: &Space,
    lanes: &Lanes,
) -> Result<Option<(Vec<u32>, Window)>> {
    let (len, format) = (space.len(), lanes.format);
    let by_row = lanes.upload(session, space, len, |row| row as u32)?;
    let mut sorter = Sorter {
        format,
        len,
        by_row,
        points: session.buffer(len * format.stride()),
        counts: session.buffer((len.div_ceil(SORT_BLOCK) + 1) * 256),
        keys: [(); 2].map(|()| session.buffer(len)),
        rows: [(); 2].map(|()| session.buffer(len)),
    };
    if format.dims > GRID_DIMS {
        sorter.split(session)?;
        return sorter.finish(session);
    }
    // Cells are found in f32, and a key has 64 bits.
    let most_levels = 24.min(64 / format.dims);
    // Enough for clumps 16 times denser along each axis than the average, and whatever else fits the
    // same number of passes.
    let passes = (format.dims * ((len.ilog2() as usize + 1).div_ceil(format.dims) + 4)).div_ceil(8);
    let mut grids = vec![(8 * passes / format.dims).min(most_levels), most_levels];
    grids.dedup();
    for levels in grids {
        sorter.follow_curve(session, space, lanes, levels)?;
        if let Some(sorted) = sorter.finish(session)? {
            return Ok(Some(sorted));
        }
    }
    Ok(None)
}

struct Sorter {
    format: Format,
    len: usize,
    by_row: Buffer,
    points: Buffer,
    counts: Buffer,
    /// The current ones, then those that the next pass writes.
    keys: [Buffer; 2],
    rows: [Buffer; 2],
}

impl Sorter {
    fn buffers(&self) -> [(&'static str, &Buffer); 7] {
        [
            ("by_row", &self.by_row),
            ("points", &self.points),
            ("counts", &self.counts),
            ("keys", &self.keys[0]),
            ("rows", &self.rows[0]),
            ("sorted_keys", &self.keys[1]),
            ("sorted_rows", &self.rows[1]),
        ]
    }

    /// Sorts the rows by the low `bits` of their keys.
    fn sort(&mut self, session: &mut Session, bits: u32) -> Result<()> {
        let blocks = self.len.div_ceil(SORT_BLOCK);
        for shift in (0..bits).step_by(8) {
            // A block is about as much work as a few workgroups of a walk.
            session.make_room(4 * blocks)?;
            for (entry, groups) in [("count", blocks), ("scan", 256), ("scatter", blocks)] {
                let params = [self.len as u32, blocks as u32, shift];
                session.launch(&Shader::radix(entry), &self.buffers(), &params, groups)?;
            }
            self.keys.reverse();
            self.rows.reverse();
        }
        Ok(())
    }

    fn gather(&self, session: &mut Session) -> Result<()> {
        let (len, chunks) = (self.len, self.format.chunks());
        session.clear_counts();
        let groups = (len * chunks).div_ceil(GROUP);
        session.launch(&Shader::gather(self.format), &self.buffers(), &[len as u32, chunks as u32], groups)
    }

    fn follow_curve(
        &mut self,
        session: &mut Session,
        space: &Space,
        lanes: &Lanes,
        levels: usize,
    ) -> Result<()> {
        let (len, format) = (self.len, self.format);
        let (mut corner, mut side) = ([0.0; 3], 1.0f32);
        for (axis, (low, high)) in space.bounds().enumerate() {
            let mut ends = [0.0f32; 2];
            lanes.frame.place_axis(axis, &[low, high], &mut ends);
            (corner[axis], side) = (ends[0], side.max(ends[1] - ends[0]));
        }
        let ([x, y, z], cells_a_unit) = (corner.map(f32::to_bits), (1 << levels) as f32 / side);
        let params = |half| [len as u32, levels as u32, half, cells_a_unit.to_bits(), x, y, z];
        let (curve, bits) = (|entry| Shader::curve(format, entry), (levels * format.dims) as u32);
        for half in 0..bits.div_ceil(32) {
            session.launch(&curve("write_keys"), &self.buffers(), &params(half), len.div_ceil(GROUP))?;
            self.sort(session, (bits - 32 * half).min(32))?;
        }
        self.gather(session)?;
        session.launch(&curve("find_crowds"), &self.buffers(), &params(0), len.div_ceil(GROUP * CROWD_RUN))
    }

    fn split(&mut self, session: &mut Session) -> Result<()> {
        let (len, format) = (self.len, self.format);
        let splits = session.buffer(2 * len.div_ceil(format.leaf()));
        let lowest = format.leaf().ilog2() + 1;
        for (level, height) in (0..).zip((lowest..=len.next_power_of_two().ilog2().max(lowest)).rev()) {
            let bits = (level + LEAST_PLACE_BITS).next_multiple_of(8).min(32);
            let params = [len as u32, format.chunks() as u32, format.dims as u32, height, bits - level];
            let buffers = [&self.buffers()[..], &[("splits", &splits)]].concat();
            for (entry, groups) in
                [("choose", len.div_ceil(1 << height)), ("write_keys", len.div_ceil(GROUP))]
            {
                session.launch(&Shader::splits(format, entry), &buffers, &params, groups)?;
            }
            self.sort(session, bits)?;
        }
        self.gather(session)
    }

    fn finish(&self, session: &mut Session) -> Result<Option<(Vec<u32>, Window)>> {
        let len = self.len;
        let window = Window::new(session, self.format, [0..len, len..len], self.points.clone(), None)?;
        let (status, [rows]) = session.read([(&self.rows[0], len)])?;
        // The points of a crowded cell all meet each other: at most 64 more tests a point are let pass.
        if status.crowded as usize * CROWD_RUN > 8 * len.isqrt() {
            return Ok(None);
        }
        let mut order = zeroed(len)?;
        rows.copy_to(&mut order);
        Ok(Some((order, window)))
    }
}
