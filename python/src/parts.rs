//! The steps of a run on Dask that are not those of a run on one machine.

use corescan::parts::{self, Branch, NeighborSums};
use corescan::{Backend, Params};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Floats, Vector};
use crate::engines::engine;
use crate::errors::Result;
use crate::points::Job;
use crate::watch::Watch;

/// A plan as values that pickle: the metric, the reach, the tree, and each part's first row. A cut is
/// `(axis, above, at)`, and a region `(first, end, None)`.
type Plan = (String, f64, Vec<(usize, usize, Option<f64>)>, Vec<u64>);

/// Refuses the points and weights that a fit would.
#[pyfunction]
pub fn check(py: Python, floats: Floats, metric: &str, weights: Option<PyReadonlyArray1<f64>>) -> Result<()> {
    let (points, metric, engine) = (floats.points(), metric.parse()?, engine(py, Backend::Cpu, 1)?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    Watch::new(None).run_here(py, || {
        let dataset = engine.dataset(points, metric)?;
        weights.map(|weights| dataset.with_weights(weights)).transpose()?;
        Ok(())
    })
}

/// Divides all rows into parts that hold at most `capacity` of the sample's.
#[pyfunction]
pub fn plan(
    py: Python,
    sample: Floats,
    rows: PyReadonlyArray1<u64>,
    metric: String,
    eps: f64,
    capacity: usize,
) -> Result<Plan> {
    let (sample, rows) = (sample.points(), rows.as_slice()?);
    let plan = Watch::new(None)
        .run_here(py, || Ok(parts::Plan::new(sample, rows, metric.parse()?, eps, capacity)?))?;
    let tree = plan.tree.into_iter().map(|branch| match branch {
        Branch::Cut { axis, at, above } => (axis, above, Some(at)),
        Branch::Region { first, end } => (first, end, None),
    });
    Ok((metric, plan.reach, tree.collect(), plan.starts))
}

/// A part's number, with the indices and zones of the rows that it gets.
type Delivery<'py> = (usize, Vector<'py, u32>, Vector<'py, u8>);

/// Shares a batch of points out among the parts that need any.
#[pyfunction]
pub fn route<'py>(py: Python<'py>, plan: Plan, floats: Floats, first_row: u64) -> Result<Vec<Delivery<'py>>> {
    let ((metric, reach, tree, starts), points) = (plan, floats.points());
    let tree = tree.into_iter().map(|branch| match branch {
        (axis, above, Some(at)) => Branch::Cut { axis, at, above },
        (first, end, None) => Branch::Region { first, end },
    });
    let plan = parts::Plan { metric: metric.parse()?, reach, tree: tree.collect(), starts };
    let deliveries = Watch::new(None).run_here(py, || Ok(plan.route(points, first_row)?))?;
    let filled = deliveries.into_iter().enumerate().filter(|(_, delivery)| !delivery.rows.is_empty());
    let arrays = filled.map(|(part, delivery)| {
        let zones = PyArray1::from_iter(py, delivery.zones.into_iter().map(|zone| zone as u8));
        (part, delivery.rows.into_pyarray(py), zones)
    });
    Ok(arrays.collect())
}

/// The job's points' `sums`, plus the weights of their neighbours in a batch. `density` is eps,
/// min_samples, and whether no weight anywhere is negative.
#[pyfunction]
pub fn add_neighbors<'py>(
    py: Python<'py>,
    job: Job,
    sums: PyReadonlyArray1<f64>,
    batch: Floats,
    weights: PyReadonlyArray1<f64>,
    density: (f64, usize, bool),
) -> Result<Vector<'py, f64>> {
    let (Job(queries, metric, backend, threads, _), (eps, min_samples, may_stop_early)) = (job, density);
    let (engine, params) = (engine(py, backend.parse()?, threads)?, Params::new(eps, min_samples)?);
    let adder = NeighborSums { engine, metric: metric.parse()?, params, may_stop_early };
    let (queries, batch, weights, mut sums) =
        (queries.points(), batch.points(), weights.as_slice()?, sums.as_slice()?.to_vec());
    Watch::new(None).run_beside(py, || Ok(adder.add(queries, batch, weights, &mut sums)?))?;
    Ok(sums.into_pyarray(py))
}

/// Each linked row with the first row that its links lead to, unless that is itself; sorted.
#[pyfunction]
pub fn first_rows<'py>(py: Python<'py>, links: PyReadonlyArray2<u64>) -> Result<Bound<'py, PyArray2<u64>>> {
    let links = links.as_slice()?.as_chunks().0;
    let pairs = Watch::new(None).run_here(py, || Ok(parts::first_rows(links)?))?;
    Ok(Array2::from(pairs).into_pyarray(py))
}
