//! The centres of clusters whose rows have weights, such as HDBSCAN's probabilities.

use std::f64::consts::PI;

use ndarray::Array2;

use super::Input;
use super::sets::RowSets;
use crate::backend::Processor;
use crate::backend::cpu::Cpu;
use crate::geometry::Points;
use crate::geometry::density::Weights;
use crate::geometry::metric::Transform;
use crate::geometry::space::Space;
use crate::index::Indexed;
use crate::runtime::memory::{collected, zeroed};
use crate::runtime::parallel::{self, ranges};
use crate::runtime::{Error, Phase, Result};

/// The rows of each cluster, where every number up to the highest label has some.
fn clusters(labels: &[i64], weights: &[f64], rows: usize) -> Result<RowSets> {
    if labels.len() != rows {
        return Err(Error::LabelCount { rows, found: labels.len() });
    }
    Weights::new(weights.into(), rows)?;
    let count = labels.iter().max().map_or(0, |&last| last.saturating_add(1).max(0) as usize);
    let sets = (count <= rows).then(|| RowSets::of_clusters(count, labels)).transpose()?;
    sets.filter(|sets| (0..count).all(|cluster| !sets.rows(cluster).is_empty()))
        .ok_or(Error::ForeignClustering)
}

/// Each cluster's weighted mean. For places, that is the place above their centre of mass.
pub(crate) fn centroids(
    points: &Points,
    space: &Space,
    labels: &[i64],
    weights: &[f64],
) -> Result<Array2<f64>> {
    let (clusters, columns) = (clusters(labels, weights, points.rows())?, points.columns());
    let mut centres = zeroed(clusters.count() * columns)?;
    for (cluster, centre) in centres.chunks_mut(columns.max(1)).enumerate() {
        let (rows, weight) = (clusters.rows(cluster), |row| weights[row]);
        match space.transform() {
            Transform::Plain | Transform::UnitLength => {
                let read =
                    |row, out: &mut [f64]| (0..).zip(out).for_each(|(at, out)| *out = points.get(row, at));
                centre.copy_from_slice(&mean(rows, weight, columns, read));
            }
            Transform::Sphere { half_turn } => {
                let middle = mean(rows, weight, space.dims(), |row, out| space.coordinates(row, out));
                centre.copy_from_slice(&place_above(&middle, half_turn));
            }
        }
    }
    Ok(Array2::from_shape_vec((clusters.count(), columns), centres).expect("one row a cluster"))
}

/// Each cluster's row with the least weighted sum of distances to its rows; the lowest of those that tie.
pub(crate) fn medoids(input: Input, labels: &[i64], weights: &[f64]) -> Result<Vec<usize>> {
    let clusters = clusters(labels, weights, input.rows())?;
    input.run.begin(Phase::Distances, labels.iter().filter(|&&label| label >= 0).count())?;
    let parts = parallel::try_map(clusters.tasks(), |task| {
        task.map(|cluster| medoid(input, clusters.rows(cluster), weights)).collect::<Result<Vec<usize>>>()
    })?;
    collected(parts.into_iter().flatten())
}

fn medoid(input: Input, rows: &[usize], weights: &[f64]) -> Result<usize> {
    const SIDE: usize = 256;
    let space = &input.space.select(&collected(rows.iter().map(|&row| row as u32))?)?;
    let (members, mut totals) = (Indexed { space, ..input.indexed() }, zeroed::<f64>(rows.len())?);
    parallel::try_for_each(ranges(rows.len(), SIDE).zip(totals.chunks_mut(SIDE)), |(down, totals)| {
        let mut block = zeroed(down.len() * rows.len().min(SIDE))?;
        for across in ranges(rows.len(), SIDE) {
            input.run.check()?;
            let block = &mut block[..down.len() * across.len()];
            // A GPU's blocks are not exact.
            Cpu { level: input.level }.distances(members, down.clone(), across.clone(), block)?;
            for (total, distances) in totals.iter_mut().zip(block.chunks(across.len())) {
                distances
                    .iter()
                    .zip(&rows[across.clone()])
                    .for_each(|(distance, &row)| *total += distance * weights[row]);
            }
        }
        input.run.advance(down.len())
    })?;
    Ok(rows[(1..rows.len()).fold(0, |least, at| if totals[at] < totals[least] { at } else { least })])
}

/// The weighted mean of some rows, measured from the first so that a far origin costs no digits.
pub(super) fn mean(
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
    dims: usize,
    mut read: impl FnMut(usize, &mut [f64]),
) -> Vec<f64> {
    let (mut first, mut point, mut sums) = (vec![0.0; dims], vec![0.0; dims], vec![0.0; dims]);
    read(rows[0], &mut first);
    for &row in &rows[1..] {
        read(row, &mut point);
        for ((sum, value), first) in sums.iter_mut().zip(&point).zip(&first) {
            *sum += (value - first) * weight(row);
        }
    }
    let total: f64 = rows.iter().map(|&row| weight(row)).sum();
    first.iter().zip(sums).map(|(first, sum)| first + sum / total).collect()
}

/// The latitude and longitude of the place above a point inside the sphere.
pub(super) fn place_above(point: &[f64], half_turn: f64) -> [f64; 2] {
    [point[2].atan2(point[0].hypot(point[1])), point[1].atan2(point[0])].map(|angle| angle / PI * half_turn)
}
