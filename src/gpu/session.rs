//! One attempt's commands: dispatches, transfers, and round trips that check the device's work.

use std::ops::{Deref, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_intrusive::channel::shared::oneshot_channel;

use super::adapter::{Context, failure};
use super::pipelines::Kernel;
use super::pool::{Buffer, Pool, Purpose};
use super::shaders::Shader;
use crate::parallel::{self, STRIDE, ranges};
use crate::run::{DeviceWork, Phase, Run};
use crate::{Error, Result};

/// The least that every adapter allows along one dimension.
const MOST_GROUPS: usize = 65_535;
/// An upload goes in pieces of this many words, so that filling one overlaps copying the last.
const UPLOAD_PIECE: usize = 1 << 23;
const TIMESTAMPS: u32 = wgpu::QUERY_SET_MAX_QUERIES;

/// `Status` in `shaders/status.wgsl`.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Status {
    signed: u32,
    cut_short: u32,
    pub walked: u32,
    pub paused: u32,
    pub tested: u64,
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
    /// The three counts at this word of a buffer.
    Indirect(&'a Buffer, usize),
}

/// Words that have come back.
pub(super) struct Download {
    view: Option<wgpu::BufferView>,
    words: usize,
    buffer: Buffer,
}

impl Download {
    pub fn copy_to(&self, out: &mut [u32]) {
        parallel::for_each(out.chunks_mut(4 * STRIDE).zip(self.chunks(4 * STRIDE)), |(out, words)| {
            out.copy_from_slice(words)
        });
    }

    /// The next few of those that were asked for.
    pub fn take<const N: usize>(downloads: &mut impl Iterator<Item = Self>) -> [Self; N] {
        std::array::from_fn(|_| downloads.next().expect("one download for each buffer asked for"))
    }
}

impl Deref for Download {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        self.view.as_ref().map_or(&[], |view| &bytemuck::cast_slice(view)[..self.words])
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.view = None;
        self.buffer.raw.unmap();
    }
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
    status: Buffer,
    /// The workgroups that must have signed off.
    launched: u32,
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
        let status = pool.lend(device, Purpose::Storage, size_of::<Status>());
        let (setback, pass, encoder, in_use, unmapped, launched, timed) = Default::default();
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
            clock,
            timed,
            status: status.clone(),
            phase: run.phase(),
        };
        session.clear(&status, 0..size_of::<Status>() / 4);
        session
    }

    pub fn begin(&mut self, phase: Phase, steps: usize) -> Result<()> {
        (self.phase, self.pass) = (phase, None);
        self.run.begin(phase, steps)
    }

    pub fn give_up(&mut self, setback: Setback) -> Error {
        self.setback = Some(setback);
        failure(match setback {
            Setback::TooUnsure => "too many pairs were unsure",
            Setback::CutShort => "the driver cut a shader's loop short; Mesa 23 and later have no such limit",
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
        self.pool.lend(&self.context.device, Purpose::Storage, 4 * words)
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

    /// A buffer of `items` of `stride` words each. `fill` writes a range of them, on any thread.
    pub fn upload(
        &mut self,
        items: usize,
        stride: usize,
        fill: impl Fn(Range<usize>, &mut [u32]) + Sync,
    ) -> Result<Buffer> {
        let target = self.buffer(items * stride);
        for piece in ranges(items, UPLOAD_PIECE.div_ceil(stride)) {
            self.run.check()?;
            let staging = self.pool.lend(&self.context.device, Purpose::Upload, 4 * piece.len() * stride);
            self.unmapped.push(staging.clone());
            let mut view = staging.raw.get_mapped_range_mut(..staging.bytes).map_err(failure)?;
            let mut rest = view.slice(..);
            let parts = ranges(piece.len(), (2 * STRIDE).div_ceil(stride)).filter_map(|part| {
                let out = rest.split_off(..4 * part.len() * stride)?;
                Some((piece.start + part.start..piece.start + part.end, out))
            });
            // Mapped memory may be uncached, so it is only ever written in order.
            parallel::for_each(parts, |(part, mut out)| {
                let mut words = vec![0; part.len() * stride];
                fill(part, &mut words);
                out.copy_from_slice(bytemuck::cast_slice(&words));
            });
            drop(view);
            staging.raw.unmap();
            self.copy(&staging, 0..piece.len() * stride, &target, piece.start * stride);
            if piece.end < items {
                self.submit()?;
            }
        }
        self.account(self.phase, |work| work.bytes_up += (4 * items * stride) as u64);
        Ok(target)
    }

    pub fn upload_words(&mut self, words: &[u32]) -> Result<Buffer> {
        self.upload(words.len(), 1, |part, out| out.copy_from_slice(&words[part]))
    }

    /// A buffer that the shader declares but `buffers` lacks must be one that it does not use.
    pub fn bind(&mut self, shader: &Shader, buffers: &Buffers) -> Result<Bound> {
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
        let mut pass = self.pass.take().unwrap_or_else(|| self.new_pass());
        pass.set_pipeline(&bound.kernel.pipeline);
        pass.set_bind_group(0, &bound.group, &[]);
        pass.set_immediates(0, bytemuck::cast_slice(&[&[first_group as u32, 2], params].concat()));
        match groups {
            Groups::Direct(groups) => pass.dispatch_workgroups(groups as u32, 1, 1),
            Groups::Indirect(buffer, word) => pass.dispatch_workgroups_indirect(&buffer.raw, 4 * word as u64),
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
        for part in ranges(groups, MOST_GROUPS) {
            self.dispatch(&bound, part.start, params, Groups::Direct(part.len()));
        }
        self.launched = self.launched.wrapping_add(groups as u32);
        Ok(())
    }

    /// Starts what has been recorded, without waiting. Systems time out each submission as a whole.
    pub fn submit(&mut self) -> Result<wgpu::SubmissionIndex> {
        self.pass = None;
        let commands = self.encoder.take().map(wgpu::CommandEncoder::finish);
        let index = unless_lost(|| self.context.queue.submit(commands))?;
        self.in_use.clear();
        index.ok_or_else(|| failure("the device refused its commands"))
    }

    fn waiting<R>(&self, wait: impl FnOnce() -> R) -> R {
        let started = Instant::now();
        let result = wait();
        self.account(self.phase, |work| work.waited += started.elapsed());
        result
    }

    /// A round trip: waits for everything so far, checks that it all ran, and fetches the first words
    /// of some buffers.
    pub fn read<const N: usize>(&mut self, wanted: [(&Buffer, usize); N]) -> Result<(Status, [Download; N])> {
        self.read_all(&wanted).map(|(status, downloads)| (status, Download::take(&mut downloads.into_iter())))
    }

    pub fn read_all(&mut self, wanted: &[(&Buffer, usize)]) -> Result<(Status, Vec<Download>)> {
        const STATUS: usize = size_of::<Status>() / 4;
        let timed = std::mem::take(&mut self.timed);
        let lend = |words: usize| (self.pool.lend(&self.context.device, Purpose::Download, 4 * words), words);
        let (report, copies) =
            (lend(STATUS + 4 * timed.len()), Vec::from_iter(wanted.iter().map(|wanted| lend(wanted.1))));
        self.copy(&self.status.clone(), 0..STATUS, &report.0, 0);
        if let Some(clock) = self.clock.clone().filter(|_| !timed.is_empty()) {
            let ticks = self.buffer(4 * timed.len());
            self.encoder().resolve_query_set(&clock, 0..2 * timed.len() as u32, &ticks.raw, 0);
            self.copy(&ticks, 0..4 * timed.len(), &report.0, STATUS);
        }
        for ((from, words), (to, _)) in wanted.iter().zip(&copies) {
            self.copy(from, 0..*words, to, 0);
        }
        let incoming = || copies.iter().chain([&report]);
        let bytes: usize = incoming().map(|(_, words)| 4 * words).sum();
        self.account(self.phase, |work| {
            work.bytes_down += bytes as u64;
            work.round_trips += 1;
        });
        self.map(incoming().map(|(buffer, _)| buffer))?;

        let open = |(buffer, words): (Buffer, usize)| Download {
            view: buffer.raw.get_mapped_range(..).ok(),
            words,
            buffer,
        };
        let (report, downloads) = (open(report), Vec::from_iter(copies.into_iter().map(open)));
        if downloads.iter().chain([&report]).any(|download| download.view.is_none()) {
            return Err(failure("a result could not be read"));
        }
        self.add_device_time(&timed, &report[STATUS..]);
        let status: Status = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&report[..STATUS]));
        if status.cut_short != 0 {
            Err(self.give_up(Setback::CutShort))
        } else if status.signed != self.launched {
            Err(failure("a dispatch did not finish"))
        } else if status.too_unsure != 0 {
            Err(self.give_up(Setback::TooUnsure))
        } else {
            Ok((status, downloads))
        }
    }

    /// Submits, and waits until `incoming` can be read and the upload buffers can be written again.
    fn map<'b>(&mut self, incoming: impl Iterator<Item = &'b Buffer>) -> Result<()> {
        let index = self.submit()?;
        let outgoing = self.unmapped.len();
        self.unmapped.extend(incoming.cloned());
        let request = |(at, buffer): (usize, &Buffer)| {
            let (sender, receiver) = oneshot_channel();
            let mode = if at < outgoing { wgpu::MapMode::Write } else { wgpu::MapMode::Read };
            buffer.raw.map_async(mode, .., move |result| _ = sender.send(result));
            receiver
        };
        let receivers: Vec<_> = self.unmapped.iter().enumerate().map(request).collect();
        self.waiting(|| {
            let wait = wgpu::PollType::Wait {
                submission_index: Some(index),
                timeout: Some(Duration::from_millis(50)),
            };
            while let Err(error) = unless_lost(|| self.context.device.poll(wait.clone()))? {
                if !matches!(error, wgpu::PollError::Timeout) {
                    return Err(failure(error));
                }
                self.run.advance(0)?;
            }
            // Another thread's poll may be the one that runs the callbacks.
            receivers.iter().try_for_each(|receiver| {
                pollster::block_on(receiver.receive()).unwrap_or(Err(wgpu::BufferAsyncError)).map_err(failure)
            })
        })?;
        self.unmapped.clear();
        Ok(())
    }

    fn add_device_time(&self, phases: &[Phase], ticks: &[u32]) {
        let period = f64::from(self.context.queue.get_timestamp_period());
        for (&phase, words) in phases.iter().zip(ticks.as_chunks::<4>().0) {
            let [start, end]: [u64; 2] = bytemuck::cast(*words);
            let taken = Duration::from_nanos((end.saturating_sub(start) as f64 * period) as u64);
            self.account(phase, |work| *work.device_time.get_or_insert_default() += taken);
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.unmapped.iter().for_each(|buffer| buffer.discard());
    }
}

/// wgpu panics when the device is lost in these calls.
fn unless_lost<R>(call: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| failure("the device was lost"))
}
