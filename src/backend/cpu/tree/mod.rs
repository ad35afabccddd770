//! Searches of the box tree, for few dimensions and for data that a tree can prune.

mod border;
mod cost;
mod count;
mod kernel;
mod link;
mod nearest;
mod span;
mod trail;
mod walk;

use fearless_simd::Level;
use kernel::Kernel;
use trail::Trails;
use walk::Walker;

use super::Method;
use super::referee::Referee;
use crate::geometry::density::Density;
use crate::algo::dbscan::driver::{Clusters, Geometry};
use crate::runtime::forest::Forest;
use crate::index::{Band, Tree};
use crate::runtime::memory::zeroed;
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::simd::Lane;
use crate::backend::components::Spanning;
use crate::runtime::{Result, parallel};

pub(super) struct TreeSearch<'a, T> {
    referee: &'a Referee<'a>,
    order: &'a [u32],
    tree: &'a Tree<T>,
    kernel: Box<dyn Kernel<T> + 'a>,
    /// The largest exact sum between neighbours.
    limit: f64,
    band: Band<T>,
    /// What counting learnt about the points that are not core.
    trails: Option<Trails>,
}

impl<'a, T: Lane> TreeSearch<'a, T> {
    pub fn new(referee: &'a Referee<'a>, tree: &'a Tree<T>, level: Level, limit: f64) -> Result<Self> {
        let (order, kernel) = (referee.job.spatial_order(level)?, kernel::select(tree, level));
        Ok(Self { referee, order, tree, kernel, limit, band: tree.frame.band(limit), trails: None })
    }

    /// Runs `work` on every leaf, in parallel, with that leaf's slot of `out`. Each task has a state
    /// from `prepare`, and these are returned in order.
    fn each_leaf_with<V: Send, State: Send>(
        &self,
        out: &mut [V],
        prepare: impl Fn() -> State + Sync,
        work: impl Fn(&mut Walker<T>, &mut State, usize, &mut V) -> Result<()> + Sync,
    ) -> Result<Vec<State>> {
        let task = self.leaves_a_task();
        parallel::try_map(out.chunks_mut(task).enumerate(), |(part, out)| {
            let (mut walker, mut state) = (Walker::new(self), prepare());
            for (leaf, out) in (part * task..).zip(out.iter_mut()) {
                work(&mut walker, &mut state, leaf, out)?;
            }
            self.referee.report(&mut walker.pairs, out.len()).map(|()| state)
        })
    }

    fn leaves_a_task(&self) -> usize {
        match parallel::threads() {
            1 => 512,
            threads => (self.tree.shape.leaves() / (16 * threads)).clamp(1, 512),
        }
    }

    /// Runs `work` on every leaf, in parallel, and collects the results.
    fn map_leaves<V: bytemuck::Zeroable + Send>(
        &self,
        work: impl Fn(&mut Walker<T>, usize) -> Result<V> + Sync,
    ) -> Result<Vec<V>> {
        let mut results = zeroed(self.tree.shape.leaves())?;
        self.each_leaf_with(
            &mut results,
            || (),
            |walker, (), leaf, out| work(walker, leaf).map(|result| *out = result),
        )?;
        Ok(results)
    }
}

impl<T: Lane> Geometry for TreeSearch<'_, T> {
    fn order(&self) -> &[u32] {
        self.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let cores: Vec<u32>;
        (cores, self.trails) = self.count_and_link(density, forest)?;
        Ok(cores)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        self.offer_clusters(cores, clusters)
    }
}

impl<T: Lane> Method for TreeSearch<'_, T> {
    fn counts(&self) -> Result<Vec<u32>> {
        self.count_all()
    }

    fn nearest(&self, found: &Neighborhoods) -> Result<()> {
        self.find_nearest(found)
    }

    fn span(&self, spanning: &mut Spanning) -> Result<()> {
        self.complete(spanning)
    }
}
