//! Progress, cancellation, and sharing an engine.

use std::sync::Mutex;

use corescan::{Backend, Cancel, Engine, Error, Metric, Phase};
use fastrand::Rng;

use crate::support::*;

fn case(dims: usize) -> Case {
    Case::at_typical_eps(blobs(&mut Rng::with_seed(1), 2_500, dims).into(), Metric::Euclidean, 5, 6)
}

#[test]
fn cancelling_in_any_phase_stops_the_call_and_spoils_nothing() {
    for case in [case(2), case(5), case(30)] {
        let expected = case.run(cpu()).labels;
        for (name, engine) in all_engines() {
            let seen = Mutex::new(Vec::new());
            case.dataset(engine)
                .with_progress(|progress| seen.lock().unwrap().push(progress))
                .cluster(case.params)
                .unwrap();
            let mut seen = seen.into_inner().unwrap();
            assert!(seen.iter().all(|progress| (0.0..=1.0).contains(&progress.fraction)));
            assert!(
                seen.iter().any(|progress| progress.phase == Phase::Count && progress.fraction > 0.5),
                "{name}"
            );
            seen.dedup_by_key(|progress| progress.phase);
            for phase in seen.into_iter().map(|progress| progress.phase) {
                let cancel = Cancel::new();
                let dataset = case.dataset(engine).with_cancel(cancel.clone()).with_progress(|progress| {
                    if progress.phase == phase {
                        cancel.cancel();
                    }
                });
                assert_eq!(dataset.cluster(case.params).unwrap_err(), Error::Cancelled, "{name}, {phase}");
                assert_same(
                    &dataset.with_cancel(Cancel::new()).cluster(case.params).unwrap().labels,
                    &expected,
                    name,
                );
            }
        }
    }
}

#[test]
fn threads_can_share_an_engine_and_a_dataset() {
    let case = case(4);
    let expected = case.run(reference()).labels;
    for (name, engine) in tuned_engines() {
        let dataset = case.dataset(engine);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_same(&dataset.cluster(case.params).unwrap().labels, &expected, name));
            }
        });
    }
}

#[test]
fn auto_keeps_small_jobs_on_the_cpu() {
    assert_eq!(case(2).run(&Engine::default()).stats.backend, Backend::Cpu);
}
