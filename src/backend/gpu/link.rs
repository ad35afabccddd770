//! Linking core points and reaching border points: the device's answers to the driver.

use super::index::{Visit, Window};
use super::lanes::Route;
use super::pool::Buffer;
use super::searcher::{Searcher, members, set_of};
use super::shaders::{GROUP, Shader, Summary, Task};
use super::walk::{Outcome, Queries, STEPS, Walk};
use crate::geometry::density::Density;
use crate::algo::dbscan::driver::{Clusters, Geometry};
use crate::runtime::forest::Forest;
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::runtime::run::Phase;
use crate::runtime::{Result, bits};

/// After a survey, all the neighbouring pairs that are not between core points.
pub(super) struct Waiting {
    on_device: Buffer,
    count: usize,
    /// Those that f64 settled.
    on_host: Vec<[usize; 2]>,
}

const WHOLE: Visit = Visit { from: 0, to: 0 };

impl Geometry for Searcher<'_, '_> {
    fn order(&self) -> &[u32] {
        &self.index.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let is_screened_whole = self.index.lanes.format.route == Route::Screened && self.index.slabs() == 1;
        let is_surveyed = is_screened_whole && density.weights.is_none() && !density.is_always_met();
        let cores =
            if is_surveyed { self.survey(density.count(), forest)? } else { self.find_cores(density)? };
        if self.waiting.is_none() {
            self.link(&cores, forest)?;
        }
        Ok(cores)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        if let Some(waiting) = self.waiting.take() {
            return self.offer_along(&waiting, cores, clusters);
        }
        let (index, lonely) = (self.index, std::mem::take(&mut self.lonely));
        let seeker = |word: usize| !cores[word] & !lonely.get(word).unwrap_or(&0);
        let seekers: Vec<_> = (0..index.slabs()).map(|slab| members(index.slab(slab), seeker)).collect();
        let has_cores = self.slabs_with(cores);
        for visit in
            self.begin(Phase::Border, |visit| !seekers[visit.from].is_empty() && has_cores[visit.to])?
        {
            let (window, seekers) = (&*self.window(visit)?, &seekers[visit.from]);
            let session = &mut *self.session;
            let (set, numbers) =
                (window.upload_set(session, cores)?, window.upload_each(session, |at| clusters.get(at))?);
            let (marks, state) = (session.buffer(2 * window.leaves()), session.zeroed(seekers.len()));
            let buffers = &[("cores", &set), ("clusters", &numbers), ("marks", &marks), ("state", &state)];
            if window.codes.is_none() {
                window.summarise(session, Summary::LowestCluster, self.bounds, buffers)?;
            }
            let queries = &Queries::Listed(seekers);
            let walk = Walk {
                task: Task::Border,
                window,
                visit,
                queries,
                bounds: self.bounds,
                own: &[],
                buffers,
                steps: STEPS,
            };
            let outcome = walk.run(session)?;
            let ([best], neighbors) = self.collect(window, &outcome, [(&state, seekers.len())])?;
            let start = index.slab(visit.from).start;
            parallel::for_each(seekers.chunks(STRIDE).zip(best.chunks(STRIDE)), |(seekers, best)| {
                seekers.iter().zip(best).for_each(|(&at, &best)| clusters.offer(start + at as usize, !best));
            });
            neighbors.iter().for_each(|&[query, core]| clusters.offer(query, clusters.get(core)));
        }
        Ok(())
    }
}

impl Searcher<'_, '_> {
    /// By slab, whether it holds a member of a set.
    fn slabs_with(&self, set: &[u32]) -> Vec<bool> {
        let slabs = (0..self.index.slabs()).map(|slab| self.index.slab(slab));
        slabs.map(|slab| set[slab.start / 32..slab.end.div_ceil(32)].iter().any(|&word| word != 0)).collect()
    }

    fn link(&mut self, cores: &[u32], forest: &Forest) -> Result<()> {
        let (index, has_cores) = (self.index, self.slabs_with(cores));
        // Each slab's own forest, from which its links to the others start.
        let mut seeds = vec![0; if index.slabs() > 1 { index.order.len() } else { 0 }];
        let is_wanted =
            |visit: &Visit| visit.from >= visit.to && has_cores[visit.from] && has_cores[visit.to];
        for visit in self.begin(Phase::Link, is_wanted)? {
            if !visit.is_own()
                && is_one_set([visit.from, visit.to].map(|slab| index.slab(slab)), cores, forest)
            {
                self.session.run.advance(STEPS)?;
                continue;
            }
            let (window, slab) = (&*self.window(visit)?, index.slab(visit.from));
            let session = &mut *self.session;
            let parents = if visit.is_own() {
                session.zeroed(slab.len())
            } else {
                window.upload_each(session, |at| seeds[at])?
            };
            let (set, marks) = (window.upload_set(session, cores)?, session.buffer(2 * window.leaves()));
            let (queries, buffers) =
                (&Queries::Range(0..slab.len()), &[("cores", &set), ("forest", &parents), ("marks", &marks)]);
            let walk = Walk {
                task: Task::Link,
                window,
                visit,
                queries,
                bounds: self.bounds,
                own: &[],
                buffers,
                steps: STEPS,
            };
            let outcome = walk.run(session)?;
            let (below, neighbors) = self.fetch_forest(window, &outcome, &parents)?;
            if visit.is_own() {
                adopt(&below, slab.start, forest);
                seeds.get_mut(slab).into_iter().for_each(|seeds| seeds.copy_from_slice(&below));
            } else {
                parallel::for_each(ranges(below.len(), STRIDE), |part| {
                    for local in part.filter(|&local| seeds[window.global(local)] == 0 && below[local] != 0) {
                        forest.unite(
                            window.global(local) as u32,
                            window.global(local - below[local] as usize) as u32,
                        );
                    }
                });
            }
            parallel::for_each(neighbors.chunks(STRIDE), |pairs| {
                pairs.iter().for_each(|&[a, b]| _ = forest.unite(a as u32, b as u32));
            });
        }
        Ok(())
    }

