//! The library's exact distance between sparse rows.

use corescan::{Backend, Engine, Metric};
use numpy::ndarray::ArrayView2;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::Vector;
use crate::engines::engine;
use crate::errors::Result;

/// A CSR matrix in canonical form: row starts, columns and values.
#[derive(FromPyObject)]
pub struct Csr<'py>(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, f64>);

type Row<'a> = (&'a [i64], &'a [f64]);

impl Csr<'_> {
    pub fn rows<'a>(&'a self) -> Result<impl Fn(i64) -> Row<'a> + Sync> {
        let (starts, columns, values) = (self.0.as_slice()?, self.1.as_slice()?, self.2.as_slice()?);
        Ok(move |row| {
            let stored = starts[row as usize] as usize..starts[row as usize + 1] as usize;
            (&columns[stored.clone()], &values[stored])
        })
    }
}

/// The distance from row `from[i]` of `queries` to row `to[i]` of `targets`, for every i.
#[pyfunction]
pub fn sparse_distances<'py>(
    py: Python<'py>,
    metric: &str,
    queries: Csr,
    from: PyReadonlyArray1<i64>,
    targets: Csr,
    to: PyReadonlyArray1<i64>,
) -> Result<Vector<'py, f64>> {
    let (metric, engine) = (metric.parse()?, engine(py, Backend::Reference, 1)?);
    let (query, target) = (&queries.rows()?, &targets.rows()?);
    let pairs = from.as_slice()?.iter().zip(to.as_slice()?);
    let distances = py.detach(|| {
        let mut columns = Vec::new();
        let distances = pairs.map(|(&a, &b)| distance(engine, metric, query(a), target(b), &mut columns));
        distances.collect::<corescan::Result<Vec<f64>>>()
    });
    Ok(distances?.into_pyarray(py))
}

/// A column that is zero in both rows adds nothing to any sum, so the other columns, in their order,
/// give the dense rows' distance to the last bit.
pub fn distance(
    engine: &Engine,
    metric: Metric,
    a: Row,
    b: Row,
    columns: &mut Vec<[f64; 2]>,
) -> corescan::Result<f64> {
    columns.clear();
    let (mut i, mut j) = (0, 0);
    while let Some(column) = a.0.get(i).into_iter().chain(b.0.get(j)).min() {
        let (in_a, in_b) = (a.0.get(i) == Some(column), b.0.get(j) == Some(column));
        columns.push([if in_a { a.1[i] } else { 0.0 }, if in_b { b.1[j] } else { 0.0 }]);
        (i, j) = (i + usize::from(in_a), j + usize::from(in_b));
    }
    if columns.is_empty() {
        return Ok(0.0);
    }
    Ok(engine.dataset(ArrayView2::from(columns.as_slice()).reversed_axes(), metric)?.distance(0, 1))
}
