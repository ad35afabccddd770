//! The plain quadratic DBSCAN. It shares only the distance function with the driver and the back ends.

use super::{Clustering, Kind, NOISE};
use crate::geometry::density::Density;
use crate::geometry::space::Space;
use crate::runtime::memory::{collected, filled, reserved};
use crate::runtime::run::Run;
use crate::runtime::{Phase, Result};

pub(super) fn cluster(space: &Space, eps: f64, density: Density, run: &Run) -> Result<Clustering> {
    let rows = space.len();
    let (mut labels, mut kinds) = (filled(NOISE, rows)?, filled(Kind::Noise, rows)?);
    let (mut cluster_count, mut waiting) = (0, reserved(rows)?);
    run.begin(Phase::Count, rows)?;
    for first in 0..rows {
        if labels[first] != NOISE {
            continue;
        }
        waiting.push(first);
        while let Some(row) = waiting.pop() {
            run.count_pairs(rows as u64, 0);
            run.advance(1)?;
            let near = collected((0..rows).filter(|&other| space.distance(row, other) <= eps))?;
            if near.iter().map(|&other| density.weight(other as u32)).sum::<f64>()
                < density.min_samples as f64
            {
                continue;
            }
            (labels[row], kinds[row]) = (cluster_count as i64, Kind::Core);
            // Clusters grow in order, so the first to reach a border point is the lowest.
            for other in near {
                if labels[other] == NOISE {
                    (labels[other], kinds[other]) = (cluster_count as i64, Kind::Border);
                    waiting.push(other);
                }
            }
        }
        cluster_count += usize::from(labels[first] != NOISE);
    }
    Ok(Clustering { labels, kinds, cluster_count, ..Clustering::default() })
}
