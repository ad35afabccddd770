//! The steps of exact DBSCAN across machines. [`crate::parts`] describes how they fit together.

mod plan;
pub(crate) mod sums;

pub use plan::{Branch, Delivery, Plan, Zone};

use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, copied};
use crate::runtime::{Error, MAX_ROWS, Result};

/// Follows links between rows, and pairs each linked row with the first row that it leads to, unless
/// that is itself. The pairs are sorted, and are the fewest links that connect the same rows.
///
/// ```
/// let links = [[7, 1 << 40], [9, 7], [2, 3], [3, 2]];
/// assert_eq!(corescan::parts::first_rows(&links)?, [[3, 2], [9, 7], [1 << 40, 7]]);
/// # Ok::<(), corescan::Error>(())
/// ```
pub fn first_rows(links: &[[u64; 2]]) -> Result<Vec<[u64; 2]>> {
    let mut rows = copied(links.as_flattened())?;
    rows.sort_unstable();
    rows.dedup();
    if rows.len() > MAX_ROWS {
        return Err(Error::TooManyRows(rows.len()));
    }
    let forest = Forest::new(rows.len())?;
    for link in links {
        let [a, b] = link.map(|end| rows.partition_point(|&row| row < end) as u32);
        forest.unite(a, b);
    }
    let pairs = (0..).zip(&rows).map(|(node, &row)| [row, rows[forest.find(node) as usize]]);
    collected(pairs.filter(|[row, first]| row != first))
}
