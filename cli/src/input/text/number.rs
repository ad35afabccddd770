//! Numbers as people type them.

use crate::input::table::exactly;

/// Whether a cell stands for no value, as R, pandas, SQL dumps and spreadsheets write that.
pub fn is_missing(cell: &[u8]) -> bool {
    const WORDS: [&str; 12] = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "?", "."];
    WORDS.iter().any(|word| cell.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

/// How one column writes its numbers.
#[derive(Debug, Clone, Copy)]
pub struct Notation {
    /// `.` or `,`.
    pub decimal: u8,
    /// Whether the user named the mark, so that the other one can only group thousands.
    pub is_stated: bool,
    /// Whether the mark is only a guess, so that `1.000` or `1,000` could as well be a thousand.
    pub is_in_doubt: bool,
}

impl Notation {
    /// A cell's value, NaN if it is missing, or what is wrong with it.
    #[inline]
    pub fn parse(self, cell: &[u8]) -> Result<f64, String> {
        let mut swapped = [0; 32];
        let plain = match swapped.get_mut(..cell.len()) {
            _ if self.decimal == b'.' => cell,
            Some(swapped) => {
                let swap = |&byte| {
                    if byte == b',' {
                        b'.'
                    } else if byte == b'.' {
                        b','
                    } else {
                        byte
                    }
                };
                swapped.iter_mut().zip(cell).for_each(|(out, byte)| *out = swap(byte));
                swapped
            }
            None => &[],
        };
        let could_be_thousands = self.is_in_doubt && matches!(plain, [.., b'.', _, _, _]);
        match fast_float2::parse::<f64, _>(plain) {
            Ok(value) if value.abs() < (1u64 << 53) as f64 && !could_be_thousands => Ok(value),
            _ => self.parse_slowly(cell),
        }
    }

    #[cold]
    fn parse_slowly(self, cell: &[u8]) -> Result<f64, String> {
        if is_missing(cell) {
            return Ok(f64::NAN);
        }
        let text = String::from_utf8_lossy(cell);
        let (text, decimal) = (text.trim(), char::from(self.decimal));
        let other = if decimal == '.' { ',' } else { '.' };
        let Some((plain, is_ambiguous)) = plain_form(text, decimal) else {
            return Err(match plain_form(text, other) {
                Some(_) => format!(
                    "{text:?} has the decimal mark '{other}', but the column is read with '{decimal}'; use one mark, and name it with --decimal"
                ),
                None => format!("{text:?} is not a number"),
            });
        };
        if is_ambiguous && !self.is_stated
            || self.is_in_doubt && plain_form(text, other).is_some() && text.contains(decimal)
        {
            return Err(format!(
                "{text:?} could have a decimal mark or a thousands separator; add --decimal . or --decimal ,"
            ));
        }
        plain.parse().map_or_else(|_| plain.parse().map_err(|_| format!("{text:?} is not a number")), exactly)
    }
}

/// A number with a decimal point and no grouping, and whether its only mark could also be read as decimal.
fn plain_form(text: &str, decimal: char) -> Option<(String, bool)> {
    let text = text.replace('\u{2212}', "-");
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let (whole, fraction) = unsigned.split_once(decimal).map_or((unsigned, None), |(a, b)| (a, Some(b)));
    let separator = whole.chars().find(|mark| ",.' \u{a0}\u{202f}\u{2009}\u{2019}".contains(*mark));
    let groups: Vec<&str> = whole.split(separator.unwrap_or(decimal)).collect();
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
    {
        let has_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && rest.iter().all(|group| group.len() == 3)
            && groups.iter().all(|group| has_digits(group));
        is_grouped.then_some(())?;
    }
    let sign = &text[..text.len() - unsigned.len()];
    let point = if fraction.is_some() { "." } else { "" };
    let plain = format!("{sign}{}{point}{}", groups.concat(), fraction.unwrap_or_default());
    plain.parse::<f64>().ok()?;
    Some((plain, groups.len() == 2 && fraction.is_none() && matches!(separator, Some('.' | ','))))
}

/// The decimal marks under which a cell is a number: the point, then the comma.
fn readings(cell: &[u8]) -> [bool; 2] {
    if cell.trim_ascii().first().is_none_or(|first| first.is_ascii_alphabetic() && cell.len() > 8) {
        return [false; 2];
    }
    let text = String::from_utf8_lossy(cell);
    ['.', ','].map(|decimal| plain_form(text.trim(), decimal).is_some())
}

/// Whether a cell is a number in some notation.
pub fn is_number(cell: &[u8]) -> bool {
    !is_missing(cell) && (fast_float2::parse::<f64, _>(cell).is_ok() || readings(cell) != [false; 2])
}

/// Whether a cell is a number, or one dressed up: `$5`, `5%`, `(5)`, `5-`, `5°`, `'5`. A column of those is
/// not quietly left out as text.
pub fn is_number_like(cell: &[u8]) -> bool {
    let is_dressing = |mark: char| mark.is_whitespace() || "$€£¥%()-°'=\"\u{fffd}".contains(mark);
    is_number(cell) || is_number(String::from_utf8_lossy(cell).trim_matches(is_dressing).as_bytes())
}

/// Whether these cells have whole numbers with no mark, and none of a thousand or more. That is how a
/// column with thousands separators looks, and not how one with three decimals does.
pub fn has_only_small_integers<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let integers = cells.filter_map(|cell| str::from_utf8(cell).ok()?.trim().parse::<i64>().ok());
    integers.map(i64::unsigned_abs).max().is_some_and(|largest| (1..1000).contains(&largest))
}

/// The decimal mark that most of these cells prove, if any does.
pub fn proven_mark<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Option<u8> {
    let marked = cells.filter(|cell| memchr::memchr2(b'.', b',', cell).is_some());
    let lead: i32 = marked.map(readings).map(|[point, comma]| i32::from(comma) - i32::from(point)).sum();
    (lead != 0).then_some(if lead > 0 { b',' } else { b'.' })
}
