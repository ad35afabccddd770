//! The adjusted Rand index of every cut of a tree, kept up to date as eps grows.

use super::{Trial, Tuner, UNLABELLED, adjusted_rand_index};
use crate::algo::eps::EpsTree;
use crate::algo::hierarchy::tree::{Edge, sort_edges};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, filled, make_room, push};
use crate::runtime::{Cancel, Result};

/// As a point's anchor: it is noise.
const NO_ANCHOR: u32 = u32::MAX;

/// The labelled rows of a cluster, or of the noise.
#[derive(Clone, Default)]
struct Tally {
    /// Each class that it has held, in rising order, with its rows now.
    classes: Vec<(u32, u32)>,
    rows: u32,
}

/// The pairs of labelled rows that are together in the clustering, and those among them of one class.
#[derive(Default)]
struct Pairs {
    together: u64,
    right: u64,
}

impl Tally {
    fn add(&mut self, class: u32, rows: u32, pairs: &mut Pairs) -> Result<()> {
        let at = match self.classes.binary_search_by_key(&class, |entry| entry.0) {
            Ok(at) => at,
            Err(at) => {
                make_room(&mut self.classes, 1).map(|()| self.classes.insert(at, (class, 0))).map(|()| at)?
            }
        };
        let held = &mut self.classes[at].1;
        pairs.together += pairs_of(self.rows + rows) - pairs_of(self.rows);
        pairs.right += pairs_of(*held + rows) - pairs_of(*held);
        (*held, self.rows) = (*held + rows, self.rows + rows);
        Ok(())
    }

    fn remove(&mut self, class: u32, pairs: &mut Pairs) {
        let at = self.classes.partition_point(|entry| entry.0 < class);
        (self.classes[at].1, self.rows) = (self.classes[at].1 - 1, self.rows - 1);
        pairs.together -= u64::from(self.rows);
        pairs.right -= u64::from(self.classes[at].1);
    }
}

fn pairs_of(rows: u32) -> u64 {
    u64::from(rows) * u64::from(rows.saturating_sub(1)) / 2
}

/// A component of the core points.
#[derive(Clone, Default)]
struct Cluster {
    tally: Tally,
    /// Its lowest core row. A border point goes to the cluster in which this is lowest.
    first_row: u32,
    /// Labelled border points within its reach that another cluster holds. It may yet win them.
    contested: Vec<u32>,
}

/// The clustering at the eps reached so far. Everything is by position.
struct Cut {
    classes: Vec<u32>,
    forest: Forest,
    /// Those of the forest's roots are in use.
    clusters: Vec<Cluster>,
    /// For a labelled point, a core point of its cluster. A core point is its own anchor.
    anchors: Vec<u32>,
    noise: Tally,
    pairs: Pairs,
}

impl Cut {
    fn new(tree: &EpsTree, tuner: &Tuner) -> Result<Self> {
        let order = &tree.spanning.order;
        let classes = collected(order.iter().map(|&row| tuner.classes[row as usize]))?;
        let (mut noise, mut pairs, mut counts) =
            (Tally::default(), Pairs::default(), filled(0, tuner.class_count)?);
        classes.iter().filter(|&&class| class != UNLABELLED).for_each(|&class| counts[class as usize] += 1);
        (0..).zip(counts).try_for_each(|(class, rows)| noise.add(class, rows, &mut pairs))?;
        let clusters = collected(order.iter().map(|&first_row| Cluster { first_row, ..Cluster::default() }))?;
        Ok(Self {
            classes,
            forest: Forest::new(order.len())?,
            clusters,
            anchors: filled(NO_ANCHOR, order.len())?,
            noise,
            pairs,
        })
    }

    fn root(&self, core: u32) -> usize {
        self.forest.find(core) as usize
    }

    /// Puts a labelled point in a core point's cluster.
    fn assign(&mut self, point: u32, core: u32) -> Result<()> {
        let (class, to) = (self.classes[point as usize], self.root(core));
        match std::mem::replace(&mut self.anchors[point as usize], core) {
            NO_ANCHOR => self.noise.remove(class, &mut self.pairs),
            anchor => self.clusters[self.forest.find(anchor) as usize].tally.remove(class, &mut self.pairs),
        }
        self.clusters[to].tally.add(class, 1, &mut self.pairs)
    }

