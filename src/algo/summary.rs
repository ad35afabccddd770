//! One description a cluster: its size, centre, box and most central row.

use std::f64::consts::PI;

use crate::runtime::budget::afford;
use crate::algo::groups::Members;
use crate::geometry::metric::Norm;
use crate::geometry::space::Space;
use crate::algo::dbscan::{Clustering, Kind};
use crate::api::{Engine};
use crate::runtime::{Error, Result, parallel};
use crate::geometry::{Metric, Points};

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

impl Engine {
    /// Describes each cluster that was found in `points`, in cluster order.
    ///
    /// ```
    /// use corescan::{Engine, Metric, Params};
    ///
    /// let (engine, points) = (Engine::default(), ndarray::array![[0.0], [1.0], [5.0]]);
    /// let result = engine.cluster(&points, Metric::Euclidean, Params::new(4.0, 2)?)?;
    /// let summary = &engine.summaries(&points, Metric::Euclidean, &result)?[0];
    /// assert_eq!((summary.size, summary.centre[0], summary.nearest_row), (3, 2.0, 1));
    /// # Ok::<(), corescan::Error>(())
    /// ```
    pub fn summaries<'a>(
        &self,
        points: impl Into<Points<'a>>,
        metric: Metric,
        clustering: &Clustering,
    ) -> Result<Vec<ClusterSummary>> {
        let points = points.into();
        clustering.check(points.rows())?;
        afford(points.rows() + clustering.cluster_count * (4 * points.columns() + 32), size_of::<usize>())?;
        let clusters = clustering.labels.iter().map(|&label| usize::try_from(label).ok());
        let members = Members::new(clustering.cluster_count, clusters);
        if (0..members.count()).any(|cluster| members.rows(cluster).is_empty()) {
            return Err(Error::ForeignClustering);
        }
        self.install(points.rows() * points.columns(), || {
            let space = Space::new(points.view(), metric)?;
            let describe =
                |cluster| describe(&points, &space, metric, &clustering.kinds, members.rows(cluster));
            let parts = parallel::map(members.tasks(), |task| task.map(describe).collect::<Vec<_>>());
            Ok(parts.into_iter().flatten().collect())
        })
    }
}

impl Clustering {
    /// The fields are public, so a caller can hand back one that does not fit the points.
    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let fits = self.labels.len() == rows
            && self.kinds.len() == rows
            && self.cluster_count <= rows
            && self.labels.iter().all(|label| (crate::algo::dbscan::NOISE..self.cluster_count as i64).contains(label));
        if fits { Ok(()) } else { Err(Error::ForeignClustering) }
    }
}

fn describe(
    points: &Points,
    space: &Space,
    metric: Metric,
    kinds: &[Kind],
    rows: &[usize],
) -> ClusterSummary {
    let columns = points.columns();
    let (mut min, mut max) = (vec![f64::INFINITY; columns], vec![f64::NEG_INFINITY; columns]);
    let stored_mean = mean(rows, columns, |row, out| {
        for (column, out) in out.iter_mut().enumerate() {
            *out = points.get(row, column);
            (min[column], max[column]) = (min[column].min(*out), max[column].max(*out));
        }
    });
    // On a sphere, the row nearest the mean is also nearest the point above the mean.
    let middle = mean(rows, space.dims(), |row, out| space.coordinates(row, out));
    let (mut nearest_row, mut least, mut point) = (rows[0], f64::INFINITY, vec![0.0; space.dims()]);
    for &row in rows {
        space.coordinates(row, &mut point);
        let sum = space.norm().sum(point.iter().zip(&middle).map(|(p, q)| p - q));
        if sum < least {
            (nearest_row, least) = (row, sum);
        }
    }
    let centre = if metric.is_spherical() {
        let half_turn = if metric == Metric::Haversine { 180.0 } else { PI };
        if max[1] - min[1] > half_turn || min[1] < -half_turn || max[1] > half_turn {
            (min[1], max[1]) = shortest_arc(rows.iter().map(|&row| points.get(row, 1)), half_turn);
        }
        let angles = [middle[2].atan2(middle[0].hypot(middle[1])), middle[1].atan2(middle[0])];
        // Copies of one place keep its exact position, which trigonometry would round.
        let angle = |at: usize| if min == max { min[at] } else { angles[at] / PI * half_turn };
        vec![angle(0), angle(1)]
    } else if metric == Metric::Cosine {
        let length = Norm::Squared.sum(middle[..columns].iter().copied()).sqrt();
        middle[..columns].iter().map(|value| if length > 0.0 { value / length } else { 0.0 }).collect()
    } else {
        stored_mean
    };
    let core_count = rows.iter().filter(|&&row| kinds[row] == Kind::Core).count();
    ClusterSummary { size: rows.len(), core_count, centre, min, max, nearest_row }
}

/// Measured from the first row, so that a far origin costs no digits.
fn mean(rows: &[usize], dims: usize, mut read: impl FnMut(usize, &mut [f64])) -> Vec<f64> {
    let (mut first, mut point, mut sums) = (vec![0.0; dims], vec![0.0; dims], vec![0.0; dims]);
    read(rows[0], &mut first);
    for &row in &rows[1..] {
        read(row, &mut point);
        for ((sum, value), first) in sums.iter_mut().zip(&point).zip(&first) {
            *sum += value - first;
        }
    }
    first.iter().zip(sums).map(|(first, sum)| first + sum / rows.len() as f64).collect()
}

/// The west and east ends of the shortest arc that holds these longitudes.
fn shortest_arc(longitudes: impl Iterator<Item = f64>, half_turn: f64) -> (f64, f64) {
    let turn = 2.0 * half_turn;
    let wrapped = |angle: f64| if angle.abs() > half_turn { angle - turn.copysign(angle) } else { angle };
    let mut sorted: Vec<f64> = longitudes.map(wrapped).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let mut arc = (sorted[0], sorted[sorted.len() - 1]);
    let mut widest_gap = turn - (arc.1 - arc.0);
    for pair in sorted.windows(2) {
        if pair[1] - pair[0] > widest_gap {
            (arc, widest_gap) = ((pair[1], pair[0]), pair[1] - pair[0]);
        }
    }
    arc
}
