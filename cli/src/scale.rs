//! `--scale`: putting columns on a common footing.

use std::str::FromStr;

use anyhow::{Result, ensure};
use corescan::Points;
use ndarray::Array2;
use rayon::prelude::*;

use crate::words::counted;

#[derive(Debug, Clone)]
pub enum Scale {
    /// Left in their own units, on purpose.
    Raw,
    /// To mean 0 and population standard deviation 1.
    Standard,
    /// To median 0 and an interquartile range of 1, which outliers do not sway.
    Robust,
    /// To the range 0 to 1.
    MinMax,
    /// Each column times its factor.
    Factors(Vec<f64>),
}

impl FromStr for Scale {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor =
            |text: &str| text.trim().parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 0.0);
        match text {
            "none" => Ok(Self::Raw),
            "robust" => Ok(Self::Robust),
            "standard" => Ok(Self::Standard),
            "minmax" => Ok(Self::MinMax),
            _ => (text.split(',').map(factor).collect::<Option<_>>().map(Self::Factors))
                .ok_or("it must be standard, robust, minmax, none, or factors that are not negative, such as 1,1,0.4"),
        }
    }
}

impl Scale {
    pub fn check(&self, columns: usize) -> Result<()> {
        if let Self::Factors(factors) = self {
            let (found, needed) = (counted(factors.len(), "factor"), counted(columns, "column"));
            ensure!(factors.len() == columns, "--scale has {found} for {needed}");
        }
        Ok(())
    }

    /// The points, which are finite, after scaling. A constant column becomes 0.
    pub fn apply(&self, points: &Points) -> Result<Points<'static>> {
        let mut scaled = points.view().into_f64()?;
        let (rows, columns) = scaled.dim();
        if scaled.is_empty() {
            return Ok(scaled.into());
        }
        let low = fold_columns(&scaled, f64::INFINITY, |_, low, value| low.min(value));
        let high = fold_columns(&scaled, f64::NEG_INFINITY, |_, high, value| high.max(value));
        let range: Vec<f64> = high.iter().zip(&low).map(|(high, low)| high - low).collect();
        ensure!(range.iter().all(|range| range.is_finite()), corescan::Error::RangeTooWide);
        let (origin, unit) = match self {
            Self::Standard => {
                // Sums are taken in units of the range, so that neither they nor their squares leave f64's.
                let share = |at: usize, value: f64| (value - low[at]) / range[at];
                let sums = fold_columns(&scaled, 0.0, |at, sum, value| sum + share(at, value));
                let mean: Vec<f64> = sums.iter().map(|sum| sum / rows as f64).collect();
                let squares =
                    fold_columns(&scaled, 0.0, |at, sum, value| sum + (share(at, value) - mean[at]).powi(2));
                (0..columns)
                    .map(|at| {
                        (low[at] + mean[at] * range[at], (squares[at] / rows as f64).sqrt() * range[at])
                    })
                    .unzip()
            }
            Self::Robust => {
                let column = |at| Vec::from_iter(scaled.column(at).iter().copied());
                (0..columns).into_par_iter().map(|at| median_and_spread(column(at))).unzip()
            }
            Self::MinMax => (low, range.clone()),
            Self::Raw | Self::Factors(_) => Default::default(),
        };
        let values = scaled.as_slice_mut().expect("a table's points are row-major");
        values.par_chunks_mut(columns).with_min_len(1024).for_each(|row| {
            for (at, value) in row.iter_mut().enumerate() {
                *value = match self {
                    Self::Raw => *value,
                    Self::Factors(factors) => *value * factors[at],
                    _ if range[at] == 0.0 => 0.0,
                    _ => (*value - origin[at]) / unit[at],
                };
            }
        });
        Ok(scaled.into())
    }
}

/// The spread is the interquartile range. Where the middle half of the values are equal, it is the mean
/// distance of the others from them. `values` is not empty.
pub fn median_and_spread(mut values: Vec<f64>) -> (f64, f64) {
    let [low, median, high] = [0.25, 0.5, 0.75].map(|share| {
        let place = share * (values.len() - 1) as f64;
        let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
        below + (rest.iter().copied().reduce(f64::min).unwrap_or(below) - below) * place.fract()
    });
    if high > low {
        return (median, high - low);
    }
    values.retain(|&value| value != median);
    values.sort_unstable_by(f64::total_cmp);
    (median, values.iter().map(|value| (value - median).abs() / values.len() as f64).sum())
}

/// Folds each column in row order, so that the result does not depend on the threads.
fn fold_columns(matrix: &Array2<f64>, start: f64, fold: impl Fn(usize, f64, f64) -> f64) -> Vec<f64> {
    let mut totals = vec![start; matrix.ncols()];
    for row in matrix.as_slice().expect("a table's points are row-major").chunks(matrix.ncols()) {
        for (at, (total, &value)) in totals.iter_mut().zip(row).enumerate() {
            *total = fold(at, *total, value);
        }
    }
    totals
}
