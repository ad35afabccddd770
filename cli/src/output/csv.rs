//! Delimited text. Where the delimiter stays the same, each row is copied as typed.

use std::io::Write;

use anyhow::Result;
use flate2::write::GzEncoder;

use super::Labelled;
use crate::format::Format;
use crate::input::text::{BOM, SPACES, Splitter};
use crate::input::{Cells, Input};

#[derive(Clone, Copy)]
pub struct Style {
    delimiter: u8,
    decimal: u8,
    line_end: &'static [u8],
    has_bom: bool,
    is_gzip: bool,
}

impl Style {
    pub const PLAIN: Self =
        Self { delimiter: b',', decimal: b'.', line_end: b"\n", has_bom: false, is_gzip: false };

    pub fn for_pipe(input: &Input) -> Self {
        match input {
            Input::Text(text) if text.delimiter() != SPACES => {
                Self { delimiter: text.delimiter(), decimal: text.decimal_mark(), ..Self::PLAIN }
            }
            _ => Self::PLAIN,
        }
    }

    /// Keeps what the program that saved the input will expect when it opens the output.
    pub fn for_file(input: &Input, format: Format, is_gzip: bool) -> Self {
        let delimiter = match (format, Self::for_pipe(input).delimiter) {
            (Format::Tsv, _) => b'\t',
            (Format::Csv, own) if own != b';' => b',',
            (_, own) => own,
        };
        match input {
            Input::Text(text) => Self {
                delimiter,
                decimal: text.decimal_mark(),
                line_end: text.line_end(),
                has_bom: text.has_bom,
                is_gzip,
            },
            _ => Self { delimiter, is_gzip, ..Self::PLAIN },
        }
    }

    /// Appends a cell and the delimiter after it.
    #[inline]
    pub fn push(self, cell: &[u8], out: &mut Vec<u8>) {
        if cell.iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\r' | b'\n')) {
            return self.push_quoted(cell, out);
        }
        out.extend(cell);
        out.push(self.delimiter);
    }

    /// As `push`, but also quotes text that readers would trim or take for a missing value.
    #[inline]
    pub fn push_exact(self, text: &[u8], out: &mut Vec<u8>) {
        if text.is_empty() || text.trim_ascii().len() < text.len() {
            self.push_quoted(text, out);
        } else {
            self.push(text, out);
        }
    }

    fn push_quoted(self, cell: &[u8], out: &mut Vec<u8>) {
        out.push(b'"');
        cell.iter().for_each(|&byte| out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
        out.extend([b'"', self.delimiter]);
    }

    /// Appends a number, or nothing for NaN, and the delimiter after it.
    fn push_number(self, value: f64, out: &mut Vec<u8>) {
        let mut buffer = zmij::Buffer::new();
        let number = if value.is_nan() { "" } else { buffer.format_finite(value) };
        match self.decimal {
            b'.' => self.push(number.as_bytes(), out),
            _ => self.push(number.replace('.', ",").as_bytes(), out),
        }
    }

    /// Replaces the last delimiter with the end of the line.
    pub fn end_line(self, out: &mut Vec<u8>) {
        out.pop();
        out.extend(self.line_end);
    }

    /// Each part is a gzip member of its own, so that they compress in parallel.
    fn pack(self, text: Vec<u8>) -> Result<Vec<u8>> {
        if !self.is_gzip {
            return Ok(text);
        }
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(3));
        encoder.write_all(&text)?;
        Ok(encoder.finish()?)
    }
}

pub(super) fn write(rows: &Labelled, style: Style, out: &mut (dyn Write + Send)) -> Result<()> {
    let finish_row = |row: usize, text: &mut Vec<u8>| {
        match rows.verdict(row) {
            Some((cluster, kind)) => {
                text.extend(itoa::Buffer::new().format(cluster).as_bytes());
                text.push(style.delimiter);
                text.extend(kind.name().as_bytes());
            }
            None => text.push(style.delimiter),
        }
        if let Some(probabilities) = &rows.probabilities {
            text.push(style.delimiter);
            style.push_number(probabilities[row], text);
            text.pop();
        }
        style.line_end.iter().for_each(|&byte| text.push(byte));
    };
    if let Input::Text(table) = rows.input {
        return write_parts(rows, style, table.header(), out, &|part| {
            let size: usize = table.lines(part).map(|line| line.len() + 16).sum();
            let (mut splitter, mut text) = (Splitter::new(table.delimiter()), Vec::with_capacity(size));
            for (row, line) in rows.rows_of(part).zip(table.lines(part)) {
                if table.delimiter() == style.delimiter {
                    text.extend(line);
                    text.push(style.delimiter);
                } else {
                    splitter.cells(line, true, |_, cell| match cell.is_quoted() {
                        true => style.push_exact(cell.text, &mut text),
                        false => style.push(cell.text, &mut text),
                    });
                }
                finish_row(row, &mut text);
            }
            Ok(text)
        });
    }
    let typed = rows.table().typed(&[])?;
    let header = typed.schema.fields().iter().map(|field| field.name().clone().into()).collect();
    let are_numbers =
        Vec::from_iter(typed.schema.fields().iter().map(|field| field.data_type().is_numeric()));
    write_parts(rows, style, header, out, &|part| {
        let arrays = (typed.read)(part)?;
        let mut text = Vec::with_capacity(1 << 16);
        let mut columns: Vec<Cells> = arrays.iter().map(|array| Cells::new(array)).collect::<Result<_>>()?;
        for (at, row) in rows.rows_of(part).enumerate() {
            make_room(&mut text, at, rows.rows_of(part).len());
            for (cells, &is_number) in columns.iter_mut().zip(&are_numbers) {
                match cells.get(at)? {
                    Some(cell) if !is_number => style.push_exact(cell, &mut text),
                    cell => {
                        text.extend_from_slice(cell.unwrap_or_default());
                        text.push(style.delimiter);
                    }
                }
            }
            finish_row(row, &mut text);
        }
        Ok(text)
    })
}

/// Once the text of `done` rows nearly fills its buffer, makes room for all `rows` at the same rate. A row
/// group's text can be large, and a buffer that doubled would ask for up to twice the memory it needs.
#[inline]
fn make_room(text: &mut Vec<u8>, done: usize, rows: usize) {
    if (text.capacity() - text.len()) * done < 2 * text.len() {
        let rest = text.len().div_ceil(done) * (rows - done + 2);
        // The first rows may be much longer than the rest, so no step goes far past what has been seen.
        text.reserve_exact((rest + rest / 16).min(16 * text.len()));
    }
}

fn write_parts(
    rows: &Labelled,
    style: Style,
    header: Vec<Vec<u8>>,
    out: &mut (dyn Write + Send),
    encode: &(dyn Fn(usize) -> Result<Vec<u8>> + Sync),
) -> Result<()> {
    let mut text = if style.has_bom { BOM.to_vec() } else { Vec::new() };
    let names = header.iter().map(Vec::as_slice).chain(rows.names.all().iter().map(String::as_bytes));
    names.for_each(|name| style.push(name, &mut text));
    style.end_line(&mut text);
    out.write_all(&style.pack(text)?)?;
    rows.for_each_part(|part| style.pack(encode(part)?), |_, text| Ok(out.write_all(&text)?))
}
