//! Delimited text. Rows are found once and never rewritten, so they can be written back as typed.

mod layout;
mod number;
pub mod packed;
mod split;
mod typed;

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use corescan::Points;
use ndarray::{Array2, ArrayView1};

use self::layout::Layout;
pub use self::number::is_missing;
use self::number::{Notation, is_number_like, proven_mark};
use self::split::{Part, line_of};
pub use self::split::{SPACES, Splitter};
use super::{Column, Shape, Table, Typed, fill_parts, numbered_name, starts_of};
use crate::args::TextArgs;
use crate::words::counted;

/// UTF-8's byte-order mark.
pub const BOM: &[u8] = b"\xef\xbb\xbf";
/// Columns are typed from about this many cells, spread over the file.
const SAMPLE_CELLS: usize = 20_000;

pub struct TextTable {
    text: Bytes,
    layout: Layout,
    parts: Vec<Part>,
    starts: Vec<usize>,
    columns: Vec<Column>,
    notations: Vec<Notation>,
    skips_invalid: bool,
    pub has_bom: bool,
    pub notes: Vec<String>,
}

impl TextTable {
    pub fn new(bytes: Bytes, args: &TextArgs, skips_invalid: bool) -> Result<Self> {
        let marked = encoding_rs::Encoding::for_bom(&bytes);
        let text = match marked {
            Some((encoding, length)) if encoding == encoding_rs::UTF_8 => bytes.slice(length..),
            Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
            None => bytes,
        };
        ensure!(
            !text.iter().take_while(|&&byte| byte != b'\n').take(1024).any(|&byte| byte == 0),
            "it is neither a text table nor in a known binary format; if its name misleads, add --format"
        );
        let layout = Layout::detect(&text, args)?;
        let parts = split::parts(&text, layout.body, layout.delimiter)?;
        let (starts, columns, notations, notes) = Default::default();
        let mut table = Self {
            text,
            layout,
            parts,
            starts,
            columns,
            notations,
            skips_invalid,
            has_bom: marked.is_some(),
            notes,
        };
        if table.layout.title_lines > 0 {
            table
                .notes
                .push(format!("left out {} above the table", counted(table.layout.title_lines, "line")));
        }
        if !skips_invalid {
            table.trim_empty_rows();
        }
        table.starts = starts_of(table.parts.iter().map(Part::len));
        table.describe_columns(args.decimal)?;
        Ok(table)
    }

    pub fn delimiter(&self) -> u8 {
        self.layout.delimiter
    }

    /// A comma if any column of numbers has decimal commas.
    pub fn decimal_mark(&self) -> u8 {
        if self.notations.iter().any(|notation| notation.decimal == b',') { b',' } else { b'.' }
    }

