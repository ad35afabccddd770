//! What the library accepts, and how it refuses the rest.

use corescan::{Backend, EpsFinder, EpsRule, Error, Metric, Params, Points};
use fastrand::Rng;
use ndarray::{Array2, ShapeBuilder, array, s};

use crate::support::*;

fn refusal(points: Array2<f64>, metric: Metric) -> Error {
    cpu().dataset(points, metric).err().expect("the points should be refused")
}

#[test]
fn parameters_are_checked() {
    for eps in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(Params::new(eps, 5), Err(Error::InvalidEps(_))));
    }
    assert_eq!(Params::new(1.0, 0), Err(Error::ZeroMinSamples));
    assert_eq!(EpsFinder::new(EpsRule::Auto, 0), Err(Error::InvalidK(0)));
    for coverage in [0.0, 1.0, f64::NAN] {
        assert!(EpsFinder::new(EpsRule::Chebyshev, 4).unwrap().with_coverage(coverage).is_err());
    }
    let message = "cuda".parse::<Backend>().unwrap_err().to_string();
    assert_eq!(message, "unknown back end 'cuda'; choose one of auto, gpu, cpu, reference");
}

#[test]
fn the_first_value_that_is_not_finite_is_named() {
    for (rows, value) in [(5, f64::NAN), (400_000, f64::NEG_INFINITY)] {
        let mut points = Array2::zeros((rows, 3));
        (points[(rows - 3, 2)], points[(rows - 1, 0)]) = (value, value);
        let message = format!("row {}, column 2 is {value}; every value must be finite", rows - 3);
        assert_eq!(refusal(points, Metric::Cosine).to_string(), message);
    }
}

#[test]
fn angles_are_checked() {
    let swapped = refusal(array![[0.0, 0.0], [120.0, 30.0]], Metric::Haversine);
    assert_eq!(swapped, Error::LatitudeOutOfRange { row: 1, value: 120.0, limit: 90.0 });
    assert!(matches!(
        refusal(array![[1.0, 30.0]], Metric::HaversineRadians),
        Error::LongitudeOutOfRange { .. }
    ));
    assert_eq!(refusal(array![[0.0, 0.0, 0.0]], Metric::Haversine), Error::NotLatitudeLongitude(3));
    assert!(cpu().dataset(array![[std::f32::consts::FRAC_PI_2, 0.0]], Metric::HaversineRadians).is_ok());
}

#[test]
fn weights_are_checked() {
    let dataset = || cpu().dataset(array![[0.0], [1.0], [2.0]], Metric::Euclidean).unwrap();
    assert_eq!(dataset().with_weights(vec![1.0]).err(), Some(Error::WeightCount { rows: 3, found: 1 }));
    assert!(matches!(
        dataset().with_weights(vec![1.0, f64::NAN, 1.0]),
        Err(Error::WeightNotFinite { row: 1, .. })
    ));
    let found =
        dataset().with_weights(vec![1.0; 3]).unwrap().find_eps(EpsFinder::new(EpsRule::Auto, 1).unwrap());
    assert_eq!(found.unwrap_err(), Error::WeightsUnsupported);
}

#[test]
fn zero_rows_give_an_empty_result() {
    for &metric in Metric::ALL {
        for columns in [0, 2] {
            let result = Case::new(Array2::<f32>::zeros((0, columns)), metric, 1.0, 5).check(columns);
            assert!(result.labels.is_empty() && result.cluster_count == 0);
        }
    }
    assert_eq!(refusal(Array2::zeros((3, 0)), Metric::Euclidean), Error::ColumnCount(0));
}

#[test]
fn any_strides_give_the_same_labels() {
    let case = Case::at_typical_eps(blobs(&mut Rng::with_seed(1), 300, 3).into(), Metric::Euclidean, 4, 5);
    let value = |(row, column)| case.points.get(row, column);
    let by_column = Array2::from_shape_fn((300, 3).f(), value);
    let spaced = Array2::from_shape_fn((600, 3), |(row, column)| value((299 - row / 2, column)));
    for view in [by_column.view(), spaced.slice(s![..;-2, ..])] {
        assert_eq!(cpu().cluster(view, case.metric, case.params).unwrap().labels, case.run(cpu()).labels);
    }
}

#[test]
fn integers_widen_exactly_or_are_refused() {
    assert_eq!(Points::from_integers(array![[1i64 << 60, -3]].view()).unwrap().get(0, 0), 2f64.powi(60));
    let refused = Points::from_integers(array![[0, u64::MAX]].view()).unwrap_err();
    assert_eq!(refused, Error::InexactInteger { row: 0, column: 1, value: u64::MAX.into() });
}

#[test]
fn prediction_checks_its_core_points() {
    let dataset = cpu().dataset(array![[0.0], [5.0]], Metric::Euclidean).unwrap();
    assert_eq!(dataset.predict(array![[0.5f32]], &[7], 1.0), Ok(vec![7, -1]));
    assert_eq!(dataset.predict(Array2::<f64>::zeros((0, 1)), &[], 1.0), Ok(vec![-1, -1]));
    assert_eq!(dataset.predict(array![[0.5]], &[-1], 1.0), Err(Error::InvalidLabel { row: 0, label: -1 }));
    assert_eq!(dataset.predict(array![[0.5]], &[], 1.0), Err(Error::LabelCount { rows: 1, found: 0 }));
    assert_eq!(
        dataset.predict(array![[0.5, 0.0]], &[0], 1.0),
        Err(Error::ColumnMismatch { expected: 2, found: 1 })
    );
}
