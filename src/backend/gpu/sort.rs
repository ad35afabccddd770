//! Spatial order, made on the device by radix sorts: along a Hilbert curve in 1 to 3 dimensions, and
//! level by level down a k-d tree in more.

use super::format::{Format, GRID_DIMS};
use super::placement::{Placed, Placement};
use super::session::{Buffer, Buffers, Session};
use super::shaders::params::{CurveParams, GatherParams, RadixParams, SplitsParams};
use super::shaders::{self, CROWD_RUN, GROUP, SORT_BLOCK};
use crate::geometry::space::Space;
use crate::runtime::Result;

/// The values that one pass tells apart.
pub(super) const DIGITS: usize = 256;

/// How points are put in order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Sorting {
    /// On a grid that suits most data. The attempt gives up if cells are crowded.
    Quick,
    /// On the finest grid, and likewise.
    Fine,
    /// By the CPU, which copes with any data.
    OnHost,
    /// Like [`Self::Quick`], but it never gives up. For queries, whose order only has to help.
    Rough,
}

impl Sorting {
    pub fn for_queries(self) -> Self {
        if self == Self::OnHost { self } else { Self::Rough }
    }

    pub fn finer(self) -> Self {
        if self == Self::Quick { Self::Fine } else { Self::OnHost }
    }
}

/// `unsorted` holds some or all of the points of `space`.
pub(super) fn sort(
    session: &mut Session,
    space: &Space,
    placement: &Placement,
    sorting: Sorting,
    unsorted: Placed,
) -> Result<Placed> {
    if unsorted.len <= placement.format.leaf() {
        return Ok(unsorted);
    }
    let mut sorter = Sorter::new(placement.format, unsorted);
    if placement.format.dims > GRID_DIMS {
        sorter.split(session)?;
    } else {
        sorter.follow_curve(session, space, placement, sorting)?;
    }
    sorter.gather(session)
}

pub(super) struct Sorter {
    format: Format,
    unsorted: Placed,
    /// `counts` in `shaders/index/radix.wgsl`.
    pub counts: Buffer,
    /// The current ones, then those that the next pass writes.
    keys: [Buffer; 2],
    order: [Buffer; 2],
}

impl Sorter {
    pub fn new(format: Format, unsorted: Placed) -> Self {
        let len = unsorted.len;
        Self {
            format,
            unsorted,
            counts: Buffer::new("digit counts", (len.div_ceil(SORT_BLOCK) + 1) * DIGITS),
            keys: [(); 2].map(|()| Buffer::new("keys", len)),
            order: [(); 2].map(|()| Buffer::new("order", len)),
        }
    }

