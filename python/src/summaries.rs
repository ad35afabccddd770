//! Describing clusters that have been found.

use corescan::{ClusterSummary, Clustering, Kind, check_memory};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Vector, collected};
use crate::engines::run_on_cpu;
use crate::errors::Result;
use crate::points::{Job, LONG};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// The size, core count, centre, least and greatest corners, and nearest row of each cluster.
type Columns<'py> =
    (Vector<'py, i64>, Vector<'py, i64>, Matrix<'py>, Matrix<'py>, Matrix<'py>, Vector<'py, i64>);

/// Describes the clusters that a fit found in these points.
#[pyfunction]
pub fn summarize<'py>(
    py: Python<'py>,
    floats: Floats,
    metric: &str,
    threads: usize,
    labels: PyReadonlyArray1<i64>,
    is_core: PyReadonlyArray1<bool>,
) -> Result<Columns<'py>> {
    let (points, metric) = (floats.points(), metric.parse()?);
    let (labels, is_core) = (labels.as_slice()?, is_core.as_slice()?);
    let found = run_on_cpu(py, threads, points.rows() * points.columns(), |engine| {
        let kind = |(&label, &is_core): (&i64, &bool)| match (is_core, label >= 0) {
            (true, _) => Kind::Core,
            (false, true) => Kind::Border,
            (false, false) => Kind::Noise,
        };
        let mut clustering = Clustering::default();
        clustering.labels = collected(labels.iter().copied())?;
        clustering.kinds = collected(labels.iter().zip(is_core).map(kind))?;
        clustering.cluster_count = labels.iter().max().map_or(0, |&last| last.saturating_add(1) as usize);
        engine.summaries(points.view(), metric, &clustering)
    })?;
    check_memory(found.len() * 24 * (points.columns() + 1))?;
    let vector = |field: fn(&ClusterSummary) -> usize| {
        PyArray1::from_iter(py, found.iter().map(|cluster| field(cluster) as i64))
    };
    let matrix = |field: fn(&ClusterSummary) -> &[f64]| {
        let value = |(cluster, column): (usize, usize)| field(&found[cluster])[column];
        Array2::from_shape_fn((found.len(), points.columns()), value).into_pyarray(py)
    };
    Ok((
        vector(|cluster| cluster.size),
        vector(|cluster| cluster.core_count),
        matrix(|cluster| &cluster.centre),
        matrix(|cluster| &cluster.min),
        matrix(|cluster| &cluster.max),
        vector(|cluster| cluster.nearest_row),
    ))
}

/// Each cluster's mean, with its rows weighted.
#[pyfunction]
pub fn centroids<'py>(
    py: Python<'py>,
    job: Job,
    labels: PyReadonlyArray1<i64>,
    weights: PyReadonlyArray1<f64>,
) -> Result<Matrix<'py>> {
    let ((floats, metric, execution), labels, weights) =
        (job.into_parts()?, labels.as_slice()?, weights.as_slice()?);
    let points = floats.points();
    let values = points.rows() * points.columns();
    Ok(execution
        .run(py, values, |engine| engine.centroids(points, metric, labels, weights))?
        .into_pyarray(py))
}

/// Each cluster's row with the least weighted sum of distances to its rows.
#[pyfunction]
pub fn medoids<'py>(
    py: Python<'py>,
    job: Job,
    labels: PyReadonlyArray1<i64>,
    weights: PyReadonlyArray1<f64>,
) -> Result<Vector<'py, i64>> {
    let (labels, weights) = (labels.as_slice()?, weights.as_slice()?);
    let rows = job.ask(py, LONG, |dataset| dataset.medoids(labels, weights))?;
    Ok(collected(rows.into_iter().map(|row| row as i64))?.into_pyarray(py))
}

/// Scores a labelling by density-based cluster validity.
#[pyfunction]
pub fn dbcv(py: Python, job: Job, labels: PyReadonlyArray1<i64>) -> Result<f64> {
    let labels = labels.as_slice()?;
    job.ask(py, LONG, |dataset| dataset.dbcv(labels))
}
