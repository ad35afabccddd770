//! The steps of a run on Dask that are not those of a run on one machine.

use corescan::parts::{self, Branch, NeighborSums};
use corescan::{Params, check_memory};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Floats, Vector, collected};
use crate::engines::run_on_cpu;
use crate::errors::Result;
use crate::points::{Job, LONG};
use crate::watch::Watch;

/// A plan as values that pickle: the metric, the reach, the tree, and each part's first row. A cut is
/// `(axis, above, at)`, and a region `(first, end, None)`.
type Plan = (String, f64, Vec<(usize, usize, Option<f64>)>, Vec<u64>);

/// Refuses the points and weights that a fit would.
#[pyfunction]
pub fn check(py: Python, floats: Floats, metric: &str, weights: Option<PyReadonlyArray1<f64>>) -> Result<()> {
    let (points, metric) = (floats.points(), metric.parse()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    run_on_cpu(py, 1, 0, |engine| {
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
    // Planning keeps a few lists of the sample's rows at each level of its tree.
    check_memory(128 * rows.len())?;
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
    // A row goes to a few parts at most, unless the plan has given up cutting.
    check_memory(32 * points.rows())?;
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
    let ((queries, metric, execution), (eps, min_samples, may_stop_early)) = (job.into_parts()?, density);
    let (queries, batch, weights) = (queries.points(), batch.points(), weights.as_slice()?);
    let (params, mut sums) = (Params::new(eps, min_samples)?, collected(sums.as_slice()?.iter().copied())?);
    execution.run(py, LONG, |engine| {
        NeighborSums { engine, metric, params, may_stop_early }.add(queries, batch, weights, &mut sums)
    })?;
    Ok(sums.into_pyarray(py))
}

/// Each linked row with the first row that its links lead to, unless that is itself; sorted.
#[pyfunction]
pub fn first_rows<'py>(py: Python<'py>, links: PyReadonlyArray2<u64>) -> Result<Bound<'py, PyArray2<u64>>> {
    let links = links.as_slice()?.as_chunks().0;
    let pairs = Watch::new(None).run_here(py, || Ok(parts::first_rows(links)?))?;
    Ok(Array2::from(pairs).into_pyarray(py))
}
