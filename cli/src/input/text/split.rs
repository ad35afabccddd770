//! Cutting text into rows and cells.
//!
//! A line with no quote is one row, and its cells lie between its delimiters. csv-core parses the cells that
//! have quotes inside them.

use std::ops::Range;

use anyhow::{Result, anyhow};
use csv_core::{ReadFieldResult, ReaderBuilder};
use memchr::{memchr, memchr2, memchr3};
use rayon::prelude::*;

/// As a delimiter, a space stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';
/// About this many bytes make a part.
const PART_BYTES: usize = 4 << 20;
/// The longest row: 64 bytes for each of the most columns that a point can have.
const MAX_ROW_BYTES: usize = 64 << 20;

/// Why the row that starts at this byte has no end.
#[derive(Clone, Copy)]
pub enum Endless {
    OpenQuote(usize),
    TooLong(usize),
}

impl Endless {
    pub fn explain(self, text: &[u8]) -> anyhow::Error {
        match self {
            Self::OpenQuote(at) => anyhow!(
                "line {} opens a quote that is not closed; put the cell in quotes and double those inside it",
                line_of(text, at)
            ),
            Self::TooLong(at) => {
                anyhow!("line {} is longer than the limit of {} MiB", line_of(text, at), MAX_ROW_BYTES >> 20)
            }
        }
    }
}

/// One cell of a row.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// Its contents, without any quotes.
    pub text: &'a [u8],
    typed: &'a [u8],
}

impl<'a> Cell<'a> {
    pub fn is_quoted(self) -> bool {
        self.typed.starts_with(b"\"")
    }

    /// The cell as a group key. Spaces count only inside quotes, and so does an empty text.
    pub fn key(self) -> Option<&'a [u8]> {
        if !self.is_quoted() {
            return Some(self.text.trim_ascii()).filter(|text| !text.is_empty());
        }
        let after_quote = &self.typed[self.typed.trim_ascii_end().len()..];
        Some(self.text.strip_suffix(after_quote).unwrap_or(self.text))
    }
}

