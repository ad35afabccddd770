//! The `auto` rule: the eps at which the most large, long-lived clusters stand. `docs/eps.md` explains it.
//!
//! Sums are kept in integers, so that the order of tied edges, and with it row order, cannot matter.

use crate::algo::hierarchy::condensed::{Branch, Condensed, NONE};
use crate::algo::hierarchy::tree::{Edge, NeighborLists, SpanningTree, sort_edges};
use crate::runtime::memory::{collected, filled, make_room, push, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::{Cancel, Result};

// The constants in this file were tuned on generated sets, for the adjusted Rand index that docs/eps.md reports.

/// A cluster outlives the others that it meets if it has over this many times the rows of each.
const DOMINANCE: u64 = 6;
/// The share of the longest life that chance gives, which is taken off every cluster's.
const DISCOUNT: f64 = 0.6;
/// Scores within this share of the best are as good.
const TOLERANCE: f64 = 0.02;
/// Local dimensions above this come from tied distances, not from the data's shape.
const MOST_DIMENSIONS: f64 = 64.0;
/// The integer that stands for 1.
const UNIT: f64 = (1 << 20) as f64;

pub(super) enum Choice {
    /// Clear clusters stand at this eps.
    Split(f64),
    /// No split stands out from chance. This eps keeps the bulk of the rows together.
    Together(f64),
    /// No split stands out from chance, and most rows are in heaps of copies.
    Heaps,
}

/// A line of branches, followed until it meets a cluster that it does not dominate.
#[derive(Clone, Copy, Default)]
struct Cluster {
    /// The level at which it ends.
    end: u64,
    /// Its rows by then.
    size: u32,
    /// The rows that its end would cost: its own, or those of the largest that it meets if fewer.
    stake: u32,
    /// The sum of the levels that each of its rows spends in it.
    mass: u64,
}

/// Some rows join a cluster.
#[derive(Clone, Copy)]
struct Arrival {
    level: u64,
    cluster: u32,
    rows: u32,
}

/// What the rule reads: a spanning tree, or several side by side.
#[derive(Default)]
pub(crate) struct EpsTree {
    pub spanning: SpanningTree,
    /// By position, the distance to the nearest other point.
    nearest: Vec<f64>,
}

impl EpsTree {
    /// The tree has a min_samples of at least 3, or too few rows for that.
    pub fn new(mut spanning: SpanningTree, neighbors: &NeighborLists) -> Result<Self> {
        // Edges at infinity get twice the greatest other weight, so that every cluster's life ends.
        let heaviest = spanning.positive_edges().last().map_or(0.0, |edge| edge.weight);
        let most = (2.0 * heaviest).clamp(f64::MIN_POSITIVE, f64::MAX);
        spanning
            .edges
            .iter_mut()
            .rev()
            .take_while(|edge| edge.weight > most)
            .for_each(|edge| edge.weight = most);
        let listed = neighbors.distances.len() / spanning.rows().max(1);
        Ok(Self { nearest: collected(neighbors.distances.iter().copied().step_by(listed.max(1)))?, spanning })
    }

    /// Adds a tree whose points never meet these. The result has no row order, and its edges are not sorted.
    pub fn append(&mut self, other: Self) -> Result<()> {
        let (Self { spanning, nearest }, added) = (self, other.spanning);
        let (shift, rows) = (spanning.rows() as u32, added.rows());
        spanning.min_samples = spanning.min_samples.max(added.min_samples);
        make_room(&mut spanning.edges, rows)?;
        spanning
            .edges
            .extend(added.edges.iter().map(|edge| Edge { ends: edge.ends.map(|end| end + shift), ..*edge }));
        make_room(&mut spanning.order, rows).map(|()| spanning.order.extend(added.order))?;
        make_room(&mut spanning.core_distances, rows)
            .map(|()| spanning.core_distances.extend(added.core_distances))?;
        make_room(nearest, rows).map(|()| nearest.extend(other.nearest))
    }

    pub fn side_by_side(trees: Vec<Self>) -> Result<Self> {
        let mut all = Self::default();
        trees.into_iter().try_for_each(|tree| all.append(tree))?;
        sort_edges(&mut all.spanning.edges);
        Ok(all)
    }

    fn rows(&self) -> usize {
        self.spanning.rows()
    }

    pub(super) fn choose_eps(&self, cancel: &Cancel) -> Result<Choice> {
        let positive = self.spanning.positive_edges();
        // Copies, and the odd near copy, say nothing about scales below the data's resolution.
        let Some(floor) = positive.get(positive.len() / 100).map(|edge| edge.weight) else {
            return Ok(Choice::Heaps);
        };
        let tree = self.spanning.condense(self.spanning.min_samples.max(3), cancel)?;
        let bulk = self.bulk_eps()?;
        let lives = Lives::new(&tree, floor, Chance::new(self))?;
        cancel.check()?;
        Ok(match lives.best_range()? {
            Some((low, high)) => {
                let eps = low * (high / low).min(f64::MAX).cbrt();
                // A cluster that dominates all others never ends, so it earns nothing and must be seen to here.
                let is_dominated = lives
                    .clear()
                    .all(|(cluster, _)| u64::from(cluster.size) * DOMINANCE < self.rows() as u64);
                let first_end = lives.clear().map(|(_, end)| end).filter(|&end| end > eps).reduce(f64::min);
                let is_harmless = |&bulk: &f64| {
                    bulk < if is_dominated { first_end.unwrap_or(high).max(high) } else { high }
                };
                Choice::Split(bulk.filter(is_harmless).map_or(eps, |bulk| bulk.max(eps)))
            }
            None => bulk.map_or(Choice::Heaps, |bulk| {
                // The margin keeps a lattice whole, whatever its rounding.
                Choice::Together((bulk.max(lives.last_split()) * 1.05).min(f64::MAX))
            }),
        })
    }

    /// An eps at which all but the sparsest rows are core, judged from the denser half so that noise
    /// has no say. There is none if most rows are in heaps of copies.
    fn bulk_eps(&self) -> Result<Option<f64>> {
        let mut positive = collected(self.spanning.core_distances.iter().map(|core| core.to_bits()))?;
        positive.retain(|&bits| bits > 0);
        let middle = positive.len() / 2;
        Ok((2 * positive.len() > self.rows()).then(|| {
            let (_, &mut median, _) = positive.select_nth_unstable(middle);
            let (_, &mut quartile, _) = positive[..=middle].select_nth_unstable(middle / 2);
            let (median, quartile) = (f64::from_bits(median), f64::from_bits(quartile));
            median * (median / quartile).powi(4)
        }))
    }

    /// The points' local dimension, from how much further the k-th neighbour is than the first.
    fn dimension(&self) -> f64 {
        let tasks = self.nearest.chunks(TASK_SIZE).zip(self.spanning.core_distances.chunks(TASK_SIZE));
        let parts = parallel::map(tasks, |(nearest, cores)| {
            let growths = nearest
                .iter()
                .zip(cores)
                .filter(|pair| *pair.0 > 0.0)
                .map(|(&first, &kth)| level(kth, first));
            growths.fold((0u64, 0u64), |(count, sum), growth| (count + 1, sum + growth))
        });
        let (count, sum) = parts.into_iter().fold((0, 0), |all, part| (all.0 + part.0, all.1 + part.1));
        // In one dimension the mean is this harmonic number, and in d dimensions a d-th of it.
        let in_one: f64 = (1..self.spanning.min_samples - 1).map(|rank| 1.0 / rank as f64).sum();
        // A lattice has no growth to measure.
        if sum == 0 { 1.0 } else { (in_one * count as f64 * UNIT / sum as f64).clamp(1.0, MOST_DIMENSIONS) }
    }
}

/// log(eps / floor), and 0 below the floor.
fn level(eps: f64, floor: f64) -> u64 {
    ((eps / floor).min(f64::MAX).ln() * UNIT) as u64
}

/// How long clusters live in data with no structure. Fitted to uniform and Gaussian points.
struct Chance {
    dimension: f64,
    k: f64,
    /// The longest life of a cluster of k rows.
    at_k_rows: f64,
}

impl Chance {
    fn new(tree: &EpsTree) -> Self {
        let k = tree.spanning.min_samples as f64 - 1.0;
        let at_k_rows = (tree.rows() as f64).ln().sqrt() * (3.0 / k + 0.3 / k.sqrt());
        Self { dimension: tree.dimension(), k, at_k_rows }
    }

    fn longest_life(&self, rows: u32) -> f64 {
        // Along a line one gap is enough to make a split, so large chance clusters live longer there.
        let decline = 0.1 + 0.15 * self.dimension.min(2.0);
        self.at_k_rows * (self.k / f64::from(rows)).powf(decline)
    }
}

struct Lives<'a> {
    tree: &'a Condensed,
    floor: f64,
    chance: Chance,
    /// By the branch that each ends in. Other entries, and those of roots, have no stake.
    clusters: Vec<Cluster>,
    /// By branch, the rows that its start brings to its cluster.
    starts: Vec<Arrival>,
    /// By step, its level.
    levels: Vec<u64>,
}

