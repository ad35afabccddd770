//! From a back end's geometric answers to labels: union-find, numbering and the border rule.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime::bits::{self, ones};
use crate::geometry::density::Density;
use crate::runtime::forest::Forest;
use crate::runtime::memory::{Spares, prefetch, shared, unshared, zeroed};
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::runtime::run::{Phase, Run};
use crate::algo::dbscan::{Clustering, Kind};
use crate::runtime::{Result};

/// What a back end knows about the points at one eps. It names them by *position* in an order of
/// its own, and sets of them are bits, 32 positions to a word.
pub(crate) trait Geometry {
    /// The row at each position.
    fn order(&self) -> &[u32];

    /// Returns the core points, having united in `forest` enough neighbouring pairs of them to
    /// connect each cluster.
    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>>;

    /// Offers each point that is not core the clusters of its core neighbours, or at least the
    /// lowest. For prediction this is called without [`Self::link_cores`].
    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()>;
}

/// The cluster at each position, stored inverted so that zeroed memory is all noise.
pub(crate) struct Clusters(Vec<AtomicU32>);

impl Clusters {
    /// Above every cluster number.
    pub const NONE: u32 = u32::MAX;

    #[inline(always)]
    pub fn get(&self, position: usize) -> u32 {
        !self.0[position].load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, position: usize, cluster: u32) {
        self.0[position].store(!cluster, Relaxed);
    }

    /// The border rule: the lowest cluster offered wins.
    #[inline(always)]
    pub fn offer(&self, position: usize, cluster: u32) {
        if cluster < self.get(position) {
            self.0[position].fetch_max(!cluster, Relaxed);
        }
    }
}

pub(crate) fn cluster(geometry: &mut dyn Geometry, density: Density, run: &Run) -> Result<Clustering> {
    let len = geometry.order().len();
    let forest = Forest::new(len)?;
    // At 2, the core points are those with a neighbour: link everything, and skip the counting.
    let links_decide = density.min_samples == 2 && density.weights.is_none();
    let min_samples = if links_decide { 1 } else { density.min_samples };
    let cores = geometry.link_cores(Density { min_samples, ..density }, &forest)?;
    run.begin(Phase::Number, 1)?;
    let cores = if links_decide { linked(&forest, len)? } else { cores };
    let (clusters, cluster_count) = number(geometry.order(), &cores, &forest, &run.spares)?;
    run.spares.words.keep(forest.into_memory());
    // Below 3, a point with a neighbour is itself core.
    if cluster_count > 0 && (density.min_samples > 2 || density.weights.is_some()) {
        geometry.reach_borders(&cores, &clusters)?;
    }
    run.begin(Phase::Label, 1)?;
    Ok(Clustering { cluster_count, ..in_row_order(geometry.order(), &cores, &clusters, &run.spares)? })
}

/// The labels of known core points, checked, for [`predict`].
pub(crate) fn cluster_numbers(labels: &[i64]) -> Result<Vec<u32>> {
    let cluster = |(row, &label): (usize, &i64)| {
        let cluster = u32::try_from(label).ok().filter(|&cluster| (cluster as usize) < crate::runtime::MAX_ROWS);
        cluster.ok_or(crate::runtime::Error::InvalidLabel { row, label })
    };
    labels.iter().enumerate().map(cluster).collect()
}

/// Labels the rows that follow the first `known.len()`, which are core points of those clusters.
pub(crate) fn predict(geometry: &mut dyn Geometry, known: &[u32]) -> Result<Vec<i64>> {
    let order = geometry.order();
    let clusters = Clusters(zeroed(order.len())?);
    let cores = bits::collect(order.len(), |position| {
        let cluster = known.get(order[position] as usize);
        cluster.inspect(|&&cluster| clusters.set(position, cluster)).is_some()
    });
    geometry.reach_borders(&cores, &clusters)?;
    let mut labels = in_row_order(geometry.order(), &cores, &clusters, &Spares::default())?.labels;
    labels.drain(..known.len());
    Ok(labels)
}

/// The positions that share their set with another.
fn linked(forest: &Forest, len: usize) -> Result<Vec<u32>> {
    let words: Vec<AtomicU32> = zeroed(len.div_ceil(32))?;
    let insert = |word: usize, mask: u32| {
        if mask & !words[word].load(Relaxed) != 0 {
            words[word].fetch_or(mask, Relaxed);
        }
    };
    parallel::for_each(ranges(len, STRIDE), |part| {
        for start in part.step_by(32) {
            let mut mask = 0;
            for position in start..len.min(start + 32) {
                let parent = forest.parent(position as u32) as usize;
                mask |= u32::from(parent != position) << (position % 32);
                if parent >= start {
                    mask |= u32::from(parent != position) << (parent % 32);
                } else {
                    insert(parent / 32, 1 << (parent % 32));
                }
            }
            insert(start / 32, mask);
        }
    });
    Ok(unshared(words))
}

