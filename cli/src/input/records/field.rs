//! One column of binary values: where they lie, and how they are decoded.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};

use super::Content;
use crate::input::table::Unit;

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
    /// For a field that holds no number, only its size counts.
    pub scalar: Scalar,
    pub content: Content,
    /// The first row's byte, and the bytes from each row to the next.
    pub start: usize,
    pub stride: usize,
    pub is_big_endian: bool,
    /// The bits that belong to this field, where several share a byte.
    pub bits: Option<Range<u32>>,
    /// A scale and an offset: the value is the stored number × scale + offset.
    pub transform: Option<(f64, f64)>,
    /// The stored bits that stand for a missing value, as `raw` gives them.
    pub no_data: Option<u64>,
    pub unit: Option<Unit>,
}

impl Field {
    pub fn new(name: impl Into<String>, scalar: Scalar, start: usize, stride: usize) -> Self {
        Self {
            name: name.into(),
            scalar,
            content: Content::Number,
            start,
            stride,
            is_big_endian: false,
            bits: None,
            transform: None,
            no_data: None,
            unit: None,
        }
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
    pub(super) fn end(&self, rows: usize) -> usize {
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

    /// The nearest f64 to the value, or NaN if it is missing.
    #[inline(always)]
    pub fn value(&self, bytes: &[u8], row: usize) -> f64 {
        let raw = self.raw(bytes, row);
        let stored = match self.scalar {
            _ if self.no_data == Some(raw) => f64::NAN,
            Scalar::Signed(_) => raw as i64 as f64,
            Scalar::Unsigned(_) => raw as f64,
            Scalar::Float(2) => half::f16::from_bits(raw as u16).into(),
            Scalar::Float(4) => f32::from_bits(raw as u32).into(),
            Scalar::Float(_) => f64::from_bits(raw),
        };
        self.transform.map_or(stored, |(scale, offset)| stored * scale + offset)
    }

    pub(super) fn array(&self, bytes: &[u8], rows: Range<usize>) -> ArrayRef {
        let is_plain = self.transform.is_none();
        match self.scalar {
            _ if self.content != Content::Number => {
                let cells = rows.map(|row| &bytes[self.start + row * self.stride..][..self.scalar.size()]);
                self.content.array(cells, self.is_big_endian)
            }
            Scalar::Float(_) if self.fits_f32() => {
                self.numbers::<Float32Type>(bytes, rows, |row| self.value(bytes, row) as f32)
            }
            Scalar::Unsigned(8) if is_plain => {
                self.numbers::<UInt64Type>(bytes, rows, |row| self.raw(bytes, row))
            }
            Scalar::Signed(_) | Scalar::Unsigned(_) if is_plain => {
                self.numbers::<Int64Type>(bytes, rows, |row| self.raw(bytes, row) as i64)
            }
            _ => self.numbers::<Float64Type>(bytes, rows, |row| self.value(bytes, row)),
        }
    }

    /// An array of what `read` gives for each row, with nulls for the missing values.
    fn numbers<T: ArrowPrimitiveType>(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        read: impl Fn(usize) -> T::Native,
    ) -> ArrayRef {
        let nulls =
            self.no_data.map(|missing| rows.clone().map(|row| self.raw(bytes, row) != missing).collect());
        Arc::new(PrimitiveArray::<T>::from_iter_values_with_nulls(rows.map(read), nulls))
    }
}
