//! Grouping rows that have the same coordinates.

use std::hash::{BuildHasher, Hasher};

use super::space::Space;
use crate::runtime::Result;
use crate::runtime::memory::{collected, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE};

/// Calls `visit` with each set of equal rows among `rows`, in row order within the set.
pub(crate) fn equal_rows(
    space: &Space,
    rows: &[u32],
    mut visit: impl FnMut(&[u32]) -> Result<()>,
) -> Result<()> {
    // Each entry has a row's hash in its high half, and the row in its low half.
    let mut hashed: Vec<u64> = zeroed(rows.len())?;
    parallel::try_for_each(rows.chunks(TASK_SIZE).zip(hashed.chunks_mut(TASK_SIZE)), |(rows, hashed)| {
        let mut point = zeroed(space.dims())?;
        for (&row, entry) in rows.iter().zip(hashed) {
            space.coordinates(row as usize, &mut point);
            let mut hasher = foldhash::quality::FixedState::default().build_hasher();
            // Adding zero makes −0 and +0 alike.
            point.iter().for_each(|value| hasher.write_u64((value + 0.0).to_bits()));
            *entry = hasher.finish() << 32 | u64::from(row);
        }
        Ok(())
    })?;
    parallel::sort_by_key(&mut hashed, |&entry| entry);
    for alike in hashed.chunk_by(|a, b| a >> 32 == b >> 32) {
        let mut rest = collected(alike.iter().map(|&entry| entry as u32))?;
        while let Some(&first) = rest.first() {
            let is_equal = |row: &mut u32| space.reduced(first as usize, *row as usize) == 0.0;
            visit(&collected(rest.extract_if(.., is_equal))?)?;
        }
    }
    Ok(())
}
