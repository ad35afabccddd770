//! The library's exact distance between sparse rows.

use corescan::{Error, Metric};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Vector, collected};
use crate::errors::Result;

/// A CSR matrix in canonical form: row starts, columns and values.
#[derive(FromPyObject)]
pub struct Csr<'py>(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, f64>);

type Row<'a> = (&'a [i64], &'a [f64]);

impl Csr<'_> {
    pub fn rows<'a>(&'a self) -> Result<impl Fn(i64) -> Row<'a> + Send + Sync> {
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
    let (mut pairs, query, target) = (SparsePairs::new(metric.parse()?), &queries.rows()?, &targets.rows()?);
    let (from, to) = (from.as_slice()?, to.as_slice()?);
    let mut distances = collected(from.iter().map(|_| 0.0))?;
    py.detach(|| {
        let mut rows = from.iter().zip(to).zip(&mut distances);
        rows.try_for_each(|((&a, &b), out)| pairs.distance(query(a), target(b)).map(|found| *out = found))
    })?;
    Ok(distances.into_pyarray(py))
}

/// Measures pairs of sparse rows.
pub struct SparsePairs {
    metric: Metric,
    /// The two rows' values in the columns that either has.
    values: [Vec<f64>; 2],
}

impl SparsePairs {
    pub fn new(metric: Metric) -> Self {
        Self { metric, values: Default::default() }
    }

    /// A column that is zero in both rows adds nothing to any sum, so the other columns, in their order,
    /// give the dense rows' distance to the last bit.
    pub fn distance(&mut self, a: Row, b: Row) -> corescan::Result<f64> {
        for values in &mut self.values {
            values.clear();
            values
                .try_reserve(a.0.len() + b.0.len())
                .map_err(|_| Error::OutOfMemory(8 * (a.0.len() + b.0.len())))?;
        }
        let (mut i, mut j) = (0, 0);
        while let Some(column) = a.0.get(i).into_iter().chain(b.0.get(j)).min() {
            let (in_a, in_b) = (a.0.get(i) == Some(column), b.0.get(j) == Some(column));
            self.values[0].push(if in_a { a.1[i] } else { 0.0 });
            self.values[1].push(if in_b { b.1[j] } else { 0.0 });
            (i, j) = (i + usize::from(in_a), j + usize::from(in_b));
        }
        self.metric.distance(&self.values[0], &self.values[1])
    }
}
