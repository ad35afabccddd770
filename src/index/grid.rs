//! Spatial order in 1 to 3 dimensions: a radix sort into grid cells along a Hilbert curve.
//!
//! A crowded cell gets a finer grid of its own, so keys never overflow and skew costs one more sort
//! of the crowded points. The order decides only speed, never a result.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Level, dispatch};

use super::Indexed;
use super::curve::Curve;
use super::{LEAF, sample};
use crate::runtime::Result;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, TASK_SIZE};

/// Rows are keyed this many at a time, so that the coordinates stay in the L1 cache.
const BATCH: usize = 512;
/// A run this short lies within a leaf or two, so its order hardly matters.
const SHORT_RUN: usize = 12;
/// The most rows that one thread sorts alone.
const LARGEST_BUCKET: usize = 1 << 17;
/// Grids within grids reach f64's precision well before this.
const MAX_DEPTH: u32 = 24;

pub(super) fn sort(indexed: Indexed, level: Level, rows: &mut [u32]) -> Result<()> {
    match indexed.space.dims() {
        1 => Sorter::<1> { indexed, level, depth: 0 }.sort(rows),
        2 => Sorter::<2> { indexed, level, depth: 0 }.sort(rows),
        _ => Sorter::<3> { indexed, level, depth: 0 }.sort(rows),
    }
}

/// Cubic cells from a corner. Points outside fall into the outermost cells.
struct Grid<const DIMS: usize> {
    corner: [f64; DIMS],
    cells_a_unit: f64,
}

#[derive(Clone, Copy)]
struct Sorter<'a, const DIMS: usize> {
    indexed: Indexed<'a>,
    level: Level,
    depth: u32,
}

/// A key in the high half and a row in the low half, so that entries sort by key.
type Entry = u64;

fn entry(key: u32, row: u32) -> Entry {
    u64::from(key) << 32 | u64::from(row)
}

