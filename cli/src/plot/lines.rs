//! The parts that line charts share.

use corescan::Metric;
use plotters::chart::SeriesAnno;
use plotters::coord::ranged1d::ValueFormatter;
use plotters::prelude::*;

use super::{Drawn, FONT, tick};
use crate::values::unit;

pub const BLUE_LINE: RGBColor = RGBColor(30, 110, 200);
pub const ORANGE_LINE: RGBColor = RGBColor(230, 140, 20);
pub const GREY_LINE: RGBColor = RGBColor(90, 90, 90);

type Chart<'a, B, X, Y> = ChartContext<'a, B, Cartesian2d<X, Y>>;

pub trait Numbers: Ranged<ValueType = f64> + ValueFormatter<f64> {}
impl<T: Ranged<ValueType = f64> + ValueFormatter<f64>> Numbers for T {}

/// The name of an axis of distances.
pub fn with_unit(name: &str, metric: Metric) -> String {
    if unit(metric).is_empty() { name.into() } else { format!("{name} ({})", unit(metric)) }
}

pub fn grid<B: DrawingBackend>(
    chart: &mut Chart<B, impl Numbers, impl Numbers>,
    across: &str,
    up: &str,
) -> Drawn<(), B> {
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style((FONT, 15))
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .x_desc(across)
        .y_desc(up)
        .draw()
}

pub fn line<'a, 'c, B: DrawingBackend + 'a>(
    chart: &'c mut Chart<'a, B, impl Numbers, impl Numbers>,
    colour: RGBColor,
    mut points: Vec<(f64, f64)>,
) -> Drawn<&'c mut SeriesAnno<'a, B>, B> {
    // Thick lines get spikes where a segment is shorter than they are wide.
    points.dedup_by(|a, b| {
        let (a, b) = (chart.backend_coord(a), chart.backend_coord(b));
        (a.0 - b.0).abs().max((a.1 - b.1).abs()) < 3
    });
    chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))
}
