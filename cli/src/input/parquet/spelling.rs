//! The text of the types that Arrow's reader spoils: it drops the months of an interval, wraps an INT96
//! time outside the years 1677 to 2262, and gives a UUID or Polars' 128-bit integer as bare bytes.
//!
//! Each is stored as a fixed number of bytes, so it is decoded as those, under a schema that says so.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{date32_to_datetime, time64ns_to_time};
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, StringArray};
use arrow_cast::display::{ArrayFormatter, ArrayFormatterFactory, DisplayIndex, FormatOptions, FormatResult};
use arrow_schema::{ArrowError, Field};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, PARQUET_FIELD_ID_META_KEY};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::{ArrowTypes, footer, text_under};

/// The Julian day of 1970-01-01.
const UNIX_EPOCH_DAY: i32 = 2_440_588;

/// Each kind's number is the field id that marks it in the changed schema. Real ids are not negative.
#[derive(Clone, Copy)]
enum Kind {
    Int96 = -1,
    Interval = -2,
    Uuid = -3,
    Int128 = -4,
    UInt128 = -5,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Int96, Self::Interval, Self::Uuid, Self::Int128, Self::UInt128];

    /// A leaf's kind and size.
    fn of(leaf: &Type) -> Option<(Self, i32)> {
        let info = leaf.get_basic_info();
        match (leaf.get_physical_type(), info.converted_type(), info.logical_type_ref()) {
            (PhysicalType::INT96, ..) => Some((Self::Int96, 12)),
            (_, ConvertedType::INTERVAL, _) => Some((Self::Interval, 12)),
            (.., Some(LogicalType::Uuid)) => Some((Self::Uuid, 16)),
            _ => None,
        }
    }
}

/// A field with each leaf of these kinds as marked bytes. `known` is the field's kind by Arrow's types.
fn as_bytes(field: &TypePtr, known: Option<Kind>) -> Result<TypePtr> {
    if let Type::GroupType { basic_info, fields } = &**field {
        let fields = fields.iter().map(|field| as_bytes(field, None)).collect::<Result<_>>()?;
        return Ok(Type::GroupType { basic_info: basic_info.clone(), fields }.into());
    }
    let Some((kind, size)) = known.map(|kind| (kind, 16)).or(Kind::of(field)) else {
        return Ok(field.clone());
    };
    let bytes = Type::primitive_type_builder(field.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
        .with_repetition(field.get_basic_info().repetition())
        .with_length(size)
        .with_id(Some(kind as i32));
    Ok(bytes.build()?.into())
}

/// How to decode the fields that are, or contain, one of these types.
pub struct Spelling {
    pub metadata: ArrowReaderMetadata,
    /// One for each of the file's fields.
    pub is_needed: Vec<bool>,
}

impl Spelling {
    /// `None` if the file has no such field.
    pub fn new(footer: &ParquetMetaData) -> Result<Option<Self>> {
        let whole = footer.file_metadata();
        let arrow_types = text_under(whole, ARROW_SCHEMA_META_KEY).and_then(ArrowTypes::decode);
        let wide_integers = arrow_types.map(|types| types.wide_integers()).unwrap_or_default();
        let change = |(at, field)| {
            let wide = wide_integers.iter().find(|&&(wide_at, _)| wide_at == at);
            as_bytes(field, wide.map(|&(_, is_signed)| if is_signed { Kind::Int128 } else { Kind::UInt128 }))
        };
        let stored = whole.schema().get_fields();
        let fields: Vec<TypePtr> = stored.iter().enumerate().map(change).collect::<Result<_>>()?;
        let is_needed: Vec<bool> =
            fields.iter().zip(stored).map(|(changed, stored)| changed != stored).collect();
        if !is_needed.contains(&true) {
            return Ok(None);
        }
        let root = Type::GroupType { basic_info: whole.schema().get_basic_info().clone(), fields };
        let footer =
            footer::assemble(whole, SchemaDescriptor::new(root.into()).into(), footer.row_groups().to_vec());
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        Ok(Some(Self { metadata: ArrowReaderMetadata::try_new(footer, options)?, is_needed }))
    }
}

/// The text of a field that was decoded with a [`Spelling`]'s metadata.
pub fn spell(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let options = FormatOptions::new().with_formatter_factory(Some(&Formatters));
    let formatter = match Formatters.create_array_formatter(array, &options, Some(field))? {
        Some(formatter) => formatter,
        None => ArrayFormatter::try_new(array, &options)?,
    };
    let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    Ok(Arc::new((0..array.len()).map(text).collect::<Result<StringArray, _>>()?))
}

#[derive(Debug)]
struct Formatters;

impl ArrayFormatterFactory for Formatters {
    fn create_array_formatter<'a>(
        &self,
        array: &'a dyn Array,
        _: &FormatOptions<'a>,
        field: Option<&'a Field>,
    ) -> Result<Option<ArrayFormatter<'a>>, ArrowError> {
        let id = field.and_then(|field| field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok());
        let kind = Kind::ALL.into_iter().find(|&kind| id == Some(kind as i32));
        let values = kind.zip(array.as_fixed_size_binary_opt());
        Ok(values.map(|(kind, array)| ArrayFormatter::new(Box::new(Values { kind, array }), false)))
    }
}

struct Values<'a> {
    kind: Kind,
    array: &'a FixedSizeBinaryArray,
}

impl DisplayIndex for Values<'_> {
    fn write(&self, row: usize, out: &mut dyn Write) -> FormatResult {
        if self.array.is_null(row) {
            return Ok(());
        }
        let bytes = self.array.value(row);
        let words = bytes.as_chunks::<4>().0.iter().map(|&word| u32::from_le_bytes(word));
        match (self.kind, &words.collect::<Vec<_>>()[..]) {
            (Kind::Int96, &[low, high, julian_day]) => {
                let date = date32_to_datetime((julian_day as i32).saturating_sub(UNIX_EPOCH_DAY));
                let time = time64ns_to_time(i64::from(high) << 32 | i64::from(low));
                let out_of_range = || ArrowError::ParseError("an INT96 time is out of range".into());
                let (date, time) = date.zip(time).ok_or_else(out_of_range)?;
                write!(out, "{:?}", date.date().and_time(time))?;
            }
            // ISO 8601, as Arrow writes a duration.
            (Kind::Interval, &[months, days, milliseconds]) => {
                write!(out, "P{months}M{days}DT{}S", f64::from(milliseconds) / 1000.0)?;
            }
            (Kind::Int128, _) if let Ok(bytes) = bytes.try_into() => {
                write!(out, "{}", i128::from_le_bytes(bytes))?
            }
            (Kind::UInt128, _) if let Ok(bytes) = bytes.try_into() => {
                write!(out, "{}", u128::from_le_bytes(bytes))?
            }
            _ => {
                for (at, byte) in bytes.iter().enumerate() {
                    write!(out, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" })?;
                }
            }
        }
        Ok(())
    }
}
