//! Uploads, and round trips that check the device's work before they hand anything back.

use std::ops::{Deref, Range};
use std::time::Duration;

use super::{Session, Setback, Status};
use crate::runtime::Result;
use crate::backend::gpu::adapter::failure;
use crate::backend::gpu::pool::{Buffer, Purpose};
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::runtime::run::Phase;

/// An upload goes in pieces of this many words, so that filling one overlaps copying the last.
const UPLOAD_PIECE: usize = 1 << 23;

/// Words that have come back.
pub(in crate::backend::gpu) struct Download {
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

impl Session<'_> {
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
            let staging = self.pool.lend(self.context, Purpose::Upload, 4 * piece.len() * stride);
            if !(target.exists && staging.exists) {
                return Err(self.give_up(Setback::OutOfMemory));
            }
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

    /// A round trip: waits for everything so far, checks that it all ran, and fetches the first words
    /// of some buffers.
    pub fn read<const N: usize>(&mut self, wanted: [(&Buffer, usize); N]) -> Result<(Status, [Download; N])> {
        self.read_all(&wanted).map(|(status, downloads)| (status, Download::take(&mut downloads.into_iter())))
    }

    pub fn read_all(&mut self, wanted: &[(&Buffer, usize)]) -> Result<(Status, Vec<Download>)> {
        const STATUS: usize = size_of::<Status>() / 4;
        let (pool, context) = (self.pool, self.context);
        let lend = |words: usize| (pool.lend(context, Purpose::Download, 4 * words), words);
        let copies = Vec::from_iter(wanted.iter().map(|wanted| lend(wanted.1)));
        for ((from, words), (to, _)) in wanted.iter().zip(&copies) {
            self.copy(from, 0..*words, to, 0);
        }
        // The status comes last, so that it vouches for those copies too.
        self.seal()?;
        let timed = std::mem::take(&mut self.timed);
        let report = lend(STATUS + 4 * timed.len());
        self.copy(&self.status.clone(), 0..STATUS, &report.0, 0);
        if let Some(clock) = self.clock.clone().filter(|_| !timed.is_empty()) {
            let ticks = self.buffer(4 * timed.len());
            self.encoder().resolve_query_set(&clock, 0..2 * timed.len() as u32, &ticks.raw, 0);
            self.copy(&ticks, 0..4 * timed.len(), &report.0, STATUS);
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
        if status.signed != self.launched {
            Err(failure("a dispatch did not finish"))
        } else if status.cut_short != 0 {
            Err(self.give_up(Setback::CutShort))
        } else if status.too_unsure != 0 {
            Err(self.give_up(Setback::TooUnsure))
        } else {
            self.run.count_pairs(status.tested - std::mem::replace(&mut self.tested, status.tested), 0);
            Ok((status, downloads))
        }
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
