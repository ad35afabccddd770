//! One round of the spanning tree: the device ranks the edges out of each component, and f64 weighs the best.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::format::halves;
use super::heaps::{JobBuffers, Ranking};
use super::placement::Placement;
use super::searcher::{Scene, Visit};
use super::session::{Buffer, Session};
use super::shaders::Summary;
use super::shaders::params::SpanParams;
use super::slabs::PointSet;
use super::walk::Queries;
use crate::backend::components::Components;
use crate::geometry::space::Space;
use crate::runtime::Result;
use crate::runtime::memory::{collected, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};

/// From these bits up, an edge is surely no lighter than the best out of a row's component.
fn reach(placement: &Placement, components: &Components, row: u32) -> u64 {
    placement.reach(Components::limit_below(components.bound(row)))
}

impl Scene<'_> {
    pub fn offer_edges(&self, session: &mut Session, components: &Components) -> Result<()> {
        let (space, placement, points, run) = (components.space, self.placement, self.indexed(), session.run);
        if space.has_zero_rows() {
            offer_edges_of_zero_rows(space, components);
        }
        let order = points.order(session)?;
        let mut ranking = ByWeight {
            components,
            placement,
            points,
            order,
            keepers: zeroed(order.len())?,
            members: vec![None; points.slabs.len()],
            seekers: Buffer::unused(),
        };
        for (from, slab) in points.slabs.iter().enumerate() {
            let rows = &order[slab.positions()];
            let is_searching = |&at: &u32| {
                components.is_searching(rows[at as usize]) && !space.is_zero_row(rows[at as usize] as usize)
            };
            let parts = parallel::map(ranges(slab.len, TASK_SIZE), |part| {
                Vec::from_iter((part.start as u32..part.end as u32).filter(is_searching))
            });
            let searching = collected(parts.into_iter().flatten())?;
            run.advance(slab.len - searching.len())?;
            // The second entry shows that nothing ties with the first.
            self.each_shortlist(
                session,
                (from, Queries::Listed(&searching)),
                2,
                &mut ranking,
                |at, list, ()| {
                    let row = order[at];
                    for (rank, &(weight, other)) in list.entries.iter().enumerate() {
                        if !components.is_searching(row) || weight >= reach(placement, components, row) {
                            return Ok(true);
                        }
                        if !components.offer(row, other) && rank > 0 {
                            run.count_pairs(0, 1);
                        }
                    }
                    Ok(!list.is_full || !components.is_searching(row))
                },
            )?;
        }
        Ok(())
    }
}

/// What the walks of one round are given.
struct ByWeight<'a> {
    components: &'a Components<'a>,
    placement: &'a Placement,
    points: &'a PointSet,
    order: &'a [u32],
    /// Scratch space: by component, the slot of one of its queries.
    keepers: Vec<AtomicU32>,
    /// These two are as in `shaders/jobs/span.wgsl`. A slab's members are uploaded when first needed.
    members: Vec<Option<Buffer>>,
    seekers: Buffer,
}

impl ByWeight<'_> {
    /// Writes the fields that a `Member` and a `Seeker` both start with, and returns the rest.
    #[inline]
    fn describe<'w>(&self, row: u32, out: &'w mut [u32]) -> &'w mut [u32] {
        let is_left_out = self.components.space.is_zero_row(row as usize);
        let core =
            if is_left_out { u64::MAX } else { self.placement.bits_of(self.components.reduced_core(row)) };
        let words = self.placement.format.number_words();
        // In f32 the component overwrites the high word.
        [out[0], out[1]] = halves(core);
        out[words] = self.components.component(row);
        &mut out[words + 1..]
    }

    fn upload_members(&self, session: &mut Session, slab: usize) -> Result<Buffer> {
        let (slab, stride) = (&self.points.slabs[slab], 2 * self.placement.format.number_words());
        let (members, rows) =
            (Buffer::new("members", (slab.len + slab.nodes()) * stride), &self.order[slab.positions()]);
        session.write(&members, slab.len, stride, |part, out| {
            rows[part].iter().zip(out.chunks_mut(stride)).for_each(|(&row, out)| _ = self.describe(row, out));
        })?;
        slab.summarise(session, Summary::Members, 0, &[("members", &members)]).map(|()| members)
    }
}

impl Ranking for ByWeight<'_> {
    type Job = SpanParams;

    fn start(&mut self, session: &mut Session, from: usize, queries: &Queries) -> Result<()> {
        let (rows, format) = (&self.order[self.points.slabs[from].positions()], self.placement.format);
        let keeper = |slot| &self.keepers[self.components.component(rows[queries.get(slot)]) as usize];
        parallel::for_each(ranges(queries.len(), TASK_SIZE), |slots| {
            slots.for_each(|slot| keeper(slot).store(slot as u32, Relaxed));
        });
        let stride = 2 + 2 * format.number_words();
        let seekers = Buffer::new("seekers", queries.len() * stride);
        session.write(&seekers, queries.len(), stride, |slots, out| {
            for (slot, out) in slots.zip(out.chunks_mut(stride)) {
                let (row, keeper) = (rows[queries.get(slot)], keeper(slot).load(Relaxed));
                let bits =
                    if keeper as usize == slot { reach(self.placement, self.components, row) } else { 0 };
                let leading_word = if format.is_exact() { bits.div_ceil(1 << 32) } else { bits };
                self.describe(row, out)[..2].copy_from_slice(&[keeper, leading_word as u32]);
            }
        })?;
        self.seekers = seekers;
        Ok(())
    }

    fn job(
        &mut self,
        session: &mut Session,
        visit: Visit,
        capacity: usize,
    ) -> Result<(SpanParams, JobBuffers)> {
        let members =
            self.members[visit.to].take().map_or_else(|| self.upload_members(session, visit.to), Ok)?;
        self.members[visit.to] = Some(members.clone());
        let ([margin_slope, margin_offset], first) =
            (self.placement.margin(), self.points.slabs[visit.to].first);
        let job = SpanParams {
            capacity: capacity as u32,
            first_position: first as u32,
            margin_slope,
            margin_offset,
        };
        Ok((job, vec![("members", members), ("seekers", self.seekers.clone())]))
    }
}

/// Under cosine a zero row is equally far from all the others, so every list that held one would be all
/// ties. The device leaves them out: among such edges, that to the least core distance is the lightest.
fn offer_edges_of_zero_rows(space: &Space, components: &Components) {
    let (rows, is_zero) = (0..space.len() as u32, |row: u32| space.is_zero_row(row as usize));
    for to_zero in [true, false] {
        let lightest_outside = |component: Option<u32>| {
            let others = rows
                .clone()
                .filter(|&row| is_zero(row) == to_zero && Some(components.component(row)) != component);
            others.min_by_key(|&row| components.reduced_core(row).to_bits())
        };
        let Some(first) = lightest_outside(None) else { continue };
        let second = lightest_outside(Some(components.component(first)));
        for row in rows.clone().filter(|&row| (to_zero || is_zero(row)) && components.is_searching(row)) {
            if let Some(other) =
                if components.component(row) == components.component(first) { second } else { Some(first) }
            {
                components.offer(row, other);
            }
        }
    }
}
