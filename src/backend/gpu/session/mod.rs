//! One attempt's commands: its buffers and dispatches.

mod queue;
mod transfer;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub(super) use queue::finish_all;
pub(super) use transfer::Download;

use super::adapter::{Context, failure};
use super::pipelines::Kernel;
use super::pool::{Buffer, Pool, Purpose};
use super::shaders::Shader;
use crate::runtime::parallel::ranges;
use crate::runtime::run::{DeviceWork, Phase, Run};
use crate::runtime::{Error, Result};

/// The least that every adapter allows along one dimension.
const MOST_GROUPS: usize = 65_535;
const TIMESTAMPS: u32 = wgpu::QUERY_SET_MAX_QUERIES;

/// `Status` in `shaders/status.wgsl`.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Status {
    signed: u32,
    cut_short: u32,
    tested: u64,
    pub walked: u32,
    pub paused: u32,
    pub unsure: u32,
    too_unsure: u32,
    pub waiting: u32,
    pub crowded: u32,
}

/// Why an attempt failed, where another may succeed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Setback {
    /// The lanes cannot tell enough pairs apart.
    TooUnsure,
    /// The driver stopped a loop.
    CutShort,
    OutOfMemory,
}

/// Buffers by the names that a shader gives them.
pub(super) type Buffers<'a> = [(&'a str, &'a Buffer)];

/// A kernel with its buffers.
pub(super) struct Bound {
    kernel: Arc<Kernel>,
    group: wgpu::BindGroup,
    buffers: Vec<Buffer>,
}

pub(super) enum Groups<'a> {
    Direct(usize),
    /// As many as a buffer says.
    Indirect(&'a Buffer),
}

pub(super) struct Session<'a> {
    pub context: &'a Context,
    pub run: &'a Run<'a>,
    /// The most bytes in a buffer, wherever the work can be split.
    pub buffer_limit: usize,
    /// Loop iterations that an invocation may spend in one dispatch.
    pub fuel: u32,
    pub setback: Option<Setback>,
    pool: &'a Arc<Pool>,
    // The pass must end before its encoder does.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    /// Buffers that commands not yet submitted use, which no other call may have until then.
    in_use: Vec<Buffer>,
    /// Upload buffers that are not mapped.
    unmapped: Vec<Buffer>,
    pub status: Buffer,
    /// `Status::tested` when it was last read.
    tested: u64,
    /// What `Status::signed` must come to.
    launched: u32,
    seal: Option<Bound>,
    /// The work recorded since the last submission.
    unsent: usize,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
    clock: Option<wgpu::QuerySet>,
    /// The phase of each pass since the last round trip.
    timed: Vec<Phase>,
    phase: Phase,
}

