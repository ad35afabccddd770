//! Wording that messages share.

use std::io::Write;
use std::time::Duration;

/// Writes a line to standard error, which may be closed.
pub fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// What comes between a message and the command that it suggests.
const BEFORE_COMMAND: &str = "\n  corescan ";

/// An error and its causes on one line, then any command that it suggests.
pub fn describe(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> = Vec::new();
    for cause in error.chain().map(|cause| cause.to_string()) {
        // A parser's dump of its own state follows on indented lines.
        let cause = cause.split("\n\t").next().unwrap_or_default().to_owned();
        // Some libraries repeat the cause in their own message.
        if !causes.last().is_some_and(|outer| outer.ends_with(&cause)) {
            causes.push(cause);
        }
    }
    let text = causes.join(": ");
    let (message, command) = text.split_at(text.rfind(BEFORE_COMMAND).unwrap_or(text.len()));
    // Messages quote the file, whose cells can be long and can hold anything.
    let mut message = message.to_owned();
    if message.len() > 900 {
        message.replace_range(
            message.floor_char_boundary(400)..message.floor_char_boundary(message.len() - 400),
            " ... ",
        );
    }
    message.replace(char::is_control, " ") + command
}

/// "1 row", "12,000 rows".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// "a, b, c", with the middle left out of a long list.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let names: Vec<String> = names.iter().map(|name| name.as_ref().replace(char::is_control, " ")).collect();
    match &names[..] {
        [.., last] if names.len() > 24 => {
            format!("{}, ..., {last} ({} in all)", names[..3].join(", "), names.len())
        }
        _ => names.join(", "),
    }
}

pub fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 1.0 => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{seconds:.2} s"),
    }
}

/// A number with every digit that it needs, and an exponent where that is shorter.
pub fn exact(value: f64) -> String {
    let text = format!("{value:?}");
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

/// A number to this many significant digits.
pub fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().ok().filter(|short: &f64| short.is_finite()).unwrap_or(value)
}

/// A number to 3 significant digits, as text.
pub fn rounded(value: f64) -> String {
    exact(to_digits(value, 3))
}

/// The command as it was typed, without the options in `remove` and with the words in `add`, on a line of
/// its own.
pub fn command_with(remove: &[&str], add: &[&str]) -> String {
    let mut typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::new();
    while let Some(word) = typed.next() {
        if remove.contains(&word.as_str()) {
            typed.next();
        } else if !word.split_once('=').is_some_and(|(option, _)| remove.contains(&option)) {
            words.push(word);
        }
    }
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:/=".contains(c))
    };
    let quote = |word: &str| match shlex::try_quote(word) {
        Ok(quoted) if !is_plain(word) => quoted.into_owned(),
        _ => word.to_owned(),
    };
    let words: Vec<String> = words.iter().map(String::as_str).chain(add.iter().copied()).map(quote).collect();
    format!("{BEFORE_COMMAND}{}", words.join(" "))
}
