//! Points of any dimension, laid flat.

use corescan::{Metric, Points};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use crate::guess::is_axis;
use crate::values::is_spherical;

/// Principal components come from about this many values, spread over the rows.
const SAMPLE_VALUES: usize = 1 << 20;

pub struct Projection {
    pub places: Vec<[f64; 2]>,
    pub axes: [String; 2],
    /// The length of a horizontal unit in vertical units, if the two can be compared.
    pub aspect: Option<f64>,
    /// On a map, the longitude of a full turn.
    pub turn: Option<f64>,
}

impl Projection {
    pub fn new(points: &Points, names: &[&str], metric: Metric) -> Self {
        let rows = (0..points.rows()).into_par_iter();
        let pair = |x: usize, y: usize| Self {
            places: rows.clone().map(|row| [points.get(row, x), points.get(row, y)]).collect(),
            axes: [names[x].into(), names[y].into()],
            aspect: Some(1.0),
            turn: None,
        };
        match names {
            [] => Self { places: Vec::new(), axes: Default::default(), aspect: None, turn: None },
            [name] => {
                let places = rows.map(|row| [points.get(row, 0), row as f64]).collect();
                Self { places, axes: [name.to_string(), "row".into()], aspect: None, turn: None }
            }
            _ if is_spherical(metric) => {
                pair(1, 0).into_map(if metric == Metric::Haversine { 360.0 } else { std::f64::consts::TAU })
            }
            [_, _] => pair(0, 1),
            // A scan is easiest to read from above.
            [_, _, _] if metric != Metric::Cosine && names.iter().all(|name| is_axis(name)) => pair(0, 1),
            _ => principal_components(points, metric == Metric::Cosine),
        }
    }

    /// Keeps a region that straddles the antimeridian in one piece, and narrows degrees of longitude.
    fn into_map(mut self, turn: f64) -> Self {
        let extent = |along: &dyn Fn(&[f64; 2]) -> f64| {
            let values = self.places.iter().map(along);
            values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
        };
        let eastward = |place: &[f64; 2]| if place[0] < 0.0 { place[0] + turn } else { place[0] };
        let (plain, turned, latitudes) =
            (extent(&|place| place[0]), extent(&eastward), extent(&|place| place[1]));
        if turned.1 - turned.0 < 0.75 * (plain.1 - plain.0) {
            self.places.iter_mut().for_each(|place| place[0] = eastward(place));
        }
        let middle = latitudes.0.midpoint(latitudes.1) / turn * std::f64::consts::TAU;
        Self { aspect: Some(middle.cos().max(0.05)), turn: Some(turn), ..self }
    }
}

fn principal_components(points: &Points, is_cosine: bool) -> Projection {
    let (rows, columns) = (points.rows(), points.columns());
    let read = |row: usize, out: &mut [f64]| {
        out.iter_mut().enumerate().for_each(|(column, out)| *out = points.get(row, column));
        let length = if is_cosine { out.iter().map(|value| value * value).sum::<f64>().sqrt() } else { 0.0 };
        if length > 0.0 {
            out.iter_mut().for_each(|out| *out /= length);
        }
    };
    let count = (SAMPLE_VALUES / columns).clamp(16, 20_000).min(rows);
    let mut sample = Array2::zeros((count, columns));
    for (at, mut out) in sample.rows_mut().into_iter().enumerate() {
        read(at * rows / count, out.as_slice_mut().expect("the sample is row-major"));
    }
    let mean = sample.mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(columns));
    sample -= &mean;
    sample /= sample.iter().fold(f64::MIN_POSITIVE, |largest: f64, value| largest.max(value.abs()));

    let directions = leading_directions(sample.as_slice().expect("the sample is row-major"), columns);
    let mean = mean.to_vec();
    let place = |point: &mut Vec<f64>, row| {
        read(row, point);
        let along = |direction: &Vec<f64>| {
            point.iter().zip(&mean).zip(direction).map(|((p, m), d)| (p - m) * d).sum()
        };
        directions.each_ref().map(along)
    };
    Projection {
        places: (0..rows).into_par_iter().map_with(vec![0.0; columns], place).collect(),
        axes: ["first principal component".into(), "second principal component".into()],
        aspect: Some(1.0),
        turn: None,
    }
}

/// The two directions of most variance in centred rows, by power iteration.
fn leading_directions(values: &[f64], columns: usize) -> [Vec<f64>; 2] {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let add = |sum: &mut [f64], factor: f64, term: &[f64]| {
        sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term)
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut found = vec![0.0; columns];
    [(); 2].map(|()| {
        let mut direction: Vec<f64> = (0..columns).map(|_| random.f64() - 0.5).collect();
        for _ in 0..40 {
            let mut next = vec![0.0; columns];
            values.chunks(columns).for_each(|row| add(&mut next, dot(row, &direction), row));
            let overlap = dot(&next, &found);
            add(&mut next, -overlap, &found);
            // With no variance left, the direction shrinks to nothing and the points fall on a line.
            let length = dot(&next, &next).sqrt().max(1e-6);
            direction = next.iter().map(|value| value / length).collect();
        }
        found.clone_from(&direction);
        direction
    })
}
