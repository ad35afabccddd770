//! Labelling new points by the core points of a fit.

use std::sync::OnceLock;

use super::dbscan::NOISE;
use super::sets::RowSets;
use super::{Input, Pairing};
use crate::backend::Question;
use crate::geometry::space::Space;
use crate::index::Layout;
use crate::runtime::budget::check_memory;
use crate::runtime::memory::{collected, filled, reserved};
use crate::runtime::run::Run;
use crate::runtime::{Backend, Error, MAX_ROWS, Phase, Result, parallel};

/// The clusters of some core points, checked.
pub(crate) fn cluster_numbers(labels: &[i64], rows: usize) -> Result<Vec<u32>> {
    if labels.len() != rows {
        return Err(Error::LabelCount { rows, found: labels.len() });
    }
    match labels.iter().position(|label| !(0..MAX_ROWS as i64).contains(label)) {
        Some(row) => Err(Error::InvalidLabel { row, label: labels[row] }),
        None => collected(labels.iter().map(|&label| label as u32)),
    }
}

/// Each query's lowest cluster among the rows within `eps`. Every call on one layout must pass the same
/// `clusters`, since work on them is kept there.
pub(crate) fn predict(cores: Input, clusters: &[u32], eps: f64, queries: Space) -> Result<Vec<i64>> {
    let pairing = Pairing::new(cores, Some(queries), Some(eps))?;
    if pairing.is_empty() {
        return filled(NOISE, pairing.queries().len());
    }
    pairing.afford_search(8)?;
    let question = Question::SomeWithin { limit: pairing.space().limit(eps) };
    let lowest = pairing.ask(question, |searcher| searcher.lowest_labels(clusters))?;
    collected(lowest.iter().map(|&cluster| if cluster == u32::MAX { NOISE } else { cluster.into() }))
}

/// Core points in groups, each of which is indexed when a query first names it.
pub(crate) struct GroupedCores {
    groups: RowSets,
    indexed: Vec<OnceLock<Box<IndexedGroup>>>,
}

struct IndexedGroup {
    space: Space<'static>,
    layout: Layout,
    clusters: Vec<u32>,
}

impl GroupedCores {
    pub fn new(groups: RowSets) -> Result<Self> {
        Ok(Self { indexed: collected((0..groups.count()).map(|_| OnceLock::new()))?, groups })
    }

    fn group(&self, cores: &Space, clusters: &[u32], group: usize) -> Result<&IndexedGroup> {
        if let Some(indexed) = self.indexed[group].get() {
            return Ok(indexed);
        }
        // Many small groups add up, though none is large enough to be checked by itself.
        check_memory(0)?;
        let rows = collected(self.groups.rows(group).iter().map(|&row| row as u32))?;
        let clusters = collected(rows.iter().map(|&row| clusters[row as usize]))?;
        let made = IndexedGroup { space: cores.select(&rows)?, layout: Layout::default(), clusters };
        Ok(self.indexed[group].get_or_init(|| Box::new(made)))
    }

    /// Like [`predict`], within groups. `named` holds a (group, query) pair for each query whose group has
    /// core points; the other queries are noise.
    pub fn predict(
        &self,
        cores: Input,
        clusters: &[u32],
        eps: f64,
        queries: &Space,
        mut named: Vec<(u32, u32)>,
    ) -> Result<Vec<i64>> {
        named.sort_unstable();
        cores.run.begin(Phase::Border, named.len())?;
        let monitor = cores.run.monitor.silenced();
        let label_task = |task: &[(u32, u32)]| {
            let mut labels = reserved(task.len())?;
            for members in task.chunk_by(|a, b| a.0 == b.0) {
                let (group, run) =
                    (self.group(cores.space, clusters, members[0].0 as usize)?, &Run::new(&monitor));
                let own_queries = queries.select(&collected(members.iter().map(|member| member.1))?)?;
                let input = Input { space: &group.space, layout: &group.layout, run, ..cores };
                labels.extend(predict(input, &group.clusters, eps, own_queries)?);
                cores.run.absorb(run, true);
                cores.run.advance(members.len())?;
            }
            Ok(labels)
        };
        // Groups take turns on a GPU, since it has one queue. A task may end inside a group.
        let task =
            if cores.processor.backend() == Backend::Gpu { usize::MAX } else { 4 * parallel::TASK_SIZE };
        let found = parallel::try_map(named.chunks(task), label_task)?;
        let mut labels = filled(NOISE, queries.len())?;
        named
            .iter()
            .zip(found.into_iter().flatten())
            .for_each(|(member, label)| labels[member.1 as usize] = label);
        Ok(labels)
    }
}
