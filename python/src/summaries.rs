//! Cluster summaries as columns.

use corescan::{Backend, ClusterSummary, Clustering, Kind};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Vector};
use crate::engines::engine;
use crate::errors::Result;
use crate::watch::Watch;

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
    let (points, metric, engine) = (floats.points(), metric.parse()?, engine(py, Backend::Cpu, threads)?);
    let (labels, is_core) = (labels.as_slice()?, is_core.as_slice()?);
    let found = Watch::new(None).run_here(py, || {
        let kind = |(&label, &is_core): (&i64, &bool)| match (is_core, label >= 0) {
            (true, _) => Kind::Core,
            (false, true) => Kind::Border,
            (false, false) => Kind::Noise,
        };
        let mut clustering = Clustering::default();
        clustering.labels = labels.to_vec();
        clustering.kinds = labels.iter().zip(is_core).map(kind).collect();
        clustering.cluster_count = labels.iter().max().map_or(0, |&last| last.saturating_add(1) as usize);
        Ok(engine.summaries(points.view(), metric, &clustering)?)
    })?;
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
