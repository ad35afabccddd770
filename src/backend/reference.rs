//! The plain quadratic algorithms. They share only the distance function with the other back ends,
//! so that each can check the other.

use std::ops::Range;

use crate::geometry::density::Density;
use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::runtime::run::Phase;
use crate::backend::{Job, Search};
use crate::backend::components::Spanning;
use crate::algo::dbscan::{Clustering, Kind, NOISE};
use crate::runtime::{Result};

pub(crate) struct Reference;

/// The rows within `eps` of `row`, in order.
fn neighbors(job: Job, row: usize, eps: f64) -> Result<Vec<usize>> {
    let rows = job.space.len();
    job.run.count_pairs(rows as u64, 0);
    job.run.advance(1)?;
    Ok((0..rows).filter(|&other| job.space.distance(row, other) <= eps).collect())
}

impl Search for Reference {
    fn cluster(&self, job: Job, eps: f64, density: Density) -> Result<Clustering> {
        let rows = job.space.len();
        let mut result = Clustering::default();
        (result.labels, result.kinds) = (vec![NOISE; rows], vec![Kind::Noise; rows]);
        job.run.begin(Phase::Count, rows)?;
        for first in 0..rows {
            if result.labels[first] != NOISE {
                continue;
            }
            let cluster = result.cluster_count as i64;
            let mut waiting = vec![first];
            while let Some(row) = waiting.pop() {
                let near = neighbors(job, row, eps)?;
                let weight: f64 = near.iter().map(|&other| density.weight(other as u32)).sum();
                if weight < density.min_samples as f64 {
                    continue;
                }
                (result.labels[row], result.kinds[row]) = (cluster, Kind::Core);
                // Clusters grow in order, so the first to reach a border point is the lowest.
                for other in near {
                    if result.labels[other] == NOISE {
                        (result.labels[other], result.kinds[other]) = (cluster, Kind::Border);
                        waiting.push(other);
                    }
                }
            }
            result.cluster_count += usize::from(result.labels[first] != NOISE);
        }
        Ok(result)
    }

    fn predict(&self, job: Job, eps: f64, known: &[u32]) -> Result<Vec<i64>> {
        job.run.begin(Phase::Border, job.space.len() - known.len())?;
        let label = |row| {
            let clusters = neighbors(job, row, eps)?.into_iter().filter_map(|core| known.get(core));
            Ok(clusters.min().map_or(NOISE, |&cluster| cluster.into()))
        };
        (known.len()..job.space.len()).map(label).collect()
    }

    fn nearest(&self, job: Job, found: &Neighborhoods) -> Result<()> {
        job.run.begin(Phase::Nearest, job.space.len())?;
        for row in 0..job.space.len() {
            let mut others = Vec::new();
            for other in (0..job.space.len()).filter(|&other| other != row) {
                others.push((job.space.distance(row, other), other));
            }
            others.sort_by(|a, b| a.0.total_cmp(&b.0));
            let k_dist = others[found.k() - 1].0;
            let mut covered = Vec::new();
            for &(_, other) in others.iter().take_while(|other| other.0 <= k_dist) {
                let distance = job.space.reported_distance(row, other, job.space.sum(row, other))?;
                covered.push(Neighbor { distance, row: other as u32 });
            }
            found.record(row, &covered);
            job.run.advance(1)?;
        }
        Ok(())
    }

    fn span(&self, job: Job, spanning: &mut Spanning) -> Result<()> {
        let rows = 0..job.space.len() as u32;
        spanning.complete(job.run, |spanning| {
            rows.clone().try_for_each(|row| {
                let foreign =
                    rows.clone().filter(|&other| spanning.component(other) != spanning.component(row));
                foreign.for_each(|other| _ = spanning.offer(row, other));
                job.run.advance(1)
            })
        })
    }

    fn count(&self, job: Job, radius: f64) -> Result<Vec<u32>> {
        job.run.begin(Phase::Count, job.space.len())?;
        (0..job.space.len()).map(|row| Ok(neighbors(job, row, radius)?.len() as u32)).collect()
    }

    fn distances(&self, job: Job, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<f64> {
        for (row, out) in rows.zip(out.chunks_mut(columns.len())) {
            for (column, out) in columns.clone().zip(out) {
                *out = job.space.reported_distance(row, column, job.space.sum(row, column))?;
            }
        }
        Ok(0.0)
    }
}
