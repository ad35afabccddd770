//! Option values with a syntax of their own.

use std::str::FromStr;

use anyhow::bail;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use corescan::{EpsRule, Metric};

use crate::words::{exact, to_digits};

/// A finite, positive distance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Length {
    pub value: f64,
    /// Whether it was typed with a unit, so that `value` is in metres.
    pub is_metres: bool,
}

impl Length {
    /// The value, if the metric can take it. Under a flat metric, only the input can say whether a unit
    /// is allowed: `Selection::measure` does that.
    pub fn under(self, metric: Metric) -> anyhow::Result<f64> {
        match (metric, self.is_metres) {
            (Metric::Haversine, false) => {
                bail!("haversine needs an eps with a unit, such as {0}m or {0}km", exact(self.value))
            }
            (Metric::HaversineRadians, true) => {
                bail!("haversine-radians takes eps as a plain number of radians")
            }
            _ => Ok(self.value),
        }
    }

    /// `others` lists what else the option takes.
    fn parse(text: &str, others: &str) -> Result<Self, String> {
        const UNITS: [(&str, f64); 6] =
            [("km", 1000.0), ("cm", 0.01), ("nmi", 1852.0), ("mi", 1609.344), ("ft", 0.3048), ("m", 1.0)];
        let text = text.trim().to_lowercase();
        let unit = UNITS.iter().find_map(|&(unit, metres)| Some((text.strip_suffix(unit)?, metres)));
        let (number, factor) = unit.unwrap_or((&text, 1.0));
        let number: f64 = number.trim().parse().map_err(|_| {
            format!("eps is a number such as 0.5, or a length in m, km, cm, mi, nmi or ft{others}")
        })?;
        let value = corescan::Params::new(number * factor, 1).map_err(|error| error.to_string())?.eps();
        Ok(Self { value, is_metres: unit.is_some() })
    }
}

impl FromStr for Length {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, "")
    }
}

/// What `cluster --eps` was given.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Eps {
    Rule(EpsRule),
    Given(Length),
}

impl FromStr for Eps {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rule = text.trim().to_lowercase().parse().map(Self::Rule);
        rule.or_else(|_| Length::parse(text, ", or auto, empirical or chebyshev").map(Self::Given))
    }
}

/// What `--min-samples` was given.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MinSamples {
    Auto,
    Given(usize),
}

impl MinSamples {
    pub const USUAL: Self = Self::Given(5);
}

impl FromStr for MinSamples {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        count(text).map(Self::Given).or(Err("it must be a whole number, at least 1, or auto"))
    }
}

/// What `sweep --eps` was given.
#[derive(Debug, Clone)]
pub struct EpsList(pub Vec<Length>);

impl EpsList {
    pub const DEFAULT_COUNT: usize = 20;
    const MAX_COUNT: usize = 10_000;

    fn steps(from: Length, to: Length, count: usize) -> Result<Vec<Length>, String> {
        if !(2..=Self::MAX_COUNT).contains(&count) {
            return Err(format!("FROM:TO:COUNT takes a whole count from 2 to {}", Self::MAX_COUNT));
        }
        if from.is_metres != to.is_metres {
            return Err("give both ends a unit, or neither".into());
        }
        // Rounding makes the third of 0.1:1:10 the 0.3 that a user would type.
        let between = |at: usize| {
            let value = from.value + (to.value - from.value) / (count - 1) as f64 * at as f64;
            Length { value: to_digits(value, 14), ..from }
        };
        Ok((1..count - 1).map(between).chain([from, to]).collect())
    }
}

impl FromStr for EpsList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let length = |text| Length::parse(text, "; a sweep takes FROM:TO:COUNT, or a list with commas");
        let lengths = match text.splitn(3, ':').collect::<Vec<_>>()[..] {
            [from, to] => Self::steps(length(from)?, length(to)?, Self::DEFAULT_COUNT)?,
            [from, to, count] => Self::steps(length(from)?, length(to)?, count.parse().unwrap_or(0))?,
            _ => text.split(',').map(length).collect::<Result<_, _>>()?,
        };
        Ok(Self(lengths))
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

pub fn width(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&width| width >= 3).ok_or("it must be a whole number, at least 3")
}

pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("it must be a whole number, at least 1")
}
