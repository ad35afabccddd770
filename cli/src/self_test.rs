//! `corescan devices --self-test`: the cases that catch out a driver, on the adapter and on the CPU.

use std::io::Write;
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::{Result, ensure};
use corescan::{Backend, Dataset, Engine, Metric, Params, Points};
use fastrand::Rng;
use ndarray::Array2;
use serde_json::{Value, json};

use crate::words::duration;

struct Case {
    name: String,
    points: Points<'static>,
    metric: Metric,
    question: Question,
}

enum Question {
    /// eps, min_samples and any weights.
    Cluster(f64, usize, Option<Vec<f64>>),
    /// At an eps that is one row's k-dist, so that a pair lies exactly on it.
    ClusterAtKDist,
    Nearest(usize),
    /// The spanning tree for this min_samples.
    Tree(usize),
    Distances,
}

fn cases() -> Vec<Case> {
    use Metric::{Chebyshev, Cosine, Euclidean, Haversine, Manhattan};
    use Question::{Cluster, ClusterAtKDist, Distances, Nearest, Tree};
    let (mut random, mut cases) = (Rng::with_seed(1), Vec::new());
    let mut uniform = |rows, columns| Array2::from_shape_simple_fn((rows, columns), || random.f64());
    let mut add = |name: &str, points: Points<'static>, metric, question| {
        let name = format!("{name}, {} × {}, {metric}", points.rows(), points.columns());
        cases.push(Case { name, points, metric, question });
    };
    let single = |points: Array2<f64>| Points::from(points.mapv(|value| value as f32));

    let shapes = [(9000, 1, Euclidean), (9000, 2, Manhattan), (9000, 3, Euclidean), (3000, 7, Chebyshev)];
    for (rows, columns, metric) in
        shapes.into_iter().chain([(1500, 50, Cosine), (400, 100, Manhattan), (400, 1536, Euclidean)])
    {
        add("random", single(uniform(rows, columns)), metric, ClusterAtKDist);
    }
    add("offset by 1e9", (uniform(9000, 3) + 1e9).into(), Euclidean, ClusterAtKDist);
    add(
        "around a pole",
        (uniform(5000, 2) * ndarray::array![-0.01, 360.0] + ndarray::array![90.0, -180.0]).into(),
        Haversine,
        ClusterAtKDist,
    );
    let lattice = uniform(6000, 3).mapv(|value| (value * 20.0).floor() * 0.1);
    add("lattice", lattice.clone().into(), Euclidean, Cluster(0.1, 4, None));
    let weights =
        uniform(6000, 1).iter().map(|value| [0.1, 0.7, -0.3, 1.3][(value * 4.0) as usize]).collect();
    add("weights that round", lattice.clone().into(), Euclidean, Cluster(0.15, 5, Some(weights)));

    for columns in [2, 40] {
        // Far-flung pairs, eps·(1 ± 2^−j) apart along the diagonal.
        let starts = uniform(104, columns) * 100.0;
        let value = |(row, column): (usize, usize)| {
            let length = 1.0 + [1.0, -1.0][row / 2 % 2] * 0.5f64.powi(1 + row as i32 / 4);
            starts[(row / 2, column)] + (row % 2) as f64 * length / (columns as f64).sqrt()
        };
        add(
            "a hair from eps",
            Array2::from_shape_fn((208, columns), value).into(),
            Euclidean,
            Cluster(1.0, 2, None),
        );
    }
    let chain = Array2::from_shape_fn((100_000, 2), |(row, _)| (row * 7919 % 100_000) as f64);
    add("shuffled chain", chain.into(), Euclidean, Cluster(1.5, 3, None));
    add("all within eps", uniform(70_000, 2).into(), Euclidean, Cluster(2.0, 70_000, None));
    let heaps = Array2::from_shape_fn((90_000, 1), |(row, _)| [0.2, 0.3, 0.4][row % 3]);
    add("heaps a rounding error from eps", heaps.into(), Euclidean, Cluster(0.1, 5, None));
    add(
        "a far outlier",
        uniform(2000, 2).mapv(|value| if value < 1e-3 { 1e30 } else { value }).into(),
        Euclidean,
        ClusterAtKDist,
    );

    add("spanning tree of a lattice", lattice.clone().into(), Euclidean, Tree(3));
    add("spanning tree", single(uniform(3000, 7)), Manhattan, Tree(1));
    add("spanning tree", single(uniform(700, 50)), Cosine, Tree(5));
    add("4 nearest on a lattice", lattice.into(), Euclidean, Nearest(4));
    add("1,024 nearest", single(uniform(1100, 7)), Chebyshev, Nearest(1024));
    add("4 nearest", single(uniform(1500, 50)), Cosine, Nearest(4));
    add("distance blocks", uniform(1100, 33).into(), Euclidean, Distances);
    cases
}

