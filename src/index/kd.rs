//! Spatial order in 4 or more dimensions: a k-d tree that splits the axis of most variance.
//!
//! The lower side always takes a power of two of whole leaves, so every aligned run of leaves is a
//! subtree and the tree itself need not be stored.

use super::Indexed;
use super::{LEAF, sample};
use crate::geometry::space::Space;
use crate::runtime::Result;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, TASK_SIZE};

const BATCH: usize = 256;
/// Below this many values, a subtree stays on one thread.
const SMALL_SUBTREE: usize = TASK_SIZE;

pub(super) fn sort(indexed: Indexed, rows: &mut [u32]) -> Result<()> {
    split(indexed, rows, &mut zeroed(rows.len())?, &mut Vec::new());
    indexed.run.check()
}

fn split(indexed: Indexed, rows: &mut [u32], entries: &mut [u64], scratch: &mut Vec<f64>) {
    if rows.len() <= LEAF || indexed.run.check().is_err() {
        return;
    }
    let cut = widest_axis(indexed.space, rows, scratch);
    let write = |(rows, entries): (&[u32], &mut [u64])| cut.write_entries(indexed.space, rows, entries);
    if rows.len() > TASK_SIZE {
        parallel::for_each(rows.chunks(TASK_SIZE).zip(entries.chunks_mut(TASK_SIZE)), write);
    } else {
        write((rows, entries));
    }
    let middle = rows.len().div_ceil(LEAF).next_power_of_two() / 2 * LEAF;
    entries.select_nth_unstable(middle);
    rows.iter_mut().zip(&*entries).for_each(|(row, &entry)| *row = entry as u32);

    let is_small = rows.len() * indexed.space.dims() < SMALL_SUBTREE;
    let ((lower, upper), (lower_entries, upper_entries)) =
        (rows.split_at_mut(middle), entries.split_at_mut(middle));
    if is_small {
        split(indexed, lower, lower_entries, scratch);
        split(indexed, upper, upper_entries, scratch);
    } else {
        parallel::join(
            || split(indexed, lower, lower_entries, scratch),
            || split(indexed, upper, upper_entries, &mut Vec::new()),
        );
    }
}

/// An axis, with a centre and scale that let f32 tell its values apart.
struct Cut {
    axis: usize,
    centre: f64,
    scale: f64,
}

impl Cut {
    /// Writes an entry for each row: in the high half a key that is ordered as its coordinate is, and in
    /// the low half the row.
    fn write_entries(&self, space: &Space, rows: &[u32], entries: &mut [u64]) {
        let mut values = [0.0; BATCH];
        for (rows, entries) in rows.chunks(BATCH).zip(entries.chunks_mut(BATCH)) {
            space.gather(rows, self.axis, &mut values);
            for ((entry, &row), value) in entries.iter_mut().zip(rows).zip(&values) {
                let bits = (((value - self.centre) * self.scale) as f32).to_bits();
                let key = bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31);
                *entry = u64::from(key) << 32 | u64::from(row);
            }
        }
    }
}

fn widest_axis(space: &Space, rows: &[u32], scratch: &mut Vec<f64>) -> Cut {
    let dims = space.dims();
    scratch.clear();
    scratch.resize(4 * dims, 0.0);
    let (first, rest) = scratch.split_at_mut(dims);
    let (point, rest) = rest.split_at_mut(dims);
    let (sums, squares) = rest.split_at_mut(dims);
    // Measuring from among the points keeps the squares from cancelling far from the origin.
    // The median of three, since one might be a far outlier.
    for (part, out) in [&mut *first, &mut *sums, &mut *squares].into_iter().enumerate() {
        space.coordinates(rows[rows.len() * (part + 1) / 4] as usize, out);
    }
    for ((first, second), third) in first.iter_mut().zip(&mut *sums).zip(&mut *squares) {
        *first = first.clamp(second.min(*third), second.max(*third));
        (*second, *third) = (0.0, 0.0);
    }
    let picked = sample(rows.len(), (rows.len() / 8).clamp(24, 256));
    let count = picked.len() as f64;
    for at in picked {
        space.coordinates(rows[at] as usize, point);
        for (((sum, square), value), first) in sums.iter_mut().zip(&mut *squares).zip(&*point).zip(&*first) {
            *sum += value - first;
            *square += (value - first) * (value - first);
        }
    }
    let spread = |axis: usize| squares[axis] - sums[axis] * sums[axis] / count;
    let axis = (0..dims).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or_default();
    let scale = spread(axis).sqrt().recip();
    Cut { axis, centre: first[axis], scale: if scale.is_normal() { scale } else { 1.0 } }
}
