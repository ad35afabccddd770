//! The hierarchy: the labels at every eps, and HDBSCAN.

use corescan::{Backend, Engine, HdbscanParams, HierarchyLists};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{Labelled, Vector, labelled};
use crate::engines::{engine, tell_gpu_failure};
use crate::errors::Result;
use crate::lists::read;
use crate::points::{BRIEF_JOB, Job};
use crate::sparse::{Csr, distance};
use crate::watch::Watch;

/// HDBSCAN's settings, under scikit-learn's names.
#[derive(FromPyObject)]
pub struct Settings {
    min_cluster_size: usize,
    min_samples: usize,
    max_cluster_size: usize,
    cluster_selection_method: String,
    cluster_selection_epsilon: f64,
    allow_single_cluster: bool,
    alpha: f64,
}

impl Settings {
    fn params(&self) -> corescan::Result<HdbscanParams> {
        HdbscanParams::new(self.min_cluster_size, self.min_samples)?
            .with_max_cluster_size(self.max_cluster_size)
            .with_selection(self.cluster_selection_method.parse()?)
            .with_single_cluster(self.allow_single_cluster)
            .with_selection_eps(self.cluster_selection_epsilon)?
            .with_alpha(self.alpha)
    }
}

/// What a hierarchy is built for.
#[derive(FromPyObject)]
pub enum Purpose {
    MinSamples(usize),
    Hdbscan(Settings),
}

/// The library's hierarchy.
#[pyclass(frozen, module = "corescan._native")]
pub struct Hierarchy(pub corescan::Hierarchy);

impl Hierarchy {
    fn ask<R: Send>(
        &self,
        py: Python,
        threads: usize,
        question: impl FnOnce(&corescan::Hierarchy, &Engine) -> corescan::Result<R> + Send,
    ) -> Result<R> {
        let engine = engine(py, Backend::Cpu, threads)?;
        Watch::new(None).run_here(py, || Ok(question(&self.0, engine)?))
    }
}

#[pymethods]
impl Hierarchy {
    #[new]
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(corescan::Hierarchy::from_bytes(bytes)?))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &self.0.to_bytes()),)
    }

    fn weights<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        PyArray1::from_iter(py, self.0.weights())
    }

    fn core_distances<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        self.0.core_distances().into_pyarray(py)
    }

    fn eps_range(&self, py: Python, count: usize) -> Result<Vec<f64>> {
        self.ask(py, 1, |hierarchy, _| Ok(hierarchy.eps_range(count)))
    }

    fn cut<'py>(&self, py: Python<'py>, eps: f64, threads: usize) -> Result<Labelled<'py>> {
        Ok(labelled(py, self.ask(py, threads, |hierarchy, engine| hierarchy.cut(engine, eps))?))
    }

    /// The number of clusters, and the shares of noise and of the largest cluster.
    fn sweep_point(&self, py: Python, eps: f64, threads: usize) -> Result<(usize, f64, f64)> {
        let point = self.ask(py, threads, |hierarchy, engine| hierarchy.sweep_point(engine, eps))?;
        Ok((point.clusters, point.noise_share, point.largest_share))
    }

    /// The labels and probabilities, under the settings that it was built for.
    fn hdbscan<'py>(
        &self,
        py: Python<'py>,
        settings: Settings,
    ) -> Result<(Vector<'py, i64>, Vector<'py, f64>)> {
        let found = self.ask(py, 1, |hierarchy, _| hierarchy.hdbscan(settings.params()?))?;
        Ok((found.clustering.labels.into_pyarray(py), found.probabilities.into_pyarray(py)))
    }
}

/// Builds the hierarchy of dense points.
#[pyfunction]
pub fn hierarchy(py: Python, job: Job, purpose: Purpose) -> Result<Hierarchy> {
    let found = job.ask(py, BRIEF_JOB, |dataset| match purpose {
        Purpose::MinSamples(min_samples) => dataset.hierarchy(min_samples),
        Purpose::Hdbscan(settings) => dataset.hierarchy_for_hdbscan(settings.params()?),
    })?;
    tell_gpu_failure(py, found.stats())?;
    Ok(Hierarchy(found))
}

/// Builds the hierarchy from chunks of each row's nearest, then of all its distances. With `sparse`,
/// a metric and its rows, the latter are lower bounds.
#[pyfunction]
pub fn hierarchy_in_lists(
    rows: usize,
    purpose: Purpose,
    nearest: &Bound<PyAny>,
    all: &Bound<PyAny>,
    sparse: Option<(String, Csr)>,
) -> Result<Hierarchy> {
    let mut lists = match purpose {
        Purpose::MinSamples(min_samples) => HierarchyLists::new(rows, min_samples)?,
        Purpose::Hdbscan(settings) => HierarchyLists::for_hdbscan(rows, settings.params()?)?,
    };
    let sparse = match &sparse {
        Some((metric, matrix)) => Some((metric.parse()?, matrix.rows()?)),
        None => None,
    };
    let (engine, mut columns, mut row) = (engine(all.py(), Backend::Reference, 1)?, Vec::new(), -1);
    let push_nearest = |list: &[u32], distances: &[f64]| {
        lists.push_nearest(list.iter().copied().zip(distances.iter().copied()))
    };
    read(nearest, push_nearest, || Ok(()))?;
    let push_all = |list: &[u32], bounds: &[f64]| {
        row += 1;
        lists.push_all(list.iter().copied().zip(bounds.iter().copied()), |other, bound| match &sparse {
            Some((metric, stored)) => {
                distance(engine, *metric, stored(row), stored(other.into()), &mut columns)
            }
            None => Ok(bound),
        })
    };
    read(all, push_all, || Ok(()))?;
    Ok(Hierarchy(lists.finish()?))
}

/// Scores a labelling by density-based cluster validity.
#[pyfunction]
pub fn dbcv(py: Python, job: Job, labels: PyReadonlyArray1<i64>) -> Result<f64> {
    let labels = labels.as_slice()?;
    job.ask(py, BRIEF_JOB, |dataset| dataset.dbcv(labels))
}
