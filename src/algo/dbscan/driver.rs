//! From a back end's core graph to labels: union-find, numbering and the border rule.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::{Clustering, Kind};
use crate::backend::core_graph::{Clusters, CoreGraph};
use crate::geometry::density::Density;
use crate::runtime::bits::{self, ones};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{Spares, collected, prefetch, push, shared, unshared, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::run::Run;
use crate::runtime::{Phase, Result};

pub(crate) fn cluster(graph: &mut dyn CoreGraph, density: Density, run: &Run) -> Result<Clustering> {
    let len = graph.order().len();
    let forest = Forest::new(len)?;
    // At min_samples 2, the core points are those with a neighbour: link everything, and skip the counting.
    let links_decide = density.min_samples == 2 && density.weights.is_none();
    let min_samples = if links_decide { 1 } else { density.min_samples };
    let cores = graph.link_cores(Density { min_samples, ..density }, &forest)?;
    run.begin(Phase::Number, 1)?;
    let cores = if links_decide { linked(&forest, len)? } else { cores };
    let (clusters, cluster_count) = number(graph.order(), &cores, &forest, &run.spares)?;
    run.spares.words.keep(forest.into_memory());
    // Below min_samples 3, a point with a neighbour is itself core.
    if cluster_count > 0 && (density.min_samples > 2 || density.weights.is_some()) {
        graph.reach_borders(&cores, &clusters)?;
    }
    run.begin(Phase::Label, 1)?;
    Ok(Clustering { cluster_count, ..in_row_order(graph.order(), &cores, &clusters, &run.spares)? })
}

/// The positions that share their set with another.
fn linked(forest: &Forest, len: usize) -> Result<Vec<u32>> {
    let words: Vec<AtomicU32> = zeroed(len.div_ceil(32))?;
    let insert = |word: usize, mask: u32| {
        if mask & !words[word].load(Relaxed) != 0 {
            words[word].fetch_or(mask, Relaxed);
        }
    };
    parallel::for_each(ranges(len, TASK_SIZE), |part| {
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
    parallel::for_each(clusters.chunks_mut(4 * TASK_SIZE), |part| part.fill(0));
    let clusters = Clusters(shared(clusters));
    let parts = || ranges(cores.len(), TASK_SIZE / 32);
    // In dense places, a word's 32 points are all core, and the first is the parent of the others.
    let is_one_piece = |word: usize| cores[word] == u32::MAX && forest.is_parent_of_next_31(word as u32 * 32);

    // Until its number is known, a root's slot holds the lowest row of its component.
    let roots = parallel::try_map(parts(), |words| {
        let mut roots = Vec::new();
        for word in words {
            if is_one_piece(word) {
                let root = forest.find(word as u32 * 32) as usize;
                clusters.offer(
                    root,
                    order[word * 32..][..32].iter().fold(u32::MAX, |least, &row| least.min(row)),
                );
                if root == word * 32 {
                    push(&mut roots, root as u32)?;
                }
                continue;
            }
            for position in ones(cores[word]).map(|bit| word * 32 + bit) {
                let root = forest.find(position as u32) as usize;
                clusters.offer(root, order[position]);
                if root == position {
                    push(&mut roots, position as u32)?;
                }
            }
        }
        Ok(roots)
    })?;
    // A cluster's number is how many clusters have an earlier first row.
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
    let firsts_before: Vec<u32> = collected(firsts_before)?;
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
    parallel::for_each(ranges(order.len(), TASK_SIZE), |positions| {
        for position in positions {
            if let Some(&ahead) = order.get(position + 32) {
                prefetch(&packed[ahead as usize]);
            }
            let is_core = u32::from(bits::contains(cores, position));
            let word = clusters.get(position).wrapping_add(1) << 1 | is_core;
            packed[order[position] as usize].store(word, Relaxed);
        }
    });
    let mut labels: Vec<i64> = bytemuck::cast_vec(spares.double_words.take(order.len())?);
    let (mut kinds, packed) = (zeroed(order.len())?, unshared(packed));
    let parts = labels.chunks_mut(TASK_SIZE).zip(kinds.chunks_mut(TASK_SIZE)).zip(packed.chunks(TASK_SIZE));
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
