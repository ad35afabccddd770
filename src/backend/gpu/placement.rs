//! How rows become the device's points, and how its reduced distances relate to the exact ones.
//!
//! **Scaling on the device.** f32 rows are sent as they are, and `shaders/index/place.wgsl` multiplies them.
//!
//! - Under a plain metric the factor is a power of two, so the product is exact unless it underflows. A
//!   denormal's product may be lost only if it is below 2^−103. The frame's slack has room for both.
//! - Under cosine the factor is the row's own, rounded to f32 by at most u = 2^−24, and the product is off
//!   by at most 2u. So a point moves three times as far as narrowing it on the host would move it, and
//!   [`frame`] triples the slack. No factor is above 2^100, so a flushed denormal adds 2^−26 to a
//!   coordinate, which is lost in the slack's margin of a hundredth of u·2^40.

use std::ops::Range;

use wgpu::WriteOnly;

use super::format::{Format, Number, halves};
use super::session::{Buffer, Session, write_through};
use super::shaders::{self, params::PlaceParams};
use crate::backend::Question;
use crate::geometry::metric::Transform;
use crate::geometry::powers::power_of_two;
use crate::geometry::space::Space;
use crate::index::{Band, Frame};
use crate::runtime::Result;
use crate::runtime::parallel::ranges;

/// Rows of more values than this are converted one by one, and may be screened.
pub(super) const LONG_ROW: usize = 16;

/// A reduced distance on the device is held as its bits, which are ordered as it is. It is surely within
/// the limit if it is below `inside`, and surely beyond it from `outside` up.
pub(super) type Bounds = Band<u64>;

/// The frame of some points, with bounds that hold on a GPU.
pub(super) fn frame(space: &Space, number: Number) -> Frame {
    match number {
        Number::Float if may_have_row_factors(space) => {
            Frame::narrow(space).loosely_rounded().with_slack_times(3.0)
        }
        Number::Float => Frame::narrow(space).loosely_rounded(),
        Number::Fixed => Frame::fixed(space).loosely_rounded(),
        Number::Double => Frame::exact(space),
    }
}

fn may_have_row_factors(space: &Space) -> bool {
    space.transform() == Transform::UnitLength && space.dims() > LONG_ROW
}

/// Points on the device, and the row of each.
#[derive(Clone)]
pub(super) struct Placed {
    pub len: usize,
    pub points: Buffer,
    pub rows: Buffer,
}

impl Placed {
    pub fn new(format: Format, len: usize) -> Self {
        Self { len, points: Buffer::new("points", len * format.stride()), rows: Buffer::new("rows", len) }
    }
}

pub(super) struct Placement {
    pub format: Format,
    pub frame: Frame,
    /// Multiplies the axis that zero rows lie along under cosine.
    pub zero_axis: f64,
}

impl Placement {
    pub fn new(format: Format, frame: Frame, space: &Space, question: Question) -> Self {
        // A zero row is at 2 from any other by definition, but only nearly at 2 by its coordinates. Moved
        // to the origin or far out, it is on the same side of the limit beyond any doubt.
        let zero_axis = match question {
            Question::SomeWithin { limit } | Question::AllWithin { limit }
                if format.is_exact() && space.has_zero_rows() =>
            {
                if limit >= 2.0 {
                    0.0
                } else {
                    2.0
                }
            }
            _ => 1.0,
        };
        Self { format, frame, zero_axis }
    }

    /// In f64 no pair is unsure: the space is scaled so that no tiny length is near a search's limit.
    pub fn bounds(&self, limit: f64) -> Bounds {
        if self.format.is_exact() {
            return Band { inside: self.above(limit), outside: self.above(limit) };
        }
        let band = self.frame.band::<f32>(limit);
        Band { inside: self.above(band.inside.into()), outside: self.above(band.outside.into()) }
    }

    /// From these bits up, a pair is surely beyond a limit, which may be tiny.
    pub fn reach(&self, limit: f64) -> u64 {
        if self.format.is_exact() {
            self.above(self.frame.band::<f64>(limit).outside)
        } else {
            self.bounds(limit).outside
        }
    }

