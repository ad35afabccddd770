//! Working out a table's delimiter, title and header from its first lines.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, bail};

use super::number::{is_missing, is_number, is_number_like};
use super::options::TextArgs;
use super::split::{Endless, SPACES, Splitter, line_end, line_of};

/// In order of preference. A comma comes after those that leave it free to be a decimal mark.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', SPACES];
const SAMPLE_LINES: usize = 200;
/// Lines of a wide table are sampled until they reach this many bytes.
const SAMPLE_BYTES: usize = 1 << 16;

pub struct Layout {
    pub delimiter: u8,
    pub header: Option<Vec<Vec<u8>>>,
    /// The header, or else the first row.
    pub first_line: Range<usize>,
    /// Where the rows start.
    pub body: usize,
    /// The lines above the table that are neither blank nor skipped on request.
    pub title_lines: usize,
    /// Whether the first column holds row names, for which R writes no name in the header.
    pub has_row_names: bool,
    /// The number on a line of its own above the rows, as a .pts file has.
    pub declared_rows: Option<usize>,
}

struct Line {
    span: Range<usize>,
    cells: Vec<Vec<u8>>,
    is_comment: bool,
}

fn sample(text: &[u8], start: usize, delimiter: u8) -> Result<Vec<Line>> {
    let (mut splitter, mut lines, mut at) = (Splitter::new(delimiter), Vec::new(), start);
    let mut plain = 0;
    while plain < SAMPLE_LINES && (plain < 20 || at - start < SAMPLE_BYTES) {
        let span = match splitter.next_row(text, at) {
            Ok(None) => break,
            Ok(Some(span)) => span,
            // A stray quote may be an artefact of the wrong delimiter, or part of a title.
            Err(Endless::OpenQuote(at)) => at..line_end(text, at),
            Err(too_long) => return Err(too_long.explain(text)),
        };
        let line = &text[span.clone()];
        // NumPy writes a header as "# x y". A "#" can also be a column's name, or start a row's first cell.
        let words = line.strip_prefix(b"# ");
        let cells = splitter.owned_cells(words.unwrap_or(line));
        let is_prose = || !line.starts_with(&[b'#', delimiter]) && !cells.iter().any(|cell| is_number(cell));
        let is_comment = words.is_some()
            || line.starts_with(b"#") && !line.ends_with(b"!") && !is_missing(&cells[0]) && is_prose();
        (at, plain) = (span.end, plain + usize::from(!is_comment));
        lines.push(Line { span, cells, is_comment });
    }
    Ok(lines)
}

/// The most common number of cells in a line; of those that tie, the latest.
fn usual_width(lines: &[Line]) -> usize {
    let widths = || lines.iter().filter(|line| !line.is_comment).map(|line| line.cells.len());
    widths().max_by_key(|&width| widths().filter(|&other| other == width).count()).unwrap_or(0)
}

/// How well a delimiter explains the lines: whether it finds numbers, the lines that agree in width, and
/// the digits that end up in numbers.
fn fit(lines: &[Line], delimiter: u8) -> Option<(bool, usize, usize)> {
    let width = usual_width(lines);
    let agreeing = || lines.iter().filter(|line| line.cells.len() == width && !line.is_comment);
    let cells = || agreeing().flat_map(|line| &line.cells);
    let is_cut_short = |cell: &Vec<u8>| cell.ends_with(b",") || cell.ends_with(b";");
    if width < 2
        || delimiter == SPACES && cells().filter(|cell| is_cut_short(cell)).count() > agreeing().count() / 2
    {
        return None;
    }
    let digits =
        cells().filter(|cell| is_number_like(cell)).flatten().filter(|byte| byte.is_ascii_digit()).count();
    Some((digits > 0, agreeing().count(), digits))
}

