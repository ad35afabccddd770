//! Finding nearest neighbours: each row's screen narrows as its shortlist fills.

use super::DenseSearch;
use crate::runtime::Result;
use crate::runtime::bits::ones;
use crate::backend::cpu::shortlist::{Ranker, Reach, Shortlist};
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::run::Phase;

impl DenseSearch<'_> {
    pub(super) fn find_nearest(&self, found: &Neighborhoods) -> Result<()> {
        self.sweep(Phase::Nearest, &self.order, |sweep, rows| {
            let mut ranker =
                Ranker { space: self.referee.job.space, frame: self.frame, k: found.k(), exact: Vec::new() };
            let mut lists: Vec<(Shortlist, f64)> =
                rows.iter().map(|_| (Shortlist::default(), f64::MAX)).collect();
            lists.iter_mut().zip(rows).for_each(|((list, _), &row)| list.start(row));
            sweep.run(self.panels_from(rows[0]), |sweep, query, start, hits| {
                let row = sweep.queries[query].row;
                let (list, reach) = &mut lists[(row - rows[0]) as usize];
                for other in ones(hits).map(|at| (start + at) as u32).filter(|&other| other != row) {
                    let sum = f64::from(self.lanes.sum(self.level, row, other));
                    if sum <= *reach {
                        list.push(sum, other, ranker.k);
                    }
                }
                match list.tighten(&ranker, &mut sweep.pairs) {
                    Reach::Within(sum) if sum < *reach => {
                        *reach = sum;
                        sweep.queries[query] = self.screen.query(row, self.frame.longest(sum.sqrt()));
                    }
                    Reach::Nowhere => return false,
                    _ => {}
                }
                true
            })?;
            lists.iter_mut().try_for_each(|(list, _)| list.finish(&mut ranker, found, &mut sweep.pairs))
        })?;
        Ok(())
    }
}
