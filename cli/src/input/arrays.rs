//! The text of the values in an Arrow array.

use std::fmt::Write;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};

/// Gives the text of an array's values. A null is empty.
pub struct Cells<'a> {
    values: Values<'a>,
    text: String,
}

enum Values<'a> {
    Strings(&'a StringArray),
    Integers(&'a Int64Array),
    Other(ArrayFormatter<'a>),
}

impl<'a> Cells<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let values = if let Some(strings) = array.as_string_opt() {
            Values::Strings(strings)
        } else if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
            Values::Integers(integers)
        } else {
            Values::Other(ArrayFormatter::try_new(array, &FormatOptions::new())?)
        };
        Ok(Self { values, text: String::new() })
    }

    pub fn get(&mut self, row: usize) -> Result<&[u8]> {
        self.text.clear();
        match &self.values {
            Values::Strings(strings) if strings.is_valid(row) => return Ok(strings.value(row).as_bytes()),
            Values::Integers(integers) if integers.is_valid(row) => {
                self.text.write_str(itoa::Buffer::new().format(integers.value(row)))?;
            }
            Values::Other(formatter) => formatter.value(row).write(&mut self.text)?,
            _ => {}
        }
        Ok(self.text.as_bytes())
    }

    /// Visits every value in order.
    pub fn visit(array: &dyn Array, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let mut cells = Cells::new(array)?;
        (0..array.len()).try_for_each(|row| cells.get(row).map(&mut *visit))
    }
}
