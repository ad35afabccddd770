//! Tuning, against a plain search of every distance.

use corescan::{Dataset, Error, Groups, HierarchyLists, Metric, Params, Tuner};
use fastrand::Rng;
use ndarray::{Array2, array};

use crate::auto::rand_index;
use crate::support::*;

fn score(dataset: &Dataset, groups: &Groups, known: &[Option<i64>], eps: f64, min_samples: usize) -> f64 {
    let labels = dataset.cluster_groups(groups, Params::new(eps, min_samples).unwrap()).unwrap().labels;
    let (found, known): (Vec<i64>, Vec<i64>) =
        labels.into_iter().zip(known).filter_map(|(label, known)| Some((label, (*known)?))).unzip();
    rand_index(&found, &known)
}

#[test]
fn each_trial_is_the_best_of_all_cuts() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let rows = rng.usize(20..45);
        // Whole numbers make ties, copies, and border points that two clusters reach.
        let coarseness = [12.0, 30.0, 1e6][seed as usize % 3];
        let points = (uniform(rng, rows, 2) * coarseness).mapv(f64::round);
        let label = |row: usize| (3.0 * points[(row, 0)] / coarseness) as i64 + i64::from(rng.u8(..8) == 0);
        let known = Vec::from_iter(
            (0..rows).map(label).enumerate().map(|(row, label)| (row % 4 > 0).then_some(label)),
        );
        let groups =
            Groups::new((0..rows).map(|row| if seed % 2 == 0 { 0 } else { (row % 2).max(20 / (row + 7)) }));
        let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
        let tuner = Tuner::new(known.iter().copied()).unwrap().with_min_samples([1, 3, 4, 6]).unwrap();
        let tuned = dataset.tune(Some(&groups).filter(|groups| groups.count() > 1), &tuner).unwrap();

        let mut cuts =
            Vec::from_iter((0..rows * rows).map(|at| dataset.distance(at / rows, at % rows).max(0.5)));
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        for trial in &tuned.trials {
            let at = |eps: f64| score(&dataset, &groups, &known, eps, trial.min_samples);
            let best = cuts.iter().map(|&eps| at(eps)).fold(-1.0, f64::max);
            assert!((trial.score - best).abs() < 1e-12, "seed {seed}: {trial:?}, not {best}");
            assert!((at(trial.eps) - best).abs() < 1e-12, "seed {seed}: {trial:?}");
            assert!(trial.score <= tuned.best.score);
        }
    }
}

#[test]
fn every_back_end_and_supplied_distances_agree() {
    let points: Array2<f64> = blobs(&mut Rng::with_seed(7), 150, 3);
    let tuner = Tuner::new(points.column(0).iter().map(|&x| Some(x > points[(0, 0)]))).unwrap();
    let tuner = tuner.with_min_samples([2, 7]).unwrap();
    let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
    let list = |row| (0..150).map(|other| (other as u32, dataset.distance(row, other))).collect::<Vec<_>>();
    let supplied = tuner.tune_hierarchies(|min_samples| {
        let mut lists = HierarchyLists::new(150, min_samples)?;
        (0..150).try_for_each(|row| lists.push_nearest(list(row)))?;
        (0..150).try_for_each(|row| lists.push_all(list(row), |_, distance| Ok(distance)))?;
        lists.finish()
    });
    let expected = supplied.unwrap().trials;
    for (name, engine) in all_engines() {
        let tuned = engine.dataset(&points, Metric::Euclidean).unwrap().tune(None, &tuner).unwrap();
        assert_eq!(tuned.trials, expected, "{name}");
    }
}

#[test]
fn bad_requests_are_refused() {
    let too_few = |labelled, distinct| Error::TooFewLabels { labelled, distinct };
    assert_eq!(Tuner::new([Some(1), None, Some(1)]).unwrap_err(), too_few(2, 1));
    assert_eq!(Tuner::new([Some(1), None, Some(2)]).unwrap_err(), too_few(2, 2));
    let tuner = || Tuner::new([0, 0, 1].map(Some)).unwrap();
    assert_eq!(tuner().with_min_samples([0]).unwrap_err(), Error::ZeroMinSamples);
    let (three, two) = (array![[0.0], [1.0], [5.0]], array![[0.0], [1.0]]);
    let dataset = |points| cpu().dataset(points, Metric::Euclidean).unwrap();
    assert_eq!(dataset(&two).tune(None, &tuner()).unwrap_err(), Error::LabelCount { rows: 2, found: 3 });
    assert_eq!(
        dataset(&three).tune(None, &tuner().with_min_samples([4]).unwrap()).unwrap_err(),
        Error::MinSamplesAboveRows { min_samples: 4, rows: 3 }
    );
    let weighted = dataset(&three).with_weights(vec![1.0; 3]).unwrap();
    assert_eq!(weighted.tune(None, &tuner()).unwrap_err(), Error::WeightsUnsupported);
}
