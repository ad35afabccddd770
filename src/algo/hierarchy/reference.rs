//! The plain quadratic HDBSCAN. It shares only the distance function with the fast one.
//!
//! Prim's algorithm builds the tree. Clusters are then split from the top down, where the fast one joins
//! them from the bottom up.

use super::Hdbscan;
use super::params::{ClusterRules, HdbscanParams, Selection};
use crate::algo::dbscan::NOISE;
use crate::geometry::space::Space;
use crate::runtime::budget::afford;
use crate::runtime::run::Run;
use crate::runtime::{Backend, Error, Phase, Result};

/// A row, with the weight of the tree's edge to an earlier row, and that row. The first row has none.
#[derive(Clone, Copy)]
struct Link {
    row: usize,
    weight: f64,
    earlier: usize,
}

/// A cluster, from where it parts from its siblings to where it splits or dissolves.
#[derive(Default)]
struct Cluster {
    parent: Option<usize>,
    children: Vec<usize>,
    size: usize,
    /// The weight at which it parts from its siblings, and that at which it splits or dissolves.
    birth: f64,
    death: f64,
    /// Each weight at which rows leave it for no child, heaviest first, with those rows.
    losses: Vec<(f64, Vec<usize>)>,
}

pub(super) fn hdbscan(space: &Space, params: HdbscanParams, run: &Run) -> Result<Hdbscan> {
    let (rows, rules) = (space.len(), params.rules());
    afford(rows, 320)?;
    run.record(|stats| (stats.backend, stats.method) = (Backend::Reference, "all pairs"));
    run.begin(Phase::Span, 2 * rows)?;
    let links = prim(space, params, run)?;
    let lightest = links
        .iter()
        .map(|link| link.weight / params.alpha)
        .filter(|&weight| weight > 0.0)
        .fold(1.0, f64::min);
    // Levels are in a unit at which none overflows. A power of two changes no comparison.
    let unit = if lightest < 1e-270 { 2f64.powi(180) } else { 1.0 };
    let clusters = if rows < rules.min_cluster_size { Vec::new() } else { split(links, rules, run)? };
    let tree = Tree { clusters, rules, alpha: params.alpha, unit };

    let mut picked: Vec<Vec<(usize, f64)>> = tree.pick().into_iter().map(|at| tree.members(at)).collect();
    picked.retain(|members| !members.is_empty());
    picked.sort_by_key(|members| members.iter().map(|member| member.0).min());
    let (mut labels, mut probabilities) = (vec![NOISE; rows], vec![0.0; rows]);
    for (label, members) in (0..).zip(&picked) {
        members
            .iter()
            .for_each(|&(row, probability)| (labels[row], probabilities[row]) = (label, probability));
    }
    Hdbscan::new(labels, picked.len(), probabilities)
}

/// The rows in the order in which they join the tree.
fn prim(space: &Space, params: HdbscanParams, run: &Run) -> Result<Vec<Link>> {
    let mut cores = Vec::new();
    for row in 0..space.len() {
        let mut distances: Vec<f64> = (0..space.len()).map(|other| space.distance(row, other)).collect();
        let core = *distances.select_nth_unstable_by(params.min_samples - 1, f64::total_cmp).1;
        // A scaled core distance is rounded down to a distance that the metric can give.
        cores.push(space.checked_distance_of(space.limit(core * params.alpha))?);
        run.advance(1)?;
    }
    let mut outside: Vec<Link> =
        (0..space.len()).map(|row| Link { row, weight: f64::INFINITY, earlier: 0 }).collect();
    let mut links: Vec<Link> = Vec::new();
    while let Some(at) = (0..outside.len()).min_by(|&a, &b| outside[a].weight.total_cmp(&outside[b].weight)) {
        let added = outside.swap_remove(at);
        for link in &mut outside {
            let distance = space.distance(added.row, link.row);
            let weight = distance.max(cores[added.row]).max(cores[link.row]);
            if weight < link.weight {
                (link.weight, link.earlier) = (weight, added.row);
            }
        }
        if !links.is_empty() && added.weight.is_infinite() {
            return Err(Error::RangeTooWide);
        }
        links.push(added);
        run.advance(1)?;
    }
    Ok(links)
}

