//! The options that settle how a text table is read.

use clap::Args;

use super::split::SPACES;

#[derive(Args)]
#[command(next_help_heading = "Text tables (worked out from the file unless given)")]
pub struct TextArgs {
    /// One character, tab, or space for runs of spaces
    #[arg(long, value_name = "MARK", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK", value_parser = decimal_mark)]
    pub decimal: Option<u8>,
    /// The table starts with a line of column names
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,
    /// The table starts with a row
    #[arg(long)]
    pub no_header: bool,
    /// Pass over this many lines first
    #[arg(long, value_name = "N")]
    pub skip_lines: Option<usize>,
}

impl TextArgs {
    pub fn is_given(&self) -> bool {
        self.delimiter.or(self.decimal).is_some()
            || self.header
            || self.no_header
            || self.skip_lines.is_some()
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(SPACES),
        &[byte] if !b"\"\r\n.-".contains(&byte) && !byte.is_ascii_alphanumeric() => Ok(byte),
        _ => Err("it must be tab, space or one punctuation mark"),
    }
}

fn decimal_mark(text: &str) -> Result<u8, &'static str> {
    match text {
        "." | "point" => Ok(b'.'),
        "," | "comma" => Ok(b','),
        _ => Err("it must be . or ,"),
    }
}
