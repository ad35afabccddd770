//! The cluster count, the noise share and the largest cluster's share, against eps.

use std::ops::Range;

use corescan::{Metric, SweepPoint};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::lines::{BLUE_LINE, GREY_LINE, ORANGE_LINE, grid, line, with_unit};
use super::{Drawn, Picture, Pixels, frame};
use crate::values::unit;
use crate::words::rounded;

const GREEN_LINE: RGBColor = RGBColor(30, 150, 80);

pub struct Sweep<'a> {
    /// In rising order of eps, and not empty.
    pub points: &'a [SweepPoint],
    pub min_samples: usize,
    pub metric: Metric,
    /// The eps that the auto rule chooses.
    pub choice: Option<f64>,
}

/// An axis that is linear or logarithmic, with round ticks either way.
#[derive(Clone)]
struct Axis {
    range: Range<f64>,
    /// The axis is linear in ln(value + this), which leaves room for a count of 0.
    log_offset: Option<f64>,
    has_whole_ticks: bool,
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, limit: (i32, i32)) -> i32 {
        let place = |value: f64| self.log_offset.map_or(value, |offset| (value + offset).ln());
        RangedCoordf64::from(place(self.range.start)..place(self.range.end)).map(&place(value), limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let most = hint.max_num_points();
        let round = |digits: &[f64]| {
            let powers =
                (-307..308).flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)));
            let inside =
                powers.chain([0.0]).filter(|&value| self.range.start <= value && value <= self.range.end);
            inside.filter(|value| !self.has_whole_ticks || value.fract() == 0.0).collect::<Vec<_>>()
        };
        if self.log_offset.is_none() {
            let ticks = RangedCoordf64::from(self.range()).key_points(hint).into_iter();
            return ticks
                .filter(|value| !self.has_whole_ticks || (value - value.round()).abs() < 1e-6)
                .collect();
        }
        let ticks = Some(round(&[1.0, 2.0, 5.0])).filter(|ticks| ticks.len() <= most);
        let ticks = ticks.unwrap_or_else(|| round(&[1.0]));
        ticks.iter().copied().step_by(ticks.len().div_ceil(most.max(1)).max(1)).take(most).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl Sweep<'_> {
    /// Logarithmic if the values are spread more evenly that way.
    fn eps_axis(&self) -> Axis {
        let at = |index: usize| self.points[index].eps.clamp(1e-300, 1e300);
        let (low, middle, high) = (at(0), at(self.points.len() / 2), at(self.points.len() - 1));
        let is_log = high > 8.0 * low && middle < 0.4 * high;
        let range = if high > low * (1.0 + 1e-9) { low..high } else { 0.5 * low..1.5 * high };
        Axis { range, log_offset: is_log.then_some(0.0), has_whole_ticks: false }
    }

    fn curve(&self, value: fn(&SweepPoint) -> f64) -> Vec<(f64, f64)> {
        self.points.iter().map(|point| (point.eps.clamp(1e-300, 1e300), value(point))).collect()
    }
}

impl Picture for Sweep<'_> {
    fn draw<B: DrawingBackend>(&self, canvas: &DrawingArea<B, Shift>) -> Drawn<Option<Pixels>, B> {
        let (upper, lower) = canvas.split_vertically(super::SIZE.1 / 2);
        let eps = with_unit("eps", self.metric);

        let most = self.points.iter().map(|point| point.clusters).max().unwrap_or(0) as f64;
        let counts = Axis {
            range: 0.0..1.1 * most.max(1.0),
            log_offset: (most > 20.0).then_some(1.0),
            has_whole_ticks: true,
        };
        let marked = self.choice.filter(|eps| self.eps_axis().range.contains(eps));
        let mark = |top: f64| Vec::from_iter(marked.into_iter().flat_map(|eps| [(eps, 0.0), (eps, top)]));
        let choice = self.choice.map(|eps| {
            let place = if marked.is_some() { "in green" } else { "out of view" };
            format!("; auto chooses {}{}, {place}", rounded(eps), unit(self.metric))
        });
        let title = format!("Clusters at min-samples {}{}", self.min_samples, choice.unwrap_or_default());
        let top = counts.range.end;
        let mut chart = frame(&upper, &title).build_cartesian_2d(self.eps_axis(), counts)?;
        grid(&mut chart, &eps, "clusters")?;
        let clusters = self.curve(|point| point.clusters as f64);
        chart.draw_series(clusters.iter().map(|&point| Circle::new(point, 3, BLUE_LINE.filled())))?;
        line(&mut chart, BLUE_LINE, clusters)?;
        line(&mut chart, GREEN_LINE, mark(top))?;

        let mut chart = frame(&lower, "Noise in grey, the largest cluster in orange")
            .build_cartesian_2d(self.eps_axis(), 0.0..102.0)?;
        grid(&mut chart, &eps, "rows (%)")?;
        line(&mut chart, GREY_LINE, self.curve(|point| 100.0 * point.noise_share))?;
        line(&mut chart, ORANGE_LINE, self.curve(|point| 100.0 * point.largest_share))?;
        line(&mut chart, GREEN_LINE, mark(102.0))?;

        Ok(None)
    }
}
