//! Binary values at fixed strides: the common form of .npy arrays and all point clouds.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, Int64Array, PrimitiveArray, UInt64Array};
use arrow_schema::Schema;
use bytes::Bytes;
use corescan::Points;
use ndarray::{Array2, ArrayView2};

use super::{Cells, Column, Shape, Table, Typed, exactly, fill_parts, starts_of};
use crate::words::counted;

/// About this many values make a part.
const PART_VALUES: usize = 1 << 19;

/// A stored number, with its size in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

impl Scalar {
    pub fn size(self) -> usize {
        let (Self::Signed(size) | Self::Unsigned(size) | Self::Float(size)) = self;
        size
    }
}

/// One column: where its values are, and how they are stored.
#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub scalar: Scalar,
    /// The first row's byte, and the bytes from each row to the next.
    pub start: usize,
    pub stride: usize,
    pub is_big_endian: bool,
    /// The bits that belong to this field, where several share a byte.
    pub bits: Option<Range<u32>>,
    /// The value is the stored number × the first + the second.
    pub transform: Option<(f64, f64)>,
}

impl Field {
    pub fn new(name: impl Into<String>, scalar: Scalar, start: usize, stride: usize) -> Self {
        Self { name: name.into(), scalar, start, stride, is_big_endian: false, bits: None, transform: None }
    }

    /// Fields that follow one another without gaps in each row.
    pub fn packed(fields: impl IntoIterator<Item = (String, Scalar)>) -> Vec<Self> {
        let mut end = 0;
        let place = |(name, scalar): (String, Scalar)| {
            end += scalar.size();
            Self::new(name, scalar, end - scalar.size(), 0)
        };
        let fields: Vec<Self> = fields.into_iter().map(place).collect();
        fields.into_iter().map(|field| Self { stride: end, ..field }).collect()
    }

    /// The byte after the last of `rows` values.
    fn end(&self, rows: usize) -> usize {
        let last =
            rows.checked_sub(1).map(|last| last.saturating_mul(self.stride).saturating_add(self.start));
        last.map_or(0, |last| last.saturating_add(self.scalar.size()))
    }

    /// Whether every value is exactly an f32.
    pub fn fits_f32(&self) -> bool {
        self.transform.is_none() && (self.scalar.size() <= 2 || self.scalar == Scalar::Float(4))
    }

    /// The stored bits, with the sign extended.
    #[inline(always)]
    pub fn raw(&self, bytes: &[u8], row: usize) -> u64 {
        let (bytes, size) = (&bytes[self.start + row * self.stride..], self.scalar.size());
        let word = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut last = [0; 8];
            last[..size].copy_from_slice(&bytes[..size]);
            last
        });
        let spare = 64 - 8 * size as u32;
        let high =
            if self.is_big_endian { u64::from_be_bytes(word) } else { u64::from_le_bytes(word) << spare };
        match (&self.bits, self.scalar) {
            (Some(bits), _) => (high >> spare >> bits.start) & ((1 << bits.len()) - 1),
            (None, Scalar::Signed(_)) => (high as i64 >> spare) as u64,
            (None, _) => high >> spare,
        }
    }

    /// The nearest f64 to the value.
    #[inline(always)]
    pub fn value(&self, bytes: &[u8], row: usize) -> f64 {
        let raw = self.raw(bytes, row);
        let stored = match self.scalar {
            Scalar::Signed(_) => raw as i64 as f64,
            Scalar::Unsigned(_) => raw as f64,
            Scalar::Float(2) => half::f16::from_bits(raw as u16).into(),
            Scalar::Float(4) => f32::from_bits(raw as u32).into(),
            Scalar::Float(_) => f64::from_bits(raw),
        };
        self.transform.map_or(stored, |(scale, offset)| stored * scale + offset)
    }

    fn array(&self, bytes: &[u8], rows: Range<usize>) -> ArrayRef {
        let values = rows.clone().map(|row| self.value(bytes, row));
        let raw = rows.map(|row| self.raw(bytes, row));
        match self.scalar {
            Scalar::Float(_) if self.fits_f32() => {
                Arc::new(PrimitiveArray::<Float32Type>::from_iter_values(values.map(|value| value as f32)))
            }
            Scalar::Unsigned(8) if self.transform.is_none() => Arc::new(UInt64Array::from_iter_values(raw)),
            Scalar::Signed(_) | Scalar::Unsigned(_) if self.transform.is_none() => {
                Arc::new(Int64Array::from_iter_values(raw.map(|raw| raw as i64)))
            }
            _ => Arc::new(PrimitiveArray::<Float64Type>::from_iter_values(values)),
        }
    }
}

pub struct Records {
    pub bytes: Bytes,
    pub fields: Vec<Field>,
    shape: Shape,
    columns: Vec<Column>,
    starts: Vec<usize>,
}

