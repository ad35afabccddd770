//! Counting neighbours.

use super::searcher::{NOTHING, Scene};
use super::session::{Buffer, Session};
use super::shaders::{
    self,
    params::{CountParams, LenParams},
};
use crate::runtime::memory::{collected, zeroed};
use crate::runtime::{Phase, Result};

impl Scene<'_> {
    /// By query.
    pub fn count(&self, session: &mut Session) -> Result<Vec<u32>> {
        let (visits, job) = (self.visits(), CountParams { enough: u32::MAX });
        self.begin(Phase::Count, &visits)?;
        let (counts, mut by_row) = (self.queries.zeroed(session, "counts", 1)?, zeroed(self.queries.len())?);
        let confirmed = self.visit_and_fetch(
            session,
            &visits,
            &counts,
            |session, visit, sequel, wanted| {
                self.confirm(
                    session,
                    &self.walk(visit, job, &[("counts", &counts[visit.from])]),
                    None,
                    sequel,
                    wanted,
                )
            },
            &mut |first, counts| by_row[first..][..counts.len()].copy_from_slice(counts),
        )?;
        confirmed.iter().for_each(|pair| by_row[pair.query as usize] += 1);
        Ok(by_row)
    }

    /// By slab and position, on the device. A count may stop anywhere from `enough` up.
    pub fn count_up_to(&self, session: &mut Session, enough: u32) -> Result<Vec<Buffer>> {
        let visits = self.visits();
        self.begin(Phase::Count, &visits)?;
        let counts = self.queries.zeroed(session, "counts", 1)?;
        for visit in visits {
            let buffers = [("counts", &counts[visit.from])];
            let found = self.confirm(
                session,
                &self.walk(visit, CountParams { enough }, &buffers),
                None,
                NOTHING,
                &[],
            )?;
            recount(
                session,
                &counts[visit.from],
                &collected(found.confirmed.iter().map(|pair| pair.query_tag))?,
            )?;
        }
        Ok(counts)
    }
}

/// Adds 1 to the count at each of these positions.
pub(super) fn recount(session: &mut Session, counts: &Buffer, positions: &[u32]) -> Result<()> {
    let (confirmed, params) =
        (session.upload("confirmed", positions)?, LenParams { len: positions.len() as u32 });
    session.launch_each(
        &shaders::recount(),
        &[("confirmed", &confirmed), ("counts", counts)],
        params,
        positions.len(),
    )
}
