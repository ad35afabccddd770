//! One attempt's commands: its buffers and dispatches.

mod paging;
mod queue;
mod transfer;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub(super) use paging::Buffer;
use paging::{Access, Recency};
pub(super) use queue::finish_all;
use queue::{Submission, Unsent};
pub(super) use transfer::{Download, write_through};

use super::clocks::TIMESTAMPS;
use super::context::{Context, failure};
use super::pipelines::Kernel;
use super::pool::Loan;
use super::shaders::params::{Header, Shared, SignatureParams, Status};
use super::shaders::{GROUP, Shader};
use crate::runtime::run::Run;
use crate::runtime::{DeviceWork, Error, Phase, Result};

/// The workgroups that every adapter allows along one dimension of a dispatch.
pub(super) const MOST_GROUPS: usize = 65_535;
const STATUS_WORDS: usize = size_of::<Status>() / 4;

/// Why an attempt failed, where another may succeed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Setback {
    /// The numbers cannot tell enough pairs apart.
    TooUnsure,
    /// The device's order left too many points in one cell or slab.
    TooCrowded,
    /// The driver stopped a loop.
    CutShort,
    OutOfMemory,
    /// Commands did not run, or the device was lost, as when the system's watchdog strikes.
    Killed,
}

/// What an attempt must keep to.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// The most bytes in a buffer, wherever the work can be split.
    pub buffer_bytes: usize,
    /// Loop iterations that an invocation may spend in one dispatch.
    pub fuel: u32,
}

/// Buffers by the names that a shader gives them.
pub(super) type Buffers<'a> = [(&'a str, &'a Buffer)];

/// A kernel with its buffers, which stay on the device while this lives.
pub(super) struct Bound<P> {
    kernel: Arc<Kernel>,
    group: wgpu::BindGroup,
    loans: Vec<Arc<Loan>>,
    /// Of one workgroup.
    pub work: usize,
    params: PhantomData<P>,
}

pub(super) enum Groups {
    Direct(usize),
    /// As many as a buffer says.
    Indirect(Arc<Loan>),
}

pub(super) struct Session<'a> {
    pub context: &'a Context,
    pub run: &'a Run<'a>,
    pub allowance: Allowance,
    pub setback: Option<Setback>,
    pub status: Buffer,
    /// Whether a round trip has vouched for every command so far.
    pub is_verified: bool,
    // The pass must end before its encoder does.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    unsent: Unsent,
    in_flight: VecDeque<Submission>,
    recency: Recency,
    /// The pairs that `status` had counted when it was last read.
    tested: u64,
    /// What `Status::signed` must come to.
    launched: u32,
    signer: Option<Arc<Bound<SignatureParams>>>,
    clock: Option<wgpu::QuerySet>,
    /// The phase of each pass since the last round trip.
    timed: Vec<Phase>,
    /// The phase of the pass that is being recorded.
    phase: Phase,
}

impl<'a> Session<'a> {
    pub fn new(context: &'a Context, run: &'a Run<'a>, allowance: Allowance) -> Self {
        Self {
            context,
            run,
            allowance,
            setback: None,
            status: Buffer::new("status", STATUS_WORDS),
            is_verified: false,
            pass: None,
            encoder: None,
            unsent: Unsent::default(),
            in_flight: VecDeque::new(),
            recency: Recency::default(),
            tested: 0,
            launched: 0,
            signer: None,
            clock: context.clocks.lend(&context.device),
            timed: Vec::new(),
            phase: run.phase(),
        }
    }

    /// The first step of every session.
    pub fn start(&mut self) -> Result<()> {
        self.clear(&self.status.clone(), 0..STATUS_WORDS)?;
        self.signer = Some(Arc::new(self.bind(&super::shaders::signature(), &[])?));
        Ok(())
    }

    pub fn give_up(&mut self, setback: Setback) -> Error {
        self.setback = Some(setback);
        failure(match setback {
            Setback::TooUnsure => "too many pairs were unsure",
            Setback::TooCrowded => "the device could not order the points",
            Setback::CutShort => "the driver cut a shader's loop short; Mesa 23 and later have no such limit",
            Setback::OutOfMemory => "the device is out of memory",
            Setback::Killed if self.context.is_lost() => "the device was lost",
            Setback::Killed => "a dispatch did not finish",
        })
    }

