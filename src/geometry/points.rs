//! The input: a matrix of f32 or f64, one row a point.

use ndarray::{Array2, ArrayBase, ArrayView2, CowRepr, Ix2};

use crate::runtime::budget::afford;
use crate::runtime::memory::{collected, copied};
use crate::runtime::{Error, Result};

/// `CowArray` with its element type spelt out, which keeps it covariant in `'a`.
type Matrix<'a, T> = ArrayBase<CowRepr<'a, T>, Ix2, T>;

/// A matrix with one row a point, made by `.into()` from an ndarray array or view of f32 or f64.
///
/// f32 is widened exactly when distances are taken. Row-major contiguous input is read in place. Any other is
/// copied once.
#[derive(Debug, Clone)]
pub struct Points<'a>(pub(crate) Storage<'a>);

#[derive(Debug, Clone)]
pub(crate) enum Storage<'a> {
    F32(Matrix<'a, f32>),
    F64(Matrix<'a, f64>),
}

/// Evaluates an expression for whichever matrix a `&Points` holds.
macro_rules! with_matrix {
    ($points:expr, $matrix:ident => $body:expr) => {
        match &$points.0 {
            $crate::geometry::points::Storage::F32($matrix) => $body,
            $crate::geometry::points::Storage::F64($matrix) => $body,
        }
    };
}

pub(crate) use with_matrix;

macro_rules! conversions {
    ($float:ty, $variant:ident) => {
        impl<'a> From<ArrayView2<'a, $float>> for Points<'a> {
            fn from(view: ArrayView2<'a, $float>) -> Self {
                Self(Storage::$variant(view.into()))
            }
        }

        impl<'a> From<&'a Array2<$float>> for Points<'a> {
            fn from(array: &'a Array2<$float>) -> Self {
                array.view().into()
            }
        }

        impl From<Array2<$float>> for Points<'_> {
            fn from(array: Array2<$float>) -> Self {
                Self(Storage::$variant(array.into()))
            }
        }
    };
}

conversions!(f32, F32);
conversions!(f64, F64);

impl Points<'_> {
    /// Widens integers to f64, refusing any that f64 cannot hold exactly.
    pub fn from_integers<T: Copy + Into<i128>>(integers: ArrayView2<T>) -> Result<Points<'static>> {
        afford(integers.len(), size_of::<f64>())?;
        let mut widened = Array2::zeros(integers.dim());
        for (((row, column), &value), out) in integers.indexed_iter().zip(&mut widened) {
            let value: i128 = value.into();
            *out = match i32::try_from(value) {
                Ok(small) => f64::from(small),
                Err(_) if value != i128::MAX && value as f64 as i128 == value => value as f64,
                Err(_) => return Err(Error::InexactInteger { row, column, value }),
            };
        }
        Ok(widened.into())
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        with_matrix!(self, matrix => matrix.nrows())
    }

    /// The number of values in a point.
    pub fn columns(&self) -> usize {
        with_matrix!(self, matrix => matrix.ncols())
    }

    /// One value, widened to f64.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        with_matrix!(self, matrix => matrix[(row, column)].widen())
    }

    /// The same points, borrowed.
    pub fn view(&self) -> Points<'_> {
        with_matrix!(self, matrix => matrix.view().into())
    }

    /// The matrix, if it holds f32.
    pub fn as_f32(&self) -> Option<ArrayView2<'_, f32>> {
        if let Storage::F32(matrix) = &self.0 { Some(matrix.view()) } else { None }
    }

    /// The matrix, if it holds f64.
    pub fn as_f64(&self) -> Option<ArrayView2<'_, f64>> {
        if let Storage::F64(matrix) = &self.0 { Some(matrix.view()) } else { None }
    }

    /// The values as f64, copied unless they are owned f64 already.
    pub fn into_f64(self) -> Result<Array2<f64>> {
        match self.0 {
            Storage::F64(matrix) if !matrix.is_view() => Ok(matrix.into_owned()),
            _ => with_matrix!(self, matrix => shaped(matrix.dim(), matrix.iter().map(|value| value.widen()))),
        }
    }

    /// The same points, copied if they were borrowed.
    pub fn into_owned(self) -> Result<Points<'static>> {
        fn owned<T: Clone>(matrix: Matrix<T>) -> Result<Array2<T>> {
            match matrix.as_slice() {
                _ if !matrix.is_view() => Ok(matrix.into_owned()),
                Some(values) => {
                    Ok(Array2::from_shape_vec(matrix.dim(), copied(values)?).expect("a whole copy"))
                }
                None => shaped(matrix.dim(), matrix.iter().cloned()),
            }
        }
        Ok(match self.0 {
            Storage::F32(matrix) => owned(matrix)?.into(),
            Storage::F64(matrix) => owned(matrix)?.into(),
        })
    }

    /// A copy of the given rows.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn select(&self, rows: &[usize]) -> Points<'static> {
        // ndarray's own `select` appends one array a row, which takes as long as clustering a small group.
        let shape = (rows.len(), self.columns());
        with_matrix!(self, matrix => Array2::from_shape_fn(shape, |(at, column)| matrix[[rows[at], column]]).into())
    }

    pub(crate) fn into_row_major(self) -> Result<Self> {
        if with_matrix!(self, matrix => matrix.is_standard_layout()) {
            return Ok(self);
        }
        afford(self.rows(), self.row_bytes())?;
        Ok(with_matrix!(self, matrix => matrix.as_standard_layout().into_owned().into()))
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.columns() * if self.as_f32().is_some() { size_of::<f32>() } else { size_of::<f64>() }
    }
}

fn shaped<T>(shape: (usize, usize), values: impl Iterator<Item = T>) -> Result<Array2<T>> {
    Ok(Array2::from_shape_vec(shape, collected(values)?).expect("one value a cell"))
}

/// A stored value.
pub(crate) trait Value: Copy + PartialOrd + Send + Sync {
    fn widen(self) -> f64;
    fn finite(self) -> bool;
}

impl Value for f32 {
    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn finite(self) -> bool {
        self.is_finite()
    }
}

impl Value for f64 {
    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }

    #[inline(always)]
    fn finite(self) -> bool {
        self.is_finite()
    }
}

/// The values of a row-major matrix.
#[inline(always)]
pub(crate) fn flat<'m, T>(matrix: &'m Matrix<T>) -> &'m [T] {
    matrix.as_slice().expect("points are made row-major when they are checked")
}
