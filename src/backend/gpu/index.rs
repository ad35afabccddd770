//! The points in order, cut into slabs that fit the device.
//!
//! The device holds one *window* at a time: a slab, or two side by side. Slabs are a power of two long,
//! so two of them are the halves of one tree, and searching the other slab is a walk's last step up.

use std::ops::Range;
use std::sync::Arc;

use super::lanes::{Bounds, Format, GRID_DIMS, Lanes, Route, halves};
use super::pool::Buffer;
use super::screen::{Codes, Encoding, SIDE};
use super::session::Session;
use super::shaders::{GROUP, Shader, Summary};
use super::{session::Buffers, sort};
use crate::backend::cpu::Cpu;
use crate::index::row_order;
use crate::runtime::parallel::{self, ranges};
use crate::runtime::run::Phase;
use crate::backend::Job;
use crate::geometry::space::Space;
use crate::runtime::{Error, Result};

/// Twice a place in the tree fits a word.
const MOST_LEAVES: usize = 1 << 25;

pub(super) struct Index {
    pub lanes: Lanes,
    pub order: Vec<u32>,
    pub is_sorted_on_device: bool,
    device: wgpu::Device,
    buffer_limit: usize,
    slab_len: usize,
    /// By slab and axis, the least and greatest coordinate. Empty for a single slab.
    boxes: Vec<Vec<(f64, f64)>>,
    encoding: Option<Encoding>,
    /// The window of all the points, where they are a single slab.
    resident: Option<Arc<Window>>,
}

/// The search of one slab by the queries of another, or of itself.
#[derive(Debug, Clone, Copy)]
pub(super) struct Visit {
    pub from: usize,
    pub to: usize,
}

impl Visit {
    pub fn is_own(self) -> bool {
        self.from == self.to
    }
}

impl Index {
    /// The index that the job's layout holds, if it is of this kind, or else a new one.
    pub fn get(session: &mut Session, job: Job, cpu: &Cpu, lanes: Lanes) -> Result<Arc<Self>> {
        let kind = |lanes: &Lanes, limit| (lanes.format, lanes.zero_axis, limit);
        let suits = |kept: &Arc<Self>| {
            kept.device == session.context.device
                && kind(&kept.lanes, kept.buffer_limit) == kind(&lanes, session.buffer_limit)
        };
        let kept = job.layout.on_device().take().and_then(|kept| kept.downcast::<Self>().ok());
        let index = match kept.filter(suits) {
            Some(kept) => kept,
            None => Arc::new(Self::new(session, job, cpu, lanes)?),
        };
        *job.layout.on_device() = Some(index.clone());
        Ok(index)
    }

    fn new(session: &mut Session, job: Job, cpu: &Cpu, lanes: Lanes) -> Result<Self> {
        session.begin(Phase::Index, 1)?;
        let (space, format, buffer_limit) = (job.space, lanes.format, session.buffer_limit);
        let slab_len = slab_len(format, space.len(), buffer_limit, session.context.largest_binding)?;
        let is_whole = slab_len >= space.len();
        let (order, is_sorted_on_device, boxes, encoding, resident) = Default::default();
        let device = session.context.device.clone();
        let mut index = Self {
            lanes,
            order,
            is_sorted_on_device,
            device,
            buffer_limit,
            slab_len,
            boxes,
            encoding,
            resident,
        };
        let is_sortable = match format.route {
            Route::Alone => format.dims <= GRID_DIMS && !index.lanes.is_exact(),
            Route::Together => !job.has_spatial_order(),
            Route::Screened => false,
        };
        if is_whole
            && is_sortable
            && let Some((order, window)) = sort::sort(session, space, &index.lanes)?
        {
            return Ok(Self { order, is_sorted_on_device: true, resident: Some(Arc::new(window)), ..index });
        }
        if format.route == Route::Screened {
            (index.order, index.encoding) =
                (row_order(space.len())?, Some(Encoding::fit(space, &index.lanes, cpu)?));
        } else {
            index.order = job.spatial_order(cpu.level)?.to_vec();
        }
        if is_whole {
            index.resident = Some(index.window(session, space, Visit { from: 0, to: 0 }, &mut None)?);
            // Other calls may use it from now on, so it must be known to be complete.
            session.read([])?;
        } else {
            index.boxes = parallel::try_map(index.order.chunks(slab_len), |rows| box_of(job, rows))?;
        }
        Ok(index)
    }

