//! The exact DBSCAN labels at one eps, read from the hierarchy.

use super::Hierarchy;
use crate::runtime::budget::afford;
use crate::geometry::density::Density;
use crate::algo::dbscan::driver::{self, Clusters, Geometry};
use crate::runtime::forest::Forest;
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::runtime::run::{Monitor, Run};
use crate::runtime::{Backend, Result, Stats, bits};
use crate::algo::dbscan::{Clustering, Params};
use crate::api::{Engine};

impl Hierarchy {
    /// The result of DBSCAN at this eps, border points included, in near-linear time on the engine's
    /// threads.
    pub fn cut(&self, engine: &Engine, eps: f64) -> Result<Clustering> {
        Params::new(eps, self.min_samples)?;
        afford(self.rows(), 24)?;
        let (monitor, density) =
            (Monitor::default(), Density { min_samples: self.min_samples, weights: None });
        let run = Run::new(&monitor);
        let found = engine
            .install(self.rows(), || driver::cluster(&mut Cut { hierarchy: self, eps }, density, &run))?;
        Ok(Clustering {
            stats: Stats { backend: Backend::Cpu, method: "hierarchy", ..run.finish() },
            ..found
        })
    }
}

struct Cut<'a> {
    hierarchy: &'a Hierarchy,
    eps: f64,
}

impl Geometry for Cut<'_> {
    fn order(&self) -> &[u32] {
        &self.hierarchy.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let Hierarchy { edges, core_distances, .. } = self.hierarchy;
        let within = edges.partition_point(|edge| f64::from_bits(edge.0) <= self.eps);
        parallel::for_each(edges[..within].chunks(STRIDE), |edges| {
            edges.iter().for_each(|&(_, a, b)| _ = forest.unite(a, b));
        });
        Ok(bits::collect(core_distances.len(), |at| {
            density.is_always_met() || core_distances[at] <= self.eps
        }))
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        let (hierarchy, k) = (self.hierarchy, self.hierarchy.neighbors.len() / self.hierarchy.rows());
        parallel::for_each(ranges(hierarchy.rows(), STRIDE), |positions| {
            for position in positions.filter(|&position| !bits::contains(cores, position)) {
                let within = (position * k..(position + 1) * k)
                    .take_while(|&at| hierarchy.neighbor_distances[at] <= self.eps);
                for other in within.map(|at| hierarchy.neighbors[at] as usize) {
                    if bits::contains(cores, other) {
                        clusters.offer(position, clusters.get(other));
                    }
                }
            }
        });
        Ok(())
    }
}
