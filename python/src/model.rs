//! The core points of a fit, indexed for prediction.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Vector, collected};
use crate::engines::{Execution, run_on_cpu};
use crate::errors::{Failure, Result};
use crate::kept::Searches;

enum Cores {
    Together(corescan::Model<'static>),
    InGroups(corescan::GroupedModel<'static, i64>),
}

/// Labels new points. It keeps a copy of the core points.
#[pyclass(frozen, module = "corescan._native")]
pub struct Model {
    cores: Cores,
    searches: Searches,
}

#[pymethods]
impl Model {
    /// `labels` and `groups` have one entry a core point. `reported` has the final label of each cluster.
    #[new]
    fn new(
        cores: Floats,
        metric: &str,
        labels: PyReadonlyArray1<i64>,
        eps: f64,
        reported: Option<PyReadonlyArray1<i64>>,
        groups: Option<PyReadonlyArray1<i64>>,
        threads: usize,
    ) -> Result<Self> {
        let (py, points, metric) = (labels.py(), cores.points(), metric.parse()?);
        let (labels, rows, columns) = (labels.as_slice()?, points.rows(), points.columns());
        let reported = reported.as_ref().map(|labels| labels.as_slice()).transpose()?;
        let groups = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
        let cores = run_on_cpu(py, threads, rows * columns, |engine| {
            let mut model = engine.model(points.into_owned()?, metric, labels, eps)?;
            if let Some(reported) = reported {
                model = model.reporting(collected(reported.iter().copied())?)?;
            }
            Ok(match groups {
                Some(groups) => Cores::InGroups(model.in_groups(groups.iter().copied())?),
                None => Cores::Together(model),
            })
        })?;
        Ok(Self { cores, searches: Searches::new(rows, columns) })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        points: Floats,
        groups: Option<PyReadonlyArray1<i64>>,
        execution: Execution,
    ) -> Result<Vector<'py, i64>> {
        let (points, groups) =
            (points.points(), groups.as_ref().map(|groups| groups.as_slice()).transpose()?);
        if groups.is_some() != matches!(self.cores, Cores::InGroups(_)) {
            return Err(Failure::value("predict needs groups if the fit had them, and takes none otherwise"));
        }
        let labels = self.searches.run(py, execution, points.rows(), |engine| {
            let found = match &self.cores {
                Cores::Together(model) => model.predict(engine, points),
                Cores::InGroups(model) => model.predict(engine, points, groups.unwrap_or_default()),
            };
            found.map(|found| (found.labels, found.stats))
        })?;
        Ok(labels.into_pyarray(py))
    }
}
