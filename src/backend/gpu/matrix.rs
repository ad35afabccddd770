//! Blocks of the distance matrix in f32, with a bound on their error.

use std::ops::Range;

use super::lanes::{Format, Lanes, Number, Route};
use super::session::Session;
use super::shaders::Shader;
use crate::runtime::parallel::{self, ranges};
use crate::geometry::space::Space;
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
    let lanes = Lanes::new(
        space,
        Format { number, route: Route::Alone, norm: space.norm(), dims: space.dims() },
        None,
    );
    let (frame, norm, stride) = (&lanes.frame, space.norm(), lanes.format.stride());
    let distance = |length: f64| space.distance_of(norm.reduced_of_length(length));

    // Each part's points and sums fit a buffer, and its work is bounded.
    let words = session.buffer_limit.min(1 << 23) / 4;
    let side = (words / stride).min(words.isqrt()).max(SIDE);
    let mut longest: f64 = 0.0;
    for (down, out) in ranges(rows.len(), side).zip(out.chunks_mut(side * columns.len())) {
        let row_points =
            lanes.upload(session, space, down.len(), |at| (rows.start + down.start + at) as u32)?;
        for across in ranges(columns.len(), side) {
            let column_points = lanes
                .upload(session, space, across.len(), |at| (columns.start + across.start + at) as u32)?;
            let sums = session.buffer(down.len() * across.len());
            let buffers = [("row_points", &row_points), ("column_points", &column_points), ("sums", &sums)];
            let params = [down.len(), across.len(), lanes.format.chunks()].map(|size| size as u32);
            let tiles = down.len().div_ceil(SIDE) * across.len().div_ceil(SIDE);
            session.launch(&Shader::matrix(lanes.format), &buffers, &params, tiles)?;
            let (_, [sums]) = session.read([(&sums, down.len() * across.len())])?;
            let largest =
                parallel::map(sums.chunks(across.len()).zip(out.chunks_mut(columns.len())), |(sums, out)| {
                    for (out, &sum) in out[across.clone()].iter_mut().zip(sums) {
                        *out = distance(frame.unscaled(norm.length(lanes.sum_of(sum.into()))));
                    }
                    sums.iter().copied().fold(0, u32::max)
                });
            longest = longest.max(norm.length(lanes.sum_of(largest.into_iter().fold(0, u32::max).into())));
        }
    }
    // Every metric's distance is convex in the length, so an error counts most at the far end. The
    // last term covers the f64 arithmetic here.
    let doubt = frame.unscaled(frame.longest(longest) - longest);
    let furthest = frame.unscaled(frame.longest(longest)).min(space.longest_length());
    let error =
        distance(furthest) - distance((furthest - doubt).max(0.0)) + 8.0 * f64::EPSILON * distance(furthest);
    if error.is_finite() { Ok(error) } else { Err(Error::RangeTooWide) }
}
