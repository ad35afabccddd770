//! The points, coloured by cluster.

use std::ops::Range;

use corescan::{Clustering, Kind, NOISE};
use plotters::coord::Shift;
use plotters::prelude::*;

use super::projection::Projection;
use super::{Drawn, FONT, Picture, Pixels, colour, frame, tick};
use crate::load::Loaded;
use crate::words::counted;

/// Up to this many points are drawn as shapes. More become pixels, which bounds the time and the file.
const MOST_SHAPES: usize = 4000;

pub struct Scatter<'a> {
    projection: Projection,
    labels: &'a [i64],
    title: String,
}

impl<'a> Scatter<'a> {
    pub fn new(loaded: &Loaded, result: &'a Clustering) -> Self {
        let mut projection = Projection::new(&loaded.points(), &loaded.names(), loaded.metric());
        for axis in &mut projection.axes {
            let is_barred_from_xml =
                |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
            *axis = axis.replace(is_barred_from_xml, " ")
                + if loaded.has_scale_option { " (scaled)" } else { "" };
        }
        let (clusters, noise) =
            (counted(result.cluster_count, "cluster"), counted(result.count(Kind::Noise), "noise point"));
        Self { projection, labels: &result.labels, title: format!("{clusters}, {noise} in grey") }
    }

    /// The least and greatest value on an axis, without a few that are so far out as to hide the rest.
    fn extent(&self, axis: usize) -> (f64, f64) {
        let values = || self.projection.places.iter().map(move |place| place[axis].clamp(-1e300, 1e300));
        let within = |low: f64, high: f64| {
            let inside = values().filter(|value| (low..=high).contains(value));
            inside.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
        };
        let all = within(f64::MIN, f64::MAX);
        let mut sample: Vec<f64> = values().step_by(1 + self.labels.len() / 10_000).collect();
        sample.sort_unstable_by(f64::total_cmp);
        let tail = sample.len() / 200;
        match sample[tail..sample.len() - tail] {
            [low, .., high] if high > low && all.1 - all.0 > 8.0 * (high - low) => {
                within(low - (high - low), high + (high - low))
            }
            _ => all,
        }
    }

    /// The places inside the ranges, with their labels.
    fn shown(&self, [x, y]: &[Range<f64>; 2]) -> impl Iterator<Item = ([f64; 2], i64)> {
        let places = self.projection.places.iter().map(|place| place.map(|value| value.clamp(-1e300, 1e300)));
        places
            .zip(self.labels.iter().copied())
            .filter(|(place, _)| x.contains(&place[0]) && y.contains(&place[1]))
    }

    /// The ranges of the axes, for a plotting area of this size.
    fn ranges(&self, (width, height): (u32, u32)) -> [Range<f64>; 2] {
        let [(x, mut across), (y, mut up)] = [0, 1].map(|axis| {
            let (low, high) = self.extent(axis);
            (low.midpoint(high), 0.53 * (high - low).max(0.0))
        });
        // Distances keep their proportions, unless that would leave only a sliver.
        if let Some(aspect) = self.projection.aspect {
            let shape = f64::from(width) / f64::from(height) / aspect;
            if (0.05..20.0).contains(&(across / up / shape)) {
                (across, up) = (across.max(up * shape), up.max(across / shape));
            }
        }
        [(x, across), (y, up)].map(|(middle, reach)| {
            let reach = if reach > 0.0 { reach } else { 1.0 }.max(middle.abs() * 1e-9).max(1e-300);
            middle - reach..middle + reach
        })
    }

    fn pixels(&self, ranges @ [x, y]: &[Range<f64>; 2], (across, down): (Range<i32>, Range<i32>)) -> Pixels {
        const EMPTY: i32 = NOISE as i32 - 1;
        // The axes keep the pixels at the edge.
        let (width, height) = (across.len().max(3) - 2, down.len().max(3) - 2);
        let dot = if self.labels.len() < 30_000 { 3 } else { 1 + usize::from(self.labels.len() < 300_000) };
        let mut shown = vec![EMPTY; width * height];
        for (place, label) in self.shown(ranges) {
            let start = |share: f64, length: usize| (share * (length + 1) as f64 - 0.5 * dot as f64) as usize;
            let column = start((place[0] - x.start) / (x.end - x.start), width).min(width - 1);
            let line = start((y.end - place[1]) / (y.end - y.start), height).min(height - 1);
            for line in line..height.min(line + dot) {
                for pixel in &mut shown[line * width..][column..width.min(column + dot)] {
                    if label != NOISE || *pixel == EMPTY {
                        *pixel = label as i32;
                    }
                }
            }
        }
        let rgb = shown.into_iter().map(|label| if label == EMPTY { [255; 3] } else { colour(label.into()) });
        Pixels { corner: (across.start as usize + 1, down.start as usize + 1), width, rgb: rgb.collect() }
    }
}

impl Picture for Scatter<'_> {
    fn draw<B: DrawingBackend>(&self, canvas: &DrawingArea<B, Shift>) -> Drawn<Option<Pixels>, B> {
        // The title and labels take about this much of the canvas.
        let ranges = self.ranges((super::SIZE.0 - 136, super::SIZE.1 - 112));
        let title = match self.labels.len() - self.shown(&ranges).count() {
            0 => self.title.clone(),
            far => format!("{}; {} out of view", self.title, counted(far, "far point")),
        };
        let mut chart = frame(canvas, &title).build_cartesian_2d(ranges[0].clone(), ranges[1].clone())?;
        // The steps between ticks do not add up to exactly 0.
        let label = |value: f64, range: &Range<f64>| {
            tick(&if value.abs() < 1e-9 * (range.end - range.start) { 0.0 } else { value })
        };
        let wrapped = |x: f64| self.projection.turn.filter(|turn| x > turn / 2.0).map_or(x, |turn| x - turn);
        chart
            .configure_mesh()
            .disable_mesh()
            .label_style((FONT, 15))
            .x_labels(8)
            .x_label_formatter(&|&x| label(wrapped(x), &ranges[0]))
            .y_label_formatter(&|&y| label(y, &ranges[1]))
            .x_desc(&self.projection.axes[0])
            .y_desc(&self.projection.axes[1])
            .draw()?;
        if self.labels.len() > MOST_SHAPES {
            return Ok(Some(self.pixels(&ranges, chart.plotting_area().get_pixel_range())));
        }
        let radius = if self.labels.len() < 500 { 3 } else { 2 };
        for is_noise in [true, false] {
            let points = self.shown(&ranges).filter(|&(_, label)| (label == NOISE) == is_noise);
            chart.draw_series(points.map(|(place, label)| {
                let [red, green, blue] = colour(label);
                Circle::new(place.into(), radius, RGBColor(red, green, blue).filled())
            }))?;
        }
        Ok(None)
    }
}