    /// The most words in a buffer, wherever the work can be split.
    pub fn buffer_words(&self) -> usize {
        self.allowance.buffer_bytes / 4
    }

    fn account(&self, change: impl FnOnce(&mut DeviceWork)) {
        let phase = self.run.phase();
        self.run.record(|stats| change(stats.work_in(phase)));
    }

    fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        (self.pass, self.is_verified) = (None, false);
        let descriptor = wgpu::CommandEncoderDescriptor { label: Some("corescan") };
        self.encoder.get_or_insert_with(|| self.context.device.create_command_encoder(&descriptor))
    }

    pub fn zeroed(&mut self, label: &'static str, words: usize) -> Result<Buffer> {
        let buffer = Buffer::new(label, words);
        self.clear(&buffer, 0..words).map(|()| buffer)
    }

    pub fn clear(&mut self, buffer: &Buffer, words: Range<usize>) -> Result<()> {
        let loan = self.resident(buffer, Access::Write)?;
        self.encoder().clear_buffer(&loan.raw, 4 * words.start as u64, Some(4 * words.len() as u64));
        self.unsent.loans.push(loan);
        Ok(())
    }

    /// Zeroes the fields of [`Status`] that belong to one walk.
    pub fn clear_counters(&mut self) -> Result<()> {
        self.clear(&self.status.clone(), std::mem::offset_of!(Status, unsure) / 4..STATUS_WORDS)
    }

    pub fn copy(&mut self, from: &Buffer, words: Range<usize>, to: &Buffer, at: usize) -> Result<()> {
        let (from, to) = (self.resident(from, Access::Read)?, self.resident(to, Access::Write)?);
        self.copy_between(&from, words, &to, at);
        Ok(())
    }

    fn copy_between(&mut self, from: &Arc<Loan>, words: Range<usize>, to: &Arc<Loan>, at: usize) {
        let [start, at, size] = [words.start, at, words.len()].map(|words| 4 * words as u64);
        self.encoder().copy_buffer_to_buffer(&from.raw, start, &to.raw, at, size);
        self.unsent.loans.extend([from.clone(), to.clone()]);
    }

    /// A new buffer that holds some others, one after another.
    pub fn joined(&mut self, label: &'static str, parts: &[&Buffer]) -> Result<Buffer> {
        let (joined, mut at) = (Buffer::new(label, parts.iter().map(|part| part.words()).sum()), 0);
        for part in parts {
            self.copy(part, 0..part.words(), &joined, at)?;
            at += part.words();
        }
        Ok(joined)
    }

    /// `buffers` must name every buffer that the shader declares, apart from `status`. It may name more.
    pub fn bind<P>(&mut self, shader: &Shader<P>, buffers: &Buffers) -> Result<Bound<P>> {
        self.run.check()?;
        let (device, status) = (&self.context.device, self.status.clone());
        let kernel = self.waiting(|| self.context.pipelines.get(device, &shader.source))?;
        let mut loans = Vec::new();
        for binding in &kernel.bindings {
            let own = [("status", &status)];
            let Some((_, buffer)) = own.iter().chain(buffers).find(|given| given.0 == binding.name) else {
                return Err(failure(format_args!(
                    "{} was given no buffer for `{}`",
                    kernel.label, binding.name
                )));
            };
            loans.push(
                self.resident(buffer, if binding.is_read_only { Access::Read } else { Access::Write })?,
            );
        }
        let entries = Vec::from_iter((0..).zip(&loans).map(|(binding, loan)| {
            let range =
                wgpu::BufferBinding { buffer: &loan.raw, offset: 0, size: wgpu::BufferSize::new(loan.bytes) };
            wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
        }));
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some(&kernel.label),
            layout: &kernel.layout,
            entries: &entries,
        };
        let group = device.create_bind_group(&descriptor);
        Ok(Bound { kernel, group, loans, work: shader.work, params: PhantomData })
    }

    /// Runs a shader that gives an invocation to each of `items`.
    pub fn launch_each<P: Shared>(
        &mut self,
        shader: &Shader<P>,
        buffers: &Buffers,
        params: P,
        items: usize,
    ) -> Result<()> {
        self.launch(shader, buffers, params, items.div_ceil(GROUP))
    }

    /// Runs a shader, in as many dispatches and submissions as its work needs.
    pub fn launch<P: Shared>(
        &mut self,
        shader: &Shader<P>,
        buffers: &Buffers,
        params: P,
        groups: usize,
    ) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        let (bound, mut first) = (self.bind(shader, buffers)?, 0);
        while first < groups {
            let batch = self.most_groups(bound.work).min(groups - first);
            self.make_room(batch * bound.work, true)?;
            self.dispatch(&bound, first, params, Groups::Direct(batch));
            first += batch;
        }
        Ok(())
    }

    /// How many workgroups of this much work one dispatch may have.
    pub fn most_groups(&self, work: usize) -> usize {
        (self.context.pace.budget() / work).clamp(1, MOST_GROUPS)
    }

    /// Records one workgroup whose work is too little to meter.
    pub fn dispatch_one<P: Shared>(&mut self, bound: &Bound<P>, params: P) {
        self.dispatch(bound, 0, params, Groups::Direct(1));
    }

    /// Records a dispatch whose size a shader wrote. The caller makes room for it.
    pub fn dispatch_indirect<P: Shared>(&mut self, bound: &Bound<P>, params: P, size: &Buffer) -> Result<()> {
        let size = self.resident(size, Access::Read)?;
        self.unsent.loans.push(size.clone());
        self.dispatch(bound, 0, params, Groups::Indirect(size));
        Ok(())
    }

    fn dispatch<P: Shared>(&mut self, bound: &Bound<P>, first_group: usize, params: P, groups: Groups) {
        if let Groups::Direct(groups) = groups {
            self.launched = self.launched.wrapping_add(groups as u32);
        }
        let header = Header { first_group: first_group as u32, two: 2 };
        #[cfg(test)]
        let (header, groups) = self.context.faults.spoil_dispatch(header, groups);
        let phase = self.run.phase();
        let mut pass =
            self.pass.take().filter(|_| phase == self.phase).unwrap_or_else(|| self.new_pass(phase));
        pass.set_pipeline(&bound.kernel.pipeline);
        pass.set_bind_group(0, &bound.group, &[]);
        pass.set_immediates(0, &[bytemuck::bytes_of(&header), bytemuck::bytes_of(&params)].concat());
        match groups {
            Groups::Direct(groups) => pass.dispatch_workgroups(groups as u32, 1, 1),
            Groups::Indirect(size) => pass.dispatch_workgroups_indirect(&size.raw, 0),
        }
        self.pass = Some(pass);
        self.unsent.loans.extend_from_slice(&bound.loans);
        self.account(|work| work.dispatches += 1);
    }

    fn new_pass(&mut self, phase: Phase) -> wgpu::ComputePass<'static> {
        let first = 2 * self.timed.len() as u32;
        let clock = self.clock.clone().filter(|_| first < TIMESTAMPS);
        self.phase = phase;
        self.timed.extend(clock.as_ref().map(|_| phase));
        let timestamp_writes = clock.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        });
        let descriptor = wgpu::ComputePassDescriptor { label: Some(phase.name()), timestamp_writes };
        self.encoder().begin_compute_pass(&descriptor).forget_lifetime()
    }

    fn waiting<R>(&self, wait: impl FnOnce() -> R) -> R {
        let started = Instant::now();
        let result = wait();
        self.account(|work| work.waited += started.elapsed());
        result
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let mapping = self.in_flight.iter().flat_map(|submission| &submission.mapping);
        mapping.map(|mapping| &mapping.0).chain(&self.unsent.staging).for_each(|loan| loan.discard());
        self.context.clocks.take_back(self.clock.take());
    }
}