    /// A labelled point is within reach of a core point, which is itself if it has become core.
    fn reach(&mut self, point: u32, core: u32) -> Result<()> {
        let anchor = self.anchors[point as usize];
        if anchor == NO_ANCHOR || core == point {
            return self.assign(point, core);
        }
        let (holder, rival) = (self.root(anchor), self.root(core));
        if anchor == point || holder == rival {
            return Ok(());
        }
        if self.clusters[rival].first_row < self.clusters[holder].first_row {
            self.assign(point, core)?;
            return push(&mut self.clusters[holder].contested, point);
        }
        push(&mut self.clusters[rival].contested, point)
    }

    fn join(&mut self, ends: [u32; 2]) -> Result<()> {
        let [mut first, mut second] =
            ends.map(|end| std::mem::take(&mut self.clusters[self.forest.find(end) as usize]));
        if second.first_row < first.first_row {
            std::mem::swap(&mut first, &mut second);
        }
        if first.tally.classes.len() < second.tally.classes.len() {
            std::mem::swap(&mut first.tally, &mut second.tally);
        }
        self.pairs.together -= pairs_of(second.tally.rows);
        for (class, rows) in second.tally.classes {
            self.pairs.right -= pairs_of(rows);
            first.tally.add(class, rows, &mut self.pairs)?;
        }
        let root = self.forest.unite(ends[0], ends[1]);
        self.clusters[root as usize] = first;
        // The second cluster has a lower first row now.
        second.contested.into_iter().try_for_each(|point| self.reach(point, root))
    }
}

/// For each labelled point, the eps at which it becomes core, and at which each neighbour reaches it before.
fn reaches(tree: &EpsTree, classes: &[u32]) -> Result<Vec<Edge>> {
    let (cores, mut reaches) = (&tree.spanning.core_distances, Vec::new());
    for at in (0..tree.rows()).filter(|&at| classes[at] != UNLABELLED) {
        let (near, distances) = tree.list(at);
        let reach = |(&other, distance): (&u32, &f64)| Edge {
            weight: distance.max(cores[other as usize]),
            ends: [at as u32, other],
        };
        make_room(&mut reaches, near.len() + 1)?;
        reaches.extend(near.iter().zip(distances).map(reach).filter(|reach| reach.weight < cores[at]));
        reaches.push(Edge { weight: cores[at], ends: [at as u32; 2] });
    }
    sort_edges(&mut reaches);
    Ok(reaches)
}

pub(super) fn best_cut(tree: &EpsTree, tuner: &Tuner, cancel: &Cancel) -> Result<Trial> {
    let mut cut = Cut::new(tree, tuner)?;
    let (all_pairs, true_pairs) = (cut.pairs.together as f64, cut.pairs.right as f64);
    let reaches = reaches(tree, &cut.classes)?;
    let (mut reaches, mut edges) = (reaches.iter().peekable(), tree.spanning.edges.iter().peekable());
    let min_samples = tree.spanning.min_samples;
    // The score has been the same since eps was `low`.
    let (mut best, mut low, mut score) = (None::<Trial>, 0.0, 0.0);
    let mut close = |low: f64, high: f64, score: f64| {
        let trial = middle(low, high).map(|(eps, width)| Trial { eps, min_samples, score, width });
        best = best.into_iter().chain(trial).reduce(Trial::better);
    };
    loop {
        cancel.check()?;
        let eps = [reaches.peek(), edges.peek()]
            .into_iter()
            .flatten()
            .fold(f64::INFINITY, |eps, next| eps.min(next.weight));
        if eps == f64::INFINITY {
            close(low, eps, score);
            return Ok(best.expect("the last range holds an eps"));
        }
        while let Some(edge) = edges.next_if(|edge| edge.weight == eps) {
            cut.join(edge.ends)?;
        }
        while let Some(reach) = reaches.next_if(|reach| reach.weight == eps) {
            cut.reach(reach.ends[0], reach.ends[1])?;
        }
        let next =
            adjusted_rand_index(cut.pairs.right as f64, [cut.pairs.together as f64, true_pairs], all_pairs);
        if next != score {
            close(low, eps, score);
            (low, score) = (eps, next);
        }
    }
}

/// A positive eps from `low` to just below `high`, and the ratio of the two. An open end counts as a
/// factor of 2 from the other.
fn middle(low: f64, high: f64) -> Option<(f64, f64)> {
    let (low, high) = match (low > 0.0, high.is_finite()) {
        (true, true) => (low, high),
        (true, false) => (low, (2.0 * low).min(f64::MAX)),
        (false, true) => (high / 2.0, high),
        (false, false) => (1.0, 2.0),
    };
    let eps = (low.sqrt() * high.sqrt()).min(high.next_down()).max(low);
    (eps > 0.0).then_some((eps, high / low))
}
