//! Choosing eps and min_samples from known labels.

use corescan::{Error, Groups, Tuned, Tuner};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::engines::tell_gpu_failure;
use crate::errors::Result;
use crate::points::{Job, LONG};
use crate::trees::DbscanTree;

/// Each row's class, which is negative if it is not known, and the values of min_samples to try.
#[derive(FromPyObject)]
pub struct Known<'py>(PyReadonlyArray1<'py, i64>, Option<Vec<usize>>);

impl Known<'_> {
    fn tuner(self) -> Result<Tuner> {
        let tuner = Tuner::new(self.0.as_slice()?.iter().map(|&class| (class >= 0).then_some(class)))?;
        Ok(match self.1 {
            Some(values) => tuner.with_min_samples(values)?,
            None => tuner,
        })
    }
}

/// eps, min_samples and their score.
type Best = (f64, usize, f64);

fn best(Tuned { best, .. }: Tuned) -> Best {
    (best.eps, best.min_samples, best.score)
}

/// Tunes on points.
#[pyfunction]
pub fn tune(py: Python, job: Job, known: Known, groups: Option<PyReadonlyArray1<i64>>) -> Result<Best> {
    let (tuner, groups) = (known.tuner()?, groups.as_ref().map(|groups| groups.as_slice()).transpose()?);
    let tuned =
        job.ask(py, LONG, |dataset| dataset.tune(groups.map(Groups::try_new).transpose()?.as_ref(), &tuner))?;
    tell_gpu_failure(py, &tuned.stats)?;
    Ok(best(tuned))
}

/// Tunes on the trees that a function builds from a min_samples.
#[pyfunction]
pub fn tune_lists(known: Known, hierarchy: &Bound<PyAny>) -> Result<Best> {
    // An exception crosses the library as a plain error, and is raised as it was.
    let mut failure = None;
    let build = |min_samples| Ok(hierarchy.call1((min_samples,))?.cast::<DbscanTree>()?.get().copy()?);
    let tuned = known.tuner()?.tune_hierarchies(|min_samples| {
        build(min_samples).map_err(|error: PyErr| {
            failure = Some(error);
            Error::Source(String::new())
        })
    });
    failure.map_or(Ok(()), Err)?;
    Ok(best(tuned?))
}