impl<'a> Lives<'a> {
    fn new(tree: &'a Condensed, floor: f64, chance: Chance) -> Result<Self> {
        let branches = &tree.branches;
        let mut two_largest = zeroed::<[u32; 2]>(branches.len())?;
        for branch in branches {
            if let Some([first, second]) = two_largest.get_mut(branch.parent as usize) {
                (*first, *second) = (branch.size.max(*first), branch.size.min(*first).max(*second));
            }
        }
        let start = |(cluster, branch): (u32, &Branch)| Arrival {
            level: level(branch.start, floor),
            cluster,
            rows: branch.inherited,
        };
        let mut starts: Vec<Arrival> = collected((0..branches.len() as u32).zip(branches).map(start))?;
        let mut clusters = filled(Cluster::default(), branches.len())?;
        for (at, branch) in branches.iter().enumerate().rev().filter(|(_, branch)| branch.parent != NONE) {
            let (parent, size) = (branch.parent as usize, branch.size);
            let rival = two_largest[parent][1];
            if u64::from(size) > DOMINANCE * u64::from(rival) {
                starts[at].cluster = starts[parent].cluster;
                starts[parent].rows -= size;
            } else {
                clusters[at] = Cluster { end: starts[parent].level, size, stake: size.min(rival), mass: 0 };
            }
        }
        let mut levels: Vec<u64> = zeroed(tree.steps.len())?;
        parallel::for_each(
            tree.steps.chunks(TASK_SIZE).zip(levels.chunks_mut(TASK_SIZE)),
            |(steps, levels)| {
                levels.iter_mut().zip(steps).for_each(|(out, step)| *out = level(step.weight, floor));
            },
        );
        let mut lives = Self { tree, floor, chance, clusters: Vec::new(), starts, levels };
        let steps = (0..tree.steps.len()).map(|at| lives.step(at));
        for arrival in steps.chain(lives.starts.iter().copied()) {
            let cluster = &mut clusters[arrival.cluster as usize];
            cluster.mass += cluster.mass_of(&arrival);
        }
        lives.clusters = clusters;
        Ok(lives)
    }

