//! What exact DBSCAN across machines needs besides [`Dataset::cluster`](crate::Dataset::cluster) and
//! [`Dataset::predict`](crate::Dataset::predict). Rows are numbered across all machines, in 64 bits.
//!
//! 1. A [`Plan`] cuts space into *regions*, and sends each row to its own and to those that it is near.
//! 2. Each region is clustered alone. One that is too full comes in several *parts*, which meet in
//!    pairs: [`NeighborSums`] carries a row's count from one to the next.
//! 3. A cluster is known by its first core row. [`first_rows`] joins those that share a core row.
//! 4. Border rows are predicted from the core rows of their region, under the final numbers.
//!
//! The Python package runs these steps on Dask.

mod plan;
mod sums;

pub use plan::{Branch, Delivery, Plan, Zone};
pub use sums::NeighborSums;

use crate::runtime::forest::Forest;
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
    let mut rows = links.as_flattened().to_vec();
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
    Ok(pairs.filter(|[row, first]| row != first).collect())
}