    pub fn slabs(&self) -> usize {
        self.order.len().div_ceil(self.slab_len)
    }

    pub fn slab(&self, slab: usize) -> Range<usize> {
        slab * self.slab_len..self.order.len().min((slab + 1) * self.slab_len)
    }

    /// No exact sum between points of two different slabs is below this.
    pub fn gap(&self, space: &Space, visit: Visit) -> f64 {
        let axes = self.boxes[visit.from].iter().zip(&self.boxes[visit.to]);
        let gap = space.norm().sum(axes.map(|(a, b)| (a.0 - b.1).max(b.0 - a.1).max(0.0)));
        if space.has_zero_rows() { gap.min(2.0) } else { gap }
    }

    /// Every slab's search of itself, then of the others within `limit`, ordered to reuse windows.
    pub fn visits(&self, space: &Space, limit: f64) -> Vec<Visit> {
        let own = (0..self.slabs()).map(|slab| Visit { from: slab, to: slab });
        let pairs = (1..self.slabs())
            .flat_map(|apart| (apart..self.slabs()).map(move |from| Visit { from, to: from - apart }));
        let near = pairs.filter(|&visit| self.gap(space, visit) <= limit);
        own.chain(near.flat_map(|visit| [visit, Visit { from: visit.to, to: visit.from }])).collect()
    }

    /// The window for a visit. `latest` holds it until another is needed.
    pub fn window(
        &self,
        session: &mut Session,
        space: &Space,
        visit: Visit,
        latest: &mut Option<Arc<Window>>,
    ) -> Result<Arc<Window>> {
        let (first, second) = (self.slab(visit.from.min(visit.to)), self.slab(visit.from.max(visit.to)));
        let slabs = if visit.is_own() { [first, second.end..second.end] } else { [first, second] };
        if let Some(window) = self.resident.clone().or(latest.take().filter(|window| window.slabs == slabs)) {
            return Ok(latest.insert(window).clone());
        }
        let (len, order) = (slabs[0].len() + slabs[1].len(), &self.order);
        let points = self.lanes.upload(session, space, len, |local| order[global(&slabs, local)])?;
        let window = Window::new(session, self.lanes.format, slabs, points, self.encoding.as_ref())?;
        Ok(latest.insert(Arc::new(window)).clone())
    }
}

/// All the points if they fit, or else the longest slab of which two do.
pub(super) fn slab_len(format: Format, len: usize, limit: usize, largest_binding: usize) -> Result<usize> {
    let fits = |len: usize, limit: usize| {
        let leaves = len.div_ceil(format.leaf()).next_power_of_two();
        let box_corners = if format.route == Route::Screened { 0 } else { 4 * leaves };
        // Three words a point is the most that a walk keeps.
        let words = (len.max(box_corners) * format.stride()).max(3 * len);
        4 * words <= limit && leaves <= MOST_LEAVES
    };
    if fits(len, limit) || (len <= 2 * SIDE && fits(len, largest_binding)) {
        return Ok(len);
    }
    if !fits(2 * SIDE, largest_binding) {
        return Err(Error::Gpu(format!("rows of {} values are too long for this adapter", format.dims)));
    }
    let doubled = std::iter::successors(Some(SIDE), |&slab| fits(4 * slab, limit).then_some(2 * slab));
    Ok(doubled.last().unwrap_or(SIDE))
}

fn box_of(job: Job, rows: &[u32]) -> Result<Vec<(f64, f64)>> {
    let mut ends = vec![(f64::MAX, f64::MIN); job.space.dims()];
    let mut point = vec![0.0; job.space.dims()];
    for &row in rows {
        job.run.check()?;
        job.space.coordinates(row as usize, &mut point);
        ends.iter_mut().zip(&point).for_each(|(ends, &value)| *ends = (ends.0.min(value), ends.1.max(value)));
    }
    Ok(ends)
}

