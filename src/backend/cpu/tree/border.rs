//! Finding the clusters that reach each point that is not core.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::runtime::Result;
use crate::runtime::bits::ones;
use crate::algo::dbscan::driver::Clusters;
use crate::index::{LEAF, Node};
use crate::runtime::run::Phase;
use crate::runtime::simd::Lane;

impl<T: Lane> TreeSearch<'_, T> {
    pub(super) fn offer_clusters(&self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        let shape = &self.tree.shape;
        self.referee.job.run.begin(Phase::Border, 2 * shape.leaves())?;
        let lowest = self.map_leaves(|_, leaf| Ok(lowest_cluster(clusters, leaf, cores[leaf])))?;
        let (lowest, task) = (shape.summarise(lowest, Clusters::NONE, u32::min), self.leaves_a_task());
        self.map_leaves(|walker, leaf| {
            let (lanes, steps) = match &self.trails {
                Some(trails) => trails.0[leaf / task].of(leaf % task),
                None => (shape.lanes(leaf) & !cores[leaf], None),
            };
            if lanes != 0 {
                let mut border = Border { cores, clusters, lowest: &lowest, best: [Clusters::NONE; LEAF] };
                walker.start(leaf, lanes);
                match steps {
                    Some(steps) => walker.retrace(&mut border, steps)?,
                    None => walker.search_all(&mut border)?,
                }
                ones(lanes).for_each(|lane| clusters.offer(leaf * LEAF + lane, border.best[lane]));
            }
            Ok(())
        })?;
        Ok(())
    }
}

fn lowest_cluster(clusters: &Clusters, leaf: usize, lanes: u32) -> u32 {
    ones(lanes).map(|lane| clusters.get(leaf * LEAF + lane)).fold(Clusters::NONE, u32::min)
}

struct Border<'a> {
    cores: &'a [u32],
    clusters: &'a Clusters,
    /// By node, the lowest cluster of its core points.
    lowest: &'a [u32],
    best: [u32; LEAF],
}

impl<T: Lane> Visitor<T> for Border<'_> {
    #[inline]
    fn may_want(&self, node: Node) -> bool {
        self.lowest[node.id] != Clusters::NONE
    }

    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        lanes & !walker.search.kernel.short_of(&self.best, self.lowest[node.id] + 1)
    }

    #[inline]
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        for lane in ones(walker.compare(lanes, other, self.cores[other]).lanes) {
            self.best[lane] =
                self.best[lane].min(lowest_cluster(self.clusters, other, walker.tile.inside[lane]));
        }
    }
}