impl<const DIMS: usize> Sorter<'_, DIMS> {
    fn sort(self, rows: &mut [u32]) -> Result<()> {
        self.indexed.run.check()?;
        let Some(grid) = self.grid_around(rows).filter(|_| self.depth < MAX_DEPTH) else { return Ok(()) };
        let finer = Self { depth: self.depth + 1, ..self };
        if rows.len() > TASK_SIZE {
            return finer.sort_in_buckets(&grid, rows);
        }
        let mut keys = vec![0; rows.len()];
        self.write_keys(&grid, rows, &mut keys);
        let mut entries: Vec<Entry> = keys.iter().zip(&*rows).map(|(&key, &row)| entry(key, row)).collect();
        let mut spare = vec![0; rows.len()];
        finer.sort_entries(&mut entries, &mut spare, Curve::<DIMS>::KEY_BITS, rows, &mut Vec::new())
    }

    /// A grid over the bulk of the rows, unless they are all the same point.
    fn grid_around(&self, rows: &[u32]) -> Option<Grid<DIMS>> {
        let picked: Vec<u32> =
            sample(rows.len(), (rows.len() / 16).clamp(16, 2048)).map(|at| rows[at]).collect();
        let mut values = vec![0.0; picked.len()];
        let bulk = std::array::from_fn(|axis| {
            self.indexed.space.gather(&picked, axis, &mut values);
            // The whole sample, unless its ends lie far beyond its bulk.
            let (cut, last) = (values.len() / 64, values.len() - 1);
            let mut rank = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
            let (low, high) = (rank(cut), rank(last - cut));
            let (margin, room) = ((high - low) / 16.0, 2.0 * (high - low));
            ((rank(0) - margin).max(low - room), (rank(last) + margin).min(high + room))
        });
        Self::grid_over(bulk).or_else(|| Self::grid_over(std::array::from_fn(|axis| self.extent(rows, axis))))
    }

    fn extent(&self, rows: &[u32], axis: usize) -> (f64, f64) {
        let join = |a: (f64, f64), b: (f64, f64)| {
            (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })
        };
        let parts = parallel::map(rows.chunks(TASK_SIZE), |rows| {
            let mut values = vec![0.0; rows.len()];
            self.indexed.space.gather(rows, axis, &mut values);
            values.iter().map(|&value| (value, value)).fold((f64::MAX, f64::MIN), join)
        });
        parts.into_iter().fold((f64::MAX, f64::MIN), join)
    }

    fn grid_over(bounds: [(f64, f64); DIMS]) -> Option<Grid<DIMS>> {
        let side = bounds.iter().map(|(low, high)| high - low).fold(0.0, f64::max).min(f64::MAX);
        let cells_a_unit = (f64::from(1 << Curve::<DIMS>::LEVELS) / side).min(f64::MAX);
        (side > 0.0).then(|| Grid { corner: bounds.map(|(low, _)| low.max(f64::MIN)), cells_a_unit })
    }

    fn write_keys(&self, grid: &Grid<DIMS>, rows: &[u32], keys: &mut [u32]) {
        dispatch!(self.level, _ => self.write_keys_inline(grid, rows, keys));
    }

    #[inline(always)]
    fn write_keys_inline(&self, grid: &Grid<DIMS>, rows: &[u32], keys: &mut [u32]) {
        // Adding 2^52 leaves a small number's nearest integer in the low bits, and vectorises.
        const TO_INTEGER: f64 = (1u64 << 52) as f64;
        let last_cell = f64::from((1 << Curve::<DIMS>::LEVELS) - 1);
        let curve = Curve::<DIMS>::new();
        let mut values = [0.0; BATCH];
        for (rows, codes) in rows.chunks(BATCH).zip(keys.chunks_mut(BATCH)) {
            codes.fill(0);
            let is_run = (rows[0]..).zip(rows).fold(true, |is_run, (next, &row)| is_run & (next == row));
            for axis in 0..DIMS {
                if !(is_run && self.indexed.space.gather_run::<DIMS>(rows[0] as usize, axis, &mut values)) {
                    self.indexed.space.gather(rows, axis, &mut values);
                }
                for (code, value) in codes.iter_mut().zip(&values[..rows.len()]) {
                    let cell = ((value - grid.corner[axis]) * grid.cells_a_unit).clamp(0.0, last_cell);
                    *code |= Curve::<DIMS>::code(axis, (cell + TO_INTEGER).to_bits() as u32);
                }
            }
            codes.iter_mut().for_each(|code| *code = curve.key(*code));
        }
    }

    /// Distributes the rows into buckets by their top bits, in parallel, then sorts each in the cache.
    fn sort_in_buckets(self, grid: &Grid<DIMS>, rows: &mut [u32]) -> Result<()> {
        let bucket_bits = (rows.len() >> 10).ilog2().min(11);
        let bits_left = Curve::<DIMS>::KEY_BITS - bucket_bits;
        let part = rows.len().div_ceil(4 * parallel::threads()).clamp(TASK_SIZE / 2, 1 << 22);

        // A whole number of leaves, since later phases reuse the outermost sort's arrays.
        let mut keys: Vec<u32> = zeroed(rows.len().next_multiple_of(LEAF))?;
        let mut cursors = parallel::map(rows.chunks(part).zip(keys.chunks_mut(part)), |(rows, keys)| {
            let mut counts = vec![0u32; 1 << bucket_bits];
            if self.indexed.run.check().is_ok() {
                self.write_keys(grid, rows, keys);
                keys[..rows.len()].iter().for_each(|key| counts[(key >> bits_left) as usize] += 1);
            }
            counts
        });
        self.indexed.run.check()?;
        let mut sizes = vec![0; 1 << bucket_bits];
        let mut next = 0;
        for (bucket, size) in sizes.iter_mut().enumerate() {
            for cursor in cursors.iter_mut().map(|cursors| &mut cursors[bucket]) {
                *size += *cursor as usize;
                next += std::mem::replace(cursor, next);
            }
        }
        let entries: Vec<AtomicU64> = zeroed(rows.len())?;
        parallel::try_for_each(
            rows.chunks(part).zip(keys.chunks(part)).zip(cursors),
            |((rows, keys), mut cursors)| {
                let entries = entries.as_slice();
                for (&row, &key) in rows.iter().zip(keys) {
                    let cursor = &mut cursors[(key >> bits_left) as usize];
                    entries[*cursor as usize].store(entry(key, row), Relaxed);
                    *cursor += 1;
                }
                self.indexed.run.check()
            },
        )?;

        let mut entries: Vec<Entry> = entries.into_iter().map(AtomicU64::into_inner).collect();
        let (mut unsorted, mut rows) = (entries.as_mut_slice(), rows);
        let buckets = sizes
            .into_iter()
            .filter_map(|size| unsorted.split_off_mut(..size).zip(rows.split_off_mut(..size)));
        parallel::try_for_each(buckets, |(entries, rows)| {
            // Passing 0 bits gives a huge bucket a finer grid of its own, sorted on all the threads.
            let bits = if entries.len() > LARGEST_BUCKET { 0 } else { bits_left };
            let mut spare = zeroed(if bits == 0 { 0 } else { entries.len() })?;
            self.indexed.run.check()?;
            self.sort_entries(entries, &mut spare, bits, rows, &mut Vec::new())
        })?;
        if self.depth == 1 {
            self.indexed.run.spares.words.keep(keys);
            self.indexed.run.spares.double_words.keep(entries);
        }
        Ok(())
    }

    /// Writes to `rows` the entries' rows, sorted by the low `bits` of their keys.
    fn sort_entries(
        self,
        entries: &mut [Entry],
        spare: &mut [Entry],
        bits: u32,
        rows: &mut [u32],
        stack: &mut Vec<u32>,
    ) -> Result<()> {
        if bits == 0 || entries.len() <= SHORT_RUN {
            rows.iter_mut().zip(&*entries).for_each(|(row, &entry)| *row = entry as u32);
            return if rows.len() > LEAF { self.sort(rows) } else { Ok(()) };
        }
        // One last bit is not worth a pass of its own.
        let wanted = (entries.len().ilog2() - 1).min(12);
        let digit_bits = if bits <= wanted + 1 { bits } else { wanted };
        let bits = bits - digit_bits;
        let digit = |entry: Entry| (entry >> (32 + bits)) as usize & ((1 << digit_bits) - 1);
        let base = stack.len();
        stack.resize(base + (1 << digit_bits), 0);
        let cursors = &mut stack[base..];
        entries.iter().for_each(|&entry| cursors[digit(entry)] += 1);
        let mut next = 0;
        cursors.iter_mut().for_each(|cursor| next += std::mem::replace(cursor, next));
        for &entry in &*entries {
            let cursor = &mut cursors[digit(entry)];
            (spare[*cursor as usize], rows[*cursor as usize]) = (entry, entry as u32);
            *cursor += 1;
        }
        let mut start = 0;
        for at in base..base + (1 << digit_bits) {
            let run = start..stack[at] as usize;
            start = run.end;
            if run.len() > if bits == 0 { LEAF } else { SHORT_RUN } {
                self.sort_entries(
                    &mut spare[run.clone()],
                    &mut entries[run.clone()],
                    bits,
                    &mut rows[run],
                    stack,
                )?;
            }
        }
        stack.truncate(base);
        Ok(())
    }
}
