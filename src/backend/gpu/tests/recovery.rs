//! Every fault ends in the right answer or a typed error, and the next call works.

use std::sync::Arc;

use super::faults::{Fault, Script};
use super::{engine_on, own_device, scattered};
use crate::backend::gpu::context::Context;
use crate::backend::gpu::retry::MOST_KILLS;
use crate::{Backend, Cancel, Dataset, Engine, Error, Metric, Params, Result, Stats};

type Question = fn(&Dataset) -> Result<(Vec<u64>, Stats)>;

fn labels(dataset: &Dataset) -> Result<(Vec<u64>, Stats)> {
    dataset.cluster(Params::new(1.2, 5)?).map(|found| (bytemuck::cast_vec(found.labels), found.stats))
}

fn tree_weights(dataset: &Dataset) -> Result<(Vec<u64>, Stats)> {
    dataset.hierarchy(3).map(|found| (found.weights().map(f64::to_bits).collect(), found.stats().clone()))
}

/// One of each route, and the lists that k-dist and the spanning tree use.
const JOBS: [(usize, Question); 4] = [(2, labels), (6, labels), (24, labels), (2, tree_weights)];

fn on_cpu(points: &ndarray::Array2<f32>, ask: Question) -> Vec<u64> {
    ask(&Engine::new(Backend::Cpu).dataset(points, Metric::Euclidean).unwrap()).unwrap().0
}

/// Lets a fault strike at every `step`-th chance that it has, and then `repeats` more times. Gives `judge`
/// each call's outcome, and returns how many calls it struck.
fn sweep(
    (fault, repeats): (Fault, usize),
    backend: Backend,
    step: usize,
    mut judge: impl FnMut(&Context, usize, Result<Stats>),
) -> usize {
    let (mut context, mut struck) = (own_device(), 0);
    for (dims, ask) in JOBS {
        let points = scattered(1, 200, dims);
        let expected = on_cpu(&points, ask);
        for wait in (0..).step_by(step) {
            let (engine, cancel) = (engine_on(&context, backend), Cancel::new());
            // Leaves the buffers full of results that look right but are not.
            *context.faults.script() = Script::default();
            ask(&engine.dataset(scattered(2, 200, dims), Metric::Euclidean).unwrap()).unwrap();
            *context.faults.script() =
                Script { fault: Some((fault, wait)), repeats, cancel: cancel.clone(), ..Script::default() };
            let dataset = engine.dataset(&points, Metric::Euclidean).unwrap().with_cancel(cancel);
            let outcome = ask(&dataset).map(|(found, stats)| {
                assert!(found == expected, "{fault:?} at {wait} gave a wrong answer in {dims} dimensions");
                stats
            });
            if context.faults.script().fault.take().is_some() && context.faults.script().repeats == repeats {
                break;
            }
            struck += 1;
            context = context.latest();
            judge(&context, wait, outcome);
            // Compiling the shaders again is slow, so a device that is still there stays in use.
            context.set_retired(false);
            let (found, stats) = ask(&dataset.with_cancel(Cancel::new())).unwrap();
            assert!(found == expected && stats.gpu_failure.is_none(), "the call after {fault:?} at {wait}");
            if context.is_lost() {
                context = own_device();
            }
        }
    }
    struck
}

fn is_gpu_error(context: &Context, wait: usize, outcome: Result<Stats>) {
    assert!(matches!(outcome, Err(Error::Gpu(_))) && !context.is_usable(), "at {wait}: {outcome:?}");
}

fn stays_on_gpu(_: &Context, wait: usize, outcome: Result<Stats>) {
    assert_eq!(outcome.map(|stats| stats.backend), Ok(Backend::Gpu), "at {wait}");
}

#[test]
fn after_a_lost_device_the_call_finishes_on_a_new_one() {
    assert!(sweep((Fault::LostDevice, 0), Backend::Gpu, 9, stays_on_gpu) >= 5);
}

#[test]
fn a_device_that_is_lost_again_and_again_is_an_error_and_the_next_call_opens_another() {
    // Keeps the device that those calls open, and its shaders.
    let _shared: Arc<Context> = Context::shared(&Default::default(), true).unwrap();
    assert_eq!(sweep((Fault::LostDevice, MOST_KILLS), Backend::Gpu, 1000, is_gpu_error), JOBS.len());
}

