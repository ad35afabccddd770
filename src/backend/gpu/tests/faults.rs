//! Faults that a test plans, and that the back end suffers where it talks to wgpu.

use std::sync::{Mutex, MutexGuard};

use crate::runtime::Cancel;
use crate::backend::gpu::session::Groups;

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
pub struct Plan {
    /// A fault, and the chances that it lets pass first. It is gone once it has struck.
    pub fault: Option<(Fault, usize)>,
    pub largest_buffer: Option<u64>,
    pub cancel: Cancel,
    pub submissions: usize,
}

#[derive(Default)]
pub struct Faults(Mutex<Plan>);

impl Faults {
    pub fn plan(&self) -> MutexGuard<'_, Plan> {
        self.0.lock().unwrap()
    }

    fn strikes(&self, fault: Fault) -> bool {
        let mut plan = self.plan();
        let Some((_, wait)) = plan.fault.filter(|planned| planned.0 == fault) else { return false };
        plan.fault = wait.checked_sub(1).map(|wait| (fault, wait));
        wait == 0
    }

    pub fn refuse(&self, bytes: u64) -> bool {
        self.strikes(Fault::NoMemory) || self.plan().largest_buffer.is_some_and(|largest| bytes > largest)
    }

    pub(in crate::backend::gpu) fn spoil_dispatch<'a>(
        &self,
        mut params: Vec<u32>,
        groups: Groups<'a>,
    ) -> (Vec<u32>, Groups<'a>) {
        params[1] -= u32::from(self.strikes(Fault::ShortLoops));
        match (self.strikes(Fault::ShortDispatch), groups) {
            (true, Groups::Direct(groups)) => (params, Groups::Direct(groups - 1)),
            (true, Groups::Indirect(_)) => (params, Groups::Direct(0)),
            (false, groups) => (params, groups),
        }
    }

    pub fn spoil_submission(
        &self,
        device: &wgpu::Device,
        commands: Option<wgpu::CommandBuffer>,
    ) -> Option<wgpu::CommandBuffer> {
        self.plan().submissions += 1;
        if self.strikes(Fault::LostDevice) {
            device.destroy();
        }
        if self.strikes(Fault::Cancellation) {
            self.plan().cancel.cancel();
        }
        commands.filter(|_| !self.strikes(Fault::DroppedSubmission))
    }
}