impl Layout {
    pub fn detect(text: &[u8], args: &TextArgs) -> Result<Self> {
        let mut start = 0;
        for _ in 0..args.skip_lines.unwrap_or(0).min(text.len()) {
            let end = line_end(text, start);
            start = text.len().min(end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 });
        }
        let fallback = if args.decimal == Some(b',') { b';' } else { b',' };
        let delimiter = args.delimiter.unwrap_or_else(|| {
            let fits = DELIMITERS.iter().rev().filter_map(|&delimiter| {
                let lines = sample(text, start, delimiter).ok()?;
                let has_quotes = || lines.iter().any(|line| text[line.span.clone()].contains(&b'"'));
                // Unquoted commas cannot be both the delimiter and the decimal mark.
                (delimiter != b',' || fallback == b',' || has_quotes())
                    .then_some((fit(&lines, delimiter)?, delimiter))
            });
            fits.max_by_key(|&(fit, _)| fit).map_or(fallback, |(_, delimiter)| delimiter)
        });
        let lines = sample(text, start, delimiter)?;
        let end = text.len();
        let empty = Self {
            delimiter,
            header: None,
            first_line: end..end,
            body: end,
            title_lines: 0,
            has_row_names: false,
            declared_rows: None,
        };
        let comments = lines.iter().take_while(|line| line.is_comment).count();
        if let [first, rows @ ..] = &lines[comments..]
            && starts_with_row(rows)
        {
            if let Some(count) = row_count(first, rows).filter(|_| !args.header) {
                let first_line = rows[0].span.clone();
                let (body, declared_rows) = (first_line.start, Some(count));
                return Ok(Self { first_line, body, title_lines: comments, declared_rows, ..empty });
            }
            if let Some(unnamed) = unnamed_column(text, first, rows).filter(|_| !args.no_header) {
                let mut header = first.cells.clone();
                header.insert(unnamed, Vec::new());
                return Ok(Self {
                    header: Some(header),
                    first_line: rows[0].span.clone(),
                    body: first.span.end,
                    title_lines: comments,
                    has_row_names: unnamed == 0,
                    ..empty
                });
            }
        }
        let (first, is_header) = match (args.header, args.no_header) {
            (true, _) if args.skip_lines.is_some() => (0, true),
            (true, _) => find_start(text, &lines, true).map(|(first, _)| (first, true))?,
            (_, true) => (comments, false),
            _ => find_start(text, &lines, args.skip_lines.is_some())?,
        };
        let Some(line) = lines.get(first) else { return Ok(Self { title_lines: first, ..empty }) };
        Ok(Self {
            header: is_header.then(|| line.cells.clone()),
            first_line: line.span.clone(),
            body: if is_header { line.span.end } else { line.span.start },
            title_lines: first,
            ..empty
        })
    }
}

/// Whether the first line has numbers where the last has, and so is not a header.
fn starts_with_row(lines: &[Line]) -> bool {
    let Some((first, last)) = lines.first().zip(lines.last()) else { return false };
    let mut pairs = first.cells.iter().zip(&last.cells);
    first.cells.iter().any(|cell| is_number(cell))
        && pairs.all(|(first, last)| !is_number(last) || is_number(first) || is_missing(first))
}

/// The number of points, if `line` is a lone whole number above rows that can hold x, y and z.
fn row_count(line: &Line, rows: &[Line]) -> Option<usize> {
    let [count] = &line.cells[..] else { return None };
    str::from_utf8(count).ok()?.trim().parse().ok().filter(|_| rows[0].cells.len() >= 3)
}

/// Which column has no name, if `line` is a header that is one cell short. It is the last where each row
/// ends with a delimiter, and the first where the rows start with R's row names.
fn unnamed_column(text: &[u8], line: &Line, rows: &[Line]) -> Option<usize> {
    let names = line.cells.len();
    if rows[0].cells.len() != names + 1 || line.cells.iter().any(|cell| is_number(cell)) {
        return None;
    }
    let all_differ = rows.iter().map(|row| &row.cells[0]).collect::<HashSet<_>>().len() == rows.len();
    let is_quoted = |line: &Line| text[line.span.start] == b'"';
    let is_row_name = |(at, row): (usize, &Line)| {
        let name = &row.cells[0];
        is_quoted(row) && is_quoted(line) || !is_number_like(name) || *name == (at + 1).to_string().as_bytes()
    };
    if rows.iter().all(|row| row.cells.last().is_some_and(|cell| cell.trim_ascii().is_empty())) {
        Some(names)
    } else {
        (all_differ && rows.iter().enumerate().all(is_row_name)).then_some(0)
    }
}

