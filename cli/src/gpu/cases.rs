//! The cases that catch out a driver, and the workloads that time each kind of search.

use anyhow::Result;
use corescan::Metric::{self, Chebyshev, Cosine, Euclidean, Haversine, Manhattan};
use corescan::{Backend, Engine, Params, Points};
use ndarray::{Array2, array, s};

use super::generate::{blobs, chain, heaps, lattice, single, topics, uniform};
use super::question::Case;
use super::question::Question::{self, Distances, KDist, Nearest, NearestTo, Tree, Within};

fn cluster(eps: f64, min_samples: usize) -> Question {
    Question::Cluster(Params::new(eps, min_samples).expect("these constants are valid"), None)
}

/// Points with their metric and question.
type Parts = (Points<'static>, Metric, Question);

fn parts(points: impl Into<Points<'static>>, metric: Metric, question: Question) -> Parts {
    (points.into(), metric, question)
}

/// DBSCAN at an eps that is one row's k-dist, so that a pair lies exactly on it.
fn at_k_dist(points: impl Into<Points<'static>>, metric: Metric) -> Result<Parts> {
    let points = points.into();
    let mut k_dist = Engine::new(Backend::Cpu).dataset(points.view(), metric)?.k_distances(4)?.k_dist;
    let eps = *k_dist.select_nth_unstable_by(points.rows() / 3, f64::total_cmp).1;
    Ok((points, metric, cluster(eps, 5)))
}

/// Small cases, which any adapter gets through in seconds.
pub fn self_test() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut add = |name: &str, (points, metric, question): Parts| {
        let name = format!("{name}, {} × {}, {metric}", points.rows(), points.columns());
        cases.push(Case { name, points, metric, question });
    };
    let few = [(9000, 1, Euclidean), (9000, 2, Manhattan), (9000, 3, Euclidean), (3000, 7, Chebyshev)];
    let many = [(1500, 50, Cosine), (400, 100, Manhattan), (400, 1536, Euclidean)];
    for (rows, columns, metric) in few.into_iter().chain(many) {
        add("random", at_k_dist(single(uniform(rows, columns)), metric)?);
    }
    add("offset by 1e9", at_k_dist(uniform(9000, 3) + 1e9, Euclidean)?);
    add(
        "around a pole",
        at_k_dist(uniform(5000, 2) * array![-0.01, 360.0] + array![90.0, -180.0], Haversine)?,
    );
    add("a far outlier", at_k_dist(uniform(2000, 2).mapv(|x| if x < 1e-3 { 1e30 } else { x }), Euclidean)?);
    add("lattice", parts(lattice(6000), Euclidean, cluster(0.1, 4)));
    let weights =
        uniform(6000, 1).iter().map(|value| [0.1, 0.7, -0.3, 1.3][(value * 4.0) as usize]).collect();
    add(
        "weights that round",
        parts(lattice(6000), Euclidean, Question::Cluster(Params::new(0.15, 5)?, Some(weights))),
    );
    for columns in [2, 40] {
        // Far-flung pairs, eps·(1 ± 2^−j) apart along the diagonal.
        let starts = uniform(104, columns) * 100.0;
        let value = |(row, column): (usize, usize)| {
            let length = 1.0 + [1.0, -1.0][row / 2 % 2] * 0.5f64.powi(1 + row as i32 / 4);
            starts[(row / 2, column)] + (row % 2) as f64 * length / (columns as f64).sqrt()
        };
        add(
            "a hair from eps",
            parts(Array2::from_shape_fn((208, columns), value), Euclidean, cluster(1.0, 2)),
        );
    }
    for hard in &HARD {
        add(hard.name, (hard.make)(80_000));
    }
    add("spanning tree of a lattice", parts(lattice(6000), Euclidean, Tree(3)));
    add("spanning tree", parts(single(uniform(3000, 7)), Manhattan, Tree(1)));
    add("spanning tree", parts(single(uniform(700, 50)), Cosine, Tree(5)));
    add("4 nearest on a lattice", parts(lattice(6000), Euclidean, Nearest(4)));
    add("1,024 nearest", parts(single(uniform(1100, 7)), Chebyshev, Nearest(1024)));
    add("4 nearest", parts(single(uniform(1500, 50)), Cosine, Nearest(4)));
    for (columns, radius) in [(2, 0.05), (50, 2.6)] {
        let (rows, queries) =
            (|| single(uniform(1500, columns)), || (uniform(500, columns) * 1.2 - 0.1).into());
        add("4 nearest to queries", parts(rows(), Euclidean, NearestTo(queries(), 4)));
        add("a radius round queries", parts(rows(), Euclidean, Within(queries(), radius)));
    }
    add("distance blocks", parts(uniform(1100, 33), Euclidean, Distances));
    Ok(cases)
}

