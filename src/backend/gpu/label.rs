//! The lowest cluster among each query's neighbours: for DBSCAN's border points, and for prediction.

use super::link::Linked;
use super::searcher::Scene;
use super::session::{Buffer, Session};
use super::shaders::params::{BorderParams, NumberParams};
use super::shaders::{self, Summary};
use super::slabs::Slab;
use super::walk::{Queries, Walk};
use crate::backend::core_graph::{Decision, PackedLabel};
use crate::runtime::memory::{collected, zeroed};
use crate::runtime::{Phase, Result};

impl Scene<'_> {
    /// As [`crate::backend::core_graph::ContractedGraph::label`].
    pub fn label(
        &self,
        session: &mut Session,
        linked: Linked,
        decision: &Decision,
        take: &mut dyn FnMut(usize, &[u32]),
    ) -> Result<Vec<[u32; 2]>> {
        let first_rows = session.upload("first rows", &decision.numbering.first_rows)?;
        let firsts_before = session.upload("firsts before", &decision.numbering.firsts_before)?;
        let merged = session.upload("merged fragments", decision.merged.as_flattened())?;
        let (mut clusters, mut labels) = (Vec::new(), Vec::new());
        for ((slab, forest), fragments) in
            self.queries.slabs.iter().zip(&linked.forests).zip(linked.fragments)
        {
            let (own_clusters, own_labels) = (clusters_of(slab), Buffer::new("labels", slab.len));
            let mut buffers = vec![("forest", forest), ("fragments", &fragments), ("merged", &merged)];
            buffers.extend([("first_rows", &first_rows), ("firsts_before", &firsts_before)]);
            buffers.extend([("clusters", &own_clusters), ("labels", &own_labels)]);
            let params = NumberParams { len: slab.len as u32, merged: decision.merged.len() as u32 };
            session.launch_each(&shaders::number(), &buffers, params, slab.len)?;
            clusters.push(own_clusters);
            labels.push(own_labels);
        }

        let (mut seekers, mut must_search) = (None, decision.may_have_borders);
        if let Some(waiting) = &linked.waiting {
            waiting
                .iter()
                .try_for_each(|pairs| pairs.apply(session, "offer", &linked.forests[0], &labels[0]))?;
            must_search = false;
        } else if must_search && self.placement.format.is_screened() {
            // A screen spends as long on a query with nothing to do as on any other.
            let (_, [words]) = session.read([(&labels[0], 0..self.queries.len())])?;
            let open = collected(
                (0..)
                    .zip(words.iter())
                    .filter(|label| !PackedLabel(*label.1).is_final())
                    .map(|label| label.0),
            )?;
            (must_search, seekers) = (!open.is_empty(), Some(open));
        }
        drop((linked.forests, linked.waiting));
        if !must_search {
            session.run.begin(Phase::Label, 1)?;
            return self.fetch_by_row(session, &labels, 0, take).map(|()| Vec::new());
        }
        self.summarise_clusters(session, &clusters)?;
        self.reach(session, &clusters, &labels, seekers.as_deref(), take)
    }

    /// By query. `labels` has one a row.
    pub fn lowest_labels(&self, session: &mut Session, labels: &[u32]) -> Result<Vec<u32>> {
        let clusters = match self.index.clusters.get() {
            Some(kept) => kept.clone(),
            None => self.upload_clusters(session, labels)?,
        };
        let (words, mut lowest) = (self.queries.zeroed(session, "labels", 1)?, zeroed(self.queries.len())?);
        let offers = self.reach(session, &clusters, &words, None, &mut |first, words| {
            lowest[first..].iter_mut().zip(words).for_each(|(out, &word)| *out = PackedLabel(word).cluster());
        })?;
        for [query, cluster] in offers {
            lowest[query as usize] = cluster.min(lowest[query as usize]);
        }
        // A round trip has now vouched for them.
        _ = self.index.clusters.set(clusters);
        Ok(lowest)
    }

    fn upload_clusters(&self, session: &mut Session, labels: &[u32]) -> Result<Vec<Buffer>> {
        let order = self.indexed().order(session)?;
        let clusters = Vec::from_iter(self.indexed().slabs.iter().map(clusters_of));
        for (slab, clusters) in self.indexed().slabs.iter().zip(&clusters) {
            session.write(clusters, slab.len, 1, |part, out| {
                out.iter_mut()
                    .zip(&order[slab.positions()][part])
                    .for_each(|(out, &row)| *out = labels[row as usize]);
            })?;
        }
        self.summarise_clusters(session, &clusters).map(|()| clusters)
    }

    fn summarise_clusters(&self, session: &mut Session, clusters: &[Buffer]) -> Result<()> {
        let mut slabs = self.indexed().slabs.iter().zip(clusters);
        slabs.try_for_each(|(slab, clusters)| {
            slab.summarise(session, Summary::LowestCluster, 0, &[("clusters", clusters)])
        })
    }

    /// Lowers `labels` to the clusters of sure neighbours, and gives them to `take` by row. Returns each
    /// query's row with the cluster of a neighbour that only f64 could confirm.
    fn reach(
        &self,
        session: &mut Session,
        clusters: &[Buffer],
        labels: &[Buffer],
        seekers: Option<&[u32]>,
        take: &mut dyn FnMut(usize, &[u32]),
    ) -> Result<Vec<[u32; 2]>> {
        let visits = self.visits();
        self.begin(Phase::Border, &visits)?;
        let confirmed = self.visit_and_fetch(
            session,
            &visits,
            labels,
            |session, visit, sequel, wanted| {
                let tags = [&labels[visit.from], &clusters[visit.to]];
                let buffers = [("labels", tags[0]), ("clusters", tags[1])];
                let walk = self.walk(visit, BorderParams { lowest: 0 }, &buffers);
                let walk = Walk { queries: seekers.map_or(walk.queries, Queries::Listed), ..walk };
                self.confirm(session, &walk, Some(tags), sequel, wanted)
            },
            take,
        )?;
        collected(confirmed.iter().map(|pair| [pair.query, pair.tag]))
    }
}

/// Room for a slab's `clusters` in `shaders/jobs/border.wgsl`.
fn clusters_of(slab: &Slab) -> Buffer {
    Buffer::new("clusters", slab.len + slab.nodes())
}
