//! How points are laid out on the device, and how its sums relate to the exact one.

use std::ops::Range;

use super::pool::Buffer;
use super::session::Session;
use crate::runtime::Result;
use crate::index::{Band, Frame, LEAF};
use crate::geometry::metric::Norm;
use crate::runtime::parallel::ranges;
use crate::geometry::space::Space;

/// The type of a lane.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Number {
    Float,
    /// An i32, with 31 bits across the widest axis where f32 has 25.
    Fixed,
    /// An f64 in software: slow, but never unsure.
    Double,
}

/// How a query finds the points to measure: a file in `shaders/walk/`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Route {
    Alone,
    Together,
    Screened,
}

/// The sizes of a point that workgroups share leaves of, in chunks. Few, so that few shaders are compiled.
const TILE_CHUNKS: [usize; 8] = [1, 2, 3, 4, 6, 8, 12, 16];
pub(super) const GRID_DIMS: usize = 3;

/// What shaders are compiled for. A point is a row of *chunks*, each a vector of lanes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Format {
    pub number: Number,
    pub route: Route,
    pub norm: Norm,
    pub dims: usize,
}

impl Format {
    pub fn for_tree(number: Number, norm: Norm, dims: usize) -> Self {
        let is_tiled = number != Number::Double && (GRID_DIMS + 1..=4 * TILE_CHUNKS[7]).contains(&dims);
        Self { number, route: if is_tiled { Route::Together } else { Route::Alone }, norm, dims }
    }

    /// Lanes in a chunk.
    pub fn width(self) -> usize {
        if self.number == Number::Double { 1 } else { self.dims.clamp(2, 4) }
    }

    pub fn chunks(self) -> usize {
        let least = self.dims.div_ceil(self.width());
        let tiled = TILE_CHUNKS.into_iter().find(|&chunks| chunks >= least && self.route == Route::Together);
        tiled.unwrap_or(least)
    }

    /// Words in a point.
    pub fn stride(self) -> usize {
        self.chunks() * if self.width() <= 2 { 2 } else { 4 }
    }

    /// The chunks of a query that stay in registers: all or none.
    pub fn held(self) -> usize {
        let is_short =
            self.route == Route::Together || (self.dims <= GRID_DIMS && self.number != Number::Double);
        if is_short { self.chunks() } else { 0 }
    }

    /// Points in a leaf. A walk cannot pause within one, so long rows get short leaves.
    pub fn leaf(self) -> usize {
        if self.dims <= GRID_DIMS { 8 } else { LEAF.min(1 << (2048 / self.chunks()).max(1).ilog2()) }
    }

    pub fn method(self, is_sorted_on_device: bool, is_cooperative: bool) -> &'static str {
        match (self.route, self.dims <= GRID_DIMS, self.number == Number::Double) {
            (Route::Screened, ..) if is_cooperative => "int8 screen on cooperative matrices",
            (Route::Screened, ..) => "int8 screen",
            (_, true, false) if is_sorted_on_device => "grid",
            (_, true, false) => "grid, sorted on the CPU",
            (_, true, true) => "grid in f64",
            (_, false, false) if is_sorted_on_device => "k-d tree",
            (_, false, false) => "k-d tree, sorted on the CPU",
            (_, false, true) => "k-d tree in f64",
        }
    }
}

/// A sum on the device is held as its bits, which are ordered as it is. It is surely within the limit
/// if it is below `inside`, and surely beyond it from `outside` up.
pub(super) type Bounds = Band<u64>;

#[derive(Clone)]
pub(super) struct Lanes {
    pub format: Format,
    pub frame: Frame,
    /// Multiplies the axis that zero rows lie along under cosine.
    pub zero_axis: f64,
}

impl Lanes {
    /// `limit` is the largest exact sum between neighbours, if the question has one.
    pub fn new(space: &Space, format: Format, limit: Option<f64>) -> Self {
        let frame = match format.number {
            Number::Float => Frame::narrow(space).loosely_rounded(),
            Number::Fixed => Frame::fixed(space).loosely_rounded(),
            Number::Double => Frame::exact(space),
        };
        // A zero row's sum to any other is 2 by definition, but only nearly 2 by its coordinates. Moved
        // to the origin or far out, it is on the same side of the limit beyond any doubt.
        let zero_axis = match limit.filter(|_| format.number == Number::Double && space.has_zero_rows()) {
            Some(limit) if limit >= 2.0 => 0.0,
            Some(_) => 2.0,
            None => 1.0,
        };
        Self { format, frame, zero_axis }
    }

