//! Submitting commands, and waiting for them in a way that can be cancelled.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_intrusive::channel::shared::oneshot_channel;

use super::{Session, Setback};
use crate::runtime::Result;
use crate::backend::gpu::adapter::failure;
use crate::backend::gpu::pool::Buffer;
use crate::backend::gpu::shaders::Shader;

/// How often a wait looks up to see whether the call is cancelled.
const GLANCE: Duration = Duration::from_millis(50);

impl Session<'_> {
    /// Starts what has been recorded. Systems time out each submission as a whole.
    pub fn submit(&mut self) -> Result<()> {
        self.seal()?;
        self.send()
    }

    /// Submits what has been recorded, if this much more work would be too much for one submission.
    /// The unit is one workgroup of a walk with all its fuel.
    pub fn make_room(&mut self, work: usize) -> Result<()> {
        if self.unsent > 0 && self.unsent + work > self.context.pace.groups {
            self.submit()?;
        }
        self.unsent += work;
        Ok(())
    }

    /// Ends a submission with a signature of its own. A system may drop one without a word, and what
    /// is left in the buffers from an earlier call must not pass for its result.
    pub(super) fn seal(&mut self) -> Result<()> {
        static SERIAL: AtomicU32 = AtomicU32::new(1);
        let signature = SERIAL.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9);
        let seal = self.seal.take().map_or_else(|| self.bind(&Shader::seal(), &[]), Ok)?;
        self.relaunch(&seal, &[signature], 1);
        (self.launched, self.seal) = (self.launched.wrapping_add(signature), Some(seal));
        Ok(())
    }

    fn send(&mut self) -> Result<()> {
        if self.in_use.iter().any(|buffer| !buffer.exists) {
            return Err(self.give_up(Setback::OutOfMemory));
        }
        (self.pass, self.unsent) = (None, 0);
        let commands = self.encoder.take().map(wgpu::CommandEncoder::finish);
        self.wait_until_at_most(self.context.pace.in_flight - 1)?;
        #[cfg(test)]
        let commands = self.context.faults.spoil_submission(&self.context.device, commands);
        let index = unless_lost(|| self.context.queue.submit(commands))?;
        self.in_use.clear();
        self.in_flight.push_back(index.ok_or_else(|| failure("the device refused its commands"))?);
        Ok(())
    }

    fn wait_until_at_most(&mut self, unfinished: usize) -> Result<()> {
        self.run.check()?;
        while self.in_flight.len() > unfinished {
            let wait = wgpu::PollType::Wait {
                submission_index: self.in_flight.front().cloned(),
                timeout: Some(GLANCE),
            };
            match self.waiting(|| unless_lost(|| self.context.device.poll(wait)))? {
                Ok(_) => _ = self.in_flight.pop_front(),
                Err(wgpu::PollError::Timeout) => self.run.advance(0)?,
                Err(error) => return Err(failure(error)),
            }
        }
        Ok(())
    }

    /// Submits, and waits until `incoming` can be read and the upload buffers can be written again.
    pub(super) fn map<'b>(&mut self, incoming: impl Iterator<Item = &'b Buffer>) -> Result<()> {
        self.send()?;
        let outgoing = self.unmapped.len();
        self.unmapped.extend(incoming.cloned());
        let request = |(at, buffer): (usize, &Buffer)| {
            let (sender, receiver) = oneshot_channel();
            let mode = if at < outgoing { wgpu::MapMode::Write } else { wgpu::MapMode::Read };
            buffer.raw.map_async(mode, .., move |result| _ = sender.send(result));
            receiver
        };
        let receivers: Vec<_> = self.unmapped.iter().enumerate().map(request).collect();
        self.wait_until_at_most(0)?;
        // Another thread's poll may be the one that runs the callbacks.
        for receiver in receivers {
            pollster::block_on(receiver.receive()).unwrap_or(Err(wgpu::BufferAsyncError)).map_err(failure)?;
        }
        self.unmapped.clear();
        Ok(())
    }
}

/// Waits a while for whatever the device is still doing, so that wgpu can free its buffers.
pub(in crate::backend::gpu) fn finish_all(device: &wgpu::Device) {
    _ = unless_lost(|| {
        device.poll(wgpu::PollType::Wait { submission_index: None, timeout: Some(10 * GLANCE) })
    });
}

/// wgpu panics when the device is lost in these calls.
fn unless_lost<R>(call: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| failure("the device was lost"))
}
