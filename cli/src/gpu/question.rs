//! What the self-test and the benchmarks ask of a back end, with answers that can be compared.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use corescan::{Engine, Kind, Metric, Neighbors, Params, Points, Stats};
use ndarray::Array2;

pub struct Case {
    pub name: String,
    pub points: Points<'static>,
    pub metric: Metric,
    pub question: Question,
}

pub enum Question {
    /// DBSCAN, with any weights.
    Cluster(Params, Option<Vec<f64>>),
    KDist(usize),
    /// Each row's k nearest others.
    Nearest(usize),
    /// The k nearest rows to each of some queries.
    NearestTo(Points<'static>, usize),
    /// The rows within a radius of each of some queries, and the lowest of them as a model would give it.
    Within(Points<'static>, f64),
    /// The spanning tree for this min_samples.
    Tree(usize),
    Distances,
}

#[derive(PartialEq)]
pub enum Answer {
    Clusters(usize, Vec<i64>, Vec<Kind>),
    KDist(Vec<f64>, Vec<f64>),
    Nearest(Array2<u32>, Array2<f64>),
    Within(Neighbors, Vec<i64>),
    TreeWeights(Vec<f64>),
    /// Blocks need not be equal, so each is checked against the error that it states.
    DistancesWithinTheirError,
}

impl Case {
    /// Answers from the points as they are in memory, with no index kept from an earlier call.
    pub fn answer(&self, engine: &Engine) -> Result<(Answer, Stats)> {
        let dataset = engine.dataset(self.points.view(), self.metric)?;
        let nearest = |found: corescan::Nearest| (Answer::Nearest(found.rows, found.distances), found.stats);
        Ok(match &self.question {
            Question::Cluster(params, weights) => {
                let found = match weights {
                    Some(weights) => dataset.with_weights(weights)?.cluster(*params)?,
                    None => dataset.cluster(*params)?,
                };
                (Answer::Clusters(found.cluster_count, found.labels, found.kinds), found.stats)
            }
            Question::KDist(k) => dataset
                .k_distances(*k)
                .map(|found| (Answer::KDist(found.k_dist, found.k_dist_prime), found.stats))?,
            Question::Nearest(k) => nearest(dataset.nearest(*k)?),
            Question::NearestTo(queries, k) => {
                nearest(dataset.index().nearest(engine, queries.view(), *k)?)
            }
            Question::Within(queries, radius) => {
                let (found, stats) = dataset.index().within(engine, queries.view(), *radius)?;
                let labels = Vec::from_iter((0..dataset.rows() as i64).rev());
                let model = engine.model(self.points.view(), self.metric, &labels, *radius)?;
                (Answer::Within(found, model.predict(engine, queries.view())?.labels), stats)
            }
            Question::Tree(min_samples) => {
                let found = dataset.hierarchy(*min_samples)?;
                (Answer::TreeWeights(found.weights().collect()), found.stats().clone())
            }
            Question::Distances => {
                let mut is_within = true;
                dataset.distance_blocks(|block| {
                    is_within &= block.distances.indexed_iter().all(|((row, column), found)| {
                        let exact = dataset.distance(block.first_row + row, block.first_column + column);
                        (found - exact).abs() <= block.max_error
                    });
                    ControlFlow::Continue(())
                })?;
                ensure!(is_within, "a distance is beyond its stated error");
                let mut stats = Stats::default();
                stats.method = "tiles";
                (Answer::DistancesWithinTheirError, stats)
            }
        })
    }

    /// The bytes of its points as f32, which is how a device holds them.
    pub fn device_bytes(&self) -> usize {
        4 * self.points.rows() * self.points.columns().max(3)
    }
}
