//! Binary values at fixed strides: the common form of .npy arrays and all point clouds.

mod content;
mod field;

use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};
use arrow_schema::Schema;
use bytes::Bytes;
use corescan::Points;
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

pub use self::content::Content;
pub use self::field::{Field, Scalar};
use super::arrays::Cells;
use super::table::{
    Column, KeyVisitor, Role, Shape, TIMES_HAVE_NO_UNIT, Table, Typed, exactly, fill_parts, starts_of,
};
use crate::words::counted;

/// About this many values make a part.
const PART_VALUES: usize = 1 << 19;

/// Rows of fields in a run of bytes.
pub struct Records {
    pub bytes: Bytes,
    pub fields: Vec<Field>,
    /// The field that flags the rows to leave out.
    pub withheld_flag: Option<usize>,
    pub notes: Vec<String>,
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
        let column = |field: &Field| Column {
            unit: field.unit,
            ..Column::new(
                &field.name,
                if field.content == Content::Number { Role::Number } else { Role::Other },
            )
        };
        let columns = fields.iter().map(column).collect();
        let part = (PART_VALUES / fields.len().max(1)).max(1 << 12);
        let starts = starts_of((0..rows).step_by(part).map(|start| part.min(rows - start)));
        let mut records =
            Self { bytes, fields, withheld_flag: None, notes: Vec::new(), shape, columns, starts };
        if let Some(surplus) = records.surplus_bytes() {
            let surplus = counted(surplus, "byte");
            // A writer that is stopped early leaves the count at 0.
            ensure!(rows > 0, "its header declares no points, but {surplus} of data follow it");
            let rows = counted(rows, "row");
            records.notes.push(format!("left out {surplus} after the {rows} that the header declares"));
        }
        Ok(records)
    }

    /// The bytes after the last row, if they have room for another. Zeros are only padding.
    fn surplus_bytes(&self) -> Option<usize> {
        let end = self.fields.iter().map(|field| field.end(self.rows())).max().unwrap_or(0);
        let (rest, row) =
            (&self.bytes[end..], self.fields.iter().map(|field| field.stride).max().unwrap_or(1));
        (rest.len() >= row && rest.iter().any(|&byte| byte != 0)).then_some(rest.len())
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
                && field.no_data.is_none()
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
        self.shape.clone()
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn starts(&self) -> &[usize] {
        &self.starts
    }

    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>> {
        let mut fields = columns.iter().map(|&column| &self.fields[column]);
        if let Some(field) = fields.find(|field| field.content != Content::Number) {
            let cause =
                if field.content.is_temporal() { TIMES_HAVE_NO_UNIT } else { "it holds no real numbers" };
            bail!("column '{}': {cause}", field.name);
        }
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

    fn keys(&self, part: usize, column: usize, visit: &mut KeyVisitor) -> Result<()> {
        Cells::visit(&self.fields[column].array(&self.bytes, self.rows_of(part)), visit)
    }

    fn typed(&self, _: &[usize]) -> Result<Typed<'_>> {
        let describe = |field: &Field| {
            let is_nullable = field.no_data.is_some() || field.content.is_temporal();
            arrow_schema::Field::new(&field.name, field.array(&[], 0..0).data_type().clone(), is_nullable)
        };
        let read =
            |part| Ok(self.fields.iter().map(|field| field.array(&self.bytes, self.rows_of(part))).collect());
        let schema = Schema::new(self.fields.iter().map(describe).collect::<Vec<_>>());
        Ok(Typed { schema: schema.into(), read: Box::new(read) })
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn withheld(&self) -> Vec<usize> {
        let Some(flag) = self.withheld_flag.map(|field| &self.fields[field]) else { return Vec::new() };
        let flagged = |part| self.rows_of(part).filter(|&row| flag.raw(&self.bytes, row) != 0);
        (0..self.parts()).into_par_iter().flat_map_iter(flagged).collect()
    }
}
