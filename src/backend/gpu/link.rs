//! The core graph, contracted on the device into fragments of clusters.

use super::context::failure;
use super::count::recount;
use super::searcher::{GpuSearcher, NOTHING, Scene, Visit};
use super::session::{Buffer, Session};
use super::shaders;
use super::shaders::params::{CoresParams, FragmentsParams, LenParams, LinkParams, SurveyParams};
use crate::backend::core_graph::{ContractedGraph, Decision, Fragments};
use crate::geometry::density::Density;
use crate::runtime::memory::{collected, copied, make_room};
use crate::runtime::{Phase, Result};

/// What stays on the device while the host numbers the clusters.
pub(super) struct Linked {
    /// By slab, `forest` and `fragments` in `shaders/graph/fragments.wgsl`.
    pub forests: Vec<Buffer>,
    pub fragments: Vec<Buffer>,
    /// After a survey that had room for them, all the neighbouring pairs that are not between core points.
    pub waiting: Option<[Pairs; 2]>,
}

/// Pairs of positions on the device.
pub(super) struct Pairs {
    buffer: Buffer,
    len: usize,
}

impl Pairs {
    /// Runs an entry point of `shaders/graph/waiting.wgsl` on them.
    pub fn apply(
        &self,
        session: &mut Session,
        entry: &'static str,
        forest: &Buffer,
        labels: &Buffer,
    ) -> Result<()> {
        let buffers = [("waiting", &self.buffer), ("forest", forest), ("labels", labels)];
        session.launch_each(&shaders::waiting(entry), &buffers, LenParams { len: self.len as u32 }, self.len)
    }
}

impl ContractedGraph for GpuSearcher<'_, '_> {
    fn rows(&self) -> usize {
        self.search.indexed.space.len()
    }

    fn link_cores(&mut self, density: Density, keeps_single_points: bool) -> Result<Fragments> {
        let (scene, session) = self.open();
        let mut linked = scene.find_cores(session, density)?;
        let fragments = scene.link(session, &mut linked, keeps_single_points)?;
        self.linked = Some(linked);
        Ok(fragments)
    }

    fn label(&mut self, decision: &Decision, take: &mut dyn FnMut(usize, &[u32])) -> Result<Vec<[u32; 2]>> {
        let linked = self.linked.take().expect("the driver links before it labels");
        let (scene, session) = self.open();
        scene.label(session, linked, decision, take)
    }
}

