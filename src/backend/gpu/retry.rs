//! Starting again, more modestly, after a setback.

use super::Gpu;
use super::context::{Context, Scopes, failure};
use super::session::{Allowance, Session, Setback, finish_all};
use super::sort::Sorting;
use crate::index::Indexed;
use crate::runtime::{Backend, Error, Result};

/// Mesa 22.3 allows 65,535 loop iterations to 8 invocations together, and a step may overdraw.
pub(super) const FUEL: u32 = 4096;
const LEAST_FUEL: u32 = 64;
/// A device that cannot spare buffers of this size is of no use.
const LEAST_BUFFER: usize = 1 << 22;
/// Each kill cuts a submission to a quarter. One that a sixteenth does not survive was not too long.
pub(super) const MOST_KILLS: usize = 2;

impl Gpu {
    /// Runs `work` until it succeeds. Returns nothing if too many pairs were unsure.
    pub(super) fn retrying<R>(
        &self,
        points: Indexed,
        mut work: impl FnMut(&mut Session, Sorting) -> Result<R>,
    ) -> Result<Option<R>> {
        let (mut context, mut allowance) =
            (self.context.latest(), Allowance { buffer_bytes: self.buffer_limit, fuel: FUEL });
        let (mut sorting, mut kills) = (Sorting::Quick, 0);
        points.run.record(|stats| {
            (stats.backend, stats.device) = (Backend::Gpu, Some(context.description.clone()))
        });
        loop {
            let (error, setback) =
                match run_once(&context, points, allowance, |session| work(session, sorting)) {
                    Ok(answer) => return Ok(Some(answer)),
                    Err(failed) => failed,
                };
            match setback {
                Some(Setback::TooUnsure) => return Ok(None),
                Some(Setback::TooCrowded) if sorting != Sorting::OnHost => sorting = sorting.finer(),
                Some(Setback::CutShort) if allowance.fuel > LEAST_FUEL => allowance.fuel /= 4,
                Some(Setback::OutOfMemory) => {
                    release(&context, points);
                    if allowance.buffer_bytes <= LEAST_BUFFER {
                        return Err(error);
                    }
                    allowance.buffer_bytes /= 4;
                }
                Some(Setback::Killed) if kills < MOST_KILLS => {
                    kills += 1;
                    context.pace.back_off();
                    allowance.fuel = (allowance.fuel / 4).max(LEAST_FUEL);
                    release(&context, points);
                    if context.is_lost() {
                        context = context.successor()?;
                    }
                }
                Some(Setback::Killed) | None if matches!(error, Error::Gpu(_)) => {
                    // A device that has failed is not trusted again, nor is anything on it.
                    context.set_retired(true);
                    release(&context, points);
                    return Err(error);
                }
                _ => return Err(error),
            }
        }
    }
}

fn run_once<R>(
    context: &Context,
    points: Indexed,
    allowance: Allowance,
    work: impl FnOnce(&mut Session) -> Result<R>,
) -> Result<R, (Error, Option<Setback>)> {
    let scopes = Scopes::open(&context.device);
    let mut session = Session::new(context, points.run, allowance);
    let result = session.start().and_then(|()| work(&mut session));
    if matches!(result, Err(Error::Gpu(_))) && session.setback.is_none() {
        // wgpu may report a loss only when it is next polled.
        finish_all(context);
    }
    let failed = match (result, scopes.close()) {
        (Ok(answer), None) => Ok(answer),
        (Err(Error::Cancelled), _) => Err((Error::Cancelled, None)),
        _ if context.is_lost() => Err((session.give_up(Setback::Killed), Some(Setback::Killed))),
        (_, Some(error @ wgpu::Error::OutOfMemory { .. })) => {
            Err((failure(error), Some(Setback::OutOfMemory)))
        }
        (_, Some(error)) => Err((failure(error), None)),
        (Err(error), None) => Err((error, session.setback)),
    };
    drop(session);
    context.pool.end_call();
    failed
}

/// Gives back the device memory that the pool and these points hold.
fn release(context: &Context, points: Indexed) {
    points.layout.on_device.clear();
    context.release_memory();
}