/// Takes away all of a cluster's heaviest edges at once, again and again. A parent comes before its children.
fn split(links: Vec<Link>, rules: ClusterRules, run: &Run) -> Result<Vec<Cluster>> {
    let mut part_of_row = vec![0; links.len()];
    let mut clusters = vec![Cluster { size: links.len(), birth: f64::INFINITY, ..Cluster::default() }];
    let mut waiting = vec![(0, links)];
    while let Some((at, links)) = waiting.pop() {
        run.check()?;
        let heaviest = links[1..].iter().map(|link| link.weight).fold(0.0, f64::max);
        let mut parts: Vec<Vec<Link>> = Vec::new();
        for (index, link) in links.into_iter().enumerate() {
            if index == 0 || link.weight == heaviest {
                part_of_row[link.row] = parts.len();
                parts.push(Vec::new());
            } else {
                part_of_row[link.row] = part_of_row[link.earlier];
            }
            parts[part_of_row[link.row]].push(link);
        }
        let (large, small): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| part.len() >= rules.min_cluster_size);
        if !small.is_empty() {
            clusters[at].losses.push((heaviest, small.iter().flatten().map(|link| link.row).collect()));
        }
        clusters[at].death = heaviest;
        if large.len() == 1 {
            waiting.extend(large.into_iter().map(|part| (at, part)));
            continue;
        }
        for part in large {
            let child = clusters.len();
            clusters[at].children.push(child);
            clusters.push(Cluster {
                parent: Some(at),
                size: part.len(),
                birth: heaviest,
                ..Cluster::default()
            });
            waiting.push((child, part));
        }
    }
    Ok(clusters)
}

struct Tree {
    clusters: Vec<Cluster>,
    rules: ClusterRules,
    alpha: f64,
    unit: f64,
}

impl Tree {
    fn level(&self, weight: f64) -> f64 {
        1.0 / (weight * self.unit / self.alpha)
    }

    /// Terms are added from the densest level up, since the order decides how an exact tie is rounded.
    fn stability(&self, cluster: &Cluster) -> f64 {
        let in_children: usize = cluster.children.iter().map(|&child| self.clusters[child].size).sum();
        let losses = cluster.losses.iter().rev().map(|(weight, rows)| (*weight, rows.len()));
        let terms = [(cluster.death, in_children)].into_iter().chain(losses).filter(|term| term.1 > 0);
        terms.map(|(weight, rows)| rows as f64 * (self.level(weight) - self.level(cluster.birth))).sum()
    }

    fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.clusters[at].parent, |&above| self.clusters[above].parent)
    }

    /// Those of some clusters that lie within none of the others.
    fn outermost(&self, is_chosen: &[bool]) -> Vec<usize> {
        (0..is_chosen.len())
            .filter(|&at| is_chosen[at] && !self.ancestors(at).any(|above| is_chosen[above]))
            .collect()
    }

    fn pick(&self) -> Vec<usize> {
        let is_allowed = |at: usize| at > 0 || self.rules.allow_single_cluster;
        let (mut best, mut is_chosen) = (vec![0.0; self.clusters.len()], vec![false; self.clusters.len()]);
        for (at, cluster) in self.clusters.iter().enumerate().rev() {
            let mut below: Vec<f64> = cluster.children.iter().map(|&child| best[child]).collect();
            below.sort_by(f64::total_cmp);
            let (below, own) = (below.into_iter().sum::<f64>(), self.stability(cluster));
            let size = if at == 0 { self.members(0).len() } else { cluster.size };
            let wins = match self.rules.selection {
                Selection::ExcessOfMass => own >= below && size <= self.rules.max_cluster_size,
                Selection::Leaf => cluster.children.is_empty(),
            };
            (best[at], is_chosen[at]) = (if wins { own } else { below }, wins && is_allowed(at));
        }
        let (eps, parting) =
            (self.rules.selection_eps, |at: usize| 1.0 / self.level(self.clusters[at].birth) / self.unit);
        for at in self.outermost(&is_chosen).into_iter().filter(|&at| parting(at) < eps) {
            for above in self.ancestors(at).filter(|&above| is_allowed(above)) {
                is_chosen[above] = true;
                if parting(above) > eps {
                    break;
                }
            }
        }
        self.outermost(&is_chosen)
    }

    /// A cluster's rows, each with its probability.
    fn members(&self, at: usize) -> Vec<(usize, f64)> {
        let (densest, eps) = (self.level(self.clusters[at].death), self.rules.selection_eps);
        let least = match at {
            0 if eps > 0.0 => 1.0 / (eps * self.unit),
            0 => densest,
            _ => 0.0,
        };
        let (mut members, mut waiting) = (Vec::new(), vec![at]);
        while let Some(cluster) = waiting.pop().map(|at| &self.clusters[at]) {
            waiting.extend(&cluster.children);
            for (weight, rows) in &cluster.losses {
                let level = self.level(*weight);
                let probability = if level >= densest { 1.0 } else { level / densest };
                members.extend(rows.iter().filter(|_| level >= least).map(|&row| (row, probability)));
            }
        }
        members
    }
}