    pub fn line_end(&self) -> &'static [u8] {
        if self.text[self.layout.first_line.end..].starts_with(b"\r\n") { b"\r\n" } else { b"\n" }
    }

    /// The column names as typed, or numbered ones if there is no header.
    pub fn header(&self) -> Vec<Vec<u8>> {
        let numbered = || self.columns.iter().map(|column| column.name.clone().into()).collect();
        self.layout.header.clone().unwrap_or_else(numbered)
    }

    /// A part's rows as typed, without their line ends.
    pub fn lines(&self, part: usize) -> impl Iterator<Item = &[u8]> {
        let part = &self.parts[part];
        (0..part.len()).map(|row| &self.text[part.span(row)])
    }

    fn span(&self, row: usize) -> std::ops::Range<usize> {
        let part = self.starts.partition_point(|&start| start <= row) - 1;
        self.parts[part].span(row - self.starts[part])
    }

    /// Spreadsheets save rows of bare delimiters below a table.
    fn trim_empty_rows(&mut self) {
        let mut trimmed = 0;
        for part in self.parts.iter_mut().rev() {
            let is_empty = |row: &[u8]| row.iter().all(|&byte| byte == self.layout.delimiter || byte == b' ');
            while part.len() > 0 && is_empty(&self.text[part.span(part.len() - 1)]) {
                part.pop();
                trimmed += 1;
            }
            if part.len() > 0 {
                break;
            }
        }
        if trimmed > 0 {
            self.notes
                .push(format!("left out {} of bare delimiters below the table", counted(trimmed, "line")));
        }
    }

    fn describe_columns(&mut self, decimal: Option<u8>) -> Result<()> {
        let mut splitter = Splitter::new(self.delimiter());
        let names: Vec<String> = match &self.layout.header {
            Some(header) => {
                header.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect()
            }
            None if self.rows() == 0 => Vec::new(),
            None => (0..splitter.owned_cells(&self.text[self.span(0)]).len()).map(numbered_name).collect(),
        };
        self.columns = names.into_iter().map(|name| Column { name, is_numeric: true }).collect();
        let (width, rows) = (self.columns.len(), self.rows());
        ensure!(
            width <= corescan::MAX_COLUMNS,
            "it has more than the limit of {}",
            counted(corescan::MAX_COLUMNS, "column")
        );
        let step = (rows / (SAMPLE_CELLS / width.max(1)).max(20)).max(1);
        let mut sample = Vec::new();
        for row in (0..rows).step_by(step) {
            let found = sample.push_mut(splitter.owned_cells(&self.text[self.span(row)])).len();
            if found != width {
                // An earlier row may be ragged too, and the first is the one to name.
                (0..self.parts()).try_for_each(|part| self.scan(part, |_, _, _| Ok(())))?;
            }
        }

        let cells =
            |column: usize| sample.iter().map(move |row| &row[column][..]).filter(|cell| !is_missing(cell));
        let mut marks = Vec::new();
        for (at, column) in self.columns.iter_mut().enumerate() {
            let numbers = cells(at).filter(|cell| is_number_like(cell)).count();
            column.is_numeric = rows == 0 || numbers > 0 && 2 * numbers >= cells(at).count();
            marks.push(proven_mark(cells(at).filter(|_| column.is_numeric)));
        }
        // A column that proves nothing follows the others. Semicolons are the sign of a decimal comma.
        let has_commas =
            |column: usize| self.columns[column].is_numeric && cells(column).any(|cell| cell.contains(&b','));
        let uses_comma = marks.contains(&Some(b','))
            || self.delimiter() == b';' && !marks.contains(&Some(b'.')) && (0..width).any(has_commas);
        let notation = |mark: Option<u8>| Notation {
            decimal: decimal.or(mark).unwrap_or(if uses_comma { b',' } else { b'.' }),
            is_stated: decimal.is_some(),
        };
        self.notations = marks.into_iter().map(notation).collect();
        if self.layout.header.is_none() && rows > 0 {
            self.notes.push("found no header, so the columns are named from x0".into());
        }
        Ok(())
    }

    /// Visits each cell of a part with its row in that part and its column, and checks every row's width.
    #[inline(always)]
    fn scan(
        &self,
        part: usize,
        mut visit: impl FnMut(usize, usize, &[u8]) -> Result<(), String>,
    ) -> Result<()> {
        let (mut splitter, width) = (Splitter::new(self.delimiter()), self.columns.len());
        let (first_row, has_quotes) = (self.starts[part], self.parts[part].has_quotes);
        let mut failure = None;
        for (row, line) in self.lines(part).enumerate() {
            let found = splitter.cells(line, has_quotes, |column, cell| {
                if column < width
                    && let Err(cause) = visit(row, column, cell)
                {
                    failure.get_or_insert((column, cause));
                }
            });
            if found != width {
                return Err(self.ragged(first_row + row, found));
            }
            if let Some((column, cause)) = failure {
                let could_be_header = first_row + row == 0 && self.layout.header.is_none();
                let hint = if could_be_header { "; if this line is the header, add --header" } else { "" };
                bail!("{}: {cause}{hint}", self.locate_cell(first_row + row, column));
            }
        }
        Ok(())
    }

    /// Whether the last row is called a total, and is one in some column of `values`.
    fn ends_with_total(&self, values: &Array2<f64>) -> bool {
        let Some(last) = self.rows().checked_sub(1).filter(|&last| last > 1) else { return false };
        let line = self.text[self.span(last)].to_ascii_lowercase();
        let is_sum = |column: ArrayView1<f64>| {
            let sum: f64 = column.iter().take(last).filter(|value| value.is_finite()).sum();
            // The cells may be rounded, and the total not.
            (column[last] - sum).abs() < 1e-3 * sum.abs()
        };
        ["total", "sum"].iter().any(|word| memchr::memmem::find(&line, word.as_bytes()).is_some())
            && values.columns().into_iter().any(is_sum)
    }

    fn ragged(&self, row: usize, found: usize) -> anyhow::Error {
        let (first, width) = (line_of(&self.text, self.layout.first_line.start), self.columns.len());
        let line = line_of(&self.text, self.span(row).start);
        let hint = if row == usize::from(self.layout.header.is_none()) {
            format!(
                "; if line {first} is a title add --skip-lines {}, or else check --delimiter and --decimal",
                line - 1
            )
        } else {
            String::new()
        };
        anyhow!("{} has {}, but line {first} has {width}{hint}", self.locate(row), counted(found, "field"))
    }
}

impl Table for TextTable {
    fn shape(&self) -> Shape {
        Shape::Table
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn starts(&self) -> &[usize] {
        &self.starts
    }

    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>> {
        let mut slots = vec![None; self.columns.len()];
        for (slot, &column) in columns.iter().enumerate() {
            slots[column] = Some((slot, self.notations[column]));
        }
        let mut values = fill_parts(&self.starts, columns.len(), |part, out: &mut [f64]| {
            self.scan(part, |row, column, cell| {
                if let Some((slot, notation)) = slots[column] {
                    out[row * columns.len() + slot] = notation.parse(cell)?;
                }
                Ok(())
            })
        })?;
        if self.ends_with_total(&values) {
            let last = self.rows() - 1;
            ensure!(
                self.skips_invalid,
                "{} is the total of the rows above it; remove it, or add --skip-invalid to leave it unclustered",
                self.locate(last)
            );
            values.row_mut(last).fill(f64::NAN);
        }
        Ok(values.into())
    }

    fn texts(&self, part: usize, wanted: usize, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.scan(part, |_, column, cell| {
            if column == wanted {
                visit(cell.trim_ascii());
            }
            Ok(())
        })
    }

    fn typed(&self, numeric: &[usize]) -> Result<Typed<'_>> {
        self.infer_types(numeric)
    }

    fn locate(&self, row: usize) -> String {
        format!("row {row} (line {})", line_of(&self.text, self.span(row).start))
    }
}
