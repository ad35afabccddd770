//! Questions about dense points under a metric that has a native kernel.

use corescan::{Dataset, EpsFinder, EpsSource, FoundEps, Groups, KDistances, Params};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{Floats, Outcome, Vector, outcome};
use crate::engines::{Execution, tell_gpu_failure};
use crate::errors::Result;

/// The effort of a call that can take long on any input, so that Ctrl-C is always watched for.
pub const LONG: usize = usize::MAX;

/// The points, their metric, and where the work runs.
#[derive(FromPyObject)]
pub struct Job<'py>(pub Floats<'py>, pub PyBackedStr, Execution);

impl<'py> Job<'py> {
    pub fn into_parts(self) -> Result<(Floats<'py>, corescan::Metric, Execution)> {
        Ok((self.0, self.1.parse()?, self.2))
    }

    /// Asks a question that takes about `effort` times as long as a fit.
    pub fn ask<R: Send>(
        self,
        py: Python,
        effort: usize,
        question: impl FnOnce(Dataset) -> corescan::Result<R> + Send,
    ) -> Result<R> {
        let (floats, metric, execution) = self.into_parts()?;
        let points = floats.points();
        let values = (points.rows() * points.columns()).saturating_mul(effort);
        execution.run(py, values, |engine| question(engine.dataset(points, metric)?))
    }
}

/// A rule's name, and k.
#[derive(FromPyObject)]
pub struct Rule(String, usize);

impl Rule {
    pub fn finder(&self) -> corescan::Result<EpsFinder> {
        EpsFinder::new(self.0.parse()?, self.1)
    }
}

#[derive(FromPyObject)]
pub enum Eps {
    Given(f64),
    Found(Rule),
}

/// An eps, and anything that the user should be told about it.
pub type NotedEps = (f64, Option<&'static str>);

pub fn noted(found: &FoundEps) -> NotedEps {
    let note = match found.source {
        EpsSource::HalfSmallestDistance => {
            Some("duplicate rows make the rule give 0, so eps is half the smallest positive distance")
        }
        EpsSource::NoClearStructure => Some(
            "no split of the points stands out from chance: they are one cluster, or have no clear structure",
        ),
        EpsSource::IdenticalRows => Some("all rows are identical, so every eps gives the same labels"),
        _ => None,
    };
    (found.eps, note)
}

pub fn both_distances(py: Python, found: KDistances) -> (Vector<f64>, Vector<f64>) {
    (found.k_dist.into_pyarray(py), found.k_dist_prime.into_pyarray(py))
}

/// Runs DBSCAN, after finding eps if it is not given. Also returns the eps, and the back end that ran.
#[pyfunction]
pub fn cluster<'py>(
    py: Python<'py>,
    job: Job,
    eps: Eps,
    min_samples: usize,
    min_cluster_size: usize,
    weights: Option<PyReadonlyArray1<f64>>,
    groups: Option<PyReadonlyArray1<i64>>,
) -> Result<(Outcome<'py>, NotedEps, &'static str)> {
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let groups = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
    let effort = if matches!(eps, Eps::Given(_)) { 1 } else { LONG };
    let (clustering, eps) = job.ask(py, effort, |dataset| {
        let dataset = match weights {
            Some(weights) => dataset.with_weights(weights)?,
            None => dataset,
        };
        let groups = groups.map(Groups::try_new).transpose()?;
        let eps = match (eps, &groups) {
            (Eps::Given(eps), _) => (eps, None),
            (Eps::Found(rule), None) => noted(&dataset.find_eps(rule.finder()?)?),
            (Eps::Found(rule), Some(groups)) => noted(&dataset.find_eps_in_groups(groups, rule.finder()?)?),
        };
        let params = Params::new(eps.0, min_samples)?;
        let found = match &groups {
            Some(groups) => dataset.cluster_groups(groups, params),
            None => dataset.cluster(params),
        };
        Ok((found?, eps))
    })?;
    tell_gpu_failure(py, &clustering.stats)?;
    let backend = clustering.stats.backend.name();
    Ok((outcome(py, clustering, min_cluster_size)?, eps, backend))
}

/// Every row's k-dist and k-dist′.
#[pyfunction]
pub fn k_distances<'py>(py: Python<'py>, job: Job, k: usize) -> Result<(Vector<'py, f64>, Vector<'py, f64>)> {
    let found = job.ask(py, k.div_ceil(8), |dataset| dataset.k_distances(k))?;
    tell_gpu_failure(py, &found.stats)?;
    Ok(both_distances(py, found))
}

/// Chooses eps by a rule.
#[pyfunction]
pub fn find_eps(py: Python, job: Job, rule: Rule) -> Result<NotedEps> {
    let found = job.ask(py, LONG, |dataset| dataset.find_eps(rule.finder()?))?;
    tell_gpu_failure(py, &found.distances.stats)?;
    Ok(noted(&found))
}

/// The number of rows within each radius of each row.
#[pyfunction]
pub fn neighbor_counts<'py>(py: Python<'py>, job: Job, radii: Vec<f64>) -> Result<Bound<'py, PyArray2<u32>>> {
    let (counts, stats) = job.ask(py, LONG, |dataset| dataset.neighbor_counts_with_stats(&radii))?;
    tell_gpu_failure(py, &stats)?;
    Ok(counts.into_pyarray(py))
}

/// The k that suits a min_samples.
#[pyfunction]
pub fn default_k(min_samples: usize) -> usize {
    EpsFinder::default_k(min_samples)
}
