//! Questions about dense points under a metric that has a native kernel.

use corescan::{Backend, Dataset, EpsFinder, EpsSource, FoundEps, Groups, KDistances, Params};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Outcome, Vector, outcome};
use crate::engines::{engine, tell_gpu_failure};
use crate::errors::Result;
use crate::watch::Watch;

/// A job of up to this many values ends within milliseconds, so no thread is started to watch it.
pub const BRIEF_JOB: usize = 1 << 13;

/// The points, metric, back end, thread count and progress callback.
#[derive(FromPyObject)]
pub struct Job<'py>(pub Floats<'py>, pub String, pub String, pub usize, pub Option<Py<PyAny>>);

impl Job<'_> {
    /// Asks a question whose work is like that of `extra_values` more values.
    pub fn ask<R: Send>(
        self,
        py: Python,
        extra_values: usize,
        question: impl FnOnce(Dataset) -> corescan::Result<R> + Send,
    ) -> Result<R> {
        let Self(floats, metric, backend, threads, callback) = self;
        let (points, metric, backend) = (floats.points(), metric.parse()?, backend.parse()?);
        let is_brief = matches!(backend, Backend::Auto | Backend::Cpu)
            && (points.rows() * points.columns()).saturating_add(extra_values) <= BRIEF_JOB;
        let (engine, watch) = (engine(py, backend, threads)?, Watch::new(callback));
        let work = || {
            let dataset = engine.dataset(points, metric)?.with_cancel(watch.cancel.clone());
            Ok(question(match watch.listener() {
                Some(listener) => dataset.with_progress(listener),
                None => dataset,
            })?)
        };
        if is_brief { watch.run_here(py, work) } else { watch.run_beside(py, work) }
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

/// Runs DBSCAN, after finding eps if it is not given. Also returns that, and the back end that ran.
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
    let extra_values = if matches!(eps, Eps::Given(_)) { 0 } else { BRIEF_JOB };
    let (clustering, eps) = job.ask(py, extra_values, |dataset| {
        let dataset = match weights {
            Some(weights) => dataset.with_weights(weights)?,
            None => dataset,
        };
        let groups = groups.map(Groups::new);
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
    Ok((outcome(py, clustering, min_cluster_size), eps, backend))
}

/// Labels the job's points by the core points within `eps`.
#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    job: Job,
    cores: Floats,
    labels: PyReadonlyArray1<i64>,
    eps: f64,
) -> Result<Vector<'py, i64>> {
    let (cores, labels) = (cores.points(), labels.as_slice()?);
    let found = job.ask(py, cores.rows() * cores.columns(), |dataset| dataset.predict(cores, labels, eps))?;
    Ok(found.into_pyarray(py))
}

/// Every row's k-dist and k-dist′.
#[pyfunction]
pub fn k_distances<'py>(py: Python<'py>, job: Job, k: usize) -> Result<(Vector<'py, f64>, Vector<'py, f64>)> {
    let found = job.ask(py, k.saturating_mul(128), |dataset| dataset.k_distances(k))?;
    tell_gpu_failure(py, &found.stats)?;
    Ok(both_distances(py, found))
}

/// Chooses eps by a rule.
#[pyfunction]
pub fn find_eps(py: Python, job: Job, rule: Rule) -> Result<NotedEps> {
    let found = job.ask(py, BRIEF_JOB, |dataset| dataset.find_eps(rule.finder()?))?;
    tell_gpu_failure(py, &found.distances.stats)?;
    Ok(noted(&found))
}

/// The number of rows within each radius of each row.
#[pyfunction]
pub fn neighbor_counts<'py>(py: Python<'py>, job: Job, radii: Vec<f64>) -> Result<Bound<'py, PyArray2<u32>>> {
    Ok(job.ask(py, BRIEF_JOB, |dataset| dataset.neighbor_counts(&radii))?.into_pyarray(py))
}

/// The k that suits a min_samples.
#[pyfunction]
pub fn default_k(min_samples: usize) -> usize {
    EpsFinder::default_k(min_samples)
}
