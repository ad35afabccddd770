//! Rows as int8 codes, and the proof that the screen loses no neighbour.
//!
//! A row's code is `round(clamp((y − centre) · unit))`, where y is its coordinates or their projection.
//! Projecting stretches a difference by at most `stretch`, and clamping or dropping axes only shrinks it. So
//! if two rows' coordinates are ℓ apart, their codes are at most `ℓ·stretch·unit` apart, plus the `error` of
//! each side: the furthest that rounding moved any of its rows, measured as they are encoded. The squared
//! distance between codes is an exact integer, so the screen never drops a neighbour.

use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView2, s};

use super::kernel::{self, Hit, PANEL, Query, Rows};
use super::principal::{Basis, dot, fold_pairs, row_slices};
use crate::runtime::memory::{Aligned, zeroed};
use crate::runtime::run::Run;
use crate::runtime::{Result, parallel};

/// Keeps every sum within an i32: 2^14 · (254 · 127 + 127² / 2) < 2^30.
const MOST_AXES: usize = 1 << 14;

/// How rows become codes.
#[derive(Clone)]
pub(crate) struct Encoding {
    /// The axes to project on, unless the coordinates are encoded as they are.
    pub basis: Option<Basis>,
    /// One value for each axis that is encoded.
    pub centre: Vec<f32>,
    /// How many steps of a code make one unit of length.
    pub unit: f32,
    level: Level,
}

impl Encoding {
    /// Fits the codes' range to a sample of coordinates.
    pub fn fit(sample: ArrayView2<f32>, basis: Option<Basis>, level: Level) -> Self {
        let mut encoding = Self { basis, centre: Vec::new(), unit: 0.0, level };
        let projected = encoding.project(sample);
        // Medians and a high quantile, so that an outlier is clamped and costs the rest nothing.
        let centre = projected.columns().into_iter().map(|values| {
            let mut values: Vec<f32> = values.iter().step_by(values.len().div_ceil(32)).copied().collect();
            rank(&mut values, 0.5)
        });
        encoding.centre = centre.collect();
        let larger = |a, b| if b > a { b } else { a };
        let extents = row_slices(projected.view())
            .map(|row| fold_pairs(row, &encoding.centre, |a, b| (a - b).abs(), larger));
        let extent = rank(&mut extents.collect::<Vec<f32>>(), 0.95);
        encoding.unit = kernel::largest_code(level) as f32 / extent.max(1e-20);
        encoding
    }

    /// Further than this from the centre, a value is clamped.
    #[cfg(feature = "gpu")]
    pub fn extent(&self) -> f32 {
        kernel::largest_code(self.level) as f32 / self.unit
    }

    /// The words that one row's codes take, at four to a word.
    pub fn words(&self) -> usize {
        self.centre.len().div_ceil(4)
    }

    fn project<'a>(&self, coordinates: ArrayView2<'a, f32>) -> ndarray::CowArray<'a, f32, ndarray::Ix2> {
        match &self.basis {
            Some(basis) => basis.project(coordinates).into(),
            None => coordinates.slice_move(s![.., ..coordinates.ncols().min(MOST_AXES)]).into(),
        }
    }

    /// Writes one row's codes, and returns how far rounding moved it, squared.
    #[inline(always)]
    fn encode(&self, values: &[f32], codes: &mut [i8], moves: &mut [f32]) -> f32 {
        // Adding 1.5 · 2^23 leaves a small number's nearest integer in the low bits, and vectorises.
        const TO_INTEGER: f32 = 12_582_912.0;
        let largest = kernel::largest_code(self.level) as f32;
        for (((code, moved), value), centre) in
            codes.iter_mut().zip(&mut *moves).zip(values).zip(&self.centre)
        {
            let scaled = ((value - centre) * self.unit).clamp(-largest, largest);
            *code = (scaled + TO_INTEGER).to_bits() as i8;
            *moved = scaled - f32::from(*code);
        }
        dot(moves, moves)
    }
}

fn rank(values: &mut [f32], share: f64) -> f32 {
    *values.select_nth_unstable_by((values.len() as f64 * share) as usize, f32::total_cmp).1
}

/// Rows encoded twice: by row to be queries, and in panels of columns to be searched.
pub(crate) struct Codes {
    level: Level,
    len: usize,
    pub words: usize,
    codes: Vec<i32>,
    panels: Aligned<[i32; PANEL]>,
    /// By row: its codes' squared length, plus twice what the unsigned offset adds to its products.
    offsets: Vec<i64>,
    /// The most by which encoding multiplies a length.
    gain: f64,
    error: f64,
}