impl<'a> Session<'a> {
    pub fn new(
        context: &'a Context,
        pool: &'a Arc<Pool>,
        run: &'a Run<'a>,
        buffer_limit: usize,
        fuel: u32,
    ) -> Self {
        let device = &context.device;
        let clock = device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| {
            let ty = wgpu::QueryType::Timestamp;
            device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count: TIMESTAMPS })
        });
        let status = pool.lend(context, Purpose::Storage, size_of::<Status>());
        let (setback, pass, encoder, in_use, unmapped, launched, seal, in_flight, timed) = Default::default();
        let mut session = Self {
            context,
            run,
            buffer_limit,
            fuel,
            setback,
            pool,
            pass,
            encoder,
            in_use,
            unmapped,
            launched,
            seal,
            in_flight,
            clock,
            timed,
            status: status.clone(),
            tested: 0,
            unsent: 0,
            phase: run.phase(),
        };
        session.clear(&status, 0..size_of::<Status>() / 4);
        session
    }

    pub fn begin(&mut self, phase: Phase, steps: usize) -> Result<()> {
        self.run.begin(phase, steps)?;
        self.follow_phase();
        Ok(())
    }

    /// Books what follows under the run's phase.
    pub fn follow_phase(&mut self) {
        (self.phase, self.pass) = (self.run.phase(), None);
    }

    pub fn give_up(&mut self, setback: Setback) -> Error {
        self.setback = Some(setback);
        failure(match setback {
            Setback::TooUnsure => "too many pairs were unsure",
            Setback::CutShort => "the driver cut a shader's loop short; Mesa 23 and later have no such limit",
            Setback::OutOfMemory => "the device is out of memory",
        })
    }

    fn account(&self, phase: Phase, change: impl FnOnce(&mut DeviceWork)) {
        self.run.record(|stats| change(stats.work_in(phase)));
    }

    fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder.get_or_insert_with(|| self.context.device.create_command_encoder(&Default::default()))
    }

    /// A buffer whose contents are left over from its last use.
    pub fn buffer(&self, words: usize) -> Buffer {
        self.pool.lend(self.context, Purpose::Storage, 4 * words)
    }

    pub fn zeroed(&mut self, words: usize) -> Buffer {
        let buffer = self.buffer(words);
        self.clear(&buffer, 0..words);
        buffer
    }

    pub fn clear(&mut self, buffer: &Buffer, words: Range<usize>) {
        self.encoder().clear_buffer(&buffer.raw, 4 * words.start as u64, Some(4 * words.len() as u64));
        self.in_use.push(buffer.clone());
    }

    /// Zeroes the counts of [`Status`].
    pub fn clear_counts(&mut self) {
        self.clear(&self.status.clone(), std::mem::offset_of!(Status, walked) / 4..size_of::<Status>() / 4);
    }

    pub fn copy(&mut self, from: &Buffer, words: Range<usize>, to: &Buffer, at: usize) {
        let [start, at, size] = [words.start, at, words.len()].map(|words| 4 * words as u64);
        self.encoder().copy_buffer_to_buffer(&from.raw, start, &to.raw, at, size);
        self.in_use.extend([from.clone(), to.clone()]);
    }

    /// A buffer that the shader declares but `buffers` lacks must be one that it does not use.
    pub fn bind(&mut self, shader: &Shader, buffers: &Buffers) -> Result<Bound> {
        self.run.check()?;
        let device = &self.context.device;
        let kernel = self.waiting(|| self.context.pipelines.get(device, shader))?;
        let named = |&name: &&str| match buffers.iter().find(|(given, _)| *given == name) {
            Some(&(_, buffer)) => buffer.clone(),
            None if name == "status" => self.status.clone(),
            None => self.buffer(0),
        };
        let buffers: Vec<Buffer> = kernel.buffers.iter().map(named).collect();
        let entries: Vec<_> = (0..)
            .zip(&buffers)
            .map(|(binding, buffer)| {
                let size = wgpu::BufferSize::new(buffer.bytes);
                let resource = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &buffer.raw,
                    offset: 0,
                    size,
                });
                wgpu::BindGroupEntry { binding, resource }
            })
            .collect();
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &kernel.layout,
            entries: &entries,
        });
        Ok(Bound { kernel, group, buffers })
    }

    /// Records one dispatch. `params` follow the two fields that every shader has.
    pub fn dispatch(&mut self, bound: &Bound, first_group: usize, params: &[u32], groups: Groups) {
        let words = [&[first_group as u32, 2], params].concat();
        #[cfg(test)]
        let (words, groups) = self.context.faults.spoil_dispatch(words, groups);
        let mut pass = self.pass.take().unwrap_or_else(|| self.new_pass());
        pass.set_pipeline(&bound.kernel.pipeline);
        pass.set_bind_group(0, &bound.group, &[]);
        pass.set_immediates(0, bytemuck::cast_slice(&words));
        match groups {
            Groups::Direct(groups) => pass.dispatch_workgroups(groups as u32, 1, 1),
            Groups::Indirect(buffer) => pass.dispatch_workgroups_indirect(&buffer.raw, 0),
        }
        self.pass = Some(pass);
        self.in_use.extend_from_slice(&bound.buffers);
        self.account(self.phase, |work| work.dispatches += 1);
    }

    fn new_pass(&mut self) -> wgpu::ComputePass<'static> {
        let first = 2 * self.timed.len() as u32;
        let clock = self.clock.clone().filter(|_| first < TIMESTAMPS);
        self.timed.extend(clock.as_ref().map(|_| self.phase));
        let timestamp_writes = clock.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        });
        self.encoder()
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes })
            .forget_lifetime()
    }

    /// Runs a shader in which every workgroup signs off.
    pub fn launch(
        &mut self,
        shader: &Shader,
        buffers: &Buffers,
        params: &[u32],
        groups: usize,
    ) -> Result<()> {
        let bound = self.bind(shader, buffers)?;
        self.relaunch(&bound, params, groups);
        Ok(())
    }

    pub fn relaunch(&mut self, bound: &Bound, params: &[u32], groups: usize) {
        for part in ranges(groups, MOST_GROUPS) {
            self.dispatch(bound, part.start, params, Groups::Direct(part.len()));
        }
        self.launched = self.launched.wrapping_add(groups as u32);
    }

    fn waiting<R>(&self, wait: impl FnOnce() -> R) -> R {
        let started = Instant::now();
        let result = wait();
        self.account(self.phase, |work| work.waited += started.elapsed());
        result
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.unmapped.iter().for_each(|buffer| buffer.discard());
    }
}