pub struct Splitter {
    delimiter: u8,
    quoted: csv_core::Reader,
    unquoted: Vec<u8>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, quoted: ReaderBuilder::new().delimiter(delimiter).build(), unquoted: Vec::new() }
    }

    /// Visits the cells of one row with their column numbers, and returns how many there are.
    #[inline(always)]
    pub fn cells(&mut self, row: &[u8], may_have_quotes: bool, mut visit: impl FnMut(usize, Cell)) -> usize {
        let mut count = 0;
        let mut cell = |typed: &[u8], text: &[u8]| {
            visit(count, Cell { text, typed });
            count += 1;
        };
        if may_have_quotes && memchr(b'"', row).is_some() {
            self.parse_quoted(row, cell);
        } else if self.delimiter == SPACES {
            row.split(u8::is_ascii_whitespace)
                .filter(|text| !text.is_empty())
                .for_each(|text| cell(text, text));
        } else {
            let mut start = 0;
            for_each_match(row, self.delimiter, |at| {
                cell(&row[start..at], &row[start..at]);
                start = at + 1;
            });
            cell(&row[start..], &row[start..]);
        }
        // Even a row of nothing but spaces has one cell.
        if count == 0 {
            visit(0, Cell { text: b"", typed: b"" });
        }
        count.max(1)
    }

    /// The cells of a row, up to one more than the limit on columns.
    pub fn owned_cells(&mut self, row: &[u8]) -> Vec<Vec<u8>> {
        let mut cells = Vec::new();
        self.cells(row, true, |column, cell| {
            cells.extend((column <= corescan::MAX_COLUMNS).then(|| cell.text.to_vec()))
        });
        cells
    }

    /// Visits each cell of the row that opens `text`, as typed and unquoted. Returns the row's length.
    #[inline]
    fn parse_quoted(&mut self, text: &[u8], mut visit: impl FnMut(&[u8], &[u8])) -> usize {
        let delimiter = self.delimiter;
        let is_padding = |byte: u8| byte == b' ' || byte == b'\t' && delimiter == SPACES;
        let is_delimiter = |byte: u8| byte == delimiter || byte == b'\t' && delimiter == SPACES;
        let is_end = |byte: u8| is_delimiter(byte) || byte == b'\n' || byte == b'\r';
        let mut start = 0;
        loop {
            // Spaces between a delimiter and a quote do not stop the quote from opening the cell.
            let first = start + text[start..].iter().take_while(|&&byte| is_padding(byte)).count();
            let end = match text.get(first) {
                None | Some(b'\r' | b'\n') if delimiter == SPACES => return first,
                Some(b'"') => {
                    let closing = text[first + 1..].iter().position(|&byte| byte == b'"');
                    let end = closing.map(|length| first + length + 2);
                    let (end, cell) = match end.filter(|&end| text.get(end).is_none_or(|&byte| is_end(byte)))
                    {
                        Some(end) => (end, &text[first + 1..end - 1]),
                        None => self.unquote(text, first),
                    };
                    visit(&text[first..end], cell);
                    end
                }
                _ => {
                    let end = first + text[first..].iter().take_while(|&&byte| !is_end(byte)).count();
                    let cell = &text[if delimiter == SPACES { first } else { start }..end];
                    visit(cell, cell);
                    end
                }
            };
            if !text.get(end).is_some_and(|&byte| is_delimiter(byte)) {
                return end;
            }
            start = end + 1;
        }
    }

    /// The end and the contents of the cell that a quote opens at `at`.
    fn unquote(&mut self, text: &[u8], mut at: usize) -> (usize, &[u8]) {
        self.quoted.reset();
        let mut filled = 0;
        loop {
            let (result, read, written) = self.quoted.read_field(&text[at..], &mut self.unquoted[filled..]);
            (at, filled) = (at + read, filled + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.unquoted.resize(2 * filled + 256, 0),
                // What was last read is the delimiter or line end, unless the text has run out.
                _ => return (at - usize::from(read > 0), &self.unquoted[..filled]),
            }
        }
    }

    /// The next row at or after `at`, without its line end. Blank lines are passed over.
    ///
    /// A stray quote would swallow the rows after it, so one that does not close is an error.
    #[inline]
    pub fn next_row(&mut self, text: &[u8], mut at: usize) -> Result<Option<Range<usize>>, Endless> {
        while at < text.len() {
            let rest = within_reach(text, at);
            let mut length = memchr3(b'\n', b'\r', b'"', rest).unwrap_or(rest.len());
            if rest.get(length) == Some(&b'"') {
                let mut is_closed = true;
                length = self.parse_quoted(rest, |typed, cell| {
                    // A cell that simply lies between two quotes is not in doubt.
                    let is_simple =
                        typed.len() == cell.len() + 2 && typed.ends_with(b"\"") && !cell.ends_with(b"\"");
                    if typed.starts_with(b"\"") && !is_simple {
                        let typed = typed.trim_ascii_end();
                        is_closed &= memchr2(b'\n', b'\r', cell).is_none() && typed[1..].contains(&b'"')
                            || is_well_quoted(typed);
                    }
                });
                is_closed.then_some(()).ok_or(Endless::OpenQuote(at))?;
            }
            if length > MAX_ROW_BYTES {
                return Err(Endless::TooLong(at));
            }
            // Old programs end a page with 0x0c, and a file with 0x1a.
            let is_padding =
                |&byte: &u8| matches!(byte, b' ' | 0x0c | 0x1a) || byte == b'\t' && self.delimiter != byte;
            if !rest[..length].iter().all(is_padding) {
                return Ok(Some(at..at + length));
            }
            at += length + 1;
        }
        Ok(None)
    }
}

/// The text from `at` on, as far as shows whether its row is too long.
fn within_reach(text: &[u8], at: usize) -> &[u8] {
    &text[at..text.len().min(at + MAX_ROW_BYTES + 1)]
}

/// The end of the line that holds a byte, or a place past the longest row.
pub fn line_end(text: &[u8], at: usize) -> usize {
    let rest = within_reach(text, at);
    at + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())
}

/// Whether a cell ends with its closing quote, and doubles every quote inside.
fn is_well_quoted(typed: &[u8]) -> bool {
    let inside = typed[1..].strip_suffix(b"\"");
    inside.is_some_and(|inside| inside.split(|&byte| byte != b'"').all(|quotes| quotes.len() % 2 == 0))
}