impl Scene<'_> {
    /// Makes each slab's forest, in which the points that are not core are marked.
    fn find_cores(&self, session: &mut Session, density: Density) -> Result<Linked> {
        let is_counted = density.weights.is_none() && !density.is_always_met();
        if is_counted && self.placement.format.is_screened() {
            return self.survey(session, density.count());
        }
        let forests = self.queries.zeroed(session, "forest", 1)?;
        if is_counted {
            for (counts, forest) in self.count_up_to(session, density.count())?.iter().zip(&forests) {
                mark_cores(session, forest, counts, density.count(), 2)?;
            }
        } else if density.weights.is_some() {
            let (are_core, order) = (self.weigh(session, density)?, self.queries.order(session)?);
            for (slab, forest) in self.queries.slabs.iter().zip(&forests) {
                let (verdicts, rows) = (Buffer::new("verdicts", slab.len), &order[slab.positions()]);
                session.write(&verdicts, slab.len, 1, |part, out| {
                    out.iter_mut()
                        .zip(&rows[part])
                        .for_each(|(out, &row)| *out = are_core[row as usize].into());
                })?;
                mark_cores(session, forest, &verdicts, 1, 0)?;
            }
        }
        Ok(Linked { forests, fragments: Vec::new(), waiting: None })
    }

    /// Finds the core points in one pass behind a screen, and links them unless too many pairs had to wait.
    fn survey(&self, session: &mut Session, needed: u32) -> Result<Linked> {
        let (visits, len, enough) = (self.visits(), self.queries.len(), needed - 1);
        self.begin(Phase::Count, &visits)?;
        // The pairs are few beside the points, so they are given the room of all the points' parts.
        let bytes = (session.allowance.buffer_bytes * self.queries.slabs[0].parts.len())
            .min(session.context.largest_binding);
        let room = (len * (enough as usize).min(len / 2)).min(bytes.min(1 << 29) / 8);
        let (both, waiting) =
            (session.zeroed("forest and counts", 2 * len)?, Buffer::new("waiting pairs", 2 * room));
        let buffers = [("forest", &both), ("waiting", &waiting)];
        let walk = self.walk(visits[0], SurveyParams { enough, waiting_room: room as u32 }, &buffers);
        let found = self.confirm(session, &walk, None, NOTHING, &[])?;

        let (forest, counts) = (Buffer::new("forest", len), Buffer::new("counts", len));
        session.copy(&both, 0..len, &forest, 0)?;
        session.copy(&both, len..2 * len, &counts, 0)?;
        let ends = collected(found.confirmed.iter().flat_map(|pair| [pair.query_tag, pair.tag]))?;
        recount(session, &counts, &ends)?;
        mark_cores(session, &forest, &counts, enough, 1)?;
        let sure = Pairs { buffer: waiting, len: found.status.collected as usize };
        let confirmed =
            Pairs { buffer: session.upload("confirmed pairs", &ends)?, len: found.confirmed.len() };
        Ok(Linked {
            forests: vec![forest],
            fragments: Vec::new(),
            waiting: (sure.len <= room).then_some([sure, confirmed]),
        })
    }

    /// Links each slab within itself, and names its fragments. Then finds the bridges between slabs.
    fn link(
        &self,
        session: &mut Session,
        linked: &mut Linked,
        keeps_single_points: bool,
    ) -> Result<Fragments> {
        let (slabs, words) = (&self.queries.slabs, self.queries.len().div_ceil(32));
        if 4 * words > session.context.largest_binding {
            return Err(failure(format_args!("{} rows are too many for this adapter", self.queries.len())));
        }
        let mut visits = self.visits();
        visits.retain(|visit| visit.from >= visit.to);
        self.begin(Phase::Link, &visits)?;
        let (first_rows, mut found) = (session.zeroed("first rows", words)?, Fragments::default());
        for (own, (slab, forest)) in slabs.iter().zip(&linked.forests).enumerate() {
            let fragments = session.joined("fragments", &[&slab.rows])?;
            let name = |session: &mut Session, _: &Buffer| {
                let buffers = [("forest", forest), ("fragments", &fragments), ("first_rows", &first_rows)];
                let params =
                    FragmentsParams { len: slab.len as u32, keeps_single_points: keeps_single_points.into() };
                let mut steps = ["name_roots", "name_members"].into_iter();
                steps.try_for_each(|entry| {
                    session.launch_each(&shaders::fragments(entry), &buffers, params, slab.len)
                })
            };
            let wanted = [(&first_rows, 0..if own + 1 == slabs.len() { words } else { 0 })];
            let downloads = if let Some(waiting) = &linked.waiting {
                waiting
                    .iter()
                    .try_for_each(|pairs| pairs.apply(session, "link", forest, &Buffer::unused()))?;
                name(session, &Buffer::unused())?;
                session.read_all(&wanted)?.1
            } else {
                let marks = Buffer::new("marks", 2 * slab.nodes());
                let (visit, buffers) =
                    (Visit { from: own, to: own, gap: 0 }, [("forest", forest), ("marks", &marks)]);
                let walk = self.walk(visit, LinkParams { first_query_node: 0 }, &buffers);
                let walked = self.confirm(session, &walk, Some([&fragments; 2]), &name, &wanted)?;
                add_links(&mut found, walked.confirmed.iter().map(|pair| [pair.query_tag, pair.tag]))?;
                walked.downloads
            };
            found.first_rows = copied(&downloads[0])?;
            linked.fragments.push(fragments);
        }
        for visit in visits.into_iter().filter(|visit| visit.from != visit.to) {
            self.bridge(session, linked, visit, &mut found)?;
        }
        Ok(found)
    }

    /// Links two slabs in a copy of their forests, and reports which of their fragments that joined.
    fn bridge(
        &self,
        session: &mut Session,
        linked: &Linked,
        visit: Visit,
        found: &mut Fragments,
    ) -> Result<()> {
        let (searched, Linked { forests, fragments, .. }) = (&self.queries.slabs[visit.to], linked);
        let before = session.joined("two forests", &[&forests[visit.to], &forests[visit.from]])?;
        let names =
            session.joined("two slabs' fragments", &[&fragments[visit.to], &fragments[visit.from]])?;
        let (forest, len) = (session.joined("forest", &[&before])?, before.words());
        let (marks, bridges) = (Buffer::new("marks", 2 * searched.nodes()), Buffer::new("bridges", 2 * len));
        let buffers = [
            ("forest", &forest),
            ("marks", &marks),
            ("before", &before),
            ("fragments", &names),
            ("bridges", &bridges),
        ];
        let collect = |session: &mut Session, _: &Buffer| {
            session.launch_each(&shaders::bridges(), &buffers, LenParams { len: len as u32 }, len)
        };
        let walk = self.walk(visit, LinkParams { first_query_node: searched.len as u32 }, &buffers);
        let walked = self.confirm(
            session,
            &walk,
            Some([&fragments[visit.from], &fragments[visit.to]]),
            &collect,
            &[],
        )?;
        add_links(found, walked.confirmed.iter().map(|pair| [pair.query_tag, pair.tag]))?;
        if walked.status.collected > 0 {
            let (_, [bridges]) = session.read([(&bridges, 0..2 * walked.status.collected as usize)])?;
            add_links(found, bridges.as_chunks().0.iter().copied())?;
        }
        Ok(())
    }
}

fn add_links(found: &mut Fragments, links: impl ExactSizeIterator<Item = [u32; 2]>) -> Result<()> {
    make_room(&mut found.links, links.len())?;
    found.links.extend(links.filter(|[a, b]| a != b));
    Ok(())
}

/// The counts are as `Params` in `shaders/graph/cores.wgsl` describes them.
fn mark_cores(
    session: &mut Session,
    forest: &Buffer,
    counts: &Buffer,
    core_count: u32,
    company_count: u32,
) -> Result<()> {
    let params = CoresParams { len: forest.words() as u32, core_count, company_count };
    session.launch_each(&shaders::cores(), &[("forest", forest), ("counts", counts)], params, forest.words())
}