#[test]
fn a_dropped_submission_is_noticed_and_leads_to_another_attempt() {
    assert!(sweep((Fault::DroppedSubmission, 0), Backend::Gpu, 1, stays_on_gpu) > 20);
}

#[test]
fn a_dispatch_that_is_cut_short_is_noticed_and_leads_to_another_attempt() {
    assert!(sweep((Fault::ShortDispatch, 0), Backend::Gpu, 5, stays_on_gpu) > 30);
}

#[test]
fn work_that_a_watchdog_kills_is_done_again_in_shorter_submissions() {
    let (context, points) = (own_device(), scattered(3, 100_000, 2));
    let most = context.pace.budget() / 4;
    context.faults.script().watchdog = Some(most);
    let engine = engine_on(&context, Backend::Gpu);
    assert!(
        labels(&engine.dataset(&points, Metric::Euclidean).unwrap()).unwrap().0 == on_cpu(&points, labels)
    );
    assert!(context.faults.script().most_work > most && context.pace.budget() <= most);
}

#[test]
fn loops_that_are_cut_short_lead_to_another_attempt() {
    assert!(sweep((Fault::ShortLoops, 0), Backend::Gpu, 11, stays_on_gpu) > 15);
}

#[test]
fn a_buffer_that_cannot_be_made_is_asked_for_again() {
    // The second and third refusals make other buffers leave the device.
    for (repeats, step) in [(0, 11), (3, 3)] {
        assert!(sweep((Fault::NoMemory, repeats), Backend::Gpu, step, stays_on_gpu) > 15);
    }
}

#[test]
fn nothing_is_submitted_after_a_cancellation() {
    let struck = sweep((Fault::Cancellation, 0), Backend::Gpu, 1, |context, wait, outcome| {
        assert_eq!((outcome.err(), context.faults.script().submissions), (Some(Error::Cancelled), wait + 1));
    });
    assert!(struck > 15);
}

#[test]
fn auto_finishes_on_the_cpu_and_says_why() {
    let _shared: Arc<Context> = Context::shared(&Default::default(), true).unwrap();
    let struck = sweep((Fault::DroppedSubmission, usize::MAX), Backend::Auto, 4, |_, _, outcome| {
        let stats = outcome.unwrap();
        assert!(stats.gpu_failure.is_some(), "{stats:?}");
        assert_eq!((stats.backend, stats.device), (Backend::Cpu, None));
    });
    assert!(struck >= 4);
}

#[test]
fn a_device_with_small_buffers_works_in_slabs_and_a_full_one_is_an_error() {
    let (context, points) = (own_device(), scattered(3, 300_000, 2));
    let expected = on_cpu(&points, labels);
    let ask = |backend, largest_buffer| {
        *context.faults.script() = Script { largest_buffer, ..Script::default() };
        labels(&engine_on(&context, backend).dataset(&points, Metric::Euclidean)?)
    };
    assert_eq!(
        ask(Backend::Gpu, Some(1 << 10)).unwrap_err(),
        Error::Gpu("the device is out of memory".into())
    );
    let (found, stats) = ask(Backend::Auto, Some(1 << 10)).unwrap();
    assert!(found == expected && stats.gpu_failure.is_some_and(|cause| cause.contains("out of memory")));
    let (found, stats) = ask(Backend::Gpu, Some(2 << 20)).unwrap();
    assert!(found == expected && stats.method == "grid");
}

#[test]
fn slabs_that_do_not_fit_the_device_together_take_turns() {
    let context = own_device();
    for (rows, dims, ask) in [(60_000, 2, JOBS[0].1), (3_000, 96, labels), (30_000, 3, tree_weights)] {
        let (points, engine) =
            (scattered(4, rows, dims), engine_on(&context, Backend::Gpu).with_gpu_buffer_limit(1 << 17));
        let sent = |memory| {
            *context.faults.script() = Script { memory, ..Script::default() };
            let (found, stats) = ask(&engine.dataset(&points, Metric::Euclidean).unwrap()).unwrap();
            assert!(found == on_cpu(&points, ask), "{dims} dimensions");
            stats.device_work.iter().map(|work| work.bytes_up).sum::<u64>()
        };
        assert!(sent(Some(1 << 20)) > sent(None), "{dims} dimensions");
    }
}
