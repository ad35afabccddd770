//! Grouping rows that have the same coordinates.

use std::hash::{DefaultHasher, Hasher};

use crate::runtime::parallel::{self, STRIDE};
use crate::geometry::space::Space;

/// Calls `visit` with each group of equal rows among `rows`, in row order within the group.
pub(crate) fn equal_rows(space: &Space, rows: Vec<u32>, mut visit: impl FnMut(&[u32])) {
    let hashed = parallel::map(rows.chunks(STRIDE), |rows| {
        let mut point = vec![0.0; space.dims()];
        let hash = |&row: &u32| {
            space.coordinates(row as usize, &mut point);
            let mut hasher = DefaultHasher::new();
            // Adding zero makes −0 and +0 alike.
            point.iter().for_each(|value| hasher.write_u64((value + 0.0).to_bits()));
            hasher.finish() << 32 | u64::from(row)
        };
        rows.iter().map(hash).collect::<Vec<u64>>()
    });
    let mut hashed = hashed.concat();
    parallel::sort_by_key(&mut hashed, |&entry| entry);
    for alike in hashed.chunk_by(|a, b| a >> 32 == b >> 32) {
        let mut rest: Vec<u32> = alike.iter().map(|&entry| entry as u32).collect();
        while let Some(&first) = rest.first() {
            let is_equal = |row: &mut u32| space.sum(first as usize, *row as usize) == 0.0;
            visit(&rest.extract_if(.., is_equal).collect::<Vec<_>>());
        }
    }
}
