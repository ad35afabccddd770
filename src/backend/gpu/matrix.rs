//! Blocks of the distance matrix in f32, with a bound on their error.

use std::ops::Range;

use super::format::{Format, Number, Route};
use super::placement::{self, Placement};
use super::session::{Buffer, Session};
use super::shaders::{self, params::MatrixParams};
use crate::geometry::space::Space;
use crate::runtime::parallel::{self, ranges};
use crate::runtime::{Error, Result};

/// The side of a workgroup's tile.
const SIDE: usize = 32;

pub(super) fn fill(
    session: &mut Session,
    space: &Space,
    rows: Range<usize>,
    columns: Range<usize>,
    out: &mut [f64],
) -> Result<f64> {
    let number = if space.is_single_precision() { Number::Float } else { Number::Fixed };
    let format = Format { number, route: Route::Alone, norm: space.norm(), dims: space.dims() };
    let placement = Placement { format, frame: placement::frame(space, number), zero_axis: 1.0 };
    let (frame, norm) = (&placement.frame, space.norm());
    let distance = |length: f64| space.distance_of(norm.reduced_of_length(length));
    let length = |bits: u32| norm.length(placement.reduced_of(bits.into()));

    // Each part's points and results fit a buffer.
    let words = session.buffer_words().min(1 << 21);
    let side = (words / format.stride()).min(words.isqrt()).max(SIDE);
    let mut longest: f64 = 0.0;
    for (down, out) in ranges(rows.len(), side).zip(out.chunks_mut(side * columns.len())) {
        let row_points =
            placement.upload(session, space, rows.start + down.start..rows.start + down.end)?.points;
        for across in ranges(columns.len(), side) {
            let column_points = placement
                .upload(session, space, columns.start + across.start..columns.start + across.end)?
                .points;
            let block = Buffer::new("distances", down.len() * across.len());
            let buffers = [("row_points", &row_points), ("column_points", &column_points), ("block", &block)];
            let params = MatrixParams {
                rows: down.len() as u32,
                columns: across.len() as u32,
                chunks: format.chunks() as u32,
            };
            let tiles = down.len().div_ceil(SIDE) * across.len().div_ceil(SIDE);
            session.launch(&shaders::matrix(format), &buffers, params, tiles)?;
            let (_, [block]) = session.read([(&block, 0..block.words())])?;
            let largest = parallel::map(
                block.chunks(across.len()).zip(out.chunks_mut(columns.len())),
                |(found, out)| {
                    for (out, &bits) in out[across.clone()].iter_mut().zip(found) {
                        *out = distance(frame.unscaled(length(bits)));
                    }
                    found.iter().copied().fold(0, u32::max)
                },
            );
            longest = longest.max(length(largest.into_iter().fold(0, u32::max)));
        }
    }
    // Every metric's distance is convex in the length, so an error counts most at the far end. The
    // last term covers the f64 arithmetic here.
    let doubt = frame.unscaled(frame.longest(longest) - longest);
    let furthest = frame.unscaled(frame.longest(longest)).min(space.antipode_length());
    let error =
        distance(furthest) - distance((furthest - doubt).max(0.0)) + 8.0 * f64::EPSILON * distance(furthest);
    if error.is_finite() { Ok(error) } else { Err(Error::RangeTooWide) }
}
