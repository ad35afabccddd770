//! Exact neighbour search.

use corescan::{Queries, Radius, check_memory};
use numpy::ndarray::{Array2, ArrayView1};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Vector, collected};
use crate::engines::Execution;
use crate::errors::{Failure, Result};
use crate::kept::Searches;
use crate::points::Job;

/// Points to search in, of which it keeps a copy. In its methods, no queries means the indexed rows, each
/// without itself.
#[pyclass(frozen, module = "corescan._native")]
pub struct Index {
    index: corescan::Index<'static>,
    searches: Searches,
}

type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

/// Where each query's entries start, the neighbours' rows, and their distances.
type Csr<'py> = (Vector<'py, isize>, Vector<'py, isize>, Vector<'py, f64>);

impl Index {
    fn queries<'a>(&self, floats: &'a Option<Floats>) -> (usize, Queries<'a>) {
        match floats.as_ref().map(Floats::points) {
            Some(points) => (points.rows(), points.into()),
            None => (self.index.rows(), Queries::OwnRows),
        }
    }
}

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python, job: Job) -> Result<Self> {
        let (floats, metric, execution) = job.into_parts()?;
        let points = floats.points();
        let (rows, columns) = (points.rows(), points.columns());
        let index = execution.run(py, rows * columns, |engine| engine.index(points.into_owned()?, metric))?;
        Ok(Self { index, searches: Searches::new(rows, columns) })
    }

    /// The distances to each query's k nearest rows, and those rows.
    fn nearest<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Floats>,
        k: usize,
        execution: Execution,
    ) -> Result<(Matrix<'py, f64>, Matrix<'py, isize>)> {
        let (count, queries) = self.queries(&queries);
        // The rows are widened afterwards, and a lack of memory for that should come before the work.
        check_memory(count.saturating_mul(k.min(self.index.rows())).saturating_mul(20))?;
        let (distances, rows) =
            self.searches.run(py, execution, count.saturating_mul(k.div_ceil(8)), |engine| {
                let found = self.index.nearest(engine, queries, k)?;
                let rows = collected(found.rows.iter().map(|&row| row as isize))?;
                let rows = Array2::from_shape_vec((count, k), rows).expect("k a query");
                Ok(((found.distances, rows), found.stats))
            })?;
        Ok((distances.into_pyarray(py), rows.into_pyarray(py)))
    }

    /// The rows within a radius of each query, in row order unless `is_nearest_first`.
    fn within<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Floats>,
        radius: f64,
        has_distances: bool,
        is_nearest_first: bool,
        execution: Execution,
    ) -> Result<Csr<'py>> {
        let (count, queries) = self.queries(&queries);
        let radius = Radius::new(radius).with_distances(has_distances).with_nearest_first(is_nearest_first);
        // One query can have every row within its radius.
        let effort = count.saturating_mul(1 + self.index.rows() / (1 << 14));
        let found =
            self.searches.run(py, execution, effort, |engine| self.index.within(engine, queries, radius))?;
        let signed =
            |values: Vec<usize>| Vec::from_iter(values.into_iter().map(usize::cast_signed)).into_pyarray(py);
        Ok((signed(found.starts), signed(found.rows), found.distances.into_pyarray(py)))
    }
}

#[derive(FromPyObject)]
pub enum Entries<'py> {
    Rows(Vector<'py, isize>),
    Distances(Vector<'py, f64>),
}

/// An array of objects that holds a view of `entries` from each start to the next. NumPy's own `split`
/// takes longer than the search.
#[pyfunction]
pub fn split<'py>(entries: Entries<'py>, starts: PyReadonlyArray1<isize>) -> Result<Vector<'py, Py<PyAny>>> {
    match entries {
        Entries::Rows(rows) => views(&rows, starts.as_slice()?),
        Entries::Distances(distances) => views(&distances, starts.as_slice()?),
    }
}

fn views<'py, T: Element>(entries: &Vector<'py, T>, starts: &[isize]) -> Result<Vector<'py, Py<PyAny>>> {
    /// A NumPy array's header, its shape and a pointer to it.
    const BYTES_A_VIEW: usize = 144;
    check_memory(starts.len() * BYTES_A_VIEW)?;
    let readonly = entries.readonly();
    let (all, mut views) = (readonly.as_slice()?, Vec::with_capacity(starts.len()));
    for ends in starts.windows(2) {
        let part =
            all.get(ends[0] as usize..ends[1] as usize).ok_or_else(|| Failure::value("starts must rise"))?;
        // SAFETY: `part` lies in the memory of `entries`, which the view keeps alive as its base. NumPy
        // refuses to resize an array that another refers to.
        let view =
            unsafe { PyArray1::borrow_from_array(&ArrayView1::from(part), entries.clone().into_any()) };
        views.push(view.into_any().unbind());
    }
    Ok(views.into_pyarray(entries.py()))
}