/// The table's first line, and whether it is a header. Only a line above a header, or a comment, is ever
/// taken for a title, so no row is lost. `is_settled` means that the user has dealt with the doubts.
fn find_start(text: &[u8], lines: &[Line], is_settled: bool) -> Result<(usize, bool)> {
    let width = usual_width(lines);
    let full: Vec<&Line> =
        lines.iter().filter(|line| line.cells.len() == width && !line.is_comment).collect();
    // Titles and headers are among the first lines, so the later ones show which columns hold numbers.
    let later = &full[full.len() / 2..];
    let is_numeric = |&column: &usize| {
        let cells = || later.iter().map(|line| &line.cells[column]).filter(|cell| !is_missing(cell));
        let numbers = cells().filter(|cell| is_number_like(cell)).count();
        numbers > 0 && 2 * numbers >= cells().count()
    };
    let numeric: Vec<usize> = (0..width).filter(is_numeric).collect();
    let first_plain = lines.iter().take_while(|line| line.is_comment).count();
    if numeric.is_empty() {
        let has_number =
            lines.get(first_plain).is_some_and(|line| line.cells.iter().any(|cell| is_number(cell)));
        return Ok((first_plain, !has_number));
    }

    let is_word = |cell: &Vec<u8>| !is_missing(cell) && !is_number_like(cell);
    let is_row = |line: &Line| {
        let cells = || numeric.iter().map(|&column| &line.cells[column]);
        line.cells.len() == width && !cells().any(is_word) && cells().any(|cell| is_number_like(cell))
    };
    let has_one_column =
        later.iter().all(|line| line.cells[1..].iter().all(|cell| cell.trim_ascii().is_empty()));
    // A spreadsheet pads a title with empty cells, and pandas leaves the first name empty.
    let is_header = |line: &Line| {
        let cells = || numeric.iter().map(|&column| &line.cells[column]);
        let named = line.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let words = cells().filter(|cell| is_word(cell)).count();
        line.cells.len() == width
            && (named > 1 || has_one_column || line.cells[0].is_empty())
            && words > 0
            && (!cells().any(|cell| is_number_like(cell)) || 2 * words > numeric.len())
    };
    let first_row = lines.iter().position(|line| !line.is_comment && is_row(line)).unwrap_or(lines.len());
    let number = |at: usize| line_of(text, lines[at].span.start);
    let is_candidate =
        |&at: &usize| !lines[at].is_comment && lines[at].cells.len() == width && is_header(&lines[at]);
    match (0..first_row).filter(is_candidate).collect::<Vec<_>>()[..] {
        [first, second, ..] if !is_settled => bail!(
            "lines {} and {} both look like the header; if it is the second, add --skip-lines {}, and otherwise \
             remove the second",
            number(first),
            number(second),
            number(second) - 1
        ),
        [first, ..] => return Ok((first, true)),
        [] => {}
    }
    if let Some(last) =
        first_plain.checked_sub(1).filter(|&last| lines[last].cells.len() == width && is_header(&lines[last]))
    {
        return Ok((last, true));
    }
    if first_plain == first_row && !is_settled && counts_columns(&lines[first_row], &full[1..], &numeric) {
        bail!(
            "line {} could be a header of numbers or the first row; add --header or --no-header",
            number(first_row)
        );
    }
    Ok((first_plain, false))
}

/// Whether a line counts up like the column names 0, 1, 2 or 2020, 2021, above rows of fractions.
fn counts_columns(line: &Line, rows: &[&Line], numeric: &[usize]) -> bool {
    let integer = |cell: &[u8]| str::from_utf8(cell).ok()?.trim().parse::<i32>().ok();
    let named = || numeric.iter().copied().filter(|&column| column > 0 || !line.cells[0].is_empty());
    let names: Option<Vec<i32>> = named().map(|column| integer(&line.cells[column])).collect();
    let counts_up = |names: &[i32]| names.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
    let has_fractions = || rows.iter().all(|row| named().all(|column| integer(&row.cells[column]).is_none()));
    names.is_some_and(|names| {
        let is_telling = names.len() > 3 || line.cells[0].is_empty() || has_fractions();
        (names.len() > 1 || names == [0]) && !rows.is_empty() && counts_up(&names) && is_telling
    })
}
