//! The rule that makes a point core, with and without weights.

use std::borrow::Cow;

use crate::runtime::{Error, Result};

/// Checked sample weights, one a row.
pub(crate) struct Weights<'a> {
    pub values: Cow<'a, [f64]>,
    pub any_negative: bool,
    /// Any order of summing some of the weights is within this share of their total magnitude from
    /// the sum in row order.
    rounding: f64,
}

impl<'a> Weights<'a> {
    pub fn new(values: Cow<'a, [f64]>, rows: usize) -> Result<Self> {
        if values.len() != rows {
            return Err(Error::WeightCount { rows, found: values.len() });
        }
        if let Some(row) = values.iter().position(|weight| !weight.is_finite()) {
            return Err(Error::WeightNotFinite { row, value: values[row] });
        }
        // Multiples of 1/256 add up exactly while the total stays below 2^45. Otherwise each of two
        // sums of m terms is within (m − 1)·2^−53·Σ|w| of the truth, to first order.
        let magnitude: f64 = values.iter().map(|weight| weight.abs()).sum();
        let is_exact = magnitude < (1u64 << 44) as f64
            && values.iter().all(|weight| (weight * 256.0) as i64 as f64 == weight * 256.0);
        let rounding = if is_exact { 0.0 } else { 2.0 * rows as f64 * f64::EPSILON };
        let any_negative = values.iter().any(|&weight| weight < 0.0);
        Ok(Self { values, any_negative, rounding })
    }
}

/// Weights added up in any order.
#[derive(Debug, Clone, Copy, Default, bytemuck::Zeroable)]
pub(crate) struct Tally {
    pub sum: f64,
    pub magnitude: f64,
}

impl Tally {
    pub fn of(weight: f64) -> Self {
        Self { sum: weight, magnitude: weight.abs() }
    }
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, magnitude: self.magnitude + other.magnitude }
    }
}

/// How many neighbours, or how much of their weight, make a point core.
#[derive(Clone, Copy)]
pub(crate) struct Density<'a> {
    pub min_samples: usize,
    pub weights: Option<&'a Weights<'a>>,
}

impl Density<'_> {
    /// The neighbour count that makes an unweighted point core.
    pub fn count(&self) -> u32 {
        self.min_samples.try_into().unwrap_or(u32::MAX)
    }

    /// Whether every point is core, with no need to count.
    pub fn is_always_met(&self) -> bool {
        self.min_samples == 1 && self.weights.is_none()
    }

    pub fn weight(&self, row: u32) -> f64 {
        self.weights.map_or(1.0, |weights| weights.values[row as usize])
    }

    /// Whether a point whose neighbours add up to `tally` is core, unless rounding could change it.
    pub fn verdict(&self, tally: Tally) -> Option<bool> {
        let doubt = tally.magnitude * self.weights.map_or(0.0, |weights| weights.rounding);
        let needed = self.min_samples as f64;
        if !doubt.is_finite() {
            None
        } else if tally.sum - doubt >= needed {
            Some(true)
        } else {
            (tally.sum + doubt < needed).then_some(false)
        }
    }

    /// Whether some of a point's neighbours already make it core, whatever the others weigh.
    pub fn is_reached(&self, tally: Tally) -> bool {
        !self.weights.is_some_and(|weights| weights.any_negative) && self.verdict(tally) == Some(true)
    }

    /// The verdict by definition: all of a point's neighbours, itself included, summed in row order.
    pub fn exact_verdict(&self, neighbors: &mut [u32]) -> bool {
        neighbors.sort_unstable();
        neighbors.iter().map(|&row| self.weight(row)).sum::<f64>() >= self.min_samples as f64
    }
}
