//! One Borůvka round: each row looks for a lighter edge out of its component.

use super::AllPairs;
use crate::backend::components::Components;
use crate::runtime::bits::ones;
use crate::runtime::memory::collected;
use crate::runtime::{Phase, Result};

impl AllPairs<'_> {
    pub(super) fn offer_lighter_edges(&self, components: &Components) -> Result<()> {
        let rows = collected(self.indexed.rows.iter().copied().filter(|&row| components.is_searching(row)))?;
        let reach = |row| self.frame.band::<f32>(Components::limit_below(components.bound(row))).outside;
        let query = |row| self.screened(row, reach(row).into());
        self.scan(Phase::Span, &rows, |scan, rows| {
            scan.queries =
                rows.iter().copied().filter(|&row| components.is_searching(row)).map(query).collect();
            scan.run(self.panels_from(rows[0]), |scan, at, start, hits| {
                let row = scan.queries[at].row;
                let is_candidate = |&other: &u32| {
                    components.component(other) != components.component(row)
                        && components.reduced_core(other) < components.bound(row)
                };
                for other in ones(hits).map(|column| (start + column) as u32).filter(is_candidate) {
                    if self.reduced(row, other) <= reach(row) && !components.offer(row, other) {
                        scan.pairs.unsure += 1;
                    }
                    scan.queries[at] = query(row);
                }
                Ok(components.is_searching(row))
            })
        })?;
        Ok(())
    }
}
