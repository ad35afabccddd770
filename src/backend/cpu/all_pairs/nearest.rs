//! Finding nearest neighbours: each query's screen narrows as its shortlist fills.

use super::AllPairs;
use crate::backend::cpu::shortlist::{Ranker, Reach, Shortlist};
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::bits::ones;
use crate::runtime::{Phase, Result};

impl AllPairs<'_> {
    pub(super) fn find_nearest(&self, found: &Neighborhoods) -> Result<()> {
        let (search, k) = (&self.fallback.search, found.k());
        self.scan(Phase::Nearest, &self.queries.rows, |scan, queries| {
            let mut ranker = Ranker { search, frame: self.frame, found, exact: Vec::new() };
            let mut lists = Vec::from_iter(queries.iter().map(|_| (Shortlist::default(), f64::MAX)));
            lists.iter_mut().zip(queries).try_for_each(|((list, _), &query)| list.start(query, k))?;
            scan.run(self.panels_from(queries[0]), |scan, at, start, hits| {
                let query = scan.queries[at].row;
                let (list, reach) = &mut lists[(query - queries[0]) as usize];
                list.reserve(hits.count_ones() as usize)?;
                let rows = ones(hits).map(|column| (start + column) as u32);
                for row in rows.filter(|&row| row != query || search.outside.is_some()) {
                    let reduced = f64::from(self.reduced(query, row));
                    if reduced <= *reach {
                        list.push(reduced, row, k);
                    }
                }
                match list.tighten(&ranker, &mut scan.pairs) {
                    Reach::Within(nearer) if nearer < *reach => {
                        (*reach, scan.queries[at]) = (nearer, self.screened(query, nearer));
                    }
                    Reach::Nowhere => return Ok(false),
                    _ => {}
                }
                Ok(true)
            })?;
            lists.iter_mut().try_for_each(|(list, _)| list.finish(&mut ranker, &mut scan.pairs))
        })?;
        Ok(())
    }
}
