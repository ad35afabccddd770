//! One Borůvka round: each row looks for a lighter edge out of its component.

use super::DenseSearch;
use crate::runtime::Result;
use crate::runtime::bits::ones;
use crate::runtime::run::Phase;
use crate::backend::components::Spanning;

impl DenseSearch<'_> {
    pub(super) fn offer_edges(&self, spanning: &Spanning) -> Result<()> {
        let rows: Vec<u32> = self.order.iter().copied().filter(|&row| spanning.is_searching(row)).collect();
        let reach = |row| self.frame.band::<f32>(spanning.bound(row).next_down().max(0.0)).outside;
        let query = |row| self.screen.query(row, self.frame.longest(f64::from(reach(row)).sqrt()));
        self.sweep(Phase::Span, &rows, |sweep, rows| {
            sweep.queries =
                rows.iter().copied().filter(|&row| spanning.is_searching(row)).map(query).collect();
            sweep.run(self.panels_from(rows[0]), |sweep, at, start, hits| {
                let row = sweep.queries[at].row;
                let is_candidate = |&other: &u32| {
                    spanning.component(other) != spanning.component(row)
                        && spanning.reduced_core(other) < spanning.bound(row)
                };
                for other in ones(hits).map(|column| (start + column) as u32).filter(is_candidate) {
                    if self.lanes.sum(self.level, row, other) <= reach(row) && !spanning.offer(row, other) {
                        sweep.pairs.unsure += 1;
                    }
                    sweep.queries[at] = query(row);
                }
                spanning.is_searching(row)
            })
        })?;
        Ok(())
    }
}