/// Cells are too short to repay a call to memchr each, so this looks at 8 bytes at a time in place.
#[inline(always)]
fn for_each_match(text: &[u8], byte: u8, mut visit: impl FnMut(usize)) {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(word) ^ u64::from_ne_bytes([byte; 8]);
        let mut matches = !(((differences & LOW) + LOW) | differences | LOW);
        while matches != 0 {
            visit(8 * index + matches.trailing_zeros() as usize / 8);
            matches &= matches - 1;
        }
    }
    (text.len() - rest.len()..text.len()).filter(|&at| text[at] == byte).for_each(visit);
}

/// Consecutive rows.
pub struct Part {
    start: usize,
    /// Each row's start and end, from `start`.
    spans: Vec<[u32; 2]>,
    pub has_quotes: bool,
}

impl Part {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn span(&self, row: usize) -> Range<usize> {
        self.start + self.spans[row][0] as usize..self.start + self.spans[row][1] as usize
    }

    pub fn pop(&mut self) {
        self.spans.pop();
    }

    fn end(&self) -> usize {
        self.start + self.spans.last().map_or(0, |span| span[1] as usize)
    }

    /// The rows that start in `range`, which itself starts between rows.
    fn read(text: &[u8], range: Range<usize>, delimiter: u8) -> Result<Self, Endless> {
        let has_quotes = memchr(b'"', &text[range.clone()]).is_some();
        let (mut splitter, mut spans, mut at) = (Splitter::new(delimiter), Vec::new(), range.start);
        while at < range.end {
            let Some(row) = splitter.next_row(text, at)?.filter(|row| row.start < range.end) else { break };
            spans.push([row.start, row.end].map(|at| (at - range.start) as u32));
            at = row.end + if text[row.end..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        spans.shrink_to_fit();
        Ok(Self { start: range.start, spans, has_quotes })
    }
}

/// Finds every row from `start` on, in parallel.
pub fn parts(text: &[u8], start: usize, delimiter: u8) -> Result<Vec<Part>> {
    let mut cuts = vec![start];
    while let Some(&last) = cuts.last().filter(|&&last| last < text.len() || cuts.len() == 1) {
        cuts.push(line_end(text, text.len().min(last + PART_BYTES)));
    }
    let guesses: Vec<_> =
        cuts.par_windows(2).map(|cut| Part::read(text, cut[0]..cut[1], delimiter)).collect();
    let (mut parts, mut end) = (Vec::new(), start);
    for (guess, cut) in guesses.into_iter().zip(cuts.windows(2)) {
        // A cut that fell inside a quoted cell shows up as a row running past it.
        let part = if end <= cut[0] { guess } else { Part::read(text, end..cut[1].max(end), delimiter) };
        end = parts.push_mut(part.map_err(|endless| endless.explain(text))?).end();
    }
    Ok(parts)
}

/// Makes a row of each blank line from `start` on. In a table of one column, that is a missing value.
pub fn keep_blank_lines(text: &[u8], start: usize, parts: &mut Vec<Part>) -> Result<()> {
    // Python's csv module on Windows ends lines with "\r\r\n", so a "\r" counts only if there is no "\n".
    let blank_lines = |gap: Range<usize>| {
        let line_end = if text[gap.clone()].contains(&b'\n') { b'\n' } else { b'\r' };
        // The first line end belongs to the row before.
        gap.filter(move |&at| text[at] == line_end).skip(1).map(|at| at..at)
    };
    parts.push(Part { start: text.len(), spans: Vec::new(), has_quotes: false });
    let (mut end, last) = (start, parts.len() - 1);
    for (index, part) in parts.iter_mut().enumerate() {
        let (start, mut spans) = (end, Vec::with_capacity(part.len()));
        let mut push = |span: Range<usize>| {
            spans.push([u32::try_from(span.start - start)?, u32::try_from(span.end - start)?]);
            anyhow::Ok(())
        };
        for row in (0..part.len()).map(|row| part.span(row)) {
            if row.start > end + 1 {
                blank_lines(end..row.start).try_for_each(&mut push)?;
            }
            end = row.end;
            push(row)?;
        }
        if index == last {
            blank_lines(end..text.len()).try_for_each(push)?;
        }
        (part.start, part.spans) = (start, spans);
    }
    Ok(())
}

/// The number, from 1, of the line that holds a byte.
pub fn line_of(text: &[u8], at: usize) -> usize {
    let ends = memchr::memchr2_iter(b'\n', b'\r', &text[..at]);
    1 + ends.filter(|&end| !text[end..].starts_with(b"\r\n")).count()
}