/// Numbers the components by their first rows.
fn number(order: &[u32], cores: &[u32], forest: &Forest, spares: &Spares) -> Result<(Clusters, usize)> {
    let mut clusters = spares.words.take(order.len())?;
    parallel::for_each(clusters.chunks_mut(4 * STRIDE), |part| part.fill(0));
    let clusters = Clusters(shared(clusters));
    let parts = || ranges(cores.len(), STRIDE / 32);
    // In dense places, a word's points are all core and hang under its first.
    let is_one_piece = |word: usize| cores[word] == u32::MAX && forest.heads_next_31(word as u32 * 32);

    // Until its number is known, a root's slot holds the lowest row of its component.
    let roots = parallel::map(parts(), |words| {
        let mut roots = Vec::new();
        for word in words {
            if is_one_piece(word) {
                let root = forest.find(word as u32 * 32) as usize;
                clusters.offer(
                    root,
                    order[word * 32..][..32].iter().fold(u32::MAX, |least, &row| least.min(row)),
                );
                roots.extend((root == word * 32).then_some(root as u32));
                continue;
            }
            for position in ones(cores[word]).map(|bit| word * 32 + bit) {
                let root = forest.find(position as u32) as usize;
                clusters.offer(root, order[position]);
                if root == position {
                    roots.push(position as u32);
                }
            }
        }
        roots
    });
    let first_rows: Vec<AtomicU32> = zeroed(cores.len())?;
    parallel::for_each(&roots, |roots| {
        for row in roots.iter().map(|&root| clusters.get(root as usize)) {
            first_rows[row as usize / 32].fetch_or(1 << (row % 32), Relaxed);
        }
    });
    let mut count = 0;
    let firsts_before = first_rows.iter().map(|word| {
        let before = count;
        count += word.load(Relaxed).count_ones();
        before
    });
    let firsts_before: Vec<u32> = firsts_before.collect();
    parallel::for_each(&roots, |roots| {
        for &root in roots {
            let row = clusters.get(root as usize) as usize;
            let earlier = first_rows[row / 32].load(Relaxed) & bits::lowest(row % 32);
            clusters.set(root as usize, firsts_before[row / 32] + earlier.count_ones());
        }
    });
    parallel::for_each(parts(), |words| {
        for word in words {
            if is_one_piece(word) {
                let cluster = clusters.get(forest.find(word as u32 * 32) as usize);
                clusters.0[word * 32..][..32].iter().for_each(|slot| slot.store(!cluster, Relaxed));
                continue;
            }
            for position in ones(cores[word]).map(|bit| word * 32 + bit) {
                clusters.set(position, clusters.get(forest.find(position as u32) as usize));
            }
        }
    });
    Ok((clusters, count as usize))
}

fn in_row_order(order: &[u32], cores: &[u32], clusters: &Clusters, spares: &Spares) -> Result<Clustering> {
    // Scattering one packed word a point misses the cache a third as often as label and kind would.
    let packed = shared(spares.words.take(order.len())?);
    parallel::for_each(ranges(order.len(), STRIDE), |positions| {
        for position in positions {
            if let Some(&ahead) = order.get(position + 32) {
                prefetch(&packed[ahead as usize]);
            }
            let is_core = u32::from(bits::contains(cores, position));
            let word = clusters.get(position).wrapping_add(1) << 1 | is_core;
            packed[order[position] as usize].store(word, Relaxed);
        }
    });
    let mut labels: Vec<i64> = bytemuck::cast_vec(spares.doubles.take(order.len())?);
    let (mut kinds, packed) = (zeroed(order.len())?, unshared(packed));
    let parts = labels.chunks_mut(STRIDE).zip(kinds.chunks_mut(STRIDE)).zip(packed.chunks(STRIDE));
    parallel::for_each(parts, |((labels, kinds), packed): ((&mut [i64], &mut [Kind]), _)| {
        for ((label, kind), &word) in labels.iter_mut().zip(kinds).zip(packed) {
            *label = i64::from(word >> 1) - 1;
            *kind = match (word & 1 != 0, word != 0) {
                (true, _) => Kind::Core,
                (false, true) => Kind::Border,
                (false, false) => Kind::Noise,
            };
        }
    });
    Ok(Clustering { labels, kinds, ..Clustering::default() })
}
