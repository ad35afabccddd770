//! Listing every neighbour: one walk finds the lengths of the lists, and others fill them a batch at a time.

use super::context::failure;
use super::searcher::{NOTHING, Scene};
use super::session::{Buffer, Session};
use super::shaders::params::ListParams;
use super::walk::{Queries, Walk};
use crate::backend::TakeList;
use crate::runtime::memory::{collected, make_room};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::{Phase, Result};

/// The most neighbours that come back at once, unless one query has more.
const BATCH: usize = 1 << 24;

impl Scene<'_> {
    pub fn list(&self, session: &mut Session, take: TakeList) -> Result<()> {
        session.run.begin(Phase::Count, self.queries.len())?;
        let mut slabs = self.queries.slabs.iter().enumerate();
        slabs.try_for_each(|(from, slab)| self.list_some(session, from, Queries::Range(0..slab.len), take))
    }

    /// Gives `take` the neighbours of some queries of one slab. Each is a step of progress.
    pub fn list_some(
        &self,
        session: &mut Session,
        from: usize,
        queries: Queries,
        take: TakeList,
    ) -> Result<()> {
        if queries.len() == 0 {
            return Ok(());
        }
        let stretches = session.zeroed("stretches", 2 * queries.len())?;
        self.fill_stretches(session, from, &queries, &stretches, &Buffer::unused())?;
        let (_, [counted]) = session.read([(&stretches, 0..stretches.words())])?;
        let lengths = collected(counted.iter().step_by(2).map(|&length| length as usize))?;
        drop(counted);
        let (room, mut first) = (session.buffer_words().clamp(1 << 16, BATCH), 0);
        while first < lengths.len() {
            let mut total = 0;
            let fitting = lengths[first..].iter().take_while(|&length| {
                total += length;
                total <= room
            });
            let slots = first..first + fitting.count().max(1);
            self.list_batch(session, from, queries.part(slots.clone()), &lengths[slots.clone()], take)?;
            first = slots.end;
        }
        Ok(())
    }

    fn list_batch(
        &self,
        session: &mut Session,
        from: usize,
        queries: Queries,
        lengths: &[usize],
        take: TakeList,
    ) -> Result<()> {
        let mut total = 0;
        let stretches: Vec<[u32; 2]> = collected(lengths.iter().map(|length| {
            total += length;
            [(total - length) as u32, total as u32]
        }))?;
        if 4 * total > session.context.largest_binding {
            return Err(failure(format_args!(
                "one query has {total} neighbours, which is more than a buffer holds"
            )));
        }
        let (on_device, listed) =
            (session.upload("stretches", stretches.as_flattened())?, Buffer::new("lists", total));
        self.fill_stretches(session, from, &queries, &on_device, &listed)?;
        let (_, [filled, listed]) =
            session.read([(&on_device, 0..on_device.words()), (&listed, 0..total)])?;
        if filled.chunks(2).any(|stretch| stretch[0] != stretch[1]) {
            return Err(failure("two runs of one shader found different neighbours"));
        }

        let (order, query_order) = (self.indexed().order(session)?, self.queries.order(session)?);
        let (search, run, listed) = (self.search, session.run, &*listed);
        let query_order = &query_order[self.queries.slabs[from].positions()];
        parallel::try_for_each(
            ranges(queries.len(), (TASK_SIZE * queries.len()).div_ceil(total + queries.len())),
            |slots| {
                let (mut rows, mut unsure) = (Vec::new(), 0);
                for slot in slots.clone() {
                    let ([start, end], query) = (stretches[slot], query_order[queries.get(slot)]);
                    rows.clear();
                    make_room(&mut rows, (end - start) as usize)?;
                    for &entry in &listed[start as usize..end as usize] {
                        let (row, is_unsure) = (order[entry as usize / 2], entry % 2 == 1);
                        unsure += u64::from(is_unsure);
                        if !is_unsure || search.reduced(query, row) <= search.question.limit() {
                            rows.push(row);
                        }
                    }
                    take(query, &mut rows)?;
                }
                run.count_pairs(0, unsure);
                run.advance(slots.len())
            },
        )
    }

    fn fill_stretches(
        &self,
        session: &mut Session,
        from: usize,
        queries: &Queries,
        stretches: &Buffer,
        listed: &Buffer,
    ) -> Result<()> {
        for visit in self.visits_from(from) {
            let job = ListParams { first_position: self.indexed().slabs[visit.to].first as u32 };
            let buffers = [("stretches", stretches), ("listed", listed)];
            Walk { queries: queries.clone(), steps: 0, ..self.walk(visit, job, &buffers) }.run(
                session,
                NOTHING,
                &[],
            )?;
        }
        Ok(())
    }
}
