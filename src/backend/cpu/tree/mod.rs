//! Searches of the box tree, for few dimensions and for data that a tree can prune.
//!
//! The queries are in spatial order too, so that the 32 of a leaf can search together. A set of a leaf's
//! points is a mask with one bit for each *lane*.

mod border;
mod cost;
mod count;
mod home;
mod kernel;
mod link;
mod list;
mod nearest;
mod neighbor_leaves;
mod span;
mod walk;
mod weigh;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

pub(in crate::backend) use cost::tested_share;
use fearless_simd::Level;
use kernel::Kernel;
use neighbor_leaves::AllNeighborLeaves;
use span::LeafMembers;
use walk::Walker;

use super::fallback::ExactFallback;
use crate::backend::components::Components;
use crate::backend::core_graph::{AnyCoreGraph, Clusters, CoreGraph};
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::{Searcher, TakeList};
use crate::geometry::density::Density;
use crate::index::{Band, Frame, LEAF, Tree};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, unshared, zeroed};
use crate::runtime::run::Run;
use crate::runtime::simd::Scalar;
use crate::runtime::{Phase, Result, parallel};

pub(super) struct TreeSearch<'a, T> {
    fallback: &'a ExactFallback<'a>,
    frame: &'a Frame,
    /// The indexed row at each position, and the tree over them.
    order: &'a [u32],
    tree: &'a Tree<T>,
    /// The same for the queries, of which only the leaves are used.
    query_order: &'a [u32],
    queries: &'a Tree<T>,
    kernel: Box<dyn Kernel<T> + 'a>,
    band: Band<T>,
    /// What counting learnt about the points that are not core.
    neighbor_leaves: Option<AllNeighborLeaves>,
    /// What one round of the spanning tree leaves for the next.
    members: Vec<LeafMembers>,
}

impl<'a, T: Scalar> TreeSearch<'a, T> {
    /// Takes the tree of the indexed rows, then that of the queries.
    pub fn new(
        fallback: &'a ExactFallback<'a>,
        frame: &'a Frame,
        [tree, queries]: [&'a Tree<T>; 2],
        level: Level,
    ) -> Result<Self> {
        let search = fallback.search;
        Ok(Self {
            fallback,
            frame,
            order: search.indexed.spatial_order(level)?,
            tree,
            query_order: search.queries().spatial_order(level)?,
            queries,
            kernel: kernel::select(tree, frame.norm(), level),
            band: frame.band(search.question.limit()),
            neighbor_leaves: None,
            members: Vec::new(),
        })
    }

    fn run(&self) -> &'a Run<'a> {
        self.fallback.search.indexed.run
    }

    /// Whether the queries are the indexed rows themselves.
    #[inline(always)]
    fn is_own(&self) -> bool {
        self.fallback.search.outside.is_none()
    }

    /// Runs `work` on every leaf of queries, in parallel, with that leaf's slot of `out`. Each task has a
    /// state from `prepare`, and these are returned in order.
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
            self.fallback.report(&mut walker.pairs, out.len()).map(|()| state)
        })
    }

    fn leaves_a_task(&self) -> usize {
        match parallel::threads() {
            1 => 512,
            threads => (self.queries.shape.leaves() / (16 * threads)).clamp(1, 512),
        }
    }

    /// Runs `work` on every leaf of queries, in parallel, and collects the results.
    fn map_leaves<V: bytemuck::Zeroable + Send>(
        &self,
        work: impl Fn(&mut Walker<T>, usize) -> Result<V> + Sync,
    ) -> Result<Vec<V>> {
        let mut results = zeroed(self.queries.shape.leaves())?;
        self.each_leaf_with(
            &mut results,
            || (),
            |walker, (), leaf, out| work(walker, leaf).map(|result| *out = result),
        )?;
        Ok(results)
    }

    /// Runs a phase in which `work`, given a walker that starts from a whole leaf of queries, answers for
    /// each lane. Returns the answers by query.
    fn answer_queries(
        &self,
        phase: Phase,
        work: impl Fn(&mut Walker<T>) -> Result<[u32; LEAF]> + Sync,
    ) -> Result<Vec<u32>> {
        self.run().begin(phase, self.queries.shape.leaves())?;
        let answers: Vec<AtomicU32> = zeroed(self.query_order.len())?;
        self.map_leaves(|walker, leaf| {
            walker.start(leaf, self.queries.shape.lanes(leaf));
            for (&query, answer) in self.query_order[leaf * LEAF..].iter().zip(work(walker)?) {
                answers[query as usize].store(answer, Relaxed);
            }
            Ok(())
        })?;
        Ok(unshared(answers))
    }
}

impl<T: Scalar> CoreGraph for TreeSearch<'_, T> {
    fn order(&self) -> &[u32] {
        self.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let cores: Vec<u32>;
        (cores, self.neighbor_leaves) = self.count_and_link(density, forest)?;
        Ok(cores)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        self.offer_clusters(cores, clusters)
    }
}

impl<T: Scalar> Searcher for TreeSearch<'_, T> {
    fn count(&mut self) -> Result<Vec<u32>> {
        self.count_all()
    }

    fn weigh(&mut self, density: Density) -> Result<Vec<bool>> {
        let weights = self.arrange_weights(density)?;
        let verdicts = self.answer_queries(Phase::Count, |walker| {
            let cores = weights.cores(walker, density)?;
            Ok(std::array::from_fn(|lane| cores >> lane & 1))
        })?;
        collected(verdicts.iter().map(|&verdict| verdict != 0))
    }

    fn list(&mut self, take: TakeList) -> Result<()> {
        self.list_all(take)
    }

    fn lowest_labels(&mut self, labels: &[u32]) -> Result<Vec<u32>> {
        self.find_lowest_labels(labels)
    }

    fn nearest(&mut self, found: &Neighborhoods) -> Result<()> {
        self.find_nearest(found)
    }

    fn offer_edges(&mut self, components: &Components) -> Result<()> {
        let earlier = std::mem::take(&mut self.members);
        self.members = self.update_members(earlier, components)?;
        self.offer_lighter_edges(components)
    }

    fn core_graph(&mut self) -> Option<AnyCoreGraph<'_>> {
        Some(AnyCoreGraph::OfPoints(self))
    }
}