    fn step(&self, at: usize) -> Arrival {
        let step = &self.tree.steps[at];
        Arrival {
            level: self.levels[at],
            cluster: self.starts[step.branch as usize].cluster,
            rows: step.rows,
        }
    }

    /// The mean over a cluster's rows of the log of the growth in volume while they are in it.
    fn life(&self, cluster: &Cluster) -> f64 {
        self.chance.dimension * cluster.mass as f64 / UNIT / f64::from(cluster.size.max(1))
    }

    /// What each unit of a cluster's mass adds to the score.
    fn worth(&self, cluster: &Cluster) -> f64 {
        let beyond_chance = self.life(cluster) - DISCOUNT * self.chance.longest_life(cluster.size);
        if beyond_chance > 0.0 {
            f64::from(cluster.stake).cbrt().powi(2) * beyond_chance.sqrt() * UNIT / cluster.mass as f64
        } else {
            0.0
        }
    }

    /// The clusters that stand out from chance, each with the eps at which it ends.
    fn clear(&self) -> impl Iterator<Item = (&Cluster, f64)> {
        let clusters = self.clusters.iter().zip(self.tree.branches.iter().map(|branch| branch.end));
        clusters.filter(|(cluster, _)| self.life(cluster) > self.chance.longest_life(cluster.stake))
    }