impl Case {
    /// Returns the search that the adapter used.
    fn check(&self, gpu: &Engine, cpu: &Engine) -> Result<&'static str> {
        let open = |engine| -> corescan::Result<Dataset> {
            let dataset = Engine::dataset(engine, self.points.view(), self.metric)?;
            match &self.question {
                Question::Cluster(.., Some(weights)) => dataset.with_weights(weights),
                _ => Ok(dataset),
            }
        };
        let (gpu, cpu) = (open(gpu)?, open(cpu)?);
        let same_clusters = |eps, min_samples| {
            let params = Params::new(eps, min_samples)?;
            let (found, expected) = (gpu.cluster(params)?, cpu.cluster(params)?);
            ensure!(found.labels == expected.labels && found.kinds == expected.kinds, "the labels differ");
            Ok(found.stats.method)
        };
        match self.question {
            Question::Cluster(eps, min_samples, _) => same_clusters(eps, min_samples),
            Question::ClusterAtKDist => {
                let mut k_dist = cpu.k_distances(4)?.k_dist;
                same_clusters(*k_dist.select_nth_unstable_by(cpu.rows() / 3, f64::total_cmp).1, 5)
            }
            Question::Nearest(k) => {
                let (found, expected) = (gpu.nearest(k)?, cpu.nearest(k)?);
                ensure!(
                    found.rows == expected.rows && found.distances == expected.distances,
                    "the neighbours differ"
                );
                Ok(found.stats.method)
            }
            Question::Tree(min_samples) => {
                let (found, expected) = (gpu.hierarchy(min_samples)?, cpu.hierarchy(min_samples)?);
                ensure!(found.weights().eq(expected.weights()), "the trees differ");
                Ok(found.stats().method)
            }
            Question::Distances => {
                let mut is_within = true;
                gpu.distance_blocks(|block| {
                    is_within &= block.distances.indexed_iter().all(|((row, column), found)| {
                        (found - cpu.distance(block.first_row + row, block.first_column + column)).abs()
                            <= block.max_error
                    });
                    ControlFlow::Continue(())
                })?;
                ensure!(is_within, "a distance is beyond its stated error");
                Ok("tiles")
            }
        }
    }
}

/// Runs every case whole and in slabs. Returns each one's result, having printed it unless `is_quiet`.
pub fn run(is_quiet: bool) -> Result<Vec<Value>> {
    let (gpu, cpu) = (Engine::new(Backend::Gpu), Engine::new(Backend::Cpu));
    let result = |case: Case| {
        let started = Instant::now();
        let cramped = Engine::new(Backend::Gpu)
            .with_gpu_buffer_limit(3 * case.points.rows() * case.points.columns().max(3));
        let in_slabs = || case.check(&cramped, &cpu).map_err(|error| error.context("in slabs"));
        let outcome = case.check(&gpu, &cpu).and_then(|method| in_slabs().map(|_| method));
        let (method, error) =
            (outcome.as_ref().ok(), outcome.as_ref().err().map(|error| format!("{error:#}")));
        if !is_quiet {
            let passed = method.map(|method| format!("{method}, {}", duration(started.elapsed())));
            let verdict = passed.or(error.clone()).unwrap_or_default();
            writeln!(
                std::io::stdout(),
                "{:8}{} ({verdict})",
                if error.is_none() { "ok" } else { "FAILED" },
                case.name
            )?;
        }
        Ok(json!({ "name": case.name, "passed": error.is_none(), "method": method, "error": error }))
    };
    cases().into_iter().map(result).collect()
}