    /// Flattens a forest on the device, so that the host need not climb it, and fetches it.
    fn fetch_forest(
        &mut self,
        window: &Window,
        outcome: &Outcome,
        parents: &Buffer,
    ) -> Result<(super::session::Download, Vec<[usize; 2]>)> {
        self.session.launch(
            &Shader::flatten(),
            &[("forest", parents)],
            &[window.len() as u32],
            window.len().div_ceil(GROUP),
        )?;
        let ([below], neighbors) = self.collect(window, outcome, [(parents, window.len())])?;
        Ok((below, neighbors))
    }

    /// Finds the core points in one pass, and links them unless too many pairs had to wait.
    fn survey(&mut self, needed: u32, forest: &Forest) -> Result<Vec<u32>> {
        self.session.begin(Phase::Count, STEPS)?;
        let (window, len) = (&*self.window(WHOLE)?, self.index.order.len());
        let session = &mut *self.session;
        let room = (len * (needed as usize - 1).min(len / 2)).min(session.buffer_limit.min(1 << 29) / 8);
        let (state, parents, on_device) =
            (session.zeroed(len), session.zeroed(len), session.buffer(2 * room));
        let (own, buffers) =
            (&[needed - 1, room as u32], &[("state", &state), ("forest", &parents), ("waiting", &on_device)]);
        let queries = &Queries::Range(0..len);
        let walk = Walk {
            task: Task::Survey,
            window,
            visit: WHOLE,
            queries,
            bounds: self.bounds,
            own,
            buffers,
            steps: STEPS,
        };
        let outcome = walk.run(session)?;
        let ([others], on_host) = self.collect(window, &outcome, [(&state, len)])?;
        let mut others = others.to_vec();
        on_host.iter().flatten().for_each(|&position| others[position] += 1);
        let cores = set_of(&others, |others| others >= needed - 1);
        self.lonely = set_of(&others, |others| others == 0);
        if outcome.waiting > room {
            return Ok(cores);
        }

        self.session.begin(Phase::Link, 1)?;
        let (count, set) = (outcome.waiting, window.upload_set(self.session, &cores)?);
        let buffers = [("cores", &set), ("forest", &parents), ("waiting", &on_device)];
        self.session.launch(&Shader::waiting("link"), &buffers, &[count as u32], count.div_ceil(GROUP))?;
        let settled = Outcome { unsure: (outcome.unsure.0, 0), ..outcome };
        adopt(&self.fetch_forest(window, &settled, &parents)?.0, 0, forest);
        for &[a, b] in on_host.iter().filter(|pair| pair.iter().all(|&end| bits::contains(&cores, end))) {
            forest.unite(a as u32, b as u32);
        }
        self.waiting = Some(Waiting { on_device, count, on_host });
        Ok(cores)
    }

    fn offer_along(&mut self, waiting: &Waiting, cores: &[u32], clusters: &Clusters) -> Result<()> {
        self.session.begin(Phase::Border, 1)?;
        let window = self.window(WHOLE)?;
        let session = &mut *self.session;
        let (set, numbers) =
            (window.upload_set(session, cores)?, window.upload_each(session, |at| clusters.get(at))?);
        let state = session.zeroed(window.len());
        let buffers =
            [("cores", &set), ("clusters", &numbers), ("waiting", &waiting.on_device), ("state", &state)];
        session.launch(
            &Shader::waiting("offer"),
            &buffers,
            &[waiting.count as u32],
            waiting.count.div_ceil(GROUP),
        )?;
        let (_, [best]) = session.read([(&state, window.len())])?;
        best.iter().enumerate().for_each(|(position, &best)| clusters.offer(position, !best));
        for [core, border] in waiting.on_host.iter().flat_map(|&[a, b]| [[a, b], [b, a]]) {
            if bits::contains(cores, core) && !bits::contains(cores, border) {
                clusters.offer(border, clusters.get(core));
            }
        }
        Ok(())
    }
}

/// Copies a slab's forest into the host's, where its nodes are still single.
fn adopt(below: &[u32], start: usize, forest: &Forest) {
    parallel::for_each(below.chunks(4 * STRIDE).enumerate(), |(part, below)| {
        let nodes = (start + part * 4 * STRIDE) as u32..;
        nodes.zip(below).for_each(|(node, below)| forest.attach(node, node - below));
    });
}

/// Whether all the core points of two slabs are united already.
fn is_one_set(slabs: [std::ops::Range<usize>; 2], cores: &[u32], forest: &Forest) -> bool {
    let positions = slabs.into_iter().flatten().filter(|&position| bits::contains(cores, position));
    let mut roots = positions.map(|position| forest.find(position as u32));
    roots.next().is_none_or(|root| roots.all(|other| other == root))
}
