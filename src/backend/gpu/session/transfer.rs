//! Uploads, and round trips that check the device's work before they hand anything back.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::Duration;

use wgpu::WriteOnly;

use super::{Access, Buffer, STATUS_WORDS, Session, Setback};
use crate::backend::gpu::context::failure;
use crate::backend::gpu::format::whole;
use crate::backend::gpu::pool::{Loan, Purpose};
use crate::backend::gpu::shaders::params::Status;
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::{Phase, Result};

/// An upload goes in pieces of this many words, so that filling one overlaps copying the last. A piece's
/// memory is used again when its submission has finished, so a few pieces form a ring that fits the
/// 256 MB which many cards let the host see.
const UPLOAD_PIECE: usize = 1 << 21;

/// Words that have come back.
pub(in crate::backend::gpu) struct Download {
    view: Option<wgpu::BufferView>,
    words: usize,
    loan: Arc<Loan>,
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
        self.loan.raw.unmap();
    }
}

impl Session<'_> {
    /// Sends `items` of `stride` words each. `fill` writes a range of them, on any thread. `take` records
    /// the commands that read a piece, which only [`Self::copy`] and [`Self::for_shaders`] can.
    pub fn stream(
        &mut self,
        items: usize,
        stride: usize,
        fill: impl Fn(Range<usize>, WriteOnly<[u8]>) + Sync,
        mut take: impl FnMut(&mut Self, &Buffer, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        for piece in ranges(items, (UPLOAD_PIECE.min(self.buffer_words().max(1 << 16)) / stride).max(1)) {
            self.run.check()?;
            let staging = self.borrow("upload", Purpose::Upload, piece.len() * stride)?;
            let mut view = staging.raw.get_mapped_range_mut(..staging.bytes).map_err(failure)?;
            let mut rest = view.slice(..);
            let parts = ranges(piece.len(), (2 * TASK_SIZE).div_ceil(stride)).filter_map(|part| {
                let out = rest.split_off(..4 * part.len() * stride)?;
                Some((piece.start + part.start..piece.start + part.end, out))
            });
            parallel::for_each(parts, |(part, out)| fill(part, out));
            drop(view);
            staging.raw.unmap();
            let taken = take(self, &Buffer::on_loan(staging.clone(), piece.len() * stride), piece);
            self.unsent.staging.push(staging);
            taken?;
            if self.unsent.staging.iter().map(|loan| loan.bytes).sum::<u64>() >= 3 * UPLOAD_PIECE as u64 {
                self.submit()?;
            }
        }
        self.account(|work| work.bytes_up += (4 * items * stride) as u64);
        Ok(())
    }

    /// A piece of an upload where a shader can read it: in place, if memory is unified.
    pub fn for_shaders(&mut self, piece: &Buffer) -> Result<Buffer> {
        if self.context.is_unified { Ok(piece.clone()) } else { self.joined("piece", &[piece]) }
    }

    /// Writes words into a buffer from `at` on.
    pub fn write_words(&mut self, target: &Buffer, at: usize, words: &[u32]) -> Result<()> {
        let fill = |part: Range<usize>, mut out: WriteOnly<[u8]>| {
            out.copy_from_slice(bytemuck::cast_slice(&words[part]))
        };
        self.stream(words.len(), 1, fill, |session, piece, part| {
            session.copy(piece, 0..part.len(), target, at + part.start)
        })
    }

    /// Writes `items` of `stride` words at the start of a buffer. `fill` makes a range of them, on any thread.
    pub fn write(
        &mut self,
        target: &Buffer,
        items: usize,
        stride: usize,
        fill: impl Fn(Range<usize>, &mut [u32]) + Sync,
    ) -> Result<()> {
        self.stream(
            items,
            stride,
            |part, out| write_through(out, |words| fill(part, words)),
            |session, piece, part| session.copy(piece, 0..piece.words(), target, part.start * stride),
        )
    }

    pub fn upload(&mut self, label: &'static str, words: &[u32]) -> Result<Buffer> {
        let buffer = Buffer::new(label, words.len());
        self.write_words(&buffer, 0, words).map(|()| buffer)
    }

    /// A round trip: waits for everything so far, checks that it all ran, and fetches some words.
    pub fn read<const N: usize>(
        &mut self,
        wanted: [(&Buffer, Range<usize>); N],
    ) -> Result<(Status, [Download; N])> {
        let (status, downloads) = self.read_all(&wanted)?;
        Ok((status, downloads.try_into().ok().expect("one download for each buffer asked for")))
    }

    pub fn read_all(&mut self, wanted: &[(&Buffer, Range<usize>)]) -> Result<(Status, Vec<Download>)> {
        let (mut incoming, mut lengths) = (Vec::new(), Vec::new());
        for (buffer, words) in wanted {
            let from = self.resident(buffer, Access::Read)?;
            let to = self.borrow("download", Purpose::Download, words.len())?;
            self.copy_between(&from, words.clone(), &to, 0);
            incoming.push(to);
            lengths.push(words.len());
        }
        let (report, timed) = self.record_report()?;
        incoming.push(report);
        lengths.push(STATUS_WORDS + 4 * timed.len());
        self.account(|work| {
            work.bytes_down += 4 * lengths.iter().sum::<usize>() as u64;
            work.round_trips += 1;
        });
        self.send(&incoming)?;
        self.wait_until_at_most(0)?;

        let open = |(loan, words): (Arc<Loan>, usize)| Download {
            view: loan.raw.get_mapped_range(..).ok(),
            words,
            loan,
        };
        let mut downloads = Vec::from_iter(incoming.into_iter().zip(lengths).map(open));
        let is_readable = downloads.iter().all(|download| download.view.is_some());
        let report =
            downloads.pop().filter(|_| is_readable).ok_or_else(|| failure("a result could not be read"))?;
        self.add_device_time(&timed, &report[STATUS_WORDS..]);
        let status = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&report[..STATUS_WORDS]));
        self.check(&status).map(|()| (status, downloads))
    }

    /// Copies out the status, and the timestamps of the passes whose phases it returns. This comes last in
    /// a submission, so that it vouches for the other copies too.
    fn record_report(&mut self) -> Result<(Arc<Loan>, Vec<Phase>)> {
        // Signing starts one more pass, and so may borrowing.
        let room = 4 * (self.timed.len() + 3);
        let report = self.borrow("report", Purpose::Download, STATUS_WORDS + room)?;
        // Where memory is short, the passes go untimed.
        let ticks = self.context.pool.lend(self.context, "timestamps", Purpose::Storage, 4 * room);
        let status = self.resident(&self.status.clone(), Access::Read)?;
        self.sign();
        let mut timed = std::mem::take(&mut self.timed);
        self.copy_between(&status, 0..STATUS_WORDS, &report, 0);
        if let (Some(clock), Some(ticks)) = (self.clock.clone(), ticks) {
            self.encoder().resolve_query_set(&clock, 0..2 * timed.len() as u32, &ticks.raw, 0);
            self.copy_between(&ticks, 0..4 * timed.len(), &report, STATUS_WORDS);
        } else {
            timed.clear();
        }
        Ok((report, timed))
    }

    fn check(&mut self, status: &Status) -> Result<()> {
        let setbacks = [
            (status.signed != self.launched, Setback::Killed),
            (status.is_cut_short != 0, Setback::CutShort),
            (status.is_too_crowded != 0, Setback::TooCrowded),
            (status.is_too_unsure != 0, Setback::TooUnsure),
        ];
        if let Some((_, setback)) = setbacks.into_iter().find(|setback| setback.0) {
            return Err(self.give_up(setback));
        }
        self.is_verified = true;
        let tested = whole(status.tested_low, status.tested_high);
        self.run.count_pairs(tested - std::mem::replace(&mut self.tested, tested), 0);
        Ok(())
    }

    fn add_device_time(&self, phases: &[Phase], ticks: &[u32]) {
        let period = f64::from(self.context.queue.get_timestamp_period());
        for (&phase, words) in phases.iter().zip(ticks.as_chunks::<4>().0) {
            let [start, end]: [u64; 2] = bytemuck::cast(*words);
            let taken = Duration::from_nanos((end.saturating_sub(start) as f64 * period) as u64);
            self.run.record(|stats| *stats.work_in(phase).device_time.get_or_insert_default() += taken);
        }
    }
}

/// Mapped memory may be uncached, so words that are made out of order are made elsewhere and then copied.
pub(in crate::backend::gpu) fn write_through(mut out: WriteOnly<[u8]>, fill: impl FnOnce(&mut [u32])) {
    let mut words = vec![0; out.len() / 4];
    fill(&mut words);
    out.copy_from_slice(bytemuck::cast_slice(&words));
}
