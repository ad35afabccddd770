//! From a back end's core graph to labels: union-find, numbering and the border rule.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::{Clustering, Kind};
use crate::backend::core_graph::{
    AnyCoreGraph, Clusters, ContractedGraph, CoreGraph, Decision, Fragments, Numbering, PackedLabel,
};
use crate::geometry::density::Density;
use crate::runtime::bits::{self, ones};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{Spares, collected, copied, prefetch, push, shared, unshared, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};
use crate::runtime::run::Run;
use crate::runtime::{Phase, Result};

pub(crate) fn cluster(graph: AnyCoreGraph, density: Density, run: &Run) -> Result<Clustering> {
    // At min_samples 2, the core points are those with a neighbour: link everything, and skip the counting.
    let links_decide = density.min_samples == 2 && density.weights.is_none();
    // Below min_samples 3, a point with a neighbour is itself core.
    let may_have_borders = density.min_samples > 2 || density.weights.is_some();
    let density = Density { min_samples: if links_decide { 1 } else { density.min_samples }, ..density };
    let rules = Rules { density, links_decide, may_have_borders };
    match graph {
        AnyCoreGraph::OfPoints(graph) => cluster_points(graph, rules, run),
        AnyCoreGraph::OfFragments(graph) => cluster_fragments(graph, rules, run),
    }
}

struct Rules<'a> {
    /// What the back end is to call core.
    density: Density<'a>,
    /// Whether such a point is core only if it is linked to another.
    links_decide: bool,
    may_have_borders: bool,
}

fn cluster_points(graph: &mut dyn CoreGraph, rules: Rules, run: &Run) -> Result<Clustering> {
    let len = graph.order().len();
    let forest = Forest::new(len)?;
    let cores = graph.link_cores(rules.density, &forest)?;
    run.begin(Phase::Number, 1)?;
    let cores = if rules.links_decide { linked(&forest, len)? } else { cores };
    let (clusters, cluster_count) = number(graph.order(), &cores, &forest, &run.spares)?;
    run.spares.words.keep(forest.into_memory());
    if cluster_count > 0 && rules.may_have_borders {
        graph.reach_borders(&cores, &clusters)?;
    }
    run.begin(Phase::Label, 1)?;
    let packed = in_row_order(graph.order(), &cores, &clusters, &run.spares)?;
    let mut found = blank(len, cluster_count, &run.spares)?;
    unpack(&packed, 0, &mut found);
    Ok(found)
}

fn cluster_fragments(graph: &mut dyn ContractedGraph, rules: Rules, run: &Run) -> Result<Clustering> {
    let fragments = graph.link_cores(rules.density, !rules.links_decide)?;
    run.begin(Phase::Number, 1)?;
    let (numbering, merged) = unite_fragments(fragments)?;
    let mut found = blank(graph.rows(), numbering.count, &run.spares)?;
    let decision =
        Decision { may_have_borders: numbering.count > 0 && rules.may_have_borders, numbering, merged };
    let offers = graph.label(&decision, &mut |first, packed| unpack(packed, first, &mut found))?;
    for [row, cluster] in offers {
        // As a u32 the noise label is `Clusters::NONE`, so any cluster is lower and wins.
        let label = &mut found.labels[row as usize];
        (*label, found.kinds[row as usize]) = (cluster.min(*label as u32).into(), Kind::Border);
    }
    Ok(found)
}

/// Returns the `numbering` and `merged` of a [`Decision`]. Only fragments with a link take part in the
/// union-find.
fn unite_fragments(Fragments { mut first_rows, links }: Fragments) -> Result<(Numbering, Vec<[u32; 2]>)> {
    let mut linked = copied(links.as_flattened())?;
    parallel::sort_by_key(&mut linked, |&row| row.into());
    linked.dedup();
    let (forest, node) =
        (Forest::new(linked.len())?, |row| linked.partition_point(|&other| other < row) as u32);
    parallel::for_each(links.chunks(TASK_SIZE), |links| {
        links.iter().for_each(|&[a, b]| _ = forest.unite(node(a), node(b)))
    });
    // A set's root is its lowest node, and so holds its first row.
    let firsts = || (0..).zip(&linked).map(|(node, &row)| [row, linked[forest.find(node) as usize]]);
    for [row, first] in firsts() {
        let (word, bit) = (&mut first_rows[row as usize / 32], row % 32);
        *word = *word & !(1 << bit) | u32::from(row == first) << bit;
    }
    let numbering = Numbering::new(first_rows)?;
    let merged = collected(
        firsts().filter(|[row, first]| row != first).map(|[row, first]| [row, numbering.cluster(first)]),
    )?;
    Ok((numbering, merged))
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
    let first_rows: Vec<AtomicU32> = zeroed(cores.len())?;
    parallel::for_each(&roots, |roots| {
        for row in roots.iter().map(|&root| clusters.get(root as usize)) {
            first_rows[row as usize / 32].fetch_or(1 << (row % 32), Relaxed);
        }
    });
    let numbering = Numbering::new(unshared(first_rows))?;
    parallel::for_each(&roots, |roots| {
        roots
            .iter()
            .for_each(|&root| clusters.set(root as usize, numbering.cluster(clusters.get(root as usize))));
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
    Ok((clusters, numbering.count))
}

/// Each row's [`PackedLabel`].
fn in_row_order(order: &[u32], cores: &[u32], clusters: &Clusters, spares: &Spares) -> Result<Vec<u32>> {
    // Scattering one packed word a point misses the cache a third as often as label and kind would.
    let packed = shared(spares.words.take(order.len())?);
    parallel::for_each(ranges(order.len(), TASK_SIZE), |positions| {
        for position in positions {
            if let Some(&ahead) = order.get(position + 32) {
                prefetch(&packed[ahead as usize]);
            }
            let label = PackedLabel::new(clusters.get(position), bits::contains(cores, position));
            packed[order[position] as usize].store(label.0, Relaxed);
        }
    });
    Ok(unshared(packed))
}

/// Room for a result, which [`unpack`] fills.
fn blank(len: usize, cluster_count: usize, spares: &Spares) -> Result<Clustering> {
    let labels = bytemuck::cast_vec(spares.double_words.take(len)?);
    Ok(Clustering { labels, kinds: zeroed(len)?, cluster_count, ..Clustering::default() })
}

/// Writes the labels and kinds of the rows from `first` on.
fn unpack(packed: &[u32], first: usize, found: &mut Clustering) {
    let (labels, kinds) =
        (found.labels[first..].chunks_mut(TASK_SIZE), found.kinds[first..].chunks_mut(TASK_SIZE));
    parallel::for_each(labels.zip(kinds).zip(packed.chunks(TASK_SIZE)), |((labels, kinds), packed)| {
        for ((label, kind), word) in labels.iter_mut().zip(kinds).zip(packed.iter().copied().map(PackedLabel))
        {
            // No cluster is as high as 2^31, so only noise turns negative.
            *label = i64::from(word.cluster() as i32);
            *kind = match (word.cluster() != Clusters::NONE, word.is_final()) {
                (true, true) => Kind::Core,
                (true, false) => Kind::Border,
                (false, _) => Kind::Noise,
            };
        }
    });
}
