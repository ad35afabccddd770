//! The sorted k-dist and k-dist′ curves, with eps marked.

use corescan::{FoundEps, Metric};
use plotters::coord::Shift;
use plotters::prelude::*;

use super::lines::{BLUE_LINE, GREY_LINE, ORANGE_LINE, grid, line, with_unit};
use super::{Drawn, FONT, Picture, Pixels, frame};
use crate::values::unit;
use crate::words::rounded;

/// A curve is drawn through this many of its points: about two a pixel.
const POINTS: usize = 1500;

pub struct Curves {
    /// k-dist, then k-dist′: the percentage of rows, and the distance.
    curves: [Vec<(f64, f64)>; 2],
    eps: f64,
    k: usize,
    rule: &'static str,
    metric: Metric,
}

fn curve(values: &[f64]) -> Vec<(f64, f64)> {
    // Distances are not negative, so they are ordered as their bits are.
    let mut sorted: Vec<u64> = values.iter().map(|value| value.to_bits()).collect();
    sorted.sort_unstable();
    let (last, steps) = (sorted.len() - 1, sorted.len().min(POINTS) - 1);
    let point = |rank: usize| (100.0 * rank as f64 / last as f64, f64::from_bits(sorted[rank]));
    (0..=steps).map(|step| point(step * last / steps)).collect()
}

impl Curves {
    pub fn new(found: &FoundEps, metric: Metric) -> Self {
        let distances = &found.distances;
        let curves = rayon::join(|| curve(&distances.k_dist), || curve(&distances.k_dist_prime)).into();
        Self { curves, eps: found.eps, k: distances.k, rule: found.rule.name(), metric }
    }
}

impl Picture for Curves {
    fn draw<B: DrawingBackend>(&self, canvas: &DrawingArea<B, Shift>) -> Drawn<Option<Pixels>, B> {
        // A few far outliers would flatten the bend that matters, so the curves may leave the top.
        let largest = self.curves[0].last().map_or(0.0, |point| point.1);
        let top = (1.05 * largest.clamp(self.eps, 3.0 * self.eps)).clamp(1e-300, 1e300);
        let k = self.k;
        let mut chart = frame(canvas, &format!("Distance to neighbour {k}, sorted"))
            .build_cartesian_2d(0.0..100.0, 0.0..top)?;
        grid(&mut chart, "rows (%)", &with_unit("distance", self.metric))?;
        let eps = format!("eps = {}{} ({})", rounded(self.eps), unit(self.metric), self.rule);
        let lines = [
            (format!("{k}-dist"), ORANGE_LINE, &self.curves[0][..]),
            (format!("{k}-dist′"), BLUE_LINE, &self.curves[1]),
            (eps, GREY_LINE, &[(0.0, self.eps), (100.0, self.eps)]),
        ];
        for (name, colour, points) in lines {
            let shown = points.len().min(points.partition_point(|point| point.1 <= top) + 1);
            let points = points[..shown].iter().map(|&(x, y)| (x, y.min(top))).collect();
            let sample = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2));
            line(&mut chart, colour, points)?.label(name).legend(sample);
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .label_font((FONT, 17))
            .background_style(WHITE)
            .draw()?;
        Ok(None)
    }
}