    /// The least bits that are above a kernel's result. None in f32 comes near the end of its range.
    pub fn above(&self, reduced: f64) -> u64 {
        match (reduced < 0.0, self.format.is_exact()) {
            (true, _) => 0,
            (false, true) => reduced.to_bits() + 1,
            (false, false) => (reduced as f32).next_up().min(f32::MAX).to_bits().into(),
        }
    }

    /// The bits that a kernel might have found for an exact reduced distance, kept below the widest reach.
    pub fn bits_of(&self, reduced: f64) -> u64 {
        if self.format.is_exact() {
            return reduced.to_bits();
        }
        let norm = self.format.norm;
        let scaled = norm.reduced_of_length(self.frame.scaled(norm.length(reduced)));
        (scaled as f32).min(f32::MAX.next_down()).to_bits().into()
    }

    /// The kernel's result that some bits stand for.
    pub fn reduced_of(&self, bits: u64) -> f64 {
        if self.format.is_exact() { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
    }

    /// Bits that no kernel's result is below, for a pair whose coordinates differ by at least this much.
    ///
    /// In f64 the kernel takes the same monotonic steps as this does. In f32 it rounds d + 3 times by at
    /// most 2^−23 each, which the factor covers twice over, and loses less than 2^−100 to underflow.
    pub fn least_bits(&self, differences: impl Iterator<Item = f64>) -> u64 {
        let reduced = self.format.norm.reduce(differences);
        if self.format.is_exact() {
            return reduced.to_bits();
        }
        let factor = 1.0 - (self.format.dims + 8) as f64 * power_of_two(-22);
        ((reduced * factor - power_of_two(-100)).max(0.0) as f32).to_bits().into()
    }

    /// The slope and offset of a line that stays above [`Frame::widen`] in f32 arithmetic.
    ///
    /// That is (aℓ + b)² for a length ℓ, which is at most (1 + 1/64)·a²ℓ² + 65·b², or else aℓ + b.
    pub fn margin(&self) -> [f32; 2] {
        const LARGE: f64 = 1e30;
        [1.02 * self.frame.widen(LARGE) / LARGE, 66.0 * self.frame.widen(0.0)].map(|term| term as f32)
    }

    /// The value of one coordinate of a point.
    pub fn coordinate(&self, words: &[u32], axis: usize) -> f64 {
        match self.format.number {
            Number::Float => f32::from_bits(words[axis]).into(),
            Number::Fixed => (words[axis] as i32).into(),
            Number::Double => f64::from_bits(super::format::whole(words[2 * axis], words[2 * axis + 1])),
        }
    }

    /// Uploads consecutive rows.
    pub fn upload(&self, session: &mut Session, space: &Space, rows: Range<usize>) -> Result<Placed> {
        let (dims, first) = (self.format.dims, rows.start);
        let params = PlaceParams { first_row: first as u32, ..Default::default() };
        let factor = |row| self.frame.scaled(space.factor(row));
        let is_tame = |row| (power_of_two(-100)..=power_of_two(100)).contains(&factor(row));
        let is_scalable = self.format.number == Number::Float && self.frame.has_origin_at_zero();
        match space.stored_f32().filter(|_| is_scalable).map(|values| &values[first * dims..]) {
            Some(values) if space.is_single_precision() && is_tame(first) => {
                let [factor, denormal_factor] =
                    [1.0, power_of_two(-149)].map(|unit| (unit * factor(first)) as f32);
                let params = PlaceParams { is_scaled: 1, factor, denormal_factor, ..params };
                self.send(session, rows.len(), params, |part, mut out| {
                    out.copy_from_slice(bytemuck::cast_slice(&values[part.start * dims..part.end * dims]));
                })
            }
            Some(values) if may_have_row_factors(space) && rows.clone().all(is_tame) => {
                let params = PlaceParams { is_scaled: 1, has_row_factors: 1, ..params };
                self.send(session, rows.len(), params, |part, mut out| {
                    for (at, start) in part.zip((0..).step_by(4 * (dims + 1))) {
                        let end = start + 4 * dims;
                        out.slice(start..end)
                            .copy_from_slice(bytemuck::cast_slice(&values[at * dims..][..dims]));
                        out.slice(end..end + 4).copy_from_slice(&(factor(first + at) as f32).to_ne_bytes());
                    }
                })
            }
            _ => self.send(session, rows.len(), params, |part, out| {
                write_through(out, |words| self.convert(space, |at| (first + part.start + at) as u32, words));
            }),
        }
    }

    /// Uploads any rows, in the order given.
    pub fn upload_listed(&self, session: &mut Session, space: &Space, rows: &[u32]) -> Result<Placed> {
        let placed = self.send(session, rows.len(), PlaceParams::default(), |part, out| {
            write_through(out, |words| self.convert(space, |at| rows[part.start + at], words));
        })?;
        session.write_words(&placed.rows, 0, rows).map(|()| placed)
    }

    /// The words of one point before it is padded.
    pub fn packed_words(&self) -> usize {
        self.format.dims * self.format.number_words()
    }

    fn send(
        &self,
        session: &mut Session,
        len: usize,
        params: PlaceParams,
        fill: impl Fn(Range<usize>, WriteOnly<[u8]>) + Sync,
    ) -> Result<Placed> {
        let (placed, stride, columns) =
            (Placed::new(self.format, len), self.format.stride(), self.packed_words());
        session.stream(len, columns + params.has_row_factors as usize, fill, |session, piece, part| {
            let piece = session.for_shaders(piece)?;
            let params = PlaceParams {
                len: part.len() as u32,
                first_point: part.start as u32,
                first_row: params.first_row + part.start as u32,
                columns: columns as u32,
                stride: stride as u32,
                ..params
            };
            let buffers = [("piece", &piece), ("points", &placed.points), ("rows", &placed.rows)];
            session.launch_each(&shaders::place(), &buffers, params, part.len() * stride)
        })?;
        Ok(placed)
    }

    /// Fills `out` with packed points, of which `row_at` gives the rows.
    pub fn convert(&self, space: &Space, row_at: impl Fn(usize) -> u32, out: &mut [u32]) {
        const BATCH: usize = 256;
        // Adding 1.5 · 2^52 leaves a small number's nearest integer in the low bits.
        const TO_INTEGER: f64 = (3u64 << 51) as f64;
        let (dims, stride) = (space.dims(), self.packed_words());
        if self.format.number == Number::Float && dims > LONG_ROW {
            let mut point = vec![0.0; dims];
            for (at, out) in out.chunks_mut(stride).enumerate() {
                space.coordinates(row_at(at) as usize, &mut point);
                self.frame.place_point(&point, bytemuck::cast_slice_mut(out));
            }
            return;
        }
        let (mut rows, mut values, mut placed) = ([0; BATCH], [0.0; BATCH], [0.0f64; BATCH]);
        for (batch, out) in ranges(out.len() / stride, BATCH).zip(out.chunks_mut(BATCH * stride)) {
            let rows = &mut rows[..batch.len()];
            rows.iter_mut().zip(batch).for_each(|(row, at)| *row = row_at(at));
            for axis in 0..dims {
                space.gather(rows, axis, &mut values);
                self.frame.place_axis(axis, &values, &mut placed);
                let factor = if axis + 1 == dims { self.zero_axis } else { 1.0 };
                let points = out.chunks_exact_mut(stride).zip(&placed);
                match self.format.number {
                    Number::Float => points.for_each(|(out, &value)| out[axis] = (value as f32).to_bits()),
                    Number::Fixed => {
                        points.for_each(|(out, &value)| out[axis] = (value + TO_INTEGER).to_bits() as u32)
                    }
                    Number::Double => points.for_each(|(out, &value)| {
                        out[2 * axis..][..2].copy_from_slice(&halves((value * factor).to_bits()));
                    }),
                }
            }
        }
    }
}
