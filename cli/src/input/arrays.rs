//! The text of the values in an Arrow array.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, Float32Array, Float64Array, Int64Array, LargeStringArray, StringArray};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};

use super::table::KeyVisitor;

/// Gives the text of an array's values.
pub struct Cells<'a> {
    values: Values<'a>,
    nulls: Option<NullBuffer>,
    text: String,
    integer: itoa::Buffer,
    float: zmij::Buffer,
}

/// Arrow's formatter takes twice as long, so the common types go round it.
enum Values<'a> {
    Strings(&'a StringArray),
    LargeStrings(&'a LargeStringArray),
    Integers(&'a Int64Array),
    Singles(&'a Float32Array),
    Doubles(&'a Float64Array),
    Other(ArrayFormatter<'a>),
}

impl<'a> Cells<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let common = (array.as_string_opt().map(Values::Strings))
            .or_else(|| array.as_string_opt().map(Values::LargeStrings))
            .or_else(|| array.as_primitive_opt().map(Values::Integers))
            .or_else(|| array.as_primitive_opt().map(Values::Singles))
            .or_else(|| array.as_primitive_opt().map(Values::Doubles));
        let values = match common {
            Some(values) => values,
            None => Values::Other(ArrayFormatter::try_new(array, &FormatOptions::new())?),
        };
        Ok(Self {
            values,
            nulls: array.logical_nulls(),
            text: String::new(),
            integer: itoa::Buffer::new(),
            float: zmij::Buffer::new(),
        })
    }

    /// A row's text, or `None` for a null.
    #[inline]
    pub fn get(&mut self, row: usize) -> Result<Option<&[u8]>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        let text = match &self.values {
            Values::Strings(values) => values.value(row),
            Values::LargeStrings(values) => values.value(row),
            Values::Integers(values) => self.integer.format(values.value(row)),
            Values::Singles(values) => self.float.format(values.value(row)),
            Values::Doubles(values) => self.float.format(values.value(row)),
            Values::Other(formatter) => {
                self.text.clear();
                formatter.value(row).write(&mut self.text)?;
                &self.text
            }
        };
        Ok(Some(text.as_bytes()))
    }

    /// Visits every value in order.
    pub fn visit(array: &dyn Array, visit: &mut KeyVisitor) -> Result<()> {
        let mut cells = Cells::new(array)?;
        (0..array.len()).try_for_each(|row| cells.get(row).map(&mut *visit))
    }
}
