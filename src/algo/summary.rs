//! One description a cluster: its size, centre, box and most central row.

use super::centres::{mean, place_above};
use super::dbscan::{Clustering, Kind};
use super::sets::RowSets;
use crate::geometry::Points;
use crate::geometry::metric::{Norm, Transform};
use crate::geometry::space::Space;
use crate::runtime::budget::afford;
use crate::runtime::memory::{collected, reserved};
use crate::runtime::{Cancel, Error, Result, parallel};

/// A cluster in brief. Every row counts once, whatever its weight.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ClusterSummary {
    /// The number of rows.
    pub size: usize,
    /// The number of core rows.
    pub core_count: usize,
    /// The mean of the rows. For cosine it is their mean direction, of length 1. For haversine it is
    /// the latitude and longitude above their centre of mass.
    pub centre: Vec<f64>,
    /// Each column's least value. For haversine, the south and west edges.
    pub min: Vec<f64>,
    /// Each column's greatest value. For haversine, the north and east edges: as in GeoJSON, east is
    /// less than west when the box crosses the antimeridian.
    pub max: Vec<f64>,
    /// The cluster's row nearest the centre; the lowest of those that tie.
    pub nearest_row: usize,
}

/// `space` is made from `points`.
pub(crate) fn summaries(
    points: &Points,
    space: &Space,
    clustering: &Clustering,
    cancel: &Cancel,
) -> Result<Vec<ClusterSummary>> {
    clustering.check(points.rows())?;
    let members = RowSets::of_clusters(clustering.cluster_count, &clustering.labels)?;
    if (0..members.count()).any(|cluster| members.rows(cluster).is_empty()) {
        return Err(Error::ForeignClustering);
    }
    let mut all = reserved(members.count())?;
    // Each summary holds three short vectors, and is held twice until the tasks' results are joined.
    afford(members.count(), 3 * (8 * points.columns() + 24) + size_of::<ClusterSummary>())?;
    let parts = parallel::try_map(members.tasks(), |task| {
        cancel.check()?;
        let mut part = Vec::with_capacity(task.len());
        for cluster in task {
            part.push(describe(points, space, &clustering.kinds, members.rows(cluster))?);
        }
        Ok(part)
    })?;
    all.extend(parts.into_iter().flatten());
    Ok(all)
}

fn describe(points: &Points, space: &Space, kinds: &[Kind], rows: &[usize]) -> Result<ClusterSummary> {
    let columns = points.columns();
    let (mut min, mut max) = (vec![f64::INFINITY; columns], vec![f64::NEG_INFINITY; columns]);
    let stored_mean = mean(
        rows,
        |_| 1.0,
        columns,
        |row, out| {
            for (column, out) in out.iter_mut().enumerate() {
                *out = points.get(row, column);
                (min[column], max[column]) = (min[column].min(*out), max[column].max(*out));
            }
        },
    );
    // On a sphere, the row nearest the mean is also nearest the point above the mean.
    let middle = mean(rows, |_| 1.0, space.dims(), |row, out| space.coordinates(row, out));
    let (mut nearest_row, mut least, mut point) = (rows[0], f64::INFINITY, vec![0.0; space.dims()]);
    for &row in rows {
        space.coordinates(row, &mut point);
        let reduced = space.norm().reduce(point.iter().zip(&middle).map(|(p, q)| p - q));
        if reduced < least {
            (nearest_row, least) = (row, reduced);
        }
    }
    let centre = match space.transform() {
        Transform::Plain => stored_mean,
        Transform::UnitLength => {
            let length = Norm::Squared.reduce(middle[..columns].iter().copied()).sqrt();
            middle[..columns].iter().map(|value| if length > 0.0 { value / length } else { 0.0 }).collect()
        }
        Transform::Sphere { half_turn } => {
            if max[1] - min[1] > half_turn || min[1] < -half_turn || max[1] > half_turn {
                (min[1], max[1]) = shortest_arc(rows.iter().map(|&row| points.get(row, 1)), half_turn)?;
            }
            // Copies of one place keep its exact latitude and longitude, which trigonometry would round.
            if min == max { min.clone() } else { place_above(&middle, half_turn).into() }
        }
    };
    let core_count = rows.iter().filter(|&&row| kinds[row] == Kind::Core).count();
    Ok(ClusterSummary { size: rows.len(), core_count, centre, min, max, nearest_row })
}

/// The west and east ends of the shortest arc that holds these longitudes.
fn shortest_arc(longitudes: impl Iterator<Item = f64>, half_turn: f64) -> Result<(f64, f64)> {
    let turn = 2.0 * half_turn;
    let wrapped = |angle: f64| if angle.abs() > half_turn { angle - turn.copysign(angle) } else { angle };
    let mut sorted: Vec<f64> = collected(longitudes.map(wrapped))?;
    sorted.sort_unstable_by(f64::total_cmp);
    let mut arc = (sorted[0], sorted[sorted.len() - 1]);
    let mut widest_gap = turn - (arc.1 - arc.0);
    for pair in sorted.windows(2) {
        if pair[1] - pair[0] > widest_gap {
            (arc, widest_gap) = ((pair[1], pair[0]), pair[1] - pair[0]);
        }
    }
    Ok(arc)
}