    /// Its own buffers, and some more.
    pub fn buffers<'a>(&'a self, more: &Buffers<'a>) -> Vec<(&'a str, &'a Buffer)> {
        let own = [
            ("unsorted", &self.unsorted.points),
            ("unsorted_rows", &self.unsorted.rows),
            ("counts", &self.counts),
            ("keys", &self.keys[0]),
            ("order", &self.order[0]),
            ("sorted_keys", &self.keys[1]),
            ("sorted_order", &self.order[1]),
        ];
        [&own, more].concat()
    }

    /// Sorts each run of `segment` positions, a power of two, by 8 bits of their keys. If that is more than
    /// a block, the last words of [`Self::counts`] are left with each digit's total.
    pub fn pass(&mut self, session: &mut Session, segment: usize, shift: u32) -> Result<()> {
        let (len, block_len) = (self.unsorted.len, segment.min(SORT_BLOCK));
        let blocks = len.div_ceil(block_len);
        let params = RadixParams {
            len: len as u32,
            block_len: block_len as u32,
            blocks: blocks as u32,
            blocks_a_segment: (segment / block_len) as u32,
            shift,
        };
        let steps: &[_] = if segment == block_len {
            &[("sort_block", blocks, block_len)]
        } else {
            &[("count", blocks, block_len), ("scan", DIGITS, blocks), ("scatter", blocks, block_len)]
        };
        for &(entry, groups, items) in steps {
            session.launch(&shaders::radix(entry, items), &self.buffers(&[]), params, groups)?;
        }
        self.keys.reverse();
        self.order.reverse();
        Ok(())
    }

    pub fn gather(&self, session: &mut Session) -> Result<Placed> {
        let (len, chunks) = (self.unsorted.len, self.format.chunks());
        let (sorted, params) =
            (Placed::new(self.format, len), GatherParams { len: len as u32, chunks: chunks as u32 });
        let buffers = self.buffers(&[("points", &sorted.points), ("rows", &sorted.rows)]);
        session.launch_each(&shaders::gather(self.format), &buffers, params, len * chunks)?;
        Ok(sorted)
    }

    fn follow_curve(
        &mut self,
        session: &mut Session,
        space: &Space,
        placement: &Placement,
        sorting: Sorting,
    ) -> Result<()> {
        let (len, format) = (self.unsorted.len, self.format);
        // Cells are found in f32, and a key has 64 bits.
        let most_levels = 24.min(64 / format.dims);
        // Enough for clumps 16 times denser along each axis than the average, and whatever else fits the
        // same number of passes.
        let passes =
            (format.dims * ((space.len().ilog2() as usize + 1).div_ceil(format.dims) + 4)).div_ceil(8);
        let levels =
            if sorting == Sorting::Fine { most_levels } else { most_levels.min(8 * passes / format.dims) };
        let (mut corner, mut side) = ([0.0; 3], 1.0f32);
        for (axis, (low, high)) in space.bounds().enumerate() {
            let mut ends = [0.0f32; 2];
            placement.frame.place_axis(axis, &[low, high], &mut ends);
            (corner[axis], side) = (ends[0], side.max(ends[1] - ends[0]));
        }
        let params = CurveParams {
            len: len as u32,
            levels: levels as u32,
            half: 0,
            cells_a_unit: (1 << levels) as f32 / side,
            corner_x: corner[0],
            corner_y: corner[1],
            corner_z: corner[2],
            // The points of a crowded cell all meet each other: at most 64 more tests a point are let pass.
            most_crowds: (8 * len.isqrt() / CROWD_RUN) as u32,
        };
        for shift in (0..(levels * format.dims) as u32).step_by(8) {
            if shift % 32 == 0 {
                let params = CurveParams { half: shift / 32, ..params };
                session.launch_each(
                    &shaders::curve(format, "write_keys"),
                    &self.buffers(&[]),
                    params,
                    len,
                )?;
            }
            self.pass(session, len.next_power_of_two(), shift % 32)?;
        }
        if sorting == Sorting::Rough {
            return Ok(());
        }
        session.clear_counters()?;
        session.launch_each(
            &shaders::curve(format, "find_crowds"),
            &self.buffers(&[]),
            params,
            len / CROWD_RUN,
        )
    }

    /// Each level takes one pass, which sorts every node within itself.
    fn split(&mut self, session: &mut Session) -> Result<()> {
        let (len, format) = (self.unsorted.len, self.format);
        let lowest = format.leaf().ilog2() + 1;
        let splits = Buffer::new("splits", (2 + GROUP) * len.div_ceil(1 << lowest));
        for height in (lowest..=len.next_power_of_two().ilog2()).rev() {
            let params = SplitsParams {
                len: len as u32,
                chunks: format.chunks() as u32,
                dims: format.dims as u32,
                height,
            };
            let buffers = self.buffers(&[("splits", &splits)]);
            session.launch(
                &shaders::splits(format, "choose"),
                &buffers,
                params,
                len.div_ceil(1 << height),
            )?;
            session.launch_each(&shaders::splits(format, "write_keys"), &buffers, params, len)?;
            self.pass(session, 1 << height, 0)?;
        }
        Ok(())
    }
}
