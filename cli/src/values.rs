//! Option values with a syntax of their own.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use corescan::{EpsRule, Metric};

use crate::input::text::SPACES;

/// What `--eps` was given.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Eps {
    Rule(EpsRule),
    /// A number in the unit of the coordinates.
    Plain(f64),
    /// A length on the Earth.
    Metres(f64),
}

impl FromStr for Eps {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, f64); 6] =
            [("km", 1000.0), ("cm", 0.01), ("nmi", 1852.0), ("mi", 1609.344), ("ft", 0.3048), ("m", 1.0)];
        let text = text.trim().to_lowercase();
        if let Ok(rule) = text.parse() {
            return Ok(Self::Rule(rule));
        }
        let unit = UNITS.iter().find_map(|&(unit, metres)| Some((text.strip_suffix(unit)?, metres)));
        let (number, factor) = unit.unwrap_or((&text, 1.0));
        let number: f64 = number.trim().parse().map_err(|_| {
            "eps is a number such as 0.5, a length in m, km, cm, mi, nmi or ft, or auto, empirical or chebyshev"
        })?;
        let eps = corescan::Params::new(number * factor, 1).map_err(|error| error.to_string())?.eps();
        Ok(if unit.is_some() { Self::Metres(eps) } else { Self::Plain(eps) })
    }
}

/// The unit to type after an eps under this metric.
pub fn unit(metric: Metric) -> &'static str {
    if metric == Metric::Haversine { "m" } else { "" }
}

pub fn is_spherical(metric: Metric) -> bool {
    matches!(metric, Metric::Haversine | Metric::HaversineRadians)
}

/// Parses one of a library enum's names, and offers them in help and completions.
pub fn one_of<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = corescan::Error> + Copy + Send + Sync,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|text| text.parse::<T>())
}

pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("it must be a whole number, at least 1")
}

pub fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(SPACES),
        &[byte] if !b"\"\r\n.-".contains(&byte) && !byte.is_ascii_alphanumeric() => Ok(byte),
        _ => Err("it must be tab, space or one punctuation mark"),
    }
}

pub fn decimal_mark(text: &str) -> Result<u8, &'static str> {
    match text {
        "." | "point" => Ok(b'.'),
        "," | "comma" => Ok(b','),
        _ => Err("it must be . or ,"),
    }
}