/// A case that can be made at any size.
pub struct Scalable {
    pub name: &'static str,
    /// The rows that fill a data-centre card.
    pub full_rows: usize,
    /// Whether its time grows with the square of the rows.
    pub is_quadratic: bool,
    /// Whether buffers are kept to a quarter of the points, so that those are cut into slabs.
    pub is_in_slabs: bool,
    make: fn(usize) -> Parts,
}

impl Scalable {
    const fn new(name: &'static str, full_rows: usize, make: fn(usize) -> Parts) -> Self {
        Self { name, full_rows, is_quadratic: false, is_in_slabs: false, make }
    }

    const fn quadratic(self) -> Self {
        Self { is_quadratic: true, ..self }
    }

    const fn in_slabs(self) -> Self {
        Self { is_in_slabs: true, ..self }
    }

    pub fn case(&self, rows: usize) -> Case {
        let (points, metric, question) = (self.make)(rows);
        Case { name: self.name.into(), points, metric, question }
    }
}

const MILLION: usize = 1_000_000;

/// Cases in which many workgroups race for one result, or one invocation has very much to do.
pub const HARD: [Scalable; 3] = [
    Scalable::new("shuffled chain", 40 * MILLION, |rows| parts(chain(rows), Euclidean, cluster(1.5, 3))),
    Scalable::new("all within eps", 20 * MILLION, |rows| {
        parts(uniform(rows, 2), Euclidean, cluster(2.0, rows))
    }),
    Scalable::new("heaps a rounding error from eps", 20 * MILLION, |rows| {
        parts(heaps(rows), Euclidean, cluster(0.1, 5))
    }),
];

fn plane(rows: usize) -> Array2<f32> {
    blobs(rows, 2, 50_000)
}

/// DBSCAN in each range of dimensions.
pub const REGIMES: [Scalable; 5] = [
    Scalable::new("blobs2d", 50 * MILLION, |rows| parts(plane(rows), Euclidean, cluster(0.1, 10))),
    Scalable::new("blobs3d", 37 * MILLION, |rows| parts(blobs(rows, 3, 2_000), Euclidean, cluster(0.2, 2))),
    Scalable::new("blobs10d", 5 * MILLION, |rows| {
        parts(blobs(rows, 10, 25_000), Euclidean, cluster(1.8, 20))
    }),
    Scalable::new("blobs128d", MILLION, |rows| parts(blobs(rows, 128, 1_000), Euclidean, cluster(14.0, 10)))
        .quadratic(),
    Scalable::new("topics384d", MILLION, |rows| parts(topics(rows, 384), Cosine, cluster(0.1, 3)))
        .quadratic(),
];

/// The other kernels and questions, each on input that leads to it.
pub const VARIANTS: [Scalable; 12] = [
    Scalable::new("f64 input", 20 * MILLION, |rows| {
        parts(plane(rows).mapv(|x| f64::from(x) + 5e6), Euclidean, cluster(0.1, 10))
    }),
    Scalable::new("on the Earth", 20 * MILLION, |rows| {
        parts(plane(rows).mapv(|x| f64::from(x) / 100.0), Haversine, cluster(110.0, 10))
    }),
    Scalable::new("lattice", 5 * MILLION, |rows| parts(lattice(rows), Euclidean, cluster(0.1, 4))),
    Scalable::new("weights", 20 * MILLION, |rows| {
        let params = Params::new(0.1, 10).expect("these constants are valid");
        parts(plane(rows), Euclidean, Question::Cluster(params, Some(uniform(rows, 1).into_iter().collect())))
    }),
    Scalable::new("2-D in slabs", 50 * MILLION, |rows| parts(plane(rows), Euclidean, cluster(0.1, 10)))
        .in_slabs(),
    Scalable::new("128-D in slabs", MILLION, |rows| {
        parts(blobs(rows, 128, 1_000), Euclidean, cluster(14.0, 10))
    })
    .quadratic()
    .in_slabs(),
    Scalable::new("manhattan 32-D", MILLION, |rows| {
        parts(blobs(rows, 32, 1_000), Manhattan, cluster(28.0, 10))
    })
    .quadratic(),
    Scalable::new("4-dist 3-D", 20 * MILLION, |rows| parts(blobs(rows, 3, 2_000), Euclidean, KDist(4))),
    Scalable::new("4-dist 384-D", MILLION / 2, |rows| parts(topics(rows, 384), Cosine, KDist(4))).quadratic(),
    Scalable::new("spanning tree 2-D", 10 * MILLION, |rows| parts(plane(rows), Euclidean, Tree(5))),
    Scalable::new("spanning tree 384-D", MILLION / 4, |rows| parts(topics(rows, 384), Cosine, Tree(5)))
        .quadratic(),
    Scalable::new("8 nearest to queries 3-D", 20 * MILLION, |rows| {
        let points = blobs(rows + rows / 2, 3, 2_000);
        let [indexed, queries] = [s![..rows, ..], s![rows.., ..]].map(|part| points.slice(part).to_owned());
        parts(indexed, Euclidean, NearestTo(queries.into(), 8))
    }),
];
