//! Questions about neighbour lists that Python computes in chunks.

use std::cell::Cell;

use corescan::{EpsFinder, EpsRule, Error, Graph, NearestLists, VisitNeighbors};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Outcome, Vector, outcome};
use crate::errors::Result;
use crate::points::{NotedEps, Rule, both_distances, noted};
use crate::trees::DbscanTree;
use crate::watch::Watch;

/// Consecutive rows' lists: their lengths, their neighbours end to end, and any distances to those.
#[derive(FromPyObject)]
struct Chunk<'py>(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>);

/// Visits each list of an iterable of chunks, without the GIL, and calls `between` after each chunk.
pub fn read(
    chunks: &Bound<PyAny>,
    mut visit: impl FnMut(&[u32], &[f64]) -> corescan::Result<()> + Send,
    between: impl Fn() -> PyResult<()>,
) -> Result<()> {
    for chunk in chunks.try_iter()? {
        let Chunk(lengths, neighbours, distances) = chunk?.extract()?;
        let (lengths, neighbours, distances) =
            (lengths.as_slice()?, neighbours.as_slice()?, distances.as_slice()?);
        chunks.py().detach(|| {
            let mut start = 0;
            lengths.iter().try_for_each(|&length| {
                let list = start..start + length as usize;
                start = list.end;
                visit(&neighbours[list.clone()], distances.get(list).unwrap_or_default())
            })
        })?;
        between()?;
    }
    Ok(())
}

/// The row count, a function from an array of rows to their chunks, and the progress callback.
#[derive(FromPyObject)]
pub struct ListJob(usize, Py<PyAny>, Option<Py<PyAny>>);

impl ListJob {
    fn ask<R: Send>(
        self,
        py: Python,
        question: impl FnOnce(Graph) -> corescan::Result<R> + Send,
    ) -> Result<R> {
        let Self(rows, chunks_of, callback) = self;
        let watch = Watch::new(callback);
        watch.run_here(py, || {
            // The exception crosses the library as a plain error, and is raised as it was.
            let mut failure = None;
            let source = |rows: &[u32], visit: VisitNeighbors| {
                let outcome = Python::attach(|py| {
                    let chunks = chunks_of.bind(py).call1((PyArray1::from_slice(py, rows),))?;
                    read(&chunks, |list, _| visit(list), || watch.poll(py))
                });
                outcome.map_err(|error| {
                    failure = Some(error);
                    Error::Source(String::new())
                })
            };
            let graph = Graph::new(rows, source)?;
            let answer = question(match watch.listener() {
                Some(listener) => graph.with_progress(listener),
                None => graph,
            });
            failure.map_or(Ok(()), Err)?;
            Ok(answer?)
        })
    }
}

/// Runs DBSCAN. Also returns whether the lists were symmetric.
#[pyfunction]
pub fn cluster_lists<'py>(
    py: Python<'py>,
    job: ListJob,
    min_samples: usize,
    min_cluster_size: usize,
    weights: Option<PyReadonlyArray1<f64>>,
) -> Result<(Outcome<'py>, bool)> {
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let found = job.ask(py, |mut graph| match weights {
        Some(weights) => graph.with_weights(weights)?.cluster(min_samples),
        None => graph.cluster(min_samples),
    })?;
    Ok((outcome(py, found.clustering, min_cluster_size)?, found.is_symmetric))
}

/// Labels rows whose lists hold indices into `labels`.
#[pyfunction]
pub fn predict_lists<'py>(
    py: Python<'py>,
    job: ListJob,
    labels: PyReadonlyArray1<i64>,
) -> Result<Vector<'py, i64>> {
    let labels = labels.as_slice()?;
    Ok(PyArray1::from_vec(py, job.ask(py, |mut graph| graph.predict(labels))?))
}

fn nearest_lists(rows: usize, chunks: &Bound<PyAny>, finder: EpsFinder) -> Result<NearestLists> {
    let mut lists = NearestLists::new(rows, finder)?;
    let push =
        |list: &[u32], distances: &[f64]| lists.push(list.iter().copied().zip(distances.iter().copied()));
    read(chunks, push, || Ok(()))?;
    Ok(lists)
}

/// Every row's k-dist and k-dist′, from chunks of each row's nearest.
#[pyfunction]
pub fn k_distances_in_lists<'py>(
    rows: usize,
    chunks: &Bound<'py, PyAny>,
    k: usize,
) -> Result<(Vector<'py, f64>, Vector<'py, f64>)> {
    let lists = nearest_lists(rows, chunks, EpsFinder::new(EpsRule::default(), k)?)?;
    Ok(both_distances(chunks.py(), lists.k_distances()?))
}

/// Chooses eps. `nearest` gives chunks of each row's k nearest.
#[pyfunction]
pub fn find_eps_in_lists(
    rows: usize,
    nearest: &Bound<PyAny>,
    rule: Rule,
    hierarchy: &Bound<PyAny>,
    smallest_gap: &Bound<PyAny>,
) -> Result<NotedEps> {
    // An exception crosses the library as a plain error, and is raised as it was.
    let failure = Cell::new(None);
    let keep = |error: PyErr| {
        failure.set(Some(error));
        Error::Source(String::new())
    };
    let build = |rows: Option<&[u32]>, min_samples| {
        let rows = rows.map(|rows| PyArray1::from_slice(hierarchy.py(), rows));
        Ok(hierarchy.call1((rows, min_samples))?.cast::<DbscanTree>()?.get().copy()?)
    };
    let finder = rule.finder()?;
    let found = nearest_lists(rows, &nearest.call1((finder.k(),))?, finder)?.find_eps(
        |rows, min_samples| build(rows, min_samples).map_err(keep),
        || smallest_gap.call0().and_then(|gap| gap.extract()).map_err(keep),
    );
    failure.take().map_or(Ok(()), Err)?;
    Ok(noted(&found?))
}
