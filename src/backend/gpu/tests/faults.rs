//! Faults that a test scripts, and that the back end suffers where it talks to wgpu.

use std::sync::{Mutex, MutexGuard};

use crate::Cancel;
use crate::backend::gpu::pool::Purpose;
use crate::backend::gpu::session::Groups;
use crate::backend::gpu::shaders::params::Header;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// At a submission.
    LostDevice,
    /// A submission does nothing and looks successful, as after a timeout on Metal.
    DroppedSubmission,
    /// A dispatch lacks its last workgroup, or all if it is indirect.
    ShortDispatch,
    /// A dispatch finds its loops capped, as on Mesa 22.3.
    ShortLoops,
    /// One buffer cannot be made.
    NoMemory,
    /// The call is cancelled during a submission.
    Cancellation,
}

#[derive(Default)]
pub struct Script {
    /// A fault, and the chances that it lets pass first. It is gone once it has struck.
    pub fault: Option<(Fault, usize)>,
    /// How many more times it then strikes, at once.
    pub repeats: usize,
    /// A watchdog drops every submission of more work than this.
    pub watchdog: Option<usize>,
    pub largest_buffer: Option<u64>,
    /// The bytes of storage that the device has.
    pub memory: Option<u64>,
    pub cancel: Cancel,
    // What happened.
    pub submissions: usize,
    pub most_work: usize,
    pub most_upload_bytes: u64,
}

#[derive(Default)]
pub struct Faults {
    script: Mutex<Script>,
    /// The bytes on loan, by purpose.
    lent: Mutex<[u64; 3]>,
}

impl Faults {
    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    fn strikes(&self, fault: Fault) -> bool {
        let mut script = self.script();
        let Some((_, wait)) = script.fault.filter(|scripted| scripted.0 == fault) else { return false };
        if wait == 0 && script.repeats > 0 {
            script.repeats -= 1;
        } else {
            script.fault = wait.checked_sub(1).map(|wait| (fault, wait));
        }
        wait == 0
    }

    pub(in crate::backend::gpu) fn allow_loan(&self, purpose: Purpose, bytes: u64) -> Option<()> {
        let (is_struck, mut script) = (self.strikes(Fault::NoMemory), self.script());
        let lent = &mut self.lent.lock().unwrap()[purpose as usize];
        let is_full =
            purpose == Purpose::Storage && script.memory.is_some_and(|memory| *lent + bytes > memory);
        if is_struck || is_full || script.largest_buffer.is_some_and(|largest| bytes > largest) {
            return None;
        }
        *lent += bytes;
        if purpose == Purpose::Upload {
            script.most_upload_bytes = script.most_upload_bytes.max(*lent);
        }
        Some(())
    }

    pub(in crate::backend::gpu) fn end_loan(&self, purpose: Purpose, bytes: u64) {
        self.lent.lock().unwrap()[purpose as usize] -= bytes;
    }

    pub(in crate::backend::gpu) fn spoil_dispatch(
        &self,
        mut header: Header,
        groups: Groups,
    ) -> (Header, Groups) {
        header.two -= u32::from(self.strikes(Fault::ShortLoops));
        match (self.strikes(Fault::ShortDispatch), groups) {
            (true, Groups::Direct(groups)) => (header, Groups::Direct(groups - 1)),
            (true, Groups::Indirect(_)) => (header, Groups::Direct(0)),
            (false, groups) => (header, groups),
        }
    }

    pub fn spoil_submission(
        &self,
        device: &wgpu::Device,
        work: usize,
        commands: Option<wgpu::CommandBuffer>,
    ) -> Option<wgpu::CommandBuffer> {
        let mut script = self.script();
        (script.submissions, script.most_work) = (script.submissions + 1, script.most_work.max(work));
        let is_too_long = script.watchdog.is_some_and(|most| work > most);
        drop(script);
        if self.strikes(Fault::LostDevice) {
            device.destroy();
        }
        if self.strikes(Fault::Cancellation) {
            self.script().cancel.cancel();
        }
        commands.filter(|_| !self.strikes(Fault::DroppedSubmission) && !is_too_long)
    }
}