impl Records {
    pub fn new(bytes: Bytes, rows: usize, fields: Vec<Field>, shape: Shape) -> Result<Self> {
        ensure!(rows <= corescan::MAX_ROWS, corescan::Error::TooManyRows(rows));
        ensure!(fields.len() <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(fields.len()));
        ensure!(
            fields.iter().all(|field| field.end(rows) <= bytes.len()),
            "the file ends before the last of its {rows} rows"
        );
        let columns =
            fields.iter().map(|field| Column { name: field.name.clone(), is_numeric: true }).collect();
        let part = (PART_VALUES / fields.len().max(1)).max(1 << 12);
        let starts = starts_of((0..rows).step_by(part).map(|start| part.min(rows - start)));
        Ok(Self { bytes, fields, shape, columns, starts })
    }

    /// Says so if there is room for more rows than the header declares. Zeros are only padding.
    pub fn notes(&self) -> Vec<String> {
        let end = self.fields.iter().map(|field| field.end(self.rows())).max().unwrap_or(0);
        let (rest, row) =
            (&self.bytes[end..], self.fields.iter().map(|field| field.stride).max().unwrap_or(1));
        let note = || {
            let (rest, rows) = (counted(rest.len(), "byte"), counted(self.rows(), "row"));
            format!("left out {rest} after the {rows} that the header declares")
        };
        (rest.len() >= row && rest.iter().any(|&byte| byte != 0)).then(note).into_iter().collect()
    }

    fn rows_of(&self, part: usize) -> Range<usize> {
        self.starts[part]..self.starts[part + 1]
    }

    /// The columns where they lie, if they are already a row-major matrix of `T`.
    fn in_place<T: bytemuck::Pod>(&self, columns: &[usize]) -> Option<ArrayView2<'_, T>> {
        let size = size_of::<T>();
        let is_in_place = |(at, &column): (usize, &usize)| {
            let field = &self.fields[column];
            (field.scalar, field.start, field.stride)
                == (Scalar::Float(size), at * size, columns.len() * size)
                && field.is_big_endian == cfg!(target_endian = "big")
                && field.transform.is_none()
        };
        columns.iter().enumerate().all(is_in_place).then_some(())?;
        let values = bytemuck::try_cast_slice(self.bytes.get(..self.rows() * columns.len() * size)?).ok()?;
        ArrayView2::from_shape((self.rows(), columns.len()), values).ok()
    }

    fn gather<T: Copy + Default + Send>(
        &self,
        columns: &[usize],
        narrow: impl Fn(f64) -> T + Sync,
    ) -> Result<Array2<T>> {
        fill_parts(&self.starts, columns.len(), |part, out| {
            for (row, out) in self.rows_of(part).zip(out.chunks_mut(columns.len())) {
                for (&column, out) in columns.iter().zip(out) {
                    let field = &self.fields[column];
                    let value = field.value(&self.bytes, row);
                    if value.abs() >= (1u64 << 53) as f64 {
                        let raw = field.raw(&self.bytes, row);
                        let checked = match field.scalar {
                            Scalar::Signed(_) => exactly((raw as i64).into()),
                            Scalar::Unsigned(_) => exactly(raw.into()),
                            Scalar::Float(_) => Ok(value),
                        };
                        checked.map_err(|cause| anyhow!("{}: {cause}", self.locate_cell(row, column)))?;
                    }
                    *out = narrow(value);
                }
            }
            Ok(())
        })
    }
}

impl Table for Records {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn starts(&self) -> &[usize] {
        &self.starts
    }

    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>> {
        Ok(if let Some(view) = self.in_place::<f32>(columns) {
            view.into()
        } else if let Some(view) = self.in_place::<f64>(columns) {
            view.into()
        } else if columns.iter().all(|&column| self.fields[column].fits_f32()) {
            self.gather(columns, |value| value as f32)?.into()
        } else {
            self.gather(columns, |value| value)?.into()
        })
    }

    fn texts(&self, part: usize, column: usize, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        Cells::visit(&self.fields[column].array(&self.bytes, self.rows_of(part)), visit)
    }

    fn typed(&self, _: &[usize]) -> Result<Typed<'_>> {
        let describe = |field: &Field| {
            arrow_schema::Field::new(&field.name, field.array(&[], 0..0).data_type().clone(), false)
        };
        let read =
            |part| Ok(self.fields.iter().map(|field| field.array(&self.bytes, self.rows_of(part))).collect());
        let schema = Schema::new(self.fields.iter().map(describe).collect::<Vec<_>>());
        Ok(Typed { schema: schema.into(), read: Box::new(read) })
    }
}

/// A KITTI scan has no header: it is rows of four little-endian f32.
pub fn read_kitti(bytes: Bytes, path: &Path) -> Result<Records> {
    ensure!(
        !path.to_string_lossy().ends_with(".pcd.bin"),
        "a .pcd.bin file is a nuScenes scan with 5 values a point, and KITTI has 4; convert it to .npy"
    );
    let rows = bytes.len() / 16;
    ensure!(
        rows * 16 == bytes.len(),
        "a KITTI scan has 16 bytes a point, but the file has {} bytes",
        bytes.len()
    );
    let fields = Field::packed(["x", "y", "z", "intensity"].map(|name| (name.to_owned(), Scalar::Float(4))));
    Records::new(bytes, rows, fields, Shape::Cloud)
}
