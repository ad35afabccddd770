//! What the public interface cannot reach: failures of the device, its limits, and other graphics APIs.

mod codes;
mod double;
mod faults;
mod limits;
mod recovery;
mod shaders;

use std::sync::Arc;

pub(super) use faults::Faults;
use ndarray::Array2;

use super::Handle;
use super::context::Context;
use super::discovery::adapters;
use super::retry::FUEL;
use super::session::{Allowance, Session};
use crate::api::auto::decision::Given;
use crate::runtime::run::{Monitor, Run};
use crate::{Backend, Engine, Stats};

/// A device that no other test uses.
fn own_device() -> Arc<Context> {
    Arc::new(Context::open(adapters().unwrap().first().expect("the tests need an adapter")).unwrap())
}

/// An engine that puts every job on this device, for as long as it works.
fn engine_on(context: &Arc<Context>, backend: Backend) -> Engine {
    let mut engine = Engine::new(backend);
    engine.gpu = Arc::new(Handle { opened: Some(Ok(context.clone())).into(), ..Handle::default() });
    engine.auto.learnt().given = Some(Given::favouring_the_card());
    engine
}

/// Runs a test in a session on a device of its own.
fn in_session(test: impl FnOnce(&mut Session)) -> Stats {
    let (context, monitor) = (own_device(), Monitor::default());
    let run = Run::new(&monitor);
    let mut session = Session::new(&context, &run, Allowance { buffer_bytes: 1 << 20, fuel: FUEL });
    session.start().unwrap();
    test(&mut session);
    run.finish()
}

/// Random points near a plane, at a density of one to a unit of area.
fn scattered(seed: u64, rows: usize, dims: usize) -> Array2<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_fn((rows, dims), |(_, axis)| {
        rng.f32() * if axis < 2 { (rows as f32).sqrt() } else { 0.1 }
    })
}