    pub fn is_exact(&self) -> bool {
        self.format.number == Number::Double
    }

    pub fn bounds(&self, limit: f64) -> Bounds {
        if self.is_exact() {
            return Band { inside: self.above(limit), outside: self.above(limit) };
        }
        let band = self.frame.band::<f32>(limit);
        Band { inside: self.above(band.inside.into()), outside: self.above(band.outside.into()) }
    }

    /// The least bits that are above a sum. No f32 sum comes near the end of its range.
    pub fn above(&self, sum: f64) -> u64 {
        match (sum < 0.0, self.is_exact()) {
            (true, _) => 0,
            (false, true) => sum.to_bits() + 1,
            (false, false) => (sum as f32).next_up().min(f32::MAX).to_bits().into(),
        }
    }

    /// The words in a sum.
    pub fn sum_words(&self) -> usize {
        if self.is_exact() { 2 } else { 1 }
    }

    /// The bits that a kernel might have found for an exact sum, kept below the widest reach.
    pub fn bits_of(&self, sum: f64) -> u64 {
        if self.is_exact() {
            return sum.to_bits();
        }
        let norm = self.format.norm;
        let scaled = norm.reduced_of_length(self.frame.scaled(norm.length(sum)));
        (scaled as f32).min(f32::MAX.next_down()).to_bits().into()
    }

    /// The slope and offset, as bits, of a line that stays above [`Frame::widen`] in f32 arithmetic.
    ///
    /// That is (aℓ + b)² for a length ℓ, which is at most (1 + 1/64)·a²ℓ² + 65·b², or else aℓ + b.
    pub fn margin(&self) -> [u32; 2] {
        const LARGE: f64 = 1e30;
        [1.02 * self.frame.widen(LARGE) / LARGE, 66.0 * self.frame.widen(0.0)]
            .map(|term| (term as f32).to_bits())
    }

    pub fn sum_of(&self, bits: u64) -> f64 {
        if self.is_exact() { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
    }

    /// Uploads `len` points, of which `row_at` gives the rows.
    pub fn upload(
        &self,
        session: &mut Session,
        space: &Space,
        len: usize,
        row_at: impl Fn(usize) -> u32 + Sync,
    ) -> Result<Buffer> {
        session.upload(len, self.format.stride(), |part, out| self.write(space, part, &row_at, out))
    }

    fn write(&self, space: &Space, part: Range<usize>, row_at: impl Fn(usize) -> u32, out: &mut [u32]) {
        const BATCH: usize = 256;
        // Adding 1.5 · 2^52 leaves a small number's nearest integer in the low bits.
        const TO_INTEGER: f64 = (3u64 << 51) as f64;
        let (dims, stride) = (space.dims(), self.format.stride());
        if self.format.number == Number::Float && dims > 16 {
            let mut point = vec![0.0; dims];
            for (at, out) in part.zip(out.chunks_mut(stride)) {
                space.coordinates(row_at(at) as usize, &mut point);
                self.frame.place_point(&point, bytemuck::cast_slice_mut(out));
            }
            return;
        }
        let (mut rows, mut values, mut placed) = ([0; BATCH], [0.0; BATCH], [0.0f64; BATCH]);
        for (batch, out) in ranges(part.len(), BATCH).zip(out.chunks_mut(BATCH * stride)) {
            let rows = &mut rows[..batch.len()];
            rows.iter_mut().zip(batch).for_each(|(row, at)| *row = row_at(part.start + at));
            for axis in 0..dims {
                space.gather(rows, axis, &mut values);
                self.frame.place_axis(axis, &values, &mut placed);
                let factor = if axis + 1 == dims { self.zero_axis } else { 1.0 };
                let lanes = out.chunks_exact_mut(stride).zip(&placed);
                match self.format.number {
                    Number::Float => lanes.for_each(|(out, &value)| out[axis] = (value as f32).to_bits()),
                    Number::Fixed => {
                        lanes.for_each(|(out, &value)| out[axis] = (value + TO_INTEGER).to_bits() as u32)
                    }
                    Number::Double => lanes.for_each(|(out, &value)| {
                        out[2 * axis..][..2].copy_from_slice(&halves((value * factor).to_bits()));
                    }),
                }
            }
        }
    }
}

/// The low word, then the high.
pub(super) fn halves(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

pub(super) fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
