//! Finding the lowest cluster among each query's neighbours: for border points, and for prediction.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::backend::core_graph::Clusters;
use crate::index::{LEAF, Node};
use crate::runtime::bits::ones;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::simd::Scalar;
use crate::runtime::{Phase, Result};

/// By node, the lowest cluster of its points.
struct LowestByNode(Vec<u32>);

impl<T: Scalar> TreeSearch<'_, T> {
    pub(super) fn offer_clusters(&self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        let (shape, task) = (&self.tree.shape, self.leaves_a_task());
        self.run().begin(Phase::Border, shape.leaves())?;
        let labelled = Labelled { lanes: |leaf| cores[leaf], cluster: |position| clusters.get(position) };
        let by_node = &self.lowest_by_node(&labelled)?;
        self.map_leaves(|walker, leaf| {
            let (lanes, visits) = match &self.neighbor_leaves {
                Some(all) => all.0[leaf / task].of(leaf % task),
                None => (shape.lanes(leaf) & !cores[leaf], None),
            };
            if lanes != 0 {
                let mut lowest = Lowest { labelled: &labelled, by_node, by_lane: [Clusters::NONE; LEAF] };
                walker.start(leaf, lanes);
                match visits {
                    Some(visits) => walker.visit_leaves(&mut lowest, visits)?,
                    None => walker.search_all(&mut lowest)?,
                }
                ones(lanes).for_each(|lane| clusters.offer(leaf * LEAF + lane, lowest.by_lane[lane]));
            }
            Ok(())
        })?;
        Ok(())
    }

    pub(super) fn find_lowest_labels(&self, labels: &[u32]) -> Result<Vec<u32>> {
        let cluster = |position: usize| labels[self.order[position] as usize];
        let labelled = Labelled { lanes: |leaf| self.tree.shape.lanes(leaf), cluster };
        let kept = &self.fallback.search.indexed.layout.labels;
        let by_node = &kept.get_or_make(|_| true, || self.lowest_by_node(&labelled))?;
        self.answer_queries(Phase::Border, |walker| {
            let mut lowest = Lowest { labelled: &labelled, by_node, by_lane: [Clusters::NONE; LEAF] };
            walker.search_all(&mut lowest).map(|()| lowest.by_lane)
        })
    }

    fn lowest_by_node(&self, labelled: &(impl Labels + Sync)) -> Result<LowestByNode> {
        let (shape, task) = (&self.tree.shape, TASK_SIZE / LEAF);
        let mut lowest: Vec<u32> = zeroed(shape.ids())?;
        lowest.truncate(shape.leaves());
        parallel::for_each(lowest.chunks_mut(task).enumerate(), |(part, lowest)| {
            (part * task..)
                .zip(lowest)
                .for_each(|(leaf, out)| *out = labelled.lowest(leaf, labelled.lanes(leaf)));
        });
        Ok(LowestByNode(shape.summarise(lowest, Clusters::NONE, u32::min)))
    }
}

/// The indexed points that have a cluster.
trait Labels {
    fn lanes(&self, leaf: usize) -> u32;
    /// The lowest cluster of some of those lanes.
    fn lowest(&self, leaf: usize, lanes: u32) -> u32;
}

struct Labelled<L, C> {
    lanes: L,
    /// By position.
    cluster: C,
}

impl<L: Fn(usize) -> u32, C: Fn(usize) -> u32> Labels for Labelled<L, C> {
    #[inline(always)]
    fn lanes(&self, leaf: usize) -> u32 {
        (self.lanes)(leaf)
    }

    #[inline(always)]
    fn lowest(&self, leaf: usize, lanes: u32) -> u32 {
        ones(lanes).map(|lane| (self.cluster)(leaf * LEAF + lane)).fold(Clusters::NONE, u32::min)
    }
}

struct Lowest<'a, L> {
    labelled: &'a L,
    by_node: &'a LowestByNode,
    by_lane: [u32; LEAF],
}

impl<T: Scalar, L: Labels> Visitor<T> for Lowest<'_, L> {
    #[inline]
    fn may_want(&self, node: Node) -> bool {
        self.by_node.0[node.id] != Clusters::NONE
    }

    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        let lowest = self.by_node.0[node.id];
        let lanes = lanes & !walker.search.kernel.short_of(&self.by_lane, lowest + 1);
        // A query that has a whole node within reach need not look inside it.
        let whole = if node.height > 0 && lanes != 0 { walker.covering(node, lanes) } else { 0 };
        ones(whole).for_each(|lane| self.by_lane[lane] = lowest);
        lanes & !whole
    }

    #[inline]
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        for lane in ones(walker.compare(lanes, other, self.labelled.lanes(other)).lanes) {
            self.by_lane[lane] =
                self.by_lane[lane].min(self.labelled.lowest(other, walker.tile.inside[lane]));
        }
    }
}
