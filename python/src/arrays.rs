//! NumPy arrays as the library's types, and back.

use corescan::{Clustering, Error, Kind, Points, check_memory};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::errors::Result;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// An aligned matrix of floats, read in place.
#[derive(FromPyObject)]
pub enum Floats<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

impl Floats<'_> {
    pub fn points(&self) -> Points<'_> {
        let points: Points = match self {
            Self::F64(array) => array.as_array().into(),
            Self::F32(array) => array.as_array().into(),
        };
        // NumPy's empty arrays can have strides that ndarray rejects.
        if points.rows() == 0 { Array2::<f32>::zeros((0, points.columns())).into() } else { points }
    }
}

/// Like `collect`, but a lack of memory is a `MemoryError`.
pub fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> corescan::Result<Vec<T>> {
    check_memory(items.len().saturating_mul(size_of::<T>())).map(|()| items.collect())
}

/// The labels, and which rows are core.
pub type Labelled<'py> = (Vector<'py, i64>, Vector<'py, bool>);

/// Both arrays keep their allocations.
pub fn labelled(py: Python, found: Clustering) -> Labelled {
    let is_core: Vec<bool> = found.kinds.into_iter().map(|kind| kind == Kind::Core).collect();
    (found.labels.into_pyarray(py), is_core.into_pyarray(py))
}

/// A clustering, and what it was before small clusters were dropped, if there were any.
pub type Outcome<'py> = (Labelled<'py>, Option<Labelled<'py>>);

pub fn outcome(py: Python, found: Clustering, min_cluster_size: usize) -> Result<Outcome> {
    if min_cluster_size > 1 {
        check_memory(9 * found.labels.len() + 16 * found.cluster_count)?;
        let mut kept = found.clone();
        py.detach(|| kept.drop_small_clusters(min_cluster_size));
        if kept.cluster_count < found.cluster_count {
            return Ok((labelled(py, kept), Some(labelled(py, found))));
        }
    }
    Ok((labelled(py, found), None))
}

#[derive(FromPyObject)]
pub enum Integers<'py> {
    Signed(PyReadonlyArray2<'py, i64>),
    Unsigned(PyReadonlyArray2<'py, u64>),
}

/// 64-bit integers as f64, refusing any that it cannot hold.
#[pyfunction]
pub fn widen_integers<'py>(py: Python<'py>, integers: Integers) -> Result<Bound<'py, PyArray2<f64>>> {
    let widened = match integers {
        Integers::Signed(array) => Points::from_integers(array.as_array())?,
        Integers::Unsigned(array) => Points::from_integers(array.as_array())?,
    };
    Ok(widened.into_f64()?.into_pyarray(py))
}

/// Below this many bytes, a thread takes longer to start than to copy.
const BYTES_A_THREAD: usize = 1 << 20;

/// Copies the rows that `keep` marks to `out`, which has room for just those. NumPy's boolean
/// indexing takes up to half as long as the clustering.
#[pyfunction]
pub fn take_rows(
    py: Python,
    rows: PyReadonlyArray2<u8>,
    keep: PyReadonlyArray1<bool>,
    mut out: PyReadwriteArray2<u8>,
    threads: usize,
) -> Result<()> {
    let width = rows.as_array().ncols();
    let (rows, keep, mut out) = (rows.as_slice()?, keep.as_slice()?, out.as_slice_mut()?);
    let part = keep.len().div_ceil((out.len() / BYTES_A_THREAD).clamp(1, threads));
    py.detach(|| {
        std::thread::scope(|scope| {
            let mut parts = keep.chunks(part).zip(rows.chunks(part * width)).peekable();
            while let Some((keep, rows)) = parts.next() {
                if parts.peek().is_none() {
                    copy_kept(rows, keep, out);
                    break;
                }
                let kept = keep.iter().filter(|&&kept| kept).count();
                let (first, rest) = out.split_at_mut(kept * width);
                check_memory(4 << 20)?;
                let started =
                    std::thread::Builder::new().spawn_scoped(scope, || copy_kept(rows, keep, first));
                started.map_err(|error| Error::Threads(error.to_string()))?;
                out = rest;
            }
            Ok(())
        })
    })
}

fn copy_kept(rows: &[u8], keep: &[bool], out: &mut [u8]) {
    // Short rows are always written, and overwritten if not kept, because a branch would mispredict.
    fn short<const WIDTH: usize>(rows: &[u8], keep: &[bool], out: &mut [u8]) {
        let (out, mut next) = (out.as_chunks_mut::<WIDTH>().0, 0);
        for (row, &kept) in rows.as_chunks().0.iter().zip(keep) {
            let Some(slot) = out.get_mut(next) else { return };
            *slot = *row;
            next += usize::from(kept);
        }
    }
    match rows.len() / keep.len() {
        4 => short::<4>(rows, keep, out),
        8 => short::<8>(rows, keep, out),
        12 => short::<12>(rows, keep, out),
        16 => short::<16>(rows, keep, out),
        24 => short::<24>(rows, keep, out),
        width => {
            let kept = rows.chunks_exact(width).zip(keep).filter(|(_, kept)| **kept);
            out.chunks_exact_mut(width).zip(kept).for_each(|(slot, (row, _))| slot.copy_from_slice(row));
        }
    }
}