impl Codes {
    pub fn new(coordinates: ArrayView2<f32>, encoding: &Encoding, run: &Run) -> Result<Self> {
        const TASK: usize = 4 * PANEL;
        let (len, words, level) = (coordinates.nrows(), encoding.words(), encoding.level);
        let (mut codes, mut offsets) = (zeroed::<i32>(len * words)?, zeroed::<i64>(len)?);
        let mut panels = Aligned::zeroed(len.div_ceil(PANEL) * (words + 1))?;
        let parts = coordinates.axis_chunks_iter(ndarray::Axis(0), TASK).zip(codes.chunks_mut(TASK * words));
        let parts = parts.zip(offsets.chunks_mut(TASK).zip(panels.chunks_mut(TASK / PANEL * (words + 1))));
        let errors = parallel::try_map(parts, |((coordinates, codes), (offsets, panels))| {
            run.check()?;
            let projected = encoding.project(coordinates);
            let rounding = dispatch!(level, _ => fill(encoding, projected.view(), codes, offsets, panels));
            let projecting = encoding.basis.as_ref().map_or(0.0, |basis| basis.error(coordinates));
            Ok(rounding + projecting * f64::from(encoding.unit))
        })?;
        let error = errors.into_iter().fold(0.0, f64::max);
        let stretch = encoding.basis.as_ref().map_or(1.0, Basis::stretch);
        Ok(Self {
            level,
            len,
            words,
            codes,
            panels,
            offsets,
            gain: stretch * f64::from(encoding.unit),
            error,
        })
    }

    pub fn panels(&self) -> usize {
        self.len.div_ceil(PANEL)
    }

    /// One of these rows as a query that hits every row of `searched` within `length` of it.
    pub fn query(&self, row: u32, searched: &Self, length: f64) -> Query {
        // |a − b|² ≤ r² is a·b − |b|²/2 ≥ (|a|² − r²)/2, and a bias of −⌊|b|²/2⌋ errs toward a hit.
        let radius = length * self.gain + self.error + searched.error;
        let floor = (self.offsets[row as usize] as f64 - radius * radius) / 2.0;
        Query { row, floor: (floor - 2.0) as i32 }
    }

    /// Replaces `hits` with those of some of these rows in one panel of `searched`.
    pub fn hits(&self, queries: &[Query], searched: &Self, panel: usize, hits: &mut Vec<Hit>) {
        hits.clear();
        let columns = &searched.panels[panel * (self.words + 1)..][..self.words + 1];
        kernel::screen(self.level, &Rows { codes: &self.codes, words: self.words }, queries, columns, hits);
        let present = searched.len - panel * PANEL;
        if present < PANEL {
            hits.iter_mut().for_each(|hit| hit.1 &= (1 << present) - 1);
        }
    }
}

/// Encodes rows both as queries and as panels, and returns a bound on how far rounding moved any.
#[inline(always)]
fn fill(
    encoding: &Encoding,
    values: ArrayView2<f32>,
    codes: &mut [i32],
    offsets: &mut [i64],
    panels: &mut [[i32; PANEL]],
) -> f64 {
    let (words, largest) = (encoding.words(), kernel::largest_code(encoding.level));
    let (mut moves, mut unsigned) = (vec![0.0; values.ncols()], vec![0; words]);
    let mut worst: f32 = 0.0;
    for (row, ((codes, offset), values)) in
        codes.chunks_mut(words).zip(offsets).zip(row_slices(values)).enumerate()
    {
        let codes: &mut [i8] = bytemuck::cast_slice_mut(codes);

        worst = worst.max(encoding.encode(values, codes, &mut moves));
        let (mut sum, mut square) = (0, 0);
        for (&code, unsigned) in codes.iter().zip(bytemuck::cast_slice_mut::<i32, u8>(&mut unsigned)) {
            let code = i32::from(code);
            (sum, square, *unsigned) = (sum + code, square + code * code, (code + largest) as u8);
        }
        *offset = i64::from(square) + 2 * i64::from(largest) * i64::from(sum);
        let panel = &mut panels[row / PANEL * (words + 1)..][..words + 1];
        panel[0][row % PANEL] = -(square / 2);
        panel[1..].iter_mut().zip(&unsigned).for_each(|(columns, &word)| columns[row % PANEL] = word);
    }
    // The factor covers the f32 sum of the moves. Scaling a value that is not clamped rounds twice,
    // by less than 2^−15 in all.
    1.01 * f64::from(worst).sqrt() + (values.ncols() as f64).sqrt() / 32768.0
}
