//! The text of the values in an Arrow array.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, Float32Array, Float64Array, Int64Array, LargeStringArray, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};

/// Gives the text of an array's values. A null is empty.
pub struct Cells<'a> {
    values: Values<'a>,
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
        Ok(Self { values, text: String::new(), integer: itoa::Buffer::new(), float: zmij::Buffer::new() })
    }

    #[inline]
    pub fn get(&mut self, row: usize) -> Result<&[u8]> {
        let text = match &self.values {
            Values::Strings(values) if values.is_valid(row) => values.value(row),
            Values::LargeStrings(values) if values.is_valid(row) => values.value(row),
            Values::Integers(values) if values.is_valid(row) => self.integer.format(values.value(row)),
            Values::Singles(values) if values.is_valid(row) => self.float.format(values.value(row)),
            Values::Doubles(values) if values.is_valid(row) => self.float.format(values.value(row)),
            Values::Other(formatter) => {
                self.text.clear();
                formatter.value(row).write(&mut self.text)?;
                &self.text
            }
            _ => "",
        };
        Ok(text.as_bytes())
    }

    /// Visits every value in order.
    pub fn visit(array: &dyn Array, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let mut cells = Cells::new(array)?;
        (0..array.len()).try_for_each(|row| cells.get(row).map(&mut *visit))
    }
}
