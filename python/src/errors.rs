//! The library's errors as Python exceptions.

use std::any::Any;

use corescan::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyValueError};

/// The error of every exported function, so that `?` takes the library's errors and Python's alike.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn value(message: impl ToString) -> Self {
        Self(PyValueError::new_err(message.to_string()))
    }

    /// PyO3's own exception for a panic would pass through `except Exception`.
    pub fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::value(format!("corescan failed ({text}); unless X changed during the call, this is a bug"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory(_) | Error::Threads(_) => Self(PyMemoryError::new_err(error.to_string())),
            Error::LatitudeOutOfRange { limit, .. } | Error::LongitudeOutOfRange { limit, .. }
                if limit <= std::f64::consts::TAU =>
            {
                Self::value(format!(
                    "{error}. metric='haversine' takes radians, and these look like degrees; \
                     metric='great_circle' takes degrees, with eps in metres"
                ))
            }
            _ => Self::value(error),
        }
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<numpy::AsSliceError> for Failure {
    fn from(error: numpy::AsSliceError) -> Self {
        Self(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}
