//! Delimited text. Rows are found once and never rewritten, so they can be written back as typed.

mod layout;
mod number;
mod options;
pub mod packed;
mod split;
mod typed;

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use corescan::Points;
use ndarray::{Array2, ArrayView1};

use self::layout::Layout;
pub use self::number::is_missing;
use self::number::{Notation, has_only_small_integers, is_number_like, proven_mark};
pub use self::options::TextArgs;
use self::split::{Cell, Part, line_of};
pub use self::split::{SPACES, Splitter};
use super::table::{Column, KeyVisitor, Role, Shape, Table, Typed, fill_parts, numbered_name, starts_of};
use crate::words::counted;

/// UTF-8's byte-order mark.
pub const BOM: &[u8] = b"\xef\xbb\xbf";
/// Columns are typed from about this many cells, spread over the file.
const SAMPLE_CELLS: usize = 20_000;
/// This much of a cell shows whether it is a number, and a long text need not be copied whole.
const SAMPLE_CELL_BYTES: usize = 128;

pub struct TextTable {
    text: Bytes,
    layout: Layout,
    parts: Vec<Part>,
    starts: Vec<usize>,
    columns: Vec<Column>,
    notations: Vec<Notation>,
    skips_invalid: bool,
    pub has_bom: bool,
    shape: Shape,
    notes: Vec<String>,
}

impl TextTable {
    /// `extension` is that of the file's name, in lower case.
    pub fn new(bytes: Bytes, extension: &str, args: &TextArgs, skips_invalid: bool) -> Result<Self> {
        let marked = encoding_rs::Encoding::for_bom(&bytes);
        let text = match marked {
            Some((encoding, length)) if encoding == encoding_rs::UTF_8 => bytes.slice(length..),
            Some((encoding, _)) => {
                encoding.decode(&bytes).0.into_owned().into_bytes().into_boxed_slice().into()
            }
            None => bytes,
        };
        ensure!(
            !text.iter().take_while(|&&byte| byte != b'\n').take(1024).any(|&byte| byte == 0),
            "it is neither a text table nor in a known binary format; if its name misleads, add --format"
        );
        let layout = Layout::detect(&text, args)?;
        let mut parts = split::parts(&text, layout.body, layout.delimiter)?;
        let first_line = &text[layout.first_line.clone()];
        let width = match &layout.header {
            Some(header) => header.len(),
            None => Splitter::new(layout.delimiter).cells(first_line, true, |_, _| {}),
        };
        if width == 1 {
            split::keep_blank_lines(&text, layout.body, &mut parts)?;
        }
        let shape = match extension {
            _ if layout.header.is_some() || width < 3 => Shape::Table,
            "pts" => Shape::Positioned(vec![0, 1, 2]),
            _ if extension.starts_with("xyz") || layout.declared_rows.is_some() => Shape::LikelyCloud,
            _ => Shape::Table,
        };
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
            shape,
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
        if let Some(declared) = table.layout.declared_rows.filter(|&declared| declared != table.rows()) {
            let above = line_of(&table.text, table.layout.body) - 1;
            bail!(
                "it declares {declared} points above its rows, but has {}; if that number is no count, add \
                 --skip-lines {above}",
                table.rows()
            );
        }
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
            self.notes.push(format!("left out {} with no values below the table", counted(trimmed, "line")));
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
        self.columns = names.into_iter().map(|name| Column::new(name, Role::Number)).collect();
        let (width, rows) = (self.columns.len(), self.rows());
        ensure!(
            width <= corescan::MAX_COLUMNS,
            "it has more than the limit of {}",
            counted(corescan::MAX_COLUMNS, "column")
        );
        let step = (rows / (SAMPLE_CELLS / width.max(1)).max(20)).max(1);
        let mut sample = Vec::new();
        for row in (0..rows).step_by(step) {
            let cells: &mut Vec<Vec<u8>> = sample.push_mut(Vec::with_capacity(width));
            let found = splitter.cells(&self.text[self.span(row)], true, |column, cell| {
                let start = || cell.text.trim_ascii().iter().take(SAMPLE_CELL_BYTES).copied().collect();
                cells.extend((column < width).then(start));
            });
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
            column.role = match rows == 0 || numbers > 0 && 2 * numbers >= cells(at).count() {
                _ if at == 0 && self.layout.has_row_names => Role::Index,
                true => Role::Number,
                false => Role::Other,
            };
            marks.push(proven_mark(cells(at).filter(|_| column.role == Role::Number)));
        }
        // A column that proves nothing follows the others. Semicolons are the sign of a decimal comma.
        let has_commas = |column: usize| {
            self.columns[column].role == Role::Number && cells(column).any(|cell| cell.contains(&b','))
        };
        let uses_comma = marks.contains(&Some(b','))
            || self.delimiter() == b';' && !marks.contains(&Some(b'.')) && (0..width).any(has_commas);
        let is_unproven = decimal.is_none() && marks.iter().all(Option::is_none);
        let has_point_by_default = self.delimiter() == b';' && !uses_comma;
        let notation = |(column, mark): (usize, Option<u8>)| Notation {
            decimal: decimal.or(mark).unwrap_or(if uses_comma { b',' } else { b'.' }),
            is_stated: decimal.is_some(),
            is_in_doubt: is_unproven && (has_point_by_default || has_only_small_integers(cells(column))),
        };
        self.notations = marks.into_iter().enumerate().map(notation).collect();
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
        mut visit: impl FnMut(usize, usize, Cell) -> Result<(), String>,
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
        self.shape.clone()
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
                    out[row * columns.len() + slot] = notation.parse(cell.text)?;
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

    fn keys(&self, part: usize, wanted: usize, visit: &mut KeyVisitor) -> Result<()> {
        self.scan(part, |_, column, cell| {
            if column == wanted {
                visit(cell.key());
            }
            Ok(())
        })
    }

    fn typed(&self, numeric: &[usize]) -> Result<Typed<'_>> {
        self.infer_types(numeric)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn locate(&self, row: usize) -> String {
        format!("row {row} (line {})", line_of(&self.text, self.span(row).start))
    }
}
