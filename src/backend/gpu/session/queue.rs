//! Submitting commands, and waiting for them in a way that can be cancelled.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_intrusive::channel::shared::{OneshotReceiver, oneshot_channel};
use wgpu::MapMode;

use super::{Session, Setback};
use crate::backend::gpu::context::{Context, failure};
use crate::backend::gpu::pace::Timing;
use crate::backend::gpu::pool::Loan;
use crate::backend::gpu::shaders::params::SignatureParams;
use crate::runtime::Result;

/// How often a wait stops to see whether the call is cancelled.
const GLANCE: Duration = Duration::from_millis(50);

type MapOutcome = OneshotReceiver<Result<(), wgpu::BufferAsyncError>>;

/// What the commands recorded since the last submission involve.
#[derive(Default)]
pub(super) struct Unsent {
    /// Memory that no other call may have until they are submitted.
    pub loans: Vec<Arc<Loan>>,
    /// Upload memory, which is mapped again once they have run.
    pub staging: Vec<Arc<Loan>>,
    work: usize,
    sure_work: usize,
}

pub(super) struct Submission {
    index: wgpu::SubmissionIndex,
    sent: Instant,
    sure_work: usize,
    /// Memory that will be mapped when it has finished.
    pub mapping: Vec<(Arc<Loan>, MapOutcome)>,
}

impl Session<'_> {
    /// Starts what has been recorded. Systems time out each submission as a whole.
    pub fn submit(&mut self) -> Result<()> {
        self.sign();
        self.send(&[])
    }

    /// Submits what has been recorded, if this much more work would be too much for one submission.
    /// Work is not *sure* if its dispatch may turn out to be empty.
    pub fn make_room(&mut self, work: usize, is_sure: bool) -> Result<()> {
        if self.unsent.work > 0 && self.unsent.work + work > self.context.pace.budget() {
            self.submit()?;
        }
        self.unsent.work += work;
        self.unsent.sure_work += if is_sure { work } else { 0 };
        Ok(())
    }

    /// Ends a submission with a signature of its own. A system may drop one without a word, and what
    /// is left in the buffers from an earlier call must not pass for its result.
    pub(super) fn sign(&mut self) {
        static SERIAL: AtomicU32 = AtomicU32::new(1);
        if let Some(signer) = self.signer.clone() {
            let signature = SERIAL.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9);
            self.dispatch_one(&signer, SignatureParams { signature });
            self.launched = self.launched.wrapping_add(signature);
        }
    }

    /// Submits, and asks for `incoming` to be mapped for reading afterwards.
    pub(super) fn send(&mut self, incoming: &[Arc<Loan>]) -> Result<()> {
        self.pass = None;
        let commands = self.encoder.take().map(wgpu::CommandEncoder::finish);
        self.wait_until_at_most(self.context.pace.in_flight - 1)?;
        #[cfg(test)]
        let commands = self.context.faults.spoil_submission(&self.context.device, self.unsent.work, commands);
        let Some(submitted) = unless_lost(self.context, || self.context.queue.submit(commands)) else {
            return Err(self.give_up(Setback::Killed));
        };
        let index = submitted.ok_or_else(|| failure("the device refused its commands"))?;
        let Unsent { staging, sure_work, .. } = std::mem::take(&mut self.unsent);
        let request = |loan: Arc<Loan>, mode| {
            let (sender, receiver) = oneshot_channel();
            loan.raw.map_async(mode, .., move |result| _ = sender.send(result));
            (loan, receiver)
        };
        let mut mapping = Vec::from_iter(staging.into_iter().map(|loan| request(loan, MapMode::Write)));
        mapping.extend(incoming.iter().map(|loan| request(loan.clone(), MapMode::Read)));
        self.in_flight.push_back(Submission { index, sent: Instant::now(), sure_work, mapping });
        Ok(())
    }

    pub(super) fn wait_until_at_most(&mut self, unfinished: usize) -> Result<()> {
        self.run.check()?;
        while self.in_flight.len() > unfinished {
            let (started, index) = (Instant::now(), self.in_flight[0].index.clone());
            self.wait_for(index)?;
            let Submission { sent, sure_work, ref mapping, .. } = self.in_flight[0];
            self.context.pace.observe(Timing {
                sure_work,
                at_least: started.elapsed(),
                at_most: sent.elapsed(),
            });
            // Another thread's poll may be the one that runs the callbacks.
            if !mapping.iter().all(|mapping| pollster::block_on(mapping.1.receive()) == Some(Ok(()))) {
                return Err(failure("a buffer could not be mapped"));
            }
            self.in_flight.pop_front();
        }
        Ok(())
    }

    fn wait_for(&mut self, index: wgpu::SubmissionIndex) -> Result<()> {
        loop {
            let wait = wgpu::PollType::Wait { submission_index: Some(index.clone()), timeout: Some(GLANCE) };
            match self.waiting(|| unless_lost(self.context, || self.context.device.poll(wait))) {
                Some(Ok(_)) => return Ok(()),
                Some(Err(wgpu::PollError::Timeout)) => self.run.advance(0)?,
                Some(Err(error)) => return Err(failure(error)),
                None => return Err(self.give_up(Setback::Killed)),
            }
        }
    }
}

/// Waits a while for whatever the device is still doing, so that wgpu can free its buffers.
pub(in crate::backend::gpu) fn finish_all(context: &Context) {
    let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(10 * GLANCE) };
    unless_lost(context, || context.device.poll(wait));
}

/// wgpu panics when the device is lost in these calls.
fn unless_lost<R>(context: &Context, call: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(call)).inspect_err(|_| context.mark_lost()).ok()
}