    /// The run of eps around the best in which the score is as good, if any cluster is clear.
    fn best_range(&self) -> Result<Option<(f64, f64)>> {
        Ok(if self.clear().next().is_some() { self.range_around_best(&self.scores()?) } else { None })
    }

    fn range_around_best(&self, scores: &[(f64, i64)]) -> Option<(f64, f64)> {
        let best = (0..scores.len()).rev().max_by_key(|&at| scores[at].1)?;
        let is_worse = |(_, score): &(f64, i64)| (*score as f64) < scores[best].1 as f64 * (1.0 - TOLERANCE);
        let first = scores[..best].iter().rposition(is_worse).map_or(0, |at| at + 1);
        let end = scores[best..].iter().find(|score| is_worse(score))?;
        Some((scores[first].0.max(self.floor), end.0))
    }

    /// Each eps at which the score changes, in rising order, with the score from there on.
    fn scores(&self) -> Result<Vec<(f64, i64)>> {
        let (branches, steps) = (&self.tree.branches, &self.tree.steps);
        let worths: Vec<f64> = collected(self.clusters.iter().map(|cluster| self.worth(cluster)))?;
        // By branch, what the clusters that end at its start have earned.
        let mut ending = zeroed::<i64>(branches.len())?;
        let (mut scores, mut score) = (Vec::<(f64, i64)>::new(), 0);
        let (mut step, mut branch) = (0, 0);
        while step < steps.len() || branch < branches.len() {
            let before = score;
            let is_step = branches
                .get(branch)
                .is_none_or(|next| steps.get(step).is_some_and(|step| step.weight < next.start));
            let (eps, arrival) = if is_step {
                step += 1;
                (steps[step - 1].weight, self.step(step - 1))
            } else {
                score -= ending[branch];
                branch += 1;
                (branches[branch - 1].start, self.starts[branch - 1])
            };
            let at = arrival.cluster as usize;
            let earned = (worths[at] * self.clusters[at].mass_of(&arrival) as f64) as i64;
            if earned > 0 {
                ending[branches[at].parent as usize] += earned;
                score += earned;
            }
            match scores.last_mut() {
                Some(last) if last.0 == eps => last.1 = score,
                _ if score != before => push(&mut scores, (eps, score))?,
                _ => {}
            }
        }
        Ok(scores)
    }

    /// The eps at which the last clusters of like size meet.
    fn last_split(&self) -> f64 {
        let is_new = |(branch, start): &(&Branch, &Arrival)| start.rows == branch.inherited;
        let is_lasting = |start: &Arrival| self.clusters[start.cluster as usize].stake == 0;
        let starts = self.tree.branches.iter().zip(&self.starts).filter(is_new);
        starts.filter(|(_, start)| is_lasting(start)).map(|(branch, _)| branch.start).fold(0.0, f64::max)
    }
}

impl Cluster {
    fn mass_of(&self, arrival: &Arrival) -> u64 {
        u64::from(arrival.rows) * self.end.saturating_sub(arrival.level)
    }
}