fn global(slabs: &[Range<usize>; 2], local: usize) -> usize {
    local.checked_sub(slabs[0].len()).map_or(slabs[0].start + local, |beyond| slabs[1].start + beyond)
}

/// Points on the device, with the boxes or the codes that their route needs. Positions are local to it.
pub(super) struct Window {
    pub format: Format,
    /// The second is empty if there is one.
    pub slabs: [Range<usize>; 2],
    pub points: Buffer,
    pub boxes: Buffer,
    pub codes: Option<Codes>,
}

impl Window {
    pub fn new(
        session: &mut Session,
        format: Format,
        slabs: [Range<usize>; 2],
        points: Buffer,
        encoding: Option<&Encoding>,
    ) -> Result<Self> {
        let mut window = Self { format, slabs, points, boxes: session.buffer(0), codes: None };
        if let Some(encoding) = encoding {
            window.codes = Some(encoding.encode(session, &window)?);
        } else {
            window.boxes = session.buffer(4 * window.leaves() * format.stride());
            window.summarise(session, Summary::Box, Bounds { inside: 0, outside: 0 }, &[])?;
        }
        Ok(window)
    }

    pub fn len(&self) -> usize {
        self.slabs[0].len() + self.slabs[1].len()
    }

    /// Rounded up to a power of two. Node numbers are below twice this.
    pub fn leaves(&self) -> usize {
        self.len().div_ceil(self.format.leaf()).next_power_of_two()
    }

    pub fn global(&self, local: usize) -> usize {
        global(&self.slabs, local)
    }

    /// The positions here of a visit's queries and of the points that they search.
    pub fn sides(&self, visit: Visit) -> [Range<usize>; 2] {
        let side =
            |is_second| if is_second { self.slabs[0].len()..self.len() } else { 0..self.slabs[0].len() };
        [side(visit.from > visit.to), side(visit.to > visit.from)]
    }

    /// The job's own parameters for `shaders/jobs/heap.wgsl` and `span.wgsl`.
    pub fn heap_params(&self, capacity: usize, lanes: &Lanes) -> [u32; 5] {
        let ([first, second], [slope, offset]) = (&self.slabs, lanes.margin());
        [capacity as u32, first.start as u32, (second.start - first.len()) as u32, slope, offset]
    }

    /// Uploads this window's part of a set of positions.
    pub fn upload_set(&self, session: &mut Session, set: &[u32]) -> Result<Buffer> {
        session.upload(self.len().div_ceil(32), 1, |words, out| {
            words.zip(out).for_each(|(word, out)| *out = set[self.global(32 * word) / 32]);
        })
    }

    /// Uploads a word for each position.
    pub fn upload_each(&self, session: &mut Session, value: impl Fn(usize) -> u32 + Sync) -> Result<Buffer> {
        session.upload(self.len(), 1, |part, out| {
            // Slabs end on a multiple of this, so each run is consecutive.
            for (run, out) in ranges(part.len(), SIDE).zip(out.chunks_mut(SIDE)) {
                (self.global(part.start + run.start)..)
                    .zip(out)
                    .for_each(|(position, out)| *out = value(position));
            }
        })
    }

    pub fn summarise(
        &self,
        session: &mut Session,
        summary: Summary,
        bounds: Bounds,
        buffers: &Buffers,
    ) -> Result<()> {
        let buffers = [buffers, &[("points", &self.points), ("boxes", &self.boxes)]].concat();
        let (shader, [low, high]) = (Shader::summarise(self.format, summary), halves(bounds.inside));
        for level in (0..self.leaves().ilog2().max(1)).step_by(GROUP.ilog2() as usize) {
            let params =
                [self.len() as u32, self.leaves() as u32, self.format.chunks() as u32, level, low, high];
            session.launch(
                &shader,
                &buffers,
                &params,
                self.len().div_ceil((GROUP * self.format.leaf()) << level),
            )?;
        }
        Ok(())
    }
}
