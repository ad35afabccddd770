//! Spatial order in 1 to 3 dimensions, made on the device: a radix sort along a Hilbert curve.

use super::index::Window;
use super::lanes::Lanes;
use super::pool::Buffer;
use super::session::Session;
use super::shaders::{CROWD_RUN, GROUP, SORT_BLOCK, Shader};
use crate::Result;
use crate::memory::zeroed;
use crate::space::Space;

/// Cells are found in f32, and a key has 64 bits.
fn most_levels(dims: usize) -> usize {
    24.min(64 / dims)
}

/// The row at each position and the window of them all, unless the finest grid leaves crowded cells.
pub(super) fn sort(
    session: &mut Session,
    space: &Space,
    lanes: &Lanes,
) -> Result<Option<(Vec<u32>, Window)>> {
    let (len, dims) = (space.len(), space.dims());
    let by_row = lanes.upload(session, space, len, |row| row as u32)?;
    // Enough for clumps 16 times denser along each axis than the average, and whatever else fits the
    // same number of passes.
    let passes = (dims * ((len.ilog2() as usize + 1).div_ceil(dims) + 4)).div_ceil(8);
    let mut grids = vec![(8 * passes / dims).min(most_levels(dims)), most_levels(dims)];
    grids.dedup();
    for levels in grids {
        let (rows, points) = sort_in_grid(session, space, lanes, &by_row, levels)?;
        let window = Window::new(session, lanes.format, [0..len, len..len], points, None)?;
        let (status, [rows]) = session.read([(&rows, len)])?;
        // The points of a crowded cell all meet each other: at most 64 more tests a point are let pass.
        if status.crowded as usize * CROWD_RUN <= 8 * len.isqrt() {
            let mut order = zeroed(len)?;
            rows.copy_to(&mut order);
            return Ok(Some((order, window)));
        }
    }
    Ok(None)
}

/// The rows and the points in order.
fn sort_in_grid(
    session: &mut Session,
    space: &Space,
    lanes: &Lanes,
    by_row: &Buffer,
    levels: usize,
) -> Result<(Buffer, Buffer)> {
    let (len, format) = (space.len(), lanes.format);
    let (mut corner, mut side) = ([0.0; 3], 1.0f32);
    for (axis, (low, high)) in space.bounds().enumerate() {
        let mut ends = [0.0f32; 2];
        lanes.frame.place_axis(axis, &[low, high], &mut ends);
        (corner[axis], side) = (ends[0], side.max(ends[1] - ends[0]));
    }
    let [x, y, z] = corner.map(f32::to_bits);
    let params = |half| [len as u32, levels as u32, half, ((1 << levels) as f32 / side).to_bits(), x, y, z];
    let curve = |entry| Shader::curve(format, entry);

    let blocks = len.div_ceil(SORT_BLOCK);
    let counts = session.buffer((blocks + 1) * 256);
    let [mut keys, mut rows, mut sorted_keys, mut sorted_rows] = [(); 4].map(|()| session.buffer(len));
    for bit in (0..(levels * format.dims) as u32).step_by(8) {
        let buffers = [
            ("by_row", by_row),
            ("keys", &keys),
            ("rows", &rows),
            ("sorted_keys", &sorted_keys),
            ("sorted_rows", &sorted_rows),
            ("counts", &counts),
        ];
        if bit % 32 == 0 {
            session.launch(&curve("write_keys"), &buffers, &params(bit / 32), len.div_ceil(GROUP))?;
        }
        for (entry, groups) in [("count", blocks), ("scan", 256), ("scatter", blocks)] {
            session.launch(
                &Shader::radix(entry),
                &buffers,
                &[len as u32, blocks as u32, bit % 32],
                groups,
            )?;
        }
        session.submit()?;
        (keys, rows, sorted_keys, sorted_rows) = (sorted_keys, sorted_rows, keys, rows);
    }
    let points = session.buffer(len * format.stride());
    let buffers = [("by_row", by_row), ("rows", &rows), ("points", &points)];
    session.launch(&curve("gather"), &buffers, &params(0), len.div_ceil(GROUP))?;
    session.clear_counts();
    session.launch(&curve("find_crowds"), &buffers, &params(0), len.div_ceil(GROUP * CROWD_RUN))?;
    Ok((rows, points))
}
